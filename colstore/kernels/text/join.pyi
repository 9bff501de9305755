from typing import TypeAlias

from colstore.arrow.buffers import Bytes, Vector

_Column: TypeAlias = tuple[Vector, Vector, Vector]

def join_fields(
    columns: list[_Column],
    marker: Bytes,
    separator: int,
    terminator: int,
    out: Vector,
    offsets: Vector,
    enclosures: list[tuple[int, int]] | None = None,
) -> None: ...
def join_items(
    items: _Column, bounds: Vector, marker: Bytes, separator: int, out: Vector, offsets: Vector
) -> None: ...
def find_equal(values: _Column, text: Bytes) -> int: ...
def find_holding(values: _Column, wanted: Bytes) -> int: ...

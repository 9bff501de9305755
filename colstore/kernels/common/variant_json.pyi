from collections.abc import Callable

from colstore.arrow.buffers import Vector

def to_json(
    metadata: Vector,
    metadata_offsets: Vector,
    values: Vector,
    value_offsets: Vector,
    is_wanted: Vector,
    spell: Callable[[int, bytes], str],
    out_offsets: Vector,
) -> bytes: ...

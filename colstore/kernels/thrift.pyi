from collections.abc import Callable

from colstore.buffers import Bytes, Vector

FIELD_IDS: int
MISSING: int

def flatten(
    data: Bytes, start: int, plan: Vector, records: Vector, slots: int, body_slot: int
) -> int: ...
def flatten_at(data: Bytes, starts: Vector, plan: Vector, records: Vector) -> int: ...
def flatten_member(
    data: Bytes, wanted: int, plan: Vector, slots: int, allocate: Callable[..., Vector]
) -> Vector | None: ...
def skip(data: Bytes, start: int, kind: int) -> int: ...

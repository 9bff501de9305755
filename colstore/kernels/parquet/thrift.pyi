from colstore.arrow.buffers import Bytes, Vector

FIELD_IDS: int
MISSING: int

def flatten(
    data: Bytes, start: int, plan: Vector, records: Vector, slots: int, body_slot: int
) -> int: ...
def flatten_at(data: Bytes, starts: Vector, plan: Vector, records: Vector) -> int: ...
def find_list(data: Bytes, wanted: int) -> tuple[int, int]: ...

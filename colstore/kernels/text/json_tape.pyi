from colstore.arrow.buffers import Vector

FAULTS: dict[int, str]
OUT_OF_KEYS: int

def last_object_end(data: Vector) -> int: ...
def scan(
    data: Vector,
    is_lines: bool,
    is_array: bool,
    lenient: bool,
    tape: Vector,
    rows: Vector,
    slots: Vector,
    keys: Vector,
) -> tuple[int, int, int, int, int]: ...

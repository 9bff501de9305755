from colstore.arrow.buffers import Vector

MALFORMED: int
OUT_OF_RANGE: int
OFFSETS: int

def decode_integers(
    data: Vector, skip: int, out: Vector, width: int, version: int, signed: bool
) -> tuple[int, int, int]: ...
def skip_repeats(data: Vector, value: int, most: int) -> tuple[int, int]: ...

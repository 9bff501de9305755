from colstore.arrow.buffers import Bytes, Vector

def parse_floats(
    data: Bytes,
    starts: Vector,
    stops: Vector,
    marker: Bytes,
    width: int,
    out: Vector,
    verdicts: Vector,
) -> int: ...
def format_floats(
    values: Bytes, width: int, out: Vector, offsets: Vector, as_java: bool = True
) -> None: ...

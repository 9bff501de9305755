from colstore.arrow.buffers import Bytes, Vector

def measure(starts: Vector, stops: Vector) -> int: ...
def parse_strings(
    data: Bytes,
    starts: Vector,
    stops: Vector,
    marker: Bytes,
    escape: int,
    is_base64: bool,
    out: Vector,
    offsets: Vector,
    verdicts: Vector,
) -> int: ...
def format_binary(data: Bytes, bounds: Vector, out: Vector, offsets: Vector) -> None: ...
def escape_strings(
    data: Bytes,
    bounds: Vector,
    marker: Bytes,
    escape: int,
    escaped: Bytes,
    out: Vector,
    offsets: Vector,
) -> None: ...

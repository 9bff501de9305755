from colstore.buffers import Bytes, Vector

def parse_booleans(
    data: Bytes,
    starts: Vector,
    stops: Vector,
    marker: Bytes,
    extended: bool,
    out: Vector,
    verdicts: Vector,
) -> int: ...
def parse_integers(
    data: Bytes,
    starts: Vector,
    stops: Vector,
    marker: Bytes,
    width: int,
    out: Vector,
    verdicts: Vector,
) -> int: ...
def parse_decimals(
    data: Bytes,
    starts: Vector,
    stops: Vector,
    marker: Bytes,
    precision: int,
    scale: int,
    out: Vector,
    verdicts: Vector,
) -> int: ...
def parse_dates(
    data: Bytes, starts: Vector, stops: Vector, marker: Bytes, out: Vector, verdicts: Vector
) -> int: ...
def parse_timestamps(
    data: Bytes,
    starts: Vector,
    stops: Vector,
    marker: Bytes,
    digits: int,
    out: Vector,
    verdicts: Vector,
) -> int: ...

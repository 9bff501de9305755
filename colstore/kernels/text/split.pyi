from colstore.arrow.buffers import Bytes, Vector

def find_lines(data: Bytes, at: int, starts: Vector, stops: Vector) -> tuple[int, int]: ...
def mark_separators(data: Bytes, separator: int, escape: int, marks: Vector) -> int: ...
def split_fields(
    data: Bytes,
    starts: Vector,
    stops: Vector,
    marker: Bytes,
    nullable: bool,
    marks: Bytes,
    takes_rest: bool,
    bounds: Vector,
    verdicts: Vector,
) -> int: ...
def split_items(
    data: Bytes,
    starts: Vector,
    stops: Vector,
    marker: Bytes,
    marks: Bytes,
    offsets: Vector,
    items: Vector,
    verdicts: Vector,
) -> int: ...
def keep_first_keys(offsets: Vector, keys: Vector, last_map: Vector, keep: Vector) -> None: ...
def count_lines(data: Vector) -> int: ...

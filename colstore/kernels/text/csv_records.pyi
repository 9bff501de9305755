from colstore.arrow.buffers import Vector

TEXT_AFTER_QUOTE: int
UNCLOSED_QUOTE: int

def last_record_end(data: Vector, separator: int, quote: int, escape: int, spaced: bool) -> int: ...
def split_records(
    data: Vector,
    separator: int,
    quote: int,
    escape: int,
    spaced: bool,
    keep_empty: bool,
    lenient: bool,
    bounds: Vector,
    lines: Vector,
) -> tuple[int, int, int, int, int, int]: ...
def copy_strings(
    data: Vector,
    starts: Vector,
    stops: Vector,
    quote: int,
    escape: int,
    spaced: bool,
    empty_is_null: bool,
    out: Vector,
    offsets: Vector,
    validity: Vector,
) -> int: ...

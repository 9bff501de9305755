from colstore.arrow.buffers import Bytes, Vector

def tidy(
    data: Bytes,
    out: Vector,
    starts: Vector,
    separator: int,
    width: int,
    drop_spaces: bool,
    keep_empty: bool,
    lenient: bool,
) -> tuple[int, int, int, int, int, int, int]: ...

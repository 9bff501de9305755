from colstore.arrow.buffers import Bytes, Vector

def format_values(
    values: Bytes,
    kind: str,
    size: int,
    scale: int,
    out: Vector,
    offsets: Vector,
    padded: bool = False,
) -> None: ...

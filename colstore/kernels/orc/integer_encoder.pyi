from colstore.arrow.buffers import Vector

def encode_integers(
    values: Vector,
    edges: Vector,
    signed: bool,
    aligned: bool,
    patched: bool,
    least_repeat: int,
    out: Vector,
    starts: Vector,
) -> None: ...

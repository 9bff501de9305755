from colstore.arrow.buffers import Vector

def read_files(
    paths: bytes, sizes: Vector, modified: Vector, out: Vector, is_read: Vector
) -> None: ...

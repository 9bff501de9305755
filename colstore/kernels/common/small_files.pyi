from array import array

from colstore.arrow.buffers import Vector

def read_files(
    paths: bytes, sizes: array[int], modified: array[int], out: Vector, is_read: bytearray
) -> None: ...

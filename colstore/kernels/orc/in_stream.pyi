from colstore.arrow.buffers import Vector
from colstore.codecs import Compression
from colstore.io import Source

class StoredFile:
    def __init__(
        self, source: Source, compression: Compression, block_size: int, is_sealed: bool
    ) -> None: ...
    def expand(self, name: bytes, stored: Vector) -> bytes: ...

def stream_name(column: int, kind: int) -> str: ...

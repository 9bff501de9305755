from collections.abc import Callable

from colstore.arrow.buffers import Bytes

class Transformer:
    def __call__(self, data: Bytes, out: Bytes) -> int: ...

def from_library(
    calling: str, function: int, create: int = 0, destroy: int = 0, level: int = 0
) -> Transformer: ...
def from_kernel(function: int) -> Transformer: ...
def from_python(callback: Callable[[memoryview, memoryview], int]) -> Transformer: ...

COPY: Transformer

class NativeCodec:
    compress: Transformer
    decompress: Transformer
    def __init__(self, compress: Transformer, decompress: Transformer, crc32: int) -> None: ...
    @property
    def address(self) -> int: ...

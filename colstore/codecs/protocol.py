"""What a codec is: an algorithm alone. Chunks, pages and blocks belong to the formats."""

from typing import Protocol, runtime_checkable

from colstore.arrow.buffers import Bytes


@runtime_checkable
class Codec(Protocol):
    """A compression algorithm. Its methods are called from many threads at once."""

    name: str

    def compress(self, data: Bytes, level: int | None) -> Bytes:
        """Compress `data`; a `level` of None is the codec's default."""

    def decompress_into(self, data: Bytes, out: memoryview) -> int:
        """Fill the start of `out` and return that length. Raise if `out` is too small."""

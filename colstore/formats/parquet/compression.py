"""Parquet's codecs, and how each frames a page."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from colstore.arrow.buffers import Bytes
from colstore.codecs import Compression
from colstore.codecs.hadoop import LZ4_FRAME_MAGIC, compress_block
from colstore.codecs.registry import native_codec
from colstore.formats.parquet.structs import Codec
from colstore.kernels.common.hadoop_blocks import read_blocks

WRITTEN = {
    "none": Codec.UNCOMPRESSED,
    "snappy": Codec.SNAPPY,
    "gzip": Codec.GZIP,
    "lz4": Codec.LZ4_RAW,
    "zstd": Codec.ZSTD,
    "brotli": Codec.BROTLI,
    "lzo": Codec.LZO,
}
NAMES: dict[int, str] = {codec: name for name, codec in WRITTEN.items()} | {Codec.LZ4: "lz4"}
# No stream of these codecs grows more than so many times. Brotli has no useful bound.
_GREATEST_RATIOS = {"snappy": 32, "gzip": 1100, "lz4": 256, "lzo": 256, "zstd": 1 << 16}
_GREATEST_RATIOS |= {"brotli": 1 << 31, "none": 0}


def writable(legacy: bool) -> tuple[str, ...]:
    """The codecs' names; "zlib" means GZIP. Hive 2 has no others than the legacy ones."""
    return ("none", "snappy", "gzip", "zlib") if legacy else (*WRITTEN, "zlib")


class _HadoopFramed:
    """A codec whose pages are Hadoop's blocks."""

    def __init__(self, name: str) -> None:
        self.name = name

    def compress(self, data: Bytes, level: int | None) -> Bytes:
        return compress_block(data, Compression(self.name, level))

    def decompress_into(self, data: Bytes, out: memoryview) -> int:
        return _any_framing(Compression(self.name), memoryview(data), out)


_FRAMED: dict[int, _HadoopFramed] = {
    Codec.LZ4: _HadoopFramed("lz4"),
    Codec.LZO: _HadoopFramed("lzo"),
}


def compressor(compression: Compression) -> int:
    """The address of the codec that kernels compress pages with."""
    is_framed = compression.name == "lzo"
    return native_codec(_FRAMED[Codec.LZO]).address if is_framed else compression.address


class PageCodec(NamedTuple):
    """A codec as the reading kernels take it."""

    address: int
    greatest_ratio: int
    """0 if pages are not compressed."""
    failure: Callable[[], str]


def page_codec(number: int) -> PageCodec:
    compression = Compression(name := NAMES[number])
    framed = _FRAMED.get(number)
    address = compression.address if framed is None else native_codec(framed).address
    return PageCodec(address, _GREATEST_RATIOS[name], compression.failure)


def _any_framing(compression: Compression, data: memoryview, out: memoryview) -> int:
    """Writers have given these codecs Hadoop's framing, LZ4's own, and none."""
    if read_blocks(compression.address, data, out, 0) == (len(data), len(out), 0):
        return len(out)
    if compression.name == "lz4" and data[:4] == LZ4_FRAME_MAGIC:
        import lz4.frame

        with suppress(RuntimeError):
            body = lz4.frame.LZ4FrameDecompressor().decompress(data, max_length=len(out) + 1)
            if len(body) == len(out):
                out[:] = body
            return len(body)
    return compression.decompress_into(data, out)

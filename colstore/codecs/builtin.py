"""The built-in codecs, each on the library that measured fastest for it."""

from typing import Any

import cramjam
import deflate
import lz4.block

from colstore.arrow import buffers
from colstore.arrow.buffers import Bytes
from colstore.codecs.protocol import Codec

_idle_compressors: dict[int, list[Any]] = {}


def _copy_into(data: Bytes, out: memoryview) -> int:
    if len(data) > len(out):
        raise ValueError(f"it expands to {len(data):,} bytes")
    out[: len(data)] = data
    return len(data)


class Uncompressed:
    name = "none"
    levels = range(0)

    def compress(self, data: Bytes, level: int | None) -> Bytes:
        return data

    def decompress_into(self, data: Bytes, out: memoryview) -> int:
        return _copy_into(data, out)


class Snappy:
    """Raw Snappy, not its framed format."""

    name = "snappy"
    levels = range(0)

    def compress(self, data: Bytes, level: int | None) -> Bytes:
        return bytes(cramjam.snappy.compress_raw(data))

    def decompress_into(self, data: Bytes, out: memoryview) -> int:
        return int(cramjam.snappy.decompress_raw_into(data, out))


class Zlib:
    """Raw deflate, as in ORC: no header and no checksum."""

    name = "zlib"
    levels = range(1, 13)

    def compress(self, data: Bytes, level: int | None) -> Bytes:
        return bytes(deflate.deflate_compress(data, level or 6))

    def decompress_into(self, data: Bytes, out: memoryview) -> int:
        # The size is a cap, but 0 would skip decoding altogether.
        return _copy_into(deflate.deflate_decompress(data, len(out) or 1), out)


class Gzip:
    """Writes one member, and reads any number of them."""

    name = "gzip"
    levels = range(1, 13)

    def compress(self, data: Bytes, level: int | None) -> Bytes:
        return bytes(deflate.gzip_compress(data, level or 6))

    def decompress_into(self, data: Bytes, out: memoryview) -> int:
        return int(cramjam.gzip.decompress_into(data, out))


class Lz4:
    """A bare LZ4 block. A level selects the slower, high-compression mode."""

    name = "lz4"
    levels = range(1, 13)

    def compress(self, data: Bytes, level: int | None) -> Bytes:
        mode = "default" if level is None else "high_compression"
        return bytes(lz4.block.compress(data, mode, compression=level or 0, store_size=False))

    def decompress_into(self, data: Bytes, out: memoryview) -> int:
        return _copy_into(lz4.block.decompress(data, len(out)), out)


class Zstd:
    name = "zstd"
    levels = range(-7, 23)

    def compress(self, data: Bytes, level: int | None) -> Bytes:
        import zstandard

        # A context serves one thread at a time, and making one costs more than a small page.
        idle = _idle_compressors.setdefault(level or 3, [])
        try:
            compressor = idle.pop()
        except IndexError:
            compressor = zstandard.ZstdCompressor(level or 3)
        # The result keeps its worst-case allocation; the copy lets that go.
        compressed = bytes(memoryview(compressor.compress(data)))
        idle.append(compressor)
        return compressed

    def decompress_into(self, data: Bytes, out: memoryview) -> int:
        return int(cramjam.zstd.decompress_into(data, out))


class Brotli:
    name = "brotli"
    levels = range(12)

    def compress(self, data: Bytes, level: int | None) -> Bytes:
        return bytes(cramjam.brotli.compress(data, 5 if level is None else level))

    def decompress_into(self, data: Bytes, out: memoryview) -> int:
        return int(cramjam.brotli.decompress_into(data, out))


class Bzip2:
    name = "bzip2"
    levels = range(1, 10)

    def compress(self, data: Bytes, level: int | None) -> Bytes:
        return bytes(cramjam.bzip2.compress(data, level or 9))

    def decompress_into(self, data: Bytes, out: memoryview) -> int:
        return int(cramjam.bzip2.decompress_into(data, out))


class Lzo:
    """A bare LZO1X block."""

    name = "lzo"
    levels = range(0)

    def compress(self, data: Bytes, level: int | None) -> Bytes:
        from colstore.kernels.common import lzo

        out = buffers.scratch("lzo", len(data) + len(data) // 8 + 16)
        return out[: lzo.compress(data, out)].tobytes()

    def decompress_into(self, data: Bytes, out: memoryview) -> int:
        from colstore.kernels.common import lzo

        if (length := lzo.decompress(buffers.view(data), buffers.view(out))) < 0:
            raise ValueError("it is malformed, or expands to more")
        return length


CODECS: tuple[Codec, ...] = (
    Uncompressed(),
    Snappy(),
    Zlib(),
    Gzip(),
    Lz4(),
    Zstd(),
    Brotli(),
    Bzip2(),
    Lzo(),
)

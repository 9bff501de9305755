"""Hadoop's codec streams, which wrap whole text files and the buffers of a SequenceFile.

gzip, bzip2, zstd and brotli are their standard streams, and "zlib" is RFC 1950. Every other codec,
plug-ins included, has Hadoop's block framing (`kernels/common/hadoop_blocks.py`).

Streams joined end to end read as one, so a file's blocks can be compressed in parallel.
"""

import functools
import io
import os
import struct
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any
from zlib import adler32

import pyarrow as pa
from isal import igzip_lib

from colstore.arrow import buffers
from colstore.arrow.buffers import Bytes
from colstore.codecs import libraries
from colstore.codecs.builtin import ZSTD
from colstore.codecs.registry import Compression, codec_names
from colstore.errors import CorruptFileError, UnsupportedError, suggestion
from colstore.kernels.common.hadoop_blocks import BAD_CHUNK, LARGEST_CHUNK, read_blocks
from colstore.kernels.common.native_codecs import Transformer

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SUFFIXES = {
    ".gz": "gzip",
    ".deflate": "zlib",
    ".bz2": "bzip2",
    ".zst": "zstd",
    ".snappy": "snappy",
    ".lz4": "lz4",
    ".lzo_deflate": "lzo",
    ".br": "brotli",
}
_CLASSES = {
    "zlib": "org.apache.hadoop.io.compress.DefaultCodec",
    "gzip": "org.apache.hadoop.io.compress.GzipCodec",
    "bzip2": "org.apache.hadoop.io.compress.BZip2Codec",
    "zstd": "org.apache.hadoop.io.compress.ZStandardCodec",
    "snappy": "org.apache.hadoop.io.compress.SnappyCodec",
    "lz4": "org.apache.hadoop.io.compress.Lz4Codec",
    "lzo": "com.hadoop.compression.lzo.LzoCodec",
}
# What is left of a class name without its package and "Codec", where that is not our name.
_CLASS_STEMS = {"default": "zlib", "deflate": "zlib", "zstandard": "zstd", "jdkgzip": "gzip"}
_STANDARD_STREAMS = ("gzip", "bzip2", "zstd", "brotli")

# Hadoop's reader has a 256 KiB buffer, which must hold a Snappy chunk that did not shrink.
_CHUNK_BYTES = 218_422
# aircompressor's LZO stream fails on a chunk of over 64 KiB. LZO's window is only 48 KiB.
_LZO_CHUNK_BYTES = 60_000
_OUTPUT_BYTES = 1 << 20
# A decompressor copies its unused input at the end of each member, so it is given little at once.
_INPUT_BYTES = 64 << 10
_ZLIB_HEADER = b"\x78\x9c"
_BLOCK_HEADER = struct.Struct(">II")
LZ4_FRAME_MAGIC = b"\x04\x22\x4d\x18"


def suffix_of(codec: str) -> str:
    """The file suffix that selects `codec`. A plug-in's is its name."""
    suffixes = {name: suffix for suffix, name in SUFFIXES.items()}
    return "" if codec == "none" else suffixes.get(codec, f".{codec}")


def codec_of_file(name: str) -> str:
    """The codec that a file's suffix selects, or "none"."""
    suffix = os.path.splitext(name)[1].lower()
    if suffix in SUFFIXES:
        return SUFFIXES[suffix]
    # Listing the installed plug-ins takes tens of milliseconds.
    if suffix in ("", ".txt", ".csv", ".tsv"):
        return "none"
    return next((codec for codec in codec_names() if suffix_of(codec) == suffix), "none")


def class_of(codec: str) -> str:
    """The class name for a SequenceFile's header. Hadoop has none for brotli or a plug-in."""
    return _CLASSES.get(codec, f"colstore.{codec}")


def codec_of_class(name: str) -> str:
    """Our name for a Hadoop codec class, with or without its package; our own names pass."""
    last = name.strip().lower().rpartition(".")[2]
    stem = last.removesuffix("codec")
    stem = _CLASS_STEMS.get(stem, stem)
    if stem in _CLASSES:
        return stem
    for candidate in (last, stem):
        if candidate in codec_names():
            return candidate
    raise UnsupportedError(f"unknown codec {name!r}; {suggestion(stem, codec_names())}")


def has_checksum(codec: str) -> bool:
    """Whether every stream of the codec has one. zstd leaves that to the writer."""
    return codec in ("gzip", "zlib", "bzip2")


def compress_block(data: Bytes, compression: Compression) -> Bytes:
    """`data` as one whole stream. An empty one must stand alone: Hadoop takes it for the end."""
    if compression.name == "none":
        return data
    stream: Bytes = stream_maker(compression)(memoryview(data).cast("B") if len(data) else b"")
    return stream


def stream_maker(compression: Compression) -> Callable[[Any], Any]:
    """As `compress_block`, for many small streams on one thread."""
    codec, level = compression.codec, compression.level
    if codec is ZSTD:
        import zstandard

        # ORC and Parquet have checksums of their own; here only the frame's guards the rows.
        return zstandard.ZstdCompressor(level or 3, write_checksum=True).compress
    compress: Callable[[Any, int | None], Any] = codec.compress
    if compression.name in _STANDARD_STREAMS:
        return lambda raw: compress(raw, level)
    if compression.name == "zlib":
        return lambda raw: _ZLIB_HEADER + bytes(compress(raw, level)) + adler32(raw).to_bytes(4)
    step = _LZO_CHUNK_BYTES if compression.name == "lzo" else _CHUNK_BYTES

    def blocks(raw: Any) -> bytes:
        if 0 < len(raw) <= step:
            stored = compress(raw, level)
            return b"".join((_BLOCK_HEADER.pack(len(raw), len(stored)), stored))
        return b"".join(blocks(raw[at : at + step]) for at in range(0, len(raw), step)) or bytes(4)

    return blocks


def decompress_stream(chunks: Iterable[Bytes], compression: Compression) -> Iterator[Bytes]:
    """The content of the joined streams that `chunks` make up, in parts of bounded size."""
    if compression.name == "none":
        return iter(chunks)
    stored = _Chunks(chunks)
    match compression.name:
        case "gzip" | "zlib":
            flag = igzip_lib.DECOMP_GZIP if compression.name == "gzip" else igzip_lib.DECOMP_ZLIB
            return _members(stored, compression, lambda: igzip_lib.IgzipDecompressor(flag))
        case "bzip2":
            import bz2

            return _members(stored, compression, bz2.BZ2Decompressor)
        case "zstd":
            long_windows = {int(zstd.DecompressionParameter.window_log_max): 31}
            return _members(stored, compression, lambda: zstd.ZstdDecompressor(None, long_windows))
        case "brotli":
            return _frames(stored, compression)
    return _blocks(stored, compression)


class _Chunks(io.RawIOBase):
    """Chunks of bytes, as a file. `read` is short only at the end."""

    def __init__(self, chunks: Iterable[Any]) -> None:
        self._chunks = iter(chunks)
        self._held = memoryview(b"")
        self.position = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        parts = []
        while size:
            if not self._held:
                if (chunk := next(self._chunks, None)) is None:
                    break
                self._held = memoryview(chunk)
            parts.append(self._held[:size])
            self._held = self._held[size:]
            size -= len(parts[-1])
            self.position += len(parts[-1])
        return b"".join(parts)

    def unread(self, data: bytes) -> None:
        self._chunks = chain([self._held], self._chunks)
        self._held = memoryview(data)
        self.position -= len(data)


def _damaged(stored: _Chunks, compression: Compression, cause: object) -> CorruptFileError:
    return CorruptFileError(
        f"the {compression.name} stream is truncated, damaged or not {compression.name}, "
        f"at or before its byte {stored.position:,}: {cause}"
    )


def _members(
    stored: _Chunks, compression: Compression, start_member: Callable[[], Any]
) -> Iterator[Bytes]:
    """Decompress with objects that behave as `bz2.BZ2Decompressor` does."""
    data = b""
    # ISA-L loses its place in a gzip header that is cut in two, so a member starts well supplied.
    while data := data if len(data) > _INPUT_BYTES // 2 else data + stored.read(_INPUT_BYTES):
        # Tape archives and block devices pad with zeros, which gzip itself passes over.
        if stored.position > len(data) and data[0] == 0:
            data = data.lstrip(b"\0")
            continue
        member = start_member()
        while not member.eof:
            try:
                raw = member.decompress(data, _OUTPUT_BYTES)
            except (OSError, igzip_lib.IsalError, zstd.ZstdError) as error:  # type: ignore[misc]
                raise _damaged(stored, compression, error) from None
            if raw:
                yield raw
            data = b""
            if not raw and not member.eof and not (data := stored.read(_INPUT_BYTES)):
                raise _damaged(stored, compression, "it ends too soon")
        data = member.unused_data


def _frames(stored: _Chunks, compression: Compression) -> Iterator[Bytes]:
    """Arrow's stream is the one at hand that both bounds its output and notices a cut frame."""
    stream = pa.CompressedInputStream(pa.PythonFile(stored, "r"), compression.name)
    while True:
        try:
            raw = stream.read(_OUTPUT_BYTES)
        except (OSError, pa.ArrowInvalid) as error:
            if getattr(error, "errno", None) is not None:
                raise
            raise _damaged(stored, compression, error) from None
        if not raw:
            return
        yield raw


def _blocks(stored: _Chunks, compression: Compression) -> Iterator[Bytes]:
    data, owed = stored.read(_OUTPUT_BYTES), 0
    if compression.name == "lz4" and data.startswith(LZ4_FRAME_MAGIC):
        stored.unread(data)  # The lz4 command uses the same suffix for its own framing.
        yield from _frames(stored, compression)
        return
    while data or owed:
        out = buffers.scratch("hadoop blocks", max(min(owed, LARGEST_CHUNK), _OUTPUT_BYTES))
        used, filled, owed = read_blocks(compression.address, data, out, owed)
        if owed == BAD_CHUNK:
            raise _damaged(stored, compression, compression.failure())
        if owed < 0:
            raise _damaged(stored, compression, "its lengths are not Hadoop's block framing")
        if filled:
            yield out[:filled].tobytes()
        data = data[used:]
        if not used or not data:
            more = stored.read(max(len(data), _OUTPUT_BYTES))
            if not more and (data or owed):
                raise _damaged(stored, compression, "it ends inside a block")
            data += more


def decompress_records(data: Bytes, compression: Compression) -> Iterator[Bytes]:
    """As `decompress_stream`, for many tiny streams, where starting each would be the cost."""
    if compression.name in ("gzip", "zlib", "zstd"):
        out = buffers.scratch("hadoop records", 4 * _OUTPUT_BYTES)
        if (filled := _joined_streams(compression.name)(data, out)) >= 0:
            return iter([out[:filled].tobytes()])
    return decompress_stream([data], compression)


@functools.cache
def _joined_streams(codec: str) -> Transformer:
    return ZSTD.decompressor() if codec == "zstd" else libraries.inflater(codec)

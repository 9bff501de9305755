"""Hadoop's codec streams, which wrap whole text files and the buffers of a SequenceFile.

gzip, bzip2, zstd and brotli are their standard streams, and "zlib" is RFC 1950. Every other codec,
plug-ins included, is framed as Hadoop's BlockCompressorStream does, with big-endian lengths:

    stream := block*
    block  := raw length (4 bytes), chunk*      chunks follow until the raw length is reached
    chunk  := stored length (4 bytes), one call's output of the codec

Streams joined end to end read as one, so a file's blocks can be compressed in parallel.
"""

import io
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any
from zlib import adler32

import pyarrow as pa
from isal import igzip_lib

from colstore.arrow import buffers
from colstore.arrow.buffers import Bytes
from colstore.codecs import Compression, codec_names
from colstore.codecs.builtin import Zstd
from colstore.errors import CorruptFileError, UnsupportedError, suggestion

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
STANDARD_STREAMS = ("gzip", "bzip2", "zstd", "brotli")

# Hadoop's reader has a 256 KiB buffer, which must hold a Snappy chunk that did not shrink.
_CHUNK_BYTES = 218_422
# aircompressor's LZO stream fails on a chunk of over 64 KiB. LZO's window is only 48 KiB.
_LZO_CHUNK_BYTES = 60_000
LARGEST_CHUNK = 64 << 20
_OUTPUT_BYTES = 1 << 20
# A decompressor copies its unused input at the end of each member, so it is given little at once.
_INPUT_BYTES = 64 << 10
_ZLIB_HEADER = b"\x78\x9c"
BLOCK_HEADER = struct.Struct(">II")
_LZ4_FRAME_MAGIC = b"\x04\x22\x4d\x18"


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
    if isinstance(codec, Zstd):
        import zstandard

        # ORC and Parquet have checksums of their own; here only the frame's guards the rows.
        return zstandard.ZstdCompressor(level or 3, write_checksum=True).compress
    compress: Callable[[Any, int | None], Any] = codec.compress
    if compression.name in STANDARD_STREAMS:
        return lambda raw: compress(raw, level)
    if compression.name == "zlib":
        return lambda raw: _ZLIB_HEADER + bytes(compress(raw, level)) + adler32(raw).to_bytes(4)
    step = _LZO_CHUNK_BYTES if compression.name == "lzo" else _CHUNK_BYTES

    def blocks(raw: Any) -> bytes:
        if 0 < len(raw) <= step:
            stored = compress(raw, level)
            return b"".join((BLOCK_HEADER.pack(len(raw), len(stored)), stored))
        return b"".join(blocks(raw[at : at + step]) for at in range(0, len(raw), step)) or bytes(4)

    return blocks


def decompress_stream(pieces: Iterable[Bytes], compression: Compression) -> Iterator[Bytes]:
    """The content of the joined streams that `pieces` make up, in parts of bounded size."""
    if compression.name == "none":
        return iter(pieces)
    stored = _Pieces(pieces)
    match compression.name:
        case "gzip" | "zlib":
            flag = igzip_lib.DECOMP_GZIP if compression.name == "gzip" else igzip_lib.DECOMP_ZLIB
            return _members(stored, compression, lambda: igzip_lib.IgzipDecompressor(flag))
        case "bzip2":
            import bz2

            return _members(stored, compression, bz2.BZ2Decompressor)
        case "zstd" | "brotli":
            return _frames(stored, compression)
    return _blocks(stored, compression)


class _Pieces(io.RawIOBase):
    """Pieces of any size, as a file. `read` is short only at the end."""

    def __init__(self, pieces: Iterable[Any]) -> None:
        self._pieces = iter(pieces)
        self._held = memoryview(b"")
        self.position = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        parts = []
        while size:
            if not self._held:
                if (piece := next(self._pieces, None)) is None:
                    break
                self._held = memoryview(piece)
            parts.append(self._held[:size])
            self._held = self._held[size:]
            size -= len(parts[-1])
            self.position += len(parts[-1])
        return b"".join(parts)

    def unread(self, data: bytes) -> None:
        self._pieces = chain([self._held], self._pieces)
        self._held = memoryview(data)
        self.position -= len(data)


def _damaged(stored: _Pieces, compression: Compression, cause: object) -> CorruptFileError:
    return CorruptFileError(
        f"the {compression.name} stream is truncated, damaged or not {compression.name}, "
        f"at or before its byte {stored.position:,}: {cause}"
    )


def _members(
    stored: _Pieces, compression: Compression, start_member: Callable[[], Any]
) -> Iterator[Bytes]:
    """Decompress with objects that behave as `bz2.BZ2Decompressor` does."""
    data = b""
    # ISA-L loses its place in a gzip header that is cut in two, so a member starts well supplied.
    while data := data if len(data) > _INPUT_BYTES // 2 else data + stored.read(_INPUT_BYTES):
        member = start_member()
        while not member.eof:
            try:
                raw = member.decompress(data, _OUTPUT_BYTES)
            except (OSError, igzip_lib.IsalError) as error:  # type: ignore[misc]
                raise _damaged(stored, compression, error) from None
            if raw:
                yield raw
            data = b""
            if not raw and not member.eof and not (data := stored.read(_INPUT_BYTES)):
                raise _damaged(stored, compression, "it ends too soon")
        data = member.unused_data


def _frames(stored: _Pieces, compression: Compression) -> Iterator[Bytes]:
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


def _blocks(stored: _Pieces, compression: Compression) -> Iterator[Bytes]:
    def exactly(size: int) -> bytes:
        if len(data := stored.read(size)) < size:
            raise _damaged(stored, compression, "it ends inside a block")
        return data

    while header := stored.read(4):
        if compression.name == "lz4" and header == _LZ4_FRAME_MAGIC and stored.position == 4:
            # The lz4 command uses the same suffix for its own framing.
            stored.unread(header)
            yield from _frames(stored, compression)
            return
        remaining = int.from_bytes(header + exactly(4 - len(header)))
        while remaining:
            size = int.from_bytes(exactly(4))
            if remaining >= 2**31 or not 0 < size <= LARGEST_CHUNK:
                raise _damaged(stored, compression, "its lengths are not Hadoop's block framing")
            out = buffers.empty(min(remaining, LARGEST_CHUNK))
            filled = compression.decompress_into(exactly(size), out)
            remaining -= filled
            yield out if filled == len(out) else out[:filled].tobytes()

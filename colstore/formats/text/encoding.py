"""A text file's bytes as UTF-8. Nothing is guessed: a byte order mark or a property decides."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from colstore.arrow import buffers
from colstore.arrow.buffers import Bytes, Vector
from colstore.codecs import Compression
from colstore.codecs.hadoop import codec_of_file, decompress_stream
from colstore.errors import CorruptFileError, UnsupportedError
from colstore.io import Source
from colstore.kernels.common import utf8

ENCODING = "serialization.encoding"
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_FIRST_CHUNK_BYTES, _CHUNK_BYTES, _REMOTE_CHUNK_BYTES = 32 << 10, 2 << 20, 8 << 20


def encoding_name(name: str) -> str:
    """Python's name for a character encoding."""
    try:
        b"0000".decode(name, "ignore")
    except (LookupError, ValueError):
        raise UnsupportedError(f"{ENCODING}: {name!r} is not a text encoding") from None
    return codecs.lookup(name).name


def not_encoded_as(encoding: str) -> str:
    """The end of a message about bytes that the encoding lacks."""
    return (
        f"is not {encoding} text; name the file's encoding with --encoding ({ENCODING}), "
        "such as cp1252 or gb18030"
    )


def decompressed(source: Source) -> Iterator[Bytes]:
    """The file's bytes from the start, decompressed as its suffix says."""
    return decompress_stream(_stored(source), Compression(codec_of_file(source.name)))


def _stored(source: Source) -> Iterator[Vector]:
    """Reads start small, for a reader who wants only the first rows."""
    offset, length = 0, _FIRST_CHUNK_BYTES
    most = _REMOTE_CHUNK_BYTES if source.is_remote else _CHUNK_BYTES
    while offset < source.size:
        yield source.read(offset, min(length, source.size - offset))
        offset, length = offset + length, min(8 * length, most)


def as_utf8(chunks: Iterable[Bytes], encoding: str = "utf-8") -> Iterator[Bytes]:
    """The text without its byte order mark. UTF-8 passes unchecked: see `first_invalid_line`."""
    chunks, start = iter(chunks), b""
    while len(start) < len(codecs.BOM_UTF8) and (chunk := next(chunks, None)) is not None:
        start += bytes(chunk)
    if encoding != "utf-8":
        return _transcoded(chain([start], chunks), encoding)
    if start.startswith(UTF16_MARKS):
        return _transcoded(chain([start], chunks), "utf-16")
    return chain([start.removeprefix(codecs.BOM_UTF8)], chunks)


def _transcoded(chunks: Iterable[Bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    line, mark = 1, "\ufeff"
    for chunk in chain(filter(len, chunks), [b""]):
        state = decoder.getstate()
        try:
            text = decoder.decode(bytes(chunk), final=not len(chunk)).removeprefix(mark).encode()
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                decoder.setstate((b"", state[1]))
                decoder.errors = "replace"
                line += _line_ends(decoder.decode(error.object[: error.start]).encode())
            raise CorruptFileError(f"line {line:,} {not_encoded_as(encoding)}") from None
        line, mark = line + _line_ends(text), ""
        yield text


def _line_ends(text: bytes) -> int:
    return text.count(b"\n") or text.count(b"\r")


def first_invalid_line(lines: Vector) -> int | None:
    """Of some whole lines, the first that is not UTF-8, counted from 0."""
    if utf8.first_invalid(lines, np.array([0, len(lines)], np.int32)) >= 0:
        try:
            str(buffers.view(lines).data, "utf-8")
        except UnicodeDecodeError as error:
            return _line_ends(lines[: error.start].tobytes())
    return None


def decode_start(start: bytes) -> str:
    """A file's first lines, from `as_utf8`."""
    first = start[:200].partition(b"\n")[0]
    if first.count(0) > max(len(first) // 3, 1):
        # UTF-16 with no byte order mark is valid UTF-8, full of NULs.
        raise CorruptFileError(f"line 1 {not_encoded_as('utf-8')}, or utf-16-le")
    try:
        return codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError as error:
        line = 1 + _line_ends(start[: error.start])
        raise CorruptFileError(f"line {line:,} {not_encoded_as('utf-8')}") from None

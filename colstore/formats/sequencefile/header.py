"""A SequenceFile's header.

    header := "SEQ", 6, key class, value class, compressed?, in blocks?, [codec class],
              pairs (4 bytes, big-endian), (name, value)*, sync (16 bytes)

Class names and metadata are a vint length and UTF-8, and each flag is a byte.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from colstore import limits
from colstore.codecs import Compression
from colstore.codecs.hadoop import class_of, codec_of_class
from colstore.errors import CorruptFileError, UnsupportedError
from colstore.io import Source

Kind: TypeAlias = Literal["NONE", "RECORD", "BLOCK"]

MAGIC = b"SEQ"
VERSION = 6
TEXT = "org.apache.hadoop.io.Text"
BYTES_WRITABLE = "org.apache.hadoop.io.BytesWritable"
SYNC_ESCAPE = b"\xff\xff\xff\xff"
_READ_BYTES = 4 << 10
_MOST_PAIRS = 100_000


@dataclass(frozen=True)
class Header:
    kind: Kind
    compression: Compression
    metadata: Mapping[bytes, bytes]
    sync: bytes
    """As it stands between records: the escape, then the header's 16 bytes."""
    key_class: str = BYTES_WRITABLE
    value_class: str = TEXT

    def to_bytes(self) -> bytes:
        classes = [self.key_class.encode(), self.value_class.encode()]
        parts = [MAGIC, bytes([VERSION]), *map(_string, classes)]
        parts.append(bytes([self.kind != "NONE", self.kind == "BLOCK"]))
        if self.kind != "NONE":
            parts.append(_string(class_of(self.compression.name).encode()))
        parts.append(len(self.metadata).to_bytes(4))
        parts += [_string(text) for pair in sorted(self.metadata.items()) for text in pair]
        return b"".join([*parts, self.sync[len(SYNC_ESCAPE) :]])


def new_header(kind: Kind, compression: Compression, metadata: Mapping[bytes, bytes]) -> Header:
    """A header for Hive's keys and values. Its sync is a hash, so equal rows give equal files."""
    if kind == "NONE" or compression.name == "none":
        kind, compression = "NONE", Compression("none")
    header = Header(kind, compression, metadata, SYNC_ESCAPE)
    return replace(header, sync=SYNC_ESCAPE + hashlib.sha256(header.to_bytes()).digest()[:16])


def vint(value: int) -> bytes:
    """Hadoop's variable-length integer, for one that is not negative."""
    width = (value.bit_length() + 7) // 8
    return bytes([value]) if value < 128 else bytes([144 - width]) + value.to_bytes(width)


def _string(text: bytes) -> bytes:
    return vint(len(text)) + text


class Cursor:
    """Reads a file's small fields in order, without a request for each."""

    def __init__(self, source: Source, position: int) -> None:
        self._source, self.position = source, position
        self._held, self._held_from = b"", position

    def take(self, size: int) -> bytes:
        if self.position + size > self._held_from + len(self._held):
            ahead = min(_READ_BYTES, self._source.size - self.position)
            self._held = self._source.read(self.position, max(size, ahead)).tobytes()
            self._held_from = self.position
        start = self.position - self._held_from
        self.position += size
        return self._held[start : start + size]

    def vint(self) -> int:
        first = self.take(1)[0]
        if first >= 128 and not 140 <= first < 144:
            raise CorruptFileError(f"the length at byte {self.position - 1:,} is negative or huge")
        return first if first < 128 else int.from_bytes(self.take(144 - first))

    def string(self) -> bytes:
        size = self.vint()
        if size <= self._source.size:
            limits.check("the header's size, in bytes,", self.position + size, limits.FOOTER_BYTES)
        return self.take(size)


def read_header(source: Source) -> tuple[Header, int]:
    """The header and its length."""
    cursor = Cursor(source, 0)
    if source.size < 4 or cursor.take(3) != MAGIC:
        raise CorruptFileError("it is not a SequenceFile: it does not start with 'SEQ'")
    if (version := cursor.take(1)[0]) != VERSION:
        raise UnsupportedError(f"SequenceFile version {version} is not supported, only {VERSION}")
    key_class, value_class = (cursor.string().decode(errors="replace") for _ in range(2))
    kinds: dict[bytes, Kind] = {b"\0\0": "NONE", b"\1\0": "RECORD", b"\1\1": "BLOCK"}
    if (kind := kinds.get(cursor.take(2))) is None:
        raise CorruptFileError("the header's compression flags are damaged")
    codec = "none" if kind == "NONE" else codec_of_class(cursor.string().decode(errors="replace"))
    if (pairs := int.from_bytes(cursor.take(4))) > min(source.size, _MOST_PAIRS):
        raise CorruptFileError(f"the header claims {pairs:,} pairs of metadata")
    metadata = {cursor.string(): cursor.string() for _ in range(pairs)}
    sync = SYNC_ESCAPE + cursor.take(16)
    if value_class not in (TEXT, BYTES_WRITABLE):
        raise UnsupportedError(
            f"its values are {value_class[:200]!r}; Hive's rows are Text or BytesWritable"
        )
    return Header(kind, Compression(codec), metadata, sync, key_class, value_class), cursor.position

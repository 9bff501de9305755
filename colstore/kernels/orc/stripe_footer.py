"""A stripe's footer, which lists its streams in the order in which they are stored.

StripeFooter   = 1: Stream*, 2: ColumnEncoding*, 3: writer_timezone
Stream         = 1: kind, 2: column, 3: length, 7001: checksums
ColumnEncoding = 1: kind, 2: dictionary_size, 3: bloom_encoding
"""

import cython
from cython.cimports.colstore.kernels.common.growing import append, release, zeroed
from cython.cimports.colstore.kernels.common.machine import Source
from cython.cimports.colstore.kernels.common.varints import Cursor
from cython.cimports.colstore.kernels.orc.format import CHECKSUMS_FIELD, STREAM_KINDS
from cython.cimports.colstore.kernels.orc.in_stream import (
    StoredFile,
    close_stream,
    open_stream,
    read_metadata,
    supply,
    take_metadata,
)
from cython.cimports.colstore.kernels.orc.protobuf import (
    DELIMITED,
    VARINT,
    WireField,
    tag_of,
    take_field,
)
from cython.cimports.colstore.kernels.orc.reading import ColumnEncoding, Extent, InStream, Stream
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint32_t
from cython.cimports.libc.stdlib import free

from colstore.errors import CorruptFileError

Extents = cython.typedef(cython.pointer[Extent])
Encodings = cython.typedef(cython.pointer[cython.const[ColumnEncoding]])


@cython.final
@cython.cclass
class StripeFooter:
    """The streams lie from `start` up to `stop`. Many threads may use it at once."""

    def __init__(
        self, file: StoredFile, message: bytes, start: int64_t, stop: int64_t, columns: int64_t
    ):
        self.file, self.message, self.offset, self.columns = file, message, start, columns
        self.writer_zone = ""
        numbers = zeroed(columns * STREAM_KINDS, cython.sizeof(int32_t))
        self.numbers = cython.cast(cython.pointer[int32_t], numbers)
        first: Source = message
        wire: Cursor = Cursor(first, first + len(message))
        field = cython.declare(WireField)
        while _has_field(cython.address(wire), cython.address(field)):
            if field.tag == tag_of(1, DELIMITED):
                start += _add_stream(self, field.body, start, stop)
            elif field.tag == tag_of(2, DELIMITED):
                _add_encoding(self, field.body)
            elif field.tag == tag_of(3, DELIMITED):
                self.writer_zone = field.body.at[: field.value].decode("utf-8", "replace")

    def __dealloc__(self):
        release(cython.address(self.extents))
        release(cython.address(self.encodings))
        free(self.numbers)

    def streams(self) -> list:
        """Each one's column, kind, offset and length, and whether it has checksums."""
        found: list = []
        count: int64_t = self.extents.size // cython.sizeof(Extent)
        i: int64_t
        for i in range(count):
            each: Extent = cython.cast(Extents, self.extents.data)[i]
            found.append(
                (each.column, each.kind, each.offset, each.length, each.checksum_bytes > 0)
            )
        return found

    def encoding(self, column: int64_t) -> tuple:
        found: Encodings = encoding_of(self, column)
        return found.kind, found.dictionary_size, found.bloom_encoding

    def has(self, column: int64_t, kind: int64_t) -> bool:
        found: Extents = _find(self, column, kind)
        return found != cython.NULL and found.length > 0

    def hold_indexes(self, stored: cython.const[uint8_t][::1]) -> None:
        """Keep the stripe's first bytes, for the streams among them. Only the first call counts."""
        if not self.index_bytes:
            self.index_area = stored
            self.index_bytes = stored.shape[0]

    def read_metadata(self, column: int64_t, kind: int64_t) -> bytes:
        stream = cython.declare(InStream)
        open_listed(self, cython.address(stream), column, kind)
        return take_metadata(cython.address(stream))

    def check_stream(self, number: int64_t) -> None:
        """Check and decompress every chunk of one of the `streams`."""
        count: int64_t = self.extents.size // cython.sizeof(Extent)
        if not 0 <= number < count:
            raise IndexError(number)
        stream = cython.declare(InStream)
        extent: Extents = cython.cast(Extents, self.extents.data) + number
        open_stream(cython.address(stream), cython.address(self.file.framing), extent)
        try:
            with cython.nogil:
                read_metadata(cython.address(stream), cython.NULL)
        finally:
            close_stream(cython.address(stream))


@cython.cfunc
def _has_field(wire: cython.pointer[Cursor], field: cython.pointer[WireField]) -> cython.bint:
    if wire.at == wire.end:
        return False
    if not take_field(wire, field):
        raise CorruptFileError("the StripeFooter does not parse; the file is damaged")
    return True


@cython.cfunc
def _add_stream(footer: StripeFooter, wire: Cursor, start: int64_t, stop: int64_t) -> int64_t:
    """Returns its length."""
    # Java's merge of our files keeps the streams' checksums, though it drops the outer ones.
    checksums: Source = wire.at if footer.file.framing.is_sealed else cython.NULL
    extent: Extent = Extent(0, 0, start, 0, checksums, 0)
    field = cython.declare(WireField)
    while _has_field(cython.address(wire), cython.address(field)):
        if field.tag == tag_of(1, VARINT):
            extent.kind = cython.cast(uint32_t, field.value)
        elif field.tag == tag_of(2, VARINT):
            extent.column = cython.cast(uint32_t, field.value)
        elif field.tag == tag_of(3, VARINT):
            extent.length = field.value
        elif field.tag == tag_of(CHECKSUMS_FIELD, DELIMITED) and field.value:
            extent.checksums, extent.checksum_bytes = field.body.at, field.value
    if not 0 <= extent.length <= stop - start:
        raise CorruptFileError("the streams are longer than the stripe; the file is damaged")
    append(cython.address(footer.extents), cython.address(extent), cython.sizeof(Extent))
    if extent.column < footer.columns and extent.kind < STREAM_KINDS:
        number: int64_t = footer.extents.size // cython.sizeof(Extent)
        footer.numbers[extent.column * STREAM_KINDS + extent.kind] = number
    return extent.length


@cython.cfunc
def _add_encoding(footer: StripeFooter, wire: Cursor) -> cython.int:
    encoding: ColumnEncoding = ColumnEncoding(0, 0, 0)
    field = cython.declare(WireField)
    while _has_field(cython.address(wire), cython.address(field)):
        if field.tag == tag_of(1, VARINT):
            encoding.kind = field.value
        elif field.tag == tag_of(2, VARINT):
            encoding.dictionary_size = field.value
        elif field.tag == tag_of(3, VARINT):
            encoding.bloom_encoding = field.value
    size: int64_t = cython.sizeof(ColumnEncoding)
    return append(cython.address(footer.encodings), cython.address(encoding), size)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _find(footer: StripeFooter, column: int64_t, kind: int64_t) -> Extents:
    if not (0 <= column < footer.columns and 0 <= kind < STREAM_KINDS):
        return cython.NULL
    number: int64_t = footer.numbers[column * STREAM_KINDS + kind]
    return cython.cast(Extents, footer.extents.data) + number - 1 if number else cython.NULL


def open_listed(footer: StripeFooter, stream: Stream, column: int64_t, kind: int64_t) -> cython.int:
    """A stream that is not listed is empty."""
    empty: Extent = Extent(column, kind, 0, 0, cython.NULL, 0)
    extent: Extents = _find(footer, column, kind)
    framing = cython.address(footer.file.framing)
    open_stream(stream, framing, extent if extent else cython.address(empty))
    if extent and extent.offset + extent.length <= footer.offset + footer.index_bytes:
        supply(stream, footer.offset, cython.address(footer.index_area[0]), footer.index_bytes)
    return 0


def encoding_of(footer: StripeFooter, column: int64_t) -> Encodings:
    count: int64_t = footer.encodings.size // cython.sizeof(ColumnEncoding)
    if not 0 <= column < count:
        raise CorruptFileError(f"the stripe footer has no encoding for column {column}")
    return cython.cast(Encodings, footer.encodings.data) + column

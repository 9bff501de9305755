"""A stripe's footer and its indexes.

stripe = index streams, data streams, stripe footer
"""

from collections.abc import Sequence
from typing import NamedTuple

from colstore.formats.orc import proto
from colstore.formats.orc.footer import Tail
from colstore.formats.orc.proto import Message, StreamKind
from colstore.kernels.orc.stripe_footer import StripeFooter

_WHOLE_INDEX_BYTES = 8 << 20


class Stream(NamedTuple):
    column: int
    kind: int
    offset: int
    length: int
    has_checksums: bool


class ColumnEncoding(NamedTuple):
    kind: int
    dictionary_size: int
    bloom_encoding: int


class Stripe:
    """One stripe, with its footer read. Many threads may use it at once."""

    def __init__(self, tail: Tail, number: int) -> None:
        self.tail, self.number = tail, number
        self.information = info = tail.footer.stripes[number]
        self.rows: int = info.number_of_rows
        self.stride: int = tail.footer.row_index_stride
        self.groups = -(-self.rows // self.stride) if self.stride else 0
        self.footer_offset: int = info.offset + info.index_length + info.data_length
        message = tail.read_message(
            "the stripe footer", self.footer_offset, info.footer_length, info.footer_checksum
        )
        self.footer = StripeFooter(
            tail.file, message, info.offset, self.footer_offset, len(tail.types_key)
        )
        self.writer_zone = self.footer.writer_zone
        self._has_fetched_indexes = False

    def streams(self) -> list[Stream]:
        return list(map(Stream._make, self.footer.streams()))

    def encoding(self, column: int) -> ColumnEncoding:
        return ColumnEncoding._make(self.footer.encoding(column))

    def row_index(self, column: int) -> Sequence[Message]:
        """An entry for every row group, or none."""
        entries = proto.parse("RowIndex", self._read(column, StreamKind.ROW_INDEX)).entry
        return entries if len(entries) == self.groups else []

    def bloom_filters(self, column: int, kind: StreamKind) -> Sequence[Message]:
        """One for every row group, or none."""
        filters = proto.parse("BloomFilterIndex", self._read(column, kind)).bloom_filter
        return filters if len(filters) == self.groups else []

    def fetch_indexes(self) -> None:
        """From a store, one request brings every column's, since a lookup goes on to need them."""
        source, info = self.tail.source, self.information
        is_wanted = source.is_remote and info.index_length <= _WHOLE_INDEX_BYTES
        if is_wanted and not self._has_fetched_indexes:
            self.footer.hold_indexes(source.read(info.offset, info.index_length))
            self._has_fetched_indexes = True

    def _read(self, column: int, kind: StreamKind) -> bytes:
        self.fetch_indexes()
        return self.footer.read_metadata(column, kind)

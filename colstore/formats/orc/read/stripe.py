"""A stripe's directory of streams, and its indexes.

stripe = index streams, data streams, stripe footer
"""

from collections.abc import Iterable, Sequence

from colstore.arrow.buffers import Vector
from colstore.errors import CorruptFileError
from colstore.formats.orc import proto
from colstore.formats.orc.footer import Tail
from colstore.formats.orc.proto import Message, StreamKind
from colstore.formats.orc.streams import Extent, InStream, prefetch

_STREAM_NAMES = {int(kind): kind.name for kind in StreamKind}
_WHOLE_INDEX_BYTES = 8 << 20


def stream_name(column: int, kind: int) -> str:
    return f"{_STREAM_NAMES.get(kind) or f'stream {kind}'} of column {column}"


class Stripe:
    """One stripe, with its footer read. Many threads may use it at once."""

    def __init__(self, tail: Tail, number: int) -> None:
        self.tail, self.number = tail, number
        self.information = info = tail.footer.stripes[number]
        self.rows: int = info.number_of_rows
        self.stride: int = tail.footer.row_index_stride
        self.groups = -(-self.rows // self.stride) if self.stride else 0
        self.footer_offset = info.offset + info.index_length + info.data_length
        extent = Extent("the stripe footer", self.footer_offset, info.footer_length)
        self.footer = tail.read_message("StripeFooter", extent, info.footer_checksum)
        self.writer_zone: str = self.footer.writer_timezone.decode(errors="replace")
        self._streams: dict[tuple[int, int], tuple[int, Message]] = {}
        self._indexes: dict[int, Sequence[Message]] = {}
        self._index_area: Vector | None = None
        offset = info.offset
        for stream in self.footer.streams:
            self._streams[stream.column, stream.kind] = offset, stream
            offset += stream.length
        if offset > self.footer_offset:
            raise CorruptFileError("the streams are longer than the stripe; the file is damaged")

    def encoding(self, column: int) -> Message:
        if column >= len(self.footer.columns):
            raise CorruptFileError(f"the stripe footer has no encoding for column {column}")
        return self.footer.columns[column]

    def has(self, column: int, kind: StreamKind) -> bool:
        return (column, kind) in self._streams and self._streams[column, kind][1].length > 0

    def open(self, column: int, kind: int) -> InStream:
        """A stream that is not listed is empty."""
        extent = Extent(stream_name(column, kind), 0, 0)
        if (column, kind) in self._streams:
            offset, stream = self._streams[column, kind]
            # Java's merge of our files keeps these checksums, though it drops the outer ones.
            checksums = stream.checksums if stream.checksums or self.tail.is_sealed else None
            extent = Extent(extent.name, offset, stream.length, checksums)
        return InStream(self.tail.source, extent, self.tail.framing)

    def row_indexes(self, columns: Iterable[int]) -> dict[int, Sequence[Message]]:
        """Each column's entries; none unless there is one for every row group."""
        wanted = list(columns)
        missing = [column for column in wanted if column not in self._indexes]
        for column, data in zip(missing, self._read(missing, StreamKind.ROW_INDEX), strict=True):
            entries = proto.parse("RowIndex", data).entry
            self._indexes[column] = entries if len(entries) == self.groups else []
        return {column: self._indexes[column] for column in wanted}

    def bloom_filters(self, column: int, kind: StreamKind) -> Sequence[Message]:
        """One for every row group, or none."""
        filters = proto.parse("BloomFilterIndex", self._read([column], kind)[0]).bloom_filter
        return filters if len(filters) == self.groups else []

    def _read(self, columns: Sequence[int], kind: StreamKind) -> list[bytes]:
        source, info = self.tail.source, self.information
        streams = [self.open(column, kind) for column in columns]
        if streams and source.is_remote and info.index_length <= _WHOLE_INDEX_BYTES:
            # A lookup goes on to need the other columns' indexes, so one request brings them all.
            if self._index_area is None:
                self._index_area = source.read(info.offset, info.index_length)
            for stream in streams:
                stream.supply(info.offset, self._index_area)
        else:
            prefetch(source, streams)
        return [stream.read_all() for stream in streams]

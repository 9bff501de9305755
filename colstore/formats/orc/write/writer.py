"""Writes an ORC file, a stripe at a time."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from colstore import limits
from colstore.arrow.sizes import plain_size
from colstore.codecs import Compression, crc32
from colstore.errors import SchemaError, UnsupportedError, located, suggestion
from colstore.formats import calendars, instants
from colstore.formats.orc import categories, proto
from colstore.formats.orc.chunks import PLAIN_BLOCK, Framed, Framing
from colstore.formats.orc.footer import write_postscript
from colstore.formats.orc.options import read_layout
from colstore.formats.orc.proto import MAGIC, Calendar, Kind, Message, StreamKind
from colstore.formats.orc.provenance import SOFTWARE, WRITER_ID
from colstore.formats.orc.schema import CATEGORIES_NOTE, Column, add_notes, is_utf8, write_tree
from colstore.formats.orc.write import statistics
from colstore.formats.orc.write.column_writers import ColumnWriter, Context, Part, write_columns
from colstore.formats.orc.write.encoders import Encoder
from colstore.formats.orc.write.statistics import Summary
from colstore.formats.protocols import TABLE_NOTE_KEY, WriteOptions
from colstore.io import Sink
from colstore.threads import Workers
from colstore.types import storage
from colstore.types.categories import Categories
from colstore.version import VERSION

# Dictionaries and runs grow when they become stored types, so that is done a few rows at a time.
_CONVERTED_ROWS, _CONVERTED_BYTES = 1 << 17, 64 << 20
_WRITE_BYTES = 1 << 20


class OrcWriter:
    """Holds rows until they make a stripe."""

    def __init__(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> None:
        self._sink, self._workers = sink, workers
        self._is_legacy = options.compat == "legacy"
        self._root, types = write_tree(schema, has_instants=not self._is_legacy)
        self._columns = list(self._root.walk())
        self._stored_schema = pa.schema([column.field for column in self._root.children])
        self._layout = layout = read_layout(options.properties, len(types))
        name = options.compression.name
        self._codec = "zlib" if name == "gzip" else name
        framing = Framing(Compression(self._codec, options.compression.level), layout.block_size)
        self._encoder = Encoder(Framing(None, PLAIN_BLOCK) if name == "none" else framing, workers)
        blooms = _bloom_columns(self._root, [*options.bloom_filters, *layout.bloom_columns])
        if blooms and not layout.stride:
            raise UnsupportedError("bloom filters need the row index; leave its stride above 0")
        self._schema, self._time_zone = schema, options.time_zone
        wall_zone = options.time_zone or "UTC"
        self._context = Context(
            self._encoder,
            layout,
            blooms,
            self._is_legacy,
            options.compat == "latest",
            wall_zone,
            _writer_zone(self._columns, wall_zone),
        )
        note = {TABLE_NOTE_KEY: options.table_note} if options.table_note else {}
        self._footer = self._start_footer(types, {**(schema.metadata or {}), **note})
        self._metadata = proto.new("Metadata")
        self._summaries = [Summary(0, False)] * len(types)
        self._categories = {
            at: Categories(field.type)
            for at, field in enumerate(schema)
            if pa.types.is_dictionary(field.type) and not self._root.children[at].children
        }
        self._held: list[pa.Table] = []
        self._held_rows = self._held_bytes = self._offset = 0
        self._write([MAGIC])

    def write(self, table: pa.Table) -> None:
        self._collect_categories(table)
        if table.schema.types == self._stored_schema.types:
            self._hold(table)
            return
        size = max(1, sum(map(plain_size, table.columns)))
        step = min(max(1, table.num_rows * _CONVERTED_BYTES // size), _CONVERTED_ROWS)
        for start in range(0, table.num_rows, step):
            self._hold(self._converted(table.slice(start, min(step, table.num_rows - start))))

    def close(self) -> None:
        self._write_stripe()
        footer = self._footer
        self._add_notes()
        footer.content_length = self._offset
        footer.number_of_rows = self._summaries[0].values
        self._record(footer.statistics, self._summaries)
        metadata = self._write_message(self._metadata)
        footer.metadata_checksum = crc32(metadata)
        stored_footer = self._write_message(footer)
        postscript = proto.new(
            "PostScript",
            footer_length=len(stored_footer),
            compression=proto.CODECS.index(self._codec),
            compression_block_size=self._layout.block_size,
            version=[0, 12],
            metadata_length=len(metadata),
            # Hive 2.0 to 2.2 fail on a version that they do not know (ORC-125).
            writer_version=4 if self._is_legacy else 6,
        )
        self._write([write_postscript(postscript, stored_footer)])

    def _collect_categories(self, table: pa.Table) -> None:
        for at, collected in self._categories.items():
            collected.add(table.column(at))
        while sum(each.nbytes for each in self._categories.values()) > categories.MOST_BYTES:
            del self._categories[max(self._categories, key=lambda at: self._categories[at].nbytes)]

    def _add_notes(self) -> None:
        """Say what the columns are in Arrow's terms, now that all their rows are known."""
        types, fields = self._footer.types, list(self._schema)
        for at, column in enumerate(self._root.children):
            if at in self._categories:
                fields[at] = fields[at].with_type(self._categories[at].type)
                note = categories.write_note(self._categories[at].entries)
                types[column.id].attributes.add(key=CATEGORIES_NOTE, value=note)
            if self._time_zone and any(map(_shows_instants, column.walk())):
                kind = storage.map_leaves(storage.plain_type(fields[at].type), _without_zone)
                fields[at] = instants.with_zone(fields[at].with_type(kind), self._time_zone)
        add_notes(types, fields)

    def _start_footer(self, types: list[Message], metadata: dict[bytes, bytes]) -> Message:
        if not all(map(is_utf8, metadata)):
            raise UnsupportedError("ORC needs the keys of a schema's metadata to be UTF-8")
        return proto.new(
            "Footer",
            header_length=len(MAGIC),
            types=types,
            metadata=[{"key": key, "value": value} for key, value in metadata.items()],
            row_index_stride=self._layout.stride,
            writer=None if self._is_legacy else WRITER_ID,
            calendar=Calendar.PROLEPTIC_GREGORIAN,
            software_version=f"{SOFTWARE} {VERSION}".encode(),
        )

    def _converted(self, table: pa.Table) -> pa.Table:
        def convert(at: int) -> pa.ChunkedArray:
            field = self._stored_schema.field(at)
            with located(f"column {field.name!r}"):
                return storage.convert_column(table.column(at), field.type)

        columns = self._workers.map(convert, range(table.num_columns))
        return pa.Table.from_arrays(columns, schema=self._stored_schema)

    def _hold(self, table: pa.Table) -> None:
        start = 0
        while start < table.num_rows:
            room = self._layout.stripe_bytes - self._held_bytes
            offered = min(table.num_rows - start, self._layout.stripe_rows - self._held_rows)
            rows = table.slice(start, offered)
            # Rows differ in size, so a share of them is only a guess at a share of the bytes.
            while (size := rows.nbytes) > room + self._layout.stripe_bytes // 8 and len(rows) > 1:
                rows = rows.slice(0, max(1, len(rows) * room // size))
            if self._held_bytes + size > limits.VALUE_BYTES:
                self._write_stripe()
            self._held.append(rows)
            self._held_rows += len(rows)
            self._held_bytes += size
            start += len(rows)
            if len(rows) < offered or size >= room or self._held_rows == self._layout.stripe_rows:
                self._write_stripe()

    def _write_stripe(self) -> None:
        rows = self._held_rows
        if not rows:
            return
        writers = self._encode(rows)
        streams = [(w, *item) for w in writers for item in w.index_streams.items()]
        index_length = sum(framed.length for _, _, framed in streams)
        streams += [(w, *item) for w in writers for item in w.data_streams.items()]
        offset = self._offset
        self._write(part for _, _, framed in streams for part in framed.parts)
        data_length = self._offset - offset - index_length
        footer = self._write_message(_stripe_footer(writers, streams, self._context.writer_zone))
        self._footer.stripes.add(
            offset=offset,
            index_length=index_length,
            data_length=data_length,
            footer_length=len(footer),
            number_of_rows=rows,
            footer_checksum=crc32(footer),
        )
        summaries = [writer.summary for writer in writers]
        self._record(self._metadata.stripe_stats.add().col_stats, summaries)
        self._summaries = [*map(statistics.merge, zip(self._summaries, summaries, strict=True))]

    def _encode(self, rows: int) -> list[ColumnWriter]:
        """The held rows, encoded; in the order of the columns' ids."""
        edges = np.append(np.arange(0, rows, self._layout.stride or rows), rows)
        nothing = pa.Array.from_buffers(pa.struct([]), rows, [None])
        parts = [Part(self._root._replace(children=()), nothing, edges)]
        for at, column in enumerate(self._root.children):
            chunks = [chunk for table in self._held for chunk in table.column(at).chunks]
            parts.append(Part(column, pa.chunked_array(chunks), edges))
        self._held, self._held_rows, self._held_bytes = [], 0, 0
        return sorted(write_columns(parts, self._context), key=lambda writer: writer.column.id)

    def _record(self, messages: Message, summaries: Sequence[Summary]) -> None:
        for column, summary in zip(self._columns, summaries, strict=True):
            statistics.record(messages.add(), column, summary, self._is_legacy)

    def _write_message(self, message: Message) -> bytes:
        """Returns it as it is stored."""
        stored = b"".join(self._encoder.plain(message.SerializeToString()).parts)
        self._write([stored])
        return stored

    def _write(self, parts: Iterable[bytes]) -> None:
        """Small parts are joined, so that the sink sees few writes."""
        waiting, flushed = [], self._offset
        for part in parts:
            waiting.append(part)
            self._offset += len(part)
            if self._offset - flushed >= _WRITE_BYTES:
                self._sink.write(b"".join(waiting))
                waiting, flushed = [], self._offset
        if waiting:
            self._sink.write(b"".join(waiting))


def _shows_instants(column: Column) -> bool:
    return column.kind == Kind.TIMESTAMP and bool(column.field.type.tz)


def _without_zone(kind: pa.DataType) -> pa.DataType:
    return pa.timestamp(kind.unit) if pa.types.is_timestamp(kind) else kind


def _writer_zone(columns: Sequence[Column], wall_zone: str) -> str:
    """Counting from the wall clock's own zone keeps each instant, even in a repeated hour.

    But only UTC has an instant for every wall clock that a column without a zone may hold.
    """
    plain = [column for column in columns if column.kind == Kind.TIMESTAMP]
    if not plain or not all(map(_shows_instants, plain)):
        return "UTC"
    return calendars.tzdata_name(wall_zone)


def _stripe_footer(
    writers: Sequence[ColumnWriter],
    streams: Sequence[tuple[ColumnWriter, StreamKind, Framed]],
    zone: str,
) -> Message:
    footer = proto.new(
        "StripeFooter", columns=[w.encoding for w in writers], writer_timezone=zone.encode()
    )
    for writer, kind, framed in streams:
        checksums = framed.checksums or None
        footer.streams.add(
            kind=kind, column=writer.column.id, length=framed.length, checksums=checksums
        )
    return footer


def _bloom_columns(root: Column, names: Sequence[str]) -> frozenset[int]:
    """The ids of the primitive columns at or under each name, such as "a" or "a.b"."""
    by_name: dict[str, Column] = {"*": root}
    level = [(column.field.name, column) for column in root.children if names]
    while level:
        by_name = dict(level) | by_name
        level = [(f"{name}.{c.field.name}", c) for name, column in level for c in column.children]
    by_name = {name.lower(): column for name, column in by_name.items()} | by_name
    ids = set()
    for name in names:
        if (column := by_name.get(name) or by_name.get(name.lower())) is None:
            raise SchemaError(f"no column {name!r} for a bloom filter; {suggestion(name, by_name)}")
        # A boolean's statistics already say which values it has.
        skipped = (Kind.BOOLEAN, Kind.STRUCT)
        ids |= {node.id for node in column.walk() if not node.children and node.kind not in skipped}
    return frozenset(ids)

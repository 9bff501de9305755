"""A Parquet file, written in batches of rows that are encoded into row groups held in memory."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
from pyarrow import types

from colstore.arrow.sizes import plain_size
from colstore.errors import SchemaError, UnsupportedError, located, suggestion
from colstore.formats.parquet import arrow_schema, bloom, nesting, physical, structs, thrift, times
from colstore.formats.parquet import schema as parquet_schema
from colstore.formats.parquet.checksums import CheckedSink
from colstore.formats.parquet.options import Settings
from colstore.formats.parquet.schema import Node
from colstore.formats.parquet.thrift import Fields
from colstore.formats.parquet.write.chunk_writer import ChunkWriter, WrittenChunk
from colstore.formats.protocols import WriteOptions
from colstore.io import Sink
from colstore.threads import SERIAL, Workers
from colstore.types import storage
from colstore.types.categories import TableCategories
from colstore.version import VERSION

_VERSION = f" version {VERSION} (build {VERSION})".encode()
_BATCH_BYTES = 64 << 20
_MOST_BATCH_ROWS = 1 << 21
# Below these, a second thread costs more than it saves: a batch, and the average stored chunk.
_PARALLEL_BYTES, _PARALLEL_CHUNK_BYTES = 1 << 18, 1 << 16
# What parquet-java and pyarrow accept by default.
_OTHERS_FOOTER_BYTES, _OTHERS_LIST_SIZE = 100 << 20, 1_000_000


class ParquetWriter:
    def __init__(
        self,
        sink: Sink,
        schema: pa.Schema,
        settings: Settings,
        options: WriteOptions,
        workers: Workers,
    ) -> None:
        storage.check_schema(schema)
        if not len(schema):
            raise UnsupportedError("a Parquet file needs at least one column")
        self._schema, self._settings, self._options = schema, settings, options
        self._workers = workers
        self._lay_out()
        self._categories = TableCategories(schema, only_appends=True)
        self._sink = CheckedSink(sink)
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = 0
        self._chunks: list[ChunkWriter] = []
        self._group_rows = 0
        self._stored_per_raw = 1.0
        self._groups: list[Fields] = []
        # For each chunk so far: its encoded metadata, column index and offset index.
        self._written: list[tuple[bytes, bytes | None, bytes]] = []

    def _lay_out(self) -> None:
        """Settle the file's schema."""

        def nanoseconds(column: int, kind: pa.TimestampType) -> str:
            return times.nanosecond_form(self._schema.field(column), kind, self._options)

        is_legacy = self._settings.compat == "legacy"
        self._elements = arrow_schema.to_elements(
            self._schema, is_legacy, nanoseconds, self._options.stored_like
        )
        self._nodes = parquet_schema.parse(self._elements)
        for node, field in zip(self._nodes, self._schema, strict=True):
            arrow_schema.adopt(node, field)
        self._leaves = [leaf for node in self._nodes for leaf in node.leaves]
        self._unchecked = times.unchecked_columns(self._schema, self._nodes, self._options)
        self._with_bloom = _bloom_leaves(self._nodes, self._options.bloom_filters)

    def write(self, table: pa.Table) -> None:
        if not table.num_rows:
            return
        self._categories.add(table)
        times.check_digits(table, self._unchecked)
        self._waiting.append(table)
        self._waiting_bytes += sum(map(plain_size, table.columns))
        if self._waiting_bytes > self._batch_bytes():
            self._encode_waiting(False)

    def close(self) -> None:
        if self._waiting:
            self._encode_waiting(True)
        self._close_group()
        self._write_footer()

    def _batch_bytes(self) -> int:
        """How much more to encode before seeing whether the row group is full."""
        room = self._settings.block_size - sum(chunk.stored_size for chunk in self._chunks)
        return min(_BATCH_BYTES, int(room / self._stored_per_raw))

    def _encode_waiting(self, is_last: bool) -> None:
        table, size = pa.concat_tables(self._waiting), self._waiting_bytes
        row_size, page_rows = max(size / table.num_rows, 1), self._settings.page_rows
        while table.num_rows:
            rows = max(min(int(self._batch_bytes() / row_size), _MOST_BATCH_ROWS), 1)
            rows -= rows % page_rows if rows > page_rows else 0
            rows = min(rows, self._settings.block_rows - self._group_rows)
            if rows > table.num_rows and not is_last:
                break
            self._encode(table.slice(0, rows), is_last and rows >= table.num_rows)
            table = table.slice(rows)
        self._waiting = [table] if table.num_rows else []
        self._waiting_bytes = int(table.num_rows * row_size)

    def _encode(self, table: pa.Table, is_last: bool) -> None:
        sizes = list(map(plain_size, table.columns))
        is_far_above_average = sum(sizes) > 4 * _BATCH_BYTES
        if is_far_above_average and table.num_rows > 1:
            self._encode(table.slice(0, table.num_rows // 2), False)
            self._encode(table.slice(table.num_rows // 2), is_last)
            return
        if not self._chunks:
            self._chunks = [
                ChunkWriter(leaf, self._settings, leaf.number in self._with_bloom)
                for leaf in self._leaves
            ]
        self._group_rows += table.num_rows
        if is_last:
            self._close_group(table, sum(sizes))
            return
        before = [
            sum(self._chunks[leaf.number].stored_size for leaf in n.leaves) for n in self._nodes
        ]
        order = sorted(range(len(sizes)), key=lambda at: (-before[at], -sizes[at]))
        workers = self._workers if sum(sizes) > _PARALLEL_BYTES else SERIAL
        workers.map(partial(self._encode_column, table, workers), order)
        stored = sum(chunk.stored_size for chunk in self._chunks)
        self._stored_per_raw = max((stored - sum(before)) / max(sum(sizes), 1), 1 / 64)
        is_full = stored >= self._settings.block_size * 0.95
        if is_full or self._group_rows >= self._settings.block_rows:
            self._close_group()

    def _encode_column(self, table: pa.Table, workers: Workers, number: int) -> None:
        node, column = self._nodes[number], table.column(number)
        with located(f"column {node.name!r}"):
            if node.shape == "leaf" and types.is_dictionary(column.type):
                self._seed(node, column)
            column = storage.convert_column(column, node.stored.type)
            array = column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)
            workers.map(
                lambda found: self._chunks[found[0].number].add(found[1], len(array), workers),
                nesting.shred(node, array),
            )

    def _seed(self, node: Node, column: pa.ChunkedArray) -> None:
        leaf, last, is_ordered = node.leaves[0], None, column.type.ordered
        for chunk in column.chunks:
            entries = chunk.dictionary
            is_wanted = is_ordered or entries.nbytes <= self._settings.dictionary_size
            if is_wanted and (last is None or entries != last):
                try:
                    values = physical.to_physical(leaf, storage.convert_column(entries, leaf.type))
                except SchemaError:
                    return  # Only an entry that some row uses has to fit.
                self._chunks[leaf.number].choice.seed(values, is_ordered)
                last = entries

    def _close_group(self, last_rows: pa.Table | None = None, last_size: int = 0) -> None:
        """Write each column once it is ready, while later ones are sealed and given `last_rows`."""
        if not self._chunks:
            return
        start, chunks = self._sink.position, self._chunks
        size = sum(chunk.stored_size for chunk in chunks)
        is_large = size > len(chunks) * _PARALLEL_CHUNK_BYTES or last_size > _PARALLEL_BYTES
        workers = self._workers if is_large else SERIAL

        def finish(number: int) -> list[ChunkWriter]:
            if last_rows is not None:
                self._encode_column(last_rows, workers, number)
            return [chunks[leaf.number].seal() for leaf in self._nodes[number].leaves]

        written: list[WrittenChunk] = []

        def write(sealed: list[ChunkWriter]) -> None:
            written.extend(chunk.write(self._sink) for chunk in sealed)

        workers.feed(finish, range(len(self._nodes)), write)
        self._chunks = []
        self._groups.append(
            {
                "total_byte_size": sum(c.meta_data["total_uncompressed_size"] for c in written),
                "num_rows": self._group_rows,
                "sorting_columns": _sorting_columns(self._nodes, self._options.sorted_by) or None,
                "file_offset": start,
                "total_compressed_size": self._sink.position - start,
                "ordinal": len(self._groups) if len(self._groups) < 2**15 else None,
            }
        )
        for meta_data, bloom_filter, column_index, offset_index in written:
            if bloom_filter is not None:
                meta_data["bloom_filter_offset"] = self._sink.write(bloom_filter)
                meta_data["bloom_filter_length"] = len(bloom_filter)
            encoded = thrift.encode(structs.COLUMN_META_DATA, meta_data)
            self._written.append((encoded, column_index, offset_index))
        self._group_rows = 0

    def _write_indexes(self) -> Iterator[bytes]:
        """Write all column indexes and then all offset indexes, and give each ColumnChunk."""
        places = [index and self._sink.write(index) for _, index, _ in self._written]
        for (meta_data, column_index, offset_index), place in zip(
            self._written, places, strict=True
        ):
            chunk = {
                "file_offset": 0,
                "meta_data": meta_data,
                "offset_index_offset": self._sink.write(offset_index),
                "offset_index_length": len(offset_index),
                "column_index_offset": place,
                "column_index_length": column_index and len(column_index),
            }
            yield thrift.encode(structs.COLUMN_CHUNK, chunk)

    def _write_footer(self) -> None:
        chunks, width = list(self._write_indexes()), len(self._leaves)
        fields: Fields = {
            "version": 1,
            "schema": self._elements,
            "num_rows": sum(group["num_rows"] for group in self._groups),
            "row_groups": [
                {"columns": chunks[number * width : (number + 1) * width], **group}
                for number, group in enumerate(self._groups)
            ],
            "key_value_metadata": arrow_schema.key_values(
                self._categories.schema, self._options.table_note
            ),
            "created_by": times.writer_name(self._schema, self._nodes).encode() + _VERSION,
            "column_orders": [{"TYPE_ORDER": {}}] * width,
        }
        footer = thrift.encode(structs.FILE_META_DATA, fields)
        if len(footer) > _OTHERS_FOOTER_BYTES * 0.9 or len(self._groups) > _OTHERS_LIST_SIZE * 0.9:
            warnings.warn(
                f"a Parquet footer of {len(footer):,} bytes and {len(self._groups):,} row groups "
                "may be more than other readers accept; raise parquet.block.size",
                stacklevel=2,
            )
        self._sink.finish(footer)


def _bloom_leaves(nodes: Sequence[Node], names: Sequence[str]) -> set[int]:
    """A name is a column or a dotted path, and stands for every leaf under it."""
    found: set[int] = set()
    for name in names:
        leaves = [
            leaf for node in nodes for leaf in node.leaves if f"{leaf.name}.".startswith(f"{name}.")
        ]
        if not leaves:
            known = suggestion(name, (node.name for node in nodes))
            raise SchemaError(f"there is no column {name!r} to give a bloom filter; {known}")
        found.update(leaf.number for leaf in leaves if bloom.has_keys(leaf))
    return found


def _sorting_columns(nodes: Sequence[Node], keys: Sequence[tuple[str, bool]]) -> list[Fields]:
    """The keys, up to the first that is not a primitive column of this file."""
    leaves = (
        {node.name: node.leaves[0].number for node in nodes if node.shape == "leaf"} if keys else {}
    )
    columns = []
    for name, descending in keys:
        if name not in leaves:
            break
        columns.append(
            {"column_idx": leaves[name], "descending": descending, "nulls_first": not descending}
        )
    return columns

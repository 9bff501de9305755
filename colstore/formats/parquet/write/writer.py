"""A Parquet file: cutting rows into row groups of the wanted size, and writing the footer.

The kernels in kernels/parquet_writer do all that there is to do for each value, page and chunk.
"""

import warnings
from collections.abc import Mapping

import pyarrow as pa

from colstore.formats.parquet import checksums, structs, thrift
from colstore.formats.parquet.options import Settings
from colstore.formats.parquet.thrift import Fields
from colstore.formats.parquet.write.plan import plan_for
from colstore.formats.parquet.write.row_group import RowGroupWriter, Rows
from colstore.formats.parquet.write.search import search
from colstore.formats.protocols import WriteOptions
from colstore.io import Sink
from colstore.kernels.parquet_writer.file import File
from colstore.threads import Workers
from colstore.types.categories import TableCategories
from colstore.types.timestamps import check_digits

# Small tables wait until they add up to this. A large one is encoded at most so much at a time.
_LEAST_BATCH_BYTES, _MOST_BATCH_BYTES = 64 << 20, 256 << 20
_FULL_SHARE = 0.95
_LEAST_STORED_PER_PLAIN = 1 / 64
# What parquet-java and pyarrow accept by default.
_OTHERS_FOOTER_BYTES, _OTHERS_LIST_SIZE = 100 << 20, 1_000_000


class ParquetWriter:
    def __init__(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> None:
        settings = Settings.of(options)
        self._settings, self._workers = settings, workers
        self._plan = plan_for(schema, settings, options)
        self._categories = None
        if self._plan.has_categories:
            self._categories = TableCategories(schema, only_appends=True)
        self._file = File(sink.write, structs.MAGIC, settings.compression.address)
        self._waiting: list[Rows] = []
        self._waiting_bytes = 0
        self._groups: list[Fields] = []
        self._stored_per_plain: float | None = None
        self._group = RowGroupWriter(self._plan, self._file, workers)
        self._leaf_options: list[Mapping[str, object]] | None = None
        """What a search has chosen, from the file's first batch."""

    def write(self, table: pa.Table) -> None:
        if not table.num_rows:
            return
        check_digits(table, self._plan.unchecked_times)
        if self._categories is not None:
            self._categories.add(table)
        rows = Rows(table)
        # Tables that will be joined need not stay exported.
        self._waiting.append(Rows(table, rows.size) if self._waiting else rows)
        self._waiting_bytes += rows.size
        if self._waiting_bytes > min(_LEAST_BATCH_BYTES, self._room()):
            self._encode_waiting(False)

    def close(self) -> None:
        if self._waiting:
            self._encode_waiting(True)
        if self._group.rows:
            self._end_group(None)
        self._write_footer()

    def _room(self) -> int:
        """The plain bytes that would fill the row group, if they shrink as the last ones did."""
        stored = self._settings.block_size - self._group.stored_size
        return int(stored / (self._stored_per_plain or 1))

    def _encode_waiting(self, is_last: bool) -> None:
        """Encode the rows that wait, but for a remainder that is small or may prove the last.

        A row group's last rows go faster, since their pages are written while others are encoded.
        """
        rows, is_one_table = self._waiting[0], len(self._waiting) == 1
        if not is_one_table:
            rows = Rows(pa.concat_tables([one.table for one in self._waiting]), self._waiting_bytes)
        self._waiting, self._waiting_bytes = [], 0
        while rows.count:
            room, most_rows = self._room(), self._settings.block_rows - self._group.rows
            if rows.size <= min(room, _MOST_BATCH_BYTES) and rows.count <= most_rows:
                if is_last:
                    self._encode(rows, True)
                    return
                if is_one_table or rows.size < _LEAST_BATCH_BYTES:
                    self._waiting, self._waiting_bytes = [rows], rows.size
                    return
            is_forecast = self._stored_per_plain not in (None, _LEAST_STORED_PER_PLAIN)
            fills = is_forecast and room <= min(rows.size, _MOST_BATCH_BYTES)
            first = self._first_rows(rows, min(room, _MOST_BATCH_BYTES), most_rows, fills)
            fills = fills and first.size >= room * _FULL_SHARE
            self._encode(first, fills or first.count == most_rows)
            rows = Rows(rows.table.slice(first.count), max(rows.size - first.size, 0))

    def _first_rows(self, rows: Rows, size: int, most_rows: int, fills: bool) -> Rows:
        """Rows of about `size` bytes; in whole pages, unless they are to fill the row group."""
        count = min(max(size * rows.count // max(rows.size, 1), 1), rows.count, most_rows)
        if count < most_rows and not fills:
            count = count - count % self._settings.page_rows or count
        # They may prove far larger than the average row.
        while (first := Rows(rows.table.slice(0, count))).size > 2 * size and count > 1:
            count //= 2
        return first

    def _encode(self, rows: Rows, ends_group: bool) -> None:
        group, before = self._group, self._group.stored_size
        if self._settings.searches and not group.rows:
            if self._leaf_options is None:
                table = self._plan.converted(rows.table)
                self._leaf_options = search(self._plan, self._settings, table, self._workers)
            group.chunks.set_leaf_options(self._leaf_options)
        if ends_group:
            self._end_group(rows)
        else:
            group.add(rows)
        ratio = (group.stored_size - before) / max(rows.size, 1)
        self._stored_per_plain = max(ratio, _LEAST_STORED_PER_PLAIN)
        if self._group.stored_size >= self._settings.block_size * _FULL_SHARE:
            self._end_group(None)

    def _end_group(self, last_rows: Rows | None) -> None:
        group, start = self._group, self._file.position
        group.finish(last_rows)
        self._groups.append(
            {
                "total_byte_size": self._file.end_row_group(group.chunks),
                "num_rows": group.rows,
                "sorting_columns": self._plan.sorting_columns,
                "file_offset": start,
                "total_compressed_size": group.stored_size,
                "ordinal": len(self._groups) if len(self._groups) < 2**15 else None,
            }
        )
        self._group = RowGroupWriter(self._plan, self._file, self._workers)

    def _write_footer(self) -> None:
        chunks = self._file.add_page_index(len(self._groups))
        fields = self._plan.footer | {
            "num_rows": sum(group["num_rows"] for group in self._groups),
            "row_groups": [
                group | {"columns": columns}
                for group, columns in zip(self._groups, chunks, strict=True)
            ],
        }
        if self._categories is not None:
            fields["key_value_metadata"] = self._plan.key_values(self._categories.schema)
        footer = thrift.encode(structs.FILE_META_DATA, fields)
        if len(footer) > _OTHERS_FOOTER_BYTES * 0.9 or len(self._groups) > _OTHERS_LIST_SIZE * 0.9:
            warnings.warn(
                f"a Parquet footer of {len(footer):,} bytes and {len(self._groups):,} row groups "
                "may be more than other readers accept; raise parquet.block.size",
                stacklevel=2,
            )
        self._file.finish(checksums.ending(self._file.checksum_table, footer))

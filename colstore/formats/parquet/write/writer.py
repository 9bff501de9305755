"""A Parquet file: cutting rows into row groups, and sharing their columns among threads.

The kernels in kernels/parquet_writer do all that there is to do for each value, page and chunk.
"""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from colstore.codecs import Compression
from colstore.errors import ColstoreError, located
from colstore.formats.parquet import checksums, compression, structs, thrift, times
from colstore.formats.parquet.options import Settings
from colstore.formats.parquet.thrift import Fields
from colstore.formats.parquet.write.plan import plan_for
from colstore.formats.protocols import WriteOptions
from colstore.io import Sink
from colstore.kernels.common.batches import Batches
from colstore.kernels.parquet_writer.file import File
from colstore.kernels.parquet_writer.row_group import RowGroup
from colstore.threads import Workers
from colstore.types.categories import TableCategories

# Small tables wait until they add up to this. A large one is encoded at most so much at a time.
_LEAST_BATCH_BYTES, _MOST_BATCH_BYTES = 64 << 20, 256 << 20
_FULL_SHARE = 0.95
# Less work than this is not worth handing to another thread. A chunk counts for some bytes itself.
_LEAST_TASK_BYTES, _CHUNK_BYTES = 256 << 10, 4 << 10
_LEAST_SHARED_BYTES = 2 << 20
_TASKS_PER_THREAD = 8
# One column may take so many times as long as another of the same size.
_COST_SPREAD = 2
_FAST_ZSTD = Compression("zstd", 1)
# What parquet-java and pyarrow accept by default.
_OTHERS_FOOTER_BYTES, _OTHERS_LIST_SIZE = 100 << 20, 1_000_000


class _Rows:
    """A table, and about what it takes in plain types."""

    def __init__(self, table: pa.Table, size: int | None = None) -> None:
        self.table, self.count = table, table.num_rows
        self._batches: Batches | None = None
        self.size = sum(self.batches.leaf_sizes) if size is None else size

    @property
    def batches(self) -> Batches:
        if self._batches is None:
            self._batches = Batches(self.table)
        return self._batches


class _Task(NamedTuple):
    leaves: range
    shares_pages: bool


class ParquetWriter:
    def __init__(
        self,
        sink: Sink,
        schema: pa.Schema,
        settings: Settings,
        options: WriteOptions,
        workers: Workers,
    ) -> None:
        self._settings, self._workers = settings, workers
        self._plan = plan_for(schema, settings, options)
        self._categories = None
        if self._plan.has_categories:
            self._categories = TableCategories(schema, only_appends=True)
        self._file = File(sink.write, structs.MAGIC, settings.compression.address)
        self._kernel_options = _kernel_options(settings)
        self._waiting: list[_Rows] = []
        self._waiting_bytes = 0
        self._groups: list[Fields] = []
        self._stored_per_raw = 1.0
        self._start_group()

    def _start_group(self) -> None:
        self._group = RowGroup(self._plan.leaves, self._kernel_options)
        self._group_rows = self._group_bytes = 0

    def write(self, table: pa.Table) -> None:
        if not table.num_rows:
            return
        times.check_digits(table, self._plan.unchecked_times)
        if self._categories is not None:
            self._categories.add(table)
        self._waiting.append(_Rows(table))
        self._waiting_bytes += self._waiting[-1].size
        if self._waiting_bytes > min(_LEAST_BATCH_BYTES, self._room()):
            self._encode_waiting(False)

    def close(self) -> None:
        if self._waiting:
            self._encode_waiting(True)
        if self._group_rows:
            self._end_group(None)
        self._write_footer()

    def _room(self) -> int:
        """How many more plain bytes to encode before seeing whether the row group is full."""
        room = (self._settings.block_size - self._group_bytes) / self._stored_per_raw
        return min(int(room), _MOST_BATCH_BYTES)

    def _encode_waiting(self, is_last: bool) -> None:
        """Encode the rows that wait, but for a remainder that is small or may prove the last.

        A row group's last rows go faster: each chunk is written while later ones are encoded.
        """
        rows, is_one_table = self._waiting[0], len(self._waiting) == 1
        if not is_one_table:
            rows = _Rows(
                pa.concat_tables([one.table for one in self._waiting]), self._waiting_bytes
            )
        self._waiting, self._waiting_bytes = [], 0
        while rows.count:
            count = self._rows_that_fit(rows)
            if count >= rows.count and is_last:
                self._end_group(rows)
                return
            if count >= rows.count and (is_one_table or rows.size < _LEAST_BATCH_BYTES):
                self._waiting, self._waiting_bytes = [rows], rows.size
                return
            first = self._first_rows(rows, min(count, rows.count))
            self._add_to_group(first)
            rows = _Rows(rows.table.slice(first.count), max(rows.size - first.size, 0))

    def _rows_that_fit(self, rows: _Rows) -> int:
        count = max(self._room() * rows.count // rows.size, 1) if rows.size else rows.count
        return min(count, self._settings.block_rows - self._group_rows)

    def _first_rows(self, rows: _Rows, count: int) -> _Rows:
        """At most `count`, in whole pages; fewer if they prove far larger than the average row."""
        if self._group_rows + count < self._settings.block_rows:
            count = count - count % self._settings.page_rows or count
        while (first := _Rows(rows.table.slice(0, count))).size > 2 * self._room() and count > 1:
            count //= 2
        return first

    def _add_to_group(self, rows: _Rows) -> None:
        if self._group_rows + rows.count >= self._settings.block_rows:
            self._end_group(rows)
            return
        batches = self._kernel_batches(rows)
        tasks = _tasks(batches.leaf_sizes, self._workers.threads)
        self._workers.map(partial(self._encode, batches, False), tasks)
        self._group_rows += rows.count
        before, self._group_bytes = self._group_bytes, self._group.stored_size
        self._stored_per_raw = max((self._group_bytes - before) / max(rows.size, 1), 1 / 64)
        if self._group_bytes >= self._settings.block_size * _FULL_SHARE:
            self._end_group(None)

    def _kernel_batches(self, rows: _Rows) -> Batches:
        table = self._plan.converted(rows.table)
        return rows.batches if table is rows.table else Batches(table)

    def _encode(self, batches: Batches | None, is_last: bool, task: _Task) -> range:
        share = self._workers.map if task.shares_pages else None
        try:
            self._group.encode(batches, task.leaves, is_last, share)
        except ColstoreError as error:
            with located(f"column {self._plan.leaf_owners[vars(error)['leaf']]!r}"):
                raise
        return task.leaves

    def _end_group(self, last_rows: _Rows | None) -> None:
        """Write each chunk once it is ready, while later ones take `last_rows` and are finished."""
        start = self._file.position
        batches = self._kernel_batches(last_rows) if last_rows else None
        sizes = batches.leaf_sizes if batches else self._group.dictionary_sizes
        self._workers.feed(
            partial(self._encode, batches, True),
            _tasks(sizes, self._workers.threads),
            partial(self._file.add_chunks, self._group),
        )
        self._groups.append(
            {
                "total_compressed_size": self._file.position - start,
                "total_byte_size": self._file.end_row_group(self._group),
                "num_rows": self._group_rows + (last_rows.count if last_rows else 0),
                "sorting_columns": self._plan.sorting_columns,
                "file_offset": start,
                "ordinal": len(self._groups) if len(self._groups) < 2**15 else None,
            }
        )
        self._start_group()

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


def _tasks(sizes: Sequence[int], threads: int) -> list[_Task]:
    """Runs of neighbouring leaves. One that could leave other threads idle shares its pages."""
    total = sum(sizes) + _CHUNK_BYTES * len(sizes)
    if threads == 1 and total < _LEAST_SHARED_BYTES:
        return [_Task(range(len(sizes)), False)]
    target = max(
        min(total // (threads * _TASKS_PER_THREAD), _LEAST_SHARED_BYTES), _LEAST_TASK_BYTES
    )
    tasks, start, filled = [], 0, 0
    for number, size in enumerate(sizes):
        filled, total = filled + size + _CHUNK_BYTES, total - size - _CHUNK_BYTES
        is_large = threads > 1 and size >= _LEAST_SHARED_BYTES
        if is_large and start < number:
            tasks.append(_Task(range(start, number), False))
            start = number
        if filled >= target or number == len(sizes) - 1:
            is_late = size * threads * _COST_SPREAD > total
            tasks.append(_Task(range(start, number + 1), is_large and is_late))
            start, filled = number + 1, 0
    return tasks


def _kernel_options(settings: Settings) -> dict[str, object]:
    """The fields of the struct `Options` in kernels/parquet_writer/records.pxd."""
    codec = settings.compression
    is_default_zstd = codec.name == "zstd" and codec.level is None
    return {
        **vars(settings),
        "codec": compression.compressor(codec),
        "fast_codec": compression.compressor(_FAST_ZSTD if is_default_zstd else codec),
        "codec_number": compression.WRITTEN[codec.name],
        "is_compressed": codec.name != "none",
        "codes_entropy": codec.name in ("zstd", "gzip", "brotli"),
        "is_legacy": settings.compat == "legacy",
        "is_latest": settings.compat == "latest",
    }

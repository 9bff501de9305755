"""A scan: a dataset's rows as a stream, read ahead on several threads in bounded memory."""

import itertools
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from numbers import Integral
from typing import Any, Self

import numpy as np
import pyarrow as pa

from colstore import limits
from colstore.arrow.buffers import Mask, Vector
from colstore.arrow.rows import concatenate, take_rows
from colstore.arrow.vectors import array_of
from colstore.errors import LimitError, RowNumberError, UnsupportedError, located
from colstore.expr.tree import Expr
from colstore.expr.walk import conjoin
from colstore.io import ScanStats
from colstore.plugins import require
from colstore.render.notebook import html_table
from colstore.table.metadata.definition import Definition
from colstore.table.read import row_numbers
from colstore.table.read.batches import fixed_batches, rows_at
from colstore.table.read.dataset import Dataset
from colstore.table.read.read_ahead import ReadAhead, Tables
from colstore.table.read.task import ScanTask
from colstore.table.schema.names import resolve_path
from colstore.table.schema.row_notes import for_moved_rows, index_columns, range_index
from colstore.threads import Workers

_TASKS_AT_ONCE = 1024
# A Dask partition has about this many stored bytes, unless that would make too few.
_PARTITION_BYTES, _LEAST_PARTITIONS = 32 << 20, 8


class Scan:
    """The rows of some columns that match a filter, as a stream of record batches.

    Nothing is decoded until it is iterated over, and each iteration starts from the first row.
    """

    def __init__(
        self,
        dataset: Dataset,
        columns: Sequence[str] | None = None,
        filter: Expr | None = None,
        limit: int | None = None,
        workers: Workers | None = None,
        batch_size: int | None = None,
    ) -> None:
        for name, given, least in ("limit", limit, 0), ("batch_size", batch_size, 1):
            if given is not None and not (isinstance(given, Integral) and given >= least):
                raise UnsupportedError(
                    f"{dataset.name}: {name} must be {least} or more, not {given!r}"
                )
        self.dataset, self._columns, self._filter, self._limit = dataset, columns, filter, limit
        self._workers, self._batch_size = workers or Workers(), batch_size
        self._row_index: row_numbers.RowIndex | None = None
        self.schema: pa.Schema = dataset.select(columns)
        if filter is not None or len(dataset.files) > 1 or dataset.selection is not None:
            self.schema = for_moved_rows(self.schema)
        self.stats = ScanStats(**dataset.opener.cost.take(), bytes_total=dataset.stored_bytes)
        """What the latest pass over the rows has cost so far."""
        self._has_run = self._is_part = False

    @property
    def definition(self) -> Definition:
        """The source's whole schema, its format and its layout."""
        return self.dataset.definition

    def __repr__(self) -> str:
        return f"<colstore.Scan of {len(self.schema)} columns of {self.dataset.name}>"

    def _repr_html_(self) -> str:
        rows = ((field.name, field.type) for field in self.schema)
        return html_table(f"A scan of {self.dataset.name}", ["column", "type"], rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close its files now. They also close after each pass, and when it is dropped."""
        self.dataset.close()

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        with closing(self.tables()) as tables:
            if self._batch_size is not None:
                yield from fixed_batches(tables, int(self._batch_size))
                return
            for table in tables:
                yield from table.to_batches()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        reader = pa.RecordBatchReader.from_batches(self.schema, iter(self))
        return reader.__arrow_c_stream__(requested_schema)

    def __arrow_c_schema__(self) -> Any:
        return self.schema.__arrow_c_schema__()

    def tables(self) -> Tables:
        """The rows as they were decoded: part of a split, or some small ones."""
        with self:
            tasks = self._tasks()
            if self._limit is None:
                batches = ReadAhead(self._workers, self.stats).tables(tasks)
            else:
                batches = self._first(tasks, self._limit)
            with closing(batches):
                yield from map(self._labelled, batches)

    def to_table(self) -> pa.Table:
        """All the rows, in memory. LimitError if they cannot fit."""
        budget = _Budget(self.dataset.name)
        if self._limit is not None:
            with closing(self.tables()) as tables:
                return _joined([budget.spend(table) for table in tables], self.schema)

        # After an error or Ctrl-C, the other threads do not finish their tasks.
        stopped = False

        def read(task: ScanTask) -> list[pa.Table]:
            nonlocal stopped
            try:
                with closing(task.run(self._workers, self.stats)) as tables:
                    wanted = itertools.takewhile(lambda _: not stopped, tables)
                    return [budget.spend(table) for table in wanted]
            except BaseException:
                stopped = True
                raise

        batches: list[pa.Table] = []
        try:
            tasks = self._tasks(budget.limit)
            while group := list(itertools.islice(tasks, _TASKS_AT_ONCE)):
                batches += itertools.chain.from_iterable(self._workers.map(read, group))
        finally:
            stopped = True
            self.close()
        return self._labelled(_joined(batches, self.schema))

    def count_rows(self) -> int:
        """The number of rows. Without a filter, ORC and Parquet need only their footers read."""
        if self._filter is not None or self._limit is not None:
            return sum(table.num_rows for table in self.pushed_down([]))
        with self:
            return self.dataset.count_rows(self._workers, self._fresh_stats())

    def take(self, indices: Any) -> pa.Table:
        """The rows with these numbers, counted from 0 among the scan's own, in the order given.

        Without a filter, ORC and Parquet read only those rows' index strides or pages.
        """
        stats = self._fresh_stats()
        with self:
            with located(self.dataset.name):
                numbers = row_numbers.as_row_numbers(indices)
            if self._row_index is None:
                self._row_index = row_numbers.RowIndex(
                    self.dataset, self._filter, self._workers, stats
                )
            wanted, order = np.unique(numbers, return_inverse=True)
            table = self._rows_numbered(self._row_index, wanted)
        if not np.array_equal(wanted, numbers):
            table = take_rows(table, array_of(order), self._workers)
        total = self._row_index.num_rows
        if (index := range_index(self.schema, lambda: total)) is not None:
            columns = [*table.columns, index.values(numbers)]
            return pa.Table.from_arrays(columns, schema=index.stored_in(self.schema))
        return table

    def _rows_numbered(self, index: row_numbers.RowIndex, numbers: Vector) -> pa.Table:
        """`numbers` ascend."""
        total = index.num_rows if self._limit is None else min(index.num_rows, self._limit)
        for number in (*numbers[:1], *numbers[-1:]):
            if not 0 <= number < total:
                raise RowNumberError(
                    f"{self.dataset.name}: there is no row {number:,}; the scan has {total:,}, "
                    "counted from 0"
                )
        splits, places = index.locate(numbers)
        part = self._part(row_numbers.only(self.dataset, splits))
        if places is None:
            return part.to_table()
        with closing(part.tables()) as tables:
            return _joined(list(rows_at(tables, places)), part.schema)

    def to_polars(self) -> Any:
        """A Polars LazyFrame, whose columns, filters and limits prune this scan."""
        require("polars", "polars", "polars")
        from colstore.integrations.polars_source import lazy_frame

        return lazy_frame(self)

    def to_dataset(self) -> Any:
        """A `pyarrow.dataset.Dataset`, into which DuckDB and pyarrow push columns and filters."""
        from colstore.integrations.arrow_dataset import ScanDataset

        return ScanDataset(self)

    def to_dask(self) -> Any:
        """A Dask DataFrame with a partition for each group of splits, pruned by its filters."""
        require("dask.dataframe", "dask", "'dask[dataframe]'")
        from colstore.integrations.dask_frame import data_frame

        groups = []
        if self._limit is None:
            splits = row_numbers.list_splits(self.dataset, self._filter, self._fresh_stats())
            share = sum(each.split.length for each in splits) // _LEAST_PARTITIONS
            groups = row_numbers.split_groups(splits, min(share, _PARTITION_BYTES))
        index = range_index(self.schema, self.count_rows) if groups else None
        if len(groups) < 2 and index is None:
            return data_frame([self], index_columns(self.schema), self._has_row)
        dataset, columns = self.dataset, self._columns
        if index is not None:
            dataset = dataset.with_index_column(index)
            columns = columns and [*columns, dataset.schema.names[-1]]
        parts = [self._part(row_numbers.only(dataset, group), columns) for group in groups]
        return data_frame(parts, index_columns(parts[0].schema), self._has_row)

    def _has_row(self, condition: Expr) -> bool:
        """Whatever the limit. Statistics mostly answer it, and it is no part of any pass."""
        wanted = conjoin([self._filter, condition])
        return Scan(self.dataset, [], wanted, 1, self._workers).count_rows() > 0

    def pushed_down(
        self, columns: Sequence[str], hint: Expr | None = None, limit: int | None = None
    ) -> Tables:
        """For other engines: see `integrations.protocols.PushdownSource`."""
        self._fresh_stats()
        if self._columns is not None:  # It may have only some fields of a struct.
            tops = {name: resolve_path(self.dataset.schema, name)[0] for name in self._columns}
            columns = [name for top in columns for name in tops if tops[name] == top]
        part = self._part(self.dataset, columns)
        if self._limit is None:
            part._filter, part._limit = conjoin([self._filter, hint]), limit
        else:  # A hint would change which rows are the first.
            part._limit = self._limit if limit is None else min(limit, self._limit)
        return part.tables()

    def pruned(self, hint: Expr) -> tuple["Scan", Mask | None]:
        """For other engines too."""
        if self._limit is not None:  # A hint would change which rows are the first.
            return self, None
        try:
            splits, kept = row_numbers.candidates(self.dataset, hint, self._fresh_stats())
        finally:
            self.stats.add(**self.dataset.opener.cost.take())
        if splits and (kept is None or self._filter is not None):
            return self, None  # Which rows come before a candidate is known only by reading them.
        kept = kept if splits else np.zeros(0, np.bool_)
        return self._part(row_numbers.only(self.dataset, splits)), kept

    def _part(self, dataset: Dataset, columns: Sequence[str] | None = None) -> "Scan":
        """A scan with the same filter that does some of this one's pass, and adds to its stats."""
        columns = self._columns if columns is None else columns
        part = Scan(dataset, columns, self._filter, None, self._workers)
        self.stats.add(**part.stats.take() | {"bytes_total": 0})
        part.stats, part._is_part = self.stats, True
        return part

    def _fresh_stats(self) -> ScanStats:
        if not self._is_part:
            if self._has_run:
                self.stats.take()
            self._has_run, self.stats.bytes_total = True, self.dataset.stored_bytes
        return self.stats

    def _tasks(self, memory_limit: int | None = None) -> Iterator[ScanTask]:
        stats = self._fresh_stats()
        return self.dataset.tasks(self._columns, self._filter, stats, memory_limit=memory_limit)

    def _labelled(self, table: pa.Table) -> pa.Table:
        if not len(self.schema) or table.schema.metadata == self.schema.metadata:
            return table
        return table.replace_schema_metadata(self.schema.metadata)

    def _first(self, tasks: Iterator[ScanTask], count: int) -> Tables:
        while count and (task := next(tasks, None)):
            with closing(task.run(self._workers, self.stats, count)) as tables:
                for table in tables:
                    count -= table.num_rows
                    yield table


def _joined(tables: Sequence[pa.Table], schema: pa.Schema) -> pa.Table:
    """One table, whose dictionary columns claim only what is true of all their chunks."""
    table = concatenate(tables, schema)
    if len(tables) == 1 and len(table.to_batches()) <= 1:
        return table
    for at, kind in enumerate(schema.types):
        if pa.types.is_dictionary(kind):
            from colstore.types.categories import united

            column = united(table.column(at))
            table = table.set_column(at, table.field(at).with_type(column.type), column)
    return table


class _Budget:
    """Stops a table from growing until the process is killed."""

    def __init__(self, name: str) -> None:
        self.limit = limits.usable_memory()
        self._name, self._spent, self._lock = name, 0, threading.Lock()
        self._latest: pa.Table | None = None

    def spend(self, table: pa.Table) -> pa.Table:
        """Count the table before this one. Nothing grows after the last, which goes unmeasured."""
        with self._lock:
            earlier, self._latest = self._latest, table
            self._spent += 0 if earlier is None else earlier.get_total_buffer_size()
        # The interpreter, the libraries and the batch being decoded need room too.
        if self._spent > self.limit * 0.8:
            raise LimitError(
                f"{self._name}: its rows do not fit in {self.limit:,} bytes of memory; "
                "stream them with scan(), or read fewer columns or rows"
            )
        return table

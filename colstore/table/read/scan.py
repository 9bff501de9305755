"""A scan: a dataset's rows as a stream, read ahead on several threads in bounded memory."""

import itertools
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from numbers import Integral
from typing import Any, Self

import pyarrow as pa

from colstore import limits
from colstore.arrow.rows import concatenate
from colstore.errors import LimitError, UnsupportedError
from colstore.expr.tree import Expr
from colstore.io import ScanStats
from colstore.render.notebook import html_table
from colstore.table.metadata.definition import Definition
from colstore.table.read.dataset import Dataset
from colstore.table.read.read_ahead import ReadAhead, Tables
from colstore.table.read.task import ScanTask
from colstore.table.schema.row_notes import for_moved_rows
from colstore.threads import Workers

_TASKS_AT_ONCE = 1024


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
    ) -> None:
        if limit is not None and not (isinstance(limit, Integral) and limit >= 0):
            raise UnsupportedError(f"{dataset.name}: limit must be 0 or more, not {limit!r}")
        self.dataset, self._columns, self._filter, self._limit = dataset, columns, filter, limit
        self._workers = workers or Workers()
        self.schema: pa.Schema = dataset.select(columns)
        if filter is not None or len(dataset.files) > 1:
            self.schema = for_moved_rows(self.schema)
        self.stats = ScanStats(**dataset.opener.cost.take(), bytes_total=dataset.stored_bytes)
        """What the latest pass over the rows has cost so far."""
        self._has_run = False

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
            for table in tables:
                yield from table.to_batches()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        reader = pa.RecordBatchReader.from_batches(self.schema, iter(self))
        return reader.__arrow_c_stream__(requested_schema)

    def __arrow_c_schema__(self) -> Any:
        return self.schema.__arrow_c_schema__()

    def tables(self) -> Tables:
        """The rows as they were decoded: part of a split, or some small ones."""
        try:
            tasks = self._tasks()
            if self._limit is None:
                batches = ReadAhead(self._workers, self.stats).tables(tasks)
            else:
                batches = self._first(tasks, self._limit)
            with closing(batches):
                yield from map(self._labelled, batches)
        finally:
            self.close()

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
            counting = Scan(self.dataset, [], self._filter, self._limit, self._workers)
            counting.stats = self._fresh_stats()
            return sum(table.num_rows for table in counting.tables())
        try:
            return self.dataset.count_rows(self._workers, self._fresh_stats())
        finally:
            self.close()

    def _fresh_stats(self) -> ScanStats:
        if self._has_run:
            self.stats.take()
        self._has_run, self.stats.bytes_total = True, 0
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

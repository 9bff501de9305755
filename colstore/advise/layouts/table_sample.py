"""Sampling: one pass over a table that keeps runs of rows and scattered rows, within a budget."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from colstore.advise.layouts.costs import NANOSECOND
from colstore.arrow.rows import take_rows
from colstore.arrow.vectors import array_of, mask_of
from colstore.expr.evaluate import matches
from colstore.expr.tree import Expr
from colstore.formats.registry import HIVE_TEXT, get_format
from colstore.io import ScanStats
from colstore.table.read.dataset import Dataset
from colstore.table.read.sampling import spread
from colstore.table.read.task import ScanTask
from colstore.table.schema.names import resolve_path
from colstore.threads import SERIAL, Workers
from colstore.types.conversion import convert_column
from colstore.types.storage import plain_type

ZONE_ROWS = 10_000
"""The fewest rows that a lookup decodes: one row index entry, or about one page."""
_RUNS = 16
_SCATTERED_ROWS, _GAUGE_ROWS = 20_000, 4096
# A row's position is its task's number in the high bits, and its place in the task in the others.
_ROW_BITS = 40
# Nanoseconds for each byte in memory, besides the format's.
_SAMPLING, _DOWNLOADING = 1.0, 3.0
# A source that is this many times slower than its model is read no further.
_PATIENCE = 4


@dataclass(frozen=True)
class Visit:
    """The first `rows` rows of a task."""

    number: int
    task: ScanTask
    rows: int


class Matches(NamedTuple):
    """The rows that a filter keeps, and the zones that hold any in the table's present order."""

    rows: float
    zones: float


@dataclass(frozen=True)
class TableSample:
    rows: int
    """In the whole table. An estimate if the pass was cut short and footers do not tell."""
    visits: Sequence[Visit]
    is_complete: bool
    seconds: float
    cost: float
    """The cost model's seconds for a pass over the visits."""
    row_bytes: float
    """As plain values in memory."""
    runs: pa.Table
    """Runs of adjacent rows from across the table, in its order. All of it, if it is small."""
    scattered: pa.Table
    """The sortable columns of rows picked at random, and last their positions."""
    matches: Sequence[Matches]
    """For each filter, in the whole table."""

    @property
    def rows_seen(self) -> int:
        return sum(visit.rows for visit in self.visits)

    @property
    def is_whole(self) -> bool:
        return self.is_complete and self.runs.num_rows == self.rows

    def share_of(self, columns: Sequence[str] | None) -> float:
        """The share of a row's bytes that these columns, or the structs that hold them, take."""
        head = self.runs.slice(0, _GAUGE_ROWS)
        widths = dict(zip(head.column_names, (plain(c).nbytes for c in head.columns), strict=True))
        wanted = {resolve_path(head.schema, name)[0] for name in columns or ()} or widths
        return float(sum(map(widths.__getitem__, wanted)) / max(sum(widths.values()), 1))

    def revisit(self, visit: Visit, workers: Workers) -> Iterator[tuple[int, pa.Table]]:
        """The visit's rows again, each table with the position of its first row."""
        seen = 0
        with closing(visit.task.run(workers, ScanStats())) as tables:
            while seen < visit.rows and (table := next(tables, None)) is not None:
                yield (visit.number << _ROW_BITS) + seen, table.slice(0, visit.rows - seen)
                seen += table.num_rows


def is_sortable(kind: pa.DataType) -> bool:
    kind = plain_type(kind)
    return not pa.types.is_nested(kind) and kind not in (pa.null(), pa.float16())


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return convert_column(column, plain_type(column.type))


def take_sample(
    dataset: Dataset, filters: Sequence[Expr | None], room: int, seconds: float, workers: Workers
) -> TableSample:
    """Read for `seconds` of the cost model's, and keep samples of about `room` bytes."""
    format = get_format(dataset.definition.format or HIVE_TEXT)
    is_remote = any(file.is_remote for file in dataset.files[:1])
    pace = (format.nanoseconds_to_read + _SAMPLING + _DOWNLOADING * is_remote) * NANOSECOND
    started, stats = time.perf_counter(), ScanStats()
    tasks = list(dataset.tasks(None, None, stats))
    runs, scattered = _Runs(dataset.schema, room), _Scattered(dataset.schema, room // 4)
    matched = [0] * len(filters)
    zones: list[set[int]] = [set() for _ in filters]
    rows_seen = 0
    seen: dict[int, int] = {}
    is_complete = True
    with closing(_tables(tasks, workers, stats)) as tables:
        for number, table in tables:
            waited = time.perf_counter() - started
            if runs.is_thinned and max(runs.passed * pace, waited / _PATIENCE) > seconds:
                is_complete = False
                break
            position = (number << _ROW_BITS) + seen.get(number, 0)
            seen[number] = seen.get(number, 0) + table.num_rows
            runs.add(position, table)
            scattered.add(position, table)
            for index, condition in enumerate(filters):
                if condition is not None:
                    found = rows_seen + np.flatnonzero(mask_of(matches(condition, table)))
                    matched[index] += len(found)
                    zones[index].update(np.unique(found // ZONE_ROWS).tolist())
            rows_seen += table.num_rows
    rows = rows_seen
    if not is_complete:
        counts = [task.rows for task in tasks if task.rows is not None]
        by_bytes = round(rows_seen * dataset.stored_bytes / max(stats.bytes_read, 1))
        rows = sum(counts) if len(counts) == len(tasks) else max(by_bytes, rows_seen + 1)
    scale = rows / max(rows_seen, 1)
    return TableSample(
        rows=rows,
        visits=[Visit(number, tasks[number], seen[number]) for number in sorted(seen)],
        is_complete=is_complete,
        seconds=time.perf_counter() - started,
        cost=runs.passed * pace,
        row_bytes=runs.passed / max(rows_seen, 1),
        runs=runs.table(),
        scattered=scattered.table(),
        matches=[Matches(n * scale, len(z) * scale) for n, z in zip(matched, zones, strict=True)],
    )


def _tables(
    tasks: Sequence[ScanTask], workers: Workers, stats: ScanStats
) -> Generator[tuple[int, pa.Table], None, None]:
    for number in spread(len(tasks)):
        for table in tasks[number].run(workers, stats):
            if table.num_rows:
                yield number, table


def copied(table: pa.Table) -> pa.Table:
    """The rows in memory of their own, so that a few do not keep their whole stripe alive."""
    # String views and dictionaries would still share their values, unless made plain first.
    columns = [
        convert_column(pa.concat_arrays(plain(column).chunks), column.type)
        for column in table.columns
    ]
    return pa.Table.from_arrays(columns, schema=table.schema)


class _Runs:
    """Cuts the rows into runs and keeps every `step`th. The step doubles when room runs out."""

    def __init__(self, schema: pa.Schema, room: int) -> None:
        self._schema, self._room = schema, room
        self._kept: list[tuple[int, int, pa.Table]] = []
        self._step, self.passed = 1, 0

    @property
    def is_thinned(self) -> bool:
        return self._step > 1

    def add(self, position: int, table: pa.Table) -> None:
        run_bytes = self._room // _RUNS
        head = table.slice(0, _GAUGE_ROWS)
        row_bytes = max(1, sum(plain(column).nbytes for column in head.columns) // head.num_rows)
        start = 0
        while start < table.num_rows:
            run, used = divmod(self.passed, run_bytes)
            count = min(table.num_rows - start, -(-(run_bytes - used) // row_bytes))
            if run % self._step == 0:
                self._kept.append((run, position + start, copied(table.slice(start, count))))
            self.passed += count * row_bytes
            start += count
            while self.passed > self._room * self._step:
                self._step *= 2
                self._kept = [run for run in self._kept if run[0] % self._step == 0]

    def table(self) -> pa.Table:
        ordered = [table for _, _, table in sorted(self._kept, key=lambda run: run[1])]
        return pa.concat_tables(ordered) if ordered else pa.Table.from_batches([], self._schema)


class _Scattered:
    """Keeps each row with a chance that halves whenever too many are held."""

    def __init__(self, schema: pa.Schema, room: int) -> None:
        self._names = [field.name for field in schema if is_sortable(field.type)]
        self._position = max(self._names, key=len, default="") + "#"  # No column has this name.
        self._room = room
        self._random = np.random.default_rng(0)
        self._chance = 1.0
        self._kept: list[pa.Table] = []
        self._rows = self._bytes = 0

    def add(self, position: int, table: pa.Table) -> None:
        if self._chance == 1 and table.num_rows > 2 * _SCATTERED_ROWS:
            self._thin(_SCATTERED_ROWS / table.num_rows)
        rows = np.flatnonzero(self._random.random(table.num_rows) < self._chance)
        taken = take_rows(table.select(self._names), array_of(rows), SERIAL)
        columns = map(plain, taken.columns)
        picked = pa.Table.from_arrays([*columns, rows + position], [*self._names, self._position])
        self._kept.append(picked)
        self._rows, self._bytes = self._rows + picked.num_rows, self._bytes + picked.nbytes
        while self._rows > 2 * _SCATTERED_ROWS or (self._bytes > self._room and self._rows > 1000):
            self._thin(0.5)

    def _thin(self, share: float) -> None:
        self._chance *= share
        if self._kept:
            held = self.table()
            held = held.take(np.flatnonzero(self._random.random(held.num_rows) < share))
            self._kept, self._rows, self._bytes = [held], held.num_rows, held.nbytes

    def table(self) -> pa.Table:
        return pa.concat_tables(self._kept) if self._kept else pa.table({})

"""Input splits: what each map task reads."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from colstore.exec import batches, blocks
from colstore.exec.batches import BATCH_ROWS
from colstore.exec.blocks import Block
from colstore.exec.task import Task
from colstore.expr.walk import conjoin
from colstore.io import ScanStats
from colstore.plan.logical import Values
from colstore.plan.physical.handles import SplitHandle
from colstore.plan.physical.stages import Rows, Source, TableScan
from colstore.table.read.task import ScanTask
from colstore.types.conversion import convert_column
from colstore.types.storage import plain_type

# With this many, slots finish at about the same time.
SPLITS_PER_SLOT = 4
_SPLIT_ROWS = 1 << 18
_SPLIT_BYTES = 4 << 20
# A table of up to this many rows keeps its scan tasks as they are, however small.
_FEW_ROWS = 1 << 19
# A key range costs a test on every row, so it must spare the scan at least this share of its bytes.
_RANGE_SAVING = 0.2
_USUAL_EXPANSION = 8
_ALWAYS_PLAIN = {
    kind.id
    for kind in (pa.int32(), pa.int64(), pa.float64(), pa.decimal128(38), pa.date32(), pa.string())
}


@dataclass(frozen=True, eq=False)
class _TableRows:
    """Part of a table in memory. A slice would be pickled with all of the table's buffers."""

    table: pa.Table
    start: int

    def run(self, *_: object) -> list[pa.Table]:
        return [self.table[self.start : self.start + _SPLIT_ROWS]]


@dataclass(frozen=True, eq=False)
class Split(SplitHandle):
    """Scan tasks, tables in memory, or blocks, which are read in order."""

    parts: tuple[Any, ...]
    size: int
    columns: tuple[tuple[str, str], ...] = ()
    """(name in the plan, name in the part) pairs."""
    bucket: int | None = None

    def read(self, task: Task) -> Iterator[pa.RecordBatch]:
        if self.parts and isinstance(self.parts[0], Block):
            return blocks.read(self.parts, task)
        if len(self.parts) == 1:
            return self._scan(task)
        return batches.without_scraps(self._scan(task), task.batch_bytes)

    def _scan(self, task: Task) -> Iterator[pa.RecordBatch]:
        stats = ScanStats()
        try:
            for part in self.parts:
                task.check()
                for table in part.run(task.workers, stats):
                    for batch in self._plain_batches(table):
                        for part in batches.slices(batch, BATCH_ROWS, task.batch_bytes):
                            task.check()
                            yield part
        finally:
            task.counters.update({name: count for name, count in vars(stats).items() if count})

    def _plain_batches(self, table: pa.Table) -> Any:
        if not self.columns:
            return [batches.make([], [], table.num_rows)]
        columns = [_plain(table.column(stored)) for _, stored in self.columns]
        return pa.Table.from_arrays(columns, [name for name, _ in self.columns]).to_batches()


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if kind.id in _ALWAYS_PLAIN or (
        pa.types.is_dictionary(kind)
        and kind.index_type == pa.int32()
        and kind.value_type == pa.string()
        and not any(chunk.dictionary.null_count for chunk in column.chunks)
    ):
        return column
    return convert_column(column, plain_type(kind))


def splits_of(
    source: Source, stats: ScanStats, slots: int, largest: int, batch_bytes: int = 0
) -> list[Split]:
    """`largest` is in stored bytes. Row groups are decoded together up to `batch_bytes`."""
    if isinstance(source, TableScan):
        return _scan_splits(source, stats, slots, largest, batch_bytes)
    if isinstance(source, Values) and not source.table.num_columns:
        # A table with no columns loses its rows when pickled.
        source = Values(source.name, pa.table({"#row": pa.nulls(source.table.num_rows)}))
        return [replace(split, columns=()) for split in splits_of(source, stats, slots, largest)]
    if isinstance(source, Values):
        names, total = tuple((name, name) for name in source.schema.names), source.table.num_rows
        parts = [_TableRows(source.table, start) for start in range(0, total, _SPLIT_ROWS)]
        size = source.table.nbytes // max(len(parts), 1)
        return [Split((part,), size, names) for part in parts]
    return _block_splits(source, slots)


def _block_splits(rows: Rows, slots: int) -> list[Split]:
    if rows.in_one_task:
        return [Split(blocks.held_by(rows), rows.size)]
    splits = [Split((block,), block.size) for block in blocks.held_by(rows)]
    return combine(splits, lambda _: max(_SPLIT_BYTES, rows.size // (16 * slots)))


def _scan_splits(
    scan: TableScan, stats: ScanStats, slots: int, largest: int, batch_bytes: int
) -> list[Split]:
    dataset, stored = scan.dataset, list(dict.fromkeys(name for _, name in scan.columns))
    encoded = frozenset(name for name in stored if dataset.schema.field(name).type == pa.string())
    read, pruned = scan.paths or stored, ScanStats()
    # Row groups that are packed together are decoded together, so they must fit the memory limit.
    packed = min(largest, batch_bytes // _USUAL_EXPANSION or largest)
    tasks = list(dataset.tasks(read, scan.filter, pruned, encoded, task_bytes=packed))
    if scan.key_range is not None and len(tasks) > 1:
        narrowed = ScanStats()
        fewer = list(
            dataset.tasks(
                read, conjoin([scan.filter, scan.key_range]), narrowed, encoded, task_bytes=packed
            )
        )
        narrowed.add(bytes_read=pruned.bytes_read, requests=pruned.requests)
        pruned.bytes_read, pruned.requests = narrowed.bytes_read, narrowed.requests
        if _stored_bytes(fewer) <= (1 - _RANGE_SAVING) * _stored_bytes(tasks):
            tasks, pruned = fewer, narrowed
    stats.add(**pruned.as_dict())
    if len(tasks) > slots and dataset.estimated_rows > _FEW_ROWS:
        fitting = batch_bytes * dataset.estimated_rows / max(dataset.decoded_bytes(stored), 1)
        tasks = _joined(tasks, slots, min(BATCH_ROWS, fitting), largest)
    if not scan.by_bucket:
        return [Split((task,), task.stored_bytes, scan.columns) for task in tasks]
    tasks.sort(key=lambda task: task.bucket or 0)
    buckets = [tuple(group) for _, group in itertools.groupby(tasks, lambda task: task.bucket)]
    return [Split(each, _stored_bytes(each), scan.columns, each[0].bucket) for each in buckets]


def _joined(
    tasks: Sequence[ScanTask], slots: int, rows: float, stored_bytes: int
) -> list[ScanTask]:
    """A few columns of one row group make a small batch, and each batch costs Python the same.

    So tasks are joined into the fewest equal shares that give each slot as many.
    """
    counts = [task.rows or 0 for task in tasks]
    if not (total := sum(counts)) or rows <= (mean := total / len(counts)):
        return list(tasks)
    # A share may gain a row group at its ends.
    share_rows = total / (slots * math.ceil(total / slots / (rows - mean)))
    ends = itertools.accumulate(counts)
    shares = [(end - count / 2) // share_rows for end, count in zip(ends, counts, strict=True)]
    joined = [tasks[0]]
    for task, (before, share) in zip(tasks[1:], itertools.pairwise(shares), strict=True):
        both = joined[-1].followed_by(task) if share == before else None
        if both and (both.rows or math.inf) <= rows and both.stored_bytes <= stored_bytes:
            joined[-1] = both
        else:
            joined.append(task)
    return joined


def _stored_bytes(tasks: Iterable[ScanTask]) -> int:
    return sum(task.stored_bytes for task in tasks)


def combine(splits: Sequence[Split], target: Callable[[int], float]) -> list[Split]:
    """Join neighbours. `target` gives a task's bytes, from the bytes that are not yet in a task.
    A bucket stays a task of its own."""
    groups: list[list[Split]] = []
    left, room = sum(split.size for split in splits), 0.0
    for split in splits:
        if not groups or split.bucket is not None or split.size >= room:
            groups.append([])
            room = target(left)
        groups[-1].append(split)
        left, room = left - split.size, room - split.size
    return [
        replace(
            group[0],
            parts=tuple(part for split in group for part in split.parts),
            size=sum(split.size for split in group),
        )
        for group in groups
    ]

"""Rows by number: a dataset's splits in order, and the selections that shards and `take` read."""

import itertools
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from colstore.arrow.buffers import Mask, Vector
from colstore.errors import RowNumberError, UnsupportedError
from colstore.expr import ranges
from colstore.expr.tree import Expr
from colstore.expr.zones import RowRanges
from colstore.formats.protocols import Part, Split
from colstore.io import ScanStats
from colstore.io.source import REMOTE_REQUESTS
from colstore.table.metadata.listing import DataFile
from colstore.table.read.dataset import Dataset
from colstore.threads import Workers


class FileSplit(NamedTuple):
    """A split of one of a dataset's files, or only some `rows` of it."""

    file: DataFile
    split: Split
    rows: RowRanges | None

    @property
    def known_rows(self) -> int | None:
        return self.split.rows if self.rows is None else ranges.count(self.rows)

    def narrowed(self, places: RowRanges) -> "FileSplit":
        """Its rows at `places`, which count only those that it has."""
        return self._replace(rows=places if self.rows is None else ranges.among(self.rows, places))


def list_splits(
    dataset: Dataset, filter: Expr | None, stats: ScanStats, uses_indexes: bool = False
) -> list[FileSplit]:
    """The splits that partitions, buckets and statistics cannot rule out, from footers alone.

    With `uses_indexes`, each has only the rows that its page or row index cannot rule out.
    """
    files, plan = dataset.plan([], filter, stats)

    def splits_of(file: DataFile) -> list[FileSplit]:
        opened = dataset.opener.acquire(file)
        try:
            partition = dataset.index.partitions_of([file])
            scan = plan.scan_of(opened)
            (splits,) = scan.splits([opened], partition, stats)
            parts = [Part(opened.reader, split, plan.rows_of(file, split)) for split in splits]
            if uses_indexes:
                parts = [scan.narrowed(part, partition, 0, stats) for part in parts]
        finally:
            dataset.opener.release([opened])
        return [FileSplit(file, part.split, part.rows) for part in parts]

    requests = Workers(REMOTE_REQUESTS if files and files[0].is_remote else 1)
    return list(itertools.chain.from_iterable(requests.map(splits_of, files)))


def candidates(
    dataset: Dataset, filter: Expr, stats: ScanStats
) -> tuple[list[FileSplit], Mask | None]:
    """The rows that statistics cannot rule out, and which of the dataset's rows those are.

    There is no mask if there are no such rows, or if footers do not count the rows.
    """
    found = [each for each in list_splits(dataset, filter, stats, True) if each.known_rows != 0]
    splits = list_splits(dataset, None, ScanStats()) if found else []
    if not splits or any(each.split.rows is None for each in splits):
        return found, None

    def mask(each: FileSplit) -> Mask:
        total = each.split.rows or 0
        return ranges.to_mask(ranges.everything(total) if each.rows is None else each.rows, total)

    kept = {(each.file, each.split.number): each for each in found}
    nothing = (each._replace(rows=ranges.NOTHING) for each in splits)
    narrowed = (kept.get((each.file, each.split.number), each) for each in nothing)
    masks = [mask(part)[mask(whole)] for part, whole in zip(narrowed, splits, strict=True)]
    return found, np.concatenate(masks)


def only(dataset: Dataset, splits: Iterable[FileSplit]) -> Dataset:
    """The dataset with no rows but these."""
    selection: dict[DataFile, dict[int, RowRanges | None]] = {}
    for file, split, rows in splits:
        selection.setdefault(file, {})[split.number] = rows
    part = dataset.subset(list(selection))
    part.selection = selection
    return part


def count_matches(dataset: Dataset, each: FileSplit, filter: Expr | None, stats: ScanStats) -> int:
    """The split's rows that match. It is decoded only if its footer does not tell."""
    if filter is None and each.known_rows is not None:
        return each.known_rows
    cost, workers = ScanStats(), Workers(1)
    tasks = only(dataset, [each]).tasks([], filter, cost)
    count = sum(table.num_rows for task in tasks for table in task.run(workers, cost))
    stats.add(bytes_read=cost.bytes_read, requests=cost.requests, rows_decoded=cost.rows_decoded)
    return count


def shard_of(dataset: Dataset, filter: Expr | None, shard: Any) -> Dataset:
    """The `i`th of `n` equal runs of the rows that the filter's statistics leave.

    Where rows can be counted only by reading them, the runs are equal in bytes instead.
    """
    number, count = _checked_shard(shard)
    cost = ScanStats()
    splits = list_splits(dataset, filter, cost)
    has_counts = all(each.known_rows is not None for each in splits)
    sizes = [(each.known_rows or 0) if has_counts else each.split.length or 1 for each in splits]
    weights = [size * count for size in sizes]  # So that the shares' edges are whole numbers.
    start, stop = (sum(weights) * edge // count for edge in (number, number + 1))
    own, end = [], 0
    for each, weight in zip(splits, weights, strict=True):
        first, end = end, end + weight
        lower, upper = max(start, first) - first, min(stop, end) - first
        if lower >= upper:
            continue
        if upper - lower < weight:  # Shared with a neighbour, which divides it the same way.
            rows = count_matches(dataset, each, None, cost)
            if (lower := rows * lower // weight) == (upper := rows * upper // weight):
                continue
            each = each.narrowed(np.array([[lower, upper]], np.int64))
        own.append(each)
    dataset.opener.cost.add(**cost.take())
    return only(dataset, own)


def _checked_shard(shard: Any) -> tuple[int, int]:
    match shard:
        case (Integral() as number, Integral() as count) if 0 <= int(number) < int(count):
            return int(number), int(count)
    raise UnsupportedError(f"shard must be (i, n), with i from 0 to n - 1, not {shard!r}")


def split_groups(splits: Sequence[FileSplit], size: int) -> list[list[FileSplit]]:
    """Runs of neighbours, each of about `size` stored bytes."""
    groups: list[list[FileSplit]] = []
    room = 0
    for each in splits:
        if not groups or each.split.length > 2 * room:
            groups.append([])
            room = size
        groups[-1].append(each)
        room -= each.split.length
    return groups


def as_row_numbers(indices: Any) -> Vector:
    """Any sequence or array of integers, as int64."""
    if isinstance(indices, pa.Array | pa.ChunkedArray) and indices.null_count:
        raise RowNumberError("a row number cannot be NULL")
    is_listed = hasattr(indices, "__len__") or not isinstance(indices, Iterable)
    numbers = np.asarray(indices if is_listed else list(indices))
    if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
        raise RowNumberError(f"take needs a list or an array of integers, not {indices!r:.80}")
    return numbers.astype(np.int64)


class RowIndex:
    """Which split holds each row of a scan."""

    def __init__(
        self, dataset: Dataset, filter: Expr | None, workers: Workers, stats: ScanStats
    ) -> None:
        self._is_filtered = filter is not None
        self._splits = list_splits(dataset, filter, stats)
        counts = workers.map(lambda each: count_matches(dataset, each, filter, stats), self._splits)
        self._edges = np.array([0, *itertools.accumulate(counts)], np.int64)
        self.num_rows = int(self._edges[-1])

    def locate(self, numbers: Vector) -> tuple[list[FileSplit], RowRanges | None]:
        """What to read for these rows, which ascend; and which of its rows to keep, if not all.

        A filter's matches have no places of their own, so their splits are read whole.
        """
        owners, firsts = np.unique(self._edges.searchsorted(numbers, "right") - 1, True)
        found, places, passed = [], [], 0
        for owner, own in zip(owners.tolist(), np.split(numbers, firsts[1:]), strict=False):
            each, within = self._splits[owner], own - self._edges[owner]
            found.append(each if self._is_filtered else each.narrowed(ranges.of_rows(within)))
            places.append(within + passed)
            passed += self._edges[owner + 1] - self._edges[owner]
        is_whole = self._is_filtered and places
        return found, ranges.of_rows(np.concatenate(places)) if is_whole else None

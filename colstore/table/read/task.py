"""Scan tasks: a share of a scan that any thread or process can run.

Small files, and small splits of one file, are packed into one task and read in one call, since a
call costs about as much as decoding a few thousand rows.
"""

import bisect
import itertools
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pyarrow as pa

from colstore.errors import ColstoreError, add_place, located
from colstore.formats.protocols import Part, Split
from colstore.io import ScanStats
from colstore.io.source import REMOTE_REQUESTS, WHOLE_FILE_BYTES
from colstore.table.metadata.listing import DataFile
from colstore.table.read.file_index import FileIndex
from colstore.table.read.file_scan import FileScan, ScanPlan
from colstore.table.read.opener import Opener, OpenFile
from colstore.table.read.parts import PartRun
from colstore.table.read.restart import FileChangedError
from colstore.threads import Workers

FEW_FILES = 8
# In a table of more files, one under this size is not opened until its task runs.
_SMALL_FILE_BYTES = 4 << 20
# A task takes about this share of the scan, so that threads finish together, within these sizes.
_TASKS_WANTED, _LEAST_TASK_BYTES, MOST_TASK_BYTES = 32, 4 << 20, 8 << 20
_MOST_TASK_ITEMS = 512
# Only the smallest files are held in memory; each of the others takes a descriptor.
_MOST_TASK_DESCRIPTORS = 8


class FileSplits(NamedTuple):
    """Some splits of a file that was opened to plan them."""

    splits: Sequence[Split]
    version: tuple[Any, ...]
    """The file's, at that time."""
    is_last: bool
    shares_blocks: bool
    """Whether the file's other tasks can use what this one fetches beyond its splits."""


@dataclass(frozen=True, eq=False)
class ScanTask:
    """All of some small files, or the `chosen` splits of one file."""

    opener: Opener
    plan: ScanPlan
    files: Sequence[DataFile]
    partitions: pa.Table
    """A row of partition values for each file."""
    bucket: int | None
    chosen: FileSplits | None = None

    @property
    def stored_bytes(self) -> int:
        if self.chosen is None:
            return sum(file.size for file in self.files)
        return sum(split.length for split in self.chosen.splits)

    @property
    def rows(self) -> int | None:
        """Before filtering, where known."""
        if self.chosen is None or self.plan.selection is not None:
            return None
        counts = [split.rows for split in self.chosen.splits]
        return None if None in counts else sum(filter(None, counts))

    def followed_by(self, other: "ScanTask") -> "ScanTask | None":
        """One task for the two, if they are splits of the same file."""
        if self.chosen is None or other.chosen is None or self.files[0] is not other.files[0]:
            return None
        splits = [*self.chosen.splits, *other.chosen.splits]
        return replace(self, chosen=other.chosen._replace(splits=splits))

    def __getstate__(self) -> dict[str, Any]:
        # Elsewhere it opens the file for itself, so no other task will check it for changes.
        chosen = self.chosen and self.chosen._replace(is_last=True, shares_blocks=False)
        return {**vars(self), "chosen": chosen}

    def run(
        self, workers: Workers, stats: ScanStats, limit: int | None = None
    ) -> Generator[pa.Table, None, None]:
        """Exactly the matching rows, in the dataset's types; only the first `limit` of them."""
        opened: list[OpenFile] = []
        try:
            self._open(opened)
            for table in self._read_unchanged(opened, workers, stats, limit):
                stats.add(rows_returned=table.num_rows, **self.opener.cost.take())
                yield table
        finally:
            self.opener.release(opened)
            stats.add(**self.opener.cost.take())

    def _open(self, opened: list[OpenFile]) -> None:
        """Fill `opened`, which the caller releases even if this fails half way."""
        if self.chosen is not None:
            opened.append(self.opener.acquire(self.files[0]))
            if opened[0].source.version != self.chosen.version:
                with located(str(self.files[0])):
                    raise FileChangedError
            return
        held = self.opener.prefetch(self.files)
        requests = Workers(REMOTE_REQUESTS if self.files[0].is_remote else 1)
        requests.feed(
            lambda file: self.opener.take(file, held.get(file)), self.files, opened.append
        )

    def _read_unchanged(
        self, opened: list[OpenFile], workers: Workers, stats: ScanStats, limit: int | None
    ) -> Iterator[pa.Table]:
        """Raise if a file is written over. Asking a store costs a request, so that waits."""
        unheld = [each for each in opened if not each.source.is_held]
        local = [each for each in unheld if not each.source.is_remote]
        try:
            for table in self._read(opened, workers, stats, limit):
                _check_unchanged(local)
                yield table
        except (ColstoreError, OSError):
            _check_unchanged(unheld)
            raise
        is_last = self.chosen is None or self.chosen.is_last or limit is not None
        opened[0].is_ending |= is_last
        _check_unchanged(unheld if opened[0].is_ending else local)

    def _read(
        self, opened: list[OpenFile], workers: Workers, stats: ScanStats, limit: int | None
    ) -> Iterator[pa.Table]:
        for scan, run in self._runs(opened, workers, stats, limit is None):
            name = str(self.files[run.owners[0]])
            try:
                for table in scan.read(run, name, workers, stats, limit):
                    if limit is not None and table.num_rows >= limit:
                        yield table.slice(0, limit)
                        return
                    if table.num_rows:
                        limit = limit and limit - table.num_rows
                        yield table
            except ColstoreError as error:
                if run.owners[0] != run.owners[-1]:
                    self._find_fault(scan, run, workers)
                add_place(error, name)
                raise

    def _runs(
        self, opened: list[OpenFile], workers: Workers, stats: ScanStats, is_joined: bool
    ) -> Iterator[tuple[FileScan, PartRun]]:
        """The splits to read, with neighbours joined where their files have one schema."""
        first = 0
        for scan, group in itertools.groupby(opened, self.plan.scan_of):
            files = list(group)
            if self.chosen is None:
                splits = scan.splits(files, self.partitions.slice(first, len(files)), stats)
            else:
                splits = [self.chosen.splits]
            parts, owners = [], []
            for owner, (each, own) in enumerate(zip(files, splits, strict=True), first):
                self.plan.check_size(each, own)
                parts += [
                    Part(each.reader, split, self.plan.rows_of(each.file, split)) for split in own
                ]
                owners += [owner] * len(own)
                if is_joined and each.source.is_remote and self._wants_blocks(each, own):
                    each.source.use_blocks(workers.threads)
            first += len(files)
            step = max(len(parts), 1) if is_joined and scan.is_columnar else 1
            for at in range(0, len(parts), step):
                yield scan, PartRun(parts[at : at + step], owners[at : at + step], self.partitions)

    def _wants_blocks(self, opened: OpenFile, splits: Sequence[Split]) -> bool:
        return _wants_blocks(opened, splits) if self.chosen is None else self.chosen.shares_blocks

    def _find_fault(self, scan: FileScan, run: PartRun, workers: Workers) -> None:
        """Read the parts one at a time, to raise the error with the right file's name."""
        for part, owner in zip(run.parts, run.owners, strict=True):
            name, alone = str(self.files[owner]), PartRun([part], [owner], run.partitions)
            with located(name):
                for _ in scan.read(alone, name, workers, ScanStats(), None):
                    pass


def _check_unchanged(opened: list[OpenFile]) -> None:
    for each in opened:
        if each.source.has_changed():
            with located(str(each.file)):
                raise FileChangedError from None


def _wants_blocks(opened: OpenFile, splits: Sequence[Split]) -> bool:
    """A row format reads all of a split at once, and so makes few requests as it is."""
    ranges = [(split.offset, split.length) for split in splits]
    return opened.columnar is not None and opened.source.wants_blocks(ranges)


class TaskPacker:
    """Divides a scan's files among tasks, in order.

    Unless all of the rows are wanted at once, the first tasks are small, so rows come soon.
    """

    def __init__(
        self, opener: Opener, plan: ScanPlan, index: FileIndex, files: list[DataFile], most: int
    ) -> None:
        """Neighbours are joined only up to `most` stored bytes."""
        self._opener, self._plan, self._index, self._files = opener, plan, index, files
        share = sum(file.size for file in files) // _TASKS_WANTED
        self._task_bytes = min(max(share, _LEAST_TASK_BYTES), MOST_TASK_BYTES, most)
        self._packed = 0 if plan.memory_limit is None else _MOST_TASK_ITEMS

    def tasks(self, stats: ScanStats) -> Iterator[ScanTask]:
        small_bytes = _SMALL_FILE_BYTES if len(self._files) > FEW_FILES else 0

        def kind(file: DataFile) -> tuple[bool, int | None]:
            return file.size < small_bytes, self._index.bucket_of(file)

        for (is_small, bucket), group in itertools.groupby(self._files, kind):
            files = list(group)
            if is_small:
                for chosen in self._pack(list(map(self._weight, files))):
                    yield self._task(files[chosen], bucket)
            else:
                for file in files:
                    yield from self._divide(file, bucket, stats)

    def _task(self, files: list[DataFile], bucket: int | None) -> ScanTask:
        return ScanTask(self._opener, self._plan, files, self._index.partitions_of(files), bucket)

    def _weight(self, file: DataFile) -> int:
        is_held = file.size <= WHOLE_FILE_BYTES
        return file.size if is_held else max(file.size, self._task_bytes // _MOST_TASK_DESCRIPTORS)

    def _divide(self, file: DataFile, bucket: int | None, stats: ScanStats) -> Iterator[ScanTask]:
        """Tasks for the splits of one file that may hold a matching row."""
        partition, opened = self._index.partitions_of([file]), self._opener.acquire(file)
        try:
            (splits,) = self._plan.scan_of(opened).splits([opened], partition, stats)
            opened.is_ending = False
        finally:
            self._opener.release([opened])
        version, shares_blocks = opened.source.version, _wants_blocks(opened, splits)
        stats.add(**self._opener.cost.take())
        for chosen in self._pack([split.length for split in splits]):
            some = FileSplits(splits[chosen], version, chosen.stop == len(splits), shares_blocks)
            yield ScanTask(self._opener, self._plan, [file], partition, bucket, some)

    def _pack(self, sizes: list[int]) -> Iterator[slice]:
        """Runs of neighbours, each up to a task's size."""
        start = 0
        while start < len(sizes):
            most = 1 if self._packed < FEW_FILES else min(3 * self._packed, _MOST_TASK_ITEMS)
            totals = list(itertools.accumulate(sizes[start : start + most]))
            count = max(bisect.bisect_right(totals, self._task_bytes), 1)
            self._packed += count
            yield slice(start, start := start + count)

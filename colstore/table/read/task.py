"""A piece of a scan that any thread or process can run."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from colstore.errors import ColstoreError
from colstore.formats.protocols import Split
from colstore.io import ScanStats
from colstore.table.metadata.listing import DataFile
from colstore.table.read.file_scan import FileScan, ScanPlan
from colstore.table.read.opener import Opener, OpenFile
from colstore.table.read.restart import FileChangedError
from colstore.threads import Workers


@dataclass(frozen=True, eq=False)
class ScanTask:
    """One split of a file, or all of a small file, which then stays unopened until it is run."""

    opener: Opener
    plan: ScanPlan
    file: DataFile
    partition: Mapping[str, pa.Scalar]
    bucket: int | None
    split: Split | None = None
    version: tuple[Any, ...] | None = None
    """Of the file that `split` belongs to."""
    is_last: bool = True
    shares_blocks: bool = False
    """Whether the file's other tasks can use what this one fetches beyond its split."""

    @property
    def stored_bytes(self) -> int:
        return self.file.size if self.split is None else self.split.length

    @property
    def rows(self) -> int | None:
        """Before filtering, where known."""
        return None if self.split is None else self.split.rows

    def __getstate__(self) -> dict[str, Any]:
        # Elsewhere it opens the file for itself, so no other task will check it for changes.
        return {**vars(self), "is_last": True, "shares_blocks": False}

    def divide(self, stats: ScanStats) -> list["ScanTask"]:
        """A task for each split of the file that may hold a matching row."""
        with self.opener.open(self.file) as opened:
            splits, opened.is_ending = self._prepare(opened).splits(stats), False
            version, shares_blocks = opened.source.version, _wants_blocks(opened, splits)
        stats.add(**self.opener.cost.take())
        whole = self.opener, self.plan, self.file, self.partition, self.bucket
        return [
            ScanTask(*whole, split, version, split is splits[-1], shares_blocks) for split in splits
        ]

    def _prepare(self, opened: OpenFile) -> FileScan:
        scan: FileScan | None = opened.prepared
        if scan is None or scan.plan is not self.plan:
            scan = opened.prepared = FileScan(opened, self.plan, self.partition)
        return scan

    def run(
        self, workers: Workers, stats: ScanStats, limit: int | None = None
    ) -> Generator[pa.Table, None, None]:
        """Exactly the matching rows, in the dataset's types; only the first `limit` of them."""
        try:
            with self.opener.open(self.file) as opened:
                if self.version not in (None, opened.source.version):
                    raise FileChangedError
                for table in self._read_unchanged(opened, workers, stats, limit):
                    stats.add(rows_returned=table.num_rows, **self.opener.cost.take())
                    yield table
        finally:
            stats.add(**self.opener.cost.take())

    def _read_unchanged(
        self, opened: OpenFile, workers: Workers, stats: ScanStats, limit: int | None
    ) -> Iterator[pa.Table]:
        """Raise if the file is written over. Asking a store costs a request, so that waits."""
        source = opened.source
        try:
            for table in self._read(opened, workers, stats, limit):
                if not source.is_remote and source.has_changed():
                    raise FileChangedError
                yield table
        except (ColstoreError, OSError):
            if source.has_changed():
                raise FileChangedError from None
            raise
        opened.is_ending |= self.is_last or limit is not None
        if (opened.is_ending or not source.is_remote) and source.has_changed():
            raise FileChangedError

    def _read(
        self, opened: OpenFile, workers: Workers, stats: ScanStats, limit: int | None
    ) -> Iterator[pa.Table]:
        scan = self._prepare(opened)
        splits: Sequence[Split] = scan.splits(stats) if self.split is None else [self.split]
        if limit is None and (self.shares_blocks or _wants_blocks(opened, splits)):
            opened.source.use_blocks(workers.threads)
        for split in splits:
            self.plan.check_size(split)
            for table in scan.read(split, workers, stats, limit):
                if limit is not None and table.num_rows >= limit:
                    yield table.slice(0, limit)
                    return
                if table.num_rows:
                    limit = limit and limit - table.num_rows
                    yield table


def _wants_blocks(opened: OpenFile, splits: Sequence[Split]) -> bool:
    """A row format reads all of a split at once, and so makes few requests as it is."""
    ranges = [(split.offset, split.length) for split in splits]
    return opened.columnar is not None and opened.source.wants_blocks(ranges)

"""Carrying out a compaction: each partition is staged, verified and committed by itself.

A commit replaces only the files that were merged. It conflicts with a change to one of those, and
with nothing else, so other writers may go on appending.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, astuple, dataclass, field
from functools import partial
from typing import Any, TypeAlias

from colstore.errors import ColstoreError, TimestampDigitsError, TimestampRangeError
from colstore.expr.tree import Expr
from colstore.io import Location, files
from colstore.render.notebook import html_table
from colstore.table.compaction.merge import Merger
from colstore.table.compaction.plan import DEFAULT_TARGET_BYTES, Bin, folder_of, is_small
from colstore.table.metadata.state import State, list_entries, visible_files
from colstore.table.read.dataset import Dataset
from colstore.table.read.restart import with_timestamp_restart
from colstore.table.schema import appending
from colstore.table.write import overwriting
from colstore.table.write.attempt import StagedFile
from colstore.table.write.commit import Change, Transaction, clear_leftovers
from colstore.table.write.naming import inherit_access
from colstore.table.write.spec import WriteSpec
from colstore.threads import SERIAL, Workers
from colstore.types.timestamps import Timestamps

Progress: TypeAlias = Callable[[int, int], object]
"""Told the bytes that are merged, and those to merge in all."""
Opening: TypeAlias = Callable[[Timestamps], tuple[Dataset, Expr | None]]
"""Opens the table as it now is, with any filter on its partition columns."""

# A large partition commits this much at a time, so that a kill loses no more.
_COMMIT_BYTES = 1 << 30
# Bins of this size in all are merged side by side. A larger one keeps the threads busy itself.
_PARALLEL_BYTES = 32 << 20


@dataclass
class CompactedPartition:
    """The files of one folder that were rewritten, and what they became."""

    partition: str
    files_before: int = 0
    files_after: int = 0
    bytes_before: int = 0
    bytes_after: int | None = 0
    """None in a dry run."""


@dataclass
class Compaction:
    """What `compact` did or, in a dry run, would do. The totals are the whole table's."""

    path: str
    dry_run: bool
    files_before: int = 0
    bytes_before: int = 0
    partitions: list[CompactedPartition] = field(default_factory=list)
    seconds: float = 0

    @property
    def files_after(self) -> int:
        return self.files_before + sum(p.files_after - p.files_before for p in self.partitions)

    @property
    def bytes_after(self) -> int | None:
        if self.dry_run:
            return None
        return self.bytes_before + sum(
            (p.bytes_after or 0) - p.bytes_before for p in self.partitions
        )

    def as_dict(self) -> dict[str, Any]:
        """Values that JSON can hold."""
        return {**asdict(self), "files_after": self.files_after, "bytes_after": self.bytes_after}

    def __repr__(self) -> str:
        verb = "would become" if self.dry_run else "became"
        return (
            f"<Compaction of {self.path}: {self.files_before:,} files {verb} {self.files_after:,}>"
        )

    def _repr_html_(self) -> str:
        headings = ["partition", "files before", "files after", "bytes before", "bytes after"]
        return html_table(repr(self)[1:-1], headings, map(astuple, self.partitions))


def compact_table(
    root: Location,
    opening: Opening,
    spec: WriteSpec,
    workers: Workers,
    dry_run: bool = False,
    progress: Progress | None = None,
    memory: int | None = None,
) -> Compaction:
    """`spec` has a mode that overwrites, and may have a codec, a target size and a definition.

    A partition that fails is left as it was. The others are done, and then its error is raised.
    """
    started = time.perf_counter()
    if not dry_run:
        clear_leftovers(root)
    run = _Run(root, opening, spec, workers, Compaction(str(root), dry_run), progress, memory)
    # Merged files may shrink so much that they are small again.
    while with_timestamp_restart(run.one_pass):
        pass
    if run.errors:
        error, done = run.errors[0], len(run.result.partitions)
        if done or len(run.errors) > 1:
            outcome = f"partitions: {done:,} compacted, {len(run.errors):,} left as they were"
            error.args = (f"{error} ({outcome})", *error.args[1:])
        raise error
    run.result.seconds = time.perf_counter() - started
    return run.result


class _Run:
    def __init__(
        self,
        root: Location,
        opening: Opening,
        spec: WriteSpec,
        workers: Workers,
        result: Compaction,
        progress: Progress | None,
        memory: int | None,
    ) -> None:
        self._root, self._opening, self._spec, self._workers = root, opening, spec, workers
        self._target = spec.target_bytes if spec.target_size is not None else DEFAULT_TARGET_BYTES
        self._progress, self.result, self._memory = progress, result, memory
        self.errors: list[ColstoreError] = []
        self._partitions: dict[str, CompactedPartition] = {}
        self._made: set[str] = set()
        """The files that this run has added."""

    def one_pass(self, timestamps: Timestamps) -> bool:
        """Whether another pass would find more to merge."""
        dataset, wanted = self._opening(timestamps)
        with closing(dataset):
            if not self._partitions:
                self.result.files_before = len(dataset.files)
                self.result.bytes_before = dataset.stored_bytes
            if not dataset.files:
                return False
            merger = Merger(dataset, self._root, self._spec, self._workers)
            with closing(merger.dataset):
                return self._merge_all(merger, merger.bins(self._target, wanted))

    def _merge_all(self, merger: Merger, bins: list[Bin]) -> bool:
        self.errors.clear()
        done, total = 0, sum(each.size for each in bins)
        summaries = overwriting.summaries(merger.plan.target.entries)
        merged = {file for each in bins for file in each.files}
        left = [f for f in merger.dataset.files if f not in merged]
        has_small = {folder_of(file) for file in left if is_small(file.size, self._target)}
        has_more = False
        for batch in _commits(bins):
            folder = batch[0].group.folder
            if self.result.dry_run:
                self._count(batch, len(batch), None)
                continue
            try:
                staged, added = self._commit(merger, batch, summaries)
            except (TimestampRangeError, TimestampDigitsError):
                raise
            except ColstoreError as error:
                self.errors.append(error)
                continue
            summaries = []
            self._count(batch, len(staged), sum(file.size for file in staged))
            self._made.update(added)
            small = Counter(file.group for file in staged if is_small(file.size, self._target))
            has_more |= max(small.values(), default=0) > (folder not in has_small)
            has_small |= {folder} if small else set()
            done += sum(each.size for each in batch)
            if self._progress is not None:
                self._progress(done, total)
        return has_more

    def _count(self, batch: Sequence[Bin], count: int, size: int | None) -> None:
        folder = batch[0].group.folder
        if folder not in self._partitions:
            self._partitions[folder] = CompactedPartition(folder)
            self.result.partitions.append(self._partitions[folder])
        entry = self._partitions[folder]
        old = [file for each in batch for file in each.files]
        again = [file.size for file in old if self._made and file.path in self._made]
        entry.files_before += len(old) - len(again)
        entry.files_after += count - len(again)
        entry.bytes_before += sum(file.size for file in old) - sum(again)
        entry.bytes_after = None if size is None else (entry.bytes_after or 0) + size - sum(again)

    def _commit(
        self, merger: Merger, batch: list[Bin], summaries: list[str]
    ) -> tuple[list[StagedFile], list[str]]:
        """The new files, and their paths in the table."""
        added: list[str] = []
        with closing(Transaction(self._root)) as transaction:
            is_serial = len(batch) == 1 or sum(each.size for each in batch) > _PARALLEL_BYTES
            workers = SERIAL if is_serial else self._workers
            share = self._memory and self._memory // workers.threads
            stage = partial(
                merger.stage, staging=transaction.staging, is_alone=is_serial, memory=share
            )
            made = workers.map(stage, batch)
            staged = [file for each in made for file in each]

            def decide(state: State) -> Change:
                change = _replacement(merger, batch, staged, state, transaction)
                added.extend(addition.path for addition in change.additions)
                overwriting.remove_summaries_above(self._root)
                stale = [path for path in summaries if files.kind_of(self._root / path)]
                return change._replace(removals=change.removals + stale)

            transaction.commit(decide)
        return staged, added


def _commits(bins: Sequence[Bin]) -> Iterator[list[Bin]]:
    by_folder: dict[str, list[Bin]] = defaultdict(list)
    for each in bins:
        by_folder[each.group.folder].append(each)
    for members in by_folder.values():
        batch, filled = [], 0
        for each in members:
            batch.append(each)
            filled += each.size
            if filled >= _COMMIT_BYTES or each is members[-1]:
                yield batch
                batch, filled = [], 0


def _replacement(
    merger: Merger,
    batch: Sequence[Bin],
    staged: Sequence[StagedFile],
    state: State,
    transaction: Transaction,
) -> Change:
    """Runs under the table's lock, and lists only the one partition."""
    root, folder, planned = merger.root, batch[0].group.folder, merger.plan.target.state.definition
    now = state.definition
    if now != planned and not (now and planned and appending.still_reads(now, planned)):
        raise ColstoreError(f"{root}: another writer changed the table's definition; run it again")
    prefix = folder and f"{folder}/"
    entries = [entry._replace(path=prefix + entry.path) for entry in list_entries(root / folder)]
    read = {f.path: (f.size, f.modified) for each in batch for f in each.files}
    overwriting.check_unchanged([e for e in entries if e.path in read], [], None, read)
    removals = overwriting.with_companions(read, entries)
    staying = {entry.path for entry in visible_files(entries)} - read.keys()
    additions = merger.plan.naming(transaction).additions(staged, state.commit[0], staying)
    inherit_access(root, additions, sorted(read))
    return Change(now, additions, removals, state.is_owned)

"""External merge sort: a stable sort of any number of rows in bounded memory.

Rows that do not fit go to disk as sorted runs of small blocks. To merge, blocks are read in the
order of their first rows: everything before the first row of the next unread block is final.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.rows import slices, take_rows
from colstore.arrow.vectors import (
    array_of,
    values_of,
)
from colstore.sort.order import SortKey, row_order
from colstore.sort.spill import Spill, SpillExtent
from colstore.threads import SERIAL, Workers

Keys: TypeAlias = Sequence[SortKey]
Folder: TypeAlias = str | os.PathLike[str] | None

_MOST_RUNS = 64
# A run is reordered by copying, which 32-bit offsets must reach, and within a second or so.
_LARGEST_RUN_BYTES = 512 << 20
_LEAST_BLOCK_BYTES = 16 << 10


def sort_table(table: pa.Table, keys: Keys, workers: Workers = SERIAL) -> pa.Table:
    """Sort in memory."""
    return take_rows(table, row_order(table, keys), workers)


def sort_tables(
    tables: Iterable[pa.Table],
    keys: Keys,
    memory_limit: int,
    scratch_dir: Folder = None,
    workers: Workers = SERIAL,
    on_spill: Callable[[int], object] | None = None,
) -> Iterator[pa.Table]:
    """The tables' rows in order. `on_spill` is told of the bytes that go to disk."""
    with closing(Sorter(keys, memory_limit, scratch_dir, workers, on_spill)) as sorter:
        for table in tables:
            sorter.add(table)
        yield from sorter.sorted()


class _Run(NamedTuple):
    blocks: list[SpillExtent]
    firsts: pa.Table
    """The key columns of each block's first row."""


class Sorter:
    """`add` rows, take them `sorted`, and `close` it."""

    def __init__(
        self,
        keys: Keys,
        memory_limit: int,
        scratch_dir: Folder,
        workers: Workers,
        on_spill: Callable[[int], object] | None = None,
    ) -> None:
        self._keys, self._folder, self._workers, self._on_spill = (
            keys,
            scratch_dir,
            workers,
            on_spill,
        )
        self._names = list(dict.fromkeys(name for name, _, _ in keys))
        # The rows, their sorted copy, and the keys' codes.
        self._run_bytes = max(min(memory_limit // 3, _LARGEST_RUN_BYTES), _LEAST_BLOCK_BYTES)
        self._block_bytes = max(self._run_bytes // (2 * _MOST_RUNS), _LEAST_BLOCK_BYTES)
        self._pending: list[pa.Table] = []
        self._pending_bytes = 0
        self._runs: list[_Run] = []
        self._spill: Spill | None = None

    def add(self, table: pa.Table) -> None:
        for part in slices(table, self._run_bytes // 4) if table.num_rows else ():
            if self._pending_bytes >= self._run_bytes:
                self._runs.append(self._store(self._sort_pending()))
            self._pending.append(part)
            self._pending_bytes += part.nbytes

    def sorted(self) -> Iterator[pa.Table]:
        if not self._runs:
            yield from self._sort_pending()
            return
        runs = [*self._runs, self._store(self._sort_pending())]
        while len(runs) > _MOST_RUNS:
            groups = (runs[start : start + _MOST_RUNS] for start in range(0, len(runs), _MOST_RUNS))
            runs = [self._store(self._merge(group)) for group in groups]
        yield from self._merge(runs)

    def close(self) -> None:
        self._pending = []
        if self._spill is not None:
            self._spill.close()

    def _sort_pending(self) -> list[pa.Table]:
        pending, self._pending, self._pending_bytes = self._pending, [], 0
        return [sort_table(pa.concat_tables(pending), self._keys, self._workers)] if pending else []

    def _store(self, tables: Iterable[pa.Table]) -> _Run:
        spill = self._spill = self._spill or Spill(self._folder)
        start, firsts = spill.size, []
        blocks: list[SpillExtent] = []
        for table in tables:
            parts = slices(table, self._block_bytes)
            blocks += map(spill.put, parts)
            starts = np.cumsum([0, *(part.num_rows for part in parts[:-1])])
            firsts.append(take_rows(table.select(self._names), array_of(starts), self._workers))
        if self._on_spill is not None:
            self._on_spill(spill.size - start)
        return _Run(blocks, pa.concat_tables(firsts))

    def _order(self, table: pa.Table, run_numbers: buffers.Vector) -> buffers.Vector:
        """Rows with equal keys go in the order of their runs, which is that of the input."""
        columns = [*(table.column(name) for name, _, _ in self._keys), array_of(run_numbers)]
        keys = [SortKey(str(n), *key[1:]) for n, key in enumerate([*self._keys, SortKey("run")])]
        order = row_order(pa.table(columns, [key[0] for key in keys]), keys)
        return values_of(order, np.int64)

    def _merge(self, runs: list[_Run]) -> Iterator[pa.Table]:
        assert self._spill is not None
        blocks = [block for run in runs for block in run.blocks]
        firsts = pa.concat_tables(run.firsts for run in runs)
        run_of = np.repeat(np.arange(len(runs)), [len(run.blocks) for run in runs])
        schedule = self._order(firsts, run_of)
        held: list[pa.Table] = []
        held_runs = run_of[:0]
        for start in range(0, len(schedule), _MOST_RUNS):
            chosen = schedule[start : start + _MOST_RUNS]
            loaded = [self._spill.get(blocks[number]) for number in chosen]
            table = pa.concat_tables([*held, *loaded])
            lengths = [block.num_rows for block in loaded]
            row_runs = np.concatenate([held_runs, np.repeat(run_of[chosen], lengths)])
            # The next block's first row, if there is one, is sorted in to mark what is final.
            following = schedule[start + _MOST_RUNS :][:1]
            marks = [firsts.slice(number, 1) for number in following]
            order = self._order(
                pa.concat_tables([table.select(self._names), *marks]),
                np.concatenate([row_runs, run_of[following]]),
            )
            cut = int(np.argmax(order)) if marks else len(order)
            held = [take_rows(table, array_of(order[cut + 1 :]), self._workers)]
            held_runs = row_runs[order[cut + 1 :]]
            if cut:
                yield take_rows(table, array_of(order[:cut]), self._workers)

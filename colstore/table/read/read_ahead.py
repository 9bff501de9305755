"""Read-ahead: running a scan's tasks on several threads, in order, within a memory budget."""

import itertools
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import pyarrow as pa

from colstore import limits
from colstore.io import ScanStats
from colstore.table.read.task import ScanTask
from colstore.threads import Workers

# What may be decoded before it is asked for: at first, and at most.
_FIRST_BYTES, _BYTES_PER_THREAD, _MOST_BYTES = 128 << 20, 64 << 20, 512 << 20
_MOST_SHARE_OF_MEMORY = 1 / 8
# A task that is too large to share the budget keeps about one batch ahead.
_STEP_BYTES = 16 << 20
TYPICAL_COMPRESSION_RATIO = 6

Tables = Generator[pa.Table, None, None]


class _Step(NamedTuple):
    """Some decoded batches, and the stream that has more, if any does."""

    batches: list[pa.Table]
    rest: Tables | None


class ReadAhead:
    """As many tasks run ahead of the consumer as are expected to fit in the budget.

    The budget grows only while the consumer mostly waits. For a slower one, such as a writer,
    more rows would only lie in memory.
    """

    def __init__(self, workers: Workers, stats: ScanStats) -> None:
        self._workers, self._stats = workers, stats
        most = min(_MOST_BYTES, int(limits.usable_memory() * _MOST_SHARE_OF_MEMORY))
        self._most = min(_BYTES_PER_THREAD * workers.threads, most)
        self._budget = min(_FIRST_BYTES, self._most)
        self._largest_step: int | None = None
        self._running: set[Tables] = set()

    def tables(self, tasks: Iterable[ScanTask]) -> Tables:
        started, consumed = None, 0.0
        try:
            with closing(self._steps(tasks)) as steps:
                for step in steps:
                    ready = time.perf_counter()
                    started = started or ready
                    if ready - started > 2 * consumed:
                        self._budget = min(self._budget * 3 // 2, self._most)
                    yield from _handed_over(step.batches)
                    consumed += time.perf_counter() - ready
        finally:
            for tables in list(self._running):
                if not tables.gi_running:  # type: ignore[attr-defined]
                    tables.close()

    def _steps(self, tasks: Iterable[ScanTask]) -> Generator[_Step, None, None]:
        begun = self._workers.stream(self._begin, self._groups(tasks), self._most, self._cost)
        with closing(begun):
            for step in begun:
                yield step
                if step.rest is not None:
                    yield from self._finish(step.rest)

    def _groups(self, tasks: Iterable[ScanTask]) -> Iterator[list[ScanTask]]:
        """A file's large tasks run as one, or the next one's first batch would wait throughout."""
        for _, group in itertools.groupby(
            tasks, lambda task: task.files[0] if self._is_large(task) else task
        ):
            yield list(group)

    def _is_large(self, task: ScanTask) -> bool:
        return 2 * _decoded_bytes(task) > self._most

    def _cost(self, group: list[ScanTask]) -> int:
        """Its share of the budget, scaled to the most that the budget may be."""
        # Stored sizes say little of some data, so only two tasks start until one has been seen.
        seen = self._budget // 2 if self._largest_step is None else self._largest_step
        scaled = max(_decoded_bytes(group[0]), seen) * self._most // self._budget
        # A task waits behind each thread, which need not then idle until the consumer wakes.
        return max(scaled, self._most // (2 * self._workers.threads))

    def _begin(self, group: list[ScanTask]) -> _Step:
        self._running.add(tables := self._run(group))
        expected = _decoded_bytes(group[0])
        fits = 2 * expected <= self._budget
        return self._advance(tables, max(expected if fits else 0, _STEP_BYTES))

    def _run(self, group: list[ScanTask]) -> Tables:
        for task in group:
            yield from task.run(self._workers, self._stats)

    def _advance(self, tables: Tables, allowance: int = _STEP_BYTES) -> _Step:
        batches, size = [], 0
        for table in tables:
            batches.append(table)
            size += max(table.get_total_buffer_size(), table.num_rows)
            if size >= allowance:
                break
        self._largest_step = max(self._largest_step or 0, size)
        if size >= allowance:
            return _Step(batches, tables)
        self._running.discard(tables)
        return _Step(batches, None)

    def _finish(self, tables: Tables) -> Iterator[_Step]:
        with closing(self._workers.stream(self._advance, itertools.repeat(tables), 1)) as steps:
            for step in steps:
                yield step
                if step.rest is None:
                    return


def _decoded_bytes(task: ScanTask) -> int:
    """A guess, from the task's stored size and the share of the columns that it reads."""
    share = max(len(task.plan.output), 1) / max(len(task.plan.table), 1)
    return int(task.stored_bytes * share * TYPICAL_COMPRESSION_RATIO)


def _handed_over(batches: list[pa.Table]) -> Iterator[pa.Table]:
    """Each batch, which the list then no longer keeps in memory."""
    batches.reverse()
    while batches:
        yield batches.pop()

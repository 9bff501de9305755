"""One row group: sharing its columns, and the pages of large ones, among threads."""

import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import pyarrow as pa

from colstore.codecs.callbacks import take_failure
from colstore.errors import ColstoreError, LimitError, add_place
from colstore.formats.parquet.write.plan import Plan
from colstore.kernels.common.batches import Batches
from colstore.kernels.parquet_writer.chunks import Chunks
from colstore.kernels.parquet_writer.file import File
from colstore.threads import SERIAL, Workers

Result = TypeVar("Result")

# Less work than this is not worth handing to another thread. A chunk counts for some bytes itself.
_LEAST_TASK_BYTES, _CHUNK_BYTES = 64 << 10, 4 << 10
# A leaf of this size is a task by itself.
_LARGE_BYTES = 2 << 20
_TASKS_PER_THREAD = 8
# One column may take so many times as long as another of the same size.
_COST_SPREAD = 2


class Rows:
    """A table, and about what it takes in plain types."""

    def __init__(self, table: pa.Table, size: int | None = None) -> None:
        self.table, self.count = table, table.num_rows
        self._batches: Batches | None = None
        self.size = sum(self.batches.leaf_sizes) if size is None else size

    @property
    def batches(self) -> Batches:
        if self._batches is None:
            self._batches = Batches(self.table)
        return self._batches


class _Task(NamedTuple):
    leaves: range
    page_workers: Workers | None = None
    """For one large leaf, what encodes its pages."""


class RowGroupWriter:
    """Holds encoded pages until `finish`, which writes each as soon as its turn comes."""

    def __init__(self, plan: Plan, file: File, workers: Workers) -> None:
        self.rows = self.stored_size = 0
        self.chunks = Chunks(plan.leaves, plan.kernel_options)
        self._plan, self._file, self._workers = plan, file, workers
        self._writing = threading.Lock()
        self._next_leaf = 0
        self._finished: dict[int, range] = {}

    def add(self, rows: Rows) -> None:
        batches = self._kernel_batches(rows)
        self._workers.map(partial(self._encode, batches, False), self._tasks(batches.leaf_sizes))
        self.stored_size = self.chunks.stored_size

    def finish(self, last_rows: Rows | None) -> None:
        start = self._file.position
        batches = self._kernel_batches(last_rows) if last_rows else None
        sizes = batches.leaf_sizes if batches else self.chunks.dictionary_sizes
        self._workers.map(partial(self._encode, batches, True), self._tasks(sizes))
        self._write_ready()
        self.stored_size = self._file.position - start

    def _kernel_batches(self, rows: Rows) -> Batches:
        self.rows += rows.count
        table = self._plan.converted(rows.table)
        return rows.batches if table is rows.table else Batches(table)

    def _tasks(self, sizes: Sequence[int]) -> list[_Task]:
        """Runs of neighbouring leaves. One that could leave other threads idle shares its pages."""
        threads, left = self._workers.threads, sum(sizes) + _CHUNK_BYTES * len(sizes)
        if left < (_LARGE_BYTES if threads == 1 else 2 * _LEAST_TASK_BYTES):
            return [_Task(range(len(sizes)))]
        target = max(min(left // (threads * _TASKS_PER_THREAD), _LARGE_BYTES), _LEAST_TASK_BYTES)
        tasks, start, filled = [], 0, 0
        for number, size in enumerate(sizes):
            filled, left = filled + size + _CHUNK_BYTES, left - size - _CHUNK_BYTES
            if size >= _LARGE_BYTES:
                is_late = size * (threads - 1) * _COST_SPREAD > left
                tasks.append(_Task(range(start, number)))
                tasks.append(_Task(range(number, number + 1), self._workers if is_late else SERIAL))
            elif filled >= target or number == len(sizes) - 1:
                tasks.append(_Task(range(start, number + 1)))
            else:
                continue
            start, filled = number + 1, 0
        return [task for task in tasks if task.leaves]

    def _encode(self, batches: Batches | None, is_last: bool, task: _Task) -> None:
        share = partial(self._encode_pages, task, is_last) if task.page_workers else None
        try:
            _explaining_codec(self.chunks.encode, batches, task.leaves, is_last, share)
        except ColstoreError as error:
            if (leaf := vars(error).pop("leaf", None)) is not None:
                add_place(error, f"column {self._plan.leaf_owners[leaf]!r}")
            raise
        if is_last:
            self._finished[task.leaves.start] = task.leaves
            self._write_ready()

    def _encode_pages(
        self, task: _Task, is_last: bool, encode: Callable[[range], range], parts: Iterable[range]
    ) -> None:
        workers, encode = task.page_workers or SERIAL, partial(_explaining_codec, encode)
        if is_last:
            workers.feed(encode, parts, partial(self._write_ready, task.leaves.start))
        else:
            workers.map(encode, parts)

    def _write_ready(self, leaf: int | None = None, pages: range = range(0)) -> None:
        """Write the chunks whose turn it is, and then an unfinished leaf's pages up to `pages`.

        If another thread is writing, they are left for a later call.
        """
        if not self._writing.acquire(blocking=False):
            return
        while (leaves := self._finished.pop(self._next_leaf, None)) is not None:
            self._file.add_chunks(self.chunks, leaves)
            self._next_leaf = leaves.stop
        if leaf == self._next_leaf:
            self._file.add_first_pages(self.chunks, self._next_leaf, pages.stop)
        # After a failure it stays locked, so that nothing more is written.
        self._writing.release()


def _explaining_codec(encode: Callable[..., Result], *arguments: object) -> Result:
    """Only the thread that called a codec written in Python can learn why it failed."""
    try:
        return encode(*arguments)
    except LimitError as error:
        if reason := take_failure():
            error.args = (f"{error}: {reason}",)
        raise

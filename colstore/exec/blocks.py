"""Shuffle blocks: rows for another task, in memory while they fit and spilled beyond that.

A task's output is a few runs, each with its rows grouped by partition. In memory and uncompressed,
a run is just a batch. Otherwise each partition is one Arrow IPC stream, compressed as a whole,
and all of the task's runs that are not in memory share one file.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, cast

import numpy as np
import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.sizes import batch_size
from colstore.codecs import Compression
from colstore.errors import CorruptFileError, located
from colstore.exec import batches
from colstore.exec.batches import BATCH_ROWS, SMALL_DICTIONARY
from colstore.exec.keys import group_rows
from colstore.exec.task import Task
from colstore.io import Location, Source, files
from colstore.plan.physical.handles import BlockHandle
from colstore.plan.physical.stages import Rows
from colstore.threads import Workers

Router: TypeAlias = Callable[[pa.RecordBatch], Vector]
"""Gives each row's partition."""

_REMOTE_REQUESTS = 8
_ROWS_PER_ENTRY = 64
_BUFFER_BYTES = 32 << 10
_RUN_ROWS = 1 << 24
_RUN_BYTES = 256 << 20


@dataclass(frozen=True, eq=False)
class _Segments:
    """Where a stored run's partitions are."""

    place: Location | pa.Buffer
    offsets: Vector
    lengths: Vector
    """Of each partition before compression."""
    compression: Compression | None

    def read(self, counts: Vector) -> Iterator[pa.RecordBatch]:
        start, stop = int(self.offsets[0]), int(self.offsets[-1])
        if isinstance(self.place, Location):
            with located(str(self.place)), Source(self.place) as source:
                data = source.read(start, stop - start)
        else:
            data = buffers.view(self.place)[start:stop]
        edges = (self.offsets - start).tolist()
        for number in np.flatnonzero(counts).tolist():
            message = data[edges[number] : edges[number + 1]]
            if self.compression:
                packed, message = message, buffers.empty(int(self.lengths[number]))
                if self.compression.decompress_into(packed, message) != len(message):
                    raise CorruptFileError(f"{self.compression} gave back less than it compressed")
            yield pa.ipc.open_stream(pa.py_buffer(message)).read_next_batch()


@dataclass(frozen=True, eq=False)
class Block(BlockHandle):
    """A run, or some adjacent partitions of one."""

    data: pa.RecordBatch | _Segments
    starts: Vector
    """The row at which each partition starts, and the end."""
    row_bytes: float
    owner: object = None
    """The whole run, whose memory this keeps in use."""

    @staticmethod
    def of(batch: pa.RecordBatch) -> "Block":
        return Block(batch, np.array([0, len(batch)]), batch_size(batch) / len(batch))

    @property
    def rows(self) -> int:
        return int(self.starts[-1] - self.starts[0])

    @property
    def size(self) -> int:
        return round(self.rows * self.row_bytes)

    def part(self, start: int, stop: int) -> "Block":
        """The partitions from `start` to before `stop`."""
        data = self.data
        if isinstance(data, _Segments):
            data = replace(
                data, offsets=data.offsets[start : stop + 1], lengths=data.lengths[start:stop]
            )
        return Block(data, self.starts[start : stop + 1], self.row_bytes, self)

    def batches(self) -> Iterator[pa.RecordBatch]:
        if isinstance(self.data, _Segments):
            return self.data.read(np.diff(self.starts))
        return iter([self.data.slice(int(self.starts[0]), self.rows)])


def held_by(rows: Rows) -> tuple[Block, ...]:
    return cast(tuple[Block, ...], rows.blocks)


def partition(runs: Sequence[Block], start: int, stop: int) -> list[Block]:
    """What the runs hold of some adjacent partitions."""
    return [run.part(start, stop) for run in runs if run.starts[stop] > run.starts[start]]


def read(blocks: Sequence[Block], task: Task) -> Iterator[pa.RecordBatch]:
    """The blocks' rows in order, in batches of a good size."""
    loaded: Iterable[Iterable[pa.RecordBatch]] = map(Block.batches, blocks)
    if task.shared and not task.shared.is_local and blocks:
        # A store answers slowly, so several requests are under way at once.
        ahead = min(_REMOTE_REQUESTS, task.batch_bytes // max(1, *(b.size for b in blocks)) + 1)
        loaded = Workers(_REMOTE_REQUESTS).stream(lambda b: list(b.batches()), blocks, ahead)

    def slices() -> Iterator[tuple[pa.RecordBatch, int]]:
        for block, given in zip(blocks, loaded, strict=True):
            step = max(1, min(BATCH_ROWS, int(task.batch_bytes / max(block.row_bytes, 1))))
            for batch in given:
                for start in range(0, len(batch), step):
                    task.check()
                    part = batch if len(batch) <= step else batch[start : start + step]
                    yield part, int(len(part) * block.row_bytes)

    return (batch for batch, _ in batches.coalesce(slices(), BATCH_ROWS, task.batch_bytes))


class Output:
    """Takes rows until `write` returns their runs. It counts `rows`, their decoded `size`, and
    their `stored` size, which is the same unless they are compressed."""

    def __init__(
        self,
        task: Task,
        partitions: int = 1,
        router: Router | None = None,
        compression: Compression | None = None,
        shared: Location | None = None,
    ) -> None:
        """With a `shared` folder, all goes to a file there."""
        self._task, self._partitions, self._router = task, partitions, router
        self._compression, self._shared = compression, shared
        self._file: tuple[Location, Any] | None = None
        self._closing = ExitStack()
        self.rows = self.size = self.stored = 0

    def write(self, given: Iterable[pa.RecordBatch], *, spills: bool = False) -> list[Block]:
        """`spills` sends all to a scratch file, even if memory has room."""
        task, runs = self._task, []
        pending = batches.coalesce(self._measured(given), BATCH_ROWS, task.batch_bytes)
        to_file = spills or self._shared is not None
        if not to_file and not self._compression:
            for batch, size in pending:
                if not task.resources.has_room(size):
                    pending = itertools.chain([(batch, size)], pending)
                    break
                runs.append(Block(*self._grouped(batch), size / len(batch)))
                task.resources.hold(runs[-1], size)
        run_bytes = min(max(task.budget // 4, task.batch_bytes), _RUN_BYTES)
        with self._closing:
            for batch, size in batches.coalesce(pending, _RUN_ROWS, run_bytes):
                runs.append(self._store(batch, size, to_file))
        if not self._compression:
            self.stored = self.size
        return runs

    def _measured(self, given: Iterable[pa.RecordBatch]) -> Iterator[tuple[pa.RecordBatch, int]]:
        for batch in given:
            if len(batch):
                batch = batches.decode(batch, keep=SMALL_DICTIONARY)
                size = batch_size(batch)
                self.rows += len(batch)
                self.size += size
                yield batch, size

    def _grouped(self, batch: pa.RecordBatch) -> tuple[pa.RecordBatch, Vector]:
        if self._partitions == 1 or self._router is None:
            return batch, np.array([0, len(batch)])
        starts, rows = group_rows(self._router(batch), self._partitions)
        return batches.take(batch, rows), starts

    def _store(self, batch: pa.RecordBatch, size: int, to_file: bool) -> Block:
        # Each partition has its own copy of a dictionary.
        batch = batches.decode(batch, keep=len(batch) // (_ROWS_PER_ENTRY * self._partitions))
        batch, starts = self._grouped(batch)
        to_file = to_file or not self._task.resources.has_room(size)
        file, sink = self._open_file() if to_file else (None, pa.BufferOutputStream())
        offsets, lengths = [sink.tell()], []
        for start, stop in itertools.pairwise(starts.tolist()):
            self._task.check()
            with files.naming(file):
                lengths.append(self._put(batch[start:stop], sink) if stop > start else 0)
            offsets.append(sink.tell())
        written = offsets[-1] - offsets[0]
        self.stored += written
        place = file or sink.getvalue()
        segments = _Segments(place, np.array(offsets), np.array(lengths), self._compression)
        run = Block(segments, starts, size / len(batch))
        if not to_file:
            self._task.resources.hold(run, written)
        elif self._shared is None:
            self._task.counters["spilled_bytes"] += written
        return run

    def _put(self, batch: pa.RecordBatch, sink: Any) -> int:
        """Write one partition, and return its length before compression."""
        stream = pa.BufferOutputStream() if self._compression else sink
        start = stream.tell()
        with pa.RecordBatchStreamWriter(stream, batch.schema) as writer:
            writer.write_batch(batch)
        length: int = stream.tell() - start
        if self._compression:
            sink.write(self._compression.compress(buffers.view(stream.getvalue())))
        return length

    def _open_file(self) -> tuple[Location, Any]:
        if self._file is None:
            file = self._task.new_file(self._shared)
            self._file = file, self._closing.enter_context(open_scratch_file(file))
            self._task.counters["spills"] += self._shared is None
        return self._file


def open_scratch_file(file: Location) -> Any:
    """A new file that need not outlast a power cut, so is never synced."""
    with files.naming(file):
        if file.is_local:
            return pa.BufferedOutputStream(pa.OSFile(file.path, "wb"), _BUFFER_BYTES)
        return file.filesystem.open_output_stream(file.path, compression=None)


def remove(runs: Iterable[Block]) -> None:
    """Delete the files of runs that nothing will read again. A store's go with their folder."""
    places = (run.data.place for run in runs if isinstance(run.data, _Segments))
    for place in {place for place in places if isinstance(place, Location) and place.is_local}:
        files.remove_file(place)

"""A stage's map and reduce tasks, as plain data that any thread or process can run."""

import math
import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from colstore.arrow.buffers import Vector
from colstore.arrow.gather import decode_column
from colstore.codecs import Compression
from colstore.exec import batches, blocks, operators
from colstore.exec.blocks import Block, Output
from colstore.exec.shuffle import merge_partitions, router_of, without_null_keys
from colstore.exec.splits import Split
from colstore.exec.task import Task
from colstore.plan.physical.explain import REDUCE, Step
from colstore.plan.physical.operators import Operator
from colstore.plan.physical.stage_builder import CACHED_BYTES
from colstore.plan.physical.stages import Shuffle, Sink
from colstore.types.conversion import convert_column


@dataclass
class Outcome:
    """All that comes back from a task. On a cluster, its blocks only say where the rows are."""

    counters: Counter[str]
    blocks: list[Block] = field(default_factory=list)
    tag: int = 0
    manifest: Any = None
    """The files that it staged for a table."""
    rows: Counter[Step] = field(default_factory=Counter)
    seconds: dict[Step, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Pipeline:
    operators: tuple[Operator, ...]
    shuffle: Shuffle | None = None


@dataclass(frozen=True, eq=False)
class MapInputs:
    pipelines: Sequence[Pipeline]
    splits: Sequence[tuple[int, Split]]
    """For each task, its pipeline's number and what it reads."""

    def start(self, task: Task) -> tuple[Step, Iterable[pa.RecordBatch], Pipeline]:
        """The task's first step, that step's rows, and the rest of its pipeline."""
        number, split = self.splits[task.number]
        task.bucket = split.bucket
        return (number, 0), split.read(task), self.pipelines[number]


@dataclass(frozen=True, eq=False)
class ReduceInputs:
    operators: tuple[Operator, ...]
    runs_by_tag: Sequence[Sequence[Block]]
    ranges: Sequence[tuple[int, int]]
    """For each task, its partitions."""
    sizes: Vector
    """Each partition's bytes."""

    def start(self, task: Task) -> tuple[Step, Iterable[pa.RecordBatch], Pipeline]:
        if not self.operators:
            given = blocks.partition(self.runs_by_tag[0], *self.ranges[task.number])
            return (REDUCE, 0), blocks.read(given, task), Pipeline(())
        return (REDUCE, 1), self._reduce(task), Pipeline(self.operators[1:])

    def _reduce(self, task: Task) -> Iterator[pa.RecordBatch]:
        """Partitions share no keys, so a few at a time keep the hash table in cache."""
        first, stop = self.ranges[task.number]
        is_remote = task.shared is not None and not task.shared.is_local
        target = math.inf if is_remote else CACHED_BYTES
        for low, high in merge_partitions(self.sizes[first:stop], target):
            given = [blocks.partition(runs, first + low, first + high) for runs in self.runs_by_tag]
            yield from operators.reduce(self.operators[0], given, task)


@dataclass(frozen=True, eq=False)
class Work:
    """One phase of a stage. With this, a task needs only its number."""

    name: str
    inputs: MapInputs | ReduceInputs
    sink: Sink
    schema: pa.Schema
    """Of the query's result."""
    writer: Any
    """The TableWrite's task, if the sink is a table."""
    partitions: int = 1
    compression: Compression | None = None
    """Of the shuffle."""
    is_streamed: bool = False
    """Whether the result is handed over in parts, and so is held to the memory limit."""

    def run(self, task: Task) -> Outcome:
        task.check()
        outcome = Outcome(task.counters)
        (number, place), first, pipeline = self.inputs.start(task)
        # Closing each step at once releases files and memory even while an error is still held.
        with ExitStack() as steps:
            stream = steps.enter_context(closing(_metered(first, (number, place), outcome)))
            for later, operator in enumerate(pipeline.operators, place + 1):
                made = operators.run(operator, stream, task)
                stream = steps.enter_context(closing(_metered(made, (number, later), outcome)))
            if pipeline.shuffle:
                self._shuffle(stream, pipeline.shuffle, task, outcome)
            else:
                self._drain(stream, task, outcome)
        return outcome

    def _shuffle(
        self, given: Iterable[pa.RecordBatch], shuffle: Shuffle, task: Task, outcome: Outcome
    ) -> None:
        router = router_of(shuffle, self.partitions, task)
        output = Output(task, self.partitions, router, self.compression, task.shared)
        outcome.blocks, outcome.tag = output.write(without_null_keys(given, shuffle)), shuffle.tag
        task.counters.update(
            map_output_records=output.rows,
            map_output_bytes=output.size,
            shuffle_bytes=output.stored,
        )

    def _drain(self, given: Iterable[pa.RecordBatch], task: Task, outcome: Outcome) -> None:
        if self.sink.kind == "table":
            tables = (as_table([batch], self.schema) for batch in given)
            outcome.manifest = self.writer.write(task.attempt, tables, task.workers, task.budget)
        elif self.sink.kind == "result" and task.shared is None and not self.is_streamed:
            outcome.blocks = [Block.of(batches.decode(batch)) for batch in given]
        else:
            output = Output(task, compression=self.sink.compression, shared=task.shared)
            outcome.blocks = output.write(given)
            if self.sink.kind == "intermediate":
                task.counters.update(
                    intermediate_bytes=output.stored, intermediate_raw_bytes=output.size
                )


def _metered(
    given: Iterable[pa.RecordBatch], step: Step, outcome: Outcome
) -> Generator[pa.RecordBatch, None, None]:
    """Count a step's rows, and the time spent in it and in the steps before it."""
    made: Iterator[pa.RecordBatch] = iter(given)
    outcome.seconds[step] = 0.0
    try:
        while True:
            started = time.perf_counter()
            batch = next(made, None)
            outcome.seconds[step] += time.perf_counter() - started
            if batch is None:
                return
            outcome.rows[step] += len(batch)
            yield batch
    finally:
        if isinstance(made, Generator):
            made.close()


def as_table(given: Sequence[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    """The batches' columns, by position, under the schema's names and in its very types."""
    if not len(schema):
        return pa.Table.from_batches([batches.make([], [], sum(map(len, given)))])
    columns = []
    for place, wanted in enumerate(schema):
        chunks: list[pa.Array] = []
        for batch in given:
            converted = convert_column(decode_column(batch.column(place)), wanted.type)
            chunks += converted.chunks if isinstance(converted, pa.ChunkedArray) else [converted]
        columns.append(pa.chunked_array(chunks, wanted.type))
    return pa.Table.from_arrays(columns, schema=schema)

"""The driver: it runs each stage as soon as it is planned, and alone commits what is written."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from colstore.arrow.vectors import numbers_of
from colstore.exec import blocks
from colstore.exec.batches import MOST_TABLE_BYTES
from colstore.exec.join_table import SharedTable, table_bytes
from colstore.exec.keys import KeySet
from colstore.exec.report import Execution, StageReport, totals
from colstore.exec.runner import Runner, ThreadRunner
from colstore.exec.shuffle import merge_partitions
from colstore.exec.splits import SPLITS_PER_SLOT, Split, combine, splits_of
from colstore.exec.task import Resources, Task
from colstore.exec.work import MapInputs, Outcome, Pipeline, ReduceInputs, Work, as_table
from colstore.io import Location, ScanStats, locate
from colstore.plan.logical import Plan, Scan
from colstore.plan.physical.explain import describe, notices
from colstore.plan.physical.operators import JoinInput
from colstore.plan.physical.planner import PhysicalPlanner
from colstore.plan.physical.stages import MapInput, Reduce, Rows, Stage, TableScan
from colstore.plan.rules.sharing import all_nodes
from colstore.plan.settings import Settings
from colstore.table.write.job import TableWrite
from colstore.table.write.output import is_folder_target
from colstore.table.write.output import write as write_rows
from colstore.table.write.spec import WriteSpec
from colstore.threads import SERIAL, Workers

Progress: TypeAlias = Callable[[str, int, int], object]
"""Takes a label, and how many of its tasks are done out of how many."""
Receiver: TypeAlias = Callable[[pa.Table], object]

# The least and most input for a task that writes a table, since each makes files of its own.
_WRITER_BYTES = 32 << 20, 256 << 20
# Every reducer reads from every map task, so tasks grow rather than get many more than this.
_MOST_MAP_TASKS = 1024


@dataclass(frozen=True)
class Query:
    """An optimised plan, and the table that takes its rows, whose columns are the plan's."""

    plan: Plan
    target: tuple[Location, WriteSpec] | None = None
    before_commit: Callable[[set[str]], None] = lambda _: None
    """Takes the partitions that got files, and may raise."""


def execute(
    queries: Sequence[Query],
    settings: Settings,
    *,
    client: Any = None,
    scratch: Location | None = None,
    progress: Progress | None = None,
    receive: Receiver | None = None,
) -> Execution:
    """Run a statement's queries, on threads or on a Dask client's cluster.

    No table is committed until all have run, so each reads the tables as they were. Scratch files
    go in a new folder inside hive.exec.scratchdir, or else inside `scratch`; it is gone on return.
    With `receive`, the rows of a query with no target go there a batch at a time, and are not kept.
    """
    if settings["hive.exec.scratchdir"]:
        scratch = locate(settings["hive.exec.scratchdir"])
    threads = settings.threads
    parent = scratch.path if scratch is not None and scratch.is_local else None
    resources = Resources(settings, settings.memory_limit, threads, parent)
    with ExitStack() as cleanup:
        cleanup.callback(resources.close)
        writes = [_begin_write(query, threads, cleanup) for query in queries]
        plans = [query.plan for query in queries]
        runner: Runner = ThreadRunner(resources)
        if client is not None:
            from colstore.exec.cluster import ClusterRunner

            runner = ClusterRunner(client, settings, scratch, _needed_by_workers(plans, writes))
        driver = _Driver(runner, resources, progress, receive)
        planner = PhysicalPlanner(plans, settings, driver)
        table, written, staged = pa.table({}), [], []
        with closing(runner):
            for query, write in zip(queries, writes, strict=True):
                plan, target = query.plan, query.target
                driver.begin(plan.schema, write and write.task)
                into = (write.task.root, write.task.definition) if write else None
                rows = planner.run(plan, into)
                made = (batch for block in blocks.held_by(rows) for batch in block.batches())
                if write is not None:
                    query.before_commit({f.group.folder for m in driver.manifests for f in m.files})
                    staged.append((write, driver.manifests))
                elif target is None and receive is not None:
                    for batch in made:
                        receive(as_table([batch], plan.schema))
                    table = plan.schema.empty_table()
                elif target is not None:
                    tables = (as_table([batch], plan.schema) for batch in made)
                    limit = settings.memory_limit
                    written.append(
                        write_rows(tables, plan.schema, *target, Workers(threads), limit)
                    )
                else:
                    table = as_table(list(made), plan.schema)
        written += [write.commit(manifests) for write, manifests in staged]
    output_bytes = sum(each.stored_bytes for each in written) if written else rows.size
    driver.stages[-1].counters["output_bytes"] = output_bytes
    return Execution(table, written, driver.stages, driver.reports, notices(settings))


def _begin_write(query: Query, threads: int, cleanup: ExitStack) -> TableWrite | None:
    if query.target is None or not is_folder_target(*query.target):
        return None
    write = TableWrite(query.target[0], query.plan.schema, query.target[1], threads)
    cleanup.callback(write.abort)
    return write


def _needed_by_workers(plans: list[Plan], writes: list[TableWrite | None]) -> list[Location]:
    """A file of each table, and the folders that new files go to, if they can be seen."""
    scans = [node for node in all_nodes(*plans) if isinstance(node, Scan)]
    firsts = [file for scan in scans for file in scan.dataset.files[:1] if file.staged is None]
    needed = [file.location for file in firsts if isinstance(file.location, Location)]
    return needed + [w.task.staging for w in writes if w and w.task.staging.is_local]


class _Driver:
    """The planner's backend."""

    runs = True

    def __init__(
        self,
        runner: Runner,
        resources: Resources,
        progress: Progress | None,
        receive: Receiver | None,
    ) -> None:
        self._runner, self._resources = runner, resources
        self._progress, self._receive = progress, receive
        self._task = Task("driver", 0, resources, SERIAL)
        self._uncounted: Counter[str] = self._task.counters
        """Counts that the next stage will take."""
        self._tables: WeakKeyDictionary[SharedTable, int] = WeakKeyDictionary()
        """The map joins' tables that are still in use, with their bytes."""
        self.slots = runner.slots
        self.stages: list[StageReport] = []
        self.reports: list[StageReport] = []

    def begin(self, schema: pa.Schema, writer: Any) -> None:
        """Start on a query with these columns, and its TableWrite's task if it has one."""
        self._schema, self._writer = schema, writer
        self.manifests: list[Any] = []

    def run(self, stage: Stage, expected: Rows) -> Rows:
        started, report = time.perf_counter(), StageReport(stage.name)
        outcomes = self._map(stage, report)
        if stage.reduce:
            outcomes = self._reduce(stage, stage.reduce, outcomes, report)
        report.lines = list(describe(stage, len(report.reducer_rows)))
        report.seconds = time.perf_counter() - started
        self.reports.append(report)
        if stage.sink.kind == "local":
            self._uncounted.update(report.counters)
            self._uncounted["map_tasks"] = 0
        else:
            report.counters = totals([report.counters, self._uncounted])
            self._uncounted.clear()
            self.stages.append(report)
        self.manifests += [each.manifest for each in outcomes if each.manifest is not None]
        made = tuple(block for outcome in outcomes for block in outcome.blocks)
        return Rows(stage.name, sum(b.rows for b in made), sum(b.size for b in made), made)

    def _work(self, stage: Stage, phase: str, inputs: MapInputs | ReduceInputs) -> Work:
        name, is_streamed = f"{stage.name}-{phase}", self._receive is not None
        return Work(name, inputs, stage.sink, self._schema, self._writer, is_streamed=is_streamed)

    @property
    def _split_bytes(self) -> int:
        return int(self._resources.settings["mapreduce.input.fileinputformat.split.maxsize"])

    def _splits(self, stage: Stage, given: MapInput, stats: ScanStats) -> list[Split]:
        largest = self._split_bytes
        batch_bytes = 0 if stage.sink.enough_rows else self._task.batch_bytes
        found = splits_of(given.source, stats, self.slots, largest, batch_bytes)
        total = sum(split.size for split in found)
        if stage.sink.kind == "result" and self._receive and not stage.reduce:
            return found
        if stage.sink.kind == "table" and not stage.reduce:
            share = min(max(total // self.slots, _WRITER_BYTES[0]), _WRITER_BYTES[1])
            return combine(found, lambda _: stage.sink.task_bytes or share)
        if len(found) <= SPLITS_PER_SLOT * self.slots or stage.sink.enough_rows or not largest:
            return found
        largest = max(largest, total // max(_MOST_MAP_TASKS, 4 * self.slots))
        # Tasks get smaller towards the end, so that all slots finish together.
        return combine(found, lambda left: min(largest, left / (2 * self.slots)))

    def _map(self, stage: Stage, report: StageReport) -> list[Outcome]:
        stats = ScanStats()
        splits = [
            (number, split)
            for number, given in enumerate(stage.inputs)
            for split in self._splits(stage, given, stats)
        ]
        pipelines = [Pipeline(given.operators, given.shuffle) for given in stage.inputs]
        work = self._work(stage, "map", MapInputs(pipelines, splits))
        if reduce := stage.reduce:
            work = replace(work, partitions=reduce.partitions, compression=reduce.compression)
        enough = None if stage.reduce else stage.sink.enough_rows
        if self._receive and stage.sink.kind == "result" and not (stage.reduce or self.reports):
            outcomes = self._stream(work, len(splits), self._receive)
        else:
            outcomes = self._run_tasks(work, range(len(splits)), enough)
        report.counters = {**stats.as_dict(), "map_tasks": len(outcomes)}
        report.add(outcomes)
        return outcomes

    def _stream(self, work: Work, count: int, receive: Receiver) -> list[Outcome]:
        """Hand over a plain scan's rows after each wave of tasks.

        Only there is their order the same if the statement has to start again in another
        timestamp unit. Any other result waits, in scratch files if need be, until it is whole.
        """
        outcomes: list[Outcome] = []
        for first in range(0, count, self.slots):
            wave = self._runner.run(work, range(count)[first : first + self.slots], lambda: None)
            for outcome in wave:
                for batch in blocks.read(outcome.blocks, self._task):
                    receive(as_table([batch], self._schema))
                blocks.remove(outcome.blocks)
                outcome.blocks = []
            outcomes += wave
        return outcomes

    def _reduce(
        self, stage: Stage, reduce: Reduce, mapped: list[Outcome], report: StageReport
    ) -> list[Outcome]:
        runs = [[b for each in mapped if each.tag == tag for b in each.blocks] for tag in (0, 1)]
        rows, sizes = np.zeros(reduce.partitions, np.int64), np.zeros(reduce.partitions)
        for run in itertools.chain(*runs):
            counts = np.diff(run.starts)
            rows += counts
            sizes += counts * max(run.row_bytes, 1)
        ranges = list(itertools.pairwise(range(reduce.partitions + 1)))
        if reduce.merges_partitions:
            ranges = merge_partitions(sizes, self._reducer_bytes(stage, sizes.sum()))
        report.reducer_rows = [int(rows[start:stop].sum()) for start, stop in ranges]
        tasks = [n for n, count in enumerate(report.reducer_rows) if count or len(ranges) == 1]
        tasks.sort(key=report.reducer_rows.__getitem__, reverse=True)
        work = self._work(stage, "reduce", ReduceInputs(reduce.operators, runs, ranges, sizes))
        outcomes = self._run_tasks(work, tasks, None)
        self._runner.discard([*runs[0], *runs[1]])
        report.counters["reduce_tasks"] = len(ranges)
        report.add(outcomes)
        return [outcomes[place] for place in np.argsort(tasks).tolist()]

    def _reducer_bytes(self, stage: Stage, total: float) -> float:
        least = _WRITER_BYTES[0] if stage.sink.kind == "table" else self._runner.reducer_bytes
        wanted = min(least, max(total / self.slots, least / 16))
        most = self._resources.settings["hive.exec.reducers.bytes.per.reducer"]
        return float(min(wanted, most, self._task.budget / 4))

    def _run_tasks(self, work: Work, tasks: Sequence[int], enough: int | None) -> list[Outcome]:
        """With `enough` rows to stop at, tasks run in waves that double in size."""
        finished = itertools.count(1)

        def done() -> None:
            if self._progress:
                self._progress(work.name, next(finished), len(tasks))

        outcomes: list[Outcome] = []
        while len(outcomes) < len(tasks):
            wave = len(tasks) if enough is None else max(len(outcomes), 1)
            outcomes += self._runner.run(work, tasks[len(outcomes) :][:wave], done)
            if enough is not None and sum(b.rows for o in outcomes for b in o.blocks) >= enough:
                break
        return outcomes

    def hash_table(self, rows: Rows, side: JoinInput, room: float) -> SharedTable | None:
        needed = table_bytes(blocks.held_by(rows))
        # While they are joined into one batch, the rows are there twice.
        peak = sum(self._tables.values()) + needed + rows.size
        if needed and (peak > room or needed > MOST_TABLE_BYTES):
            return None
        table = SharedTable(blocks.held_by(rows), side)
        self._tables[table] = needed
        self._resources.hold(table, needed)
        return table

    def runtime_filter(self, rows: Rows, column: str) -> KeySet | None:
        if 8 * rows.rows > self._task.budget:
            return None
        columns = (batch.column(column) for batch in blocks.read(blocks.held_by(rows), self._task))
        return KeySet([numbers_of(each.drop_null()).copy() for each in columns])

    def splits(self, scan: TableScan) -> list[Split]:
        stats = ScanStats()
        found = splits_of(scan, stats, self.slots, self._split_bytes)
        self._uncounted.update(stats.as_dict())
        return found

    def count(self, counter: str, amount: int = 1) -> None:
        self._uncounted[counter] += amount

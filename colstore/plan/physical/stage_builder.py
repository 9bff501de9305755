"""Cuts pipelines of operators into stages, at each shuffle and each materialization.

Execution is adaptive: `StageBuilder.run` runs a stage then and there, in the middle of planning, so
that later choices rest on real sizes. Under EXPLAIN the backend only records the stage.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from colstore.expr.tree import Column
from colstore.expr.walk import substitute
from colstore.plan.logical import Filter, Plan, Project, Scan, Values
from colstore.plan.physical.operators import Operator, Select
from colstore.plan.physical.sizes import Sizes
from colstore.plan.physical.stages import (
    Backend,
    MapInput,
    Reduce,
    Rows,
    Shuffle,
    Sink,
    Source,
    Stage,
)
from colstore.plan.settings import Settings

# A partition of this size has a hash table that stays in cache.
CACHED_BYTES = 2 << 20
# Each partition costs Python the same, so they grow to this size before there are more of them.
_ROOMY_BYTES = 16 << 20
_FEW_PARTITIONS, _MANY_PARTITIONS = 12, 32


@dataclass(frozen=True)
class Shuffled:
    """Map tasks and their shuffle, as the source of reducers."""

    inputs: tuple[MapInput, ...]
    partitions: int
    merges_partitions: bool


@dataclass(frozen=True)
class Branch:
    source: Source | Shuffled
    operators: tuple[Operator, ...] = ()


@dataclass(frozen=True)
class OpenStage:
    """A stage that can still take more operators. Its rows are the union of its branches'."""

    branches: tuple[Branch, ...]
    build_bytes: int = 0
    """The summed sizes of the build sides that its tasks probe."""

    @staticmethod
    def of(source: Source | Shuffled) -> "OpenStage":
        return OpenStage((Branch(source),))

    def then(self, *operators: Operator) -> "OpenStage":
        branches = [
            Branch(each.source, functools.reduce(_appended, operators, each.operators))
            for each in self.branches
        ]
        return replace(self, branches=tuple(branches))

    @property
    def is_one_task(self) -> bool:
        match self.branches:
            case (Branch(Shuffled(partitions=1) | Rows(in_one_task=True)),):
                return True
        return False


def _appended(operators: tuple[Operator, ...], new: Operator) -> tuple[Operator, ...]:
    """A Select that only picks columns is folded into a Select that follows it."""
    match operators[-1:], new:
        case (Select(picked),), Select(outputs) if all(isinstance(e, Column) for _, e in picked):
            folded = tuple((name, substitute(expr, dict(picked))) for name, expr in outputs)
            return (*operators[:-1], Select(folded))
    return (*operators, new)


def unite(stages: Iterable[OpenStage]) -> OpenStage:
    stages = list(stages)
    branches = tuple(branch for stage in stages for branch in stage.branches)
    return OpenStage(branches, sum(stage.build_bytes for stage in stages))


def stored_column(plan: Plan, name: str) -> tuple[Scan, str] | None:
    """The scan and the column in its table, if a column comes from there through maps alone."""
    match plan:
        case Scan():
            return plan, dict(plan.columns)[name]
        case Filter(child):
            return stored_column(child, name)
        case Project(child, outputs) if isinstance(source := dict(outputs)[name], Column):
            return stored_column(child, source.name)
    return None


class StageBuilder:
    """Gives open stages their sinks and shuffles, and has the backend run them."""

    def __init__(self, plans: Sequence[Plan], settings: Settings, backend: Backend) -> None:
        self.settings = settings
        self.backend = backend
        self.sizes = Sizes(*plans)
        self._numbers = {"Stage": 0, "Local": 0}

    def run(self, stage: OpenStage, sink: Sink, plan: Plan | None = None) -> Rows:
        """Run the stage into the sink. `plan` is what gave it, for estimates."""
        groups = [[branch] for branch in stage.branches if isinstance(branch.source, Shuffled)]
        mapped = [branch for branch in stage.branches if not isinstance(branch.source, Shuffled)]
        groups += [mapped] if mapped else []
        rows, size = (self.sizes.rows(plan), self.sizes.bytes(plan)) if plan else (1, 1)
        parts = []
        for branches in groups:
            closed = self._closed(branches, sink)
            expected = Rows(closed.name, math.ceil(rows / len(groups)), int(size / len(groups)))
            parts.append(self.backend.run(closed, expected))
        return Rows(
            ", ".join(part.name for part in parts),
            sum(part.rows for part in parts),
            sum(part.size for part in parts),
            tuple(block for part in parts for block in part.blocks),
        )

    def _closed(self, branches: Sequence[Branch], sink: Sink) -> Stage:
        source, reduce = branches[0].source, None
        if isinstance(source, Shuffled):
            inputs, codec = source.inputs, self.settings.shuffle_compression
            operators = branches[0].operators
            reduce = Reduce(source.partitions, source.merges_partitions, operators, codec)
            sink = self.intermediate() if sink.kind == "local" else sink
        else:
            inputs = tuple(_map_input(branch, None) for branch in branches)
        kind = "Local" if sink.kind == "local" else "Stage"
        self._numbers[kind] += 1
        return Stage(f"{kind}-{self._numbers[kind]}", inputs, reduce, sink)

    def intermediate(self, enough_rows: int | None = None) -> Sink:
        return Sink("intermediate", self.settings.intermediate_compression, enough_rows)

    def in_one_task(self, stage: OpenStage, sink: Sink, plan: Plan | None = None) -> OpenStage:
        """The same rows, in order, in one task."""
        if stage.is_one_task:
            return stage
        return OpenStage.of(replace(self.run(stage, sink, plan), in_one_task=True))

    def map_inputs(
        self, stage: OpenStage, shuffle: Shuffle, plan: Plan | None
    ) -> tuple[MapInput, ...]:
        """The stage as inputs of a shuffle. What reducers give is first written out, as in Hive."""
        reduced = tuple(each for each in stage.branches if isinstance(each.source, Shuffled))
        branches = [each for each in stage.branches if not isinstance(each.source, Shuffled)]
        if reduced:
            branches.insert(0, Branch(self.run(OpenStage(reduced), self.intermediate(), plan)))
        return tuple(_map_input(branch, shuffle) for branch in branches)

    def shuffled(self, inputs: Sequence[MapInput], size: float | None) -> OpenStage:
        """Reducers for about `size` bytes, or a single one for None."""
        asked = self.settings["mapreduce.job.reduces"]
        if size is None or asked > 0:
            return OpenStage.of(Shuffled(tuple(inputs), 1 if size is None else asked, False))
        # Estimates above joins can be far too low, and small partitions are merged anyway.
        size = max(size, sum(_source_bytes(each.source) for each in inputs) / 8)
        most = min(max(size / _ROOMY_BYTES, _FEW_PARTITIONS), _MANY_PARTITIONS)
        for_speed = min(size / CACHED_BYTES, max(most, 2 * self.backend.slots))
        for_size = size / max(1, self.settings["hive.exec.reducers.bytes.per.reducer"])
        partitions = min(max(for_speed, for_size, 1), self.settings["hive.exec.reducers.max"])
        return OpenStage.of(Shuffled(tuple(inputs), math.ceil(partitions), True))

    def reducers_for(self, size: float) -> int:
        """Hive's count, for a shuffle whose reducers the user can see as files and sorted runs."""
        if (asked := self.settings["mapreduce.job.reduces"]) > 0:
            return int(asked)
        needed = math.ceil(size / max(1, self.settings["hive.exec.reducers.bytes.per.reducer"]))
        return int(min(max(needed, 1), self.settings["hive.exec.reducers.max"]))


def _map_input(branch: Branch, shuffle: Shuffle | None) -> MapInput:
    assert not isinstance(branch.source, Shuffled)
    return MapInput(branch.source, branch.operators, shuffle)


def _source_bytes(source: Source) -> int:
    if isinstance(source, Rows):
        return source.size
    return int(source.table.nbytes) if isinstance(source, Values) else source.dataset.stored_bytes

"""EXPLAIN: the stages as text."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from colstore.plan.logical import Plan, Values
from colstore.plan.physical.handles import HashTableHandle, SplitHandle
from colstore.plan.physical.operators import JoinInput, Operator
from colstore.plan.physical.planner import PhysicalPlanner, Target
from colstore.plan.physical.stages import Rows, Stage, TableScan
from colstore.plan.settings import Settings
from colstore.render.terminal import printable

Step: TypeAlias = tuple[int, int]
"""A map input's number, or REDUCE, and a place in its pipeline, where the source is 0."""
REDUCE = -1


class Line(NamedTuple):
    depth: int
    text: str
    step: Step | None = None

    def __str__(self) -> str:
        # Names and literals come from users and files, and must not act on a terminal.
        return "  " * self.depth + printable(self.text)


def explain(queries: Sequence[tuple[Plan, Target | None]], settings: Settings) -> str:
    """The stages that would run, with the reasons for each choice. Only footers are read."""
    backend = _DryRun(settings)
    planner = PhysicalPlanner([plan for plan, _ in queries], settings, backend)
    for plan, target in queries:
        planner.run(plan, target)
    return "\n".join(map(str, [*backend.lines, *notices(settings)]))


def notices(settings: Settings) -> list[Line]:
    return [Line(0, f"Note: {notice}") for notice in settings.notices()]


def describe(stage: Stage, reducers: int | None = None) -> Iterator[Line]:
    """A stage's lines. `reducers` is how many ran, once that is known."""
    yield Line(0, stage.name)
    for number, given in enumerate(stage.inputs):
        source = given.source
        yield Line(1, "Map")
        text = f"Values({source.name})" if isinstance(source, Values) else str(source)
        yield Line(2, text, (number, 0))
        yield from _operators(given.operators, number)
        yield Line(2, str(given.shuffle or stage.sink))
    if reduce := stage.reduce:
        count = reducers or reduce.partitions
        bound = "up to " if reduce.merges_partitions and count > 1 and not reducers else ""
        codec = f", shuffle compressed with {reduce.compression}" if reduce.compression else ""
        yield Line(1, f"Reduce ({bound}{count} reducer{'s' * (count > 1)}{codec})")
        yield from _operators(reduce.operators, REDUCE)
        yield Line(2, str(stage.sink))


def _operators(operators: tuple[Operator, ...], number: int) -> Iterator[Line]:
    for place, operator in enumerate(operators, 1):
        yield Line(2, str(operator), (number, place))
        for reason in operator.why:
            yield Line(3, f"- {reason}")


class _DryRun:
    """A backend that runs nothing, and takes every estimate to be right."""

    runs = False

    def __init__(self, settings: Settings) -> None:
        self.slots: int = settings.threads
        self.lines: list[Line] = []

    def run(self, stage: Stage, expected: Rows) -> Rows:
        self.lines += describe(stage)
        return expected

    def hash_table(self, rows: Rows, side: JoinInput, room: float) -> HashTableHandle:
        return HashTableHandle()

    def runtime_filter(self, rows: Rows, column: str) -> None:
        return None

    def splits(self, scan: TableScan) -> list[SplitHandle]:
        return []

    def count(self, counter: str, amount: int = 1) -> None:
        """Nothing is counted."""

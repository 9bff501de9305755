"""What a query did: its counters, the plan that ran, and EXPLAIN ANALYZE."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from colstore.exec.work import Outcome
from colstore.plan.physical.explain import Line, Step

COUNTERS = (
    "bytes_read",
    "map_output_records",
    "map_output_bytes",
    "shuffle_bytes",
    "intermediate_raw_bytes",
    "intermediate_bytes",
    "spilled_bytes",
    "output_bytes",
    "map_tasks",
    "reduce_tasks",
    "hash_flushes",
    "hash_aborts",
    "spills",
    "map_joins",
    "conditional_tasks",
    "backup_tasks",
    "hash_tables_built",
    "hot_keys",
    "buckets_loaded",
    "key_filtered_rows",
    "join_repasses",
)
"""These are always there. The scans' own counts join them where they are not zero."""

_BAR_WIDTH = 40
_MOST_BARS = 64


def totals(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    summed: Counter[str] = Counter()
    for each in counts:
        summed.update(each)
    return dict.fromkeys(COUNTERS, 0) | {name: count for name, count in summed.items() if count}


@dataclass
class StageReport:
    """One stage as it ran. Its counters include the local tasks that ran just before it."""

    name: str
    counters: dict[str, int] = field(default_factory=dict)
    reducer_rows: list[int] = field(default_factory=list)
    """The rows that each reducer received; empty if the stage has only mappers."""
    seconds: float = 0.0
    lines: list[Line] = field(default_factory=list, repr=False)
    _rows: Counter[Step] = field(default_factory=Counter, repr=False)
    _seconds: dict[Step, float] = field(default_factory=lambda: defaultdict(float), repr=False)

    def add(self, outcomes: Sequence[Outcome]) -> None:
        self.counters = totals([self.counters, *(outcome.counters for outcome in outcomes)])
        for outcome in outcomes:
            self._rows.update(outcome.rows)
            for (number, place), seconds in outcome.seconds.items():
                before = outcome.seconds.get((number, place - 1), 0.0)
                self._seconds[number, place] += seconds - before

    def analysis(self) -> Iterator[Line]:
        yield Line(0, f"{self.name}  [{_milliseconds(self.seconds)}]")
        for line in self.lines[1:]:
            if line.step is not None:
                rows, seconds = self._rows[line.step], self._seconds[line.step]
                line = Line(line.depth, f"{line.text}  [{rows:,} rows, {_milliseconds(seconds)}]")
            yield line
        if counted := [f"{name}={count:,}" for name, count in self.counters.items() if count]:
            yield Line(1, "Counters")
            yield from (
                Line(2, ", ".join(counted[at : at + 3])) for at in range(0, len(counted), 3)
            )
        yield from self._bars()

    def _bars(self) -> Iterator[Line]:
        rows = self.reducer_rows
        if not (busiest := max(rows, default=0)):
            return
        yield Line(
            1, f"Rows per reducer (the busiest has {busiest * len(rows) / sum(rows):.1f}x the mean)"
        )
        shown = sorted(sorted(range(len(rows)), key=lambda number: -rows[number])[:_MOST_BARS])
        for number in shown:
            bar = "█" * -(-_BAR_WIDTH * rows[number] // busiest)
            yield Line(2, f"{number:>4} {bar:<{_BAR_WIDTH}} {rows[number]:,}")
        if len(rows) > len(shown):
            yield Line(2, f"and {len(rows) - len(shown):,} with no more rows than these")


def _milliseconds(seconds: float) -> str:
    return f"{max(seconds, 0) * 1000:,.1f} ms"


@dataclass(frozen=True)
class Execution:
    """A query that has run."""

    table: pa.Table
    """Its rows; none if they went to a target."""
    written: list[Any]
    """The WriteResult of each target."""
    stages: list[StageReport]
    reports: list[StageReport] = field(repr=False)
    """The stages and the local tasks, in the order that they ran."""
    notes: list[Line] = field(repr=False)

    @property
    def counters(self) -> dict[str, int]:
        return totals(stage.counters for stage in self.stages)

    @property
    def plan(self) -> str:
        """The stages that really ran."""
        lines = [line for report in self.reports for line in report.lines]
        return "\n".join(map(str, lines + self.notes))

    def analysis(self) -> str:
        """The plan with rows, times, counters and a bar per reducer. An operator's time is summed
        over its tasks."""
        lines = [line for report in self.reports for line in report.analysis()]
        return "\n".join(map(str, lines + self.notes))

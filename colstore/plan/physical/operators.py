"""The operators of a task, as plain data. `str()` is an operator's line in EXPLAIN.

Columns that the planner adds have names that begin with `#`.
"""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import pyarrow as pa

from colstore.expr.tree import Column, Expr
from colstore.expr.walk import to_sql
from colstore.plan.logical import Frame, JoinKind, WindowCall
from colstore.plan.physical.handles import HashTableHandle, RuntimeFilter, SplitHandle
from colstore.sort.order import SortKey

Side: TypeAlias = Literal["left", "right"]


def listed(names: "tuple[str, ...] | list[str]") -> str:
    return "[" + ", ".join(names) + "]"


def _shown_order(keys: Sequence[SortKey]) -> str:
    return listed([key.column + " DESC" * key.descending for key in keys])


def other(side: Side) -> Side:
    return "left" if side == "right" else "right"


@dataclass(frozen=True)
class Operator:
    why: tuple[str, ...] = field(default=(), kw_only=True)
    """Why this strategy was chosen, and why others were not."""


@dataclass(frozen=True)
class Select(Operator):
    outputs: tuple[tuple[str, Expr], ...]

    def __str__(self) -> str:
        shown = [
            name if expr == Column(name, expr.type) else f"{to_sql(expr)} AS {name}"
            for name, expr in self.outputs
        ]
        return f"Select({', '.join(shown)})"


@dataclass(frozen=True)
class Where(Operator):
    condition: Expr
    keep: tuple[str, ...]

    def __str__(self) -> str:
        return f"Filter({to_sql(self.condition)})"


@dataclass(frozen=True)
class ApplyRuntimeFilters(Operator):
    """Drops probe rows whose key is surely not on a join's build side."""

    filters: tuple[tuple[str, RuntimeFilter], ...]
    """(column, filter) pairs."""

    def __str__(self) -> str:
        return f"RuntimeFilter({', '.join(column for column, _ in self.filters)})"


@dataclass(frozen=True)
class Head(Operator):
    count: int
    offset: int = 0

    def __str__(self) -> str:
        return f"Limit({self.count}{f', offset={self.offset}' if self.offset else ''})"


@dataclass(frozen=True)
class OrderBy(Operator):
    keys: tuple[SortKey, ...]
    count: int | None = None
    """Keep only this many of the first rows."""

    def __str__(self) -> str:
        keys = _shown_order(self.keys)
        return f"Sort(keys={keys})" if self.count is None else f"TopN({self.count}, keys={keys})"


@dataclass(frozen=True)
class OneRow(Operator):
    schema: pa.Schema

    def __str__(self) -> str:
        return "SingleRow()"


class Mode(enum.Enum):
    """Hive's modes: how plain and DISTINCT aggregates take their input, and what comes out."""

    COMPLETE = ("iterate", "iterate", "terminate")
    PARTIAL1 = ("iterate", "iterate", "terminatePartial")
    PARTIAL2 = ("merge", "merge", "terminatePartial")
    PARTIALS = ("merge", "iterate", "terminatePartial")
    FINAL = ("merge", "merge", "terminate")
    HASH = ("iterate", "pass on", "terminatePartial")
    MERGEPARTIAL = ("merge", "iterate", "terminate")

    @property
    def merges_plain(self) -> bool:
        return str(self.value[0]) == "merge"

    @property
    def merges_distinct(self) -> bool:
        return str(self.value[1]) == "merge"

    @property
    def terminates(self) -> bool:
        return self.value[2] == "terminate"


@dataclass(frozen=True)
class State:
    """Something accumulated per group. Aggregates share them: sum(x) and avg(x) have one sum."""

    kind: Literal["count", "sum", "min", "max", "moments", "comoments", "list", "histogram"]
    args: tuple[str, ...]
    type: pa.DataType
    """The type of the first argument."""
    distinct: bool


@dataclass(frozen=True)
class Result:
    """An aggregate, and the numbers of the states that it is computed from."""

    name: str
    function: str
    type: pa.DataType
    states: tuple[int, ...]
    text: str
    fractions: tuple[float, ...] = ()


@dataclass(frozen=True)
class Grouping:
    """A GROUP BY over columns.

    Between tasks, each row becomes one row per DISTINCT, tagged with that DISTINCT's number and
    holding the keys and its arguments. Tag 0 also carries the plain aggregates.
    """

    keys: tuple[str, ...]
    states: tuple[State, ...]
    results: tuple[Result, ...]

    @property
    def distincts(self) -> tuple[tuple[str, ...], ...]:
        return tuple(dict.fromkeys(state.args for state in self.states if state.distinct))

    @property
    def keys_by_tag(self) -> tuple[tuple[str, ...], ...]:
        """The keys together with each DISTINCT's arguments."""
        return tuple(tuple(dict.fromkeys(self.keys + args)) for args in self.distincts or [()])


@dataclass(frozen=True)
class Expand(Operator):
    """Makes a Grouping's tagged rows without aggregating."""

    grouping: Grouping

    def __str__(self) -> str:
        return f"Expand({', '.join(map(listed, self.grouping.distincts))})"


@dataclass(frozen=True)
class GroupBy(Operator):
    mode: Mode
    grouping: Grouping

    def __str__(self) -> str:
        aggregates = listed([result.text for result in self.grouping.results])
        keys = listed(self.grouping.keys)
        return f"GroupBy(mode={self.mode.name}) keys={keys} aggregates={aggregates}"


@dataclass(frozen=True)
class Analytic:
    """One window function. For an aggregate, `grouping` has its states."""

    name: str
    call: WindowCall
    grouping: Grouping | None

    def __str__(self) -> str:
        call = self.call
        args = ", ".join([*(arg.name for arg in call.args), *map(str, call.constants)])
        return f"{call.function}({args}){_shown_frame(call.frame)} AS {self.name}"


def _shown_frame(frame: Frame | None) -> str:
    def edge(at: int | Column | None, side: str) -> str:
        if at is None or isinstance(at, Column):
            return at.name if at else f"UNBOUNDED {side}"
        return f"{abs(at)} {'PRECEDING' if at < 0 else 'FOLLOWING'}" if at else "CURRENT ROW"

    if frame is None:
        return ""
    return f" {frame.unit} {edge(frame.start, 'PRECEDING')} TO {edge(frame.end, 'FOLLOWING')}"


@dataclass(frozen=True)
class Window(Operator):
    """Takes rows with each partition's together and in order."""

    keys: tuple[str, ...]
    order: tuple[SortKey, ...]
    functions: tuple[Analytic, ...]

    def __str__(self) -> str:
        functions = ", ".join(map(str, self.functions))
        return f"Window({functions}) partition={listed(self.keys)} order={_shown_order(self.order)}"


@dataclass(frozen=True)
class Generate(Operator):
    """A row for each item of a column of arrays or maps, with the columns to `keep`."""

    collection: str
    keep: tuple[str, ...]
    position: str
    item: str
    is_outer: bool

    def __str__(self) -> str:
        return f"LateralView({'OUTER ' * self.is_outer}explode({self.collection}) AS {self.item})"


@dataclass(frozen=True)
class JoinInput:
    schema: pa.Schema
    keys: tuple[str, ...]


@dataclass(frozen=True)
class JoinSpec:
    kind: JoinKind
    left: JoinInput
    right: JoinInput
    null_safe: tuple[bool, ...]
    condition: Expr | None
    outputs: tuple[str, ...]

    def side(self, side: Side) -> JoinInput:
        return self.left if side == "left" else self.right

    def strict_keys(self, side: Side) -> tuple[str, ...]:
        """The keys in which NULL matches nothing."""
        keys = zip(self.side(side).keys, self.null_safe, strict=True)
        return tuple(key for key, null_safe in keys if not null_safe)

    def keeps_unmatched(self, side: Side) -> bool:
        return self.kind in (side, "full") or (self.kind == "anti" and side == "left")

    def preserves(self, side: Side) -> bool:
        """Whether the result depends on knowing, for each row of the side, if anything matched."""
        return self.keeps_unmatched(side) or (self.kind == "semi" and side == "left")

    def __str__(self) -> str:
        keys = zip(self.left.keys, self.right.keys, self.null_safe, strict=True)
        parts = [f"{left} {'<=>' if safe else '='} {right}" for left, right, safe in keys]
        parts += [to_sql(self.condition)] if self.condition else []
        return ", ".join([self.kind, *parts])


@dataclass(frozen=True)
class CommonJoin(Operator):
    """A shuffle hash join, in the reducers."""

    spec: JoinSpec

    def __str__(self) -> str:
        return f"CommonJoin({self.spec})"


@dataclass(frozen=True)
class MapJoin(Operator):
    """A broadcast hash join: probes a hash table of the build side, which all tasks share."""

    spec: JoinSpec
    build: Side
    table: HashTableHandle
    source: str
    label: str = "MapJoin"

    def __str__(self) -> str:
        return f"{self.label}({self.spec}) hashing {self.source}"


@dataclass(frozen=True)
class MatchedRows(MapJoin):
    """Gives, as `#row`, the numbers of the build rows that this task's rows match."""

    def __str__(self) -> str:
        return f"MatchedRows({self.spec}) of {self.source}"


@dataclass(frozen=True)
class RemainingRows(MapJoin):
    """Takes every task's MatchedRows, and gives what the join keeps of the build side alone."""

    def __str__(self) -> str:
        return f"SkewJoin({self.spec}) giving what is left of {self.source}"


@dataclass(frozen=True)
class BucketMapJoin(Operator):
    """Each task loads the buckets of the build side that can match its own bucket."""

    spec: JoinSpec
    build: Side
    splits: Sequence[SplitHandle]
    """Of the build side."""
    operators: tuple[Operator, ...]
    """What to do to those before hashing."""
    modulus: int
    """Buckets match if their numbers are equal modulo this."""
    source: str

    def __str__(self) -> str:
        return f"BucketMapJoin({self.spec}) hashing buckets of {self.source}"


@dataclass(frozen=True)
class HeavyKeys(Operator):
    """Counts keys batch by batch, as `#count`, and gives those over `share` of their batch."""

    keys: tuple[str, ...]
    strict_keys: tuple[str, ...]
    share: float

    def __str__(self) -> str:
        return f"HeavyKeys({', '.join(self.keys)})"

"""The logical plan.

Nodes are immutable. A name means one column throughout a plan, and a column keeps its name as it
passes through. Only the root, a Project to the user's names, may reuse or repeat one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeAlias

import pyarrow as pa

from colstore.expr.tree import Column, Expr
from colstore.sort.order import SortKey

if TYPE_CHECKING:
    from colstore.table.read.dataset import Dataset

JoinKind: TypeAlias = Literal["inner", "left", "right", "full", "semi", "anti"]


@dataclass(frozen=True, eq=False)
class Scan:
    name: str
    """The table's name or alias in the query."""
    dataset: "Dataset"
    columns: tuple[tuple[str, str], ...]
    """(name in the plan, name in the dataset) pairs."""
    filter: Expr | None = None
    """Over the dataset's own names. The scan returns exactly the matching rows."""
    paths: Sequence[str] | None = None
    """What to read, as in `columns=["s.a"]`, if that is less than the whole of each column."""

    @cached_property
    def schema(self) -> pa.Schema:
        stored = self.dataset.select(self.paths)
        return pa.schema([stored.field(source).with_name(name) for name, source in self.columns])


@dataclass(frozen=True, eq=False)
class Values:
    """Rows in memory: VALUES, a SELECT with no FROM, or registered data."""

    name: str
    table: pa.Table

    @cached_property
    def schema(self) -> pa.Schema:
        return self.table.schema


@dataclass(frozen=True, eq=False)
class Shared:
    """The rows of a plan that runs once, however many of these have the very same `source`."""

    name: str
    source: "Plan"
    columns: tuple[tuple[str, str], ...]
    """(name in the plan, name in the source) pairs."""

    @cached_property
    def schema(self) -> pa.Schema:
        given = self.source.schema
        return pa.schema([given.field(source).with_name(name) for name, source in self.columns])


@dataclass(frozen=True, eq=False)
class _Unary:
    child: "Plan"

    @cached_property
    def schema(self) -> pa.Schema:
        return self.child.schema


@dataclass(frozen=True, eq=False)
class Filter(_Unary):
    condition: Expr


@dataclass(frozen=True, eq=False)
class Project(_Unary):
    outputs: tuple[tuple[str, Expr], ...]

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([(name, expr.type) for name, expr in self.outputs])


@dataclass(frozen=True)
class AggregateCall:
    """Arguments have the type that is accumulated; count(*) has none."""

    function: str
    args: tuple[Expr, ...]
    type: pa.DataType
    distinct: bool = False
    fractions: tuple[float, ...] = ()
    """Which percentiles."""


@dataclass(frozen=True, eq=False)
class Aggregate(_Unary):
    """GROUP BY, or SELECT DISTINCT if there are no aggregates. With no keys it gives one row."""

    keys: tuple[tuple[str, Expr], ...]
    aggregates: tuple[tuple[str, AggregateCall], ...]

    @cached_property
    def schema(self) -> pa.Schema:
        outputs: list[tuple[str, Expr | AggregateCall]] = [*self.keys, *self.aggregates]
        return pa.schema([(name, output.type) for name, output in outputs])


@dataclass(frozen=True)
class JoinKey:
    """Both sides have the same type. `null_safe` is `<=>`."""

    left: Expr
    right: Expr
    null_safe: bool = False


@dataclass(frozen=True, eq=False)
class Join:
    """Rows match where all keys are equal and `condition` is true; no keys is a cross join."""

    kind: JoinKind
    left: "Plan"
    right: "Plan"
    keys: tuple[JoinKey, ...]
    condition: Expr | None = None
    hinted: Literal["left", "right"] | None = None
    """The side that a MAPJOIN hint names."""

    @cached_property
    def schema(self) -> pa.Schema:
        sides = [self.left] if self.kind in ("semi", "anti") else [self.left, self.right]
        return pa.schema([field.with_nullable(True) for side in sides for field in side.schema])


@dataclass(frozen=True, eq=False)
class Sort(_Unary):
    keys: tuple[SortKey, ...]


@dataclass(frozen=True, eq=False)
class Distribute(_Unary):
    """DISTRIBUTE BY and SORT BY: rows with equal keys meet in one reducer, which sorts its own."""

    keys: tuple[str, ...]
    order: tuple[SortKey, ...]


@dataclass(frozen=True)
class Frame:
    """The rows of its partition that a window function sees from each row.

    An edge is None for the partition's own. In ROWS it is a number of rows ahead. In RANGE it is 0
    for the edge of the row's peers, or a column with the value that the sort key has there.
    """

    unit: str
    start: int | Column | None
    end: int | Column | None


@dataclass(frozen=True)
class WindowCall:
    """A ranking, or over its frame an aggregate, first_value or last_value."""

    function: str
    args: tuple[Column, ...]
    type: pa.DataType
    frame: Frame | None = None
    constants: tuple[float, ...] = ()
    """The tiles of ntile, the offset of lead, whether to skip NULLs, or which percentiles."""

    @property
    def columns(self) -> list[Column]:
        edges = (self.frame.start, self.frame.end) if self.frame else ()
        return [*self.args, *(edge for edge in edges if isinstance(edge, Column))]


@dataclass(frozen=True, eq=False)
class Window(_Unary):
    """Adds a column for each of some window functions that partition and order rows alike."""

    keys: tuple[str, ...]
    order: tuple[SortKey, ...]
    calls: tuple[tuple[str, WindowCall], ...]

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([*self.child.schema, *((name, call.type) for name, call in self.calls)])


@dataclass(frozen=True, eq=False)
class Generate(_Unary):
    """Repeats each row for each item of an array or entry of a map, and adds that and its place."""

    collection: Expr
    position: Column
    item: Column
    is_outer: bool = False
    """Whether a row with no items is kept, with NULLs."""

    @cached_property
    def schema(self) -> pa.Schema:
        added = ((column.name, column.type) for column in (self.position, self.item))
        return pa.schema([*self.child.schema, *added])


@dataclass(frozen=True, eq=False)
class Limit(_Unary):
    count: int
    offset: int = 0
    partition_keys: frozenset[str] = frozenset()
    """Of a sampled table. As in Hive, conditions on these choose the partitions to sample."""


@dataclass(frozen=True, eq=False)
class SingleRow(_Unary):
    """A scalar subquery: its one row, NULLs if it has none, and an error if it has more."""


@dataclass(frozen=True, eq=False)
class Union:
    """UNION ALL, by position. The children have the same types, and the first gives the names."""

    children: tuple["Plan", ...]

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([field.with_nullable(True) for field in self.children[0].schema])


Plan: TypeAlias = (
    Scan
    | Values
    | Shared
    | Filter
    | Project
    | Aggregate
    | Join
    | Sort
    | Distribute
    | Window
    | Generate
    | Limit
    | SingleRow
    | Union
)

"""The abstract syntax tree of expressions and queries: as written, with no name resolved.

Nodes compare by structure, wherever they stand in the text. Parentheses leave no node.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeAlias

from colstore.errors import QueryError, SchemaError
from colstore.sql.parse.tokenizer import Token


@dataclass(frozen=True)
class Node:
    token: Token = field(compare=False, repr=False)
    """Where errors point."""

    def error(self, message: str) -> QueryError:
        return self.token.error(message)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Make an error about names, types or values that is raised inside point here."""
        try:
            yield
        except QueryError as error:
            if not str(error).startswith("line "):  # Something nearer has been blamed.
                error.args = self.error(str(error)).args
            raise
        except SchemaError as error:
            raise self.error(str(error)) from None

    def children(self) -> Iterator["Node"]:
        return _nodes_in(vars(self).values())

    def walk(self, prune: Callable[["Node"], bool] = lambda _: False) -> Iterator["Node"]:
        """This node and all below it, in preorder, without entering those that `prune` picks."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            if not prune(node):
                stack += reversed(list(node.children()))


def _nodes_in(values: Iterable[object]) -> Iterator[Node]:
    for value in values:
        if isinstance(value, Node):
            yield value
        elif isinstance(value, tuple):
            yield from _nodes_in(value)


@dataclass(frozen=True)
class Name(Node):
    """An identifier, a path or a type."""

    text: str


# Expressions


@dataclass(frozen=True)
class Constant(Node):
    kind: str
    """number, string, date, timestamp, boolean or null."""
    text: str


@dataclass(frozen=True)
class ColumnRef(Node):
    """`a.b.c`. Only the binder can tell a table from a column from a struct's field."""

    parts: tuple[Name, ...]

    @property
    def name(self) -> str:
        return self.parts[-1].text


@dataclass(frozen=True)
class Star(Node):
    table: str | None = None


@dataclass(frozen=True)
class Operator(Node):
    """`name` is the function table's, `between`, or `is`. `and` and `or` hold a whole chain."""

    name: str
    operands: tuple["Expression", ...]


@dataclass(frozen=True)
class FunctionCall(Node):
    name: str
    args: tuple["Expression", ...]
    distinct: bool = False


@dataclass(frozen=True)
class FieldAccess(Node):
    value: "Expression"
    name: Name


@dataclass(frozen=True)
class Cast(Node):
    value: "Expression"
    type: str


@dataclass(frozen=True)
class Case(Node):
    subject: "Expression | None"
    branches: tuple[tuple["Expression", "Expression"], ...]
    default: "Expression | None"


@dataclass(frozen=True)
class Interval(Node):
    amount: "Expression"
    unit: str


@dataclass(frozen=True)
class Row(Node):
    """`(a, b)`."""

    values: tuple["Expression", ...]


@dataclass(frozen=True)
class InQuery(Node):
    value: "Expression"
    query: "Query"


@dataclass(frozen=True)
class ScalarQuery(Node):
    query: "Query"


@dataclass(frozen=True)
class Exists(Node):
    query: "Query"


@dataclass(frozen=True)
class Frame(Node):
    """Its edges count from the current row, PRECEDING below zero. None is UNBOUNDED."""

    unit: str
    """ROWS or RANGE."""
    start: int | None
    end: int | None


@dataclass(frozen=True)
class WindowSpec(Node):
    base: str | None = None
    """The named window that gives whatever this one leaves out."""
    partition_by: tuple["Expression", ...] = ()
    order_by: tuple["OrderItem", ...] = ()
    frame: Frame | None = None


@dataclass(frozen=True)
class Over(Node):
    call: FunctionCall
    window: WindowSpec


Expression: TypeAlias = (
    Constant
    | ColumnRef
    | Star
    | Operator
    | FunctionCall
    | FieldAccess
    | Cast
    | Case
    | Interval
    | Row
    | InQuery
    | ScalarQuery
    | Exists
    | Over
)


def whole_number(node: Expression) -> int | None:
    """The value of a constant that is just digits, and fits a bigint."""
    if isinstance(node, Constant) and node.kind == "number" and node.text.isdecimal():
        return int(node.text) if len(node.text) < 19 else None
    return None


# Queries


@dataclass(frozen=True)
class BucketSample(Node):
    """`TABLESAMPLE (BUCKET number OUT OF buckets ON keys)`. The first bucket is 1."""

    number: int
    buckets: int
    keys: tuple[Expression, ...]


@dataclass(frozen=True)
class SizeSample(Node):
    amount: float
    unit: str
    """ROWS, PERCENT or BYTES."""


@dataclass(frozen=True)
class TableRef(Node):
    database: str | None
    name: str
    sample: BucketSample | SizeSample | None = None


@dataclass(frozen=True)
class Values(Node):
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Aliased(Node):
    """`source AS name (columns)` in FROM, or `name (columns) AS (source)` in WITH."""

    source: "TableRef | Values | Query"
    name: str
    columns: tuple[Name, ...]


@dataclass(frozen=True)
class Join(Node):
    kind: str
    """The words before JOIN, such as LEFT OUTER. A comma is CROSS."""
    left: "Source"
    right: "Source"
    on: Expression | None = None
    using: tuple[Name, ...] = ()


@dataclass(frozen=True)
class LateralView(Node):
    call: FunctionCall
    is_outer: bool
    name: str
    columns: tuple[Name, ...]


@dataclass(frozen=True)
class Lateral(Node):
    """`source LATERAL VIEW ...`."""

    source: "Source"
    view: LateralView


@dataclass(frozen=True)
class SelectItem(Node):
    value: Expression
    alias: str | None = None
    columns: tuple[Name, ...] = ()
    """`AS (a, b)`, after a table function."""


@dataclass(frozen=True)
class Select(Node):
    items: tuple[SelectItem, ...]
    distinct: bool = False
    map_joined: tuple[Name, ...] = ()
    """The tables that a MAPJOIN hint names."""
    source: "Source | None" = None
    where: Expression | None = None
    group_by: tuple[Expression, ...] = ()
    having: Expression | None = None
    grouping_sets: tuple[tuple[Expression, ...], ...] = ()
    """With ROLLUP and CUBE spelled out. `group_by` has all of their keys."""
    windows: tuple[tuple[Name, WindowSpec], ...] = ()
    lateral_views: tuple[LateralView, ...] = ()
    """Those after the select list, where FROM came first."""


@dataclass(frozen=True)
class SetOperation(Node):
    operator: str
    """UNION, INTERSECT, EXCEPT or MINUS."""
    distinct: bool
    operands: tuple["QueryBody", ...]


@dataclass(frozen=True)
class OrderItem(Node):
    key: Expression
    descending: bool
    nulls_first: bool


@dataclass(frozen=True)
class Distribution(Node):
    """DISTRIBUTE BY and SORT BY. CLUSTER BY is both."""

    keys: tuple[OrderItem, ...]
    order: tuple[OrderItem, ...]


@dataclass(frozen=True)
class Query(Node):
    """A body, with the clauses that apply to all of it."""

    body: "QueryBody"
    order_by: tuple[OrderItem, ...] = ()
    limit: int | None = None
    offset: int = 0
    common_tables: tuple[Aliased, ...] = ()
    distribution: Distribution | None = None


QueryBody: TypeAlias = Select | SetOperation | Query
Source: TypeAlias = TableRef | Values | Query | Aliased | Join | Lateral

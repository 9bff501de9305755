"""What the parts of the binder share: names for new columns, and small plans."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Protocol, TypeAlias

import pyarrow as pa

from colstore.arrow.rows import rows_only
from colstore.expr.evaluate import evaluate
from colstore.expr.precision import NanosecondRangeError
from colstore.expr.tree import Call, CharType, Column, Expr, Literal
from colstore.expr.typing import cast
from colstore.plan.logical import Plan, Project, Shared
from colstore.plan.rules.shapes import passed_through
from colstore.sql.bind.scope import Context, Relation, Scope
from colstore.sql.parse import syntax
from colstore.types.conversion import convert_column

Conversion: TypeAlias = Callable[[Expr, pa.DataType, str], Expr]
"""Converts a value to a type, for the column of that name."""


class Names:
    """Hands out column names, each once in a plan, and as near the wanted one as can be."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._outer: set[str] = set()
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(2))

    def column(self, wanted: str, type: pa.DataType, char_type: CharType | None = None) -> Column:
        name = wanted
        while name in self._taken:
            name = f"{wanted}_{next(self._numbers[wanted])}"
        self._taken.add(name)
        return Column(name, type, char_type)

    def column_for(self, wanted: str, expr: Expr, char_type: CharType | None = None) -> Column:
        """The column that holds an expression: itself, if it is one."""
        if isinstance(expr, Column) and expr.name not in self._outer:
            return replace(expr, char_type=char_type or expr.char_type)
        return self.column(wanted, expr.type, char_type)

    def copy_of(self, value: Expr, wanted: str = "key") -> Column:
        """A new column like the value, even if that is one."""
        if not isinstance(value, Column):
            return self.column(wanted, value.type)
        return replace(value, name=self.column(value.name, value.type).name)

    def is_outer(self, name: str) -> bool:
        return name in self._outer

    def outer_reference(self, value: Expr) -> Column:
        """What a subquery calls a value of the row around it."""
        column = self.copy_of(value, "outer")
        self._outer.add(column.name)
        return column


class QueryBinder(Protocol):
    """What the binders of clauses need from the binder of whole queries."""

    names: Names

    def query(self, node: syntax.Query, context: Context) -> Relation: ...

    def table(self, node: syntax.TableRef, alias: str, context: Context) -> Relation: ...


def extended(plan: Plan, computed: Iterable[tuple[Column, Expr]]) -> Plan:
    """The plan with more columns. Those that nothing reads are pruned later."""
    added = {column.name: expr for column, expr in computed if column != expr}
    return Project(plan, passed_through(plan) + tuple(added.items())) if added else plan


def shared(name: str, relation: Relation, names: Names) -> Iterator[Relation]:
    """The relation's rows again and again, under new names, though its plan runs only once."""
    columns = dict.fromkeys(column for _, column in relation.outputs)
    source = Project(relation.plan, tuple((column.name, column) for column in columns))
    while True:
        fresh = {old: names.copy_of(old) for old in columns}
        plan = Shared(name, source, tuple((new.name, old.name) for old, new in fresh.items()))
        yield Relation(plan, tuple((shown, fresh[column]) for shown, column in relation.outputs))


def replace_parts(expr: Expr, columns: Mapping[Expr, Column]) -> Expr:
    """The expression, reading from `columns` the parts of it that they already hold."""
    if isinstance(expr, Literal) or not columns:
        return expr
    if expr in columns or not isinstance(expr, Call):
        return columns.get(expr, expr)
    return replace(expr, args=tuple(replace_parts(arg, columns) for arg in expr.args))


def bind_constant(node: syntax.Expression) -> Expr:
    """An expression that reads no column."""
    return Scope().bind(node)


def constant_as(
    node: syntax.Expression, type: pa.DataType, column: str, convert: Conversion
) -> pa.Scalar:
    expr = bind_constant(node)
    with node.blamed():
        expr = convert(expr, type, column)
        return expr.value if isinstance(expr, Literal) else evaluate(expr, rows_only(1))[0]


def as_by_cast(value: Expr, type: pa.DataType, column: str) -> Expr:
    return cast(value, type)


def constant_rows(
    rows: Sequence[syntax.Row], fields: Sequence[Column], convert: Conversion = as_by_cast
) -> pa.Table:
    """The rows of a VALUES list, which are all as wide as `fields`."""
    columns = zip(fields, zip(*(row.values for row in rows), strict=True), strict=True)
    arrays = [_constants(cells, field.type, field.name, convert) for field, cells in columns]
    return pa.table(arrays, [field.name for field in fields])


def _constants(
    cells: Sequence[syntax.Expression], type: pa.DataType, column: str, convert: Conversion
) -> pa.Array:
    """An array of the type, or of microseconds if a timestamp lies beyond nanoseconds' range."""
    values = []
    for cell in cells:
        try:
            values.append(constant_as(cell, type, column, convert))
        except NanosecondRangeError:
            if not pa.types.is_timestamp(type):
                raise
            values.append(constant_as(cell, pa.timestamp("us", type.tz), column, convert))
    widest = next((value.type for value in values if value.type != type), type)
    return pa.concat_arrays([convert_column(pa.repeat(value, 1), widest) for value in values])

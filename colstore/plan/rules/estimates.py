"""Cardinality estimation, from footers and the customary selectivities. It only steers choices."""

import datetime
import math
from collections.abc import Sequence
from decimal import Decimal
from typing import assert_never

import pyarrow as pa

from colstore.expr.tree import Call, Column, Expr, Literal
from colstore.expr.typing import is_number
from colstore.expr.walk import conjuncts
from colstore.io import ScanStats
from colstore.plan.logical import (
    Aggregate,
    Distribute,
    Filter,
    Generate,
    Join,
    Limit,
    Plan,
    Project,
    Scan,
    Shared,
    SingleRow,
    Sort,
    Union,
    Values,
    Window,
)
from colstore.plan.rules.sharing import all_nodes
from colstore.threads import SERIAL

# The share of rows taken to pass a test about which nothing is known.
_EQUAL = 0.1
_OTHER = 1 / 3
_HAVING = 0.05

_ITEMS_PER_ARRAY = 4
_SAMPLE_ROWS = 4096
# A range of integers this many times a table's rows says nothing of how many differ.
_SPARSE = 16
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Estimator:
    """Estimates for one query. It remembers which table each column comes from."""

    def __init__(self, *plans: Plan) -> None:
        self._rows: dict[Plan, float] = {}
        self._origins: dict[str, tuple[Scan | Values, str]] = {}
        self._known_bounds: dict[Expr, tuple[float, float] | None] = {}
        for node in all_nodes(*plans):
            if isinstance(node, Scan):
                self._origins.update((name, (node, stored)) for name, stored in node.columns)
            elif isinstance(node, Values):
                self._origins.update((name, (node, name)) for name in node.schema.names)
            elif isinstance(node, Shared):
                traced = [pair for pair in node.columns if pair[1] in self._origins]
                self._origins.update((name, self._origins[inner]) for name, inner in traced)

    def rows(self, plan: Plan) -> float:
        if plan not in self._rows:
            self._rows[plan] = max(1.0, self._count(plan))
        return self._rows[plan]

    def _count(self, plan: Plan) -> float:
        match plan:
            case Scan():
                return plan.dataset.estimated_rows
            case Values():
                return float(plan.table.num_rows)
            case Shared():
                return self.rows(plan.source)
            case SingleRow():
                return 1
            case Limit(child, count):
                return min(count, self.rows(child))
            case Filter(Aggregate() as child):
                return self.rows(child) * _HAVING
            case Filter(child, condition):
                return self.rows(child) * self.selectivity(condition)
            case Aggregate(child, keys):
                groups = math.prod(self.distinct(key, child) for _, key in keys)
                return min(groups, self.rows(child))
            case Union(branches):
                return sum(map(self.rows, branches))
            case Join():
                return self._count_join(plan)
            case Generate(child, Literal(items)) if items.is_valid:
                return self.rows(child) * len(items)
            case Generate(child):
                return self.rows(child) * _ITEMS_PER_ARRAY
            case Project(child) | Sort(child) | Distribute(child) | Window(child):
                return self.rows(child)
        assert_never(plan)

    def _count_join(self, join: Join) -> float:
        left, right = self.rows(join.left), self.rows(join.right)
        domains = [self.domain([(k.left, join.left), (k.right, join.right)]) for k in join.keys]
        pairs = left * right / max(domains, default=1) * self.selectivity(join.condition)
        return {
            "inner": pairs,
            "left": max(pairs, left),
            "right": max(pairs, right),
            "full": max(pairs, left, right),
            "semi": min(pairs, left),
            "anti": left,
        }[join.kind]

    def table_rows(self, expr: Expr, plan: Plan) -> float:
        """The rows, before any filter, of the table that an expression over `plan` comes from."""
        origin = self._origin(expr)
        return max(1.0, self._count(origin[0])) if origin else self.rows(plan)

    def distinct(self, expr: Expr, plan: Plan) -> float:
        """At most how many values an expression over `plan` takes, before any filter."""
        return min(self.table_rows(expr, plan), self._integers_spanned(expr))

    def domain(self, equal: Sequence[tuple[Expr, Plan]], *, sample: bool = False) -> float:
        """How many values some join keys share, going by the smallest table among them.

        With `sample`, a few rows are read if its footers cannot say.
        """
        expr, plan = min(equal, key=lambda member: self.table_rows(*member))
        most = self.distinct(expr, plan)
        if sample and most > _SAMPLE_ROWS / 4:
            rows, origin = self.table_rows(expr, plan), self._origin(expr)
            if origin and self._integers_spanned(expr) > _SPARSE * rows:
                return max(1.0, min(most, _extrapolate_distinct(_first_values(*origin), rows)))
        return most

    def selectivity(self, condition: Expr | None) -> float:
        """The share of rows that meet the condition."""
        share = 1.0
        ranges: dict[Expr, tuple[float, float]] = {}
        for part in conjuncts(condition):
            if found := self._as_range(part):
                column, low, high = found
                before = ranges.get(column, (0.0, 1.0))
                ranges[column] = max(before[0], low), min(before[1], high)
            else:
                share *= self._share(part)
        return share * math.prod(max(high - low, 0.001) for low, high in ranges.values())

    def _share(self, condition: Expr) -> float:
        match condition:
            case Call("or", branches):
                return 1 - math.prod(1 - self.selectivity(branch) for branch in branches)
            case Call("not", (negated,)):
                return max(_EQUAL, 1 - self.selectivity(negated))
            case Call("=" | "<=>", (value, Literal()) | (Literal(), value)):
                return self._share_of_one_value(value)
            case Call("in", (value, Literal(members))):
                return min(0.5, len(members) * self._share_of_one_value(value))
            case Call("=" | "<=>" | "like" | "rlike" | "isnull"):
                return _EQUAL
            case Call("!=" | "isnotnull"):
                return 1 - _EQUAL
        return _OTHER

    def _share_of_one_value(self, expr: Expr) -> float:
        if (origin := self._origin(expr)) is None:
            return _EQUAL
        spanned = self._integers_spanned(expr)
        return 1 / min(self.rows(origin[0]), spanned if spanned < math.inf else 1 / _EQUAL)

    def _as_range(self, condition: Expr) -> tuple[Expr, float, float] | None:
        """The part of a column's range, from 0 to 1, that a comparison with a constant keeps."""
        match condition:
            case Call(operator, (column, Literal(value))) if operator in _MIRRORED:
                pass
            case Call(operator, (Literal(value), column)) if operator in _MIRRORED:
                operator = _MIRRORED[operator]
            case _:
                return None
        bounds = self._bounds(column)
        if bounds is None or bounds[0] >= bounds[1] or (point := _as_number(value)) is None:
            return None
        place = (point - bounds[0]) / (bounds[1] - bounds[0])
        return (column, 0.0, place) if operator in ("<", "<=") else (column, place, 1.0)

    def _origin(self, expr: Expr) -> tuple[Scan | Values, str] | None:
        while isinstance(expr, Call) and expr.function == "cast":
            expr = expr.args[0]
        return self._origins.get(expr.name) if isinstance(expr, Column) else None

    def _bounds(self, expr: Expr) -> tuple[float, float] | None:
        if expr not in self._known_bounds:
            self._known_bounds[expr] = self._read_bounds(expr)
        return self._known_bounds[expr]

    def _read_bounds(self, expr: Expr) -> tuple[float, float] | None:
        match self._origin(expr):
            case (Scan(dataset=dataset), name) if _is_measurable(expr.type):
                low, high = map(_as_number, dataset.column_bounds(name) or (None, None))
                return None if low is None or high is None else (low, high)
        return None

    def _integers_spanned(self, expr: Expr) -> float:
        countable = pa.types.is_integer(expr.type) or pa.types.is_date(expr.type)
        bounds = self._bounds(expr) if countable else None
        return max(1.0, bounds[1] - bounds[0] + 1) if bounds else math.inf


def _is_measurable(kind: pa.DataType) -> bool:
    return is_number(kind) or bool(pa.types.is_date(kind))


def _as_number(value: object) -> float | None:
    if isinstance(value, pa.Date32Scalar):
        value = value.value
    elif isinstance(value, pa.Scalar):
        value = value.as_py() if _is_measurable(value.type) else None
    elif isinstance(value, datetime.date):
        value = value.toordinal() - datetime.date(1970, 1, 1).toordinal()
    is_number = isinstance(value, int | float | Decimal) and math.isfinite(value)
    return float(value) if is_number else None  # type: ignore[arg-type]


def _first_values(leaf: Scan | Values, name: str) -> pa.ChunkedArray | None:
    if isinstance(leaf, Values):
        return leaf.table[name][:_SAMPLE_ROWS]
    for task in leaf.dataset.tasks([name], None, ScanStats()):
        for table in task.run(SERIAL, ScanStats()):
            return table[name][:_SAMPLE_ROWS]
    return None


def _extrapolate_distinct(sample: pa.ChunkedArray | None, rows: float) -> float:
    """Assume that new values keep coming as often as in the second half of the sample."""
    if sample is None or len(sample) < 2 or pa.types.is_nested(sample.type):
        return rows
    half = len(sample) // 2
    early, seen = len(sample[:half].unique()), len(sample.unique())
    if seen - early < early / 2:
        return seen
    return seen + (seen - early) / (len(sample) - half) * (rows - len(sample))

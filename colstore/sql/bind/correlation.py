"""Decorrelation: a subquery that reads the row around it becomes a plan to join with.

The conditions on outer values are pulled up to the top of the subquery, where they become the
join's. One that equates an inner value with an outer one passes an aggregate as a further key.
For any other use, the subquery is joined with the domain: the distinct outer values (Neumann and
Kemper, "Unnesting Arbitrary Queries").
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from colstore.errors import QueryError
from colstore.expr.functions import call
from colstore.expr.tree import Column, Expr, literal
from colstore.expr.walk import columns_of, conjoin, substitute
from colstore.plan.logical import (
    Aggregate,
    Distribute,
    Filter,
    Generate,
    Join,
    JoinKind,
    Limit,
    Plan,
    Project,
    Shared,
    Sort,
    Union,
    Window,
)
from colstore.plan.rules.predicates import as_join_key, split
from colstore.plan.rules.shapes import (
    expressions,
    filtered,
    map_expressions,
    names_of,
    nodes,
    passed_through,
)
from colstore.plan.rules.sharing import shared_sources
from colstore.sql.bind.building import Names

_Pulled = tuple[Plan, list[Expr]]
"""A plan that reads no outer value, and the conditions that its rows must still meet."""

_OF_NO_ROWS = {"count": 0, "collect_list": [], "collect_set": []}
_OBSTACLES: dict[type, str] = {
    Limit: "LIMIT",
    Union: "UNION",
    Window: "a window",
    Join: "a right or full join",
}


def aggregate_of(plan: Plan) -> Aggregate | None:
    """The aggregate with no keys whose one row is all that the plan can give, if there is one."""
    while isinstance(plan, Project | Filter) or keeps_first_row(plan):
        plan = plan.child  # type: ignore[union-attr]
    return plan if isinstance(plan, Aggregate) and not plan.keys else None


def keeps_first_row(plan: Plan) -> bool:
    """Whether a node gives a row if it gets one, and leaves a lone row as it is."""
    is_limit = isinstance(plan, Limit) and plan.count > 0 and not plan.offset
    return is_limit or isinstance(plan, Sort | Distribute)


class Decorrelator:
    """Joins `rows` with one subquery. `values` is what that reads of them, by its names."""

    def __init__(self, rows: Plan, values: Mapping[str, Expr], names: Names) -> None:
        self._rows, self._values, self._names = rows, values, names
        self._shared: Shared | None = None
        self._top: Aggregate | None = None
        """The one aggregate with no keys whose row for no input is made up for."""

    def join(self, kind: JoinKind, plan: Plan, condition: Expr | None = None) -> Plan:
        if any(map(self._is_correlated, shared_sources([plan]))):
            raise QueryError("this correlated subquery is not supported: it nests another too deep")
        plan, conditions = self._pull_up(plan)
        on = conjoin(substitute(each, self._values) for each in [*conditions, condition] if each)
        return Join(kind, self._shared or self._rows, plan, (), on)

    def join_one_row(self, plan: Plan, result: Column, value: Expr, otherwise: Expr) -> Plan:
        """Add `result`: `value` over the row of a plan that has an `aggregate_of`, if any."""
        tests: list[Expr] = []
        while not isinstance(plan, Aggregate):
            if isinstance(plan, Filter):
                tests.append(plan.condition)
            elif isinstance(plan, Project):
                value, *tests = (substitute(expr, dict(plan.outputs)) for expr in [value, *tests])
            plan = plan.child  # type: ignore[union-attr]
        if tests:
            value = call("if", call("and", *tests), value, otherwise)
        # An outer row that no group matches gets each aggregate of no rows: the "count bug".
        of_no_rows = {
            name: call("coalesce", Column(name, each.type), literal(empty, each.type))
            for name, each in plan.aggregates
            if (empty := _OF_NO_ROWS.get(each.function)) is not None
        }
        self._top = plan
        joined = self.join("left", plan)
        value = substitute(value, {**of_no_rows, **self._values})
        return Project(joined, (*passed_through(joined), (result.name, value)))

    def _outer(self, exprs: Iterable[Expr]) -> set[str]:
        return {name for expr in exprs for name in columns_of(expr) if name in self._values}

    def _is_correlated(self, plan: Plan) -> bool:
        return any(self._outer(expressions(node)) for node in nodes(plan))

    def _pull_up(self, plan: Plan) -> _Pulled:
        if not self._is_correlated(plan):
            return plan, []
        match plan:
            case Sort(child) | Distribute(child):
                return self._pull_up(child)
            case Filter(child, condition):
                child, pulled = self._pull_up(child)
                parts = split(condition)
                pulled += [part for part in parts if self._outer([part])]
                return filtered(child, [part for part in parts if part not in pulled]), pulled
            case Project() | Generate():
                return self._through_map(plan)
            case Aggregate(_, keys) if keys or plan is self._top:
                return self._through_aggregate(plan)
            case Join(kind) if kind not in ("right", "full"):
                return self._through_join(plan)
        obstacle = _OBSTACLES.get(type(plan), "a nested aggregate with no GROUP BY")
        raise QueryError(f"a column of the outer query is not supported below {obstacle}")

    def _through_map(self, plan: Project | Generate) -> _Pulled:
        child, pulled = self._pull_up(plan.child)
        node: Plan = replace(plan, child=child)
        if self._outer(expressions(plan)):
            child, pulled, inner = self._with_domain(child, pulled, expressions(plan))
            node = map_expressions(replace(plan, child=child), lambda e: substitute(e, inner))
        if isinstance(node, Project):
            tested = columns_of(*pulled) - names_of(node)
            carried = (output for output in passed_through(child) if output[0] in tested)
            node = Project(child, (*node.outputs, *carried))
        return node, pulled

    def _through_aggregate(self, plan: Aggregate) -> _Pulled:
        child, pulled = self._pull_up(plan.child)
        outer, inner = self._values.keys(), dict[str, Column]()
        if self._outer(expressions(plan)) or not all(
            as_join_key(each, outer, names_of(child)) for each in pulled
        ):
            child, pulled, inner = self._with_domain(child, pulled, expressions(plan))
        grouped = map_expressions(plan, lambda expr: substitute(expr, inner))
        assert isinstance(grouped, Aggregate)
        keys, equalities = list(grouped.keys), []
        for each in pulled:
            key = as_join_key(each, outer, names_of(child))
            assert key is not None
            name = next((name for name, expr in keys if expr == key.right), None)
            if name is None:
                keys.append((name := self._names.column_for("key", key.right).name, key.right))
            operator = "<=>" if key.null_safe else "="
            equalities.append(call(operator, key.left, Column(name, key.right.type)))
        return Aggregate(child, tuple(keys), grouped.aggregates), equalities

    def _through_join(self, plan: Join) -> _Pulled:
        (left, pulled), (right, of_right) = self._pull_up(plan.left), self._pull_up(plan.right)
        parts = [*split(plan.condition), *of_right]
        if plan.kind == "inner":
            pulled += [part for part in parts if self._outer([part])]
            parts = [part for part in parts if part not in pulled]
        join = replace(plan, left=left, right=right, condition=conjoin(parts))
        if not self._outer(expressions(join)):
            return join, pulled
        on_left = [each for each in pulled if not columns_of(each) & names_of(right)]
        left, equalities, inner = self._with_domain(left, on_left, expressions(join))
        joined = map_expressions(replace(join, left=left), lambda expr: substitute(expr, inner))
        return joined, equalities + [each for each in pulled if each not in on_left]

    def _with_domain(
        self, plan: Plan, conditions: Sequence[Expr], others: Sequence[Expr]
    ) -> tuple[Plan, list[Expr], dict[str, Column]]:
        """The plan's rows beside each of the outer values for which they meet the conditions, the
        equalities that remain, and the columns that hold those values."""
        if self._shared is None:
            same = tuple((name, name) for name in self._rows.schema.names)
            self._shared = Shared("outer rows", self._rows, same)
        values = {name: self._values[name] for name in sorted(self._outer([*conditions, *others]))}
        read = columns_of(*values.values())
        copies = {n: self._names.copy_of(c) for n, c in passed_through(self._rows) if n in read}
        again = Shared("outer rows", self._rows, tuple((c.name, n) for n, c in copies.items()))
        inner = {name: self._names.column("domain", value.type) for name, value in values.items()}
        keys = tuple(
            (inner[name].name, substitute(value, copies)) for name, value in values.items()
        )
        on = conjoin(substitute(each, inner) for each in conditions)
        equalities = [call("<=>", Column(name, c.type), c) for name, c in inner.items()]
        return Join("inner", plan, Aggregate(again, keys, ()), (), on), equalities, inner

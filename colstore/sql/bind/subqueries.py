"""Subquery unnesting: scalar, IN and EXISTS subqueries become joins.

A subquery binds to an expression over columns that a join adds to the rows. `x IN (query)` is
true if x is among the values, false if there are none, and otherwise NULL if x or any value is.
So it takes a join with the values and a join with their counts. As a whole condition, where NULL
and false are alike, it is a semi join, and its negation an anti join. So is EXISTS.

A correlated subquery that is no whole condition is an aggregate of its rows for each outer row.
"""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from colstore.expr.comparisons import UNKNOWN
from colstore.expr.functions import call
from colstore.expr.tree import FALSE, NULL, TRUE, Call, Column, Expr, literal
from colstore.expr.typing import cast, comparison_type
from colstore.expr.walk import columns_of, conjoin, is_deterministic
from colstore.plan.logical import (
    Aggregate,
    AggregateCall,
    Join,
    JoinKey,
    JoinKind,
    Limit,
    Plan,
    Project,
    SingleRow,
)
from colstore.plan.rules.shapes import is_one_row, names_of, passed_through
from colstore.sql.bind.aggregates import is_aggregate
from colstore.sql.bind.building import QueryBinder, extended, shared
from colstore.sql.bind.correlation import Decorrelator, aggregate_of, keeps_first_row
from colstore.sql.bind.expressions import Resolver, as_condition, bind_expression
from colstore.sql.bind.scope import Context, OuterScope, Relation, Scope
from colstore.sql.parse import syntax

_COUNT_ROWS = AggregateCall("count", (), pa.int64())


@dataclass(frozen=True)
class _Step:
    """What to do to the rows: join them with `plan`, or else store `value` as `column`."""

    plan: Plan | None
    kind: JoinKind = "inner"
    value: Expr | None = None
    column: Expr | None = None
    """With a plan, what the value must equal there."""


@dataclass(frozen=True)
class _Correlated:
    """A join with a subquery that reads the rows, which can be planned only once they are known."""

    node: syntax.Node
    outer: OuterScope
    join: Callable[[Decorrelator], Plan]


class _Subquery(NamedTuple):
    node: syntax.Query
    relation: Relation
    outer: OuterScope


class Subqueries:
    """Binds expressions over one scope, and collects the joins that their subqueries need.

    `right` names the columns of the second input, where the expression is an outer join's ON.
    """

    def __init__(
        self, binder: QueryBinder, scope: Scope, context: Context, right: Set[str] | None = None
    ) -> None:
        self._binder, self._scope, self._context, self._right = binder, scope, context, right
        self._steps: list[_Step | _Correlated] = []

    def __bool__(self) -> bool:
        return bool(self._steps)

    def bind(self, node: syntax.Expression, first: Resolver) -> Expr:
        """The expression. `first` is asked about each node, for aggregates and aliases."""

        def resolve(part: syntax.Expression) -> Expr | None:
            if (found := self._outer_aggregate(part) or first(part)) is not None:
                return found
            if isinstance(part, syntax.ColumnRef):
                return self._scope.resolve(part, self._context.outer)
            if isinstance(part, syntax.ScalarQuery):
                return self._scalar(self._subquery(part.query, first))
            if isinstance(part, syntax.Exists):
                return self._exists(self._subquery(part.query, first))
            if isinstance(part, syntax.InQuery):
                return self._membership(part, first)
            if isinstance(part, syntax.FunctionCall) and syntax.Star in map(type, part.args):
                return self.bind(without_stars(part, self._scope), first)
            return None

        return bind_expression(node, resolve)

    def _outer_aggregate(self, node: syntax.Expression) -> Expr | None:
        """An aggregate that reads no column of this query belongs to the one around it."""
        if (outer := self._context.outer) is None or not is_aggregate(node):
            return None
        read = [
            part
            for part in node.walk(prune=lambda n: isinstance(n, syntax.Query))
            if isinstance(part, syntax.ColumnRef)
        ]
        if not read or any(self._scope.lookup(c) or not outer.scope.lookup(c) for c in read):
            return None
        aggregate = outer.resolve_aggregate(node)
        return aggregate and outer.reference(aggregate)

    def bind_filter(self, node: syntax.Expression, first: Resolver) -> Expr:
        """A condition that drops rows. Part of it may be left to the joins."""
        parts = []
        for part in _conjuncts(node):
            negated = isinstance(part, syntax.Operator) and part.name == "not"
            test = next(part.children()) if negated else part
            if isinstance(test, syntax.Exists) and not first(part):
                parts.append(self._keep_if_exists(self._subquery(test.query, first), negated))
            elif isinstance(test, syntax.InQuery) and not first(part):
                parts.append(self._keep_if_member(test, first, negated))
            else:
                parts.append(as_condition(self.bind(part, first), part))
        return conjoin(parts) or TRUE

    def attach(self, plan: Plan, rewrite: Callable[[Expr], Expr] = lambda expr: expr) -> Plan:
        """The plan with the joins. `rewrite` turns a bound expression into one over the plan."""
        for step in self._steps:
            if isinstance(step, _Step):
                plan = _apply(replace(step, value=step.value and rewrite(step.value)), plan)
                continue
            values = {column.name: rewrite(v) for v, column in step.outer.references.items()}
            with step.node.blamed():
                plan = step.join(Decorrelator(plan, values, self._binder.names))
        return plan

    def attach_to_sides(self, left: Plan, right: Plan) -> tuple[Plan, Plan]:
        for step in self._steps:
            if isinstance(step, _Correlated):
                raise step.node.error("a correlated subquery is not supported in this join's ON")
            if step.value and columns_of(step.value) & names_of(right):
                right = _apply(step, right)
            else:
                left = _apply(step, left)
        return left, right

    def _subquery(self, node: syntax.Query, first: Resolver) -> _Subquery:
        outer = OuterScope(
            self._scope, self._context.outer, self._binder.names.outer_reference, first
        )
        return _Subquery(node, self._binder.query(node, replace(self._context, outer=outer)), outer)

    def _for_each_row(self, query: _Subquery, plan: Plan, value: Expr, otherwise: Expr) -> Column:
        """`value` over the row of a correlated aggregate, or `otherwise` if HAVING drops that."""
        result = self._binder.names.column("subquery", value.type)
        join = partial(
            Decorrelator.join_one_row, plan=plan, result=result, value=value, otherwise=otherwise
        )
        self._steps.append(_Correlated(query.node, query.outer, join))
        return result

    def _keep_matching(
        self, query: _Subquery, plan: Plan, negated: bool, condition: Expr | None
    ) -> None:
        kind: JoinKind = "anti" if negated else "semi"
        self._steps.append(
            _Correlated(query.node, query.outer, lambda rows: rows.join(kind, plan, condition))
        )

    def _aggregated(self, plan: Plan, *calls: AggregateCall) -> tuple[Plan, list[Column]]:
        columns = [self._binder.names.column(each.function, each.type) for each in calls]
        named = zip((column.name for column in columns), calls, strict=True)
        return Aggregate(plan, (), tuple(named)), columns

    def _scalar(self, query: _Subquery) -> Expr:
        plan, column = _one_column(query)
        if not query.outer.references:
            self._steps.append(_Step(plan if is_one_row(plan) else SingleRow(plan)))
            return column
        value: Expr = column
        if not aggregate_of(plan):
            collect = AggregateCall("collect_list", (column,), pa.list_(column.type))
            plan, (count, values) = self._aggregated(plan, _COUNT_ROWS, collect)
            value = Call("only_row", (call("index", values, literal(0)), count), column.type)
        return replace(self._for_each_row(query, plan, value, NULL), char_type=column.char_type)

    def _exists(self, query: _Subquery) -> Expr:
        plan = _any_rows(query.relation.plan)
        if not query.outer.references:
            plan, (count,) = self._aggregated(Limit(plan, 1), _COUNT_ROWS)
            self._steps.append(_Step(plan))
            return call(">", count, literal(0))
        if aggregate_of(plan):
            return self._for_each_row(query, plan, TRUE, FALSE)
        plan, (count,) = self._aggregated(plan, _COUNT_ROWS)
        return self._for_each_row(query, plan, call(">", count, literal(0)), FALSE)

    def _keep_if_exists(self, query: _Subquery, negated: bool) -> Expr:
        """What remains of the condition once a join has done its part."""
        if not query.outer.references or aggregate_of(query.relation.plan):
            return call("not", self._exists(query)) if negated else self._exists(query)
        self._keep_matching(query, _any_rows(query.relation.plan), negated, None)
        return TRUE

    def _keep_if_member(self, node: syntax.InQuery, first: Resolver, negated: bool) -> Expr:
        """Likewise."""
        value, members, query = self._operands(node, first)
        if query.outer.references:
            if aggregate_of(members.plan):
                found = self._correlated_membership(query, value, members)
                return call("not", found) if negated else found
            equal = call("=", query.outer.reference(value), members.outputs[0][1])
            condition = call("coalesce", equal, TRUE) if negated else equal
            self._keep_matching(query, members.plan, negated, condition)
            return TRUE
        if not negated:
            self._look_up("semi", value, members)
            return TRUE
        copies = shared("members", members, self._binder.names)
        self._look_up("anti", value, next(copies))
        is_empty, is_unknown = self._counts(value, next(copies))
        return call("or", is_empty, call("not", is_unknown))

    def _operands(self, node: syntax.InQuery, first: Resolver) -> tuple[Expr, Relation, _Subquery]:
        """The tested value and the subquery's, in the type that they compare as."""
        if isinstance(node.value, syntax.Row):
            raise node.error("IN with several columns is not supported; use EXISTS")
        value, query = self.bind(node.value, first), self._subquery(node.query, first)
        plan, given = _one_column(query)
        with node.blamed():
            kind = comparison_type(value.type, given.type)
            value, converted = cast(value, kind), cast(given, kind)
        if not (columns_of(value) and is_deterministic(value)) and not self._straddles(value):
            stored = self._binder.names.column("tested", kind)
            self._steps.append(_Step(None, value=value, column=stored))
            value = stored
        member = self._binder.names.column_for("member", converted)
        return value, Relation(Project(plan, ((member.name, converted),)), (("", member),)), query

    def _straddles(self, value: Expr) -> bool:
        used = columns_of(value)
        return bool(self._right and used & self._right and used - self._right)

    def _look_up(self, kind: JoinKind, value: Expr, members: Relation) -> Column:
        member = members.outputs[0][1]
        self._steps.append(_Step(members.plan, kind, value, member))
        return member

    def _correlated_membership(self, query: _Subquery, value: Expr, members: Relation) -> Expr:
        plan, found = members.plan, call("=", query.outer.reference(value), members.outputs[0][1])
        if not aggregate_of(plan):
            plan, (rows, known, best) = self._aggregated(
                plan,
                _COUNT_ROWS,
                AggregateCall("count", (found,), pa.int64()),
                AggregateCall("max", (found,), pa.bool_()),
            )
            found = call("case", best, TRUE, call("=", known, rows), FALSE)
        return self._for_each_row(query, plan, found, FALSE)

    def _membership(self, node: syntax.InQuery, first: Resolver) -> Expr:
        value, members, query = self._operands(node, first)
        if query.outer.references:
            return self._correlated_membership(query, value, members)
        distinct = replace(members, plan=Aggregate(members.plan, passed_through(members.plan), ()))
        copies = shared("members", distinct, self._binder.names)
        if self._straddles(value):
            found = call("array_contains", self._as_list(next(copies)), value)
        else:
            found = call("isnotnull", self._look_up("left", value, next(copies)))
        is_empty, is_unknown = self._counts(value, next(copies))
        return call("case", is_empty, FALSE, found, TRUE, is_unknown, UNKNOWN, FALSE)

    def _as_list(self, members: Relation) -> Column:
        """For a value made of both inputs of an outer join, which neither can look up."""
        member = members.outputs[0][1]
        collect = AggregateCall("collect_list", (member,), pa.list_(member.type))
        plan, (column,) = self._aggregated(members.plan, collect)
        self._steps.append(_Step(plan))
        return column

    def _counts(self, value: Expr, members: Relation) -> tuple[Expr, Expr]:
        """Whether there are no members, and whether the value or any of them is NULL."""
        count_known = AggregateCall("count", (members.outputs[0][1],), pa.int64())
        plan, (rows, known) = self._aggregated(members.plan, _COUNT_ROWS, count_known)
        self._steps.append(_Step(plan))
        is_unknown = call("or", call("isnull", value), call("<", known, rows))
        return call("=", rows, literal(0, pa.int64())), is_unknown


def _one_column(query: _Subquery) -> tuple[Plan, Column]:
    outputs = query.relation.outputs
    if len(outputs) != 1:
        raise query.node.error(f"this subquery must give one column, not {len(outputs)}")
    column = outputs[0][1]
    return Project(query.relation.plan, ((column.name, column),)), column


def _any_rows(plan: Plan) -> Plan:
    """The plan without what has no bearing on whether it gives a row."""
    while isinstance(plan, Project) or keeps_first_row(plan):
        plan = plan.child  # type: ignore[union-attr]
    return plan


def without_stars(node: syntax.FunctionCall, scope: Scope) -> syntax.FunctionCall:
    """`hash(*)` or `struct(t.*)`, with the columns spelled out. Hive skips partition columns."""

    def spelled(star: syntax.Star) -> Iterator[syntax.Expression]:
        for entry in scope.expand(star):
            if isinstance(entry.expr, Column) and entry.expr.is_partition:
                continue
            parts = (syntax.Name(star.token, text) for text in (entry.table, entry.name) if text)
            yield syntax.ColumnRef(star.token, tuple(parts))

    lists = (spelled(arg) if isinstance(arg, syntax.Star) else [arg] for arg in node.args)
    return replace(node, args=tuple(arg for args in lists for arg in args))


def _apply(step: _Step, plan: Plan) -> Plan:
    if step.plan is None:
        assert step.value is not None and isinstance(step.column, Column)
        return extended(plan, [(step.column, step.value)])
    keys = (JoinKey(step.value, step.column),) if step.value and step.column else ()
    return Join(step.kind, plan, step.plan, keys)


def _conjuncts(node: syntax.Expression) -> Iterator[syntax.Expression]:
    if isinstance(node, syntax.Operator) and node.name == "and":
        for operand in node.operands:
            yield from _conjuncts(operand)
    else:
        yield node

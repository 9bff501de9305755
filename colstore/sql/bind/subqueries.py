"""Subquery unnesting: scalar and IN subqueries become joins.

A subquery binds to an expression over columns that a join adds to the rows. `x IN (query)` is
true if x is among the values, false if there are none, and otherwise NULL if x or any value is.
So it takes a join with the values and a join with their counts. As a whole condition, where NULL
and false are alike, it is a semi join, and its negation an anti join.
"""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, replace

import pyarrow as pa

from colstore.expr.functions import call
from colstore.expr.tree import FALSE, TRUE, Column, Expr, literal
from colstore.expr.typing import cast, comparison_type
from colstore.expr.walk import columns_of, conjoin, is_deterministic
from colstore.plan.logical import (
    Aggregate,
    AggregateCall,
    Join,
    JoinKey,
    JoinKind,
    Plan,
    Project,
    SingleRow,
)
from colstore.plan.rules.shapes import is_one_row, names_of, passed_through
from colstore.sql.bind.building import QueryBinder, extended, shared
from colstore.sql.bind.expressions import Resolver, as_condition, bind_expression
from colstore.sql.bind.scope import Context, Relation, Scope
from colstore.sql.parse import syntax


@dataclass(frozen=True)
class _Step:
    """What to do to the rows: join them with `plan`, or else store `value` as `column`."""

    plan: Plan | None
    kind: JoinKind = "inner"
    value: Expr | None = None
    column: Expr | None = None
    """With a plan, what the value must equal there."""


class Subqueries:
    """Binds expressions over one scope, and collects the joins that their subqueries need.

    `right` names the columns of the second input, where the expression is an outer join's ON.
    """

    def __init__(
        self, binder: QueryBinder, scope: Scope, context: Context, right: Set[str] = frozenset()
    ) -> None:
        self._binder, self._scope, self._context, self._right = binder, scope, context, right
        self._steps: list[_Step] = []

    def __bool__(self) -> bool:
        return bool(self._steps)

    def bind(self, node: syntax.Expression, first: Resolver) -> Expr:
        """The expression. `first` is asked about each node, for aggregates and aliases."""

        def resolve(part: syntax.Expression) -> Expr | None:
            if (found := first(part)) is not None:
                return found
            if isinstance(part, syntax.ColumnRef):
                return self._scope.resolve(part, self._context.outer)
            if isinstance(part, syntax.ScalarQuery):
                return self._scalar(part)
            if isinstance(part, syntax.InQuery):
                return self._membership(part, first)
            return None

        return bind_expression(node, resolve)

    def bind_filter(self, node: syntax.Expression, first: Resolver) -> Expr:
        """A condition that drops rows. Part of it may be left to the joins."""
        parts = []
        for part in _conjuncts(node):
            negated = isinstance(part, syntax.Operator) and part.name == "not"
            test = next(part.children()) if negated else part
            if not isinstance(test, syntax.InQuery) or first(part):
                parts.append(as_condition(self.bind(part, first), part))
                continue
            value, members = self._operands(test, first)
            if not negated:
                self._look_up("semi", value, members)
                continue
            copies = shared("members", members, self._binder.names)
            self._look_up("anti", value, next(copies))
            is_empty, is_unknown = self._counts(value, next(copies))
            parts.append(call("or", is_empty, call("not", is_unknown)))
        return conjoin(parts) or TRUE

    def attach(self, plan: Plan, rewrite: Callable[[Expr], Expr] = lambda expr: expr) -> Plan:
        """The plan with the joins. `rewrite` turns a bound expression into one over the plan."""
        for step in self._steps:
            plan = _apply(replace(step, value=step.value and rewrite(step.value)), plan)
        return plan

    def attach_to_sides(self, left: Plan, right: Plan) -> tuple[Plan, Plan]:
        for step in self._steps:
            if step.value and columns_of(step.value) & names_of(right):
                right = _apply(step, right)
            else:
                left = _apply(step, left)
        return left, right

    def _one_column(self, node: syntax.Query) -> tuple[Plan, Column]:
        relation = self._binder.query(node, self._context.inside(self._scope))
        if len(relation.outputs) != 1:
            raise node.error(f"this subquery must give one column, not {len(relation.outputs)}")
        column = relation.outputs[0][1]
        return Project(relation.plan, ((column.name, column),)), column

    def _scalar(self, node: syntax.ScalarQuery) -> Expr:
        plan, column = self._one_column(node.query)
        self._steps.append(_Step(plan if is_one_row(plan) else SingleRow(plan)))
        return column

    def _operands(self, node: syntax.InQuery, first: Resolver) -> tuple[Expr, Relation]:
        """The tested value and the subquery, in the type that they compare as."""
        if isinstance(node.value, syntax.Row):
            raise node.error("IN with several columns is not supported; use LEFT SEMI JOIN")
        value = self.bind(node.value, first)
        plan, given = self._one_column(node.query)
        with node.blamed():
            kind = comparison_type(value.type, given.type)
            value, converted = cast(value, kind), cast(given, kind)
        if not (columns_of(value) and is_deterministic(value)) and not self._straddles(value):
            stored = self._binder.names.column("tested", kind)
            self._steps.append(_Step(None, value=value, column=stored))
            value = stored
        member = self._binder.names.column_for("member", converted)
        return value, Relation(Project(plan, ((member.name, converted),)), (("", member),))

    def _straddles(self, value: Expr) -> bool:
        used = columns_of(value)
        return bool(used & self._right and used - self._right)

    def _look_up(self, kind: JoinKind, value: Expr, members: Relation) -> Column:
        member = members.outputs[0][1]
        self._steps.append(_Step(members.plan, kind, value, member))
        return member

    def _membership(self, node: syntax.InQuery, first: Resolver) -> Expr:
        value, members = self._operands(node, first)
        distinct = replace(members, plan=Aggregate(members.plan, passed_through(members.plan), ()))
        copies = shared("members", distinct, self._binder.names)
        if self._straddles(value):
            found = call("array_contains", self._as_list(next(copies)), value)
        else:
            found = call("isnotnull", self._look_up("left", value, next(copies)))
        is_empty, is_unknown = self._counts(value, next(copies))
        unknown = literal(None, pa.bool_())
        return call("case", is_empty, FALSE, found, TRUE, is_unknown, unknown, FALSE)

    def _as_list(self, members: Relation) -> Column:
        """For a value made of both inputs of an outer join, which neither can look up."""
        member = members.outputs[0][1]
        column = self._binder.names.column("members", pa.list_(member.type))
        collect = AggregateCall("collect_list", (member,), column.type)
        self._steps.append(_Step(Aggregate(members.plan, (), ((column.name, collect),))))
        return column

    def _counts(self, value: Expr, members: Relation) -> tuple[Expr, Expr]:
        """Whether there are no members, and whether the value or any of them is NULL."""
        rows, known = (self._binder.names.column(name, pa.int64()) for name in ("rows", "known"))
        counts = (
            (rows.name, AggregateCall("count", (), pa.int64())),
            (known.name, AggregateCall("count", (members.outputs[0][1],), pa.int64())),
        )
        self._steps.append(_Step(Aggregate(members.plan, (), counts)))
        is_unknown = call("or", call("isnull", value), call("<", known, rows))
        return call("=", rows, literal(0, pa.int64())), is_unknown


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

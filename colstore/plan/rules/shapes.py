"""Tree traversal for rules: a node's children and expressions, and small constructors."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import assert_never

from colstore.expr.tree import Column, Expr
from colstore.expr.walk import conjoin, conjuncts
from colstore.plan.logical import (
    Aggregate,
    Distribute,
    Filter,
    Generate,
    Join,
    JoinKey,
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


def children(plan: Plan) -> tuple[Plan, ...]:
    match plan:
        case Scan() | Values() | Shared():
            return ()
        case Join():
            return plan.left, plan.right
        case Union():
            return plan.children
    return (plan.child,)


def map_children(plan: Plan, rule: Callable[[Plan], Plan]) -> Plan:
    match plan:
        case Scan() | Values() | Shared():
            return plan
        case Join():
            return replace(plan, left=rule(plan.left), right=rule(plan.right))
        case Union():
            return Union(tuple(map(rule, plan.children)))
    return replace(plan, child=rule(plan.child))


def expressions(plan: Plan) -> list[Expr]:
    """What the node itself computes or compares, over its children's columns."""
    match plan:
        case Filter(_, condition):
            return [condition]
        case Project(_, outputs):
            return [expr for _, expr in outputs]
        case Aggregate(_, keys, aggregates):
            return [key for _, key in keys] + [arg for _, each in aggregates for arg in each.args]
        case Join():
            sides = [side for key in plan.keys for side in (key.left, key.right)]
            return sides + conjuncts(plan.condition)
        case Sort(child, order):
            return [Column(key.column, child.schema.field(key.column).type) for key in order]
        case Generate(_, collection):
            return [collection]
        case Distribute(child, names, order) | Window(child, names, order):
            used = [*names, *(key.column for key in order)]
            if isinstance(plan, Window):
                used += [column.name for _, call in plan.calls for column in call.columns]
            return [Column(name, child.schema.field(name).type) for name in used]
        case Scan() | Values() | Shared() | Limit() | SingleRow() | Union():
            return []
    assert_never(plan)


def map_expressions(plan: Plan, rewrite: Callable[[Expr], Expr]) -> Plan:
    match plan:
        case Filter(child, condition):
            return Filter(child, rewrite(condition))
        case Project(child, outputs):
            return Project(child, tuple((name, rewrite(expr)) for name, expr in outputs))
        case Aggregate(child, keys, aggregates):
            calls = ((n, replace(a, args=tuple(map(rewrite, a.args)))) for n, a in aggregates)
            return Aggregate(child, tuple((name, rewrite(key)) for name, key in keys), tuple(calls))
        case Join():
            pairs = (JoinKey(rewrite(k.left), rewrite(k.right), k.null_safe) for k in plan.keys)
            residual = plan.condition and rewrite(plan.condition)
            return replace(plan, keys=tuple(pairs), condition=residual)
        case Generate(_, collection):
            return replace(plan, collection=rewrite(collection))
        case Sort() | Distribute() | Window():
            return plan
        case Scan() | Values() | Shared() | Limit() | SingleRow() | Union():
            return plan
    assert_never(plan)


def nodes(plan: Plan) -> Iterator[Plan]:
    """Every node, each before its children."""
    pending = [plan]
    while pending:
        yield (node := pending.pop())
        pending.extend(reversed(children(node)))


def names_of(plan: Plan) -> frozenset[str]:
    return frozenset(plan.schema.names)


def passed_through(plan: Plan) -> tuple[tuple[str, Column], ...]:
    """The outputs of a Project that changes nothing."""
    return tuple((field.name, Column(field.name, field.type)) for field in plan.schema)


def filtered(plan: Plan, conditions: Iterable[Expr]) -> Plan:
    condition = conjoin(dict.fromkeys(conditions))
    return plan if condition is None else Filter(plan, condition)


def is_one_row(plan: Plan) -> bool:
    """Whether the plan gives exactly one row, whatever the data."""
    while isinstance(plan, Project):
        plan = plan.child
    return isinstance(plan, SingleRow) or (isinstance(plan, Aggregate) and not plan.keys)

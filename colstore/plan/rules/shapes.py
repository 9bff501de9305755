"""Taking plans apart and putting them together."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from colstore.expr.tree import Column, Expr
from colstore.expr.walk import conjoin
from colstore.plan.logical import (
    Aggregate,
    Filter,
    Join,
    Plan,
    Project,
    Scan,
    Shared,
    SingleRow,
    Union,
    Values,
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

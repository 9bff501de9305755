"""Column pruning (projection pushdown): each column is dropped as soon as nothing above needs it.

Project(a)                  Project(a)
  Filter(b > 1)       =>      Filter(b > 1)
    Scan(a, b, c)               Scan(a, b)
"""

from collections.abc import Set
from dataclasses import replace
from typing import assert_never

from colstore.arrow.rows import rows_only
from colstore.expr.tree import Call, Expr
from colstore.expr.walk import columns_of, is_deterministic, substitute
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
from colstore.plan.rules.shapes import expressions, map_children, names_of, passed_through


def prune_columns(plan: Plan) -> Plan:
    return _keep(plan, names_of(plan))


def _keep(plan: Plan, needed: Set[str]) -> Plan:
    """The plan with exactly those of its columns that are needed, in their order."""
    plan = _prune_inputs(plan, needed)
    if names_of(plan) <= needed:
        return plan
    return _project(plan, tuple(output for output in passed_through(plan) if output[0] in needed))


def _prune_inputs(plan: Plan, needed: Set[str]) -> Plan:
    match plan:
        case Scan() | Shared():
            return replace(plan, columns=tuple(pair for pair in plan.columns if pair[0] in needed))
        case Values(name, table):
            return Values(name, table.select([n for n in table.column_names if n in needed]))
        case Project(child, outputs):
            outputs = tuple(output for output in outputs if output[0] in needed)
            return _project(_keep(child, columns_of(*(expr for _, expr in outputs))), outputs)
        case Aggregate(child, keys, aggregates):
            aggregates = tuple(output for output in aggregates if output[0] in needed)
            if not keys and not aggregates:
                return Values("one row", rows_only(1))
            plan = Aggregate(child, keys, aggregates)
            return replace(plan, child=_keep(child, columns_of(*expressions(plan))))
        case Union(branches):
            places = [place for place, name in enumerate(plan.schema.names) if name in needed]
            return Union(tuple(_keep(b, {b.schema[i].name for i in places}) for b in branches))
        case Window(child, calls=calls):
            if not (calls := tuple(call for call in calls if call[0] in needed)):
                return _prune_inputs(child, needed)
            plan = replace(plan, calls=calls)
            return replace(plan, child=_keep(child, needed | columns_of(*expressions(plan))))
        case Filter() | Sort() | Distribute() | Generate() | Join() | Limit() | SingleRow():
            below = needed | columns_of(*expressions(plan))
            return map_children(plan, lambda child: _keep(child, below))
    assert_never(plan)


def _project(child: Plan, outputs: tuple[tuple[str, Expr], ...]) -> Plan:
    """A Project, left out if it changes nothing, and merged with one below if either only picks."""
    if isinstance(child, Project):
        below = [expr for _, expr in child.outputs if isinstance(expr, Call)]
        only_picks = not any(isinstance(expr, Call) for _, expr in outputs)
        if not below or (only_picks and all(map(is_deterministic, below))):
            definitions = dict(child.outputs)
            outputs = tuple((name, substitute(expr, definitions)) for name, expr in outputs)
            child = child.child
    return child if outputs == passed_through(child) else Project(child, outputs)

"""Predicate pushdown: each condition moves as near to the scans as it can with the same rows."""

from collections.abc import Callable, Sequence, Set
from dataclasses import replace

import pyarrow as pa

from colstore.expr.tree import Call, Column, Expr
from colstore.expr.walk import columns_of, conjoin, conjuncts, is_deterministic, substitute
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
    Scan,
    Sort,
    Union,
    Window,
)
from colstore.plan.rules.predicates import (
    implied_by_keys,
    implied_by_or,
    rejects_nulls,
    split,
    split_keys,
)
from colstore.plan.rules.shapes import filtered, map_children, names_of

# Putting definitions in place of columns can double a condition at every level of subquery.
_LARGEST_REWRITTEN = 64

# The kinds of join for which a condition on one side may be applied to that side beforehand.
_WHERE_GOES_LEFT = ("inner", "left", "semi", "anti")
_WHERE_GOES_RIGHT = ("inner", "right")
_ON_GOES_LEFT = ("inner", "right", "semi")
_ON_GOES_RIGHT = ("inner", "left", "semi", "anti")


def push_filters(plan: Plan, conditions: Sequence[Expr] = ()) -> Plan:
    """The plan's rows that meet the deterministic `conditions`. Joins get their keys here.

    Filter(a.k = b.k AND a.k < 5)        Join(inner, a.k = b.k)
      Join(cross)                   =>     Filter(a.k < 5) over a
        a, b                               Filter(b.k < 5) over b
    """
    match plan:
        case Filter(child, condition):
            movable, fixed = _partition(split(condition), is_deterministic)
            return filtered(push_filters(child, [*movable, *conditions]), fixed)
        case Sort(child) | Distribute(child):
            return replace(plan, child=push_filters(child, conditions))
        case Limit(partition_keys=sampled) if sampled:
            return _push_on_columns(plan, sampled, conditions)
        case Generate(child):
            return _push_on_columns(plan, names_of(child), conditions)
        case Window(child, names):
            kept = {
                name for name in names if not pa.types.is_floating(child.schema.field(name).type)
            }
            return _push_on_columns(plan, kept, conditions)
        case Project(_, outputs):
            return _push_through(plan, dict(outputs), conditions)
        case Aggregate(_, keys) if keys:
            # One group holds both 0.0 and -0.0, which a condition could tell apart.
            exact = {name: key for name, key in keys if not pa.types.is_floating(key.type)}
            return _push_through(plan, exact, conditions)
        case Union(branches):
            return Union(tuple(_push_into_branch(plan, branch, conditions) for branch in branches))
        case Join():
            return _push_into_join(plan, conditions)
    return filtered(map_children(plan, push_filters), conditions)


def move_filters_into_scans(plan: Plan) -> Plan:
    """Let each scan apply the filter above it, so that it can skip data.

    Filter(a > 1 AND rand() < 0.5)        Filter(rand() < 0.5)
      Scan(t)                        =>     Scan(t, filter=a > 1)
    """
    match plan:
        case Filter(Scan() as scan, condition):
            movable, fixed = _partition(conjuncts(condition), is_deterministic)
            used, sources = columns_of(condition), dict(scan.columns)
            stored = {name: Column(sources[name], scan.schema.field(name).type) for name in used}
            inside = conjoin(substitute(part, stored) for part in movable)
            return filtered(replace(scan, filter=inside), fixed)
    return map_children(plan, move_filters_into_scans)


def _partition(
    conditions: Sequence[Expr], test: Callable[[Expr], bool]
) -> tuple[list[Expr], list[Expr]]:
    passed: list[Expr] = []
    failed: list[Expr] = []
    for condition in conditions:
        (passed if test(condition) else failed).append(condition)
    return passed, failed


def _size(expr: Expr) -> int:
    return 1 + sum(map(_size, expr.args)) if isinstance(expr, Call) else 1


def _push_on_columns(
    plan: Limit | Generate | Window, columns: Set[str], conditions: Sequence[Expr]
) -> Plan:
    """Only the conditions on these columns may pass the node."""
    below, above = _partition(conditions, lambda part: columns_of(part) <= columns)
    return filtered(replace(plan, child=push_filters(plan.child, below)), above)


def _push_through(
    plan: Project | Aggregate, definitions: dict[str, Expr], conditions: Sequence[Expr]
) -> Plan:
    def can_rewrite(condition: Expr) -> bool:
        used = [definitions.get(name) for name in columns_of(condition)]
        computed = [expr for expr in used if isinstance(expr, Call)]
        return (
            None not in used
            and all(map(is_deterministic, computed))
            and (not computed or sum(map(_size, [condition, *computed])) <= _LARGEST_REWRITTEN)
        )

    below, above = _partition(conditions, can_rewrite)
    rewritten = [part for condition in below for part in split(substitute(condition, definitions))]
    return filtered(replace(plan, child=push_filters(plan.child, rewritten)), above)


def _push_into_branch(union: Union, branch: Plan, conditions: Sequence[Expr]) -> Plan:
    columns = (Column(field.name, field.type) for field in branch.schema)
    renamed = dict(zip(union.schema.names, columns, strict=True))
    return push_filters(branch, [substitute(condition, renamed) for condition in conditions])


def _push_into_join(join: Join, where: Sequence[Expr]) -> Plan:
    left, right = names_of(join.left), names_of(join.right)
    kind = _without_rejected_padding(join.kind, where, left, right)
    on = split(join.condition)
    if kind == "inner":
        on, where = [*on, *where], []

    where_left, where = _take_side(where, left, kind in _WHERE_GOES_LEFT)
    where_right, where = _take_side(where, right, kind in _WHERE_GOES_RIGHT)
    on_left, on = _take_side(on, left, kind in _ON_GOES_LEFT)
    on_right, on = _take_side(on, right, kind in _ON_GOES_RIGHT)
    keys, condition = split_keys(on, left, right)
    keys = (*join.keys, *keys)

    to_left, to_right = [*on_left, *where_left], [*on_right, *where_right]
    from_left = list(implied_by_keys(to_left, [(key.left, key.right) for key in keys]))
    from_right = list(implied_by_keys(to_right, [(key.right, key.left) for key in keys]))
    to_left += from_right if kind in _ON_GOES_LEFT else []
    to_right += from_left if kind in _ON_GOES_RIGHT else []
    sides = push_filters(join.left, to_left), push_filters(join.right, to_right)
    return filtered(Join(kind, *sides, keys, condition, join.hinted), where)


def _take_side(
    conditions: Sequence[Expr], columns: Set[str], allowed: bool
) -> tuple[list[Expr], list[Expr]]:
    """The conditions to apply to the side that has `columns`, and those still to be applied."""
    if not allowed:
        return [], list(conditions)
    taken, rest = _partition(conditions, lambda c: columns_of(c) <= columns and is_deterministic(c))
    return taken + [part for c in rest for part in implied_by_or(c, columns)], rest


def _without_rejected_padding(
    kind: JoinKind, where: Sequence[Expr], left: Set[str], right: Set[str]
) -> JoinKind:
    """Outer join simplification: rows padded with NULLs that WHERE would drop need not be made.

    a LEFT JOIN b ON ... WHERE b.x > 1   =>   a JOIN b ON ... WHERE b.x > 1
    """
    if kind not in ("left", "right", "full"):
        return kind
    keeps_left = kind != "right" and not any(rejects_nulls(part, right) for part in where)
    keeps_right = kind != "left" and not any(rejects_nulls(part, left) for part in where)
    if keeps_left:
        return "full" if keeps_right else "left"
    return "right" if keeps_right else "inner"

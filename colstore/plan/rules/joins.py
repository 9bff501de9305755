"""Join reordering, the choice of build and probe sides, and semi join pushdown."""

from dataclasses import replace

from colstore.expr.walk import columns_of, conjuncts, is_deterministic
from colstore.plan.logical import Join, JoinKey, JoinKind, Plan
from colstore.plan.rules.estimates import Estimator
from colstore.plan.rules.join_graph import JoinGraph
from colstore.plan.rules.shapes import expressions, map_children, names_of

_MIRRORED: dict[JoinKind, JoinKind] = {"left": "right", "right": "left", "full": "full"}


def push_semi_joins(plan: Plan) -> Plan:
    """A semi join is a filter, so apply it to the one table that it tests.

    (a JOIN b) SEMI JOIN c ON a.k = c.k   =>   (a SEMI JOIN c ON a.k = c.k) JOIN b
    """
    plan = map_children(plan, push_semi_joins)
    is_movable = isinstance(plan, Join) and plan.kind == "semi" and _is_repeatable(plan)
    return _sink(plan) if isinstance(plan, Join) and is_movable else plan


def _sink(semi: Join) -> Plan:
    below = semi.left
    if isinstance(below, Join) and semi.hinted != "left":
        tested = columns_of(*expressions(semi))
        tested -= names_of(semi.right)
        if below.kind not in ("right", "full") and tested <= names_of(below.left):
            return replace(below, left=_sink(replace(semi, left=below.left)))
        if below.kind in ("inner", "right") and tested <= names_of(below.right):
            return replace(below, right=_sink(replace(semi, left=below.right)))
    return semi


def order_joins(plan: Plan, estimator: Estimator) -> Plan:
    """Reorder each run of inner joins, and put every join's smaller, build side on the right.

    (small CROSS JOIN tiny) JOIN large   =>   (large JOIN tiny) JOIN small
    small LEFT JOIN large                =>   large RIGHT JOIN small
    """
    if _is_reorderable(plan):
        graph = JoinGraph(estimator)
        _collect(plan, graph, estimator, hinted=False)
        return graph.cheapest_plan()
    plan = map_children(plan, lambda child: order_joins(child, estimator))
    if (
        isinstance(plan, Join)
        and plan.kind in _MIRRORED
        and plan.hinted is None
        and estimator.rows(plan.left) < estimator.rows(plan.right)
    ):
        keys = tuple(JoinKey(key.right, key.left, key.null_safe) for key in plan.keys)
        return Join(_MIRRORED[plan.kind], plan.right, plan.left, keys, plan.condition)
    return plan


def _collect(plan: Plan, graph: JoinGraph, estimator: Estimator, hinted: bool) -> None:
    if not (isinstance(plan, Join) and _is_reorderable(plan)):
        graph.add_relation(order_joins(plan, estimator), hinted)
        return
    _collect(plan.left, graph, estimator, hinted or plan.hinted == "left")
    _collect(plan.right, graph, estimator, hinted or plan.hinted == "right")
    for key in plan.keys:
        graph.add_key(key)
    for condition in conjuncts(plan.condition):
        graph.add_condition(condition)


def _is_reorderable(plan: Plan) -> bool:
    return isinstance(plan, Join) and plan.kind == "inner" and _is_repeatable(plan)


def _is_repeatable(join: Join) -> bool:
    return all(map(is_deterministic, expressions(join)))

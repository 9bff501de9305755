"""Shared scans: a plan that several read gives only the rows and columns that any of them wants.

Filter(a > 1)   Filter(b = 2)             Project(a, b)
  Shared(a)       Shared(b)        =>       Filter(a > 1 OR b = 2)
       Scan(a, b, c)                          Scan(a, b, c)
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from colstore.expr.functions import call
from colstore.expr.tree import Column, Expr
from colstore.expr.walk import conjoin, conjuncts, is_deterministic, substitute
from colstore.plan.logical import Filter, Plan, Project, Shared
from colstore.plan.rules.shapes import nodes, passed_through


class Use(NamedTuple):
    """One reader of a shared plan."""

    reader: Shared
    condition: Expr | None
    """What it keeps, over the shared plan's own names."""


def shared_sources(plans: Iterable[Plan]) -> list[Plan]:
    """Every shared plan, each after all those that read it."""
    finished: dict[Plan, None] = {}

    def visit(plan: Plan) -> None:
        for node in nodes(plan):
            if isinstance(node, Shared) and node.source not in finished:
                visit(node.source)
                finished[node.source] = None

    for plan in plans:
        visit(plan)
    return list(reversed(finished))


def all_nodes(*plans: Plan) -> Iterator[Plan]:
    """Those of the shared plans too, each of which comes before its readers."""
    return (node for plan in (*reversed(shared_sources(plans)), *plans) for node in nodes(plan))


def uses_in(plan: Plan) -> Iterator[Use]:
    above = {node.child: node.condition for node in nodes(plan) if isinstance(node, Filter)}
    for node in nodes(plan):
        if isinstance(node, Shared):
            own = {name: Column(to, node.schema.field(name).type) for name, to in node.columns}
            parts = filter(is_deterministic, conjuncts(above.get(node)))
            yield Use(node, conjoin(substitute(part, own) for part in parts))


def narrowed(source: Plan, uses: Sequence[Use]) -> Plan:
    wanted = {name for use in uses for _, name in use.reader.columns}
    outputs = tuple(output for output in passed_through(source) if output[0] in wanted)
    conditions = [use.condition for use in uses if use.condition is not None]
    if len(conditions) == len(uses):
        first, *rest = dict.fromkeys(conditions)
        source = Filter(source, call("or", first, *rest) if rest else first)
    return Project(source, outputs)

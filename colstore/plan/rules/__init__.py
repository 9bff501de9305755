"""The rule-based optimiser: rewrites that keep a plan's rows. `_rewrite` has their order."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from colstore.plan.logical import Plan, Shared
from colstore.plan.rules.columns import prune_columns
from colstore.plan.rules.estimates import Estimator
from colstore.plan.rules.fields import prune_fields
from colstore.plan.rules.filters import move_filters_into_scans, push_filters
from colstore.plan.rules.joins import order_joins, push_semi_joins
from colstore.plan.rules.shapes import map_children
from colstore.plan.rules.sharing import Use, narrowed, shared_sources, uses_in


def optimize(plans: Sequence[Plan], *, filter_in_scans: bool = True) -> list[Plan]:
    """A statement's plans as they should run. A shared plan is rewritten once, and stays shared.

    Without `filter_in_scans`, scans read every row and skip nothing.
    """
    estimator = Estimator(*plans)
    uses: dict[Plan, list[Use]] = defaultdict(list)

    def rewrite(plan: Plan) -> Plan:
        plan = _rewrite(plan, estimator, filter_in_scans)
        for use in uses_in(plan):
            uses[use.reader.source].append(use)
        return plan

    def link(plan: Plan) -> Plan:
        if isinstance(plan, Shared):
            return replace(plan, source=sources[plan.source])
        return map_children(plan, link)

    rewritten = [rewrite(plan) for plan in plans]
    sources = {s: rewrite(narrowed(s, uses[s])) for s in shared_sources(plans) if s in uses}
    for source in reversed(sources):
        sources[source] = link(sources[source])
    return [link(plan) for plan in rewritten]


def _rewrite(plan: Plan, estimator: Estimator, filter_in_scans: bool) -> Plan:
    plan = push_filters(plan)
    plan = push_semi_joins(plan)
    plan = order_joins(plan, estimator)
    if filter_in_scans:
        plan = move_filters_into_scans(plan)
    plan = prune_columns(plan)
    return prune_fields(plan)

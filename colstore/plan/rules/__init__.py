"""Rewrites that keep a plan's rows and make it cheaper. `optimize` gives their order."""

from colstore.plan.logical import Plan
from colstore.plan.rules.columns import prune_columns
from colstore.plan.rules.estimates import Estimator
from colstore.plan.rules.filters import move_filters_into_scans, push_filters
from colstore.plan.rules.joins import order_joins, push_semi_joins


def optimize(plan: Plan, *, filter_in_scans: bool = True) -> Plan:
    """The plan to run. Without `filter_in_scans`, scans read every row and skip nothing."""
    plan = push_filters(plan)
    plan = push_semi_joins(plan)
    plan = order_joins(plan, Estimator(plan))
    if filter_in_scans:
        plan = move_filters_into_scans(plan)
    return prune_columns(plan)

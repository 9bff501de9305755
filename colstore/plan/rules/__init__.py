"""The rule-based optimiser: rewrites that keep a plan's rows. `_Optimizer.run` has their order."""

from dataclasses import replace

from colstore.plan.logical import Plan, Shared
from colstore.plan.rules.columns import prune_columns
from colstore.plan.rules.estimates import Estimator
from colstore.plan.rules.fields import prune_fields
from colstore.plan.rules.filters import move_filters_into_scans, push_filters
from colstore.plan.rules.joins import order_joins, push_semi_joins
from colstore.plan.rules.shapes import map_children


def optimize(plan: Plan, *, filter_in_scans: bool = True) -> Plan:
    """The plan to run. Without `filter_in_scans`, scans read every row and skip nothing."""
    return _Optimizer(plan, filter_in_scans).run(plan)


class _Optimizer:
    def __init__(self, whole: Plan, filter_in_scans: bool) -> None:
        self._estimator, self._filter_in_scans = Estimator(whole), filter_in_scans
        self._shared: dict[Plan, Plan] = {}

    def run(self, plan: Plan) -> Plan:
        plan = push_filters(plan)
        plan = push_semi_joins(plan)
        plan = order_joins(plan, self._estimator)
        if self._filter_in_scans:
            plan = move_filters_into_scans(plan)
        plan = prune_columns(plan)
        plan = prune_fields(plan)
        return self._run_on_shared(plan)

    def _run_on_shared(self, plan: Plan) -> Plan:
        """A shared plan is optimised by itself and once, so that it stays shared."""
        if not isinstance(plan, Shared):
            return map_children(plan, self._run_on_shared)
        if plan.source not in self._shared:
            self._shared[plan.source] = self.run(plan.source)
        return replace(plan, source=self._shared[plan.source])

"""Size estimation: how many bytes a plan's rows take, as far as can be told before it runs."""

import pyarrow as pa

from colstore.expr.tree import Column
from colstore.expr.walk import columns_of
from colstore.plan.logical import Filter, Plan, Project, Scan, Values
from colstore.plan.rules.estimates import Estimator

_VARIABLE_WIDTH = 24


class Sizes(Estimator):
    """Estimates for an optimised plan, whose scans have filters."""

    def rows(self, plan: Plan) -> float:
        if not isinstance(plan, Scan) or plan.filter is None:
            return super().rows(plan)
        tested = Scan(plan.name, plan.dataset, tuple((c, c) for c in columns_of(plan.filter)))
        return Estimator(tested).rows(Filter(tested, plan.filter))

    def share_between(self, column: Column, low: int, high: int) -> float:
        """How much of the column's range lies within these bounds; all, if it is unknown."""
        if (known := self._bounds(column)) is None:
            return 1.0
        return max(0, min(high, known[1]) - max(low, known[0]) + 1) / (known[1] - known[0] + 1)

    def bytes(self, plan: Plan) -> float:
        return self.rows(plan) * sum(_width(field.type) for field in plan.schema)


def _width(kind: pa.DataType) -> int:
    fixed = pa.types.is_primitive(kind) or pa.types.is_decimal(kind)
    return max(1, kind.bit_width // 8) if fixed and kind != pa.null() else _VARIABLE_WIDTH


def table_of(plan: Plan) -> Scan | Values | None:
    """The table that a plan reads, if it does no more than filter it and compute columns."""
    while isinstance(plan, Filter | Project):
        plan = plan.child
    return plan if isinstance(plan, Scan | Values) else None


def is_filtered(plan: Plan) -> bool:
    while isinstance(plan, Project):
        plan = plan.child
    return not isinstance(plan, Values) and (not isinstance(plan, Scan) or plan.filter is not None)


def table_bytes(plan: Plan) -> int | None:
    """The size by which a table is judged small: that of its files, or that of the needed columns
    once decoded, whichever is more. None for what is not a table."""
    table = table_of(plan)
    if isinstance(table, Scan):
        decoded = table.dataset.decoded_bytes([stored for _, stored in table.columns])
        return max(table.dataset.stored_bytes, decoded)
    return None if table is None else int(table.table.nbytes)

"""Which rows a trial writes."""

from collections.abc import Sequence

import pyarrow as pa

from colstore.advise.layouts.slices import Order, sorted_slices
from colstore.advise.layouts.table_sample import TableSample, is_sortable
from colstore.sort.external import sort_table
from colstore.sort.order import SortKey
from colstore.threads import Workers

_PARTS = 4


class Samples:
    """Rows that stand for the table in each sort order, and parts of them for slow codecs."""

    def __init__(self, sample: TableSample, partition_by: Order, workers: Workers) -> None:
        self._sample, self._workers = sample, workers
        # Each partition is sorted apart, so its columns lead every order.
        schema = sample.runs.schema
        self._leading = tuple(name for name in partition_by if is_sortable(schema.field(name).type))
        self._slices: dict[Order, pa.Table] = {}

    def prepare(self, orders: Sequence[Order]) -> None:
        """Collect the rows for these orders, all in one pass over the source."""
        wanted = [order for order in dict.fromkeys(orders) if order and order not in self._slices]
        if wanted and not self._sample.is_whole:
            keys = [self._leading + order for order in wanted]
            found = sorted_slices(self._sample, keys, self._workers)
            self._slices |= dict(zip(wanted, found, strict=True))

    def rows(self, order: Order, thinning: int = 1) -> pa.Table:
        """The sample for `order`, or one `thinning`th of it in a few runs."""
        self.prepare([order])
        table = self._slices.get(order)
        if table is None or not table.num_rows:
            table = self._sample.runs
        if thinning == 1:
            return table
        if order:
            keys = [SortKey(name) for name in self._leading + order]
            table = sort_table(table, keys, self._workers)
        stride = table.num_rows / _PARTS
        length = max(1, int(stride / thinning))
        starts = {int((part + 0.5) * stride - length / 2) for part in range(_PARTS)}
        return pa.concat_tables(table.slice(max(start, 0), length) for start in sorted(starts))

"""Reading a split in one pass, where its filter lets the scan skip nothing.

A scan decodes the filter's columns first, and the others only around the rows that match. Where
matches are everywhere, that second pass and the indexes only cost time.
"""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from colstore.exec import batches
from colstore.expr.evaluate import matches
from colstore.expr.walk import columns_of, is_deterministic
from colstore.io import ScanStats
from colstore.table.read.file_scan import ScanPlan
from colstore.table.read.task import ScanTask
from colstore.threads import Workers

# With a match in every so many rows, no page can be passed over.
_DENSE_ROWS = 256
# One pass is used after this many dense splits in a row; the scan gets another try at intervals.
_EVIDENCE, _RETRY_EVERY = 2, 16


class DenseScan:
    """Shared by a scan's tasks. Whichever way it reads a split, the rows are the same."""

    def __init__(self, plan: ScanPlan) -> None:
        assert plan.filter is not None
        self._filter, self._names = plan.filter, plan.output.names
        tested = [plan.table.field(name) for name in sorted(columns_of(plan.filter))]
        added = [field for field in tested if field.name not in self._names]
        self._unfiltered = replace(
            plan,
            output=pa.schema([*plan.output, *added]),
            filter=None,
            encoded=plan.encoded | {field.name for field in added if field.type == pa.string()},
        )
        self._dense_splits = 0

    @staticmethod
    def suits(plan: ScanPlan) -> bool:
        """Not for a filter on structs, of which the scan would read only some fields."""
        if plan.filter is None or not is_deterministic(plan.filter):
            return False
        tested = (plan.table.field(name).type for name in columns_of(plan.filter))
        return not any(map(pa.types.is_nested, tested))

    def run(self, task: ScanTask, workers: Workers, stats: ScanStats) -> Iterator[pa.Table]:
        decoded, returned, seen = stats.rows_decoded, stats.rows_returned, self._dense_splits
        if seen < _EVIDENCE or seen % _RETRY_EVERY == 0:
            yield from task.run(workers, stats)
        else:
            for table in replace(task, plan=self._unfiltered).run(workers, stats):
                for batch in table.to_batches():
                    kept = batches.keep(batch.select(self._names), matches(self._filter, batch))
                    stats.rows_returned -= len(batch) - len(kept)
                    yield pa.Table.from_batches([kept])
        decoded, returned = stats.rows_decoded - decoded, stats.rows_returned - returned
        is_dense = decoded == task.rows and returned * _DENSE_ROWS >= decoded
        self._dense_splits = self._dense_splits + 1 if is_dense else 0

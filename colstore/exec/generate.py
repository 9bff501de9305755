"""LATERAL VIEW: a row for each item of an array, in batches whose size does not depend on it."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow.gather import take_column
from colstore.arrow.sizes import widest_row
from colstore.arrow.vectors import array_of, as_list, offsets_of
from colstore.exec import batches
from colstore.exec.task import Task
from colstore.expr.compute.values import integers
from colstore.plan.physical.operators import Generate


def explode(operator: Generate, batch: pa.RecordBatch, task: Task) -> Iterator[pa.RecordBatch]:
    lists, kept = as_list(batch.column(operator.collection)), batch.select(operator.keep)
    lengths = integers(pc.list_value_length(lists))
    counts = np.maximum(lengths, int(operator.is_outer))
    ends = np.cumsum(counts)
    step = max(1, min(batches.BATCH_ROWS, task.batch_bytes // max(widest_row(kept), 1)))
    names = [*operator.keep, operator.position, operator.item]
    for start in range(0, int(ends[-1]), step):
        task.check()
        made = np.arange(start, min(start + step, int(ends[-1])))
        rows = np.searchsorted(ends, made, "right").astype(np.int32)
        positions = (made - (ends[rows] - counts[rows])).astype(np.int32)
        has_item = lengths[rows] > 0
        items = lists.values.take(array_of(offsets_of(lists)[rows] + positions, None, has_item))
        columns = [take_column(column, rows) for column in kept.columns]
        yield batches.make([*columns, array_of(positions, None, has_item), items], names, len(rows))

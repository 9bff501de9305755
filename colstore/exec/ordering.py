"""ORDER BY by external sort, LIMIT, and the two together as a top-N."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from colstore.arrow.sizes import batch_size
from colstore.exec import batches
from colstore.exec.batches import BATCH_ROWS
from colstore.exec.normalized_keys import ordered_words
from colstore.exec.task import Task
from colstore.sort.external import sort_table, sort_tables
from colstore.sort.order import SortKey


def _tables(given: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    return (pa.Table.from_batches([batches.decode(batch)]) for batch in given)


def _batches(table: pa.Table, task: Task) -> Iterator[pa.RecordBatch]:
    for batch in table.to_batches():
        task.check()
        yield from batches.slices(batch, BATCH_ROWS, task.batch_bytes)


def sort(
    keys: Sequence[SortKey], given: Iterable[pa.RecordBatch], task: Task
) -> Iterator[pa.RecordBatch]:
    """All rows in order, by way of sorted runs in scratch files if they exceed the budget."""

    def count_spill(size: int) -> None:
        task.check()
        task.counters.update(spills=1, spilled_bytes=size)

    # As a path, the resources make their folder only if the sort spills.
    for table in sort_tables(
        _tables(given), keys, task.budget, task.resources, task.workers, count_spill
    ):
        yield from _batches(table, task)


def top(
    keys: Sequence[SortKey], count: int, given: Iterable[pa.RecordBatch], task: Task
) -> Iterator[pa.RecordBatch]:
    """The first `count` rows in order; by a full sort if even those do not fit the budget."""
    rest = (_contenders(batch, keys[0], count) for batch in (given if count else ()))
    held: list[pa.RecordBatch] = []
    rows = size = 0

    def best() -> list[pa.RecordBatch]:
        table = sort_table(pa.concat_tables(_tables(held)), keys, task.workers)
        return list(_batches(table[:count], task))

    for batch in rest:
        held.append(batch)
        rows, size = rows + len(batch), size + batch_size(batch)
        if rows > max(2 * count, BATCH_ROWS // 16) or size > task.budget // 3:
            held = best()
            rows, size = sum(map(len, held)), sum(map(batch_size, held))
            if size > task.budget // 6:
                yield from head(sort(keys, itertools.chain(held, rest), task), count)
                return
    if held:
        yield from best()


def head(given: Iterable[pa.RecordBatch], count: int, offset: int = 0) -> Iterator[pa.RecordBatch]:
    """The `count` rows after the first `offset`."""
    for batch in given if count else ():
        if (rows := min(len(batch) - offset, count)) > 0:
            yield batch.slice(offset, rows)
            count -= rows
        offset = max(0, offset - len(batch))
        if not count:
            return


def _contenders(batch: pa.RecordBatch, key: SortKey, count: int) -> pa.RecordBatch:
    """Drop the rows that `count` others beat on the first key alone, where that is quick."""
    column = batch.column(key.column)
    if len(batch) < 4 * count or isinstance(column, pa.DictionaryArray):
        return batch
    if (order := ordered_words(column)) is None:
        return batch
    order = ~order if key.descending else order
    if (valid := batches.valid_rows([column])) is not None:
        order = np.where(valid, order, -(2**63) if key.nulls_first else 2**63 - 1)
    return batches.take(batch, batches.rows_where(order <= np.partition(order, count)[count]))

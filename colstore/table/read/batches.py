"""Cutting a stream of tables: into batches of one size, and down to some of its rows."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from colstore.arrow.rows import filter_rows
from colstore.arrow.vectors import array_of
from colstore.errors import LimitError
from colstore.expr import ranges
from colstore.expr.zones import RowRanges
from colstore.threads import SERIAL


def fixed_batches(tables: Iterable[pa.Table], size: int) -> Iterator[pa.RecordBatch]:
    """Batches of exactly `size` rows, but for the last. Only one that spans a seam is a copy."""
    held: list[pa.RecordBatch] = []
    room = size
    for table in tables:
        for batch in table.to_batches():
            while batch.num_rows >= room:
                yield _joined([*held, batch.slice(0, room)])
                batch, held, room = batch.slice(room, batch.num_rows - room), [], size
            if batch.num_rows:
                held.append(batch)
                room -= batch.num_rows
    if held:
        yield _joined(held)


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    try:
        return batches[0] if len(batches) == 1 else pa.concat_batches(batches)
    except (pa.ArrowInvalid, pa.ArrowCapacityError) as error:
        raise LimitError(
            f"{sum(map(len, batches)):,} rows do not fit in one batch ({error}); "
            "lower batch_size, or give the column a wider type with schema="
        ) from None


def rows_at(tables: Iterable[pa.Table], rows: RowRanges) -> Iterator[pa.Table]:
    """Only these rows, counted through the stream, which is not read beyond them."""
    start = 0
    for table in tables:
        wanted = ranges.window(rows, start, start := start + table.num_rows)
        if len(wanted) == 1:
            yield table.slice(wanted[0, 0], ranges.count(wanted))
        elif len(wanted):
            yield filter_rows(table, array_of(ranges.to_mask(wanted, table.num_rows)), SERIAL)
        if start >= rows[-1, 1]:
            return

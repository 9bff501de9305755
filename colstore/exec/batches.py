"""Record batches, as operators use them.

Columns have plain types, except that a string column may be dictionary-encoded in one batch and
not in the next. Such a dictionary has int32 indices and no NULL entry.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.gather import decode_column, take_column, true_rows
from colstore.arrow.sizes import batch_size
from colstore.arrow.vectors import mask_of

# Python's work for each batch holds the GIL, and at fewer rows costs more than cache misses save.
BATCH_ROWS = 1 << 20
# Far below what Arrow's 32-bit offsets reach.
BATCH_BYTES = 64 << 20
# A hash table's column is one array, all of which those offsets must reach.
MOST_TABLE_BYTES = 1 << 30
SMALL_DICTIONARY = 1024

_SCRAP_ROWS = BATCH_ROWS // 4
# Arrow filters by copying runs of rows, which pays only when nearly all of them stay.
_LONG_RUNS_SHARE = 0.95
_TAG = b"tag"


def make(
    columns: Sequence[pa.Array], names: Sequence[str], rows: int, tag: int = 0
) -> pa.RecordBatch:
    """A batch, which has its rows even with no columns."""
    if not columns:
        return pa.RecordBatch.from_arrays([pa.nulls(rows)], [""]).select([])
    return pa.RecordBatch.from_arrays(columns, names, metadata={_TAG: str(tag)} if tag else None)


def tag_of(batch: pa.RecordBatch) -> int:
    return int((batch.schema.metadata or {}).get(_TAG, 0))


def with_columns(batch: pa.RecordBatch, columns: Sequence[pa.Array], rows: int) -> pa.RecordBatch:
    return make(columns, batch.schema.names, rows, tag_of(batch))


def pick(batch: pa.RecordBatch, names: Iterable[str]) -> list[pa.Array]:
    return [batch.column(name) for name in names]


def empty(schema: pa.Schema) -> pa.RecordBatch:
    return make([pa.nulls(0, field.type) for field in schema], schema.names, 0)


def valid_rows(columns: Iterable[pa.Array]) -> Vector | None:
    """Which rows have no NULL in any of the columns; None if that is all of them."""
    masks = [mask_of(column.is_valid()) for column in columns if column.null_count]
    return np.logical_and.reduce(masks) if masks else None


def rows_where(mask: Vector) -> Vector:
    return np.flatnonzero(mask).astype(np.int32)


def zeros(count: int, dtype: npt.DTypeLike) -> Vector:
    values = buffers.empty(count, dtype)
    values.fill(0)
    return values


def take(batch: pa.RecordBatch, rows: Vector) -> pa.RecordBatch:
    return with_columns(batch, [take_column(column, rows) for column in batch.columns], len(rows))


def keep(batch: pa.RecordBatch, mask: pa.BooleanArray) -> pa.RecordBatch:
    """The rows for which the mask, which has no NULL, is true."""
    count = mask.true_count
    if count == len(batch):
        return batch
    if count >= _LONG_RUNS_SHARE * len(batch) or not batch.num_columns:
        return with_columns(batch, [column.filter(mask) for column in batch.columns], count)
    return take(batch, true_rows(mask))


def decode(batch: pa.RecordBatch, keep: int = -1) -> pa.RecordBatch:
    if pa.DictionaryType not in map(type, batch.schema.types):
        return batch
    return with_columns(batch, [decode_column(each, keep) for each in batch.columns], len(batch))


def concat(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    """One batch from several whose columns differ at most in being encoded."""
    if len(batches) == 1:
        return batches[0]
    if not batches[0].num_columns:
        return make([], [], sum(map(len, batches)))
    if not all(batch.schema.equals(batches[0].schema) for batch in batches):
        batches = [decode(batch) for batch in batches]
    return pa.concat_batches(batches)


def slices(batch: pa.RecordBatch, rows: int, size: int) -> Iterator[pa.RecordBatch]:
    """Even parts of about `rows` rows and `size` bytes at most."""
    if total := len(batch):
        parts = max(-(-total // rows), -(-batch_size(batch) // size))
        step = -(-total // parts)
        for start in range(0, total, step):
            yield batch if parts == 1 else batch.slice(start, min(step, total - start))


def coalesce(
    batches: Iterable[tuple[pa.RecordBatch, int]], rows: int, size: int
) -> Iterator[tuple[pa.RecordBatch, int]]:
    """Join (batch, bytes) pairs, up to `rows` rows and `size` bytes. Each tag keeps its order."""
    waiting: dict[int, _Pending] = {}
    for batch, its_size in batches:
        pending = waiting.setdefault(tag_of(batch), _Pending())
        if pending.batches and (
            pending.rows + len(batch) > rows
            or pending.size + its_size > size
            or not batch.schema.equals(pending.batches[0].schema)
        ):
            yield pending.release()
        pending.add(batch, its_size)
        if pending.rows > rows // 2 and len(pending.batches) == 1:
            yield pending.release()
    for pending in waiting.values():
        if pending.batches:
            yield pending.release()


def without_scraps(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    """Join the small batches that a filter leaves, so that later steps have fewer to handle."""
    lightened = (decode(b, SMALL_DICTIONARY) if len(b) <= _SCRAP_ROWS else b for b in batches)
    sized = ((batch, batch.get_total_buffer_size()) for batch in lightened)
    return (batch for batch, _ in coalesce(sized, 2 * _SCRAP_ROWS, size))


class _Pending:
    def __init__(self) -> None:
        self.batches: list[pa.RecordBatch] = []
        self.rows = self.size = 0

    def add(self, batch: pa.RecordBatch, size: int) -> None:
        self.batches.append(batch)
        self.rows += len(batch)
        self.size += size

    def release(self) -> tuple[pa.RecordBatch, int]:
        whole = concat(self.batches), self.size
        self.batches, self.rows, self.size = [], 0, 0
        return whole

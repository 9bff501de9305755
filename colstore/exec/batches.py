"""Record batches, as operators use them.

Columns have plain types, except that a string column may be dictionary-encoded in one batch and
not in the next. Such a dictionary has int32 indices and no NULL entry.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.kernels.exec import hash_rows

# Large enough that Python's share of the time vanishes, and small enough to stay in cache.
BATCH_ROWS = 1 << 17
# Far below what Arrow's 32-bit offsets reach.
BATCH_BYTES = 64 << 20
# A hash table's column is one array, all of which those offsets must reach.
MOST_TABLE_BYTES = 1 << 30
SMALL_DICTIONARY = 1024

_SCRAP_ROWS = BATCH_ROWS // 4
# Arrow filters by copying runs of rows, which pays only when nearly all of them stay.
_LONG_RUNS_SHARE = 0.95
# Up to this length, it matters little which of a dictionary's entries the rows use.
_SHORT_ENTRY_BYTES = 256
_TAG = b"tag"
_STRINGS = (pa.string().id, pa.binary().id)
# The commonest types of fixed width, as a NumPy type and how many of those make a value.
_GATHERED = {
    **{kind.id: ("u4", 1) for kind in (pa.int32(), pa.float32(), pa.date32())},
    **{kind.id: ("u8", 1) for kind in (pa.int64(), pa.float64(), pa.timestamp("ns"))},
    pa.decimal128(38).id: ("u8", 2),
}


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


def values_of(array: pa.Array, dtype: npt.DTypeLike, width: int = 1) -> Vector:
    """A fixed-width array's memory, `width` items to a row. NULL rows hold anything."""
    if not (count := len(array) * width):
        return np.empty(0, dtype)
    start = array.offset and array.offset * width * np.dtype(dtype).itemsize
    return np.frombuffer(array.buffers()[1], dtype, count, start)


def strings_of(array: pa.Array) -> tuple[Vector, Vector]:
    """A string or binary array's bytes and offsets."""
    _, offsets, data = array.buffers()
    ends = buffers.view(offsets, np.int32)[array.offset : array.offset + len(array) + 1]
    return buffers.view(data), ends


def array_of(values: Vector, kind: pa.DataType, valid: Vector | None = None) -> pa.Array:
    """An array over the same memory."""
    bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    count = values.nbytes // kind.byte_width
    return pa.Array.from_buffers(kind, count, [bitmap, pa.py_buffer(values)])


def mask_of(booleans: pa.Array) -> Vector:
    """A boolean array's values, as NumPy's."""
    bits = np.unpackbits(buffers.view(booleans.buffers()[1]), bitorder="little")
    return bits[booleans.offset : booleans.offset + len(booleans)].view(bool)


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


def gather(values: Vector, rows: Vector, width: int = 1) -> Vector:
    """`values[rows]`, for items of four or eight bytes and int32 rows that are known to exist."""
    out = buffers.empty(len(rows) * width, values.dtype)
    unsigned = np.uint32 if values.itemsize == 4 else np.uint64
    hash_rows.gather(values.view(unsigned), width, rows, out.view(unsigned))
    return out


def take_column(column: pa.Array, rows: Vector) -> pa.Array:
    """The given int32 rows, which are known to exist."""
    if isinstance(column, pa.DictionaryArray):
        return encoded(take_column(column.indices, rows), column.dictionary)
    kind = column.type
    if kind.id in _GATHERED and not column.null_count:
        dtype, width = _GATHERED[kind.id]
        return array_of(gather(values_of(column, dtype, width), rows, width), kind)
    return pc.take(column, array_of(rows, pa.int32()), boundscheck=False)


def take(batch: pa.RecordBatch, rows: Vector) -> pa.RecordBatch:
    return with_columns(batch, [take_column(column, rows) for column in batch.columns], len(rows))


def keep(batch: pa.RecordBatch, mask: pa.BooleanArray) -> pa.RecordBatch:
    """The rows for which the mask, which has no NULL, is true."""
    count = mask.true_count
    if count == len(batch):
        return batch
    if count >= _LONG_RUNS_SHARE * len(batch) or mask.offset or not batch.num_columns:
        return with_columns(batch, [column.filter(mask) for column in batch.columns], count)
    rows = buffers.empty(count, np.int32)
    hash_rows.select_bits(buffers.view(mask.buffers()[1]), len(mask), rows)
    return take(batch, rows)


def encoded(indices: pa.Array, dictionary: pa.Array) -> pa.Array:
    return pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)


def decode_column(column: pa.Array, keep: int = -1) -> pa.Array:
    """The column without its dictionary, unless that has at most `keep` entries."""
    if not isinstance(column, pa.DictionaryArray) or len(column.dictionary) <= keep:
        return column
    if column.null_count:
        return pc.take(column.dictionary, column.indices, boundscheck=False)
    return take_column(column.dictionary, values_of(column.indices, np.int32))


def decode(batch: pa.RecordBatch, keep: int = -1) -> pa.RecordBatch:
    if pa.DictionaryType not in map(type, batch.schema.types):
        return batch
    return with_columns(batch, [decode_column(each, keep) for each in batch.columns], len(batch))


def size_of(batch: pa.RecordBatch) -> int:
    """The batch's bytes once decoded. Short dictionary entries are taken to be used equally."""
    rows = len(batch)
    return sum(
        rows * kind.byte_width if kind.id in _GATHERED else _column_bytes(batch.column(place))
        for place, kind in enumerate(batch.schema.types)
    )


def _column_bytes(column: pa.Array) -> int:
    rows = len(column)
    if isinstance(column, pa.DictionaryArray):
        entries = column.dictionary
        size = _column_bytes(entries)
        if size > _SHORT_ENTRY_BYTES and (lengths := _lengths(entries)).max() > _SHORT_ENTRY_BYTES:
            used = values_of(column.indices.drop_null(), np.int32)
            return 4 * rows + int(gather(lengths, used).sum(dtype=np.int64))
        return rows * size // max(len(entries), 1)
    if column.type.id in _STRINGS and rows:
        # Array.nbytes is slow, and releases the GIL.
        ends = np.frombuffer(column.buffers()[1], np.int32, rows + 1, 4 * column.offset)
        return int(4 * rows + ends.item(-1) - ends.item(0))
    return int(column.nbytes)


def _lengths(strings: pa.Array) -> Vector:
    ends = strings_of(strings)[1]
    return ends[1:] - ends[:-1]


def widest_row(batch: pa.RecordBatch) -> int:
    """About the most bytes that a row has, for when one row may be repeated many times."""
    return sum(map(_widest_value, batch.columns))


def _widest_value(column: pa.Array) -> int:
    kind = column.type
    if not len(column):
        return 0
    if kind.id in _GATHERED:
        return int(kind.byte_width)
    if isinstance(column, pa.DictionaryArray):
        return _widest_value(column.dictionary)
    if kind.id in _STRINGS:
        return 4 + int(_lengths(column).max())
    if pa.types.is_list(kind) or pa.types.is_map(kind):
        longest = int(np.diff(values_of(column.offsets, np.int32)).max())
        return 4 + min(longest * _widest_value(column.values), int(column.nbytes))
    if pa.types.is_nested(kind):
        return sum(_widest_value(column.field(number)) for number in range(kind.num_fields))
    return int(column.nbytes) // len(column)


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
        parts = max(-(-total // rows), -(-size_of(batch) // size))
        step = -(-total // parts)
        for start in range(0, total, step):
            yield batch if parts == 1 else batch.slice(start, min(step, total - start))


def coalesce(
    batches: Iterable[tuple[pa.RecordBatch, int]], rows: int, size: int
) -> Iterator[tuple[pa.RecordBatch, int]]:
    """Join (batch, bytes) pairs, up to `rows` rows and `size` bytes. Each tag keeps its order."""
    waiting: dict[int, _Pending] = {}
    for batch, batch_size in batches:
        pending = waiting.setdefault(tag_of(batch), _Pending())
        if pending.batches and (
            pending.rows + len(batch) > rows
            or pending.size + batch_size > size
            or not batch.schema.equals(pending.batches[0].schema)
        ):
            yield pending.release()
        pending.add(batch, batch_size)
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

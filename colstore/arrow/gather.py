"""Gathering an array's rows by position, and undoing dictionary encoding."""

import numpy as np
import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import array_of, values_of
from colstore.kernels.common import row_ranges
from colstore.kernels.exec import hash_rows

# The commonest types of fixed width, as a NumPy type and how many of those make a value.
GATHERED = {
    **{kind.id: ("u4", 1) for kind in (pa.int32(), pa.float32(), pa.date32())},
    **{kind.id: ("u8", 1) for kind in (pa.int64(), pa.float64(), pa.timestamp("ns"))},
    pa.decimal128(38).id: ("u8", 2),
}


def true_rows(mask: pa.BooleanArray) -> Vector:
    """The int32 positions at which a mask with no NULL is true."""
    every_row, rows = np.array([[0, len(mask)]]), buffers.empty(mask.true_count, np.int32)
    row_ranges.positions(every_row, buffers.view(mask.buffers()[1]), mask.offset, rows)
    return rows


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
    if kind.id in GATHERED and not column.null_count:
        dtype, width = GATHERED[kind.id]
        return array_of(gather(values_of(column, dtype), rows, width), kind)
    import pyarrow.compute as pc  # It is slow to load.

    return pc.take(column, array_of(rows, pa.int32()), boundscheck=False)


def encoded(indices: pa.Array, dictionary: pa.Array) -> pa.Array:
    return pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)


def decode_column(column: pa.Array, keep: int = -1) -> pa.Array:
    """The column without its dictionary, unless that has at most `keep` entries."""
    if not isinstance(column, pa.DictionaryArray) or len(column.dictionary) <= keep:
        return column
    if column.null_count or column.indices.type != pa.int32():
        return column.dictionary.take(column.indices)
    return take_column(column.dictionary, values_of(column.indices, np.int32))

"""Gathering an array's rows by position, and undoing dictionary encoding."""

import numpy as np
import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import array_of, values_of
from colstore.kernels.common import row_ranges
from colstore.kernels.exec import columns

# The commonest types of fixed width, and the bytes of a value.
GATHERED = {
    kind.id: kind.byte_width
    for kind in (
        *(pa.int32(), pa.float32(), pa.date32()),
        *(pa.int64(), pa.float64(), pa.timestamp("ns"), pa.decimal128(38)),
    )
}


def true_rows(mask: pa.BooleanArray) -> Vector:
    """The int32 positions at which a mask with no NULL is true."""
    every_row, rows = np.array([[0, len(mask)]]), buffers.empty(mask.true_count, np.int32)
    row_ranges.positions(every_row, buffers.view(mask.buffers()[1]), mask.offset, rows)
    return rows


def gather(values: Vector, rows: Vector) -> Vector:
    """`values[rows]`, for int32 rows that are known to exist."""
    out = buffers.empty(len(rows), values.dtype)
    columns.gather(values.view(np.uint8), values.itemsize, rows, out.view(np.uint8))
    return out


def take_column(column: pa.Array, rows: Vector) -> pa.Array:
    """The given int32 rows, which are known to exist."""
    if isinstance(column, pa.DictionaryArray):
        return encoded(take_column(column.indices, rows), column.dictionary)
    kind = column.type
    if (width := GATHERED.get(kind.id)) and not column.null_count:
        return pa.Array.from_buffers(kind, len(rows), [None, columns.take(column, width, rows)], 0)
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

"""Picking values by a mask, and truths from a table."""

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import array_of, booleans_of, mask_of, values_of
from colstore.expr.compute.values import Value, as_array
from colstore.kernels.expr import match

_KERNEL_TYPES = frozenset(
    type.id for type in (pa.int32(), pa.int64(), pa.float64(), pa.date32(), pa.decimal128(1))
)


def choose(mask: pa.Array, chosen: Value, other: Value) -> pa.Array:
    """`chosen` where the mask, which has no NULL, is true, and else `other`."""
    type = chosen.type
    first, second = as_array(chosen), as_array(other)
    if pa.types.is_nested(type):
        # Arrow's if_else does not take every nested type.
        rows = np.arange(len(mask))
        places = np.where(mask_of(mask), rows % len(first), len(first) + rows % len(second))
        return pa.concat_arrays([first, second]).take(places)
    if type.id not in _KERNEL_TYPES or mask.offset:
        return pc.if_else(mask, chosen, other)
    out, bits = buffers.empty(len(mask) * type.byte_width), buffers.view(mask.buffers()[1])
    match.choose(bits, values_of(first), values_of(second), type.byte_width, out)
    if first.null_count or second.null_count:
        return array_of(
            out, type, mask_of(pc.if_else(mask, pc.is_valid(chosen), pc.is_valid(other)))
        )
    return array_of(out, type)


def look_up(table: npt.NDArray[np.bool_], keys: Vector, source: pa.Array) -> pa.Array:
    """`table[keys]`, NULL where `source` is. A key outside the table takes its last entry."""
    unsigned = keys.view(f"u{keys.itemsize}")
    if keys.itemsize == 8:
        unsigned = np.minimum(unsigned, len(table))
    bits = buffers.empty((len(keys) + 7) // 8)
    match.look_up(table.view(np.uint8), unsigned.astype(np.uint32, copy=False), bits)
    return booleans_of(bits, len(keys), source)

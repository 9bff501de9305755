"""An Arrow array's values as ORC's streams want them: with nothing for a NULL."""

import numpy as np
import pyarrow as pa

from colstore import buffers
from colstore.buffers import Vector
from colstore.kernels import validity


def bitmap(buffer: pa.Buffer, start: int, count: int) -> Vector:
    """`count` bits from bit `start`, moved to the front and followed by zeros."""
    held = buffers.view(buffer)[start >> 3 : (start + count + 7) >> 3]
    shift = start & 7
    bits: Vector = held >> shift
    if shift:
        bits[:-1] |= held[1:] << (8 - shift)
    bits = bits[: (count + 7) >> 3]
    if count & 7:
        bits[-1] &= (1 << (count & 7)) - 1
    return bits


def fixed_values(array: pa.Array) -> Vector:
    """Floats, or integers of the type's width. A decimal is two of int64."""
    width = array.type.byte_width
    valid, stored = array.buffers()
    values = buffers.view(stored)[array.offset * width :][: len(array) * width]
    if array.null_count:
        dense = buffers.empty((len(array) - array.null_count) * width)
        validity.gather(values, width, buffers.view(valid), array.offset, len(array), dense)
        values = dense
    return values.view(f"{'f' if pa.types.is_floating(array.type) else 'i'}{min(width, 8)}")


def dense_offsets(array: pa.Array) -> tuple[pa.Array, Vector]:
    """A string or list array in which NULLs are empty, and the offsets of its other rows."""
    if len(array) == array.null_count:
        return array, np.zeros(1, np.int32)
    valid, stored = array.buffers()[:2]
    offsets = buffers.view(stored, np.int32)[array.offset :][: len(array) + 1]
    if not array.null_count:
        return array, offsets
    dense = buffers.empty(len(array) - array.null_count + 1, np.int32)
    if validity.gather_offsets(offsets, buffers.view(valid), array.offset, dense):
        return array, dense
    return dense_offsets(array.drop_null())


def string_values(array: pa.Array) -> tuple[Vector, Vector]:
    """Bytes, and offsets into them that need not start at 0."""
    array, offsets = dense_offsets(array)
    return buffers.view(array.buffers()[2]), offsets


def padded(strings: pa.Array, length: int) -> pa.Array:
    """As a CHAR is stored."""
    import pyarrow.compute as pc

    return pc.utf8_rpad(strings, length)

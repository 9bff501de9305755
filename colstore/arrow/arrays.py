"""An Arrow array's values as columnar files hold them: with nothing for a NULL."""

import numpy as np
import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.kernels.common import validity


def array_of(kind: pa.DataType, count: int, *vectors: Vector | None) -> pa.Array:
    """An array on the given buffers, the validity bitmap first."""
    wrapped = [None if vector is None else pa.py_buffer(vector) for vector in vectors]
    return pa.Array.from_buffers(kind, count, wrapped)


def dense_bytes(array: pa.Array) -> Vector:
    """The bytes of values that all have one width."""
    width = array.type.byte_width
    valid, stored = array.buffers()
    values = buffers.view(stored)[array.offset * width :][: len(array) * width]
    if not array.null_count:
        return values
    dense = buffers.empty((len(array) - array.null_count) * width)
    validity.gather(values, width, buffers.view(valid), array.offset, len(array), dense)
    return dense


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


def dense_strings(array: pa.Array) -> pa.Array:
    """Strings or binary values, which share the array's bytes where they can."""
    if not array.null_count:
        return array
    array, offsets = dense_offsets(array)
    return array_of(array.type, len(offsets) - 1, None, offsets, buffers.view(array.buffers()[2]))

"""An Arrow array's values as columnar files hold them: with nothing for a NULL."""

import numpy as np
import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import from_buffers, offsets_of, values_of
from colstore.kernels.common import validity


def dense_bytes(array: pa.Array) -> Vector:
    """The bytes of values that all have one width."""
    width = array.type.byte_width
    valid, values = array.buffers()[0], values_of(array)
    if not array.null_count:
        return values
    dense = buffers.empty((len(array) - array.null_count) * width)
    validity.gather(values, width, buffers.view(valid), array.offset, len(array), dense)
    return dense


def dense_offsets(array: pa.Array) -> tuple[pa.Array, Vector]:
    """A string or list array in which NULLs are empty, and the offsets of its other rows."""
    if len(array) == array.null_count:
        return array, np.zeros(1, np.int32)
    valid, offsets = array.buffers()[0], offsets_of(array)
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
    return from_buffers(
        array.type, len(offsets) - 1, None, offsets, buffers.view(array.buffers()[2])
    )

"""Moving between Arrow's arrays and the NumPy vectors that kernels take."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import mask_of, numbers_of

Value: TypeAlias = "pa.Array | pa.Scalar"


def as_array(value: Value, length: int = 1) -> pa.Array:
    """An array as it is, or a scalar repeated."""
    return pa.repeat(value, length) if isinstance(value, pa.Scalar) else value


def decoded(value: Value) -> Value:
    """The value without dictionary encoding."""
    return value.dictionary_decode() if isinstance(value, pa.DictionaryArray) else value


def integers(array: pa.Array) -> Vector:
    """An integer or temporal array as int64, with zero for NULL."""
    values = numbers_of(array).astype(np.int64, copy=False)
    return np.where(mask_of(pc.is_valid(array)), values, 0) if array.null_count else values


def null_unless(array: pa.Array, keep: Value) -> pa.Array:
    """The array with NULL wherever `keep` is not true."""
    return pc.if_else(keep, array, pa.scalar(None, array.type))


def each_distinct(
    array: pa.Array, function: Callable[[Any], object], type: pa.DataType
) -> pa.Array:
    """Apply a Python function once to each distinct value: for what Arrow has no kernel for."""
    encoded = pc.dictionary_encode(array)
    results = [function(value) for value in encoded.dictionary.to_pylist()]
    return pa.array(results, type).take(encoded.indices)


def each_row(function: Callable[..., object], type: pa.DataType, *arrays: pa.Array) -> pa.Array:
    """Apply a Python function to each row in which no argument is NULL."""
    rows = zip(*(array.to_pylist() for array in arrays), strict=True)
    return pa.array([None if None in row else function(*row) for row in rows], type)

"""Moving between Arrow's arrays and the NumPy vectors that kernels take."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector

Value: TypeAlias = "pa.Array | pa.Scalar"

SECONDS_PER_DAY = 86_400
_COMMON_DTYPES = {
    pa.int32().id: np.int32,
    pa.date32().id: np.int32,
    pa.int64().id: np.int64,
    pa.timestamp("s").id: np.int64,
}


def as_array(value: Value, length: int = 1) -> pa.Array:
    """An array as it is, or a scalar repeated."""
    return pa.repeat(value, length) if isinstance(value, pa.Scalar) else value


def decoded(value: Value) -> Value:
    """The value without dictionary encoding."""
    return value.dictionary_decode() if isinstance(value, pa.DictionaryArray) else value


def vector(array: pa.Array, dtype: npt.DTypeLike = np.uint8) -> Vector:
    """A fixed-width array's values with no copy. Those of NULLs are arbitrary."""
    width = array.type.byte_width
    start = array.offset * width
    return buffers.view(array.buffers()[1])[start : start + len(array) * width].view(dtype)


def numbers(array: pa.Array) -> Vector:
    """The values of a numeric or temporal array, as NumPy's type of the same kind and width."""
    type = array.type
    if (dtype := _COMMON_DTYPES.get(type.id)) is not None:
        return vector(array, dtype)
    kind = "f" if pa.types.is_floating(type) else "u" if pa.types.is_unsigned_integer(type) else "i"
    return vector(array, f"{kind}{type.byte_width}")


def integers(array: pa.Array) -> Vector:
    """An integer or temporal array as int64, with zero for NULL."""
    values = numbers(array).astype(np.int64, copy=False)
    return np.where(flags(pc.is_valid(array)), values, 0) if array.null_count else values


def flags(array: pa.Array, null: bool = False) -> npt.NDArray[np.bool_]:
    """A boolean array as a NumPy mask, with `null` for NULL."""
    validity, bits = array.buffers()
    packed = buffers.view(bits)[: (array.offset + len(array) + 7) // 8]
    if array.null_count:
        valid = buffers.view(validity)[: len(packed)]
        packed = packed | ~valid if null else packed & valid
    unpacked = np.unpackbits(packed, count=array.offset + len(array), bitorder="little")
    return unpacked[array.offset :].view(np.bool_)


def text_buffers(array: pa.Array) -> tuple[Vector, Vector]:
    """The bytes of a string or binary array, and its offsets into them."""
    _, offsets, data = array.buffers()
    ends = buffers.view(offsets, np.int32)[array.offset : array.offset + len(array) + 1]
    return buffers.view(data), ends if len(array) else np.zeros(1, np.int32)


def validity(*sources: "Value | npt.NDArray[np.bool_]") -> pa.Buffer | None:
    """A bitmap of the rows that are valid in every array and true in every mask."""
    bitmap = None
    for source in sources:
        if isinstance(source, np.ndarray):
            bits = np.packbits(source, bitorder="little")
        elif isinstance(source, pa.Scalar) or not source.null_count:
            continue
        elif source.offset % 8 or pa.types.is_null(source.type):
            bits = np.packbits(flags(pc.is_valid(source)), bitorder="little")
        else:
            bits = buffers.view(source.buffers()[0])[source.offset // 8 :][: (len(source) + 7) // 8]
        bitmap = bits if bitmap is None else bitmap & bits
    return None if bitmap is None else pa.py_buffer(bitmap)


def wrap(values: Vector, type: pa.DataType, *sources: Any) -> pa.Array:
    """An array over `values`, a mask or numbers of the type's width; valid as by `validity`."""
    if values.dtype == np.bool_:
        return wrap_bits(np.packbits(values, bitorder="little"), len(values), *sources)
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(type, data.size // type.byte_width, [validity(*sources), data])


def wrap_bits(bits: Vector, length: int, *sources: Any) -> pa.Array:
    """A boolean array over a bitmap; valid as by `validity`."""
    return pa.Array.from_buffers(pa.bool_(), length, [validity(*sources), pa.py_buffer(bits)])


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

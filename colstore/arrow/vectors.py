"""Zero-copy moves between Arrow's arrays and the NumPy vectors that kernels take.

Each function honours an array's offset, and accepts an empty array, whose buffers may be missing.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.buffers import Bytes, Mask, Vector

Validity: TypeAlias = "pa.Array | pa.Scalar | Mask | None"
"""Says which rows are valid: those that are not NULL in an array, or are true in a mask."""

_SIGN = np.int64(-(2**63))


def values_of(array: pa.Array, dtype: npt.DTypeLike = np.uint8) -> Vector:
    """A fixed-width array's memory, seen as `dtype`. NULL rows hold anything."""
    if not len(array):
        return np.empty(0, dtype)
    width = array.type.byte_width
    count = len(array) * width // np.dtype(dtype).itemsize
    return np.frombuffer(array.buffers()[1], dtype, count, array.offset * width)


def numbers_of(array: pa.Array) -> Vector:
    """A numeric or temporal array's values, as NumPy's type of the same kind and width."""
    type = array.type
    kind = "f" if pa.types.is_floating(type) else "u" if pa.types.is_unsigned_integer(type) else "i"
    return values_of(array, f"{kind}{type.byte_width}")


def canonical_doubles(array: pa.Array) -> Vector:
    """Floats as doubles, with one NaN for all and 0.0 for -0.0."""
    with np.errstate(invalid="ignore"):
        doubles: Vector = np.add(numbers_of(array), 0.0, dtype=np.float64)
    doubles[np.isnan(doubles)] = np.nan
    return doubles


def ordered_integers(array: pa.Array) -> Vector:
    """int64 keys in the order of a numeric or temporal array. NaN is last, and -0.0 is 0.0."""
    values = numbers_of(array)
    if values.dtype.kind == "f":
        bits = canonical_doubles(array).view(np.int64)
        return bits ^ ((bits >> 63) & ~_SIGN)
    if values.dtype == np.uint64:
        return values.view(np.int64) ^ _SIGN
    return values.astype(np.int64, copy=False)


def offsets_of(array: pa.Array, dtype: npt.DTypeLike = np.int32) -> Vector:
    """Where each string or list starts, and where the last ends."""
    if not len(array):
        return np.zeros(1, dtype)
    return buffers.view(array.buffers()[1], dtype)[array.offset : array.offset + len(array) + 1]


def strings_of(array: pa.Array) -> tuple[Vector, Vector]:
    """A string or binary array's bytes, and its offsets into them."""
    return buffers.view(array.buffers()[2]), offsets_of(array)


def list_parts(array: pa.Array) -> tuple[pa.Array, Vector]:
    """A list or map array's items, and offsets into just those."""
    ends = offsets_of(array)
    return array.values[int(ends[0]) : int(ends[-1])], ends - ends[0]


def unpack_bits(bitmap: "pa.Buffer | Vector | None", offset: int, count: int) -> Vector:
    """Part of a bitmap, as a byte for each bit."""
    skipped = offset % 8
    bits = buffers.view(bitmap)[offset // 8 :]
    return np.unpackbits(bits, count=skipped + count, bitorder="little")[skipped:]


def mask_of(booleans: pa.Array | pa.ChunkedArray, null: bool = False) -> Mask:
    """A boolean column's values, with `null` for NULL."""
    array = booleans.combine_chunks() if isinstance(booleans, pa.ChunkedArray) else booleans
    valid, bits = array.buffers()
    mask = unpack_bits(bits, array.offset, len(array)).view(np.bool_)
    if not array.null_count:
        return mask
    is_valid = unpack_bits(valid, array.offset, len(array)).view(np.bool_)
    return mask | ~is_valid if null else mask & is_valid


def validity(*sources: Validity) -> pa.Buffer | None:
    """A bitmap of the rows that are valid in all of the sources; None if that is every row."""
    bitmap = None
    for source in sources:
        if isinstance(source, np.ndarray):
            bits = np.packbits(source, bitorder="little")
        elif source is None or isinstance(source, pa.Scalar) or not source.null_count:
            continue
        elif source.offset % 8 or pa.types.is_null(source.type):
            bits = np.packbits(mask_of(source.is_valid()), bitorder="little")
        else:
            bits = buffers.view(source.buffers()[0])[source.offset // 8 :][: (len(source) + 7) // 8]
        bitmap = bits if bitmap is None else bitmap & bits
    return None if bitmap is None else pa.py_buffer(bitmap)


def from_buffers(
    type: pa.DataType,
    count: int,
    *vectors: "Bytes | pa.Buffer | None",
    children: Sequence[pa.Array] | None = None,
) -> pa.Array:
    """An array on the given buffers, the validity bitmap first."""
    wrapped = [None if vector is None else pa.py_buffer(vector) for vector in vectors]
    return pa.Array.from_buffers(type, count, wrapped, children=children)


def array_of(values: Vector, type: pa.DataType | None = None, *valid: Validity) -> pa.Array:
    """An array over a mask, or over values of the type's width. `pa.array` would import pandas."""
    if values.dtype == np.bool_:
        return booleans_of(np.packbits(values, bitorder="little"), len(values), *valid)
    type = pa.from_numpy_dtype(values.dtype) if type is None else type
    count = values.nbytes // type.byte_width
    return from_buffers(type, count, validity(*valid), np.ascontiguousarray(values))


def booleans_of(bitmap: Vector, count: int, *valid: Validity) -> pa.Array:
    return from_buffers(pa.bool_(), count, validity(*valid), bitmap)


def array_of_texts(texts: Sequence[bytes | None], type: pa.DataType) -> pa.Array:
    """A string or binary array. `pa.array` would import pandas."""
    offsets = np.cumsum([0, *(len(text or b"") for text in texts)], dtype=np.int32)
    valid = validity(np.array([text is not None for text in texts], np.bool_))
    return from_buffers(type, len(texts), valid, offsets, b"".join(filter(None, texts)))


def with_values(lists: pa.Array, type: pa.DataType, values: pa.Array) -> pa.Array:
    """The same lists or maps as another type, over what takes the place of `lists.values`."""
    return pa.Array.from_buffers(type, len(lists), lists.buffers()[:2], -1, lists.offset, [values])


def as_list(array: pa.Array) -> pa.Array:
    """A list as it is, or a map as a list of its entries."""
    if not pa.types.is_map(array.type):
        return array
    return with_values(array, pa.list_(array.type.field(0)), array.values)

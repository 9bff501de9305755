"""Exact conversion of arrays between an Arrow type and the type that stores it.

Arrow's own cast stops at many pairs, at any depth; this goes through the nesting itself.
pyarrow.compute is slow to import, and most reads convert nothing, so it is imported where used.
"""

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.vectors import as_list, from_buffers, validity
from colstore.errors import LimitError, SchemaError
from colstore.types.storage import children, is_any_list, is_view, plain_type


class _TooLargeError(Exception):
    """More bytes, elements or entries than the offsets or indices reach."""


def convert_column(column: pa.Array | pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """The same values as another type: to a stored type, or back. SchemaError if any would change.

    An array gives an array and a chunked array a chunked one; but large strings, and others that
    32-bit offsets cannot reach at once, always give a chunked one.
    """
    if column.type == kind:
        return column
    chunked = isinstance(column, pa.ChunkedArray)
    chunks = column.chunks if chunked else [column]
    is_timestamp = types.is_timestamp(kind) and types.is_timestamp(column.type)
    if is_timestamp and kind.unit == column.type.unit:  # Only the zone differs.
        views = [chunk.view(kind) for chunk in chunks]
        return pa.chunked_array(views, kind) if chunked else views[0]
    try:
        converted = [part for chunk in chunks for part in _convert_in_chunks(chunk, kind)]
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
        raise SchemaError(f"{column.type} cannot be held exactly as {kind}: {error}") from None
    return pa.chunked_array(converted, kind) if chunked or len(converted) > 1 else converted[0]


def _convert_in_chunks(array: pa.Array, kind: pa.DataType) -> list[pa.Array]:
    try:
        return [_convert(array, kind)]
    except (_TooLargeError, pa.ArrowCapacityError):
        if len(array) == 1:
            raise LimitError(
                f"one value is over the limit of {limits.VALUE_BYTES:,} bytes"
            ) from None
    half = len(array) // 2
    return _convert_in_chunks(array[:half], kind) + _convert_in_chunks(array[half:], kind)


def _convert(array: pa.Array, kind: pa.DataType) -> pa.Array:
    source = array.type
    if source == kind:
        return array
    if isinstance(source, pa.BaseExtensionType):
        return _convert(array.storage, kind)
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, _convert(array, kind.storage_type))
    if types.is_null(source) or (types.is_null(kind) and array.null_count == len(array)):
        return pa.nulls(len(array), kind)
    if types.is_dictionary(source) and not types.is_dictionary(kind):
        return _convert(_decode_dictionary(array), kind)
    if types.is_run_end_encoded(source):
        ends = array.run_ends.to_numpy()
        runs = np.searchsorted(ends, np.arange(len(array)) + array.offset, "right")
        return _convert(_take(_convert(array.values, kind), pa.array(runs)), kind)
    if types.is_dictionary(kind):
        return _encode_dictionary(array, kind)
    if types.is_run_end_encoded(kind):
        values = _convert(array, kind.value_type)
        ends = pa.array(np.arange(1, len(array) + 1), kind.run_end_type)
        return pa.RunEndEncodedArray.from_arrays(ends, values, kind)
    if types.is_struct(source) and types.is_struct(kind) and source.num_fields == kind.num_fields:
        return _convert_struct(array, kind)
    if types.is_union(source) and types.is_union(kind) and source.num_fields == kind.num_fields:
        return _convert_union(array, kind)
    if (is_any_list(source) and is_any_list(kind)) or (types.is_map(source) and types.is_map(kind)):
        return _convert_list(array, kind)
    return _convert_primitive(array, kind)


def _take(array: pa.Array, positions: pa.Array) -> pa.Array:
    """In the array's own type if Arrow can, and else in the plain one."""
    try:
        return array.take(positions)
    except pa.ArrowNotImplementedError:  # String views and run-end encoding, at any depth.
        return _convert(array, plain_type(array.type)).take(positions)


def _decode_dictionary(array: pa.Array) -> pa.Array:
    values = _convert(array.dictionary, plain_type(array.type))
    if not len(values):  # Under a null struct, pyarrow leaves indices that point at nothing.
        return pa.nulls(len(array), values.type)
    # Repeats may take the values past 2 GiB.
    if types.is_string(values.type):
        values = values.cast(pa.large_string())
    elif types.is_binary(values.type):
        values = values.cast(pa.large_binary())
    return values.take(array.indices)


def _encode_dictionary(array: pa.Array, kind: pa.DataType) -> pa.Array:
    capacity = 1 << (kind.index_type.bit_width - types.is_signed_integer(kind.index_type))
    if not types.is_dictionary(array.type) or len(array.dictionary) > capacity:
        array = _convert(array, plain_type(kind))
        if types.is_nested(array.type):  # Arrow cannot hash these.
            positions = pa.array(np.arange(len(array)), mask=array.is_null().to_numpy(False))
            array = pa.DictionaryArray.from_arrays(positions, array)
        else:
            array = array.dictionary_encode()
    if len(array.dictionary) > capacity:  # Chunks with small dictionaries were stored as one.
        raise _TooLargeError
    values = _convert(array.dictionary, kind.value_type)
    indices = array.indices.cast(kind.index_type)
    return pa.DictionaryArray.from_arrays(indices, values, ordered=kind.ordered, safe=False)


def _convert_struct(array: pa.Array, kind: pa.DataType) -> pa.Array:
    members = []
    for index, field in enumerate(kind):
        member = array.field(index)
        if member.type != field.type:
            member = _convert_visible(member, array, field.type)
        members.append(member)
    return pa.Array.from_buffers(kind, len(array), [validity(array)], children=members)


def _convert_visible(member: pa.Array, parent: pa.Array, kind: pa.DataType) -> pa.Array:
    """What lies under a null parent is no value, so it must not fail the conversion."""
    try:
        return _convert(member, kind)
    except pa.ArrowInvalid:
        if not parent.null_count:
            raise
    visible = pa.array(np.arange(len(parent)), mask=parent.is_null().to_numpy(False))
    return _convert(_take(member, visible), kind)


def _convert_union(array: pa.Array, kind: pa.DataType) -> pa.Array:
    rows = slice(array.offset, array.offset + len(array))
    codes = buffers.view(array.buffers()[1], np.int8)[rows]
    new_codes, offsets = np.empty(len(array), np.int8), np.empty(len(array), np.int32)
    members = []
    for index, field in enumerate(kind):
        chosen = codes == array.type.type_codes[index]
        positions = np.flatnonzero(chosen)
        new_codes[positions] = kind.type_codes[index]
        offsets[positions] = np.arange(len(positions))
        if array.type.mode == "dense":
            positions = buffers.view(array.buffers()[2], np.int32)[rows][positions]
        taken = pa.array(positions)
        if kind.mode == "sparse":
            taken = taken.take(pa.array(offsets, mask=~chosen))
        member = array.field(index)
        members.append(_convert(_convert(member, plain_type(member.type)).take(taken), field.type))
    parts = [None, new_codes, offsets][: kind.num_buffers]
    return from_buffers(kind, len(array), *parts, children=members)


def _convert_list(array: pa.Array, kind: pa.DataType) -> pa.Array:
    array = as_list(array)
    lengths = array.value_lengths().fill_null(0).to_numpy()
    element = pa.struct(children(kind)) if types.is_map(kind) else kind.value_type
    elements = array.flatten()
    if types.is_fixed_size_list(kind):
        present = array.is_valid().to_numpy(False)
        if (lengths[present] != kind.list_size).any():
            raise pa.ArrowInvalid(f"a list does not have {kind.list_size} elements")
        if array.null_count:
            slots = np.repeat(present, kind.list_size)
            elements = _take(elements, pa.array(np.cumsum(slots) - 1, mask=~slots))
        parts = []
    else:
        large = types.is_large_list(kind) or types.is_large_list_view(kind)
        if not large and len(elements) > limits.VALUE_BYTES:
            raise _TooLargeError
        offsets = np.zeros(len(array) + 1, np.int64 if large else np.int32)
        np.cumsum(lengths, out=offsets[1:])
        parts = [offsets, lengths.astype(offsets.dtype)][: kind.num_buffers - 1]
    items = _convert(elements, element)
    return from_buffers(kind, len(array), validity(array), *parts, children=[items])


def _convert_primitive(array: pa.Array, kind: pa.DataType) -> pa.Array:
    source = array.type
    if kind in (pa.string(), pa.binary()) and not types.is_primitive(source):
        return _narrow_bytes(array, kind)
    if types.is_date64(source) and types.is_date32(kind):
        return _checked_cast(array, kind)
    if types.is_floating(source) and types.is_floating(kind) and source.bit_width > kind.bit_width:
        return _checked_cast(array, kind)
    if types.is_integer(source) and types.is_temporal(kind):
        array = array.cast(pa.int32() if kind.bit_width == 32 else pa.int64())
    if types.is_integer(source) and types.is_decimal(kind):
        # Arrow judges this cast by the integer's width, not by the values.
        array = array.cast(pa.decimal128(20, 0))
    converted = array.cast(kind)
    if types.is_time(kind):
        converted.validate(full=True)
    return converted


def _checked_cast(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """For casts that Arrow lets round."""
    import pyarrow.compute as pc

    converted = array.cast(kind)
    same = pc.equal(array, converted.cast(array.type))
    if types.is_floating(array.type):
        same = pc.or_(same, pc.is_nan(array))
    if same.false_count:
        raise pa.ArrowInvalid(f"{array[pc.index(same, False).as_py()]} would change")
    return converted


def _narrow_bytes(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """Strings or bytes in any layout, under 32-bit offsets."""
    import pyarrow.compute as pc

    source = array.type
    if array.get_total_buffer_size() <= limits.VALUE_BYTES and not is_view(source):
        return array.cast(kind)
    if is_view(source):
        views = buffers.view(array.buffers()[1], np.int32)[4 * array.offset :]
        if views[: 4 * len(array) : 4].sum(dtype=np.int64) > limits.VALUE_BYTES:
            raise _TooLargeError
        return array.cast(kind)
    if (pc.sum(pc.binary_length(array)).as_py() or 0) > limits.VALUE_BYTES:
        raise _TooLargeError
    # The copy counts its offsets from zero.
    return pa.concat_arrays([array]).cast(kind)

"""Hive's hash of a row, which picks its bucket and is SQL's `hash()`. NULL hashes to 0."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import (
    array_of,
    list_parts,
    offsets_of,
    values_of,
)
from colstore.errors import UnsupportedError
from colstore.kernels.expr import bucket_hash
from colstore.types.conversion import convert_column
from colstore.types.hive import char_type, type_name
from colstore.types.storage import children, hive_field, member_of
from colstore.types.units import PER_SECOND

# Keeps the offsets of fixed-width values within 32 bits.
_STEP_ROWS = 1 << 20


def hive_hash(
    columns: Sequence[pa.Array | pa.ChunkedArray],
    version: int,
    fields: Sequence[pa.Field] | None = None,
) -> pa.Array:
    """An int32 for each row, by `bucketing_version` 1 or 2. `fields` tell char and varchar."""
    total = np.zeros(len(columns[0]), np.uint32)
    for number, column in enumerate(columns):
        field = hive_field(fields[number] if fields else pa.field("", column.type))
        _check(field, version)
        column = convert_column(column, field.type)
        chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
        total *= np.uint32(31)
        total += np.concatenate([total[:0], *(_hash(chunk, field, version) for chunk in chunks)])
    return array_of(total, pa.int32())


def _check(field: pa.Field, version: int) -> None:
    """A wrong hash would have Hive look for rows in the wrong bucket."""
    kind = field.type
    is_known = any(
        test(kind)
        for test in (types.is_boolean, types.is_integer, types.is_floating, types.is_date)
    )
    if version == 2:
        is_known |= types.is_string(kind) and not _is_char(field)
    elif types.is_nested(kind) and not types.is_union(kind):
        for child in children(kind):
            _check(child, version)
        is_known = True
    else:
        is_known |= types.is_string(kind) or types.is_binary(kind) or types.is_decimal128(kind)
        is_known |= types.is_timestamp(kind) and kind.tz is None
    if not is_known:
        raise UnsupportedError(
            f"Hive's version {version} hash of {type_name(field)} is not confirmed, so "
            f"{field.name or 'it'!r} cannot be hashed; use a key of another type"
        )


def _is_char(field: pa.Field) -> bool:
    return (marked := char_type(field)) is not None and marked[0] == "char"


def _hash(array: pa.Array, field: pa.Field, version: int) -> Vector:
    if array.null_count == len(array):
        return np.zeros(len(array), np.uint32)
    if types.is_nested(array.type):
        codes = _hash_nested(array, field.type)
    elif types.is_string(array.type) or types.is_binary(array.type):
        codes = _hash_bytes(array, field, version)
    else:
        codes = _hash_fixed(array, version)
    if array.null_count:
        codes[array.is_null().to_numpy(False)] = 0
    return codes


def _hash_nested(array: pa.Array, kind: pa.DataType) -> Vector:
    codes = np.zeros(len(array), np.uint32)
    if types.is_struct(kind):
        for index, field in enumerate(kind):
            codes = codes * np.uint32(31) + _hash(member_of(array, index), field, 1)
        return codes
    elements, offsets = list_parts(array)
    if types.is_map(kind):
        keys, items = (
            _hash(*pair, 1) for pair in zip(elements.flatten(), children(kind), strict=True)
        )
        sums = np.cumsum(np.concatenate([codes[:1], keys ^ items]), dtype=np.uint32)
        return np.asarray(np.diff(sums[offsets]))
    bucket_hash.fold(_hash(elements, kind.value_field, 1).view(np.int32), offsets, 0, codes)
    return codes


def _hash_bytes(array: pa.Array, field: pa.Field, version: int) -> Vector:
    if _is_char(field):
        import pyarrow.compute as pc

        array = pc.utf8_rtrim(array, " ")
    data, offsets = buffers.view(array.buffers()[2], np.int8), offsets_of(array)
    codes = np.empty(len(array), np.uint32)
    if version == 2:
        bucket_hash.murmur3(data, offsets, codes)
    else:
        is_string = types.is_string(array.type) and char_type(field) is None
        bucket_hash.fold(data, offsets, 0 if is_string else 1, codes)
    return codes


def _hash_fixed(array: pa.Array, version: int) -> Vector:
    kind = array.type
    if types.is_boolean(kind):
        return np.asarray(array.fill_null(False).to_numpy(False), np.uint32)
    codes = np.empty(len(array), np.uint32)
    if types.is_decimal(kind):
        bucket_hash.decimals(values_of(array), kind.scale, codes)
        return codes
    width = kind.byte_width
    values = values_of(array, f"i{width}")
    if types.is_timestamp(kind):
        seconds, fraction = np.divmod(values, PER_SECOND[kind.unit])
        values = seconds << 30 | fraction * (10**9 // PER_SECOND[kind.unit])
    elif types.is_floating(kind):
        floats = values.view(f"f{width}")
        values = np.where(np.isnan(floats), floats.dtype.type("nan"), floats).view(values.dtype)
        if version == 2:  # Hive converts the bits, as a number, back to a float.
            values = values.astype(floats.dtype).view(values.dtype)
    if version == 2 and width > 1:
        for start in range(0, len(array), _STEP_ROWS):
            part = values[start : start + _STEP_ROWS].byteswap().view(np.int8)
            offsets = np.arange(0, len(part) + 1, width, dtype=np.int32)
            bucket_hash.murmur3(part, offsets, codes[start : start + _STEP_ROWS])
        return codes
    return (values ^ values >> 32 if width == 8 else values).astype(np.uint32)

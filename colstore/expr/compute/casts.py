"""CAST. An integer or timestamp that does not fit raises; other failed casts give NULL."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from colstore import limits
from colstore.arrow.vectors import (
    array_of,
    as_list,
    numbers_of,
    validity,
)
from colstore.errors import QueryError, SchemaError
from colstore.expr.compute import decimals, nested, text
from colstore.expr.compute.values import each_distinct, integers
from colstore.expr.precision import out_of_range, too_fine
from colstore.expr.walk import describe_type
from colstore.types.conversion import convert_column
from colstore.types.storage import member_of, plain_type
from colstore.types.units import FRACTION_DIGITS, PER_SECOND, SECONDS_PER_DAY

_SECONDS = pa.decimal128(38, 9)


def cast_values(values: pa.Array, *, type: pa.DataType) -> pa.Array:
    """The values as `type`. `typing.cast` has checked that the two types convert."""
    if values.type == type:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), type)
    values = relayout(values, plain_type(values.type))
    target = plain_type(type)
    return relayout(values if values.type == target else _convert(values, target), type)


def floor_timestamps(values: pa.Array, *, type: pa.DataType) -> pa.Array:
    """Strings, dates or timestamps as timestamps, less the digits that `type` has no room for."""
    if types.is_string(values.type):
        return text.parse_timestamps(values, type, floors=True)
    return _rescale_ticks(values, ticks_per_day(values.type), type)


def relayout(values: pa.Array, type: pa.DataType) -> pa.Array:
    """The same values in another of Arrow's layouts."""
    try:
        result = convert_column(values, type)
    except SchemaError as error:
        raise QueryError(f"cannot cast to {describe_type(type)}: {error}") from None
    if not isinstance(result, pa.ChunkedArray):
        return result
    limits.check("the size of one batch of a column, in bytes,", result.nbytes, limits.VALUE_BYTES)
    return result.combine_chunks()


def ticks_per_day(type: pa.DataType) -> int:
    """How many steps of a date, time, timestamp or duration make a day."""
    return 1 if types.is_date(type) else SECONDS_PER_DAY * PER_SECOND[type.unit]


def _convert(values: pa.Array, type: pa.DataType) -> pa.Array:
    source = values.type
    if types.is_nested(type):
        return _convert_nested(values, type)
    if types.is_float16(source):
        return cast_values(values.cast(pa.float32()), type=type)
    if types.is_float16(type):
        return cast_values(values, type=pa.float32()).cast(type)
    if types.is_string(type):
        return _to_string(values)
    if types.is_binary(type) or types.is_fixed_size_binary(type):
        return relayout(values.cast(pa.binary()), type)
    if types.is_string(source):
        return _from_string(values, type)
    if types.is_boolean(source):
        return cast_values(values.cast(pa.int8()), type=type)
    if types.is_temporal(source):
        return _from_temporal(values, type)
    if types.is_boolean(type):
        return pc.not_equal(values, pa.scalar(0, source))
    if types.is_temporal(type):
        return _to_temporal(values, type)
    if types.is_decimal256(source) or types.is_decimal256(type):
        return _convert_wide(values, type)
    if types.is_decimal(type):
        return _to_decimal(values, type)
    return _to_float(values, type) if types.is_floating(type) else _to_integer(values, type)


def _to_string(values: pa.Array) -> pa.Array:
    if types.is_boolean(values.type):
        return pc.if_else(values, "TRUE", "FALSE")
    try:
        return text.spell(values)
    except pa.ArrowInvalid:
        return each_distinct(values, lambda data: data.decode(errors="replace"), pa.string())


def _from_string(values: pa.Array, type: pa.DataType) -> pa.Array:
    if types.is_boolean(type):
        return pc.not_equal(values, "")
    if types.is_unsigned_integer(type):
        return decimals.to_integers(text.parse(values, _SECONDS), type)
    if types.is_time(type):
        dated = pc.binary_join_element_wise("1970-01-01", values, " ")
        return floor_timestamps(dated, type=pa.timestamp(type.unit)).cast(type)
    return _convert_wide(values, type) if types.is_decimal256(type) else text.parse(values, type)


def _from_temporal(values: pa.Array, type: pa.DataType) -> pa.Array:
    source = values.type
    if types.is_temporal(type):
        surplus = 1 if types.is_date(type) else ticks_per_day(source) // ticks_per_day(type)
        if surplus > 1 and (integers(values) % surplus).any():
            raise too_fine("a value", type)
        return _rescale_ticks(values, ticks_per_day(source), type)
    if types.is_time(source) or types.is_duration(source):
        return cast_values(array_of(integers(values), pa.int64(), values), type=type)
    if types.is_integer(type):
        seconds = _rescale_ticks(values, ticks_per_day(source), pa.timestamp("s"))
        return cast_values(seconds.view(pa.int64()), type=type)
    if types.is_date(source):
        values = _rescale_ticks(values, 1, pa.timestamp("s"))
    exact = decimals.from_integers(values, FRACTION_DIGITS[values.type.unit])
    return cast_values(exact, type=type)


def _to_temporal(values: pa.Array, type: pa.DataType) -> pa.Array:
    # Hive takes an integer as milliseconds, and any other number as seconds.
    if types.is_integer(values.type):
        return _rescale_ticks(_to_integer(values, pa.int64()), SECONDS_PER_DAY * 1000, type)
    seconds = cast_values(values, type=_SECONDS)
    ticks = decimals.to_integers(seconds, pa.int64(), FRACTION_DIGITS[type.unit])
    if ticks.null_count > seconds.null_count:
        raise out_of_range("a value", type)
    kept = decimals.from_integers(ticks, FRACTION_DIGITS[type.unit])
    if pc.not_equal(decimals.rescale(kept, _SECONDS), seconds).true_count:
        raise too_fine("a value", type)
    return ticks.view(type)


def _rescale_ticks(values: pa.Array, per_day: int, type: pa.DataType) -> pa.Array:
    """Ticks as those of `type`, floored."""
    wanted = ticks_per_day(type)
    if wanted == per_day:
        return values.view(type)
    ticks = integers(values)
    factor = max(wanted // per_day, 1)
    if wanted < per_day:
        ticks = ticks // (per_day // wanted)
    room = np.iinfo(f"i{type.byte_width}")
    if int(ticks.min()) * factor < room.min or int(ticks.max()) * factor > room.max:
        raise out_of_range("a value", type)
    return array_of((ticks * factor).astype(room.dtype, copy=False), type, values)


def _to_decimal(values: pa.Array, type: pa.DataType) -> pa.Array:
    if types.is_floating(values.type):
        return text.parse(text.spell(values), type)
    if types.is_integer(values.type):
        values = decimals.from_integers(values)
    return decimals.rescale(values, type)


def _convert_wide(values: pa.Array, type: pa.DataType) -> pa.Array:
    """To or from more than 38 digits, which Hive does not have: exactly, or not at all."""
    if types.is_floating(type):
        return text.parse(values.cast(pa.string()), type)
    try:
        return (
            values.cast(pa.decimal256(76, 0)).cast(type)
            if types.is_integer(values.type)
            else values.cast(type)
        )
    except pa.ArrowInvalid:
        raise QueryError(f"a value does not fit {describe_type(type)} exactly") from None


def _to_float(values: pa.Array, type: pa.DataType) -> pa.Array:
    if types.is_decimal(values.type):
        doubles = decimals.to_doubles(values)
        values = text.parse(text.spell(values), pa.float64()) if doubles is None else doubles
    return values.cast(type, safe=False)


def _to_integer(values: pa.Array, type: pa.DataType) -> pa.Array:
    if types.is_decimal(values.type):
        return decimals.to_integers(values, type)
    room = np.iinfo(f"{'u' if types.is_unsigned_integer(type) else 'i'}{type.byte_width}")
    if types.is_floating(values.type):
        # As in Hive, a double saturates and NaN is zero.
        with np.errstate(invalid="ignore"):
            doubles = np.nan_to_num(numbers_of(values).astype(np.float64))
            whole = np.maximum(doubles, room.min).astype(room.dtype)
        whole[doubles >= room.max] = room.max
        return array_of(whole, type, values)
    try:
        return values.cast(type)
    except pa.ArrowInvalid:
        least, most = (bound.as_py() for bound in pc.min_max(values).values())
        misfit = most if most > room.max else least
        raise QueryError(f"overflow: {misfit} does not fit {describe_type(type)}") from None


def _convert_nested(values: pa.Array, type: pa.DataType) -> pa.Array:
    if types.is_struct(type):
        members = [cast_values(member_of(values, n), type=f.type) for n, f in enumerate(type)]
        return pa.Array.from_buffers(type, len(values), [validity(values)], children=members)
    items = as_list(values)
    children = cast_values(items.flatten(), type=type.field(0).type)
    if types.is_map(type) and children.field(0).null_count:
        raise QueryError(f"a key does not convert to {describe_type(type.key_type)}")
    return nested.with_items(items, children, type)

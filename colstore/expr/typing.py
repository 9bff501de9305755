"""Type coercion by Hive's rules: what converts to what, and the types of results."""

import contextlib
import functools
from collections.abc import Iterable

import pyarrow as pa
from pyarrow import types

from colstore.errors import QueryError
from colstore.expr.compute.casts import cast_values, ticks_per_day
from colstore.expr.compute.decimals import MOST_DIGITS
from colstore.expr.precision import computed_type
from colstore.expr.tree import Call, Expr, Literal, literal
from colstore.expr.walk import describe_type
from colstore.types.storage import children, hive_field, plain_type, with_children

_INTEGER_DIGITS = {8: 3, 16: 5, 32: 10, 64: 19}
_LEAST_KEPT_SCALE = 6
# Every date and timestamp, of any unit, is exactly one of these counts of seconds.
_SECONDS = pa.decimal128(28, 9)


def is_number(type: pa.DataType) -> bool:
    return bool(types.is_integer(type) or types.is_floating(type) or types.is_decimal(type))


def is_moment(type: pa.DataType) -> bool:
    """Whether `type` is a date or a timestamp."""
    return bool(types.is_date(type) or types.is_timestamp(type))


def is_bytes(type: pa.DataType) -> bool:
    return bool(types.is_binary(type) or types.is_fixed_size_binary(type))


def working_type(type: pa.DataType) -> pa.DataType:
    """The type that functions see: a plain layout, and Hive's nearest number or binary type."""
    type = plain_type(type)
    if types.is_unsigned_integer(type) or types.is_float16(type) or is_bytes(type):
        return hive_field(pa.field("", type)).type
    return type


def cast(expr: Expr, type: pa.DataType) -> Expr:
    """`expr` converted to `type`; a constant is converted at once."""
    if expr.type == type:
        return expr
    if not _converts(plain_type(expr.type), plain_type(type)):
        raise QueryError(f"cannot convert {describe_type(expr.type)} to {describe_type(type)}")
    if isinstance(expr, Literal):
        # A conversion that fails may be in a branch that no row reaches.
        with contextlib.suppress(QueryError):
            return Literal(cast_values(pa.repeat(expr.value, 1), type=type)[0])
    return Call("cast", (expr,), type)


def assignment(expr: Expr, type: pa.DataType, column: str) -> Expr:
    """`expr` converted for a table's column: as by `cast`, but it fails rather than change."""
    converted = cast(expr, type)
    if expr.type == type or types.is_null(expr.type):
        return converted
    return Call("assign", (expr, literal(column)), type)


def common_type(a: pa.DataType, b: pa.DataType) -> pa.DataType:
    """The type that holds values of both: for UNION, CASE, coalesce and array."""
    a, b = plain_type(a), plain_type(b)
    if a == b or types.is_null(b):
        return a
    if types.is_null(a):
        return b
    a, b = working_type(a), working_type(b)
    if a == b:
        return a
    if is_number(a) and is_number(b):
        return _common_number(a, b)
    if any(types.is_string(x) and (is_number(y) or is_moment(y)) for x, y in ((a, b), (b, a))):
        return pa.string()
    if _same_measure(a, b):
        finer = max(a, b, key=ticks_per_day)
        if types.is_timestamp(a) and types.is_timestamp(b) and a.tz != b.tz:
            finer = pa.timestamp(finer.unit)
        return finer if ticks_per_day(a) == ticks_per_day(b) else computed_type(finer)
    if _same_shape(a, b) and not types.is_union(a):
        fields = [
            x.with_type(common_type(x.type, y.type)).with_nullable(x.nullable or y.nullable)
            for x, y in zip(children(a), children(b), strict=True)
        ]
        return with_children(a, fields)
    raise QueryError(
        f"{describe_type(a)} and {describe_type(b)} have no common type; cast one to the other"
    )


def common_type_of(exprs: Iterable[Expr]) -> pa.DataType:
    """The `common_type` of all the expressions."""
    return functools.reduce(common_type, (expr.type for expr in exprs), pa.null())


def comparison_type(a: pa.DataType, b: pa.DataType) -> pa.DataType:
    """The type in which values of the two are compared. Neither overflows on the way there."""
    a, b = plain_type(a), plain_type(b)
    if a != b or types.is_float16(a):
        a, b = working_type(a), working_type(b)
    found = _comparison_type(a, b) or _comparison_type(b, a)
    if found is None or types.is_nested(found) or types.is_interval(found):
        raise QueryError(f"cannot compare {describe_type(a)} with {describe_type(b)}")
    return pa.string() if types.is_null(found) else found


def decimal_of(type: pa.DataType) -> pa.DataType:
    """The decimal type that an integer type counts as."""
    return type if types.is_decimal(type) else pa.decimal128(_INTEGER_DIGITS[type.bit_width])


def decimal_result(operator: str, a: pa.DataType, b: pa.DataType) -> pa.DataType:
    """The type of `a operator b`, for + - * / and %."""
    whole_a, whole_b = a.precision - a.scale, b.precision - b.scale
    if operator == "*":
        whole, scale = whole_a + whole_b + 1, a.scale + b.scale
    elif operator == "/":
        whole, scale = whole_a + b.scale, max(_LEAST_KEPT_SCALE, a.scale + b.precision + 1)
    elif operator == "%":
        whole, scale = min(whole_a, whole_b), max(a.scale, b.scale)
    else:
        whole, scale = max(whole_a, whole_b) + 1, max(a.scale, b.scale)
    if whole + scale > MOST_DIGITS:
        scale = max(MOST_DIGITS - whole, min(scale, _LEAST_KEPT_SCALE))
    return pa.decimal128(min(whole + scale, MOST_DIGITS), scale)


def _comparison_type(a: pa.DataType, b: pa.DataType) -> pa.DataType | None:
    if a == b or types.is_null(b):
        return a
    if is_number(a) and is_number(b):
        common = _common_number(a, b)
        if not types.is_decimal(common):
            return common
        whole, scale = _decimal_digits(a, b)
        return common if whole + scale <= MOST_DIGITS else pa.decimal256(76, scale)
    if types.is_string(b):
        if is_number(a) or types.is_boolean(a):
            return pa.float64()
        if types.is_timestamp(a) or types.is_date(a) or types.is_time(a) or types.is_binary(a):
            return computed_type(a)
    if _same_measure(a, b):
        exact = not is_moment(a) or ticks_per_day(a) == ticks_per_day(b)
        return common_type(a, b) if exact else _SECONDS
    if is_number(b) and (types.is_boolean(a) or types.is_timestamp(a)):
        return pa.float64()
    return None


def _common_number(a: pa.DataType, b: pa.DataType) -> pa.DataType:
    for floating in (pa.float64(), pa.float32()):
        if floating in (a, b):
            return floating
    if types.is_integer(a) and types.is_integer(b):
        return a if a.bit_width > b.bit_width else b
    whole, scale = _decimal_digits(a, b)
    if types.is_decimal256(a) or types.is_decimal256(b):
        return pa.decimal256(min(whole + scale, 76), scale)
    scale = min(scale, MOST_DIGITS - whole)
    return pa.decimal128(whole + scale, scale)


def _decimal_digits(a: pa.DataType, b: pa.DataType) -> tuple[int, int]:
    """The digits before and after the point that hold both exact types."""
    a, b = decimal_of(a), decimal_of(b)
    return max(a.precision - a.scale, b.precision - b.scale), max(a.scale, b.scale)


def _same_measure(a: pa.DataType, b: pa.DataType) -> bool:
    return any(test(a) and test(b) for test in (is_moment, types.is_time, types.is_duration))


def _same_shape(a: pa.DataType, b: pa.DataType) -> bool:
    if types.is_struct(a) and types.is_struct(b):
        # Fields convert by position, which would swap two that have each other's names.
        ours, theirs = ([name.lower() for name in kind.names] for kind in (a, b))
        if any(x != y and x in theirs for x, y in zip(ours, theirs, strict=False)):
            return False
    return bool(types.is_nested(a) and a.id == b.id and a.num_fields == b.num_fields)


def _converts(source: pa.DataType, target: pa.DataType) -> bool:
    if source == target or types.is_null(source) or _same_measure(source, target):
        return True
    if types.is_nested(source) or types.is_nested(target):
        return (
            _same_shape(source, target)
            and not types.is_union(source)
            and all(
                _converts(x.type, y.type)
                for x, y in zip(children(source), children(target), strict=True)
            )
        )
    if is_bytes(source) or is_bytes(target):
        return all(is_bytes(type) or types.is_string(type) for type in (source, target))
    if types.is_interval(source):
        return False
    if types.is_string(target) or is_number(target) or types.is_boolean(target):
        return not types.is_duration(source) or bool(types.is_integer(target))
    if types.is_string(source):
        return is_moment(target) or bool(types.is_time(target))
    return types.is_timestamp(target) and (is_number(source) or bool(types.is_boolean(source)))

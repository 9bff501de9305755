"""The binders of arithmetic, on numbers, dates and intervals, and of rounding."""

from collections.abc import Sequence

import pyarrow as pa
from pyarrow import types

from colstore.errors import QueryError
from colstore.expr.compute.decimals import MOST_DIGITS
from colstore.expr.parameters import bigint, double, integer, number, plain, whole, wrong_type
from colstore.expr.precision import computed_type
from colstore.expr.signatures import check_count
from colstore.expr.tree import Call, Expr, Literal, literal
from colstore.expr.typing import (
    cast,
    common_type,
    decimal_of,
    decimal_result,
    is_moment,
    working_type,
)
from colstore.expr.walk import describe_type
from colstore.types.units import PER_SECOND


def arithmetic(name: str, args: Sequence[Expr]) -> Expr:
    """+ - * / and %."""
    check_count(args, 2, 2)
    if any(types.is_temporal(working_type(arg.type)) for arg in args):
        return _temporal(name, *map(plain, args))
    left, right = map(number, args)
    type = common_type(left.type, right.type)
    if types.is_decimal(type):
        left, right = _as_decimal(left), _as_decimal(right)
        type = decimal_result(name, left.type, right.type)
        if name in "+-" and type.precision < MOST_DIGITS:
            # With constants already at the result's scale, the kernel need not multiply.
            left, right = (cast(x, type) if isinstance(x, Literal) else x for x in (left, right))
        return Call(name, (left, right), type)
    type = pa.float64() if name == "/" else type
    return Call(name, (cast(left, type), cast(right, type)), type)


def pmod(name: str, args: Sequence[Expr]) -> Expr:
    remainder = arithmetic("%", args)
    assert isinstance(remainder, Call)
    type = remainder.type
    if types.is_decimal(type):
        # A result may be almost as large as the divisor, however small the dividend.
        divisor = remainder.args[1].type
        digits = divisor.precision - divisor.scale + type.scale
        type = pa.decimal128(min(digits, MOST_DIGITS), type.scale)
    return Call(name, remainder.args, type)


def bitwise(name: str, args: Sequence[Expr]) -> Expr:
    """& | ^ and ~."""
    check_count(args, *((1, 1) if name == "~" else (2, 2)))
    kinds = [pa.int32() if types.is_null(a.type) else working_type(a.type) for a in args]
    for arg, kind in zip(args, kinds, strict=True):
        if not types.is_integer(kind):
            raise wrong_type(arg, "an integer")
    type = common_type(kinds[0], kinds[-1])
    return Call(name, tuple(cast(arg, type) for arg in args), type)


def absolute(name: str, args: Sequence[Expr]) -> Expr:
    check_count(args, 1, 1)
    value = _exact_or_double(args[0])
    value = whole(value) if types.is_integer(value.type) else value
    return Call(name, (value,), value.type)


def negative(name: str, args: Sequence[Expr]) -> Expr:
    check_count(args, 1, 1)
    value = args[0] if types.is_duration(args[0].type) else number(args[0])
    return Call(name, (value,), value.type)


def sign(name: str, args: Sequence[Expr]) -> Expr:
    check_count(args, 1, 1)
    value = number(args[0])
    return Call(name, (value,), pa.int32() if types.is_decimal(value.type) else pa.float64())


def round_to(name: str, args: Sequence[Expr]) -> Expr:
    """round and bround."""
    check_count(args, 1, 2)
    value, digits = number(args[0]), integer(args[1] if len(args) > 1 else literal(0))
    type = value.type
    if types.is_decimal(type):
        if not isinstance(digits, Literal):
            raise QueryError("a decimal must be rounded to a constant number of digits")
        wanted = digits.value.as_py() or 0
        before = min(type.precision - type.scale + (wanted < type.scale), MOST_DIGITS)
        scale = min(max(wanted, 0), max(MOST_DIGITS - before, min(wanted, type.scale), 0))
        type = pa.decimal128(min(before + scale, MOST_DIGITS), scale)
    return Call(name, (value, digits), type)


def round_whole(name: str, args: Sequence[Expr]) -> Expr:
    """floor and ceil."""
    check_count(args, 1, 1)
    value = _exact_or_double(args[0])
    if types.is_decimal(type := value.type):
        return Call(
            name, (value,), pa.decimal128(min(type.precision - type.scale + 1, MOST_DIGITS))
        )
    return bigint(value) if types.is_integer(type) else Call(name, (value,), pa.int64())


def _exact_or_double(arg: Expr) -> Expr:
    value = number(arg)
    return double(value) if types.is_floating(value.type) else value


def _as_decimal(value: Expr) -> Expr:
    if isinstance(value, Literal) and types.is_integer(value.type) and value.value.is_valid:
        # A constant has only the digits that it is written with.
        return cast(value, pa.decimal128(len(str(abs(value.value.as_py())))))
    return cast(value, decimal_of(value.type))


def _temporal(name: str, left: Expr, right: Expr) -> Expr:
    if name == "+" and is_moment(right.type):
        left, right = right, left
    a, b = left.type, right.type
    if name in "+-" and is_moment(a) and types.is_interval(b):
        return Call(name, (cast(left, computed_type(a)), right), computed_type(a))
    spans = types.is_duration(b) and (is_moment(a) or types.is_duration(a))
    if not (name in "+-" and spans) and not (name == "-" and is_moment(a) and is_moment(b)):
        hint = "; use an INTERVAL, date_add or date_sub" * (name in "+-")
        raise QueryError(f"cannot compute {describe_type(a)} {name} {describe_type(b)}{hint}")
    units = ["us" if types.is_date(type) else type.unit for type in (a, b)]
    unit = max(units, key=PER_SECOND.__getitem__)
    timestamp = computed_type(pa.timestamp(unit, getattr(a, "tz", None)))
    duration = pa.duration(timestamp.unit)
    left, right = (cast(x, timestamp if is_moment(x.type) else duration) for x in (left, right))
    return Call(name, (left, right), left.type if spans else duration)

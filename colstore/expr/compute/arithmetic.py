"""Arithmetic and mathematical functions. Overflow raises, and a zero divisor gives NULL."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import array_of, numbers_of
from colstore.errors import QueryError
from colstore.expr.compute import decimals
from colstore.expr.compute.decimals import Rounding
from colstore.expr.compute.values import Value, as_array, null_unless
from colstore.expr.walk import describe_type

_CHECKED = {"+": pc.add_checked, "-": pc.subtract_checked, "*": pc.multiply_checked}
_UNCHECKED = {"+": pc.add, "-": pc.subtract, "*": pc.multiply}
_WHOLE_DOUBLES = 2.0**52


def calculate(operator: str, left: Value, right: Value, *, type: pa.DataType) -> pa.Array:
    """One of + - * / %, on two decimals or on two numbers of the result's type."""
    if pa.types.is_decimal(type):
        return decimals.calculate(operator, left, right, type)
    if operator == "/":
        return pc.divide(left, _nonzero(right))
    if operator == "%":
        return _remainder(left, _nonzero(right))
    if pa.types.is_floating(type):
        return _UNCHECKED[operator](left, right)
    return checked(_CHECKED[operator], operator, left, right)


def integer_divide(left: Value, right: Value) -> pa.Array:
    """`div`, which unlike `/` refuses a zero divisor."""
    if pc.any(pc.and_(pc.equal(right, 0), pc.is_valid(left))).as_py():
        raise QueryError("div by zero; use /, which gives NULL, or guard it with CASE")
    return checked(pc.divide_checked, "div", left, right)


def positive_modulo(left: pa.Array, right: pa.Array, *, type: pa.DataType) -> pa.Array:
    """`pmod`, whose result takes the sign of the divisor."""
    rest = calculate("%", left, right, type=type)
    if pa.types.is_floating(type):
        return calculate("%", pc.add(rest, right), right, type=type)
    opposed = pc.less(pc.multiply(pc.sign(rest), pc.sign(right)), 0)
    return calculate("+", rest, pc.if_else(opposed, right, pa.scalar(0, right.type)), type=type)


def sign(values: pa.Array, *, type: pa.DataType) -> pa.Array:
    return pc.sign(values).cast(type)


def shift_in_zeros(values: Vector, bits: Vector) -> Vector:
    unsigned = f"u{values.itemsize}"
    shifted: Vector = values.view(unsigned) >> bits.astype(unsigned)
    return shifted.view(values.dtype)


def shift(direction: Callable[..., Vector], values: pa.Array, bits: pa.Array) -> pa.Array:
    """Shift as Java does, by the low bits of the count."""
    count = numbers_of(bits) & (values.type.bit_width - 1)
    return array_of(direction(numbers_of(values), count), values.type, values, bits)


def round_to(mode: Rounding, values: pa.Array, digits: int = 0, *, type: pa.DataType) -> pa.Array:
    """`round`, `bround` and `trunc`, to `digits` after the point."""
    if pa.types.is_floating(type):
        doubles = numbers_of(values).astype(np.float64)
        with np.errstate(all="ignore"):
            rounded = _round_doubles(doubles, min(max(digits, -308), 308), mode)
        return array_of(rounded.astype(numbers_of(values).dtype), type, values)
    if pa.types.is_decimal(type):
        result = decimals.rescale(values, type, mode, digits)
    elif digits >= 0:
        return values
    else:
        wide = decimals.rescale(decimals.from_integers(values), pa.decimal128(38), mode, digits)
        result = decimals.to_integers(wide, type)
    if result.null_count > values.null_count:
        raise _overflow("round", type)
    return result


def round_whole(mode: Rounding, values: pa.Array, *, type: pa.DataType) -> pa.Array:
    """`floor` and `ceil`: a decimal for decimals, and else a bigint, with 0 for NaN as in Hive."""
    if pa.types.is_decimal(type):
        return decimals.rescale(values, type, mode)
    if pa.types.is_integer(values.type):
        return values
    whole = pc.floor(values) if mode == Rounding.FLOOR else pc.ceil(values)
    if pc.any(pc.or_(pc.less(whole, -(2.0**63)), pc.greater_equal(whole, 2.0**63))).as_py():
        raise QueryError("overflow: a result of floor or ceil does not fit bigint; use round")
    return pc.if_else(pc.is_nan(whole), 0.0, whole).cast(type, safe=False)


def logarithm(function: Callable[..., pa.Array], values: pa.Array) -> pa.Array:
    """A logarithm, which is NULL unless its argument is above zero."""
    return function(null_unless(values, pc.invert(pc.less_equal(values, 0.0))))


def log(*args: pa.Array) -> pa.Array:
    """The natural logarithm, or that of the second argument to the base of the first."""
    if len(args) == 1:
        return logarithm(pc.ln, args[0])
    base = null_unless(args[0], pc.invert(pc.less_equal(args[0], 1.0)))
    return pc.divide(logarithm(pc.ln, args[1]), pc.ln(base))


def square_root(values: pa.Array) -> pa.Array:
    return pc.sqrt(null_unless(values, pc.invert(pc.less(values, 0.0))))


def elementwise(function: Callable[[Vector], Vector], values: pa.Array) -> pa.Array:
    """A NumPy function of doubles."""
    with np.errstate(all="ignore"):
        return array_of(function(numbers_of(values)), pa.float64(), values)


def _round_doubles(values: Vector, digits: int, mode: Rounding) -> Vector:
    # Hive rounds a double's shortest spelling, so 1.005 goes up. That spelling is a midpoint just
    # where the double is the one nearest to that midpoint.
    power = 10.0 ** abs(digits)
    scale, unscale = (np.multiply, np.divide) if digits >= 0 else (np.divide, np.multiply)
    sizes = abs(values)
    steps = np.floor(scale(sizes, power))
    if mode == Rounding.DOWN:  # Scaling may have crossed a whole step, either way.
        steps += unscale(steps + 1, power) <= sizes
        steps -= unscale(steps, power) > sizes
    midpoints = np.inf if mode == Rounding.DOWN else unscale(steps + 0.5, power)
    ties = (sizes == midpoints) & (unscale(steps, power) != sizes)
    if mode == Rounding.HALF_EVEN:
        ties &= steps % 2 == 1
    rounded = np.copysign(unscale(steps + ((sizes > midpoints) | ties), power), values) + 0.0
    return np.where(steps < _WHOLE_DOUBLES, rounded, values)


def _nonzero(divisor: Value) -> Value:
    return null_unless(divisor, pc.not_equal(divisor, pa.scalar(0, divisor.type)))


def _remainder(left: Value, right: Value) -> pa.Array:
    if isinstance(right, pa.Scalar) and not right.is_valid:
        return pa.nulls(len(left), left.type)
    with np.errstate(all="ignore"):
        rest = np.fmod(numbers_of(as_array(left)), numbers_of(as_array(right)))
    return array_of(rest, left.type, left, right)


def checked(kernel: Callable[..., pa.Array], name: str, *args: Value) -> pa.Array:
    """One of Arrow's kernels that refuse to overflow. `name` is for the message."""
    try:
        return kernel(*args)
    except pa.ArrowInvalid:
        raise _overflow(name, args[0].type) from None


def _overflow(operation: str, type: pa.DataType) -> QueryError:
    return QueryError(
        f"overflow: a result of {operation} does not fit {describe_type(type)}; "
        "cast an operand to a wider type"
    )

"""Decimal arithmetic with Hive's result types. The kernels take whatever fits 128 bits."""

import enum
import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import array_of, booleans_of, mask_of, numbers_of, values_of
from colstore.errors import QueryError
from colstore.expr.compute.values import Value, as_array
from colstore.expr.walk import describe_type
from colstore.kernels.expr import decimal

MOST_DIGITS = 38
_LARGEST = 2**127 - 1
_NARROW_DIGITS, _NARROW = 18, 10**18
_EXACT_POWERS_OF_TEN = 22


class Rounding(enum.IntEnum):
    """The modes of `decimal.rescale`."""

    HALF_UP = 0
    HALF_EVEN = 1
    FLOOR = 2
    CEILING = 3
    DOWN = 4


def calculate(operator: str, left: Value, right: Value, type: pa.DataType) -> pa.Array:
    """One of + - * / % on decimals. A zero divisor gives NULL, and overflow raises."""
    length = len(right if isinstance(left, pa.Scalar) else left)
    scales = (left.type.scale, right.type.scale)
    if operator == "*":
        scale, factors = sum(scales), (1, 1)
    elif operator == "/":
        shift = type.scale - scales[0] + scales[1]
        scale, factors = type.scale, (10 ** max(shift, 0), 10 ** max(-shift, 0))
    else:
        scale = max(scales)
        sign = -1 if operator == "-" else 1
        factors = (10 ** (scale - scales[0]), sign * 10 ** (scale - scales[1]))
    sources = [left, right]
    if operator in "/%":
        nonzero = pc.invert(between(as_array(right, length), 0, 0))
        sources.append(mask_of(nonzero))
    out = buffers.empty(16 * length)
    dropped = scale - type.scale
    fits = max(*factors, 10**dropped) <= _LARGEST and _run_kernel(
        operator,
        _bytes(left),
        _bytes(right),
        factors,
        out,
        _LARGEST if dropped else 10**MOST_DIGITS,
    )
    if fits and dropped:
        constants = _pack(10**dropped, 1, 10**type.precision)
        fits = decimal.rescale(out, constants, Rounding.HALF_UP, out, buffers.empty(length))
    result = array_of(out, type, *sources)
    if fits:
        return result
    valid = mask_of(pc.is_valid(result))
    a, b = _unbounded(left) * factors[0], _unbounded(right) * factors[1]
    exact = _calculate_unbounded(operator, np.where(valid, a, 0), np.where(valid, b, 1))
    exact = np.where(valid, _half_up(exact, np.array([10**dropped], object)), 0)
    if (abs(exact) >= 10**type.precision).any():
        raise QueryError(
            f"overflow: a result of {operator} does not fit {describe_type(type)}; "
            "cast an operand to double, or to a decimal with a smaller scale"
        )
    halves = np.stack([exact & (2**64 - 1), (exact >> 64) & (2**64 - 1)], axis=1)
    return array_of(halves.astype(np.uint64), type, result)


def rescale(
    values: pa.Array,
    type: pa.DataType,
    mode: Rounding = Rounding.HALF_UP,
    digits: int | None = None,
) -> pa.Array:
    """The values as `type`, rounded to its scale or to `digits`; NULL where they do not fit."""
    source = values.type
    digits = min(type.scale if digits is None else digits, source.scale)
    if digits == source.scale == type.scale and type.precision >= source.precision:
        return values.view(type)
    if source.scale - digits > MOST_DIGITS:
        return array_of(np.zeros(2 * len(values), np.int64), type, values)
    factor = min(10 ** (type.scale - digits), _LARGEST)
    constants = _pack(10 ** (source.scale - digits), factor, 10**type.precision)
    out, fits = buffers.empty(16 * len(values)), buffers.empty(len(values))
    if decimal.rescale(values_of(values), constants, mode, out, fits):
        return array_of(out, type, values)
    return array_of(out, type, values, fits.view(np.bool_))


def from_integers(values: pa.Array, scale: int = 0) -> pa.Array:
    """Integers, or the ticks of a temporal array, taken as unscaled decimals."""
    source = numbers_of(values)
    halves = buffers.empty(2 * len(values), np.int64)
    halves[0::2] = source
    halves[1::2] = 0 if source.dtype.kind == "u" else source >> (8 * source.itemsize - 1)
    return array_of(halves, pa.decimal128(20, scale), values)


def to_integers(values: pa.Array, type: pa.DataType, scale: int = 0) -> pa.Array:
    """The values cut to `scale` and unscaled, as an integer type; NULL where they do not fit."""
    whole = rescale(values, pa.decimal128(MOST_DIGITS, scale), Rounding.DOWN)
    kind = np.iinfo(f"{'u' if pa.types.is_unsigned_integer(type) else 'i'}{type.byte_width}")
    fits = mask_of(between(whole, kind.min, kind.max))
    return array_of(values_of(whole, np.int64)[0::2].astype(kind.dtype), type, fits)


def to_doubles(values: pa.Array) -> pa.Array | None:
    """The nearest doubles, or None if one division cannot give them."""
    out = buffers.empty(len(values), np.float64)
    scale = values.type.scale
    if scale <= _EXACT_POWERS_OF_TEN and decimal.to_doubles(values_of(values), 10.0**scale, out):
        return array_of(out, pa.float64(), values)
    return None


def between(values: pa.Array, low: int, high: int) -> pa.Array:
    """Which unscaled values lie from `low` to `high`."""
    bits = buffers.empty((len(values) + 7) // 8)
    narrow = max(low, -_NARROW), min(high, _NARROW)
    if values.type.precision <= _NARROW_DIGITS and narrow[0] <= narrow[1]:
        decimal.between_narrow(values_of(values, np.int64), *narrow, bits)
    else:
        decimal.between(values_of(values), _pack(low, high), bits)
    return booleans_of(bits, len(values), values)


def compare(operator: str, left: pa.Array, right: Value) -> pa.Array:
    """A comparison of decimals of one scale."""
    if isinstance(right, pa.Scalar):
        value = int.from_bytes(_bytes(right).tobytes(), "little", signed=True)
        low = value + (operator == ">") if operator[0] != "<" else -_LARGEST
        high = value - (operator == "<") if operator[0] != ">" else _LARGEST
        result = between(left, low, high)
        return pc.invert(result) if operator == "!=" else result
    if operator in (">", "<="):
        left, right = right, left
    bits = buffers.empty((len(left) + 7) // 8)
    decimal.compare(values_of(left), values_of(right), operator in ("=", "!="), bits)
    return booleans_of(~bits if operator in ("!=", "<=", ">=") else bits, len(left), left, right)


def _run_kernel(
    operator: str, a: Vector, b: Vector, factors: tuple[int, int], out: Vector, limit: int
) -> bool:
    constants = _pack(*factors, limit)
    if operator in "/%":
        return decimal.divide(a, b, constants, out, operator == "%")
    return (decimal.multiply if operator == "*" else decimal.add)(a, b, constants, out)


def _calculate_unbounded(operator: str, a: Vector, b: Vector) -> Vector:
    if operator == "/":
        return _half_up(np.where(b < 0, -a, a), abs(b))
    if operator == "%":
        sizes: Vector = abs(a) % abs(b)
        return np.where(a < 0, -sizes, sizes)
    result: Vector = a * b if operator == "*" else a + b
    return result


def _half_up(values: Vector, divisors: Vector) -> Vector:
    sizes: Vector = (2 * abs(values) + divisors) // (2 * divisors)
    return np.where(values < 0, -sizes, sizes)


def _unbounded(value: Value) -> Vector:
    """Python's integers, for the rare steps that need more than 128 bits."""
    data = _bytes(value)
    low, high = data.view(np.uint64)[0::2], data.view(np.int64)[1::2]
    whole: Vector = (high.astype(object) << 64) + low.astype(object)
    return whole


def _bytes(value: Value) -> Vector:
    return values_of(as_array(value))


@functools.lru_cache(maxsize=1024)
def _pack(*constants: int) -> bytes:
    return b"".join(constant.to_bytes(16, "little", signed=True) for constant in constants)

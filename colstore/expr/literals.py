"""Constants: their types, and their exact place among the values of another type.

Integers, decimals, dates, times, timestamps and durations each lie on a grid of whole steps. A
constant of one of these types is either on another type's grid, or between two of its steps.
"""

import decimal
import functools
import math
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow.vectors import from_buffers
from colstore.expr.compute.casts import cast_values, ticks_per_day
from colstore.expr.compute.decimals import MOST_DIGITS
from colstore.expr.precision import NanosecondRangeError
from colstore.expr.typing import is_moment, is_number

_EXACT = decimal.Context(prec=decimal.MAX_PREC, rounding=decimal.ROUND_HALF_UP)
_NUMBER = re.compile(r"\s*[-+]?([0-9]{1,99}\.?[0-9]{0,99}|\.[0-9]{1,99})([eE][-+]?[0-9]{1,3})?\s*")
_BEYOND_EVERY_GRID = 10**400


@dataclass(frozen=True)
class Grid:
    """The values of an exact type: `least` to `most` steps, of which `per_unit` make a unit."""

    type: pa.DataType
    measure: str
    per_unit: int
    least: int
    most: int

    def locate(self, scalar: pa.Scalar) -> tuple[int, bool] | None:
        """The last step that is not above `scalar`, and whether the two are equal.

        None if it measures something else. The step may be outside the type's range.
        """
        ratio = self._ratio(scalar)
        if ratio is None:
            return None
        steps, rest = divmod(ratio[0] * self.per_unit, ratio[1])
        return steps, rest == 0

    def array(self, steps: list[int]) -> pa.Array:
        """The values at these steps."""
        width, signed = self.type.byte_width, self.least < 0
        data = b"".join([step.to_bytes(width, "little", signed=signed) for step in steps])
        return from_buffers(self.type, len(steps), None, data)

    def _ratio(self, scalar: pa.Scalar) -> tuple[int, int] | None:
        type = scalar.type
        if types.is_temporal(type):
            return (scalar.value, ticks_per_day(type)) if _measure(type) == self.measure else None
        if self.measure != "number" or not is_number(type):
            return None
        value = scalar.as_py()
        if isinstance(value, float):
            if not math.isfinite(value):
                return (-_BEYOND_EVERY_GRID if value < 0 else _BEYOND_EVERY_GRID), 1
            # Beside a decimal, the double 0.1 means what it is spelled as.
            if types.is_decimal(self.type):
                value = decimal.Decimal(str(np.float32(value) if type.bit_width == 32 else value))
        numerator, denominator = value.as_integer_ratio()
        return numerator, denominator


@functools.lru_cache(maxsize=256)
def grid_of(type: pa.DataType) -> Grid | None:
    """The grid of a plain type, if it has one."""
    if types.is_decimal(type):
        most = 10**type.precision - 1
        return Grid(type, "number", 10**type.scale, -most, most)
    if types.is_unsigned_integer(type):
        return Grid(type, "number", 1, 0, 2**type.bit_width - 1)
    if types.is_integer(type) or (types.is_temporal(type) and not types.is_interval(type)):
        half = 2 ** (type.bit_width - 1)
        per_unit = 1 if types.is_integer(type) else ticks_per_day(type)
        return Grid(type, _measure(type), per_unit, -half, half - 1)
    return None


def exact_values(values: pa.Array, type: pa.DataType) -> pa.Array:
    """Those of the values, none of them NULL, that `type` holds exactly, in that type."""
    if values.type == type:
        return values
    if grid := grid_of(type):
        places = filter(None, map(grid.locate, values))
        return grid.array([s for s, exact in places if exact and grid.least <= s <= grid.most])
    if types.is_fixed_size_binary(type):
        return pa.array([v for v in values.to_pylist() if len(v) == type.byte_width], type)
    narrowed = cast_values(values, type=type)
    restored = cast_values(narrowed, type=values.type).to_pylist()
    kept = [a == b for a, b in zip(restored, values.to_pylist(), strict=True)]
    return narrowed.filter(pa.array(kept, pa.bool_()))


def read_like(text: pa.Scalar, type: pa.DataType) -> pa.Scalar:
    """A string as the kind of value that `type` holds, with no digit lost; NULL if it is none."""
    if is_number(type):
        if _NUMBER.fullmatch(text.as_py()):
            number = decimal.Decimal(text.as_py().strip())
            if (exact := decimal_scalar(number)).as_py() == number:
                return exact
        type = pa.float64()
    if types.is_timestamp(type):
        return timestamp_scalar(text)
    return cast_values(pa.repeat(text, 1), type=pa.time64("ns") if types.is_time(type) else type)[0]


def integer_scalar(value: int) -> pa.Scalar:
    """A whole number as an int, a bigint or a decimal: the first that holds it."""
    if -(2**63) <= value < 2**63:
        # From bytes, because making a scalar from a Python value imports pandas.
        type = pa.int32() if -(2**31) <= value < 2**31 else pa.int64()
        data = value.to_bytes(type.byte_width, "little", signed=True)
        return from_buffers(type, 1, None, data)[0]
    return decimal_scalar(decimal.Decimal(value))


def decimal_scalar(value: decimal.Decimal) -> pa.Scalar:
    """A number as the narrowest decimal, rounded to 38 digits; a double if that cannot hold it."""
    if not value.is_finite() or value.adjusted() >= MOST_DIGITS:
        return pa.scalar(float(value), pa.float64())
    room = MOST_DIGITS - max(value.adjusted() + 1, 0)
    value = _EXACT.quantize(value, decimal.Decimal(1).scaleb(-room)).normalize(_EXACT)
    scale = max(-int(value.as_tuple().exponent), 0)
    precision = max(value.adjusted() + 1, 0) + scale
    if precision > MOST_DIGITS:
        return pa.scalar(float(value), pa.float64())
    return pa.scalar(value, pa.decimal128(precision, scale))


def timestamp_scalar(value: pa.Scalar) -> pa.Scalar:
    """A string or number as a timestamp: in nanoseconds, or in microseconds if it is too far."""
    values = pa.repeat(value, 1)
    try:
        return cast_values(values, type=pa.timestamp("ns"))[0]
    except NanosecondRangeError:
        return cast_values(values, type=pa.timestamp("us"))[0]


def _measure(type: pa.DataType) -> str:
    if is_number(type):
        return "number"
    return "moment" if is_moment(type) else "time" if types.is_time(type) else str(type.id)

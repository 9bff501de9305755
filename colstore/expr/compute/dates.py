"""Dates, timestamps and intervals, in UTC and the proleptic Gregorian calendar."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import array_of, values_of
from colstore.errors import QueryError
from colstore.expr.compute import text
from colstore.expr.compute.casts import cast_values, ticks_per_day
from colstore.expr.compute.values import Value, as_array, integers
from colstore.expr.precision import out_of_range
from colstore.types.units import SECONDS_PER_DAY

# From that of 1970-01-01.
_WEEKDAYS = ("THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY")
_MONTHS_IN = {"YEAR": 12, "YYYY": 12, "YY": 12, "QUARTER": 3, "Q": 3, "MONTH": 1, "MON": 1, "MM": 1}


def months_of(days: Vector) -> Vector:
    """Months since January 1970."""
    return days.astype("M8[D]").astype("M8[M]").view(np.int64)


def first_day_of(months: Vector) -> Vector:
    """Days since 1970 to the start of each month."""
    return months.astype("M8[M]").astype("M8[D]").view(np.int64)


def day_of_year(days: Vector) -> Vector:
    ordinals: Vector = days - first_day_of(months_of(days) // 12 * 12) + 1
    return ordinals


CALENDAR_FIELDS: dict[str, Callable[[Vector], Vector]] = {
    "year": lambda days: months_of(days) // 12 + 1970,
    "quarter": lambda days: months_of(days) % 12 // 3 + 1,
    "month": lambda days: months_of(days) % 12 + 1,
    "day": lambda days: days - first_day_of(months_of(days)) + 1,
    "dayofweek": lambda days: (days + 4) % 7 + 1,
    # An ISO week belongs to the year of its Thursday.
    "weekofyear": lambda days: (day_of_year(days - (days + 3) % 7 + 3) + 6) // 7,
}
CLOCK_FIELDS = {"hour": (3600, 24), "minute": (60, 60), "second": (1, 60)}


def calendar_field(name: str, dates: pa.Array) -> pa.Array:
    days = integers(dates)
    first, last = days.min(), days.max()
    if last - first < len(days):
        # Many rows share few days, so each day is worked out once.
        table = CALENDAR_FIELDS[name](np.arange(first, last + 1)).astype(np.int32)
        return array_of(table.take(days - first), pa.int32(), dates)
    return array_of(CALENDAR_FIELDS[name](days).astype(np.int32), pa.int32(), dates)


def clock_field(name: str, values: pa.Array) -> pa.Array:
    """Of a timestamp, a time, or a string that spells either."""
    if pa.types.is_string(values.type):
        moments = text.parse_timestamps(values, pa.timestamp("s"), dates_too=False, floors=True)
        values = pc.coalesce(
            moments, cast_values(values, type=pa.time64("us")).view(pa.timestamp("us"))
        )
    size, count = CLOCK_FIELDS[name]
    steps = integers(values) // (ticks_per_day(values.type) // SECONDS_PER_DAY * size)
    return array_of((steps % count).astype(np.int32), pa.int32(), values)


def add_days(sign: int, dates: pa.Array, days: pa.Array) -> pa.Array:
    return _dates(integers(dates) + sign * integers(days), dates, days)


def datediff(later: pa.Array, earlier: pa.Array) -> pa.Array:
    return pc.subtract_checked(later.view(pa.int32()), earlier.view(pa.int32()))


def add_months(dates: pa.Array, months: pa.Array) -> pa.Array:
    """As a string. Unlike with an interval, the last day of a month stays the last."""
    days, count = integers(dates), integers(months)
    moved = np.where(_is_last_day(days), _move(days + 1, count) - 1, _move(days, count))
    return text.spell(_dates(moved, dates, months))


def last_day(dates: pa.Array) -> pa.Array:
    return text.spell(_dates(first_day_of(months_of(integers(dates)) + 1) - 1, dates))


def next_day(dates: pa.Array, name: str) -> pa.Array:
    """The first later date on a weekday, which is named in full or by two or three letters."""
    for number, weekday in enumerate(_WEEKDAYS):
        if name.upper() in (weekday, weekday[:2], weekday[:3]):
            days = integers(dates)
            return text.spell(_dates(days + 7 - (days - number) % 7, dates))
    return pa.nulls(len(dates), pa.string())


def trunc(dates: pa.Array, unit: str) -> pa.Array:
    if unit not in _MONTHS_IN:
        return pa.nulls(len(dates), pa.string())
    size = _MONTHS_IN[unit]
    return text.spell(_dates(first_day_of(months_of(integers(dates)) // size * size), dates))


def months_between(later: pa.Array, earlier: pa.Array) -> pa.Array:
    """Of timestamps in milliseconds. Parts of a month count as parts of 31 days."""
    ends, beginnings = integers(later) // 1000, integers(earlier) // 1000
    a, b = ends // SECONDS_PER_DAY, beginnings // SECONDS_PER_DAY
    starts = first_day_of(months_of(a)) - first_day_of(months_of(b))
    whole = (a - b == starts) | (_is_last_day(a) & _is_last_day(b))
    seconds = ends - beginnings - starts * SECONDS_PER_DAY
    months = months_of(a) - months_of(b) + np.where(whole, 0, seconds / (31 * SECONDS_PER_DAY))
    return array_of(np.round(months, 8), pa.float64(), later, earlier)


def interval_of_months(months: pa.Array) -> pa.Array:
    fields = np.zeros((len(months), 4), np.int32)
    fields[:, 0] = integers(months)
    return array_of(fields, pa.month_day_nano_interval(), months)


def interval_of_seconds(seconds: pa.Array) -> pa.Array:
    return cast_values(seconds.view(pa.duration("s")), type=pa.duration("us"))


def calculate(operator: str, left: Value, right: Value) -> pa.Array:
    """+ or - on a date or timestamp and months, or on timestamps and durations of one unit."""
    if not pa.types.is_interval(right.type):
        try:
            return (pc.add_checked if operator == "+" else pc.subtract_checked)(left, right)
        except pa.ArrowInvalid:
            raise out_of_range(f"a result of {operator}", left.type) from None
    length = len(right if isinstance(left, pa.Scalar) else left)
    left, right = as_array(left, length), as_array(right, length)
    months = values_of(right, np.int32)[0::4].astype(np.int64) * (1 if operator == "+" else -1)
    days = integers(left) // ticks_per_day(left.type)
    moved = _move(days, months)
    if pa.types.is_date(left.type):
        return _dates(moved, left, right)
    seconds = array_of((moved - days) * SECONDS_PER_DAY, pa.duration("s"), right)
    return calculate("+", left, cast_values(seconds, type=pa.duration(left.type.unit)))


def _move(days: Vector, months: Vector) -> Vector:
    """The same day of another month, or that month's last day if it is too short."""
    now = months_of(days)
    same_day = first_day_of(now + months) + days - first_day_of(now)
    return np.minimum(same_day, first_day_of(now + months + 1) - 1)  # type: ignore[no-any-return]


def _is_last_day(days: Vector) -> Vector:
    return np.not_equal(months_of(days), months_of(days + 1))


def _dates(days: Vector, *sources: pa.Array) -> pa.Array:
    try:
        return array_of(days, pa.int64(), *sources).cast(pa.int32()).view(pa.date32())
    except pa.ArrowInvalid:
        raise QueryError("overflow: a result does not fit date") from None

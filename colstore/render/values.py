"""Formats single values as text or JSON. `json_lines` formats whole columns in the same way.

This serves the few rows of a preview, so it avoids `pyarrow.compute`, and `as_py` on times, which
loads pandas and cannot hold every date.
"""

import json
import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from colstore.types.units import FRACTION_DIGITS, SECONDS_PER_DAY


def to_text(scalar: pa.Scalar) -> str:
    """The value for a table's cell: a nested one as JSON, and any other bare."""
    value = to_json(scalar)
    if value is None:
        return "NULL"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def to_json(scalar: pa.Scalar) -> object:
    """What JSON can hold of the value, with nothing lost: a string where a number would round."""
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_union(kind):
        return {"tag": scalar.type_code, "value": to_json(scalar.value)}
    if isinstance(scalar, pa.DictionaryScalar | pa.ExtensionScalar | pa.RunEndEncodedScalar):
        return to_json(scalar.value)
    if pa.types.is_map(kind):
        return [list(_fields(entry)) for entry in scalar.values]
    if pa.types.is_struct(kind):
        return dict(zip(kind.names, _fields(scalar), strict=True))
    if pa.types.is_nested(kind):
        return [to_json(item) for item in scalar.values]
    if pa.types.is_interval(kind):
        return interval_text(scalar.value)
    if pa.types.is_temporal(kind):
        return temporal_text(scalar.value, kind)
    value = scalar.as_py()
    if pa.types.is_floating(kind):
        if not math.isfinite(value):
            return json.dumps(value)
        return value if kind == pa.float64() else float(str(np.float32(value)))
    if pa.types.is_decimal(kind):
        return f"{value:f}"
    return value.hex() if isinstance(value, bytes) else value


def _fields(struct: pa.StructScalar) -> Iterator[object]:
    return (to_json(struct[index]) for index in range(struct.type.num_fields))


def interval_text(interval: pa.MonthDayNano) -> str:
    """Months, then any days and nanoseconds, each with its unit as a duration has."""
    rest = zip(interval[1:], ("d", "ns"), strict=True)
    return " ".join([f"{interval.months}mo", *(f"{count}{unit}" for count, unit in rest if count)])


def temporal_text(count: int, kind: pa.DataType) -> str:
    """A date, time, timestamp or duration, from its count of units. An instant is in UTC."""
    if pa.types.is_date(kind):
        return _date(count if kind == pa.date32() else count // (SECONDS_PER_DAY * 1000))
    if pa.types.is_duration(kind):
        return f"{count}{kind.unit}"
    digits = FRACTION_DIGITS[kind.unit]
    seconds, fraction = divmod(count, 10**digits)
    tail = f".{fraction:0{digits}}".rstrip("0") if fraction else ""
    if pa.types.is_time(kind):
        return _clock(seconds) + tail
    days, seconds = divmod(seconds, SECONDS_PER_DAY)
    return f"{_date(days)} {_clock(seconds)}{tail}{'Z' if kind.tz else ''}"


def _date(days: int) -> str:
    year, month, day = str(np.datetime64(days, "D")).rsplit("-", 2)
    return f"{'-' * (int(year) < 0)}{abs(int(year)):04}-{month}-{day}"


def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"

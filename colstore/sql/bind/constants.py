"""HiveQL's literals: numbers, strings, dates, timestamps and intervals."""

import decimal
import math
import re

import pyarrow as pa

from colstore.errors import QueryError
from colstore.expr.functions import call
from colstore.expr.literals import decimal_scalar, integer_scalar, read_like
from colstore.expr.parameters import bigint
from colstore.expr.tree import Expr, Literal, literal
from colstore.expr.typing import cast

_NUMBER = re.compile(
    r"([0-9]{0,999}(\.[0-9]{0,999})?(E[-+]?[0-9]{1,9})?)(Y|S|L|D|F|BD)?", re.IGNORECASE
)
_INTEGERS = {"Y": pa.int8(), "S": pa.int16(), "L": pa.int64()}
_MONTHS = {"YEAR": 12, "MONTH": 1}
_SECONDS = {"DAY": 86_400, "HOUR": 3600, "MINUTE": 60, "SECOND": 1}
_WHOLE, _FRACTIONAL = "([0-9]{1,12})", r"([0-9]{1,12}(?:\.[0-9]{1,9})?)"
# For each unit: how its amounts are spelled, and the months or seconds that each one counts.
_INTERVALS = {
    **{unit: (_WHOLE, [size]) for unit, size in {**_MONTHS, **_SECONDS}.items()},
    "SECOND": (_FRACTIONAL, [1]),
    "YEAR TO MONTH": (f"{_WHOLE}-{_WHOLE}", list(_MONTHS.values())),
    "DAY TO SECOND": (f"{_WHOLE} {_WHOLE}:{_WHOLE}:{_FRACTIONAL}", list(_SECONDS.values())),
}


def number(text: str) -> Literal:
    """1 is an int, 1.5 a decimal and 1e3 a double; Y, S, L, D, F and BD name the type."""
    found = _NUMBER.fullmatch(text)
    if found is None:
        raise QueryError("this is not a number")
    digits, fraction, exponent, suffix = found.groups()
    if suffix in ("D", "F") or (exponent and not suffix):
        return literal(float(digits), pa.float32() if suffix == "F" else pa.float64())
    if suffix in _INTEGERS:
        if fraction or exponent or int(digits) >= 2 ** (_INTEGERS[suffix].bit_width - 1):
            raise QueryError(f"this number does not fit the type that {suffix} gives it")
        return literal(int(digits), _INTEGERS[suffix])
    if suffix or fraction:
        value = decimal_scalar(decimal.Decimal(digits))
        if suffix and not pa.types.is_decimal(value.type):
            raise QueryError("this number does not fit the 38 digits that BD gives it")
        return Literal(value)
    return Literal(integer_scalar(int(digits)))


def string(text: str) -> Literal:
    try:
        return literal(text, pa.string())
    except UnicodeEncodeError:
        raise QueryError("this string is not valid Unicode") from None


def moment(text: str, type: pa.DataType) -> Literal:
    """DATE '...' or TIMESTAMP '...'."""
    value = read_like(string(text).value, type)
    if not value.is_valid:
        form = "yyyy-mm-dd" + " hh:mm:ss[.fffffffff]" * pa.types.is_timestamp(type)
        raise QueryError(f"{text!r} does not have the form {form}")
    return Literal(value)


def interval(amount: Expr, unit: str) -> Expr:
    """INTERVAL amount unit: whole months, or a duration."""
    if unit not in _INTERVALS:
        raise QueryError(f"an interval's unit is one of {', '.join(_INTERVALS)}")
    form, sizes = _INTERVALS[unit]
    build = "interval_months" if unit.split()[0] in _MONTHS else "interval_seconds"
    if not isinstance(amount, Literal) or not amount.value.is_valid:
        if len(sizes) > 1:
            raise QueryError(f"an interval of {unit} must be a constant string")
        whole = cast(amount, pa.int64()) if pa.types.is_string(amount.type) else bigint(amount)
        return call(build, call("*", whole, literal(sizes[0])))
    text = str(amount.value).strip()
    found = re.fullmatch(f"[-+]?{form}", text)
    if found is None:
        raise QueryError(f"{text!r} is not an interval of {unit}")
    total = sum(
        decimal.Decimal(part) * size for part, size in zip(found.groups(), sizes, strict=True)
    )
    total = decimal.Decimal(-total if text[0] == "-" else total)
    if total == math.floor(total):
        return call(build, literal(int(total)))
    if abs(total) >= 2**63 // 10**9:
        raise QueryError("an interval with a fraction of a second must be under 292 years")
    nanoseconds = int(total * 10**9)
    if nanoseconds % 1000:
        return literal(nanoseconds, pa.duration("ns"))
    return literal(nanoseconds // 1000, pa.duration("us"))

"""Java's formats for values: those of Formatter for printf, and DecimalFormat for format_number."""

import decimal
import itertools
import math
import re
from typing import Any

import pyarrow as pa

from colstore import limits
from colstore.errors import QueryError
from colstore.expr.compute.text import spell as spell_values
from colstore.expr.compute.values import each_distinct

_SPECIFIER = re.compile(r"%(?:(\d{1,9})\$)?([-+ 0,]*)(\d{1,9})?(?:\.(\d{1,3}))?(.?)", re.DOTALL)
_NUMBER_PATTERN = re.compile(r"([^#0,.;'‰¤]*)([#,]*[0,]*)(?:\.(0*)(#*))?([^#0,.;'‰¤]*)")
# Java rounds a double's shortest spelling, half away from zero.
_HALF_UP = decimal.Context(prec=2000, rounding=decimal.ROUND_HALF_UP)


def printf(format: str | None, *columns: pa.Array) -> pa.Array:
    """The last column is a stand-in, which gives the number of rows."""
    if format is None:
        return pa.nulls(len(columns[-1]), pa.string())
    rows = zip(*(column.to_pylist() for column in columns), strict=True)
    return pa.array([_format_row(format, row[:-1]) for row in rows], pa.string())


def _format_row(format: str, values: tuple[object, ...]) -> str:
    places = itertools.count(1)

    def fill(match: re.Match[str]) -> str:
        index, flags, width, digits, letter = match.groups()
        if letter in ("%", "n"):
            return "%" if letter == "%" else "\n"
        if not 1 <= (place := int(index or next(places))) <= len(values):
            raise QueryError(f"printf has no argument for {match[0]!r} in {format!r}")
        size, value = int(width or 0), values[place - 1]
        limits.check("a width in printf", size, 1 << 16)
        text = _spell(value, letter.lower(), flags, None if digits is None else int(digits))
        if text is None:
            raise QueryError(f"printf cannot give {value!r} the format {match[0]!r}")
        text = text.upper() if letter.isupper() else text
        if "0" in flags and value is not None and not text.endswith(("NaN", "Infinity")):
            return text.zfill(size)
        return text.ljust(size) if "-" in flags else text.rjust(size)

    return _SPECIFIER.sub(fill, format)


def _spell(value: Any, letter: str, flags: str, digits: int | None) -> str | None:
    options = ("+" if "+" in flags else " " * (" " in flags)) + "," * ("," in flags)
    if letter == "b":
        return str(value is not None and value is not False).lower()
    if value is None:
        return "null"[:digits] if letter and letter in "sdxofe" else None
    if letter == "s":
        return _as_string(value)[:digits]
    if type(value) is int and letter in ("d", "x", "o") and (letter == "d" or value >= 0):
        return format(value, options + letter)
    if type(value) is not float or letter not in ("f", "e"):
        return None
    if not math.isfinite(value):
        return _as_string(value)
    with decimal.localcontext(_HALF_UP):
        exact = decimal.Decimal(repr(value)) if value else value
        text = format(exact, f"{options}.{6 if digits is None else digits}{letter}")
    return re.sub(r"(?<=e[-+])(?=\d$)", "0", text)


def _as_string(value: object) -> str:
    if isinstance(value, float):
        return str(spell_values(pa.array([value]))[0].as_py())
    return str(value).lower() if isinstance(value, bool) else str(value)


def format_by_pattern(numbers: pa.Array, pattern: str) -> pa.Array:
    """Such as `$#,##0.00` or `0.#%`. It rounds half to even."""
    found = _NUMBER_PATTERN.fullmatch(pattern)
    if found is None or not re.search("[#0]", pattern):
        raise QueryError(f"format_number takes a pattern like '#,##0.00', not {pattern!r}")
    before, whole, fixed, optional, after = found.groups("")
    places, group = len(fixed + optional), len(whole.rpartition(",")[2]) if "," in whole else 0
    # As in Java, "#.##" keeps a zero before the point, and "#.00" does not.
    least = whole.count("0") or int("#" in whole and "." in pattern and "0" not in pattern)
    fewest_places = len(fixed) or int(not whole and "0" not in pattern)

    def spell(number: Any) -> str:
        if math.isnan(number):
            return "NaN"
        with decimal.localcontext(prec=2000):
            size = abs(number) * (100 if "%" in before + after else 1)
            shortest = decimal.Decimal(str(size))
            is_short = math.isinf(size) or int(shortest.as_tuple().exponent) >= -places
            text = f"{shortest if is_short else decimal.Decimal(size):.{places}f}"
        units, _, fraction = text.partition(".")
        units, fraction = units.lstrip("0").zfill(least), fraction.rstrip("0")
        units = re.sub(rf"\B(?=(\d{{{group}}})+$)", ",", units) if group else units
        text = f"{units}.{fraction.ljust(fewest_places, '0')}".removesuffix(".") or "0"
        return "-" * bool(number < 0) + before + ("∞" if math.isinf(size) else text) + after

    return each_distinct(numbers, spell, pa.string())

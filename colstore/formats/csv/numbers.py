"""Numbers as people spell them, and the narrowest type that keeps every digit of a column."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow import buffers
from colstore.kernels.text import csv_numbers

NOT_FINITE = r"(?i)^[-+]?(nan|inf|infinity)$"
_DOUBLE_DIGITS = 15  # Any decimal number this long survives a double.


def respell(values: pa.Array, mark: str) -> pa.Array:
    """Numbers whose decimal mark is `mark`, in the spelling that Arrow casts. Others are kept."""
    if mark == "." and is_plain(values):
        return values
    point, group = re.escape(mark), "[,\u00a0\u202f]" if mark == "." else "[.\u00a0\u202f]"
    # A plus before a long run of digits is a telephone number; "(212)" is an area code.
    values = pc.replace_substring_regex(values, r"^\+([0-9]{0,6}(?:[.,eE].*)?)$", r"\1")
    negative = rf"^(?:−(.*)|\((.*{point}.*)\)|([0-9].*{point}.*)-)$"
    values = pc.replace_substring_regex(values, negative, r"-\1\2\3")
    grouped = pc.match_substring_regex(
        values, rf"^-?[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+({point}[0-9]+)?$"
    )
    if grouped.true_count:
        values = pc.if_else(grouped, pc.replace_substring_regex(values, group, ""), values)
    if mark == ",":
        # Any point that is left makes the value no number.
        values = pc.replace_substring(pc.replace_substring(values, ".", "?"), ",", ".")
    return values


def _measure(values: pa.Array) -> tuple[int, int, int, int, bool]:
    if values.null_count:  # A null may stand over bytes.
        values = values.drop_null()
    _, offsets, data = values.buffers()
    ends = buffers.view(offsets, np.int32)[values.offset :][: len(values) + 1]
    return csv_numbers.measure(buffers.view(data), ends)


def is_plain(values: pa.Array) -> bool:
    return _measure(values)[0] >= 0


@dataclass(frozen=True)
class Digits:
    """What a column's numbers need."""

    count: int = 0
    whole: int = 0
    fraction: int = 0
    floating: bool = False
    """An exponent, NaN or an infinity was seen."""
    beyond_int64: bool = False
    beyond_double: int = 0
    """The length of the longest number, with no exponent, that a double would change."""
    rounded: bool = False
    """One of those is not how its double prints, even to that many digits."""

    def __or__(self, other: "Digits") -> "Digits":
        return Digits(*map(max, vars(self).values(), vars(other).values()))

    def type(self) -> pa.DataType | None:
        """None where only text keeps every digit."""
        if not self.count:
            return None
        if self.floating:
            return None if self.rounded else pa.float64()
        if not self.fraction:
            return None if self.beyond_int64 else pa.int64()
        if not self.beyond_double:
            return pa.float64()
        return pa.decimal128(38, self.fraction) if self.whole + self.fraction <= 38 else None


def digits_of(values: pa.Array) -> Digits | None:
    """None unless every one of the respelled values is a number."""
    count, whole, fraction, longest, floating = _measure(values)
    if count < 0:
        values = values.filter(pc.invert(pc.match_substring_regex(values, NOT_FINITE)))
        count, whole, fraction, longest, _ = _measure(values)
        floating = True
    if count < 0 or (floating and _out_of_range(values)):
        return None
    beyond_int64 = whole > 18 and not fraction and not floating and not _fits_int64(values)
    changed = _changed(values) if longest > _DOUBLE_DIGITS else []
    rounded = any(
        len(digits) > 17
        or f"{abs(double):.{len(digits) - 1}e}".replace(".", "").split("e")[0] != digits
        for digits, double in changed
    )
    beyond_double = max((len(digits) for digits, _ in changed), default=0)
    return Digits(count, whole, fraction, floating, beyond_int64, beyond_double, rounded)


def _out_of_range(values: pa.Array) -> bool:
    """As in the code 12E456."""
    return bool(pc.is_inf(values.cast(pa.float64())).true_count)


def _fits_int64(values: pa.Array) -> bool:
    try:
        values.cast(pa.int64())
    except pa.ArrowInvalid:
        return False
    return True


def _changed(values: pa.Array) -> list[tuple[str, float]]:
    values = values.filter(pc.invert(pc.match_substring(values, "e", ignore_case=True)))
    before, after = _significant(values), _significant(values.cast(pa.float64()).cast(pa.string()))
    differ = pc.not_equal(before, after)
    doubles = values.filter(differ).cast(pa.float64())
    return list(zip(before.filter(differ).to_pylist(), doubles.to_pylist(), strict=True))


def _significant(numbers: pa.Array) -> pa.Array:
    return pc.ascii_trim(pc.replace_substring_regex(numbers, r"[-.]|e.*", ""), "0")

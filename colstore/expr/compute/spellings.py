"""Other spellings of values: numbers in any base or with commas, character sets, and sounds."""

import base64
import decimal
import itertools
import math
import re
import string
from uuid import UUID

import numpy as np
import pyarrow as pa

from colstore import limits
from colstore.errors import QueryError
from colstore.expr.compute.values import each_distinct, each_row

_DIGITS = string.digits + string.ascii_uppercase
_CHARSETS = ("US-ASCII", "ISO-8859-1", "UTF-8", "UTF-16BE", "UTF-16LE", "UTF-16")
_SOUNDS = dict(zip(string.ascii_uppercase, "01230120022455012623010202", strict=True))
_MOST_PLACES = 340


def conv(texts: pa.Array, source: int, target: int) -> pa.Array:
    """Of 64 bits, which are signed only if the target base is negative."""
    if not (2 <= source <= 36 and 2 <= abs(target) <= 36):
        return pa.nulls(len(texts), pa.string())

    def convert(text: str) -> str:
        is_negative, value = text.startswith("-"), 0
        for digit in itertools.takewhile(_DIGITS[:source].__contains__, text[is_negative:].upper()):
            value = min(value * source + _DIGITS.index(digit), 2**64 - 1)
        if is_negative and target > 0:
            value = 2**64 - 1 if value >= 2**63 else -value % 2**64
        if target < 0 and value >= 2**63:
            is_negative, value = True, 2**64 - value
        return "-" * (is_negative and target < 0) + np.base_repr(value, abs(target))

    return each_distinct(texts, convert, pa.string())


def uuid(*randoms: pa.Array) -> pa.Array:
    """Of version 4, with 32 bits from each of four random numbers."""
    words = (np.column_stack(randoms) * 2**32).astype(np.uint32)
    return pa.array([str(UUID(bytes=row.tobytes(), version=4)) for row in words], pa.string())


def to_binary_digits(numbers: pa.Array) -> pa.Array:
    return each_distinct(numbers, lambda number: f"{number % 2**64:b}", pa.string())


def character(codes: pa.Array) -> pa.Array:
    return each_distinct(codes, lambda code: chr(code % 256) if code >= 0 else "", pa.string())


def factorial(numbers: pa.Array) -> pa.Array:
    return each_distinct(numbers, lambda n: math.factorial(n) if 0 <= n <= 20 else None, pa.int64())


def format_number(numbers: pa.Array, places: int) -> pa.Array:
    """With commas, rounded half to even."""
    if not 0 <= places <= _MOST_PLACES:
        raise QueryError(f"format_number takes 0 to {_MOST_PLACES} places, not {places}")

    def spell(number: float | decimal.Decimal) -> str:
        if not math.isfinite(number):
            return "NaN" if math.isnan(number) else "-∞" if number < 0 else "∞"
        # A double shows no more digits than identify it.
        shortest = decimal.Decimal(str(number))
        is_short = int(shortest.as_tuple().exponent) >= -places
        return f"{shortest if is_short else decimal.Decimal(number):,.{places}f}"

    return each_distinct(numbers, spell, pa.string())


def encode(texts: pa.Array, charset: str) -> pa.Array:
    mark, codec = ("\ufeff", "UTF-16BE") if _checked(charset) == "UTF-16" else ("", charset)
    try:
        return each_distinct(texts, lambda text: (text and mark + text).encode(codec), pa.binary())
    except UnicodeEncodeError as error:
        raise QueryError(f"encode: {charset} has no {error.object[error.start]!r}") from None


def decode(values: pa.Array, charset: str) -> pa.Array:
    def read(data: bytes) -> str:
        is_unmarked = charset == "UTF-16" and data[:2] not in (b"\xfe\xff", b"\xff\xfe")
        return data.decode("UTF-16BE" if is_unmarked else charset, "replace")

    charset = _checked(charset)
    return each_distinct(values, read, pa.string())


def _checked(charset: str) -> str:
    if (name := charset.upper().replace("UTF8", "UTF-8")) not in _CHARSETS:
        raise QueryError(f"the character set is one of {', '.join(_CHARSETS)}, not {charset!r}")
    return name


def from_base64(texts: pa.Array) -> pa.Array:
    """Either alphabet, with or without padding. Other characters are skipped."""

    def read(text: str) -> bytes:
        digits = re.sub(r"[^\w+/-]", "", text.partition("=")[0], flags=re.ASCII)
        return base64.urlsafe_b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + "==")

    return each_distinct(texts, read, pa.binary())


def soundex(texts: pa.Array) -> pa.Array:
    def sound(text: str) -> str | None:
        letters = "".join(filter(str.isalpha, text)).upper()
        if not letters or not letters.isascii():
            return None if letters else ""
        codes = map(_SOUNDS.__getitem__, letters[0] + re.sub("[HW]", "", letters[1:]))
        runs = [code for code, _ in itertools.groupby(codes)]
        return (letters[0] + "".join(runs[1:]).replace("0", "") + "000")[:4]

    return each_distinct(texts, sound, pa.string())


def levenshtein(first: pa.Array, second: pa.Array) -> pa.Array:
    def distance(a: str, b: str) -> int:
        limits.check(
            "the product of two lengths in levenshtein", len(a) * len(b), limits.VALUE_BYTES
        )
        letters, steps = np.array(list(map(ord, b))), np.arange(len(b) + 1)
        row = steps
        for place, letter in enumerate(a, 1):
            row = np.append(place, np.minimum(row[1:] + 1, row[:-1] + (letters != ord(letter))))
            row = np.minimum.accumulate(row - steps) + steps
        return int(row[-1])

    return each_row(distance, pa.int32(), first, second)

"""Columns of CSV or JSON text in their plain spellings, parsed straight into Arrow's buffers."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import from_buffers, mask_of, strings_of
from colstore.formats.text.fields import Fields
from colstore.kernels.text import plain_values
from colstore.types.text_kernels import OTHER, kernel_type
from colstore.types.units import FRACTION_DIGITS

NO_QUOTE = -1
_DECIMAL_DIGITS = 38
MOMENT_TYPES = (
    pa.date32(),
    *(pa.timestamp(unit, zone) for zone in (None, "UTC") for unit in ("s", "us", "ns")),
)
"""The types that dates and times are inferred as, narrowest first."""


class Measures(NamedTuple):
    """What some numbers or timestamps need of their type. `|` joins two such sets of values."""

    whole: int = 0
    """The most digits before a decimal mark."""
    fraction: int = 0
    beyond_double: int = 0
    """The length of the longest number, with no exponent, that a double would change."""
    floating: bool = False
    """An exponent, NaN or an infinity was seen."""
    beyond_int64: bool = False
    rounded: bool = False
    """A number is not how its double prints, even to that many digits."""
    zero_padded: bool = False
    mark_is_decimal: bool = False
    """A mark stands where no thousands separator could."""
    timed: bool = False
    zoned: bool = False
    local: bool = False
    """A date or time had no offset."""
    beyond_nanoseconds: bool = False
    named_null: bool = False
    """A NULL was more than an empty field."""

    def __or__(self, other: "Measures") -> "Measures":
        return Measures(*map(max, self, other))  # type: ignore[arg-type]

    def number_type(self) -> pa.DataType | None:
        """The narrowest type that keeps every digit, or None where only text does."""
        if self.zero_padded or not (self.whole or self.fraction):
            return None
        if self.floating:
            return None if self.rounded else pa.float64()
        if not self.fraction:
            return None if self.beyond_int64 else pa.int64()
        return self.decimal_type() if self.beyond_double else pa.float64()

    def decimal_type(self) -> pa.DataType | None:
        if self.floating or self.whole + self.fraction > _DECIMAL_DIGITS:
            return None
        return pa.decimal128(_DECIMAL_DIGITS, self.fraction)

    def moment_types(self) -> list[pa.DataType]:
        return [kind for kind in MOMENT_TYPES if self._fits(kind)]

    def _fits(self, kind: pa.DataType) -> bool:
        if types.is_date(kind):
            return not self.timed
        if self.local if kind.tz else self.zoned:
            return False
        in_range = kind.unit != "ns" or not self.beyond_nanoseconds
        return in_range and self.fraction <= FRACTION_DIGITS[kind.unit]


_in_order = operator.itemgetter(*Measures._fields)


class Parsed(NamedTuple):
    array: pa.Array
    measures: Measures


def null_words(spellings: Sequence[str]) -> Vector:
    """Spellings of NULL, as the kernel takes them."""
    words = (word.encode().ljust(7, b"\0") + bytes([len(word)]) for word in spellings)
    return buffers.view(b"".join(words), np.uint64)


_NO_WORDS = null_words([])


def parse_plain(
    fields: Fields,
    kind: pa.DataType,
    quote: int = NO_QUOTE,
    nulls: Vector = _NO_WORDS,
    mark: str = ".",
    is_loose: bool = False,
) -> Parsed | None:
    """None unless each value is plain and fits. `plain_values.parse` describes the options."""
    if (layout := kernel_type(kind)) == OTHER:
        return None
    count = fields.size
    out, validity = buffers.empty(count * -(-kind.bit_width // 8)), buffers.empty(-(-count // 8))
    found = plain_values.parse(*fields, quote, nulls, *layout, ord(mark), is_loose, out, validity)
    if found is None:
        return None
    absent, measures = found
    values = np.packbits(out, bitorder="little") if layout[0] == "boolean" else out
    array = from_buffers(kind, count, validity if absent else None, values)
    return Parsed(array, Measures._make(_in_order(measures)))


def fields_of(strings: pa.Array) -> Fields:
    """A copy of some strings for the kernels, in which a NULL is a missing field."""
    text, offsets = strings_of(strings)
    data = buffers.joined([text[offsets[0] : offsets[-1]]])
    starts, stops = offsets[:-1] - offsets[0], offsets[1:] + (1 - offsets[0])
    if strings.null_count:
        stops = np.where(mask_of(strings.is_valid()), stops, starts)
    return Fields(data, starts, stops)

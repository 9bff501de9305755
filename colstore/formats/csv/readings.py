"""Turning a column of strings into values, once it is known how they are spelled."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from colstore.errors import SchemaError
from colstore.formats.csv import dates, numbers
from colstore.types.storage import convert_column, plain_type

NULL_SPELLINGS = ("", "na", "n/a", "#n/a", "#na", "<na>", "null", "none", "\\n")
"""In lower case. They are NULL among numbers, dates or booleans, and text among text."""


def cleaned(strings: pa.Array) -> pa.Array:
    """For columns that are not text: no surrounding spaces, and NA and the like as NULL."""
    trimmed = pc.utf8_trim_whitespace(strings)
    missing = pc.is_in(pc.ascii_lower(trimmed), pa.array(NULL_SPELLINGS))
    return (
        pc.if_else(missing, pa.scalar(None, pa.string()), trimmed)
        if missing.true_count
        else trimmed
    )


def is_text(kind: pa.DataType) -> bool:
    plain = plain_type(kind)
    return plain in (pa.string(), pa.binary()) or bool(types.is_fixed_size_binary(plain))


def is_date(kind: pa.DataType) -> bool:
    return bool(types.is_date(plain_type(kind)) or types.is_timestamp(plain_type(kind)))


@dataclass(frozen=True)
class Reading:
    type: pa.DataType
    spelling: str = "."
    """A decimal mark, or one of `dates.ORDERS`."""
    floor: bool = False
    """Cut a timestamp's fraction to the type's unit."""

    def convert(self, strings: pa.Array) -> pa.Array:
        """Raises SchemaError or ArrowInvalid if any value does not fit."""
        kind = plain_type(self.type)
        if is_text(kind):
            return convert_column(strings, self.type)
        if self.spelling == "." and numbers.is_plain(strings):
            try:
                return convert_column(_parse(strings, kind), self.type)
            except pa.ArrowInvalid:
                pass  # There may be a quoted empty field.
        values = cleaned(strings)
        if is_date(kind):
            values = dates.respell(values, self.spelling)
            values = dates.floor(values, kind.unit) if self.floor else values
        elif not types.is_boolean(kind):
            values = numbers.respell(values, self.spelling)
        return convert_column(_parse(values, kind), self.type)

    def fits(self, strings: pa.Array) -> bool:
        try:
            self.convert(strings)
        except (pa.ArrowInvalid, SchemaError):
            return False
        return True

    def misfits(self, strings: pa.Array, first: int = 0) -> Iterator[int]:
        """The positions of the values that do not fit, in order."""
        if self.fits(strings):
            return
        if len(strings) == 1:
            yield first
            return
        half = len(strings) // 2
        yield from self.misfits(strings[:half], first)
        yield from self.misfits(strings[half:], first + half)


def _parse(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if types.is_null(kind):
        return values
    if types.is_time(kind):
        moments = pc.binary_join_element_wise("1970-01-01", values, " ")
        return moments.cast(pa.timestamp(kind.unit)).cast(kind)
    if types.is_integer(kind) or types.is_duration(kind):
        try:
            return values.cast(kind if types.is_integer(kind) else pa.int64())
        except pa.ArrowInvalid:  # A spreadsheet may write 12 as 12.0.
            return values.cast(pa.decimal128(38, 0))
    if types.is_timestamp(kind) and kind.tz and pc.ends_with(values, "Z").false_count:
        # A value with no offset is UTC.
        values = pc.replace_substring_regex(values, r"^([-0-9]{10})$", r"\1 00:00")
        values = pc.replace_substring_regex(values, r"^([-0-9]{10}[ T][0-9:.]+)$", r"\1Z")
    return values.cast(kind)

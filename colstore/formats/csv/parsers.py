"""Turning a CSV column into values, once it is known how they are spelled.

The kernels take plain spellings. A batch that has any other is normalized as strings, and cast.
"""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from colstore.formats.csv.records import Column
from colstore.formats.text import dates
from colstore.formats.text.casts import cast_strings
from colstore.formats.text.plain import Parsed, null_words, parse_plain
from colstore.types.conversion import convert_column
from colstore.types.storage import plain_type

NULL_SPELLINGS = ("", "na", "n/a", "#n/a", "#na", "<na>", "null", "none", "\\n")
"""In lower case. They are NULL among numbers, dates or booleans, and text among text."""
NOT_FINITE = r"(?i)^[-+]?(nan|inf|infinity)$"
_NULL_WORDS = null_words(NULL_SPELLINGS)
_TEXT_IDS = {pa.string().id, pa.binary().id, pa.binary(1).id}
_DATE_IDS = {pa.date32().id, pa.date64().id, pa.timestamp("s").id}


def cleaned(strings: pa.Array) -> pa.Array:
    """For columns that are not text: no surrounding spaces, and NA and the like as NULL."""
    trimmed = pc.utf8_trim_whitespace(strings)
    missing = pc.is_in(pc.ascii_lower(trimmed), pa.array(NULL_SPELLINGS))
    if not missing.true_count:
        return trimmed
    return pc.if_else(missing, pa.scalar(None, pa.string()), trimmed)


def is_text(kind: pa.DataType) -> bool:
    return plain_type(kind).id in _TEXT_IDS


def is_date(kind: pa.DataType) -> bool:
    return plain_type(kind).id in _DATE_IDS


def normalize_numbers(values: pa.Array, mark: str) -> pa.Array:
    """Numbers whose decimal mark is `mark`, in the plain spelling. Other values are kept."""
    point, group = re.escape(mark), "[,\u00a0\u202f]" if mark == "." else "[.\u00a0\u202f]"
    # A plus before a long run of digits is a telephone number; "(212)" is an area code.
    positive = r"^\+([0-9]{0,6}(?:[.,eE].*)?|(?i:nan|inf|infinity))$"
    values = pc.replace_substring_regex(values, positive, r"\1")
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


@dataclass(frozen=True)
class ColumnParser:
    type: pa.DataType
    spelling: str = "."
    """A decimal mark, or one of `dates.ORDERS`."""
    is_loose: bool = False
    """A timestamp's fraction is cut to the type's unit, and a boolean may be t or f."""
    formats: tuple[str, ...] = ()
    """The patterns of `timestamp.formats`, which are tried first."""

    def parse_plain(self, column: Column) -> Parsed | None:
        """The values in their `plain_type`, if all have the plain spelling."""
        if self.formats:
            return None
        mark = "," if self.spelling == "," else "."
        quote, kind = column.syntax.quote, plain_type(self.type)
        return parse_plain(column.fields, kind, quote, _NULL_WORDS, mark, self.is_loose)

    def cast(self, strings: pa.Array) -> pa.Array:
        """The values in any spelling. Raises one of MISFIT if any does not fit."""
        kind = plain_type(self.type)
        if is_text(kind):
            return convert_column(strings, self.type)
        values = cleaned(strings)
        if is_date(kind):
            values = dates.normalize(dates.apply_formats(values, self.formats), self.spelling)
            if self.is_loose and types.is_timestamp(kind):
                values = dates.floor(values, kind.unit)
        elif not types.is_boolean(kind):
            values = normalize_numbers(values, self.spelling)
        elif self.is_loose:
            values = pc.replace_substring_regex(values, "(?i)^t$", "true")
            values = pc.replace_substring_regex(values, "(?i)^f$", "false")
        return convert_column(cast_strings(values, kind), self.type)

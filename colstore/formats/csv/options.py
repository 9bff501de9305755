"""The table properties that CSV understands. What is not set (None) is found from the file."""

from collections.abc import Mapping
from dataclasses import dataclass

from colstore.errors import UnsupportedError
from colstore.formats.text.dialect import (
    ESCAPE,
    EXTENDED_BOOLEANS,
    MALFORMED,
    TIMESTAMP_FORMATS,
    is_lenient,
    timestamp_formats,
)
from colstore.formats.text.encoding import ENCODING, encoding_name
from colstore.options import boolean, choice, integer, option

SEPARATOR = "field.delim"
QUOTE = "quote.delim"
TITLE_LINES = "skip.header.line.count"
FOOTER_LINES = "skip.footer.line.count"
HEADER_ROWS = "colstore.csv.header.rows"
DECIMAL_MARK = "colstore.csv.decimal.mark"
DATE_ORDER = "colstore.csv.date.order"
EMPTY_ROWS = "colstore.csv.empty.rows"
EMPTY_FIELDS = "colstore.csv.empty.fields"
PROPERTIES = frozenset({
    SEPARATOR, QUOTE, ESCAPE, ENCODING, TITLE_LINES, FOOTER_LINES, HEADER_ROWS, DECIMAL_MARK,
    DATE_ORDER, TIMESTAMP_FORMATS, EXTENDED_BOOLEANS, EMPTY_ROWS, EMPTY_FIELDS, MALFORMED,
})  # fmt: skip
# What only a reader can vary, each with the values that describe what the writer does.
READING_ONLY = {
    ENCODING: ("utf-8", "utf8"),
    DECIMAL_MARK: (".",),
    DATE_ORDER: ("text",),
    TITLE_LINES: ("0",),
    FOOTER_LINES: ("0",),
}


@dataclass(frozen=True)
class CsvOptions:
    separator: str | None
    quote: str
    """Empty where nothing is quoted."""
    escape: str | None
    """Empty where a quote is only ever doubled."""
    encoding: str
    title_lines: int | None
    footer_lines: int | None
    header_rows: int | None
    decimal_mark: str | None
    date_order: str | None
    timestamp_formats: tuple[str, ...]
    letter_booleans: bool | None
    empty_rows: str | None
    empty_is_null: bool
    lenient: bool


def parse_options(properties: Mapping[str, str]) -> CsvOptions:
    count = integer(0, 999_999_999)
    quote, escape = _character(properties, QUOTE), _character(properties, ESCAPE)
    quote = '"' if quote is None else quote
    separator = _character(properties, SEPARATOR)
    if separator in ("", quote) or (separator and separator == escape):
        raise UnsupportedError(
            f"{SEPARATOR} must be one ASCII character, other than the quote and the escape, "
            f"not {properties[SEPARATOR]!r}"
        )
    return CsvOptions(
        separator=separator,
        quote=quote,
        escape="" if escape == quote or not quote else escape,
        encoding=encoding_name(properties.get(ENCODING, "utf-8")),
        title_lines=option(properties, TITLE_LINES, count, None),
        footer_lines=option(properties, FOOTER_LINES, count, None),
        header_rows=option(properties, HEADER_ROWS, count, None),
        decimal_mark=option(properties, DECIMAL_MARK, choice(".", ","), None),
        date_order=option(properties, DATE_ORDER, choice("dmy", "mdy", "text"), None),
        timestamp_formats=timestamp_formats(properties),
        letter_booleans=option(properties, EXTENDED_BOOLEANS, boolean, None),
        empty_rows=option(properties, EMPTY_ROWS, choice("skip", "keep"), None),
        empty_is_null=option(properties, EMPTY_FIELDS, choice("null", "text"), "null") == "null",
        lenient=is_lenient(properties),
    )


def _character(properties: Mapping[str, str], key: str) -> str | None:
    text = properties.get(key)
    if text in ("\\t", "9", "tab"):
        return "\t"
    if text in ("none", "\0"):
        return ""
    if text and (len(text) > 1 or not text.isascii() or text in "\r\n"):
        raise UnsupportedError(f"{key} must be one ASCII character, not {text!r}")
    return text

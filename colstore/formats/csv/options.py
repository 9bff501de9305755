"""The table properties that CSV understands. What is not set (None) is found from the file."""

from collections.abc import Mapping
from dataclasses import dataclass

from colstore.errors import UnsupportedError
from colstore.formats.text.encoding import ENCODING, encoding_name

SEPARATOR = "field.delim"
TITLE_LINES = "skip.header.line.count"
FOOTER_LINES = "skip.footer.line.count"
HEADER_ROWS = "colstore.csv.header.rows"
DECIMAL_MARK = "colstore.csv.decimal.mark"
DATE_ORDER = "colstore.csv.date.order"
EMPTY_ROWS = "colstore.csv.empty.rows"
MALFORMED = "colstore.text.malformed"
PROPERTIES = frozenset({
    SEPARATOR, ENCODING, TITLE_LINES, FOOTER_LINES, HEADER_ROWS, DECIMAL_MARK, DATE_ORDER,
    EMPTY_ROWS, MALFORMED,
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
    encoding: str
    title_lines: int | None
    footer_lines: int | None
    header_rows: int | None
    decimal_mark: str | None
    date_order: str | None
    keep_empty_rows: bool
    lenient: bool


def parse_options(properties: Mapping[str, str]) -> CsvOptions:
    def count(key: str) -> int | None:
        text = properties.get(key)
        if text is not None and not (text.isascii() and text.isdigit() and len(text) < 10):
            raise UnsupportedError(f"{key} must be a whole number, not {text!r}")
        return None if text is None else int(text)

    def choice(key: str, *choices: str) -> str | None:
        text = properties.get(key)
        if text is not None and text.lower() not in choices:
            raise UnsupportedError(f"{key} must be {' or '.join(map(repr, choices))}, not {text!r}")
        return text and text.lower()

    return CsvOptions(
        separator=_separator(properties.get(SEPARATOR)),
        encoding=encoding_name(properties.get(ENCODING, "utf-8")),
        title_lines=count(TITLE_LINES),
        footer_lines=count(FOOTER_LINES),
        header_rows=count(HEADER_ROWS),
        decimal_mark=choice(DECIMAL_MARK, ".", ","),
        date_order=choice(DATE_ORDER, "dmy", "mdy", "text"),
        keep_empty_rows=choice(EMPTY_ROWS, "skip", "keep") == "keep",
        lenient=choice(MALFORMED, "error", "null") == "null",
    )


def _separator(text: str | None) -> str | None:
    if text in ("\\t", "9", "tab"):
        return "\t"
    if text is not None and (len(text) != 1 or not text.isascii() or text in '"\r\n\0'):
        raise UnsupportedError(f"{SEPARATOR} must be one ASCII character, not {text!r}")
    return text

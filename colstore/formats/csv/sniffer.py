"""The dialect sniffer: finds a CSV file's separator and escape, and its header under any title."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from colstore.arrow.buffers import Bytes
from colstore.errors import AmbiguousRowError, SchemaError
from colstore.formats.csv.options import HEADER_ROWS, SEPARATOR, CsvOptions
from colstore.formats.csv.parsers import NOT_FINITE, NULL_SPELLINGS, is_text
from colstore.formats.csv.records import Syntax
from colstore.formats.text.encoding import decode_start
from colstore.formats.text.plain import NO_QUOTE
from colstore.types.storage import numbered_names, plain_type

SAMPLE_BYTES = 1 << 20
_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 100
_FIGURE = re.compile(r"[-+(\u2212]?[.,]?[0-9][0-9.,:/\u00a0 TZeE+-]*\)?|(?i:true|false)")
_NOT_FINITE = re.compile(NOT_FINITE)
_PERIOD = re.compile(r"(1[89]|2[01])[0-9]{2}|[0-9]+[-/][0-9/-]+")
_NAMED_DATE = re.compile(
    r"([0-9]{1,2}[-. /]+[A-Za-z]{3,9}|[A-Za-z]{3,9}\.? [0-9]{1,2})[-., /]+[0-9]{2}.*"
)


class _Row(NamedTuple):
    cells: list[str]
    filled: int
    """How many of the cells hold anything."""
    end: int
    """Characters from the start of the text to the end of this row."""


@dataclass(frozen=True)
class Header:
    """All that precedes a CSV file's data, and what it shows of the rest."""

    syntax: Syntax
    cells: list[str] | None
    """None where the columns have no names."""
    width: int
    preamble: str
    """The text before the first row of data."""

    def names(self) -> list[str]:
        """An empty name is `_col` and its position, and a repeated one gets a number."""
        cells = enumerate(self.cells or [""] * self.width)
        return numbered_names([cell.strip() or f"_col{index}" for index, cell in cells])

    def positions(self, declared: list[str]) -> list[int | None]:
        """Each declared column's field, by name if the header has any of them. None is absent."""
        cells = self.cells or []
        exact = {cell: index for index, cell in enumerate(cells)}
        loose = {name.casefold(): index for index, name in enumerate(self.names()) if cells}
        found = [exact.get(name, loose.get(name.strip().casefold())) for name in declared]
        unmatched = [name for name, index in zip(declared, found, strict=True) if index is None]
        if len(unmatched) == len(declared) == self.width:
            return list(range(self.width))
        if unmatched and len(declared) - len(unmatched) < self.width:
            spare = next(cell for index, cell in enumerate(cells) if index not in found)
            raise SchemaError(
                f"the header has {spare!r} and the schema has {unmatched[0]!r}; give them the same "
                "names, or give the schema as many columns as the header and none of its names"
            )
        return found


def read_start(chunks: Iterable[Bytes], options: CsvOptions) -> str:
    """Enough of a file's first lines to sniff."""
    start, wanted = b"", 2 * _SAMPLE_ROWS + (options.title_lines or 0)
    for chunk in chunks:
        start += bytes(chunk)
        if len(start) >= SAMPLE_BYTES or start.count(b"\n") > wanted:
            whole = start[
                : max(start.rfind(b"\n", 0, SAMPLE_BYTES), start.rfind(b"\r", 0, SAMPLE_BYTES)) + 1
            ]
            if start := whole or start:
                break
    return decode_start(start)


def sniff(text: str, options: CsvOptions, schema: pa.Schema | None) -> Header:
    """`text` is the start of the file, and `schema` the declared one."""
    declared = schema.names if schema else None
    start = 0
    separator, quote = options.separator, options.quote
    if hint := re.match(r'"?sep=([\t -~])"?(\r\n?|\n)', text):  # Excel's convention.
        separator, start = separator or hint[1], hint.end()
    if options.title_lines is not None:
        titles = re.compile(
            rf"(?:[^\r\n]*(?:\r\n?|\n|\Z)){{{min(options.title_lines, len(text))}}}"
        )
        start = titles.match(text).end()  # type: ignore[union-attr]
    escape = options.escape
    if escape is None:
        # Our own definitions state every convention, and so does Hive's DDL.
        is_stated = options.title_lines is not None and options.header_rows is not None
        escape = (
            "\\" if not is_stated and _has_backslash_quotes(text[start:], separator, quote) else ""
        )
    doubled = _with_doubled_quotes(text, quote, escape)

    def header(cells: list[str] | None, width: int, end: int, spaced: bool = False) -> Header:
        assert separator is not None
        codes = (
            ord(character) if character else NO_QUOTE for character in (separator, quote, escape)
        )
        return Header(Syntax._make([*codes, spaced]), cells, width, text[:end])

    candidates = separator or [each for each in _SEPARATORS if each in text or each == ","]
    samples = {each: _rows(doubled, start, each, quote) for each in candidates}
    separator = max(samples, key=lambda each: _regularity(samples[each], each))
    if options.title_lines is not None and options.header_rows is not None and declared:
        # A header of empty names, or a row of NULLs, holds nothing that could be found.
        if not options.header_rows:
            return header(None, len(declared), start)
        names = (quote + name.replace(quote, 2 * quote) + quote for name in declared)
        if options.header_rows == 1 and doubled.startswith(
            own := separator.join(names) + "\n", start
        ):
            return header(declared, len(declared), start + len(own))
    rows = samples[separator]
    skipped = _title_rows(rows, declared) if options.title_lines is None else 0
    if skipped and schema and len(rows[0].cells) == len(schema) and _is_data(rows[0], schema):
        skipped = 0 if _is_data(rows[skipped], schema) else skipped
    if skipped:
        if not options.separator and _may_be_one_column(rows, skipped, text):
            raise SchemaError(
                f"cannot tell whether {rows[0].cells[0][:20]!r} is a title or names one column; "
                f"set {SEPARATOR} to {separator!r} for a title, or else to an unused character"
            )
        start, rows = rows[skipped - 1].end, rows[skipped:]
    if not rows:
        if declared is None:
            raise SchemaError(
                "the file has no header and no rows; give a schema to read it as empty"
            )
        return header(None, len(declared), start)

    first = rows[0].cells
    spaced = separator != " " and len(first) > 1 and all(cell[:1] == " " for cell in first[1:])
    spaced = spaced and not (quote and f"{separator}{quote} " in text[start : rows[0].end])
    header_rows = options.header_rows
    if header_rows is None:
        header_rows = _header_rows(rows, schema)
    if not header_rows:
        return header(None, len(declared or first), start, spaced)
    reread = _rows(doubled[: rows[0].end], start, separator, quote, spaced)
    cells = reread[0].cells if reread else [""] * len(first)
    return header(cells, len(cells), rows[:header_rows][-1].end, spaced)


def _with_doubled_quotes(text: str, quote: str, escape: str) -> str:
    """The same length of text with RFC 4180's escapes, which the csv module reads."""
    if not escape:
        return text
    pair = f"{re.escape(escape)}[{re.escape(escape + quote)}]"
    return re.sub(pair, lambda match: 2 * match[0][1], text)


def _has_backslash_quotes(text: str, separator: str | None, quote: str) -> bool:
    """Whether the text is sound CSV only if a backslash escapes a quote, as Spark's is."""

    def is_sound(text: str, separator: str) -> bool:
        quoted = rf" *{quote}(?:[^{quote}]|{quote}{quote})*+(?:{quote} *{cut})"
        field = rf"{quoted}|(?! *{quote})[^{separator}\r\n]*+"
        return bool(re.fullmatch(rf"(?:(?>{field})(?:[{separator}\r\n]|\Z))*+", text))

    if not quote or f"\\{quote}" not in text:
        return False
    # A sample that is not the whole file may end inside quotes.
    is_whole = text.count("\n") <= _SAMPLE_ROWS and len(text) < SAMPLE_BYTES // 8
    cut = "" if is_whole else r"|\Z"
    doubled = _with_doubled_quotes(text, quote, "\\")
    quote, separators = re.escape(quote), re.escape(separator or _SEPARATORS)
    return not is_sound(text, separators) and is_sound(doubled, separators)


def _rows(text: str, start: int, separator: str, quote: str, spaced: bool = False) -> list[_Row]:
    """The first rows that hold anything."""
    stream = io.StringIO(text, newline="")
    stream.seek(start)
    rows: list[_Row] = []
    reader = csv.reader(
        iter(stream.readline, ""),
        delimiter=separator,
        quotechar=quote or None,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        skipinitialspace=spaced,
    )
    try:
        for cells in reader:
            if filled := len(list(filter(str.strip, cells))):
                rows.append(_Row(cells, filled, stream.tell()))
            if len(rows) == _SAMPLE_ROWS:
                break
    except csv.Error:
        pass  # A field too long for the csv module ends the sample.
    return rows


def _regularity(rows: list[_Row], separator: str) -> tuple[int, int, int]:
    """How well a separator fits: rows of one width, few stray quotes, and many columns.

    Commas come last among equals, since decimal commas and addresses are regular too.
    """
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    if 2 * count < len(rows) and len(rows[0].cells) == 1:
        return 0, 0, separator == ","
    quoted = (row for row in rows if '"' in "".join(row.cells))
    strays = sum(cell.count('"') % 2 for row in quoted for cell in row.cells)
    return count, -strays, 0 if separator == "," else width


def _is_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(cell.strip()) is not None


def _is_missing(cell: str) -> bool:
    return cell.strip().lower() in NULL_SPELLINGS or _NOT_FINITE.match(cell.strip()) is not None


def _is_value_of(cell: str, kind: pa.DataType) -> bool:
    """Whether the cell is meant as a value of a type that is not text."""
    if plain_type(kind) == pa.bool_() and cell.strip().lower() in ("t", "f"):
        return True
    return _is_figure(cell) or _is_missing(cell) or bool(_NAMED_DATE.fullmatch(cell.strip()))


def _is_data(row: _Row, schema: pa.Schema) -> bool:
    """Whether a row fits the declared types better than it names the columns."""
    names = {name.strip().casefold() for name in schema.names}
    cells = {cell.strip().casefold() for cell in row.cells}
    if names <= cells or cells - {""} <= names:
        return False
    pairs = zip(row.cells, schema.types, strict=False)
    typed = [(cell, kind) for cell, kind in pairs if cell.strip() and not is_text(kind)]
    values = sum(_is_value_of(cell, kind) for cell, kind in typed)
    if names & cells:
        return 0 < values == len(typed)
    return values > 0 or not typed


def _holds_figures(rows: list[_Row], index: int) -> bool:
    """Whether a column holds numbers, dates or booleans in these rows."""
    cells = [row.cells[index] for row in rows if len(row.cells) > index]
    cells = [cell for cell in cells if not _is_missing(cell)]
    return bool(cells) and 10 * sum(map(_is_figure, cells)) >= 7 * len(cells)


def _titles_over(row: _Row, rows: list[_Row]) -> bool:
    """Whether any of the row's cells is a word above a column of figures."""
    words = (n for n, cell in enumerate(row.cells) if not (_is_missing(cell) or _is_figure(cell)))
    return any(_holds_figures(rows, index) for index in words)


def _title_rows(rows: list[_Row], declared: list[str] | None) -> int:
    """How many rows stand above the header. Each has fewer cells than the header does."""
    if not rows or _names_any(rows[0], declared):
        return 0
    if len(first := rows[0].cells) == 2 and not first[0] and len(rows[-1].cells) == 2:
        return 0  # As pandas writes an index and one column.
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda candidate: (widths[candidate], candidate))
    fullest, most = 0, max(row.filled for row in rows)
    for number, row in enumerate(rows[:30]):
        if len(row.cells) >= width and row.filled > fullest:
            if not number and row.filled >= max(width - 1, 2):
                return 0
            wordy = not any(_is_figure(cell) and not _PERIOD.fullmatch(cell) for cell in row.cells)
            if (
                number
                and wordy
                and 2 * row.filled > most
                and (2 * fullest <= row.filled or _titles_over(row, rows[number + 1 :]))
            ):
                return number
        fullest = max(fullest, row.filled)
    return 0


def _may_be_one_column(rows: list[_Row], titles: int, text: str) -> bool:
    """As in `name`, then `Smith, John`: no gap or figure sets the title apart from the rest."""
    header, below = rows[titles], rows[titles + 1 :]
    if any(len(row.cells) > 1 for row in rows[:titles]) or _titles_over(header, below):
        return False
    has_gap = len(text[rows[0].end : header.end].splitlines()) > titles
    is_prose = all(cell[:1] == " " for cell in header.cells[1:])
    return not has_gap and (is_prose or " " not in rows[0].cells[0].strip())


def _names_any(row: _Row, declared: list[str] | None) -> bool:
    names = {name.strip().casefold() for name in declared or ()}
    return any(cell.strip().casefold() in names for cell in row.cells)


def _header_rows(rows: list[_Row], schema: pa.Schema | None) -> int:
    first, width = rows[0], len(rows[0].cells)
    if width == 1 and len(rows) > 1 and all(len(row.cells) > 1 for row in rows[1:]):
        raise SchemaError(
            f"the first row has one field and the others more; set {SEPARATOR} to the separator "
            "(or to another character, if there is one column)"
        )
    if schema and _is_data(first, schema):
        return 0
    if len(rows) > 3 and not any(map(_is_figure, under := rows[1].cells)):
        columns = [index for index in range(width) if _holds_figures(rows[2:], index)]
        are_named = len(columns) > 1 and not any(_is_figure(first.cells[n]) for n in columns)
        if are_named and _titles_over(rows[1], rows[2:]):
            raise SchemaError(
                f"the row under the header ({_brief(under)}) looks like units, not data; "
                f"set {HEADER_ROWS} to 2 to skip it, or to 1 to read it as data"
            )
    if schema or _titles_over(first, rows[1:]):
        return 1
    figures = [cell.strip() for cell in first.cells if _is_figure(cell)]
    periods = len(figures) > 1 and not _is_figure(first.cells[0]) and _are_periods(first)
    periods = periods and not (len(rows) > 1 and all(map(_are_periods, rows[1:])))
    numbered = len(figures) > 1 and figures == [str(n) for n in range(len(figures))]
    if not figures or periods or numbered:
        return 1
    raise AmbiguousRowError(
        f"cannot tell whether the first row ({_brief(first.cells)}) is a header; "
        f"set {HEADER_ROWS} to 1 if it is, or to 0 if it is data",
        {HEADER_ROWS: "0"},
    )


def _are_periods(row: _Row) -> bool:
    """Whether its figures are years or dates, which may name columns of other figures."""
    figures = [cell.strip() for cell in row.cells if _is_figure(cell)]
    return bool(figures) and all(map(_PERIOD.fullmatch, figures))


def _brief(cells: list[str]) -> str:
    return ", ".join(repr(cell[:20]) for cell in cells[:4]) + (", ..." if len(cells) > 4 else "")

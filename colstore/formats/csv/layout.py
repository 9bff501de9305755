"""Where the table is in a CSV file: its separator, and its header under any title."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from colstore.errors import SchemaError
from colstore.formats.csv.numbers import NOT_FINITE
from colstore.formats.csv.options import HEADER_ROWS, SEPARATOR, CsvOptions
from colstore.formats.csv.readings import NULL_SPELLINGS, is_text
from colstore.types.storage import plain_type

SAMPLE_BYTES = 1 << 20
_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 100
_FIGURE = re.compile(r"[-+(\u2212]?[.,]?[0-9][0-9.,:/\u00a0 TZeE+-]*\)?|(?i:true|false)")
_PERIOD = re.compile(r"(1[89]|2[01])[0-9]{2}|[0-9]+[-/][0-9/-]+")
_NAMED_DATE = re.compile(
    r"([0-9]{1,2}[-. /]+[A-Za-z]{3,9}|[A-Za-z]{3,9}\.? [0-9]{1,2})[-., /]+[0-9]{2}.*"
)


class _Row(NamedTuple):
    cells: list[str]
    end: int
    """Characters from the start of the text to the end of this row."""

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


@dataclass(frozen=True)
class Layout:
    separator: str
    spaced: bool
    """A space follows each separator."""
    header: list[str] | None
    width: int
    preamble: str
    """The text before the first row of data."""


def find_layout(text: str, options: CsvOptions, schema: pa.Schema | None) -> Layout:
    """`text` is the start of the file, and `schema` the declared one."""
    declared = schema.names if schema else None
    start = 0
    separator = options.separator
    if hint := re.match(r'"?sep=([\t -~])"?(\r\n?|\n)', text):  # Excel's convention.
        separator, start = separator or hint[1], hint.end()
    if options.title_lines is not None:
        titles = re.compile(
            rf"(?:[^\r\n]*(?:\r\n?|\n|\Z)){{{min(options.title_lines, len(text))}}}"
        )
        start = titles.match(text).end()  # type: ignore[union-attr]
    separator = separator or max(_SEPARATORS, key=lambda s: _regularity(_rows(text, start, s), s))
    if options.title_lines is not None and options.header_rows is not None and declared:
        # A header of empty names, or a row of NULLs, holds nothing that could be found.
        if not options.header_rows:
            return Layout(separator, False, None, len(declared), text[:start])
        header = separator.join('"' + name.replace('"', '""') + '"' for name in declared) + "\n"
        if options.header_rows == 1 and text.startswith(header, start):
            return Layout(separator, False, declared, len(declared), text[: start + len(header)])
    rows = _rows(text, start, separator)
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
        return Layout(separator, False, None, len(declared), text[:start])

    first = rows[0].cells
    spaced = separator != " " and len(first) > 1 and all(cell[:1] == " " for cell in first[1:])
    spaced = spaced and f'{separator}" ' not in text[start : rows[0].end]
    header_rows = options.header_rows
    if header_rows is None:
        header_rows = _header_rows(rows, schema)
    if not header_rows:
        return Layout(separator, spaced, None, len(declared or first), text[:start])
    reread = _rows(text[: rows[0].end], start, separator, spaced)
    names = reread[0].cells if reread else [""] * len(first)
    return Layout(separator, spaced, names, len(names), text[: rows[:header_rows][-1].end])


def _rows(text: str, start: int, separator: str, spaced: bool = False) -> list[_Row]:
    """The first rows that hold anything."""
    stream = io.StringIO(text, newline="")
    stream.seek(start)
    rows: list[_Row] = []
    try:
        for cells in csv.reader(
            iter(stream.readline, ""), delimiter=separator, skipinitialspace=spaced
        ):
            if (row := _Row(cells, stream.tell())).filled:
                rows.append(row)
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
    strays = sum(cell.count('"') % 2 for row in rows for cell in row.cells)
    return count, -strays, 0 if separator == "," else width


def _is_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(cell.strip()) is not None


def _is_missing(cell: str) -> bool:
    return cell.strip().lower() in NULL_SPELLINGS or re.match(NOT_FINITE, cell.strip()) is not None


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


def _figure_columns(rows: list[_Row], width: int) -> list[int]:
    """The columns that hold numbers, dates or booleans in these rows."""
    found = []
    for index in range(width):
        cells = [row.cells[index] for row in rows if len(row.cells) > index]
        cells = [cell for cell in cells if not _is_missing(cell)]
        if cells and 10 * sum(map(_is_figure, cells)) >= 7 * len(cells):
            found.append(index)
    return found


def _titles_over(row: _Row, rows: list[_Row]) -> int:
    """How many of the row's cells are words above a column of figures."""
    cells = (row.cells[index] for index in _figure_columns(rows, len(row.cells)))
    return sum(not _is_missing(cell) and not _is_figure(cell) for cell in cells)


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
    columns = _figure_columns(rows[2:], width) if len(rows) > 3 else []
    if len(columns) > 1 and not any(_is_figure(first.cells[index]) for index in columns):
        under = rows[1].cells
        if not any(map(_is_figure, under)) and _titles_over(rows[1], rows[2:]):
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
    raise SchemaError(
        f"cannot tell whether the first row ({_brief(first.cells)}) is a header; "
        f"set {HEADER_ROWS} to 1 if it is, or to 0 if it is data"
    )


def _are_periods(row: _Row) -> bool:
    """Whether its figures are years or dates, which may name columns of other figures."""
    figures = [cell.strip() for cell in row.cells if _is_figure(cell)]
    return bool(figures) and all(map(_PERIOD.fullmatch, figures))


def _brief(cells: list[str]) -> str:
    return ", ".join(repr(cell[:20]) for cell in cells[:4]) + (", ..." if len(cells) > 4 else "")

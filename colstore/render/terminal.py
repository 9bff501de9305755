"""Plain text for a terminal: tables, bars and amounts, with control characters escaped."""

import io
import shutil
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import JustifyMethod

GAP = "  "
_EIGHTHS = " ▏▎▍▌▋▊▉"
_SHORTEST_BAR, _LONGEST_BAR = 4, 24
# Controls, direction overrides and other invisible marks, line separators, and lone surrogates.
_ACTING = frozenset({"Cc", "Cf", "Zl", "Zp", "Cs"})


@dataclass(frozen=True)
class Heading:
    """A table's column. One that `shrinks` gives up width when the table is too wide."""

    title: str
    right: bool = False
    shrinks: bool = False


def page_width() -> int:
    return max(40, shutil.get_terminal_size().columns)


def printable(text: str) -> str:
    """`text` with an escape in place of each character that a terminal would act on or hide."""
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _ACTING else c for c in text)


def width(text: str) -> int:
    """The terminal cells that printable `text` takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # It is slow to load, and `head` seldom needs it.

    return cell_len(text)


def cut(text: str, room: int) -> str:
    """`text`, ended with an ellipsis if it takes more than `room` cells."""
    if width(text) <= room:
        return text
    from rich.cells import set_cell_size

    return set_cell_size(text, room - 1).rstrip() + "…"


def table(headings: Sequence[Heading], rows: Iterable[Sequence[str]]) -> list[str]:
    """The lines of a table that fits the page: the titles, a rule, and then one for each row."""
    from rich.box import Box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(text: str) -> Text:  # A str would be read as markup.
        return Text(printable(text), no_wrap=True, overflow="ellipsis")

    rule_under_titles = Box("\n".join(["    ", "    ", " ── ", *["    "] * 5]))
    drawn = Table(box=rule_under_titles, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for each in headings:
        justify: JustifyMethod = "right" if each.right else "left"
        drawn.add_column(cell(each.title), justify=justify, no_wrap=not each.shrinks)
    for row in rows:
        drawn.add_row(*map(cell, row))
    console = Console(
        width=page_width(), file=(out := io.StringIO()), force_jupyter=False, color_system=None
    )
    console.print(drawn)
    return [line.rstrip() for line in out.getvalue().splitlines()]


def table_with_bars(
    headings: Sequence[Heading], rows: Sequence[Sequence[str]], at: int, shares: Sequence[float]
) -> list[str]:
    """`table`, with a column of bars at index `at` in whatever room the others leave."""
    plain = table(headings, rows)
    cells = min(page_width() - len(plain[1]) - len(GAP), _LONGEST_BAR)
    if cells < _SHORTEST_BAR:
        return plain
    return table(
        [*headings[:at], Heading(""), *headings[at:]],
        (
            [*row[:at], bar(share, cells), *row[at:]]
            for row, share in zip(rows, shares, strict=True)
        ),
    )


def paragraph(text: str, first: str = "", indent: str | None = None) -> list[str]:
    """`text` wrapped to the page, after `first`, with the other lines indented to match."""
    text = printable(text)
    # textwrap counts characters, so leave room for those that take two cells.
    room = max(page_width() // 2, page_width() - max(0, width(text) - len(text)))
    return textwrap.wrap(
        text,
        room,
        initial_indent=first,
        subsequent_indent=" " * len(first) if indent is None else indent,
        break_on_hyphens=False,
    )


def bar(share: float, cells: int) -> str:
    """A bar of `share` of `cells`. Anything above zero can be seen, and one too long is marked."""
    if share > 1:
        return "█" * (cells - 1) + "»"
    whole, eighths = divmod(max(share > 0, round(share * cells * 8)), 8)
    return ("█" * whole + _EIGHTHS[eighths].strip()).ljust(cells)


def size(count: float | None) -> str:
    """Bytes to three figures, in powers of 1,000."""
    if count is None:
        return "-"
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.5 or unit == "TB":
            break
        count /= 1000
    return f"{count:.0f} B" if unit == "B" else f"{_three_figures(count)} {unit}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds < 0.9995:
        return f"{seconds * 1000:.{int(seconds < 0.00995)}f} ms"
    return f"{_three_figures(seconds)} s" if seconds < 600 else f"{seconds / 60:,.0f} min"


def _three_figures(value: float) -> str:
    return f"{value:,.{(value < 99.95) + (value < 9.995)}f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"

"""Plain text for a terminal: tables, bars and amounts, in which no character acts."""

import shutil
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

GAP = "  "
_EIGHTHS = " ▏▎▍▌▋▊▉"
_NARROWEST = 8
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
    return len(text) if text.isascii() else sum(map(_cells, text))


def _cells(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def cut(text: str, room: int) -> str:
    """`text`, ended with an ellipsis if it takes more than `room` cells."""
    if width(text) <= room:
        return text
    used = 0
    for index, character in enumerate(text):
        used += _cells(character)
        if used >= room:
            return text[:index] + "…"
    return text


def line(cells: Sequence[str], widths: Sequence[int], right: Sequence[bool]) -> str:
    """One row of printable cells, each cut or padded to its width."""
    parts = []
    for cell, room, to_right in zip(cells, widths, right, strict=True):
        shown = cut(cell, room)
        padding = " " * (room - width(shown))
        parts.append(padding + shown if to_right else shown + padding)
    return GAP.join(parts).rstrip()


def table(headings: Sequence[Heading], rows: Iterable[Sequence[str]]) -> list[str]:
    """The lines of a table that fits the page: the titles, a rule, and then one for each row."""
    cells = [[printable(cell) for cell in row] for row in ([h.title for h in headings], *rows)]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    room = page_width() - len(GAP) * (len(widths) - 1)
    shrinking = [index for index, heading in enumerate(headings) if heading.shrinks]
    widths = [min(each, room) for each in widths]
    while shrinking and sum(widths) > room:
        widest = max(shrinking, key=widths.__getitem__)
        if widths[widest] <= _NARROWEST:
            break
        widths[widest] -= 1
    cells.insert(1, ["─" * each for each in widths])
    return [line(row, widths, [heading.right for heading in headings]) for row in cells]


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

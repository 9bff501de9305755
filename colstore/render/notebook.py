"""HTML for Jupyter. Every text is escaped."""

import html
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

_SHOWN_ROWS = 100
_SHOWN_CHARACTERS = 200


def html_table(caption: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A line of text over the first rows. None is an empty cell."""
    rest = iter(rows)
    lines = [_row("td", row) for row in islice(rest, _SHOWN_ROWS)]
    more = sum(1 for _ in rest)
    table = f"<table>{_row('th', headings)}{''.join(lines)}</table>" if lines else ""
    # The classes keep Jupyter from typesetting text between dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(caption)}</p>{table}'
        f"{f'<p>and {more:,} more</p>' if more else ''}</div>"
    )


def html_facts(caption: str, facts: Mapping[str, object]) -> str:
    """One row, with each fact under its name."""
    return html_table(caption, list(facts), [list(facts.values())])


def _row(tag: str, cells: Iterable[object]) -> str:
    return (
        "<tr>" + "".join(f"<{tag}>{html.escape(_text(cell))}</{tag}>" for cell in cells) + "</tr>"
    )


def _text(cell: object) -> str:
    text = "" if cell is None else f"{cell:,}" if type(cell) is int else str(cell)
    return text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 1] + "…"

"""A few rows as a table. Columns that do not fit beside each other go on in a block below."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from colstore.render import terminal
from colstore.render.values import to_text
from colstore.table.schema.conform import conform
from colstore.types import variants


@dataclass(frozen=True)
class _Column:
    cells: list[str]
    width: int
    right: bool


def preview(table: pa.Table) -> Iterator[str]:
    """The table's lines. Rows are numbered if they take more than one block."""
    page = terminal.page_width()
    columns = [
        _column(name, [to_text(value) for value in values], _is_number(values.type), page)
        for name, values in zip(
            table.column_names, map(_shown, table.schema, table.columns), strict=True
        )
    ]
    if _span(columns) <= page:
        yield from _lines(columns)
        return
    numbers = _column("#", [str(row + 1) for row in range(table.num_rows)], True, page)
    block = [numbers]
    room = page - numbers.width - len(terminal.GAP)
    for column in columns:
        if len(block) > 1 and _span([*block, column]) > page:
            yield from _lines(block)
            yield ""
            block = [numbers]
        block.append(_Column(column.cells, min(column.width, room), column.right))
    yield from _lines(block)


def _shown(field: pa.Field, values: pa.ChunkedArray) -> pa.ChunkedArray:
    return conform(values, variants.as_text(field))


def _is_number(kind: pa.DataType) -> bool:
    return any(
        test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    )


def _column(title: str, values: list[str], right: bool, page: int) -> _Column:
    cells = [terminal.cut(terminal.printable(text[: 4 * page]), page) for text in (title, *values)]
    return _Column(cells, max(map(terminal.width, cells)), right)


def _span(columns: list[_Column]) -> int:
    return sum(column.width + len(terminal.GAP) for column in columns) - len(terminal.GAP)


def _lines(columns: list[_Column]) -> Iterator[str]:
    """Padded here, since loading rich's tables would make `head` a tenth slower."""
    for index, cells in enumerate(zip(*map(_padded, columns), strict=True)):
        yield terminal.GAP.join(cells).rstrip()
        if index == 0:
            yield terminal.GAP.join("─" * column.width for column in columns)


def _padded(column: _Column) -> Iterator[str]:
    for cell in column.cells:
        shown = terminal.cut(cell, column.width)
        padding = " " * (column.width - terminal.width(shown))
        yield padding + shown if column.right else shown + padding

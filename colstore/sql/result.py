"""What a statement gives back."""

import html
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from colstore.render.terminal import counted, printable

if TYPE_CHECKING:
    from colstore.exec.report import Execution

_SHOWN_ROWS = 20
_SHOWN_COLUMNS = 30
_SHOWN_CHARACTERS = 80


class Result:
    """A statement's rows, and what it took to get them.

    DuckDB, Polars and pandas take a Result directly, as an Arrow stream.

    Attributes:
        plan: The stages and operators that really ran; after EXPLAIN, those that would.
        counters: Bytes and records over all stages, by name.
        stages: Each has its own `counters`, and `reducer_rows`.
        notices: Settings that had no effect, and why.
        has_rows: False for a statement that only changes something.
        text: The lines that EXPLAIN, SHOW CREATE TABLE or SET gave, which are also the rows.
        rows_written: After INSERT or CREATE TABLE AS, how many.
    """

    def __init__(
        self,
        table: pa.Table | None = None,
        execution: "Execution | None" = None,
        *,
        text: str | None = None,
        plan: str = "",
        notices: Sequence[str] = (),
    ) -> None:
        self._table = pa.table({}) if table is None else table
        self.has_rows = table is not None
        self.text = text
        self.plan: str = execution.plan if execution else plan
        self.counters: Mapping[str, int] = execution.counters if execution else {}
        self.stages = list(execution.stages) if execution else []
        written = execution.written if execution else []
        self.rows_written = sum(each.rows for each in written) if written else None
        self.notices = list(notices)

    def to_table(self) -> pa.Table:
        """The rows. A statement that only changes something has no rows and no columns."""
        return self._table

    @property
    def schema(self) -> pa.Schema:
        """The names and types of the columns."""
        return self._table.schema

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._table.__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        if self.text is not None:
            return "\n".join(map(printable, [*self.text.split("\n"), *self.notices]))
        rows = self._preview()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, self._summary(), *map(printable, self.notices)])

    def _repr_html_(self) -> str:
        if self.text is not None:
            return f"<pre>{html.escape(repr(self))}</pre>"
        rows = "".join(
            "<tr>" + "".join(_tagged("td" if number else "th", cell) for cell in row) + "</tr>"
            for number, row in enumerate(self._preview())
        )
        notes = "".join(_tagged("p", note) for note in [self._summary(), *self.notices])
        plan = f"<details><summary>Plan</summary>{_tagged('pre', self.plan)}</details>"
        # The classes keep Jupyter from typesetting text between dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><table>{rows}</table>'
            f"{notes}{plan if self.plan else ''}</div>"
        )

    def _preview(self) -> list[list[str]]:
        """The column names and the first rows, as text."""
        if not self.has_rows:
            return []
        columns = self._table.slice(0, _SHOWN_ROWS).columns[:_SHOWN_COLUMNS]
        names = self._table.column_names[:_SHOWN_COLUMNS]
        rows = [names, *zip(*(map(_spell, column) for column in columns), strict=True)]
        return [[printable(_shortened(cell)) for cell in row] for row in rows]

    def _summary(self) -> str:
        if not self.has_rows:
            return (
                "OK"
                if self.rows_written is None
                else f"{counted(self.rows_written, 'row')} written"
            )
        rows, columns = self._table.shape
        is_cut = rows > _SHOWN_ROWS or columns > _SHOWN_COLUMNS
        more = "; to_table() has them all" if is_cut else ""
        return f"({counted(rows, 'row')}, {counted(columns, 'column')}{more})"


def lines_result(
    column: str,
    text: str,
    execution: "Execution | None" = None,
    *,
    plan: str = "",
    notices: Sequence[str] = (),
) -> Result:
    """A result with one row for each line of `text`."""
    table = pa.table({column: text.split("\n")})
    return Result(table, execution, text=text, plan=plan, notices=notices)


def _spell(value: pa.Scalar) -> str:
    if not value.is_valid:
        return "NULL"
    if pa.types.is_date(value.type) or pa.types.is_timestamp(value.type):
        # Python's own types hold neither nanoseconds nor years after 9999.
        text = str(value.cast(pa.string()))
        return text.rstrip("0").rstrip(".") if "." in text else text
    if isinstance(value, pa.MapScalar):
        entries = value.values[:_SHOWN_CHARACTERS]
        return "{" + ", ".join(f"{_spell(entry[0])}: {_spell(entry[1])}" for entry in entries) + "}"
    if isinstance(value, pa.ListScalar):
        return f"[{', '.join(map(_spell, value.values[:_SHOWN_CHARACTERS]))}]"
    if isinstance(value, pa.StructScalar):
        return "{" + ", ".join(f"{name}: {_spell(part)}" for name, part in value.items()) + "}"
    return str(value)


def _shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 1] + "…"


def _tagged(tag: str, text: str) -> str:
    return f"<{tag}>{html.escape(text)}</{tag}>"

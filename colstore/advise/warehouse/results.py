"""What `audit` found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from colstore.advise.report import Report
from colstore.advise.warehouse.remedies import Problem
from colstore.render import terminal
from colstore.render.terminal import Heading, counted, paragraph, size

_TABLE = pa.schema(
    {
        **dict.fromkeys(["name", "path", "format", "compression"], pa.string()),
        **dict.fromkeys(["rows", "bytes", "files", "partitions"], pa.int64()),
        **dict.fromkeys(["estimated_bytes", "estimated_files"], pa.int64()),
        "problems": pa.list_(pa.string()),
        **dict.fromkeys(["command", "reason"], pa.string()),
    }
)


@dataclass(frozen=True)
class AuditedTable:
    """One table. What could not be learnt of it is None."""

    name: str
    path: str
    bytes: int
    files: int
    estimated_bytes: int
    """After `command`; with none, the size that it has."""
    estimated_files: int | None = None
    format: str | None = None
    compression: str | None = None
    rows: int | None = None
    rows_estimated: bool = False
    partitions: int | None = None
    problems: Sequence[Problem] = ()
    command: str | None = None
    reason: str | None = None
    """Why it could not be read, or no remedy could be planned."""

    @property
    def saving(self) -> int:
        return self.bytes - self.estimated_bytes

    @property
    def layout(self) -> str:
        return " ".join(filter(None, (self.format, self.compression))) or "-"

    @property
    def shown_rows(self) -> str:
        return "-" if self.rows is None else f"{'~' * self.rows_estimated}{self.rows:,}"

    @property
    def findings(self) -> list[str]:
        """A phrase for each problem."""
        return [f"{kind}: {detail}" for kind, detail in self.problems]

    def as_dict(self) -> dict[str, Any]:
        return {**vars(self), "problems": self.findings}


@dataclass(frozen=True, repr=False)
class Audit(Report):
    """A warehouse's tables, with the largest saving first."""

    _template = "audit.html"

    folder: str
    tables: Sequence[AuditedTable]
    seconds: float

    @property
    def bytes(self) -> int:
        return sum(table.bytes for table in self.tables)

    @property
    def estimated_bytes(self) -> int:
        """After every command."""
        return sum(table.estimated_bytes for table in self.tables)

    @property
    def files(self) -> int:
        return sum(table.files for table in self.tables)

    @property
    def verdict(self) -> str:
        mended = [table for table in self.tables if table.command]
        if not mended:
            return "There is nothing to run."
        files = self.files - sum(table.files - (table.estimated_files or 0) for table in mended)
        return (
            f"{counted(len(mended), 'command')} would leave about {size(self.estimated_bytes)} "
            f"of {size(self.bytes)}, in {files:,} of {counted(self.files, 'file')}."
        )

    def as_dict(self) -> dict[str, Any]:
        totals = {name: getattr(self, name) for name in ("bytes", "estimated_bytes", "files")}
        tables = [table.as_dict() for table in self.tables]
        return {"folder": self.folder, **totals, "seconds": self.seconds, "tables": tables}

    def to_table(self) -> pa.Table:
        """One row for each table."""
        return pa.Table.from_pylist([table.as_dict() for table in self.tables], _TABLE)

    def lines(self) -> Iterator[str]:
        title = f"{counted(len(self.tables), 'table')}, {size(self.bytes)}"
        yield from paragraph(
            f"{self.folder}: {title} in {counted(self.files, 'file')}", indent="  "
        )
        if not self.tables:
            return
        titles = ("rows", "files", "parts", "size", "after")
        headings = [Heading("table", shrinks=True), Heading("format", shrinks=True)]
        headings += [Heading(title, right=True) for title in titles]
        yield ""
        yield from terminal.table(headings, map(_cells, self.tables))
        for table in self.tables:
            if table.problems or table.command or table.reason:
                yield ""
                yield from _advice(table)
        yield ""
        yield from paragraph(f"{self.verdict} Nothing has been changed.")


def _cells(table: AuditedTable) -> list[str]:
    return [
        table.name,
        table.layout,
        table.shown_rows,
        f"{table.files:,}",
        f"{table.partitions:,}" if table.partitions else "-",
        size(table.bytes),
        f"~{size(table.estimated_bytes)}" if table.command else "-",
    ]


def _advice(table: AuditedTable) -> Iterator[str]:
    saving = f": saves about {size(table.saving)}" if table.saving > 0 else ""
    yield from paragraph(table.name + saving, indent="  ")
    for finding in table.findings:
        yield from paragraph(finding, "  - ")
    if table.reason:
        yield from paragraph(table.reason, "  ! ")
    if table.command:
        yield f"  {table.command}"

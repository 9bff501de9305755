"""Describing a file, or a table's files and what they add up to."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from colstore.formats.description import ColumnSummary, Description
from colstore.table.dataset import Dataset
from colstore.table.definition import Definition

_DESCRIBED_FILES = 100


@dataclass(frozen=True)
class Inspection:
    """What `inspect` found."""

    path: str
    definition: Definition
    file_count: int
    partitions: int
    rows: int | None
    """None where only reading every row can tell."""
    size: int
    columns: Sequence[ColumnSummary]
    """Summed over all the files. Bounds are given only where the files agree on them."""
    files: Sequence[tuple[str, Description]]
    """The first hundred files by name, each with its regions."""
    is_table: bool

    def as_dict(self) -> dict[str, Any]:
        """Values that JSON can hold."""
        return {
            **vars(self),
            "definition": self.definition.as_dict(),
            "columns": [asdict(column) for column in self.columns],
            "files": [{"path": path, **asdict(description)} for path, description in self.files],
        }


def inspect(dataset: Dataset) -> Inspection:
    described: list[tuple[str, Description]] = []
    columns: dict[str, ColumnSummary] = {}
    rows: int | None = 0
    for file in dataset.files:
        with dataset.opener.open(file) as opened:
            description = opened.reader.describe()
        if len(described) < _DESCRIBED_FILES:
            described.append((str(file), description))
        rows = _add(rows, description.rows)
        for column in description.columns:
            known = columns.get(column.name)
            columns[column.name] = column if known is None else _combine(known, column)
    return Inspection(
        dataset.name,
        dataset.definition,
        len(dataset.files),
        dataset.layout.values.num_rows,
        rows,
        dataset.stored_bytes,
        list(columns.values()),
        described,
        dataset.is_table,
    )


def _add(a: int | None, b: int | None) -> int | None:
    return None if a is None or b is None else a + b


def _combine(a: ColumnSummary, b: ColumnSummary) -> ColumnSummary:
    return replace(
        a,
        encodings=list(dict.fromkeys([*a.encodings, *b.encodings])),
        stored_bytes=a.stored_bytes + b.stored_bytes,
        raw_bytes=_add(a.raw_bytes, b.raw_bytes),
        nulls=_add(a.nulls, b.nulls),
        minimum=a.minimum if a.minimum == b.minimum else None,
        maximum=a.maximum if a.maximum == b.maximum else None,
    )

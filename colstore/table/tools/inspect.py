"""Describing a file, or a table's files and what they add up to."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import pyarrow as pa

from colstore.formats.description import ColumnSummary, Description, metadata_text
from colstore.render.notebook import html_table
from colstore.render.terminal import counted, size
from colstore.render.values import to_text
from colstore.table.metadata.definition import Definition
from colstore.table.read.dataset import Dataset
from colstore.table.schema.adapter import Adapter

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
    """Over all the files."""
    files: Sequence[tuple[str, Description]]
    """The first hundred files by name, each with its regions."""
    is_table: bool

    @property
    def metadata(self) -> dict[str, str]:
        """The keys and values that all of `files` hold. Each file's own are in its `details`."""
        own = [file.details.get("metadata") for _, file in self.files]
        stored = [pairs for pairs in own if isinstance(pairs, dict)]
        if not stored:
            return metadata_text(self.definition.schema.metadata or {})
        return {k: v for k, v in stored[0].items() if all(each.get(k) == v for each in stored)}

    def _summary(self) -> str:
        facts = [] if self.rows is None else [counted(self.rows, "row")]
        facts += [counted(len(self.columns), "column"), counted(self.file_count, "file")]
        return f"{self.path}: {', '.join(facts)}, {size(self.size)}"

    def __repr__(self) -> str:
        return f"<colstore.Inspection of {self._summary()}>"

    def _repr_html_(self) -> str:
        rows = (
            [each.name, each.type, ", ".join(each.encodings), size(each.stored_bytes), each.nulls]
            + [None if bound is None else to_text(bound) for bound in (each.lower, each.upper)]
            for each in self.columns
        )
        headings = ["column", "type", "encoding", "stored", "nulls", "min", "max"]
        return html_table(self._summary(), headings, rows)

    def as_dict(self) -> dict[str, Any]:
        """Values that JSON can hold."""
        return {
            **vars(self),
            "definition": self.definition.as_dict(),
            "columns": [column.as_dict() for column in self.columns],
            "metadata": self.metadata,
            "files": [
                {
                    "path": path,
                    **asdict(replace(file, columns=[])),
                    "columns": [column.as_dict() for column in file.columns],
                }
                for path, file in self.files
            ],
        }


def inspect(dataset: Dataset) -> Inspection:
    described: list[tuple[str, Description]] = []
    columns: dict[str, _Total] = {}
    rows: int | None = 0
    for file in dataset.files:
        with dataset.opener.open(file) as opened:
            description = opened.reader.describe()
            names = Adapter(opened.reader.schema, dataset.schema).table_names()
        if len(described) < _DESCRIBED_FILES:
            described.append((str(file), description))
        rows = _add(rows, description.rows)
        for column in description.columns:
            is_empty = column.nulls is not None and column.nulls == description.rows
            name = names.get(column.name, column.name)
            total = _Total(column if name == column.name else replace(column, name=name), is_empty)
            known = columns.setdefault(name, total)
            if known is not total:
                known.add(total)
    return Inspection(
        dataset.name,
        dataset.definition,
        len(dataset.files),
        dataset.index.values.num_rows,
        rows,
        dataset.stored_bytes,
        [total.summary for total in columns.values()],
        described,
        dataset.is_table,
    )


def _add(a: int | None, b: int | None) -> int | None:
    return None if a is None or b is None else a + b


class _Total:
    """A column over several files. One that is all NULL in a file has no say in the bounds."""

    def __init__(self, summary: ColumnSummary, is_empty: bool) -> None:
        self.summary, self._is_empty = summary, is_empty

    def add(self, other: "_Total") -> None:
        a, b = self.summary, other.summary
        if self._is_empty or other._is_empty:
            lower, upper = (b.lower, b.upper) if self._is_empty else (a.lower, a.upper)
        else:
            lower, upper = _extreme(a.lower, b.lower, "less"), _extreme(a.upper, b.upper, "greater")
        self._is_empty &= other._is_empty
        self.summary = replace(
            a,
            encodings=list(dict.fromkeys([*a.encodings, *b.encodings])),
            stored_bytes=a.stored_bytes + b.stored_bytes,
            raw_bytes=_add(a.raw_bytes, b.raw_bytes),
            nulls=_add(a.nulls, b.nulls),
            lower=lower,
            upper=upper,
        )


def _extreme(a: pa.Scalar | None, b: pa.Scalar | None, comparison: str) -> pa.Scalar | None:
    import pyarrow.compute as pc

    if a is not None and b is not None:
        with suppress(pa.ArrowException):  # Types that do not compare.
            is_nan = pa.types.is_floating(a.type) and math.isnan(a.as_py())  # The greatest.
            wins = pc.call_function(comparison, [a, b]).as_py()
            return a if wins or (is_nan and comparison == "greater") else b
    return None

"""Describing a file, or a table's files and what they add up to."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeAlias

import pyarrow as pa

from colstore.expr.zones import Zones
from colstore.formats.description import ColumnSummary, Description
from colstore.table.metadata.definition import Definition
from colstore.table.read.dataset import Dataset

_DESCRIBED_FILES = 100
_Bound: TypeAlias = "tuple[str | None, pa.Scalar | None]"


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
    columns: dict[str, _Total] = {}
    rows: int | None = 0
    for file in dataset.files:
        with dataset.opener.open(file) as opened:
            description = opened.reader.describe()
            paths = [(column.name,) for column in description.columns if column.minimum is not None]
            columnar = opened.columnar if len(dataset.files) > 1 else None
            zones = {} if columnar is None else columnar.file_zones(paths)
        if len(described) < _DESCRIBED_FILES:
            described.append((str(file), description))
        rows = _add(rows, description.rows)
        for column in description.columns:
            is_empty = column.nulls is not None and column.nulls == description.rows
            total = _Total(column, zones.get((column.name,)), is_empty)
            known = columns.setdefault(column.name, total)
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
    """A column over several files. A summary's bounds are text, so typed ones rank them."""

    def __init__(self, summary: ColumnSummary, zones: Zones | None, is_empty: bool) -> None:
        self.summary, self._is_empty = summary, is_empty
        self._least: _Bound = (summary.minimum, None if zones is None else zones.lower[0])
        self._greatest: _Bound = (summary.maximum, None if zones is None else zones.upper[0])

    def add(self, other: "_Total") -> None:
        if self._is_empty:
            self._least, self._greatest, self._is_empty = (
                other._least,
                other._greatest,
                other._is_empty,
            )
        elif not other._is_empty:
            self._least = _extreme(self._least, other._least, "less")
            self._greatest = _extreme(self._greatest, other._greatest, "greater")
        a, b = self.summary, other.summary
        self.summary = replace(
            a,
            encodings=list(dict.fromkeys([*a.encodings, *b.encodings])),
            stored_bytes=a.stored_bytes + b.stored_bytes,
            raw_bytes=_add(a.raw_bytes, b.raw_bytes),
            nulls=_add(a.nulls, b.nulls),
            minimum=self._least[0],
            maximum=self._greatest[0],
        )


def _extreme(a: _Bound, b: _Bound, comparison: str) -> _Bound:
    import pyarrow.compute as pc

    if a[1] is not None and b[1] is not None:
        with suppress(pa.ArrowException):  # Types that do not compare.
            if (wins := pc.call_function(comparison, [a[1], b[1]])).is_valid:
                return a if wins.as_py() else b
    return None, None

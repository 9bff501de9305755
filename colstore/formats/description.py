"""A file as `inspect` and `verify` show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from colstore.render.values import to_json
from colstore.types.hive import type_name


@dataclass(frozen=True)
class Region:
    """A run of a file's bytes. Its children, if it has any, cover it exactly."""

    name: str
    offset: int
    length: int
    details: Mapping[str, object] = field(default_factory=dict)
    """Values that JSON can hold."""
    children: Sequence["Region"] = field(default=(), repr=False)


@dataclass(frozen=True)
class ColumnSummary:
    """One top-level column. None is unknown."""

    name: str
    type: str
    encodings: Sequence[str]
    stored_bytes: int
    raw_bytes: int | None
    nulls: int | None
    lower: pa.Scalar | None = None
    upper: pa.Scalar | None = None
    """Bounds on the values, in the column's type. A writer may have cut a long string short."""

    @property
    def minimum(self) -> Any:
        """`lower` as a Python value, where Python has one for it."""
        return _python_value(self.lower)

    @property
    def maximum(self) -> Any:
        return _python_value(self.upper)

    def as_dict(self) -> dict[str, Any]:
        """Values that JSON can hold, with the bounds as `colstore cat` would print them."""
        facts = dict(vars(self))
        for name, bound in ("minimum", facts.pop("lower")), ("maximum", facts.pop("upper")):
            facts[name] = None if bound is None else to_json(bound)
        return facts


def _python_value(bound: pa.Scalar | None) -> Any:
    try:
        return None if bound is None else bound.as_py()
    except (ValueError, OverflowError):  # A year past 9999, or nanoseconds without pandas.
        return bound


def bound_of(bounds: pa.Array) -> pa.Scalar | None:
    """The bound of a zone map that has one zone."""
    return None if bounds.null_count else bounds[0]


def metadata_text(pairs: Mapping[bytes, bytes]) -> dict[str, str]:
    """A file's keys and values for its `details`. A value that is not UTF-8 is in hexadecimal."""

    def text(value: bytes) -> str:
        try:
            return value.decode()
        except UnicodeDecodeError:
            return value.hex()

    return {key.decode(errors="replace"): text(value) for key, value in pairs.items()}


@dataclass(frozen=True)
class Description:
    format: str
    compression: str
    rows: int | None
    size: int
    details: Mapping[str, object]
    columns: Sequence[ColumnSummary]
    regions: Sequence[Region]
    """In the order that a reader meets them. Their lengths add up to `size`."""

    def __repr__(self) -> str:
        return f"<{self.format} file: {self.size:,} bytes, {len(self.columns):,} columns>"


@dataclass(frozen=True)
class Verification:
    """Each entry is a short phrase. The file is sound, as far as was checked, with no `damage`."""

    checked: Sequence[str]
    unchecked: Sequence[str]
    damage: Sequence[str]


def shared_out(
    schema: pa.Schema, encodings: list[str], sizes: list[int], nulls: list[int], stored_bytes: int
) -> list[ColumnSummary]:
    """The columns of rows that are stored together: each has its share of the bytes, by size."""
    total = max(sum(sizes), 1)
    return [
        ColumnSummary(field.name, type_name(field), encodings, raw * stored_bytes // total, raw, n)
        for field, raw, n in zip(schema, sizes, nulls, strict=True)
    ]

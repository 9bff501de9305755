"""A file as `inspect` and `verify` show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Region:
    """A run of a file's bytes. Its children, if it has any, cover it exactly."""

    name: str
    offset: int
    length: int
    details: Mapping[str, object] = field(default_factory=dict)
    """Values that JSON can hold."""
    children: Sequence["Region"] = ()


@dataclass(frozen=True)
class ColumnSummary:
    """One top-level column. None is unknown."""

    name: str
    type: str
    encodings: Sequence[str]
    stored_bytes: int
    raw_bytes: int | None
    nulls: int | None
    minimum: str | None
    maximum: str | None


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


@dataclass(frozen=True)
class Verification:
    """Each entry is a short phrase. The file is sound, as far as was checked, with no `damage`."""

    checked: Sequence[str]
    unchecked: Sequence[str]
    damage: Sequence[str]

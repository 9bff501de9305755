"""The choice of a unit for timestamps that have none of their own.

Hive's timestamps have nanoseconds and reach the year 9999, and 64 bits hold only one or the other.
They are read as nanoseconds, and a read that meets a value beyond that range starts again with its
column in microseconds (`table/read/restart.py`).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import pyarrow as pa

from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import as_list, numbers_of
from colstore.errors import (
    SchemaError,
    TimestampDigitsError,
    TimestampRangeError,
    UnsupportedError,
    suggestion,
)
from colstore.kernels.common.timestamps import join_timestamps
from colstore.types.conversion import convert_column
from colstore.types.schemas import columns_where
from colstore.types.storage import children, map_leaves, member_of, plain_type
from colstore.types.units import PER_SECOND

_RUN = 1 << 16

TimestampUnit: TypeAlias = Literal["s", "ms", "us", "ns"]


@dataclass(frozen=True)
class Timestamps:
    """How one read gives its timestamps. It travels from the entry point down to the decoders."""

    unit: str | None = None
    """The caller's `timestamp_unit`, to which finer values are floored."""
    microsecond_columns: frozenset[str] = frozenset()
    """Top-level columns that raised TimestampRangeError. They are never floored."""
    stored_as_nanoseconds: frozenset[str] = frozenset()
    """Columns of a write's target that raised TimestampDigitsError."""

    def check(self) -> None:
        if self.unit not in (None, *PER_SECOND):
            advice = suggestion(str(self.unit), PER_SECOND)
            raise UnsupportedError(f"unknown timestamp_unit {self.unit!r}; {advice}")

    @property
    def floors(self) -> bool:
        return self.unit is not None

    def unit_for(self, column: str, default: str = "ns") -> str:
        return self.unit or ("us" if column in self.microsecond_columns else default)

    def apply(self, schema: pa.Schema) -> pa.Schema:
        """The schema with Hive's timestamps, which are nanoseconds, in the chosen units."""
        if self.unit is None and not self.microsecond_columns:
            return schema
        return pa.schema(map(self._retyped, schema), schema.metadata)

    def _retyped(self, field: pa.Field) -> pa.Field:
        def change(leaf: pa.DataType) -> pa.DataType:
            is_hives = pa.types.is_timestamp(leaf) and leaf.unit == "ns"
            return pa.timestamp(self.unit_for(field.name), leaf.tz) if is_hives else leaf

        plain = plain_type(field.type)
        changed = map_leaves(plain, change)
        return field if changed == plain else field.with_type(changed)

    def join(self, seconds: Vector, nanos: Vector, unit: str, column: str) -> None:
        """Turn int64 seconds and their nanoseconds into ticks of `unit`, in place of `seconds`."""
        self.check_joined(unit, column, *join_timestamps(seconds, nanos, PER_SECOND[unit]))

    def check_joined(self, unit: str, column: str, overflowed: bool, lost: bool) -> None:
        """Raise if ticks overflowed, or lost digits that the caller did not give up."""
        if overflowed and unit == "ns":
            raise TimestampRangeError(
                "a timestamp is outside the years 1677 to 2262, which nanoseconds cannot hold; "
                'read with timestamp_unit="us"',
                column,
            )
        if overflowed:
            raise SchemaError(
                f'a timestamp does not fit 64 bits of {unit!r}; read with timestamp_unit="s"'
            )
        if lost and not self.floors:
            raise SchemaError(
                "it has timestamps outside the years 1677 to 2262, and nanoseconds too; "
                'timestamp_unit="us" reads them floored to microseconds'
            )


NANOSECONDS_FIRST = Timestamps()
"""The default, with which a read begins."""


def timestamp_types(kind: pa.DataType) -> list[pa.TimestampType]:
    """Those in a plain type, at any depth."""
    if pa.types.is_timestamp(kind):
        return [kind]
    return [found for child in children(kind) for found in timestamp_types(child.type)]


def in_unit(kind: pa.DataType, unit: str) -> pa.DataType:
    """A plain type, with each of its timestamps in `unit`."""
    return map_leaves(
        kind, lambda leaf: pa.timestamp(unit, leaf.tz) if pa.types.is_timestamp(leaf) else leaf
    )


def nanosecond_columns(schema: pa.Schema) -> list[str]:
    """The names of the columns that have a timestamp[ns] in their type."""
    return [schema.field(at).name for at in columns_where(schema, _counts_nanoseconds)]


def _counts_nanoseconds(field: pa.Field) -> bool:
    return any(leaf.unit == "ns" for leaf in timestamp_types(plain_type(field.type)))


def has_nanoseconds(column: pa.ChunkedArray) -> bool:
    """Whether any timestamp in the column would lose digits as microseconds."""
    return any(map(_has_nanoseconds, convert_column(column, plain_type(column.type)).chunks))


def check_digits(table: pa.Table, columns: Iterable[str]) -> None:
    """Refuse nanoseconds in columns that a writer has begun to store as microseconds."""
    for name in columns:
        if has_nanoseconds(table[name]):
            raise TimestampDigitsError(
                f"column {name!r} has nanoseconds, and the rows before these are stored as "
                'microseconds; round the values (in convert, with timestamp_unit="us"), or write '
                'the whole table with compat="latest"',
                name,
            )


def _has_nanoseconds(array: pa.Array) -> bool:
    kind = array.type
    if pa.types.is_union(kind) or all(leaf.unit != "ns" for leaf in timestamp_types(kind)):
        return False
    if pa.types.is_struct(kind):
        return any(_has_nanoseconds(member_of(array, at)) for at in range(kind.num_fields))
    if pa.types.is_nested(kind):
        return _has_nanoseconds(as_list(array).flatten())
    array = array.drop_null() if array.null_count else array
    ticks = numbers_of(array)
    # In runs that stay in the cache. NumPy divides faster than it takes a remainder.
    runs = (ticks[start : start + _RUN] for start in range(0, len(ticks), _RUN))
    return any((run // 1000 * 1000 != run).any() for run in runs)

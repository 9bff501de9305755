"""Comparing two streams of rows, position by position, in bounded memory."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow.buffers import Mask
from colstore.arrow.vectors import mask_of
from colstore.errors import SchemaError
from colstore.formats import instants
from colstore.render.notebook import html_table
from colstore.render.terminal import counted
from colstore.table.schema.adapter import Adapter
from colstore.table.schema.conform import conform
from colstore.table.schema.evolution import ConflictError, merge
from colstore.table.schema.names import holds_elements
from colstore.threads import Workers
from colstore.types.conversion import convert_column
from colstore.types.hive import char_type, type_name
from colstore.types.storage import children, hive_field, map_leaves, plain_type

_SHOWN_CHARACTERS = 200
_SHOWN_SCHEMA_DIFFERENCES = 20


@dataclass(frozen=True)
class Difference:
    """Two values. If order is ignored: a whole row of one table, with the other fields empty."""

    row: int
    """Counted from 0."""
    column: str
    a: str
    b: str


@dataclass
class Diff:
    """How two tables differ. Types are compared as Hive names them, and NaN equals NaN."""

    schema_differences: list[str] = field(default_factory=list)
    rows_a: int = 0
    rows_b: int = 0
    differing_rows: int = 0
    """Among the rows that both have, in the columns that can be compared."""
    differences: list[Difference] = field(default_factory=list)
    """The first few."""
    only_in_a: int | None = None
    """If order is ignored, the rows that the second table lacks, or has fewer times."""
    only_in_b: int | None = None

    @property
    def equal(self) -> bool:
        return not (self.schema_differences or self.differing_rows or self.rows_a != self.rows_b)

    def as_dict(self) -> dict[str, Any]:
        """Values that JSON can hold."""
        return {"equal": self.equal, **asdict(self)}

    def __bool__(self) -> bool:
        raise TypeError("a Diff could be true for 'same' or for 'different'; test its .equal")

    def _summary(self) -> str:
        if self.equal:
            return f"equal, {counted(self.rows_a, 'row')}"
        return (
            f"{counted(len(self.schema_differences), 'schema difference')}, {self.rows_a:,} rows "
            f"against {self.rows_b:,}, {self.differing_rows:,} with different values"
        )

    def __repr__(self) -> str:
        return f"<colstore.Diff: {self._summary()}>"

    def _repr_html_(self) -> str:
        caption = "; ".join([self._summary(), *self.schema_differences[:_SHOWN_SCHEMA_DIFFERENCES]])
        rows = ((each.row, each.column, each.a, each.b) for each in self.differences)
        return html_table(caption, ["row", "column", "a", "b"], rows)

    def __str__(self) -> str:
        parts = list(self.schema_differences)
        if self.rows_a != self.rows_b:
            parts.append(f"{self.rows_a:,} rows against {self.rows_b:,}")
        parts += (
            f"row {d.row}, column {d.column!r}: {d.a} against {d.b}"
            if self.only_in_a is None
            else f"row {d.row} of the {'first' if d.a else 'second'} has no match: {d.a or d.b}"
            for d in self.differences
        )
        return "; ".join(parts) or (
            "equal" if self.equal else f"{self.differing_rows:,} rows differ"
        )


def diff_tables(
    schema_a: pa.Schema,
    tables_a: Iterable[pa.Table],
    schema_b: pa.Schema,
    tables_b: Iterable[pa.Table],
    limit: int,
    workers: Workers,
) -> Diff:
    """Compare all of the rows, and keep the first `limit` differences."""
    schema_a, tables_a = as_wall_clocks(schema_a, tables_a, schema_b)
    schema_b, tables_b = as_wall_clocks(schema_b, tables_b, schema_a)
    result = Diff(schema_differences(schema_a, schema_b))
    fields = common_fields(schema_a, schema_b)
    for a, b in _in_step(iter(tables_a), iter(tables_b)):
        if a is not None and b is not None:
            _compare(a, b, fields, result, limit, workers)
        result.rows_a += 0 if a is None else a.num_rows
        result.rows_b += 0 if b is None else b.num_rows
    return result


def as_wall_clocks(
    schema: pa.Schema, tables: Iterable[pa.Table], other: pa.Schema
) -> tuple[pa.Schema, Iterable[pa.Table]]:
    """One side, with its instants in the form of the other's where those are wall clocks."""
    zones = {field.name: instants.zone_of(field) for field in other if not instants.is_zoned(field)}
    fields = [
        instants.as_wall_clocks(field, zone)
        if (zone := zones.get(field.name)) and instants.has_instants(field)
        else field
        for field in schema
    ]
    if not any(map(instants.moves, schema, fields)):
        return schema, tables
    shown = pa.schema(fields)
    return shown, map(Adapter(schema, shown).project(shown).conform, tables)


def schema_differences(a: pa.Schema, b: pa.Schema) -> list[str]:
    in_a, in_b = set(a.names), set(b.names)
    shared = [name for name in a.names if name in in_b]
    found = [f"column {name!r} is only in the first" for name in a.names if name not in in_b]
    found += [f"column {name!r} is only in the second" for name in b.names if name not in in_a]
    for name in shared:
        if (ours := type_name(a.field(name))) != (theirs := type_name(b.field(name))):
            found.append(f"column {name!r} is {ours} in the first and {theirs} in the second")
    if shared != [name for name in b.names if name in in_a]:
        found.append("the columns are in a different order")
    return found


def type_changes(
    written: Iterable[pa.Field], read: Iterable[pa.Field], above: str = ""
) -> list[str]:
    """How a file's own types and annotations differ from those that it was written with.

    A dictionary may have wider indices, and no longer claim an order. An instant may have become a
    wall clock whose zone is noted.
    """
    changes = []
    for ours, theirs in zip(written, read, strict=True):
        name, a, b = above + ours.name, ours.type, theirs.type
        if types.is_dictionary(a) and types.is_dictionary(b):
            a, b = a.value_type, b.value_type
        if instants.zone_of(theirs):
            a, b = instants.without_zones(a), instants.without_zones(b)
        if a.id == b.id and types.is_nested(a) and a.num_fields == b.num_fields:
            changes += type_changes(children(a), children(b), f"{name}.")
        elif a != b:
            changes.append(f"column {name!r} was {ours.type} and is {theirs.type}")
        lost = (ours.metadata or {}).items() - (theirs.metadata or {}).items()
        changes += (
            f"column {name!r} lost its {key.decode(errors='replace')}"
            for key, _ in sorted(lost)
            if key != instants.ZONE_KEY
        )
    return changes


def common_fields(a: pa.Schema, b: pa.Schema) -> list[pa.Field]:
    return [common for field in a if (common := _common_field(field, b)) is not None]


def _common_field(a: pa.Field, others: pa.Schema) -> pa.Field | None:
    """A type in which to compare a column that both tables have."""
    if (index := others.get_field_index(a.name)) < 0:
        return None
    b = others.field(index)
    for pair in ((a, b), (hive_field(a), hive_field(b))):
        try:
            merged = merge(pa.schema(pair[:1]), pa.schema(pair[1:]), inexact=True).field(0)
        except ConflictError:
            continue
        return merged.with_type(plain_type(merged.type))
    return None


def _in_step(
    a: Iterator[pa.Table], b: Iterator[pa.Table]
) -> Iterator[tuple[pa.Table | None, pa.Table | None]]:
    """Batches of equal length, and then what is left of the longer stream."""
    sides = [(table for table in side if table.num_rows) for side in (a, b)]
    left, right = (next(side, None) for side in sides)
    while left is not None and right is not None:
        count = min(left.num_rows, right.num_rows)
        yield left.slice(0, count), right.slice(0, count)
        left, right = (
            table.slice(count) if count < table.num_rows else next(side, None)
            for table, side in zip((left, right), sides, strict=True)
        )
    while left is not None or right is not None:
        yield left, right
        left, right = (next(side, None) for side in sides)


def _compare(
    a: pa.Table, b: pa.Table, fields: list[pa.Field], result: Diff, limit: int, workers: Workers
) -> None:
    masks = workers.map(lambda f: _column_differs(a.column(f.name), b.column(f.name), f), fields)
    differing = [(f.name, mask) for f, mask in zip(fields, masks, strict=True) if mask is not None]
    if not differing:
        return
    rows = np.flatnonzero(np.any([mask for _, mask in differing], axis=0))
    result.differing_rows += len(rows)
    for row in rows[:limit].tolist():
        for name, mask in differing:
            if mask[row] and len(result.differences) < limit:
                shown = show(a.column(name)[row]), show(b.column(name)[row])
                result.differences.append(Difference(result.rows_a + row, name, *shown))


def show(value: pa.Scalar) -> str:
    if not value.is_valid:
        return "NULL"
    try:
        is_time = types.is_temporal(value.type) and not types.is_duration(value.type)
        python = value.cast(pa.string()).as_py() if is_time else value.as_py()
        text = repr(python) if isinstance(python, str | bytes) and not is_time else str(python)
    except (ValueError, OverflowError, pa.ArrowException):  # Beyond Python's dates.
        text = " ".join(pa.repeat(value, 1).to_string().split())
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."


def _column_differs(a: pa.ChunkedArray, b: pa.ChunkedArray, common: pa.Field) -> Mask | None:
    """Which rows differ; None if none does."""
    a, b = (convert_column(column, plain_type(column.type)) for column in (a, b))
    if a.type == b.type and _are_identical(a, b):
        return None
    pair = _comparable(a, b, common)
    if pair is None:  # Some value has no equal in the other's type: find which, by halves.
        if len(a) == 1:
            return np.ones(1, np.bool_)
        half = len(a) // 2
        parts = [(a[:half], b[:half]), (a[half:], b[half:])]
        masks = [(_column_differs(x, y, common), len(x)) for x, y in parts]
        return np.concatenate([np.zeros(n, np.bool_) if m is None else m for m, n in masks])
    mask = _differs(*pair, common)
    return mask if mask.any() else None


def _are_identical(a: pa.ChunkedArray, b: pa.ChunkedArray) -> bool:
    """Arrow takes -0.0 for 0.0 and NaN for unequal, so floats are compared by their bits."""
    bits = map_leaves(
        a.type, lambda t: pa.type_for_alias(f"int{t.bit_width}") if types.is_floating(t) else t
    )
    if bits == a.type:
        return bool(a.equals(b))
    if types.is_nested(bits):
        return False
    x, y = (pa.chunked_array([c.view(bits) for c in side.chunks], bits) for side in (a, b))
    return bool(x.equals(y))


def _comparable(
    a: pa.ChunkedArray, b: pa.ChunkedArray, common: pa.Field
) -> tuple[pa.Array, pa.Array] | None:
    """Both in one type: the wider, or else the coarser one if timestamps overflow that."""
    for kind in (common.type, a.type, b.type):
        try:
            x, y = (as_type(side, common.with_type(kind)).combine_chunks() for side in (a, b))
        except SchemaError:
            continue
        return x, y
    return None


def as_type(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    stored = hive_field(field.with_type(column.type)).type
    return convert_column(column, stored) if stored == field.type else conform(column, field)


def _differs(a: pa.Array, b: pa.Array, field: pa.Field) -> Mask:
    valid_a, valid_b = mask_of(a.is_valid()), mask_of(b.is_valid())
    differs: Mask = valid_a != valid_b
    if (both := valid_a & valid_b).any():
        differs |= both & _values_differ(a, b, field)
    return differs


def _values_differ(a: pa.Array, b: pa.Array, field: pa.Field) -> Mask:
    """Only the answers for rows where both have a value count."""
    import pyarrow.compute as pc

    kind = a.type
    if types.is_struct(kind):
        members = (_differs(a.field(n), b.field(n), member) for n, member in enumerate(kind))
        return functools.reduce(np.logical_or, members, np.zeros(len(a), np.bool_))
    if holds_elements(kind):
        return _elements_differ(a, b)
    if types.is_union(kind):
        return np.array(
            [show(x) != show(y) or x.type_code != y.type_code for x, y in zip(a, b, strict=True)]
        )
    if types.is_floating(kind):
        x, y = a.to_numpy(False), b.to_numpy(False)
        same: Mask = (x == y) & (np.signbit(x) == np.signbit(y)) | np.isnan(x) & np.isnan(y)
        return ~same
    if (char_type(field) or ("",))[0] == "char":  # Some formats store its padding, and some do not.
        a, b = pc.utf8_rtrim(a, " "), pc.utf8_rtrim(b, " ")
    return mask_of(pc.not_equal(a, b))


def _elements_differ(a: pa.Array, b: pa.Array) -> Mask:
    starts_a, starts_b = (side.offsets.to_numpy().astype(np.int64) for side in (a, b))
    lengths = np.diff(starts_a)
    differs: Mask = lengths != np.diff(starts_b)
    lengths[differs] = 0
    rows = np.repeat(np.arange(len(a)), lengths)
    within = np.arange(len(rows)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    if len(rows):
        x, y = a.values.take(starts_a[rows] + within), b.values.take(starts_b[rows] + within)
        differs[rows[_differs(x, y, a.type.field(0))]] = True
    return differs

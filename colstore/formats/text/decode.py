"""Turns rows of Hive text into a table: cut at one level's separator, then a column at a time."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.rows import rows_only
from colstore.arrow.vectors import from_buffers, numbers_of, unpack_bits, validity
from colstore.errors import SchemaError, TimestampRangeError, located
from colstore.formats.text import primitives
from colstore.formats.text.dialect import MALFORMED, Dialect
from colstore.formats.text.encoding import not_encoded_as
from colstore.formats.text.fields import Fields, shown
from colstore.formats.text.maps import first_keys
from colstore.formats.text.plain import fields_of
from colstore.kernels.common import utf8
from colstore.kernels.text import split, strings
from colstore.kernels.text.verdicts import Verdict
from colstore.types.conversion import convert_column
from colstore.types.hive import char_type, type_name
from colstore.types.storage import hive_field

_FLOOR_ADVICE = 'pass timestamp_unit="us" to read the column floored to microseconds'


class RowError(Exception):
    """An error in one of the rows given. Only the reader knows which line that is."""

    def __init__(self, row: int, error: SchemaError) -> None:
        self.row, self.error = row, error


class Decoded(NamedTuple):
    table: pa.Table
    malformed: int
    """Values that a lenient dialect changed or dropped."""


@dataclass(frozen=True)
class _Node:
    """A column, or a field inside one."""

    column: str
    path: str
    stored: pa.Field
    wanted: pa.Field
    """`stored`, perhaps with fewer struct fields."""
    level: int

    @functools.cached_property
    def is_primitive(self) -> bool:
        return not self.stored.type.num_fields

    def child(self, name: str, stored: pa.Field, wanted: pa.Field, levels: int = 1) -> "_Node":
        return _Node(self.column, self.path + name, stored, wanted, self.level + levels)


class RowDecoder:
    """Decodes `fields` from rows that have the columns of `schema`. Threads may share it."""

    def __init__(
        self, schema: pa.Schema, fields: pa.Schema, dialect: Dialect, floor_unit: str | None
    ) -> None:
        self.dialect, self.floor_unit, self.width = dialect, floor_unit, len(schema)
        self._fields = fields
        self._columns = []
        for field in fields:
            index = schema.get_field_index(field.name)
            stored, wanted = hive_field(schema.field(index)), hive_field(field)
            node = _Node(field.name, field.name, stored, wanted, 1)
            self._columns.append((index, node, None if wanted.type == field.type else field.type))

    def decode(self, rows: Fields, columns: list[Fields] | None = None) -> Decoded:
        """Raises RowError for the first field at fault. By default, separators give `columns`."""
        batch = _Batch(self, rows.data)
        columns = columns or batch.columns(rows)
        arrays = batch.decode([(columns[index], node) for index, node, _ in self._columns])
        if batch.faults:
            place, error = min(batch.faults, key=lambda fault: fault[0])
            raise RowError(int(np.searchsorted(rows.starts, place, "right")) - 1, error)
        for number, (_, node, kind) in enumerate(self._columns):
            if kind is not None:
                with located(f"column {node.column!r}"):
                    arrays[number] = convert_column(arrays[number], kind)
        if not arrays:
            return Decoded(rows_only(rows.size), batch.malformed)
        return Decoded(pa.Table.from_arrays(arrays, schema=self._fields), batch.malformed)

    def column_bytes(self, rows: Fields) -> list[int]:
        """The bytes of each stored column's text, without the separators between columns."""
        columns = _Batch(self, rows.data).columns(rows)
        return [strings.measure(column.starts, column.stops) for column in columns]


def widest_row(rows: Fields, dialect: Dialect) -> int:
    """The most fields that any row has."""
    offsets = _Text(rows.data, dialect).items(rows, 0)[0]
    return int(np.diff(offsets).max(initial=1))


def _likely_cause(text: bytes, node: _Node) -> str:
    if text.lower() == node.column.encode().lower():
        return " (for a header, set skip.header.line.count)"
    if text.startswith(b'"'):
        return " (quotes mean nothing in Hive text; the format csv has them)"
    if any(text.count(separator) > 1 for separator in b"\t,;|"):
        return " (for another separator, set field.delim or collection.delim)"
    if types.is_temporal(node.wanted.type):
        clock = " 13:45:00" if types.is_timestamp(node.wanted.type) else ""
        return f" (Hive's spelling is 2024-12-31{clock})"
    return ""


def _array(
    kind: pa.DataType,
    verdicts: Vector,
    seen: int,
    parts: Sequence[Vector] = (),
    members: list[pa.Array] | None = None,
) -> pa.Array:
    valid = None
    if seen & (1 << Verdict.ABSENT | 1 << Verdict.JUNK):
        valid = (verdicts != Verdict.ABSENT.value) & (verdicts != Verdict.JUNK.value)
    return from_buffers(kind, len(verdicts), validity(valid), *parts, children=members)


class _Text:
    """Some text, with the places of each level's separators once they are needed."""

    def __init__(self, data: Vector, dialect: Dialect) -> None:
        self._data, self._dialect = data, dialect
        self._found: dict[int, tuple[Vector, int]] = {}

    def _marks(self, level: int) -> tuple[Vector, int]:
        if level not in self._found:
            marks = buffers.empty(len(self._data) // 8 + 16)
            escape = -1 if self._dialect.escape is None else self._dialect.escape
            separator = self._dialect.separators[level]
            count = split.mark_separators(self._data, separator, escape, marks)
            self._found[level] = marks, count
        return self._found[level]

    def members(
        self, fields: Fields, level: int, width: int, *, nullable: bool, takes_rest: bool
    ) -> tuple[list[Fields], Vector, int]:
        bounds = buffers.empty((width + 1) * fields.size, np.int32).reshape(width + 1, fields.size)
        verdicts = buffers.empty(fields.size)
        seen = split.split_fields(
            *fields,
            self._dialect.null,
            nullable,
            self._marks(level)[0],
            takes_rest,
            bounds,
            verdicts,
        )
        return [Fields(self._data, bounds[k], bounds[k + 1]) for k in range(width)], verdicts, seen

    def items(self, fields: Fields, level: int) -> tuple[Vector, Fields, Vector, int]:
        marks, count = self._marks(level)
        items = buffers.empty(2 * (count + fields.size), np.int32).reshape(2, count + fields.size)
        offsets, verdicts = buffers.empty(fields.size + 1, np.int32), buffers.empty(fields.size)
        seen = split.split_items(*fields, self._dialect.null, marks, offsets, items, verdicts)
        return offsets, Fields(self._data, *items[:, : offsets[-1]]), verdicts, seen


class _Batch:
    """The work on one batch of rows. Faults are collected, so that the earliest is reported."""

    def __init__(self, decoder: RowDecoder, data: Vector) -> None:
        self._decoder, self._dialect = decoder, decoder.dialect
        self._text = _Text(data, decoder.dialect)
        self.faults: list[tuple[int, SchemaError]] = []
        self.malformed = 0

    def columns(self, rows: Fields) -> list[Fields]:
        width, takes_rest = self._decoder.width, self._dialect.last_takes_rest
        columns, verdicts, seen = self._text.members(
            rows, 0, width, nullable=False, takes_rest=takes_rest
        )
        if seen & 1 << Verdict.ALTERED:
            extra = Fields(rows.data, columns[-1].stops, rows.stops)
            problem = f"is more than the schema's {width:,} columns hold"
            self._malformed(extra, verdicts == Verdict.ALTERED, f"{width + 1:,}", problem)
        return columns

    def decode(
        self, columns: Sequence[tuple[Fields, _Node]], hidden: Vector | None = None
    ) -> list[pa.Array]:
        """Decode columns of the same rows. `hidden` flags the rows that are NULL structs."""
        flat = [(fields, node.wanted.type) for fields, node in columns if node.is_primitive]
        parsed, arrays = iter(primitives.parse(flat, self._dialect)), []
        for fields, node in columns:
            if node.is_primitive:
                array = self._primitive(fields, node, next(parsed))
            else:
                array = self._nested(fields, node)
            if not node.wanted.nullable and array.null_count:
                missing = unpack_bits(array.buffers()[0], 0, len(array)) == 0
                wrong = missing if hidden is None else missing & ~hidden
                self._fault(fields, wrong, repr(node.path), "is NULL, which its schema forbids")
            arrays.append(array)
        return arrays

    def _nested(self, fields: Fields, node: _Node) -> pa.Array:
        kind = node.wanted.type
        if types.is_map(kind):
            return self._map(fields, node)
        if types.is_struct(kind):
            return self._struct(fields, node)
        if types.is_union(kind):
            return self._union(fields, node)
        offsets, items, verdicts, seen = self._text.items(fields, node.level)
        item = node.child("[]", node.stored.type.value_field, kind.value_field)
        return _array(kind, verdicts, seen, [offsets], self.decode([(items, item)]))

    def _fault(
        self, fields: Fields, wrong: Vector, column: str, problem: str, retry: str | None = None
    ) -> None:
        if wrong.any():
            first = int(wrong.argmax())
            message = f"column {column}: {shown(fields.text(first))} {problem}"
            error = SchemaError(message) if retry is None else TimestampRangeError(message, retry)
            # A missing field starts just past its row, where the next row may begin.
            place = min(fields.starts[first], fields.stops[first] - 1)
            self.faults.append((int(place), error))

    def _malformed(self, fields: Fields, wrong: Vector, column: str, problem: str) -> None:
        if self._dialect.lenient:
            self.malformed += int(np.count_nonzero(wrong))
        else:
            advice = f"correct the schema or the file, or set {MALFORMED}=null to read as Hive does"
            self._fault(fields, wrong, column, f"{problem}; {advice}")

    def _primitive(self, fields: Fields, node: _Node, parsed: primitives.Parsed) -> pa.Array:
        kind = node.wanted.type
        if self._dialect.timestamp_formats and types.is_timestamp(kind):
            parsed = self._by_timestamp_formats(fields, kind)
        parts, verdicts, seen = parsed
        if seen & ~(1 << Verdict.EXACT | 1 << Verdict.ABSENT):
            self._check_verdicts(fields, node, verdicts)
        if not types.is_string(kind):
            return _array(kind, verdicts, seen, parts)
        if utf8.first_invalid(parts[1], parts[0]) >= 0:
            parts = self._mend_utf8(fields, node, *parts)
        array = _array(kind, verdicts, seen, parts)
        bounded = char_type(node.stored)
        return self._fit(fields, node, array, *bounded) if bounded else array

    def _by_timestamp_formats(self, fields: Fields, kind: pa.DataType) -> primitives.Parsed:
        from colstore.formats.text.dates import apply_formats

        parts, verdicts, seen = primitives.parse([(fields, pa.string())], self._dialect)[0]
        texts = _array(pa.string(), verdicts, seen, parts)
        normalized = fields_of(apply_formats(texts, self._dialect.timestamp_formats))
        return primitives.parse([(normalized, kind)], self._dialect)[0]

    def _check_verdicts(self, fields: Fields, node: _Node, verdicts: Vector) -> None:
        column, name = repr(node.path), type_name(node.stored)
        junk = verdicts == Verdict.JUNK
        cause = _likely_cause(fields.text(int(junk.argmax())), node)
        self._malformed(fields, junk, column, f"is not a valid {name}{cause}")
        self._malformed(fields, verdicts == Verdict.ALTERED, column, f"is no exact {name}")
        if types.is_timestamp(node.wanted.type):
            unit = node.wanted.type.unit
            problem = f"is outside the years 1677 to 2262 of nanoseconds; {_FLOOR_ADVICE}"
            self._fault(fields, verdicts == Verdict.OUT_OF_RANGE, column, problem, node.column)
            if unit != self._decoder.floor_unit:
                problem = (
                    f"is finer than the unit {unit!r} that the column's type or range needs; "
                    f'pass timestamp_unit="{unit}" to floor it'
                )
                self._fault(fields, verdicts == Verdict.FLOORED, column, problem)

    def _mend_utf8(
        self, fields: Fields, node: _Node, offsets: Vector, data: Vector
    ) -> list[Vector]:
        """Replace bad bytes by U+FFFD, as Hive does."""
        mended, wrong = primitives.mend_utf8(primitives.Cells(data, offsets, primitives.NO_NULLS))
        self._malformed(fields, wrong, repr(node.path), not_encoded_as(self._dialect.encoding))
        return [mended.offsets, mended.data]

    def _fit(self, fields: Fields, node: _Node, array: pa.Array, kind: str, most: int) -> pa.Array:
        """Cut a char or varchar to its length. A char's trailing spaces are no part of it."""
        import pyarrow.compute as pc

        if kind == "char":
            array = pc.ascii_rtrim(array, " ")
        lengths = numbers_of(pc.utf8_length(array))
        if (too_long := lengths > most).any():
            self._malformed(fields, too_long, repr(node.path), f"is too long for {kind}({most})")
            array = pc.utf8_slice_codeunits(array, 0, most)
            return pc.ascii_rtrim(array, " ") if kind == "char" else array
        return array

    def _struct(self, fields: Fields, node: _Node) -> pa.Array:
        stored, wanted = node.stored.type, node.wanted.type
        members, verdicts, seen = self._text.members(
            fields, node.level, stored.num_fields, nullable=True, takes_rest=False
        )
        if seen & 1 << Verdict.ALTERED:
            problem = f"has more than the struct's {stored.num_fields:,} fields"
            self._malformed(fields, verdicts == Verdict.ALTERED, repr(node.path), problem)
        columns = []
        for field in wanted:
            index = stored.get_field_index(field.name)
            member = node.child(f".{field.name}", stored.field(index), field)
            columns.append((members[index], member))
        arrays = self.decode(columns, hidden=verdicts == Verdict.ABSENT)
        return _array(wanted, verdicts, seen, members=arrays)

    def _map(self, fields: Fields, node: _Node) -> pa.Array:
        stored, wanted = node.stored.type, node.wanted.type
        offsets, entries, verdicts, seen = self._text.items(fields, node.level)
        (key_fields, value_fields), _, _ = self._text.members(
            entries, node.level + 1, 2, nullable=False, takes_rest=True
        )
        (parsed,) = primitives.parse([(key_fields, wanted.key_type)], self._dialect)
        key = node.child(" key", stored.key_field, wanted.key_field)
        keys = self._primitive(key_fields, key, parsed)
        keep = first_keys(keys, offsets)
        if keys.null_count:
            keep &= unpack_bits(keys.buffers()[0], 0, len(keys)).view(np.bool_)
        if not keep.all():
            # An entry whose key is junk has been counted already.
            wrong = ~keep & (parsed.verdicts != Verdict.JUNK)
            self._malformed(entries, wrong, repr(node.path), "has a NULL key, or repeats one")
            offsets = np.cumsum(np.insert(keep, 0, False), dtype=np.int32)[offsets]
            keys, value_fields = keys.filter(pa.array(keep)), value_fields.select(keep)
        value = node.child(" value", stored.item_field, wanted.item_field, levels=2)
        pairs = [keys, *self.decode([(value_fields, value)])]
        held = pa.Array.from_buffers(wanted.field(0).type, len(keys), [None], 0, children=pairs)
        return _array(wanted, verdicts, seen, [offsets], [held])

    def _union(self, fields: Fields, node: _Node) -> pa.Array:
        """A tag, then the value. Arrow's unions keep a NULL in one of their members."""
        kind = node.wanted.type
        (tag_fields, values), verdicts, _ = self._text.members(
            fields, node.level, 2, nullable=True, takes_rest=True
        )
        (tags,), tag_verdicts, _ = primitives.parse([(tag_fields, pa.int8())], self._dialect)[0]
        unknown = (tag_verdicts != Verdict.EXACT) | (tags >= kind.num_fields)
        wrong = unknown & (verdicts != Verdict.ABSENT)
        self._malformed(fields, wrong, repr(node.path), "does not start with a union's tag")
        tags[unknown] = 0
        values = values._replace(starts=np.where(unknown, values.stops, values.starts))
        offsets, members = buffers.empty(fields.size, np.int32), []
        for tag, field in enumerate(kind):
            chosen = np.flatnonzero(tags == tag)
            offsets[chosen] = np.arange(len(chosen))
            member = node.child(f".{tag}", node.stored.type.field(tag), field)
            members += self.decode([(values.select(chosen), member)])
        return from_buffers(kind, fields.size, None, tags, offsets, children=members)

"""Turns a table into rows of Hive text, and refuses any value that would not read back."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import from_buffers, list_parts, numbers_of, unpack_bits
from colstore.errors import SchemaError, UnsupportedError
from colstore.formats.text import primitives
from colstore.formats.text.dialect import (
    DELIMITERS,
    ESCAPE,
    ESCAPE_CRLF,
    LINE_ENDS,
    NULL_FORMAT,
    Dialect,
)
from colstore.formats.text.fields import shown
from colstore.formats.text.maps import first_keys
from colstore.formats.text.primitives import NO_NULLS, Cells, room
from colstore.kernels.text import join, strings
from colstore.types.hive import char_type
from colstore.types.storage import hive_field

_OTHER_FORMATS = "no property changes that, so write ORC or Parquet"
# Every byte in the spelling of a value that is not a string.
_SPELLING = frozenset(b"+-./:= 0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz")


class _UnwritableError(Exception):
    def __init__(self, index: int, problem: str) -> None:
        self.index, self.problem = index, problem


@dataclass(frozen=True)
class _Nesting:
    """Where a value stands in its row."""

    level: int
    enclosing: bytes
    """The separators that would end it."""
    visible: Vector
    """As `Cells.valid`: 0 for what lies under a NULL, and so is no value."""


class RowEncoder:
    """Encodes tables of one schema. Threads may share it.

    With `lines`, each row ends in a line feed, and so cannot hold a line end itself.
    """

    def __init__(self, schema: pa.Schema, dialect: Dialect, *, lines: bool) -> None:
        used = dialect.separators_for(schema)
        self._dialect, self._lines = dialect, lines
        self._fields = [hive_field(field) for field in schema]
        self._line_ends = LINE_ENDS if lines else b""
        self._escape = b"" if dialect.escape is None else bytes([dialect.escape])
        if set(dialect.null) & set(used + LINE_ENDS) or (
            self._escape and dialect.null.endswith(self._escape)
        ):
            raise UnsupportedError(
                f"{NULL_FORMAT} must not hold a separator or a line end, nor end with the escape"
            )
        self._escaped = dialect.separators + self._escape
        if self._escape and set(self._escaped) & set(b"nr"):
            raise UnsupportedError(f"with {ESCAPE}, 'n' and 'r' stand for line ends; use others")
        self._escaped += LINE_ENDS if dialect.escapes_line_ends else b""
        self._escaped_flags = bytes(byte in self._escaped for byte in range(256))

    def encode(self, table: pa.Table, first_row: int) -> Cells:
        """The rows of a modest table in Hive's types, which has `first_row` rows before it."""
        separator = self._dialect.separators[:1]
        columns = []
        for field, column in zip(self._fields, table.columns, strict=True):
            is_rest = self._dialect.last_takes_rest and field is self._fields[-1]
            try:
                array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
                columns.append(
                    self._format(array, field, _Nesting(1, b"" if is_rest else separator, NO_NULLS))
                )
            except _UnwritableError as refusal:
                raise SchemaError(
                    f"row {first_row + refusal.index + 1:,}, column {field.name!r}: "
                    f"{refusal.problem}"
                ) from None
        return self._join(columns, 0, NO_NULLS, ord("\n") if self._lines else -1)

    def _format(self, array: pa.Array, field: pa.Field, place: _Nesting) -> Cells:
        kind, valid = array.type, place.visible
        if array.null_count:
            own = unpack_bits(array.buffers()[0], array.offset, len(array))
            valid = own & valid if len(valid) else own
        if types.is_string(kind):
            cells = self._string(array, field, place, valid)
        elif not kind.num_fields:
            cells = self._other_primitive(array, place, valid)
            if not _SPELLING.issuperset(self._dialect.null):
                return cells
        elif types.is_struct(kind):
            inside = self._inside(place, valid)
            members = [
                self._format(array.field(n), member, inside) for n, member in enumerate(kind)
            ]
            cells = self._join(members, place.level, valid)
        elif types.is_union(kind):
            cells = self._union(array, place)
        else:
            cells = self._collection(array, place, valid)
        if (index := join.find_equal(cells, self._dialect.null)) >= 0:
            raise _UnwritableError(index, self._taken_for_null(kind))
        return cells

    def _taken_for_null(self, kind: pa.DataType) -> str:
        null = shown(self._dialect.null)
        if kind.num_fields and self._dialect.null:
            return f"an array or struct that holds only a NULL would read as NULL; {_OTHER_FORMATS}"
        escapable = types.is_string(kind) and self._dialect.null and not self._escape
        fix = f"set the property {ESCAPE}, or " if escapable else "set the property "
        return f"a value spelled {null} would read as NULL; {fix}{NULL_FORMAT} to another marker"

    def _inside(self, place: _Nesting, visible: Vector) -> _Nesting:
        added = self._dialect.separators[place.level : place.level + 1]
        return _Nesting(place.level + 1, place.enclosing + added, visible)

    def _string(self, array: pa.Array, field: pa.Field, place: _Nesting, valid: Vector) -> Cells:
        if bounded := char_type(field):
            array = _fit(array, valid, *bounded)
        cells = primitives.format_values(array, valid)
        forbidden = b"" if self._escape else place.enclosing
        forbidden += b"" if self._dialect.escapes_line_ends else self._line_ends
        if (index := join.find_holding(cells, forbidden)) >= 0:
            text = cells.text(index)
            what, fix = "a separator", f"the property {ESCAPE}"
            if set(text) & set(self._line_ends):
                what, fix = "a line end", f"the properties {ESCAPE} and {ESCAPE_CRLF}=true"
            problem = f"{shown(text)} holds {what}, and would not read back; set {fix}"
            raise _UnwritableError(index, problem)
        if not self._escape or (
            join.find_holding(cells, self._escaped) < 0
            and join.find_equal(cells, self._dialect.null) < 0
        ):
            return cells
        out = room(cells.size, 2 * cells.total_bytes, valid)
        strings.escape_strings(
            cells.data, cells.offsets, self._dialect.null, self._escape[0], self._escaped_flags,
            out.data, out.offsets,
        )  # fmt: skip
        return out

    def _other_primitive(self, array: pa.Array, place: _Nesting, valid: Vector) -> Cells:
        cells = primitives.format_values(array, valid)
        if types.is_temporal(array.type) and (index := join.find_equal(cells, b"")) >= 0:
            problem = f"Hive text holds only the years 1 to 9999; {_OTHER_FORMATS}"
            raise _UnwritableError(index, problem)
        clashing = bytes(_SPELLING.intersection(place.enclosing + self._escape))
        if clashing and (index := join.find_holding(cells, clashing)) >= 0:
            problem = (
                f"{shown(cells.text(index))} holds a separator or the escape, and only strings can "
                f"be escaped; change one of {', '.join(DELIMITERS)} or {ESCAPE}"
            )
            raise _UnwritableError(index, problem)
        return cells

    def _collection(self, array: pa.Array, place: _Nesting, valid: Vector) -> Cells:
        values, bounds = list_parts(array)
        lengths = np.diff(bounds)
        hides_items = len(valid) and lengths[valid == 0].any()
        inside = self._inside(place, np.repeat(valid, lengths) if hides_items else NO_NULLS)
        try:
            if types.is_map(array.type):
                items = self._entries(values, array.type, bounds, inside)
            else:
                items = self._format(values, array.type.value_field, inside)
        except _UnwritableError as refusal:
            refusal.index = int(np.searchsorted(bounds, refusal.index, "right")) - 1
            raise
        cells = room(len(array), self._joined_bytes(items), valid)
        separator = self._dialect.separators[place.level]
        join.join_items(items, bounds, self._dialect.null, separator, *cells[:2])
        vanished = (cells.offsets[1:] == cells.offsets[:-1]) & (lengths > 0)
        problem = f"an array that holds only an empty value would read as empty; {_OTHER_FORMATS}"
        _refuse_any(vanished, valid, problem)
        return cells

    def _entries(self, entries: pa.Array, kind: pa.DataType, bounds: Vector, at: _Nesting) -> Cells:
        in_key = self._inside(at, at.visible)
        keys = self._format(entries.field(0), kind.key_field, in_key)
        spelled = from_buffers(pa.binary(), keys.size, None, keys.offsets, keys.data)
        first = first_keys(spelled, bounds)
        _refuse_any(~first, at.visible, f"Hive drops a map's repeated keys; {_OTHER_FORMATS}")
        # The value is all that follows the first key separator, so it may hold more of them.
        in_value = _Nesting(in_key.level, at.enclosing, at.visible)
        values = self._format(entries.field(1), kind.item_field, in_value)
        return self._join([keys, values], at.level, NO_NULLS)

    def _union(self, array: pa.Array, place: _Nesting) -> Cells:
        """Format each member for every row, with only its own rows visible, and add those up."""
        rows = slice(array.offset, array.offset + len(array))
        tags = buffers.view(array.buffers()[1])[rows]
        offsets = buffers.view(array.buffers()[2], np.int32)[rows]
        formatted = []
        for tag, field in enumerate(array.type):
            member = array.field(tag).take(pa.array(offsets, mask=tags != tag))
            chosen = (tags == tag).view(np.uint8)
            visible = chosen & place.visible if len(place.visible) else chosen
            inside = _Nesting(place.level + 1, place.enclosing, visible)
            number = pa.array(np.full(len(array), tag, np.int8))
            pair = [
                self._other_primitive(number, self._inside(place, visible), visible),
                self._format(member, field, inside),
            ]
            formatted.append(self._join(pair, place.level, chosen))
        cells = room(len(array), sum(part.total_bytes for part in formatted), place.visible)
        join.join_fields(list(formatted), b"", -1, -1, cells.data, cells.offsets)
        return cells

    def _joined_bytes(self, cells: Cells) -> int:
        """At least what the values take with their markers and a separator each."""
        nulls = len(cells.valid) - int(np.count_nonzero(cells.valid)) if len(cells.valid) else 0
        return cells.total_bytes + cells.size + nulls * len(self._dialect.null)

    def _join(self, columns: list[Cells], level: int, valid: Vector, terminator: int = -1) -> Cells:
        cells = room(columns[0].size, sum(map(self._joined_bytes, columns)), valid)
        separator = self._dialect.separators[level]
        join.join_fields(list(columns), self._dialect.null, separator, terminator, *cells[:2])
        return cells._replace(data=cells.data[: cells.offsets[-1]])


def _refuse_any(wrong: Vector, valid: Vector, problem: str) -> None:
    if len(valid):
        wrong = wrong & valid.view(np.bool_)
    if wrong.any():
        raise _UnwritableError(int(wrong.argmax()), problem)


def _fit(array: pa.Array, valid: Vector, kind: str, most: int) -> pa.Array:
    """Refuse what is too long for a char or varchar, and pad a char."""
    import pyarrow.compute as pc

    if kind == "char":
        array = pc.ascii_rtrim(array, " ")
    lengths = numbers_of(pc.utf8_length(array))
    _refuse_any(lengths > most, valid, f"a string is too long for {kind}({most})")
    return pc.utf8_rpad(array, most) if kind == "char" else array

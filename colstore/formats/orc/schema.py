"""ORC's tree of types, to and from Arrow's."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from colstore import limits
from colstore.errors import CorruptFileError, UnsupportedError
from colstore.formats import instants
from colstore.formats.instants import SPARK_TYPE_KEY
from colstore.formats.orc import proto
from colstore.formats.orc.proto import Kind, Message
from colstore.types import hive, storage
from colstore.types.storage import is_utf8

ARROW_NOTE = b"ARROW:field"
"""The attribute in which a top-level column of ours keeps its exact Arrow field."""
CATEGORIES_NOTE = b"ARROW:dictionary"
_NOTES = (ARROW_NOTE, CATEGORIES_NOTE)

_PRIMITIVES = {
    Kind.BOOLEAN: pa.bool_(),
    Kind.BYTE: pa.int8(),
    Kind.SHORT: pa.int16(),
    Kind.INT: pa.int32(),
    Kind.LONG: pa.int64(),
    Kind.FLOAT: pa.float32(),
    Kind.DOUBLE: pa.float64(),
    Kind.STRING: pa.string(),
    Kind.BINARY: pa.binary(),
    Kind.DATE: pa.date32(),
}
_KINDS = {kind.id: number for number, kind in _PRIMITIVES.items()} | {
    pa.decimal128(1).id: Kind.DECIMAL,
    pa.timestamp("s").id: Kind.TIMESTAMP,
    pa.list_(pa.null()).id: Kind.LIST,
    pa.map_(pa.int8(), pa.null()).id: Kind.MAP,
    pa.struct([]).id: Kind.STRUCT,
    pa.dense_union([]).id: Kind.UNION,
}
_READ_AS = _PRIMITIVES | {
    Kind.VARCHAR: pa.string(),
    Kind.CHAR: pa.string(),
    Kind.TIMESTAMP: pa.timestamp("ns"),
    Kind.TIMESTAMP_INSTANT: pa.timestamp("ns", "UTC"),
    Kind.GEOMETRY: pa.binary(),
    Kind.GEOGRAPHY: pa.binary(),
}
STRINGS = (Kind.STRING, Kind.VARCHAR, Kind.CHAR)
BYTES = (*STRINGS, Kind.BINARY, Kind.GEOMETRY, Kind.GEOGRAPHY)
"""The kinds that are stored as lengths and bytes."""
TIMESTAMPS = (Kind.TIMESTAMP, Kind.TIMESTAMP_INSTANT)


class Column(NamedTuple):
    """A node of the tree. Columns are numbered in pre-order, from the root's 0."""

    id: int
    kind: Kind
    field: pa.Field
    """As it is stored: in Hive's types."""
    children: tuple["Column", ...] = ()
    maximum_length: int = 0
    precision: int = 0
    """A decimal's own, where `field` may have been widened."""
    instant_zone: str | None = None
    """For a TIMESTAMP that is read as an instant: the zone that its wall clock is in."""

    def walk(self) -> Iterator["Column"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def with_children(self, children: Sequence["Column"]) -> "Column":
        kind = storage.with_children(self.field.type, [child.field for child in children])
        return self._replace(field=self.field.with_type(kind), children=tuple(children))

    def with_field(self, field: pa.Field) -> "Column":
        """The column with the names and units of a `hive_field`, less the fields it lacks."""
        if self.kind == Kind.STRUCT:
            by_name = {child.field.name: child for child in self.children}
            children = tuple(by_name[member.name].with_field(member) for member in field.type)
        else:
            pairs = zip(self.children, storage.children(field.type), strict=True)
            children = tuple(child.with_field(member) for child, member in pairs)
        return self._replace(field=field, children=children)


def read_tree(types: Sequence[Message], strings_as_binary: bool = False) -> Column:
    limits.check("the number of columns", len(types) - 1, limits.COLUMNS)
    numbers = iter(range(len(types)))

    def build(number: int, name: str, depth: int) -> Column:
        if number != next(numbers, None):
            raise CorruptFileError("the footer's types do not form a tree; the file is damaged")
        limits.check(f"the nesting of {name!r}", depth - 1, limits.NESTING)
        message = types[number]
        if message.kind >= len(Kind):
            raise UnsupportedError(f"column {name!r} has the unknown ORC type {message.kind}")
        kind = Kind.BINARY if strings_as_binary and message.kind in STRINGS else Kind(message.kind)
        names = _child_names(kind, message)
        if len(names) != len(message.subtypes):
            raise CorruptFileError(f"the {kind.name} column {name!r} has the wrong children")
        children = [build(n, names[at], depth + 1) for at, n in enumerate(message.subtypes)]
        if kind == Kind.MAP:
            children[0] = children[0]._replace(field=children[0].field.with_nullable(False))
        field = _read_field(name, kind, message, [child.field for child in children])
        precision = field.type.precision if kind == Kind.DECIMAL else 0
        return Column(number, kind, field, tuple(children), message.maximum_length, precision)

    return build(0, "_col0", 0)


def _child_names(kind: Kind, message: Message) -> Sequence[str]:
    if kind == Kind.STRUCT:
        return storage.numbered_names(
            [name.decode(errors="replace") for name in message.field_names]
        )
    if kind == Kind.UNION:
        limits.check("the number of a union's variants", len(message.subtypes), 128)
        return [f"_union_{tag}" for tag in range(max(len(message.subtypes), 1))]
    return ["item"] if kind == Kind.LIST else ["key", "value"] if kind == Kind.MAP else []


def _read_field(name: str, kind: Kind, message: Message, children: list[pa.Field]) -> pa.Field:
    attributes = {pair.key: pair.value for pair in message.attributes if pair.key not in _NOTES}
    if kind == Kind.LONG and attributes.get(SPARK_TYPE_KEY) == instants.WALL_CLOCK:
        stored = pa.timestamp("us")
    elif kind in _READ_AS:
        stored = _READ_AS[kind]
    elif kind == Kind.DECIMAL:
        # Hive 0.11 and 0.12 gave decimals no precision. Java reads those as (38, 10).
        precision, scale = (message.precision, message.scale) if message.precision else (38, 10)
        if not scale <= precision <= 38:
            raise CorruptFileError(f"column {name!r} is a decimal({precision},{scale})")
        stored = pa.decimal128(precision, scale)
    elif kind == Kind.LIST:
        stored = pa.list_(*children)
    elif kind == Kind.MAP:
        stored = pa.map_(*children)
    else:
        stored = pa.struct(children) if kind == Kind.STRUCT else pa.dense_union(children)
    field = pa.field(name, stored, metadata=attributes or None)
    if kind in (Kind.CHAR, Kind.VARCHAR) and message.maximum_length:
        return hive.with_char_type(field, kind.name.lower(), message.maximum_length)
    return field


def attribute(message: Message, key: bytes) -> bytes | None:
    return next((pair.value for pair in message.attributes if pair.key == key), None)


def noted_field(column: Column, message: Message) -> pa.Field | None:
    """The Arrow field that the column was written from, if its note fits the stored type."""
    note = attribute(message, ARROW_NOTE)
    noted = None if note is None else storage.decode_schema(note)
    if noted is None or noted.names != [column.field.name]:
        return None
    field = noted[0]
    if not _fits(storage.hive_field(field).type, column):
        return None
    has_entries = attribute(message, CATEGORIES_NOTE) is not None
    return field if has_entries else field.with_type(storage.without_order(field.type))


def _fits(kind: pa.DataType, column: Column) -> bool:
    if kind.id != column.field.type.id:
        return False
    if not pa.types.is_nested(kind):
        return column.kind in TIMESTAMPS or bool(kind == column.field.type)
    members = storage.children(kind)
    return len(members) == len(column.children) and all(
        _fits(member.type, child)
        and (column.kind != Kind.STRUCT or member.name == child.field.name)
        for member, child in zip(members, column.children, strict=True)
    )


def write_tree(schema: pa.Schema, has_instants: bool) -> tuple[Column, list[Message]]:
    """The columns that store the schema, and the footer's list of types."""
    storage.check_schema(schema)
    root = pa.field("", pa.struct([storage.hive_field(field) for field in schema]))
    types: list[Message] = []
    # Instants that still name a zone came from TIMESTAMP columns, and are to stay in them.
    _add_type(root, types, has_instants and not any(map(instants.zone_of, schema)))
    return read_tree(types).with_field(root), types


def add_notes(types: Sequence[Message], fields: Sequence[pa.Field]) -> None:
    """Note each top-level column's Arrow field, where its ORC type alone would not give it."""
    for column, field in zip(read_tree(types).children, fields, strict=True):
        has_unit = any(node.kind in TIMESTAMPS for node in column.walk())
        if has_unit or not field.equals(column.field, check_metadata=True):
            note = storage.encode_schema(pa.schema([field]))
            types[column.id].attributes.add(key=ARROW_NOTE, value=note)


def _add_type(field: pa.Field, types: list[Message], has_instants: bool) -> int:
    kind, number = field.type, len(types)
    if kind.id not in _KINDS or (pa.types.is_union(kind) and not kind.num_fields):
        raise UnsupportedError(
            f"column {field.name!r}: ORC has no type that holds {kind}; cast it, or leave it out"
        )
    message = proto.new("Type", kind=_KINDS[kind.id], attributes=_attributes(field))
    types.append(message)
    if message.kind == Kind.DECIMAL:
        message.precision, message.scale = kind.precision, kind.scale
    elif message.kind == Kind.TIMESTAMP and kind.tz and has_instants:
        message.kind = Kind.TIMESTAMP_INSTANT
        # Spark cannot parse this type's name, but asks the attribute first.
        message.attributes.add(key=SPARK_TYPE_KEY, value=b"timestamp")
    elif kind == pa.timestamp("us") and instants.is_wall_clock(field):
        # Spark would take a TIMESTAMP for an instant.
        message.kind = Kind.LONG
        message.attributes.add(key=SPARK_TYPE_KEY, value=instants.WALL_CLOCK)
    elif message.kind == Kind.STRING and (marked := hive.char_type(field)):
        message.kind, message.maximum_length = Kind[marked[0].upper()], marked[1]
    elif message.kind == Kind.STRUCT:
        message.field_names.extend(member.name.encode() for member in kind)
    message.subtypes.extend(_add_type(f, types, has_instants) for f in storage.children(kind))
    return number


def _attributes(field: pa.Field) -> list[dict[str, bytes]]:
    """The field's metadata, less what is not text or could mislead another reader."""
    metadata = dict(field.metadata or {})
    if not (
        pa.types.is_integer(field.type) and re.match(b"interval", metadata.get(SPARK_TYPE_KEY, b""))
    ):
        metadata.pop(SPARK_TYPE_KEY, None)
    return [
        {"key": key, "value": value}
        for key, value in metadata.items()
        if key not in (*_NOTES, hive.CHAR_TYPE_KEY, instants.ZONE_KEY)
        and is_utf8(key)
        and is_utf8(value)
    ]

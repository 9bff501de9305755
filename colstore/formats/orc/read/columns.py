"""A file's columns in Arrow's types, worked out once for all the files that share a schema."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from colstore.errors import UnsupportedError
from colstore.formats import instants
from colstore.formats.orc import proto
from colstore.formats.orc.footer import Tail
from colstore.formats.orc.options import STRINGS_AS_BINARY
from colstore.formats.orc.proto import Kind, Message
from colstore.formats.orc.read.declared import as_declared
from colstore.formats.orc.schema import (
    CATEGORIES_NOTE,
    TIMESTAMPS,
    Column,
    attribute,
    noted_field,
    read_tree,
)
from colstore.formats.protocols import TABLE_NOTE_KEY, ReadOptions
from colstore.options import boolean, option
from colstore.types import storage
from colstore.types.timestamps import Timestamps

_ACID_FIELDS = ["operation", "originaltransaction", "bucket", "rowid", "currenttransaction", "row"]
_NANOSECOND_RANGE_MILLIS = 2**63 // 10**6
# A larger schema holds a dictionary's entries, which must not outlast their file.
_CACHED_SCHEMAS, _CACHED_SCHEMA_BYTES = 32, 1 << 20


class _Tree:
    """The footer's types."""

    def __init__(self, stored: Sequence[bytes], strings_as_binary: bool) -> None:
        self.types: list[Message] = [proto.parse("Type", each) for each in stored]
        self.root = read_tree(self.types, strings_as_binary)
        self.timestamps = [node for node in self.root.walk() if node.kind in TIMESTAMPS]


class _Typing(NamedTuple):
    """All else that decides the columns' types."""

    is_ours: bool
    has_decimal64: bool
    far_columns: tuple[int, ...]
    """Timestamps whose statistics reach outside the range of nanoseconds."""
    spark_zone: str | None
    timestamps: Timestamps
    plain_types: bool
    declared: bytes | None
    """The caller's schema, serialized."""


class FileColumns:
    """The top-level columns: `schema` as the caller sees them, `by_name` as they are decoded."""

    def __init__(self, tree: _Tree, typing: _Typing, declared: Sequence[pa.Field]) -> None:
        self.types, self.has_decimal64, self._typing = tree.types, typing.has_decimal64, typing
        # A file of anything but rows has one column.
        tops = tree.root.children if tree.root.kind == Kind.STRUCT else (tree.root,)
        if [top.field.name.lower() for top in tops] == _ACID_FIELDS and not typing.is_ours:
            raise UnsupportedError(
                "the file is part of a Hive ACID table, whose updates and deletes are in other "
                "files; copy the table to a non-transactional one in Hive first"
            )
        # Old Hive named its columns by position.
        self._declared = {f"_col{at}": field for at, field in enumerate(declared)}
        self._declared |= {field.name.lower(): field for field in declared}
        typed = [self._type_column(top) for top in tops]
        self.schema = pa.schema([field for field, _ in typed])
        storage.check_schema(self.schema)
        self.by_name: dict[str, Column] = {column.field.name: column for _, column in typed}
        self.plans: list[Any] = []
        """Those that `batching.plan_for` made last."""
        self._annotated: tuple[tuple[bytes, ...], pa.Schema] = (), self.schema
        self._entries: dict[int, pa.Array | None] = {}

    def schema_with(self, key: tuple[bytes, ...], metadata: dict[bytes, bytes]) -> pa.Schema:
        """The same object as last time, if the metadata's `key` is the same."""
        last_key, schema = self._annotated
        if key != last_key:
            schema = self.schema.with_metadata(metadata) if metadata else self.schema
            self._annotated = key, schema
        return schema

    def noted_entries(self, name: str) -> pa.Array | None:
        """Those of the dictionary that a column was written from."""
        from colstore.formats.orc import categories

        if (number := self.by_name[name].id) not in self._entries:
            note = attribute(self.types[number], CATEGORIES_NOTE)
            self._entries[number] = None if note is None else categories.read_note(note)
        return self._entries[number]

    def _type_column(self, column: Column) -> tuple[pa.Field, Column]:
        name = column.field.name
        # Another writer may have carried our note over to other values.
        noted = noted_field(column, self.types[column.id]) if self._typing.is_ours else None
        if noted is not None:
            column = column.with_field(storage.hive_field(noted))
        else:
            column = self._with_zone(self._with_units(column, name))
        zone = instants.zone_of(column.field)
        # Our own values always fit their types.
        if (noted is None or zone) and (declared := self._declared.get(name.lower())) is not None:
            retyped = as_declared(column, storage.plain_type(declared.type), zone)
            if retyped.field.type != column.field.type:
                return retyped.field, retyped
        if noted is None:
            return column.field, column
        return storage.plain_field(noted) if self._typing.plain_types else noted, column

    def _with_zone(self, column: Column) -> Column:
        zone = self._typing.spark_zone
        if zone is None or all(node.kind != Kind.TIMESTAMP for node in column.walk()):
            return column
        return column._replace(field=instants.with_zone(column.field, zone))

    def _with_units(self, column: Column, owner: str) -> Column:
        if column.children:
            return column.with_children([self._with_units(c, owner) for c in column.children])
        if column.kind not in TIMESTAMPS:
            return column
        is_far = column.id in self._typing.far_columns
        unit = self._typing.timestamps.unit_for(owner, "us" if is_far else "ns")
        return column._replace(
            field=column.field.with_type(pa.timestamp(unit, column.field.type.tz))
        )


_cached_tree = functools.lru_cache(_CACHED_SCHEMAS)(_Tree)
_cached_columns: dict[tuple[_Tree, _Typing], FileColumns] = {}


def read_columns(
    tail: Tail, options: ReadOptions, first_zone: Callable[[], str]
) -> tuple[FileColumns, pa.Schema, bytes | None]:
    """The file's columns, its schema and its table note. `first_zone` is its first stripe's."""
    is_cached = sum(map(len, tail.types_key + tail.metadata_key)) <= _CACHED_SCHEMA_BYTES
    as_binary = bool(option(options.properties, STRINGS_AS_BINARY, boolean, False))
    tree = (_cached_tree if is_cached else _Tree)(tail.types_key, as_binary)
    metadata = {item.key: item.value for item in tail.footer.metadata}
    table_note = metadata.pop(TABLE_NOTE_KEY, None)
    # To Spark a TIMESTAMP is an instant, and the stripes say in which zone it is shown.
    is_sparks = instants.SPARK_VERSION_KEY in metadata and tail.provenance.is_java
    has_zone = is_sparks and any(node.kind == Kind.TIMESTAMP for node in tree.timestamps)
    typing = _Typing(
        tail.provenance.is_ours,
        tail.has_decimal64,
        tuple([node.id for node in tree.timestamps if _is_far(tail.footer.statistics, node.id)]),
        (first_zone() or None) if has_zone else None,
        options.timestamps,
        options.plain_types,
        None if options.schema is None else options.schema.serialize().to_pybytes(),
    )
    if (columns := _cached_columns.get((tree, typing))) is None:
        columns = FileColumns(tree, typing, options.schema or ())
        if len(_cached_columns) >= _CACHED_SCHEMAS:
            _cached_columns.clear()
        if is_cached:
            columns = _cached_columns.setdefault((tree, typing), columns)
    return columns, columns.schema_with(tail.metadata_key, metadata), table_note


def _is_far(statistics: Sequence[Message], column: int) -> bool:
    if column >= len(statistics):
        return False
    known = statistics[column].timestamp_statistics
    bounds = known.minimum_utc, known.maximum_utc, known.minimum, known.maximum
    return bool(max(map(abs, bounds)) > _NANOSECOND_RANGE_MILLIS + 1)

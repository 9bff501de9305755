"""The write plan: all that follows from a schema and the options, made once for many files."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from colstore import limits
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import array_of, numbers_of
from colstore.codecs import Compression
from colstore.errors import SchemaError, UnsupportedError, suggestion
from colstore.formats import instants
from colstore.formats.orc import FORMAT, categories, proto
from colstore.formats.orc.options import Settings, read_settings
from colstore.formats.orc.proto import MAGIC, MOST_BLOOM_BYTES, TIMESTAMP_BASE, Calendar, Kind
from colstore.formats.orc.provenance import SOFTWARE, WRITER_ID
from colstore.formats.orc.schema import (
    CATEGORIES_NOTE,
    TIMESTAMPS,
    Column,
    add_notes,
    write_tree,
)
from colstore.formats.protocols import TABLE_NOTE_KEY, WriteOptions
from colstore.formats.write_plans import cached_plan
from colstore.types.categories import Categories
from colstore.types.schemas import serialized
from colstore.types.storage import is_utf8
from colstore.types.units import PER_SECOND
from colstore.types.zones import is_utc, to_instants, tzdata_name, utc_offsets
from colstore.version import VERSION

_UNITS = {per_second: unit for unit, per_second in PER_SECOND.items()}
# The kernels take these as they are, where a top-level column's stored type is string or binary.
_OTHER_STRINGS = (pa.large_string(), pa.string_view(), pa.large_binary(), pa.binary_view())


class ColumnType(NamedTuple):
    """What the kernels know of one column, at any depth. Its descendants follow it."""

    kind: Kind
    span: int
    """The number of columns in its subtree."""
    maximum_length: int
    precision: int
    scale: int
    per_second: int
    base: int
    """The instant that a timestamp's seconds count from."""
    is_shifted: bool
    """Whether its instants must go through `WritePlan.shift`."""
    has_bloom: bool


class WritePlan:
    def __init__(self, schema: pa.Schema, options: WriteOptions) -> None:
        name, level = options.compression.name, options.compression.level
        if name not in (known := FORMAT.codecs(options.compat)):
            raise UnsupportedError(
                f"ORC with compat={options.compat!r} has no codec {name!r}; use {', '.join(known)}"
            )
        self.schema, self.compat, self._time_zone = schema, options.compat, options.time_zone
        self._root, types = write_tree(schema, has_instants=options.compat != "legacy")
        self._columns = list(self._root.walk())
        self.settings = settings = read_settings(options.properties, len(types))
        self.compression = Compression("zlib" if name == "gzip" else name, level)
        self._blooms = _bloom_columns(self._root, [*options.bloom_filters, *settings.bloom_columns])
        self.bloom_shape = _bloom_shape(settings) if self._blooms else (0, 0)
        self._wall_zone = options.time_zone or "UTC"
        self.writer_zone = _writer_zone(self._columns, self._wall_zone)
        self.column_types = np.array(list(map(self._column_type, self._columns)), np.int64)
        tops = self._root.children
        self.firsts = np.array([column.id for column in tops], np.int64)
        pairs = list(zip(schema, tops, strict=True))
        self.held_schema = pa.schema(
            [given if given.type in _OTHER_STRINGS else column.field for given, column in pairs]
        )
        """That of the rows which the kernels take."""
        self.categorical = [
            at
            for at, (given, column) in enumerate(pairs)
            if pa.types.is_dictionary(given.type) and not column.children
        ]
        # Each top-level column's first leaf, as `Batches.leaf_sizes` counts them.
        leaves = np.cumsum([0, *(not column.children for column in self._columns)])
        self.first_leaves = leaves[self.firsts]
        note = {TABLE_NOTE_KEY: options.table_note} if options.table_note else {}
        self._footer = self._start_footer(types, {**(schema.metadata or {}), **note})

    def _column_type(self, column: Column) -> ColumnType:
        kind, base = column.field.type, TIMESTAMP_BASE
        if column.kind == Kind.TIMESTAMP and self.writer_zone != "UTC":
            base = int(to_instants(self.writer_zone, np.array([base]))[0])
        return ColumnType(
            column.kind,
            span=sum(1 for _ in column.walk()),
            maximum_length=column.maximum_length,
            precision=column.precision,
            scale=kind.scale if column.kind == Kind.DECIMAL else 0,
            per_second=PER_SECOND[kind.unit] if column.kind in TIMESTAMPS else 0,
            base=base,
            is_shifted=_shows_instants(column) and not is_utc(self._wall_zone),
            has_bloom=column.id in self._blooms,
        )

    def shift(self, per_second: int, given: Vector, out: Vector) -> None:
        """Fill `out` with the wall clocks of some instants, and then the ticks that store those."""
        shown, stored = np.split(out, 2)
        unit = _UNITS[per_second]
        values = array_of(given, pa.timestamp(unit, "UTC"))
        walls = instants.shifted(values, pa.timestamp(unit), self._wall_zone)
        shown[:] = stored[:] = numbers_of(walls)
        if self.writer_zone != "UTC":
            # Readers add the zone's offset, which before 1900 is Java's own.
            offsets = utc_offsets(self.writer_zone, given // per_second, java_util=True)
            stored[:] = shown - offsets * per_second

    def _start_footer(self, types: list[proto.Message], metadata: dict[bytes, bytes]) -> bytes:
        if not all(map(is_utf8, metadata)):
            raise UnsupportedError("ORC needs the keys of a schema's metadata to be UTF-8")
        footer = proto.new(
            "Footer",
            header_length=len(MAGIC),
            types=types,
            metadata=[{"key": key, "value": value} for key, value in metadata.items()],
            writer=None if self.compat == "legacy" else WRITER_ID,
            calendar=Calendar.PROLEPTIC_GREGORIAN,
            software_version=f"{SOFTWARE} {VERSION}".encode(),
        )
        return bytes(footer.SerializeToString())

    def footer(self, collected: Mapping[int, Categories]) -> bytes:
        """The footer's fields that do not depend on the stripes."""
        return self._noted_footer(collected) if collected else self._usual_footer

    @functools.cached_property
    def _usual_footer(self) -> bytes:
        return self._noted_footer({})

    def _noted_footer(self, collected: Mapping[int, Categories]) -> bytes:
        """Say what the columns are in Arrow's terms, given the categories of all their rows."""
        footer, fields = proto.parse("Footer", self._footer), list(self.schema)
        for at, column in enumerate(self._root.children):
            if at in collected:
                fields[at] = fields[at].with_type(collected[at].type)
                note = categories.write_note(collected[at].entries)
                footer.types[column.id].attributes.add(key=CATEGORIES_NOTE, value=note)
            if self._time_zone and any(map(_shows_instants, column.walk())):
                kind = instants.without_zones(fields[at].type)
                fields[at] = instants.with_zone(fields[at].with_type(kind), self._time_zone)
        add_notes(footer.types, fields)
        return bytes(footer.SerializeToString())


def plan_for(schema: pa.Schema, options: WriteOptions) -> WritePlan:
    try:
        stored = serialized(schema)
    except pa.ArrowException:  # It is nested more deeply than Arrow's IPC allows.
        return WritePlan(schema, options)
    key = (
        *(stored, options.compression, options.compat, tuple(options.properties.items())),
        *(tuple(options.bloom_filters), options.time_zone, options.table_note),
    )
    return cached_plan(key, WritePlan, schema, options)


def _bloom_shape(settings: Settings) -> tuple[int, int]:
    """A filter's bytes and its number of probes, as Java works them out."""
    if not settings.stride:
        raise UnsupportedError("bloom filters need the row index; leave its stride above 0")
    bits = int(-settings.stride * math.log(settings.bloom_fpp) / math.log(2) ** 2)
    bits += 64 - bits % 64
    limits.check("the size of a bloom filter", bits // 8, MOST_BLOOM_BYTES)
    return bits // 8, max(1, round(bits / settings.stride * math.log(2)))


def _shows_instants(column: Column) -> bool:
    return column.kind == Kind.TIMESTAMP and bool(column.field.type.tz)


def _writer_zone(columns: Sequence[Column], wall_zone: str) -> str:
    """Counting from the wall clock's own zone keeps each instant, even in a repeated hour.

    But only UTC has an instant for every wall clock that a column without a zone may hold.
    """
    plain = [column for column in columns if column.kind == Kind.TIMESTAMP]
    if not plain or not all(map(_shows_instants, plain)):
        return "UTC"
    return tzdata_name(wall_zone)


def _bloom_columns(root: Column, names: Sequence[str]) -> frozenset[int]:
    """The ids of the primitive columns at or under each name, such as "a" or "a.b"."""
    by_name: dict[str, Column] = {"*": root}
    level = [(column.field.name, column) for column in root.children if names]
    while level:
        by_name = dict(level) | by_name
        level = [(f"{name}.{c.field.name}", c) for name, column in level for c in column.children]
    by_name = {name.lower(): column for name, column in by_name.items()} | by_name
    ids = set()
    for name in names:
        if (column := by_name.get(name) or by_name.get(name.lower())) is None:
            raise SchemaError(f"no column {name!r} for a bloom filter; {suggestion(name, by_name)}")
        # A boolean's statistics already say which values it has.
        skipped = (Kind.BOOLEAN, Kind.STRUCT)
        ids |= {node.id for node in column.walk() if not node.children and node.kind not in skipped}
    return frozenset(ids)

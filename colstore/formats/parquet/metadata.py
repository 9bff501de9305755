"""What a footer says besides its row groups, made once for all the files that say the same.

There are two caches. Files of one table mostly have the same bytes here, and share a `Metadata`.
Those that differ only in their key-values, as pandas' do, still share their `Columns`.
"""

import binascii
import functools
import re
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa

from colstore.arrow import buffers
from colstore.errors import UnsupportedError, located
from colstore.formats.parquet import (
    arrow_schema,
    declared,
    schema,
    structs,
    thrift,
    times,
    variants,
)
from colstore.formats.protocols import WIDE_INTEGERS_KEY, ReadOptions
from colstore.types import storage
from colstore.types.schemas import is_same
from colstore.types.timestamps import Timestamps

ENCRYPTED = "the file is encrypted, and colstore does not read encrypted Parquet"

_SCHEMAS_KEPT = 16
_WRITER = re.compile(r"(\S+) version (\d{1,6})\.(\d{1,6})\.(\d{1,6})")
_EXTENSION_KEY = b"ARROW:extension:name"


class Provenance:
    """Which program wrote a file, and so which known faults it may have."""

    def __init__(self, created_by: str) -> None:
        self.created_by = created_by
        match = _WRITER.match(created_by[:200])
        self._writer = match[1] if match else created_by.partition(" ")[0]
        self._version = tuple(map(int, match.groups()[1:])) if match else ()
        self.is_colstore = self._writer.removeprefix("parquet-mr-") == "colstore"
        self.is_polars = created_by.startswith("Polars")
        self.miscounts_chunks = self.is_older("parquet-mr", 1, 2, 9)
        """PARQUET-816: a chunk's length may leave out its dictionary page's header."""
        self.carries_prefixes = self.is_older("parquet-mr", 1, 8, 0)
        """PARQUET-246: a DELTA_BYTE_ARRAY page may need the last value of the page before."""
        self.cuts_page_bounds = self._writer == "github.com/segmentio/parquet-go"
        """A page's maximum was cut to 16 bytes, and not rounded up."""

    def is_older(self, writer: str, *version: int) -> bool:
        """Whether `writer` wrote the file before `version`. An unnamed writer may have."""
        return self._writer in (writer, "") and self._version < version

    def is_older_arrow(self, *version: int) -> bool:
        """Whether Arrow's C++ wrote it before `version`. Its early files give no Arrow version."""
        is_older = self._writer == "parquet-cpp-arrow" and self._version < version
        return is_older or self._writer == "parquet-cpp"


class _SchemaKey:
    """A schema as a cache's key. Its own hash would make an object of every field."""

    def __init__(self, value: pa.Schema | None) -> None:
        self.value = value

    def __hash__(self) -> int:
        return -1 if self.value is None else len(self.value)

    def __eq__(self, other: Any) -> bool:
        if self.value is other.value or self.value is None or other.value is None:
            return self.value is other.value
        return is_same(self.value, other.value)


class _Options(NamedTuple):
    """What changes how columns are read, besides what the footer says of them."""

    declared: _SchemaKey
    plain_types: bool
    timestamps: Timestamps
    properties: tuple[tuple[str, str], ...]
    unordered: frozenset[str]
    """Ordered categories that a file stores with no dictionary page, and so with no order."""


class Columns:
    """A file's columns, in the types that a read gives them."""

    def __init__(
        self,
        stored: bytes,
        note: _SchemaKey,
        is_ours: bool,
        rules: times.TimeRules,
        options: _Options,
    ) -> None:
        with located("footer"):
            self.nodes = schema.parse(_elements(stored))
        self.named = {node.name: node for node in self.nodes}
        self.leaves = [leaf for node in self.nodes for leaf in node.leaves]
        self.rules = rules
        if options.declared.value is not None:
            declared.widen_leaves(self.nodes, options.declared.value)
        fields = arrow_schema.restore(self.nodes, note.value, is_ours, options.timestamps)
        if options.unordered:
            fields = pa.schema(
                storage.plain_field(f) if f.name in options.unordered else f for f in fields
            )
        if options.plain_types:
            fields = pa.schema(map(storage.plain_field, fields))
        if any(node.children for node in self.nodes):
            storage.check_schema(fields)
        fields = rules.with_zones(fields, self.nodes)
        if any(map(variants.holds_shredded, self.nodes)):
            fields = pa.schema(map(variants.unshredded_field, self.nodes, fields))
        self.fields = fields
        """The Arrow schema, less its metadata."""
        self.ordered = [
            node.leaves[0]
            for node, kind in zip(self.nodes, fields.types, strict=True)
            if not is_ours and isinstance(kind, pa.DictionaryType) and kind.ordered
        ]
        """Another writer's categories, whose order only their dictionary pages can tell."""
        self.plans: list[Any] = []
        """The latest decode plans, which `batching.plan_for` keeps here."""


class Metadata:
    def __init__(self, stored: bytes, others: bytes, has_checksums: bool, options: _Options):
        """`stored` and `others` are the two structs that `RowGroups.parse` gives."""
        with located("footer"):
            fields, _ = thrift.decode(structs.FILE_DETAILS, buffers.view(others))
            if "encryption_algorithm" in fields:
                raise UnsupportedError(ENCRYPTED)
            elements = _elements(stored)
        self.root_name: bytes = elements[0]["name"] if elements else b""
        self.version: int | None = fields.get("version")
        self.writer = Provenance(fields.get("created_by", b"").decode(errors="replace"))
        self.column_orders: list[thrift.Fields] = fields.get("column_orders", [])
        pairs = {p["key"]: p.get("value", b"") for p in fields.get("key_value_metadata", ())}
        self.key_values: dict[bytes, bytes] = pairs
        self.names_extensions = False
        with suppress(ValueError):
            message = binascii.a2b_base64(pairs.get(arrow_schema.NOTE_KEY, b""))
            self.names_extensions = _EXTENSION_KEY in message
        note = storage.decode_unchecked(pairs.get(arrow_schema.NOTE_KEY, b""))
        self.columns = _cached_columns(
            stored,
            _SchemaKey(None if note is None else note.remove_metadata()),
            has_checksums or self.writer.is_colstore,
            times.time_rules(pairs, self.root_name, dict(options.properties), options.timestamps),
            options,
        )
        self.schema = self.columns.fields
        if note is None and self.writer.is_polars:
            self.schema = pa.schema(map(_with_wide_integers, self.columns.nodes, self.schema))
        if metadata := arrow_schema.metadata_of(note, pairs):
            self.schema = self.schema.with_metadata(metadata)


def _with_wide_integers(node: schema.Node, field: pa.Field) -> pa.Field:
    """Polars has no binary of a fixed size, and Arrow cannot parse a note that has an Int128."""
    if all(leaf.type != pa.binary(16) for leaf in node.leaves):
        return field
    return field.with_metadata({**(field.metadata or {}), WIDE_INTEGERS_KEY: b"true"})


_cached_columns = functools.lru_cache(_SCHEMAS_KEPT)(Columns)
_cached_metadata = functools.lru_cache(_SCHEMAS_KEPT)(Metadata)


@functools.lru_cache(1)
def _elements(stored: bytes) -> list[thrift.Fields]:
    return list(thrift.decode(structs.FILE_SCHEMA, buffers.view(stored))[0]["schema"])


def load(
    stored: bytes,
    others: bytes,
    has_checksums: bool,
    options: ReadOptions,
    unordered: frozenset[str] = frozenset(),
) -> Metadata:
    properties = tuple(options.properties.items())
    key = _Options(
        _SchemaKey(options.schema), options.plain_types, options.timestamps, properties, unordered
    )
    found = _cached_metadata(stored, others, has_checksums, key)
    # What an extension type's name means changes when a program registers it.
    return Metadata(stored, others, has_checksums, key) if found.names_extensions else found

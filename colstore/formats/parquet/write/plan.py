"""What a Parquet writer works out from a schema and its options, once for all their files."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import pyarrow as pa
from pyarrow import types

from colstore.codecs import Compression
from colstore.errors import SchemaError, located, suggestion
from colstore.formats.parquet import (
    arrow_schema,
    bloom,
    compression,
    forms,
    leaves,
    structs,
    thrift,
    times,
)
from colstore.formats.parquet import schema as parquet_schema
from colstore.formats.parquet.leaves import LeafPlan
from colstore.formats.parquet.options import Settings
from colstore.formats.parquet.schema import Node
from colstore.formats.parquet.thrift import Fields, ListOf
from colstore.formats.protocols import TABLE_NOTE_KEY, WriteOptions
from colstore.formats.write_plans import cached_plan
from colstore.kernels.parquet_writer.chunks import Leaves
from colstore.types import storage
from colstore.types.conversion import convert_column
from colstore.types.schemas import serialized
from colstore.version import VERSION

BY_SAMPLE = -1
"""In place of an encoding: the kernels choose one."""
_VERSION = f" version {VERSION} (build {VERSION})"
_FAST_ZSTD = Compression("zstd", 1)
_TYPE_ORDER = thrift.encode(structs.COLUMN_ORDER, {"TYPE_ORDER": {}})
_STRING_LAYOUTS = {
    pa.string(): (pa.large_string(), pa.string_view()),
    pa.binary(): (pa.large_binary(), pa.binary_view()),
}
_STRING_IDS = {kind.id for plain, others in _STRING_LAYOUTS.items() for kind in (plain, *others)}


@dataclass(frozen=True)
class _Column:
    """How a top-level column is stored."""

    elements: list[Fields]
    node: Node
    kernel_type: pa.DataType
    leaves: list[LeafPlan]


class Plan:
    def __init__(self, schema: pa.Schema, settings: Settings, options: WriteOptions) -> None:
        storage.check_schema(schema)
        fields, self._names = list(schema), schema.names
        # Wide tables have few types, so only one column of each kind is worked out in full.
        models: dict[Hashable, int] = {}
        model_of = [models.setdefault(_likeness(f, options), n) for n, f in enumerate(fields)]
        sample = pa.schema([fields[number] for number in models.values()])
        planned = dict(zip(models.values(), _plan_columns(sample, settings, options), strict=True))
        nodes = [column.node for column in planned.values()]
        self._columns = [planned[model] for model in model_of]

        elements: list[Fields] = [{"name": b"schema", "num_children": len(fields)}]
        plans: list[LeafPlan] = []
        self.leaf_owners: list[str] = []
        """The name of each leaf's column."""
        for name, column in zip(self._names, self._columns, strict=True):
            is_model = name == column.node.name
            elements += (
                column.elements if is_model else [column.elements[0] | {"name": name.encode()}]
            )
            plans += column.leaves if is_model else [{**column.leaves[0], **leaves.path_of([name])}]
            self.leaf_owners += [name] * len(column.leaves)
        self.leaf_plans = plans
        self.leaves, self.kernel_options = Leaves(plans), _kernel_options(settings)
        self.unchecked_times = times.unchecked_columns(sample, nodes, options)
        self.sorting_columns = self._sorting_columns(options.sorted_by)

        self._kernel_schema = schema
        if sample.types != [column.kernel_type for column in planned.values()]:
            taken = (column.kernel_type for column in self._columns)
            self._kernel_schema = pa.schema(map(pa.Field.with_type, fields, taken))
        self.has_categories = any(map(types.is_dictionary, sample.types))
        self._table_note, self._stored_like = options.table_note, options.stored_like
        self._needs_note = arrow_schema.needs_note(nodes, sample, options.stored_like)
        self.footer: Fields = {
            "version": 1,
            "schema": thrift.encode(ListOf(structs.SCHEMA_ELEMENT), elements),
            "key_value_metadata": self.key_values(schema),
            "created_by": (times.writer_name(sample, nodes) + _VERSION).encode(),
            "column_orders": thrift.encode(
                ListOf(structs.COLUMN_ORDER), [_TYPE_ORDER] * len(plans)
            ),
        }
        """The fields that do not depend on the rows."""

    def key_values(self, schema: pa.Schema) -> list[Fields]:
        noted = forms.with_noted_units(schema, self._stored_like)
        pairs = arrow_schema.key_values(noted, self._needs_note)
        if self._table_note is not None:
            pairs[TABLE_NOTE_KEY] = self._table_note
        # Without this, Hive 3.1.3 and later take dates before 1582 as Julian.
        pairs[b"writer.date.proleptic"] = b"true"
        return [{"key": key, "value": value} for key, value in pairs.items()]

    def _sorting_columns(self, keys: Sequence[tuple[str, bool]]) -> list[Fields] | None:
        """The keys, up to the first that is not a primitive column of this file."""
        found = []
        for name, descending in keys:
            if name not in self._names or self._columns[self._names.index(name)].node.children:
                break
            number = self.leaf_owners.index(name)
            found.append(
                {"column_idx": number, "descending": descending, "nulls_first": not descending}
            )
        return found or None

    def converted(self, table: pa.Table) -> pa.Table:
        """The rows in types that the kernels take. Mostly they are already."""
        if table.schema.equals(self._kernel_schema):
            return table
        columns, fields = table.columns, list(self._kernel_schema)
        for number, (column, wanted) in enumerate(zip(columns, fields, strict=True)):
            if column.type != wanted.type:
                with located(f"column {wanted.name!r}"):
                    columns[number] = _converted(column, self._columns[number])
                fields[number] = wanted.with_type(columns[number].type)
        return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _converted(values: pa.ChunkedArray, column: _Column) -> pa.ChunkedArray:
    try:
        return convert_column(values, column.kernel_type)
    except SchemaError:  # Only a dictionary entry that some row uses has to fit.
        return convert_column(values, column.node.stored.type)


def _kernel_options(settings: Settings) -> dict[str, object]:
    """The fields of the struct `Options` in kernels/parquet_writer/records.pxd."""
    codec = settings.compression
    is_default_zstd = codec.name == "zstd" and codec.level is None
    return {
        **vars(settings),
        "codec": compression.compressor(codec),
        "fast_codec": compression.compressor(_FAST_ZSTD if is_default_zstd else codec),
        "codec_number": compression.WRITTEN[codec.name],
        "is_compressed": codec.name != "none",
        "codes_entropy": codec.name in ("zstd", "gzip", "brotli"),
        "is_legacy": settings.compat == "legacy",
        "is_latest": settings.compat == "latest",
        "encoding": BY_SAMPLE,
        "is_aligned": False,
        "by_frequency": False,
    }


def _likeness(column: pa.Field, options: WriteOptions) -> Hashable:
    """Equal for columns that are stored alike but for their names."""
    kind = column.type
    is_flat = types.is_primitive(kind) or kind.id in _STRING_IDS
    if not is_flat or options.bloom_filters or column.metadata or types.is_timestamp(kind):
        return str(column.name)
    return kind, column.nullable


def _plan_columns(schema: pa.Schema, settings: Settings, options: WriteOptions) -> list[_Column]:
    def nanoseconds(column: int, kind: pa.TimestampType) -> str:
        return times.nanosecond_form(schema.field(column), kind, options)

    is_legacy = settings.compat == "legacy"
    elements = arrow_schema.to_elements(schema, is_legacy, nanoseconds, options.stored_like)
    root = {"name": b"schema", "num_children": len(schema)}
    nodes = parquet_schema.parse([root, *(element for some in elements for element in some)])
    for node, column in zip(nodes, schema, strict=True):
        arrow_schema.adopt(node, column)
    with_bloom = _bloom_leaves(nodes, options.bloom_filters)
    planned = []
    for some, node, kind in zip(elements, nodes, schema.types, strict=True):
        categories = _category_leaves(kind, node)
        plans = [
            leaves.plan_of(leaf, leaf.number in categories, leaf.number in with_bloom)
            for leaf in node.leaves
        ]
        planned.append(_Column(some, node, _kernel_type(kind, node, settings), plans))
    return planned


def _kernel_type(kind: pa.DataType, node: Node, settings: Settings) -> pa.DataType:
    """The type nearest to `kind` from which the kernels can make the node's values."""
    stored = node.stored.type
    if kind == stored or types.is_duration(kind):
        return kind
    if isinstance(kind, pa.BaseExtensionType):
        inner = _kernel_type(kind.storage_type, node, settings)
        return kind if inner == kind.storage_type else inner
    if types.is_dictionary(kind):
        # Parquet has no dictionary of booleans, or of nested values.
        keeps = (kind.ordered or settings.use_dictionary) and not types.is_boolean(stored)
        if node.children or not keeps:
            return stored
        is_as_stored = kind.value_type in _STRING_LAYOUTS.get(stored, ())
        return kind if is_as_stored else pa.dictionary(kind.index_type, stored, kind.ordered)
    if not node.children or types.is_run_end_encoded(kind):
        return kind if not node.children and kind in _STRING_LAYOUTS.get(stored, ()) else stored
    members = [
        member.with_type(_kernel_type(member.type, child, settings))
        for member, child in zip(storage.children(kind), node.children, strict=True)
    ]
    is_view = types.is_list_view(kind) or types.is_large_list_view(kind)
    return pa.large_list(members[0]) if is_view else storage.with_children(kind, members)


def _category_leaves(kind: pa.DataType, node: Node) -> set[int]:
    """The leaves in or under a dictionary type."""
    if types.is_dictionary(kind):
        return {leaf.number for leaf in node.leaves}
    if isinstance(kind, pa.BaseExtensionType):
        return _category_leaves(kind.storage_type, node)
    if types.is_run_end_encoded(kind):
        return _category_leaves(kind.value_type, node)
    members = zip(storage.children(kind), node.children, strict=True)
    return set().union(*(_category_leaves(member.type, child) for member, child in members))


def _bloom_leaves(nodes: Sequence[Node], names: Sequence[str]) -> set[int]:
    """A name is a column or a dotted path, and stands for every leaf under it."""
    found: set[int] = set()
    for name in names:
        below = [
            leaf for node in nodes for leaf in node.leaves if f"{leaf.name}.".startswith(f"{name}.")
        ]
        if not below:
            known = suggestion(name, (node.name for node in nodes))
            raise SchemaError(f"there is no column {name!r} to give a bloom filter; {known}")
        found.update(leaf.number for leaf in below if bloom.has_keys(leaf))
    return found


def plan_for(schema: pa.Schema, settings: Settings, options: WriteOptions) -> Plan:
    like = options.stored_like and tuple(options.stored_like.forms.items())
    key = (
        *(serialized(schema), settings, like, tuple(options.has_nanoseconds.items())),
        *(tuple(options.bloom_filters), tuple(options.sorted_by), options.table_note),
        settings.compression.address,  # A plug-in may have replaced the codec since.
    )
    return cached_plan(key, Plan, schema, settings, options)

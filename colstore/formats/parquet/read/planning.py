"""Making a decode plan, once for a schema and a request: what the kernels are to build."""

import functools
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore import limits
from colstore.arrow.buffers import Vector
from colstore.errors import CorruptFileError, SchemaError
from colstore.formats.parquet import structs, variants
from colstore.formats.parquet.metadata import Columns
from colstore.formats.parquet.schema import Leaf, Levels, Node
from colstore.formats.parquet.structs import Encoding, Type
from colstore.formats.protocols import ReadRequest
from colstore.kernels.common.array_builder import Layout
from colstore.kernels.common.batch_builder import BatchBuilder, Parent
from colstore.kernels.parquet.chunk_reader import ChunkReader
from colstore.kernels.parquet.plan import Conversion, Plan
from colstore.types import storage
from colstore.types.units import PER_SECOND, SECONDS_PER_DAY

_SCHEMAS_KEPT = 8
_ANY_TYPE = (Encoding.PLAIN, Encoding.PLAIN_DICTIONARY, Encoding.RLE_DICTIONARY)
_DELTA_STRINGS = (Encoding.DELTA_LENGTH_BYTE_ARRAY, Encoding.DELTA_BYTE_ARRAY)
_OTHER_ENCODINGS = {
    Type.BOOLEAN: (Encoding.RLE,),
    Type.INT32: (Encoding.DELTA_BINARY_PACKED, Encoding.BYTE_STREAM_SPLIT),
    Type.INT64: (Encoding.DELTA_BINARY_PACKED, Encoding.BYTE_STREAM_SPLIT),
    Type.INT96: (),
    Type.FLOAT: (Encoding.BYTE_STREAM_SPLIT, Encoding.ALP),
    Type.DOUBLE: (Encoding.BYTE_STREAM_SPLIT, Encoding.ALP),
    Type.BYTE_ARRAY: _DELTA_STRINGS,
    Type.FIXED_LEN_BYTE_ARRAY: (*_DELTA_STRINGS, Encoding.BYTE_STREAM_SPLIT),
}
# The types that have no fixed number of bytes, and the bytes of a value while it is being built.
_LAYOUTS = {
    pa.null().id: (Layout.NULLS, 1),
    pa.bool_().id: (Layout.BOOLEANS, 1),
    pa.string().id: (Layout.STRINGS, 0),
    pa.binary().id: (Layout.STRINGS, 0),
    pa.large_string().id: (Layout.LARGE_STRINGS, 0),
    pa.large_binary().id: (Layout.LARGE_STRINGS, 0),
    pa.string_view().id: (Layout.VIEWS, 0),
    pa.binary_view().id: (Layout.VIEWS, 0),
}
_LARGE = {pa.string().id: pa.large_string(), pa.binary().id: pa.large_binary()}


class Decoding(NamedTuple):
    """How a leaf's values are decoded, in the order in which `Plan.add_leaf` takes it."""

    layout: Layout
    arrow_width: int
    physical: Type
    width: int
    encodings: int
    is_text: bool
    conversion: Conversion
    least: int
    most: int


@functools.lru_cache(256)
def _decoding(physical: Type, width: int, kind: pa.DataType, unsigned_bits: int) -> Decoding:
    """An INT96 is left as it is stored, for `times` to convert."""
    layout, arrow_width = _LAYOUTS.get(kind.id) or (Layout.FIXED, kind.byte_width)
    encodings = sum(1 << encoding for encoding in _ANY_TYPE + _OTHER_ENCODINGS[physical])
    is_text = kind in (pa.string(), pa.large_string(), pa.string_view())
    conversion, least, most = Conversion.AS_STORED, 0, 0
    if types.is_decimal(kind) and physical in (Type.INT32, Type.INT64):
        if types.is_decimal256(kind):
            raise CorruptFileError(f"{physical.name} cannot hold the type {kind}")
        most = min(10**kind.precision, 2**63) - 1
        conversion, least = Conversion.INTEGER, -most
    elif types.is_decimal(kind):
        conversion, most = Conversion.BIG_ENDIAN, 10**kind.precision - 1
    elif unsigned_bits:
        most = (1 << kind.bit_width) - 1
        conversion, least = Conversion.INTEGER, -(1 << unsigned_bits - 1)
    elif types.is_integer(kind) and arrow_width < width:
        most = (1 << kind.bit_width - 1) - 1
        conversion, least = Conversion.INTEGER, -most - 1
    elif types.is_time(kind):
        conversion, most = Conversion.INTEGER, SECONDS_PER_DAY * PER_SECOND[kind.unit] - 1
    elif physical == Type.INT96:
        arrow_width = width
    return Decoding(
        layout, arrow_width, physical, width, encodings, is_text, conversion, least, most
    )


class DecodePlan:
    """The arrays that a request's columns are made of, numbered depth first."""

    def __init__(
        self, columns: Columns, request: ReadRequest, dense: frozenset[int] = frozenset()
    ) -> None:
        """`dense` are the arrays that could have stayed dictionary-encoded, but did not."""
        self.fields, self.encoded = request.fields, request.encoded
        self.rules = columns.rules
        self.kernel = Plan(structs.PAGE.plan, structs.LOCATION.plan)
        self.leaves: list[Leaf] = []
        self.encodable: list[int] = []
        """The arrays that stay dictionary-encoded if all their pages are."""
        self.retimed: list[tuple[int, Leaf]] = []
        """The arrays whose values `times` must convert."""
        self.flat: list[tuple[int, int, int]] = []
        """For `BatchBuilder.share_block`."""
        self.may_join = True
        """Whether row groups may share a batch, which then unites their dictionaries."""
        self.columns, self._dense = columns, dense
        self._parents: list[int] = []
        self._other_schemas: dict[frozenset[int], pa.Schema] = {}
        wanted = self.fields.types
        built = list(map(self._add_column, self.fields.names, wanted))
        self.parents = np.array(self._parents, np.int64)
        self.schema = self.fields
        """Of the arrays as they are built."""
        if built != wanted:
            self.schema = pa.schema(
                map(pa.Field.with_type, self.fields, built), self.fields.metadata
            )

    def schema_of(self, batch: BatchBuilder) -> pa.Schema:
        dense = frozenset(array for array in self.encodable if not batch.is_encoded(array))
        if not dense:
            return self.schema
        if (schema := self._other_schemas.get(dense)) is None:
            request = ReadRequest(self.fields, encoded=self.encoded)
            schema = DecodePlan(self.columns, request, dense).schema
            self._other_schemas = dict(
                [*self._other_schemas.items(), (dense, schema)][-_SCHEMAS_KEPT:]
            )
        return schema

    def column_of(self, array: int) -> str:
        """The name of the top-level column that an array is part of."""
        return str(self.fields.names[self._parents[: array + 1].count(Parent.TOP_LEVEL) - 1])

    def _add_column(self, name: str, wanted: pa.DataType) -> pa.DataType:
        if (node := self.columns.named.get(name)) is None:
            raise SchemaError(f"the file has no column {name!r}")
        if name in self.encoded and node.shape == "leaf" and wanted == node.leaves[0].type:
            wanted = pa.dictionary(pa.int32(), wanted)
        return self._add(node, wanted, Parent.TOP_LEVEL)

    def _add(
        self, node: Node, wanted: pa.DataType, parent: int, is_key: bool = False
    ) -> pa.DataType:
        """Add a node's arrays, and return the type nearest to `wanted` that they can have."""
        if node.shape == "leaf":
            return self._add_leaf(node.leaves[0], wanted, parent, node.nullable, is_key)
        if variants.is_shredded(node):  # `variants.rebuilt` makes what is wanted from all of it.
            wanted = node.stored.type
        if not types.is_nested(wanted) or isinstance(wanted, pa.BaseExtensionType):
            wanted = storage.plain_type(wanted)
        members = storage.children(wanted)
        layout = Layout.STRUCT if node.shape == "struct" else Layout.LIST
        own = self._add_group(layout, node.levels, parent, node.nullable, is_key)
        if node.shape == "struct":
            return self._add_members(node, members, own)
        if node.shape == "list":
            [element] = members
            return pa.list_(element.with_type(self._add(node.children[0], element.type, own)))
        entries = self._add_group(Layout.STRUCT, node.levels.inside(), own, False, False)
        built = [
            member.with_type(self._add(child, member.type, entries, child is node.children[0]))
            for child, member in zip(node.children, members, strict=True)
        ]
        return storage.with_children(wanted, built)

    def _add_members(self, struct: Node, members: list[pa.Field], own: int) -> pa.DataType:
        named = {child.name: child for child in struct.children}
        if missing := [member.name for member in members if member.name not in named]:
            raise SchemaError(f"the struct {struct.name!r} has no field {missing[0]!r}")
        if not members:  # It still needs one leaf's levels, to tell which of its rows are NULL.
            self._add_leaf(struct.leaves[0], struct.leaves[0].type, Parent.NO_PARENT, True, False)
        return pa.struct([f.with_type(self._add(named[f.name], f.type, own)) for f in members])

    def _add_group(
        self, layout: Layout, levels: Levels, parent: int, nullable: bool, is_key: bool
    ) -> int:
        self.kernel.add_group(layout, levels, nullable, is_key)
        self._parents.append(parent)
        return len(self._parents) - 1

    def _add_leaf(
        self, leaf: Leaf, wanted: pa.DataType, parent: int, nullable: bool, is_key: bool
    ) -> pa.DataType:
        own, kind = len(self._parents), leaf.type
        is_dictionary = isinstance(wanted, pa.DictionaryType)
        values = wanted.value_type if is_dictionary else wanted
        if values != kind and (values == _LARGE.get(kind.id) or storage.is_view_of(wanted, kind)):
            kind = values
        decoding = _decoding(leaf.physical, leaf.width, kind, leaf.unsigned_bits)
        is_int96 = leaf.physical == Type.INT96 and decoding.layout == Layout.FIXED
        is_retimed = is_int96 or self.rules.rebases(leaf)
        has_entries = decoding.layout not in (Layout.NULLS, Layout.BOOLEANS)
        is_encodable = is_dictionary and has_entries and not is_retimed
        self.kernel.add_leaf(leaf.number, leaf.levels, nullable, is_key, is_encodable, decoding)
        self.leaves.append(leaf)
        self._parents.append(parent)
        if is_retimed:
            self.retimed.append((own, leaf))
        if not is_encodable:
            if parent == Parent.TOP_LEVEL:
                self.flat.append((own, decoding.layout, decoding.arrow_width))
            return kind
        self._parents.append(Parent.NO_PARENT)
        self.encodable.append(own)
        is_simple = parent == Parent.TOP_LEVEL and not decoding.arrow_width and not wanted.ordered
        self.may_join &= is_simple
        return kind if own in self._dense else pa.dictionary(pa.int32(), kind, wanted.ordered)


def decode_plain(leaf: Leaf, data: Vector, count: int) -> pa.Array:
    """Padded PLAIN values, as they are stored: no calendar is changed."""
    plan = Plan(structs.PAGE.plan, structs.LOCATION.plan)
    decoding = _decoding(leaf.physical, leaf.width, leaf.type, leaf.unsigned_bits)
    plan.add_leaf(leaf.number, (0, 0, 0), False, False, False, decoding)
    memory = limits.usable_memory()
    batch = BatchBuilder(np.array([Parent.TOP_LEVEL], np.int64), memory)
    ChunkReader(plan, 0, 1, False, memory).read_plain(data, count, batch)
    return batch.export(pa.schema([pa.field("", leaf.type)]), count).column(0)

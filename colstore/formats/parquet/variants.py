"""Shredded VARIANT columns read as unshredded ones, so that files shredded differently agree."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow import buffers
from colstore.arrow.vectors import from_buffers, validity
from colstore.errors import CorruptFileError
from colstore.formats.parquet import annotations
from colstore.formats.parquet.schema import Leaf, Node
from colstore.formats.parquet.structs import Type
from colstore.kernels.common.batch_builder import BatchBuilder, Parent
from colstore.kernels.common.batches import Batches
from colstore.kernels.parquet import unshredding
from colstore.types import storage, variants
from colstore.types.variants import Basic, Primitive

_PRIMITIVES = {
    pa.bool_(): Primitive.TRUE,
    pa.int8(): Primitive.INT8,
    pa.int16(): Primitive.INT16,
    pa.int32(): Primitive.INT32,
    pa.int64(): Primitive.INT64,
    pa.float32(): Primitive.FLOAT,
    pa.float64(): Primitive.DOUBLE,
    pa.date32(): Primitive.DATE,
    pa.time64("us"): Primitive.TIME,
    pa.timestamp("us", "UTC"): Primitive.INSTANT_MICROS,
    pa.timestamp("ns", "UTC"): Primitive.INSTANT_NANOS,
    pa.timestamp("us"): Primitive.WALL_CLOCK_MICROS,
    pa.timestamp("ns"): Primitive.WALL_CLOCK_NANOS,
    pa.binary(): Primitive.BINARY,
    pa.string(): Primitive.STRING,
    pa.uuid(): Primitive.UUID,
}
_DECIMALS = {Type.INT32: (Primitive.DECIMAL4, 4), Type.INT64: (Primitive.DECIMAL8, 8)}


def is_shredded(node: Node) -> bool:
    if node.annotation is None or not node.annotation.startswith(variants.ANNOTATION):
        return False
    names = {child.name for child in node.children}
    return node.shape == "struct" and {"metadata", "typed_value"} <= names


def holds_shredded(node: Node) -> bool:
    return bool(node.children) and (is_shredded(node) or any(map(holds_shredded, node.children)))


def unshredded_field(node: Node, field: pa.Field) -> pa.Field:
    """The field as it reads, with each shredded VARIANT in it a struct of two binaries."""
    if is_shredded(node):
        assert node.annotation is not None
        annotation = annotations.with_members(node.annotation, variants.STORAGE.num_fields)
        metadata = {**(field.metadata or {}), annotations.KEY: annotation}
        return field.with_type(variants.STORAGE).with_metadata(metadata)
    if not holds_shredded(node):
        return field
    kind = storage.plain_type(field.type)
    members = list(map(unshredded_field, node.children, storage.children(kind)))
    return field.with_type(storage.with_children(kind, members))


def rebuilt(node: Node, array: pa.Array, wanted: pa.DataType, limit: int) -> pa.Array:
    """A newly decoded array, with its shredded values rebuilt and only their `wanted` members."""
    if not holds_shredded(node) or wanted == node.stored.type:
        return array
    kind, members = array.type, storage.children(storage.plain_type(wanted))
    if is_shredded(node):
        whole = {"metadata": array.field("metadata"), "value": _values(node, array, limit)}
        arrays = [whole[member.name] for member in members]
        return from_buffers(pa.struct(members), len(array), validity(array), children=arrays)
    nodes, inner = node.children, array if node.shape == "struct" else array.values
    if node.shape == "struct":
        named = {child.name: child for child in nodes}
        nodes = [named[member.name] for member in members]
    arrays = [inner] if node.shape == "list" else [inner.field(n) for n in range(len(members))]
    arrays = [
        rebuilt(child, each, member.type, limit)
        for child, each, member in zip(nodes, arrays, members, strict=True)
    ]
    fields = [
        f.with_type(each.type) for f, each in zip(storage.children(kind), arrays, strict=True)
    ]
    kind = storage.with_children(kind, fields)
    if node.shape == "map":
        arrays = [from_buffers(kind.field(0).type, len(inner), None, children=arrays)]
    return from_buffers(kind, len(array), *array.buffers()[: kind.num_buffers], children=arrays)


def _values(node: Node, array: pa.Array, limit: int) -> pa.Array:
    """Each row's whole value, in the binary encoding."""
    metadata = _member(node, "metadata", pa.binary())
    names = sorted(set(_field_names(node)))
    shapes = _shapes(node, {name: number for number, name in enumerate(names)})
    batch = BatchBuilder(np.array([Parent.TOP_LEVEL], np.int64), limit)
    if len(array):
        ends = np.array([0, *accumulate(map(len, names))], np.int32)
        table, text = Batches(pa.table([array], [node.name])), buffers.view(b"".join(names))
        unshredding.rebuild(table, metadata, np.array(shapes, np.int64), text, ends, batch)
        return batch.export(pa.schema([pa.field("", pa.binary())]), len(array)).column(0)
    return pa.nulls(0, pa.binary())


class _Shape(NamedTuple):
    """How one value is shredded. Members are numbers in their struct, or -1 if it lacks them."""

    value: int
    typed: int
    basic_type: int = Basic.PRIMITIVE
    type_id: int = 0
    stride: int = 0
    """The bytes of a primitive in Arrow."""
    width: int = 0
    """How many of those it takes in a VARIANT; 0 for a boolean or a string."""
    scale: int = -1
    first: int = 0
    """Where the shapes of an array's element, or of an object's fields in order of name, start."""
    count_of_fields: int = 0
    member: int = 0
    """As an object's field: its number in the object's `typed_value`."""
    name: int = 0
    """Likewise: its name's place among all the shredded names."""


def _member(group: Node, name: str, kind: pa.DataType | None = None) -> int:
    """The number of a group's member, or -1. It must have the type `kind`, if that is given."""
    number = next((n for n, child in enumerate(group.children) if child.name == name), -1)
    is_other = number >= 0 and kind is not None and group.children[number].stored.type != kind
    if is_other or group.shape != "struct":
        raise CorruptFileError(f"{group.name!r} is not laid out as a shredded VARIANT must be")
    return number


def _field_names(node: Node) -> list[bytes]:
    """Those of every struct's members in it, which take in the shredded fields."""
    own = [child.name.encode() for child in node.children]
    return own + [name for child in node.children for name in _field_names(child)]


def _shapes(root: Node, names: dict[bytes, int]) -> list[_Shape]:
    """Breadth first, so that an object's fields are side by side."""
    shapes, groups = [], [(root, 0)]
    for group, member in groups:
        shape = _Shape(_member(group, "value", pa.binary()), _member(group, "typed_value"))
        shape = shape._replace(member=member, name=names.get(group.name.encode(), 0))
        typed = group.children[shape.typed] if shape.typed >= 0 else None
        if typed is not None and typed.shape in ("struct", "list"):
            basic_type = Basic.OBJECT if typed.shape == "struct" else Basic.ARRAY
            shape = shape._replace(
                basic_type=basic_type, first=len(groups), count_of_fields=len(typed.children)
            )
            numbered = [(child, number) for number, child in enumerate(typed.children)]
            groups += sorted(numbered, key=lambda pair: pair[0].name.encode())
        elif typed is not None:
            shape = _with_primitive(shape, typed.leaves[0], typed.natural().type)
        shapes.append(shape)
    return shapes


def _with_primitive(shape: _Shape, leaf: Leaf, kind: pa.DataType) -> _Shape:
    if types.is_decimal128(kind):
        type_id, width = _DECIMALS.get(leaf.physical, (Primitive.DECIMAL16, kind.byte_width))
        return shape._replace(
            type_id=type_id, stride=kind.byte_width, width=width, scale=kind.scale
        )
    if kind not in _PRIMITIVES:
        raise CorruptFileError(f"a VARIANT cannot be shredded as {kind}, as {leaf.name!r} is")
    has_width = kind not in (pa.bool_(), pa.string(), pa.binary())
    width = leaf.type.byte_width if has_width else 0
    return shape._replace(type_id=_PRIMITIVES[kind], stride=width, width=width)

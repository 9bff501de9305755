"""A file's schema elements as a tree of structs, lists, maps and leaves, with their levels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import pyarrow as pa
from pyarrow import types

from colstore import limits
from colstore.errors import CorruptFileError
from colstore.formats.parquet import annotations, logical
from colstore.formats.parquet.structs import Converted, Repetition, Type
from colstore.formats.parquet.thrift import Fields
from colstore.types.storage import numbered_names

FIELD_ID_KEY = b"PARQUET:field_id"
_WIDTHS = {Type.BOOLEAN: 0, Type.INT32: 4, Type.INT64: 8, Type.INT96: 12, Type.FLOAT: 4}
_WIDTHS |= {Type.DOUBLE: 8, Type.BYTE_ARRAY: 0}
_TYPES = {kind.value: kind for kind in Type}


class Levels(NamedTuple):
    """Where a node lies. For a leaf, `depth` and `present` are its greatest levels."""

    depth: int
    """The lists around it."""
    exists: int
    """The least definition level at which its array has a slot."""
    present: int
    """The least definition level at which that slot is not null."""

    def inside(self) -> "Levels":
        """The levels of a required element of the list that lies here."""
        return Levels(self.depth + 1, self.present + 1, self.present + 1)


@dataclass
class Leaf:
    """A primitive column, of which each row group has one chunk."""

    number: int
    path: tuple[str, ...]
    levels: Levels
    physical: Type
    width: int
    """The bytes of a physical value; 0 for booleans and byte arrays."""
    type: pa.DataType
    """The plain Arrow type that its values are decoded to."""
    extension: pa.DataType | None
    is_ordered: bool
    """Whether the specification gives its values an order that colstore knows."""
    unsigned_bits: int = 0
    """8 or 16 for an unsigned integer so annotated, whatever its `type`. Some writers sign-extend
    these, so that 255 is stored as -1."""
    converted: int | None = None
    """Its annotation in the older of the two spellings."""

    @property
    def name(self) -> str:
        return ".".join(self.path)


@dataclass
class Node:
    name: str
    shape: Literal["leaf", "struct", "list", "map"]
    nullable: bool
    levels: Levels
    leaves: list[Leaf]
    children: Sequence["Node"] = ()
    field_id: int | None = None
    annotation: bytes | None = None
    """One that the Arrow type does not express, as `annotations` spells it."""

    @cached_property
    def stored(self) -> pa.Field:
        """The field that decoding gives."""
        kind = self.leaves[0].type if self.shape == "leaf" else None
        return self._field(kind, [child.stored for child in self.children])

    def natural(self) -> pa.Field:
        """The field for a reader that has no Arrow schema to go by."""
        leaf = self.leaves[0]
        kind = (leaf.extension or leaf.type) if self.shape == "leaf" else None
        made = self._field(kind, [child.natural() for child in self.children])
        if self.field_id is None:
            return made
        return made.with_metadata({FIELD_ID_KEY: str(self.field_id)})

    def _field(self, kind: pa.DataType | None, fields: list[pa.Field]) -> pa.Field:
        if self.shape == "struct":
            kind = pa.struct(fields)
        elif self.shape == "list":
            kind = pa.list_(fields[0])
        elif self.shape == "map":
            kind = pa.map_(fields[0].with_nullable(False), fields[1])
        return pa.field(self.name, kind, self.nullable or kind == pa.null())


class _Element(NamedTuple):
    name: str
    fields: Fields
    children: list["_Element"]

    @property
    def is_repeated(self) -> bool:
        return bool(self.fields.get("repetition_type") == Repetition.REPEATED)

    def is_marked(self, name: str) -> bool:
        converted = self.fields.get("converted_type")
        return name in (self.fields.get("logicalType") or ()) or converted == Converted[name]


def parse(elements: Sequence[Fields]) -> list[Node]:
    """The top-level columns of a depth-first list of schema elements."""
    # A list or a map takes one element more than its Arrow type has fields.
    limits.check("the number of columns", len(elements) // 2, limits.COLUMNS)
    remaining = iter(elements)
    root = _element(remaining, -1)
    if next(remaining, None) is not None:
        raise CorruptFileError("the schema has elements that belong to no group")
    parser = _Parser()
    return [parser.field(child, Levels(0, 0, 0), (), 0) for child in root.children]


def _element(remaining: Iterator[Fields], depth: int) -> _Element:
    limits.check("the nesting of the schema", depth // 2, limits.NESTING)
    if (fields := next(remaining, None)) is None:
        raise CorruptFileError("the schema ends in the middle of a group")
    try:
        name = fields["name"].decode()
    except UnicodeDecodeError:
        raise CorruptFileError(f"the column name {fields['name'][:60]!r} is not UTF-8") from None
    below = [_element(remaining, depth + 1) for _ in range(fields.get("num_children") or 0)]
    if len({child.name for child in below}) < len(below):
        names = numbered_names([child.name for child in below])
        below = [child._replace(name=name) for child, name in zip(below, names, strict=True)]
    return _Element(name, fields, below)


class _Parser:
    """LogicalTypes.md, "Nested Types", with its rules for backward compatibility."""

    def __init__(self) -> None:
        self.leaves = 0

    def field(self, element: _Element, at: Levels, path: tuple[str, ...], depth: int) -> Node:
        path = (*path, element.name)
        if element.is_repeated:  # With no LIST around it, it is a required list.
            item = self.value(element, False, at.inside(), path, depth + 1)
            return Node(element.name, "list", False, at, item.leaves, [item])
        nullable = element.fields.get("repetition_type") == Repetition.OPTIONAL
        return self.value(
            element, nullable, Levels(at.depth, at.exists, at.present + nullable), path, depth
        )

    def value(
        self, element: _Element, nullable: bool, at: Levels, path: tuple[str, ...], depth: int
    ) -> Node:
        if depth:
            limits.check(f"the nesting of {path[0]!r}", depth, limits.NESTING)
        field_id = element.fields.get("field_id")
        field_id = field_id if field_id is None or field_id >= 0 else None
        annotation = annotations.of_element(element.fields)
        if not element.children:
            leaves = [self.leaf(element.fields, at, path)]
            return Node(element.name, "leaf", nullable, at, leaves, (), field_id, annotation)
        shape: Literal["struct", "list", "map"] = "struct"
        inner = element.children[0]
        wraps = len(element.children) == 1 and inner.is_repeated
        is_map = element.is_marked("MAP") or (
            element.fields.get("converted_type") == Converted.MAP_KEY_VALUE
        )
        if wraps and is_map and len(inner.children) in (1, 2):
            shape = "map" if len(inner.children) == 2 else "list"
            below = self.members(inner, at.inside(), (*path, inner.name), depth)
        elif wraps and element.is_marked("LIST"):
            shape = "list"
            if _is_own_element(inner, element.name):
                below = [self.value(inner, False, at.inside(), (*path, inner.name), depth + 1)]
            else:
                below = self.members(inner, at.inside(), (*path, inner.name), depth)
        else:
            below = self.members(element, at, path, depth)
        if shape == "map" and below[0].shape == "leaf" and types.is_null(below[0].leaves[0].type):
            raise CorruptFileError(f"the keys of the map {element.name!r} are always null")
        leaves = [leaf for child in below for leaf in child.leaves]
        return Node(element.name, shape, nullable, at, leaves, below, field_id, annotation)

    def members(self, group: _Element, at: Levels, path: tuple[str, ...], depth: int) -> list[Node]:
        return [self.field(child, at, path, depth + 1) for child in group.children]

    def leaf(self, fields: Fields, at: Levels, path: tuple[str, ...]) -> Leaf:
        if "type" not in fields:
            raise CorruptFileError(f"the column {'.'.join(path)!r} has no type and no fields")
        kind, is_ordered = logical.arrow_type(fields)
        extension = kind if isinstance(kind, pa.BaseExtensionType) else None
        physical = _TYPES[fields["type"]]
        width = _WIDTHS[physical] if physical in _WIDTHS else fields["type_length"]
        stored = kind if extension is None else kind.storage_type
        number, self.leaves = self.leaves, self.leaves + 1
        bits = stored.bit_width if stored in (pa.uint8(), pa.uint16()) else 0
        converted = fields.get("converted_type")
        return Leaf(
            number, path, at, physical, width, stored, extension, is_ordered, bits, converted
        )


def _is_own_element(repeated: _Element, list_name: str) -> bool:
    """Whether a list has the old two levels, so that its repeated field is the element."""
    return (
        len(repeated.children) != 1
        or repeated.children[0].is_repeated
        or repeated.name in ("array", f"{list_name}_tuple")
    )

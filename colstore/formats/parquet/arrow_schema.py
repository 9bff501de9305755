"""An Arrow schema as schema elements, and back again with the help of the ARROW:schema note."""

from collections.abc import Callable, Mapping, Sequence

import pyarrow as pa
from pyarrow import types

from colstore.errors import UnsupportedError
from colstore.formats.parquet import annotations, forms, logical
from colstore.formats.parquet.schema import FIELD_ID_KEY, Leaf, Node
from colstore.formats.parquet.structs import Converted, Repetition, Type
from colstore.formats.parquet.thrift import Fields
from colstore.formats.protocols import TABLE_NOTE_KEY, Storage
from colstore.types import storage
from colstore.types.timestamps import Timestamps

NOTE_KEY = b"ARROW:schema"
# These tell how one file's dates and times were stored, and would be false of any other file.
CALENDAR_KEYS = (
    b"org.apache.spark.version",
    b"org.apache.spark.legacy",
    b"org.apache.spark.timeZone",
    b"writer.date.",
    b"writer.time.",
    b"writer.zone.",
)
# Spark, Avro and Hive take these for the truth, though the columns may since have changed.
_SCHEMA_KEYS = (b"org.apache.spark.", b"parquet.avro.", b"avro.schema", b"writer.model.", NOTE_KEY)
_IMPLIED = frozenset(
    kind.id
    for kind in (
        *(pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.float32(), pa.float64()),
        *(pa.string(), pa.binary(), pa.date32(), pa.timestamp("us"), pa.decimal128(1)),
    )
)

NanosecondRule = Callable[[int, pa.TimestampType], str]
"""Given a column's number and a nanosecond timestamp in it: "ns", "us" or "INT96"."""


def to_elements(
    schema: pa.Schema, legacy: bool, nanoseconds: NanosecondRule, like: Storage | None = None
) -> list[list[Fields]]:
    """Each column's schema elements, depth first. Lists and maps always have three levels."""
    elements: list[Fields] = []

    def add(field: pa.Field, name: str, route: tuple[int, ...], path: tuple[str, ...]) -> None:
        kind = _bare(field.type)
        repetition = Repetition.OPTIONAL if field.nullable else Repetition.REQUIRED
        element: Fields = {"repetition_type": repetition, "name": name.encode()}
        if (field_id := (field.metadata or {}).get(FIELD_ID_KEY, b"")[:10]).isdigit():
            element["field_id"] = int(field_id) if int(field_id) < 2**31 else None
        members = storage.children(kind)
        names = [member.name for member in members]
        if types.is_map(kind) or storage.is_any_list(kind):
            mark = "MAP" if types.is_map(kind) else "LIST"
            group, *names = ("key_value", "key", "value") if mark == "MAP" else ("list", "element")
            element |= {"num_children": 1, "converted_type": Converted[mark]}
            repeated = {"repetition_type": Repetition.REPEATED, "name": group.encode()}
            elements.append(element | {"logicalType": {mark: {}}})
            elements.append(repeated | {"num_children": len(members)})
        elif types.is_struct(kind) and members:
            elements.append(annotations.applied(field, element | {"num_children": len(members)}))
        else:
            try:
                matched = like and forms.element_in(like.forms.get(path), kind)
                element |= matched or _primitive(kind, legacy, nanoseconds, route)
            except UnsupportedError as error:
                raise UnsupportedError(f"column {schema.field(route[0]).name!r}: {error}") from None
            elements.append(annotations.applied(field, element))
        for number, (member, member_name) in enumerate(zip(members, names, strict=True)):
            step = forms.step(member_name, number, types.is_struct(kind))
            add(member, member_name, (*route, number), (*path, step))

    columns = []
    for number, field in enumerate(schema):
        add(field, field.name, (number,), (field.name.lower(),))
        columns.append([{k: v for k, v in one.items() if v is not None} for one in elements])
        elements.clear()
    return columns


def _bare(kind: pa.DataType) -> pa.DataType:
    """The type inside any dictionary, run-end or extension type, but for UUID and JSON."""
    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        return _bare(kind.value_type)
    if isinstance(kind, pa.JsonType):
        return pa.json_()
    if isinstance(kind, pa.BaseExtensionType) and not isinstance(kind, pa.UuidType):
        return _bare(kind.storage_type)
    return kind


def _primitive(
    kind: pa.DataType, legacy: bool, nanoseconds: NanosecondRule, route: tuple[int, ...]
) -> Fields:
    if legacy:
        return logical.element_of(_hive_type(kind), True)
    if types.is_timestamp(kind) and kind.unit == "ns":
        if (unit := nanoseconds(route[0], kind)) == "INT96":
            return {"type": Type.INT96}
        kind = pa.timestamp(unit, kind.tz)
    is_annotated = isinstance(kind, pa.BaseExtensionType)
    return logical.element_of(kind if is_annotated else storage.plain_type(kind), False)


def _hive_type(kind: pa.DataType) -> pa.DataType:
    return storage.hive_field(pa.field("", kind)).type


def needs_note(nodes: Sequence[Node], schema: pa.Schema, like: Storage | None) -> bool:
    """Beside files whose types a note would change, it is written only if colstore needs it."""
    is_unnoted = like is not None and forms.UNNOTED in like.forms.values()
    return not all(map(_reads_back if is_unnoted else _is_implied, nodes, schema))


def _reads_back(node: Node, field: pa.Field) -> bool:
    """Whether colstore takes the column for this field with no ARROW:schema to go by."""
    if any(leaf.physical == Type.INT96 and leaf.type != pa.timestamp("ns") for leaf in node.leaves):
        return False
    return bool(_annotated(node, node.natural()).equals(field, check_metadata=True))


def _is_implied(node: Node, field: pa.Field) -> bool:
    """Whether every reader takes the column for this field with no ARROW:schema to go by."""
    if node.children or field.type.id not in _IMPLIED or node.leaves[0].physical == Type.INT96:
        return False
    return bool(node.natural().equals(field, check_metadata=True))


def key_values(schema: pa.Schema, needs_note: bool) -> dict[bytes, bytes]:
    """The footer's metadata. The note holds all of the schema's, even what is left out here."""
    metadata = schema.metadata or {}
    pairs = {
        key: value
        for key, value in metadata.items()
        if not key.startswith(CALENDAR_KEYS + _SCHEMA_KEYS) and storage.is_utf8(key + b" " + value)
    }
    if needs_note or len(pairs) < len(metadata):
        pairs[NOTE_KEY] = storage.encode_schema(schema)
    return pairs


def restore(
    nodes: Sequence[Node],
    note: pa.Schema | None,
    is_ours: bool,
    timestamps: Timestamps,
) -> pa.Schema:
    """The file's Arrow fields. Each INT96 leaf gets its noted unit, or else the read's."""
    if note is not None and _is_as_stored(note, nodes):
        return note
    note = note if note is not None and storage.is_usable(note) else None
    noted = {} if note is None else dict(zip(storage.numbered_names(note.names), note, strict=True))
    fields = []
    for node in nodes:
        field = noted.get(node.name)
        if field is not None and _has_only_int96(node):  # Its range is not that of its unit.
            field = timestamps.apply(pa.schema([field])).field(0)
        if field is not None and adopt(node, field):
            field = (field if is_ours else _as_stored_by_others(node, field)).with_name(node.name)
            fields.append(field if field.nullable == node.nullable else field.with_nullable(True))
            continue
        for leaf in node.leaves:
            if leaf.physical == Type.INT96 and types.is_timestamp(leaf.type):
                leaf.type = pa.timestamp(timestamps.unit_for(leaf.path[0]))
        fields.append(node.natural())
    return pa.schema(map(_annotated, nodes, fields))


def _has_only_int96(node: Node) -> bool:
    return {leaf.physical for leaf in node.leaves if types.is_timestamp(leaf.type)} == {Type.INT96}


def _annotated(node: Node, field: pa.Field) -> pa.Field:
    """The field with the annotations that its type does not express, at every depth."""
    if node.children and any(map(_has_annotation, node.children)) and field.type.num_fields:
        members = list(map(_annotated, node.children, storage.children(field.type)))
        field = field.with_type(storage.with_children(field.type, members))
    if node.annotation is None:
        return field
    return field.with_metadata({**(field.metadata or {}), annotations.KEY: node.annotation})


def _has_annotation(node: Node) -> bool:
    return node.annotation is not None or any(map(_has_annotation, node.children))


def _is_as_stored(note: pa.Schema, nodes: Sequence[Node]) -> bool:
    """Whether the note has just the file's flat columns, as it mostly does. None may be INT96."""
    stored = [
        (node.name, node.leaves[0].type, node.nullable)
        for node in nodes
        if node.shape == "leaf" and node.leaves[0].width != 12 and node.annotation is None
    ]
    try:
        return len(stored) == len(nodes) and stored == [(f.name, f.type, f.nullable) for f in note]
    except (ValueError, pa.ArrowException):
        return False


def metadata_of(note: pa.Schema | None, pairs: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    """The Arrow schema's metadata: the note's, and the footer's key-values."""
    metadata = {**({} if note is None else note.metadata or {}), **pairs}
    metadata.pop(TABLE_NOTE_KEY, None)
    return {k: v for k, v in metadata.items() if not k.startswith((*CALENDAR_KEYS, NOTE_KEY))}


def _as_stored_by_others(node: Node, field: pa.Field) -> pa.Field:
    """Other writers note what they did not store, and do not read it back.

    They note a unit from before they coerced it, and a uint32 from before they widened it. They
    keep the order of categories only for strings.
    """
    kind, stored = field.type, node.leaves[0].type
    if types.is_dictionary(kind) and kind.ordered and node.leaves[0].physical != Type.BYTE_ARRAY:
        return _as_stored_by_others(node, field.with_type(kind.value_type))
    if types.is_timestamp(kind):
        return field.with_type(pa.timestamp(stored.unit, kind.tz))
    if types.is_time(kind) or (kind == pa.uint32() and stored == pa.int64()):
        return field.with_type(stored)
    if node.shape == "leaf" or _bare(kind) is not kind:
        return field
    members = list(map(_as_stored_by_others, node.children, storage.children(kind)))
    return field.with_type(storage.with_children(kind, members))


def adopt(node: Node, field: pa.Field) -> bool:
    """Whether `field` could have been stored as `node`. INT96 leaves take their type from it."""
    if node.shape == "leaf" and field.type == node.leaves[0].type and node.leaves[0].width != 12:
        return True
    kind = _bare(field.type)
    if node.shape == "leaf":
        return not kind.num_fields and _adopt_leaf(node.leaves[0], storage.plain_type(kind))
    is_shape = {"struct": types.is_struct, "list": storage.is_any_list, "map": types.is_map}
    members = storage.children(kind)
    if not is_shape[node.shape](kind) or len(members) != len(node.children):
        return False
    return all(
        (node.shape != "struct" or child.name == member.name)
        and (member.nullable or not child.nullable)
        and adopt(child, member)
        for child, member in zip(node.children, members, strict=True)
    )


def _adopt_leaf(leaf: Leaf, kind: pa.DataType) -> bool:
    if types.is_timestamp(kind) and types.is_timestamp(leaf.type):
        if leaf.physical == Type.INT96:
            leaf.type = kind
        return (kind.tz is None) == (leaf.type.tz is None)
    if types.is_time(kind) and types.is_time(leaf.type):
        return True
    return bool(leaf.type in (kind, _hive_type(kind)))

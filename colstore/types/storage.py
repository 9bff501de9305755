"""The nearest type that a file can store, and the note that gets the Arrow type back."""

import binascii
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore import limits
from colstore.errors import SchemaError
from colstore.types.schemas import columns_where

# The common types that have no parameters, and no other layout.
_SIMPLE = frozenset(
    kind.id for kind in (pa.bool_(), pa.int32(), pa.int64(), pa.float64(), pa.string(), pa.date32())
)
_PLAIN = {
    pa.large_string().id: pa.string(),
    pa.string_view().id: pa.string(),
    pa.large_binary().id: pa.binary(),
    pa.binary_view().id: pa.binary(),
    pa.date64().id: pa.date32(),
}
_HIVE = {
    pa.null().id: pa.string(),
    pa.uint8().id: pa.int16(),
    pa.uint16().id: pa.int32(),
    pa.uint32().id: pa.int64(),
    pa.uint64().id: pa.decimal128(20, 0),
    pa.float16().id: pa.float32(),
    pa.time32("s").id: pa.int32(),
    pa.time64("us").id: pa.int64(),
    pa.duration("s").id: pa.int64(),
    pa.binary(1).id: pa.binary(),
}
_LISTS = {
    build(pa.null()).id: build
    for build in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)
}
_CONTINUATION = b"\xff\xff\xff\xff"


def is_any_list(kind: pa.DataType) -> bool:
    return kind.id in _LISTS or bool(types.is_fixed_size_list(kind))


def is_view(kind: pa.DataType) -> bool:
    return bool(types.is_string_view(kind) or types.is_binary_view(kind))


def is_view_of(view: pa.DataType, kind: pa.DataType) -> bool:
    return is_view(view) and _PLAIN[view.id] == kind


def children(kind: pa.DataType) -> list[pa.Field]:
    """A list's element, a map's key and value, or the members of a struct or union."""
    if types.is_map(kind):
        return [kind.key_field, kind.item_field]
    return [kind.field(index) for index in range(kind.num_fields)]


def with_children(kind: pa.DataType, fields: Sequence[pa.Field]) -> pa.DataType:
    """The same kind of nested type, over other `children`."""
    if types.is_map(kind):
        return pa.map_(*fields, keys_sorted=kind.keys_sorted)
    if types.is_struct(kind):
        return pa.struct(fields)
    if types.is_union(kind):
        return pa.union(fields, kind.mode, kind.type_codes)
    if types.is_fixed_size_list(kind):
        return pa.list_(fields[0], kind.list_size)
    return _LISTS[kind.id](fields[0])


def map_leaves(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """A plain type with each of its primitive types changed."""
    if not types.is_nested(kind):
        return change(kind)
    changed = [field.with_type(map_leaves(field.type, change)) for field in children(kind)]
    return with_children(kind, changed)


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The type without Arrow's choices of layout: dictionary, large, view, extension and so on."""
    if kind.id in _SIMPLE:
        return kind
    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        return plain_type(kind.value_type)
    if isinstance(kind, pa.BaseExtensionType):
        return plain_type(kind.storage_type)
    if is_any_list(kind):
        return pa.list_(plain_field(kind.value_field))
    if types.is_union(kind):
        return pa.dense_union([plain_field(field) for field in kind])
    if types.is_nested(kind):
        return with_children(kind, [plain_field(field) for field in children(kind)])
    if types.is_decimal(kind):
        # Files hold only scales from 0 to the precision, and kernels count on that.
        scale = max(kind.scale, 0)
        precision = max(kind.precision - kind.scale, 0) + scale
        if precision > 76:
            raise SchemaError(f"{kind} needs over 76 digits, which no file holds; cast it")
        return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
    return _PLAIN.get(kind.id, kind)


def plain_field(field: pa.Field) -> pa.Field:
    return field.with_type(plain_type(field.type))


def has_dictionary(kind: pa.DataType) -> bool:
    """At any depth."""
    kind = getattr(kind, "storage_type", kind)
    return types.is_dictionary(kind) or any(has_dictionary(f.type) for f in children(kind))


def without_order(kind: pa.DataType) -> pa.DataType:
    """The type with no ordered dictionary in it, for values whose order was not kept."""
    if types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, kind.value_type)
    if not types.is_nested(kind) or types.is_run_end_encoded(kind):
        return kind
    return with_children(kind, [f.with_type(without_order(f.type)) for f in children(kind)])


def hive_field(field: pa.Field) -> pa.Field:
    """The plain field in Hive's types. Timestamps keep their unit and zone.

    Intervals and decimals over 38 digits are left for the format to refuse.
    """
    return field.with_type(map_leaves(plain_type(field.type), lambda t: _HIVE.get(t.id, t)))


def check_schema(schema: pa.Schema) -> None:
    """Refuse repeated names, and a schema past the limits."""
    _check_names(schema.names, "the table")
    limits.check("the number of columns", len(schema), limits.COLUMNS)
    level = [schema.field(at) for at in columns_where(schema, has_inner_types)]
    depth, total = 0, len(schema) - len(level)
    while level:
        total += len(level)
        limits.check("the number of columns", total, limits.COLUMNS)
        limits.check(f"the nesting of {level[0].name!r}", depth, limits.NESTING)
        below = []
        for field in level:
            if field.type.id in _SIMPLE:
                continue
            kind = _unwrapped(field.type)
            if types.is_struct(kind):
                _check_names([member.name for member in kind], f"the struct {field.name!r}")
            below += children(kind)
        level, depth = below, depth + 1


def has_inner_types(field: pa.Field) -> bool:
    """This is quick, for passing over a wide table's columns."""
    kind = field.type
    return kind.num_fields > 0 or kind.id in _WRAPPERS


_WRAPPERS = frozenset({pa.dictionary(pa.int8(), pa.string()).id, pa.uuid().id})


def _unwrapped(kind: pa.DataType) -> pa.DataType:
    while types.is_dictionary(kind) or isinstance(kind, pa.BaseExtensionType):
        kind = kind.value_type if types.is_dictionary(kind) else kind.storage_type
    return kind


def numbered_names(names: Sequence[str]) -> list[str]:
    """The names, with `_2`, `_3` and so on after each repeat. No column takes another's name."""
    taken, uses = set(names), Counter[str]()
    distinct = []
    for stem in names:
        name = stem
        uses[stem] += 1
        while uses[stem] > 1 and (name := f"{stem}_{uses[stem]}") in taken:
            uses[stem] += 1
        taken.add(name)
        distinct.append(name)
    return distinct


def _check_names(names: Sequence[str], owner: str) -> None:
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise SchemaError(f"{owner} has more than one column named {name!r}; rename one")


def encode_schema(schema: pa.Schema) -> bytes:
    """The schema as Arrow's writers note it in a file: base64 of an IPC message."""
    return binascii.b2a_base64(schema.serialize(), newline=False)


def decode_schema(note: bytes) -> pa.Schema | None:
    """Undo `encode_schema`. A note is only a hint, so one that cannot be read is None."""
    schema = decode_unchecked(note)
    return schema if schema is not None and is_usable(schema) else None


def decode_unchecked(note: bytes) -> pa.Schema | None:
    """As `decode_schema`, but its fields may raise unless `is_usable`."""
    try:
        message = binascii.a2b_base64(note)
        # Some writers leave out the prefix.
        if not message.startswith(_CONTINUATION):
            if int.from_bytes(message[:4], "little") != len(message) - 4:
                message = len(message).to_bytes(4, "little") + message
            message = _CONTINUATION + message
        return pa.ipc.read_schema(pa.py_buffer(message))
    except Exception:  # An extension type's own code runs here, and may raise anything.
        return None


def check_can_be_noted(schema: pa.Schema) -> None:
    """Refuse a type that Arrow cannot read back from its own note, as a category of intervals."""
    if columns_where(schema, has_inner_types) and decode_unchecked(encode_schema(schema)) is None:
        for field in schema:
            if decode_unchecked(encode_schema(pa.schema([field]))) is None:
                raise SchemaError(
                    f"column {field.name!r} is {field.type}, which could not be read back; "
                    "cast it first, as with .astype(str) for the result of pd.cut"
                )


def is_usable(schema: pa.Schema) -> bool:
    """Names and zones that are not UTF-8, and absurd decimals, fail only when first used."""
    try:
        fields = list(schema)
        for field in fields:
            kind = _unwrapped(field.type)
            _ = field.name, getattr(kind, "tz", None)
            if types.is_decimal(kind):
                plain_type(kind)
            fields += children(kind)
    except (ValueError, SchemaError, pa.ArrowException):
        return False
    return True


def member_of(struct: pa.StructArray, index: int) -> pa.Array:
    """A struct's field, NULL wherever the struct is. Use it for `flatten` and `pc.struct_field`.

    Those end the process on a union, which has no validity bitmap to change.
    """
    import pyarrow.compute as pc

    if struct.null_count and types.is_union(struct.type.field(index).type):
        rows = pa.array(np.arange(len(struct)), mask=struct.is_null().to_numpy(False))
        return struct.field(index).take(rows)
    return pc.struct_field(struct, [index])


def is_utf8(data: bytes) -> bool:
    return data.isascii() or data.decode(errors="ignore").encode() == data

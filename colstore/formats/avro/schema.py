"""Avro's schemas as Arrow's, and the reverse."""

import itertools
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import types

from colstore import limits
from colstore.errors import SchemaError, UnsupportedError
from colstore.types.storage import children, with_children

ARROW_SCHEMA = "colstore.arrow.schema"
"""The header's key for the Arrow types that Avro lacks."""

_PRIMITIVES = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "string": pa.string(),
}
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}
_LOGICAL = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time32("ms"),
    ("long", "time-micros"): pa.time64("us"),
    **{("long", f"timestamp-{name}"): pa.timestamp(u, "UTC") for name, u in _UNITS.items()},
    **{("long", f"local-timestamp-{name}"): pa.timestamp(u) for name, u in _UNITS.items()},
}
_AVRO_TYPES: dict[pa.DataType, Any] = {
    **{kind: name for name, kind in _PRIMITIVES.items()},
    **{kind: {"type": base, "logicalType": name} for (base, name), kind in _LOGICAL.items()},
}
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class Translated(NamedTuple):
    type: pa.DataType
    raw: Any
    """The Avro schema less the logical types that fastavro would turn into Python objects."""
    convert: Callable[[Any], Any] | None = None
    """What a value needs before `pa.array` takes it."""


class Translator:
    """From one file's Avro schema. Named types are written out in full wherever they are used."""

    def __init__(self) -> None:
        self._named: dict[str, Any] = {}
        self._open: list[str] = []
        self._numbers = itertools.count()

    def translate(self, schema: Any) -> Translated:
        """Of a schema that `fastavro.parse_schema` has checked, and given full names."""
        limits.check("the number of columns", number := next(self._numbers), limits.COLUMNS)
        if isinstance(schema, list):
            return self._union(schema)
        if isinstance(schema, str):
            if schema in _PRIMITIVES:
                return Translated(_PRIMITIVES[schema], schema)
            if schema in self._open:
                raise UnsupportedError(f"the record {schema!r} holds itself, as no column can")
            return self.translate(self._named[schema])
        kind, logical = schema["type"], schema.get("logicalType")
        if "name" in schema and kind in ("record", "error", "enum", "fixed"):
            self._named[schema["name"]] = schema
        raw = {key: schema[key] for key in ("type", "size", "symbols") if key in schema}
        raw["name"] = f"type{number}"
        if logical == "decimal" and kind in ("bytes", "fixed"):
            precision, scale = schema["precision"], schema.get("scale", 0)
            decimal = (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
            return Translated(decimal, raw, partial(_decimal, scale))
        if kind in ("record", "error"):
            return self._record(schema, raw)
        if kind in ("array", "map"):
            return self._collection(schema)
        if kind in ("enum", "fixed"):
            return Translated(pa.string() if kind == "enum" else pa.binary(schema["size"]), raw)
        plain = self.translate(kind)
        return plain._replace(type=_LOGICAL.get((str(kind), logical), plain.type))

    def _collection(self, schema: Any) -> Translated:
        is_map = schema["type"] == "map"
        key = "values" if is_map else "items"
        item, inner, convert = self.translate(schema[key])
        kind = pa.map_(pa.string(), item) if is_map else pa.list_(item)
        found = Translated(kind, {"type": schema["type"], key: inner})
        if convert is None:
            return found
        if is_map:
            return found._replace(convert=lambda pairs: {k: convert(v) for k, v in pairs.items()})
        return found._replace(convert=lambda items: list(map(convert, items)))

    def _record(self, schema: Any, raw: dict[str, Any]) -> Translated:
        self._open.append(schema["name"])
        limits.check("the nesting of records", len(self._open), limits.NESTING)
        members = {field["name"]: self.translate(field["type"]) for field in schema["fields"]}
        self._open.pop()
        raw["fields"] = [{"name": name, "type": member.raw} for name, member in members.items()]
        converted = {name: member.convert for name, member in members.items() if member.convert}

        def convert(record: dict[str, Any]) -> dict[str, Any]:
            return record | {name: change(record[name]) for name, change in converted.items()}

        struct = pa.struct([(name, member.type) for name, member in members.items()])
        return Translated(struct, raw, convert if converted else None)

    def _union(self, schema: list[Any]) -> Translated:
        """As in Spark, a union of several types is a struct with a member for each."""
        branches = [self.translate(branch) for branch in schema]
        raw = [branch.raw for branch in branches]
        members = [branch for branch in branches if branch.type != pa.null()]
        kinds = {member.type for member in members}
        for widened in ((pa.int32(), pa.int64()), (pa.float32(), pa.float64())):
            if kinds == {*widened}:
                return Translated(widened[1], raw)
        if len(members) <= 1:
            kind, _, convert = members[0] if members else Translated(pa.null(), None)
            return Translated(kind, raw, convert and (lambda v: None if v is None else convert(v)))

        # A value alone does not tell its branch. A record of one field is encoded as that field.
        names = (f"member{number}" for number in itertools.count())
        named = {}
        for index, branch in enumerate(branches):
            if branch.type != pa.null():
                named[name := next(names)] = branch
                fields = [{"name": name, "type": branch.raw}]
                record = f"type{next(self._numbers)}"
                raw[index] = {"type": "record", "name": record, "fields": fields}

        def convert_member(value: dict[str, Any] | None) -> dict[str, Any] | None:
            if value is None:
                return None
            [(name, held)] = value.items()
            return {name: change(held)} if (change := named[name].convert) else value

        struct = pa.struct([(name, member.type) for name, member in named.items()])
        return Translated(struct, raw, convert_member)


def _decimal(scale: int, stored: bytes) -> Decimal:
    """fastavro would round a value that has more digits than its type."""
    return Decimal(f"{int.from_bytes(stored, signed=True)}e{-scale}")


def stored_type(kind: pa.DataType, unit: str, is_legacy: bool) -> pa.DataType:
    """The nearest type that Avro has to a plain one. `unit` is what nanoseconds are stored in."""
    if types.is_union(kind) or types.is_interval(kind):
        raise SchemaError(f"Avro cannot hold {kind} as it is; cast it, or use another format")
    if types.is_map(kind) and kind.key_type != pa.string():
        raise SchemaError(f"the keys of an Avro map are strings, not {kind.key_type}; cast them")
    if types.is_nested(kind):
        stored = [f.with_type(stored_type(f.type, unit, is_legacy)) for f in children(kind)]
        return with_children(kind, stored)
    if types.is_timestamp(kind):
        if is_legacy:  # The only timestamp that Hive 2 and 3 know.
            return pa.timestamp("ms", kind.tz and "UTC")
        return pa.timestamp({"s": "ms", "ns": unit}.get(kind.unit, kind.unit), kind.tz and "UTC")
    if types.is_time(kind) and kind.unit != "ns":
        return pa.time32("ms") if kind.bit_width == 32 else kind
    if types.is_temporal(kind) and not types.is_date(kind):
        return pa.int64()
    if kind == pa.uint64():
        return pa.decimal128(20, 0)
    if types.is_integer(kind) and kind != pa.int32():
        return pa.int32() if kind.bit_width < 32 else pa.int64()
    return pa.float32() if types.is_float16(kind) else kind


def avro_type(kind: pa.DataType, names: Iterator[str], is_legacy: bool) -> Any:
    """The Avro schema of a `stored_type`. `names` supplies those of records and fixed types."""

    def of_field(field: pa.Field) -> Any:
        inner = avro_type(field.type, names, is_legacy)
        return ["null", inner] if field.nullable and inner != "null" else inner

    if types.is_struct(kind):
        record, fields = next(names), []
        for field in kind:
            if not _NAME.fullmatch(field.name):
                raise SchemaError(
                    f"{field.name!r} is no Avro name, which has only ASCII letters, digits and "
                    "'_', and no digit first; rename it"
                )
            default = {"default": None} if field.nullable else {}
            fields.append({"name": field.name, "type": of_field(field), **default})
        return {"type": "record", "name": record, "fields": fields}
    if types.is_map(kind):
        return {"type": "map", "values": of_field(kind.item_field)}
    if types.is_list(kind):
        return {"type": "array", "items": of_field(kind.value_field)}
    if types.is_decimal(kind):
        digits = {"precision": kind.precision, "scale": kind.scale}
        return {"type": "bytes", "logicalType": "decimal", **digits}
    if types.is_fixed_size_binary(kind):
        return {"type": "fixed", "name": next(names), "size": kind.byte_width}
    return _AVRO_TYPES[
        pa.timestamp("ms", "UTC") if is_legacy and types.is_timestamp(kind) else kind
    ]


def as_counts(kind: pa.DataType) -> pa.DataType:
    """A primitive type as fastavro sees it: dates and times are bare integers."""
    return (pa.int32() if kind.bit_width == 32 else pa.int64()) if types.is_temporal(kind) else kind

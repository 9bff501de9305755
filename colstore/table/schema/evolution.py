"""Schema evolution: one schema for files that differ, matched by name and widened exactly."""

import re
from collections.abc import Sequence

import pyarrow as pa
from pyarrow import types

from colstore.errors import SchemaError
from colstore.formats.instants import ZONE_KEY
from colstore.table.schema.extensions import check_same_extensions
from colstore.table.schema.names import Names
from colstore.table.schema.row_notes import with_merged_notes
from colstore.types.storage import children, plain_type, with_children

UNITS = ("s", "ms", "us", "ns")
_SIGNED = {8: pa.int8(), 16: pa.int16(), 32: pa.int32(), 64: pa.int64()}
_INTEGER_DIGITS = {8: 3, 16: 5, 32: 10, 64: 19}


def is_positional(schema: pa.Schema) -> bool:
    """Whether the columns have only Hive's stand-in names, `_col0`, `_col1` and so on."""
    return len(schema) > 0 and all(re.fullmatch(r"_col\d+", field.name) for field in schema)


class ConflictError(SchemaError):
    """Two types that nothing holds both of."""

    def __init__(self, column: str, first: pa.DataType, second: pa.DataType) -> None:
        super().__init__(f"column {column!r} is {first} in one and {second} in the other")
        self.column, self.first, self.second = column, first, second

    def naming(self, first: object, second: object, advice: str) -> SchemaError:
        return SchemaError(
            f"column {self.column!r} is {self.first} in {first} but {self.second} in {second}; "
            + advice
        )


def merge_schemas(schemas: Sequence[tuple[str, pa.Schema]]) -> pa.Schema:
    """Every column of every (file name, schema), to read the files with."""
    check_same_extensions(schemas, "rewrite one of the files, or pass schema= without the column")
    ordered = sorted(schemas, key=lambda pair: is_positional(pair[1]))
    merged = ordered[0][1]
    for number, (name, schema) in enumerate(ordered[1:], 1):
        try:
            merged = merge(merged, schema, inexact=True)
        except ConflictError as conflict:
            advice = _advice(conflict.first, conflict.second)
            for earlier_name, earlier in ordered[:number]:
                try:
                    merge(earlier, schema, inexact=True)
                except ConflictError as direct:
                    raise direct.naming(earlier_name, name, advice) from None
            raise conflict.naming(f"the files from {ordered[0][0]} on", name, advice) from None
    return merged


def _advice(first: pa.DataType, second: pa.DataType) -> str:
    """A declared type turns no number into text, and no date into a timestamp."""
    kinds = plain_type(first), plain_type(second)
    are_numbers = all(
        types.is_integer(k) or types.is_floating(k) or types.is_decimal(k) for k in kinds
    )
    if are_numbers or all(map(types.is_timestamp, kinds)):
        return "pass schema= with a type that holds both, or rewrite one of the files"
    return (
        "rewrite one of the files, or pass schema= without the column "
        "(or with its type, if it is only NULL wherever it has another)"
    )


def merge(first: pa.Schema, second: pa.Schema, inexact: bool = False) -> pa.Schema:
    """The first's columns, widened to hold the second's, and then those only the second has.

    With `inexact`, a double stands for a 64-bit integer too, though it cannot hold every one.
    Conforming then refuses a value that would change.
    """
    if first.equals(second, check_metadata=True):
        return first
    if is_positional(second):
        renamed = [field.with_name(name) for field, name in zip(second, first.names, strict=False)]
        second = pa.schema([*renamed, *list(second)[len(renamed) :]])
    return with_merged_notes(pa.schema(_merge_members(first, second, "", inexact)), first, second)


def _merge_members(
    first: pa.Schema | pa.StructType, second: pa.Schema | pa.StructType, prefix: str, inexact: bool
) -> list[pa.Field]:
    merged = [field.with_nullable(True) for field in first]
    names = Names(first)
    for field in second:
        index = names.match(field.name, second)
        if index is None:
            merged.append(field.with_nullable(True))
        else:
            merged[index] = _merge_fields(first.field(index), field, prefix + field.name, inexact)
    return merged


def _merge_fields(first: pa.Field, second: pa.Field, path: str, inexact: bool) -> pa.Field:
    kind = _merge_types(first.type, second.type, path, inexact)
    nullable = first.nullable or second.nullable
    return pa.field(first.name, kind, nullable, _shared_metadata(first, second))


def _shared_metadata(first: pa.Field, second: pa.Field) -> dict[bytes, bytes] | None:
    """Metadata such as varchar(n) is a promise about the values, so both must make it."""
    ours, theirs = first.metadata or {}, second.metadata or {}
    shared = {key: value for key, value in ours.items() if theirs.get(key) == value}
    # An engine that keeps instants in a column reads all of its files so, whoever wrote them.
    if zones := {each[ZONE_KEY] for each in (ours, theirs) if ZONE_KEY in each}:
        shared[ZONE_KEY] = zones.pop() if len(zones) == 1 else b""
    return shared or None


def _has_same_metadata(first: pa.DataType, second: pa.DataType) -> bool:
    """Whether the fields inside two equal types have the same metadata, which == ignores."""
    return all(
        (a.metadata or {}) == (b.metadata or {}) and _has_same_metadata(a.type, b.type)
        for a, b in zip(children(first), children(second), strict=True)
    )


def _merge_types(first: pa.DataType, second: pa.DataType, path: str, inexact: bool) -> pa.DataType:
    if (first == second and _has_same_metadata(first, second)) or types.is_null(second):
        return first
    if types.is_null(first):
        return second
    if types.is_dictionary(first) and types.is_dictionary(second):
        indices = _widen(first.index_type, second.index_type, False)
        return pa.dictionary(
            indices if types.is_integer(indices) else pa.int64(),
            _merge_types(first.value_type, second.value_type, path, inexact),
            first.ordered and second.ordered,
        )
    is_alike = _are_alike_containers(first, second)  # Then categories inside them can stay.
    a, b = (first, second) if is_alike else (plain_type(first), plain_type(second))
    if types.is_struct(a) and types.is_struct(b):
        return pa.struct(_merge_members(a, b, f"{path}.", inexact))
    if types.is_nested(a) and a.id == b.id and a.num_fields == b.num_fields:
        pairs = zip(children(a), children(b), strict=True)
        return with_children(a, [_merge_fields(x, y, path, inexact) for x, y in pairs])
    wider = a if a == b else _widen(a, b, inexact) or _widen(b, a, inexact)
    if wider is None:
        raise ConflictError(path, first, second)
    return wider


def _are_alike_containers(a: pa.DataType, b: pa.DataType) -> bool:
    if types.is_fixed_size_list(a):
        return bool(a.id == b.id and a.list_size == b.list_size)
    return bool(a.id == b.id and (types.is_struct(a) or types.is_list(a) or types.is_large_list(a)))


def _widen(a: pa.DataType, b: pa.DataType, inexact: bool) -> pa.DataType | None:
    """The type that holds both. Each pair is listed one way round."""
    if types.is_integer(a) and types.is_integer(b):
        if types.is_signed_integer(a) == types.is_signed_integer(b):
            return a if a.bit_width >= b.bit_width else b
        bits = max(kind.bit_width << types.is_unsigned_integer(kind) for kind in (a, b))
        return _SIGNED.get(bits, pa.decimal128(20, 0))
    if types.is_floating(a) and types.is_floating(b):
        return a if a.bit_width >= b.bit_width else b
    if types.is_floating(a) and types.is_integer(b) and (b.bit_width <= 32 or inexact):
        return a if b.bit_width * 2 <= a.bit_width else pa.float64()
    if types.is_decimal(a) and (types.is_decimal(b) or types.is_integer(b)):
        scale = max(a.scale, getattr(b, "scale", 0))
        precision = max(_whole_digits(a), _whole_digits(b)) + scale
        return pa.decimal128(precision, scale) if precision <= 38 else None
    if types.is_timestamp(a) and types.is_timestamp(b) and bool(a.tz) == bool(b.tz):
        return pa.timestamp(max(a.unit, b.unit, key=UNITS.index), a.tz if a.tz == b.tz else "UTC")
    if (types.is_time(a) and types.is_time(b)) or (types.is_duration(a) and types.is_duration(b)):
        return max(a, b, key=lambda kind: UNITS.index(kind.unit))
    if types.is_binary(a) and (types.is_string(b) or types.is_fixed_size_binary(b)):
        return a
    return None


def _whole_digits(kind: pa.DataType) -> int:
    if types.is_decimal(kind):
        return int(kind.precision - kind.scale)
    return 20 if kind == pa.uint64() else _INTEGER_DIGITS[kind.bit_width]

"""Type promotion: giving a file's columns the table's types, exactly or not at all."""

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow import buffers
from colstore.arrow.vectors import validity, with_values
from colstore.errors import SchemaError, TimestampRangeError, located
from colstore.table.schema.evolution import UNITS
from colstore.table.schema.extensions import check_same_extensions
from colstore.table.schema.names import Names, holds_elements
from colstore.types import variants
from colstore.types.conversion import convert_column
from colstore.types.storage import children, has_inner_types, member_of, plain_type, with_children

_FAMILIES = (
    (types.is_integer, types.is_floating, types.is_decimal),
    (types.is_string, types.is_binary, types.is_fixed_size_binary),
    (types.is_timestamp,),
    (types.is_time,),
    (types.is_duration,),
)


def narrow(stored: pa.Field, wanted: pa.DataType) -> pa.Field:
    """The stored field, less the struct fields that `wanted` has no use for."""
    kind = stored.type
    if kind == wanted:
        return stored
    if types.is_struct(kind) and types.is_struct(wanted):
        names = Names(kind)
        uses = {names.match(member.name, wanted): member.type for member in wanted}
        kept = [narrow(member, uses[n]) for n, member in enumerate(kind) if n in uses]
        # With none in common, one field is still needed to tell where the struct is NULL.
        return stored.with_type(pa.struct(kept or list(kind)[:1]))
    if holds_elements(kind) and holds_elements(wanted):
        *keys, element = children(kind)
        element = narrow(element, children(wanted)[-1].type)
        return stored.with_type(with_children(kind, [*keys, element]))
    return stored


def left_out(stored: pa.Schema | pa.StructType, wanted: pa.Schema | pa.StructType) -> str | None:
    """The path of a stored column or struct field that `wanted` has no place for."""
    names = Names(wanted)
    for field in stored:
        if (index := names.index(field.name)) is None:
            return str(field.name)
        ours, theirs = plain_type(field.type), plain_type(wanted.field(index).type)
        while holds_elements(ours) and holds_elements(theirs):
            ours, theirs = children(ours)[-1].type, children(theirs)[-1].type
        if types.is_struct(ours) and types.is_map(theirs):  # A JSON object, whose keys all fit.
            theirs = pa.struct([member.with_type(theirs.item_type) for member in ours])
        if types.is_map(ours) and types.is_struct(theirs):  # One with too many keys to list.
            return f"{field.name}.*"
        if types.is_struct(ours) and types.is_struct(theirs) and (below := left_out(ours, theirs)):
            return f"{field.name}.{below}"
    return None


def conform(column: pa.ChunkedArray, field: pa.Field, floors: bool = False) -> pa.ChunkedArray:
    """The column in the field's type. Only `floors` lets a timestamp lose its finer part."""
    if column.type == field.type:
        return column
    if has_inner_types(field):
        given = pa.field(field.name, column.type)
        check_same_extensions([("the schema", [field]), ("the rows", [given])], "cast it")
    if types.is_dictionary(column.type) and types.is_dictionary(field.type):
        chunks = [_with_conformed_entries(chunk, field, floors) for chunk in column.chunks]
        indices = pa.dictionary(column.type.index_type, field.type.value_type)
        return convert_column(pa.chunked_array(chunks, indices), field.type)
    with located(f"column {field.name!r}"):
        plain, kind = convert_column(column, plain_type(column.type)), plain_type(field.type)
        chunks = [_conform(chunk, kind, field.name, floors) for chunk in plain.chunks]
        return convert_column(pa.chunked_array(chunks, kind), field.type)


def _with_conformed_entries(array: pa.DictionaryArray, field: pa.Field, floors: bool) -> pa.Array:
    """Decoding the values would lose the entries' order, and those that are not in use."""
    wanted = field.with_type(field.type.value_type)
    entries = conform(pa.chunked_array([array.dictionary]), wanted, floors).combine_chunks()
    return pa.DictionaryArray.from_arrays(array.indices, entries, safe=False)


def missing(field: pa.Field, count: int) -> pa.Array:
    """The values of a column that a file lacks."""
    if not field.nullable:
        raise SchemaError(f"column {field.name!r} is missing, and is declared not null")
    return pa.nulls(count, field.type)


def _conform(array: pa.Array, kind: pa.DataType, column: str, floors: bool) -> pa.Array:
    source = array.type
    if source == kind:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), kind)
    if types.is_struct(source) and types.is_struct(kind):
        return _conform_struct(array, kind, column, floors)
    if holds_elements(source) and source.id == kind.id:
        # A map's entries go by position: writers name them as they like.
        element = kind.field(0).type
        values = array.values
        if types.is_map(kind):
            values = pa.StructArray.from_arrays(values.flatten(), element.names)
        return with_values(array, kind, _conform(values, element, column, floors))
    if types.is_timestamp(source) and types.is_timestamp(kind):
        return _conform_timestamps(array, kind, column, floors)
    if types.is_string(kind) and variants.has_layout(source):
        from colstore.render.variants import json_texts

        return convert_column(json_texts(array), kind)
    if _are_related(source, kind):
        return convert_column(array, kind)
    raise SchemaError(f"it is {source} here, which does not convert to the table's {kind}")


def _are_related(a: pa.DataType, b: pa.DataType) -> bool:
    if types.is_union(a) and types.is_union(b):
        return True
    return any(all(any(test(kind) for test in family) for kind in (a, b)) for family in _FAMILIES)


def _conform_struct(array: pa.Array, kind: pa.StructType, column: str, floors: bool) -> pa.Array:
    names = Names(array.type)
    conformed = [
        missing(field, len(array))
        if (index := names.match(field.name, kind)) is None
        else _conform(member_of(array, index), field.type, column, floors)
        for field in kind
    ]
    return pa.Array.from_buffers(kind, len(array), [validity(array)], children=conformed)


def _conform_timestamps(array: pa.Array, kind: pa.DataType, column: str, floors: bool) -> pa.Array:
    coarser = UNITS.index(array.type.unit) - UNITS.index(kind.unit)
    if floors and coarser > 0:
        valid, data = array.buffers()
        floored = pa.py_buffer(buffers.view(data, np.int64) // 1000**coarser)
        return pa.Array.from_buffers(kind, len(array), [valid, floored], -1, array.offset)
    try:
        return array.cast(kind)
    except pa.ArrowInvalid:
        problem = "is finer than" if coarser > 0 else "is out of the range of"
        message = f'a value {problem} {kind}; timestamp_unit="us" floors to microseconds'
        if kind.unit == "ns":
            raise TimestampRangeError(message, column) from None
        raise SchemaError(message) from None

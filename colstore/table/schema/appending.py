"""How new rows fit a table that is already there."""

from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa

from colstore.errors import SchemaError
from colstore.formats.registry import is_self_describing
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.properties import BUCKETING_VERSION, used_by
from colstore.table.schema.evolution import ConflictError, is_positional, merge
from colstore.table.schema.extensions import check_same_extensions
from colstore.table.schema.names import Names
from colstore.table.schema.row_notes import check_same_coordinates
from colstore.table.schema.text_widening import keep_spelling, keep_types
from colstore.table.write.spec import WriteSpec
from colstore.types.storage import plain_type
from colstore.types.timestamps import in_unit


def with_key_types(table: Definition, rows: pa.Schema) -> Definition:
    """The table with the rows' types for its guessed partition columns, which stay guesses."""
    schema, names = table.schema, Names(rows)
    for key in table.guessed_keys:
        if (index := names.index(key)) is not None and not pa.types.is_null(rows[index].type):
            schema = schema.set(schema.get_field_index(key), rows.field(index).with_name(key))
    return replace(table, schema=schema)


def with_null_keys_typed(rows: pa.Schema, table: Definition) -> pa.Schema:
    """The rows' schema, with the table's type for a partition column that holds only None."""
    names = Names(rows)
    for key in table.partition_by:
        if (index := names.index(key)) is not None and pa.types.is_null(rows[index].type):
            rows = rows.set(index, rows[index].with_type(table.schema.field(key).type))
    return rows


def inherit(spec: WriteSpec, table: Definition, schema: pa.Schema) -> WriteSpec:
    """The options, with the table's own wherever they are silent."""
    names = Names(schema)
    is_sortable = all(names.index(name) is not None for name, _ in table.sort_by)
    return spec.with_defaults(table if is_sortable else replace(table, sort_by=()))


def extend(table: Definition, new: Definition) -> Definition:
    """The table once it also holds rows of `new`: with more columns perhaps, but laid out alike."""
    _check_same_layout(table, new)
    stored, added = table.data_schema, new.data_schema
    # A key's type decides its bucket.
    names = Names(added)
    for key in table.bucket_by:
        if (index := names.index(key)) is not None:
            added = added.set(index, added.field(index).with_type(stored.field(key).type))
    check_same_coordinates(stored, added)
    advice = "cast it, or overwrite the table"
    check_same_extensions([("the table", stored), ("the new rows", added)], advice)
    keeps_types = is_self_describing(table.format or new.format)
    try:
        is_unnamed = is_positional(stored) and not is_positional(added)
        first, second = (added, stored) if is_unnamed else (stored, added)
        merged = merge(first, second, inexact=keeps_types)
    except ConflictError as conflict:
        raise conflict.naming("the table", "the new rows", advice) from None
    if keeps_types:
        # Other engines fail on a folder whose files disagree on a column's type.
        merged = keep_types(stored, merged, may_change=pa.types.is_null)
    else:
        merged = keep_spelling(stored, merged)
    keys = [table.schema.field(key).with_nullable(True) for key in table.partition_by]
    return replace(
        table,
        schema=pa.schema([*merged, *keys], first.metadata),
        properties={**new.properties, **table.properties},
        sort_by=table.sort_by if _folded(table.sort_by) == _folded(new.sort_by) else (),
    )


def _folded(value: object) -> str:
    return str(value).lower()


def _check_same_layout(table: Definition, new: Definition) -> None:
    settings = {
        "format": (table.format or new.format, new.format),
        "partition_by": (list(table.partition_by), list(new.partition_by)),
        "bucket_by": (list(table.bucket_by), list(new.bucket_by)),
        "buckets": (table.buckets, new.buckets),
    }
    if table.bucket_by:
        settings[BUCKETING_VERSION] = table.bucketing_version, new.bucketing_version
    for name, (ours, theirs) in settings.items():
        if _folded(ours) != _folded(theirs):
            raise _mismatch(name, ours, theirs)


def check_same_spelling(table: Definition, new: Definition) -> None:
    """Text is read by the table's delimiters, so new files must be written with the same."""
    if new.format is not None and not is_self_describing(new.format):
        for key, value in used_by(new.format, new.properties).items():
            if value != (ours := table.properties.get(key)):
                raise _mismatch(key, ours, value)


def _mismatch(name: str, ours: object, theirs: object) -> SchemaError:
    return SchemaError(
        f"the table has {name}={ours!r}, and the new rows {theirs!r}; "
        "leave the option out, or overwrite the whole table"
    )


def written_schema(table: pa.Schema, rows: pa.Schema, fixed: Collection[str]) -> pa.Schema:
    """The table's schema, but with the rows' own timestamp units, which their range may need.

    `fixed` are the columns, in lower case, that must keep the table's unit.
    """
    names = Names(rows)

    def choose(field: pa.Field) -> pa.Field:
        index = names.match(field.name, table)
        if index is None or (kind := rows.field(index).type) == field.type:
            return field
        if field.name.lower() in fixed:
            return field
        differs_in_unit = in_unit(plain_type(kind), "ns") == field.type != plain_type(kind)
        return field.with_type(kind) if differs_in_unit else field

    return pa.schema(map(choose, table), table.metadata)


def still_reads(table: Definition, written: Definition) -> bool:
    """Whether files written to one definition belong in the table as another writer left it."""
    ours, theirs = written.data_schema, table.data_schema
    if any(theirs.field(key).type != ours.field(key).type for key in written.bucket_by):
        return False
    if is_self_describing(written.format):
        names = Names(theirs)
        pairs = ((field, theirs.field(names.index(field.name))) for field in ours)
        return all(_is_part_of(a, b) for a, b in pairs)
    # Text goes by position, at every level.
    return all(
        table.properties.get(key) == value for key, value in written.properties.items()
    ) and all(
        a.name == b.name
        and (a.type == b.type or not pa.types.is_nested(a.type))
        and keep_spelling(pa.schema([a]), pa.schema([b]))[0].type == b.type
        for a, b in zip(ours, theirs, strict=False)
    )


def _is_part_of(ours: pa.Field, theirs: pa.Field) -> bool:
    a, b = plain_type(ours.type), plain_type(theirs.type)
    return bool(a == b or pa.types.is_null(a) or (pa.types.is_nested(a) and a.id == b.id))

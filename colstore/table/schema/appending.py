"""How new rows fit a table that is already there."""

from dataclasses import replace

import pyarrow as pa

from colstore.errors import SchemaError
from colstore.formats.registry import infers_types, is_delimited, is_self_describing, is_text
from colstore.io import Location
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.listing import list_folder
from colstore.table.metadata.properties import BUCKETING_VERSION, check_properties, used_by
from colstore.table.read.dataset import open_dataset
from colstore.table.schema.evolution import ConflictError, is_positional, merge
from colstore.table.schema.names import Names
from colstore.table.write.spec import WriteSpec
from colstore.types.storage import map_leaves, plain_type


def infer_definition(root: Location, schema: pa.Schema, spec: WriteSpec) -> Definition | None:
    """What another writer's files say of their table; None if there are none.

    What they cannot say, the types of partition values and of text fields, is the new rows'.
    """
    if not list_folder(root).files:
        return None
    properties = check_properties(spec.properties)
    found = open_dataset(root, fallback_properties=properties).definition
    if infers_types(found.format) or (found.format is None and is_text(spec.format)):
        # One definition would give all of the files the new ones' delimiters and encoding.
        raise SchemaError(
            f"{root}: its files need not be spelled alike, so rows cannot be appended to them; "
            "convert the folder to a table first"
        )
    if is_delimited(found.format) and is_positional(found.data_schema):
        return open_dataset(
            root, schema=schema, format=found.format, properties=properties
        ).definition
    names = Names(schema)
    keys = [found.schema.field(key) for key in found.partition_by]
    keys = [key if (n := names.index(key.name)) is None else schema.field(n) for key in keys]
    typed = pa.schema([*found.data_schema, *keys], found.schema.metadata)
    return replace(
        open_dataset(root, schema=typed).definition,
        format=found.format,
        properties=found.properties,
    )


def inherit(spec: WriteSpec, table: Definition, schema: pa.Schema) -> WriteSpec:
    """The options, with the table's own wherever they are silent."""
    names = Names(schema)
    is_sortable = all(names.index(name) is not None for name, _ in table.sort_by)
    return spec.with_defaults(table if is_sortable else replace(table, sort_by=()))


def extend(table: Definition, new: Definition) -> Definition:
    """The table once it also holds files written to `new`: wider, perhaps, but laid out alike."""
    _check_same_layout(table, new)
    stored, added = table.data_schema, new.data_schema
    # A key's type decides its bucket.
    names = Names(added)
    for key in table.bucket_by:
        if (index := names.index(key)) is not None:
            added = added.set(index, added.field(index).with_type(stored.field(key).type))
    try:
        is_unnamed = is_positional(stored) and not is_positional(added)
        merged = merge(added, stored) if is_unnamed else merge(stored, added)
    except ConflictError as conflict:
        raise conflict.naming(
            "the table", "the new rows", "cast it, or overwrite the table"
        ) from None
    keys = [table.schema.field(key).with_nullable(True) for key in table.partition_by]
    return replace(
        table,
        schema=pa.schema([*merged, *keys], merged.metadata),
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


def written_schema(table: pa.Schema, rows: pa.Schema) -> pa.Schema:
    """The table's schema, but with the rows' own timestamp units, which their range may need."""
    names = Names(rows)

    def choose(field: pa.Field) -> pa.Field:
        index = names.match(field.name, table)
        if index is None or (kind := rows.field(index).type) == field.type:
            return field
        return (
            field.with_type(kind)
            if _as_nanoseconds(kind) == field.type != plain_type(kind)
            else field
        )

    return pa.schema(map(choose, table), table.metadata)


def _as_nanoseconds(kind: pa.DataType) -> pa.DataType:
    def change(leaf: pa.DataType) -> pa.DataType:
        return pa.timestamp("ns", leaf.tz) if pa.types.is_timestamp(leaf) else leaf

    return map_leaves(plain_type(kind), change)

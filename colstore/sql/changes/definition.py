"""ALTER TABLE on columns, properties, format and layout: the new definition, and storing it."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from typing import TypeAlias, assert_never

import pyarrow as pa

from colstore.errors import ColstoreError, QueryError, located
from colstore.formats.registry import get_format, is_delimited
from colstore.plan.settings import Settings
from colstore.sql.catalog import Catalog, StoredTable
from colstore.sql.changes.existing_files import Altered, must_rewrite
from colstore.sql.changes.tables import declared_definition
from colstore.sql.ddl import (
    COMMENT_KEY,
    Buckets,
    Skew,
    comment_of,
    data_column,
    pop_bucketing_version,
)
from colstore.sql.output import check_writable
from colstore.sql.parse import commands
from colstore.sql.records import write_view
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.state import State, read_state
from colstore.table.write.commit import Change, Transaction

Rewriter: TypeAlias = Callable[[Definition, Mapping[str, str]], object]
"""Overwrites the table with its own rows, given an `Altered`."""


def alter(command: commands.Alter, catalog: Catalog, settings: Settings, rewrite: Rewriter) -> None:
    name, change = command.table.text, command.change
    with command.table.blamed():
        view = catalog.view(name)
        is_for_view = view and isinstance(change, commands.SetStorage | commands.UnsetProperties)
        table = None if is_for_view else catalog.stored(name)
        old = declared_definition(table) if table else catalog.definition_of(name)
        new, sources = _altered(old, change)
    if table is None:
        assert view is not None
        return write_view(catalog.folder(name), replace(view, properties=new.properties))
    state = read_state(table.folder)
    with command.table.blamed():
        new, external = _without_switches(new, table)
        if not external:
            with located(name):
                check_writable(new)
        if must_rewrite(table, old, Altered(new, sources), external, catalog, settings):
            rewrite(new, sources)
            return
    if external and not table.is_external:
        return catalog.declare(table, new, external=True)
    _store(table, new, state)


def _altered(old: Definition, change: commands.Alteration) -> Altered:
    same = {name: name for name in old.data_schema.names}
    match change:
        case commands.AddColumns(columns, replaces=False):
            return _with_columns(old, [*old.data_schema, *columns], same)
        case commands.AddColumns(columns):
            by_name = {name.lower(): name for name in same}
            sources = {
                c.name: by_name[c.name.lower()] for c in columns if c.name.lower() in by_name
            }
            if is_delimited(old.format):  # Text has no names, so its fields go by their places.
                sources = dict(zip((column.name for column in columns), same, strict=False))
            return _with_columns(old, list(columns), sources)
        case commands.ChangeColumn():
            return _with_changed_column(old, change)
        case commands.SetStorage(formats, properties):
            format = old.format if old.format in formats or not formats else formats[0]
            properties = get_format(format).own_properties(properties) if format else properties
            return Altered(
                replace(old, format=format, properties={**old.properties, **properties}), same
            )
        case commands.UnsetProperties(keys, if_exists):
            for key in () if if_exists else keys:
                if key.text not in old.properties:
                    raise key.error(f"there is no property {key.text!r}")
            gone = {key.text for key in keys}
            kept = {key: value for key, value in old.properties.items() if key not in gone}
            return Altered(replace(old, properties=kept), same)
        case commands.NotSorted():
            return Altered(replace(old, sort_by=()), same)
        case Buckets() | Skew():
            return Altered(change.applied(old), same)
    assert_never(change)


def _with_changed_column(old: Definition, change: commands.ChangeColumn) -> Altered:
    name, new = data_column(change.old, old), change.new
    place = old.data_schema.names.index(name)
    if not comment_of(new) and (comment := comment_of(old.schema.field(name))):
        new = new.with_metadata({**(new.metadata or {}), COMMENT_KEY: comment})
    fields = [field for field in old.data_schema if field.name != name]
    sources = {field.name: field.name for field in fields} | {new.name: name}
    if change.after and (after := data_column(change.after, old)) != name:
        place = [field.name for field in fields].index(after) + 1
    fields.insert(0 if change.is_first else place, new)
    return _with_columns(old, fields, sources)


def _with_columns(old: Definition, fields: list[pa.Field], sources: dict[str, str]) -> Altered:
    """Keys of buckets, order and skew follow their columns."""
    fields = [*fields, *map(old.schema.field, old.partition_by)]
    names = [field.name.lower() for field in fields]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise QueryError(f"there would be two columns named {repeated!r}")
    renamed = {source: name for name, source in sources.items()}
    for key in (*old.bucket_by, *old.skewed_by, *dict(old.sort_by)):
        if key not in renamed:
            raise QueryError(
                f"the table is clustered, sorted or skewed by {key!r}, so that must stay"
            )
    new = replace(
        old,
        schema=pa.schema(fields, old.schema.metadata),
        bucket_by=tuple(renamed[key] for key in old.bucket_by),
        sort_by=tuple((renamed[key], descending) for key, descending in old.sort_by),
        skewed_by=tuple(renamed[key] for key in old.skewed_by),
    )
    return Altered(new, sources)


def _without_switches(new: Definition, table: StoredTable) -> tuple[Definition, bool]:
    """Take out the properties that are parts of the definition. Says if the table is external."""
    properties = dict(new.properties)
    external = properties.pop("EXTERNAL", str(table.is_external)).lower() == "true"
    if table.is_external and not external:
        raise QueryError("an external table stays one, since its files may be another tool's")
    version = pop_bucketing_version(properties, new.bucketing_version)
    return replace(new, properties=properties, bucketing_version=version), external


def _store(table: StoredTable, new: Definition, checked: State) -> None:
    def decide(state: State) -> Change:
        if state.commit != checked.commit or state.definition != table.definition:
            raise ColstoreError(
                f"{table.folder}: another writer changed it meanwhile; run it again"
            )
        return Change(new, [], [], state.is_owned)

    with closing(Transaction(table.folder)) as transaction:
        transaction.commit(decide)

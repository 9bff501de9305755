"""CREATE, DROP and RENAME of tables, views and databases."""

from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa

from colstore.errors import QueryError, located
from colstore.io import files
from colstore.plan.settings import Settings
from colstore.sql.catalog import Catalog, StoredTable, holds_files
from colstore.sql.ddl import COMMENT_KEY, CreateTable
from colstore.sql.output import check_writable, with_format
from colstore.sql.parse import commands
from colstore.sql.records import (
    VIEW_NAME,
    StoredView,
    changing_partition_records,
    write_view,
)
from colstore.sql.warehouse import DEFAULT_DATABASE, check_name, is_within
from colstore.table.metadata.definition import PARTITIONS_NAME, Definition
from colstore.table.metadata.located import read_partition_records
from colstore.table.write.drop import drop_table, forget_table, move_table


def create_table(create: CreateTable, catalog: Catalog, settings: Settings) -> None:
    name, definition = create.name.text, create.definition
    with create.name.blamed():
        if create.if_not_exists and catalog.exists(name, create.temporary):
            return catalog.warehouse.remember_keys(definition.location)
        table = catalog.new_table(name, definition.location, create.external, create.temporary)
    if create.like is not None:
        with create.like.blamed():
            model = catalog.definition_of(create.like.text)
        format = definition.format or model.format
        kept = model.properties if format and format == model.format else {}
        properties = {**kept, **definition.properties}
        definition = replace(
            model, format=format, properties=properties, location=definition.location
        )
    definition = with_format(definition, settings)
    if not create.external:
        with located(name):
            check_writable(definition)
    catalog.declare(table, definition, create.external)


def create_view(
    create: commands.CreateView, catalog: Catalog, bind: Callable[[], pa.Schema]
) -> None:
    """`bind` gives the columns of its query."""
    name = create.name.text
    with create.name.blamed():
        if create.if_not_exists and catalog.exists(name):
            return
        is_replaced = create.replaces and catalog.view(name) is not None
        folder = catalog.folder(name) if is_replaced else catalog.new_table(name).folder
    given = bind()
    if create.columns and len(create.columns) != len(given):
        raise create.name.error(f"{len(create.columns)} names for {len(given)} columns")
    fields = list(given)
    for place, (column, comment) in enumerate(create.columns):
        metadata = {**(fields[place].metadata or {}), COMMENT_KEY: comment}
        fields[place] = fields[place].with_name(column.text).with_metadata(metadata)
    names = [field.name.lower() for field in fields]
    if repeated := next((each for each in names if names.count(each) > 1), None):
        raise create.name.error(f"the view has two columns named {repeated!r}; use an alias")
    schema, own_names = pa.schema(fields), tuple(given.names)
    write_view(
        folder, StoredView(create.text, catalog.database, schema, own_names, create.properties)
    )


def drop(command: commands.Drop, catalog: Catalog, settings: Settings) -> None:
    name = command.table.text
    with command.table.blamed():
        may_be_missing = command.if_exists or settings["hive.exec.drop.ignorenonexistent"]
        if may_be_missing and not catalog.exists(name):
            return check_name(catalog.split(name)[1], "table")
        if not command.is_view and catalog.unregister(name):
            return
        catalog.folder(name)
        if (is_view := catalog.view(name) is not None) == command.is_view:
            _dropping(name, catalog)()
        elif not command.if_exists:
            kind = "view" if is_view else "table"
            raise QueryError(f"{name!r} is a {kind}; use DROP {kind.upper()}")


def _dropping(name: str, catalog: Catalog) -> Callable[[], None]:
    """Check that a table or view may be dropped, and give what drops it."""
    folder = catalog.folder(name)
    table = None if catalog.view(name) else catalog.stored(name)
    is_deleted = table is not None and not table.is_external
    if table and is_deleted:
        catalog.check_may("delete", table, folder)

    def run() -> None:
        if table is None:
            files.remove_file(folder / VIEW_NAME)
            return files.remove_if_empty(folder)
        files.remove_file(folder / PARTITIONS_NAME)
        (drop_table if is_deleted else forget_table)(folder)

    return run


def drop_database(command: commands.DropDatabase, catalog: Catalog, settings: Settings) -> None:
    name = command.name.text.lower()
    may_be_missing = command.if_exists or settings["hive.exec.drop.ignorenonexistent"]
    if may_be_missing and not catalog.warehouse.has_database(name):
        return
    with command.name.blamed():
        if name == DEFAULT_DATABASE:
            raise QueryError("the default database cannot be dropped")
        if (tables := catalog.names(name)) and not command.cascade:
            raise QueryError(f"the database holds {tables[0]!r}; drop its tables, or add CASCADE")
        while tables:  # A temporary table may hide another.
            for run in [_dropping(f"{name}.{table}", catalog) for table in tables]:
                run()
            tables = [table for table in tables if catalog.exists(f"{name}.{table}")]
        catalog.warehouse.drop_database(name)


def rename(command: commands.Rename, catalog: Catalog) -> None:
    """A managed table's files move with it, and an external table's stay."""
    name = command.table.text
    with command.table.blamed():
        folder, view = catalog.folder(name), catalog.view(name)
    with command.to.blamed():
        target = catalog.new_table(command.to.text, temporary=catalog.is_temporary(name))
    if view:
        write_view(target.folder, view)
        return _dropping(name, catalog)()
    table, records = catalog.stored(name), read_partition_records(folder)
    if table.is_external and (definition := table.definition):
        place = definition.location or (folder.path if folder.is_local else str(folder))
        catalog.declare(
            replace(table, folder=target.folder), replace(definition, location=place), True
        )
        forget_table(folder)
    else:
        with command.table.blamed():
            catalog.check_may("move", table, folder)
            if any(at and is_within(at, folder) for at in catalog.recorded(table).values()):
                raise QueryError(
                    "a partition has its LOCATION in the table's folder; drop it first"
                )
        move_table(folder, target.folder)
    if records:
        with changing_partition_records(target.folder) as carried:
            carried.update(records)
        files.remove_file(folder / PARTITIONS_NAME)
        files.remove_if_empty(folder)


def set_location(command: commands.SetLocation, catalog: Catalog) -> None:
    """The table becomes external, as it would if it had been made with a LOCATION."""
    with command.table.blamed():
        table = catalog.stored(command.table.text)
        definition = declared_definition(table)
        if not table.is_external and holds_files(table.folder):
            raise QueryError("its files would be left in no table; TRUNCATE it first")
    if not (path := command.path.text):
        raise command.path.error("LOCATION is empty")
    moved = replace(table, location=catalog.warehouse.locate(path))
    catalog.declare(moved, replace(definition, location=path), external=True)


def declared_definition(table: StoredTable) -> Definition:
    """What ALTER TABLE changes. A guess is never stored, and no folder gains a file for it."""
    if table.definition is None or not table.is_declared:
        raise QueryError(
            f"no statement declared {table.folder}, so it has no definition to alter; give it one "
            "under another name with CREATE EXTERNAL TABLE ... LIKE ... LOCATION"
        )
    return table.definition

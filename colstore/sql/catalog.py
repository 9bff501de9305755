"""The tables and views that a session can name: stored, temporary and registered ones.

A name is `table`, in the current database, or `database.table`.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from colstore.arrow.rows import concatenate
from colstore.errors import QueryError, suggestion
from colstore.formats.protocols import EVERY_ROW
from colstore.io import Location, files
from colstore.io.location import locate
from colstore.io.sink import write_bytes
from colstore.sql.declared import declared
from colstore.sql.records import (
    BELOW_TABLE,
    VIEW_NAME,
    StoredView,
    read_view,
)
from colstore.sql.warehouse import DEFAULT_DATABASE, NAME, Warehouse, check_name, is_within
from colstore.table.metadata.definition import (
    DEFINITION_NAME,
    EXTERNAL_MARK,
    PARTITIONS_NAME,
    Definition,
)
from colstore.table.metadata.listing import list_source
from colstore.table.metadata.located import read_partition_records
from colstore.table.metadata.state import RECORD_NAME, is_visible, read_definition, read_state
from colstore.table.read.dataset import Dataset, open_dataset
from colstore.table.write.commit import write_definition
from colstore.table.write.inputs import as_tables
from colstore.types.conversion import convert_column
from colstore.types.storage import check_schema, plain_type
from colstore.types.timestamps import NANOSECONDS_FIRST


@dataclass(frozen=True)
class RegisteredFiles:
    source: Any
    options: Mapping[str, Any]


@dataclass(frozen=True)
class StoredTable:
    """A table of the warehouse. A folder that Hive wrote has no definition."""

    folder: Location
    location: Location
    """Where its files are."""
    definition: Definition | None

    @property
    def is_external(self) -> bool:
        is_marked = files.kind_of(self.folder / EXTERNAL_MARK) is not None
        return is_marked or bool(self.definition and self.definition.location)

    @property
    def is_declared(self) -> bool:
        """Whether its definition is a statement's, and not just what its writer found."""
        return self.definition is not None and self.definition.is_declared is not False

    def check_is_ours(self, verb: str) -> None:
        """Only a table that colstore made has its files deleted or moved."""
        if self.is_external:
            raise QueryError(f"it is an external table, so colstore will not {verb} its files")
        is_version_1 = self.definition is not None and self.definition.is_declared is None
        if read_state(self.folder).is_owned or (is_version_1 and not holds_files(self.folder)):
            return
        if is_version_1:
            raise QueryError(
                f"{self.folder} is of format version 1, which does not record who made a table, so "
                f"it may be another tool's; if it is yours to {verb}, do that to its folder by hand"
            )
        raise QueryError(f"colstore did not make {self.folder}, so it will not {verb} it")


class Catalog:
    """`is_shared` says that other machines run the tasks, and must see temporary tables too."""

    def __init__(
        self, warehouse: str | os.PathLike[str] | None, filesystem: Any, is_shared: bool = False
    ) -> None:
        self.warehouse = Warehouse(warehouse, filesystem)
        self.database = DEFAULT_DATABASE
        self.inference = EVERY_ROW
        """With the threads on which tables are opened."""
        self._registered: dict[str, pa.Table | RegisteredFiles] = {}
        self._is_shared = is_shared
        self._temporary: Location | None = None
        """Holds a folder of temporary tables for each database."""

    def close(self) -> None:
        self._registered.clear()
        self.database, self._temporary = DEFAULT_DATABASE, None
        self.warehouse.close()

    def register(self, name: str, source: Any, options: Mapping[str, Any]) -> None:
        if isinstance(source, str | os.PathLike | list | tuple) or hasattr(source, "read"):
            options = {"filesystem": self.warehouse.filesystem, **options}
            options |= declared(options.pop("schema", None))
            if isinstance(source, str | os.PathLike):
                source = locate(source, options["filesystem"])  # The working folder may change.
            list_source(source, options["filesystem"])
            self._registered[name.lower()] = RegisteredFiles(source, options)
            return
        if options:
            raise QueryError(
                f"{', '.join(options)}: these options are for files, not for rows in memory"
            )
        schema, tables = as_tables(source)
        check_schema(schema)
        rows = concatenate(list(tables), schema)
        fields = [field.with_type(plain_type(field.type)).with_nullable(True) for field in schema]
        columns = [convert_column(column, plain_type(column.type)) for column in rows.columns]
        self._registered[name.lower()] = pa.table(columns, schema=pa.schema(fields))

    def unregister(self, name: str) -> bool:
        """Whether the name was one of registered data."""
        return self._registered.pop(self._registered_as(name), None) is not None

    def _registered_as(self, name: str) -> str:
        """Registered data is seen from every database, and is also in the default one."""
        name = name.lower()
        return name if name in self._registered else name.removeprefix(f"{DEFAULT_DATABASE}.")

    def _is_registered(self, name: str) -> bool:
        return self._registered_as(name) in self._registered

    def split(self, name: str) -> tuple[str, str]:
        """The database and the table, in lower case."""
        database, dot, table = name.lower().rpartition(".")
        if dot and not (NAME.fullmatch(database) and NAME.fullmatch(table)):
            return self.database, name.lower()
        return database or self.database, table

    def names(self, database: str | None = None) -> list[str]:
        """Of a database's tables and views."""
        database = (database or self.database).lower()
        stored = (name for name, _ in self._tables_in(database))
        return sorted({*stored, *(self._registered if database == DEFAULT_DATABASE else ())})

    def _tables_in(self, database: str) -> Iterator[tuple[str, Location]]:
        if self.warehouse.is_unused and database == DEFAULT_DATABASE:
            homes = []
        else:
            homes = [self.warehouse.folder_of(database)]
        for home in homes + ([self._temporary / database] if self._temporary else []):
            yield from (each for each in _folders(home).items() if _holds_table(each[1]))

    def _every_table(self) -> Iterator[tuple[str, Location]]:
        for database in self.warehouse.databases():
            prefix = "" if database == DEFAULT_DATABASE else f"{database}."
            yield from ((prefix + name, folder) for name, folder in self._tables_in(database))

    def _folder_of(self, name: str, temporary: bool) -> Location:
        """The folder that a table has or would have."""
        database, table = self.split(name)
        check_name(table, "table")
        home = self.warehouse.folder_of(database)
        if temporary:
            self._temporary = self._temporary or self.warehouse.temporary_folder(self._is_shared)
            home = self._temporary / database
        folder = home / table
        return folder if files.kind_of(folder) else _folders(home).get(table, folder)

    def _find(self, name: str, temporary: bool | None = None) -> Location | None:
        """The folder of a table or view. A temporary one hides any other of its name."""
        database, table = self.split(name)
        if not (NAME.fullmatch(table) and self.warehouse.has_database(database)):
            return None
        kinds = [True] * bool(self._temporary) + [False] if temporary is None else [temporary]
        return next(filter(_holds_table, (self._folder_of(name, kind) for kind in kinds)), None)

    def exists(self, name: str, temporary: bool | None = None) -> bool:
        return self._is_registered(name) or self._find(name, temporary) is not None

    def is_temporary(self, name: str) -> bool:
        return self._temporary is not None and self._find(name, temporary=True) is not None

    def folder(self, name: str) -> Location:
        """Of a table or view of the warehouse."""
        if self._is_registered(name):
            raise QueryError(
                f"{name!r} is registered, so it is read-only; declare its folder with "
                "CREATE EXTERNAL TABLE, or copy it with CREATE TABLE AS"
            )
        if (folder := self._find(name)) is None:
            database, table = self.split(name)
            known = self.names(database)
            advice = suggestion(table, known) if known else "there are no tables yet"
            raise QueryError(f"unknown table {name!r}; {advice}")
        return folder

    def view(self, name: str) -> StoredView | None:
        folder = None if self._is_registered(name) else self._find(name)
        return read_view(folder) if folder else None

    def stored(self, name: str) -> StoredTable:
        folder = self.folder(name)
        if files.kind_of(folder / VIEW_NAME):
            raise QueryError(f"{name!r} is a view, and this needs a table")
        return self._stored_in(folder)

    def _stored_in(self, folder: Location) -> StoredTable:
        definition = read_definition(folder)
        if definition and definition.location:
            return StoredTable(folder, self.warehouse.locate(definition.location), definition)
        return StoredTable(folder, folder, definition)

    def open(self, name: str, **options: Any) -> Dataset | pa.Table:
        """The table as it is now. The caller closes a Dataset."""
        match self._registered.get(self._registered_as(name)):
            case None:
                table = self.stored(name)
                return _as_declared(self.open_stored(table, **options), table)
            case RegisteredFiles(source, own):
                properties = {**options.get("properties", {}), **(own.get("properties") or {})}
                options = {**options, **own, "properties": properties}
                timestamps = options.get("timestamps", NANOSECONDS_FIRST)
                options["timestamps"] = replace(
                    timestamps, unit=options.pop("timestamp_unit", None)
                )
                return open_dataset(source, moves_rows=True, inference=self.inference, **options)
            case rows:
                return rows

    def open_stored(self, table: StoredTable, **options: Any) -> Dataset:
        if table.definition and table.definition.location:
            options = {"definition": table.definition, **options}
        recorded = self.recorded(table)
        return open_dataset(
            table.location, partitions=recorded, inference=self.inference, **options
        )

    def recorded(self, table: StoredTable) -> dict[str, Location | None]:
        """A table's partitions that have a LOCATION, and with None those that were dropped."""
        records = read_partition_records(table.folder).items()
        return {
            name: self.locate_partition(table, place) if place else None for name, place in records
        }

    def locate_partition(self, table: StoredTable, place: str) -> Location:
        if place.startswith(BELOW_TABLE):
            return table.location / place.removeprefix(BELOW_TABLE)
        return self.warehouse.locate(place)

    def definition_of(self, name: str) -> Definition:
        """What was declared, or else what the files or rows show."""
        if view := self.view(name):
            return Definition(view.schema, properties=view.properties)
        table = None if self._is_registered(name) else self.stored(name)
        if table and table.is_declared and (found := table.definition):
            if not found.bucket_by:
                return found
            with closing(self.open(name)) as opened:  # Its rows may show another hash version.
                return replace(found, bucketing_version=opened.definition.bucketing_version)
        if isinstance(rows := self.open(name), pa.Table):
            return Definition(rows.schema)
        rows.close()
        return rows.definition

    def facts(self, name: str) -> dict[str, str]:
        """Whose a table's files are, and where, with no secret shown."""
        if self._is_registered(name):
            return {"Table type": "REGISTERED"}
        if view := self.view(name):
            return {"Table type": "VIRTUAL_VIEW", "View text": view.text}
        table = self.stored(name)
        kind = "EXTERNAL_TABLE" if table.is_external else "MANAGED_TABLE"
        return {"Table type": kind, "Location": str(table.location)}

    def new_table(
        self,
        name: str,
        location: str | None = None,
        external: bool = False,
        temporary: bool = False,
    ) -> StoredTable:
        """Where a new table or view would be. Only an external table may take over files."""
        self.warehouse.remember_keys(location)
        folder = self._folder_of(name, temporary)
        kind = files.kind_of(folder)
        if self._is_registered(name) or (kind == "folder" and _is_defined(folder)):
            raise QueryError(f"the table {name!r} already exists")
        found = folder if location is None else self.warehouse.locate(location)
        takes_over = external and is_within(found, folder)
        if kind == "file" or (holds_files(folder) and not takes_over):
            raise QueryError(
                f"{folder} already exists and holds files; declare them with CREATE EXTERNAL TABLE"
            )
        if location is not None and files.kind_of(found) is None:
            self.check_outside_tables(found)
        return StoredTable(folder, found, None)

    def check_outside_tables(self, location: Location) -> None:
        """Refuse a place in a table's folder, where new files would change or break that table."""
        for name, folder in self._every_table():
            if is_within(location, folder):
                raise QueryError(
                    f"{location} belongs to the table {name!r}; INSERT into that table, "
                    "or write somewhere else"
                )

    def check_spares_tables(self, directory: Location) -> None:
        """Refuse to overwrite a directory that is, holds or lies in any table's location."""
        self.check_outside_tables(directory)
        places = (*self._every_table(), *self._other_locations(), *self._registered_locations())
        for name, location in places:
            if is_within(directory, location) or is_within(location, directory):
                raise QueryError(
                    f"the table {name!r} has its files at {location}; INSERT into that table, "
                    "or write somewhere else"
                )

    def check_may(self, verb: str, table: StoredTable, *places: Location) -> None:
        """Files leave these places only if the table is ours, and no other table reads them."""
        table.check_is_ours(verb)
        for other, location in self._other_locations(but=table.folder):
            if any(is_within(location, place) for place in places):
                raise QueryError(f"the external table {other!r} has its files there; drop it first")

    def _other_locations(self, but: Location | None = None) -> Iterator[tuple[str, Location]]:
        """The LOCATION of each table and partition that has one."""
        for name, folder in self._every_table():
            marks = (EXTERNAL_MARK, PARTITIONS_NAME)
            if folder != but and any(files.kind_of(folder / mark) for mark in marks):
                table = self._stored_in(folder)
                places = (table.location, *self.recorded(table).values())
                yield from ((name, place) for place in places if place and place != folder)

    def _registered_locations(self) -> Iterator[tuple[str, Location]]:
        for name, table in self._registered.items():
            if isinstance(table, RegisteredFiles):
                with suppress(FileNotFoundError):
                    listing = list_source(table.source, table.options["filesystem"])
                    places = (
                        [listing.folder] if listing.folder else [f.location for f in listing.files]
                    )
                    yield from ((name, at) for at in places if isinstance(at, Location))

    def declare(self, table: StoredTable, definition: Definition, external: bool) -> None:
        """Enter a table at the place that `new_table` gave."""
        if external:
            if files.kind_of(table.location) is None:
                files.make_folders(table.location)
            files.make_folders(table.folder)
            write_bytes(table.folder / EXTERNAL_MARK, b"")
        location = definition.location and self.warehouse.to_store(definition.location)
        definition = replace(
            definition, location=location, is_declared=True, guessed_keys=(), stored_keys=()
        )
        write_definition(table.folder, definition, is_owned=not external)


def _as_declared(dataset: Dataset, table: StoredTable) -> Dataset:
    """A folder such as `p=1` gives a declared table no new column, and moves none to the end."""
    found, declared = dataset.definition, table.definition
    if not (declared and table.is_declared) or found.partition_by == declared.partition_by:
        return dataset
    shown = dataset.with_schema(dataset.select(declared.schema.names))
    names = set(shown.schema.names)
    shown.definition = replace(
        shown.definition,
        partition_by=tuple(key for key in found.partition_by if key in names),
        guessed_keys=tuple(key for key in found.guessed_keys if key in names),
    )
    return shown


def _folders(home: Location) -> dict[str, Location]:
    found = sorted(
        e.path for e in files.list_folder(home) if e.is_folder and NAME.fullmatch(e.path)
    )
    return {name.lower(): home / name for name in found}


def holds_files(folder: Location) -> bool:
    entries = files.list_folder(folder) if files.kind_of(folder) == "folder" else []
    return any(is_visible(entry.path, entry.is_folder) for entry in entries)


def _is_defined(folder: Location) -> bool:
    return any(files.kind_of(folder / name) for name in (RECORD_NAME, DEFINITION_NAME, VIEW_NAME))


def _holds_table(folder: Location) -> bool:
    if _is_defined(folder):
        return True
    return holds_files(folder) and not files.kind_of(folder / EXTERNAL_MARK)

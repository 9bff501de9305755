"""The tables that a session can name: a warehouse's folders, and what was registered."""

import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from colstore.arrow.rows import concatenate
from colstore.errors import QueryError, suggestion
from colstore.io import Location, files
from colstore.io.location import locate, redact, without_secrets
from colstore.io.sink import write_bytes
from colstore.sql.declared import declared
from colstore.table.metadata.definition import (
    DEFINITION_NAME,
    EXTERNAL_MARK,
    Definition,
)
from colstore.table.metadata.listing import list_source
from colstore.table.metadata.state import RECORD_NAME, is_visible, read_definition, read_state
from colstore.table.read.dataset import Dataset, open_dataset
from colstore.table.write.commit import write_definition
from colstore.table.write.drop import drop_table, forget_table
from colstore.table.write.inputs import as_tables
from colstore.types.storage import check_schema, convert_column, plain_type
from colstore.types.timestamps import NANOSECONDS_FIRST

_TABLE_NAME = re.compile(r"[^\W_]\w{0,127}")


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


class Catalog:
    """With no `warehouse`, a temporary one is made on first use and removed by `close`."""

    def __init__(self, warehouse: str | os.PathLike[str] | None, filesystem: Any) -> None:
        self._filesystem = filesystem
        self._registered: dict[str, pa.Table | RegisteredFiles] = {}
        self._warehouse = None if warehouse is None else locate(warehouse, filesystem)
        self._options = "".join(without_secrets(str(warehouse)).partition("?")[1:])
        """The query of the warehouse's URI, such as its endpoint."""
        self._with_keys: dict[str, str] = {}
        """URIs as they were typed, by the form in which they are stored."""
        self._removal: weakref.finalize[..., Catalog] | None = None
        if self._warehouse and files.kind_of(self._warehouse) == "file":
            raise QueryError(f"{self._warehouse}: a warehouse is a folder of tables, not a file")

    @property
    def warehouse(self) -> Location:
        if self._warehouse is None:
            path = tempfile.mkdtemp(prefix="colstore-warehouse-")
            self._removal = weakref.finalize(self, _remove_if_ours, path, os.getpid())
            self._warehouse = locate(path)
        return self._warehouse

    def close(self) -> None:
        self._registered.clear()
        self._with_keys.clear()
        if self._removal is not None:
            self._removal()
            self._warehouse = self._removal = None

    def remember_keys(self, uri: str | None) -> None:
        """Hold a LOCATION's keys for this session. They are never stored."""
        if uri and (stored := without_secrets(uri)) != uri:
            self._with_keys[stored] = uri

    def locate(self, path: str, *, local: bool = False) -> Location:
        """A path in a statement. One in the warehouse's bucket gets its endpoint and keys."""
        if local or path.startswith("file://"):
            return locate(path)
        path, home = self._with_keys.get(path, path), self._warehouse
        store = home and re.match(r"[^/]+://[^/]+", home.shown)
        is_keyless = path in (redact(path), redact(path) + self._options)
        if home and store and path.startswith(f"{store[0]}/") and is_keyless:
            path = redact(path)
            root = home.path.removesuffix(home.shown[store.end() :])
            return Location(root + path[store.end() :].rstrip("/"), path, home.filesystem)
        return locate(path, self._filesystem)

    def register(self, name: str, source: Any, options: Mapping[str, Any]) -> None:
        if isinstance(source, str | os.PathLike | list | tuple) or hasattr(source, "read"):
            options = {"filesystem": self._filesystem, **options}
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

    def names(self) -> list[str]:
        stored = (name for name, folder in self._folders().items() if _holds_table(folder))
        return sorted({*self._registered, *stored})

    def _folders(self) -> dict[str, Location]:
        entries = files.list_folder(self._warehouse) if self._warehouse else []
        found = sorted(e.path for e in entries if e.is_folder and _TABLE_NAME.fullmatch(e.path))
        return {name.lower(): self.warehouse / name for name in found}

    def _folder_of(self, name: str) -> Location:
        """The folder that a table has or would have, which is always inside the warehouse."""
        if not _TABLE_NAME.fullmatch(name):
            raise QueryError(
                f"{name!r} cannot name a table: use up to 128 letters, digits and _, and no _ first"
            )
        folder = self.warehouse / name.lower()
        return folder if files.kind_of(folder) else self._folders().get(name.lower(), folder)

    def exists(self, name: str) -> bool:
        if name.lower() in self._registered:
            return True
        return bool(_TABLE_NAME.fullmatch(name)) and _holds_table(self._folder_of(name))

    def stored(self, name: str) -> StoredTable:
        if name.lower() in self._registered:
            raise QueryError(
                f"{name!r} is registered, so it is read-only; declare its folder with "
                "CREATE EXTERNAL TABLE, or copy it with CREATE TABLE AS"
            )
        if _TABLE_NAME.fullmatch(name):
            folder = self._folder_of(name)
            definition = read_definition(folder) if files.kind_of(folder) == "folder" else None
            if definition and definition.location:
                return StoredTable(folder, self.locate(definition.location), definition)
            if definition or _holds_table(folder):
                return StoredTable(folder, folder, definition)
        known = self.names()
        advice = suggestion(name, known) if known else "there are no tables yet"
        raise QueryError(f"unknown table {name!r}; {advice}")

    def open(self, name: str, **options: Any) -> Dataset | pa.Table:
        """The table as it is now. The caller closes a Dataset."""
        match self._registered.get(name.lower()):
            case None:
                table = self.stored(name)
                is_elsewhere = table.definition and table.definition.location
                definition = table.definition if is_elsewhere else None
                return open_dataset(table.location, definition=definition, **options)
            case RegisteredFiles(source, own):
                properties = {**options.get("properties", {}), **(own.get("properties") or {})}
                options = {**options, **own, "properties": properties}
                timestamps = options.get("timestamps", NANOSECONDS_FIRST)
                options["timestamps"] = replace(
                    timestamps, unit=options.pop("timestamp_unit", None)
                )
                return open_dataset(source, moves_rows=True, **options)
            case rows:
                return rows

    def definition_of(self, name: str) -> Definition:
        """What was declared, or else what the files or rows show."""
        if name.lower() not in self._registered and (found := self._declared(name)):
            if not found.bucket_by:
                return found
            with closing(self.open(name)) as opened:  # Its rows may show another hash version.
                return replace(found, bucketing_version=opened.definition.bucketing_version)
        if isinstance(table := self.open(name), pa.Table):
            return Definition(table.schema)
        table.close()
        return table.definition

    def _declared(self, name: str) -> Definition | None:
        found = self.stored(name).definition
        return None if found and found.is_declared is False else found

    def facts(self, name: str) -> dict[str, str]:
        """Whose a table's files are, and where, with no secret shown."""
        if name.lower() in self._registered:
            return {"Table type": "REGISTERED"}
        table = self.stored(name)
        kind = "EXTERNAL_TABLE" if table.is_external else "MANAGED_TABLE"
        return {"Table type": kind, "Location": str(table.location)}

    def location_of_new(self, name: str, location: str | None, external: bool) -> Location:
        """Where a new table's files would be. Only an external table may take over files."""
        self.remember_keys(location)
        folder = self._folder_of(name)
        kind = files.kind_of(folder)
        if name.lower() in self._registered or (kind == "folder" and _is_defined(folder)):
            raise QueryError(f"the table {name!r} already exists")
        found = folder if location is None else self.locate(location)
        takes_over = external and is_within(found, folder)
        if kind == "file" or (holds_files(folder) and not takes_over):
            raise QueryError(
                f"{folder} already exists and holds files; declare them with CREATE EXTERNAL TABLE"
            )
        if location is not None and files.kind_of(found) is None:
            self.check_outside_tables(found)
        return found

    def check_outside_tables(self, location: Location) -> None:
        """Refuse a place in a table's folder, where new files would change or break that table."""
        for name, folder in self._folders().items():
            if is_within(location, folder) and _holds_table(folder):
                raise QueryError(
                    f"{location} belongs to the table {name!r}; INSERT into that table, "
                    "or write somewhere else"
                )

    def check_spares_tables(self, directory: Location) -> None:
        """Refuse to overwrite a directory that is, holds or lies in any table's location."""
        self.check_outside_tables(directory)
        for name, location in (*self._external_locations(), *self._registered_locations()):
            if is_within(directory, location) or is_within(location, directory):
                raise QueryError(
                    f"the table {name!r} has its files at {location}; INSERT into that table, "
                    "or write somewhere else"
                )

    def _external_locations(self) -> Iterator[tuple[str, Location]]:
        for name, folder in self._folders().items():
            found = read_definition(folder) if files.kind_of(folder / EXTERNAL_MARK) else None
            if found and found.location:
                yield name, self.locate(found.location)

    def _registered_locations(self) -> Iterator[tuple[str, Location]]:
        for name, table in self._registered.items():
            if isinstance(table, RegisteredFiles):
                with suppress(FileNotFoundError):
                    listing = list_source(table.source, table.options["filesystem"])
                    places = (
                        [listing.folder] if listing.folder else [f.location for f in listing.files]
                    )
                    yield from ((name, at) for at in places if isinstance(at, Location))

    def declare(
        self, name: str, definition: Definition, location: Location, external: bool
    ) -> None:
        """Enter a table whose files are at the place that `location_of_new` gave."""
        folder = self._folder_of(name)
        if external:
            if files.kind_of(location) is None:
                files.make_folders(location)
            files.make_folders(folder)
            write_bytes(folder / EXTERNAL_MARK, b"")
        if definition.location and location.is_local and "://" not in definition.location:
            # The working folder may change; but under a subtree, the path is as it was typed.
            is_same = self.locate(location.path).path == location.path
            definition = replace(definition, location=location.path) if is_same else definition
        definition = replace(definition, is_declared=True, guessed_keys=(), stored_keys=())
        write_definition(folder, definition, is_owned=not external)

    def drop(self, name: str) -> None:
        """Forget the table, and delete its files only if they are the warehouse's own."""
        if self._registered.pop(name.lower(), None) is not None:
            return
        table = self.stored(name)
        if table.is_external:
            return forget_table(table.folder)
        is_empty_version_1 = _is_version_1(table) and not holds_files(table.folder)
        if not (read_state(table.folder).is_owned or is_empty_version_1):
            raise QueryError(_why_kept(table))
        for other, location in self._external_locations():
            if is_within(location, table.folder):
                raise QueryError(f"the external table {other!r} has its files there; drop it first")
        drop_table(table.folder)


def _is_version_1(table: StoredTable) -> bool:
    return table.definition is not None and table.definition.is_declared is None


def _why_kept(table: StoredTable) -> str:
    if _is_version_1(table):
        return (
            f"{table.folder} is of format version 1, which does not record who made a table, so "
            "it may be another tool's; if it is yours to delete, remove the folder yourself"
        )
    return f"colstore did not make {table.folder}, so it will not delete it"


def _remove_if_ours(path: str, process: int) -> None:
    if os.getpid() == process:  # A forked child leaves the warehouse to its parent.
        shutil.rmtree(path, ignore_errors=True)


def holds_files(folder: Location) -> bool:
    entries = files.list_folder(folder) if files.kind_of(folder) == "folder" else []
    return any(is_visible(entry.path, entry.is_folder) for entry in entries)


def _is_defined(folder: Location) -> bool:
    return bool(files.kind_of(folder / RECORD_NAME) or files.kind_of(folder / DEFINITION_NAME))


def _holds_table(folder: Location) -> bool:
    if _is_defined(folder):
        return True
    return holds_files(folder) and not files.kind_of(folder / EXTERNAL_MARK)


def is_within(inner: Location, outer: Location) -> bool:
    """Whether one place is the other, or lies below it."""
    if inner.is_local != outer.is_local:
        return False
    below, above = (os.path.realpath(p.path) if p.is_local else p.path for p in (inner, outer))
    return f"{below}/".startswith(f"{above.rstrip('/')}/")

"""A warehouse's places: its folder, a folder `x.db` for each database, and paths in statements."""

import os
import re
import tempfile
import weakref
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from colstore.errors import QueryError, suggestion
from colstore.io import Location, files, locks
from colstore.io.atomic import replace_bytes
from colstore.io.location import locate, redact, without_secrets
from colstore.io.sink import write_bytes
from colstore.table.metadata.definition import EXTERNAL_MARK, dump, parsing

DEFAULT_DATABASE = "default"
NAME = re.compile(r"[^\W_]\w{0,127}")
"""Of a table or a database."""
_SUFFIX = ".db"
_DATABASE_FILE = "_colstore.database"
_TEMPORARY_PREFIX = "_colstore.temporary."


class Warehouse:
    """With no `path`, a temporary folder is made on first use and removed by `close`."""

    def __init__(self, path: str | os.PathLike[str] | None, filesystem: Any) -> None:
        self.filesystem = filesystem
        self._root = None if path is None else locate(path, filesystem)
        self._is_temporary = path is None
        self._options = "".join(without_secrets(str(path)).partition("?")[1:])
        """The query of the warehouse's URI, such as its endpoint."""
        self._with_keys: dict[str, str] = {}
        """URIs as they were typed, by the form in which they are stored."""
        self._removals: list[weakref.finalize[..., Warehouse]] = []
        if self._root and files.kind_of(self._root) == "file":
            raise QueryError(f"{self._root}: a warehouse is a folder of tables, not a file")

    @property
    def root(self) -> Location:
        if self._root is None:
            self._root = self.temporary_folder(is_shared=False)
        return self._root

    @property
    def is_unused(self) -> bool:
        return self._root is None

    def temporary_folder(self, is_shared: bool) -> Location:
        """A new one that goes with the session. Only one in the warehouse is seen by workers."""
        if is_shared:
            folder = self.root / f"{_TEMPORARY_PREFIX}{locks.new_token()}"
        else:
            folder = locate(tempfile.mkdtemp(prefix="colstore-warehouse-"))
        self._removals.append(weakref.finalize(self, _remove_if_ours, folder, os.getpid()))
        return folder

    def close(self) -> None:
        self._with_keys.clear()
        while self._removals:
            self._removals.pop()()
        if self._is_temporary:
            self._root = None

    def remember_keys(self, uri: str | None) -> None:
        """Hold a LOCATION's keys for this session. They are never stored."""
        if uri and (stored := without_secrets(uri)) != uri:
            self._with_keys[stored] = uri

    def locate(self, path: str, *, local: bool = False) -> Location:
        """A path in a statement. One in the warehouse's bucket gets its endpoint and keys."""
        if local or path.startswith("file://"):
            return locate(path)
        path, home = self._with_keys.get(path, path), self._root
        store = home and re.match(r"[^/]+://[^/]+", home.shown)
        is_keyless = path in (redact(path), redact(path) + self._options)
        if home and store and path.startswith(f"{store[0]}/") and is_keyless:
            path = redact(path)
            root = home.path.removesuffix(home.shown[store.end() :])
            return Location(root + path[store.end() :].rstrip("/"), path, home.filesystem)
        return locate(path, self.filesystem)

    def to_store(self, path: str) -> str:
        """A LOCATION as it is stored: with no keys, and the same from any working folder."""
        self.remember_keys(path)
        if "://" in path or not (location := self.locate(path)).is_local:
            return without_secrets(path)
        # Under a subtree, the path is as it was typed.
        return location.path if self.locate(location.path).path == location.path else path

    def databases(self) -> list[str]:
        return sorted({DEFAULT_DATABASE, *self._database_entries()})

    def _database_entries(self) -> dict[str, Location]:
        entries = files.list_folder(self._root) if self._root else []
        names = (e.path for e in entries if e.is_folder and e.path.endswith(_SUFFIX))
        found = {name.removesuffix(_SUFFIX).lower(): self.root / name for name in sorted(names)}
        return {name: at for name, at in found.items() if NAME.fullmatch(name) and _is_database(at)}

    def _entry_of(self, database: str) -> Location | None:
        """The folder `x.db`, which holds the tables unless the database has a LOCATION."""
        if not NAME.fullmatch(database) or self._root is None:
            return None
        entry = self.root / f"{database.lower()}{_SUFFIX}"
        return entry if _is_database(entry) else self._database_entries().get(database.lower())

    def has_database(self, database: str) -> bool:
        return database.lower() == DEFAULT_DATABASE or self._entry_of(database) is not None

    def folder_of(self, database: str) -> Location:
        """Where a database's tables are."""
        return self.describe(database)[0]

    def describe(self, database: str) -> tuple[Location, dict[str, str]]:
        """A database's folder and properties."""
        if database.lower() == DEFAULT_DATABASE:
            return self.root, {}
        if (entry := self._entry_of(database)) is None:
            advice = suggestion(database, self.databases())
            raise QueryError(f"unknown database {database!r}; {advice}")
        if (data := files.read_bytes(entry / _DATABASE_FILE)) is None:
            return entry, {}
        with parsing(data, entry / _DATABASE_FILE) as document:
            location, properties = document["location"], dict(document["properties"])
        return self.locate(location) if location else entry, properties

    def create_database(self, name: str, location: str | None, properties: dict[str, str]) -> None:
        check_name(name, "database")
        if self.has_database(name):
            raise QueryError(f"the database {name!r} already exists")
        stored = {"location": location and self.to_store(location), "properties": properties}
        write_document(self.root / f"{name.lower()}{_SUFFIX}" / _DATABASE_FILE, stored)

    def alter_database(self, name: str, properties: dict[str, str]) -> None:
        properties = self.describe(name)[1] | properties
        if name.lower() == DEFAULT_DATABASE or (entry := self._entry_of(name)) is None:
            raise QueryError("the default database keeps no properties")
        stored = {"location": None, "properties": properties}
        if (data := files.read_bytes(entry / _DATABASE_FILE)) is not None:
            with parsing(data, entry / _DATABASE_FILE) as document:
                stored["location"] = document["location"]
        write_document(entry / _DATABASE_FILE, stored)

    def drop_database(self, name: str) -> None:
        """Forget a database that has no tables. Whatever else is in its folder stays."""
        if entry := self._entry_of(name):
            if any(
                each.path not in (_DATABASE_FILE, EXTERNAL_MARK)
                for each in files.list_folder(entry)
            ):
                write_bytes(entry / EXTERNAL_MARK, b"")
            else:
                files.remove_file(entry / EXTERNAL_MARK)
            files.remove_file(entry / _DATABASE_FILE)
            files.remove_if_empty(entry)


def _is_database(entry: Location) -> bool:
    if files.kind_of(entry / _DATABASE_FILE):
        return True
    return files.kind_of(entry) == "folder" and not files.kind_of(entry / EXTERNAL_MARK)


def check_name(name: str, what: str) -> None:
    """Such a name cannot lead out of its folder."""
    if not NAME.fullmatch(name):
        raise QueryError(
            f"{name!r} cannot name a {what}: use up to 128 letters, digits and _, and no _ first"
        )


def write_document(file: Location, document: Mapping[str, Any]) -> None:
    """Store some JSON, which a reader sees whole or not at all."""
    files.make_folders(file.parent)
    replace_bytes(file, dump(document))


def _remove_if_ours(folder: Location, process: int) -> None:
    if os.getpid() == process:  # A forked child leaves the folder to its parent.
        with suppress(OSError):
            files.remove_tree(folder)


def is_within(inner: Location, outer: Location) -> bool:
    """Whether one place is the other, or lies below it."""
    if inner.is_local != outer.is_local:
        return False
    below, above = (os.path.realpath(p.path) if p.is_local else p.path for p in (inner, outer))
    return f"{below}/".startswith(f"{above.rstrip('/')}/")

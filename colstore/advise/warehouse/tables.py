"""Finding the tables under a folder, from one recursive listing."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from colstore.formats.detection import format_by_name
from colstore.io import Location, files
from colstore.io.files import Entry
from colstore.table.metadata import databases, table_logs
from colstore.table.metadata.definition import DEFINITION_NAME
from colstore.table.metadata.state import is_visible, is_visible_folder

_DEFAULT_DATABASE = "default"


class FoundTable(NamedTuple):
    name: str
    location: Location
    files: int
    bytes: int
    error: OSError | None = None
    """Why it could not be listed."""


def find_tables(root: Location) -> list[FoundTable]:
    if (entry := files.entry_of(root)) is None:
        raise files.not_found(root)
    if not entry.is_folder:
        return [FoundTable(_name(root, ""), root, 1, entry.size)]
    return list(_Tree(root).tables(""))


def _name(root: Location, path: str) -> str:
    """The folders from the database's down, or from the root's where there is no database."""
    parts = path.split("/") if path else [root.name]
    above = root.name if path else root.parent.name
    parts = [above, *parts] if above.endswith(databases.SUFFIX) else parts
    starts = [at for at, part in enumerate(parts[:-1]) if part.endswith(databases.SUFFIX)]
    *database, table = parts[max(starts, default=0) :]
    database = [part.removesuffix(databases.SUFFIX) for part in database] or [_DEFAULT_DATABASE]
    return ".".join([*database, table])


class _Tree:
    def __init__(self, root: Location) -> None:
        self._root = root
        self._children: dict[str, list[Entry]] = defaultdict(list)
        self._errors: dict[str, OSError] = {}
        # A store lists everything in one request. A disk may refuse some folders and not others.
        entries = self._walk_disk() if root.is_local else files.walk(root, is_visible_folder)
        for entry in entries:
            self._children[posixpath.dirname(entry.path)].append(entry)

    def _walk_disk(self) -> Iterator[Entry]:
        waiting = [""]
        while waiting:
            folder = waiting.pop()
            try:
                listed = files.list_folder(self._root / folder)
            except OSError as error:
                if not folder:
                    raise
                self._errors[folder] = error
                continue
            for entry in listed:
                yield (entry := entry._replace(path=posixpath.join(folder, entry.path)))
                if entry.is_folder and is_visible_folder(entry.path):
                    waiting.append(entry.path)

    def tables(self, folder: str) -> Iterator[FoundTable]:
        if self._is_table(folder):
            yield self._table(folder)
            return
        for entry in sorted(self._visible(folder)):
            if entry.is_folder:
                yield from self.tables(entry.path)
            elif format_by_name(entry.path) and entry.size:
                name = _name(self._root, entry.path)
                yield FoundTable(name, self._root / entry.path, 1, entry.size)

    def _visible(self, folder: str) -> list[Entry]:
        listed = self._children.get(folder, ())
        return [entry for entry in listed if is_visible(_base(entry), entry.is_folder)]

    def _is_table(self, folder: str) -> bool:
        location = self._root / folder if folder else self._root
        listed = self._children.get(folder, [])
        if any(_base(e) == DEFINITION_NAME for e in listed) or folder in self._errors:
            return True
        subfolders = [_base(entry) for entry in self._visible(folder) if entry.is_folder]
        if any(name.endswith(databases.SUFFIX) for name in [location.name, *subfolders]):
            return False
        if location.parent.name.endswith(databases.SUFFIX):
            return True
        if any(table_logs.is_log(self._root / e.path) for e in listed if e.is_folder):
            return True
        if any("=" in name for name in subfolders):
            return True
        return not any(map(databases.is_table_name, subfolders)) and bool(self._visible(folder))

    def _table(self, folder: str) -> FoundTable:
        sizes, waiting, error = [], [folder], None
        while waiting:
            error = error or self._errors.get(waiting[-1])
            for entry in self._visible(waiting.pop()):
                if entry.is_folder:
                    waiting.append(entry.path)
                elif entry.size:
                    sizes.append(entry.size)
        location = self._root / folder if folder else self._root
        return FoundTable(_name(self._root, folder), location, len(sizes), sum(sizes), error)


def _base(entry: Entry) -> str:
    return entry.path.rpartition("/")[2]

"""Refusing tables that a log governs: Iceberg, Delta Lake, Hudi, Hive ACID and Spark's file sink.

In such a table the log, and not the folder's listing, says which files and rows are live. Reading
the folder would bring deleted rows back, and writing to it would leave the log wrong.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from colstore.errors import UnsupportedError
from colstore.io import Location, files
from colstore.io.atomic import resolve_links
from colstore.io.files import Entry
from colstore.io.source import REMOTE_REQUESTS
from colstore.threads import Workers

_ICEBERG_LOG = "metadata"
_LOG_FOLDERS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "_spark_metadata": "a Spark streaming sink",
    _ICEBERG_LOG: "an Iceberg table",
}
_ACID_TABLE = "a Hive ACID (transactional) table"
# Anyone may call a folder "metadata", so Iceberg is known by the names of the files in it.
_ICEBERG_METADATA = re.compile(r"(v\d+|\d+-[\w-]+)(\.gz)?\.metadata\.json(\.gz)?")
_ACID_FOLDER = re.compile(r"(base_-?\d+|(delete_)?delta_\d+_\d+(_\d+)?)(_v\d+)?")
# Hive pads its write ids to seven digits, which tells its folders from a user's `base_2024`.
_PADDED_WRITE_ID = re.compile(r"[a-z_]+\d{7}(_|$)")


def check_entries(root: Location, entries: Iterable[Entry]) -> None:
    """Refuse a folder whose listing shows a log, at any depth."""
    for entry in entries:
        if entry.is_folder:
            if _ACID_FOLDER.fullmatch(posixpath.basename(entry.path)):
                raise _refusal(root, root / entry.path, _ACID_TABLE)
            _check_folder(root, root / entry.path)


def check_ancestors(location: Location, resolved: Location | None = None) -> None:
    """Refuse a place inside such a table, such as a partition or Iceberg's `data` folder.

    `resolved` is for a caller that has followed its links already.
    """
    path = [location, *_ancestors(location)]
    if (real := (resolved or resolve_links(location)).path) != location.path:
        path += [Location(real, real), *_ancestors(Location(real, real))]
    for folder in path:
        if _ACID_FOLDER.fullmatch(folder.name) and _PADDED_WRITE_ID.match(folder.name):
            raise _refusal(location, folder, _ACID_TABLE)

    def check(log: Location) -> None:
        with suppress(OSError):  # A user need not be allowed to look above their own folder.
            if files.kind_of(log) == "folder":
                _check_folder(location, log)

    if logs := [log for folder in path[1:] for log in files.likely_in(folder, _LOG_FOLDERS)]:
        Workers(1 if location.is_local else REMOTE_REQUESTS).map(check, logs)


def _ancestors(location: Location) -> Iterator[Location]:
    if location.is_local:  # Its path is absolute, and the name that it is shown by may not be.
        path = location.path
        while path := path.rpartition("/")[0]:
            yield Location(path, path)
    else:
        while (location := location.parent).name:
            yield location


def is_log(folder: Location) -> bool:
    """Whether the folder makes the one above it such a table."""
    return _holds_log(folder) or _ACID_FOLDER.fullmatch(folder.name) is not None


def _holds_log(folder: Location) -> bool:
    return folder.name in _LOG_FOLDERS and (folder.name != _ICEBERG_LOG or _is_iceberg(folder))


def _check_folder(asked: Location, folder: Location) -> None:
    if _holds_log(folder):
        raise _refusal(asked, folder, _LOG_FOLDERS[folder.name])


def _is_iceberg(metadata: Location) -> bool:
    return any(_ICEBERG_METADATA.fullmatch(file.path) for file in files.list_folder(metadata))


def _refusal(asked: Location, log: Location, kind: str) -> UnsupportedError:
    return UnsupportedError(
        f"{asked}: {log} makes this {kind}, whose files may hold deleted rows too, and colstore "
        "neither reads nor updates its log; export the table with its own engine, or name the "
        "data files to read them as they are"
    )

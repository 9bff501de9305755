"""File listing: the data files that a path, folder, glob, URI or list of those means."""

import functools
import itertools
import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import IO, Any, BinaryIO, TypeAlias

import pyarrow as pa

from colstore.errors import SchemaError, UnsupportedError
from colstore.formats.registry import is_columnar, is_text
from colstore.io import Location, files, locate
from colstore.io.atomic import resolve_links
from colstore.io.files import Entry
from colstore.io.location import redact
from colstore.io.streams import is_seekable, stream_name
from colstore.table.metadata import bucket_sizes, databases, file_names, table_logs
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.sidecar import SIDECAR_SUFFIX, sidecar_name
from colstore.table.metadata.state import (
    State,
    definition_names,
    is_visible,
    list_entries,
    read_definition,
    read_state,
    snapshot,
    visible_files,
)

Path: TypeAlias = str | os.PathLike[str] | Location
_Source: TypeAlias = Path | IO[bytes] | bytes | bytearray | memoryview | pa.Buffer | pa.NativeFile
Sources: TypeAlias = _Source | Sequence[_Source]
_WILDCARD = re.compile(r"[*?\[]")
_NO_STATE = State()


@dataclass(slots=True, eq=False)
class DataFile:
    location: Location | BinaryIO
    size: int
    modified: int | None = None
    folder: str = ""
    """The folders between the table's and the file, which may name a partition."""
    may_have_sidecar: bool = False
    staged: Location | None = None
    """Where a committed file is until it has been moved to `location`."""
    recorded_size: int | None = None
    """What the table's definition says that a bucket's size was when it was written."""

    def __str__(self) -> str:
        location = self.location
        return location.shown if isinstance(location, Location) else name_of(location)

    @property
    def is_remote(self) -> bool:
        return isinstance(self.location, Location) and not self.location.is_local

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def path(self) -> str:
        """Below the table's folder."""
        return f"{self.folder}/{self.name}" if self.folder else self.name


@dataclass(frozen=True)
class Listing:
    name: str
    files: list[DataFile] = field(default_factory=list)
    definition: Definition | None = None
    is_table: bool = True
    """False for one file that was named outright."""
    folder: Location | None = None
    """The folder, if the files are all of its own."""
    state: State = _NO_STATE
    empty: Sequence[str] = ()
    """The paths of the visible files that hold nothing, in a table that colstore made."""


def name_of(source: Sources) -> str:
    """What to call a source in a message."""
    if isinstance(source, list | tuple) and source:
        return name_of(source[0])
    if isinstance(source, str | os.PathLike):
        return redact(os.fspath(source))
    return source.shown if isinstance(source, Location) else stream_name(source)


def list_source(source: Sources, filesystem: Any = None) -> Listing:
    if isinstance(source, str | os.PathLike | Location):
        return _list_location(locate(source, filesystem))
    if isinstance(source, bytes | bytearray | memoryview | pa.Buffer):
        return _list_open_file(pa.BufferReader(source))
    if hasattr(source, "read"):
        return _list_open_file(source)
    if isinstance(source, list | tuple) and source:
        return _combine([list_source(part, filesystem) for part in source])
    given = "an empty list" if isinstance(source, list | tuple) else f"type {type(source).__name__}"
    raise UnsupportedError(
        f"cannot read {given}: give a path, folder, glob, URL, bytes or binary file, or a list"
    )


def _list_open_file(file: Any) -> Listing:
    if not isinstance(file.read(0), bytes):
        raise UnsupportedError(f"{name_of(file)}: it is open for text; give a binary file or bytes")
    if not is_seekable(file):
        raise UnsupportedError(f"{name_of(file)}: an open file must be seekable here")
    file.seek(0, os.SEEK_END)
    found = DataFile(file, file.tell())
    return Listing(str(found), [found], is_table=False)


def _combine(parts: list[Listing]) -> Listing:
    if len(parts) == 1:
        return parts[0]
    name = f"{parts[0].name} and {len(parts) - 1} more"
    listed = [file for part in parts for file in part.files if file.size or part.is_table]
    if (partitions := _as_partitions(name, listed)) is not None:
        return partitions
    definitions = [part.definition for part in parts]
    if all(definition == definitions[0] for definition in definitions):
        return Listing(name, listed, definitions[0])
    for part in parts:
        if part.definition and is_text(part.definition.format):
            raise SchemaError(
                f"{part.name}: a text table can be read only with tables of the same definition"
            )
    return Listing(name, listed)


def _as_partitions(name: str, listed: list[DataFile]) -> Listing | None:
    """Files of several partitions of one table keep their keys, as after a shell's `year=*`."""
    folders = [file.location.parent for file in listed if isinstance(file.location, Location)]
    if len(folders) < len(listed) or not all("=" in folder.name for folder in folders):
        return None
    places = {folder: table_above(folder) for folder in set(folders)}
    roots = {root for root, _ in places.values()}
    if len(places) < 2 or len(roots) > 1:
        return None
    pairs = zip(listed, folders, strict=True)
    placed = [replace(file, folder=places[folder][1].rstrip("/")) for file, folder in pairs]
    return Listing(name, placed, read_state(roots.pop()).definition)


def _list_location(location: Location) -> Listing:
    entry = files.entry_of(location)
    if entry is None:
        if _WILDCARD.search(location.path):
            return _list_glob(location)
        raise files.not_found(location)
    if not entry.is_folder:
        found = DataFile(location, entry.size, entry.modified, may_have_sidecar=True)
        return Listing(str(location), [found], is_table=False)
    return list_folder(location)


def list_folder(folder: Location, pattern: list[str] | None = None) -> Listing:
    """A table's files; or one partition's, as of its table's last commit.

    With the `pattern` of a glob, only the folders that may hold a match are entered.
    """
    table_logs.check_ancestors(folder)
    root, prefix = table_above(folder)
    state, entries = snapshot(
        root, lambda: list_entries(folder) if pattern is None else _walk_glob(folder, pattern)
    )
    if pattern is None and state.definition is None:
        databases.check_names(folder, entries)
    if prefix:
        entries = [entry._replace(path=prefix + entry.path) for entry in entries]
    listed = data_files(root, state, entries)
    definition = state.definition
    if listed and definition and definition.is_declared is False and is_columnar(definition.format):
        definition = None  # It stood in for footers while the table had no files.
    if not prefix:
        empty = [e.path for e in visible_files(entries) if not e.size] if state.is_owned else []
        return Listing(str(folder), listed, definition, folder=folder, state=state, empty=empty)
    inside = [
        replace(file, folder=file.folder[len(prefix) :])
        for file in listed
        if f"{file.folder}/".startswith(prefix)
    ]
    definition = _without_keys(definition, prefix.count("/"))
    return Listing(str(folder), inside, definition, folder=folder, state=state)


def table_above(folder: Location) -> tuple[Location, str]:
    """The folder that `name=value` folders lead down from, and the way down."""
    root, prefix = folder, ""
    while "=" in root.name and not any(files.kind_of(root / n) for n in definition_names(root)):
        root, prefix = root.parent, f"{root.name}/{prefix}"
    return root, prefix


def path_below(table: Location, folder: Location) -> str | None:
    """The way from a table's folder down to one of its visible folders, through any links."""
    if table.is_local != folder.is_local:
        return None
    for outer, inner in ((table, folder), (resolve_links(table), resolve_links(folder))):
        if f"{inner.path}/".startswith(top := f"{outer.path.rstrip('/')}/"):
            parts = inner.path[len(top) :].split("/")
            return "/".join(parts) if all(is_visible(p, True) for p in parts if p) else None
    return None


def as_part_of(table: Location, listing: Listing) -> Listing:
    """The listing, with any files of that table placed in it, so that they keep their partitions.

    Listed by itself, one partition has no column for its key, and a text file no definition.
    """
    if listing.folder == table or files.kind_of(table) != "folder":
        return listing
    below = functools.cache(functools.partial(path_below, table))
    folders = [
        below(file.location.parent) if isinstance(file.location, Location) else None
        for file in listing.files
    ]
    inside = {folder for folder in folders if folder is not None}
    has_keys = any("=" in folder for folder in inside)
    if not has_keys and (inside != {""} or read_definition(table) is None):
        return listing
    placed = [
        file if folder is None else replace(file, folder=folder)
        for file, folder in zip(listing.files, folders, strict=True)
    ]
    if None in folders:
        return replace(listing, files=placed)
    whole = list_folder(table)
    return Listing(listing.name, placed, whole.definition, state=whole.state)


def _without_keys(definition: Definition | None, count: int) -> Definition | None:
    if definition is None or len(definition.partition_by) < count:
        return None
    schema = definition.schema
    for name in definition.partition_by[:count]:
        schema = schema.remove(schema.get_field_index(name))
    keys = definition.partition_by[count:]
    guessed = tuple(key for key in definition.guessed_keys if key in keys)
    return replace(definition, schema=schema, partition_by=keys, guessed_keys=guessed)


def data_files(root: Location, state: State, entries: list[Entry]) -> list[DataFile]:
    """The visible files that hold anything, in the order of their paths."""
    found = {entry.path: entry for entry in visible_files(entries)}
    staged: dict[str, Location] = {}
    if state.record is not None:
        for path in state.record.removals:
            found.pop(path, None)
        for addition in state.record.additions:
            if addition.path in definition_names(root):
                continue
            found[addition.path] = Entry(addition.path, False, addition.size, None)
            staged[addition.path] = root / addition.staged
    sidecars = {entry.path for entry in entries if entry.path.endswith(SIDECAR_SUFFIX)}
    sizes = bucket_sizes.still_ours(root, state, entries)
    inside, listed = root / "", []
    for path, entry in sorted(found.items()):
        folder, _, name = path.rpartition("/")
        if entry.size or sizes.get(path) or file_names.must_have_bytes(name):
            location = Location(inside.path + path, inside.shown + path, root.filesystem)
            has_sidecar = bool(sidecars) and posixpath.join(folder, sidecar_name(name)) in sidecars
            file = DataFile(location, entry.size, entry.modified, folder, has_sidecar)
            file.staged, file.recorded_size = staged.get(path), sizes.get(path)
            listed.append(file)
    return listed


def _list_glob(location: Location) -> Listing:
    root = location
    pattern: list[str] = []
    while _WILDCARD.search(root.path) and files.kind_of(root) != "folder":
        pattern.insert(0, root.name)
        root = root.parent
    listing = list_folder(root, pattern)
    matched = [f for f in listing.files if _matches(f.path.split("/"), pattern, partly=False)]
    if not matched:
        raise files.not_found(location)
    return Listing(str(location), matched, listing.definition, state=listing.state)


def _walk_glob(root: Location, pattern: list[str]) -> list[Entry]:
    def enters(path: str) -> bool:
        parts = path.split("/")
        return is_visible(parts[-1], True) and _matches(parts, pattern, partly=True)

    entries = files.walk(root, enters)
    reached = {""}
    for entry in visible_files(entries):
        if _matches(parts := entry.path.split("/"), pattern, partly=False):
            reached.update(itertools.accumulate(parts[:-1], posixpath.join))
    # A table from which the glob takes no file may have what log it likes.
    table_logs.check_entries(root, (e for e in entries if posixpath.dirname(e.path) in reached))
    return entries


def _matches(parts: list[str], pattern: list[str], partly: bool) -> bool:
    """Whether the pattern names the path or a folder above it; or, `partly`, may name one below.

    `**` stands for any run of folders.
    """
    if not pattern or not parts:
        return not pattern or partly
    if pattern[0] == "**":
        return _matches(parts, pattern[1:], partly) or _matches(parts[1:], pattern, partly)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:], partly)

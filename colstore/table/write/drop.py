"""DROP TABLE's work on a folder: deleting a table that colstore made, or only forgetting one."""

import os
import posixpath
from collections.abc import Callable
from contextlib import closing, suppress

from colstore.errors import ColstoreError
from colstore.formats.detection import format_by_magic
from colstore.formats.protocols import ColumnarReader, ReadOptions
from colstore.formats.registry import get_format, is_columnar
from colstore.io import Location, Source, files
from colstore.io.files import Entry
from colstore.io.sink import write_bytes
from colstore.table.metadata import buckets, file_names
from colstore.table.metadata.definition import DEFINITION_NAME, EXTERNAL_MARK
from colstore.table.metadata.state import (
    MARKER_PREFIX,
    RECORD_NAME,
    State,
    is_visible,
    list_entries,
)
from colstore.table.write.commit import Change, Transaction


def drop_table(folder: Location) -> None:
    """Delete the files that colstore wrote, in one commit. Whatever else is there stays."""
    if _is_link(folder):
        return files.remove_file(folder)

    def decide(state: State) -> Change:
        entries = list_entries(folder)
        links = tuple(f"{e.path}/" for e in entries if e.is_folder and _is_link(folder / e.path))
        ours = [
            e.path for e in entries if _is_ours(folder, e, state) and not e.path.startswith(links)
        ]
        return Change(state.definition, [], ours, is_owned=True)

    _commit(folder, decide)
    forget_table(folder)


def _is_link(location: Location) -> bool:
    """What a link leads to is not the table's to delete."""
    return location.is_local and os.path.islink(location.path)


def _commit(folder: Location, decide: Callable[[State], Change]) -> None:
    with closing(Transaction(folder)) as transaction:
        transaction.commit(decide)


def _is_ours(folder: Location, entry: Entry, state: State) -> bool:
    name = posixpath.basename(entry.path)
    if entry.is_folder or buckets.bucket_of_file(name) is None:
        return not entry.is_folder and file_names.is_ours(name)
    if state.definition is not None:
        return bool(state.definition.bucket_by)
    # Hive gives its own files the same names.
    with suppress(ColstoreError), Source(folder / entry.path) as source:
        if (found := format_by_magic(source)) and is_columnar(found):
            reader = get_format(found).open(source, ReadOptions())
            return isinstance(reader, ColumnarReader) and reader.table_note is not None
    return False


def forget_table(folder: Location) -> None:
    """Remove the definition and leave the files."""
    write_bytes(folder / EXTERNAL_MARK, b"")
    if files.kind_of(folder / RECORD_NAME):  # A commit finishes one whose writer died.
        _commit(folder, lambda _: Change(None, [], []))
    files.remove_file(folder / DEFINITION_NAME)
    _tidy(folder)


def _tidy(folder: Location) -> None:
    """Remove the folder if it is empty, and otherwise mark what is left as no table."""
    for marker in files.list_prefixed(folder, MARKER_PREFIX):
        (files.remove_if_empty if marker.is_folder else files.remove_file)(folder / marker.path)
    if any(is_visible(entry.path, entry.is_folder) for entry in files.list_folder(folder)):
        write_bytes(folder / EXTERNAL_MARK, b"")
    else:
        files.remove_file(folder / EXTERNAL_MARK)
        files.remove_if_empty(folder)

"""DROP, TRUNCATE and RENAME of a table that colstore made. Another's is only forgotten."""

import os
import posixpath
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager

from colstore.errors import ColstoreError
from colstore.io import Location, files
from colstore.io.files import Entry
from colstore.io.sink import write_bytes
from colstore.table.metadata import bucket_sizes, buckets, file_names
from colstore.table.metadata.definition import DEFINITION_NAME, EXTERNAL_MARK, Definition
from colstore.table.metadata.state import (
    MARKER_PREFIX,
    RECORD_NAME,
    STAGING_PREFIX,
    Addition,
    State,
    is_visible,
    list_entries,
    read_state,
    staged_name,
    visible_files,
)
from colstore.table.write import overwriting
from colstore.table.write.commit import Change, Transaction, commit_change
from colstore.table.write.conventions import describe_file


def drop_table(folder: Location) -> None:
    """Delete the files that colstore wrote, in one commit. Whatever else is there stays."""
    if _is_link(folder):
        return files.remove_file(folder)
    drop_partitions(folder, None, None)
    for entry in sorted(_unlinked(folder, list_entries(folder)), reverse=True):
        if entry.is_folder and "=" in entry.path:
            files.remove_if_empty(folder / entry.path)
    forget_table(folder)


def drop_partitions(
    folder: Location, partitions: Collection[str] | None, table: Definition | None
) -> None:
    """Delete the files that colstore wrote in these partitions, or in all."""

    def decide(state: State) -> Change:
        entries = _unlinked(folder, list_entries(folder))
        return _removing(_ours_in(folder, partitions, state, entries), entries, state, table)

    commit_change(folder, decide)


def left_by_dropping(folder: Location, partitions: Collection[str]) -> list[str]:
    """The files of these partitions that hold rows, and that `drop_partitions` would leave."""
    entries = list_entries(folder)
    ours = set(_ours_in(folder, partitions, read_state(folder), _unlinked(folder, entries)))
    return [e.path for e in _files_among(entries, partitions) if e.size and e.path not in ours]


def _ours_in(
    folder: Location, partitions: Collection[str] | None, state: State, entries: list[Entry]
) -> list[str]:
    recorded = bucket_sizes.still_ours(folder, state, entries)
    inside = [entry for entry in entries if _is_in(entry, partitions)]
    return [e.path for e in inside if e.path in recorded or _is_ours(folder, e)]


def truncate(folder: Location, table: Definition, partitions: set[str] | None) -> None:
    """Remove the rows of these partitions, or of all, as an overwrite with no rows would."""

    def decide(state: State) -> Change:
        entries = list_entries(folder)
        overwriting.check_only_table_data(folder, entries, state.definition, table)
        removals = overwriting.files_to_remove(entries, partitions)
        return _removing(removals + overwriting.summaries(entries), entries, state, table)

    commit_change(folder, decide)


def _removing(
    paths: list[str], entries: list[Entry], state: State, table: Definition | None
) -> Change:
    """With no files left, only a stored definition can say what the columns are."""
    is_emptied = {entry.path for entry in visible_files(entries)} <= set(paths)
    return Change(state.definition or (table if is_emptied else None), [], paths, is_owned=True)


def move_partition(folder: Location, old: str, new: str) -> None:
    """Give a partition's files another folder of the table, in one commit."""
    with closing(Transaction(folder)) as transaction:
        moved = _files_in(folder, [old])
        added = _staged(transaction, folder, moved, lambda path: new + path.removeprefix(old))

        def decide(state: State) -> Change:
            _check_same(folder, moved, _files_in(folder, [old, new]))
            return Change(state.definition, added, [entry.path for entry in moved], is_owned=True)

        transaction.commit(decide)


@contextmanager
def moving_out(folder: Location, partition: str) -> Iterator[None]:
    """Delete a partition's files in one commit, once the block has copied them elsewhere."""
    moved = _files_in(folder, [partition])
    yield

    def decide(state: State) -> Change:
        _check_same(folder, moved, _files_in(folder, [partition]))
        entries = list_entries(folder)
        paths = overwriting.with_companions((entry.path for entry in moved), entries)
        return _removing(paths, entries, state, None)

    commit_change(folder, decide)


def move_table(folder: Location, target: Location) -> None:
    """Rename a table's folder. A store cannot, so there the table is copied and then deleted."""
    commit_change(folder, lambda state: Change(state.definition, [], [], state.is_owned))
    if files.list_prefixed(folder, STAGING_PREFIX):
        raise ColstoreError(f"{folder}: another writer is at work in it; try again later")
    if folder.is_local:
        files.make_folders(target.parent)
        return files.move(folder, target)
    state, moved = read_state(folder), _files_in(folder, None)
    with closing(Transaction(target)) as transaction:
        added = _staged(transaction, folder, moved, lambda path: path)
        transaction.commit(lambda _: Change(state.definition, added, [], is_owned=True))

    def decide(_: State) -> Change:
        _check_same(folder, moved, _files_in(folder, None))
        return Change(state.definition, [], [entry.path for entry in moved], is_owned=True)

    commit_change(folder, decide)
    forget_table(folder)


def _files_in(folder: Location, partitions: Collection[str] | None) -> list[Entry]:
    return _files_among(list_entries(folder), partitions)


def _files_among(entries: list[Entry], partitions: Collection[str] | None) -> list[Entry]:
    """At any depth, since a partition's subfolders are read with it."""
    starts = ("",) if partitions is None else tuple(f"{each}/" for each in partitions)
    return sorted(e for e in visible_files(entries) if e.path.startswith(starts))


def _is_in(entry: Entry, partitions: Collection[str] | None) -> bool:
    return (
        partitions is None or overwriting.partition_of(posixpath.dirname(entry.path)) in partitions
    )


def _staged(
    transaction: Transaction, folder: Location, entries: list[Entry], place: Callable[[str], str]
) -> list[Addition]:
    """The files as additions at new paths. They stay where they are until the commit."""
    additions = []
    for number, entry in enumerate(entries):
        source, staged = folder / entry.path, transaction.staging / staged_name(number)
        with files.naming(source):
            (os.link if folder.is_local else folder.filesystem.copy_file)(source.path, staged.path)
        additions.append(
            Addition(f"{staged.parent.name}/{staged.name}", place(entry.path), entry.size)
        )
    return additions


def _check_same(folder: Location, before: list[Entry], now: list[Entry]) -> None:
    if before != now:
        raise ColstoreError(f"{folder}: another writer changed it meanwhile, so its files stay")


def _unlinked(folder: Location, entries: list[Entry]) -> list[Entry]:
    links = tuple(f"{e.path}/" for e in entries if e.is_folder and _is_link(folder / e.path))
    return [entry for entry in entries if not entry.path.startswith(links)]


def _is_link(location: Location) -> bool:
    """What a link leads to is not the table's to delete."""
    return location.is_local and os.path.islink(location.path)


def _is_ours(folder: Location, entry: Entry) -> bool:
    name = posixpath.basename(entry.path)
    if entry.is_folder or buckets.bucket_of_file(name) is None:
        return not entry.is_folder and file_names.is_ours(name)
    return describe_file(folder / entry.path).has_note  # Hive gives its own files the same names.


def forget_table(folder: Location) -> None:
    """Remove the definition and leave the files."""
    write_bytes(folder / EXTERNAL_MARK, b"")
    if files.kind_of(folder / RECORD_NAME):  # A commit finishes one whose writer died.
        commit_change(folder, lambda _: Change(None, [], []))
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

"""The commit protocol (formats/table.md): stage files, write one redo record, roll it forward.

Every step that replaces something is a move out of the writer's staging folder, and whoever takes
over the lock first removes that move's source. So a request that a stalled writer sent long ago
can undo nothing: this is the fencing that a store without conditional writes allows.
"""

import os
import posixpath
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import NamedTuple, TypeVar

from colstore.errors import ColstoreError, CorruptFileError
from colstore.formats.registry import is_columnar
from colstore.io import Location, access, files, locks
from colstore.io.atomic import after_commit, remarking
from colstore.io.sink import write_bytes
from colstore.io.source import REMOTE_REQUESTS
from colstore.table.metadata import bucket_sizes, buckets
from colstore.table.metadata.definition import DEFINITION_NAME, Definition
from colstore.table.metadata.partitions import with_parents
from colstore.table.metadata.state import (
    MARKER_PREFIX,
    RECORD_NAME,
    STAGING_PREFIX,
    Addition,
    Record,
    State,
    definition_names,
    list_entries,
    read_state,
    to_json,
)
from colstore.table.write import preflight
from colstore.threads import Workers

_LOCK_NAME = "_colstore.lock"
_WRITER_NAME = "_colstore.writer"
_NEXT_DEFINITION_NAME = "_colstore.next"
# A journal commits the syncs that wait together as one. A few are not worth starting threads for.
_SYNCS_AT_ONCE, _FEW_SYNCS = 16, 4
_READ_AND_WRITE = 0o666

Item = TypeVar("Item")


class Change(NamedTuple):
    definition: Definition | None
    """None leaves the table with an empty definition file if it is owned, and else with none."""
    additions: list[Addition]
    removals: list[str]
    is_owned: bool = False
    is_export: bool = False


class Transaction:
    """One writer's staging folder in a table's folder. Always `close` it."""

    def __init__(self, root: Location) -> None:
        self.root = root
        # Only a local folder can be removed with no risk that another writer has just filled it.
        self._made_root = root.is_local and files.kind_of(root) is None
        self._lease = self._take_lease()
        self.token = self._lease.token
        self.staging = root / f"{STAGING_PREFIX}{self.token}"
        self._is_closed = self._may_be_recorded = False
        try:
            if files.list_prefixed(root, STAGING_PREFIX):  # A dead writer's may fill the disk.
                self.recover()
            # Any other user of the table must be able to finish or clear it.
            access.make_shared_folder(self.staging, access.read_access(root))
        except BaseException:
            self.close()
            raise

    def _take_lease(self) -> locks.Lease:
        while True:
            files.make_folders(self.root)
            try:
                return locks.Lease(self.root / _WRITER_NAME, locks.STAGING_LEASE_SECONDS)
            except FileNotFoundError:
                if not self.root.is_local or files.kind_of(self.root):
                    raise
                self._made_root = True  # The writer that made it has given up, and removed it.

    def recover(self) -> None:
        """Finish a commit whose writer died, and remove what dead writers left."""
        with locks.exclusive(self.root / _LOCK_NAME) as lock:
            self._recover(lock)

    def _recover(self, lock: locks.Lease) -> State:
        # A lease is taken before its staging folder is made, so the folders are listed first.
        listed = files.list_prefixed(self.root, STAGING_PREFIX)
        others = [self.root / entry.path for entry in listed if entry.path != self.staging.name]
        for folder in others:
            with suppress(PermissionError):
                files.remove_file(folder / RECORD_NAME)  # Its writer has lost the lock.
        state = read_state(self.root)
        with remarking("in finishing an earlier write; this one has not been committed"):
            _roll_forward(self.root, state, lock)
        live = self._lease.other_tokens()
        for folder in others:
            if folder.name.removeprefix(STAGING_PREFIX) not in live:
                lock.check()
                with suppress(PermissionError):
                    files.remove_tree(folder)
        return replace(state, record=None)

    def commit(self, decide: Callable[[State], Change]) -> None:
        """Make the change that `decide` asks for, while no other writer can alter the table."""
        _sync(self.staging / entry.path for entry in files.walk(self.staging))
        with ExitStack() as outcome, locks.exclusive(self.root / _LOCK_NAME) as lock:
            before = self._recover(lock)
            state = self._stage_record(before, decide(before))
            lock.check()
            self._publish_record(state, lock, outcome)
            with suppress(locks.LeaseLostError):  # Whoever has the lock finishes the commit.
                try:
                    _roll_forward(self.root, state, lock)
                except OSError:
                    # Other tools cannot read a table that is left half way, so try once more.
                    with suppress(OSError):
                        _roll_forward(self.root, state, lock)
                    raise

    def _stage_record(self, before: State, change: Change) -> State:
        self._check_staged(change.additions)
        commit = before.commit[0] + 1, self.token
        sizes = self._bucket_sizes(before, change)
        state = State(change.definition, commit, is_owned=change.is_owned, bucket_sizes=sizes)
        additions, removals = list(change.additions), list(change.removals)
        names = definition_names(self.root)
        is_stored = change.definition is not None or change.is_owned
        if is_stored and (change.definition or before.definition or not before.is_owned):
            name = names[-1] if change.is_export and change.definition else DEFINITION_NAME
            additions.append(_stage_definition(self.root, state, name))
        if before.definition is not None or (before.is_owned and not is_stored):
            removals += [name for name in names if files.kind_of(self.root / name)]
        state = replace(
            state, record=preflight.checked(self.root, self.staging, additions, removals)
        )
        write_bytes(self.staging / RECORD_NAME, to_json(state))
        access.grant(self.staging / RECORD_NAME, self._record_access(change))
        files.sync(self.staging)
        return state

    def _bucket_sizes(self, before: State, change: Change) -> dict[str, int]:
        if change.definition is None or is_columnar(change.definition.format):
            return {}
        entries = list_entries(self.root) if before.bucket_sizes else []
        sizes = bucket_sizes.still_ours(self.root, before, entries)
        for path in change.removals:
            sizes.pop(path, None)
        return sizes | {
            addition.path: addition.size
            for addition in change.additions
            if buckets.bucket_of_file(posixpath.basename(addition.path)) is not None
        }

    def _record_access(self, change: Change) -> access.Access | None:
        """Every reader of the table reads the record, whatever this writer's umask."""
        if change.definition is not None:
            return access.read_access(self.staging / _NEXT_DEFINITION_NAME)
        folder = access.read_access(self.root)
        return folder and folder._replace(mode=folder.mode & _READ_AND_WRITE)

    def _check_staged(self, additions: list[Addition]) -> None:
        sizes = {f"{self.staging.name}/{e.path}": e.size for e in files.walk(self.staging)}
        for addition in additions:
            if sizes.get(addition.staged) != addition.size:
                raise ColstoreError(
                    f"{self.root}: the staged file for {addition.path} is missing or incomplete, "
                    "so nothing was committed; every writer must see the same storage"
                )

    def _publish_record(self, state: State, lock: locks.Lease, outcome: ExitStack) -> None:
        """The commit point. From it on, `outcome` has any error say that the rows are published."""
        self._may_be_recorded = True
        try:
            files.move(self.staging / RECORD_NAME, self.root / RECORD_NAME)
        except BaseException as error:
            # A store may have done the move, and failed only to say so.
            with remarking("the new rows may be published; read the table before writing again"):
                self._may_be_recorded = self._was_recorded(state, lock)
            if not self._may_be_recorded:
                if isinstance(error, OSError):
                    lock.check()  # The likelier cause, if it is lost.
                raise
            if not isinstance(error, OSError):
                with after_commit():
                    raise
        outcome.enter_context(after_commit())

    def _was_recorded(self, state: State, lock: locks.Lease) -> bool:
        with suppress(OSError):
            files.remove_file(self.staging / RECORD_NAME)  # The request may still be on its way.
        if read_state(self.root).commit == state.commit:
            return True
        # Another writer may have finished it and made a later one. It then removes this folder.
        if not files.kind_of(lock.location) and not files.list_folder(self.staging):
            raise ColstoreError(
                f"{self.root}: another writer took over in the middle of the commit"
            )
        return False

    def close(self) -> None:
        """Remove what was staged, unless a commit that is not yet rolled forward needs it."""
        if self._is_closed or self._lease.is_inherited:
            return
        self._is_closed = True
        with after_commit() if self._may_be_recorded else ExitStack(), ExitStack() as cleanup:
            if self._made_root:
                cleanup.callback(files.remove_if_empty, self.root)
            cleanup.callback(self._lease.release)
            if not self._may_be_recorded:
                with suppress(OSError):  # Whatever stays, the next writer removes.
                    files.remove_tree(self.staging)


def clear_leftovers(root: Location) -> None:
    """For a write that may find nothing to commit. Other tools trip over a dead writer's files."""
    transient = RECORD_NAME, STAGING_PREFIX, f"{_LOCK_NAME}.", f"{_WRITER_NAME}."
    if any(entry.path.startswith(transient) for entry in files.list_prefixed(root, "_colstore.")):
        with closing(Transaction(root)) as transaction:
            transaction.recover()


def commit_change(root: Location, decide: Callable[[State], Change]) -> None:
    """For a change that stages no data file."""
    with closing(Transaction(root)) as transaction:
        transaction.commit(decide)


def write_definition(root: Location, definition: Definition, is_owned: bool = False) -> None:
    """Define the table in a folder, which is made if need be. Its files stay as they are."""
    files.make_folders(root)
    commit_change(root, lambda _: Change(definition, [], [], is_owned))


def _stage_definition(root: Location, state: State, name: str = DEFINITION_NAME) -> Addition:
    staged = f"{STAGING_PREFIX}{state.commit[1]}/{_NEXT_DEFINITION_NAME}"
    data = b"" if state.definition is None else to_json(replace(state, record=None))
    write_bytes(root / staged, data)
    access.copy_access(root / name, root / staged)
    return Addition(staged, name, len(data))


def _roll_forward(root: Location, state: State, lock: locks.Lease) -> None:
    """Carry out a record. Every step may be repeated, so whoever finds it starts from the top."""
    if (record := state.record) is None:
        return
    staging = root / f"{STAGING_PREFIX}{state.commit[1]}"
    files.sync(root)
    if state.definition and {a.path for a in record.additions}.isdisjoint(definition_names(root)):
        # A record of format version 1 has no staged definition.
        files.make_folders(staging)
        files.remove_file(root / _NEXT_DEFINITION_NAME)
        record = replace(record, additions=[*record.additions, _stage_definition(root, state)])
    filled = with_parents(posixpath.dirname(addition.path) for addition in record.additions)
    emptied = with_parents(map(posixpath.dirname, record.removals)) - filled
    # Adding comes first: if it fails, other tools still find every old row.
    _make_partitions(root, filled)
    _each(lock, lambda addition: _move_in(root, addition, record), record.additions)
    _each(lock, lambda path: files.remove_file(root / path), record.removals)
    for folder in sorted(emptied, reverse=True):
        _each(lock, files.remove_if_empty, [root / folder])
    _mark_version(root, state, lock)
    _sync([root, *(root / folder for folder in filled | emptied)])
    with suppress(OSError):  # Whatever stays, the next writer removes.
        files.remove_tree(staging)
    _each(lock, files.remove_file, [root / RECORD_NAME])


def _each(lock: locks.Lease, step: Callable[[Item], None], items: Sequence[Item]) -> None:
    """Take the steps, several at once on a store, for as long as the lock is ours."""

    def run(item: Item) -> None:
        if lock.is_overdue:
            lock.check()
        step(item)

    if items:
        lock.check()
    Workers(1 if lock.location.is_local else REMOTE_REQUESTS).map(run, items)


def _sync(locations: Iterable[Location]) -> None:
    def sync(location: Location) -> None:
        with suppress(FileNotFoundError):
            files.sync(location)

    local = [location for location in locations if location.is_local]
    Workers(_SYNCS_AT_ONCE if len(local) > _FEW_SYNCS else 1).map(sync, local)


def _make_partitions(root: Location, folders: set[str]) -> None:
    """On a disk, a new partition gets the access of one beside it, or else of its parent."""
    models: dict[str, access.Access | None] = {}
    for path in sorted(folders):
        folder = root / path
        if not root.is_local:
            files.make_folders(folder)
        elif not os.path.isdir(folder.path):
            if (parent := posixpath.dirname(path)) not in models:
                models[parent] = access.read_access(_partition_in(folder.parent) or folder.parent)
            access.make_shared_folder(folder, models[parent])


def _partition_in(folder: Location) -> Location | None:
    with files.naming(folder), os.scandir(folder.path) as items:
        return next(
            (folder / item.name for item in items if "=" in item.name and item.is_dir()), None
        )


def _move_in(root: Location, addition: Addition, record: Record) -> None:
    try:
        files.move(root / addition.staged, root / addition.path, may_keep_source=True)
    except OSError:
        if files.kind_of(root / addition.staged):
            raise
        if record.removals and not files.kind_of(root / addition.path):
            raise CorruptFileError(
                f"{root}: {addition.staged} has been deleted, so the files that it was to replace "
                f"are kept; check the table's files, and then remove {RECORD_NAME}"
            ) from None


def _mark_version(root: Location, state: State, lock: locks.Lease) -> None:
    """With no definition to hold it, the commit's identity goes in the name of an empty marker."""
    marker = root / f"{MARKER_PREFIX}{state.commit[0]}.{state.commit[1]}"
    old = [root / e.path for e in files.list_prefixed(root, MARKER_PREFIX) if e.path != marker.name]
    if state.definition is None:
        _each(lock, _make_marker, [marker])
    with suppress(OSError):  # Readers take the highest.
        _each(lock, _remove_marker, old)


def _make_marker(marker: Location) -> None:
    if marker.is_local:  # A folder, which no reader's glob takes for a data file.
        access.make_shared_folder(marker, access.read_access(marker.parent))
    else:
        write_bytes(marker, b"")


def _remove_marker(marker: Location) -> None:
    if files.kind_of(marker) == "folder":
        files.remove_if_empty(marker)
    else:
        files.remove_file(marker)

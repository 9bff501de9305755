"""The commit protocol (formats/table.md): stage files, write one record, carry it out."""

import posixpath
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple

from colstore.errors import ColstoreError
from colstore.io import Location, claims, files
from colstore.io.atomic import after_commit
from colstore.io.sink import write_bytes
from colstore.io.source import REMOTE_REQUESTS
from colstore.table.metadata.definition import DEFINITION_NAME, Definition, dump, to_document
from colstore.table.metadata.state import (
    RECORD_NAME,
    STAGING_PREFIX,
    Addition,
    Record,
    State,
    read_state,
)
from colstore.threads import Workers

_LOCK_NAME = "_colstore.lock"
_NEXT_DEFINITION_NAME = "_colstore.next"
_OWNER_NAME = "_owner"


class Change(NamedTuple):
    definition: Definition
    additions: list[Addition]
    removals: list[str]


class Transaction:
    """One writer's staging folder in a table's folder. Always `close` it."""

    def __init__(self, root: Location) -> None:
        self.root = root
        self.token = claims.new_token()
        self.staging = root / f"{STAGING_PREFIX}{self.token}"
        self._owner: claims.Claim | None = None
        self._is_closed = False
        # Only a local folder can be removed with no risk that another writer has just filled it.
        self._made_root = root.is_local and files.kind_of(root) is None
        try:
            self._begin()
        except BaseException:
            self.close()
            raise

    def _begin(self) -> None:
        while self._owner is None:
            files.make_folders(self.root)
            try:
                with self._turn():
                    self._recover()
                    files.make_folders(self.staging)
                    self._owner = claims.Claim(self.staging / _OWNER_NAME)
            except FileNotFoundError:
                if not self.root.is_local or files.kind_of(self.root):
                    raise
                self._made_root = True  # The writer that made it has given up, and removed it.

    def _turn(self) -> AbstractContextManager[None]:
        return claims.exclusive(self.root / _LOCK_NAME)

    def _recover(self) -> State:
        """Finish a commit whose writer died, and remove what dead writers staged."""
        state = read_state(self.root)
        _carry_out(self.root, state)
        for entry in files.list_folder(self.root):
            folder = self.root / entry.path
            if (
                entry.path.startswith(STAGING_PREFIX)
                and folder != self.staging
                and not claims.is_held(folder / _OWNER_NAME, claims.STAGING_LEASE_SECONDS)
            ):
                files.remove_tree(folder)
        return State(state.definition, state.commit)

    def commit(self, decide: Callable[[State], Change]) -> None:
        """Make the change that `decide` asks for, while no other writer can alter the table."""
        with self._turn():
            before = self._recover()
            definition, additions, removals = decide(before)
            self._check_staged(additions)
            replaced = {addition.path for addition in additions}
            record = Record(additions, [path for path in removals if path not in replaced])
            state = State(definition, (before.commit[0] + 1, self.token), record)
            document = {**_document(state), "add": record.additions, "remove": record.removals}
            write_bytes(self.staging / RECORD_NAME, dump(document))
            files.sync_folder(self.staging)
            files.move(self.staging / RECORD_NAME, self.root / RECORD_NAME)
            with after_commit():
                _carry_out(self.root, state)

    def _check_staged(self, additions: list[Addition]) -> None:
        sizes = {f"{self.staging.name}/{e.path}": e.size for e in files.walk(self.staging)}
        for addition in additions:
            if sizes.get(addition.staged) != addition.size:
                raise ColstoreError(
                    f"{self.root}: the staged file for {addition.path} is missing or incomplete, "
                    "so nothing was committed; every writer must see the same storage"
                )

    def close(self) -> None:
        """Remove what was staged, unless a commit that is not yet carried out needs it."""
        if self._is_closed:
            return
        self._is_closed = True
        if self._owner is not None:
            self._owner.release()
        with suppress(OSError, ColstoreError):  # Whatever stays, the next writer removes.
            if not self._awaits_carrying_out():
                files.remove_tree(self.staging)
        if self._made_root:
            files.remove_if_empty(self.root)

    def _awaits_carrying_out(self) -> bool:
        if files.kind_of(self.root / RECORD_NAME) is None:
            return False
        return read_state(self.root).commit[1] == self.token


def _document(state: State) -> dict[str, object]:
    assert state.definition is not None
    return {"commit": state.commit[0], "token": state.commit[1], **to_document(state.definition)}


def _carry_out(root: Location, state: State) -> None:
    """Every step may be repeated, so whoever finds the record can start from the top."""
    if (record := state.record) is None:
        return
    workers = Workers(1 if root.is_local else REMOTE_REQUESTS)
    files.sync_folder(root)
    workers.map(lambda path: files.remove_file(root / path), record.removals)
    filled = _folders_of(addition.path for addition in record.additions)
    for folder in sorted(filled):
        files.make_folders(root / folder)
    workers.map(lambda addition: _move_in(root, addition), record.additions)
    emptied = _folders_of(record.removals) - filled
    for folder in sorted(emptied, reverse=True):
        files.remove_if_empty(root / folder)
    for folder in filled | emptied:
        with suppress(FileNotFoundError):
            files.sync_folder(root / folder)
    write_bytes(root / _NEXT_DEFINITION_NAME, dump(_document(state)))
    files.move(root / _NEXT_DEFINITION_NAME, root / DEFINITION_NAME)
    files.sync_folder(root)
    files.remove_file(root / RECORD_NAME)


def _folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder that holds one of the paths, at any depth, short of the table's own."""
    folders: set[str] = set()
    for path in paths:
        while (path := posixpath.dirname(path)) and path not in folders:
            folders.add(path)
    return folders


def _move_in(root: Location, addition: Addition) -> None:
    try:
        files.move(root / addition.staged, root / addition.path)
    except OSError:
        if files.kind_of(root / addition.staged):
            raise

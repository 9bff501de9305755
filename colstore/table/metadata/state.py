"""What a table's folder holds as of its last commit, even one that is not rolled forward yet."""

import posixpath
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from colstore.errors import ColstoreError
from colstore.io import Location, files
from colstore.io.files import Entry
from colstore.table.metadata import table_logs
from colstore.table.metadata.definition import (
    DEFINITION_NAME,
    EXPORT_DEFINITION_NAME,
    VERSION,
    Definition,
    dump,
    from_document,
    parsing,
    to_document,
)

RECORD_NAME = "_colstore.commit"
STAGING_PREFIX = "_colstore.staging."
MARKER_PREFIX = "_colstore.version."
"""Starts the name that holds the last commit's number and token, where no definition file does."""
_MARKER = re.compile(re.escape(MARKER_PREFIX) + r"([0-9]+)\.([0-9a-f]+)")
_LISTING_ATTEMPTS = 40


class Addition(NamedTuple):
    """A staged file and where it belongs; both are paths below the table's folder."""

    staged: str
    path: str
    size: int


@dataclass(frozen=True)
class Record:
    """A commit that is still to be rolled forward."""

    additions: list[Addition]
    removals: list[str]


@dataclass(frozen=True)
class State:
    definition: Definition | None = None
    commit: tuple[int, str] = (0, "")
    """The last commit's number, and a token that no other has."""
    record: Record | None = None
    is_owned: bool = False
    """Whether colstore made the table."""
    version: int = VERSION
    """The format version of the definition file."""
    bucket_sizes: Mapping[str, int] = field(default_factory=dict)
    """By path, for the buckets that colstore wrote in a format that has no table note."""


def staged_name(stem: str | int) -> str:
    """Polars enters hidden folders, and would take a file with the table's suffix for its rows."""
    return f"_{stem}.tmp"


def read_state(root: Location) -> State:
    state = _read_stored(root)
    if state.commit[0]:
        return state
    markers: list[Entry] = []
    with suppress(PermissionError):  # One may be allowed into a partition and not list its table.
        markers = files.list_prefixed(root, MARKER_PREFIX)
    found = filter(None, (_MARKER.fullmatch(marker.path) for marker in markers))
    return replace(state, commit=max(((int(m[1]), m[2]) for m in found), default=state.commit))


def read_definition(root: Location) -> Definition | None:
    """What the table's definition file holds as of its last commit. This lists no folder."""
    return _read_stored(root).definition


def definition_names(root: Location) -> tuple[str, ...]:
    return (DEFINITION_NAME, EXPORT_DEFINITION_NAME) if root.is_local else (DEFINITION_NAME,)


def _read_stored(root: Location) -> State:
    # The record is removed last, after the definition is in place, so it is looked for first.
    for name in (RECORD_NAME, *definition_names(root)):
        if (data := files.read_bytes(root / name)) is None:
            continue
        if not data and name == DEFINITION_NAME:
            return State(is_owned=True)
        with parsing(data, root / name) as document:
            record = None
            if name == RECORD_NAME:
                additions = [Addition(_below(a), _below(b), int(n)) for a, b, n in document["add"]]
                record = Record(additions, [_below(path) for path in document["remove"]])
            has_definition = record is None or "arrow_schema" in document
            return State(
                from_document(document) if has_definition else None,
                (int(document["commit"]), _below(document["token"])),
                record,
                bool(document.get("owned")),
                document["version"],
                {path: int(size) for path, size in document.get("bucket_sizes", {}).items()},
            )
    return State()


def to_json(state: State) -> bytes:
    """The commit record or, for a state with none, the definition file."""
    document = {"commit": state.commit[0], "token": state.commit[1], "owned": state.is_owned}
    if state.definition is not None:
        document |= to_document(state.definition)
    if state.bucket_sizes:
        document["bucket_sizes"] = state.bucket_sizes
    if state.record is not None:
        document |= {"add": state.record.additions, "remove": state.record.removals}
    return dump(document)


def _below(path: str) -> str:
    if "\0" in path or {"", ".", ".."} & set(path.split("/")):
        raise ValueError(f"{path!r} is not inside the table")
    return path


def is_visible(name: str, is_folder: bool) -> bool:
    """Hive skips names that start with `_` or `.`, but a partition column may start with `_`."""
    if name.endswith("_$folder$"):  # Hadoop's stand-in for a folder on S3.
        return False
    return name[0] not in "_." or (is_folder and name[0] == "_" and "=" in name)


def is_visible_folder(path: str) -> bool:
    return is_visible(posixpath.basename(path), True)


def list_entries(root: Location) -> list[Entry]:
    """Everything in the visible folders, hidden files included. A table with a log is refused."""
    entries = files.walk(root, is_visible_folder)
    table_logs.check_entries(root, entries)
    return entries


def visible_files(entries: list[Entry]) -> list[Entry]:
    return [e for e in entries if not e.is_folder and is_visible(e.path.rpartition("/")[2], False)]


def snapshot(root: Location, listing: Callable[[], list[Entry]]) -> tuple[State, list[Entry]]:
    """A listing during which nothing was committed, and the state that it belongs to."""
    before = read_state(root)
    for attempt in range(_LISTING_ATTEMPTS):
        entries = listing()
        after = read_state(root)
        if after.commit == before.commit:
            return before, entries
        time.sleep(attempt / 100)
        before = read_state(root)
    raise ColstoreError(f"{root}: the table changed every time that it was listed; try again")

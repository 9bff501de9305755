"""What a table's folder holds as of its last commit, even one that is not carried out yet."""

import posixpath
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from colstore.errors import ColstoreError, UnsupportedError
from colstore.io import Location, files
from colstore.io.files import Entry
from colstore.table.metadata.definition import DEFINITION_NAME, Definition, from_document, parsing

RECORD_NAME = "_colstore.commit"
STAGING_PREFIX = "_colstore.staging."
_ACID = re.compile(r"base_\d+(_v\d+)?|(delete_)?delta_\d+_\d+(_\d+)?(_v\d+)?")
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_LISTING_ATTEMPTS = 40


class Addition(NamedTuple):
    """A staged file and where it belongs; both are paths below the table's folder."""

    staged: str
    path: str
    size: int


@dataclass(frozen=True)
class Record:
    """A commit that is still to be carried out."""

    additions: list[Addition]
    removals: list[str]


@dataclass(frozen=True)
class State:
    definition: Definition | None = None
    commit: tuple[int, str] = (0, "")
    """The last commit's number, and a token that no other has."""
    record: Record | None = None


def read_state(root: Location) -> State:
    # The record goes last, after the definition is in place, so it must be looked for first.
    for name in (RECORD_NAME, DEFINITION_NAME):
        if (data := files.read_bytes(root / name)) is None:
            continue
        with parsing(data, root / name) as document:
            record = None
            if name == RECORD_NAME:
                additions = [Addition(_below(a), _below(b), int(n)) for a, b, n in document["add"]]
                record = Record(additions, [_below(path) for path in document["remove"]])
            commit = int(document["commit"]), str(document["token"])
            return State(from_document(document), commit, record)
    return State()


def _below(path: str) -> str:
    if "\0" in path or {"", ".", ".."} & set(path.split("/")):
        raise ValueError(f"{path!r} is not inside the table")
    return path


def is_visible(name: str, is_folder: bool) -> bool:
    """Hive skips names that start with `_` or `.`, but a partition column may start with `_`."""
    if name.endswith("_$folder$"):  # Hadoop's stand-in for a folder on S3.
        return False
    return name[0] not in "_." or (is_folder and name[0] == "_" and "=" in name)


def list_entries(root: Location, accepts: Callable[[str], bool] = lambda _: True) -> list[Entry]:
    """Everything in the visible folders whose paths are accepted, hidden files included."""

    def enters(path: str) -> bool:
        name = posixpath.basename(path)
        if not accepts(path):
            return False
        if name in _LOGS:
            raise UnsupportedError(
                f"{root}: {path} makes this a {_LOGS[name]} table, whose files hold deleted "
                "rows too; colstore does not read its log, so export the table first"
            )
        if not is_visible(name, True):
            return False
        if _ACID.fullmatch(name):
            raise UnsupportedError(
                f"{root}: {path} makes this a Hive ACID (transactional) table, whose deltas "
                "colstore does not merge; have Hive copy it to a table that is not transactional"
            )
        return True

    return files.walk(root, enters)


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

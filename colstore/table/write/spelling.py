"""Spelling partition folders as the table already does: `Year=2024`, `month=07`, `city=New%20York`.

Tasks name a partition as Hive would. The commit then puts its files in the folder that is there.
"""

import functools
import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from urllib.parse import unquote

import pyarrow as pa

from colstore.errors import SchemaError
from colstore.io import Location, files
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.partitions import (
    NULL_PARTITION,
    escape,
    has_offset,
    infer_type,
    normalize_values,
    parse_folder,
    with_parents,
)
from colstore.table.write.overwriting import as_read
from colstore.types.storage import plain_type

_DATE_LENGTH = len("2024-01-31")
_MIDNIGHT = escape(" 00:00:00")


class Spelling:
    """`folders` are the table's partitions, by their paths below it."""

    def __init__(self, table: Definition, folders: Iterable[str], replaces: bool) -> None:
        self._folders = with_parents(folders)
        self._levels = []
        for depth, key in enumerate(table.partition_by):
            paths = sorted(path for path in self._folders if path.count("/") == depth)
            is_guessed, is_stored = key in table.guessed_keys, key in table.stored_keys
            field = table.schema.field(key)
            self._levels.append(_Level(field, paths, replaces, is_guessed, is_stored))

    def of(self, folder: str) -> str:
        if not self._folders or folder in self._folders:
            return folder
        path = ""
        for level, name in zip(self._levels, folder.split("/"), strict=False):
            path += level.spelled(path, name) + "/"
        return path[:-1]


class _Level:
    """The folders of one partition column."""

    def __init__(
        self, key: pa.Field, paths: Sequence[str], replaces: bool, is_guessed: bool, is_stored: bool
    ) -> None:
        self._key, kind = key, plain_type(key.type)
        self._is_strict = replaces and is_guessed and pa.types.is_integer(kind)
        self._key_spelling: str | None = None
        self._paths: dict[str, list[tuple[str, str]]] = defaultdict(list)
        """For each value as Hive spells it, the parent and the name of each folder that has it."""
        digits, values = set(), {}
        for path in paths:
            parent, slash, name = path.rpartition("/")
            spelled_key, _, text = name.partition("=")
            if unquote(spelled_key).lower() == key.name.lower():
                self._key_spelling = self._key_spelling or spelled_key
                if name not in values:
                    values[name] = _as_hive_would(key, name)
                self._paths[values[name] or text].append((parent + slash, name))
                digits |= {text} if text.isdigit() else set()
        # Files may hold a whole timestamp, in folders that are named for its day.
        is_timestamp = is_stored and pa.types.is_timestamp(kind)
        texts = {name.partition("=")[2] for name in values} - {NULL_PARTITION}
        self._is_daily = is_timestamp and {len(text) for text in texts} == {_DATE_LENGTH}
        widths = set(map(len, digits))
        is_padded = len(widths) == 1 and any(text[0] == "0" for text in digits)
        self._width = widths.pop() if is_padded and pa.types.is_integer(kind) else 0
        self._ending = _ending(kind, list(map(unquote, texts)), is_guessed)
        # If no folder can be matched, the old rows would stay beside those meant to replace them.
        is_alien = (
            texts and not any(self._ending) and set(values.values()) <= {None, NULL_PARTITION}
        )
        aliens = (name for name, value in values.items() if value is None)
        self._alien = next(aliens, None) if is_alien and replaces and is_guessed else None

    def spelled(self, parent: str, name: str) -> str:
        key, _, text = name.partition("=")
        if self._is_daily and text != NULL_PARTITION:
            return f"{self._key_spelling}={text[:_DATE_LENGTH]}"
        if self._alien and text != NULL_PARTITION:
            raise SchemaError(
                f"{self._alien} is not a value of the rows' {self._key.type}, so the partition "
                f"that {name} replaces is not known; give {self._key.name!r} as a string, spelled "
                "as in the folders"
            )
        known = self._paths.get(text, [])
        beside = [found for folder, found in known if folder == parent]
        # p=07 is not p=7, so where both are there, the one that Hive would write is meant.
        for found in beside:
            if found.partition("=")[2] == text:
                return found
        if beside and self._is_strict and text != NULL_PARTITION:
            raise SchemaError(
                f"{parent}{beside[0]} is not the partition {name}, and nothing declares "
                f"{self._key.name!r} a number; give it as a string, spelled as the one to replace"
            )
        if known:
            return beside[0] if beside else known[0][1]
        if text != NULL_PARTITION:
            text = text.removesuffix(self._ending[0]) + self._ending[1]
        return f"{self._key_spelling or key}={text.zfill(self._width) if text.isdigit() else text}"


def _ending(kind: pa.DataType, texts: list[str], is_guessed: bool) -> tuple[str, str]:
    """What to take off the end of Hive's spelling, and what to add, for a name like the others.

    Readers infer the column's type from all the names, so `p=3.0` beside `p=2` would change it.
    """
    if pa.types.is_timestamp(kind) and kind.tz and any(map(has_offset, texts)):
        return "", "Z"
    inferred = infer_type(texts) if is_guessed else pa.string()
    if pa.types.is_timestamp(kind) and pa.types.is_date(inferred):
        return _MIDNIGHT, ""
    if pa.types.is_floating(kind) and pa.types.is_integer(inferred):
        return ".0", ""
    if pa.types.is_integer(kind) and pa.types.is_floating(inferred):
        return "", ".0"
    return "", ""


def _as_hive_would(key: pa.Field, name: str) -> str | None:
    """None unless the folder names a value of the key's type."""
    with suppress(SchemaError):
        [text] = normalize_values(key, list(parse_folder(name).values()))
        return NULL_PARTITION if text is None else escape(text)
    return None


def check_none_left(table: Definition, replaced: Collection[str], present: Iterable[str]) -> None:
    """Refuse to replace a partition whose rows a reader also finds in a folder that would stay."""

    @functools.cache
    def value(key: str, text: str | None) -> str | None:
        field = table.schema.field(key)
        # A type is guessed only if it tells all of the spellings apart.
        if key not in table.guessed_keys and plain_type(field.type) != pa.string():
            with suppress(SchemaError):
                return normalize_values(field, [text])[0]
        return text

    def values(folder: str, keys: tuple[str, ...]) -> tuple[str | None, ...]:
        texts = dict(as_read(folder))
        return tuple(value(key, texts.get(key.lower())) for key in keys)

    @functools.cache
    def targets(keys: tuple[str, ...]) -> dict[tuple[str | None, ...], str]:
        return {values(folder, keys): folder for folder in replaced}

    removed = set(map(as_read, replaced))
    for folder in sorted(present):
        if (found := as_read(folder)) in removed:
            continue
        # A key that the path lacks is NULL, unless files hold it: then it may be anything.
        named = dict(found)
        keys = tuple(
            k for k in table.partition_by if k.lower() in named or k not in table.stored_keys
        )
        if twin := targets(keys).get(values(folder, keys)):
            raise SchemaError(
                f"the files in {folder or 'its top folder'} may also hold rows of the partition "
                f"{twin}, which would stay beside the new ones; convert the table to a new "
                "folder, where each partition will have one place"
            )


def check_distinct(new: Collection[str], present: Iterable[str], staging: Location) -> None:
    """Refuse two partitions that the disk would take for one, as macOS's and Windows' do."""
    written = with_parents(new)
    alike: dict[str, set[str]] = defaultdict(set)
    for path in written | with_parents(present) if staging.is_local else ():
        alike[unicodedata.normalize("NFC", path).casefold()].add(path)
    for paths in alike.values():
        if len(paths) > 1 and paths & written and (pair := _colliding(sorted(paths), staging)):
            raise SchemaError(
                f"this disk cannot tell the partitions {pair[0]!r} and {pair[1]!r} apart; "
                "spell the values alike, or write to a case-sensitive disk"
            )


def _colliding(paths: list[str], staging: Location) -> tuple[str, str] | None:
    """Only the disk knows its rules, so the folders are tried on it."""
    probe = staging / "_probe"
    made: dict[int, str] = {}
    try:
        for path in paths:
            files.make_folders(probe / path)
            identity = _identity(probe / path)
            if made.setdefault(identity, path) != path:
                return made[identity], path
        return None
    finally:
        files.remove_tree(probe)


def _identity(folder: Location) -> int:
    return os.stat(folder.path).st_ino

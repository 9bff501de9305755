"""The definition file beside a text or CSV file, which holds no schema of its own.

It knows its file by content and not by time, so a plain copy of the two stays valid. While the
file is being replaced it describes both the old one and the new.
"""

import zlib
from contextlib import suppress
from typing import Any, NamedTuple

from colstore.errors import ColstoreError
from colstore.io import Location, Source, files
from colstore.io.atomic import Replacement, replace_bytes, resolve_links, short_name
from colstore.io.locks import exclusive_apart
from colstore.table.metadata.definition import Definition, dump, from_document, parsing, to_document

SIDECAR_SUFFIX = ".colstore.json"
_SAMPLE_BYTES = 32 << 10
_PREFIX_BYTES = [16 << doubling for doubling in range(12)]


def sidecar_name(name: str) -> str:
    return f"_{short_name(name)}{SIDECAR_SUFFIX}"


def _sidecar_of(file: Location) -> Location:
    real = resolve_links(file)
    return real.parent / sidecar_name(real.name)


def _fingerprint(source: Source) -> dict[str, int]:
    length = min(source.size, _SAMPLE_BYTES)
    head, tail = source.fetch([(0, length), (source.size - length, length)])
    return {"size": source.size, "crc32": zlib.crc32(tail.data, zlib.crc32(head.data))}


def read_sidecar(file: Location, source: Source) -> Definition | None:
    """The definition beside a file, unless there is none or it is stale."""
    location = _sidecar_of(file)
    if (data := files.read_bytes(location)) is None:
        return None
    fingerprint = _fingerprint(source)
    with parsing(data, location) as document:
        for entry in document["files"]:
            if entry["fingerprint"] == fingerprint:
                return from_document(entry)
    return None


class StaleDefinition(NamedTuple):
    """The definition beside a file that has changed since it was written."""

    definition: Definition
    name: str
    size: int
    """What the file's was."""
    starts_alike: bool
    may_be_prefix: bool
    """Whether nothing shows it to be other than the start of the file that was written."""


def read_stale(file: Location, source: Source) -> StaleDefinition | None:
    """For a file that `read_sidecar` found no definition of."""
    location = _sidecar_of(file)
    if (data := files.read_bytes(location)) is None:
        return None
    with parsing(data, location) as document:
        entry = document["files"][0]
        size = int(entry["fingerprint"]["size"])
        written, found = entry.get("prefix_crc32s", []), _prefix_crc32s(source, size)
        starts_alike = bool(found) and found[:1] == written[:1]
        may_be_prefix = not source.size or (starts_alike and found == written[: len(found)])
        definition = from_document(entry)
        return StaleDefinition(definition, location.name, size, starts_alike, may_be_prefix)


def _prefix_crc32s(source: Source, written_size: int) -> list[int]:
    """Of each prefix that the file has, in lengths that double up to its size when written."""
    lengths = sorted({min(length, written_size) for length in _PREFIX_BYTES})
    start = source.read(0, min(source.size, lengths[-1])).data
    return [zlib.crc32(start[:length]) for length in lengths if length <= len(start)]


def _entry(file: Location, definition: Definition) -> dict[str, Any]:
    with Source(file) as source:
        marks = {
            "fingerprint": _fingerprint(source),
            "prefix_crc32s": _prefix_crc32s(source, source.size),
        }
    return {**marks, **to_document(definition)}


def _current_entries(file: Location) -> list[dict[str, Any]]:
    with suppress(FileNotFoundError, ColstoreError), Source(file) as source:
        if definition := read_sidecar(file, source):
            return [_entry(file, definition)]
    return []


def publish(file: Location, replacement: Replacement, definition: Definition | None) -> None:
    """Put the new file in place with its definition, or with none. At every moment in between,
    the definition file describes whichever file is there."""
    location = _sidecar_of(file)
    if definition is None and files.kind_of(location) is None:
        replacement.publish()
        return

    def store(entries: list[dict[str, Any]]) -> None:
        if entries:
            replace_bytes(location, dump({"files": entries}))
        else:
            files.remove_file(location)

    with exclusive_apart(location.parent / f"{location.name}.lock") as lock:
        old = _current_entries(file)
        new = [] if definition is None else [_entry(replacement.temporary, definition)]
        lock.check()
        try:
            store(new + old)
            replacement.publish()
        except BaseException:
            with suppress(OSError):  # An entry for a file that is not there does no harm.
                store(old if files.kind_of(replacement.temporary) else new)
            raise
        if old:
            with suppress(OSError):
                store(new)

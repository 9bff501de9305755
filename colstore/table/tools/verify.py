"""Checking every file of a table, and reporting damage instead of raising it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from colstore.errors import ColstoreError, CorruptFileError, TimestampRangeError, UnsupportedError
from colstore.formats.description import Verification
from colstore.formats.detection import format_by_name
from colstore.formats.protocols import Inference, ReadRequest
from colstore.formats.registry import is_self_describing
from colstore.render.notebook import html_table
from colstore.render.terminal import counted
from colstore.table.metadata.listing import DataFile, Listing, Sources
from colstore.table.metadata.state import list_entries, visible_files
from colstore.table.read.discovery import find_files
from colstore.table.read.identify import ReadSettings
from colstore.table.read.opener import Opener, OpenFile
from colstore.table.read.restart import with_header_restart
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps

EMPTIED = "it has no bytes, so its writer failed or it was cut off; restore it, or delete it"


@dataclass(frozen=True)
class FileVerification:
    """Each entry is a short phrase."""

    path: str
    checked: Sequence[str]
    unchecked: Sequence[str]
    damage: Sequence[str]


@dataclass(frozen=True)
class VerifyReport:
    """What `verify` found. It is true if nothing is damaged, as far as could be checked."""

    path: str
    files: Sequence[FileVerification]

    @property
    def ok(self) -> bool:
        return not any(file.damage for file in self.files)

    def __bool__(self) -> bool:
        return self.ok

    @property
    def damage(self) -> list[str]:
        """Each fault, after its file's name."""
        return [f"{file.path}: {fault}" for file in self.files for fault in file.damage]

    @property
    def unchecked(self) -> list[str]:
        """What could not be checked, in any of the files."""
        return list(dict.fromkeys(what for file in self.files for what in file.unchecked))

    def as_dict(self) -> dict[str, Any]:
        """Values that JSON can hold."""
        return {"ok": self.ok, **asdict(self)}

    def _summary(self) -> str:
        verdict = "sound" if self.ok else counted(len(self.damage), "fault")
        return f"{self.path}: {counted(len(self.files), 'file')}, {verdict}"

    def __repr__(self) -> str:
        return f"<colstore.VerifyReport of {self._summary()}>"

    def _repr_html_(self) -> str:
        rows = [("damage", fault) for fault in self.damage]
        rows += [("not checked", what) for what in self.unchecked]
        return html_table(self._summary(), ["finding", "what"], rows)

    def __str__(self) -> str:
        unchecked = f"; not checked: {', '.join(self.unchecked)}" if self.unchecked else ""
        return "\n".join(self.damage) or f"{self.path}: sound{unchecked}"


def verify(source: Sources, workers: Workers, **options: Any) -> VerifyReport:
    """`options` are those of `find_files`."""
    inference = Inference(threads=workers.threads)
    try:
        listing, settings, _ = find_files(source, inference=inference, partitions={}, **options)
    except CorruptFileError as error:  # The table's definition or its commit record.
        path, _, fault = str(error).partition(": ")
        return VerifyReport(path, [FileVerification(path, [], ["the data files"], [fault])])
    emptied = [FileVerification(name, [], [], [EMPTIED]) for name in emptied_files(listing)]
    if not (listing.files or emptied) and settings.definition is None:
        raise UnsupportedError(f"{listing.name}: it holds no data files and no definition")
    found = [verify_file(file, settings, workers) for file in listing.files]
    return VerifyReport(listing.name, found + emptied)


def emptied_files(listing: Listing) -> list[str]:
    """A folder's files that reads skip as empty, though their suffix is of a format that never is.

    Hive's empty buckets have no suffix.
    """
    if (folder := listing.folder) is None:
        return []
    listed = {file.path for file in listing.files}
    empty = {entry.path for entry in visible_files(list_entries(folder)) if not entry.size} - listed
    return [str(folder / p) for p in sorted(empty) if is_self_describing(format_by_name(p))]


def verify_file(file: DataFile, settings: ReadSettings, workers: Workers) -> FileVerification:
    try:
        found = with_header_restart(partial(_verify, file, settings, workers))
    except ColstoreError as error:
        if isinstance(error, TimestampRangeError) and settings.timestamps.unit is None:
            return verify_file(file, replace(settings, timestamps=Timestamps("us")), workers)
        return FileVerification(str(file), [], ["whatever lies past the fault"], [str(error)])
    return FileVerification(str(file), found.checked, found.unchecked, found.damage)


def _verify(
    file: DataFile, settings: ReadSettings, workers: Workers, given: dict[str, str]
) -> Verification:
    opened = open_with(file, settings, given)
    with opened.source:
        found = opened.reader.verify(workers)
        if found.damage and opened.guesser:
            # The fault may be a line in doubt, which only a read raises as such.
            with suppress(CorruptFileError):
                count_rows(opened, workers)
    return found


def open_with(file: DataFile, settings: ReadSettings, given: dict[str, str]) -> OpenFile:
    properties = {**given, **settings.properties}
    return Opener(replace(settings, properties=properties)).open_anew(file)


def count_rows(opened: OpenFile, workers: Workers) -> int:
    if (known := opened.reader.num_rows) is not None:
        return known
    nothing = ReadRequest(pa.schema([]))
    return sum(len(t) for s in opened.splits() for t in opened.reader.read(s, nothing, workers))

"""Salvage: copying the undamaged stripes, row groups and files of a table somewhere else."""

import itertools
import posixpath
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, astuple, dataclass, field, replace
from functools import partial
from typing import Any, BinaryIO, cast

import pyarrow as pa

from colstore.errors import (
    CHECKSUM_ADVICE,
    AmbiguousRowError,
    ColstoreError,
    CorruptFileError,
    SchemaError,
    TimestampRangeError,
    UnsupportedError,
    add_place,
)
from colstore.expr.zones import Zones
from colstore.formats.detection import format_by_name, split_suffixes
from colstore.formats.protocols import Inference, ReadRequest, Split, Storage
from colstore.formats.registry import is_text
from colstore.formats.verify import check_zone, overlaps
from colstore.io import Location, ScanStats, Source, files
from colstore.io.atomic import Replacement, resolve_links
from colstore.io.sink import write_copy
from colstore.io.streams import is_stream
from colstore.render.notebook import html_table
from colstore.table.metadata import file_names, sidecar, table_logs
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.listing import DataFile, Listing, path_below
from colstore.table.metadata.state import Addition, State, list_entries, staged_name
from colstore.table.read.discovery import find_files
from colstore.table.read.identify import ReadSettings
from colstore.table.read.opener import Opener, OpenFile, open_source
from colstore.table.read.restart import (
    FileChangedError,
    with_header_restart,
    with_timestamp_restart,
)
from colstore.table.tools.repair import RepairedFile, find_repair
from colstore.table.tools.verify import EMPTIED, count_rows, emptied_files, open_with, verify_file
from colstore.table.write.commit import Change, Transaction
from colstore.table.write.file_writer import FileWriter
from colstore.table.write.output import write
from colstore.table.write.spec import WriteSpec, check_no_wide_integers, file_options
from colstore.table.write.target import check_empty
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps


@dataclass(frozen=True)
class Loss:
    """Rows `start` up to but not including `stop`, counted from 0 within their file."""

    file: str
    start: int | None
    """None after an earlier loss of unknown length."""
    stop: int | None
    """None where the damage hides how many rows there were."""
    reason: str


@dataclass
class Recovery:
    """What `recover` saved and what it could not. It is true if no row is lost."""

    source: str
    path: str
    rows: int = 0
    files: int = 0
    """How many were written. With none, `path` was not made."""
    lost: list[Loss] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)
    """The files that were saved whole by correcting one byte of their footers."""
    unchecked: list[str] = field(default_factory=list)
    """Damage that could not have been seen, as `verify` words it."""

    @property
    def ok(self) -> bool:
        return not self.lost

    def __bool__(self) -> bool:
        return self.ok

    @property
    def lost_rows(self) -> int | None:
        """None if some loss is of unknown length."""
        known = [x.stop - x.start for x in self.lost if x.start is not None and x.stop is not None]
        return sum(known) if len(known) == len(self.lost) else None

    def as_dict(self) -> dict[str, Any]:
        """Values that JSON can hold."""
        return {"ok": self.ok, "lost_rows": self.lost_rows, **asdict(self)}

    def __repr__(self) -> str:
        lost = "an unknown number" if self.lost_rows is None else f"{self.lost_rows:,}"
        return f"<Recovery of {self.source}: {self.rows:,} rows saved, {lost} lost>"

    def _repr_html_(self) -> str:
        headings = ["file", "start", "stop", "reason"]
        return html_table(repr(self)[1:-1], headings, map(astuple, self.lost))


def recover(source: Location, target: Location, workers: Workers, **options: Any) -> Recovery:
    """`options` are those of `find_files`."""
    listing, settings, _ = find_files(
        source, inference=Inference(threads=workers.threads), partitions={}, **options
    )
    emptied = [Loss(name, 0, None, EMPTIED) for name in emptied_files(listing)]
    if not (listing.files or emptied):
        raise UnsupportedError(f"{listing.name}: it holds no data files")
    kind = files.kind_of(target)
    if kind == "file" or (kind and (not listing.is_table or files.list_folder(target))):
        raise FileExistsError(f"{target} exists; recover to a new place")
    if listing.is_table and path_below(listing.folder or source, target) is not None:
        raise UnsupportedError(f"{target}: it is inside {source}; recover to somewhere else")
    recovery = _Recovery(
        listing, settings, workers, Recovery(listing.name, str(target), lost=emptied)
    )
    if listing.is_table:
        recovery.to_folder(target)
    else:
        with recovery.verified(listing.files[0]) as (file, is_sound):
            if not (is_sound and recovery.copy_if_alike(file, listing.files[0].name, target)):
                recovery.salvage(file, target, is_staged=False, is_sound=is_sound)
    return recovery.result


class _Recovery:
    def __init__(
        self, listing: Listing, settings: ReadSettings, workers: Workers, result: Recovery
    ) -> None:
        self._listing, self._settings, self._workers = listing, settings, workers
        self.result = result

    @contextmanager
    def verified(self, file: DataFile) -> Iterator[tuple[DataFile, bool]]:
        """The file, repaired if that makes all of it sound; and whether it is."""
        found = verify_file(file, self._settings, self._workers)
        with open_source(file, ScanStats()) as source:
            if found.damage and (repair := find_repair(source)):
                repaired = DataFile(cast(BinaryIO, RepairedFile(source, repair)), file.size)
                if not (again := verify_file(repaired, self._settings, self._workers)).damage:
                    self.result.repaired.append(str(file))
                    file, found = repaired, again
            if found.checked:
                unchecked = [*self.result.unchecked, *found.unchecked]
                self.result.unchecked = list(dict.fromkeys(unchecked))
            yield file, not found.damage

    def to_folder(self, root: Location) -> None:
        """Files keep their folders and names, and so their partitions and buckets."""
        with closing(Transaction(root)) as transaction:
            additions: list[Addition] = []
            names = map(staged_name, itertools.count())

            def add(staged: Location, file: DataFile, name: str, size: int) -> None:
                path = posixpath.join(file.folder, name)
                additions.append(Addition(f"{transaction.staging.name}/{staged.name}", path, size))

            for file in self._listing.files:
                staged = replace(transaction.staging / next(names), shown=str(file))
                with self.verified(file) as (best, is_sound):
                    size = (
                        self._copy(best, staged) if is_sound else self.salvage(best, staged, True)
                    )
                if size is None:
                    continue
                add(staged, file, file_names.with_size(file.name, size), size)
                if file.may_have_sidecar and isinstance(file.location, Location):
                    name, staged = (
                        sidecar.sidecar_name(file.name),
                        transaction.staging / next(names),
                    )
                    with Source(file.location.parent / name) as source:
                        add(staged, file, name, write_copy(staged, source))

            def decide(state: State) -> Change:
                check_empty(state, list_entries(root))
                stored = self._listing.definition
                return Change(stored and replace(stored, location=None), additions, [], True)

            if additions:
                transaction.commit(decide)

    def copy_if_alike(self, file: DataFile, name: str, target: Location) -> bool:
        """Publish a sound file's own bytes, unless the target's name asks for others."""
        opened = with_header_restart(partial(open_with, file, self._settings))
        with opened.source:
            if is_stream(target) or not _is_alike(opened.format, name, target.name):
                return False
            definition = _definition_beside(opened, target, self._settings.is_declared)
        table_logs.check_ancestors(target, resolved := resolve_links(target))
        replacement = Replacement(resolved)
        try:
            replacement.keep()
            self._copy(file, replacement.temporary)
            sidecar.publish(target, replacement, definition)
        finally:
            replacement.discard()
        return True

    def _copy(self, file: DataFile, staged: Location) -> int:
        def count(given: dict[str, str]) -> int:
            opened = open_with(file, self._settings, given)
            with opened.source:
                return count_rows(opened, self._workers)

        self.result.rows += with_header_restart(count)
        self.result.files += 1
        with open_source(file, ScanStats()) as source:
            return write_copy(staged, source)

    def salvage(
        self, file: DataFile, target: Location, is_staged: bool, is_sound: bool = False
    ) -> int | None:
        """Write the file's sound splits. Returns the new file's size, if there is one."""
        # Once rows are missing, a pandas RangeIndex would give the others the wrong labels.
        settings = replace(self._settings, moves_rows=not is_sound)

        def attempt(timestamps: Timestamps) -> tuple[list[Loss], int, int | None]:
            try:
                opened = Opener(replace(settings, timestamps=timestamps)).open_anew(file)
            except ColstoreError as error:
                return [Loss(str(file), 0, None, _damage(error, file, timestamps))], 0, None
            with opened.source:
                sound, lost = _sound_and_lost(opened, timestamps, self._workers)
                if lost and not sound:
                    return lost, 0, None
                try:
                    check_no_wide_integers(opened.reader.schema)
                except SchemaError as error:  # The folder's other files can still be saved.
                    return [Loss(str(file), 0, opened.reader.num_rows, str(error))], 0, None
                tables = itertools.chain.from_iterable(
                    _rows(opened, s, self._workers) for s in sound
                )
                store = _stage_rows if is_staged else _publish_rows
                return lost, *store(opened, tables, target, timestamps, self._workers)

        lost, rows, size = with_timestamp_restart(attempt)
        self.result.lost += lost
        self.result.rows += rows
        self.result.files += size is not None
        return size


def _is_alike(format: str, name: str, new_name: str) -> bool:
    """A text file's suffixes give its codec, and may give its separator: `.csv` or `.tsv`."""
    named = format_by_name(new_name)
    (suffix, codec), (new_suffix, new_codec) = split_suffixes(name), split_suffixes(new_name)
    is_respelled = is_text(format) and named and format_by_name(name) and suffix != new_suffix
    return named in (None, format) and codec == new_codec and not is_respelled


def _definition_beside(opened: OpenFile, target: Location, is_declared: bool) -> Definition | None:
    """What a copy of a text file needs, to be read as the file was."""
    if not is_text(opened.format):
        return None
    place = opened.file.location
    assert isinstance(place, Location)
    if not is_declared and (stored := sidecar.read_sidecar(place, opened.source)):
        return stored
    is_named_alike = format_by_name(target.name) in (opened.format, format_by_name(place.name))
    return None if is_named_alike and not is_declared else _definition_of(opened)


def _definition_of(opened: OpenFile) -> Definition:
    dialect = opened.guesser.dialect if opened.guesser else {}
    return Definition(opened.reader.schema, opened.format, {**dialect, **opened.properties})


def _damage(error: ColstoreError, file: DataFile, timestamps: Timestamps) -> str:
    """Why rows are lost. The error is raised instead if another read may save them."""
    is_far = (
        isinstance(error, TimestampRangeError)
        and error.column not in timestamps.microsecond_columns
    )
    if is_far or isinstance(error, AmbiguousRowError | FileChangedError):
        add_place(error, file)
        raise error
    return str(error).removesuffix(f"; {CHECKSUM_ADVICE}")


def _rows(opened: OpenFile, split: Split, workers: Workers) -> Iterator[pa.Table]:
    return opened.reader.read(split, ReadRequest(opened.reader.schema), workers)


def _sound_and_lost(
    opened: OpenFile, timestamps: Timestamps, workers: Workers
) -> tuple[list[Split], list[Loss]]:
    """Read every split through. One is kept whole or not at all, as damage may show only late."""
    sound, lost = [], []
    start: int | None = 0
    for split in opened.splits():
        rows = split.rows
        try:
            rows = _count_checked(opened, split, workers)
            sound.append(split)
        except ColstoreError as error:
            stop = None if start is None or rows is None else start + rows
            lost.append(
                Loss(str(opened.file), start, stop, _damage(error, opened.file, timestamps))
            )
        start = None if start is None or rows is None else start + rows
    return sound, lost


def _count_checked(opened: OpenFile, split: Split, workers: Workers) -> int:
    """Where a file has no checksums, its zone maps are all that can expose a changed value."""
    levels: list[tuple[str, str, Zones, bool]] = []
    if (columnar := opened.columnar) is not None:
        paths = [(name,) for name in opened.reader.schema.names]
        with suppress(CorruptFileError):  # Statistics that are damaged take no rows with them.
            levels += [("split", p[0], z, False) for p, z in columnar.split_zones(paths).items()]
        with suppress(CorruptFileError):
            found = columnar.index_zones(split, paths)
            levels += [("index", path[0], zones, True) for path, zones in found.items()]
    count = 0
    for table in _rows(opened, split, workers):
        for level, name, zones, is_index in levels:
            column = table.column(name)
            parts = overlaps(zones.edges, count, column) if is_index else [(split.number, column)]
            with suppress(pa.ArrowException):  # Bounds of a type that Arrow cannot compare with.
                for zone, values in parts:
                    check_zone(f"column {name!r}'s {level}", zones, zone, values)
        count += table.num_rows
    return count


def _spec(opened: OpenFile, timestamps: Timestamps) -> WriteSpec:
    codec = Storage(split_suffixes(opened.file.name)[1])
    return WriteSpec(
        opened.format,
        stored_like=opened.columnar.storage() if opened.columnar else codec,
        nanosecond_columns=timestamps.stored_as_nanoseconds,
    )


def _stage_rows(
    opened: OpenFile,
    tables: Iterator[pa.Table],
    staged: Location,
    timestamps: Timestamps,
    workers: Workers,
) -> tuple[int, int]:
    table = _definition_of(opened)
    note = opened.columnar.table_note if opened.columnar else None
    options = replace(file_options(table, _spec(opened, timestamps)), table_note=note)
    writer = FileWriter(staged, options, workers)
    try:
        for rows in tables:
            writer.write(rows)
        written = writer.finish()
    finally:
        writer.discard()
    return written.rows, written.size


def _publish_rows(
    opened: OpenFile,
    tables: Iterator[pa.Table],
    target: Location,
    timestamps: Timestamps,
    workers: Workers,
) -> tuple[int, int]:
    spec = WriteSpec(nanosecond_columns=timestamps.stored_as_nanoseconds)
    if format_by_name(target.name) in (None, opened.format):
        # With `files_read`, as in any rewrite, columns keep their physical types.
        spec = replace(_spec(opened, timestamps), files_read={}, properties=opened.properties)
        spec = spec if opened.columnar else replace(spec, stored_like=None)
    written = write(tables, opened.reader.schema, target, spec, workers)
    return written.rows, written.stored_bytes

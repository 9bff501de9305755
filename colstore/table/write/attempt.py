"""A writer's share of a table write: rows in, staged files out. Any process can run it."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa

from colstore.arrow.rows import compacted
from colstore.errors import SchemaError, UnsupportedError, located
from colstore.formats.detection import (
    format_by_magic,
    split_suffixes,
)
from colstore.formats.protocols import ReadOptions
from colstore.formats.registry import get_format, is_self_describing, is_text
from colstore.io import Location, Source, claims
from colstore.io.sink import FileSink
from colstore.sort.external import Sorter
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.partitions import folder_names
from colstore.table.schema.adapter import Adapter
from colstore.table.schema.conform import conform
from colstore.table.write.file_writer import FileWriter, RollingWriter, WrittenFile, scratch_folder
from colstore.table.write.routing import Place, Router
from colstore.table.write.spec import Recipe
from colstore.threads import SERIAL, Workers

SORT_MEMORY_BYTES = 240 << 20
_FILES_AT_ONCE = 4
_COPY_BYTES = 8 << 20


class StagedFile(NamedTuple):
    name: str
    """In the staging folder."""
    place: Place
    suffix: str
    rows: int
    size: int


@dataclass(frozen=True)
class Manifest:
    """What one attempt staged. Only the files of manifests that are committed are published."""

    files: list[StagedFile]
    properties: Mapping[str, str]
    """What a reader must be told."""

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    @property
    def stored_bytes(self) -> int:
        return sum(file.size for file in self.files)


def make_sorter(definition: Definition, beside: Location, workers: Workers) -> Sorter | None:
    keys = [(name, descending, not descending) for name, descending in definition.sort_by]
    return Sorter(keys, SORT_MEMORY_BYTES, scratch_folder(beside), workers) if keys else None


@dataclass(frozen=True)
class WriteTask:
    root: Location
    staging: Location
    definition: Definition
    """With the types in which rows are written."""
    recipe: Recipe
    target_size: int

    @property
    def suffix(self) -> str:
        """Hive gives its own files none, but for a text file's codec."""
        format = get_format(self.recipe.format)
        suffix = format.file_suffix(self.recipe.options.compression.name)
        if self.definition.bucket_by and format.hive is not None:
            return suffix.removeprefix(format.file_suffix("none"))
        return suffix

    def write(self, attempt_name: str, tables: Iterable[pa.Table], workers: Workers) -> Manifest:
        """Stage the rows. An attempt that fails or is repeated does no harm."""
        attempt = Attempt(self, attempt_name, workers)
        try:
            for table in tables:
                attempt.write(table)
            return attempt.finish()
        finally:
            attempt.close()

    def write_empty(self, places: Iterable[Place]) -> Manifest:
        """Stage a file of no rows for each place."""
        attempt = Attempt(self, "empty", SERIAL)
        return attempt.manifest([(place, attempt.write_empty()) for place in places])

    def copy(
        self, attempt_name: str, file: Location, partition: Mapping[str, pa.Scalar] | None = None
    ) -> Manifest:
        """Stage a copy of a file that has the table's format. Its rows are not counted."""
        if self.definition.bucket_by:
            raise UnsupportedError(
                f"{file}: rows must be hashed into a bucketed table; INSERT them"
            )
        place = Place(self.folder_of(partition or {}), None)
        staged = self.staging / f"{claims.new_token()}-{_safe(attempt_name)}"
        with located(str(file)), Source(file) as source:
            found, wanted = format_by_magic(source), self.recipe.format
            if source.size and found != (None if is_text(wanted) else wanted):
                raise SchemaError(f"it is {found or 'not ' + wanted}, and the table is {wanted}")
            if is_self_describing(found):
                stored = get_format(wanted).open(source, ReadOptions()).schema
                by_position = get_format(wanted).matches_by_position(self.definition.properties)
                adapter = Adapter(
                    stored, self.recipe.schema, {}, by_position=by_position, floors=False
                )
                adapter.check_related()
            sink = FileSink(staged)
            try:
                for offset in range(0, source.size, _COPY_BYTES):
                    sink.write(source.read(offset, min(_COPY_BYTES, source.size - offset)))
                sink.finish()
            finally:
                sink.discard()
        suffix = get_format(wanted).file_suffix(split_suffixes(file.name)[1] or "none")
        return Manifest([StagedFile(staged.name, place, suffix, 0, sink.tell())], {})

    def folder_of(self, partition: Mapping[str, pa.Scalar]) -> str:
        names = []
        for key in self.definition.partition_by:
            if key not in partition:
                raise SchemaError(f"{self.root}: give a value for the partition column {key!r}")
            field = self.definition.schema.field(key)
            value = conform(pa.chunked_array([pa.repeat(partition[key], 1)]), field)
            names += folder_names(field, value.chunk(0))
        return "/".join(names)


def _safe(name: str) -> str:
    return "".join(filter(str.isalnum, name))[:40]


def conform_rows(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table's columns under the schema's names and types; NULL for one that it lacks."""
    if not table.schema.equals(schema, check_metadata=True):
        adapter = Adapter(table.schema, schema, {}, by_position=False, floors=False)
        table = adapter.request(schema).conform(table)
    for field in schema:
        if not field.nullable and table.column(field.name).null_count:
            raise SchemaError(f"column {field.name!r} holds NULL, and is declared not null")
    return table


class Attempt:
    """`write` rows, `finish`, and in any case `close` it."""

    def __init__(self, task: WriteTask, name: str, workers: Workers) -> None:
        self._task, self._workers = task, workers
        self._name, self._numbers = f"{claims.new_token()}-{_safe(name)}", itertools.count()
        definition = task.definition
        self._router: Router | None = None
        self._direct: _PlaceWriter | None = None
        if definition.partition_by or definition.bucket_by:
            self._router = Router(definition, scratch_folder(task.staging / name), workers)

    def _next_location(self) -> Location:
        # With no suffix, so that no other tool's glob finds it; but shown with one, for its codec.
        staged = self._task.staging / f"{self._name}-{next(self._numbers)}"
        return replace(staged, shown=f"{self._task.root}/part{self._task.suffix}")

    def _place_writer(self, all_rows: pa.Table | None) -> "_PlaceWriter":
        task = self._task
        target = None if task.definition.bucket_by else task.target_size
        writer = RollingWriter(self._next_location, task.recipe, target, self._workers, all_rows)
        return _PlaceWriter(
            make_sorter(task.definition, task.staging / "run", self._workers), writer
        )

    def write(self, table: pa.Table, is_all: bool = False) -> None:
        with located(str(self._task.root)):
            table = conform_rows(table, self._task.definition.schema)
            if self._router is not None:
                self._router.add(table)
            else:
                self._direct = self._direct or self._place_writer(table if is_all else None)
                self._direct.write(table)

    def write_empty(self) -> list[WrittenFile]:
        recipe = replace(self._task.recipe, verify=False)
        writer = FileWriter(self._next_location(), recipe, self._workers)
        try:
            return [writer.finish()]
        finally:
            writer.discard()

    def finish(self) -> Manifest:
        with located(str(self._task.root)):
            if (router := self._router) is None:
                return self.manifest(
                    [(Place("", None), self._direct.finish())] if self._direct else []
                )
            places = router.places()
            # Large files keep every thread busy by themselves, and need the memory.
            at_once = 1 if router.has_spilled else min(self._workers.threads, _FILES_AT_ONCE)
            written = Workers(at_once).map(lambda place: self._write_place(router, place), places)
            return self.manifest(list(zip(places, written, strict=True)))

    def _write_place(self, router: Router, place: Place) -> list[WrittenFile]:
        all_rows = None if router.has_spilled else pa.concat_tables(router.rows(place))
        writer = self._place_writer(all_rows)
        try:
            for table in router.rows(place):
                writer.write(table)
            return writer.finish()
        finally:
            writer.close()

    def manifest(self, written: list[tuple[Place, list[WrittenFile]]]) -> Manifest:
        staged = []
        properties: dict[str, str] = {}
        suffix = self._task.suffix
        for place, group in written:
            for file in group:
                staged.append(StagedFile(file.location.name, place, suffix, file.rows, file.size))
                properties.update(file.sidecar.properties if file.sidecar else {})
        return Manifest(staged, properties)

    def close(self) -> None:
        for part in (self._router, self._direct):
            if part is not None:
                part.close()


class _PlaceWriter:
    """The rows of one partition's bucket, sorted if need be, into files."""

    def __init__(self, sorter: Sorter | None, writer: RollingWriter) -> None:
        self._sorter, self._writer = sorter, writer

    def write(self, table: pa.Table) -> None:
        if self._sorter is None:
            self._writer.write(table)
        else:
            self._sorter.add(compacted(table))

    def finish(self) -> list[WrittenFile]:
        for table in self._sorter.sorted() if self._sorter else ():
            self._writer.write(table)
        return self._writer.finish()

    def close(self) -> None:
        self._writer.discard()
        if self._sorter is not None:
            self._sorter.close()

"""Writing rows to a file or to a table's folder, atomically either way."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace

import pyarrow as pa

from colstore.codecs.hadoop import suffix_of
from colstore.errors import ColstoreError, UnsupportedError, located
from colstore.formats.detection import (
    format_by_name,
    known_suffixes,
    split_suffixes,
)
from colstore.formats.lacking import refuse_by_suffix
from colstore.formats.registry import get_format, is_text
from colstore.io import Location, files
from colstore.io.atomic import Replacement
from colstore.table.metadata import sidecar, table_logs
from colstore.table.metadata.definition import Definition
from colstore.table.read.dataset import open_dataset
from colstore.table.schema.row_notes import for_moved_rows
from colstore.table.write import overwriting
from colstore.table.write.attempt import Attempt, conform_rows
from colstore.table.write.file_writer import RollingWriter, scratch_folder, trial
from colstore.table.write.job import TableWrite
from colstore.table.write.lookahead import Output
from colstore.table.write.spec import FileWriteOptions, WriteResult, WriteSpec, define, file_options
from colstore.table.write.time_zones import plan_zones, wall_clock_zone
from colstore.threads import Workers


def is_folder_target(location: Location, spec: WriteSpec) -> bool:
    if spec.as_folder or spec.partition_by or spec.bucket_by or spec.target_size is not None:
        return True
    if (kind := files.kind_of(location)) is not None:
        return kind == "folder"
    return spec.keeps_rows and not format_by_name(location.name)


def keeps_row_places(location: Location, spec: WriteSpec) -> bool:
    """Whether the rows go, in their order, to one file that can note a pandas RangeIndex."""
    if spec.sort_by or is_folder_target(location, spec):
        return False
    named = spec.format or format_by_name(location.name)
    with located(str(location)):
        return named is None or get_format(named).is_self_describing


def existing_columns(location: Location) -> list[str] | None:
    """The columns of the table in a folder, if there is one that can be read."""
    with suppress(ColstoreError, FileNotFoundError), closing(open_dataset(location)) as dataset:
        return list(dataset.schema.names)
    return None


def begin(
    location: Location,
    schema: pa.Schema,
    spec: WriteSpec,
    workers: Workers,
    memory: int | None = None,
) -> Output:
    kind = _FolderOutput if is_folder_target(location, spec) else _FileOutput
    return Output(kind(location, schema, spec, workers, memory), memory)


def write(
    tables: Iterable[pa.Table],
    schema: pa.Schema,
    location: Location,
    spec: WriteSpec,
    workers: Workers,
    memory: int | None = None,
) -> WriteResult:
    """Write all of the rows or, on any error, none."""
    if isinstance(tables, list) and spec.keeps_rows:
        spec = replace(spec, near_columns=frozenset(_near_columns(schema, tables)))
    with closing(begin(location, schema, spec, workers, memory)) as output:
        for table in tables:
            output.write(table)
            del table  # Or it would stay in memory while the next is made.
        return output.commit()


def _near_columns(schema: pa.Schema, tables: list[pa.Table]) -> Iterator[str]:
    for at, column in enumerate(schema):
        if pa.types.is_timestamp(column.type):
            with suppress(pa.ArrowInvalid):
                for table in tables:
                    table.column(at).cast(pa.timestamp("ns", column.type.tz))
                yield column.name.lower()


class _FolderOutput:
    def __init__(
        self,
        root: Location,
        schema: pa.Schema,
        spec: WriteSpec,
        workers: Workers,
        memory: int | None,
    ) -> None:
        self._write = TableWrite(root, schema, spec)
        self._workers, self._memory, self.options = workers, memory, self._write.task.options
        self._attempt: Attempt | None = None

    def _started(self) -> Attempt:
        if self._attempt is None:
            self._write.task = replace(self._write.task, options=self.options)
            self._attempt = Attempt(self._write.task, "", self._workers, self._memory)
        return self._attempt

    def conformed(self, table: pa.Table) -> pa.Table:
        with self._write.task.blamed():
            return conform_rows(table, self._write.task.definition.schema)

    def write(self, table: pa.Table) -> None:
        self._started().write(table)

    def commit(self) -> WriteResult:
        return self._write.commit([self._started().finish()])

    def close(self) -> None:
        try:
            if self._attempt is not None:
                self._attempt.close()
        finally:
            self._write.abort()


class _FileOutput:
    def __init__(
        self,
        file: Location,
        schema: pa.Schema,
        spec: WriteSpec,
        workers: Workers,
        memory: int | None,
    ) -> None:
        self._file, self._workers, self._memory = file, workers, memory
        _check_not_governed(file)
        self._read = (spec.files_read or {}).get(file.name)
        with located(str(file)):
            self.options = _plan_file(file.name, schema, spec)
        self._writer: RollingWriter | None = None
        self._replacement = Replacement(file)

    def _started(self) -> RollingWriter:
        if self._writer is None:
            temporary = self._replacement.temporary
            scratch = scratch_folder(temporary)
            self._writer = RollingWriter(
                lambda: temporary, self.options, None, self._workers, scratch, self._memory
            )
            if self.options.sorted_by:
                trial(self.options)  # To refuse a type before any sorting.
        return self._writer

    def conformed(self, table: pa.Table) -> pa.Table:
        with located(str(self._file)):
            return conform_rows(table, self.options.schema)

    def write(self, table: pa.Table) -> None:
        table = self.conformed(table)
        if self._writer is not None:
            self._replacement.keep()
        with located(str(self._file)):
            self._started().write(table)

    def commit(self) -> WriteResult:
        with located(str(self._file)):
            [written] = self._started().finish(at_least_one=True)
            if self._read is not None:
                entry = files.entry_of(self._file)
                read = {self._file.name: self._read}
                overwriting.check_unchanged([entry] if entry else [], [], None, read)
        name, needed = self.options.format, written.sidecar
        if is_text(name):
            definition = Definition(needed.schema, name, needed.properties) if needed else None
            if definition is None and format_by_name(self._file.name) != name:
                definition = Definition(self.options.schema, name, self.options.properties)
            sidecar.publish(self._file, self._replacement, definition)
        else:
            self._replacement.publish()
        compression = str(self.options.compression)
        zone = wall_clock_zone(self.options.schema, self.options)
        return WriteResult(name, compression, written.rows, 1, written.size, zone)

    def close(self) -> None:
        try:
            if self._writer is not None:
                self._writer.close()
        finally:
            self._replacement.discard()


def _check_not_governed(file: Location) -> None:
    try:
        table_logs.check_ancestors(file)
    except UnsupportedError:
        if files.list_folder(file.parent):  # An empty folder holds nothing that a log governs.
            raise


def _plan_file(name: str, schema: pa.Schema, spec: WriteSpec) -> FileWriteOptions:
    if spec.keeps_rows:
        raise UnsupportedError("a file cannot be appended to; append to a table's folder instead")
    named = spec.format or format_by_name(name)
    if named is None:
        refuse_by_suffix(split_suffixes(name)[0])
        raise UnsupportedError(
            "its name does not tell the format; pass format=, or end it in "
            + ", ".join(known_suffixes())
        )
    format_name = get_format(named).name
    suffix, codec = split_suffixes(name)
    if implied := get_format(format_name).suffix_properties.get(suffix):
        spec = replace(spec, properties={**implied, **(spec.properties or {})})
    is_rewrite = spec.files_read is not None
    schema = get_format(format_name).storable(schema)
    schema, zone = plan_zones(schema, spec.time_zone, format_name, is_rewrite=is_rewrite)
    spec = replace(spec, time_zone=zone)
    definition = define(for_moved_rows(schema) if spec.sort_by else schema, spec, format_name)
    if is_text(format_name):
        spec = replace(spec, compression=spec.compression or codec)
    options = file_options(definition, spec)
    used = options.compression.name
    if is_text(format_name) and used != (codec or "none"):
        right = name.removesuffix(suffix_of(codec or "none")) + suffix_of(used)
        raise UnsupportedError(
            f"readers take a text file's codec from its name; for {used}, call it {right!r}"
        )
    return options

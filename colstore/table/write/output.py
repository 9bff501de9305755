"""Writing rows to a file or to a table's folder, atomically either way."""

from collections.abc import Iterable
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
from colstore.formats.protocols import Inference, Sidecar
from colstore.formats.registry import get_format, is_text
from colstore.io import Location, files
from colstore.io.atomic import Replacement, resolve_links
from colstore.io.streams import is_stream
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
    if is_stream(location):
        return False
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


def existing_columns(location: Location, threads: int | None) -> list[str] | None:
    """The columns of the table in a folder, if there is one that can be read."""
    with (
        suppress(ColstoreError, FileNotFoundError),
        closing(open_dataset(location, inference=Inference(threads=threads))) as dataset,
    ):
        return list(dataset.schema.names)
    return None


def begin(
    location: Location,
    schema: pa.Schema,
    spec: WriteSpec,
    workers: Workers,
    memory: int | None = None,
) -> Output:
    if is_stream(location):
        return Output(_StreamOutput(location, schema, spec, workers, memory), memory)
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
    with closing(begin(location, schema, spec, workers, memory)) as output:
        for table in tables:
            output.write(table)
            del table  # Or it would stay in memory while the next is made.
        return output.commit()


class _FolderOutput:
    def __init__(
        self,
        root: Location,
        schema: pa.Schema,
        spec: WriteSpec,
        workers: Workers,
        memory: int | None,
    ) -> None:
        self._write = TableWrite(root, schema, spec, workers.threads)
        self._workers, self._memory, self.options = workers, memory, self._write.task.options
        self._attempt: Attempt | None = None

    def _started(self) -> Attempt:
        if self._attempt is None:
            self._write.task = replace(self._write.task, options=self.options)
            self._attempt = Attempt(self._write.task, "", self._workers, self._memory)
        return self._attempt

    def conformed(self, table: pa.Table) -> pa.Table:
        with self._write.task.blamed():
            return conform_rows(
                table, self._write.task.definition.schema, self.options.takes_first_pass
            )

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


class _OneFileOutput:
    """Encodes the rows into one file at `place`, which errors call `shown`."""

    def __init__(
        self,
        shown: Location,
        place: Location,
        options: FileWriteOptions,
        workers: Workers,
        memory: int | None,
    ) -> None:
        self._file, self._place, self.options = shown, place, options
        self._workers, self._memory = workers, memory
        self._writer: RollingWriter | None = None

    def _started(self) -> RollingWriter:
        if self._writer is None:
            scratch = scratch_folder(self._place)
            self._writer = RollingWriter(
                lambda: self._place, self.options, None, self._workers, scratch, self._memory
            )
            if self.options.sorted_by:
                trial(self.options)  # To refuse a type before any sorting.
        return self._writer

    def conformed(self, table: pa.Table) -> pa.Table:
        with located(str(self._file)):
            return conform_rows(table, self.options.schema, self.options.takes_first_pass)

    def write(self, table: pa.Table) -> None:
        table = self.conformed(table)
        with located(str(self._file)):
            self._started().write(table)

    def commit(self) -> WriteResult:
        with located(str(self._file)):
            [written] = self._started().finish(at_least_one=True)
        self._publish(written.sidecar)
        options = self.options
        compression, zone = str(options.compression), wall_clock_zone(options.schema, options)
        return WriteResult(options.format, compression, written.rows, 1, written.size, zone)

    def _publish(self, needed: Sidecar | None) -> None:
        """Make the finished file visible, with the definition that it needs if there is room."""

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()


class _FileOutput(_OneFileOutput):
    """Writes beside the file, and then replaces it."""

    def __init__(
        self,
        file: Location,
        schema: pa.Schema,
        spec: WriteSpec,
        workers: Workers,
        memory: int | None,
    ) -> None:
        _check_not_governed(file, resolved := resolve_links(file))
        self._read = (spec.files_read or {}).get(file.name)
        with located(str(file)):
            options = _plan_file(file.name, schema, spec)
        self._replacement = Replacement(resolved)
        super().__init__(file, self._replacement.temporary, options, workers, memory)

    def write(self, table: pa.Table) -> None:
        if self._writer is not None:
            self._replacement.keep()
        super().write(table)

    def _publish(self, needed: Sidecar | None) -> None:
        if self._read is not None:
            with located(str(self._file)):
                entry = files.entry_of(self._file)
                read = {self._file.name: self._read}
                overwriting.check_unchanged([entry] if entry else [], [], None, read)
        name = self.options.format
        if is_text(name):
            definition = Definition(needed.schema, name, needed.properties) if needed else None
            if definition is None and format_by_name(self._file.name) != name:
                definition = Definition(self.options.schema, name, self.options.properties)
            sidecar.publish(self._file, self._replacement, definition)
        else:
            if files.kind_of(self._file):  # A summary would hold the old file's offsets.
                overwriting.remove_summaries(folder := self._file.parent)
                overwriting.remove_summaries_above(folder)
            self._replacement.publish()

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._replacement.discard()


class _StreamOutput(_OneFileOutput):
    """Bytes go to the caller's open file as they are encoded. A pipe's cannot be taken back."""

    def __init__(
        self,
        stream: Location,
        schema: pa.Schema,
        spec: WriteSpec,
        workers: Workers,
        memory: int | None,
    ) -> None:
        with located(str(stream)):
            for name in ("partition_by", "bucket_by", "target_size", "verify"):
                if getattr(spec, name):
                    raise UnsupportedError(f"{name} needs a path, and this is an open file")
            if not (spec.format or format_by_name(stream.name)):
                raise UnsupportedError("an open file does not tell the format; pass format=")
            options = _plan_file(stream.name, schema, spec, names_codec=False)
        super().__init__(stream, stream, options, workers, memory)
        self._is_whole = False

    def _publish(self, needed: Sidecar | None) -> None:
        self._is_whole = True

    def close(self) -> None:
        super().close()
        if not self._is_whole:  # Text has no footer, so a part of it would pass for the whole.
            self._file.filesystem.take_back()


def _check_not_governed(file: Location, resolved: Location) -> None:
    try:
        table_logs.check_ancestors(file, resolved)
    except UnsupportedError:
        if files.list_folder(file.parent):  # An empty folder holds nothing that a log governs.
            raise


def _plan_file(
    name: str, schema: pa.Schema, spec: WriteSpec, names_codec: bool = True
) -> FileWriteOptions:
    """An open file's name says nothing of the codec: what `gzip.open` gives compresses itself."""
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
    schema, zone = plan_zones(schema, spec, format_name, is_rewrite=is_rewrite)
    if zone != spec.time_zone:
        spec = replace(spec, time_zone=zone)
    definition = define(for_moved_rows(schema) if spec.sort_by else schema, spec, format_name)
    names_codec &= is_text(format_name)
    if names_codec:
        spec = replace(spec, compression=spec.compression or codec)
    options = file_options(definition, spec)
    used = options.compression.name
    if names_codec and used != (codec or "none"):
        right = name.removesuffix(suffix_of(codec or "none")) + suffix_of(used)
        raise UnsupportedError(
            f"readers take a text file's codec from its name; for {used}, call it {right!r}"
        )
    return options

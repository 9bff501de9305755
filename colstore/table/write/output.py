"""Writing rows to a file or to a table's folder, atomically either way."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol

import pyarrow as pa

from colstore.arrow.rows import compacted
from colstore.codecs.hadoop import suffix_of
from colstore.errors import UnsupportedError, located
from colstore.formats.detection import (
    format_by_name,
    known_suffixes,
    split_suffixes,
)
from colstore.formats.registry import get_format, is_text
from colstore.io import Location, files
from colstore.io.atomic import Replacement
from colstore.table.metadata import sidecar
from colstore.table.metadata.definition import Definition
from colstore.table.write.attempt import Attempt, conform_rows, make_sorter
from colstore.table.write.file_writer import FileWriter
from colstore.table.write.inputs import without_range_index
from colstore.table.write.job import TableWrite
from colstore.table.write.spec import Recipe, WriteResult, WriteSpec, define, make_recipe
from colstore.threads import Workers

__all__ = ["Output", "TableWrite", "WriteResult", "WriteSpec", "begin", "is_folder_target", "write"]


class Output(Protocol):
    """`write` rows and `commit` them. Always `close` it, which drops whatever is not committed."""

    def write(self, table: pa.Table, is_all: bool = False) -> None:
        """`is_all` promises that no other rows come, before or after."""

    def commit(self) -> WriteResult: ...

    def close(self) -> None: ...


def is_folder_target(location: Location, spec: WriteSpec) -> bool:
    if spec.as_folder or spec.partition_by or spec.bucket_by or spec.target_size is not None:
        return True
    if (kind := files.kind_of(location)) is not None:
        return kind == "folder"
    return spec.keeps_rows and not format_by_name(location.name)


def begin(location: Location, schema: pa.Schema, spec: WriteSpec, workers: Workers) -> Output:
    if is_folder_target(location, spec):
        return _FolderOutput(location, schema, spec, workers)
    return _FileOutput(location, schema, spec, workers)


def write(
    tables: Iterable[pa.Table],
    schema: pa.Schema,
    location: Location,
    spec: WriteSpec,
    workers: Workers,
) -> WriteResult:
    """Write all of the rows or, on any error, none. A list of one table may be encoded better."""
    is_all = isinstance(tables, list) and len(tables) == 1
    output = begin(location, schema, spec, workers)
    try:
        for table in tables:
            output.write(table, is_all)
            del table  # Or it would stay in memory while the next is made.
        return output.commit()
    finally:
        output.close()


class _FolderOutput:
    def __init__(
        self, root: Location, schema: pa.Schema, spec: WriteSpec, workers: Workers
    ) -> None:
        self._write = TableWrite(root, schema, spec)
        self._attempt = Attempt(self._write.task, "", workers)
        self.write = self._attempt.write

    def commit(self) -> WriteResult:
        return self._write.commit([self._attempt.finish()])

    def close(self) -> None:
        try:
            self._attempt.close()
        finally:
            self._write.abort()


class _FileOutput:
    def __init__(
        self, file: Location, schema: pa.Schema, spec: WriteSpec, workers: Workers
    ) -> None:
        self._file, self._workers = file, workers
        with located(str(file)):
            definition, self._recipe = _plan_file(file.name, schema, spec)
        self._writer: FileWriter | None = None
        self._all_rows: pa.Table | None = None
        self._replacement = Replacement(file)
        self._sorter = make_sorter(definition, self._replacement.temporary, workers)

    def _encoder(self) -> FileWriter:
        if self._writer is None:
            temporary = self._replacement.temporary
            self._writer = FileWriter(temporary, self._recipe, self._workers, self._all_rows)
        return self._writer

    def write(self, table: pa.Table, is_all: bool = False) -> None:
        with located(str(self._file)):
            table = conform_rows(table, self._recipe.schema)
            self._all_rows = table if is_all else None
            encoder = self._encoder()  # Made first, to refuse a type before any sorting.
            if self._sorter is None:
                encoder.write(table)
            else:
                self._sorter.add(compacted(table))

    def commit(self) -> WriteResult:
        with located(str(self._file)):
            for table in self._sorter.sorted() if self._sorter else ():
                self._encoder().write(table)
            written = self._encoder().finish()
        name, told = self._recipe.format, written.sidecar
        if is_text(name):
            definition = Definition(told.schema, name, told.properties) if told else None
            if definition is None and format_by_name(self._file.name) != name:
                definition = Definition(self._recipe.schema, name, self._recipe.options.properties)
            sidecar.publish(self._file, self._replacement, definition)
        else:
            self._replacement.publish()
        compression = str(self._recipe.options.compression)
        return WriteResult(name, compression, written.rows, 1, written.size)

    def close(self) -> None:
        try:
            if self._writer is not None:
                self._writer.discard()
            if self._sorter is not None:
                self._sorter.close()
        finally:
            self._replacement.discard()


def _plan_file(name: str, schema: pa.Schema, spec: WriteSpec) -> tuple[Definition, Recipe]:
    spec.check_mode()
    if spec.keeps_rows:
        raise UnsupportedError("a file cannot be appended to; append to a table's folder instead")
    named = spec.format or format_by_name(name)
    if named is None:
        raise UnsupportedError(
            "its name does not tell the format; pass format=, or end it in "
            + ", ".join(known_suffixes())
        )
    format_name = get_format(named).name
    suffix, codec = split_suffixes(name)
    if implied := get_format(format_name).suffix_properties.get(suffix):
        spec = replace(spec, properties={**implied, **(spec.properties or {})})
    definition = define(without_range_index(schema) if spec.sort_by else schema, spec, format_name)
    recipe = make_recipe(definition, format_name, spec, codec if is_text(format_name) else None)
    used = recipe.options.compression.name
    if is_text(format_name) and used != (codec or "none"):
        right = name.removesuffix(suffix_of(codec or "none")) + suffix_of(used)
        raise UnsupportedError(
            f"readers take a text file's codec from its name; for {used}, call it {right!r}"
        )
    return definition, recipe

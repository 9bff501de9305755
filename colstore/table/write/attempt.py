"""A table write's task and its attempts, as in Hadoop: rows in, staged files out.

A task is plain data, so any process can run it.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from colstore.arrow.rows import compacted
from colstore.errors import SchemaError, located
from colstore.formats.detection import (
    format_by_magic,
    split_suffixes,
)
from colstore.formats.registry import get_format, is_columnar, is_text
from colstore.io import Location, Source, locks
from colstore.io.sink import write_copy
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.partitions import folder_names
from colstore.table.metadata.state import staged_name
from colstore.table.schema.adapter import Adapter
from colstore.table.schema.conform import conform
from colstore.table.write.file_writer import SURELY_FITS, RollingWriter, WrittenFile, scratch_folder
from colstore.table.write.routing import PartitionBucket, Router, waves
from colstore.table.write.spec import FileWriteOptions
from colstore.table.write.time_zones import check_no_repeated_hour, check_no_second_pass, in_zones
from colstore.table.write.timestamp_range import Extreme, extremes_of
from colstore.threads import SERIAL, Workers
from colstore.types.categories import TableCategories, as_enum
from colstore.types.schemas import columns_where

_SMALL_BYTES = 4 << 20
_WAY_OUT = (
    "All files of a table store a column alike, so cast the rows; or first convert the table onto "
    "itself with mode='overwrite', and a wider schema= or compat='latest'"
)


class StagedFile(NamedTuple):
    name: str
    """In the staging folder."""
    group: PartitionBucket
    suffix: str
    rows: int
    size: int
    is_copy: bool = False
    """Whether it was encoded before this write, so that it lacks the write's table note."""
    digest: str | None = None
    """Of the file's table note, where that is not the write's own."""


@dataclass(frozen=True)
class Manifest:
    """What one attempt staged. Only the files of manifests that are committed are published."""

    files: list[StagedFile]
    properties: Mapping[str, str]
    """What a reader must be told."""
    extremes: frozenset[Extreme] = frozenset()


@dataclass(frozen=True)
class WriteTask:
    root: Location
    staging: Location
    definition: Definition
    """With the types in which rows are written."""
    options: FileWriteOptions
    target_size: int | None
    suffix: str
    allows_empty_value: bool
    """Whether a partition may be named like `k=`, which Spark cannot read."""
    must_match: bool
    """Whether the types are those of files that are there, rather than the rows' own."""
    watched: tuple[pa.Field, ...] = ()
    """The nanosecond columns of a table whose rows stay."""
    row_zones: Mapping[str, str] | None = None
    """As in WriteSpec."""

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Names the table in an error, and says what to do of rows that do not fit its types."""
        with located(str(self.root)):
            try:
                yield
            except SchemaError as error:
                if self.must_match and str(error).startswith("column "):
                    error.args = (f"{error}. {_WAY_OUT}",)
                raise

    def write(
        self, name: str, tables: Iterable[pa.Table], workers: Workers, memory: int | None = None
    ) -> Manifest:
        """Stage the rows. An attempt that fails or is repeated does no harm."""
        with closing(Attempt(self, name, workers, memory)) as attempt:
            for table in tables:
                attempt.write(table)
            return attempt.finish()

    def copy(
        self, attempt_name: str, file: Location, partition: Mapping[str, pa.Scalar] | None = None
    ) -> Manifest:
        """Stage a copy of a file that has the table's format. Its rows are not looked at."""
        group = PartitionBucket(self.folder_of(partition or {}), None)
        staged = self.staging / staged_name(f"{locks.new_token()}-{_safe(attempt_name)}")
        with located(str(file)), Source(file) as source:
            found, wanted = format_by_magic(source), self.options.format
            if source.size and found != (None if is_text(wanted) else wanted):
                raise SchemaError(f"it is {found or 'not ' + wanted}, and the table is {wanted}")
            size = write_copy(staged, source)
        suffix = get_format(wanted).file_suffix(split_suffixes(file.name)[1] or "none")
        return Manifest([StagedFile(staged.name, group, suffix, 0, size, True)], {})

    def folder_of(self, partition: Mapping[str, pa.Scalar]) -> str:
        names = []
        for key in self.definition.partition_by:
            if key not in partition:
                raise SchemaError(f"{self.root}: give a value for the partition column {key!r}")
            field = self.definition.schema.field(key)
            value = conform(pa.chunked_array([pa.repeat(partition[key], 1)]), field)
            names += folder_names(field, value.chunk(0), self.allows_empty_value)
        return "/".join(names)


def _safe(name: str) -> str:
    return "".join(filter(str.isalnum, name))[:40]


def conform_rows(table: pa.Table, schema: pa.Schema, takes_first_pass: bool = False) -> pa.Table:
    """The table's columns under the schema's names and types; NULL for one that it lacks."""
    if not table.schema.equals(schema, check_metadata=True):
        if not takes_first_pass:
            check_no_repeated_hour(table, schema)
        table = Adapter(table.schema, schema).project(schema).conform(table)
    for at in columns_where(schema, _constrains_values):
        field = schema.field(at)
        if pa.types.is_dictionary(field.type):
            table = table.set_column(at, field, as_enum(table.column(at), field))
        if not field.nullable and table.column(field.name).null_count:
            raise SchemaError(f"column {field.name!r} holds NULL, and is declared not null")
    return table


def _constrains_values(field: pa.Field) -> bool:
    return not field.nullable or pa.types.is_dictionary(field.type)


class Attempt:
    """`write` rows, `finish`, and in any case `close` it.

    Args:
        memory: Bounds the rows that wait to be grouped or sorted.
        group: The folder that all the rows go to, and their bucket if it is not to be hashed.
    """

    def __init__(
        self,
        task: WriteTask,
        name: str,
        workers: Workers,
        memory: int | None = None,
        group: PartitionBucket | None = None,
    ) -> None:
        self._task, self._workers, self._options = task, workers, task.options
        self._memory = memory and memory // 2  # The router and a sorter are full at once.
        self._scratch = scratch_folder(task.staging / "spill")
        # Shown with the table's suffix, for its codec.
        self._shown = f"{task.root}/part{task.suffix}"
        self._stem, self._numbers = f"{locks.new_token()}-{_safe(name)}", itertools.count()
        self._group = group or PartitionBucket("", None)
        self._router: Router | None = None
        self._extremes: set[Extreme] = set()
        self._categories = TableCategories(task.options.schema)
        self._direct: RollingWriter | None = None
        table = task.definition
        if table.bucket_by or (table.partition_by and group is None):
            self._router = Router(
                table if group is None else replace(table, partition_by=()),
                task.options.schema.names,
                self._scratch,
                workers,
                self._memory,
                task.allows_empty_value,
            )

    def _next_location(self) -> Location:
        name = staged_name(f"{self._stem}-{next(self._numbers)}")
        return replace(self._task.staging / name, shown=self._shown)

    def _writer(self, workers: Workers, most_bytes: int | None = None) -> RollingWriter:
        """Rows that are known to be few need no measuring against the target size."""
        target = self._task.target_size
        if target and most_bytes is not None and most_bytes < target * SURELY_FITS:
            target = None
        return RollingWriter(
            self._next_location, self._options, target, workers, self._scratch, self._memory
        )

    def write(self, table: pa.Table) -> None:
        definition = self._task.definition
        with self._task.blamed():
            if self._task.row_zones:
                table = in_zones(table, self._task.row_zones)
            if self._task.must_match and is_columnar(definition.format):
                check_no_second_pass(table, self._options.schema)
            table = conform_rows(table, definition.schema, self._options.takes_first_pass)
            self._extremes |= extremes_of(table, self._task.watched)
            if self._router is not None:
                # Rows wait as plain values, or each slice and spill would hold every entry.
                self._categories.add(table)
                self._router.add(compacted(table))
                return
            if definition.partition_by:
                table = table.select(self._options.schema.names)
            self._direct = self._direct or self._writer(self._workers)
            self._direct.write(table)

    def finish(self) -> Manifest:
        with self._task.blamed():
            if (router := self._router) is None:
                return self._manifest({self._group: self._direct.finish()} if self._direct else {})
            router.finish()
            self._options = replace(self._options, schema=self._categories.schema)
            written = {}
            for wave in waves(router.sizes, self._memory):
                files = self._workers.map(partial(self._write_group, router), wave)
                for group, made in zip(wave, files, strict=True):
                    written[group._replace(folder=group.folder or self._group.folder)] = made
            return self._manifest(written)

    def finish_empty(self, groups: Iterable[PartitionBucket]) -> Manifest:
        """Stage a file of no rows for each group."""
        written = {}
        for group in groups:
            with closing(self._writer(SERIAL)) as writer:
                written[group] = writer.finish(at_least_one=True)
        return self._manifest(written)

    def _write_group(self, router: Router, group: PartitionBucket) -> list[WrittenFile]:
        # Small files keep the threads busy between them, with no need to share their columns.
        share = router.total_bytes // self._workers.threads
        workers = SERIAL if router.sizes[group] < min(share, _SMALL_BYTES) else self._workers
        with closing(self._writer(workers, router.total_bytes)) as writer:
            for table in router.rows(group):
                writer.write(self._categories.restore(table))
            return writer.finish()

    def _manifest(self, written: Mapping[PartitionBucket, list[WrittenFile]]) -> Manifest:
        staged = []
        properties: dict[str, str] = {}
        suffix = self._task.suffix
        for group, files in written.items():
            for file in files:
                staged.append(StagedFile(file.location.name, group, suffix, file.rows, file.size))
                properties.update(file.sidecar.properties if file.sidecar else {})
        return Manifest(staged, properties, frozenset(self._extremes))

    def close(self) -> None:
        for part in (self._router, self._direct):
            if part is not None:
                part.close()

"""A dataset: files that read as one table, the tasks that scan them, and estimates for plans."""

import copy
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import pyarrow as pa

from colstore.errors import CorruptFileError, SchemaError, located
from colstore.expr.tree import Expr
from colstore.formats.detection import split_suffixes
from colstore.io import Location, ScanStats
from colstore.table.metadata import buckets
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.listing import DataFile, Listing, Sources, path_below
from colstore.table.metadata.state import is_visible
from colstore.table.read.discovery import describe_table, find_files
from colstore.table.read.file_index import FileIndex, PartitionKeys
from colstore.table.read.file_scan import ScanPlan, Selection
from colstore.table.read.identify import ReadSettings
from colstore.table.read.opener import Opener, OpenFile
from colstore.table.read.restart import with_change_restart
from colstore.table.read.task import FEW_FILES, MOST_TASK_BYTES, ScanTask, TaskPacker
from colstore.table.schema.names import Names, select
from colstore.table.schema.row_notes import RangeIndex
from colstore.threads import SERIAL, Workers

_SAMPLED_KEYS = 4096
# For estimates, where a file has no footer to tell.
_TEXT_FIELD_BYTES, _TEXT_COMPRESSION_RATIO = 8, 4


class Dataset:
    """Use `open_dataset`. It holds a few files open until `close`, or until it is dropped."""

    def __init__(
        self, listing: Listing, definition: Definition, index: FileIndex, opener: Opener
    ) -> None:
        self.name, self.files, self.is_table = listing.name, listing.files, listing.is_table
        self.folder, self.is_defined = listing.folder, listing.definition is not None
        self.definition, self.index, self.opener = definition, index, opener
        self.schema: pa.Schema = definition.schema
        self.stored_bytes = sum(file.size for file in self.files)
        self.selection: Selection | None = None
        """If set, scans read only these rows: see `row_numbers.only`."""

    @property
    def is_bucketed(self) -> bool:
        """Whether every file is known to hold one bucket of `definition.bucket_by`."""
        return self.index.is_bucketed

    @property
    def guessed_values(self) -> dict[str, pa.Array]:
        """The values of each partition column whose type was guessed from its folders."""
        return {name: self.index.values[name].chunk(0) for name in self.definition.guessed_keys}

    def files_in(self, folder: Location) -> dict[str, tuple[int, int | None]] | None:
        """The size and time of each file that belongs to the table in `folder`, by its path there.

        None if the dataset has no part in that table.
        """
        found = {}
        paths: dict[tuple[str, bool], str | None] = {}
        for file in self.files:
            if not isinstance(at := file.location, Location):
                continue
            parent, _, name = at.path.rpartition("/")
            if (key := (parent, at.is_local)) not in paths:
                paths[key] = path_below(folder, at.parent)
            if (path := paths[key]) is not None and is_visible(name, False):
                found[f"{path}/{name}" if path else name] = file.size, file.modified
        return found if found or (self.folder and path_below(folder, self.folder) == "") else None

    def subset(self, files: list[DataFile]) -> Self:
        """Some of its files, with the schema and the open files of all."""
        part = copy.copy(self)
        part.files, part.stored_bytes = files, sum(file.size for file in files)
        return part

    def with_schema(self, schema: pa.Schema) -> Self:
        other = copy.copy(self)
        other.schema, other.definition = schema, replace(self.definition, schema=schema)
        return other

    def with_index_column(self, index: RangeIndex) -> Self:
        """The dataset with the RangeIndex that its file notes as a column, so rows can move."""
        moved = self.with_schema(index.stored_in(self.schema))
        moved.opener = Opener(replace(self.opener.settings, moves_rows=True))
        return moved

    def with_file_names(self, column: str) -> Self:
        """The dataset with one more column, for the name of each row's file."""
        named = copy.copy(self)
        named.schema = self.schema.append(pa.field(column, pa.string()))
        named.index = self.index.with_file_names(column)
        return named

    def close(self) -> None:
        self.opener.close()

    def select(self, columns: Sequence[str] | None) -> pa.Schema:
        """The schema of a scan of `columns`."""
        with located(self.name):
            return select(self.schema, columns)

    def tasks(
        self,
        columns: Sequence[str] | None,
        filter: Expr | None,
        stats: ScanStats,
        encoded: frozenset[str] = frozenset(),
        memory_limit: int | None = None,
        task_bytes: int = MOST_TASK_BYTES,
    ) -> Iterator[ScanTask]:
        """The work of a scan, less what partitions, buckets and statistics rule out.

        With a `memory_limit`, a task refuses a split that could never fit in it.
        Small files and splits share a task up to `task_bytes`.
        """
        stats.add(**self.opener.cost.take())
        files, plan = self.plan(columns, filter, stats, encoded, memory_limit)
        return TaskPacker(self.opener, plan, self.index, files, task_bytes).tasks(stats)

    def plan(
        self,
        columns: Sequence[str] | None,
        filter: Expr | None,
        stats: ScanStats,
        encoded: frozenset[str] = frozenset(),
        memory_limit: int | None = None,
    ) -> tuple[list[DataFile], ScanPlan]:
        """The files that partitions and buckets do not rule out, and what is wanted of each."""
        with located(self.name):
            files, filter = self.index.prune(self.files, filter, stats)
        floors, keys = self.opener.settings.timestamps.floors, self.definition.partition_by
        stored = tuple(key for key in keys if key not in self.index.folder_keys)
        keys += self.index.name_keys
        wanted = self.schema, self.select(columns), filter, encoded
        defaults = self.opener.defaults
        return files, ScanPlan(
            *wanted, floors, memory_limit, keys, stored, self.selection, defaults
        )

    def count_rows(self, workers: Workers, stats: ScanStats) -> int:
        """The exact number of rows, from footers alone where the format has them."""

        def count(task: ScanTask) -> int:
            if task.rows is not None:
                return task.rows
            return sum(table.num_rows for table in task.run(workers, stats))

        return sum(workers.stream(count, self.tasks([], None, stats)))

    def _samples(self) -> Iterator[tuple[DataFile, OpenFile]]:
        for file in _spread(self.files):
            with self.opener.open(file) as opened:
                yield file, opened

    def _scaled(self, measures: list[tuple[DataFile, float]]) -> int:
        sampled = sum(file.size for file, _ in measures)
        return round(sum(amount for _, amount in measures) * self.stored_bytes / max(sampled, 1))

    @functools.cached_property
    def estimated_rows(self) -> int:
        """The number of rows, from a few footers or from the size of text."""

        def rows(file: DataFile, opened: OpenFile) -> float:
            if (known := opened.reader.num_rows) is not None:
                return known
            return _text_bytes(file) / (_TEXT_FIELD_BYTES * max(len(opened.reader.schema), 1))

        return self._scaled([(file, rows(file, opened)) for file, opened in self._samples()])

    def decoded_bytes(self, columns: Sequence[str] | None) -> int:
        """Roughly what the columns take in memory."""
        wanted = self.select(columns).names

        def size(file: DataFile, opened: OpenFile) -> float:
            stored = opened.reader.schema
            if (columnar := opened.columnar) is None:
                return _text_bytes(file) * len(wanted) / max(len(stored), 1)
            found = map(Names(stored).index, wanted)
            return sum(
                _TEXT_FIELD_BYTES * (opened.reader.num_rows or 0)
                if index is None
                else columnar.decoded_bytes(stored.field(index).name)
                for index in found
            )

        return self._scaled([(file, size(file, opened)) for file, opened in self._samples()])

    def column_bounds(self, name: str) -> tuple[Any, Any] | None:
        """An estimate of a column's least and greatest values, from a few footers."""
        bounds: list[pa.Scalar] = []
        if name in self.index.folder_keys:
            bounds += self.index.values.column(name)
        for _, opened in () if bounds else self._samples():
            if opened.columnar is not None and name in opened.reader.schema.names:
                for zones in opened.columnar.file_zones([(name,)]).values():
                    bounds += [*zones.lower, *zones.upper]
        try:
            values = [bound.as_py() for bound in bounds if bound.is_valid]
            return min(values), max(values)
        except (ValueError, OverflowError, TypeError):  # None, or none that Python can compare.
            return None


def _text_bytes(file: DataFile) -> int:
    return file.size * (_TEXT_COMPRESSION_RATIO if split_suffixes(file.name)[1] else 1)


def open_dataset(source: Sources, **options: Any) -> Dataset:
    """List `source` and settle its schema. `options` are those of `find_files`."""
    return with_change_restart(lambda: _open(*find_files(source, **options)))


def _open(listing: Listing, settings: ReadSettings, keys: PartitionKeys) -> Dataset:
    opener = Opener(settings)
    listing, found, stored = describe_table(listing, keys, opener)
    dataset = Dataset(listing, found, FileIndex(listing, found, stored), opener)
    # Version 1 is also what a statement that names none comes to.
    if dataset.is_bucketed and listing.definition is None and found.bucketing_version == 1:
        version = _confirm_hash(dataset)
        found = replace(found, bucketing_version=version or 1)
        index = FileIndex(listing, found, found if version else None)
        return Dataset(listing, found, index, opener)
    return dataset


def _confirm_hash(dataset: Dataset) -> int | None:
    """The hash version that the first rows of a few files bear out."""
    table, samples, cost = dataset.definition, [], ScanStats()
    plan = ScanPlan(dataset.schema, dataset.select(table.bucket_by), None, frozenset(), True)
    files = _spread(dataset.files)
    is_everything = len(files) == len(dataset.files)
    for file in files:
        bucket = dataset.index.bucket_of(file) or 0
        task = ScanTask(dataset.opener, plan, [file], pa.table({}), bucket)
        try:
            keys = list(task.run(SERIAL, cost, _SAMPLED_KEYS))
        except (CorruptFileError, SchemaError):  # A scan that needs the file will say so.
            is_everything = False
            continue
        is_everything &= sum(map(len, keys)) < _SAMPLED_KEYS
        samples += [(bucket, part) for part in keys]
    dataset.opener.cost.add(bytes_read=cost.bytes_read, requests=cost.requests)
    return buckets.confirmed_version(table, samples, is_everything)


def _spread(files: list[DataFile]) -> list[DataFile]:
    """A few files from across the table, the first and the last among them."""
    if len(files) <= FEW_FILES:
        return files
    return [files[(len(files) - 1) * step // (FEW_FILES - 1)] for step in range(FEW_FILES)]

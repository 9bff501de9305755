"""File writers: one file, and a rolling writer that sorts rows and cuts files at a target size."""

import io
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from colstore.arrow.rows import compacted, concatenate, retyped, slices
from colstore.errors import CorruptFileError
from colstore.formats.protocols import Inference, Sidecar
from colstore.formats.registry import get_format
from colstore.io import Location
from colstore.io.sink import FileSink
from colstore.sort.external import Sorter
from colstore.sort.order import SortKey
from colstore.sort.spill import Spill, SpillExtent
from colstore.table.write.spec import FileWriteOptions
from colstore.threads import SERIAL, Workers
from colstore.types.categories import TableCategories

SORT_MEMORY_BYTES = 240 << 20
SURELY_FITS = 1 / 4
"""Rows that take this share of the target size in memory fit one file, in any format."""
_NO_COLUMNS = pa.schema([])
_BATCH_BYTES, _COMPARED_BYTES = 8 << 20, 24 << 20


class WrittenFile(NamedTuple):
    location: Location
    rows: int
    size: int
    sidecar: Sidecar | None


def scratch_folder(beside: Location) -> str | None:
    """The target's own disk is the likeliest to have room, where /tmp may be memory."""
    return beside.parent.path if beside.is_local else None


def trial(
    options: FileWriteOptions, sample: pa.Table | None = None, workers: Workers = SERIAL
) -> tuple[bytes, Sidecar | None]:
    """Encode a file in memory. With no rows, this checks that the format takes the options."""
    sink = io.BytesIO()
    writer = get_format(options.format).create(sink, options.schema, options, workers)
    if sample is not None:
        writer.write(retyped(sample, options.schema))
    sidecar = writer.close()
    return sink.getvalue(), sidecar


class FileWriter:
    """Writes a file that nobody reads yet. `finish` or `discard` it."""

    def __init__(self, location: Location, options: FileWriteOptions, workers: Workers) -> None:
        self._hides_names, options = options.hides_names, options.as_stored()
        self._options, self._workers = options, workers
        self._rows = 0
        self._copy: Spill | None = None
        self._held: deque[pa.Table] = deque()
        self._spilled: list[SpillExtent] = []
        self._copied_bytes = 0
        self.sink = FileSink(location)
        try:
            if options.verify:
                self._copy = Spill(scratch_folder(location))
            format = get_format(options.format)
            self._writer = format.create(self.sink, options.schema, options, workers)
        except BaseException:
            self.discard()
            raise

    def write(self, table: pa.Table) -> None:
        """Add rows of the options' schema, or such rows `compacted`."""
        if self._hides_names:
            table = table.rename_columns(self._options.schema.names)
        self._writer.write(retyped(table, self._options.schema))
        self._rows += table.num_rows
        if self._copy is not None:
            self._copied_bytes += table.get_total_buffer_size()
            if self._copied_bytes <= self._options.held_copy_bytes:
                self._held.append(table)
            else:
                self._spilled += map(self._copy.put, slices(compacted(table), _BATCH_BYTES))

    def finish(self) -> WrittenFile:
        sidecar = self._writer.close()
        self.sink.finish()
        if self._copy is not None:
            self._read_back(self._copy, sidecar)
            self._copy.close()
        return WrittenFile(self.sink.location, self._rows, self.sink.tell(), sidecar)

    def discard(self) -> None:
        self.sink.discard()
        if self._copy is not None:
            self._copy.close()

    def _read_back(self, copy: Spill, sidecar: Sidecar | None) -> None:
        from colstore.table.read.dataset import open_dataset
        from colstore.table.read.scan import Scan
        from colstore.table.tools.diff import diff_tables, type_changes

        options = self._options
        inference = Inference(threads=self._workers.threads)
        reopen = partial(
            open_dataset, self.sink.location, format=options.format, inference=inference
        )
        if get_format(options.format).is_self_describing:
            with closing(reopen()) as described:
                if changes := type_changes(options.schema, described.schema):
                    raise _not_as_written("; ".join(changes))
        properties = {**options.properties, **(sidecar.properties if sidecar else {})}
        dataset = reopen(schema=options.schema, fallback_properties=properties)
        with Scan(dataset, workers=self._workers) as scan:
            given = itertools.chain(self._released(), map(copy.get, self._spilled))
            found = diff_tables(options.schema, given, scan.schema, scan.tables(), 1, self._workers)
        if not found.equal:
            raise _not_as_written(str(found))

    def _released(self) -> Iterator[pa.Table]:
        """The held rows, in runs long enough to compare quickly. The scan reuses their memory."""
        while self._held:
            run, size = [], 0
            while self._held and size < _COMPARED_BYTES:
                run.append(self._held.popleft())
                size += run[-1].get_total_buffer_size()
            yield concatenate(run, self._options.schema)


def _not_as_written(how: str) -> CorruptFileError:
    return CorruptFileError(f"it did not read back as written ({how}), so it was not published")


class RollingWriter:
    """Writes rows, sorted if need be, to one file after another of about `target_size` bytes.

    A format holds rows back until a stripe is full, so a file's size cannot be watched. It is
    forecast from the file before, or for the first from a trial. Always `close` the writer.
    """

    def __init__(
        self,
        next_location: Callable[[], Location],
        options: FileWriteOptions,
        target_size: int | None,
        workers: Workers,
        scratch: str | None,
        memory: int | None = None,
    ) -> None:
        self._next_location, self._options, self._target = next_location, options, target_size
        self._workers = workers
        keys = [SortKey(name, descending, not descending) for name, descending in options.sorted_by]
        memory = min(memory or SORT_MEMORY_BYTES, SORT_MEMORY_BYTES)
        self._sorter = Sorter(keys, memory, scratch, workers) if keys else None
        self._categories = TableCategories(options.schema if keys else _NO_COLUMNS)
        self._file: FileWriter | None = None
        self._written: list[WrittenFile] = []
        self._pending: list[pa.Table] = []
        self._pending_bytes = self._file_bytes = 0
        self._ratio: float | None = None
        """Stored bytes for each byte in memory."""

    def _current_file(self) -> FileWriter:
        if self._file is None:
            self._file = FileWriter(self._next_location(), self._options, self._workers)
        return self._file

    def write(self, table: pa.Table) -> None:
        if self._sorter is None:
            self._write_in_order(table)
        else:
            self._categories.add(table)
            self._sorter.add(compacted(table))

    def finish(self, at_least_one: bool = False) -> list[WrittenFile]:
        """With `at_least_one`, there is a file even if no rows came."""
        if self._sorter is not None:
            self._options = replace(self._options, schema=self._categories.schema)
            for table in self._sorter.sorted():
                self._write_in_order(self._categories.restore(table))
        self._flush()
        if at_least_one and not self._written:
            self._current_file()
        self._end_file()
        return self._written

    def close(self) -> None:
        if self._file is not None:
            self._file.discard()
        if self._sorter is not None:
            self._sorter.close()

    def _write_in_order(self, table: pa.Table) -> None:
        if self._target is None:
            self._current_file().write(table)
            return
        self._pending.append(table)
        self._pending_bytes += table.nbytes
        if self._pending_bytes >= _BATCH_BYTES:
            self._flush()

    def _flush(self) -> None:
        pending, size = self._pending, self._pending_bytes
        self._pending, self._pending_bytes = [], 0
        if not pending or self._target is None:
            return
        table = pa.concat_tables(pending)
        row_bytes = max(size, 1) / max(table.num_rows, 1)
        while table.num_rows:
            count = min(self._rows_that_fit(table, row_bytes, self._target), table.num_rows)
            file = self._current_file()
            file.write(table.slice(0, count))
            self._file_bytes += round(count * row_bytes)
            table = table.slice(count)
            if table.num_rows or file.sink.tell() >= self._target:
                self._end_file()

    def _rows_that_fit(self, table: pa.Table, row_bytes: float, target: int) -> int:
        if self._file_bytes + table.num_rows * row_bytes < target * SURELY_FITS:
            return int(table.num_rows)
        if self._ratio is None:
            sample = slices(table, _BATCH_BYTES)[0]
            encoded, _ = trial(self._options, sample, self._workers)
            self._ratio = len(encoded) / (sample.num_rows * row_bytes)
        return max(1, int((target / self._ratio - self._file_bytes) / row_bytes))

    def _end_file(self) -> None:
        if self._file is not None:
            self._written.append(self._file.finish())
            self._ratio = max(self._written[-1].size, 1) / max(self._file_bytes, 1)
            self._file, self._file_bytes = None, 0

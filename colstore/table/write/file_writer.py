"""Encoding rows into one file, or into a series of files of about a given size."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from colstore.arrow.buffers import Bytes
from colstore.arrow.rows import compacted, retyped, slices
from colstore.errors import CorruptFileError
from colstore.formats.protocols import Sidecar
from colstore.formats.registry import get_format
from colstore.io import Location
from colstore.io.sink import FileSink
from colstore.sort.spill import Piece, Spill
from colstore.table.write.spec import Recipe
from colstore.threads import Workers

_PIECE_BYTES = 8 << 20
_LEAST_CHUNK_ROWS = 4096


class WrittenFile(NamedTuple):
    location: Location
    rows: int
    size: int
    sidecar: Sidecar | None


def scratch_folder(beside: Location) -> str | None:
    """The target's own disk is the likeliest to have room, where /tmp may be memory."""
    return beside.parent.path if beside.is_local else None


class _CountingSink:
    size = 0

    def write(self, data: Bytes, /) -> None:
        self.size += memoryview(data).nbytes

    def tell(self) -> int:
        return self.size


def trial(recipe: Recipe, sample: pa.Table | None, workers: Workers) -> tuple[int, Sidecar | None]:
    """Encode a file and drop it: its size and its sidecar. With no rows, this checks the recipe."""
    sink = _CountingSink()
    writer = get_format(recipe.format).create(sink, recipe.schema, recipe.options, workers)
    if sample is not None:
        writer.write(retyped(sample, recipe.schema))
    sidecar = writer.close()
    return sink.tell(), sidecar


class FileWriter:
    """Writes a file that nobody reads yet. `finish` or `discard` it."""

    def __init__(
        self, location: Location, recipe: Recipe, workers: Workers, all_rows: pa.Table | None = None
    ) -> None:
        self._recipe, self._workers = recipe, workers
        self._rows = 0
        self._copy: Spill | None = None
        self._copied: list[Piece] = []
        self.sink = FileSink(location)
        try:
            if recipe.verify:
                self._copy = Spill(scratch_folder(location))
            options = replace(recipe.options, all_rows=all_rows)
            self._writer = get_format(recipe.format).create(
                self.sink, recipe.schema, options, workers
            )
        except BaseException:
            self.discard()
            raise

    def write(self, table: pa.Table) -> None:
        """Add rows of the recipe's schema, or such rows `compacted`."""
        self._writer.write(retyped(table, self._recipe.schema))
        self._rows += table.num_rows
        if self._copy is not None:
            self._copied += map(self._copy.put, slices(compacted(table), _PIECE_BYTES))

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
        from colstore.table.tools.diff import diff_tables

        recipe = self._recipe
        dataset = open_dataset(
            self.sink.location,
            schema=recipe.schema,
            format=recipe.format,
            fallback_properties={
                **recipe.options.properties,
                **(sidecar.properties if sidecar else {}),
            },
        )
        with Scan(dataset, workers=self._workers) as scan:
            given = map(copy.get, self._copied)
            found = diff_tables(recipe.schema, given, scan.schema, scan.tables(), 1, self._workers)
        if not found.equal:
            raise CorruptFileError(
                f"it did not read back as written ({found}), so it was not published"
            )


class RollingWriter:
    """Writes rows to one file after another, each of about `target_size` bytes.

    A format holds rows back until a stripe is full, so a file's size cannot be watched. It is
    forecast from the file before, or for the first from a trial.
    """

    def __init__(
        self,
        next_location: Callable[[], Location],
        recipe: Recipe,
        target_size: int | None,
        workers: Workers,
        all_rows: pa.Table | None = None,
    ) -> None:
        self._next_location, self._recipe, self._target = next_location, recipe, target_size
        self._workers, self._all_rows = workers, all_rows
        self._file: FileWriter | None = None
        self._written: list[WrittenFile] = []
        self._pending: list[pa.Table] = []
        self._pending_bytes = self._file_bytes = 0
        self._ratio: float | None = None
        """Stored bytes for each byte in memory."""

    def write(self, table: pa.Table) -> None:
        self._pending.append(table)
        self._pending_bytes += table.nbytes
        if self._pending_bytes >= _PIECE_BYTES:
            self._flush()

    def finish(self) -> list[WrittenFile]:
        self._flush()
        self._end_file()
        return self._written

    def discard(self) -> None:
        if self._file is not None:
            self._file.discard()

    def _flush(self) -> None:
        pending, size = self._pending, self._pending_bytes
        self._pending, self._pending_bytes = [], 0
        if not pending:
            return
        table = pa.concat_tables(pending)
        if table.num_rows < _LEAST_CHUNK_ROWS * len(pending) and not _has_dictionary(table):
            table = table.combine_chunks()
        row_bytes = max(size, 1) / max(table.num_rows, 1)
        while table.num_rows:
            count = min(self._rows_that_fit(table, row_bytes), table.num_rows)
            if self._file is None:
                location = self._next_location()
                self._file = FileWriter(location, self._recipe, self._workers, self._all_rows)
            self._file.write(table.slice(0, count))
            self._file_bytes += round(count * row_bytes)
            table = table.slice(count)
            if table.num_rows or (self._target and self._file.sink.tell() >= self._target):
                self._end_file()

    def _rows_that_fit(self, table: pa.Table, row_bytes: float) -> int:
        if self._target is None or self._file_bytes + table.num_rows * row_bytes < self._target / 4:
            return int(table.num_rows)
        if self._ratio is None:
            sample = slices(table, _PIECE_BYTES)[0]
            self._ratio = trial(self._recipe, sample, self._workers)[0] / (
                sample.num_rows * row_bytes
            )
        return max(1, int((self._target / self._ratio - self._file_bytes) / row_bytes))

    def _end_file(self) -> None:
        if self._file is not None:
            self._written.append(self._file.finish())
            self._ratio = max(self._written[-1].size, 1) / max(self._file_bytes, 1)
            self._file, self._file_bytes = None, 0


def _has_dictionary(table: pa.Table) -> bool:
    """Joining chunks unites their dictionaries, which narrow indices may not reach."""
    return any("dictionary<" in str(kind) for kind in table.schema.types)

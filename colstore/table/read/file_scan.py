"""Scanning files with late materialization.

Zone maps rule out splits, and then rows within a split. The filter's columns are decoded for the
rows that are left, and the other (payload) columns only for the rows that match.
"""

import dataclasses
import functools
import itertools
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeAlias, cast

import pyarrow as pa

from colstore import limits
from colstore.arrow.rows import assemble, filter_rows, rows_only
from colstore.errors import CorruptFileError, LimitError, located
from colstore.expr.tree import Expr
from colstore.expr.walk import paths_of
from colstore.expr.zones import RowRanges
from colstore.formats.protocols import ColumnarReader, Part, ReadRequest, Split
from colstore.formats.registry import get_format
from colstore.io import ScanStats
from colstore.table.metadata.listing import DataFile
from colstore.table.read.batches import rows_at
from colstore.table.read.opener import OpenFile
from colstore.table.read.parts import PartRun
from colstore.table.schema.adapter import Adapter, Projection
from colstore.table.schema.conform import conform
from colstore.table.schema.names import Names, project
from colstore.threads import Workers

_FIRST_WINDOW_ROWS = 16_384
# Far beyond what any encoding and codec make of real rows.
_MOST_ROWS_PER_BYTE = 1 << 20
_WIDEST_PRIMITIVE_BYTES = 32
_SCHEMAS_REMEMBERED = 16
_NO_COLUMNS = pa.schema([])

Selection: TypeAlias = Mapping[DataFile, Mapping[int, RowRanges | None]]
"""Some splits of each file, by number, and the rows of each if not all of them."""


@dataclass(frozen=True, eq=False)
class ScanPlan:
    """What a scan wants of every file."""

    table: pa.Schema
    output: pa.Schema
    filter: Expr | None
    encoded: frozenset[str]
    floors: bool
    memory_limit: int | None = None
    """Given where every row is to be held in memory."""
    partition_by: tuple[str, ...] = ()
    stored_keys: tuple[str, ...] = ()
    """Partition columns that are read from the files that hold them."""
    selection: Selection | None = None
    defaults: Mapping[str, str] = dataclasses.field(default_factory=dict)
    _scans: list["FileScan"] = dataclasses.field(default_factory=list, init=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return ScanPlan, tuple(getattr(self, each.name) for each in fields(self) if each.init)

    def rows_of(self, file: DataFile, split: Split) -> RowRanges | None:
        """The selected rows of a selected split; None for all."""
        return None if self.selection is None else self.selection[file][split.number]

    def scan_of(self, opened: OpenFile) -> "FileScan":
        """The plan as it applies to the file, worked out once for all files with its schema."""
        known = self._scans
        for scan in known[::-1]:
            if scan.suits(opened):
                return scan
        with located(opened.source.name):
            known[:] = [*known[-_SCHEMAS_REMEMBERED:], scan := FileScan(self, opened)]
        return scan

    def check_size(self, opened: OpenFile, splits: Sequence[Split]) -> None:
        """Refuse at once what would otherwise take hours to prove too large."""
        if (limit := self.memory_limit) is None:
            return
        for split in splits:
            rows = split.rows or 0
            if rows * len(self.output) * _WIDEST_PRIMITIVE_BYTES <= limit:
                continue
            may_shrink = self.filter is not None and rows <= split.length * _MOST_ROWS_PER_BYTE
            if not may_shrink and rows * self._least_row_bits // 8 > limit:
                raise LimitError(
                    f"{opened.file}: it claims {rows:,} rows, which do not fit in {limit:,} bytes "
                    "of memory; stream them with scan(), or read fewer columns"
                )

    @functools.cached_property
    def _least_row_bits(self) -> int:
        return sum(
            kind.bit_width if pa.types.is_primitive(kind) and kind != pa.null() else 8
            for kind in self.output.types
        )


class FileScan:
    """A plan applied to the files of one format and schema. Many threads may use it at once."""

    def __init__(self, plan: ScanPlan, opened: OpenFile) -> None:
        self._plan, self._stored = plan, opened.reader.schema
        self._reader_type, self._properties = type(opened.reader), opened.properties
        self.is_columnar = opened.columnar is not None
        names = Names(self._stored)
        held = {key for key in plan.stored_keys if names.index(key) is not None}
        self._adapter = Adapter(
            self._stored,
            plan.table,
            frozenset(plan.partition_by) - held,
            by_position=get_format(opened.format).matches_by_position(opened.properties),
            floors=plan.floors,
            defaults=plan.defaults,
        )
        self._adapter.check_related()
        self._paths = [] if plan.filter is None else sorted(paths_of(plan.filter))
        self._pruner = None
        if plan.filter is not None and self._paths and self.is_columnar:
            from colstore.table.read.zone_pruning import ZonePruner

            self._pruner = ZonePruner(plan.filter, self._adapter)
        first, payload = self._divide_columns()
        # A filter runs on a column's dictionary, and only the rows that match are expanded.
        tested = frozenset(path[0] for path in self._paths)
        self._first = self._adapter.project(first, plan.encoded | tested)
        self._payload = self._adapter.project(payload, plan.encoded)

    def suits(self, opened: OpenFile) -> bool:
        """A schema's own metadata may differ, as in the files that pandas writes."""
        if type(opened.reader) is not self._reader_type or opened.properties != self._properties:
            return False
        schema = opened.reader.schema
        return schema is self._stored or bool(
            schema.remove_metadata().equals(self._stored.remove_metadata(), check_metadata=True)
        )

    def _divide_columns(self) -> tuple[pa.Schema, pa.Schema]:
        """The columns to decode for every row, and those to decode only where the filter holds."""
        output, table = self._plan.output, self._plan.table
        if self._plan.filter is None:
            return output, _NO_COLUMNS
        if not self.is_columnar:
            names = [*output.names, *(path[0] for path in self._paths)]
            return project(table, [(name,) for name in names]), _NO_COLUMNS
        tested, payload = project(table, self._paths), output
        for field in tested:
            index = payload.get_field_index(field.name)
            if index >= 0 and payload.field(index).type == field.type:
                payload = payload.remove(index)
        return tested, payload

    def splits(
        self, files: Sequence[OpenFile], partitions: pa.Table, stats: ScanStats
    ) -> Sequence[Sequence[Split]]:
        """Each file's splits that may hold a matching row. `partitions` has a row for each."""
        if self._pruner is None:
            found: Sequence[Sequence[Split]] = [opened.splits() for opened in files]
        else:
            found = self._pruner.splits(files, partitions, stats)
        if (selection := self._plan.selection) is None:
            return found
        selected = [
            [split for split in splits if split.number in selection[opened.file]]
            for opened, splits in zip(files, found, strict=True)
        ]
        stats.add(splits_skipped=sum(map(len, found)) - sum(map(len, selected)))
        return selected

    def narrowed(self, part: Part, partitions: pa.Table, owner: int, stats: ScanStats) -> Part:
        """The part's rows that its index cannot rule out. `owner` is its row of `partitions`."""
        pruner = self._pruner
        return part if pruner is None else pruner.narrowed(part, partitions, owner, stats)

    def read(
        self, run: PartRun, name: str, workers: Workers, stats: ScanStats, limit: int | None
    ) -> Iterator[pa.Table]:
        """The run's matching rows. With a `limit`, little more is read than that takes.

        `name` is that of its first file. A run of a row format has one part.
        """
        if self._plan.filter is not None:
            yield from self._read_matching(run, name, workers, stats, limit)
            return
        if self.is_columnar and limit is not None:
            run = run.divide(limit)[0]
        for table, _ in self._decode(run, workers, stats):
            yield table

    def _decode(
        self, run: PartRun, workers: Workers, stats: ScanStats
    ) -> Iterator[tuple[pa.Table, PartRun]]:
        """The first columns in batches, each with its run of rows where that is of use."""
        projection, batch = self._first, run
        for table in self._fetch(projection, run, None, workers):
            if self.is_columnar and (projection.keys or self._plan.filter is not None):
                batch, run = run.divide(table.num_rows)
            stats.add(rows_decoded=table.num_rows)
            partition = batch.partition_columns(projection.keys, table.num_rows)
            yield projection.conform(table, partition), batch

    def _fetch(
        self, projection: Projection, run: PartRun, keep: pa.BooleanArray | None, workers: Workers
    ) -> Iterator[pa.Table]:
        """The rows as the files give them."""
        if not run.parts:
            return iter(())
        reader, split, rows = run.parts[0]
        if split.rows is not None and not len(projection.fields):
            count, step = run.num_rows if keep is None else keep.true_count, limits.BATCH_ROWS
            return (rows_only(min(step, count - start)) for start in range(0, count, step))
        is_streamed = self._plan.memory_limit is None
        request = ReadRequest(projection.fields, projection.encoded, is_streamed, keep)
        if self.is_columnar:
            return cast(ColumnarReader, reader).read_parts(run.parts, request, workers)
        tables = reader.read(split, request, workers)
        return tables if rows is None else rows_at(tables, rows)

    def _read_matching(
        self, run: PartRun, name: str, workers: Workers, stats: ScanStats, limit: int | None
    ) -> Iterator[pa.Table]:
        from colstore.expr.evaluate import matches

        assert self._plan.filter is not None
        # For rand(): the same numbers on a retry, and others for every other batch.
        place = f"{name}/{run.parts[0].split.number}".encode(errors="replace")
        seeds = itertools.count(zlib.crc32(place) << 24)
        for window in self._windows(run, stats, limit) if self.is_columnar else [run]:
            for tested, batch in self._decode(window, workers, stats):
                keep = matches(self._plan.filter, tested, next(seeds))
                if keep.true_count:
                    yield from self._materialize(tested, keep, batch, workers)

    def _windows(self, run: PartRun, stats: ScanStats, limit: int | None) -> Iterator[PartRun]:
        """The rows that indexes cannot rule out: at once, or for a limit in growing windows."""
        parts, owners = [], []
        for part, owner in zip(run.parts, run.owners, strict=True):
            part = self.narrowed(part, run.partitions, owner, stats)
            if part.num_rows:
                parts.append(part)
                owners.append(owner)
        run = PartRun(parts, owners, run.partitions)
        size = run.num_rows if limit is None else max(limit, _FIRST_WINDOW_ROWS)
        while run.parts:
            window, run = run.divide(size)
            yield window
            size *= 4

    def _materialize(
        self, tested: pa.Table, keep: pa.BooleanArray, batch: PartRun, workers: Workers
    ) -> Iterator[pa.Table]:
        """The output columns of the batch's rows to `keep`. `tested` has some of them already."""
        output, payload, count = self._plan.output, self._payload, keep.true_count
        places = sorted(
            index
            for name in tested.column_names
            if (index := output.get_field_index(name)) >= 0
            and payload.wanted.get_field_index(name) < 0
        )
        known = [output.field(index) for index in places]
        matching = filter_rows(tested.select([field.name for field in known]), keep, workers)
        columns = list(map(self._as_output, matching.columns, known))
        if not len(payload.wanted):
            yield assemble(columns, output, count)
            return
        partition = batch.partition_columns(payload.keys, count, keep)
        start = 0
        for table in self._fetch(payload, batch, None if count == len(keep) else keep, workers):
            rows = slice(start, start := start + table.num_rows)
            if start > count:
                break
            table = payload.conform(table, {key: each[rows] for key, each in partition.items()})
            for index, field, column in zip(places, known, columns, strict=True):
                table = table.add_column(index, field.with_type(column.type), column[rows])
            yield table
        if start != count:
            raise CorruptFileError(
                f"split {batch.parts[0].split.number}: its columns differ in length"
            )

    def _as_output(self, column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
        """Expanded from its dictionary, or less the struct fields that only the filter read."""
        return column if field.name in self._plan.encoded else conform(column, field)

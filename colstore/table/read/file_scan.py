"""Scanning one file: prune by its statistics, decode the filter's columns, then the others."""

import functools
import itertools
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from colstore import limits
from colstore.arrow.rows import assemble, concatenate, copy_rows, filter_rows, rows_only
from colstore.errors import CorruptFileError, LimitError
from colstore.expr import ranges
from colstore.expr.tree import Expr
from colstore.expr.walk import paths_of
from colstore.expr.zones import ColumnPath, RowRanges, Zones
from colstore.formats.protocols import ReadRequest, Split
from colstore.formats.registry import get_format
from colstore.io import ScanStats
from colstore.table.read.opener import OpenFile
from colstore.table.schema.adapter import Adapter, Request
from colstore.table.schema.conform import conform
from colstore.table.schema.names import Names, project
from colstore.threads import Workers

# Decoding so many unwanted rows costs about as much as seeking past them.
_SEEK_ROWS = 4096
# After so many splits in a row whose index ruled nothing out, only one in so many is asked.
_INDEX_PATIENCE = 6
_FIRST_WINDOW_ROWS = 16_384
# Far beyond what any encoding and codec make of real rows.
_MOST_ROWS_PER_BYTE = 1 << 20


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
    stored_keys: tuple[str, ...] = ()
    """Partition columns that are read from the files that hold them."""

    def check_size(self, split: Split) -> None:
        """Refuse at once what would otherwise take hours to prove too large."""
        if self.memory_limit is None or split.rows is None or not len(self.output):
            return
        if self.filter is not None and split.rows <= split.length * _MOST_ROWS_PER_BYTE:
            return
        if split.rows * self._least_row_bits // 8 > self.memory_limit:
            raise LimitError(
                f"it claims {split.rows:,} rows, which do not fit in {self.memory_limit:,} bytes "
                "of memory; stream them with scan(), or read fewer columns"
            )

    @functools.cached_property
    def _least_row_bits(self) -> int:
        return sum(
            kind.bit_width if pa.types.is_primitive(kind) and kind != pa.null() else 8
            for kind in self.output.types
        )


class FileScan:
    """A plan applied to one open file. Many threads may use it at once."""

    def __init__(
        self, opened: OpenFile, plan: ScanPlan, partition: Mapping[str, pa.Scalar]
    ) -> None:
        reader = opened.reader
        self.plan, self._reader, self._name = plan, reader, opened.source.name
        self._columnar = opened.columnar
        by_position = get_format(opened.format).matches_by_position(opened.properties)
        held = {key for key in plan.stored_keys if Names(reader.schema).index(key) is not None}
        partition = {key: value for key, value in partition.items() if key not in held}
        self._adapter = Adapter(
            reader.schema, plan.table, partition, by_position=by_position, floors=plan.floors
        )
        self._adapter.check_related()
        self._paths = [] if plan.filter is None else sorted(paths_of(plan.filter))
        self._index_misses = 0
        early, late = self._divide()
        # What only the filter reads need never be expanded from its dictionary.
        unseen = (
            frozenset(early.names) - frozenset(plan.output.names) if self._paths else frozenset()
        )
        self._early = self._adapter.request(early, plan.encoded | unseen)
        self._late = self._adapter.request(late, plan.encoded)

    def _divide(self) -> tuple[pa.Schema, pa.Schema]:
        """The columns to decode for every row, and those to decode only where the filter holds."""
        output = self.plan.output
        if self.plan.filter is None:
            return output, pa.schema([])
        if self._columnar is None:
            names = [*output.names, *(path[0] for path in self._paths)]
            return project(self.plan.table, [(name,) for name in names]), pa.schema([])
        early = project(self.plan.table, self._paths)
        late = output
        for field in early:
            index = late.get_field_index(field.name)
            if index >= 0 and late.field(index).type == field.type:
                late = late.remove(index)
        return early, late

    def splits(self, stats: ScanStats) -> Sequence[Split]:
        """The splits that may hold a matching row."""
        splits = self._reader.splits()
        if self._columnar is None or not self._paths or not splits:
            return splits
        edges = np.array([0, *itertools.accumulate(split.rows or 0 for split in splits)], np.int64)
        # Only what is skipped within a split counts as zones.
        coarse, total = ScanStats(), int(edges[-1])
        zones = self._adapter.zones(self._columnar.split_zones, self._paths, total)
        rows = self._survivors(zones, total, coarse)
        is_vague = len(zones) < len(self._paths) or any(z.lower.null_count for z in zones.values())
        if is_vague and ranges.count(rows) == total:  # Some writers bound only the whole file.
            zones = self._adapter.zones(self._columnar.file_zones, self._paths, total)
            rows = self._survivors(zones, total, coarse)
        kept = list(itertools.compress(splits, ranges.overlaps(rows, edges)))
        stats.add(
            files_skipped=int(not kept),
            splits_skipped=len(splits) - len(kept),
            bloom_skipped=coarse.bloom_skipped,
        )
        return kept

    def _survivors(
        self, zones: Mapping[ColumnPath, Zones], rows: int, stats: ScanStats
    ) -> RowRanges:
        from colstore.expr.pruning import surviving_rows

        return surviving_rows(self.plan.filter, zones, rows, stats, "zones_skipped")

    def read(
        self, split: Split, workers: Workers, stats: ScanStats, limit: int | None
    ) -> Iterator[pa.Table]:
        """The split's matching rows. With a `limit`, little more is read than that takes."""
        if self.plan.filter is not None:
            yield from self._read_matching(split, workers, stats, limit)
            return
        rows = None
        if self._columnar is not None and limit is not None and limit < (split.rows or 0):
            rows = ranges.everything(limit)
        for table in self._decode(self._early, split, rows, workers):
            stats.add(rows_decoded=table.num_rows)
            yield table

    def _decode(
        self, request: Request, split: Split, rows: RowRanges | None, workers: Workers
    ) -> Iterator[pa.Table]:
        count = split.rows if rows is None else ranges.count(rows)
        tables: Iterator[pa.Table]
        if count is not None and not len(request.fields):
            step = limits.PIECE_ROWS
            tables = (rows_only(min(step, count - start)) for start in range(0, count, step))
        else:
            rows = None if count == split.rows else rows
            is_streamed = self.plan.memory_limit is None
            asked = ReadRequest(request.fields, rows, request.encoded, is_streamed)
            tables = self._reader.read(split, asked, workers)
        return map(request.conform, tables)

    def _read_matching(
        self, split: Split, workers: Workers, stats: ScanStats, limit: int | None
    ) -> Iterator[pa.Table]:
        from colstore.expr.evaluate import matches

        assert self.plan.filter is not None
        # For rand(): the same numbers on a retry, and others for every other piece.
        seeds = itertools.count(
            zlib.crc32(f"{self._name}/{split.number}".encode(errors="replace")) << 24
        )
        for window in self._windows(split, stats, limit):
            for early in self._decode(self._early, split, window, workers):
                stats.add(rows_decoded=early.num_rows)
                rows = None
                if window is not None:
                    rows, window = _divide_rows(window, early.num_rows)
                keep = matches(self.plan.filter, early, next(seeds))
                if keep.true_count:
                    yield self._complete(early, keep, split, rows, workers)

    def _windows(
        self, split: Split, stats: ScanStats, limit: int | None
    ) -> Iterator[RowRanges | None]:
        """The rows that statistics cannot rule out: at once, or for a limit in growing parts."""
        if self._columnar is None:
            yield None
            return
        total = split.rows or 0
        rows, misses = ranges.everything(total), self._index_misses
        if misses < _INDEX_PATIENCE or misses % _INDEX_PATIENCE == 0:
            source = functools.partial(self._columnar.index_zones, split)
            rows = self._survivors(self._adapter.zones(source, self._paths, total), total, stats)
        self._index_misses = misses + 1 if ranges.count(rows) == total else 0
        size = total if limit is None else max(limit, _FIRST_WINDOW_ROWS)
        while len(rows):
            window, rows = _divide_rows(rows, size)
            yield window
            size *= 4

    def _complete(
        self,
        early: pa.Table,
        keep: pa.BooleanArray,
        split: Split,
        rows: RowRanges | None,
        workers: Workers,
    ) -> pa.Table:
        """The output columns of the rows to `keep`, among the `rows` that `early` holds."""
        output, late = self.plan.output, self._late.wanted
        places = [
            (index, name)
            for name in early.column_names
            if (index := output.get_field_index(name)) >= 0 and late.get_field_index(name) < 0
        ]
        places.sort()
        early = early.select([name for _, name in places])
        if not len(late):
            columns = filter_rows(early, keep, workers).columns
            if self._columnar is None:  # A row format gives whole structs.
                columns = list(map(self._trim, columns, output))
            return assemble(columns, output, keep.true_count)
        assert rows is not None
        spans = _spans_around(keep)
        pieces = list(self._decode(self._late, split, ranges.among(rows, spans), workers))
        table = concatenate(pieces, late)
        if table.num_rows != ranges.count(spans):
            raise CorruptFileError(f"split {split.number}: its columns differ in length")
        if len(spans) == 1 and table.num_rows == keep.true_count:
            early = copy_rows(early, spans.item(0), spans.item(1))
        else:
            wanted = pa.concat_arrays([keep[first:last] for first, last in spans.tolist()])
            early, table = filter_rows(early, keep, workers), filter_rows(table, wanted, workers)
        for number, (index, _) in enumerate(places):
            table = table.add_column(index, early.field(number), early.column(number))
        return table

    def _trim(self, column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
        return column if field.name in self.plan.encoded else conform(column, field)


def _divide_rows(rows: RowRanges, count: int) -> tuple[RowRanges, RowRanges]:
    """The first `count` rows, and the rest."""
    if count >= ranges.count(rows):
        return rows, ranges.NOTHING
    head = ranges.first(rows, count)
    stop = int(head[-1, 1]) if len(head) else 0
    return head, ranges.window(rows, stop, int(rows[-1, 1])) + stop


def _spans_around(keep: pa.BooleanArray) -> RowRanges:
    """The kept rows with the short gaps between them; or all rows, if that is nearly the same."""
    spans = ranges.around(keep, _SEEK_ROWS)
    if len(spans) == 1 and len(keep) - ranges.count(spans) < min(2 * _SEEK_ROWS, len(keep) // 8):
        return ranges.everything(len(keep))
    return spans

"""Pruning by zone maps and bloom filters: the splits of files, and then rows within a split.

The zone maps of a task's files are joined and judged in one pass, since a pass costs about the
same for a thousand zones as for one.
"""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from colstore.arrow.buffers import Vector
from colstore.errors import ColstoreError, located
from colstore.expr import ranges
from colstore.expr.pruning import surviving_rows
from colstore.expr.tree import Expr
from colstore.expr.walk import paths_of
from colstore.expr.zones import ColumnPath, Zones, join_zones
from colstore.formats.protocols import ColumnarReader, Part, Split
from colstore.io import ScanStats
from colstore.table.read.opener import OpenFile
from colstore.table.schema.adapter import Adapter

# After so many indexes in a row that ruled nothing out, only one in so many is asked.
_INDEX_PATIENCE, _INDEX_RETRY = 6, 16

_Files: TypeAlias = Sequence[OpenFile]
_ZoneMaps: TypeAlias = Mapping[ColumnPath, Zones]
_JoinedSource: TypeAlias = Callable[[_Files, Vector, Sequence[ColumnPath]], _ZoneMaps]


class ZonePruner:
    """For columnar files of one schema. Many threads may use it at once."""

    def __init__(self, filter: Expr, adapter: Adapter) -> None:
        self._filter, self._adapter, self._paths = filter, adapter, sorted(paths_of(filter))
        self._index_misses = 0

    def splits(
        self, files: Sequence[OpenFile], partitions: pa.Table, stats: ScanStats
    ) -> list[list[Split]]:
        """Each file's splits that may hold a matching row. `partitions` has a row for each."""
        splits = [opened.splits() for opened in files]
        edges = _edges([split.rows or 0 for own in splits for split in own])
        file_edges = edges[_edges([len(own) for own in splits])]
        total, coarse = int(edges[-1]), ScanStats()

        def zones_from(source: _JoinedSource) -> dict[ColumnPath, Zones]:
            bound = functools.partial(source, files, file_edges)
            return self._adapter.zones(bound, self._paths, file_edges, partitions)

        zones = zones_from(_split_zones) if total else {}
        keep = ranges.overlaps(surviving_rows(self._filter, zones, total, coarse), edges)
        # Some writers bound only the whole file. Files held in memory are sooner tested by rows.
        is_vague = len(zones) < len(self._paths) or any(z.lower.null_count for z in zones.values())
        if is_vague and keep.any() and not all(opened.source.is_held for opened in files):
            rows = surviving_rows(self._filter, zones_from(_file_zones), total, coarse)
            keep &= ranges.overlaps(rows, edges)
        flags = iter(keep.tolist())
        kept = [list(itertools.compress(own, flags)) for own in splits]
        stats.add(
            files_skipped=sum(
                bool(own) and not left for own, left in zip(splits, kept, strict=True)
            ),
            splits_skipped=len(keep) - sum(map(len, kept)),
            bloom_skipped=coarse.bloom_skipped,
        )
        return kept

    def narrowed(self, part: Part, partitions: pa.Table, owner: int, stats: ScanStats) -> Part:
        """The part's rows that its index cannot rule out. `owner` is its row of `partitions`."""
        self._index_misses += 1
        if self._index_misses > _INDEX_PATIENCE and self._index_misses % _INDEX_RETRY:
            return part
        source = functools.partial(part.reader.index_zones, part.split)  # type: ignore[attr-defined]
        total, partition = part.split.rows or 0, partitions.slice(owner, 1)
        zones = self._adapter.zones(source, self._paths, _edges([total]), partition)
        rows = surviving_rows(self._filter, zones, total, stats, "zones_skipped")
        if ranges.count(rows) == total:
            return part
        self._index_misses = 0
        return part._replace(
            rows=rows if part.rows is None else ranges.intersection(rows, part.rows)
        )


def _edges(counts: Sequence[int]) -> Vector:
    return np.array([0, *itertools.accumulate(counts)], np.int64)


def _split_zones(files: _Files, edges: Vector, paths: Sequence[ColumnPath]) -> _ZoneMaps:
    joined = getattr(files[0].reader, "joined_split_zones", None)
    with suppress(ColstoreError):  # Asked one at a time, the file at fault will be named.
        if joined and (found := joined([opened.reader for opened in files], paths)) is not None:
            return dict(found)
    return _join(files, edges, lambda reader: reader.split_zones(paths))


def _file_zones(files: _Files, edges: Vector, paths: Sequence[ColumnPath]) -> _ZoneMaps:
    return _join(files, edges, lambda reader: reader.file_zones(paths))


def _join(files: _Files, edges: Vector, ask: Callable[[ColumnarReader], _ZoneMaps]) -> _ZoneMaps:
    """The files' zone maps, as if they were one file whose rows `edges` divide."""
    found: list[_ZoneMaps] = []
    for opened, rows in zip(files, np.diff(edges).tolist(), strict=True):
        with located(opened.source.name):
            found.append(ask(opened.columnar) if rows and opened.columnar else {})
    paths = {path for zones in found for path in zones}
    return {path: join_zones([zones.get(path) for zones in found], edges) for path in paths}

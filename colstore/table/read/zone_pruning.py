"""Pruning by zone maps and bloom filters: the splits of files, and then rows within a split.

The zone maps of a task's files are joined and judged in one pass, since a pass costs about the
same for a thousand zones as for one.
"""

import functools
import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from colstore.errors import located
from colstore.expr import ranges
from colstore.expr.pruning import surviving_rows
from colstore.expr.tree import Expr
from colstore.expr.walk import paths_of
from colstore.expr.zones import ColumnPath, Zones, join_zones
from colstore.formats.protocols import Part, Split
from colstore.io import ScanStats
from colstore.table.read.opener import OpenFile
from colstore.table.schema.adapter import Adapter

# After so many indexes in a row that ruled nothing out, only one in so many is asked.
_INDEX_PATIENCE, _INDEX_RETRY = 6, 16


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

        def zones_from(level: str) -> dict[ColumnPath, Zones]:
            source = functools.partial(_joined_zones, files, level, file_edges)
            return self._adapter.zones(source, self._paths, file_edges, partitions)

        zones = zones_from("split_zones") if total else {}
        keep = ranges.overlaps(surviving_rows(self._filter, zones, total, coarse), edges)
        is_vague = len(zones) < len(self._paths) or any(z.lower.null_count for z in zones.values())
        if is_vague and keep.any():  # Some writers bound only the whole file.
            rows = surviving_rows(self._filter, zones_from("file_zones"), total, coarse)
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
        total, partition = part.num_rows, partitions.slice(owner, 1)
        zones = self._adapter.zones(source, self._paths, _edges([total]), partition)
        rows = surviving_rows(self._filter, zones, total, stats, "zones_skipped")
        if ranges.count(rows) == total:
            return part
        self._index_misses = 0
        return part._replace(rows=rows)


def _edges(counts: Sequence[int]) -> np.ndarray:
    return np.array([0, *itertools.accumulate(counts)], np.int64)


def _joined_zones(
    files: Sequence[OpenFile], level: str, file_edges: np.ndarray, paths: Sequence[ColumnPath]
) -> dict[ColumnPath, Zones]:
    """The files' zone maps, as if they were one file. `level` names the readers' method."""
    found: list[Mapping[ColumnPath, Zones]] = []
    for opened, rows in zip(files, np.diff(file_edges).tolist(), strict=True):
        with located(opened.source.name):
            found.append(getattr(opened.reader, level)(paths) if rows else {})
    return {
        path: join_zones([zones.get(path) for zones in found], file_edges)
        for path in paths
        if any(path in zones for zones in found)
    }

"""Slices of a table as it would be once sorted, found without sorting it.

A sorted sample is a poor model of a sorted table: a key that repeats thirty times in the table may
not repeat in the sample, and neighbours lie much further apart. So the sample's scattered rows give
the bounds of a few narrow ranges of the sort order, and a second pass collects every row inside
them. Once sorted, those rows are runs of the sorted table itself.
"""

import functools
import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.advise.layouts.table_sample import TableSample, Visit, copied, plain
from colstore.arrow.buffers import Vector
from colstore.arrow.rows import concatenate, filter_rows
from colstore.arrow.vectors import array_of, mask_of
from colstore.threads import SERIAL, Workers

Order: TypeAlias = tuple[str, ...]
Bound: TypeAlias = Sequence[pa.Scalar]
"""A value for each key, and then a row's position, which settles ties as a stable sort does."""

_RANGES = 12


def sorted_slices(sample: TableSample, orders: Sequence[Order], workers: Workers) -> list[pa.Table]:
    """For each order, about as many rows as the sample's runs have, in the table's order."""
    wanted = [(order, _ranges(sample, order)) for order in orders]

    def collect(visit: Visit) -> list[list[pa.Table]]:
        found: list[list[pa.Table]] = [[] for _ in orders]
        for position, table in sample.revisit(visit, workers):
            select = functools.partial(_select, table, position)
            for kept, rows in zip(found, workers.map(select, wanted), strict=True):
                kept += [copied(rows)] if rows.num_rows else []
        return found

    visited = list(workers.stream(collect, sample.visits, ahead=2))
    return [
        concatenate([table for found in visited for table in found[index]], sample.runs.schema)
        for index in range(len(orders))
    ]


def _ranges(sample: TableSample, order: Order) -> list[tuple[Bound, Bound]]:
    """Evenly spaced ranges of the order, each from one bound up to but not including the other."""
    rows = sample.scattered
    keys = [*(rows[name] for name in order), rows.columns[-1]]
    # NULL is the least, and NaN the greatest, which is where Arrow puts it unless told otherwise.
    flagged = [part for key in keys for part in (key.is_valid(), key)]
    names = [str(number) for number in range(len(flagged))]
    ranked = pc.sort_indices(pa.table(flagged, names), [(n, "ascending") for n in names]).to_numpy()
    stride = (len(ranked) - 1) / _RANGES
    width = min(stride, max(1, stride * sample.runs.num_rows / sample.rows_seen))
    starts = [(number + 0.5) * stride - width / 2 for number in range(_RANGES)]

    def bound(rank: float) -> Bound:
        return [key[int(ranked[round(rank)])] for key in keys]

    return [(bound(start), bound(start + width)) for start in starts]


def _select(
    table: pa.Table, position: int, wanted: tuple[Order, Sequence[tuple[Bound, Bound]]]
) -> pa.Table:
    order, ranges = wanted
    keys = [plain(table[name]) for name in order]
    keys.append(pa.chunked_array([np.arange(position, position + table.num_rows)]))
    inside = np.zeros(table.num_rows, bool)
    for low, high in ranges:
        inside |= _precedes(keys, high) & ~_precedes(keys, low)
    return filter_rows(table, array_of(inside), SERIAL)


def _precedes(keys: Sequence[pa.ChunkedArray], bound: Bound) -> Vector:
    """Which rows sort before `bound`. A later key is looked at only where the earlier ones tie."""
    less, equal = _compare(keys[0], bound[0])
    if len(keys) > 1 and len(tied := np.flatnonzero(equal)):
        less[tied] = _precedes([key.take(tied) for key in keys[1:]], bound[1:])
    return less


def _compare(key: pa.ChunkedArray, value: pa.Scalar) -> tuple[Vector, Vector]:
    if not value.is_valid:
        return np.zeros(len(key), bool), mask_of(key.is_null())
    if pa.types.is_floating(key.type) and math.isnan(value.as_py()):
        equal = pc.is_nan(key)
        less = pc.invert(equal)
    else:
        less, equal = pc.less(key, value), pc.equal(key, value)
    return mask_of(less, null=True), mask_of(equal)

"""Row ranges: sets of rows, held as ascending [start, stop) pairs."""

import numpy as np
import numpy.typing as npt

from colstore.arrow.buffers import Mask
from colstore.expr.zones import RowRanges
from colstore.kernels.common import row_ranges

NOTHING: RowRanges = np.empty((0, 2), np.int64)


def everything(rows: int) -> RowRanges:
    """Rows 0 up to `rows`."""
    return np.array([[0, rows]], np.int64) if rows > 0 else NOTHING


def count(ranges: RowRanges) -> int:
    """How many rows the ranges hold."""
    return row_ranges.count(ranges)


def of_zones(mask: Mask, edges: npt.NDArray[np.int64]) -> RowRanges:
    """The rows of the zones where `mask` is true."""
    out = np.empty((len(mask), 2), np.int64)
    return out[: row_ranges.of_zones(mask, edges, out)]


def of_rows(rows: npt.NDArray[np.int64]) -> RowRanges:
    """Some rows, which ascend and do not repeat."""
    gaps = np.flatnonzero(np.diff(rows) > 1)
    return np.column_stack([rows[np.append(0, gaps + 1)], rows[np.append(gaps, -1)] + 1])


def intersection(a: RowRanges, b: RowRanges) -> RowRanges:
    edges = np.unique(np.concatenate([[0], a.ravel(), b.ravel()]))
    return of_zones(overlaps(a, edges) & overlaps(b, edges), edges) if len(edges) > 1 else NOTHING


def to_mask(ranges: RowRanges, rows: int) -> Mask:
    """One flag for each of `rows` rows."""
    lengths = np.diff(ranges.ravel(), prepend=0, append=rows)
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)


def overlaps(ranges: RowRanges, edges: npt.NDArray[np.int64]) -> Mask:
    """Which zones hold any of the rows."""
    mask = np.empty(len(edges) - 1, np.bool_)
    row_ranges.overlaps(ranges, edges, mask)
    return mask


def window(ranges: RowRanges, start: int, stop: int) -> RowRanges:
    """The rows from `start` up to `stop`, counted from `start`."""
    out = np.empty((len(ranges), 2), np.int64)
    return out[: row_ranges.window(ranges, start, stop, out)]


def among(ranges: RowRanges, places: RowRanges) -> RowRanges:
    """The rows at `places`, which count only the rows in the ranges."""
    out = np.empty((len(ranges) + len(places), 2), np.int64)
    return out[: row_ranges.among(ranges, places, out)]


def first(ranges: RowRanges, rows: int) -> RowRanges:
    """The first `rows` rows, or all if there are fewer."""
    return among(ranges, everything(rows))


def after(ranges: RowRanges, rows: int) -> RowRanges:
    """All but the first `rows` rows."""
    return among(ranges, np.array([[rows, count(ranges)]], np.int64))

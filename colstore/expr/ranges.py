"""Sets of rows, held as ascending [start, stop) pairs."""

import numpy as np
import numpy.typing as npt

from colstore.expr.zones import Mask, RowRanges

NOTHING: RowRanges = np.empty((0, 2), np.int64)


def everything(rows: int) -> RowRanges:
    """Rows 0 up to `rows`."""
    return np.array([[0, rows]], np.int64) if rows > 0 else NOTHING


def count(ranges: RowRanges) -> int:
    """How many rows the ranges hold."""
    return int((ranges[:, 1] - ranges[:, 0]).sum())


def from_mask(mask: Mask, edges: npt.NDArray[np.int64] | None = None) -> RowRanges:
    """The rows where `mask` is true; or, given the zones' edges, the rows of those zones."""
    padded = np.zeros(len(mask) + 2, np.bool_)
    padded[1:-1] = mask
    runs = np.flatnonzero(padded[1:] != padded[:-1]).astype(np.int64, copy=False).reshape(-1, 2)
    return runs if edges is None else _tidy(edges[runs])


def to_mask(ranges: RowRanges, rows: int) -> Mask:
    """One flag for each of `rows` rows."""
    lengths = np.diff(ranges.ravel(), prepend=0, append=rows)
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)


def to_indices(ranges: RowRanges) -> npt.NDArray[np.int64]:
    """Every row's number."""
    lengths = ranges[:, 1] - ranges[:, 0]
    skipped = ranges[:, 1] - np.cumsum(lengths)
    return np.arange(lengths.sum(), dtype=np.int64) + np.repeat(skipped, lengths)


def overlaps(ranges: RowRanges, edges: npt.NDArray[np.int64]) -> Mask:
    """Which zones hold any of the rows."""
    begun = np.searchsorted(ranges[:, 0], edges[1:], "left")
    ended = np.searchsorted(ranges[:, 1], edges[:-1], "right")
    return (begun > ended) & (edges[1:] > edges[:-1])


def window(ranges: RowRanges, start: int, stop: int) -> RowRanges:
    """The rows from `start` up to `stop`, counted from `start`."""
    low = np.searchsorted(ranges[:, 1], start, "right")
    high = np.searchsorted(ranges[:, 0], stop, "left")
    return _tidy(np.clip(ranges[low:high], start, stop) - start)


def select(ranges: RowRanges, mask: Mask) -> RowRanges:
    """The rows for which `mask`, which has one flag for each row in the ranges, is true."""
    if len(ranges) == 1:
        shifted: RowRanges = from_mask(mask) + ranges[0, 0]
        return shifted
    rows = to_indices(ranges)[mask]
    return _tidy(np.stack([rows, rows + 1], axis=1))


def first(ranges: RowRanges, rows: int) -> RowRanges:
    """The first `rows` rows, or all if there are fewer."""
    beyond = np.maximum(np.cumsum(ranges[:, 1] - ranges[:, 0]) - rows, 0)
    return _tidy(np.stack([ranges[:, 0], ranges[:, 1] - beyond], axis=1))


def _tidy(pairs: RowRanges) -> RowRanges:
    """Drop the empty pairs and join those that touch."""
    pairs = pairs[pairs[:, 0] < pairs[:, 1]]
    if len(pairs) < 2:
        return pairs
    kept = np.ones(pairs.shape, np.bool_)
    kept[1:, 0] = kept[:-1, 1] = pairs[1:, 0] != pairs[:-1, 1]
    return pairs[kept].reshape(-1, 2)

"""The statistics that a writer keeps for row groups, and merges for stripes and the file."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from colstore.arrow.buffers import Vector
from colstore.formats.orc.proto import Kind, Message
from colstore.formats.orc.schema import STRINGS, TIMESTAMPS, Column
from colstore.kernels.orc import statistics
from colstore.types.units import PER_SECOND

LONGEST_BOUND = 1024
_INT64 = range(-(2**63), 2**63)


class Summary(NamedTuple):
    """Some rows of one column. Bounds are None where there is no value, and a total if unknown."""

    values: int
    has_null: bool
    low: Any = None
    high: Any = None
    total: Any = 0


Extremes = Sequence[Sequence[Any]]
"""(low, high, total) for each row group; anything where a group has no value."""


def merge(parts: Sequence[Summary]) -> Summary:
    totals = [part.total for part in parts]
    return Summary(
        sum(part.values for part in parts),
        any(part.has_null for part in parts),
        min((part.low for part in parts if part.low is not None), default=None),
        max((part.high for part in parts if part.high is not None), default=None),
        None if None in totals else sum(totals),
    )


def of_integers(values: Vector, edges: Vector) -> Extremes:
    out = np.empty((len(edges) - 1, 4), np.int64)
    statistics.summarise_integers(values, edges, out.ravel())
    return [(low, high, (upper << 32) + lower) for low, high, upper, lower in out.tolist()]


def of_floats(values: Vector, edges: Vector) -> Extremes:
    out = np.empty((len(edges) - 1, 3), np.float64)
    with np.errstate(invalid="ignore"):
        statistics.summarise_doubles(values.astype(np.float64, copy=False), edges, out.ravel())
    return list(out.tolist())


def of_decimals(words: Vector, edges: Vector) -> Extremes:
    return [
        statistics.summarise_decimals(words[2 * start : 2 * stop]) if start < stop else ()
        for start, stop in pairwise(edges.tolist())
    ]


def of_strings(data: Vector, offsets: Vector, edges: Vector) -> Extremes:
    rows = np.empty((len(edges) - 1, 2), np.int64)
    statistics.summarise_strings(data, offsets, edges, rows.ravel())
    return string_extremes(data, offsets, rows, np.diff(offsets[edges]))


def string_extremes(data: Vector, offsets: Vector, rows: Vector, totals: Vector) -> Extremes:
    """The strings at pairs of rows, cut just past the longest that is worth keeping."""
    starts = offsets[rows].astype(np.int64)
    stops = np.minimum(offsets.take(rows + 1, mode="clip"), starts + LONGEST_BOUND + 1)
    text = data.data
    return [
        (bytes(text[a:b]), bytes(text[c:d]), total)
        for (a, c), (b, d), total in zip(
            starts.tolist(), stops.tolist(), totals.tolist(), strict=True
        )
    ]


def record(message: Message, column: Column, summary: Summary, is_legacy: bool) -> None:
    """Fill in a ColumnStatistics."""
    message.number_of_values, message.has_null, low, high, total = summary
    kind = column.kind
    if kind in (Kind.BYTE, Kind.SHORT, Kind.INT, Kind.LONG):
        _fill(message.int_statistics, low, high, total if total in _INT64 else None)
    elif kind in (Kind.FLOAT, Kind.DOUBLE):
        if low is not None:
            # Java orders -0.0 before 0.0, and SQL does not.
            low, high = (low or -0.0, high or 0.0) if low <= high else (math.nan, math.nan)
            if is_legacy and math.isnan(total):  # Hive 2 ignores the sum, and orders NaN last.
                high = math.nan
        _fill(message.double_statistics, low, high, total)
    elif kind in STRINGS:
        # ORC 1.3 to 1.5 take a missing minimum for "all NULL", so it is all or nothing.
        if low is None or max(len(low), len(high)) <= LONGEST_BOUND:
            _fill(message.string_statistics, low, high, total)
    elif kind == Kind.DECIMAL:
        total = total if total is not None and abs(total) < 10**38 else None
        scale = column.field.type.scale
        _fill(message.decimal_statistics, *(_spell(n, scale) for n in (low, high, total)))
    elif kind == Kind.DATE:
        _fill(message.date_statistics, low, high, None)
    elif kind in TIMESTAMPS:
        _record_timestamps(message, column.field.type.unit, low, high, is_legacy)
    elif kind == Kind.BOOLEAN:
        message.bucket_statistics.count.append(total)
    elif kind == Kind.BINARY:
        message.binary_statistics.sum = total


def _fill(message: Message, low: Any, high: Any, total: Any) -> None:
    message.SetInParent()
    if low is not None:
        message.minimum, message.maximum = low, high
    if total is not None:
        message.sum = total


def _spell(unscaled: int | None, scale: int) -> bytes | None:
    if unscaled is None:
        return None
    whole, fraction = divmod(abs(unscaled), 10**scale)
    return f"{'-' * (unscaled < 0)}{whole}.{fraction:0{scale}}".rstrip("0").rstrip(".").encode()


def _record_timestamps(
    message: Message, unit: str, low: int | None, high: int | None, is_legacy: bool
) -> None:
    known = message.timestamp_statistics
    if low is None or high is None:
        known.SetInParent()
        return
    tick = 10**9 // PER_SECOND[unit]
    (first, first_nanos), (last, last_nanos) = divmod(low * tick, 10**6), divmod(high * tick, 10**6)
    if first in _INT64 and last in _INT64:
        known.minimum_utc, known.maximum_utc = first, last
        known.minimum_nanos, known.maximum_nanos = first_nanos + 1, last_nanos + 1
        if is_legacy:  # Hive 2.2 knows only these, and would take their absence for "all NULL".
            known.minimum, known.maximum = first, last

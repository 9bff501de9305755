"""The last step of aggregation: from each group's states to an aggregate's value."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import array_of, list_parts, numbers_of, values_of
from colstore.errors import QueryError
from colstore.exec.accumulators import Accumulator, Comoments, Count, Histogram, Moments, Sum
from colstore.expr.walk import describe_type
from colstore.kernels.exec import aggregate
from colstore.plan.physical.operators import Result


def terminate(result: Result, states: Sequence[Accumulator]) -> pa.Array:
    """An aggregate's value for each group."""
    match states:
        case [Sum() as total]:
            return _scaled(result, total, None)
        case [Sum() as total, Count() as count]:
            return _scaled(result, total, count.numbers)
        case [Histogram() as histogram]:
            return _percentiles(result, histogram.terminate_partial())
        case [Comoments() as moments]:
            return _covariance(result.function, moments.terminate_partial())
        case [Moments() as moments]:
            return _variance(result.function, moments.terminate_partial())
    column = states[0].terminate_partial()
    return column if column.type == result.type else column.cast(result.type)


def _scaled(result: Result, total: Sum, counts: Vector | None) -> pa.Array:
    """The sums, or with counts the averages, in the result's type."""
    sums, valid, kind = total.numbers, total.valid, result.type
    scale = getattr(total.state.type, "scale", 0)
    if pa.types.is_floating(kind):
        if not pa.types.is_floating(total.state.type):
            exact = array_of(sums, pa.decimal128(38, scale))
            sums = values_of(pc.cast(exact, pa.float64(), safe=False), np.float64)
        return array_of(
            sums if counts is None else sums / np.maximum(counts, 1), pa.float64(), valid
        )
    if pa.types.is_decimal(kind):
        overflowed = False
        if counts is not None:
            sums = sums.copy()
            overflowed = aggregate.divide_wide(sums, counts, 10 ** (kind.scale - scale))
        if not overflowed and aggregate.within_digits(sums, kind.precision):
            return array_of(sums, kind, valid)
    elif (column := total.terminate_partial()).type == kind:
        return column
    raise QueryError(
        f"{result.text} overflows {describe_type(kind)}; cast its argument to a wider decimal, "
        "or to double"
    )


def _variance(function: str, partial: pa.Array) -> pa.Array:
    moments = values_of(partial, np.float64)
    counts, means = moments[0::3], moments[1::3]
    # An infinite value leaves Infinity or NaN here, depending on when it came.
    squares = np.where(np.isfinite(means), moments[2::3], np.nan)
    # As in Hive 2, the sample variance of one value is 0.
    variance = squares / np.maximum(counts - function.endswith("_samp"), 1)
    values = np.sqrt(variance) if function.startswith("stddev") else variance
    return array_of(values, pa.float64(), counts > 0)


def _covariance(function: str, partial: pa.Array) -> pa.Array:
    counts, _, _, of_x, of_y, of_both = values_of(partial, np.float64).reshape(-1, 6).T
    with np.errstate(all="ignore"):
        if function == "corr":
            varies = (of_x != 0) & (of_y != 0)
            return array_of(of_both / np.sqrt(of_x) / np.sqrt(of_y), pa.float64(), varies)
        divisors = counts - (function == "covar_samp")
        return array_of(of_both / divisors, pa.float64(), divisors > 0)


def _percentiles(result: Result, histograms: pa.Array) -> pa.Array:
    """As in Hive, percentile interpolates between ranks, and percentile_approx up to a bin."""
    bins, edges = list_parts(histograms)
    if not len(bins):
        return pa.nulls(len(histograms), result.type)
    values, counts = numbers_of(bins.field(0)).astype(np.float64), numbers_of(bins.field(1))
    reached = np.append(0, np.cumsum(counts))
    before, totals = reached[edges[:-1], None], np.diff(reached[edges])[:, None]
    fractions = np.array(result.fractions)

    def bin_of(rank: Vector) -> Vector:
        after: Vector = np.searchsorted(reached, before + rank, "right")
        return (after - 1).clip(0, len(bins) - 1)

    with np.errstate(all="ignore"):
        if result.function == "percentile":
            rank = fractions * (totals - 1)
            below, above = np.floor(rank), np.ceil(rank)
            low, high = values[bin_of(below)], values[bin_of(above)]
            found = np.where(low == high, low, (above - rank) * low + (rank - below) * high)
        else:
            at = bin_of(np.maximum(np.ceil(fractions * totals) - 1, 0))
            into = fractions * totals - (reached[at] - before)
            between = values[at - 1] + into * (values[at] - values[at - 1]) / counts[at]
            found = np.where(at == edges[:-1, None], values[at], between)
    has_values = totals[:, 0] > 0
    if not pa.types.is_list(result.type):
        return array_of(found.ravel(), pa.float64(), has_values)
    starts = array_of(np.arange(len(histograms) + 1, dtype=np.int32) * len(fractions))
    return pa.ListArray.from_arrays(starts, array_of(found.ravel()), mask=array_of(~has_values))

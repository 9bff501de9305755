"""Vectorized accumulators: the states of an aggregate, for all groups at once.

Each has Hive's steps: `iterate` takes rows, `terminate_partial` gives a column with one state per
group, and `merge` takes such a column. `results.terminate` turns states into a result.
A partial column is as narrow as its values allow, so its type may differ from batch to batch.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.gather import decode_column, take_column
from colstore.arrow.vectors import (
    array_of,
    list_parts,
    numbers_of,
    ordered_integers,
    strings_of,
    values_of,
)
from colstore.errors import LimitError, QueryError
from colstore.exec import batches, normalized_keys
from colstore.exec.batches import valid_rows, zeros
from colstore.exec.keys import group_rows
from colstore.kernels.exec import aggregate
from colstore.plan.physical.operators import State
from colstore.sort.order import SortKey, row_order

_WIDE = pa.decimal128(38, 0)
# Beyond this many different values in a group, percentile_approx merges neighbours.
_MOST_BINS = 100_000


def _present(ids: Vector, column: pa.Array) -> tuple[Vector, pa.Array]:
    valid = valid_rows([column])
    return (ids, column) if valid is None else (ids[valid], column.drop_null())


def _grown(states: Vector, count: int) -> Vector:
    if count <= len(states):
        return states
    larger = buffers.empty(max(count, 2 * len(states)), states.dtype)
    larger[: len(states)] = states
    larger[len(states) :] = 0
    return larger


class Accumulator:
    """`groups` is how many groups there are; `resize` comes before the rows that bring new ones."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.groups = 0

    @property
    def nbytes(self) -> int:
        raise NotImplementedError

    def resize(self, groups: int) -> None:
        self.groups = groups

    def partial_of_rows(self, columns: Sequence[pa.Array], rows: int) -> pa.Array:
        """The state of each row on its own."""
        return columns[0]

    def iterate(self, ids: Vector, columns: Sequence[pa.Array]) -> None:
        self.merge(ids, self.partial_of_rows(columns, len(ids)))

    def merge(self, ids: Vector, partial: pa.Array) -> None:
        raise NotImplementedError

    def terminate_partial(self) -> pa.Array:
        raise NotImplementedError


class _FixedWidth(Accumulator):
    """Holds `width` numbers for each group, in a vector with room to grow."""

    width = 1
    dtype: type = np.int64

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._numbers: Vector = np.empty(0, self.dtype)

    @property
    def nbytes(self) -> int:
        return self._numbers.nbytes

    @property
    def numbers(self) -> Vector:
        return self._numbers[: self.width * self.groups]

    def resize(self, groups: int) -> None:
        self.groups, self._numbers = groups, _grown(self._numbers, self.width * groups)


class Count(_FixedWidth):
    """The rows in which no argument is NULL."""

    def partial_of_rows(self, columns: Sequence[pa.Array], rows: int) -> pa.Array:
        valid = valid_rows(columns)
        return array_of(np.ones(rows, np.int8) if valid is None else valid.view(np.int8), pa.int8())

    def iterate(self, ids: Vector, columns: Sequence[pa.Array]) -> None:
        if any(column.null_count for column in columns):
            super().iterate(ids, columns)
        elif self.groups == 1:
            self._numbers[0] += len(ids)
        else:
            aggregate.count_rows(ids, self._numbers)

    def merge(self, ids: Vector, partial: pa.Array) -> None:
        aggregate.add_counts(ids, numbers_of(partial), self._numbers)

    def terminate_partial(self) -> pa.Array:
        return array_of(self.numbers, pa.int64())


class Sum(_FixedWidth):
    """Integers and unscaled decimals add up in 128 bits, and floating point in doubles."""

    def __init__(self, state: State, sees_every_group: bool) -> None:
        """`sees_every_group` promises that the rows which make groups all come here too."""
        self._is_exact = not pa.types.is_floating(state.type)
        self.width, self.dtype = (2, np.int64) if self._is_exact else (1, np.float64)
        super().__init__(state)
        # Values are counted only once a group might have none. Until then, the first so many do.
        self._filled = 0
        self._counts: Vector | None = None if sees_every_group else np.empty(0, np.int64)

    @property
    def nbytes(self) -> int:
        return self._numbers.nbytes + (0 if self._counts is None else self._counts.nbytes)

    def resize(self, groups: int) -> None:
        super().resize(groups)
        if self._counts is not None:
            self._counts = _grown(self._counts, groups)

    def _start_counting(self) -> Vector:
        if self._counts is None:
            self._counts = zeros(self.groups, np.int64)
            self._counts[: self._filled] = 1
        return self._counts

    def partial_of_rows(self, columns: Sequence[pa.Array], rows: int) -> pa.Array:
        return _narrowed(columns[0]) if pa.types.is_decimal128(columns[0].type) else columns[0]

    def iterate(self, ids: Vector, columns: Sequence[pa.Array]) -> None:
        self.merge(ids, columns[0])

    def merge(self, ids: Vector, partial: pa.Array) -> None:
        if partial.null_count or self._counts is not None:
            ids, partial = _present(ids, partial)
            aggregate.count_rows(ids, self._start_counting())
        self._filled = self.groups
        kind = partial.type
        if not self._is_exact:
            aggregate.add_doubles(
                ids, values_of(partial.cast(pa.float64()), np.float64), self._numbers
            )
        elif kind in (pa.int8(), pa.int32(), pa.int64()):
            aggregate.add_integers(ids, numbers_of(partial), self._numbers)
        elif not pa.types.is_decimal128(kind):
            self.merge(ids, _as_summable(partial))
        elif aggregate.add_wide(ids, values_of(partial, np.int64), self._numbers):
            raise QueryError("a sum overflows decimal(38); cast its argument to double")

    @property
    def valid(self) -> Vector | None:
        if self._counts is None and self._filled == self.groups:
            return None
        return self._start_counting()[: self.groups] > 0

    def terminate_partial(self) -> pa.Array:
        if not self._is_exact:
            return array_of(self.numbers, pa.float64(), self.valid)
        return _narrowed(array_of(self.numbers, _WIDE, self.valid))


def _as_summable(column: pa.Array) -> pa.Array:
    if pa.types.is_decimal(column.type):
        raise QueryError(f"cannot add up {column.type}; cast it to decimal(38) or double")
    return column.cast(_WIDE if column.type == pa.uint64() else pa.int64())


def _narrowed(column: pa.Array) -> pa.Array:
    """A decimal column's unscaled values, as int64 if they all fit."""
    narrow = buffers.empty(len(column), np.int64)
    if aggregate.narrow(values_of(column, np.int64), narrow):
        return array_of(narrow, pa.int64(), valid_rows([column]))
    return column


class Moments(_FixedWidth):
    """Count, mean and sum of squared deviations, for the variances."""

    width = 3
    dtype = np.float64

    def partial_of_rows(self, columns: Sequence[pa.Array], rows: int) -> pa.Array:
        moments, valid = zeros(self.width * rows, np.float64), valid_rows(columns)
        moments[0 :: self.width] = 1 if valid is None else valid
        for place, column in enumerate(columns, 1):
            moments[place :: self.width] = numbers_of(column.cast(pa.float64(), safe=False))
        return array_of(moments, pa.binary(8 * self.width))

    def merge(self, ids: Vector, partial: pa.Array) -> None:
        aggregate.merge_moments(ids, values_of(partial, np.float64), self._numbers)

    def terminate_partial(self) -> pa.Array:
        return array_of(self.numbers, pa.binary(8 * self.width))


class Comoments(Moments):
    """Of pairs: the count, both means, both sums of squared deviations, and that of products."""

    width = 6

    def merge(self, ids: Vector, partial: pa.Array) -> None:
        aggregate.merge_comoments(ids, values_of(partial, np.float64), self._numbers)


class _Collector(Accumulator):
    """Holds values together with their groups."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._ids = [np.empty(0, np.int32)]
        self._values = [pa.nulls(0, state.type)]
        self._rows = self._bytes = 0

    @property
    def nbytes(self) -> int:
        return self._bytes

    def _hold(self, ids: Vector, column: pa.Array) -> None:
        ids, column = _present(ids, decode_column(column))
        if len(ids):
            self._ids.append(ids)
            self._values.append(column)
            self._rows += len(ids)
            self._bytes += ids.nbytes + column.nbytes

    def _release(self) -> tuple[Vector, pa.Array]:
        try:
            held = np.concatenate(self._ids), pa.concat_arrays(self._values)
        except pa.ArrowInvalid:
            raise LimitError(
                "a group's collect_list or collect_set is over 2 GiB; group by more keys"
            ) from None
        del self._ids[1:], self._values[1:]
        self._rows = self._bytes = 0
        return held


class Extreme(_Collector):
    """min or max. Candidates pile up until they outnumber the groups twice, and then compete."""

    def merge(self, ids: Vector, partial: pa.Array) -> None:
        self._hold(ids, partial)
        if self._rows > 2 * self.groups:
            best, values = self._best()
            groups = batches.rows_where(best >= 0)
            self._hold(groups, take_column(values, best[groups]))

    def _best(self) -> tuple[Vector, pa.Array]:
        ids, values = self._release()
        best, greatest = np.full(self.groups, -1, np.int32), self.state.kind == "max"
        if not len(ids):
            return best, values
        if normalized_keys.is_bytes(values.type):
            aggregate.best_strings(ids, *strings_of(values), greatest, best)
        elif (ordered := normalized_keys.ordered_words(values)) is not None:
            aggregate.best_integers(ids, ordered, False, greatest, best)
        elif pa.types.is_decimal128(values.type):
            aggregate.best_integers(ids, values_of(values, np.int64), True, greatest, best)
        else:
            aggregate.best_integers(ids, _ranks(values, greatest), False, greatest, best)
        return best, values

    def terminate_partial(self) -> pa.Array:
        best, values = self._best()
        return without_negative_zero(values.take(array_of(best, pa.int32(), best >= 0)))


def _ranks(values: pa.Array, nulls_first: bool) -> Vector:
    """In Hive, a NULL inside an array or struct loses both to min and to max."""
    order = row_order(pa.table({"value": values}), [SortKey("value", False, nulls_first)])
    return np.argsort(values_of(order, np.int64))


def without_negative_zero(column: pa.Array) -> pa.Array:
    """Either zero could stand for both, so all strategies give the same one."""
    if column.type not in (pa.float32(), pa.float64()):
        return column
    with np.errstate(invalid="ignore"):
        values = numbers_of(column) + 0
    return array_of(values, column.type, valid_rows([column]))


class Collect(_Collector):
    """A list of the values that are not NULL, in the order they came."""

    def partial_of_rows(self, columns: Sequence[pa.Array], rows: int) -> pa.Array:
        column, valid = decode_column(columns[0]), valid_rows(columns)
        ends = np.zeros(rows + 1, np.int32)
        np.cumsum(np.ones(rows, bool) if valid is None else valid, out=ends[1:])
        return pa.ListArray.from_arrays(array_of(ends, pa.int32()), column.drop_null())

    def iterate(self, ids: Vector, columns: Sequence[pa.Array]) -> None:
        self._hold(ids, without_negative_zero(columns[0]) if self.state.distinct else columns[0])

    def merge(self, ids: Vector, partial: pa.Array) -> None:
        items, ends = list_parts(partial)
        self._hold(np.repeat(ids, np.diff(ends)), items)

    def terminate_partial(self) -> pa.Array:
        ids, values = self._release()
        self._hold(ids, values)  # collect_set and collect_list(DISTINCT) share a state.
        starts, rows = group_rows(ids, self.groups)
        items = take_column(values, rows)
        return pa.ListArray.from_arrays(array_of(starts, pa.int32()), items)


class Histogram(_Collector):
    """The different values in order, each with how often it came, for the percentiles."""

    def __init__(self, state: State) -> None:
        bins = pa.struct([("value", state.type), ("count", pa.int64())])
        super().__init__(replace(state, type=bins))
        self.state, self._bins, self._merged_rows = state, bins, 0

    def partial_of_rows(self, columns: Sequence[pa.Array], rows: int) -> pa.Array:
        counts = array_of(np.ones(rows, np.int64))
        bins = pa.StructArray.from_arrays(
            [columns[0], counts], fields=list(self._bins), mask=columns[0].is_null()
        )
        return Collect(self.state).partial_of_rows([bins], rows)

    def merge(self, ids: Vector, partial: pa.Array) -> None:
        bins, ends = list_parts(partial)
        self._hold(np.repeat(ids, np.diff(ends)), bins)
        if self._rows > 2 * self._merged_rows + _MOST_BINS:
            self._hold(*self._merged())
            self._merged_rows = self._rows

    def _merged(self) -> tuple[Vector, pa.Array]:
        ids, bins = self._release()
        if not len(ids):
            return ids, bins
        keys = ordered_integers(bins.field(0))
        order = np.lexsort((keys, ids))
        ids, keys = ids[order], keys[order]
        values, counts = (numbers_of(bins.field(place))[order] for place in (0, 1))
        firsts = np.flatnonzero(np.append(True, (ids[1:] != ids[:-1]) | (keys[1:] != keys[:-1])))
        ids, values, counts = ids[firsts], values[firsts], np.add.reduceat(counts, firsts)
        if values.dtype.kind == "f" and np.bincount(ids).max() > _MOST_BINS:
            ids, values, counts = _coarsened(ids, values, counts)
        columns = [array_of(values), array_of(counts)]
        return ids, pa.StructArray.from_arrays(columns, fields=list(self._bins))

    def terminate_partial(self) -> pa.Array:
        ids, bins = self._merged()
        self._hold(ids, bins)  # Several aggregates may share the state.
        starts = np.searchsorted(ids, np.arange(self.groups + 1)).astype(np.int32)
        return pa.ListArray.from_arrays(array_of(starts), bins)


def _coarsened(ids: Vector, values: Vector, counts: Vector) -> tuple[Vector, Vector, Vector]:
    """In groups with too many bins, neighbours merge into bins of equal weight, at their mean."""
    before = np.cumsum(counts) - counts
    before -= before[np.searchsorted(ids, ids)]
    shares = (before / np.bincount(ids, counts)[ids] * (_MOST_BINS // 2)).astype(np.int64)
    stays = (np.bincount(ids)[ids] <= _MOST_BINS) | ~np.isfinite(values) | (before == 0)
    firsts = np.flatnonzero(stays | np.roll(stays, 1) | (np.diff(shares, prepend=-1) != 0))
    totals = np.add.reduceat(counts, firsts)
    means = np.add.reduceat(values * counts, firsts) / totals
    return ids[firsts], np.where(totals == counts[firsts], values[firsts], means), totals


def accumulator_of(state: State, sees_every_group: bool) -> Accumulator:
    if state.kind == "sum":
        return Sum(state, sees_every_group)
    return _ACCUMULATORS[state.kind](state)


_ACCUMULATORS: dict[str, type[Accumulator]] = {
    "count": Count,
    "min": Extreme,
    "max": Extreme,
    "moments": Moments,
    "comoments": Comoments,
    "list": Collect,
    "histogram": Histogram,
}

"""Window frames: where each row's starts and stops, and its aggregate, from segment trees.

Any aggregate's states can be merged, so a frame is covered by a few nodes of a tree over its first
block's rows, of one over whole blocks, and of one over its last block's rows.
"""

import itertools
from collections.abc import Iterator
from typing import Literal

import numpy as np
import pyarrow as pa

from colstore.arrow.buffers import Mask, Vector
from colstore.arrow.gather import take_column
from colstore.arrow.vectors import array_of, mask_of
from colstore.errors import QueryError
from colstore.exec.accumulators import Accumulator, accumulator_of
from colstore.exec.batches import pick, rows_where
from colstore.exec.normalized_keys import ordered_words
from colstore.exec.window.partitions import Places, Run
from colstore.expr.tree import Column
from colstore.plan.logical import Frame
from colstore.plan.physical.operators import State
from colstore.sort.order import SortKey

POSITION = "#position"
"""As a state's first argument: the row's position in the run, or NULL where the second is."""

_LEAST, _GREATEST = -(2**63), 2**63 - 1


class Frames:
    """The frames of one run's rows. Both of their edges only ever move forward."""

    def __init__(self, run: Run, order: tuple[SortKey, ...]) -> None:
        self._run, self._order = run, order
        self._trees_of_blocks: dict[State, _SegmentTree] = {}
        self._last_keys: dict[int, int] = {}

    def edges(self, frame: Frame, batch: pa.RecordBatch, at: Places) -> tuple[Vector, Vector]:
        """Each row's first position, and the one after its last."""

        def edge(given: int | Column | None, is_end: bool) -> Vector:
            if given is None:
                return at.stop if is_end else at.start
            if isinstance(given, Column):
                return self._search(batch.column(given.name), at, "right" if is_end else "left")
            if frame.unit == "ROWS":
                moved: Vector = np.clip(at.row + given + is_end, at.start, at.stop)
                return moved
            return at.peers_stop if is_end else at.peers_start

        return edge(frame.start, False), edge(frame.end, True)

    def _search(self, values: pa.Array, at: Places, side: Literal["left", "right"]) -> Vector:
        """Where the values would go among their partitions' sort keys: a binary search of the
        blocks' last keys, then of one block. A NULL key has just its peers in range."""
        run, sought = self._run, self._ordered(values)
        first, last = run.block_of(at.start), run.block_of(at.stop - 1)
        last_keys = np.zeros(len(run.numbers), np.int64)
        for number in range(first[0], last[-1]):
            if number not in self._last_keys:
                self._last_keys[number] = self._keys_in(number)[-1]
            last_keys[number] = self._last_keys[number]
        found = np.empty(len(sought), np.int64)
        for number, rows in _by_block(_bisect(last_keys, sought, first, last, side)):
            offset, end = run.offsets[number : number + 2]
            low, high = np.maximum(at.start[rows], offset), np.minimum(at.stop[rows], end)
            keys = self._keys_in(number)
            found[rows] = offset + _bisect(keys, sought[rows], low - offset, high - offset, side)
        return found

    def _keys_in(self, number: int) -> Vector:
        return self._ordered(self._run.block(number).column(self._order[0].column))

    def _ordered(self, column: pa.Array) -> Vector:
        """Integers that ascend as the rows do. The least or the greatest stands for NULL."""
        key, words, valid = self._order[0], ordered_words(column), mask_of(column.is_valid())
        if words is None or (valid & ((words == _LEAST) | (words == _GREATEST))).any():
            raise QueryError("a RANGE with a distance takes sort keys of at most 18 digits")
        return np.where(
            valid, ~words if key.descending else words, _LEAST if key.nulls_first else _GREATEST
        )

    def accumulate(self, state: State, start: Vector, stop: Vector) -> Accumulator:
        """An accumulator with a group for each frame, which has taken its rows in order."""
        run, total = self._run, _accumulator(state, len(start))
        ids = rows_where(start < stop)
        start, stop = start[ids], stop[ids]
        first, last = run.block_of(start), run.block_of(stop - 1)
        for number, rows in _by_block(first):
            offset, end = run.offsets[number : number + 2]
            high = np.minimum(stop[rows], end) - offset
            self._tree_of_rows(state, number).merge(total, ids[rows], start[rows] - offset, high)
        if (last - first > 1).any():
            self._tree_of_blocks(state).merge(total, ids, first + 1, last)
        spanning = rows_where(last > first)
        for number, rows in _by_block(last[spanning]):
            high = stop[spanning[rows]] - run.offsets[number]
            tree = self._tree_of_rows(state, number)
            tree.merge(total, ids[spanning[rows]], np.zeros_like(high), high)
        return total

    def _arguments(self, state: State, number: int) -> tuple[list[pa.Array], int]:
        batch = self._run.block(number)
        if state.args[:1] != (POSITION,):
            return pick(batch, state.args), len(batch)
        positions = np.arange(len(batch)) + self._run.offsets[number]
        return [array_of(positions, pa.int64(), batch.column(state.args[1]))], len(batch)

    def _tree_of_rows(self, state: State, number: int) -> "_SegmentTree":
        leaves = _accumulator(state, 0).partial_of_rows(*self._arguments(state, number))
        return _SegmentTree(state, leaves)

    def _tree_of_blocks(self, state: State) -> "_SegmentTree":
        if state not in self._trees_of_blocks:
            totals = _accumulator(state, len(self._run.numbers))
            for number in self._run.numbers:
                columns, rows = self._arguments(state, number)
                totals.merge(np.full(rows, number, np.int32), totals.partial_of_rows(columns, rows))
            self._trees_of_blocks[state] = _SegmentTree(state, totals.terminate_partial())
        return self._trees_of_blocks[state]


def changes(start: Vector, stop: Vector) -> Mask:
    """Whether each row's frame is another than that of the row before."""
    is_new: Mask = (np.diff(start, prepend=-1) != 0) | (np.diff(stop, prepend=-1) != 0)
    return is_new


class _SegmentTree:
    """Each level has the states of pairs of the level below, and is made when first needed."""

    def __init__(self, state: State, leaves: pa.Array) -> None:
        self._state, self._levels = state, [leaves]

    def _level(self, height: int) -> pa.Array:
        if height == len(self._levels):
            below = self._levels[-1]
            pairs = _accumulator(self._state, (len(below) + 1) // 2)
            pairs.merge(np.arange(len(below), dtype=np.int32) >> 1, below)
            self._levels.append(pairs.terminate_partial())
        return self._levels[height]

    def merge(self, total: Accumulator, ids: Vector, low: Vector, high: Vector) -> None:
        """Give each group the leaves from its `low` to before its `high`, from left to right."""
        low, high = low.astype(np.int32), high.astype(np.int32)
        lefts: list[tuple[int, Vector, Vector]] = []
        rights = []
        while len(rows := np.flatnonzero(low < high)):
            ids, low, high, height = ids[rows], low[rows], high[rows], len(lefts)
            left, right = np.flatnonzero(low & 1), np.flatnonzero(high & 1)
            self._level(height)
            lefts.append((height, ids[left], low[left]))
            rights.append((height, ids[right], high[right] - 1))
            low, high = (low + 1) >> 1, high >> 1
        for height, groups, nodes in lefts + rights[::-1]:
            if len(groups):
                total.merge(groups, take_column(self._levels[height], nodes))


def _accumulator(state: State, groups: int) -> Accumulator:
    accumulator = accumulator_of(state, sees_every_group=False)
    accumulator.resize(groups)
    return accumulator


def _by_block(numbers: Vector) -> Iterator[tuple[int, slice]]:
    """The stretches of equal block numbers."""
    cuts = [*np.flatnonzero(np.diff(numbers, prepend=-1)).tolist(), len(numbers)]
    return ((int(numbers[a]), slice(a, b)) for a, b in itertools.pairwise(cuts))


def _bisect(keys: Vector, sought: Vector, low: Vector, high: Vector, side: str) -> Vector:
    """`searchsorted`, with each value sought in a part of `keys` of its own."""
    while (is_open := low < high).any():
        middle = (low + high) >> 1
        found = keys.take(middle, mode="clip")
        is_before = is_open & (found < sought if side == "left" else found <= sought)
        low, high = np.where(is_before, middle + 1, low), np.where(is_before, high, middle)
    return low

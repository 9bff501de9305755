"""Sets of rows as ascending [start, stop) pairs. What fills `out` returns the pairs used."""

import cython
from cython.cimports.colstore.kernels.common.machine import trailing_zeros
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint64_t
from cython.cimports.libc.string import memcpy


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _append(out: cython.pointer[int64_t], pairs: int64_t, start: int64_t, stop: int64_t) -> int64_t:
    """Add rows, joined to the last pair if they follow on from it."""
    if start >= stop:
        return pairs
    if pairs == 0 or start > out[2 * pairs - 1]:
        out[2 * pairs] = start
        pairs += 1
    out[2 * pairs - 1] = stop
    return pairs


def count(ranges: cython.const[int64_t][:, :]) -> int:
    total: int64_t = 0
    i: int64_t
    for i in range(ranges.shape[0]):
        total += ranges[i, 1] - ranges[i, 0]
    return total


def window(
    ranges: cython.const[int64_t][:, :], start: int64_t, stop: int64_t, out: int64_t[:, ::1]
) -> int:
    """The rows from `start` up to `stop`, counted from `start`. `out` is as long as `ranges`."""
    pairs: int64_t = 0
    i: int64_t
    for i in range(ranges.shape[0]):
        first: int64_t = max(ranges[i, 0], start) - start
        last: int64_t = min(ranges[i, 1], stop) - start
        pairs = _append(cython.address(out[0, 0]), pairs, first, last)
    return pairs


def among(
    ranges: cython.const[int64_t][:, :], places: cython.const[int64_t][:, :], out: int64_t[:, ::1]
) -> int:
    """The rows at `places`, counted among `ranges`. `out` is as long as the two together."""
    pairs: int64_t = 0
    before: int64_t = 0
    i: int64_t = 0
    j: int64_t = 0
    while i < ranges.shape[0] and j < places.shape[0]:
        shift: int64_t = ranges[i, 0] - before
        through: int64_t = ranges[i, 1] - shift
        first: int64_t = max(places[j, 0], before) + shift
        last: int64_t = min(places[j, 1], through) + shift
        pairs = _append(cython.address(out[0, 0]), pairs, first, last)
        if places[j, 1] <= through:
            j += 1
        else:
            i, before = i + 1, through
    return pairs


def of_zones(
    mask: cython.const[uint8_t][:], edges: cython.const[int64_t][:], out: int64_t[:, ::1]
) -> int:
    """The rows of the zones that `mask` flags. `out` is as long as `mask`."""
    pairs: int64_t = 0
    i: int64_t
    for i in range(min(mask.shape[0], edges.shape[0] - 1)):
        if mask[i]:
            pairs = _append(cython.address(out[0, 0]), pairs, edges[i], edges[i + 1])
    return pairs


def is_division(edges: cython.const[int64_t][:], rows: int64_t) -> bool:
    """Whether the edges rise from 0 to `rows`, with no zone empty."""
    i: int64_t
    for i in range(1, edges.shape[0]):
        if edges[i] <= edges[i - 1]:
            return False
    return edges.shape[0] > 1 and edges[0] == 0 and edges[edges.shape[0] - 1] == rows


def overlaps(
    ranges: cython.const[int64_t][:, :], edges: cython.const[int64_t][:], mask: uint8_t[::1]
) -> None:
    """Flag the zones that hold any of the rows. There is one more edge than there are flags."""
    at: int64_t = 0
    i: int64_t
    for i in range(mask.shape[0]):
        while at < ranges.shape[0] and ranges[at, 1] <= edges[i]:
            at += 1
        mask[i] = at < ranges.shape[0] and max(ranges[at, 0], edges[i]) < edges[i + 1]


def positions(
    ranges: cython.const[int64_t][:, :],
    mask: cython.const[uint8_t][::1],
    first_bit: int64_t,
    out: int32_t[::1],
) -> int:
    """A selection vector: each row, counted from the first, unless its bit in `mask` is 0.

    The mask is empty, or has a bit for each row in the ranges. `out` has room for all that are set.
    """
    to = cython.address(out[0])
    size: int64_t = mask.shape[0]
    i: int64_t
    row: int64_t
    with cython.nogil:
        for i in range(ranges.shape[0]):
            start: int64_t = ranges[i, 0] - ranges[0, 0]
            stop: int64_t = ranges[i, 1] - ranges[0, 0]
            for row in range(start, stop, 56):  # With any shift, so many bits fit in a word.
                rows: int64_t = min(stop - row, 56)
                word: uint64_t = ~cython.cast(uint64_t, 0)
                if size and (first_bit >> 3) + 8 <= size:
                    memcpy(cython.address(word), cython.address(mask[first_bit >> 3]), 8)
                elif size:
                    left: int64_t = size - (first_bit >> 3)
                    memcpy(cython.address(word), cython.address(mask[first_bit >> 3]), left)
                word = word >> (first_bit & 7) & ((cython.cast(uint64_t, 1) << rows) - 1)
                while word:
                    to[0] = row + trailing_zeros(word)
                    to += 1
                    word &= word - 1
                first_bit += rows
    return to - cython.address(out[0])

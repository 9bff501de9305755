"""Accumulating a column into its groups' states. `ids` gives each row's group; no row is NULL.

A 128-bit integer is two int64 items, the low one first.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import (
    add_overflows128,
    int128,
    mul_overflows128,
)
from cython.cimports.libc.stdint import int8_t, int32_t, int64_t, uint8_t
from cython.cimports.libc.string import memcmp

Integer = cython.fused_type(int8_t, int32_t, int64_t)
Wide = cython.typedef(cython.pointer[int128])


def count_rows(ids: cython.const[int32_t][::1], counts: int64_t[::1]) -> None:
    groups = cython.address(ids[0])
    states = cython.address(counts[0])
    i: int64_t
    with cython.nogil:
        for i in range(ids.shape[0]):
            states[groups[i]] += 1


def add_counts(
    ids: cython.const[int32_t][::1], values: cython.const[Integer][::1], counts: int64_t[::1]
) -> None:
    groups = cython.address(ids[0])
    given = cython.address(values[0])
    states = cython.address(counts[0])
    i: int64_t
    with cython.nogil:
        for i in range(ids.shape[0]):
            states[groups[i]] += given[i]


def add_doubles(
    ids: cython.const[int32_t][::1],
    values: cython.const[cython.double][::1],
    sums: cython.double[::1],
) -> None:
    groups = cython.address(ids[0])
    given = cython.address(values[0])
    states = cython.address(sums[0])
    i: int64_t
    with cython.nogil:
        for i in range(ids.shape[0]):
            states[groups[i]] += given[i]


def add_integers(
    ids: cython.const[int32_t][::1], values: cython.const[Integer][::1], sums: int64_t[::1]
) -> None:
    """Add to 128-bit sums, which no possible number of rows can overflow."""
    groups = cython.address(ids[0])
    given = cython.address(values[0])
    states = cython.cast(Wide, cython.address(sums[0]))
    i: int64_t
    with cython.nogil:
        for i in range(ids.shape[0]):
            states[groups[i]] += given[i]


def add_wide(
    ids: cython.const[int32_t][::1], values: cython.const[int64_t][::1], sums: int64_t[::1]
) -> cython.bint:
    """Add 128-bit values to 128-bit sums. Returns whether one overflowed."""
    groups = cython.address(ids[0])
    given = cython.cast(Wide, cython.address(values[0]))
    states = cython.cast(Wide, cython.address(sums[0]))
    overflowed: cython.bint = False
    i: int64_t
    with cython.nogil:
        for i in range(ids.shape[0]):
            overflowed |= add_overflows128(states[groups[i]], given[i], states + groups[i])
    return overflowed


def narrow(values: cython.const[int64_t][::1], out: int64_t[::1]) -> cython.bint:
    """Copy 128-bit values to 64 bits. Returns whether all fit."""
    given = cython.address(values[0])
    target = cython.address(out[0])
    lost: int64_t = 0
    i: int64_t
    with cython.nogil:
        for i in range(out.shape[0]):
            target[i] = given[2 * i]
            lost |= given[2 * i + 1] ^ (given[2 * i] >> 63)
    return lost == 0


def within_digits(values: cython.const[int64_t][::1], digits: int64_t) -> cython.bint:
    """Whether every 128-bit value has at most `digits` digits, which is 38 or fewer."""
    given = cython.cast(Wide, cython.address(values[0]))
    bound: int128 = 1
    _digit: int64_t
    outside: cython.bint = False
    i: int64_t
    with cython.nogil:
        for _digit in range(digits):
            bound *= 10
        for i in range(values.shape[0] >> 1):
            outside |= (given[i] >= bound) | (given[i] <= -bound)
    return not outside


def divide_wide(
    sums: int64_t[::1], counts: cython.const[int64_t][::1], factor: int64_t
) -> cython.bint:
    """Turn each 128-bit sum into sum * factor / count, with halves rounded away from zero.
    Returns whether one overflowed."""
    states = cython.cast(Wide, cython.address(sums[0]))
    overflowed: cython.bint = False
    whole: int128
    rest: int128
    count: int128
    i: int64_t
    with cython.nogil:
        for i in range(counts.shape[0]):
            count = counts[i]
            if count:
                whole = states[i] // count
                rest = (states[i] - whole * count) * factor
                rest = (rest + (count >> 1) if rest >= 0 else rest - (count >> 1)) // count
                overflowed |= mul_overflows128(whole, factor, cython.address(whole))
                overflowed |= add_overflows128(whole, rest, states + i)
    return overflowed


def merge_moments(
    ids: cython.const[int32_t][::1],
    moments: cython.const[cython.double][::1],
    states: cython.double[::1],
) -> None:
    """Merge (count, mean, sum of squared deviations) triples, by Chan's formula."""
    i: int64_t
    delta: cython.double
    share: cython.double
    with cython.nogil:
        for i in range(ids.shape[0]):
            given = cython.address(moments[3 * i])
            state = cython.address(states[3 * cython.cast(int64_t, ids[i])])
            if given[0] > 0:
                delta = given[1] - state[1]
                share = given[0] / (state[0] + given[0])
                state[2] += given[2] + state[0] * share * delta * delta
                state[1] += delta * share
                state[0] += given[0]


def merge_comoments(
    ids: cython.const[int32_t][::1],
    moments: cython.const[cython.double][::1],
    states: cython.double[::1],
) -> None:
    """Likewise for pairs: (count, mean of x, mean of y, and sums of dx * dx, dy * dy, dx * dy)."""
    i: int64_t
    dx: cython.double
    dy: cython.double
    share: cython.double
    with cython.nogil:
        for i in range(ids.shape[0]):
            given = cython.address(moments[6 * i])
            state = cython.address(states[6 * cython.cast(int64_t, ids[i])])
            if given[0] > 0:
                dx = given[1] - state[1]
                dy = given[2] - state[2]
                share = given[0] / (state[0] + given[0])
                state[3] += given[3] + state[0] * share * dx * dx
                state[4] += given[4] + state[0] * share * dy * dy
                state[5] += given[5] + state[0] * share * dx * dy
                state[1] += dx * share
                state[2] += dy * share
                state[0] += given[0]


def best_integers(
    ids: cython.const[int32_t][::1],
    values: cython.const[int64_t][::1],
    wide: cython.bint,
    greatest: cython.bint,
    best: int32_t[::1],
) -> None:
    """Each group's row with the least or greatest 64- or 128-bit value. `best` starts as -1."""
    given = cython.address(values[0])
    wides = cython.cast(Wide, given)
    flip: int64_t = -1 if greatest else 0
    held: int32_t
    i: int64_t
    with cython.nogil:
        for i in range(ids.shape[0]):
            held = best[ids[i]]
            if held < 0 or (
                wides[i] ^ flip < wides[held] ^ flip
                if wide
                else given[i] ^ flip < given[held] ^ flip
            ):
                best[ids[i]] = i


def best_strings(
    ids: cython.const[int32_t][::1],
    data: cython.const[uint8_t][::1],
    offsets: cython.const[int32_t][::1],
    greatest: cython.bint,
    best: int32_t[::1],
) -> None:
    """Like `best_integers`, in the order of the bytes."""
    text = cython.address(data[0])
    held: int32_t
    size: int32_t
    held_size: int32_t
    order: cython.int
    i: int64_t
    with cython.nogil:
        for i in range(ids.shape[0]):
            held = best[ids[i]]
            if held >= 0:
                size = offsets[i + 1] - offsets[i]
                held_size = offsets[held + 1] - offsets[held]
                order = 0
                if size and held_size:
                    order = memcmp(text + offsets[i], text + offsets[held], min(size, held_size))
                if order == 0:
                    order = size - held_size
                if order <= 0 if greatest else order >= 0:
                    continue
            best[ids[i]] = i

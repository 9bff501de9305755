"""The least value, the greatest and the sum of a row group, and its bloom filter.

The hashes are those of org.apache.orc.util.BloomFilter.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import (
    add_overflows128,
    int128,
    load64,
    swap64,
    uint128,
)
from cython.cimports.colstore.kernels.orc.checks import check_edges, require
from cython.cimports.colstore.kernels.orc.integers import find_extremes
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcmp, memcpy

Input = cython.typedef(cython.pointer[cython.const[uint8_t]])
Offsets = cython.typedef(cython.pointer[cython.const[int32_t]])


@cython.cfunc
def _integer(value: int128):
    high: object = cython.cast(int64_t, value >> 64)
    low: object = cython.cast(uint64_t, value)
    return (high << 64) + low


def summarise_integers(
    values: cython.const[int64_t][::1], edges: cython.const[int64_t][::1], out: int64_t[::1]
) -> None:
    """For each group: its least value, its greatest, and the sums of the high and low 32 bits."""
    check_edges(edges, values.shape[0])
    require(out.shape[0] >= 4 * (edges.shape[0] - 1))
    source = cython.address(values[0])
    group: int64_t
    i: int64_t
    low: int64_t
    high: int64_t
    upper_sum: int64_t
    total: int64_t
    with cython.nogil:
        for group in range(edges.shape[0] - 1):
            upper_sum = total = low = high = 0
            i = edges[group]
            find_extremes(
                source + i, edges[group + 1] - i, cython.address(low), cython.address(high)
            )
            for i in range(edges[group], edges[group + 1]):
                upper_sum += source[i] >> 32
                total += source[i]
            out[4 * group] = low
            out[4 * group + 1] = high
            out[4 * group + 2] = upper_sum
            out[4 * group + 3] = total - cython.cast(
                int64_t, cython.cast(uint64_t, upper_sum) << 32
            )


def summarise_doubles(
    values: cython.const[cython.double][::1],
    edges: cython.const[int64_t][::1],
    out: cython.double[::1],
) -> None:
    """For each group: its least and greatest values other than NaN, and the sum of all."""
    check_edges(edges, values.shape[0])
    require(out.shape[0] >= 3 * (edges.shape[0] - 1))
    source = cython.address(values[0])
    group: int64_t
    i: int64_t
    low: cython.double
    high: cython.double
    total: cython.double
    with cython.nogil:
        for group in range(edges.shape[0] - 1):
            low, high, total = INFINITY, -INFINITY, 0.0
            for i in range(edges[group], edges[group + 1]):
                if source[i] < low:
                    low = source[i]
                if source[i] > high:
                    high = source[i]
                total += source[i]
            out[3 * group] = low
            out[3 * group + 1] = high
            out[3 * group + 2] = total


def summarise_decimals(values: cython.const[int64_t][::1]) -> tuple:
    """The least, greatest and sum of pairs of words. The sum is None if it overflows."""
    require(values.shape[0] >= 2)
    source = cython.cast(cython.pointer[cython.const[int128]], cython.address(values[0]))
    low: int128 = source[0]
    high: int128 = source[0]
    total: int128 = 0
    overflowed: cython.bint = False
    i: int64_t
    with cython.nogil:
        for i in range(values.shape[0] >> 1):
            if source[i] < low:
                low = source[i]
            if source[i] > high:
                high = source[i]
            overflowed |= add_overflows128(total, source[i], cython.address(total))
    return _integer(low), _integer(high), None if overflowed else _integer(total)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _prefix(data: Input, size: int64_t, ends: Offsets, row: int64_t) -> uint64_t:
    """The first eight bytes, as a number that sorts as they do."""
    length: int64_t = ends[row + 1] - ends[row]
    word: uint64_t = 0
    if ends[row] + cython.cast(int64_t, 8) <= size:
        word = load64(data + ends[row])
    else:
        memcpy(cython.address(word), data + ends[row], length)
    word = swap64(word)
    return word if length >= 8 else word & ~(~cython.cast(uint64_t, 0) >> (8 * length))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_less(data: Input, ends: Offsets, a: int64_t, b: int64_t) -> cython.bint:
    length: int64_t = min(ends[a + 1] - ends[a], ends[b + 1] - ends[b])
    order: int64_t = memcmp(data + ends[a], data + ends[b], length)
    return order < 0 or (order == 0 and length < ends[b + 1] - ends[b])


def summarise_strings(
    data: cython.const[uint8_t][::1],
    offsets: cython.const[int32_t][::1],
    edges: cython.const[int64_t][::1],
    out: int64_t[::1],
) -> None:
    """For each group, the rows of its least and greatest values. The offsets must be sound."""
    check_edges(edges, offsets.shape[0] - 1)
    require(out.shape[0] >= 2 * (edges.shape[0] - 1))
    source = cython.address(data[0])
    ends = cython.address(offsets[0])
    size: int64_t = data.shape[0]
    group: int64_t
    row: int64_t
    low: int64_t
    high: int64_t
    prefix: uint64_t
    low_prefix: uint64_t
    high_prefix: uint64_t
    with cython.nogil:
        for group in range(edges.shape[0] - 1):
            low = high = edges[group]
            low_prefix, high_prefix = ~cython.cast(uint64_t, 0), 0
            for row in range(edges[group], edges[group + 1]):
                prefix = _prefix(source, size, ends, row)
                if prefix <= low_prefix and not _is_less(source, ends, low, row):
                    low, low_prefix = row, prefix
                if prefix >= high_prefix and not _is_less(source, ends, row, high):
                    high, high_prefix = row, prefix
            out[2 * group] = low
            out[2 * group + 1] = high


def hash_integers(values: cython.const[int64_t][::1], out: uint64_t[::1]) -> None:
    """Thomas Wang's hash, with signed right shifts."""
    require(out.shape[0] >= values.shape[0])
    key: int64_t
    i: int64_t
    with cython.nogil:
        for i in range(values.shape[0]):
            key = values[i] * 2097151 - 1
            key = (key ^ key >> 24) * 265
            key = (key ^ key >> 14) * 21
            key ^= key >> 28
            out[i] = key + (cython.cast(uint64_t, key) << 31)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _scramble(block: uint64_t) -> uint64_t:
    block *= cython.cast(uint64_t, 0x87C37B91114253D5)
    return (block << 31 | block >> 33) * cython.cast(uint64_t, 0x4CF5AD432745937F)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _murmur(data: Input, size: int64_t) -> uint64_t:
    """One lane of Murmur3, over blocks of eight bytes."""
    state: uint64_t = 104729
    tail: uint64_t = 0
    i: int64_t
    for i in range(size >> 3):
        state ^= _scramble(load64(data + 8 * i))
        state = (state << 27 | state >> 37) * 5 + 0x52DCE729
    memcpy(cython.address(tail), data + (size & ~7), size & 7)
    state ^= _scramble(tail) ^ size
    state = (state ^ state >> 33) * cython.cast(uint64_t, 0xFF51AFD7ED558CCD)
    state = (state ^ state >> 33) * cython.cast(uint64_t, 0xC4CEB9FE1A85EC53)
    return state ^ state >> 33


def hash_strings(
    data: cython.const[uint8_t][::1], offsets: cython.const[int32_t][::1], out: uint64_t[::1]
) -> None:
    require(out.shape[0] >= offsets.shape[0] - 1)
    source = cython.address(data[0])
    i: int64_t
    with cython.nogil:
        for i in range(offsets.shape[0] - 1):
            out[i] = _murmur(source + offsets[i], offsets[i + 1] - offsets[i])


def hash_decimals(values: cython.const[int64_t][::1], scale: int64_t, out: uint64_t[::1]) -> None:
    """Hash the text of each pair of words, without trailing zeros."""
    require(out.shape[0] >= values.shape[0] >> 1 and 0 <= scale <= 38)
    source = cython.cast(cython.pointer[cython.const[int128]], cython.address(values[0]))
    text = cython.declare(uint8_t[48])
    rest: uint128
    digit: uint8_t
    place: int64_t
    at: int64_t
    i: int64_t
    with cython.nogil:
        for i in range(values.shape[0] >> 1):
            rest = -source[i] if source[i] < 0 else source[i]
            at, place = 48, 0
            while rest or place <= scale:
                if place == scale and at < 48:
                    at -= 1
                    text[at] = 46  # "."
                digit = cython.cast(uint8_t, rest % 10)
                if digit or at < 48 or place >= scale:
                    at -= 1
                    text[at] = 48 + digit
                rest //= 10
                place += 1
            if source[i] < 0:
                at -= 1
                text[at] = 45  # "-"
            out[i] = _murmur(cython.address(text[at]), 48 - at)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _bit(code: uint64_t, probe: int64_t, bits: uint32_t) -> uint32_t:
    combined: int32_t = cython.cast(int32_t, code + probe * (code >> 32))
    return cython.cast(uint32_t, combined ^ (combined >> 31)) % bits


def add_to_bloom(
    hashes: cython.const[uint64_t][::1], probes: int64_t, bitset: uint8_t[::1]
) -> None:
    require(0 < bitset.shape[0] < 1 << 28)
    bit: uint32_t
    probe: int64_t
    i: int64_t
    with cython.nogil:
        for i in range(hashes.shape[0]):
            for probe in range(1, probes + 1):
                bit = _bit(hashes[i], probe, 8 * bitset.shape[0])
                bitset[bit >> 3] |= 1 << (bit & 7)


def count_in_bloom(
    hashes: cython.const[uint64_t][::1], probes: int64_t, bitset: cython.const[uint8_t][::1]
) -> int:
    """How many of the hashes the filter may hold."""
    require(0 < bitset.shape[0] < 1 << 28)
    found: int64_t = hashes.shape[0]
    bit: uint32_t
    probe: int64_t
    i: int64_t
    with cython.nogil:
        for i in range(hashes.shape[0]):
            for probe in range(1, probes + 1):
                bit = _bit(hashes[i], probe, 8 * bitset.shape[0])
                if not bitset[bit >> 3] >> (bit & 7) & 1:
                    found -= 1
                    break
    return found

"""Repetition and definition levels, from the RLE/bit-packed hybrid (shared.pxd) to a byte each."""

import cython
from cython.cimports.colstore.kernels.common.machine import Source, Target, store64
from cython.cimports.colstore.kernels.parquet.level_runs import BLOCK, Levels, Passed
from cython.cimports.colstore.kernels.parquet.shared import Runs, bits_at, next_run
from cython.cimports.libc.stdint import int64_t, uint8_t, uint64_t
from cython.cimports.libc.string import memset

EACH_HALF = cython.declare(cython.const[uint64_t], 0x0000000100000001)
EACH_QUARTER = cython.declare(cython.const[uint64_t], 0x0001000100010001)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _unpack(runs: cython.pointer[Runs], out: Target, count: int64_t) -> cython.void:
    """The next levels of a packed run, and up to 7 more. Three steps spread eight over a word."""
    width: cython.int = runs.width
    bits: Source = runs.packed
    first: int64_t = runs.used
    one: uint64_t = 1
    fours: uint64_t = (one << 4 * width) - 1
    twos: uint64_t = ((one << 2 * width) - 1) * EACH_HALF
    ones: uint64_t = ((one << width) - 1) * EACH_QUARTER
    i: int64_t
    for i in range(0, count, 8):
        word: uint64_t = bits_at(bits, (first + i) * width, 64)
        word = (word & fours) | (word >> 4 * width & fours) << 32
        word = (word & twos) | (word >> 2 * width & twos) << 16
        store64(out + i, (word & ones) | (word >> width & ones) << 8)


def read_levels(
    runs: cython.pointer[Runs], top: uint8_t, out: Target, count: int64_t
) -> cython.bint:
    """Fill padded `out`. False if the levels are too few, or one is above `top`."""
    highest: uint8_t = 0
    i: int64_t
    while count:
        if not next_run(runs):
            return False
        some: int64_t = min(count, runs.left)
        if runs.packed:
            _unpack(runs, out, some)
            for i in range(some if top + 1 < 1 << runs.width else 0):
                highest = max(highest, out[i])
        else:
            memset(out, runs.value, some)
            highest = max(highest, runs.value)
        runs.left -= some
        runs.used += some
        out += some
        count -= some
    return highest <= top


def count_level(levels: Source, count: int64_t, level: uint8_t) -> int64_t:
    """By sums of one byte, of which a vector register holds sixteen."""
    total: int64_t = 0
    i: int64_t
    while count:
        some: int64_t = min(count, 240)
        found: uint8_t = 0
        for i in range(some):
            found += levels[i] == level
        total, levels, count = total + found, levels + some, count - some
    return total


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _find_level(levels: Source, level: uint8_t, passed: int64_t) -> int64_t:
    """Where `level` occurs after it has occurred `passed` times, as it must."""
    at: int64_t = 0
    while passed or levels[at] != level:
        passed -= levels[at] == level
        at += 1
    return at


def pass_levels(
    runs: cython.pointer[Runs], count: int64_t, level: uint8_t, most: int64_t
) -> Passed:
    """Pass `count` levels and count `level` among them, but stop rather than find over `most`.

    A few bytes can stand for billions of levels, so a run of one value is passed in one step.
    """
    block = cython.declare(Levels)
    passed: Passed = Passed(0, 0)
    found: int64_t
    while passed.entries < count:
        if not next_run(runs):
            return Passed(-1, 0)
        some: int64_t = min(count - passed.entries, runs.left)
        if runs.packed:
            some = min(some, BLOCK)
            _unpack(runs, block, some)
            found = count_level(block, some, level)
        else:
            found = some if runs.value == level else 0
        if found > most - passed.found:
            found = most - passed.found
            some = _find_level(block, level, found) if runs.packed else found
            count = 0
        runs.left -= some
        runs.used += some
        passed.entries += some
        passed.found += found
    return passed

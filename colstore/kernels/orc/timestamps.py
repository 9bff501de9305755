"""ORC's timestamps, to and from Arrow's ticks since 1970.

    DATA      = seconds since 2015-01-01 00:00:00 in the writer's zone, in signed integer RLE
    SECONDARY = nanoseconds less their trailing zeros << 3 | those zeros - 1 (0 for fewer than two)

Time zones and the hybrid calendar are left to the stripe's WriterClock, a block at a time.
"""

import cython
import numpy as np
from cython.cimports.colstore.kernels.common.growing import reuse
from cython.cimports.colstore.kernels.common.timestamps import LOST_DIGITS, OVERFLOWED, join_ticks
from cython.cimports.colstore.kernels.orc.format import TIMESTAMP, TIMESTAMP_BASE
from cython.cimports.colstore.kernels.orc.in_stream import fail
from cython.cimports.colstore.kernels.orc.integer_decoder import read_integers
from cython.cimports.colstore.kernels.orc.integers import find_extremes
from cython.cimports.colstore.kernels.orc.reading import (
    Column,
    Numbers,
    Scratch,
    Selection,
    compact,
)
from cython.cimports.cpython.buffer import PyBUF_WRITE
from cython.cimports.cpython.memoryview import PyMemoryView_FromMemory
from cython.cimports.libc.stdint import int64_t

SECOND = cython.declare(cython.const[int64_t], 1_000_000_000)
MILLISECOND = cython.declare(cython.const[int64_t], 1_000_000)
SECONDS_A_DAY = cython.declare(cython.const[int64_t], 86_400)
GREGORIAN_START = cython.declare(cython.const[int64_t], -141_427)  # 1582-10-15
# What the low three bits of a stored fraction multiply the others by.
ZEROS = cython.declare(int64_t[8], [1, 100, 1000, 10**4, 10**5, 10**6, 10**7, 10**8])


def vector_of(values: Numbers, count: int64_t):
    view = PyMemoryView_FromMemory(cython.cast(cython.p_char, values), 8 * count, PyBUF_WRITE)
    return np.frombuffer(view, np.int64)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _has_julian(column: Column, values: Numbers, count: int64_t, per_day: int64_t) -> cython.bint:
    low: int64_t = 0
    high: int64_t = 0
    if column.is_hybrid:
        find_extremes(values, count, cython.address(low), cython.address(high))
    return low < GREGORIAN_START * per_day


def rebase_days(column: Column, days: Numbers, count: int64_t) -> cython.int:
    if _has_julian(column, days, count, 1):
        with cython.gil:
            cython.cast(object, column.clock).convert_days(vector_of(days, count))
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _decode(seconds: Numbers, nanos: Numbers, count: int64_t, base: int64_t) -> cython.bint:
    """In place, to floored seconds since 1970 and plain nanoseconds; false if those are not."""
    is_valid: cython.bint = True
    i: int64_t
    for i in range(count):
        second: int64_t = seconds[i] + base
        nano: int64_t = nanos[i]
        if nano:
            is_valid &= -SECOND < nano >> 3 < SECOND
            nano = (nano >> 3) * ZEROS[nano & 7]
            is_valid &= -SECOND < nano < SECOND
            # Java cuts milliseconds toward zero. Arrow's writer makes the fraction negative.
            second -= nano < 0 or (second < 0 and nano >= MILLISECOND)
            nanos[i] = nano + SECOND if nano < 0 else nano
        seconds[i] = second
    return is_valid


def read_timestamps(
    column: Column,
    out: Numbers,
    count: int64_t,
    wanted: Selection,
    scratch: cython.pointer[Scratch],
) -> cython.int:
    """Decode `count` values into `out`, and leave the wanted ones at its front."""
    nanos: Numbers = cython.cast(Numbers, reuse(cython.address(scratch.numbers), 8 * count))
    read_integers(cython.address(column.data), out, count)
    read_integers(cython.address(column.secondary), nanos, count)
    compact(out, 8, wanted)
    compact(nanos, 8, wanted)
    count = wanted.count
    base: int64_t = TIMESTAMP_BASE
    is_local: cython.bint = column.field.kind == TIMESTAMP and not column.is_utc
    if is_local:
        with cython.gil:
            base = cython.cast(object, column.clock).base
    if not _decode(out, nanos, count, base):
        fail(cython.address(column.secondary), "has a fraction of a second or more")
    if is_local or column.field.is_instant or _has_julian(column, out, count, SECONDS_A_DAY):
        with cython.gil:
            cython.cast(object, column.clock).convert_seconds(
                cython.cast(object, column.note), vector_of(out, count)
            )
    faults: cython.int = join_ticks(out, nanos, count, column.field.per_second)
    if faults:
        with cython.gil:
            cython.cast(object, column.clock).check_joined(
                cython.cast(object, column.note), faults & OVERFLOWED > 0, faults & LOST_DIGITS > 0
            )
    return 0


def encode_timestamps(
    ticks: cython.pointer[cython.const[int64_t]],
    count: int64_t,
    per_second: int64_t,
    base: int64_t,
    seconds: Numbers,
    nanos: Numbers,
) -> cython.bint:
    """Split ticks into the two streams' values. False if a fraction had to stay negative."""
    tick: int64_t = SECOND // per_second
    is_standard: cython.bint = True
    i: int64_t
    for i in range(count):
        second: int64_t = ticks[i] if per_second == 1 else ticks[i] // per_second
        nano: int64_t = (ticks[i] - second * per_second) * tick
        if nano < 0:
            # Readers take a second off only if the fraction is a millisecond or more, and the
            # seconds are negative. For the last second of 1969 the fraction must stay negative.
            if nano + SECOND < MILLISECOND:
                second -= 1
            if second:
                nano += SECOND
            is_standard &= nano >= 0
        zeros: int64_t = 0
        if nano and nano % 100 == 0:
            nano //= 100
            zeros = 1
            while nano % 10 == 0:
                nano //= 10
                zeros += 1
        seconds[i], nanos[i] = second - base, nano * 8 + zeros
    return is_standard

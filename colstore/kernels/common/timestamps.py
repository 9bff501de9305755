"""Seconds and nanoseconds, as ORC and INT96 store them, to Arrow's ticks."""

import cython
from cython.cimports.colstore.kernels.common.machine import int128
from cython.cimports.colstore.kernels.common.timestamps import LOST_DIGITS, OVERFLOWED
from cython.cimports.libc.stdint import int64_t


def join_ticks(
    seconds: cython.pointer[int64_t],
    nanos: cython.pointer[cython.const[int64_t]],
    count: int64_t,
    per_second: int64_t,
) -> cython.int:
    """In place, to floored ticks. Returns a flag for each kind of fault that a value had."""
    tick: int64_t = 1_000_000_000 // per_second
    overflowed: cython.bint = False
    lost: int64_t = 0
    i: int64_t
    for i in range(count):
        fraction: int64_t = nanos[i]
        if fraction and tick != 1:
            lost |= fraction % tick
            fraction //= tick
        total: int128 = cython.cast(int128, seconds[i]) * per_second + fraction
        seconds[i] = cython.cast(int64_t, total)
        overflowed |= total != seconds[i]
    return (OVERFLOWED if overflowed else 0) | (LOST_DIGITS if lost else 0)


def join_timestamps(
    seconds: int64_t[::1], nanos: cython.const[int64_t][::1], per_second: int64_t
) -> tuple:
    """As `join_ticks`. Returns whether (any overflowed, any lost a fraction)."""
    count: int64_t = min(seconds.shape[0], nanos.shape[0])
    with cython.nogil:
        faults = join_ticks(cython.address(seconds[0]), cython.address(nanos[0]), count, per_second)
    return faults & OVERFLOWED > 0, faults & LOST_DIGITS > 0

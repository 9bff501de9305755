"""Seconds and nanoseconds, as ORC and INT96 store them, to Arrow's ticks."""

import cython
from cython.cimports.colstore.kernels.common.machine import int128
from cython.cimports.libc.stdint import int64_t


def join_timestamps(
    seconds: int64_t[::1], nanos: cython.const[int64_t][::1], per_second: int64_t
) -> tuple:
    """In place, to floored ticks. Returns whether (any overflowed, any lost a fraction)."""
    tick: int64_t = 1_000_000_000 // per_second
    overflowed: cython.bint = False
    lost: int64_t = 0
    fraction: int64_t
    total: int128
    i: int64_t
    with cython.nogil:
        for i in range(min(seconds.shape[0], nanos.shape[0])):
            fraction = nanos[i]
            if fraction and tick != 1:
                lost |= fraction % tick
                fraction //= tick
            total = cython.cast(int128, seconds[i]) * per_second + fraction
            seconds[i] = cython.cast(int64_t, total)
            overflowed |= total != seconds[i]
    return overflowed, lost != 0

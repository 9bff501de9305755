"""ORC's decimals and timestamps, from Arrow's."""

import cython
from cython.cimports.colstore.kernels.common.machine import bit_width, store64, uint128, zigzag
from cython.cimports.libc.stdint import int64_t, uint8_t, uint64_t


def encode_decimals(values: cython.const[int64_t][::1], out: uint8_t[::1]) -> int:
    """Pairs of words as varints. `out` needs 19 bytes a value. Returns the length."""
    count: int64_t = values.shape[0] >> 1
    if out.shape[0] < 19 * count:
        raise ValueError("the output is too short")
    source = cython.address(values[0])
    target = cython.address(out[0])
    at: int64_t = 0
    word: uint64_t
    size: uint64_t
    wide: uint128
    i: int64_t
    with cython.nogil:
        for i in range(count):
            word = zigzag(source[2 * i])
            if (word >> 28) | (source[2 * i + 1] ^ (source[2 * i] >> 63)) == 0:
                size = (bit_width(word | 1) * 37 + 222) >> 8  # Sevenths, rounded up.
                word = (word & 0x3FFF) | word >> 14 << 16
                word += word & 0x3F803F80
                store64(target + at, word | 0x808080 >> (32 - 8 * size))
                at += size
                continue
            wide = cython.cast(cython.pointer[uint128], source)[i] << 1
            if source[2 * i + 1] < 0:
                wide = ~wide
            while wide >= 0x80:
                target[at] = cython.cast(uint8_t, wide | 0x80)
                at += 1
                wide >>= 7
            target[at] = cython.cast(uint8_t, wide)
            at += 1
    return at


def encode_timestamps(
    ticks: cython.const[int64_t][::1],
    per_second: int64_t,
    base: int64_t,
    seconds: int64_t[::1],
    nanos: int64_t[::1],
) -> None:
    """Split ticks since 1970 into the values of the DATA and SECONDARY streams."""
    if min(seconds.shape[0], nanos.shape[0]) < ticks.shape[0]:
        raise ValueError("the output is too short")
    tick: int64_t = 1_000_000_000 // per_second
    second: int64_t
    nano: int64_t
    zeros: int64_t
    i: int64_t
    with cython.nogil:
        for i in range(ticks.shape[0]):
            second = ticks[i] if per_second == 1 else ticks[i] // per_second
            nano = (ticks[i] - second * per_second) * tick
            if nano < 0:
                # Readers take a second off only if the fraction is a millisecond or more, and the
                # seconds are negative. For the last second of 1969 the fraction must stay negative.
                if nano + 1_000_000_000 <= 999_999:
                    second -= 1
                if second:
                    nano += 1_000_000_000
            zeros = 0
            if nano and nano % 100 == 0:
                nano //= 100
                zeros = 1
                while nano % 10 == 0:
                    nano //= 10
                    zeros += 1
            seconds[i] = second - base
            nanos[i] = nano * 8 + zeros

"""ORC's decimals and timestamps, to and from Arrow's.

A decimal is a zigzag varint of up to 128 bits, with a scale of its own. A timestamp is seconds from
a base, and nanoseconds whose trailing zeros are counted in the low three bits.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import (
    bit_width,
    int128,
    load64,
    mul_overflows128,
    store64,
    trailing_zeros,
    uint128,
    unzigzag,
    zigzag,
)
from cython.cimports.libc.stdint import int8_t, int16_t, int64_t, uint8_t, uint64_t

Input = cython.typedef(cython.pointer[cython.const[uint8_t]])

_HIGH_BITS = cython.declare(uint64_t, 0x8080808080808080)
_TENS = cython.declare(int128[39])
_TENS[0] = 1
for _power in range(1, 39):
    _TENS[_power] = _TENS[_power - 1] * 10


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _ends(data: Input) -> uint64_t:
    """A bit for each of 64 bytes, set where a varint ends."""
    ends: uint64_t = 0
    gather: uint64_t = 0x0002040810204081
    i: int64_t
    for i in range(8):
        ends |= ((~load64(data + 8 * i) & _HIGH_BITS) * gather >> 56) << (8 * i)
    return ends


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _short_varint(data: Input, size: int64_t) -> uint64_t:
    """The value of a varint of at most four bytes."""
    word: uint64_t = load64(data) & (0x7F7F7F7F >> (32 - 8 * size))
    word -= (word & 0x7F007F00) >> 1
    return (word & 0x3FFF) | word >> 16 << 14


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _long_varint(data: Input, size: int64_t) -> uint128:
    value: uint128 = 0
    i: int64_t
    for i in range(size - 1, -1, -1):
        value = value << 7 | (data[i] & 0x7F)
    return value


def decode_decimals(data: cython.const[uint8_t][::1], out: int64_t[::1]) -> tuple:
    """Decode whole varints into pairs of words, until either side ends. Needs 64 spare bytes.

    Returns (bytes used, or -1 for a value over 128 bits; values written; bits enough for each).
    """
    size: int64_t = data.shape[0]
    wanted: int64_t = out.shape[0] >> 1
    source = cython.address(data[0])
    target = cython.address(out[0])
    at: int64_t = 0
    filled: int64_t = 0
    seen: uint64_t = 0
    seen_high: uint64_t = 0
    ends: uint64_t
    start: int64_t
    stop: int64_t
    value: int64_t
    small: int8_t
    wide: uint128
    i: int64_t
    with cython.nogil:
        # Finding the ends first lets the CPU work on several values at once.
        while filled < wanted and 0 <= at < size:
            ends = _ends(source + at)
            if size - at < 64:
                ends &= (cython.cast(uint64_t, 1) << (size - at)) - 1
            if ends == 0:
                at = -1 if size - at > 18 else at
                break
            if ~ends == 0 and wanted - filled >= 64:
                seen |= 0x7F
                for i in range(64):
                    small = (source[at + i] >> 1) ^ -(source[at + i] & 1)
                    target[2 * (filled + i)] = small
                    target[2 * (filled + i) + 1] = small >> 7
                at += 64
                filled += 64
                continue
            start = 0
            while ends and filled < wanted:
                stop = trailing_zeros(ends) + 1
                ends &= ends - 1
                if stop - start <= 4:
                    value = _short_varint(source + at + start, stop - start)
                    seen |= value
                    value = unzigzag(value)
                    target[2 * filled] = value
                    target[2 * filled + 1] = value >> 63
                elif stop - start < 19 or (stop - start == 19 and source[at + stop - 1] < 4):
                    wide = _long_varint(source + at + start, stop - start)
                    seen |= cython.cast(uint64_t, wide)
                    seen_high |= cython.cast(uint64_t, wide >> 64)
                    cython.cast(cython.pointer[uint128], target)[filled] = (wide >> 1) ^ -(wide & 1)
                else:
                    start = -1 - at
                    break
                filled += 1
                start = stop
            at += start
    return at, filled, 64 + bit_width(seen_high) if seen_high else bit_width(seen)


def rescale_decimals(
    values: int64_t[::1], scales: cython.const[int16_t][::1], precision: int64_t, scale: int64_t
) -> int:
    """Give each value `scale`, rounding half up as Hive does. Returns one that overflows, or -1."""
    if values.shape[0] < 2 * scales.shape[0] or not 0 <= scale <= precision <= 38:
        raise ValueError("the scales or the type do not fit the values")
    numbers = cython.cast(cython.pointer[int128], cython.address(values[0]))
    limit: int128 = _TENS[precision]
    failed: int64_t = -1
    value: int128
    shift: int64_t
    i: int64_t
    with cython.nogil:
        for i in range(scales.shape[0]):
            value = numbers[i]
            shift = scale - scales[i]
            if shift < -38:
                value = 0
            elif shift < 0:
                value //= _TENS[-shift - 1]
                value = value // 10 + value % 10 // 5
            elif shift <= 18 and value == cython.cast(int64_t, value):
                value = cython.cast(int128, cython.cast(int64_t, value))
                value *= cython.cast(int64_t, _TENS[shift])
            elif mul_overflows128(value, _TENS[min(shift, 38)], cython.address(value)):
                value = limit
            if value >= limit or value <= -limit:
                failed = i
                break
            numbers[i] = value
    return failed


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


def decode_timestamps(seconds: int64_t[::1], nanos: int64_t[::1], base: int64_t) -> bool:
    """In place, to floored seconds since 1970 and plain nanoseconds; false if those are not."""
    valid: cython.bint = True
    second: int64_t
    nano: int64_t
    i: int64_t
    with cython.nogil:
        for i in range(min(seconds.shape[0], nanos.shape[0])):
            second = seconds[i] + base
            nano = nanos[i]
            if nano:
                valid &= -(1 << 30) < nano >> 3 < 1 << 30
                nano = (nano >> 3) * (
                    cython.cast(int64_t, _TENS[(nano & 7) + 1]) if nano & 7 else 1
                )
                valid &= -1_000_000_000 < nano < 1_000_000_000
                # Java cuts milliseconds toward zero. Arrow's writer makes the fraction negative.
                second -= nano < 0 or (second < 0 and nano > 999_999)
                nanos[i] = nano + 1_000_000_000 if nano < 0 else nano
            seconds[i] = second
    return valid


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

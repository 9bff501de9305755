"""ORC's decimals, to and from Arrow's 128-bit integers.

DATA      = for each value, its unscaled integer as a zigzag varint of up to 128 bits
SECONDARY = for each value, its scale, in integer RLE
"""

import cython
from cython.cimports.colstore.kernels.common.growing import reuse
from cython.cimports.colstore.kernels.common.machine import (
    Source,
    Target,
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
from cython.cimports.colstore.kernels.orc.decimals import DECIMAL_TEXT, LONGEST_VARINT
from cython.cimports.colstore.kernels.orc.in_stream import fail, fail_at, refill
from cython.cimports.colstore.kernels.orc.integer_decoder import read_integers, skip_repeats
from cython.cimports.colstore.kernels.orc.reading import Column, Numbers, Scratch, Stream
from cython.cimports.libc.stdint import (
    INT16_MAX,
    INT16_MIN,
    int8_t,
    int16_t,
    int64_t,
    uint8_t,
    uint16_t,
    uint64_t,
)

Decimals = cython.typedef(cython.pointer[int128])

MOST_DIGITS = cython.declare(cython.const[int64_t], 38)
MOST_INT64_DIGITS = cython.declare(cython.const[int64_t], 18)
# Of 32 varints of two bytes each. Like those of one byte, they can be decoded as a vector.
PAIR_STARTS = cython.declare(cython.const[uint64_t], 0x5555_5555_5555_5555)
TENS = cython.declare(int128[39])
TENS[0] = 1
for _power in range(1, MOST_DIGITS + 1):
    TENS[_power] = TENS[_power - 1] * 10


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _ends(data: Source) -> uint64_t:
    """A bit for each of 64 bytes, set where a varint ends."""
    ends: uint64_t = 0
    high_bits: uint64_t = 0x8080808080808080
    gather: uint64_t = 0x0002040810204081
    i: int64_t
    for i in range(8):
        ends |= ((~load64(data + 8 * i) & high_bits) * gather >> 56) << (8 * i)
    return ends


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put_short(data: Source, size: int64_t, out: Numbers) -> uint64_t:
    """Decode a varint of at most four bytes as two words, and return it in zigzag form."""
    word: uint64_t = load64(data) & (0x7F7F7F7F >> (32 - 8 * size))
    word -= (word & 0x7F007F00) >> 1
    word = (word & 0x3FFF) | word >> 16 << 14
    out[0], out[1] = unzigzag(word), -(word & 1)
    return word


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _long_varint(data: Source, size: int64_t) -> uint128:
    value: uint128 = 0
    i: int64_t
    for i in range(size - 1, -1, -1):
        value = value << 7 | (data[i] & 0x7F)
    return value


@cython.cfunc
@cython.nogil
def _decode_varints(
    stream: Stream, out: Numbers, count: int64_t, all_bits: cython.pointer[uint128]
) -> int64_t:
    """Decode and count the whole varints at hand, as pairs of words. `all_bits` gains their bits.

    Finding the ends of 64 bytes' worth first lets the CPU work on several values at once.
    """
    at: Source = stream.at
    end: Source = stream.end
    filled: int64_t = 0
    seen: uint64_t = 0
    i: int64_t
    while filled < count and at < end:
        ends: uint64_t = _ends(at)
        if end - at < 64:
            ends &= (cython.cast(uint64_t, 1) << (end - at)) - 1
        if ends == 0:
            if end - at >= LONGEST_VARINT:
                fail(stream, "has a decimal of over 128 bits")
            break
        if ~ends == 0 and count - filled >= 64:
            seen |= 0x7F
            for i in range(64):
                small: int8_t = (at[i] >> 1) ^ -(at[i] & 1)
                out[2 * (filled + i)] = small
                out[2 * (filled + i) + 1] = small >> 7
            at += 64
            filled += 64
            continue
        if ~ends == PAIR_STARTS and count - filled >= 32:
            seen |= 0x3FFF
            for i in range(32):
                word: uint16_t = at[2 * i] & 0x7F | at[2 * i + 1] << 7
                pair: int16_t = (word >> 1) ^ -(word & 1)
                out[2 * (filled + i)] = pair
                out[2 * (filled + i) + 1] = pair >> 15
            at += 64
            filled += 32
            continue
        start: int64_t = 0
        stop: int64_t
        # With no varint of over four bytes, and room for all, the loop needs no tests.
        inner: uint64_t = ~ends & ~ends >> 1
        if not inner & inner >> 2 and count - filled >= 64:
            while ends:
                stop = trailing_zeros(ends) + 1
                ends &= ends - 1
                seen |= _put_short(at + start, stop - start, out + 2 * filled)
                filled, start = filled + 1, stop
        while ends and filled < count:
            stop = trailing_zeros(ends) + 1
            ends &= ends - 1
            if stop - start <= 4:
                seen |= _put_short(at + start, stop - start, out + 2 * filled)
            elif (
                stop - start + (at[stop - 1] >= 4) <= LONGEST_VARINT
            ):  # The last byte has two bits.
                wide: uint128 = _long_varint(at + start, stop - start)
                all_bits[0] |= wide
                cython.cast(cython.pointer[uint128], out)[filled] = (wide >> 1) ^ -(wide & 1)
            else:
                fail(stream, "has a decimal of over 128 bits")
            filled += 1
            start = stop
        at += start
    stream.at = at
    all_bits[0] |= seen
    return filled


@cython.cfunc
@cython.nogil
def _rescale(column: Column, values: Decimals, scales: Numbers, count: int64_t) -> cython.int:
    """Give each value the column's scale, rounding half up as Hive does."""
    limit: int128 = TENS[column.field.precision]
    scale: int64_t = column.field.scale
    i: int64_t
    for i in range(count):
        value: int128 = values[i]
        shift: int64_t = scale - scales[i]
        if not INT16_MIN <= scales[i] <= INT16_MAX:
            fail(cython.address(column.secondary), "has a value too large")
        if shift < -MOST_DIGITS:
            value = 0
        elif shift < 0:
            value //= TENS[-shift - 1]
            value = value // 10 + value % 10 // 5
        elif shift <= MOST_INT64_DIGITS and value == cython.cast(int64_t, value):
            value = cython.cast(int128, cython.cast(int64_t, value))
            value *= cython.cast(int64_t, TENS[shift])
        elif mul_overflows128(value, TENS[min(shift, MOST_DIGITS)], cython.address(value)):
            value = limit
        if value >= limit or value <= -limit:
            how: cython.p_const_char = "has a value that does not fit a decimal of {} digits"
            fail_at(cython.address(column.data), how, column.field.precision)
        values[i] = value
    return 0


def read_decimals(
    column: Column, out: Decimals, count: int64_t, scratch: cython.pointer[Scratch]
) -> cython.int:
    data: Stream = cython.address(column.data)
    scales: Numbers = cython.cast(Numbers, reuse(cython.address(scratch.numbers), 8 * count))
    filled: int64_t = 0
    i: int64_t
    if column.field.decimal64_scale >= 0:  # The unreleased format 2.0 stores plain integers.
        read_integers(data, scales, count)
        for i in range(count):
            out[i], scales[i] = scales[i], column.field.decimal64_scale
        return _rescale(column, out, scales, count)
    all_bits: uint128 = 0
    while True:
        words: Numbers = cython.cast(Numbers, out + filled)
        filled += _decode_varints(data, words, count - filled, cython.address(all_bits))
        if filled == count:
            break
        refill(data)
    # Most writers give every value the type's scale, and then there is nothing to do.
    same: int64_t = 0
    if cython.cast(int128, all_bits >> 1) < TENS[column.field.precision] - 1:
        same = skip_repeats(cython.address(column.secondary), 2 * column.field.scale, count)
    read_integers(cython.address(column.secondary), scales, count - same)
    return _rescale(column, out + same, scales, count - same)


def has_digits(value: int128, precision: int64_t) -> cython.bint:
    """Whether it has at most so many."""
    return -TENS[precision] < value < TENS[precision]


def encode_decimals(values: Source, count: int64_t, out: Target) -> Target:
    """`out` is padded, and needs LONGEST_VARINT bytes a value. Returns where they end."""
    i: int64_t
    for i in range(count):
        low: int64_t = load64(values + 16 * i)
        high: int64_t = load64(values + 16 * i + 8)
        word: uint64_t = zigzag(low)
        if (word >> 28) | (high ^ (low >> 63)) == 0:  # Four bytes at most, made with no branch.
            size: uint64_t = (bit_width(word | 1) * 37 + 222) >> 8  # Sevenths, rounded up.
            word = (word & 0x3FFF) | word >> 14 << 16
            word += word & 0x3F803F80
            store64(out, word | 0x808080 >> (32 - 8 * size))
            out += size
            continue
        wide: uint128 = cython.cast(cython.pointer[uint128], values)[i] << 1
        if high < 0:
            wide = ~wide
        while wide >= 0x80:
            out[0] = cython.cast(uint8_t, wide | 0x80)
            out += 1
            wide >>= 7
        out[0] = cython.cast(uint8_t, wide)
        out += 1
    return out


def spell_decimal(value: int128, scale: int64_t, text: Target) -> int64_t:
    """Write it with no trailing zeros at the end of DECIMAL_TEXT bytes. Returns where it starts."""
    rest: uint128 = -value if value < 0 else value
    at: int64_t = DECIMAL_TEXT
    place: int64_t = 0
    while rest or place <= scale:
        if place == scale and at < DECIMAL_TEXT:
            at -= 1
            text[at] = ord(".")
        digit: uint8_t = cython.cast(uint8_t, rest % 10)
        if digit or at < DECIMAL_TEXT or place >= scale:
            at -= 1
            text[at] = ord("0") + digit
        rest //= 10
        place += 1
    if value < 0:
        at -= 1
        text[at] = ord("-")
    return at

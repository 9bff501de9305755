"""Formats booleans, integers, decimals, dates and timestamps as Hive does.

Each kernel takes the bytes of `len(offsets) - 1` values, and fills `out` and `offsets` as those of
a string array. `out` needs 32 bytes for each value, and 48 for a decimal.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import int128, load32, load64, store64, uint128
from cython.cimports.colstore.kernels.text.characters import MINUS, POINT, SPACE, ZERO
from cython.cimports.colstore.kernels.text.digits import put_number, put_short, spread_digits
from cython.cimports.libc.stdint import int8_t, int16_t, int32_t, int64_t, uint8_t, uint64_t
from cython.cimports.libc.string import memcpy, memset


def format_booleans(
    values: cython.const[uint8_t][::1], out: uint8_t[::1], offsets: int32_t[::1]
) -> None:
    """From a byte for each."""
    words: cython.p_const_char = b"falsetrue "
    first = cython.address(out[0])
    i: int64_t
    with cython.nogil:
        offsets[0] = 0
        for i in range(offsets.shape[0] - 1):
            memcpy(first + offsets[i], words + 5 * (values[i] != 0), 5)
            offsets[i + 1] = offsets[i] + 5 - (values[i] != 0)


def format_integers(
    values: cython.const[uint8_t][::1], width: cython.int, out: uint8_t[::1], offsets: int32_t[::1]
) -> None:
    """From signed integers of `width` bytes."""
    source = cython.address(values[0])
    first = cython.address(out[0])
    end: cython.p_uchar = first
    value: int64_t
    i: int64_t
    with cython.nogil:
        offsets[0] = 0
        for i in range(offsets.shape[0] - 1):
            if width == 8:
                value = load64(source + 8 * i)
            elif width == 4:
                value = cython.cast(int32_t, load32(source + 4 * i))
            elif width == 2:
                value = cython.cast(int16_t, source[2 * i] | source[2 * i + 1] << 8)
            else:
                value = cython.cast(int8_t, source[i])
            end[0] = MINUS
            end = put_number(end + (value < 0), -value if value < 0 else value)
            offsets[i + 1] = end - first


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _put_wide(out: cython.p_uchar, value: uint128) -> cython.p_uchar:
    if value >> 64 == 0:
        return put_number(out, cython.cast(uint64_t, value))
    high: uint128 = value // 100000000
    return put_short(_put_wide(out, high), cython.cast(uint64_t, value - high * 100000000), 8)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _put_any_decimal(out: cython.p_uchar, magnitude: uint128, scale: cython.int) -> cython.p_uchar:
    spelled = cython.declare(uint8_t[96])
    digits = cython.address(spelled[40])
    memset(spelled, ZERO, 40)
    end = _put_wide(digits, magnitude)
    whole: int64_t = max(end - digits - scale, 1)
    memcpy(out, end - scale - whole, whole)
    out[whole] = POINT
    memcpy(out + whole + 1, end - scale, scale)
    return out + whole + scale + (scale > 0)


def format_decimals(
    values: cython.const[uint8_t][::1], scale: cython.int, out: uint8_t[::1], offsets: int32_t[::1]
) -> None:
    """From 128-bit decimals, padded to a scale of 0 to 38."""
    source = cython.cast(cython.pointer[cython.const[int128]], cython.address(values[0]))
    first = cython.address(out[0])
    end: cython.p_uchar = first
    unit: uint64_t = 1
    magnitude: uint128
    small: uint64_t
    i: int64_t
    for _ in range(min(scale, 8)):
        unit *= 10
    with cython.nogil:
        offsets[0] = 0
        for i in range(offsets.shape[0] - 1):
            end[0] = MINUS
            end += source[i] < 0
            magnitude = -source[i] if source[i] < 0 else source[i]
            if magnitude >> 64 == 0 and 0 < scale <= 8:
                small = cython.cast(uint64_t, magnitude)
                end = put_number(end, small // unit)
                end[0] = POINT
                end = put_short(end + 1, small % unit, scale)
            else:
                end = _put_any_decimal(end, magnitude, scale)
            offsets[i + 1] = end - first


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put_date(out: cython.p_uchar, days: int64_t) -> cython.p_uchar:
    """Write nothing for a day outside the years 1 to 9999."""
    if days < -719162 or days > 2932896:
        return out
    # Years are counted from March, so that a leap day is the last of its year.
    quarters: cython.uint = 4 * (days + 719468) + 3
    century: cython.uint = quarters // 146097
    in_century: cython.uint = quarters % 146097 | 3
    in_year: cython.uint = in_century % 1461 // 4
    from_march: cython.uint = (5 * in_year + 2) // 153
    day: cython.uint = in_year - (153 * from_march + 2) // 5 + 1
    month: cython.uint = from_march + 3 if from_march < 10 else from_march - 9
    year: cython.uint = 100 * century + in_century // 1461 + (from_march >= 10)
    word: uint64_t = spread_digits(year * 10000 + month * 100 + day)
    layout: cython.p_const_char = b"0000-00-"
    store64(out, load64(layout) | word << 32 >> 32 | (word >> 32 & 0xFFFF) << 40)
    store64(out + 8, word >> 48 | 0x3030)
    return out + 10


def format_dates(
    values: cython.const[uint8_t][::1], out: uint8_t[::1], offsets: int32_t[::1]
) -> None:
    """From 32-bit days. One outside the years 1 to 9999 is left empty."""
    source = cython.address(values[0])
    first = cython.address(out[0])
    end: cython.p_uchar = first
    i: int64_t
    with cython.nogil:
        offsets[0] = 0
        for i in range(offsets.shape[0] - 1):
            end = _put_date(end, cython.cast(int32_t, load32(source + 4 * i)))
            offsets[i + 1] = end - first


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put_timestamp(
    out: cython.p_uchar, value: int64_t, unit: int64_t, padding: cython.int
) -> cython.p_uchar:
    borrow: int64_t = value % unit < 0
    seconds: int64_t = value // unit - borrow
    nanos: uint64_t = (value % unit + borrow * unit) * (1000000000 // unit)
    borrow = seconds % 86400 < 0
    if _put_date(out, seconds // 86400 - borrow) == out:
        return out
    clock: cython.uint = seconds % 86400 + borrow * 86400
    word: uint64_t = spread_digits(clock // 3600 * 1000000 + clock // 60 % 60 * 1000 + clock % 60)
    layout: cython.p_const_char = b"00:00:00"
    out[10] = SPACE
    store64(out + 11, load64(layout) | word)
    if nanos == 0 and padding == 0:
        return out + 19
    out[19] = POINT
    out[20] = ZERO + nanos // 100000000
    out = put_short(out + 21, nanos % 100000000, 8)
    if padding:
        return out - 9 + padding
    out -= 1
    while out[0] == ZERO:
        out -= 1
    return out + 1


def format_timestamps(
    values: cython.const[uint8_t][::1],
    digits: cython.int,
    out: uint8_t[::1],
    offsets: int32_t[::1],
    padded: cython.bint = False,
) -> None:
    """From 64-bit counts of the unit that has `digits` (0 to 9) digits of fraction.

    One outside the years 1 to 9999 is left empty. Only `padded` keeps a fraction's last zeros.
    """
    source = cython.address(values[0])
    first = cython.address(out[0])
    end: cython.p_uchar = first
    unit: int64_t = 1
    i: int64_t
    for _ in range(digits):
        unit *= 10
    with cython.nogil:
        offsets[0] = 0
        for i in range(offsets.shape[0] - 1):
            end = _put_timestamp(end, load64(source + 8 * i), unit, digits * padded)
            offsets[i + 1] = end - first

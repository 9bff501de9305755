"""Formats booleans, integers, decimals, dates and timestamps as Hive does."""

import cython
from cython.cimports.colstore.kernels.common.machine import int128, load32, load64, store64, uint128
from cython.cimports.colstore.kernels.text.characters import MINUS, POINT, SPACE, ZERO
from cython.cimports.colstore.kernels.text.digits import (
    DATE,
    DECIMAL,
    INTEGER,
    TIMESTAMP,
    put_number,
    put_short,
    spread_digits,
)
from cython.cimports.libc.stdint import int8_t, int16_t, int32_t, int64_t, uint8_t, uint64_t
from cython.cimports.libc.string import memcpy, memset


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put_integer(
    out: cython.p_uchar, source: cython.p_const_uchar, width: cython.int
) -> cython.p_uchar:
    value: int64_t
    if width == 8:
        value = load64(source)
    elif width == 4:
        value = cython.cast(int32_t, load32(source))
    elif width == 2:
        value = cython.cast(int16_t, source[0] | source[1] << 8)
    else:
        value = cython.cast(int8_t, source[0])
    out[0] = MINUS
    return put_number(out + (value < 0), -value if value < 0 else value)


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


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put_decimal(
    out: cython.p_uchar, value: int128, scale: cython.int, unit: uint64_t
) -> cython.p_uchar:
    """Padded to a scale of 0 to 38. `unit` is ten to that power, for a scale of up to 8."""
    magnitude: uint128 = -value if value < 0 else value
    out[0] = MINUS
    out += value < 0
    if magnitude >> 64 or not 0 < scale <= 8:
        return _put_any_decimal(out, magnitude, scale)
    small: uint64_t = cython.cast(uint64_t, magnitude)
    out = put_number(out, small // unit)
    out[0] = POINT
    return put_short(out + 1, small % unit, scale)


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


def format_values(
    values: cython.const[uint8_t][::1],
    kind: str,
    size: cython.int,
    scale: cython.int,
    out: uint8_t[::1],
    offsets: int32_t[::1],
    padded: cython.bint = False,
) -> None:
    """Fill `out` and `offsets` as those of a string array, from the bytes of its values.

    `kind`, `size` and `scale` are as for `parse.parse_columns`. `out` needs 32 bytes for each
    value, and 48 for a decimal. A day outside the years 1 to 9999 is left empty. Only `padded`
    keeps the last zeros of a timestamp's fraction.
    """
    number: cython.int = ("boolean", "integer", "decimal", "date", "timestamp").index(kind)
    words: cython.p_const_char = b"falsetrue "
    source = cython.address(values[0])
    decimals = cython.cast(cython.pointer[cython.const[int128]], source)
    first = cython.address(out[0])
    end: cython.p_uchar = first
    unit: int64_t = 1
    i: int64_t
    for _ in range(min(scale, 9)):
        unit *= 10
    with cython.nogil:
        offsets[0] = 0
        for i in range(offsets.shape[0] - 1):
            if number == INTEGER:
                end = _put_integer(end, source + size * i, size)
            elif number == DECIMAL:
                end = _put_decimal(end, decimals[i], scale, unit)
            elif number == DATE:
                end = _put_date(end, cython.cast(int32_t, load32(source + 4 * i)))
            elif number == TIMESTAMP:
                end = _put_timestamp(end, load64(source + 8 * i), unit, scale * padded)
            else:
                memcpy(end, words + 5 * (source[i] != 0), 5)
                end += 5 - (source[i] != 0)
            offsets[i + 1] = end - first

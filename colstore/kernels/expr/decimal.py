"""Arithmetic on unscaled 128-bit decimals, with 64-bit paths for the values that fit.

Operands are the bytes of Arrow's decimal128 values; one of a single value is repeated.
`constants` holds further 128-bit integers in the same way. The slots of NULLs are computed like
any others, so the caller decides whether a reported overflow matters.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import (
    add_overflows128,
    int128,
    load64,
    mul_overflows128,
    pack_flags,
    uint128,
)
from cython.cimports.libc.stdint import int64_t, uint8_t, uint64_t

Values = cython.typedef(cython.pointer[cython.const[int128]])

HALF_UP = cython.declare(cython.int, 0)
HALF_EVEN = cython.declare(cython.int, 1)
FLOOR = cython.declare(cython.int, 2)
CEILING = cython.declare(cython.int, 3)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_wide(value: int128) -> cython.bint:
    return value != cython.cast(int64_t, value)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _narrow_product(a: int128, b: int128) -> int128:
    return cython.cast(int128, cython.cast(int64_t, a)) * cython.cast(int64_t, b)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _scaled(value: int128, factor: int128, out: cython.pointer[int128]) -> cython.bint:
    """Whether the product overflows. The least integer counts, as it has no opposite."""
    if _is_wide(value) or _is_wide(factor):
        return mul_overflows128(value, factor, out) or (out[0] != 0 and out[0] == -out[0])
    out[0] = _narrow_product(value, factor)
    return False


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _quotient(value: int128, divisor: int128, mode: cython.int) -> int128:
    """`value` over a positive divisor. Any mode but the four named ones cuts toward zero."""
    whole: int128
    if _is_wide(value) or _is_wide(divisor):
        whole = value // divisor
    else:
        whole = cython.cast(int64_t, value) // cython.cast(int64_t, divisor)
    rest: int128 = value - whole * divisor
    size: int128 = -rest if rest < 0 else rest
    away: cython.bint = False
    if mode == HALF_UP:
        away = size >= divisor - size
    elif mode == HALF_EVEN:
        away = size > divisor - size or (size == divisor - size and whole & 1 != 0)
    elif mode == FLOOR:
        away = rest < 0
    elif mode == CEILING:
        away = rest > 0
    if away:
        whole += -1 if value < 0 else 1
    return whole


def add(
    left: cython.const[uint8_t][::1],
    right: cython.const[uint8_t][::1],
    constants: cython.const[uint8_t][::1],
    out: uint8_t[::1],
) -> bool:
    """left * constants[0] + right * constants[1]. False if any size reaches constants[2]."""
    a = cython.cast(Values, cython.address(left[0]))
    b = cython.cast(Values, cython.address(right[0]))
    k = cython.cast(Values, cython.address(constants[0]))
    result = cython.cast(cython.pointer[int128], cython.address(out[0]))
    a_step: int64_t = left.shape[0] > 16
    b_step: int64_t = right.shape[0] > 16
    a_factor: int128 = k[0]
    b_factor: int128 = k[1]
    wide: cython.bint = _is_wide(a_factor) or _is_wide(b_factor)
    failed: cython.bint = False
    x: int128 = 0
    y: int128 = 0
    i: int64_t
    with cython.nogil:
        if a_factor == 1 and (b_factor == 1 or b_factor == -1):
            for i in range(out.shape[0] >> 4):
                x = a[i * a_step]
                y = b[i * b_step]
                wide |= _is_wide(x) | _is_wide(y)
                result[i] = x + y if b_factor == 1 else x - y
        else:
            for i in range(out.shape[0] >> 4):
                x = a[i * a_step]
                y = b[i * b_step]
                wide |= _is_wide(x) | _is_wide(y)
                result[i] = _narrow_product(x, a_factor) + _narrow_product(y, b_factor)
        if wide:
            for i in range(out.shape[0] >> 4):
                failed |= _scaled(a[i * a_step], a_factor, cython.address(x))
                failed |= _scaled(b[i * b_step], b_factor, cython.address(y))
                failed |= add_overflows128(x, y, result + i)
                failed |= result[i] >= k[2] or result[i] <= -k[2]
    return not failed


def multiply(
    left: cython.const[uint8_t][::1],
    right: cython.const[uint8_t][::1],
    constants: cython.const[uint8_t][::1],
    out: uint8_t[::1],
) -> bool:
    """left * right. False if any size reaches constants[2]."""
    a = cython.cast(Values, cython.address(left[0]))
    b = cython.cast(Values, cython.address(right[0]))
    limit: int128 = cython.cast(Values, cython.address(constants[0]))[2]
    result = cython.cast(cython.pointer[int128], cython.address(out[0]))
    a_step: int64_t = left.shape[0] > 16
    b_step: int64_t = right.shape[0] > 16
    wide: cython.bint = False
    failed: cython.bint = False
    x: int128
    y: int128
    i: int64_t
    with cython.nogil:
        for i in range(out.shape[0] >> 4):
            x = a[i * a_step]
            y = b[i * b_step]
            wide |= _is_wide(x) | _is_wide(y)
            result[i] = _narrow_product(x, y)
        if wide:
            for i in range(out.shape[0] >> 4):
                failed |= _scaled(a[i * a_step], b[i * b_step], result + i)
                failed |= result[i] >= limit or result[i] <= -limit
    return not failed


def divide(
    left: cython.const[uint8_t][::1],
    right: cython.const[uint8_t][::1],
    constants: cython.const[uint8_t][::1],
    out: uint8_t[::1],
    remainder: cython.bint,
) -> bool:
    """left * constants[0] over right * constants[1], rounded half up; or what remains of that.

    A zero divisor gives zero. False if any size reaches constants[2].
    """
    a = cython.cast(Values, cython.address(left[0]))
    b = cython.cast(Values, cython.address(right[0]))
    k = cython.cast(Values, cython.address(constants[0]))
    result = cython.cast(cython.pointer[int128], cython.address(out[0]))
    a_step: int64_t = left.shape[0] > 16
    b_step: int64_t = right.shape[0] > 16
    failed: cython.bint = False
    x: int128 = 0
    y: int128 = 0
    size: int128
    i: int64_t
    with cython.nogil:
        for i in range(out.shape[0] >> 4):
            failed = _scaled(a[i * a_step], k[0], cython.address(x))
            failed |= _scaled(b[i * b_step], k[1], cython.address(y))
            if failed:
                break
            size = -y if y < 0 else y
            if y == 0:
                result[i] = 0
            elif remainder:
                result[i] = x - _quotient(x, size, -1) * size
            else:
                result[i] = _quotient(-x if y < 0 else x, size, HALF_UP)
            if result[i] >= k[2] or result[i] <= -k[2]:
                failed = True
                break
    return not failed


def rescale(
    values: cython.const[uint8_t][::1],
    constants: cython.const[uint8_t][::1],
    mode: cython.int,
    out: uint8_t[::1],
    fits: uint8_t[::1],
) -> bool:
    """Divide by constants[0], rounding by `mode`, then multiply by constants[1].

    `fits` tells which results are smaller than constants[2]; the others are zero. True if all are.
    """
    a = cython.cast(Values, cython.address(values[0]))
    k = cython.cast(Values, cython.address(constants[0]))
    result = cython.cast(cython.pointer[int128], cython.address(out[0]))
    divisor: int128 = k[0]
    factor: int128 = k[1]
    limit: int128 = k[2]
    failed: cython.bint = False
    bad: cython.bint
    x: int128
    i: int64_t
    with cython.nogil:
        for i in range(fits.shape[0]):
            x = a[i] if divisor == 1 else _quotient(a[i], divisor, mode)
            bad = _scaled(x, factor, cython.address(x)) or x >= limit or x <= -limit
            result[i] = 0 if bad else x
            fits[i] = not bad
            failed |= bad
    return not failed


def between(
    values: cython.const[uint8_t][::1], constants: cython.const[uint8_t][::1], bits: uint8_t[::1]
) -> None:
    """Set a bit for each value from constants[0] to constants[1], which is not less."""
    a = cython.cast(Values, cython.address(values[0]))
    k = cython.cast(Values, cython.address(constants[0]))
    out = cython.address(bits[0])
    count: int64_t = values.shape[0] >> 4
    low: int128 = k[0]
    span: uint128 = k[1] - k[0]
    byte: cython.int
    i: int64_t
    j: int64_t
    with cython.nogil:
        for i in range(count >> 3):
            byte = 0
            for j in range(8):
                byte |= (cython.cast(uint128, a[8 * i + j] - low) <= span) << j
            out[i] = byte
        if count & 7:
            byte = 0
            for j in range(count & 7):
                byte |= (cython.cast(uint128, a[(count & ~7) + j] - low) <= span) << j
            out[count >> 3] = byte


def between_narrow(
    values: cython.const[int64_t][::1], low: int64_t, high: int64_t, bits: uint8_t[::1]
) -> None:
    """`between`, for values of at most 18 digits, given as pairs of words. It vectorises."""
    words = cython.address(values[0])
    out = cython.address(bits[0])
    count: int64_t = values.shape[0] >> 1
    span: uint64_t = high - low
    inside = cython.declare(uint8_t[256])
    start: int64_t
    size: int64_t
    block: int64_t
    j: int64_t
    with cython.nogil:
        for block in range((count + 255) >> 8):
            start = block << 8
            size = min(256, count - start)
            for j in range(size):
                inside[j] = cython.cast(uint64_t, words[2 * (start + j)] - low) <= span
            for j in range(size, 256):
                inside[j] = 0
            for j in range((size + 7) >> 3):
                out[(start >> 3) + j] = pack_flags(load64(inside + 8 * j))


def compare(
    left: cython.const[uint8_t][::1],
    right: cython.const[uint8_t][::1],
    equal: cython.bint,
    bits: uint8_t[::1],
) -> None:
    """Set a bit where the left value is less than the right, or else where it is `equal`."""
    a = cython.cast(Values, cython.address(left[0]))
    b = cython.cast(Values, cython.address(right[0]))
    out = cython.address(bits[0])
    count: int64_t = left.shape[0] >> 4
    byte: cython.int
    i: int64_t
    j: int64_t
    with cython.nogil:
        for i in range((count + 7) >> 3):
            byte = 0
            for j in range(8 * i, min(8 * i + 8, count)):
                byte |= (a[j] == b[j] if equal else a[j] < b[j]) << (j & 7)
            out[i] = byte


def to_doubles(
    values: cython.const[uint8_t][::1], divisor: cython.double, out: cython.double[::1]
) -> bool:
    """Each value over `divisor`. False if a value has more bits than a double holds exactly."""
    a = cython.cast(Values, cython.address(values[0]))
    result = cython.address(out[0])
    most: int64_t = cython.cast(int64_t, 1) << 53
    inexact: cython.bint = False
    i: int64_t
    with cython.nogil:
        for i in range(out.shape[0]):
            inexact |= cython.cast(uint128, a[i] + most) > cython.cast(uint128, 2 * most)
            result[i] = cython.cast(cython.double, cython.cast(int64_t, a[i])) / divisor
    return not inexact

"""Decimals between Arrow's little-endian words and Parquet's integers and big-endian bytes."""

import cython
from cython.cimports.colstore.kernels.common.machine import (
    int128,
    load32,
    load64,
    store32,
    store64,
    swap64,
    uint128,
)
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint64_t


def widen(
    values: cython.const[uint8_t][::1], width: int64_t, most: int64_t, out: uint8_t[::1]
) -> bool:
    """Integers of 4 or 8 bytes as 16. False if any is further from zero than `most`."""
    data = cython.address(values[0])
    to = cython.address(out[0])
    count: int64_t = min(values.shape[0] // width, out.shape[0] // 16)
    outside: uint64_t = 0
    value: int64_t
    i: int64_t
    with cython.nogil:
        for i in range(count):
            if width == 8:
                value = load64(data + 8 * i)
            else:
                value = cython.cast(int32_t, load32(data + 4 * i))
            outside |= cython.cast(uint64_t, value + most) > 2 * cython.cast(uint64_t, most)
            store64(to + 16 * i, value)
            store64(to + 16 * i + 8, value >> 63)
    return outside == 0


def narrow(
    values: cython.const[uint8_t][::1], width: int64_t, most: int64_t, out: uint8_t[::1]
) -> bool:
    """Undo `widen`, with the same check."""
    data = cython.address(values[0])
    to = cython.address(out[0])
    count: int64_t = min(values.shape[0] // 16, out.shape[0] // width)
    outside: uint64_t = 0
    i: int64_t
    with cython.nogil:
        for i in range(count):
            value: int64_t = load64(data + 16 * i)
            outside |= load64(data + 16 * i + 8) ^ cython.cast(uint64_t, value >> 63)
            outside |= cython.cast(uint64_t, value + most) > 2 * cython.cast(uint64_t, most)
            if width == 8:
                store64(to + 8 * i, value)
            else:
                store32(to + 4 * i, value)
    return outside == 0


def from_big_endian(
    values: cython.const[uint8_t][::1], width: int64_t, precision: cython.int, out: uint8_t[::1]
) -> bool:
    """Padded values of 1 to 16 bytes as 16. False if any has more than `precision` digits."""
    data = cython.address(values[0])
    to = cython.address(out[0])
    count: int64_t = min(values.shape[0] // width, out.shape[0] // 16)
    bound: int128 = 1
    outside: cython.bint = False
    high: int64_t
    i: int64_t
    for _ in range(precision):
        bound *= 10
    with cython.nogil:
        if width <= 8 and precision <= 18:
            most: uint64_t = cython.cast(uint64_t, bound - 1)
            for i in range(count):
                high = cython.cast(int64_t, swap64(load64(data + i * width))) >> (64 - 8 * width)
                outside |= high + most > 2 * most
                store64(to + 16 * i, high)
                store64(to + 16 * i + 8, high >> 63)
        else:
            for i in range(count):
                high = swap64(load64(data + i * width))
                value: int128 = cython.cast(uint128, high) << 64
                value = (value | swap64(load64(data + i * width + 8))) >> (128 - 8 * width)
                outside |= (value >= bound) | (value <= -bound)
                store64(to + 16 * i, cython.cast(uint64_t, value))
                store64(to + 16 * i + 8, cython.cast(uint64_t, value >> 64))
    return not outside


def align(
    data: cython.const[uint8_t][::1],
    offsets: cython.const[int32_t][::1],
    width: int64_t,
    out: uint8_t[::1],
) -> bool:
    """Big-endian values of any length as `width` little-endian bytes. False if one is too large."""
    fits: cython.bint = True
    i: int64_t
    j: int64_t
    with cython.nogil:
        for i in range(min(offsets.shape[0] - 1, out.shape[0] // width)):
            length: int64_t = offsets[i + 1] - offsets[i]
            last: int64_t = offsets[i + 1] - 1
            kept: int64_t = min(length, width)
            sign: uint8_t = 255 if kept and data[last - kept + 1] > 127 else 0
            for j in range(width):
                out[i * width + j] = data[last - j] if j < length else sign
            for j in range(width, length):
                fits &= data[last - j] == sign
    return fits

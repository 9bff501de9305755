"""Physical values as the Arrow values that their annotation makes them, checked against its range.

A decimal is an INT32, an INT64, or a big-endian two's complement number in a byte array. Arrow's
is little-endian, in 16 or 32 bytes.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import (
    Source,
    Target,
    load32,
    load64,
    store32,
    store64,
    swap64,
    uint128,
)
from cython.cimports.colstore.kernels.parquet.plan import Conversion
from cython.cimports.colstore.kernels.parquet.reading import Field
from cython.cimports.libc.stdint import INT64_MAX, int32_t, int64_t, uint8_t, uint64_t
from cython.cimports.libc.string import memcpy

from colstore.errors import CorruptFileError

Leaf = cython.typedef(cython.pointer[cython.const[Field]])
Offsets = cython.typedef(cython.pointer[cython.const[int32_t]])


@cython.cfunc
@cython.nogil
def _require_range(fits: cython.bint) -> cython.int:
    if not fits:
        raise CorruptFileError("a value is outside the range of its type; declare a wider one")
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _resize_integers(
    leaf: Leaf, stored: Source, width: int64_t, count: int64_t, out: Target, out_width: int64_t
) -> cython.bint:
    """Inlined for each pair of widths. False if a value is out of range."""
    least: int64_t = leaf.least
    span: uint64_t = leaf.most[0] - least
    outside: uint64_t = 0
    value: int64_t
    i: int64_t
    for i in range(count):
        if width == 8:
            value = load64(stored + 8 * i)
        else:
            value = cython.cast(int32_t, load32(stored + 4 * i))
        outside |= cython.cast(uint64_t, value - least) > span
        memcpy(out + out_width * i, cython.address(value), min(out_width, 8))
        if out_width == 16:
            store64(out + 16 * i + 8, value >> 63)
    return not outside


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _widen_unsigned(leaf: Leaf, stored: Source, count: int64_t, out: Target) -> cython.bint:
    """Unsigned values of 8 or 16 bits as uint32. Those from `least` to -1 were sign-extended."""
    least: int64_t = leaf.least
    i: int64_t
    for i in range(count):
        value: int32_t = load32(stored + 4 * i)
        store32(out + 4 * i, value - 2 * least if least <= value < 0 else value)
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _from_integers(leaf: Leaf, stored: Source, count: int64_t, out: Target) -> cython.bint:
    if leaf.width == 8 and leaf.arrow_width == 16:
        return _resize_integers(leaf, stored, 8, count, out, 16)
    if leaf.width == 8:
        return _resize_integers(leaf, stored, 8, count, out, 8)
    if leaf.arrow_width == 16:
        return _resize_integers(leaf, stored, 4, count, out, 16)
    if leaf.arrow_width == 4 and leaf.least < 0:
        return _widen_unsigned(leaf, stored, count, out)
    if leaf.arrow_width == 4:
        return _resize_integers(leaf, stored, 4, count, out, 4)
    if leaf.arrow_width == 2:
        return _resize_integers(leaf, stored, 4, count, out, 2)
    return _resize_integers(leaf, stored, 4, count, out, 1)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _has_digits_for(leaf: Leaf, value: Source) -> cython.bint:
    """Whether an Arrow decimal is no further from zero than `leaf.most`."""
    sign: uint64_t = cython.cast(int64_t, load64(value + leaf.arrow_width - 8)) >> 63
    word: int64_t
    # Inverting a negative number gives one less than its magnitude.
    for word in range((leaf.arrow_width >> 3) - 1, -1, -1):
        found: uint64_t = load64(value + 8 * word) ^ sign
        if found != leaf.most[word]:
            return found < leaf.most[word]
    return not sign


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _from_any_length(leaf: Leaf, value: Source, length: int64_t, out: Target) -> cython.bint:
    kept: int64_t = min(length, leaf.arrow_width)
    sign: uint8_t = 255 if kept and value[length - kept] > 127 else 0
    i: int64_t
    for i in range(leaf.arrow_width):
        out[i] = value[length - 1 - i] if i < kept else sign
    for i in range(length - kept):
        if value[i] != sign:
            return False
    return _has_digits_for(leaf, out)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _from_big_endian(leaf: Leaf, stored: Source, count: int64_t, out: Target) -> cython.bint:
    """Padded values of one width. Most fit one word, and nearly all fit two."""
    width: int64_t = leaf.width
    most: uint128 = cython.cast(uint128, leaf.most[1]) << 64 | leaf.most[0]
    outside: cython.bint = False
    high: int64_t
    i: int64_t
    if width > 16 or leaf.arrow_width > 16:
        for i in range(count):
            outside |= not _from_any_length(
                leaf, stored + i * width, width, out + i * leaf.arrow_width
            )
    elif width <= 8:
        bound: uint64_t = min(most, cython.cast(uint128, INT64_MAX) + 1)
        for i in range(count):
            high = cython.cast(int64_t, swap64(load64(stored + i * width))) >> (64 - 8 * width)
            outside |= cython.cast(uint64_t, -high if high < 0 else high) > bound
            store64(out + 16 * i, high)
            store64(out + 16 * i + 8, high >> 63)
    else:
        for i in range(count):
            high = cython.cast(int64_t, swap64(load64(stored + i * width))) >> (128 - 8 * width)
            low: uint64_t = swap64(load64(stored + i * width + width - 8))
            outside |= (cython.cast(uint128, high) << 64 | low) + most > 2 * most
            store64(out + 16 * i, low)
            store64(out + 16 * i + 8, high)
    return not outside


def convert(leaf: Leaf, stored: Source, count: int64_t, out: Target) -> cython.int:
    """Fill `out` from padded values of fixed width. Those that need no change may be there."""
    if leaf.conversion == Conversion.INTEGER:
        return _require_range(_from_integers(leaf, stored, count, out))
    if leaf.conversion == Conversion.BIG_ENDIAN:
        return _require_range(_from_big_endian(leaf, stored, count, out))
    if count and stored != out:
        memcpy(out, stored, count * leaf.arrow_width)
    return 0


def convert_strings(
    leaf: Leaf, text: Source, offsets: Offsets, count: int64_t, out: Target
) -> cython.int:
    """Fill `out` from what was encoded as strings: decimals, or a FIXED_LEN_BYTE_ARRAY's values."""
    i: int64_t
    for i in range(count):
        length: int64_t = offsets[i + 1] - offsets[i]
        if not leaf.width:
            value: Target = out + i * leaf.arrow_width
            _require_range(_from_any_length(leaf, text + offsets[i], length, value))
        elif length != leaf.width:
            raise CorruptFileError("a value is not as long as its type says")
    return convert(leaf, text, count, out) if leaf.width else 0

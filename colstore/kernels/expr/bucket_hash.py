"""Hive's hash codes: Java's `31 * h + x` folds, and its variant of 32-bit Murmur3.

Value i is data[offsets[i]:offsets[i + 1]]. The caller gives offsets that ascend within the data.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import int128, load32, uint128
from cython.cimports.libc.stdint import int8_t, int32_t, int64_t, uint8_t, uint32_t
from cython.cimports.libc.string import memcpy

Folded = cython.fused_type(int8_t, int32_t)
_SEED = cython.declare(uint32_t, 104729)
_C1 = cython.declare(uint32_t, 0xCC9E2D51)
_C2 = cython.declare(uint32_t, 0x1B873593)
_ADDED = cython.declare(uint32_t, 0xE6546B64)
_MIX1 = cython.declare(uint32_t, 0x85EBCA6B)
_MIX2 = cython.declare(uint32_t, 0xC2B2AE35)


def fold(
    data: cython.const[Folded][::1],
    offsets: cython.const[int32_t][::1],
    start: uint32_t,
    out: uint32_t[::1],
) -> None:
    """Fold each value's signed bytes, or each list's hashes, from `start`."""
    i: int64_t
    at: int64_t
    code: uint32_t
    with cython.nogil:
        for i in range(out.shape[0]):
            code = start
            for at in range(offsets[i], offsets[i + 1]):
                code = 31 * code + cython.cast(uint32_t, data[at])
            out[i] = code


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _scramble(word: uint32_t) -> uint32_t:
    word *= _C1
    word = word << 15 | word >> 17
    return word * _C2


def murmur3(
    data: cython.const[int8_t][::1], offsets: cython.const[int32_t][::1], out: uint32_t[::1]
) -> None:
    """Unlike the standard one, it sign-extends the last one to three bytes."""
    i: int64_t
    at: int64_t
    stop: int64_t
    shift: int64_t
    code: uint32_t
    tail: uint32_t
    with cython.nogil:
        for i in range(out.shape[0]):
            at, stop, code, tail = offsets[i], offsets[i + 1], _SEED, 0
            while at + 4 <= stop:
                code ^= _scramble(load32(cython.address(data[at])))
                code = (code << 13 | code >> 19) * 5 + _ADDED
                at += 4
            for shift in range(stop - at):
                tail ^= cython.cast(uint32_t, data[at + shift]) << (8 * shift)
            code ^= _scramble(tail) ^ cython.cast(uint32_t, stop - offsets[i])
            code = (code ^ code >> 16) * _MIX1
            code = (code ^ code >> 13) * _MIX2
            out[i] = code ^ code >> 16


def decimals(data: cython.const[uint8_t][::1], scale: int32_t, out: uint32_t[::1]) -> None:
    """BigDecimal's hash of each 128-bit value, once the zeros that end its fraction are dropped."""
    i: int64_t
    word: int64_t
    digits: int32_t
    value: int128 = 0
    magnitude: uint128
    code: uint32_t
    with cython.nogil:
        for i in range(out.shape[0]):
            memcpy(cython.address(value), cython.address(data[16 * i]), 16)
            magnitude = cython.cast(uint128, value)
            if value < 0:
                magnitude = ~magnitude + 1
            digits = scale
            while digits > 0 and magnitude % 10 == 0:
                magnitude //= 10
                digits -= 1
            code = 0
            for word in range(4):
                code = 31 * code + cython.cast(uint32_t, magnitude >> (96 - 32 * word))
            if value < 0:
                code = ~code + 1
            out[i] = 31 * code + cython.cast(uint32_t, digits)

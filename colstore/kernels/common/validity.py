"""Spreading a file's values, with nothing for a NULL, into Arrow's layout, with a slot for each.

A validity bitmap has its first row in the lowest bit. `start` is a bit offset into one.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import (
    get_bit,
    load64,
)
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint64_t
from cython.cimports.libc.string import memcpy, memmove, memset


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _word(bits: cython.pointer[cython.const[uint8_t]], start: int64_t, count: int64_t) -> uint64_t:
    """`count` bits, at most 64, touching no byte beyond the last of them."""
    word: uint64_t = 0
    shift: int64_t = start & 7
    i: int64_t
    if count == 64:
        word = load64(bits + (start >> 3)) >> shift
        if shift:
            word |= cython.cast(uint64_t, bits[(start >> 3) + 8]) << (64 - shift)
        return word
    for i in range(count):
        word |= cython.cast(uint64_t, get_bit(bits, start + i)) << i
    return word


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _spread(
    values: cython.pointer[uint8_t],
    width: int64_t,
    bits: cython.pointer[cython.const[uint8_t]],
    start: int64_t,
    rows: int64_t,
    dense: int64_t,
) -> cython.void:
    first: int64_t
    word: uint64_t
    row: int64_t
    # From the back, so that no value is overwritten before it has moved.
    while dense < rows:
        first = (rows - 1) & ~63
        word = _word(bits, start + first, rows - first)
        if ~word == 0:
            dense -= 64
            memmove(values + first * width, values + dense * width, 64 * width)
        elif width <= 8:
            # Scattered NULLs would make a branch on each row a bad guess.
            for row in range(rows - 1, first - 1, -1):
                bit: uint64_t = (word >> (row - first)) & 1
                value: uint64_t = 0
                dense -= bit
                memcpy(cython.address(value), values + dense * width, width)
                value &= 0 - bit
                memcpy(values + row * width, cython.address(value), width)
        else:
            for row in range(rows - 1, first - 1, -1):
                if (word >> (row - first)) & 1:
                    dense -= 1
                    memmove(values + row * width, values + dense * width, width)
                else:
                    memset(values + row * width, 0, width)
        rows = first


def spread_fixed(
    values: cython.pointer[uint8_t],
    width: int64_t,
    bits: cython.pointer[cython.const[uint8_t]],
    start: int64_t,
    rows: int64_t,
    dense: int64_t,
) -> cython.void:
    """In place, move the `dense` values at the front to their rows. NULL rows become zero."""
    if width == 4:
        _spread(values, 4, bits, start, rows, dense)
    elif width == 8:
        _spread(values, 8, bits, start, rows, dense)
    elif width == 16:
        _spread(values, 16, bits, start, rows, dense)
    elif width == 1:
        _spread(values, 1, bits, start, rows, dense)
    elif width == 2:
        _spread(values, 2, bits, start, rows, dense)
    else:
        _spread(values, width, bits, start, rows, dense)


def spread_ends(
    ends: cython.pointer[int32_t],
    bits: cython.pointer[cython.const[uint8_t]],
    start: int64_t,
    rows: int64_t,
    dense: int64_t,
) -> cython.void:
    """In place, move the `dense` offsets at the front to their rows. NULL rows become empty."""
    while dense < rows:
        ends[rows] = ends[dense]
        rows -= 1
        dense -= get_bit(bits, start + rows)

"""Moving between Arrow's layout, with a slot for each NULL, and a file's, with none.

A validity bitmap has its first row in the lowest bit. `start` is a bit offset into one.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import (
    count_ones,
    get_bit,
    load64,
    trailing_zeros,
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
@cython.nogil
@cython.exceptval(check=False)
def _count(bits: cython.pointer[cython.const[uint8_t]], start: int64_t, rows: int64_t) -> int64_t:
    total: int64_t = 0
    row: int64_t
    for row in range(0, rows, 64):
        total += count_ones(_word(bits, start + row, min(64, rows - row)))
    return total


@cython.cfunc
def _require(fits: cython.bint):
    if not fits:
        raise ValueError("a buffer is too short for its rows")


def count_valid(validity: cython.const[uint8_t][::1], start: int64_t, rows: int64_t) -> int:
    """How many of the rows are not NULL."""
    _require(start >= 0 and rows >= 0 and start + rows <= 8 * validity.shape[0])
    return _count(cython.address(validity[0]), start, rows)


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


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def spread_fixed(
    values: cython.pointer[uint8_t],
    width: int64_t,
    bits: cython.pointer[cython.const[uint8_t]],
    start: int64_t,
    rows: int64_t,
    dense: int64_t,
) -> cython.void:
    """As `spread`, for kernels. `dense` of the rows are valid."""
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


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def spread_ends(
    ends: cython.pointer[int32_t],
    bits: cython.pointer[cython.const[uint8_t]],
    start: int64_t,
    rows: int64_t,
    dense: int64_t,
) -> cython.void:
    """As `spread_offsets`, for kernels. `dense` of the rows are valid."""
    while dense < rows:
        ends[rows] = ends[dense]
        rows -= 1
        dense -= get_bit(bits, start + rows)


def spread(
    values: uint8_t[::1], width: int64_t, validity: cython.const[uint8_t][::1], rows: int64_t
) -> None:
    """In place, move the values at the front to their rows. NULL rows become zero."""
    _require(0 <= rows <= 8 * validity.shape[0] and 0 <= rows * width <= values.shape[0])
    out = cython.address(values[0])
    bits = cython.address(validity[0])
    with cython.nogil:
        spread_fixed(out, width, bits, 0, rows, _count(bits, 0, rows))


def spread_offsets(offsets: int32_t[::1], validity: cython.const[uint8_t][::1]) -> None:
    """In place, move the offsets at the front to their rows. NULL rows become empty."""
    rows: int64_t = offsets.shape[0] - 1
    _require(0 <= rows <= 8 * validity.shape[0])
    ends = cython.address(offsets[0])
    bits = cython.address(validity[0])
    with cython.nogil:
        spread_ends(ends, bits, 0, rows, _count(bits, 0, rows))


def spread_bits(
    dense: cython.const[uint8_t][::1],
    validity: cython.const[uint8_t][::1],
    rows: int64_t,
    out: uint8_t[::1],
) -> None:
    """Give each valid row of `out` the next bit of `dense`, and each NULL row 0."""
    _require(0 <= rows <= 8 * min(validity.shape[0], out.shape[0]))
    bits = cython.address(validity[0])
    source = cython.address(dense[0])
    target = cython.address(out[0])
    left: int64_t = _count(bits, 0, rows)
    _require(left <= 8 * dense.shape[0])
    taken: int64_t = 0
    row: int64_t
    count: int64_t
    slots: uint64_t
    given: uint64_t
    word: uint64_t
    with cython.nogil:
        for row in range(0, rows, 64):
            count = min(64, rows - row)
            slots = _word(bits, row, count)
            given = _word(source, taken, min(64, left - taken))
            taken += count_ones(slots)
            word = given
            if ~slots:
                word = 0
                while slots:
                    word |= slots & -slots & -(given & 1)
                    given >>= 1
                    slots &= slots - 1
            memcpy(target + (row >> 3), cython.address(word), (count + 7) >> 3)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _gather(
    values: cython.pointer[cython.const[uint8_t]],
    width: int64_t,
    bits: cython.pointer[cython.const[uint8_t]],
    start: int64_t,
    rows: int64_t,
    out: cython.pointer[uint8_t],
) -> cython.void:
    row: int64_t
    word: uint64_t
    for row in range(0, rows, 64):
        word = _word(bits, start + row, min(64, rows - row))
        if ~word == 0:
            memcpy(out, values + row * width, 64 * width)
            out += 64 * width
            continue
        while word:
            memcpy(out, values + (row + trailing_zeros(word)) * width, width)
            out += width
            word &= word - 1


def gather(
    values: cython.const[uint8_t][::1],
    width: int64_t,
    validity: cython.const[uint8_t][::1],
    start: int64_t,
    rows: int64_t,
    out: uint8_t[::1],
) -> int:
    """Copy the valid rows' values to `out`, and count them. `values` begins at the first row."""
    count: int64_t = count_valid(validity, start, rows)
    _require(0 <= rows * width <= values.shape[0] and count * width <= out.shape[0])
    source = cython.address(values[0])
    bits = cython.address(validity[0])
    target = cython.address(out[0])
    with cython.nogil:
        if width == 4:
            _gather(source, 4, bits, start, rows, target)
        elif width == 8:
            _gather(source, 8, bits, start, rows, target)
        elif width == 16:
            _gather(source, 16, bits, start, rows, target)
        else:
            _gather(source, width, bits, start, rows, target)
    return count


def gather_offsets(
    offsets: cython.const[int32_t][::1],
    validity: cython.const[uint8_t][::1],
    start: int64_t,
    out: int32_t[::1],
) -> bool:
    """Write the valid rows' offsets into the same data; false if a NULL row is not empty."""
    rows: int64_t = offsets.shape[0] - 1
    _require(count_valid(validity, start, rows) < out.shape[0])
    ends = cython.address(offsets[0])
    bits = cython.address(validity[0])
    target = cython.address(out[0])
    hidden: int32_t = 0
    valid: int32_t
    row: int64_t
    with cython.nogil:
        for row in range(rows):
            valid = get_bit(bits, start + row)
            target[0] = ends[row]
            target += valid
            hidden |= (ends[row + 1] - ends[row]) & (valid - 1)
        target[0] = ends[rows]
    return hidden == 0

"""Joins formatted values into collections, structs and lines; finds those that would be misread.

A column is `(data, offsets, valid)`: a string array's bytes and offsets, and a byte for each value
that is 0 for NULL. `valid` is empty where there is no NULL.
"""

import cython
from cython.cimports.colstore.kernels.common.growing import zeroed
from cython.cimports.colstore.kernels.text.digits import is_null
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memchr, memcpy

Column = cython.struct(
    data=cython.p_const_uchar,
    size=int64_t,
    offsets=cython.pointer[cython.const[int32_t]],
    valid=cython.p_const_uchar,
    opening=uint8_t,
    closing=uint8_t,
)


@cython.cfunc
def _borrow(
    data: cython.const[uint8_t][::1],
    offsets: cython.const[int32_t][::1],
    valid: cython.const[uint8_t][::1],
) -> Column:
    column = cython.declare(Column)
    column.data = cython.address(data[0])
    column.size = data.shape[0]
    column.offsets = cython.address(offsets[0])
    column.valid = cython.NULL
    column.opening = column.closing = 0
    if valid.shape[0]:
        column.valid = cython.address(valid[0])
    return column


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put(
    out: cython.p_uchar,
    column: cython.pointer[Column],
    i: int64_t,
    marker: cython.p_const_uchar,
    marker_length: int64_t,
) -> cython.p_uchar:
    if column.valid != cython.NULL and not column.valid[i]:
        if marker_length:
            memcpy(out, marker, marker_length)
        return out + marker_length
    start: int64_t = column.offsets[i]
    length: int64_t = column.offsets[i + 1] - start
    out[0] = column.opening
    out += column.opening != 0
    if length <= 32 and start + 32 <= column.size:
        memcpy(out, column.data + start, 32)
    else:
        memcpy(out, column.data + start, length)
    out[length] = column.closing
    return out + length + (column.closing != 0)


def join_fields(
    columns: list,
    marker: cython.const[uint8_t][::1],
    separator: cython.int,
    terminator: cython.int,
    out: uint8_t[::1],
    offsets: int32_t[::1],
    enclosures: list | None = None,
) -> None:
    """Join one or more columns row by row, with `terminator` after each row. Either byte may be -1.

    `out` needs room for the result and 33 bytes more. `enclosures` has for each column the bytes
    to put before and after its values, or 0 for none.
    """
    width: int64_t = len(columns)
    borrowed = cython.cast(cython.pointer[Column], zeroed(width, cython.sizeof(Column)))
    null = cython.address(marker[0])
    null_length: int64_t = marker.shape[0]
    step: int64_t = separator >= 0
    first = cython.address(out[0])
    end: cython.p_uchar = first
    i: int64_t
    k: int64_t
    try:
        for k in range(width):
            borrowed[k] = _borrow(columns[k][0], columns[k][1], columns[k][2])
            if enclosures:
                borrowed[k].opening, borrowed[k].closing = enclosures[k]
        with cython.nogil:
            offsets[0] = 0
            for i in range(offsets.shape[0] - 1):
                for k in range(width):
                    end = _put(end, borrowed + k, i, null, null_length)
                    end[0] = separator
                    end += step
                end -= step
                end[0] = terminator
                end += terminator >= 0
                offsets[i + 1] = end - first
    finally:
        free(borrowed)


def join_items(
    items: object,
    bounds: cython.const[int32_t][::1],
    marker: cython.const[uint8_t][::1],
    separator: uint8_t,
    out: uint8_t[::1],
    offsets: int32_t[::1],
) -> None:
    """Join the items between each pair of `bounds`. `out` needs 33 spare bytes."""
    column: Column = _borrow(items[0], items[1], items[2])
    null = cython.address(marker[0])
    first = cython.address(out[0])
    end: cython.p_uchar = first
    i: int64_t
    item: int64_t
    with cython.nogil:
        offsets[0] = 0
        for i in range(bounds.shape[0] - 1):
            for item in range(bounds[i], bounds[i + 1]):
                end = _put(end, cython.address(column), item, null, marker.shape[0])
                end[0] = separator
                end += 1
            end -= bounds[i] < bounds[i + 1]
            offsets[i + 1] = end - first


def find_equal(values: object, text: cython.const[uint8_t][::1]) -> int:
    """The first value that is `text`, or -1."""
    column: Column = _borrow(values[0], values[1], values[2])
    count: int64_t = len(values[1]) - 1
    found: int64_t = -1
    length: int64_t
    i: int64_t
    with cython.nogil:
        for i in range(count):
            length = column.offsets[i + 1] - column.offsets[i]
            if is_null(
                column.data + column.offsets[i], length, cython.address(text[0]), text.shape[0]
            ) and (column.valid == cython.NULL or column.valid[i]):
                found = i
                break
    return found


def find_holding(values: object, wanted: cython.const[uint8_t][::1]) -> int:
    """The first value that holds any byte of `wanted`, or -1."""
    column: Column = _borrow(values[0], values[1], values[2])
    count: int64_t = len(values[1]) - 1
    found: int64_t = count
    hit: cython.p_const_void
    left: int64_t
    k: int64_t
    i: int64_t
    with cython.nogil:
        for k in range(wanted.shape[0]):
            i = 0
            while i < found and column.offsets[i] < column.offsets[found]:
                left = column.offsets[found] - column.offsets[i]
                hit = memchr(column.data + column.offsets[i], wanted[k], left)
                if hit == cython.NULL:
                    break
                while column.data + column.offsets[i + 1] <= cython.cast(cython.p_uchar, hit):
                    i += 1
                if column.valid == cython.NULL or column.valid[i]:
                    found = i
                i += 1
    return -1 if found == count else found

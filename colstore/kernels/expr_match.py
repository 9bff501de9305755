"""Tests of whole columns that give Arrow bitmaps: LIKE, short IN lists and dictionary look-ups."""

import cython
from cython.cimports.colstore.kernels.expr_libc import memmem
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint32_t

Text = cython.typedef(cython.pointer[cython.const[uint8_t]])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _same(a: Text, b: Text, length: int64_t) -> cython.bint:
    # Most values differ in their first bytes, sooner than a call to memcmp would return.
    i: int64_t
    for i in range(length):
        if a[i] != b[i]:
            return False
    return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _find(text: Text, start: int64_t, stop: int64_t, piece: Text, length: int64_t) -> int64_t:
    """Where the piece first lies within start:stop, or `stop`."""
    found = cython.cast(Text, memmem(text + start, stop - start, piece, length))
    return found - text if found else stop


def like(
    data: cython.const[uint8_t][::1],
    offsets: cython.const[int32_t][::1],
    pieces: cython.const[uint8_t][::1],
    bounds: cython.const[int32_t][::1],
    bits: uint8_t[::1],
) -> None:
    """Set the zeroed `bits` of the values that match two or more pieces with % between them.

    Piece i is pieces[bounds[i]:bounds[i + 1]]. Only the first and the last may be empty.
    """
    text = cython.address(data[0])
    ends = cython.address(offsets[0])
    pattern = cython.address(pieces[0])
    cuts = cython.address(bounds[0])
    out = cython.address(bits[0])
    count: int64_t = offsets.shape[0] - 1
    last: int64_t = bounds.shape[0] - 2
    prefix: int64_t = cuts[1]
    suffix: int64_t = cuts[last + 1] - cuts[last]
    ahead: int64_t = -1
    at: int64_t
    stop: int64_t
    length: int64_t
    i: int64_t
    piece: int64_t
    with cython.nogil:
        for i in range(count):
            if ends[i + 1] - ends[i] < cuts[last + 1]:
                continue
            at = ends[i] + prefix
            stop = ends[i + 1] - suffix
            if not _same(text + ends[i], pattern, prefix):
                continue
            if not _same(text + stop, pattern + cuts[last], suffix):
                continue
            for piece in range(1, last):
                length = cuts[piece + 1] - cuts[piece]
                if piece > 1:
                    at = _find(text, at, stop, pattern + cuts[piece], length) + length
                else:
                    # One search through the whole column passes over many values at a time.
                    if ahead < at:
                        ahead = _find(text, at, ends[count], pattern + prefix, length)
                    at = ahead + length
                if at > stop:
                    break
            out[i >> 3] |= (at <= stop) << (i & 7)


def equals_any(
    data: cython.const[uint8_t][::1],
    offsets: cython.const[int32_t][::1],
    members: cython.const[uint8_t][::1],
    bounds: cython.const[int32_t][::1],
    bits: uint8_t[::1],
) -> None:
    """Set the zeroed `bits` of the values that equal any members[bounds[i]:bounds[i + 1]]."""
    text = cython.address(data[0])
    ends = cython.address(offsets[0])
    out = cython.address(bits[0])
    member: Text
    length: int64_t
    i: int64_t
    m: int64_t
    with cython.nogil:
        for m in range(bounds.shape[0] - 1):
            member = cython.address(members[0]) + bounds[m]
            length = bounds[m + 1] - bounds[m]
            for i in range(offsets.shape[0] - 1):
                if ends[i + 1] - ends[i] == length and _same(text + ends[i], member, length):
                    out[i >> 3] |= 1 << (i & 7)


def look_up(
    flags: cython.const[uint8_t][::1], indices: cython.const[uint32_t][::1], bits: uint8_t[::1]
) -> None:
    """Set bit i to flags[indices[i]], which is 0 or 1. An index past the end takes the last flag."""
    table = cython.address(flags[0])
    keys = cython.address(indices[0])
    out = cython.address(bits[0])
    count: int64_t = indices.shape[0]
    last: uint32_t = flags.shape[0] - 1
    byte: cython.int
    i: int64_t
    j: int64_t
    with cython.nogil:
        for i in range(count >> 3):
            byte = 0
            for j in range(8):
                byte |= table[min(keys[8 * i + j], last)] << j
            out[i] = byte
        if count & 7:
            byte = 0
            for j in range(count & 7):
                byte |= table[min(keys[(count & ~7) + j], last)] << j
            out[count >> 3] = byte

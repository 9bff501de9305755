"""Making Arrow bitmaps (LIKE, short IN lists, table look-ups), and choosing values by one."""

import cython
from cython.cimports.colstore.kernels.common.machine import (
    get_bit,
    load32,
    load64,
    store32,
    store64,
)
from cython.cimports.colstore.kernels.expr.libc_extras import memmem
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint32_t, uint64_t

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
def _find(text: Text, start: int64_t, stop: int64_t, literal: Text, length: int64_t) -> int64_t:
    """Where the literal first lies within start:stop, or `stop`."""
    found = cython.cast(Text, memmem(text + start, stop - start, literal, length))
    return found - text if found else stop


def like(
    data: cython.const[uint8_t][::1],
    offsets: cython.const[int32_t][::1],
    literals: cython.const[uint8_t][::1],
    bounds: cython.const[int32_t][::1],
    bits: uint8_t[::1],
) -> None:
    """Set the zeroed `bits` of the values that match two or more literals with % between them.

    Literal i is literals[bounds[i]:bounds[i + 1]]. Only the first and the last may be empty.
    """
    text = cython.address(data[0])
    ends = cython.address(offsets[0])
    pattern = cython.address(literals[0])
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
    literal: int64_t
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
            for literal in range(1, last):
                length = cuts[literal + 1] - cuts[literal]
                if literal > 1:
                    at = _find(text, at, stop, pattern + cuts[literal], length) + length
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
    count: int64_t = offsets.shape[0] - 1
    last_word: int64_t = data.shape[0] - 8
    member: Text
    length: int64_t
    head: uint64_t
    mask: uint64_t
    same: cython.bint
    i: int64_t
    m: int64_t
    with cython.nogil:
        for m in range(bounds.shape[0] - 1):
            member = cython.address(members[0]) + bounds[m]
            length = bounds[m + 1] - bounds[m]
            head = mask = 0
            for i in range(min(length, 8)):
                head |= cython.cast(uint64_t, member[i]) << 8 * i
                mask |= cython.cast(uint64_t, 0xFF) << 8 * i
            for i in range(count):
                same = ends[i + 1] - ends[i] == length
                if ends[i] <= last_word:
                    same &= load64(text + ends[i]) & mask == head
                if (length > 8 or ends[i] > last_word) and same:
                    same = _same(text + ends[i], member, length)
                out[i >> 3] |= same << (i & 7)


def look_up(
    flags: cython.const[uint8_t][::1], indices: cython.const[uint32_t][::1], bits: uint8_t[::1]
) -> None:
    """Set bit i to flags[indices[i]], which is 0 or 1. An index too large takes the last one."""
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


def choose(
    bits: cython.const[uint8_t][::1],
    chosen: cython.const[uint8_t][::1],
    other: cython.const[uint8_t][::1],
    width: int64_t,
    out: uint8_t[::1],
) -> None:
    """Values of 4, 8 or 16 bytes: `chosen` where the bit is set. A single value is repeated."""
    mask = cython.address(bits[0])
    sources = cython.declare(Text[2])
    steps = cython.declare(int64_t[2])
    sources[0], sources[1] = cython.address(other[0]), cython.address(chosen[0])
    steps[0] = width if other.shape[0] > width else 0
    steps[1] = width if chosen.shape[0] > width else 0
    result = cython.address(out[0])
    value: Text
    bit: cython.int
    i: int64_t
    with cython.nogil:
        for i in range(out.shape[0] // width):
            bit = get_bit(mask, i)
            value = sources[bit] + i * steps[bit]
            if width == 4:
                store32(result + 4 * i, load32(value))
            else:
                store64(result + width * i, load64(value))
                store64(result + width * i + width - 8, load64(value + width - 8))

"""UTF-8 validation of a whole string column at once (Unicode, table 3-7)."""

import cython
from cython.cimports.colstore.kernels.common.machine import Source, load64
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint64_t

Ends = cython.typedef(cython.pointer[cython.const[int32_t]])

# Text is tested for ASCII in runs and then in blocks, so that one accent slows only its own.
RUN_BYTES = cython.declare(cython.const[int64_t], 4096)
BLOCK_BYTES = cython.declare(cython.const[int64_t], 512)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_ascii(data: Source, size: int64_t) -> cython.bint:
    seen: uint64_t = 0
    i: int64_t
    # Words are joined in fours first, so that fewer steps wait for the one before.
    quarter: int64_t = size >> 5 << 3
    for i in range(quarter >> 3):
        at = data + 8 * i
        seen |= (load64(at) | load64(at + quarter)) | (
            load64(at + 2 * quarter) | load64(at + 3 * quarter)
        )
    for i in range(quarter >> 1, size >> 3):
        seen |= load64(data + 8 * i)
    for i in range(size & ~7, size):
        seen |= data[i]
    seen |= seen >> 32
    seen |= seen >> 16
    return (seen | seen >> 8) & 0x80 == 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_wrong(third: uint8_t, second: uint8_t, last: uint8_t, byte: uint8_t) -> uint8_t:
    """Whether a byte cannot follow the three before it. With no branch, loops of it vectorise."""
    is_due: uint8_t = (last >= 0xC0) | (second >= 0xE0) | (third >= 0xF0)
    wrong: uint8_t = (is_due ^ (byte & 0xC0 == 0x80)) | (byte > 0xF4) | (byte & 0xFE == 0xC0)
    wrong |= (last == 0xE0) & (byte < 0xA0) | (last == 0xED) & (byte > 0x9F)
    return wrong | (last == 0xF0) & (byte < 0x90) | (last == 0xF4) & (byte > 0x8F)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_wrong_at_edge(data: Source, size: int64_t, at: int64_t) -> uint8_t:
    """Zeros stand for the bytes outside the text."""
    around = cython.declare(uint8_t[4])
    i: int64_t
    for i in range(4):
        around[i] = data[at - 3 + i] if 0 <= at - 3 + i < size else 0
    return _is_wrong(around[0], around[1], around[2], around[3])


def is_valid(data: Source, size: int64_t) -> cython.bint:
    wrong: uint8_t = _is_wrong_at_edge(data, size, size)
    at: int64_t = 3
    i: int64_t
    for i in range(at):
        wrong |= _is_wrong_at_edge(data, size, i)
    while at < size:
        stop: int64_t = min(at + BLOCK_BYTES, size)
        if not _is_ascii(data + at - 3, stop - at + 3):
            for i in range(at, stop):
                wrong |= _is_wrong(data[i - 3], data[i - 2], data[i - 1], data[i])
        at = stop
    return not wrong


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _are_valid(text: Source, ends: Ends, count: int64_t) -> cython.bint:
    """Values are valid if they are so together, and none starts inside a character."""
    end: int64_t = ends[count]
    is_cut: cython.bint = False
    i: int64_t
    if _is_ascii(text + ends[0], end - ends[0]):
        return True
    for i in range(1, count):
        is_cut |= ends[i] < end and text[ends[i]] & 0xC0 == 0x80
    return not is_cut and is_valid(text + ends[0], end - ends[0])


def find_invalid(text: Source, ends: Ends, count: int64_t) -> int64_t:
    """As `first_invalid`, for kernels."""
    step: int64_t = count * RUN_BYTES // max(ends[count] - ends[0], 1) + 1
    first: int64_t = 0
    i: int64_t
    while first < count:
        stop: int64_t = min(first + step, count)
        if not _are_valid(text, ends + first, stop - first):
            for i in range(first, stop):
                if not is_valid(text + ends[i], ends[i + 1] - ends[i]):
                    return i
        first = stop
    return -1


def first_invalid(data: cython.const[uint8_t][::1], offsets: cython.const[int32_t][::1]) -> int:
    """The first value that is not UTF-8, or -1. The offsets must ascend and lie within `data`."""
    count: int64_t = offsets.shape[0] - 1
    if count < 1 or offsets[count] == offsets[0]:
        return -1
    with cython.nogil:
        found: int64_t = find_invalid(cython.address(data[0]), cython.address(offsets[0]), count)
    return found

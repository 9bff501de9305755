"""UTF-8 validation of a whole string column at once (Unicode, table 3-7)."""

import cython
from cython.cimports.colstore.kernels.common.machine import load64
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint64_t

# Values are tested for ASCII about so many bytes at a time, so that one accent spoils only its run.
RUN_BYTES = cython.declare(cython.const[int64_t], 4096)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_ascii(data: cython.pointer[cython.const[uint8_t]], size: int64_t) -> cython.bint:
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
@cython.nogil
@cython.exceptval(check=False)
def _is_valid(data: cython.pointer[cython.const[uint8_t]], size: int64_t) -> cython.bint:
    at: int64_t = 0
    extra: int64_t
    i: int64_t
    lead: uint8_t
    low: uint8_t
    high: uint8_t
    while at < size:
        lead = data[at]
        at += 1
        if lead < 0x80:
            while at + 16 <= size and _is_ascii(data + at, 16):
                at += 16
            continue
        extra = 1 + (lead >= 0xE0) + (lead >= 0xF0)
        if lead < 0xC2 or lead > 0xF4 or extra > size - at:
            return False
        low = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
        high = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
        if data[at] < low or data[at] > high:
            return False
        for i in range(1, extra):
            if data[at + i] & 0xC0 != 0x80:
                return False
        at += extra
    return True


def find_invalid(
    text: cython.pointer[cython.const[uint8_t]],
    ends: cython.pointer[cython.const[int32_t]],
    count: int64_t,
) -> int64_t:
    """As `first_invalid`, for kernels."""
    step: int64_t = count * RUN_BYTES // max(ends[count] - ends[0], 1) + 1
    first: int64_t = 0
    i: int64_t
    while first < count:
        stop: int64_t = min(first + step, count)
        if not _is_ascii(text + ends[first], ends[stop] - ends[first]):
            for i in range(first, stop):
                start: int64_t = ends[i]
                size: int64_t = ends[i + 1] - start
                if not _is_ascii(text + start, size) and not _is_valid(text + start, size):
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

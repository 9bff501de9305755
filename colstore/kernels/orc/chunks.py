"""Strips the headers from a run of ORC's compression chunks."""

import cython
from cython.cimports.libc.stdint import int64_t, uint8_t
from cython.cimports.libc.string import memcpy


def join_chunks(stored: cython.const[uint8_t][::1], most: int64_t, out: uint8_t[::1]) -> tuple:
    """Copy the bodies of up to `most` whole, compressed chunks. Returns (bytes used, written)."""
    size: int64_t = min(stored.shape[0], out.shape[0])
    at: int64_t = 0
    filled: int64_t = 0
    length: int64_t
    with cython.nogil:
        while most > 0 and at + 3 <= size and not stored[at] & 1:
            length = stored[at] >> 1 | stored[at + 1] << 7 | stored[at + 2] << 15
            if length > size - at - 3:
                break
            memcpy(cython.address(out[filled]), cython.address(stored[at + 3]), length)
            at += 3 + length
            filled += length
            most -= 1
    return at, filled

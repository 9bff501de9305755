"""Gathers and string lengths, straight from an Arrow array's buffers.

Operators need these for every column of every batch. Making NumPy views of the buffers first
would hold the GIL for several times as long.
"""

import cython
import pyarrow as pa
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.views import take_values
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint32_t, uintptr_t

from colstore import limits

Bytes = cython.typedef(pointer[uint8_t])
Rows = cython.typedef(pointer[cython.const[int32_t]])

# From this many bytes a string no longer fits in a word beside its length.
LONG_STRING_BYTES = cython.declare(cython.const[int32_t], 8)


@cython.cfunc
def _first_slot(column, width: int64_t) -> Bytes:
    """Where the values or offsets start, in an array that has some rows."""
    start: uintptr_t = column.buffers()[1].address
    offset: int64_t = column.offset
    return cast(Bytes, start) + offset * width


@cython.cfunc
@cython.exceptval(check=False)
def _gather(
    source: Bytes, width: int64_t, rows: cython.const[int32_t][::1], out: Bytes
) -> cython.void:
    with cython.nogil:
        take_values(source, width, cast(pointer[uint32_t], address(rows[0])), rows.shape[0], out)


def gather(
    values: cython.const[uint8_t][::1],
    width: int64_t,
    rows: cython.const[int32_t][::1],
    out: uint8_t[::1],
) -> None:
    """The given rows of `values`, which has `width` bytes for each."""
    _gather(cast(Bytes, address(values[0])), width, rows, address(out[0]))


def take(column, width: int64_t, rows: cython.const[int32_t][::1]):
    """A new buffer with the given rows of an array whose values have `width` bytes."""
    size: int64_t = rows.shape[0] * width
    limits.check("the memory needed for one buffer, in bytes,", size, limits.usable_memory())
    taken = pa.allocate_buffer(size)
    out: uintptr_t = taken.address
    if size:
        _gather(_first_slot(column, width), width, rows, cast(Bytes, out))
    return taken


def lengths(column) -> tuple:
    """Of an array of strings or lists: their total length, the greatest, and how many are long."""
    count: int64_t = len(column)
    if not count:
        return 0, 0, 0
    offsets: Rows = cast(Rows, _first_slot(column, 4))
    greatest: int32_t = 0
    long_ones: int64_t = 0
    i: int64_t
    with cython.nogil:
        for i in range(count):
            length: int32_t = offsets[i + 1] - offsets[i]
            greatest = max(greatest, length)
            long_ones += length >= LONG_STRING_BYTES
    return offsets[count] - offsets[0], greatest, long_ones

"""ALP, adaptive lossless floating point: FLOAT or DOUBLE values as bit-packed scaled integers.

    page   = mode (0), integer encoding (0), log2(vector size), values (4 bytes),
             offset (4 bytes) of each vector from the first offset, vector*
    vector = exponent, factor, exceptions (2 bytes), frame of reference (4 or 8 bytes), bit width,
             packed deltas, position (2 bytes) of each exception, value of each exception

A value is (frame of reference + delta) * 10^factor * 10^-exponent, in its own precision and in that
order, unless an exception replaces it.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import Source, Target, load32, load64
from cython.cimports.colstore.kernels.common.varints import Cursor
from cython.cimports.colstore.kernels.parquet.shared import bits_at
from cython.cimports.libc.stdint import int32_t, int64_t, uint64_t
from cython.cimports.libc.string import memcpy

from colstore.errors import UnsupportedError

PAGE_HEADER_BYTES = cython.declare(cython.const[int64_t], 7)
LEAST_LOG_SIZE = cython.declare(cython.const[cython.int], 3)
MOST_LOG_SIZE = cython.declare(cython.const[cython.int], 15)
MOST_FLOAT_EXPONENT = cython.declare(cython.const[cython.int], 10)
MOST_DOUBLE_EXPONENT = cython.declare(cython.const[cython.int], 18)

# Parsed, since they must be correctly rounded and `pow` need not be.
_POWERS = cython.declare(cython.double[19], [float(f"1e{n}") for n in range(19)])
_INVERSES = cython.declare(cython.double[19], [float(f"1e-{n}") for n in range(19)])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _scale(
    vector: Source, width: int64_t, start: int64_t, count: int64_t, out: Target
) -> cython.void:
    inverse: cython.double = _INVERSES[vector[0]]
    power: cython.double = _POWERS[vector[1]]
    reference: uint64_t = load64(vector + 4)
    bits: cython.int = vector[4 + width]
    packed: Source = vector + 5 + width
    i: int64_t
    for i in range(count):
        number: uint64_t = reference + bits_at(packed, (start + i) * bits, bits)
        if width == 8:
            wide: cython.double = cython.cast(int64_t, number) * power * inverse
            memcpy(out + 8 * i, cython.address(wide), 8)
        else:
            narrow: cython.float = cython.cast(int32_t, number)
            narrow = narrow * cython.cast(cython.float, power) * cython.cast(cython.float, inverse)
            memcpy(out + 4 * i, cython.address(narrow), 4)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _read_vector(
    bytes_left: Cursor, width: int64_t, size: int64_t, start: int64_t, count: int64_t, out: Target
) -> cython.bint:
    """`count` of a vector's `size` values, from `start` on."""
    vector: Source = bytes_left.at
    if bytes_left.end - vector < 5 + width:
        return False
    exceptions: int64_t = load32(vector) >> 16
    bits: cython.int = vector[4 + width]
    most: cython.int = MOST_DOUBLE_EXPONENT if width == 8 else MOST_FLOAT_EXPONENT
    packed_end: int64_t = 5 + width + ((size * bits + 7) >> 3)
    if not vector[1] <= vector[0] <= most or bits > 8 * width:
        return False
    if packed_end + exceptions * (2 + width) > bytes_left.end - vector:
        return False
    _scale(vector, width, start, count, out)
    positions: Source = vector + packed_end
    i: int64_t
    for i in range(exceptions):
        position: int64_t = load32(positions + 2 * i) & 0xFFFF
        if position >= size:
            return False
        if start <= position < start + count:
            memcpy(out + (position - start) * width, positions + 2 * exceptions + i * width, width)
    return True


def read_alp(
    page: Cursor, width: int64_t, start: int64_t, count: int64_t, out: Target
) -> cython.bint:
    """Decode `count` values from `start` on. False if they are damaged or too few."""
    size: int64_t = page.end - page.at - PAGE_HEADER_BYTES
    if size < 0 or not LEAST_LOG_SIZE <= page.at[2] <= MOST_LOG_SIZE:
        return False
    if page.at[0] or page.at[1]:
        raise UnsupportedError("its ALP pages are of a newer kind than colstore reads")
    log_size: cython.int = page.at[2]
    total: int64_t = cython.cast(int32_t, load32(page.at + 3))
    offsets: Source = page.at + PAGE_HEADER_BYTES
    if start + count > total or 4 * (((total - 1) >> log_size) + 1) > size:
        return False
    while count:
        first: int64_t = start >> log_size << log_size
        held: int64_t = min(total - first, 1 << log_size)
        some: int64_t = min(count, first + held - start)
        offset: int64_t = min(load32(offsets + 4 * (start >> log_size)), size)
        if not _read_vector(
            Cursor(offsets + offset, page.end), width, held, start - first, some, out
        ):
            return False
        start, count, out = start + some, count - some, out + some * width
    return True

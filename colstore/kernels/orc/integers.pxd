# Shared by the integer kernels. RLE v2 can name the widths 1 to 24, 26, 28, 30, 32, 40, 48, 56 and 64.

from libc.stdint cimport int64_t


cdef inline int64_t decoded_width(int64_t code) noexcept nogil:
    return code + 1 if code < 24 else 2 * code - 22 if code < 28 else 8 * code - 184


cdef inline int64_t width_code(int64_t bits) noexcept nogil:
    """The code of the least width that holds `bits`."""
    return max(bits - 1, 0) if bits <= 24 else (bits + 23) >> 1 if bits <= 32 else (bits + 191) >> 3


cdef inline int64_t fixed_width(int64_t bits) noexcept nogil:
    return decoded_width(width_code(bits))


cdef inline void find_extremes(
    const int64_t *values, int64_t count, int64_t *low, int64_t *high
) noexcept nogil:
    """Leaves `low` and `high` alone if there are no values."""
    # With several lanes, a comparison need not wait for the one before.
    cdef int64_t[8] lows, highs
    cdef int64_t block, i
    if count <= 0:
        return
    cdef int64_t least = values[0], most = values[0]
    for i in range(8):
        lows[i] = highs[i] = least
    for block in range(count >> 3):
        for i in range(8):
            lows[i] = min(lows[i], values[8 * block + i])
            highs[i] = max(highs[i], values[8 * block + i])
    for i in range(8):
        least, most = min(least, lows[i]), max(most, highs[i])
    for i in range(count & ~7, count):
        least, most = min(least, values[i]), max(most, values[i])
    low[0], high[0] = least, most

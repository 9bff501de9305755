# The bit widths that integer RLE v2 can name: 1 to 24, 26, 28, 30, 32, 40, 48, 56 and 64.

from libc.stdint cimport int64_t


cdef inline int64_t decoded_width(int64_t code) noexcept nogil:
    return code + 1 if code < 24 else 2 * code - 22 if code < 28 else 8 * code - 184


cdef inline int64_t width_code(int64_t bits) noexcept nogil:
    """The code of the least width that holds `bits`."""
    return max(bits - 1, 0) if bits <= 24 else (bits + 23) >> 1 if bits <= 32 else (bits + 191) >> 3


cdef inline int64_t fixed_width(int64_t bits) noexcept nogil:
    return decoded_width(width_code(bits))

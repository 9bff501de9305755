from libc.stdint cimport int32_t, int64_t, uint8_t


cdef bint is_valid(const uint8_t *data, int64_t size) noexcept nogil
cdef int64_t find_invalid(const uint8_t *text, const int32_t *ends, int64_t count) noexcept nogil


cdef inline int32_t load_character(const uint8_t *text, int64_t size) noexcept nogil:
    """The code point in a valid sequence of `size` bytes."""
    cdef int32_t code = text[0] & (0x7F if size == 1 else 0x7F >> size)
    cdef int64_t i
    for i in range(1, size):
        code = code << 6 | text[i] & 0x3F
    return code


cdef inline uint8_t *store_character(uint8_t *out, int32_t code) noexcept nogil:
    """Returns where it ends."""
    cdef int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000), i
    out[0] = (0xFF80 >> extra if extra else 0) | code >> (6 * extra)
    for i in range(1, extra + 1):
        out[i] = 0x80 | (code >> (6 * (extra - i))) & 0x3F
    return out + extra + 1

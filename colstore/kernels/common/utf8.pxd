from libc.stdint cimport int32_t, int64_t, uint8_t


cdef int64_t find_invalid(const uint8_t *text, const int32_t *ends, int64_t count) noexcept nogil

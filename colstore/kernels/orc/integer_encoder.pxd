from libc.stdint cimport int64_t, uint8_t

from colstore.kernels.orc.writing cimport Style


cdef uint8_t *encode_repeat(int64_t value, int64_t count, Style style, uint8_t *out) noexcept nogil
cdef uint8_t *encode_runs(
    const int64_t *values, int64_t count, Style style, uint8_t *out
) noexcept nogil

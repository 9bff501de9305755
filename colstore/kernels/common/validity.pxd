from libc.stdint cimport int32_t, int64_t, uint8_t


cdef void spread_fixed(
    uint8_t *values, int64_t width, const uint8_t *bits, int64_t start, int64_t rows, int64_t dense
) noexcept nogil
cdef void spread_ends(
    int32_t *ends, const uint8_t *bits, int64_t start, int64_t rows, int64_t dense
) noexcept nogil

from libc.stdint cimport int64_t


cdef enum:
    OVERFLOWED = 1
    LOST_DIGITS = 2


cdef int join_ticks(
    int64_t *seconds, const int64_t *nanos, int64_t count, int64_t per_second
) noexcept nogil

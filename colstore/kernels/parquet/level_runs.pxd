from libc.stdint cimport int64_t, uint8_t, uint16_t

from colstore.kernels.parquet.shared cimport Runs


cdef enum:
    BLOCK = 2048  # So many levels are decoded at once.

ctypedef uint8_t Levels[BLOCK + 64]
ctypedef uint16_t BlockPlaces[BLOCK + 1]


cdef struct Passed:
    int64_t entries  # -1 if the levels are damaged or too few.
    int64_t found


cdef bint read_levels(Runs *runs, uint8_t top, uint8_t *out, int64_t count) noexcept nogil
cdef int64_t count_level(const uint8_t *levels, int64_t count, uint8_t level) noexcept nogil
cdef Passed pass_levels(Runs *runs, int64_t count, uint8_t level, int64_t most) noexcept nogil

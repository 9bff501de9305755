from libc.stdint cimport int64_t

from colstore.kernels.parquet.reading cimport PageLocation


cdef bint are_sound(
    const PageLocation *pages, int64_t count, int64_t rows, int64_t start, int64_t stop
) noexcept nogil

from libc.stdint cimport int64_t

from colstore.kernels.orc.reading cimport Column, Numbers, Scratch, Selection


cdef int rebase_days(Column column, Numbers days, int64_t count) except? -1 nogil
cdef int read_timestamps(
    Column column, Numbers out, int64_t count, Selection wanted, Scratch *scratch
) except? -1 nogil
cdef bint encode_timestamps(
    const int64_t *ticks, int64_t count, int64_t per_second, int64_t base,
    Numbers seconds, Numbers nanos,
) noexcept nogil
cdef vector_of(Numbers values, int64_t count)

from libc.stdint cimport int64_t

from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.common.views cimport Values
from colstore.kernels.orc.writing cimport ColumnType, Summary


cdef enum:
    LONGEST_BOUND = 1024


cdef void summarise_integers(Summary *summary, const int64_t *values, int64_t count) noexcept nogil
cdef void summarise_floats(Summary *summary, const Values *values) noexcept nogil
cdef void summarise_decimals(Summary *summary, const Values *values) noexcept nogil
cdef void summarise_strings(Summary *summary, const Values *values) noexcept nogil
cdef void merge(Summary *whole, const Summary *part) noexcept nogil
cdef int put_statistics(
    Buffer *out, const ColumnType *type, const Summary *summary, bint is_legacy
) except? -1 nogil

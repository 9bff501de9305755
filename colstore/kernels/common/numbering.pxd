from libc.stdint cimport int64_t, uint32_t

from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.common.views cimport Values


# Values as indices into their distinct values. Zeroed memory is an empty one.
cdef struct Numbering:
    Values entries
    uint32_t *indices
    bint is_sorted
    Buffer entry_bytes, index_bytes, table


cdef int number_close_integers(
    Numbering *numbering, const Values *values, int64_t most_entries
) except? -2 nogil
cdef int number_by_hash(
    Numbering *numbering, const Values *values, int64_t most_entries, int64_t most_text
) except? -1 nogil
cdef int sort_order(const Values *values, Buffer *order, Buffer *scratch) except? -1 nogil


cdef enum:
    NOT_CLOSE = -1

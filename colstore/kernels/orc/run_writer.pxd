from libc.stdint cimport int64_t

from colstore.kernels.common.machine cimport Source
from colstore.kernels.orc.writing cimport Out, Worker


# The styles of integer RLE, the fastest to decode first: widths of whole bytes, the same with
# patched bases, and the fewest bits.
cdef enum:
    ALIGNED, PATCHED, TIGHTEST, STYLES


cdef int add_bytes(Out stream, Source values, int64_t count) except? -1 nogil
cdef int add_booleans(Out stream, Source flags, int64_t count, Worker *worker) except? -1 nogil
cdef int add_repeat(Out stream, int64_t value, int64_t count) except? -1 nogil
cdef int add_integers(
    Out stream, const int64_t *values, int64_t count, Worker *worker
) except? -1 nogil

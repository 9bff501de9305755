from libc.stdint cimport int64_t, uint8_t

from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.orc.reading cimport Column, Field, Scratch, Selection
from colstore.kernels.orc.stripe_footer cimport StripeFooter


# How far one top-level column has got.
cdef struct Progress:
    int64_t row
    bint has_looked_for_index, can_seek
    Column root  # A cursor of its own over the root's PRESENT stream, if there is one.


cdef class StripeScan:
    cdef StripeFooter footer
    cdef object plan, clock, prefetched
    cdef const int64_t[:, ::1] fields
    cdef Field root_field
    cdef int64_t count, rows, stride, groups
    cdef Column columns
    cdef Progress *progress


cdef int read_rows(
    StripeScan scan, int64_t first, int64_t start, Selection wanted, int64_t reach, Scratch *scratch
) except? -1 nogil
cdef void lend_buffers(StripeScan scan, int64_t first, Buffer *spares) noexcept nogil
cdef void finish_column(StripeScan scan, int64_t first, Buffer *spares) noexcept nogil

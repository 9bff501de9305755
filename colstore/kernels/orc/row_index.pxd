from libc.stdint cimport int64_t

from colstore.kernels.orc.reading cimport Column
from colstore.kernels.orc.stripe_footer cimport StripeFooter


cdef bint load_positions(StripeFooter footer, Column column, int64_t groups) except -1 nogil
cdef int seek_group(Column column, int64_t group, int64_t stop_group) except? -1 nogil

from libc.stdint cimport int64_t

from colstore.kernels.common.arrow_c cimport ArrowArray
from colstore.kernels.common.batches cimport Field
from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.orc.writing cimport Summary, Worker, Writer


cdef int add_span(
    Buffer *spans, const ArrowArray *parent, int64_t start, int64_t stop
) except? -1 nogil
cdef int end_group(Writer column, const Summary *summary) except? -1 nogil
cdef int add_group(
    Writer column, const Field *field, Buffer *spans, int64_t slots, Worker *worker
) except? -1 nogil

from libc.stdint cimport int64_t

from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.orc.writing cimport Options, Out


cdef Out start_stream(
    Out stream, const Options *options, int64_t kind, int64_t position_kind
) noexcept nogil
cdef int mark_group(Out stream) except? -1 nogil
cdef int finish_stream(Out stream) except? -1 nogil
cdef void clear_stream(Out stream) noexcept nogil
cdef void free_stream(Out stream) noexcept nogil
cdef int put_position(Buffer *out, Out stream, int64_t group) except? -1 nogil
cdef int put_listing(Buffer *out, Out stream, int64_t column) except? -1 nogil

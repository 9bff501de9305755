from libc.stdint cimport int32_t, int64_t, uint8_t

from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.orc.in_stream cimport StoredFile
from colstore.kernels.orc.reading cimport ColumnEncoding, Stream


cdef class StripeFooter:
    cdef StoredFile file
    cdef bytes message
    cdef int64_t offset, columns
    cdef Buffer extents, encodings
    cdef int32_t *numbers  # By column and kind: a stream's place in `extents`, counted from 1.
    cdef const uint8_t[::1] index_area
    cdef int64_t index_bytes
    cdef readonly str writer_zone


cdef int open_listed(
    StripeFooter footer, Stream stream, int64_t column, int64_t kind
) except? -1 nogil
cdef const ColumnEncoding *encoding_of(StripeFooter footer, int64_t column) except? NULL nogil

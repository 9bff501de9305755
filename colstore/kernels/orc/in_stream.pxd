from libc.stdint cimport int64_t, uint8_t

from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.common.machine cimport Target
from colstore.kernels.orc.reading cimport Extent, Framing, Stream


cdef class StoredFile:
    cdef Framing framing
    cdef readonly object source, compression
    cdef const uint8_t[::1] whole


cdef int fail(Stream stream, const char *how) except -1 nogil
cdef int fail_at(Stream stream, const char *how, int64_t number) except -1 nogil
cdef int open_stream(Stream stream, const Framing *framing, const Extent *extent) except? -1 nogil
cdef void close_stream(Stream stream) noexcept nogil
cdef void supply(Stream stream, int64_t offset, const uint8_t *data, int64_t size) noexcept nogil
cdef int64_t seek(Stream stream, const int64_t *position, int64_t horizon) noexcept nogil
cdef int64_t most_bytes(Stream stream) noexcept nogil
cdef int refill(Stream stream) except? -1 nogil
cdef int read_bytes(Stream stream, Target out, int64_t size) except? -1 nogil
cdef int skip_bytes(Stream stream, int64_t size) except? -1 nogil
cdef int read_metadata(Stream stream, Buffer *out) except? -1 nogil
cdef bytes take_metadata(Stream stream)

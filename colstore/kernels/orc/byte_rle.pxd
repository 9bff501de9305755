from libc.stdint cimport int64_t

from colstore.kernels.common.machine cimport Source, Target
from colstore.kernels.orc.reading cimport Stream


cdef Target encode_bytes(Source values, int64_t size, Target out) noexcept nogil
cdef int read_byte_runs(Stream stream, Target out, int64_t count) except? -1 nogil
cdef int read_booleans(Stream stream, Target out, int64_t count) except? -1 nogil

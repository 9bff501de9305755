from libc.stdint cimport int64_t

from colstore.kernels.orc.reading cimport Numbers, Stream


cdef int read_integers(Stream stream, Numbers out, int64_t count) except? -1 nogil
cdef int64_t skip_repeats(Stream stream, int64_t stored, int64_t most) except? -1 nogil

from libc.stdint cimport int64_t

from colstore.kernels.parquet.reading cimport State


cdef bint read_header(State state) except? -1 nogil
cdef int open_page(State state) except? -1 nogil
cdef int refuse_encoding(State state) except? -1 nogil
cdef int require_levels(bint are_sound, const char *kind) except? -1 nogil
cdef int require_values(State state, bint are_sound) except? -1 nogil

from colstore.kernels.common.array_builder cimport Builder
from colstore.kernels.parquet.reading cimport State


cdef bint read_strings(State state, Builder out) except? -1 nogil
cdef bint look_up_strings(State state, Builder out) except? -1 nogil

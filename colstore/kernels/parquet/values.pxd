from colstore.kernels.common.array_builder cimport Builder
from colstore.kernels.parquet.reading cimport State


cdef int read_values(State state, Builder out) except? -1 nogil

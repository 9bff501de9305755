from libc.stdint cimport int64_t

from colstore.kernels.common.growing cimport Arena
from colstore.kernels.parquet.reading cimport Column, Field, State


cdef int64_t slab_bytes(const Field *leaf, Column column, Arena *arena) noexcept nogil
cdef int start_arrays(State state, Column column, Arena *arena) except? -1 nogil
cdef int finish_arrays(State state) except? -1 nogil

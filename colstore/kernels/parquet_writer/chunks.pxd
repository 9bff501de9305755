from libc.stdint cimport int64_t

from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.parquet_writer.records cimport Chunk, Leaf, Options


cdef class Leaves:
    cdef list plans
    cdef Leaf *leaves
    cdef int64_t count


cdef class Chunks:
    cdef Leaves plan
    cdef Options options
    cdef Buffer leaf_options  # empty, or one for each leaf
    cdef Chunk *chunks
    cdef int64_t count

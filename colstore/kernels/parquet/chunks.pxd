from libc.stdint cimport int64_t

from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.parquet.plan cimport Plan
from colstore.kernels.parquet.reading cimport Chunk, PageCodec, Part


cdef enum:
    CODECS = 8


cdef class Chunks:
    cdef Plan plan
    cdef int64_t first_leaf, leaf_count, part_count, window_bytes
    cdef Part *parts
    cdef Chunk *chunks  # Part by part, and within each leaf by leaf.
    cdef Buffer spans, locations
    cdef PageCodec codecs[CODECS]
    cdef list held
    cdef object last_fetched, find_codec
    cdef readonly int64_t part_at, leaf_at

from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.parquet_writer.records cimport Chunk, Leaf, Options, Shredded


cdef int add_keys(
    Chunk *chunk, const Leaf *leaf, const Options *options, const Shredded *rows
) except? -1 nogil
cdef int put_hashes(Buffer *out, const Leaf *leaf, const Shredded *rows) except? -1 nogil
cdef int finish_filter(Chunk *chunk, const Options *options) except? -1 nogil

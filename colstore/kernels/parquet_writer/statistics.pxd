from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.parquet_writer.records cimport Chunk, Leaf, Options


cdef int put_statistics(
    Buffer *out, const Chunk *chunk, const Leaf *leaf, const Options *options
) except? -1 nogil
cdef int put_column_index(Buffer *out, const Chunk *chunk, const Leaf *leaf) except? -1 nogil

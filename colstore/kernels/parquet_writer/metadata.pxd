from libc.stdint cimport int64_t

from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.parquet_writer.records cimport Chunk, Leaf, Options


# Where something is: in the file, or until the footer is written, in a buffer.
cdef struct Extent:
    int64_t offset, size


cdef struct WrittenChunk:
    Extent meta_data, column_index, offset_index


cdef int64_t raw_size(const Chunk *chunk) noexcept nogil
cdef int put_meta_data(
    Buffer *out, const Chunk *chunk, const Leaf *leaf, const Options *options
) except? -1 nogil
cdef int put_offset_index(Buffer *out, const Chunk *chunk) except? -1 nogil
cdef int put_column_chunk(
    Buffer *out, const WrittenChunk *written, const Buffer *meta_data
) except? -1 nogil

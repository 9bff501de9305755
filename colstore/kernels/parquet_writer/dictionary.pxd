from libc.stdint cimport int64_t

from colstore.kernels.common.views cimport Values
from colstore.kernels.parquet_writer.records cimport Chunk, Leaf, Options, Scratch, Shredded


cdef int64_t plain_size(const Leaf *leaf, const Values *values) noexcept nogil
cdef int number_values(
    Shredded *rows, const Options *options, Scratch *scratch, int64_t most_entries
) except? -1 nogil
cdef int merge_entries(
    Chunk *chunk, const Leaf *leaf, Shredded *rows, Scratch *scratch, bint is_category,
    bint by_frequency, int64_t most_bytes,
) except? -1 nogil

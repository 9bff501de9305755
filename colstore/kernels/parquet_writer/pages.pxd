from libc.stdint cimport int64_t

from colstore.kernels.parquet_writer.records cimport (
    Chunk, Leaf, Method, Options, Page, Scratch, Shredded,
)


cdef int put_indices(
    Scratch *scratch, const Options *options, const Shredded *rows, Method method,
    int64_t start, int64_t count,
) except? -1 nogil
cdef int64_t compress_body(
    Scratch *scratch, const Options *options, Method method
) except? -1 nogil
cdef int cut_pages(
    Chunk *chunk, const Leaf *leaf, const Options *options, const Shredded *rows
) except? -1 nogil
cdef int encode_page(
    Page *page, const Leaf *leaf, const Options *options, const Shredded *rows, Scratch *scratch
) except? -1 nogil
cdef int encode_dictionary_page(
    Chunk *chunk, const Leaf *leaf, const Options *options, Scratch *scratch
) except? -1 nogil

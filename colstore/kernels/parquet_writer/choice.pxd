from colstore.kernels.parquet_writer.records cimport Chunk, Leaf, Options, Scratch, Shredded


cdef int choose_method(
    Chunk *chunk, const Leaf *leaf, const Options *options, Shredded *rows, Scratch *scratch
) except? -1 nogil

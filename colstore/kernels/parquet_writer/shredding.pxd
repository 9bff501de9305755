from libc.stdint cimport int64_t

from colstore.kernels.common.batches cimport Batches
from colstore.kernels.parquet_writer.records cimport Leaf, Shredded


cdef int shred(
    Shredded *rows, const Leaf *leaf, Batches batches, int64_t number, int64_t start, int64_t stop
) except? -1 nogil

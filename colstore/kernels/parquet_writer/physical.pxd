from colstore.kernels.common.views cimport Values
from colstore.kernels.parquet_writer.records cimport Leaf, Shredded


cdef int to_physical(
    Shredded *rows, const Leaf *leaf, const Values *given, Values *out
) except? -1 nogil

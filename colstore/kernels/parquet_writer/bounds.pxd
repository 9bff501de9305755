from colstore.kernels.common.views cimport Values, View
from colstore.kernels.parquet_writer.records cimport Leaf, Page


cdef enum:
    CHUNK_BOUND_BYTES = 512  # Longer bounds are cut.


cdef int find_bounds(Page *page, const Leaf *leaf, const Values *values) except? -1 nogil
cdef bint precedes(const Leaf *leaf, const View *a, const View *b) noexcept nogil

from libc.stdint cimport int64_t

from colstore.kernels.parquet.reading cimport Target
from colstore.kernels.parquet.shared cimport Cursor


cdef enum:
    ALP = 10


cdef bint read_alp(
    Cursor page, int64_t width, int64_t start, int64_t count, Target out
) except? -1 nogil

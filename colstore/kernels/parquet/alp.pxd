from libc.stdint cimport int64_t

from colstore.kernels.common.machine cimport Target
from colstore.kernels.common.varints cimport Cursor



cdef bint read_alp(
    Cursor page, int64_t width, int64_t start, int64_t count, Target out
) except? -1 nogil

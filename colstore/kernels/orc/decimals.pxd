from libc.stdint cimport int64_t

from colstore.kernels.common.machine cimport int128
from colstore.kernels.orc.reading cimport Column, Scratch


cdef int read_decimals(Column column, int128 *out, int64_t count, Scratch *scratch) except? -1 nogil

from libc.stdint cimport int64_t

from colstore.kernels.common.machine cimport Source
from colstore.kernels.orc.reading cimport Column, Scratch, Selection


cdef Source read_flags(
    Column column, int64_t rows, Source parent, int64_t *count, Scratch *scratch
) except? NULL nogil
cdef int read_block(
    Column column, int64_t rows, Source parent, Selection wanted, Scratch *scratch
) except? -1 nogil

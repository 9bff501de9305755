from libc.stdint cimport int64_t

from colstore.kernels.parquet.reading cimport Selection, State


cdef int64_t count_rows(State state, bint *is_mid_row) except? -1 nogil
cdef int add_rows(State state, Selection rows, int64_t page_rows, bint is_mid_row) except? -1 nogil

from libc.stdint cimport int64_t

from colstore.kernels.common.array_builder cimport Builder
from colstore.kernels.orc.reading cimport Column, Numbers, Scratch, Selection, Stream


cdef Numbers read_ends(Stream lengths, int64_t count, Scratch *scratch) except? NULL nogil
cdef int64_t add_offsets(Builder array, Numbers ends, Selection wanted) except? -1 nogil
cdef int load_dictionary(Column column, Scratch *scratch) except? -1 nogil
cdef int read_strings(
    Column column, int64_t count, Selection wanted, Scratch *scratch
) except? -1 nogil

from colstore.kernels.common.views cimport Values
from colstore.kernels.orc.writing cimport Summary, Worker, Writer


cdef int add_strings(
    Writer column, Values *values, Summary *summary, Worker *worker
) except? -1 nogil
cdef int finish_strings(Writer column, Worker *worker) except? -1 nogil
cdef void free_strings(Writer column) noexcept nogil

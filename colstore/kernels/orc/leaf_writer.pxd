from colstore.kernels.common.views cimport Values
from colstore.kernels.orc.writing cimport Summary, Worker, Writer


cdef int add_values(Writer column, Values values, Summary *summary, Worker *worker) except? -1 nogil

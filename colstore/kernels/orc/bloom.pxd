from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.common.views cimport Values
from colstore.kernels.orc.writing cimport ColumnType, Options


cdef int put_filter(
    Buffer *out, const ColumnType *type, const Values *values, const Options *options
) except? -1 nogil

from colstore.kernels.orc.writing cimport ColumnType, FileSummary, Options, Writer


cdef void start_column(Writer column, const ColumnType *type, Options *options) noexcept
cdef int finish_column(Writer column, FileSummary *whole) except? -1 nogil

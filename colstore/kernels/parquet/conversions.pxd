from libc.stdint cimport int32_t, int64_t

from colstore.kernels.common.machine cimport Source, Target
from colstore.kernels.parquet.reading cimport Field


cdef int convert(const Field *leaf, Source stored, int64_t count, Target out) except? -1 nogil
cdef int convert_strings(
    const Field *leaf, Source text, const int32_t *offsets, int64_t count, Target out
) except? -1 nogil

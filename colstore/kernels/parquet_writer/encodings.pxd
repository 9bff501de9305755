from libc.stdint cimport int64_t, uint32_t

from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.common.views cimport Values
from colstore.kernels.parquet_writer.records cimport Leaf, Method, Scratch


cdef int put_runs(
    Buffer *out, const uint32_t *values, int64_t count, int width, int64_t least_run
) except? -1 nogil
cdef int check_text(const Values *values, Buffer *spare) except? -1 nogil
cdef int put_plain(Buffer *out, const Leaf *leaf, const Values *values) except? -1 nogil
cdef int put_values(
    Scratch *scratch, const Leaf *leaf, Method method, const Values *values
) except? -1 nogil

from libc.stdint cimport int64_t

from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.parquet.reading cimport ChunkMetaData


cdef struct RowGroup:
    int64_t start, rows, first_chunk, columns


cdef struct FileMetaData:
    int64_t rows, most_chunks
    Buffer groups, chunks, schema, others


cdef class RowGroups:
    cdef FileMetaData file
    cdef int64_t data_end
    cdef bint is_remote, checks_crcs, carries_prefixes, miscounts_chunks
    cdef object fetch

    cdef RowGroup *group(self, int64_t number) except *
    cdef const ChunkMetaData *chunks_of(self, RowGroup *group) noexcept

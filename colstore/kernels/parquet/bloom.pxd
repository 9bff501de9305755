from libc.stdint cimport int64_t, uint8_t, uint64_t


cdef enum:
    BLOCK_BYTES = 32


cdef uint64_t xxh64(const uint8_t *text, int64_t length) noexcept nogil
cdef void insert(uint8_t *bitset, int64_t size, uint64_t hashed) noexcept nogil

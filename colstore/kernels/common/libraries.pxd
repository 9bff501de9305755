# The C signatures of zstd, libdeflate and LZ4, whose functions are found at run time.
from libc.stdint cimport uint8_t

ctypedef void *(*Create)() noexcept nogil
ctypedef void *(*CreateAtLevel)(int level) noexcept nogil
ctypedef void (*Destroy)(void *context) noexcept nogil

ctypedef size_t (*ZstdCompress)(
    void *context, uint8_t *out, size_t room, const uint8_t *data, size_t size, int level
) noexcept nogil
ctypedef size_t (*ZstdDecompress)(
    void *context, uint8_t *out, size_t room, const uint8_t *data, size_t size
) noexcept nogil
ctypedef size_t (*Deflate)(
    void *context, const uint8_t *data, size_t size, uint8_t *out, size_t room
) noexcept nogil
ctypedef int (*Inflate)(
    void *context, const uint8_t *data, size_t size, uint8_t *out, size_t room,
    size_t *used, size_t *filled,
) noexcept nogil
ctypedef int (*Lz4)(const uint8_t *data, uint8_t *out, int size, int room) noexcept nogil
ctypedef int (*Lz4AtLevel)(
    const uint8_t *data, uint8_t *out, int size, int room, int level
) noexcept nogil

# How a function is called.
cdef enum:
    ZSTD_COMPRESS, ZSTD_DECOMPRESS, DEFLATE, INFLATE, INFLATE_MEMBERS, LZ4_COMPRESS, LZ4_DECOMPRESS

cdef enum:
    POOLED_CONTEXTS = 64

# One direction of a library's codec. A context serves one thread at a time, and making one costs
# more than a small page does, so idle ones are pooled.
cdef struct Library:
    void *function
    void *create
    void *destroy
    int calling, level
    void *idle[POOLED_CONTEXTS]

cdef extern from *:
    """
    #define exchange_pointer(slot, value) __atomic_exchange_n(slot, value, __ATOMIC_ACQ_REL)
    """
    void *exchange_pointer(void **slot, void *value) noexcept nogil

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

# Bytes to read, and room to write.
ctypedef const uint8_t *Source
ctypedef uint8_t *Target

cdef extern from "machine.h" nogil:
    # Cython needs only to know that these are integers; C sees their real width.
    ctypedef long long int128
    ctypedef unsigned long long uint128

    uint32_t load32(const void *p) noexcept
    uint64_t load64(const void *p) noexcept
    void store32(void *p, uint32_t v) noexcept
    void store64(void *p, uint64_t v) noexcept
    void move16(void *to, const void *source) noexcept
    void move32(void *to, const void *source) noexcept
    bint unlikely(bint condition) noexcept  # Cython's own macro.
    int bit_width(uint64_t v) noexcept
    uint32_t swap32 "__builtin_bswap32"(uint32_t v) noexcept
    uint64_t swap64 "__builtin_bswap64"(uint64_t v) noexcept
    int count_ones "__builtin_popcountll"(uint64_t v) noexcept
    int trailing_zeros "__builtin_ctzll"(uint64_t v) noexcept
    void prefetch "__builtin_prefetch"(const void *p) noexcept
    bint add_overflows "__builtin_add_overflow"(int64_t a, int64_t b, int64_t *out) noexcept
    bint mul_overflows "__builtin_mul_overflow"(int64_t a, int64_t b, int64_t *out) noexcept
    bint add_overflows128 "__builtin_add_overflow"(int128 a, int128 b, int128 *out) noexcept
    bint mul_overflows128(int128 a, int128 b, int128 *out) noexcept


cdef inline bint get_bit(const uint8_t *bits, int64_t index) noexcept nogil:
    return (bits[index >> 3] >> (index & 7)) & 1


cdef inline uint64_t pack_flags(uint64_t flags) noexcept nogil:
    """Eight bytes of 0 or 1 as bits, the first lowest. One multiplication moves them all."""
    return flags * 0x0102040810204080ULL >> 56


cdef inline uint64_t zigzag(int64_t value) noexcept nogil:
    return (<uint64_t>value << 1) ^ <uint64_t>(value >> 63)


cdef inline int64_t unzigzag(uint64_t value) noexcept nogil:
    return <int64_t>(value >> 1) ^ -<int64_t>(value & 1)

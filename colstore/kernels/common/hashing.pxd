from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport malloc

from colstore.kernels.common.machine cimport load64


cdef inline uint64_t mix(uint64_t state, uint64_t word) noexcept nogil:
    """Fibonacci hashing: the high bits depend on every bit of `state` and `word`."""
    state ^= word
    return (state ^ (state >> 32)) * 0x9E3779B97F4A7C15ULL


cdef inline uint64_t short_word(const uint8_t *text, int64_t size, int64_t room) noexcept nogil:
    """Up to seven bytes, with their count in the top byte. `room` bytes are readable."""
    cdef uint64_t word = 0
    cdef int64_t i
    if room >= 8:
        word = load64(text) & ((1ULL << (8 * size)) - 1)
    else:
        for i in range(size):
            word |= <uint64_t>text[i] << (8 * i)
    return word | <uint64_t>size << 56


cdef inline uint64_t long_hash(const uint8_t *text, int64_t size) noexcept nogil:
    """The hash of eight bytes or more."""
    cdef uint64_t state = size
    cdef int64_t at = 0
    while at < size - 8:
        state = mix(state, load64(text + at))
        at += 8
    return mix(mix(state, load64(text + size - 8)), 0)


cdef inline const uint64_t **pointers_to(list columns) except NULL:
    """Where each column of words starts. The caller frees the result."""
    cdef const uint64_t[::1] column
    cdef const uint64_t **pointers = <const uint64_t **>malloc(8 * len(columns) + 8)
    if pointers == NULL:
        raise MemoryError
    for i in range(len(columns)):
        column = columns[i]
        pointers[i] = &column[0]
    return pointers

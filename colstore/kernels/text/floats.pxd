# What `floats` lends to other kernels.
from libc.stdint cimport int64_t, uint64_t

cdef int64_t nearest_float(uint64_t digits, int64_t exponent, int width) noexcept nogil
cdef int64_t ask_library(const unsigned char *text, int64_t length, int width) noexcept nogil
cdef uint64_t shortest_digits(uint64_t bits) noexcept nogil

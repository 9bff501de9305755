from libc.stdint cimport int64_t

from colstore.kernels.common.growing cimport Arena


# From this size on, a buffer has a block of its own, which is freed if it moves. Under
# AddressSanitizer every buffer has, since an overrun within a slab would go unseen.
cdef extern from *:
    """
    #ifdef __SANITIZE_ADDRESS__
    #define OWN_BLOCK 1
    #else
    #define OWN_BLOCK (256 << 10)
    #endif
    """
    const int64_t OWN_BLOCK


cdef class Memory:
    cdef Arena arena
    cdef dict blocks

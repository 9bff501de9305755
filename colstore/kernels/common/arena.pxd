from colstore.kernels.common.growing cimport Arena


cdef class Memory:
    cdef Arena arena
    cdef dict blocks

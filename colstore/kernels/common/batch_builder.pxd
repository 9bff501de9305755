from libc.stdint cimport int64_t

from colstore.kernels.common.array_builder cimport Builder
from colstore.kernels.common.growing cimport Arena


cdef extern from "Python.h" nogil:
    bint Py_IsInitialized()


# What stands in place of a parent's number.
cpdef enum Parent:
    TOP_LEVEL = -1
    NO_PARENT = -2  # A dictionary's entries, or an array that is not handed over.


cdef class BatchBuilder:
    cdef Builder arrays
    cdef int64_t count, limit
    cdef const int64_t[::1] parents
    cdef list memories
    cdef void *exported

    cdef Arena *new_arena(self) except *

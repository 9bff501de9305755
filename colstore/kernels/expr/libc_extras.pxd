cdef extern from "<string.h>" nogil:
    void *memmem(const void *text, size_t size, const void *needle, size_t length) noexcept

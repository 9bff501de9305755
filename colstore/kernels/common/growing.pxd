# A byte buffer that grows without the GIL. Zeroed memory is an empty one.
# Growing moves the bytes, so no pointer into a buffer outlives the next call that adds to it.
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcpy


cdef enum:
    # Spare bytes after whatever was reserved, for whole-word loads and stores.
    PADDING = 64


cdef struct Buffer:
    uint8_t *data
    int64_t size, capacity
    Arena *arena  # Where its memory comes from; malloc if NULL.


# See arena.py. An arena's buffers are freed with it, and never by `release`.
cdef struct Arena:
    int (*grow)(Buffer *buffer, int64_t capacity) except -1 nogil
    int64_t limit, slab_size
    int64_t expected  # Where it is known, what the small buffers will take: the next slab's size.
    uint8_t *slab_at
    uint8_t *slab_end
    void *blocks


cdef inline int out_of_memory() except -1 with gil:
    raise MemoryError


cdef inline void *zeroed(int64_t count, int64_t size) except NULL nogil:
    """Zeroed memory for `count` items, which the caller frees."""
    cdef void *memory = calloc(max(count, 1), size)
    if memory == NULL:
        out_of_memory()
    return memory


cdef inline uint8_t *reserve(Buffer *buffer, int64_t more) except NULL nogil:
    """Make room for `more` bytes after those in use, and return where they start."""
    cdef int64_t capacity = buffer.size + more + PADDING
    cdef uint8_t *data
    if capacity > buffer.capacity and buffer.arena:
        buffer.arena.grow(buffer, capacity)
    elif capacity > buffer.capacity:
        capacity = max(capacity, buffer.capacity + (buffer.capacity >> 1))
        data = <uint8_t *>realloc(buffer.data, capacity)
        if data == NULL:
            out_of_memory()
        buffer.data, buffer.capacity = data, capacity
    return buffer.data + buffer.size


cdef inline uint8_t *extend(Buffer *buffer, int64_t more) except NULL nogil:
    """Add `more` uninitialised bytes, and return where they start."""
    cdef uint8_t *start = reserve(buffer, more)
    buffer.size += more
    return start


cdef inline uint8_t *reuse(Buffer *buffer, int64_t size) except NULL nogil:
    """Replace the contents with `size` uninitialised bytes."""
    buffer.size = 0
    return extend(buffer, size)


cdef inline int append(Buffer *buffer, const void *data, int64_t size) except -1 nogil:
    if size:
        memcpy(extend(buffer, size), data, size)
    return 0


cdef inline void release(Buffer *buffer) noexcept nogil:
    free(buffer.data)
    buffer.data, buffer.size, buffer.capacity = NULL, 0, 0


cdef inline bytes bytes_of(const Buffer *buffer):
    return (<char *>buffer.data)[:buffer.size] if buffer.size else b""

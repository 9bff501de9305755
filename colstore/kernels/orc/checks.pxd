# What the writer's kernels check before they release the GIL. A failure is the caller's bug.

from libc.stdint cimport int64_t


cdef inline require(bint fits):
    if not fits:
        raise ValueError("a buffer does not fit its values")


cdef inline check_edges(const int64_t[::1] edges, int64_t count):
    """Group i is values edges[i] to edges[i + 1], out of `count`."""
    cdef int64_t i
    require(edges.shape[0] > 0)
    for i in range(edges.shape[0]):
        require((edges[i - 1] if i else 0) <= edges[i] <= count)

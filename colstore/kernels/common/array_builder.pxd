from libc.stdint cimport int64_t, uint8_t

from colstore.kernels.common.growing cimport Arena, Buffer
from colstore.kernels.common.views cimport VIEW_BYTES


# The physical layouts of Arrow's columnar format. Until it is finished, a builder keeps a byte for
# each boolean, and 32-bit offsets for large strings.
cpdef enum Layout:
    NULLS, BOOLEANS, FIXED, STRINGS, LARGE_STRINGS, LIST, STRUCT, DENSE_UNION, VIEWS


cdef struct ArrayBuilder:
    Layout layout
    int64_t width  # Of a value in `data`; 0 if it varies.
    int64_t length, null_count
    int64_t expected  # A guess of the final length, by which buffers are sized.
    Buffer validity  # Empty while there is no NULL.
    Buffer offsets, data
    ArrayBuilder *dictionary  # The entries, if `data` holds int32 indices.
    Buffer views  # Of the strings before those in `offsets`. They point into `data`.
    ArrayBuilder *viewed  # A dictionary whose own `views` point into this array's `data`.

ctypedef ArrayBuilder *Builder


cdef int start_array(
    Builder array, Layout layout, int64_t width, int64_t expected, Arena *arena
) except? -1 nogil
cdef int add_valid(Builder array, int64_t count) except? -1 nogil
cdef int add_flags(Builder array, const uint8_t *flags, int64_t count) except? -1 nogil
cdef uint8_t *string_room(Builder array, int64_t size) except? NULL nogil
cdef bint view_entries(Builder array, Builder dictionary, int64_t uses) except -1 nogil
cdef int spread_values(Builder array, int64_t slots, int64_t values) except? -1 nogil
cdef int add_array(Builder array, Builder other) except? -1 nogil
cdef int finish_array(Builder array) except? -1 nogil

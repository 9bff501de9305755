from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t

from colstore.kernels.common.arrow_c cimport ArrowArray, ArrowSchema
from colstore.kernels.common.machine cimport Source, get_bit, load32, load64


# The kinds of array that kernels are given, and what `Field.width` is for each.
cdef enum Kind:
    NULLS
    BITS
    FIXED  # the bytes of a value
    STRINGS  # the bytes of an offset
    VIEWS
    LIST  # the bytes of an offset; a map is a list of structs
    FIXED_LIST  # the elements of a list
    LIST_VIEW  # the bytes of an offset
    STRUCT
    UNION
    RUN_ENDS  # one child, the values
    DICTIONARY  # the bytes of an index; one child, the entries


cdef struct Field:
    const char *name
    Kind kind
    int64_t width
    bint nullable
    bint is_signed
    Field *parent
    int64_t number  # among its parent's children
    Field *children
    int64_t child_count
    int64_t first_leaf

ctypedef const Field *Type
ctypedef const ArrowArray *Array


cdef class Batches:
    cdef readonly int64_t num_rows
    cdef ArrowSchema schema
    cdef ArrowArray *arrays  # a struct array for each batch
    cdef int64_t count
    cdef Field *fields  # the root first
    cdef Field **leaves  # depth first, as Parquet numbers its columns
    cdef double *sizes  # of the leaves
    cdef int64_t field_count, leaf_count

    cdef int _describe(self, const ArrowSchema *schema, Field *field) except? -1 nogil


cdef inline int64_t offset_at(const void *offsets, int64_t width, int64_t slot) noexcept nogil:
    return (<const int32_t *>offsets)[slot] if width == 4 else (<const int64_t *>offsets)[slot]


cdef inline int64_t first_element(
    const Field *field, const ArrowArray *array, int64_t slot
) noexcept nogil:
    """Where a slot's list starts in the child array, or its string in the data."""
    slot += array.offset
    if field.kind == FIXED_LIST:
        return slot * field.width
    return offset_at(array.buffers[1], field.width, slot)


cdef inline bint has_bitmap(const ArrowArray *array) noexcept nogil:
    """Whether a validity bitmap may mark some slot as null."""
    return array.null_count != 0 and array.n_buffers > 0 and array.buffers[0] != NULL


cdef inline bint is_valid_at(Array array, int64_t slot) noexcept nogil:
    return not has_bitmap(array) or get_bit(<Source>array.buffers[0], array.offset + slot)


cdef inline uint64_t index_at(Source indices, int64_t width, int64_t slot) noexcept nogil:
    """A dictionary array's index. A negative one comes out as one that is too large."""
    if width <= 2:
        return indices[slot] if width == 1 else (<const uint16_t *>indices)[slot]
    return load32(indices + 4 * slot) if width == 4 else load64(indices + 8 * slot)

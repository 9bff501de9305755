from libc.stdint cimport int32_t, int64_t, uint8_t

from colstore.kernels.common.varints cimport Cursor



# The compact protocol's wire types. A boolean field's value is its type.
cdef enum:
    DAMAGED = -1
    STOP, TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT, UUID

ctypedef const int32_t *FieldPlan


cdef int next_field(Cursor *cursor, int64_t *field) noexcept nogil
cdef bint skip_field(Cursor *cursor, int kind, int depth) noexcept nogil
cdef int64_t count_structs(Cursor *cursor) noexcept nogil
cdef int64_t enter_list(Cursor *cursor, int64_t wanted) noexcept nogil
cdef bint flatten_struct(
    Cursor *cursor, const uint8_t *base, FieldPlan plan, int64_t *record, int64_t slots
) noexcept nogil

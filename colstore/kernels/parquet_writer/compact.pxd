# Writing Thrift's compact protocol, whose layout formats/parquet/thrift.py gives.
# A struct's fields come in the order of their ids, each at most 15 after the one before.
from libc.stdint cimport int64_t, uint8_t, uint64_t

from colstore.kernels.common.growing cimport Buffer, append, extend
from colstore.kernels.common.machine cimport zigzag
from colstore.kernels.common.varints cimport put_varint

from colstore.kernels.parquet.thrift cimport BINARY, FALSE, I32, I64, LIST, STRUCT, TRUE


# A struct that is being written.
cdef struct Fields:
    Buffer *out
    int last_id


cdef inline int byte(Buffer *out, uint8_t value) except -1 nogil:
    extend(out, 1)[0] = value
    return 0


cdef inline int integer(Buffer *out, int64_t value) except -1 nogil:
    return put_varint(out, zigzag(value))


cdef inline int binary(Buffer *out, const uint8_t *data, int64_t size) except -1 nogil:
    put_varint(out, size)
    return append(out, data, size)


cdef inline int list_header(Buffer *out, int element, int64_t count) except -1 nogil:
    byte(out, min(count, 15) << 4 | element)
    return put_varint(out, count) if count >= 15 else 0


cdef inline int field(Fields *fields, int id, int wire_type) except -1 nogil:
    byte(fields.out, (id - fields.last_id) << 4 | wire_type)
    fields.last_id = id
    return 0


cdef inline int put_bool(Fields *fields, int id, bint value) except -1 nogil:
    return field(fields, id, TRUE if value else FALSE)


cdef inline int put_i32(Fields *fields, int id, int value) except -1 nogil:
    field(fields, id, I32)
    return integer(fields.out, value)


cdef inline int put_i64(Fields *fields, int id, int64_t value) except -1 nogil:
    field(fields, id, I64)
    return integer(fields.out, value)


cdef inline int put_list(Fields *fields, int id, int element, int64_t count) except -1 nogil:
    """The elements follow."""
    field(fields, id, LIST)
    return list_header(fields.out, element, count)


cdef inline int end(Fields *fields) except -1 nogil:
    return byte(fields.out, 0)

# The protobuf wire format, for the messages that there is one of for each stream or row group.
#
#   message = field*
#   field   = tag (a varint: number << 3 | wire type), value
#   value   = varint | 8 bytes | length (a varint), that many bytes | 4 bytes
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memmove

from colstore.kernels.common.growing cimport Buffer, append, extend
from colstore.kernels.common.machine cimport bit_width, zigzag
from colstore.kernels.common.varints cimport Cursor, put_varint, read_varint, store_varint


cdef enum WireType:
    VARINT = 0
    FIXED64 = 1
    DELIMITED = 2
    FIXED32 = 5

cdef struct WireField:
    uint64_t tag, value
    Cursor body  # Of a delimited field.


cdef inline uint64_t tag_of(uint64_t number, WireType wire_type) noexcept nogil:
    return number << 3 | wire_type


cdef inline bint take_field(Cursor *wire, WireField *field) noexcept nogil:
    """False if the next field is malformed or cut short."""
    field.body.at = field.body.end = NULL
    if not read_varint(wire, &field.tag) or field.tag >> 3 == 0:
        return False
    cdef int wire_type = field.tag & 7
    if wire_type == VARINT:
        return read_varint(wire, &field.value)
    if wire_type == FIXED64 or wire_type == FIXED32:
        field.value = 8 if wire_type == FIXED64 else 4
    elif wire_type != DELIMITED or not read_varint(wire, &field.value):
        return False
    if field.value > <uint64_t>(wire.end - wire.at):
        return False
    field.body.at, field.body.end = wire.at, wire.at + field.value
    wire.at = field.body.end
    return True


cdef inline int put_unsigned(Buffer *out, uint64_t number, uint64_t value) except -1 nogil:
    put_varint(out, tag_of(number, VARINT))
    return put_varint(out, value)


cdef inline int put_signed(Buffer *out, uint64_t number, int64_t value) except -1 nogil:
    return put_unsigned(out, number, zigzag(value))


cdef inline int put_double(Buffer *out, uint64_t number, double value) except -1 nogil:
    put_varint(out, tag_of(number, FIXED64))
    return append(out, &value, 8)


cdef inline int put_bytes(
    Buffer *out, uint64_t number, const void *data, int64_t size
) except -1 nogil:
    put_varint(out, tag_of(number, DELIMITED))
    put_varint(out, size)
    return append(out, data, size)


cdef inline int64_t begin_message(Buffer *out, uint64_t number) except -1 nogil:
    """Start a field that holds a message, and return what `end_message` needs."""
    put_bytes(out, number, NULL, 0)
    return out.size


cdef inline int end_message(Buffer *out, int64_t start) except -1 nogil:
    """One byte was left for the length, so a long message moves up."""
    cdef int64_t size = out.size - start, more = (bit_width(size | 1) - 1) // 7
    if more:
        extend(out, more)
        memmove(out.data + start + more, out.data + start, size)
    store_varint(out.data + start - 1, size)
    return 0

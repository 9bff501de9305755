# The protobuf wire format, for the messages that there is one of for each stream or row group.
#
#   message = field*
#   field   = tag (a varint: number << 3 | wire type), value
#   value   = varint | 8 bytes | length (a varint), that many bytes | 4 bytes
from libc.stdint cimport int64_t, uint8_t, uint64_t


cdef enum WireType:
    VARINT = 0
    FIXED64 = 1
    DELIMITED = 2
    FIXED32 = 5

cdef struct Wire:
    const uint8_t *at
    const uint8_t *end

cdef struct WireField:
    uint64_t tag, value
    Wire body  # Of a delimited field.


cdef inline uint64_t tag_of(uint64_t number, WireType wire_type) noexcept nogil:
    return number << 3 | wire_type


cdef inline bint take_varint(Wire *wire, uint64_t *value) noexcept nogil:
    cdef int shift = 0
    value[0] = 0
    while wire.at < wire.end and shift < 64:
        value[0] |= <uint64_t>(wire.at[0] & 0x7F) << shift
        wire.at += 1
        if (wire.at - 1)[0] < 0x80:
            return True
        shift += 7
    return False


cdef inline bint take_field(Wire *wire, WireField *field) noexcept nogil:
    """False if the next field is malformed or cut short."""
    if not take_varint(wire, &field.tag) or field.tag >> 3 == 0:
        return False
    cdef int wire_type = field.tag & 7
    if wire_type == VARINT:
        return take_varint(wire, &field.value)
    if wire_type == FIXED64 or wire_type == FIXED32:
        field.value = 8 if wire_type == FIXED64 else 4
    elif wire_type != DELIMITED or not take_varint(wire, &field.value):
        return False
    if field.value > <uint64_t>(wire.end - wire.at):
        return False
    field.body.at, field.body.end = wire.at, wire.at + field.value
    wire.at = field.body.end
    return True

# Base 128 varints (ULEB128), as protobuf, Thrift and both formats' run encodings have them.
#
#   varint = 1xxxxxxx* 0xxxxxxx      seven bits in each byte, the lowest first
from libc.stdint cimport uint8_t, uint64_t

from colstore.kernels.common.growing cimport Buffer, reserve


cdef struct Cursor:
    const uint8_t *at
    const uint8_t *end


cdef inline bint read_varint(Cursor *cursor, uint64_t *out) noexcept nogil:
    cdef uint64_t value = 0
    cdef int shift = 0
    cdef uint8_t byte
    while cursor.at < cursor.end and shift < 70:
        byte = cursor.at[0]
        cursor.at += 1
        value |= <uint64_t>(byte & 127) << shift
        if byte < 128:
            out[0] = value
            return True
        shift += 7
    return False


cdef inline uint8_t *store_varint(uint8_t *out, uint64_t value) noexcept nogil:
    """Returns where it ends."""
    while value > 127:
        out[0] = value & 127 | 128
        value >>= 7
        out += 1
    out[0] = value
    return out + 1


cdef inline int put_varint(Buffer *out, uint64_t value) except -1 nogil:
    cdef uint8_t *start = reserve(out, 10)
    out.size += store_varint(start, value) - start
    return 0

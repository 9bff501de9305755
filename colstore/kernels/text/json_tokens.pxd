# The tape: a token for each JSON value, in the order of the text, as in simdjson.
from libc.stdint cimport int32_t, uint8_t

from colstore.kernels.text.characters cimport LOWER_CASE, ZERO
from colstore.kernels.text.digits cimport is_digit

cdef enum:
    NULL_VALUE
    BOOLEAN
    NUMBER
    STRING
    ARRAY
    OBJECT

cdef enum:
    KIND_BITS = 3
    KIND_MASK = 7
    HIGH_SURROGATE = 0xD800
    LOW_SURROGATE = 0xDC00

cdef struct Token:
    int32_t start
    int32_t end
    # The first token that is not inside this one. Its own items or members come directly after it.
    int32_t next
    # The kind, and above it the number of its key if it is a member of an object.
    int32_t tag


cdef inline int read_hex(const uint8_t *text) noexcept nogil:
    """Four hexadecimal digits, or -1."""
    cdef int value = 0
    cdef int i
    for i in range(4):
        if is_digit(text[i]):
            value = 16 * value + text[i] - ZERO
        elif ord("a") <= text[i] | LOWER_CASE <= ord("f"):
            value = 16 * value + (text[i] | LOWER_CASE) - ord("a") + 10
        else:
            return -1
    return value

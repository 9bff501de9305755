from libc.stdint cimport int64_t

from colstore.kernels.common.machine cimport Source, Target, int128
from colstore.kernels.orc.reading cimport Column, Scratch


cdef enum:
    LONGEST_VARINT = 19
    DECIMAL_TEXT = 48


cdef bint has_digits(int128 value, int64_t precision) noexcept nogil
cdef Target encode_decimals(Source values, int64_t count, Target out) noexcept nogil
cdef int64_t spell_decimal(int128 value, int64_t scale, Target text) noexcept nogil
cdef int read_decimals(Column column, int128 *out, int64_t count, Scratch *scratch) except? -1 nogil

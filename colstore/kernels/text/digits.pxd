# What the text kernels share: the NULL test, and decimal digits eight at a time.
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memchr

from colstore.kernels.common.machine cimport load64, prefetch, store64, trailing_zeros
from colstore.kernels.text.characters cimport LOWER_CASE, MINUS, PLUS, ZERO

# The kinds of column that the parsers take.
cdef enum:
    BOOLEAN
    INTEGER
    DECIMAL
    DATE
    TIMESTAMP
    FLOAT


cdef inline bint is_null(
    const uint8_t *text, int64_t length, const uint8_t *marker, int64_t marker_length
) noexcept nogil:
    """Whether a field is missing or is the marker."""
    cdef int64_t i
    if length <= 0:
        return length < 0 or marker_length == 0
    if marker_length == 0 or (length ^ marker_length) | (text[0] ^ marker[0]):
        return False
    for i in range(1, length):
        if text[i] != marker[i]:
            return False
    return True


cdef inline int64_t find_byte(
    const uint8_t *text, int64_t at, int64_t size, int byte
) noexcept nogil:
    """The next place of `byte`, or `size`."""
    if at >= size:
        return size
    cdef const uint8_t *found = <const uint8_t *>memchr(text + at, byte, size - at)
    return size if found == NULL else found - text


cdef inline bint is_word(const uint8_t *text, int64_t length, const char *word) noexcept nogil:
    """Whether the text is a lower-case word, in any case."""
    cdef int64_t i = 0
    while i < length and text[i] | LOWER_CASE == word[i]:
        i += 1
    return i == length and word[i] == 0


cdef inline void store_integer(uint8_t *values, int64_t i, int width, int64_t value) noexcept nogil:
    if width == 8:
        (<int64_t *>values)[i] = value
    elif width == 4:
        (<int32_t *>values)[i] = value
    elif width == 2:
        (<int16_t *>values)[i] = value
    else:
        values[i] = value


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return <uint8_t>(byte - ZERO) < 10


cdef inline bint all_digits(uint64_t values) noexcept nogil:
    """Whether each of eight bytes is under 10."""
    return (values | values + 0x7676767676767676ULL) & 0x8080808080808080ULL == 0


cdef inline void look_ahead(
    const uint8_t *data, const int32_t *starts, int64_t index, int64_t count
) noexcept nogil:
    """A column's fields are a row apart, by too uneven a step for the CPU to foresee."""
    if index + 16 < count:
        prefetch(data + starts[index + 16])


cdef inline uint64_t load_digits(const uint8_t *text, int64_t count) noexcept nogil:
    """The values of 1 to 8 digits, one to a byte, the last in the highest. It loads 8 bytes."""
    return (load64(text) ^ 0x3030303030303030ULL) << (64 - 8 * count)


cdef inline int64_t add_digits(uint64_t word) noexcept nogil:
    """The number that `load_digits` loaded, or -1 if it was not all digits."""
    if not all_digits(word):
        return -1
    word = (word * 2561 >> 8) & 0x00FF00FF00FF00FFULL
    word = (word * 6553601 >> 16) & 0x0000FFFF0000FFFFULL
    return word * 42949672960001ULL >> 32


cdef inline int64_t read_short(const uint8_t *text, int64_t count) noexcept nogil:
    return add_digits(load_digits(text, count))


cdef inline int64_t read_digits(const uint8_t *text, int64_t count) noexcept nogil:
    """The number in 1 to 16 digits, or -1. It loads 8 bytes at least."""
    cdef int64_t high, low
    if <uint64_t>(count - 1) < 8:
        return read_short(text, count)
    if <uint64_t>(count - 1) >= 16:
        return -1
    high = read_short(text, count - 8)
    low = read_short(text + count - 8, 8)
    return -1 if (high | low) < 0 else high * 100000000 + low


cdef inline int64_t append_digits(
    const uint8_t *text, int64_t at, int64_t length, bint by_eights, uint64_t *number
) noexcept nogil:
    """Continue a number, which may wrap, with the digits from `at` on. Returns their end."""
    cdef int64_t eight
    while by_eights and at + 8 <= length:
        eight = read_short(text + at, 8)
        if eight < 0:
            break
        number[0], at = number[0] * 100000000 + eight, at + 8
    while at < length and is_digit(text[at]):
        number[0], at = number[0] * 10 + (text[at] - ZERO), at + 1
    return at


cdef inline int64_t read_exponent(
    const uint8_t *text, int64_t at, int64_t length, int64_t *exponent
) noexcept nogil:
    """Read a signed number, held within a trillion or so. Returns its end, or -1 if none."""
    cdef bint negative = at < length and text[at] == MINUS
    cdef int64_t value = 0
    at += at < length and (negative or text[at] == PLUS)
    if at == length or not is_digit(text[at]):
        return -1
    while at < length and is_digit(text[at]):
        if value < 1000000000000LL:
            value = value * 10 + text[at] - ZERO
        at += 1
    exponent[0] = -value if negative else value
    return at


cdef inline uint64_t spread_digits(uint64_t value) noexcept nogil:
    """The eight digits of a number under 10^8, one to a byte, the first in the lowest."""
    cdef uint64_t word = value // 10000 | (value % 10000) << 32
    cdef uint64_t high = (word * 10486 >> 20) & 0x0000007F0000007FULL
    word = high | (word - 100 * high) << 16
    high = (word * 103 >> 10) & 0x000F000F000F000FULL
    return high | (word - 10 * high) << 8


cdef inline uint8_t *put_short(uint8_t *out, uint64_t value, int64_t count) noexcept nogil:
    """Write exactly `count` digits, 1 to 8, and return their end. It stores 8 bytes."""
    store64(out, (spread_digits(value) | 0x3030303030303030ULL) >> (64 - 8 * count))
    return out + count


cdef inline uint8_t *put_number(uint8_t *out, uint64_t value) noexcept nogil:
    """Write a number with no leading zeros, and return its end. It may store 7 bytes more."""
    cdef uint64_t word
    cdef int zeros
    if value >= 100000000:
        return put_short(put_number(out, value // 100000000), value % 100000000, 8)
    word = spread_digits(value)
    zeros = trailing_zeros(word | 1ULL << 56) >> 3
    store64(out, (word | 0x3030303030303030ULL) >> 8 * zeros)
    return out + 8 - zeros

# The readers of single values for `plain_values`. Each returns whether the text is of its grammar.
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdio cimport snprintf

from colstore.kernels.common.machine cimport int128, load64
from colstore.kernels.text.characters cimport COLON, LOWER_CASE, MINUS, PLUS, POINT, SPACE, ZERO
from colstore.kernels.text.digits cimport (
    append_digits, is_digit, is_word, read_digits, read_exponent, read_short,
)
from colstore.kernels.text.floats cimport ask_library, nearest_float, shortest_digits
from colstore.kernels.text.times cimport TENS, read_date, to_ticks
from colstore.kernels.text.verdicts cimport EXACT

cdef enum:
    # Any decimal number this long survives a double, and any double a decimal number that long.
    DOUBLE_DIGITS = 15
    ROUND_TRIP_DIGITS = 17
    DOUBLE_BITS = 53
    UINT64_DIGITS = 19
    DATE_LENGTH = 10

# `colstore.formats.text.plain.Measures` says what each means.
cdef struct Measures:
    int64_t whole
    int64_t fraction
    int64_t beyond_double
    bint floating
    bint beyond_int64
    bint rounded
    bint zero_padded
    bint mark_is_decimal
    bint timed
    bint zoned
    bint local
    bint beyond_nanoseconds
    bint named_null


cdef inline bint read_boolean(
    const uint8_t *text, int64_t length, bint letters_too, int64_t *value
) noexcept nogil:
    value[0] = is_word(text, length, b"true") or (letters_too and is_word(text, length, b"t"))
    return value[0] or is_word(text, length, b"false") or (
        letters_too and is_word(text, length, b"f")
    )


cdef inline bint read_integer(
    const uint8_t *text, int64_t length, uint64_t largest, Measures *seen, int64_t *value
) noexcept nogil:
    cdef int64_t negative = text[0] == MINUS
    cdef int64_t high, low
    text += negative
    length -= negative
    cdef uint64_t magnitude = read_digits(text, length)
    if magnitude > largest + negative:
        if not 16 < length <= UINT64_DIGITS:
            return False
        high, low = read_digits(text, length - 8), read_short(text + length - 8, 8)
        magnitude = <uint64_t>high * 100000000 + low
        if (high | low) < 0 or magnitude > largest + negative:
            return False
    cdef double nearest
    # Another batch's fraction could make the column a double, so it must be known what that loses.
    if magnitude > <uint64_t>1 << DOUBLE_BITS and not seen.rounded:
        nearest = magnitude
        compare_with_double(text, length, load64(<uint8_t *>&nearest), seen)
    seen.whole = max(seen.whole, length)
    seen.zero_padded |= (length > 1) & (text[0] == ZERO)
    value[0] = (magnitude ^ -negative) + negative
    return True


cdef inline bint read_decimal(
    const uint8_t *text, int64_t length, uint8_t mark, int precision, int scale, Measures *seen,
    int128 *value,
) noexcept nogil:
    cdef bint negative = text[0] == MINUS
    cdef int64_t at = negative
    cdef int64_t fraction = 0
    cdef int128 unscaled = 0
    while at < length and is_digit(text[at]):
        unscaled = unscaled * 10 + (text[at] - ZERO)
        at += 1
    cdef int64_t whole = at - negative
    if at + 1 < length and text[at] == mark:
        at += 1
        while at < length and is_digit(text[at]):
            unscaled = unscaled * 10 + (text[at] - ZERO)
            at, fraction = at + 1, fraction + 1
    if at < length or whole == 0 or fraction > scale:
        return False
    if whole - (text[negative] == ZERO) > precision - scale:
        return False
    seen.whole, seen.fraction = max(seen.whole, whole), max(seen.fraction, fraction)
    seen.zero_padded |= (whole > 1) & (text[negative] == ZERO)
    for _ in range(fraction, scale):
        unscaled *= 10
    value[0] = -unscaled if negative else unscaled
    return True


cdef inline int64_t count_significant(
    const uint8_t *text, int64_t length, uint64_t *digits
) noexcept nogil:
    """How many digits a number has, less the zeros at either end. It sets them, if up to 19."""
    cdef int64_t at, count = 0
    while length > 0 and (text[length - 1] == ZERO or not is_digit(text[length - 1])):
        length -= 1
    digits[0] = 0
    for at in range(length):
        if is_digit(text[at]) and (count or text[at] != ZERO):
            digits[0], count = digits[0] * 10 + (text[at] - ZERO), count + 1
    return count


cdef inline void compare_with_double(
    const uint8_t *text, int64_t length, uint64_t bits, Measures *seen
) noexcept nogil:
    """Note whether a long number has digits that its double lacks."""
    cdef char printed[40]
    cdef uint64_t digits, own
    cdef int64_t count = count_significant(text, length, &digits)
    if count <= DOUBLE_DIGITS or (count <= ROUND_TRIP_DIGITS and digits == shortest_digits(bits)):
        return
    seen.beyond_double = max(seen.beyond_double, count)
    seen.rounded |= count > ROUND_TRIP_DIGITS
    if not seen.rounded:
        # C's %.17g gives more digits than are needed, but they are still the double's own.
        length = snprintf(printed, 40, b"%.*e", <int>count - 1, (<double *>&bits)[0])
        while printed[length] != b"e":
            length -= 1
        count_significant(<const uint8_t *>printed, length, &own)
        seen.rounded = digits != own


cdef inline bint read_float(
    const uint8_t *text, int64_t length, uint8_t mark, int width, Measures *seen, int64_t *value
) noexcept nogil:
    """It sets the bits of a float of `width` bytes."""
    cdef uint64_t negative = text[0] == MINUS
    cdef int64_t infinity = 0x7F800000 if width == 4 else <int64_t>0x7FF << 52
    cdef uint64_t digits = 0
    cdef int64_t fraction = 0, exponent = 0, bits
    text += negative
    length -= negative
    cdef int64_t at = append_digits(text, 0, length, False, &digits)
    cdef int64_t whole = at
    if at + 1 < length and text[at] == mark:
        at = append_digits(text, at + 1, length, True, &digits)
        fraction = at - whole - 1
        if fraction == 0:
            return False
    if at == 0:
        value[0] = infinity | negative << (8 * width - 1)
        if is_word(text, length, b"nan"):
            value[0] |= infinity >> 1
        elif not (is_word(text, length, b"inf") or is_word(text, length, b"infinity")):
            return False
        seen.floating = True
        return True
    cdef bint has_exponent = at < length
    if has_exponent and (
        text[at] | LOWER_CASE != ord("e")
        or read_exponent(text, at + 1, length, &exponent) != length
        or length - at - 1 - (not is_digit(text[at + 1])) > 3
    ):
        return False
    cdef int64_t zeros = 0
    while whole + fraction - zeros > UINT64_DIGITS and text[zeros + (zeros >= whole)] == ZERO:
        zeros += 1
    bits = -1
    if whole + fraction - zeros <= UINT64_DIGITS:
        bits = nearest_float(digits, exponent - fraction, width)
    if bits < 0:
        bits = ask_library(text, length, width)
        if bits < 0 or bits == infinity:
            return False
    if whole + fraction > DOUBLE_DIGITS and not has_exponent and width == 8:
        # Most long numbers are a double that was printed in its fewest digits.
        if whole + fraction - zeros > UINT64_DIGITS or digits != shortest_digits(bits):
            compare_with_double(text, length, bits, seen)
        if whole >= UINT64_DIGITS and fraction == 0:
            seen.beyond_int64 |= whole > UINT64_DIGITS or <int64_t>(digits - negative) < 0
    seen.whole, seen.fraction = max(seen.whole, whole), max(seen.fraction, fraction)
    seen.floating |= has_exponent
    seen.zero_padded |= (whole > 1) & (text[0] == ZERO)
    if fraction and not seen.mark_is_decimal:
        seen.mark_is_decimal = (
            fraction != 3 or not 1 <= whole <= 3 or text[0] == ZERO or has_exponent
        )
    value[0] = bits | negative << (8 * width - 1)
    return True


cdef inline bint read_day(const uint8_t *text, int64_t *days) noexcept nogil:
    return text[4] == MINUS and text[7] == MINUS and read_date(text, DATE_LENGTH, days) == EXACT


cdef inline int64_t read_pair(const uint8_t *text, int64_t limit) noexcept nogil:
    """Two digits under `limit`, or else a negative number that no sum of such pairs outweighs."""
    cdef int64_t value = (text[0] - ZERO) * 10 + (text[1] - ZERO)
    return value if is_digit(text[0]) & is_digit(text[1]) & (value < limit) else -1000000


cdef inline bint read_offset(const uint8_t *text, int64_t length, int64_t *seconds) noexcept nogil:
    """Z, UTC, +01, +0100 or +01:00."""
    seconds[0] = 0
    if text[0] != PLUS and text[0] != MINUS:
        return (length == 1 and text[0] == ord("Z")) or (
            length == 3 and text[0] == ord("U") and text[1] == ord("T") and text[2] == ord("C")
        )
    if length != 3 and length != 5 and (length != 6 or text[3] != COLON):
        return False
    cdef int64_t minutes = 60 * read_pair(text + 1, 24)
    minutes += read_pair(text + length - 2, 60) if length > 3 else 0
    seconds[0] = 60 * (-minutes if text[0] == MINUS else minutes)
    return minutes >= 0


cdef inline bint read_moment(
    const uint8_t *text, int64_t length, int digits, bint floors, Measures *seen, int64_t *value
) noexcept nogil:
    """It sets the ticks, in UTC, of the unit that has `digits` digits of fraction."""
    cdef int64_t days = 0, clock = 0, offset = 0, nanos = 0, count = 0
    cdef int64_t at = DATE_LENGTH
    if length < DATE_LENGTH or not read_day(text, &days):
        return False
    if length > DATE_LENGTH:
        if length < 16 or (text[10] != SPACE and text[10] != ord("T")) or text[13] != COLON:
            return False
        clock, at = 3600 * read_pair(text + 11, 24) + 60 * read_pair(text + 14, 60), 16
        if length >= 19 and text[16] == COLON:
            clock, at = clock + read_pair(text + 17, 60), 19
            if at + 1 < length and text[at] == POINT and is_digit(text[at + 1]):
                at += 1
                while at < length and count < 9 and is_digit(text[at]):
                    nanos = nanos * 10 + (text[at] - ZERO)
                    at, count = at + 1, count + 1
                nanos *= TENS[9 - count]
        at += at + 1 < length and text[at] == SPACE
        if clock < 0 or (at < length and not read_offset(text + at, length - at, &offset)):
            return False
        seen.timed = True
    cdef int64_t seconds = days * 86400 + clock - offset
    cdef int64_t fraction = nanos // TENS[9 - digits] if nanos else 0
    if not floors and fraction * TENS[9 - digits] != nanos:
        return False
    seen.fraction = max(seen.fraction, count)
    seen.zoned |= at < length
    seen.local |= at == length
    seen.beyond_nanoseconds |= not to_ticks(seconds, nanos, TENS[9], value)
    return to_ticks(seconds, fraction, TENS[digits], value)

# Hive's spellings of a date and of a timestamp, for `parse`.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from colstore.kernels.common.machine cimport add_overflows, load64, mul_overflows
from colstore.kernels.text.characters cimport COLON, MINUS, POINT, SPACE, ZERO
from colstore.kernels.text.verdicts cimport ALTERED, EXACT, FLOORED, JUNK, OUT_OF_RANGE
from colstore.kernels.text.digits cimport all_digits, is_digit

cdef extern from *:
    """
    static const int32_t DAYS_BEFORE[] = {
        0, 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    static const int64_t TENS[] = {
        1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000};
    """
    # The days before each month of a common year; December's end is last.
    const int32_t DAYS_BEFORE[14]
    const int64_t TENS[10]


cdef inline int64_t read_parts(
    const uint8_t *text, int64_t length, uint8_t separator, unsigned int *parts
) noexcept nogil:
    """Read three numbers with `separator` between them. Returns their end, or -1."""
    cdef int64_t at = 0
    cdef int64_t first
    cdef int i
    for i in range(3):
        first = at
        parts[i] = 0
        while at < length and at - first < 8 and is_digit(text[at]):
            parts[i] = parts[i] * 10 + text[at] - ZERO
            at += 1
        if at == first or (i < 2 and (at == length or text[at] != separator)):
            return -1
        # A date's year has four digits, and its month and day two at most.
        if separator == MINUS and (at != 4 if i == 0 else at - first > 2):
            return -1
        at += i < 2
    return at


cdef inline int read_date(const uint8_t *text, int64_t length, int64_t *days) noexcept nogil:
    """The verdict on a date. It sets the days since 1970, unless that is JUNK."""
    cdef unsigned int parts[3]
    cdef uint64_t word = 0xFF
    if length == 10 and text[4] == MINUS and text[7] == MINUS:
        word = load64(text)
        word = word << 32 >> 32 | (word >> 40 & 0xFFFF) << 32 | load64(text + 2) >> 48 << 48
        word ^= 0x3030303030303030ULL
    if all_digits(word):
        word = word * 2561 >> 8
        parts[0] = (word & 0xFF) * 100 + (word >> 16 & 0xFF)
        parts[1] = word >> 32 & 0xFF
        parts[2] = word >> 48 & 0xFF
    elif read_parts(text, length, MINUS, parts) != length:
        return JUNK
    cdef unsigned int year = parts[0]
    cdef unsigned int month = parts[1]
    cdef int day = parts[2]
    if month < 1 or month > 12 or day < 1 or day > 31:
        return JUNK
    # Leap days are counted from 400 years earlier, to keep the division unsigned.
    cdef unsigned int leap_years = year + 400 - (month < 3)
    cdef int leap_days = leap_years // 4 - leap_years // 100 + leap_years // 400
    days[0] = <int64_t>year * 365 + leap_days + DAYS_BEFORE[month] + day - 719625
    if day <= DAYS_BEFORE[month + 1] - DAYS_BEFORE[month]:
        return EXACT
    cdef bint is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    return EXACT if day == 29 and is_leap else ALTERED


cdef inline bint to_ticks(
    int64_t seconds, int64_t fraction, int64_t unit, int64_t *ticks
) noexcept nogil:
    # Borrow a second before 1970, so that the earliest values do not overflow on the way.
    cdef int64_t early = seconds < 0
    return not (
        mul_overflows(seconds + early, unit, ticks)
        or add_overflows(ticks[0], fraction - early * unit, ticks)
    )


cdef inline int read_timestamp(
    const uint8_t *text, int64_t length, int digits, int64_t *value
) noexcept nogil:
    """As `read_date`, in a unit that has `digits` digits of fraction."""
    while length > 0 and text[0] <= SPACE:
        text += 1
        length -= 1
    while length > 0 and text[length - 1] <= SPACE:
        length -= 1
    cdef int64_t space = 8
    while space < length and text[space] != SPACE:
        space += 1
    cdef int64_t days = 0
    cdef int verdict = JUNK if space >= length else read_date(text, space, &days)
    if verdict == JUNK:
        return JUNK
    text += space + 1
    length -= space + 1
    cdef unsigned int clock[3]
    cdef const char *layout = b"00:00:00"
    cdef uint64_t word = 0xFF
    if (length == 8 or (length > 8 and text[8] == POINT)) and text[2] == COLON and text[5] == COLON:
        word = load64(text) ^ load64(layout)
    cdef int64_t end = 8
    if all_digits(word):
        word = word * 10 + (word >> 8)
        clock[0] = word & 0xFF
        clock[1] = word >> 24 & 0xFF
        clock[2] = word >> 48 & 0xFF
    else:
        end = read_parts(text, length, COLON, clock)
    if end < 0 or (end < length and (text[end] != POINT or not 2 <= length - end <= 10)):
        return JUNK
    if clock[0] > 23 or clock[1] > 59 or clock[2] > 59:
        verdict = ALTERED
    cdef int64_t fraction = 0
    cdef bint floored = False
    cdef int64_t i
    for i in range(end + 1, length):
        if not is_digit(text[i]):
            return JUNK
        if i - end <= digits:
            fraction += (text[i] - ZERO) * TENS[digits - (i - end)]
        elif text[i] != ZERO:
            floored = True
    cdef int64_t seconds = ((days * 24 + clock[0]) * 60 + clock[1]) * 60 + clock[2]
    if not to_ticks(seconds, fraction, TENS[digits], value):
        value[0] = 0
        return OUT_OF_RANGE
    return FLOORED if floored and verdict == EXACT else verdict

"""A column's statistics: found for each row group, merged for stripes and the file, and written.

ColumnStatistics = 1: number_of_values, 10: has_null, and one message for the column's type:
    2 integers, 3 floats, 4 strings, 6 decimals, 7 dates = 1: minimum, 2: maximum, 3: sum
    5 booleans = 1: the count of true values        8 binary = 1: the sum of lengths
    9 timestamps = 1, 2: local bounds, 3, 4: bounds in UTC milliseconds, 5, 6: their nanoseconds + 1
"""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.growing import Buffer
from cython.cimports.colstore.kernels.common.machine import add_overflows128, int128, swap32
from cython.cimports.colstore.kernels.common.varints import put_varint
from cython.cimports.colstore.kernels.common.views import Values, is_less, text_of, views_of
from cython.cimports.colstore.kernels.orc.decimals import DECIMAL_TEXT, has_digits, spell_decimal
from cython.cimports.colstore.kernels.orc.format import (
    BINARY,
    BOOLEAN,
    BYTE,
    DATE,
    DECIMAL,
    DOUBLE,
    FLOAT,
    LONG,
    is_string,
    is_timestamp,
)
from cython.cimports.colstore.kernels.orc.integers import find_extremes
from cython.cimports.colstore.kernels.orc.protobuf import (
    begin_message,
    end_message,
    put_bytes,
    put_double,
    put_signed,
    put_unsigned,
)
from cython.cimports.colstore.kernels.orc.statistics import LONGEST_BOUND
from cython.cimports.colstore.kernels.orc.writing import ColumnType, Summary, float_at
from cython.cimports.libc.math import INFINITY, NAN
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t, uint64_t

Dense = cython.typedef(pointer[cython.const[Values]])
Known = cython.typedef(pointer[cython.const[Summary]])
Message = cython.typedef(pointer[Buffer])

MINIMUM = cython.declare(cython.const[int64_t], 1)
MAXIMUM = cython.declare(cython.const[int64_t], 2)
SUM = cython.declare(cython.const[int64_t], 3)
MILLISECOND = cython.declare(cython.const[int64_t], 1_000_000)


def summarise_integers(
    summary: pointer[Summary], values: pointer[cython.const[int64_t]], count: int64_t
) -> cython.void:
    """The sum's high and low halves are added up apart, so that neither can overflow."""
    low: int64_t = 0
    high: int64_t = 0
    find_extremes(values, count, address(low), address(high))
    upper: int64_t = 0
    wrapped: uint64_t = 0
    i: int64_t
    for i in range(count):
        upper += values[i] >> 32
        wrapped += values[i]
    lower: uint64_t = wrapped - (cast(uint64_t, upper) << 32)
    summary.low, summary.high = low, high
    summary.total = cast(int128, upper) * (cast(int64_t, 1) << 32) + cast(int128, lower)


def summarise_floats(summary: pointer[Summary], values: Dense) -> cython.void:
    """The bounds leave out NaN, and the sum does not."""
    low: cython.double = INFINITY
    high: cython.double = -INFINITY
    total: cython.double = 0
    i: int64_t
    for i in range(values.count):
        value: cython.double = float_at(values, i)
        if value < low:
            low = value
        if value > high:
            high = value
        total += value
    summary.float_low, summary.float_high, summary.float_total = low, high, total


def summarise_decimals(summary: pointer[Summary], values: Dense) -> cython.void:
    numbers = cast(pointer[cython.const[int128]], values.data)
    low: int128 = numbers[0] if values.count else 0
    high: int128 = low
    total: int128 = 0
    has_overflowed: cython.bint = False
    i: int64_t
    for i in range(values.count):
        if numbers[i] < low:
            low = numbers[i]
        if numbers[i] > high:
            high = numbers[i]
        has_overflowed |= add_overflows128(total, numbers[i], address(total))
    summary.low, summary.high = low, high
    summary.total, summary.has_overflowed = total, has_overflowed


def summarise_strings(summary: pointer[Summary], values: Dense) -> cython.void:
    """Only the bounds, so the values may be a dictionary's entries."""
    views = views_of(values)
    low, high = views, views
    i: int64_t
    for i in range(values.count):
        prefix: uint32_t = swap32(views[i].prefix)
        if prefix <= swap32(low.prefix) and is_less(views + i, low):
            low = views + i
        if prefix >= swap32(high.prefix) and is_less(high, views + i):
            high = views + i
    if values.count:
        summary.text_low, summary.text_high = low[0], high[0]


def merge(whole: pointer[Summary], part: Known) -> cython.void:
    has_null: cython.bint = whole.has_null or part.has_null
    if not whole.values:
        whole[0] = part[0]
    elif part.values:
        whole.values += part.values
        whole.low, whole.high = min(whole.low, part.low), max(whole.high, part.high)
        whole.has_overflowed |= part.has_overflowed
        whole.has_overflowed |= add_overflows128(whole.total, part.total, address(whole.total))
        whole.float_low = min(whole.float_low, part.float_low)
        whole.float_high = max(whole.float_high, part.float_high)
        whole.float_total += part.float_total
        if is_less(address(part.text_low), address(whole.text_low)):
            whole.text_low = part.text_low
        if is_less(address(whole.text_high), address(part.text_high)):
            whole.text_high = part.text_high
    whole.has_null = has_null


@cython.cfunc
@cython.nogil
def _put_integers(
    out: Message, number: int64_t, summary: Known, has_sum: cython.bint
) -> cython.int:
    start: int64_t = begin_message(out, number)
    if summary.values:
        put_signed(out, MINIMUM, summary.low)
        put_signed(out, MAXIMUM, summary.high)
    if has_sum and summary.total == cast(int64_t, summary.total):
        put_signed(out, SUM, summary.total)
    return end_message(out, start)


@cython.cfunc
@cython.nogil
def _put_floats(out: Message, summary: Known, is_legacy: cython.bint) -> cython.int:
    start: int64_t = begin_message(out, 3)
    # Java orders -0.0 before 0.0, and SQL does not.
    low: cython.double = summary.float_low if summary.float_low else -0.0
    high: cython.double = summary.float_high if summary.float_high else 0.0
    if low > high:
        low = high = NAN
    if is_legacy and summary.float_total != summary.float_total:
        high = NAN  # Hive 2 ignores the sum, and orders NaN last.
    if summary.values:
        put_double(out, MINIMUM, low)
        put_double(out, MAXIMUM, high)
    put_double(out, SUM, summary.float_total)
    return end_message(out, start)


@cython.cfunc
@cython.nogil
def _put_strings(out: Message, summary: Known) -> cython.int:
    """ORC 1.3 to 1.5 take a missing minimum for "all NULL", so it is all or nothing."""
    if max(summary.text_low.length, summary.text_high.length) > LONGEST_BOUND:
        return 0
    start: int64_t = begin_message(out, 4)
    if summary.values:
        put_bytes(out, MINIMUM, text_of(address(summary.text_low)), summary.text_low.length)
        put_bytes(out, MAXIMUM, text_of(address(summary.text_high)), summary.text_high.length)
    put_signed(out, SUM, summary.total)
    return end_message(out, start)


@cython.cfunc
@cython.nogil
def _put_decimal(out: Message, number: int64_t, value: int128, scale: int64_t) -> cython.int:
    text = cython.declare(uint8_t[DECIMAL_TEXT])
    start: int64_t = spell_decimal(value, scale, text)
    return put_bytes(out, number, address(text[start]), DECIMAL_TEXT - start)


@cython.cfunc
@cython.nogil
def _put_decimals(out: Message, summary: Known, scale: int64_t) -> cython.int:
    start: int64_t = begin_message(out, 6)
    if summary.values:
        _put_decimal(out, MINIMUM, summary.low, scale)
        _put_decimal(out, MAXIMUM, summary.high, scale)
    if not summary.has_overflowed and has_digits(summary.total, 38):
        _put_decimal(out, SUM, summary.total, scale)
    return end_message(out, start)


@cython.cfunc
@cython.nogil
def _put_timestamps(
    out: Message, summary: Known, per_second: int64_t, is_legacy: cython.bint
) -> cython.int:
    tick: int64_t = 1000 * MILLISECOND // per_second
    low: int128 = summary.low * tick
    high: int128 = summary.high * tick
    first: int128 = low // MILLISECOND - (low % MILLISECOND < 0)
    last: int128 = high // MILLISECOND - (high % MILLISECOND < 0)
    if summary.values and (first != cast(int64_t, first) or last != cast(int64_t, last)):
        return 0
    start: int64_t = begin_message(out, 9)
    if summary.values:
        if is_legacy:  # Hive 2.2 knows only these, and would take their absence for "all NULL".
            put_signed(out, MINIMUM, first)
            put_signed(out, MAXIMUM, last)
        put_signed(out, 3, first)
        put_signed(out, 4, last)
        put_unsigned(out, 5, low - first * MILLISECOND + 1)
        put_unsigned(out, 6, high - last * MILLISECOND + 1)
    return end_message(out, start)


def put_statistics(
    out: Message, type: pointer[cython.const[ColumnType]], summary: Known, is_legacy: cython.bint
) -> cython.int:
    """The fields of a ColumnStatistics."""
    kind: int64_t = type.kind
    start: int64_t
    put_unsigned(out, 1, summary.values)
    if BYTE <= kind <= LONG or kind == DATE:
        _put_integers(out, 7 if kind == DATE else 2, summary, kind != DATE)
    elif kind == FLOAT or kind == DOUBLE:
        _put_floats(out, summary, is_legacy)
    elif is_string(kind):
        _put_strings(out, summary)
    elif kind == DECIMAL:
        _put_decimals(out, summary, type.scale)
    elif is_timestamp(kind):
        _put_timestamps(out, summary, type.per_second, is_legacy)
    elif kind == BOOLEAN:
        start = begin_message(out, 5)
        packed: int64_t = begin_message(out, 1)
        put_varint(out, summary.total)
        end_message(out, packed)
        end_message(out, start)
    elif kind == BINARY:
        start = begin_message(out, 8)
        put_signed(out, 1, summary.total)
        end_message(out, start)
    return put_unsigned(out, 10, summary.has_null)

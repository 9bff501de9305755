"""Hive's spellings of booleans, integers, decimals, dates and timestamps (LazySimpleSerDe).

Fields are as `split` describes them. `out` gets what Hive reads (zero for NULL) and `verdicts`
a verdict for each. The result is the set of verdicts as bits, from which EXACT may be missing. The
usual spelling is read a word at a time, and any other by a plain loop.
"""

import cython
from cython.cimports.colstore.kernels.common.growing import zeroed
from cython.cimports.colstore.kernels.common.machine import int128
from cython.cimports.colstore.kernels.text.characters import LOWER_CASE, MINUS, PLUS, POINT, ZERO
from cython.cimports.colstore.kernels.text.digits import (
    DATE,
    DECIMAL,
    INTEGER,
    TIMESTAMP,
    add_digits,
    is_digit,
    is_null,
    is_word,
    load_digits,
    read_digits,
    read_exponent,
    store_integer,
)
from cython.cimports.colstore.kernels.text.times import read_date, read_timestamp
from cython.cimports.colstore.kernels.text.verdicts import ABSENT, ALTERED, EXACT, JUNK
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memset

Column = cython.struct(
    kind=uint8_t,
    size=cython.int,
    scale=cython.int,
    starts=cython.pointer[cython.const[int32_t]],
    stops=cython.pointer[cython.const[int32_t]],
    out=cython.p_uchar,
    verdicts=cython.p_uchar,
    seen=cython.int,
)
Text = cython.struct(
    data=cython.p_const_uchar,
    wide_until=int64_t,
    marker=cython.p_const_uchar,
    marker_length=int64_t,
)
# So many rows of usual length stay in the first-level cache while each column is parsed.
TILE_ROWS = cython.declare(cython.const[int64_t], 256)
POWERS = cython.declare(int128[39])
POWERS[0] = 1
for _power in range(1, 39):
    POWERS[_power] = POWERS[_power - 1] * 10


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _boolean(
    text: cython.p_const_uchar,
    length: int64_t,
    extended: cython.bint,
    value: cython.pointer[int64_t],
) -> cython.int:
    if extended and length == 1:
        value[0] = text[0] in b"tT1"
        return EXACT if text[0] in b"tT1fF0" else JUNK
    value[0] = is_word(text, length, b"true")
    return EXACT if value[0] or is_word(text, length, b"false") else JUNK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _any_integer(
    text: cython.p_const_uchar, length: int64_t, largest: int64_t, value: cython.pointer[int64_t]
) -> cython.int:
    negative: cython.bint = text[0] == MINUS
    first: int64_t = negative or text[0] == PLUS
    at: int64_t = first
    magnitude: int128 = 0
    verdict: cython.int = EXACT
    i: int64_t
    while at < length and is_digit(text[at]):
        magnitude = magnitude * 10 + (text[at] - ZERO)
        if magnitude - negative > largest:
            return JUNK
        at += 1
    if (at < length and text[at] != POINT) or (at == first and at + 1 >= length):
        return JUNK
    for i in range(at + 1, length):
        if not is_digit(text[i]):
            return JUNK
        if text[i] != ZERO:
            verdict = ALTERED
    value[0] = cython.cast(int64_t, -magnitude if negative else magnitude)
    return verdict


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _any_decimal(
    text: cython.p_const_uchar,
    length: int64_t,
    precision: cython.int,
    scale: cython.int,
    value: cython.pointer[int128],
) -> cython.int:
    negative: cython.bint = text[0] == MINUS
    first: int64_t = negative or text[0] == PLUS
    end: int64_t = first
    point: int64_t = -1
    exponent: int64_t = 0
    while end < length and (is_digit(text[end]) or (text[end] == POINT and point < 0)):
        if text[end] == POINT:
            point = end
        end += 1
    if end - first == (point >= 0):
        return JUNK
    if end < length and (
        text[end] | LOWER_CASE != ord("e")
        or read_exponent(text, end + 1, length, cython.address(exponent)) != length
    ):
        return JUNK
    wanted: int64_t = (point if point >= 0 else end) - first + exponent + scale
    magnitude: int128 = 0
    verdict: cython.int = EXACT
    i: int64_t
    for i in range(first, end):
        if i == point:
            continue
        if wanted > 0:
            if magnitude >= POWERS[precision - 1]:
                return JUNK
            magnitude = magnitude * 10 + (text[i] - ZERO)
        elif text[i] != ZERO:
            verdict = ALTERED
            magnitude += wanted == 0 and text[i] >= ord("5")
        wanted -= 1
    if magnitude != 0:
        wanted = max(wanted, 0)
        if wanted >= precision or magnitude >= POWERS[precision - wanted]:
            return JUNK
        magnitude *= POWERS[wanted]
    value[0] = -magnitude if negative else magnitude
    return verdict


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _padded_decimal(text: cython.p_const_uchar, length: int64_t, scale: cython.int) -> int128:
    """The unscaled value of digits that are padded to the scale, or -1."""
    if scale == 0:
        return read_digits(text, length)
    point: int64_t = length - scale - 1
    if point < 1 or text[point] != POINT:
        return -1
    if length <= 8:
        word: uint64_t = load_digits(text, length)
        below: int64_t = 64 - 8 * scale
        return add_digits(word >> below << below | word << (72 - below) >> (64 - below))
    whole: int64_t = read_digits(text, point)
    fraction: int64_t = read_digits(text + point + 1, scale)
    if whole | fraction < 0:
        return -1
    return cython.cast(int128, whole) * cython.cast(int64_t, POWERS[scale]) + fraction


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _largest(width: cython.int) -> uint64_t:
    return cython.cast(uint64_t, -1) >> (65 - 8 * width)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _usual_integers(
    column: Column, given: Text, size: cython.int, first: int64_t, stop: int64_t
) -> int64_t:
    """Read plain integers from `first` on, and return where one is not."""
    largest: uint64_t = _largest(size)
    i: int64_t
    for i in range(first, stop):
        if column.stops[i] > given.wide_until:
            return i
        text = given.data + column.starts[i]
        length: int64_t = column.stops[i] - column.starts[i] - 1
        negative: int64_t = text[0] == MINUS
        magnitude: uint64_t = read_digits(text + negative, length - negative)
        if magnitude > largest:
            return i
        store_integer(column.out, i, size, (magnitude ^ -negative) + negative)
    return stop


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _usual_decimals(column: Column, given: Text, first: int64_t, stop: int64_t) -> int64_t:
    limit: int128 = POWERS[column.size]
    i: int64_t
    for i in range(first, stop):
        if column.stops[i] > given.wide_until:
            return i
        text = given.data + column.starts[i]
        length: int64_t = column.stops[i] - column.starts[i] - 1
        negative: int64_t = text[0] == MINUS
        unscaled: int128 = _padded_decimal(text + negative, length - negative, column.scale)
        if not 0 <= unscaled < limit:
            return i
        cython.cast(cython.pointer[int128], column.out)[i] = (unscaled ^ -negative) + negative
    return stop


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _any_field(column: Column, given: Text, i: int64_t) -> cython.int:
    text = given.data + column.starts[i]
    length: int64_t = column.stops[i] - column.starts[i] - 1
    absent: cython.bint = length == 0 or is_null(text, length, given.marker, given.marker_length)
    if column.kind == DECIMAL:
        out = cython.cast(cython.pointer[int128], column.out) + i
        out[0] = 0
        return ABSENT if absent else _any_decimal(text, length, column.size, column.scale, out)
    value: int64_t = 0
    verdict: cython.int
    if absent:
        verdict = ABSENT
    elif column.kind == DATE:
        verdict = read_date(text, length, cython.address(value))
    elif column.kind == TIMESTAMP:
        verdict = read_timestamp(text, length, column.scale, cython.address(value))
    elif column.kind == INTEGER:
        verdict = _any_integer(text, length, _largest(column.size), cython.address(value))
    else:
        verdict = _boolean(text, length, column.scale, cython.address(value))
    store_integer(column.out, i, column.size, value)
    return verdict


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _parse_tile(column: Column, given: Text, i: int64_t, stop: int64_t) -> cython.int:
    seen: cython.int = 0
    memset(column.verdicts + i, EXACT, stop - i)
    while i < stop:
        # A constant size lets the compiler make a loop for each.
        if column.kind == INTEGER and column.size == 8:
            i = _usual_integers(column, given, 8, i, stop)
        elif column.kind == INTEGER and column.size == 4:
            i = _usual_integers(column, given, 4, i, stop)
        elif column.kind == INTEGER:
            i = _usual_integers(column, given, column.size, i, stop)
        elif column.kind == DECIMAL:
            i = _usual_decimals(column, given, i, stop)
        if i < stop:
            verdict: cython.int = _any_field(column, given, i)
            column.verdicts[i] = verdict
            seen |= 1 << verdict
            i += 1
    return seen


@cython.cfunc
def _borrow(
    kind: str,
    size: cython.int,
    scale: cython.int,
    starts: cython.const[int32_t][::1],
    stops: cython.const[int32_t][::1],
    out: uint8_t[::1],
    verdicts: uint8_t[::1],
) -> Column:
    return Column(
        kind=("boolean", "integer", "decimal", "date", "timestamp").index(kind),
        size=size,
        scale=scale,
        starts=cython.address(starts[0]),
        stops=cython.address(stops[0]),
        out=cython.address(out[0]),
        verdicts=cython.address(verdicts[0]),
        seen=0,
    )


def parse_columns(
    data: cython.const[uint8_t][::1], marker: cython.const[uint8_t][::1], columns: list
) -> list:
    """Parse columns of one length, each `(kind, size, scale, starts, stops, out, verdicts)`.

    kind         size                  scale
    "boolean"    1 byte                1 to allow t, f, 1 and 0
    "integer"    1, 2, 4 or 8 bytes
    "decimal"    precision, up to 38   up to the precision
    "date"       4 bytes
    "timestamp"  8 bytes               the unit's digits of fraction

    All take a few rows in turn, so that those come from memory once and not once for each column.
    """
    width: int64_t = len(columns)
    count: int64_t = len(columns[0][3]) if width else 0
    given = cython.declare(Text)
    given.data = cython.address(data[0])
    given.marker = cython.address(marker[0])
    given.marker_length = marker.shape[0]
    # Numbers are read a word at a time before the NULL test, unless the marker might be one.
    could_be_number: cython.bint = marker.shape[0] > 0 and is_digit(marker[marker.shape[0] - 1])
    given.wide_until = -1 if could_be_number else data.shape[0] - 9
    borrowed = cython.cast(cython.pointer[Column], zeroed(width, cython.sizeof(Column)))
    first: int64_t = 0
    k: int64_t
    try:
        for k in range(width):
            kind, size, scale, starts, stops, out, verdicts = columns[k]
            borrowed[k] = _borrow(kind, size, scale, starts, stops, out, verdicts)
        with cython.nogil:
            while first < count:
                stop: int64_t = min(first + TILE_ROWS, count)
                for k in range(width):
                    borrowed[k].seen |= _parse_tile(borrowed[k], given, first, stop)
                first = stop
        return [borrowed[k].seen for k in range(width)]
    finally:
        free(borrowed)

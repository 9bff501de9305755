"""The CSV tokenizer (RFC 4180): finds where records end, cuts them into fields, and unquotes those.

    record := field (separator field)* (LF | CR | CRLF)
    field  := quote (any byte but a quote | quote quote | escape quote | escape escape)* quote
            | any bytes but a separator or a line end, the first of them not a quote

`quote` and `escape` are -1 where there is none. With `spaced`, spaces before a field are dropped.
Fields are ranges, as `split` describes them, that include their quotes. The text must be followed
by 64 readable bytes.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import load64, pack_flags, trailing_zeros
from cython.cimports.colstore.kernels.text.characters import CARRIAGE_RETURN, LINE_FEED, SPACE
from cython.cimports.colstore.kernels.text.digits import find_byte, look_ahead
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint64_t
from cython.cimports.libc.string import memcpy, memset

TEXT_AFTER_QUOTE = -1
UNCLOSED_QUOTE = -2
# The last record nearly always ends this close to the end of a block.
_TAIL_BYTES = cython.declare(cython.const[int64_t], 16 << 10)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_escaped(text: cython.p_const_uchar, at: int64_t, escape: cython.int) -> cython.bint:
    """Whether an odd number of escapes precedes a byte that is inside quotes."""
    first: int64_t = at
    while text[first - 1] == escape:
        first -= 1
    return (at - first) & 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_blank(text: cython.p_const_uchar, at: int64_t, end: int64_t, also: uint8_t) -> cython.bint:
    while at < end and (text[at] == SPACE or text[at] == also):
        at += 1
    return at == end


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_line_end(byte: uint8_t) -> cython.bint:
    return (byte == LINE_FEED) | (byte == CARRIAGE_RETURN)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _after_line_end(text: cython.p_const_uchar, start: int64_t, at: int64_t) -> int64_t:
    """The place after the last line end from `start` to before `at`, or 0."""
    while at > start and not _is_line_end(text[at - 1]):
        at -= 1
    return at if at > start else 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _marks(
    text: cython.p_const_uchar,
    left: int64_t,
    separator: uint8_t,
    quote: uint8_t,
    line_ends: cython.bint,
) -> uint64_t:
    """A bit for each separator, quote and line end among 64 bytes, or the `left` that remain."""
    flags = cython.declare(uint8_t[64])
    word: uint64_t = 0
    one: uint64_t = 1
    i: cython.int
    for i in range(64):
        flags[i] = (text[i] == separator) | (text[i] == quote) | (line_ends & _is_line_end(text[i]))
    for i in range(8):
        word |= pack_flags(load64(cython.address(flags[8 * i]))) << (8 * i)
    return word if left >= 64 else word & ((one << left) - 1)


def last_record_end(
    data: cython.const[uint8_t][::1],
    separator: uint8_t,
    quote: cython.int,
    escape: cython.int,
    spaced: cython.bint,
) -> int:
    """Where the last whole record ends, or 0. It visits only the quotes, and so runs far ahead."""
    text = cython.address(data[0])
    # A CR at the very end may be half of a CRLF.
    size: int64_t = data.shape[0] - (data.shape[0] and text[data.shape[0] - 1] == CARRIAGE_RETURN)
    tail: int64_t = max(size - _TAIL_BYTES, 0)
    end: int64_t = 0
    is_inside: cython.bint
    word: uint64_t
    base: int64_t
    at: int64_t
    closed: int64_t
    before: int64_t
    with cython.nogil:
        while True:
            is_inside, closed = False, 0
            base = size if quote < 0 else find_byte(text, 0, size, quote)
            while base < size:
                word = _marks(text + base, size - base, quote, quote, False)
                while word:
                    at = base + trailing_zeros(word)
                    word &= word - 1
                    if is_inside:
                        is_inside, closed = _is_escaped(text, at, escape), at + 1
                        continue
                    before = at
                    while spaced and before > 0 and text[before - 1] == SPACE:
                        before -= 1
                    is_inside = (
                        before == 0
                        or text[before - 1] == separator
                        or at == closed
                        or _is_line_end(text[before - 1])
                    )
                    if is_inside and at > tail:
                        end = max(end, _after_line_end(text, max(closed, tail), at))
                base = find_byte(text, base + 64, size, quote)
            if not is_inside:
                end = max(end, _after_line_end(text, max(closed, tail), size))
            if end or not tail:
                break
            tail = 0
    return end


def split_records(
    data: cython.const[uint8_t][::1],
    separator: uint8_t,
    quote: cython.int,
    escape: cython.int,
    spaced: cython.bint,
    keep_empty: cython.bint,
    lenient: cython.bint,
    bounds: int32_t[:, ::1],
    lines: int32_t[::1],
) -> tuple:
    """Cut whole records into fields: rows k and k + 1 of `bounds` are field k's starts and stops.

    `lines` gets the line on which each record begins. Returns (bytes read, lines read, records,
    empty records dropped, records padded or cut, fault). It stops when `bounds` is full, or before
    a record at fault: TEXT_AFTER_QUOTE, UNCLOSED_QUOTE, or the wrong number of fields that it has.
    """
    text = cython.address(data[0])
    size: int64_t = data.shape[0]
    stride: int64_t = bounds.shape[1]
    width: int64_t = bounds.shape[0] - 1
    marked_quote: uint8_t = separator if quote < 0 else quote
    records: int64_t = 0
    empties: int64_t = 0
    mended: int64_t = 0
    line: int64_t = 0
    # Of the record in hand:
    first: int64_t = 0
    first_line: int64_t = 0
    fields: int64_t = 0
    has_extra: cython.bint = False
    has_stray: cython.bint = False
    is_faulty: cython.bint = False
    # Of the field in hand: its start, and the end of its closing quote if it has one.
    start: int64_t = 0
    closed: int64_t = -1
    is_inside: cython.bint = False
    base: int64_t = -64
    word: uint64_t = 0
    at: int64_t
    byte: uint8_t
    out = cython.address(bounds[0, 0])
    with cython.nogil:
        while True:
            if word == 0:
                base += 64
                if base >= size:
                    break
                word = _marks(text + base, size - base, separator, marked_quote, True)
                continue
            at = base + trailing_zeros(word)
            word &= word - 1
            byte = text[at]
            if is_inside:
                if byte == quote:
                    is_inside = _is_escaped(text, at, escape)
                    closed = at + 1
                elif byte != separator:
                    line += byte == CARRIAGE_RETURN or text[at - 1] != CARRIAGE_RETURN
                continue
            if byte == quote:
                # A doubled quote closes the quoted part and opens another.
                is_inside = (
                    at == start or at == closed or (spaced and _is_blank(text, start, at, SPACE))
                )
                continue
            if at < start:  # The LF of a CRLF.
                continue
            if start < closed < at:
                has_stray |= not _is_blank(text, closed, at, SPACE)
            fields += 1
            if fields <= width:
                out += stride
                out[0] = at + 1
            else:
                has_extra |= not _is_blank(text, start, at, SPACE)
            start = at + 1
            if byte == separator:
                continue

            if not keep_empty and _is_blank(text, first, at, separator):
                empties += 1
            else:
                if fields < width or has_extra or has_stray:
                    is_faulty = not lenient
                    if is_faulty:
                        break
                    mended += 1
                    for _ in range(fields, width):
                        out += stride
                        out[0] = start
                bounds[0, records], lines[records] = first, first_line
                records += 1
            start += byte == CARRIAGE_RETURN and start < size and text[start] == LINE_FEED
            line += 1
            first, first_line, fields, has_extra, has_stray = start, line, 0, False, False
            if records == stride:
                break
            out = cython.address(bounds[0, records])
    fault = 0
    if is_inside:
        fault = UNCLOSED_QUOTE
    elif is_faulty:
        fault = TEXT_AFTER_QUOTE if has_stray else fields
    return first, first_line, records, empties, mended, fault


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _unquote(
    text: cython.p_const_uchar, length: int64_t, escape: cython.int, out: cython.p_uchar
) -> int64_t:
    """Copy a field that opens with a quote. Whatever follows the closing one is kept as it is."""
    quote: uint8_t = text[0]
    filled: int64_t = 0
    at: int64_t = 1
    while at < length:
        if text[at] == quote:
            at += 1
            if at == length or text[at] != quote:
                break
        elif text[at] == escape and (text[at + 1] == quote or text[at + 1] == escape):
            at += 1
        out[filled] = text[at]
        filled, at = filled + 1, at + 1
    at = min(at, length)
    memcpy(out + filled, text + at, length - at)
    return filled + length - at


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _holds(text: cython.p_const_uchar, length: int64_t, byte: uint8_t) -> cython.bint:
    ones: uint64_t = 0x0101010101010101
    word: uint64_t
    at: int64_t
    for at in range(0, length, 8):
        word = load64(text + at) ^ (ones * byte)
        word = (word - ones) & ~word & (ones << 7)
        if word:
            return at + (trailing_zeros(word) >> 3) < length
    return False


def copy_strings(
    data: cython.const[uint8_t][::1],
    starts: cython.const[int32_t][::1],
    stops: cython.const[int32_t][::1],
    quote: cython.int,
    escape: cython.int,
    spaced: cython.bint,
    empty_is_null: cython.bint,
    out: uint8_t[::1],
    offsets: int32_t[::1],
    validity: uint8_t[::1],
) -> int:
    """Fill a string array's buffers, and count its NULLs. `out` needs 32 bytes to spare."""
    base = cython.address(data[0])
    first = cython.address(out[0])
    count: int64_t = starts.shape[0]
    filled: int64_t = 0
    nulls: int64_t = 0
    length: int64_t
    i: int64_t
    with cython.nogil:
        memset(cython.address(validity[0]), 0xFF, validity.shape[0])
        offsets[0] = 0
        for i in range(count):
            look_ahead(base, cython.address(starts[0]), i, count)
            text = base + starts[i]
            length = stops[i] - starts[i] - 1
            while spaced and length > 0 and text[0] == SPACE:
                text, length = text + 1, length - 1
            if length < empty_is_null:
                validity[i >> 3] &= ~(1 << (i & 7))
                nulls, length = nulls + 1, 0
            elif length and text[0] == quote:
                if (
                    text[length - 1] != quote
                    or _holds(text + 1, length - 2, quote)
                    or (escape >= 0 and _holds(text, length, escape))
                ):
                    filled += _unquote(text, length, escape, first + filled)
                    length = 0
                else:
                    text, length = text + 1, max(length - 2, 0)
            if length <= 32:
                memcpy(first + filled, text, 32)
            else:
                memcpy(first + filled, text, length)
            filled += length
            offsets[i + 1] = filled
    return nulls

"""Cuts CSV text at the end of a record, and leaves each record with the same number of fields.

Arrow's parser then takes the blocks on any thread. It cannot say on which line a record began, and
it lets a quote that never closes swallow the rest of the file.
"""

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t

_QUOTE = cython.declare(cython.const[uint8_t], 34)
_SPACE = cython.declare(cython.const[uint8_t], 32)
_LF = cython.declare(cython.const[uint8_t], 10)
_CR = cython.declare(cython.const[uint8_t], 13)


def tidy(
    data: cython.const[uint8_t][::1],
    out: uint8_t[::1],
    starts: int32_t[::1],
    separator: uint8_t,
    width: int64_t,
    drop_spaces: cython.bint,
    keep_empty: cython.bint,
    lenient: cython.bint,
) -> tuple:
    """Copy the whole records of `data` to `out`, noting in `starts` the line of each.

    Returns (bytes read, bytes written, records, lines, empty records dropped, records padded or
    cut, fields). It stops when `out` or `starts` is full, or with `fields` above 0 before a record
    that has that many fields in place of `width`, or with -1 before one that has text after a
    closing quote.
    """
    size: int64_t = data.shape[0]
    text = cython.address(data[0])
    copy = cython.address(out[0])
    read: int64_t = 0
    written: int64_t = 0
    records: int64_t = 0
    lines: int64_t = 0
    empties: int64_t = 0
    mended: int64_t = 0
    wrong: int64_t = 0
    at: int64_t
    to: int64_t
    cut: int64_t
    fields: int64_t
    filled: int64_t
    inner_lines: int64_t
    byte: uint8_t = 0
    is_quoted: cython.bint
    has_stray: cython.bint
    with cython.nogil:
        while records < starts.shape[0] and written + size - read + width < out.shape[0]:
            at, to, cut = read, written, written
            fields, filled, inner_lines, has_stray = 0, 0, 0, False
            byte = separator
            while byte == separator:
                fields += 1
                while drop_spaces and at < size and text[at] == _SPACE:
                    at += 1
                is_quoted = at < size and text[at] == _QUOTE
                # A doubled quote closes the quoted part and opens another.
                while at < size and text[at] == _QUOTE:
                    filled = fields
                    copy[to] = _QUOTE
                    at, to = at + 1, to + 1
                    while at < size:
                        byte = copy[to] = text[at]
                        at, to = at + 1, to + 1
                        if byte == _QUOTE:
                            break
                        inner_lines += byte == _CR or (byte == _LF and text[at - 2] != _CR)
                while True:
                    byte = text[at] if at < size else _LF
                    at += 1
                    if byte == separator or byte == _LF or byte == _CR:
                        break
                    if byte != _SPACE:
                        filled = fields
                        has_stray |= is_quoted
                    copy[to] = byte
                    to += 1
                cut = to if fields <= width else cut
                copy[to] = separator
                to += 1
            if at > size or (byte == _CR and at == size):
                break  # The rest of this record, or of its CRLF, is yet to come.
            if filled == 0 and not keep_empty:
                empties += 1
            else:
                if fields < width or filled > width or has_stray:
                    if not lenient:
                        wrong = -1 if has_stray else fields
                        break
                    mended += 1
                while fields < width:
                    copy[cut] = separator
                    cut, fields = cut + 1, fields + 1
                copy[cut] = _LF
                written = cut + 1
                starts[records] = cython.cast(int32_t, lines)
                records += 1
            read = at + (byte == _CR and text[at] == _LF)
            lines += inner_lines + 1
    return read, written, records, lines, empties, mended, wrong

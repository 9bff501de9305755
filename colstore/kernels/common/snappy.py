"""The decompressor for raw Snappy, which no package offers to C callers.

    stream  = length (varint), element*
    element = LLLLLL00, bytes                 a literal of L + 1 bytes, for L under 60
            | NNNNNN00, length - 1, bytes     a literal whose length takes N - 59 bytes
            | DDDLLL01 DDDDDDDD               a copy of L + 4 bytes from distance D
            | LLLLLL10, distance (2 bytes)    a copy of L + 1 bytes
            | LLLLLL11, distance (4 bytes)

Column data is mostly short elements in no predictable order, so the main loop has no branch on
an element's kind: it always moves 32 bytes, from the input or from the output.
"""

import cython
from cython.cimports.colstore.kernels.common.codec import CODEC_FAILED
from cython.cimports.colstore.kernels.common.machine import load32, move32, unlikely
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t, uint64_t, uintptr_t
from cython.cimports.libc.string import memcpy, memset

Input = cython.typedef(cython.pointer[cython.const[uint8_t]])
Output = cython.typedef(cython.pointer[uint8_t])
Cursor = cython.struct(at=int64_t, filled=int64_t)

LITERAL = cython.declare(cython.const[int64_t], 0)
SHORT_COPY = cython.declare(cython.const[int64_t], 1)
LONG_COPY = cython.declare(cython.const[int64_t], 3)
LONGEST_INLINE_LITERAL = cython.declare(cython.const[int64_t], 60)
# The most that the main loop reads or writes beyond its place, with a tag and a word to spare.
MARGIN = cython.declare(cython.const[int64_t], 112)

# By tag: the length, the distance's bits in the tag, and the mask of its bits after the tag.
# A length of 0 marks the elements that the main loop leaves to `_one_element`.
_LENGTHS = cython.declare(uint8_t[256])
_HIGH_DISTANCES = cython.declare(uint32_t[256])
_MASKS = cython.declare(uint32_t[256])
for _tag in range(256):
    _kind, _length = _tag & 3, (_tag >> 2) + 1
    if _kind == SHORT_COPY:
        _length, _HIGH_DISTANCES[_tag] = (_tag >> 2 & 7) + 4, _tag >> 5 << 8
    _is_rare = _kind == LONG_COPY or (_kind == LITERAL and _length > LONGEST_INLINE_LITERAL)
    _LENGTHS[_tag] = 0 if _is_rare else _length
    _MASKS[_tag] = (1 << 8 * _kind) - 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _repeat(out: Output, distance: int64_t, length: int64_t) -> cython.void:
    """A copy that overlaps itself, where 32 more bytes may be written."""
    if distance == 1:
        memset(out, (out - 1)[0], 64)
        return
    source: Output = out - distance
    end: Output = out + length
    while out < end:  # Each move doubles the pattern that lies behind `out`.
        move32(out, source)
        step: int64_t = min(out - source, 32)
        out += step
        if step == 32:
            source += 32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _many_elements(
    data: Input, size: int64_t, out: Output, total: int64_t, cursor: Cursor
) -> Cursor:
    """Stops near either end, and at an element that is rare or malformed."""
    at: int64_t = cursor.at
    filled: int64_t = cursor.filled
    while at < size - MARGIN and filled < total - MARGIN:
        tag: int64_t = data[at]
        kind: int64_t = tag & 3
        length: int64_t = _LENGTHS[tag]
        distance: int64_t = (load32(data + at + 1) & _MASKS[tag]) | _HIGH_DISTANCES[tag]
        # Masks, since a compiler turns a conditional expression back into a branch.
        if_copy: int64_t = -cython.cast(int64_t, kind != LITERAL)
        literal: uintptr_t = cython.cast(uintptr_t, data + at + 1)
        match: uintptr_t = cython.cast(uintptr_t, out + filled) - distance
        source: Input = cython.cast(Input, (match & if_copy) | (literal & ~if_copy))
        if unlikely((length == 0) | (distance > filled) | (distance < (length & if_copy))):
            if length == 0 or not 0 < distance <= filled:
                break
            _repeat(out + filled, distance, length)
        else:
            move32(out + filled, source)
            if unlikely(length > 32):
                move32(out + filled + 32, source + 32)
        filled += length
        at += 1 + kind + (((tag >> 2) + 1) & ~if_copy)
    return Cursor(at, filled)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _one_element(data: Input, size: int64_t, out: Output, total: int64_t, cursor: Cursor) -> Cursor:
    """With every check. `filled` is negative for a malformed element."""
    tag: int64_t = data[cursor.at]
    kind: int64_t = tag & 3
    length: int64_t = _LENGTHS[tag] if kind == SHORT_COPY else (tag >> 2) + 1
    width: int64_t = 4 if kind == LONG_COPY else kind
    if kind == LITERAL:
        width = max(length - LONGEST_INLINE_LITERAL, 0)
    at: int64_t = cursor.at + 1 + width
    if at > size:
        return Cursor(at, CODEC_FAILED)
    number: int64_t = _HIGH_DISTANCES[tag]
    i: int64_t
    for i in range(width):
        number |= cython.cast(int64_t, data[cursor.at + 1 + i]) << 8 * i
    if kind == LITERAL:
        length = number + 1 if width else length
        if length > min(size - at, total - cursor.filled):
            return Cursor(at, CODEC_FAILED)
        memcpy(out + cursor.filled, data + at, length)
        return Cursor(at + length, cursor.filled + length)
    if not 0 < number <= cursor.filled or length > total - cursor.filled:
        return Cursor(at, CODEC_FAILED)
    for i in range(cursor.filled, cursor.filled + length):
        out[i] = out[i - number]
    return Cursor(at, cursor.filled + length)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _decompress(
    state: cython.p_void, data: Input, size: int64_t, out: Output, room: int64_t
) -> int64_t:
    total: uint64_t = 0
    cursor: Cursor = Cursor(0, 0)
    while True:
        if cursor.at >= min(size, 5):
            return CODEC_FAILED
        total |= cython.cast(uint64_t, data[cursor.at] & 0x7F) << 7 * cursor.at
        cursor.at += 1
        if data[cursor.at - 1] < 0x80:
            break
    if total > cython.cast(uint64_t, room):
        return CODEC_FAILED
    while cursor.at < size and cursor.filled >= 0:
        cursor = _many_elements(data, size, out, total, cursor)
        cursor = _one_element(data, size, out, total, cursor)
    return cursor.filled if cursor.filled == cython.cast(int64_t, total) else CODEC_FAILED


DECOMPRESS = cython.cast(uintptr_t, cython.cast(cython.p_void, _decompress))

"""The decompressor for raw Snappy, which no package offers to C callers.

stream  = length (varint), element*
element = LLLLLL00, bytes                 a literal of L + 1 bytes, for L under 60
        | NNNNNN00, length - 1, bytes     a literal whose length takes N - 59 bytes
        | DDDLLL01 DDDDDDDD               a copy of L + 4 bytes from distance D
        | LLLLLL10, distance (2 bytes)    a copy of L + 1 bytes
        | LLLLLL11, distance (4 bytes)
"""

import cython
from cython.cimports.colstore.kernels.common.codec import CODEC_FAILED
from cython.cimports.colstore.kernels.common.machine import (
    Source,
    Target,
    load32,
    move16,
    move32,
    unlikely,
)
from cython.cimports.libc.stdint import int64_t, uint8_t, uint64_t, uintptr_t
from cython.cimports.libc.string import memcpy, memset

Cursor = cython.struct(at=int64_t, filled=int64_t)

LITERAL = cython.declare(cython.const[int64_t], 0)
SHORT_COPY = cython.declare(cython.const[int64_t], 1)
COPY = cython.declare(cython.const[int64_t], 2)
LONG_COPY = cython.declare(cython.const[int64_t], 3)
LONGEST_INLINE_LITERAL = cython.declare(cython.const[int64_t], 60)
# The most that the main loop reads or writes in one turn: a literal, a copy, and a word to spare.
MARGIN = cython.declare(cython.const[int64_t], 160)

# By tag. It is 0 for what is not one of the two usual kinds of copy.
_COPY_LENGTHS = cython.declare(uint8_t[256])
for _rest in range(64):
    _COPY_LENGTHS[_rest << 2 | SHORT_COPY] = (_rest & 7) + 4
    _COPY_LENGTHS[_rest << 2 | COPY] = _rest + 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _move(out: Target, source: Source, length: int64_t) -> cython.void:
    """Up to 64 bytes, in whole words."""
    move16(out, source)
    if unlikely(length > 16):
        move16(out + 16, source + 16)
        move32(out + 32, source + 32)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _repeat(out: Target, distance: int64_t, length: int64_t) -> cython.void:
    """A copy that overlaps itself, where 32 more bytes may be written."""
    if distance == 1:
        memset(out, (out - 1)[0], 64)
        return
    source: Target = out - distance
    end: Target = out + length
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
    data: Source, size: int64_t, out: Target, total: int64_t, cursor: Cursor
) -> Cursor:
    """Stops near either end, and at an element that is rare or malformed."""
    if min(size, total) <= MARGIN:
        return cursor
    source: Source = data + cursor.at
    target: Target = out + cursor.filled
    source_end: Source = data + size - MARGIN
    target_end: Target = out + total - MARGIN
    length: int64_t
    distance: int64_t
    tag: uint64_t = source[0] if source < source_end else 0
    while source < source_end and target < target_end:
        if tag & 3 == LITERAL:
            length = (tag >> 2) + 1
            if unlikely(length > LONGEST_INLINE_LITERAL):
                break
            tag = source[1 + length]  # A copy nearly always follows, and the margin has room.
            _move(target, source + 1, length)
            source, target = source + 1 + length, target + length
        # The two usual kinds of copy come in no predictable order, so no branch tells them apart.
        width: uint64_t = tag & 3
        word: uint64_t = load32(source + 1)
        length = _COPY_LENGTHS[tag]
        distance = (tag >> 5 << 8 | word & 0xFF) if width == SHORT_COPY else word & 0xFFFF
        filled: uint64_t = target - out
        if unlikely(cython.cast(uint64_t, distance - 1) >= filled or not length):
            break
        if unlikely(distance < length):
            _repeat(target, distance, length)
        else:
            _move(target, target - distance, length)
        tag = word >> 8 * width & 0xFF  # Sooner than loading it from where `source` moves to.
        source, target = source + 1 + width, target + length
    return Cursor(source - data, target - out)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _one_element(
    data: Source, size: int64_t, out: Target, total: int64_t, cursor: Cursor
) -> Cursor:
    """With every check. `filled` is negative for a malformed element."""
    tag: int64_t = data[cursor.at]
    kind: int64_t = tag & 3
    length: int64_t = (tag >> 2 & 7) + 4 if kind == SHORT_COPY else (tag >> 2) + 1
    width: int64_t = 4 if kind == LONG_COPY else kind
    if kind == LITERAL:
        width = max(length - LONGEST_INLINE_LITERAL, 0)
    at: int64_t = cursor.at + 1 + width
    if at > size:
        return Cursor(at, CODEC_FAILED)
    number: int64_t = tag >> 5 << 8 if kind == SHORT_COPY else 0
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
    state: cython.p_void, data: Source, size: int64_t, out: Target, room: int64_t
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

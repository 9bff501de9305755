"""Cuts Hive text into lines, struct fields and collection items.

Field i is `data[starts[i] : stops[i] - 1]`: a stop lies one past the separator, so it is also the
next field's start. A missing field has `stops[i] == starts[i]`. Kernels that take fields trust
them to lie within `data`, as these kernels' results do.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import (
    count_ones,
    load64,
    pack_flags,
    trailing_zeros,
)
from cython.cimports.colstore.kernels.text.characters import CARRIAGE_RETURN, LINE_FEED
from cython.cimports.colstore.kernels.text.digits import find_byte, is_null
from cython.cimports.colstore.kernels.text.verdicts import ABSENT, ALTERED, EXACT
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint64_t
from cython.cimports.libc.string import memset


def find_lines(
    data: cython.const[uint8_t][::1], at: int64_t, starts: int32_t[::1], stops: int32_t[::1]
) -> tuple:
    """The lines from `at` on, as many as fit. Returns their count and where the next begins."""
    text = cython.address(data[0])
    size: int64_t = data.shape[0]
    room: int64_t = min(starts.shape[0], stops.shape[0])
    count: int64_t = 0
    feed: int64_t = -1
    carriage: int64_t = -1
    searched: int64_t = 0
    end: int64_t
    with cython.nogil:
        while at < size and count < room:
            if feed < at:
                feed = find_byte(text, at, size, LINE_FEED)
            # Most files have no CR, so it is sought a stretch at a time and not once a line.
            if carriage < at or carriage == searched <= feed:
                searched = min(feed + 8192, size)
                carriage = find_byte(text, at, searched, CARRIAGE_RETURN)
            end = min(feed, carriage)
            starts[count] = at
            stops[count] = end + 1
            count += 1
            at = end + 1 + (feed == end + 1)
    return count, min(at, size)


def count_lines(data: cython.const[uint8_t][::1]) -> int:
    """The number of line ends. The text must be followed by a readable byte."""
    text = cython.address(data[0])
    size: int64_t = data.shape[0]
    total: int64_t = 0
    # Compilers vectorise a sum of bytes, which 240 of them cannot overflow.
    part: uint8_t
    at: int64_t
    i: int64_t
    with cython.nogil:
        for at in range(0, size, 240):
            part = 0
            for i in range(at, min(at + 240, size)):
                part += (text[i] == LINE_FEED) | (
                    (text[i] == CARRIAGE_RETURN) & (text[i + 1] != LINE_FEED)
                )
            total += part
    return total + (size > 0 and text[size - 1] == CARRIAGE_RETURN and text[size] == LINE_FEED)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _mark(
    text: cython.p_const_uchar, size: int64_t, separator: uint8_t, marks: cython.p_uchar
) -> int64_t:
    """Compare a block at a time, which compilers vectorise, then gather eight flags by multiply."""
    flags = cython.declare(uint8_t[512])
    total: int64_t = 0
    done: int64_t = 0
    i: int64_t
    while size - done >= 512:
        for i in range(512):
            flags[i] = text[done + i] == separator
        for i in range(64):
            marks[(done >> 3) + i] = pack_flags(load64(cython.address(flags[8 * i])))
        for i in range(8):
            total += count_ones(load64(marks + (done >> 3) + 8 * i))
        done += 512
    memset(marks + (done >> 3), 0, ((size - done) >> 3) + 16)
    for i in range(done, size):
        marks[i >> 3] |= (text[i] == separator) << (i & 7)
        total += text[i] == separator
    return total


def mark_separators(
    data: cython.const[uint8_t][::1], separator: uint8_t, escape: cython.int, marks: uint8_t[::1]
) -> int:
    """Set a bit for each separator that `escape` (or -1) does not hide.

    `marks` needs `len(data) // 8 + 16` bytes. Returns at least the number of bits set.
    """
    text = cython.address(data[0])
    bits = cython.address(marks[0])
    size: int64_t = data.shape[0]
    total: int64_t
    at: int64_t
    with cython.nogil:
        total = _mark(text, size, separator, bits)
        if escape >= 0:
            at = find_byte(text, 0, size, escape) + 1
            while at < size:
                bits[at >> 3] &= ~(1 << (at & 7))
                at = find_byte(text, at + 1, size, escape) + 1
    return total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _marks_at(marks: cython.p_const_uchar, at: int64_t, end: int64_t) -> uint64_t:
    """The marks of up to 56 bytes from `at`, and before `end`."""
    one: uint64_t = 1
    return load64(marks + (at >> 3)) >> (at & 7) & ((one << min(end - at, 56)) - 1)


def split_fields(
    data: cython.const[uint8_t][::1],
    starts: cython.const[int32_t][::1],
    stops: cython.const[int32_t][::1],
    marker: cython.const[uint8_t][::1],
    nullable: cython.bint,
    marks: cython.const[uint8_t][::1],
    takes_rest: cython.bint,
    bounds: int32_t[:, ::1],
    verdicts: uint8_t[::1],
) -> int:
    """Cut each value into `len(bounds) - 1` fields: rows k and k + 1 of `bounds` are field k's.

    A value with more fields is ALTERED, unless the last `takes_rest`. Returns the verdicts' set.
    """
    text = cython.address(data[0])
    null = cython.address(marker[0])
    bits = cython.address(marks[0])
    stride: int64_t = bounds.shape[1]
    width: int64_t = bounds.shape[0] - 1
    cuts: int64_t = width - takes_rest
    seen: cython.int = 0
    verdict: cython.int
    word: uint64_t
    i: int64_t
    at: int64_t
    end: int64_t
    left: int64_t
    with cython.nogil:
        for i in range(starts.shape[0]):
            at = starts[i]
            end = stops[i] - 1
            out = cython.address(bounds[0, i])
            out[0] = at
            verdict = EXACT
            if nullable and is_null(text + at, end - at, null, marker.shape[0]):
                verdict = ABSENT
                end = at - 1
            left = cuts
            while at < end:
                word = _marks_at(bits, at, end)
                while word != 0 and left != 0:
                    out += stride
                    out[0] = at + trailing_zeros(word) + 1
                    word &= word - 1
                    left -= 1
                at += 56
            left += takes_rest
            if left == 0:
                verdict = ALTERED
            while left != 0:
                out += stride
                out[0] = end + 1
                left -= 1
            verdicts[i] = verdict
            seen |= 1 << verdict
    return seen


def split_items(
    data: cython.const[uint8_t][::1],
    starts: cython.const[int32_t][::1],
    stops: cython.const[int32_t][::1],
    marker: cython.const[uint8_t][::1],
    marks: cython.const[uint8_t][::1],
    offsets: int32_t[::1],
    items: int32_t[:, ::1],
    verdicts: uint8_t[::1],
) -> int:
    """Cut each value into items, whose starts and stops go to the two rows of `items`.

    Those need room for an item per mark and one per value. Returns the verdicts' set.
    """
    text = cython.address(data[0])
    null = cython.address(marker[0])
    bits = cython.address(marks[0])
    item_starts = cython.address(items[0, 0])
    item_stops = cython.address(items[1, 0])
    count: int64_t = 0
    seen: cython.int = 0
    verdict: cython.int
    word: uint64_t
    i: int64_t
    at: int64_t
    end: int64_t
    with cython.nogil:
        offsets[0] = 0
        for i in range(starts.shape[0]):
            at = starts[i]
            end = stops[i] - 1
            verdict = ABSENT if is_null(text + at, end - at, null, marker.shape[0]) else EXACT
            if verdict == EXACT and at < end:
                item_starts[count] = at
                while at < end:
                    word = _marks_at(bits, at, end)
                    while word != 0:
                        item_stops[count] = at + trailing_zeros(word) + 1
                        item_starts[count + 1] = item_stops[count]
                        count += 1
                        word &= word - 1
                    at += 56
                item_stops[count] = end + 1
                count += 1
            offsets[i + 1] = count
            verdicts[i] = verdict
            seen |= 1 << verdict
    return seen


def keep_first_keys(
    offsets: cython.const[int32_t][::1],
    keys: cython.const[int32_t][::1],
    last_map: int32_t[::1],
    keep: uint8_t[::1],
) -> None:
    """Flag each map's first entry for each key. Keys index `last_map`, which starts as all -1."""
    i: int64_t
    entry: int64_t
    with cython.nogil:
        for i in range(offsets.shape[0] - 1):
            for entry in range(offsets[i], offsets[i + 1]):
                keep[entry] = last_map[keys[entry]] != i
                last_map[keys[entry]] = i

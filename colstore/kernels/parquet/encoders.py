"""One page's values, encoded. Each function fills the start of `out` and returns that length.

`out` is padded, and the caller makes it large enough, as each docstring says.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import (
    bit_width,
    load32,
    load64,
    store32,
    store64,
    trailing_zeros,
    zigzag,
)
from cython.cimports.libc.stdint import (
    INT64_MAX,
    int32_t,
    int64_t,
    uint8_t,
    uint32_t,
    uint64_t,
)
from cython.cimports.libc.string import memcpy, memset

Source = cython.typedef(cython.pointer[cython.const[uint8_t]])
Target = cython.typedef(cython.pointer[uint8_t])
Numbers = cython.typedef(cython.pointer[cython.const[uint32_t]])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put_varint(out: Target, value: uint64_t) -> Target:
    while value > 127:
        out[0] = value & 127 | 128
        value >>= 7
        out += 1
    out[0] = value
    return out + 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _pack(values: Numbers, groups: int64_t, width: cython.int, out: Target) -> Target:
    """Pack groups of eight values, of up to 32 bits."""
    word: uint64_t = 0
    upper: uint64_t
    filled: cython.int = 0
    i: int64_t
    j: int64_t
    if width == 8:
        for i in range(8 * groups):
            out[i] = values[i]
    elif width == 16:
        for i in range(8 * groups):
            out[2 * i] = values[i]
            out[2 * i + 1] = values[i] >> 8
    elif width < 16:
        for i in range(groups):
            word = upper = 0
            for j in range(4):
                word |= cython.cast(uint64_t, values[8 * i + j]) << (j * width)
                upper |= cython.cast(uint64_t, values[8 * i + 4 + j]) << (j * width)
            store64(out + i * width, word | upper << (4 * width))
            store64(out + i * width + 8, upper >> 1 >> (63 - 4 * width))
    else:
        to: Target = out
        for i in range(8 * groups):
            word |= cython.cast(uint64_t, values[i]) << filled
            store64(to, word)
            filled += width
            to += filled >> 3
            word >>= filled & ~7
            filled &= 7
    return out + groups * width


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _put_packed_run(values: Numbers, count: int64_t, width: cython.int, out: Target) -> Target:
    last = cython.declare(uint32_t[8])
    if count == 0:
        return out
    out = _put_varint(out, (count + 7) >> 3 << 1 | 1)
    out = _pack(values, count >> 3, width, out)
    if count & 7:
        memset(last, 0, 32)
        memcpy(last, values + (count & ~7), 4 * (count & 7))
        out = _pack(last, 1, width, out)
    return out


def encode_runs(
    numbers: cython.const[int32_t][::1], width: cython.int, least: int64_t, out: uint8_t[::1]
) -> int:
    """RLE/bit-packed hybrid, where `least` (8 or more) equal values make a run.

    Takes at most 5 bytes a value, and 48 more.
    """
    values = cython.cast(Numbers, cython.address(numbers[0]))
    count: int64_t = numbers.shape[0]
    to: Target = cython.address(out[0])
    written: int64_t = 0
    at: int64_t = 0
    with cython.nogil:
        while at + least <= count:
            value: uint32_t = values[at]
            stop: int64_t = at
            pair: uint64_t = cython.cast(uint64_t, value) << 32 | value
            if (load64(values + at + least - 2) == pair) & (load64(values + at + 1) == pair):
                while stop + 2 <= count and load64(values + stop) == pair:
                    stop += 2
                stop += stop < count and values[stop] == value
            if stop - at < least:
                at += 8
                continue
            to = _put_packed_run(values + written, at - written, width, to)
            to = _put_varint(to, (stop - at) << 1)
            store32(to, value)
            to += (width + 7) >> 3
            written = at = stop
        to = _put_packed_run(values + written, count - written, width, to)
    return to - cython.address(out[0])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _delta(data: Source, size: int64_t, i: int64_t) -> int64_t:
    """The step to value `i`, wrapped to the values' size."""
    if size == 8:
        return load64(data + 8 * i) - load64(data + 8 * i - 8)
    return cython.cast(int32_t, load32(data + 4 * i) - load32(data + 4 * i - 4))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _least_delta(data: Source, size: int64_t, start: int64_t, stop: int64_t) -> int64_t:
    least: int64_t = INT64_MAX
    i: int64_t
    for i in range(start, stop):
        least = min(least, _delta(data, size, i))
    return least


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _pack_wide(
    data: Source, start: int64_t, count: int64_t, least: int64_t, width: cython.int, out: Target
) -> cython.void:
    """A miniblock of deltas over 32 bits wide."""
    i: int64_t
    memset(out, 0, 16 * width + 8)
    for i in range(count):
        value: uint64_t = _delta(data, 8, start + i) - least
        to: Target = out + (i * width >> 3)
        store64(to, to[0] | value << (i * width & 7))
        to[8] = value >> 1 >> (63 - (i * width & 7))


def encode_deltas(
    values: cython.const[uint8_t][::1], size: int64_t, aligned: cython.bint, out: uint8_t[::1]
) -> int:
    """DELTA_BINARY_PACKED integers of `size` bytes, in blocks of 8 miniblocks of 128.

    With `aligned`, all blocks share one least delta and widths are whole bytes, so that equal
    steps are equal bytes for the codec. Takes at most `size` + 1 bytes a value, and 1,100 more.
    """
    narrow = cython.declare(uint32_t[128])
    data = cython.address(values[0])
    count: int64_t = values.shape[0] // size
    to: Target = cython.address(out[0])
    first: int64_t = 0
    start: int64_t = 1
    least: int64_t = 0
    miniblock: int64_t
    i: int64_t
    if count:
        first = load64(data) if size == 8 else cython.cast(int32_t, load32(data))
    with cython.nogil:
        to = _put_varint(_put_varint(_put_varint(_put_varint(to, 1024), 8), count), zigzag(first))
        if aligned:
            least = _least_delta(data, size, 1, count)
        while start < count:
            if not aligned:
                least = _least_delta(data, size, start, min(start + 1024, count))
            widths: Target = _put_varint(to, zigzag(least))
            store64(widths, 0)
            to = widths + 8
            for miniblock in range(min(8, (count - start + 127) >> 7)):
                some: int64_t = min(128, count - start)
                seen: uint64_t = 0
                for i in range(some):
                    step: uint64_t = _delta(data, size, start + i) - least
                    seen |= step
                    narrow[i] = cython.cast(uint32_t, step)
                memset(narrow + some, 0, 4 * (128 - some))
                width: cython.int = (bit_width(seen) + 7) & ~7 if aligned else bit_width(seen)
                widths[miniblock] = width
                if width > 32:
                    _pack_wide(data, start, some, least, width, to)
                else:
                    _pack(narrow, 16, width, to)
                to += 16 * width
                start += some
    return to - cython.address(out[0])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _copy(out: Target, text: Source, length: int64_t, end: Source) -> cython.void:
    if length <= 48 and end - text >= 48:
        memcpy(out, text, 48)
    else:
        memcpy(out, text, length)


def encode_plain_strings(
    data: cython.const[uint8_t][::1], offsets: cython.const[int32_t][::1], out: uint8_t[::1]
) -> int:
    """Takes the strings' bytes, and 4 for each."""
    text = cython.address(data[0])
    ends = cython.address(offsets[0])
    to: Target = cython.address(out[0])
    i: int64_t
    with cython.nogil:
        for i in range(offsets.shape[0] - 1):
            length: int32_t = ends[i + 1] - ends[i]
            store32(to, length)
            _copy(to + 4, text + ends[i], length, text + data.shape[0])
            to += 4 + cython.cast(int64_t, length)
    return to - cython.address(out[0])


def split_prefixes(
    data: cython.const[uint8_t][::1],
    offsets: cython.const[int32_t][::1],
    prefixes: int32_t[::1],
    lengths: int32_t[::1],
    out: uint8_t[::1],
) -> int:
    """The suffixes of DELTA_BYTE_ARRAY, with their lengths and those of the shared prefixes."""
    text = cython.address(data[0])
    to: Target = cython.address(out[0])
    before: Source = text
    previous: int64_t = 0
    i: int64_t
    with cython.nogil:
        for i in range(offsets.shape[0] - 1):
            value: Source = text + offsets[i]
            length: int64_t = offsets[i + 1] - offsets[i]
            most: int64_t = min(length, previous)
            shared: int64_t = 0
            differ: uint64_t = 0
            while shared + 8 <= most and not differ:
                differ = load64(value + shared) ^ load64(before + shared)
                shared += trailing_zeros(differ) >> 3 if differ else 8
            while not differ and shared < most and value[shared] == before[shared]:
                shared += 1
            prefixes[i], lengths[i] = shared, length - shared
            _copy(to, value + shared, length - shared, text + data.shape[0])
            to += length - shared
            before, previous = value, length
    return to - cython.address(out[0])


def split_streams(values: cython.const[uint8_t][::1], width: int64_t, out: uint8_t[::1]) -> int:
    """BYTE_STREAM_SPLIT: every value's first byte, then every second byte, and so on."""
    data = cython.address(values[0])
    to = cython.address(out[0])
    count: int64_t = values.shape[0] // width
    i: int64_t
    j: int64_t
    with cython.nogil:
        for j in range(width):
            for i in range(count):
                to[j * count + i] = data[i * width + j]
    return count * width

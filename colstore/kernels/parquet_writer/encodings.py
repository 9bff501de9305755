"""Parquet's encodings (Encodings.md). Each `put_` function appends some values to a buffer.

Bits are packed from the least significant end of each byte, in groups of eight values.
"""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.growing import Buffer, append, extend, reserve, reuse
from cython.cimports.colstore.kernels.common.machine import (
    Source,
    Target,
    bit_width,
    load32,
    load64,
    store32,
    store64,
    zigzag,
)
from cython.cimports.colstore.kernels.common.utf8 import is_valid
from cython.cimports.colstore.kernels.common.varints import put_varint, store_varint
from cython.cimports.colstore.kernels.common.views import (
    INLINE_BYTES,
    VIEW_BYTES,
    Values,
    View,
    number_at,
    shared_length,
    text_of,
    text_size,
    views_of,
)
from cython.cimports.colstore.kernels.parquet.shared import (
    BYTE_STREAM_SPLIT,
    DELTA_BINARY_PACKED,
    DELTA_BYTE_ARRAY,
    DELTA_LENGTH_BYTE_ARRAY,
)
from cython.cimports.colstore.kernels.parquet_writer.records import (
    BOOLEAN,
    BYTE_ARRAY,
    Column,
    Method,
    Plan,
    Scratch,
)
from cython.cimports.libc.stdint import INT64_MAX, int32_t, int64_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy, memset

from colstore.errors import SchemaError

Numbers = cython.typedef(pointer[cython.const[uint32_t]])

# cuDF reads no miniblock of over 64 values.
_MINIBLOCK = cython.declare(int64_t, 64)
_MINIBLOCKS = cython.declare(int64_t, 8)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _pack_groups(values: Numbers, groups: int64_t, width: cython.int, out: Target) -> Target:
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
                word |= cast(uint64_t, values[8 * i + j]) << (j * width)
                upper |= cast(uint64_t, values[8 * i + 4 + j]) << (j * width)
            store64(out + i * width, word | upper << (4 * width))
            store64(out + i * width + 8, upper >> 1 >> (63 - 4 * width))
    else:
        to: Target = out
        for i in range(8 * groups):
            word |= cast(uint64_t, values[i]) << filled
            store64(to, word)
            filled += width
            to += filled >> 3
            word >>= filled & ~7
            filled &= 7
    return out + groups * width


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _pack(values: Numbers, count: int64_t, width: cython.int, out: Target) -> Target:
    """Zeros fill the last group."""
    last = cython.declare(uint32_t[8])
    out = _pack_groups(values, count >> 3, width, out)
    if count & 7:
        memset(last, 0, cython.sizeof(last))
        memcpy(last, values + (count & ~7), 4 * (count & 7))
        out = _pack_groups(last, 1, width, out)
    return out


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _packed_run(values: Numbers, count: int64_t, width: cython.int, out: Target) -> Target:
    if count == 0:
        return out
    return _pack(values, count, width, store_varint(out, (count + 7) >> 3 << 1 | 1))


def put_runs(
    out: pointer[Buffer], values: Numbers, count: int64_t, width: cython.int, least_run: int64_t
) -> cython.int:
    """The RLE/bit-packed hybrid, where `least_run` (8 or more) equal values make a run.

    run = varint(count << 1) value  |  varint(groups << 1 | 1) packed-values
    """
    to: Target = reserve(out, count * width // 8 + count + 64)
    written: int64_t = 0
    at: int64_t = 0
    while at + least_run <= count:
        value: uint32_t = values[at]
        stop: int64_t = at
        pair: uint64_t = cast(uint64_t, value) << 32 | value
        if (load64(values + at + least_run - 2) ^ pair) | (load64(values + at + 1) ^ pair) == 0:
            while (
                stop + 4 <= count
                and (load64(values + stop) ^ pair) | (load64(values + stop + 2) ^ pair) == 0
            ):
                stop += 4
            while stop < count and values[stop] == value:
                stop += 1
        if stop - at < least_run:
            at += 8
            continue
        to = _packed_run(values + written, at - written, width, to)
        to = store_varint(to, (stop - at) << 1)
        store32(to, value)
        to += (width + 7) >> 3
        written = at = stop
    out.size = _packed_run(values + written, count - written, width, to) - out.data
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _copy_text(out: Target, view: pointer[cython.const[View]]) -> cython.void:
    """Most strings are short, and a few overlapping moves cost less than a call."""
    length: int64_t = view.length
    text: Source = text_of(view)
    if length <= INLINE_BYTES:
        memcpy(out, text, INLINE_BYTES)
    elif length < 16:
        memcpy(out, text, 8)
        memcpy(out + length - 8, text + length - 8, 8)
    elif length <= 48:
        memcpy(out, text, 16)
        memcpy(out + length // 2 - 8, text + length // 2 - 8, 16)
        memcpy(out + length - 16, text + length - 16, 16)
    else:
        memcpy(out, text, length)


@cython.cfunc
@cython.nogil
def _put_strings(out: pointer[Buffer], values: Column, length_bytes: int64_t) -> cython.int:
    """Each string's bytes, after its u32 length if `length_bytes` is 4 and not 0."""
    to: Target = extend(out, text_size(values) + length_bytes * values.count)
    views = views_of(values)
    i: int64_t
    for i in range(values.count):
        length: int64_t = views[i].length
        store32(to, length)
        _copy_text(to + length_bytes, views + i)
        to += length_bytes + length
    return 0


def check_text(values: Column, spare: pointer[Buffer]) -> cython.int:
    """Refuse what is not UTF-8. A copy, with a zero after each value, is checked in one pass."""
    to: Target = reuse(spare, text_size(values) + values.count)
    views = views_of(values)
    i: int64_t
    for i in range(values.count):
        _copy_text(to, views + i)
        to[views[i].length] = 0
        to += views[i].length + 1
    if not is_valid(spare.data, spare.size):
        raise SchemaError("a string is not valid UTF-8; cast the column to binary")
    return 0


def put_plain(out: pointer[Buffer], leaf: Plan, values: Column) -> cython.int:
    """PLAIN: a bit for a boolean, `u32 length | bytes` for a byte array, else the bytes."""
    numbers: Numbers = cast(Numbers, values.data)
    i: int64_t
    if values.width == VIEW_BYTES:
        _put_strings(out, values, 4 if leaf.physical == BYTE_ARRAY else 0)
    elif leaf.physical == BOOLEAN:
        _pack(numbers, values.count, 1, extend(out, (values.count + 7) // 8))
    elif leaf.width == 2:
        _pack(numbers, values.count, 16, extend(out, 2 * values.count))
    else:
        append(out, values.data, values.width * values.count)
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _delta(data: Source, size: int64_t, i: int64_t) -> int64_t:
    """The step to value `i`, wrapped to the values' size."""
    if size == 8:
        return load64(data + 8 * i) - load64(data + 8 * i - 8)
    return cast(int32_t, load32(data + 4 * i) - load32(data + 4 * i - 4))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _least_delta(values: Column, start: int64_t, stop: int64_t) -> int64_t:
    least: int64_t = INT64_MAX
    i: int64_t
    for i in range(start, stop):
        least = min(least, _delta(values.data, values.width, i))
    return least


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _pack_miniblock(
    values: Column, start: int64_t, least: int64_t, is_aligned: cython.bint, out: Target
) -> cython.int:
    """Returns the width of its deltas."""
    narrow = cython.declare(uint32_t[64])
    count: int64_t = min(_MINIBLOCK, values.count - start)
    seen: uint64_t = 0
    step: uint64_t
    i: int64_t
    memset(narrow, 0, cython.sizeof(narrow))
    for i in range(count):
        step = _delta(values.data, values.width, start + i) - least
        seen |= step
        narrow[i] = step
    width: cython.int = (bit_width(seen) + 7) & ~7 if is_aligned else bit_width(seen)
    if width <= 32:
        _pack(narrow, _MINIBLOCK, width, out)
        return width
    memset(out, 0, _MINIBLOCK * width // 8)
    for i in range(count):
        step = _delta(values.data, 8, start + i) - least
        to: Target = out + (i * width >> 3)
        store64(to, to[0] | step << (i * width & 7))
        to[8] = step >> 1 >> (63 - (i * width & 7))
    return width


@cython.cfunc
@cython.nogil
def _put_deltas(out: pointer[Buffer], values: Column, is_aligned: cython.bint) -> cython.int:
    """DELTA_BINARY_PACKED. Where aligned, all blocks share one least delta.

    stream = varint(block size) varint(miniblocks) varint(count) zigzag(first value) block*
    block  = zigzag(least delta) width-of-each-miniblock packed-miniblock*
    """
    block: int64_t = _MINIBLOCK * _MINIBLOCKS
    first: int64_t = number_at(values, 0) if values.count else 0
    least: int64_t = _least_delta(values, 1, values.count) if is_aligned else 0
    start: int64_t = 1
    miniblock: int64_t
    put_varint(out, block)
    put_varint(out, _MINIBLOCKS)
    put_varint(out, values.count)
    put_varint(out, zigzag(first if values.width == 8 else cast(int32_t, first)))
    while start < values.count:
        if not is_aligned:
            least = _least_delta(values, start, min(start + block, values.count))
        put_varint(out, zigzag(least))
        widths: Target = reserve(out, _MINIBLOCKS + 8 * block)
        memset(widths, 0, _MINIBLOCKS)
        out.size += _MINIBLOCKS
        for miniblock in range(_MINIBLOCKS):
            if start < values.count:
                widths[miniblock] = _pack_miniblock(
                    values, start, least, is_aligned, out.data + out.size
                )
                out.size += _MINIBLOCK * widths[miniblock] // 8
                start += _MINIBLOCK
    return 0


@cython.cfunc
@cython.nogil
def _put_delta_lengths(scratch: pointer[Scratch], values: Column) -> cython.int:
    """DELTA_LENGTH_BYTE_ARRAY: the lengths as DELTA_BINARY_PACKED, and then all of the bytes."""
    lengths: Values = Values(reuse(address(scratch.numbers), 4 * values.count), values.count, 4)
    i: int64_t
    for i in range(values.count):
        store32(scratch.numbers.data + 4 * i, views_of(values)[i].length)
    _put_deltas(address(scratch.body), address(lengths), False)
    return _put_strings(address(scratch.body), values, 0)


@cython.cfunc
@cython.nogil
def _put_delta_strings(scratch: pointer[Scratch], values: Column) -> cython.int:
    """DELTA_BYTE_ARRAY: how much each shares with the one before, as DELTA_BINARY_PACKED, and then
    the suffixes as DELTA_LENGTH_BYTE_ARRAY."""
    count: int64_t = values.count
    shared = cast(pointer[uint32_t], reuse(address(scratch.numbers), 8 * count))
    prefixes: Values = Values(cast(Source, shared), count, 4)
    suffixes: Values = Values(cast(Source, shared + count), count, 4)
    views = views_of(values)
    i: int64_t
    for i in range(count):
        shared[i] = shared_length(views + i - 1, views + i) if i else 0
        shared[count + i] = views[i].length - shared[i]
    _put_deltas(address(scratch.body), address(prefixes), False)
    _put_deltas(address(scratch.body), address(suffixes), False)
    for i in range(count):
        append(address(scratch.body), text_of(views + i) + shared[i], shared[count + i])
    return 0


@cython.cfunc
@cython.nogil
def _put_split_streams(out: pointer[Buffer], values: Column) -> cython.int:
    """BYTE_STREAM_SPLIT: every value's first byte, then every second byte, and so on."""
    data: Source = values.data
    count: int64_t = values.count
    width: int64_t = values.width
    to: Target = extend(out, count * width)
    i: int64_t
    j: int64_t
    for j in range(width):
        for i in range(count):
            to[j * count + i] = data[i * width + j]
    return 0


def put_values(scratch: pointer[Scratch], leaf: Plan, method: Method, values: Column) -> cython.int:
    """Append to the scratch's `body`, in any encoding that has no dictionary."""
    if method.encoding == DELTA_BINARY_PACKED:
        return _put_deltas(address(scratch.body), values, method.is_aligned)
    if method.encoding == DELTA_LENGTH_BYTE_ARRAY:
        return _put_delta_lengths(scratch, values)
    if method.encoding == DELTA_BYTE_ARRAY:
        return _put_delta_strings(scratch, values)
    if method.encoding == BYTE_STREAM_SPLIT:
        return _put_split_streams(address(scratch.body), values)
    return put_plain(address(scratch.body), leaf, values)

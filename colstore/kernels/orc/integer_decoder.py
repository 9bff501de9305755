"""The decoder for ORC's integer RLE, versions 1 and 2.

Version 1:

    run      = count - 3 (a byte, 0 to 127), step (a signed byte), first value (a varint)
    literals = -count (a byte, -1 to -128), that many varints

Version 2, with the sizes of fields in bits. Packed values are big-endian, and end on a whole byte.

    SHORT_REPEAT = 0:2, bytes - 1:3, count - 3:3, the value
    DIRECT       = 1:2, width code:5, count - 1:9, packed values
    PATCHED_BASE = 2:2, width code:5, count - 1:9, base bytes - 1:3, patch width code:5,
                   gap width - 1:3, patches:5, base, packed values less the base, packed patches
    DELTA        = 3:2, width code:5, count - 1:9, first value and first step (varints),
                   packed sizes of the other steps; none if the code is 0, when all are equal

Signed values are in zigzag form, but for those of PATCHED_BASE. A function that decodes a run
returns its length in bytes: over `size` if it is incomplete, or MALFORMED.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import Source, load64, swap64, unzigzag
from cython.cimports.colstore.kernels.orc.format import (
    DELTA_RUN,
    LONGEST_SHORT_REPEAT,
    PATCHED_BASE_RUN,
    RUN_ROOM,
    SHORT_REPEAT_RUN,
    SHORTEST_REPEAT,
)
from cython.cimports.colstore.kernels.orc.in_stream import fail, refill
from cython.cimports.colstore.kernels.orc.integers import decoded_width, fixed_width
from cython.cimports.colstore.kernels.orc.reading import Numbers, Stream
from cython.cimports.libc.stdint import int8_t, int16_t, int32_t, int64_t, uint16_t, uint64_t
from cython.cimports.libc.string import memcpy

MALFORMED = cython.declare(cython.const[int64_t], -1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _width_code(header: Source) -> int64_t:
    return header[0] >> 1 & 31


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _run_count(header: Source) -> int64_t:
    return ((header[0] & 1) << 8 | header[1]) + 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _varint(data: Source, at: int64_t, size: int64_t, value: Numbers) -> int64_t:
    """Where the varint ends, which is past `size` if it is incomplete."""
    total: uint64_t = 0
    shift: int64_t = 0
    while at < size:
        total |= cython.cast(uint64_t, data[at] & 0x7F) << shift
        at += 1
        if data[at - 1] < 0x80 or shift == 63:
            value[0] = total
            return at
        shift += 7
    return size + 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _unpack_width(
    data: Source, width: int64_t, count: int64_t, signed: cython.bint, out: Numbers
) -> cython.void:
    _group: int64_t
    i: int64_t
    word: uint64_t
    field: uint64_t
    for _group in range((count + 7) >> 3):
        word = swap64(load64(data))
        for i in range(8):
            if width <= 8:
                field = word << (i * width) >> (64 - width)
            else:
                field = swap64(load64(data + (i * width >> 3))) << (i * width & 7) >> (64 - width)
            out[i] = unzigzag(field) if signed else cython.cast(int64_t, field)
        data += width
        out += 8


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _unpack_any(
    data: Source, width: int64_t, count: int64_t, signed: cython.bint, out: Numbers
) -> cython.void:
    """Constant widths get their own loops, and whole bytes get vector ones."""
    pair: uint16_t
    value: int32_t
    i: int64_t
    if width == 8 and count > 32:
        for i in range(count):
            value = cython.cast(int8_t, data[i] >> 1 ^ -(data[i] & 1))
            out[i] = value if signed else data[i]
    elif width == 16 and count > 32:
        for i in range(count):
            pair = data[2 * i] << 8 | data[2 * i + 1]
            value = cython.cast(int16_t, pair >> 1 ^ -(pair & 1))
            out[i] = value if signed else pair
    elif width == 1:
        _unpack_width(data, 1, count, signed, out)
    elif width == 2:
        _unpack_width(data, 2, count, signed, out)
    elif width == 4:
        _unpack_width(data, 4, count, signed, out)
    elif width == 8:
        _unpack_width(data, 8, count, signed, out)
    elif width == 24:
        _unpack_width(data, 24, count, signed, out)
    elif width == 32:
        _unpack_width(data, 32, count, signed, out)
    else:
        _unpack_width(data, width, count, signed, out)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _unpack(data: Source, width: int64_t, count: int64_t, out: Numbers) -> cython.void:
    """Big-endian bit fields. Writes up to seven values too many."""
    _unpack_any(data, width, count, False, out)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _unpack_signed(data: Source, width: int64_t, count: int64_t, out: Numbers) -> cython.void:
    _unpack_any(data, width, count, True, out)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _sequence(value: int64_t, step: int64_t, count: int64_t, out: Numbers) -> cython.void:
    group: int64_t
    i: int64_t
    for group in range((count + 7) >> 3):
        for i in range(8):
            out[8 * group + i] = value + i * step
        value += 8 * step


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _patched_base(data: Source, size: int64_t, count: int64_t, out: Numbers) -> int64_t:
    if size < 4:
        return size + 1
    width: int64_t = decoded_width(_width_code(data))
    base_bytes: int64_t = (data[2] >> 5) + 1
    patch_width: int64_t = decoded_width(data[2] & 31)
    gap_width: int64_t = (data[3] >> 5) + 1
    patch_count: int64_t = data[3] & 31
    if gap_width + patch_width > 64:
        return MALFORMED
    entry_width: int64_t = fixed_width(gap_width + patch_width)
    patches_at: int64_t = 4 + base_bytes + ((count * width + 7) >> 3)
    end: int64_t = patches_at + ((patch_count * entry_width + 7) >> 3)
    if end > size:
        return end
    entries = cython.declare(int64_t[32])
    _unpack(data + 4 + base_bytes, width, count, out)
    _unpack(data + patches_at, entry_width, patch_count, entries)
    i: int64_t
    index: uint64_t = 0
    entry: uint64_t
    for i in range(patch_count):
        entry = entries[i]
        index += entry >> patch_width
        if index >= cython.cast(uint64_t, count):
            return MALFORMED
        out[index] |= entry << (64 - patch_width) >> (64 - patch_width) << (width - 1) << 1
    # The base is sign and magnitude.
    base: int64_t = swap64(load64(data + 4)) << 1 >> (65 - 8 * base_bytes)
    if data[4] & 0x80:
        base = -base
    for i in range(count):
        out[i] += base
    return end


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _delta(
    data: Source, size: int64_t, signed: cython.bint, count: int64_t, out: Numbers
) -> int64_t:
    value: int64_t = 0
    step: int64_t = 0
    i: int64_t
    at: int64_t = _varint(data, 2, size, cython.address(value))
    at = _varint(data, at, size, cython.address(step))
    if signed:
        value = unzigzag(value)
    step = unzigzag(step)
    if _width_code(data) == 0:
        _sequence(value, step, count, out)
        return at
    if count < 2:
        return MALFORMED
    width: int64_t = decoded_width(_width_code(data))
    end: int64_t = at + (((count - 2) * width + 7) >> 3)
    if end <= size:
        _unpack(data + at, width, count - 2, out + 2)
        out[0] = value
        value += step
        out[1] = value
        for i in range(2, count):
            value += -out[i] if step < 0 else out[i]
            out[i] = value
    return end


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _short_repeat(data: Source, signed: cython.bint, out: Numbers) -> int64_t:
    size: int64_t = (data[0] >> 3) + 1
    value: int64_t = swap64(load64(data + 1)) >> (64 - 8 * size)
    i: int64_t
    if signed:
        value = unzigzag(value)
    for i in range(LONGEST_SHORT_REPEAT):
        out[i] = value
    return 1 + size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _direct(
    data: Source, size: int64_t, signed: cython.bint, count: int64_t, out: Numbers
) -> int64_t:
    width: int64_t = decoded_width(_width_code(data))
    end: int64_t = 2 + ((count * width + 7) >> 3)
    if end <= size and signed:
        _unpack_signed(data + 2, width, count, out)
    elif end <= size:
        _unpack(data + 2, width, count, out)
    return end


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _run_v2(
    data: Source, size: int64_t, signed: cython.bint, out: Numbers, count: Numbers
) -> int64_t:
    kind: int64_t = data[0] >> 6
    if kind == SHORT_REPEAT_RUN:
        count[0] = (data[0] & 7) + SHORTEST_REPEAT
        return _short_repeat(data, signed, out)
    if size < 2:
        return 2
    count[0] = _run_count(data)
    if kind == DELTA_RUN:
        return _delta(data, size, signed, count[0], out)
    if kind == PATCHED_BASE_RUN:
        return _patched_base(data, size, count[0], out)
    return _direct(data, size, signed, count[0], out)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _run_v1(
    data: Source, size: int64_t, signed: cython.bint, out: Numbers, count: Numbers
) -> int64_t:
    value: int64_t = 0
    at: int64_t = 1
    i: int64_t
    if data[0] < 0x80:
        count[0] = data[0] + SHORTEST_REPEAT
        at = _varint(data, 2, size, cython.address(value))
        _sequence(unzigzag(value) if signed else value, cython.cast(int8_t, data[1]), count[0], out)
        return at
    count[0] = 256 - data[0]
    for i in range(count[0]):
        at = _varint(data, at, size, cython.address(value))
        out[i] = unzigzag(value) if signed else value
    return at


@cython.cfunc
@cython.nogil
def _decode_runs(
    stream: Stream, out: Numbers, least: int64_t, last: cython.pointer[Source]
) -> int64_t:
    """Decode and count whole runs, at least one, until there are `least` values.

    The last run, which starts at `last`, may go past that number, so `out` needs room for one more.
    """
    filled: int64_t = 0
    count: int64_t = 0
    length: int64_t
    signed: cython.bint = stream.is_signed
    is_version_2: cython.bint = stream.is_version_2
    while True:
        at: Source = stream.at
        end: Source = stream.end
        while at < end:
            if is_version_2:
                length = _run_v2(at, end - at, signed, out + filled, cython.address(count))
            else:
                length = _run_v1(at, end - at, signed, out + filled, cython.address(count))
            if length == MALFORMED:
                fail(stream, "has a malformed run")
            if length > end - at:
                break
            filled += count
            if filled >= least:
                last[0], stream.at = at, at + length
                return filled
            at += length
        stream.at = at
        refill(stream)


def read_integers(stream: Stream, out: Numbers, count: int64_t) -> cython.int:
    """Runs go straight to `out`, but for those at its ends, of which only a part may be wanted."""
    run = cython.declare(int64_t[RUN_ROOM])
    start: Source = cython.NULL
    taken: int64_t
    while count:
        if count > RUN_ROOM and not stream.skip:
            taken = _decode_runs(stream, out, count - RUN_ROOM, cython.address(start))
        else:
            held: int64_t = _decode_runs(stream, run, 1, cython.address(start))
            taken = min(max(held - stream.skip, 0), count)
            memcpy(out, cython.address(run[min(stream.skip, held)]), 8 * taken)
            stream.skip += taken
            if stream.skip < held:
                stream.at = start
            else:
                stream.skip -= held
        out += taken
        count -= taken
    return 0


def skip_repeats(stream: Stream, stored: int64_t, most: int64_t) -> int64_t:
    """Pass and count up to `most` values, while whole runs repeat one that is stored as a byte."""
    passed: int64_t = 0
    count: int64_t
    length: int64_t
    if stream.at == stream.end and most:
        refill(stream)
    while stream.is_version_2 and passed < most and stream.end - stream.at >= 2:
        run: Source = stream.at
        if run[0] >> 3 == SHORT_REPEAT_RUN and run[1] == stored:
            count, length = run[0] + SHORTEST_REPEAT, 2
        elif run[0] >> 1 == DELTA_RUN << 5 and run[2] == stored and not run[3]:
            count, length = _run_count(run), 4
        else:
            break
        if length > stream.end - run:
            break
        taken: int64_t = min(max(count - stream.skip, 0), most - passed)
        passed += taken
        stream.skip += taken
        if stream.skip >= count:
            stream.skip -= count
            stream.at += length
    return passed

"""The decoder for ORC's integer RLE, versions 1 and 2.

It decodes whole runs from the start of `data`, drops the first `skip` values, and stops when
`out` is full or the next run is incomplete. It returns a position in the row index's sense: the
bytes that are finished with, and how many values of the next run are. `data` needs 64 spare bytes.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import load64, swap64, unzigzag
from cython.cimports.colstore.kernels.orc.integers import decoded_width, fixed_width
from cython.cimports.libc.stdint import (
    int8_t,
    int16_t,
    int32_t,
    int64_t,
    uint8_t,
    uint16_t,
    uint64_t,
)
from cython.cimports.libc.string import memcpy

Input = cython.typedef(cython.pointer[cython.const[uint8_t]])
Values = cython.typedef(cython.pointer[int64_t])

MALFORMED = -1
OUT_OF_RANGE = -2
OFFSETS = 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _varint(data: Input, at: int64_t, size: int64_t, value: Values) -> int64_t:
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
    data: Input, width: int64_t, count: int64_t, signed: cython.bint, out: Values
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
    data: Input, width: int64_t, count: int64_t, signed: cython.bint, out: Values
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
def _unpack(data: Input, width: int64_t, count: int64_t, out: Values) -> cython.void:
    """Big-endian bit fields. Writes up to seven values too many."""
    _unpack_any(data, width, count, False, out)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _unpack_signed(data: Input, width: int64_t, count: int64_t, out: Values) -> cython.void:
    _unpack_any(data, width, count, True, out)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _sequence(value: int64_t, step: int64_t, count: int64_t, out: Values) -> cython.void:
    group: int64_t
    i: int64_t
    for group in range((count + 7) >> 3):
        for i in range(8):
            out[8 * group + i] = value + i * step
        value += 8 * step


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _patched_base(data: Input, size: int64_t, count: int64_t, out: Values) -> int64_t:
    if size < 4:
        return size + 1
    width: int64_t = decoded_width(data[0] >> 1 & 31)
    base_bytes: int64_t = (data[2] >> 5) + 1
    patch_width: int64_t = decoded_width(data[2] & 31)
    gap_width: int64_t = (data[3] >> 5) + 1
    patch_count: int64_t = data[3] & 31
    if gap_width + patch_width > 64:
        return -1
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
            return -1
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
def _delta(data: Input, size: int64_t, signed: cython.bint, count: int64_t, out: Values) -> int64_t:
    value: int64_t = 0
    step: int64_t = 0
    i: int64_t
    at: int64_t = _varint(data, 2, size, cython.address(value))
    at = _varint(data, at, size, cython.address(step))
    if signed:
        value = unzigzag(value)
    step = unzigzag(step)
    if data[0] & 0x3E == 0:
        _sequence(value, step, count, out)
        return at
    if count < 2:
        return -1
    width: int64_t = decoded_width(data[0] >> 1 & 31)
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
def _run_v2(data: Input, size: int64_t, signed: cython.bint, out: Values, count: Values) -> int64_t:
    """Decode one run. Returns its length in bytes: over `size` if incomplete, -1 if malformed."""
    kind: int64_t = data[0] >> 6
    width: int64_t
    value: int64_t
    i: int64_t
    if kind == 0:
        width = (data[0] >> 3) + 1
        value = swap64(load64(data + 1)) >> (64 - 8 * width)
        if signed:
            value = unzigzag(value)
        for i in range(10):
            out[i] = value
        count[0] = (data[0] & 7) + 3
        return 1 + width
    if size < 2:
        return 2
    length: int64_t = ((data[0] & 1) << 8 | data[1]) + 1
    count[0] = length
    if kind == 3:
        return _delta(data, size, signed, length, out)
    if kind == 2:
        return _patched_base(data, size, length, out)
    width = decoded_width(data[0] >> 1 & 31)
    end: int64_t = 2 + ((length * width + 7) >> 3)
    if end <= size and signed:
        _unpack_signed(data + 2, width, length, out)
    elif end <= size:
        _unpack(data + 2, width, length, out)
    return end


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _run_v1(data: Input, size: int64_t, signed: cython.bint, out: Values, count: Values) -> int64_t:
    value: int64_t = 0
    at: int64_t = 1
    i: int64_t
    if data[0] < 0x80:
        count[0] = data[0] + 3
        at = _varint(data, 2, size, cython.address(value))
        _sequence(unzigzag(value) if signed else value, cython.cast(int8_t, data[1]), count[0], out)
        return at
    count[0] = 256 - data[0]
    for i in range(count[0]):
        at = _varint(data, at, size, cython.address(value))
        out[i] = unzigzag(value) if signed else value
    return at


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _store(
    values: Values, count: int64_t, out: cython.pointer[uint8_t], width: int64_t
) -> cython.bint:
    """Narrow the values into `out`; false if one does not fit."""
    shorts = cython.cast(cython.pointer[int16_t], out)
    ints = cython.cast(cython.pointer[int32_t], out)
    seen: uint64_t = 0
    total: int64_t
    i: int64_t
    if width == 8:
        memcpy(out, values, 8 * count)
        return True
    if width == 2:
        for i in range(count):
            seen |= values[i] + 0x8000
            shorts[i] = cython.cast(int16_t, values[i])
        return seen >> 16 == 0
    if width == 4:
        for i in range(count):
            seen |= values[i] + 0x7FFFFFFF + 1
            ints[i] = cython.cast(int32_t, values[i])
        return seen >> 32 == 0
    total = ints[0]
    for i in range(count):
        seen |= values[i]
        total += values[i]
        ints[i + 1] = cython.cast(int32_t, total)
    return (seen | total) >> 31 == 0


def decode_integers(
    data: cython.const[uint8_t][::1],
    skip: int64_t,
    out: uint8_t[::1],
    width: int64_t,
    version: int64_t,
    signed: cython.bint,
) -> tuple:
    """Returns (bytes used, or a negative status; values to skip; values written).

    `width` is 2, 4 or 8 bytes; or OFFSETS, to add lengths up after the int32 that starts `out`.
    """
    item: int64_t = width or 4
    wanted: int64_t = out.shape[0] // item - (width == 0)
    size: int64_t = data.shape[0]
    source = cython.address(data[0])
    target = cython.address(out[0])
    # Runs go through a block that stays in the cache, with room for a last run to overshoot.
    block = cython.declare(int64_t[1024 + 512 + 16])
    at: int64_t = 0
    filled: int64_t = 0
    length: int64_t = 0
    count: int64_t = 0
    held: int64_t = 1
    goal: int64_t
    taken: int64_t
    run: Values
    with cython.nogil:
        while filled < wanted and held and at >= 0:
            held = 0
            goal = min(1024, skip + wanted - filled)
            while held < goal and at < size:
                run = cython.address(block[held])
                if version == 2:
                    length = _run_v2(source + at, size - at, signed, run, cython.address(count))
                else:
                    length = _run_v1(source + at, size - at, signed, run, cython.address(count))
                if length < 0 or length > size - at:
                    at = -1 if length < 0 else at
                    break
                at += length
                held += count
            if at < 0 or skip >= held:
                skip -= held
                continue
            taken = min(held - skip, wanted - filled)
            if not _store(cython.address(block[skip]), taken, target + filled * item, width):
                at = -2
            elif skip + taken < held:
                at -= length
                skip += taken - held + count
            else:
                skip = 0
            filled += taken
    return at, skip, filled


def skip_repeats(data: cython.const[uint8_t][::1], value: uint8_t, most: int64_t) -> tuple:
    """Pass whole RLE v2 runs of one stored value under 128, up to `most` values.

    Returns (bytes used, values passed).
    """
    at: int64_t = 0
    passed: int64_t = 0
    count: int64_t
    length: int64_t
    while at + 2 <= data.shape[0] and value < 128:
        if data[at] < 8 and data[at + 1] == value:
            count, length = data[at] + 3, 2
        elif at + 4 <= data.shape[0] and data[at] >> 1 == 0x60 and data[at + 2] == value:
            count, length = ((data[at] & 1) << 8 | data[at + 1]) + 1, 0 if data[at + 3] else 4
        else:
            break
        if not length or passed + count > most:
            break
        at += length
        passed += count
    return at, passed

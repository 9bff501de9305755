"""Dictionaries: number a column's distinct values, and turn the numbers back into values."""

import cython
from cython.cimports.colstore.kernels.common.machine import load32, load64
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memcmp, memcpy

BytePointer = cython.typedef(cython.pointer[cython.const[uint8_t]])
# `entry` counts from 1, so that zeroed memory is an empty table.
Slot = cython.struct(key=uint64_t, entry=int32_t, row=int32_t)
Table = cython.struct(slots=cython.pointer[Slot], bits=cython.int, entries=int64_t)

_GOLDEN = cython.declare(uint64_t, 0x9E3779B97F4A7C15)
_OVER_LIMIT = cython.declare(int64_t, -1)
_NO_MEMORY = cython.declare(int64_t, -2)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _home(key: uint64_t, bits: cython.int) -> uint64_t:
    return ((key ^ key >> 29) * cython.cast(uint64_t, 0x9E3779B97F4A7C15)) >> (64 - bits)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _grow(table: cython.pointer[Table]) -> cython.bint:
    bits: cython.int = table.bits + 2
    mask: uint64_t = (cython.cast(uint64_t, 1) << bits) - 1
    slots = cython.cast(cython.pointer[Slot], calloc(mask + 1, cython.sizeof(Slot)))
    i: uint64_t
    if slots == cython.NULL:
        return False
    if table.slots != cython.NULL:
        for i in range((mask + 1) >> 2):
            if table.slots[i].entry:
                at: uint64_t = _home(table.slots[i].key, bits)
                while slots[at].entry:
                    at = (at + 1) & mask
                slots[at] = table.slots[i]
    free(table.slots)
    table.slots = slots
    table.bits = bits
    return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _string_key(text: BytePointer, length: int64_t, end: BytePointer) -> uint64_t:
    """Up to seven bytes and their length, exactly; else a hash with its top bit set."""
    key: uint64_t = 0
    i: int64_t
    if length < 8:
        if end - text >= 8:
            key = load64(text) & ((cython.cast(uint64_t, 1) << (8 * length)) - 1)
        else:
            for i in range(length):
                key |= cython.cast(uint64_t, text[i]) << (8 * i)
        return key | cython.cast(uint64_t, length) << 56
    key = length
    for i in range((length - 1) >> 3):
        key = (key ^ load64(text + 8 * i)) * _GOLDEN
        key ^= key >> 32
    key = (key ^ load64(text + length - 8)) * _GOLDEN
    return (key ^ key >> 32) | cython.cast(uint64_t, 1) << 63


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _same(a: BytePointer, b: BytePointer, length: int64_t) -> cython.bint:
    """Compare eight bytes or more."""
    if length > 16:
        return memcmp(a, b, length) == 0
    return (load64(a) == load64(b)) & (load64(a + length - 8) == load64(b + length - 8))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _number(
    data: BytePointer,
    size: int64_t,
    offsets: cython.pointer[cython.const[int32_t]],
    width: int64_t,
    count: int64_t,
    indices: cython.pointer[int32_t],
    firsts: cython.pointer[int32_t],
    limit: int64_t,
) -> int64_t:
    """Values are `width` bytes each where `offsets` is NULL."""
    table = cython.declare(Table)
    table.slots, table.bits, table.entries = cython.NULL, 8, 0
    row: int64_t
    key: uint64_t
    start: int64_t
    other: int64_t
    length: int64_t = width
    is_word: cython.bint = offsets == cython.NULL and (width == 8 or width == 4)
    if not _grow(cython.address(table)):
        return _NO_MEMORY
    slots = table.slots
    bits: cython.int = table.bits
    for row in range(count):
        start = row * width
        if is_word:
            key = load64(data + start) if width == 8 else load32(data + start)
        else:
            if offsets != cython.NULL:
                start = offsets[row]
                length = offsets[row + 1] - start
            key = _string_key(data + start, length, data + size)
        at: uint64_t = _home(key, bits)
        if (slots[at].key == key) & (slots[at].entry != 0) & (is_word | (length < 8)):
            indices[row] = slots[at].entry - 1
            continue
        while slots[at].entry:
            if slots[at].key == key:
                if is_word or length < 8:
                    break
                other = slots[at].row
                if offsets == cython.NULL:
                    if _same(data + start, data + other * width, length):
                        break
                elif offsets[other + 1] - offsets[other] == length and _same(
                    data + start, data + offsets[other], length
                ):
                    break
            at = (at + 1) & ((cython.cast(uint64_t, 1) << bits) - 1)
        if slots[at].entry:
            indices[row] = slots[at].entry - 1
            continue
        if table.entries == limit:
            table.entries = _OVER_LIMIT
            break
        indices[row] = table.entries
        firsts[table.entries] = row
        table.entries += 1
        slots[at].key, slots[at].entry, slots[at].row = key, table.entries, row
        # Small tables stay sparse: a mispredicted probe costs more than their cache lines.
        if (table.entries << (3 if bits < 14 else 2 if bits < 16 else 1)) >> bits:
            if not _grow(cython.address(table)):
                table.entries = _NO_MEMORY
                break
            slots, bits = table.slots, table.bits
    free(table.slots)
    return table.entries


def number_strings(
    data: cython.const[uint8_t][::1],
    offsets: cython.const[int32_t][::1],
    indices: int32_t[::1],
    firsts: int32_t[::1],
) -> int:
    """Number the strings in order of appearance, and note the first row of each in `firsts`.

    Returns how many differ, or -1 as soon as `firsts` cannot hold them.
    """
    with cython.nogil:
        entries: int64_t = _number(
            cython.address(data[0]),
            data.shape[0],
            cython.address(offsets[0]),
            0,
            min(indices.shape[0], offsets.shape[0] - 1),
            cython.address(indices[0]),
            cython.address(firsts[0]),
            firsts.shape[0],
        )
    if entries == _NO_MEMORY:
        raise MemoryError
    return entries


def number_fixed(
    data: cython.const[uint8_t][::1], width: int64_t, indices: int32_t[::1], firsts: int32_t[::1]
) -> int:
    """As `number_strings`, for values of `width` bytes, compared bit for bit."""
    with cython.nogil:
        entries: int64_t = _number(
            cython.address(data[0]),
            data.shape[0],
            cython.NULL,
            width,
            min(indices.shape[0], data.shape[0] // width) if width else indices.shape[0],
            cython.address(indices[0]),
            cython.address(firsts[0]),
            firsts.shape[0],
        )
    if entries == _NO_MEMORY:
        raise MemoryError
    return entries


def mark_integers(
    data: cython.const[uint8_t][::1],
    width: int64_t,
    low: int64_t,
    indices: int32_t[::1],
    seen: uint8_t[::1],
) -> bool:
    """Number signed integers of 4 or 8 bytes by their distance from `low`, and flag it in `seen`.

    This needs no hashing. Returns false as soon as a distance is outside `seen`.
    """
    values = cython.address(data[0])
    index = cython.address(indices[0])
    flags = cython.address(seen[0])
    count: int64_t = min(indices.shape[0], data.shape[0] // width)
    span: uint64_t = seen.shape[0]
    distance: uint64_t = 0
    i: int64_t
    with cython.nogil:
        for i in range(count):
            if width == 8:
                distance = load64(values + 8 * i) - low
            else:
                distance = cython.cast(int32_t, load32(values + 4 * i)) - low
            if distance >= span:
                break
            index[i] = distance
            flags[distance] = 1
    return distance < span


def renumber(indices: int32_t[::1], numbers: cython.const[int32_t][::1]) -> None:
    """Replace each index, which must be in range, with `numbers[index]`."""
    index = cython.address(indices[0])
    number = cython.address(numbers[0])
    i: int64_t
    with cython.nogil:
        # Four loads before any store, which the compiler must take to overlap them.
        for i in range(0, indices.shape[0] - 3, 4):
            index[i], index[i + 1], index[i + 2], index[i + 3] = (
                number[index[i]],
                number[index[i + 1]],
                number[index[i + 2]],
                number[index[i + 3]],
            )
        for i in range(indices.shape[0] & ~3, indices.shape[0]):
            index[i] = number[index[i]]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _in_range(
    indices: cython.pointer[cython.const[int32_t]], count: int64_t, entries: int64_t
) -> cython.bint:
    highest: uint32_t = 0
    i: int64_t
    for i in range(count):
        highest = max(highest, cython.cast(uint32_t, indices[i]))
    return count == 0 or highest < entries


def expand_offsets(
    entry_offsets: cython.const[int32_t][::1],
    indices: cython.const[int32_t][::1],
    offsets: int32_t[::1],
) -> int:
    """Fill the `len(indices) + 1` offsets of the chosen strings, and return their total size.

    Returns -1 if an index is out of range. The offsets are of no use if the size passes 2**31 - 1.
    """
    count: int64_t = indices.shape[0]
    index = cython.address(indices[0])
    entry = cython.address(entry_offsets[0])
    out = cython.address(offsets[0])
    size: int64_t = 0
    i: int64_t
    if offsets.shape[0] <= count:
        raise ValueError("the offsets are too few")
    with cython.nogil:
        if _in_range(index, count, entry_offsets.shape[0] - 1):
            out[0] = 0
            for i in range(count):
                size += entry[index[i] + 1] - entry[index[i]]
                out[i + 1] = cython.cast(int32_t, size)
        else:
            size = -1
    return size


def expand_strings(
    entry_data: cython.const[uint8_t][::1],
    entry_offsets: cython.const[int32_t][::1],
    indices: cython.const[int32_t][::1],
    out: uint8_t[::1],
) -> None:
    """Copy the strings that `expand_offsets` measured. `entry_data` and `out` must be padded."""
    index = cython.address(indices[0])
    entry = cython.address(entry_offsets[0])
    text = cython.address(entry_data[0])
    to = cython.address(out[0])
    i: int64_t
    with cython.nogil:
        for i in range(indices.shape[0]):
            start: int64_t = entry[index[i]]
            length: int64_t = entry[index[i] + 1] - start
            if length <= 32:
                memcpy(to, text + start, 32)
            else:
                memcpy(to, text + start, length)
            to += length

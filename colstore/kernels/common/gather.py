"""Gathering a leaf's values from Arrow arrays of any layout into one dense run, without nulls."""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.batches import (
    Array,
    Kind,
    Type,
    first_element,
    has_bitmap,
    index_at,
    offset_at,
)
from cython.cimports.colstore.kernels.common.gather import Gathered
from cython.cimports.colstore.kernels.common.growing import append, extend, reserve, reuse
from cython.cimports.colstore.kernels.common.machine import (
    Source,
    Target,
    get_bit,
    load32,
    load64,
    store64,
)
from cython.cimports.colstore.kernels.common.views import (
    INLINE_BYTES,
    VIEW_BYTES,
    View,
    copy_value,
    set_view,
)
from cython.cimports.libc.stdint import INT32_MAX, int32_t, int64_t, uint64_t
from cython.cimports.libc.string import memset

from colstore import limits
from colstore.errors import SchemaError


def restart(gathered: pointer[Gathered], field: Type) -> cython.void:
    """Empty it, for values of this field."""
    gathered.values.count = gathered.slots = gathered.valid.size = gathered.copies.size = 0
    gathered.values.data, gathered.dictionary = cython.NULL, cython.NULL
    if field.kind == Kind.FIXED:
        gathered.values.width = field.width
    elif field.kind == Kind.STRINGS or field.kind == Kind.VIEWS:
        gathered.values.width = VIEW_BYTES
    else:
        gathered.values.width = 1 if field.kind == Kind.BITS else 4


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _unpack_bits(bits: Source, first: int64_t, count: int64_t, out: Target) -> cython.void:
    """Each bit as a byte. `out` is padded."""
    ones: uint64_t = 0x0101_0101_0101_0101
    diagonal: uint64_t = 0x8040_2010_0804_0201
    leading: int64_t = min(count, -first & 7)
    i: int64_t
    for i in range(leading):
        out[i] = get_bit(bits, first + i)
    bits += (first + leading) >> 3
    for i in range((count - leading + 7) >> 3):
        # Byte k keeps bit k, and adding 127 carries whichever it is to the byte's top.
        store64(out + leading + 8 * i, ((bits[i] * ones & diagonal) + 127 * ones) >> 7 & ones)


@cython.cfunc
@cython.nogil
def _add_validity(
    gathered: pointer[Gathered], array: Array, start: int64_t, count: int64_t
) -> Target:
    """Flag the next slots, and those before them that had no need of flags."""
    unflagged: int64_t = gathered.slots - gathered.valid.size
    memset(extend(address(gathered.valid), unflagged), 1, unflagged)
    valid: Target = extend(address(gathered.valid), count)
    if has_bitmap(array):
        _unpack_bits(cast(Source, array.buffers[0]), array.offset + start, count, valid)
    else:
        memset(valid, 1, count)
    return valid


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _squeeze(values: Source, width: int64_t, valid: Source, count: int64_t, out: Target) -> int64_t:
    """Copy the valid values, which may be in `out` already, and return how many they are."""
    kept: int64_t = 0
    i: int64_t
    for i in range(count):
        if width == 8:
            store64(out + 8 * kept, load64(values + 8 * i))
        elif out + width * kept != values + width * i:
            copy_value(out + width * kept, values + width * i, width)
        kept += valid[i]
    return kept


@cython.cfunc
@cython.nogil
def _view_strings(
    field: Type, array: Array, start: int64_t, count: int64_t, out: pointer[View]
) -> cython.int:
    text: Source = cast(Source, array.buffers[2])
    offsets: Source = cast(Source, array.buffers[1]) + (array.offset + start) * field.width
    width: int64_t = field.width
    end: int64_t = first_element(field, array, array.length)
    longest: uint64_t = 0
    i: int64_t
    for i in range(count):
        first: int64_t = offset_at(offsets, width, i)
        length: int64_t = offset_at(offsets, width, i + 1) - first
        set_view(out + i, text + first, length, end - first)
        longest = max(longest, cast(uint64_t, length))
    if longest >= INT32_MAX:
        with cython.gil:
            limits.check("the size of one value, in bytes,", longest, limits.VALUE_BYTES)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _resolve_views(
    array: Array, start: int64_t, count: int64_t, valid: Source, out: pointer[View]
) -> cython.void:
    """Arrow's long views end in a buffer's number and an offset. Null ones may hold anything."""
    views: Source = cast(Source, array.buffers[1]) + VIEW_BYTES * (array.offset + start)
    i: int64_t
    for i in range(count):
        view: Source = views + VIEW_BYTES * i
        length: int64_t = load32(view) if not valid or valid[i] else 0
        text: Source = view + 4
        if length > INLINE_BYTES:
            text = cast(Source, array.buffers[2 + load32(view + 8)]) + load32(view + 12)
        set_view(out + i, text, length, INLINE_BYTES)


@cython.cfunc
@cython.nogil
def _room_for(gathered: pointer[Gathered], count: int64_t) -> Target:
    """Where the next values go. Any that are still in their array are copied first."""
    size: int64_t = gathered.values.count * gathered.values.width
    if gathered.copies.size < size:
        append(address(gathered.copies), gathered.values.data, size)
    out: Target = reserve(address(gathered.copies), count * gathered.values.width)
    gathered.values.data = gathered.copies.data
    return out


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _commit(gathered: pointer[Gathered], slots: int64_t, values: int64_t) -> cython.void:
    gathered.slots += slots
    gathered.values.count += values
    gathered.copies.size += values * gathered.values.width


def gather(
    gathered: pointer[Gathered], field: Type, array: Array, start: int64_t, stop: int64_t
) -> cython.int:
    """Add the slots from `start` to `stop` of an array that has no children."""
    count: int64_t = stop - start
    width: int64_t = gathered.values.width
    valid: Target = cython.NULL
    if count == 0:
        return 0
    if field.kind == Kind.NULLS:
        memset(extend(address(gathered.valid), count), 0, count)
        _commit(gathered, count, 0)
        return 0
    if has_bitmap(array) or gathered.valid.size:
        valid = _add_validity(gathered, array, start, count)
    values: Source = cast(Source, array.buffers[1])
    if field.kind == Kind.FIXED:
        values += (array.offset + start) * width
        if not valid and gathered.slots == 0:
            gathered.values.data, gathered.values.count, gathered.slots = values, count, count
            return 0

    out: Target = _room_for(gathered, count)
    if field.kind == Kind.BITS:
        _unpack_bits(values, array.offset + start, count, out)
    elif field.kind == Kind.STRINGS:
        _view_strings(field, array, start, count, cast(pointer[View], out))
    elif field.kind == Kind.VIEWS:
        _resolve_views(array, start, count, valid, cast(pointer[View], out))
    elif not has_bitmap(array):
        copy_value(out, values, count * width)
    if has_bitmap(array):
        values = values if field.kind == Kind.FIXED else out
        _commit(gathered, count, _squeeze(values, width, valid, count, out))
    else:
        _commit(gathered, count, count)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _is_same_array(a: Array, b: Array) -> cython.bint:
    number: int64_t
    if not b or a.length != b.length or a.offset != b.offset or a.n_buffers != b.n_buffers:
        return False
    # An array of views ends in a buffer of sizes, which each export makes anew.
    for number in range(a.n_buffers if a.n_buffers <= 3 else a.n_buffers - 1):
        if a.buffers[number] != b.buffers[number]:
            return False
    return True


@cython.cfunc
@cython.nogil
def _add_dictionary(
    gathered: pointer[Gathered], entries: pointer[Gathered], field: Type, dictionary: Array
) -> cython.int:
    position: int64_t = entries.values.count
    first_slot: int64_t = entries.slots
    i: int64_t
    gather(entries, field, dictionary, 0, dictionary.length)
    if entries.values.count > INT32_MAX:
        with cython.gil:
            limits.check("the number of categories", entries.values.count, INT32_MAX)
    positions = cast(pointer[int32_t], reuse(address(gathered.positions), 4 * dictionary.length))
    for i in range(dictionary.length):
        is_valid: cython.bint = not entries.valid.size or entries.valid.data[first_slot + i]
        positions[i] = position if is_valid else -1
        position += is_valid
    gathered.dictionary = dictionary
    return 0


def gather_indices(
    gathered: pointer[Gathered],
    entries: pointer[Gathered],
    field: Type,
    array: Array,
    start: int64_t,
    stop: int64_t,
) -> cython.int:
    """As `gather`, for a dictionary array. All of its entries join `entries`, used or not."""
    count: int64_t = stop - start
    kept: int64_t = 0
    is_outside: cython.bint = False
    i: int64_t
    if not _is_same_array(array.dictionary, gathered.dictionary):
        _add_dictionary(gathered, entries, field.children, array.dictionary)
    valid: Target = _add_validity(gathered, array, start, count)
    out = cast(pointer[int32_t], _room_for(gathered, count))
    positions = cast(pointer[int32_t], gathered.positions.data)
    width: int64_t = field.width
    length: uint64_t = array.dictionary.length
    indices: Source = cast(Source, array.buffers[1]) + (array.offset + start) * width
    for i in range(count):
        index: uint64_t = index_at(indices, width, i)
        position: int32_t = positions[index] if index < length else -1
        is_outside |= valid[i] & (index >= length)
        valid[i] &= position >= 0
        out[kept] = position
        kept += valid[i]
    if is_outside:
        raise SchemaError("a dictionary array has an index that is past its entries")
    _commit(gathered, count, kept)
    return 0

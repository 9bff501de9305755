"""Building an Arrow array without the GIL.

A decoder first adds slots, with `add_valid` or `add_flags`. It then appends the values of those
that are not NULL to `data` and `offsets`, densely as files hold them, and calls `spread_values`.
In an array of views, that call turns those strings into views, and keeps only the long ones' bytes:

    view = length (4 bytes), then up to 12 bytes of text, padded with zeros
         | length, the first 4 bytes, the number of a buffer, and an offset in it (4 bytes each)
"""

import cython
from cython.cimports.colstore.kernels.common.array_builder import VIEW_BYTES, Builder, Layout
from cython.cimports.colstore.kernels.common.growing import (
    PADDING,
    Arena,
    append,
    extend,
    reserve,
)
from cython.cimports.colstore.kernels.common.machine import (
    Source,
    Target,
    load32,
    load64,
    pack_flags,
    store32,
    store64,
)
from cython.cimports.colstore.kernels.common.validity import spread_ends, spread_fixed
from cython.cimports.colstore.kernels.common.views import INLINE_BYTES
from cython.cimports.libc.stdint import INT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from cython.cimports.libc.string import memmove, memset

from colstore.errors import BatchTooLargeError

Offsets = cython.typedef(cython.pointer[int32_t])

LOW_BITS = cython.declare(cython.const[uint64_t], 0x0101010101010101)


def start_array(
    array: Builder, layout: Layout, width: int64_t, expected: int64_t, arena: cython.pointer[Arena]
) -> cython.int:
    """Empty a builder, which is zeroed or was last used with the same arena."""
    array.layout, array.width, array.expected = layout, width, expected
    array.length = array.null_count = array.validity.size = array.offsets.size = array.data.size = 0
    array.validity.arena = array.offsets.arena = array.data.arena = arena
    array.views.size, array.views.arena = 0, arena
    array.dictionary = array.viewed = cython.NULL
    if layout == Layout.STRINGS or layout == Layout.LARGE_STRINGS or layout == Layout.LIST:
        reserve(cython.address(array.offsets), 4 * (expected + 1))
        store32(extend(cython.address(array.offsets), 4), 0)
    elif layout == Layout.VIEWS:
        reserve(cython.address(array.views), VIEW_BYTES * expected)
        reserve(cython.address(array.data), 0)
        store32(extend(cython.address(array.offsets), 4), 0)
    elif layout == Layout.FIXED or layout == Layout.BOOLEANS:
        reserve(cython.address(array.data), width * expected)
    elif layout == Layout.DENSE_UNION:  # `data` has its tags.
        reserve(cython.address(array.data), expected)
        reserve(cython.address(array.offsets), 4 * expected)
    return 0


@cython.cfunc
@cython.nogil
def _cover(array: Builder, slots: int64_t) -> Target:
    """Lengthen the validity bitmap to `slots`."""
    validity = cython.address(array.validity)
    reserve(validity, ((max(slots, array.expected) + 7) >> 3) - validity.size)
    validity.size = (slots + 7) >> 3
    return validity.data


def add_valid(array: Builder, count: int64_t) -> cython.int:
    """Add slots that are not NULL."""
    if array.null_count:
        first: Target = _cover(array, array.length + count) + (array.length >> 3)
        first[0] |= 255 << (array.length & 7)
        memset(first + 1, 255, (count + 7) >> 3)
    array.length += count
    return 0


def add_flags(array: Builder, flags: Source, count: int64_t) -> cython.int:
    """Add a slot for each padded flag, which is 1 for a value and 0 for NULL."""
    valid: uint32_t = 0
    i: int64_t
    for i in range(count):
        valid += flags[i]
    if valid == count:
        return add_valid(array, count)
    out: Target = _cover(array, array.length + count)
    if not array.null_count:
        memset(out, 255, (array.length + 7) >> 3)
    out += array.length >> 3
    shift: cython.int = array.length & 7
    held: uint32_t = out[0] & ((1 << shift) - 1)
    for i in range((count + 7) >> 3):
        held |= pack_flags(load64(flags + 8 * i) & LOW_BITS) << shift
        out[i] = held
        held >>= 8
    out[(count + 7) >> 3] = held
    array.length += count
    array.null_count += count - valid
    return 0


def string_room(array: Builder, size: int64_t) -> Target:
    """Room for the `size` bytes of the values that `offsets` was last extended for.

    Growing copies the bytes, so it makes room for all the expected values at the mean size so far.
    """
    data = cython.address(array.data)
    needed: int64_t = data.size + size
    if needed >= INT32_MAX:
        raise BatchTooLargeError("the strings of one row take over 2 GiB, more than Arrow can hold")
    added: int64_t = (array.offsets.size >> 2) - 1 + array.views.size // VIEW_BYTES
    if needed + PADDING > data.capacity and array.expected > added > 0:
        projected: cython.double = min(1.05 * needed * array.expected / added, INT32_MAX)
        size = max(size, cython.cast(int64_t, projected) - data.size)
    return reserve(data, size)


@cython.cfunc
@cython.nogil
def _add_views(strings: Builder, array: Builder, end: int64_t) -> cython.int:
    """Give `strings` views of its flat values. The long ones move to `end` in the array's data."""
    count: int64_t = (strings.offsets.size >> 2) - 1
    offsets: Offsets = cython.cast(Offsets, strings.offsets.data)
    view: Target = extend(cython.address(strings.views), VIEW_BYTES * count)
    text: Source = strings.data.data
    data: Target = array.data.data
    i: int64_t
    for i in range(count):
        value: Source = text + offsets[i]
        length: int64_t = offsets[i + 1] - offsets[i]
        store32(view, length)
        if length <= INLINE_BYTES:
            memmove(view + 4, value, INLINE_BYTES)
            memset(view + 4 + length, 0, INLINE_BYTES)
        else:
            store64(view + 4, load32(value))
            store32(view + 12, end)
            memmove(data + end, value, length)
            end += length
        view += VIEW_BYTES
    store32(array.offsets.data, end)
    array.data.size, array.offsets.size = end, 4
    return 0


def view_entries(array: Builder, dictionary: Builder, uses: int64_t) -> cython.bint:
    """Whether the array's next `uses` values are to be copied from the dictionary's `views`.

    Its entries are then in the array's data, once. That does not pay if they outnumber the uses.
    """
    if array.viewed == dictionary and dictionary.views.size:
        return True
    if array.layout != Layout.VIEWS or not 0 < dictionary.length <= uses:
        return False
    string_room(array, dictionary.data.size)
    array.viewed, dictionary.views.size = dictionary, 0
    _add_views(dictionary, array, array.data.size)
    return True


def spread_values(array: Builder, slots: int64_t, values: int64_t) -> cython.int:
    """Move the last `values` values to their places among the last `slots` slots."""
    fixed = cython.address(array.data)
    width: int64_t = array.width
    if array.layout == Layout.VIEWS:
        _add_views(array, array, load32(array.offsets.data))
        fixed, width = cython.address(array.views), VIEW_BYTES
    if slots == values:
        return 0
    first: int64_t = array.length - slots
    if width:
        extend(fixed, (slots - values) * width)
        spread_fixed(fixed.data + first * width, width, array.validity.data, first, slots, values)
    else:
        extend(cython.address(array.offsets), 4 * (slots - values))
        ends: Offsets = cython.cast(Offsets, array.offsets.data) + first
        spread_ends(ends, array.validity.data, first, slots, values)
    return 0


def add_array(array: Builder, other: Builder) -> cython.int:
    """Add all of another unfinished array of the same layout, which has no NULL."""
    add_valid(array, other.length)
    i: int64_t
    if not array.width:
        ends: Offsets = cython.cast(
            Offsets, extend(cython.address(array.offsets), 4 * other.length)
        )
        string_room(array, other.data.size)
        for i in range(other.length):
            ends[i] = array.data.size + cython.cast(Offsets, other.offsets.data)[i + 1]
    return append(cython.address(array.data), other.data.data, other.data.size)


def finish_array(array: Builder) -> cython.int:
    """Give the buffers Arrow's layout. Nothing can be added afterwards."""
    i: int64_t
    if array.layout == Layout.NULLS:
        array.null_count = array.length
    elif array.layout == Layout.BOOLEANS:
        flags: Target = array.data.data
        memset(flags + array.length, 0, 8)
        for i in range((array.length + 7) >> 3):
            flags[i] = pack_flags(load64(flags + 8 * i) & LOW_BITS)
    elif array.layout == Layout.LARGE_STRINGS:
        extend(cython.address(array.offsets), array.offsets.size)
        narrow: Offsets = cython.cast(Offsets, array.offsets.data)
        for i in range(array.length, -1, -1):
            cython.cast(cython.pointer[int64_t], narrow)[i] = narrow[i]
    if array.validity.size and array.length & 7:
        array.validity.data[array.length >> 3] &= (1 << (array.length & 7)) - 1
    return 0

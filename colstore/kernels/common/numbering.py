"""Dictionary encoding: numbering the distinct values of a column, and sorting them.

Values are compared bit for bit, so -0.0 and each NaN keep an entry of their own.
"""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.growing import Buffer, extend, reuse
from cython.cimports.colstore.kernels.common.hashing import long_hash, mix
from cython.cimports.colstore.kernels.common.machine import (
    Source,
    bit_width,
    load32,
    load64,
    store64,
    swap64,
)
from cython.cimports.colstore.kernels.common.numbering import NOT_CLOSE, Numbering
from cython.cimports.colstore.kernels.common.views import (
    INLINE_BYTES,
    VIEW_BYTES,
    Values,
    View,
    copy_value,
    is_less,
    is_same,
    shared_length,
    text_of,
    views_of,
)
from cython.cimports.libc.stdint import (
    INT64_MIN,
    UINT32_MAX,
    int32_t,
    int64_t,
    uint32_t,
    uint64_t,
)
from cython.cimports.libc.string import memcpy, memset

Column = cython.typedef(pointer[cython.const[Values]])
Indices = cython.typedef(pointer[uint32_t])
# A normalized key, and the position of the value that it stands for.
Keyed = cython.struct(key=uint64_t, position=int64_t)
Span = cython.struct(low=uint32_t, size=int64_t)

# A table of one slot for each integer in this span still fits a core's cache.
_WIDEST_SPAN = cython.declare(int64_t, 1 << 18)
_BLOCK = cython.declare(int64_t, 1024)
_FIRST_TABLE_BITS = cython.declare(cython.int, 12)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _signed(data: Source, width: int64_t, at: int64_t) -> int64_t:
    return load64(data + 8 * at) if width == 8 else cast(int32_t, load32(data + 4 * at))


@cython.cfunc
@cython.nogil
def _start(numbering: pointer[Numbering], values: Column) -> cython.int:
    numbering.indices = cast(Indices, reuse(address(numbering.index_bytes), 4 * values.count))
    numbering.entries = Values(reuse(address(numbering.entry_bytes), 0), 0, values.width)
    numbering.is_sorted = False
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _measure_distances(values: Column, base: int64_t, widest: int64_t, out: Indices) -> Span:
    """Each value's distance from `base`, and their span. That is empty if it is over `widest`."""
    data: Source = values.data
    width: int64_t = values.width
    count: int64_t = values.count
    low: uint32_t = UINT32_MAX
    high: uint32_t = 0
    seen: uint64_t = 0
    block: int64_t
    i: int64_t
    for block in range((count + _BLOCK - 1) // _BLOCK):
        for i in range(block * _BLOCK, min((block + 1) * _BLOCK, count)):
            distance: uint64_t = _signed(data, width, i) - base
            narrow: uint32_t = distance  # A vector register holds twice as many of these.
            out[i] = narrow
            seen |= distance
            low, high = min(low, narrow), max(high, narrow)
        if seen >> 32 or high - low >= widest:
            return Span(0, 0)
    return Span(low, high - low + 1)


def number_close_integers(
    numbering: pointer[Numbering], values: Column, most_entries: int64_t
) -> cython.int:
    """Number integers in ascending order by direct addressing, with no hashing and no sort.

    Returns whether they have at most `most_entries` distinct values, or else NOT_CLOSE.
    """
    width: int64_t = values.width
    count: int64_t = values.count
    base: int64_t = _signed(values.data, width, 0) - _WIDEST_SPAN
    entries: int64_t = 0
    i: int64_t
    _start(numbering, values)
    indices: Indices = numbering.indices
    span: Span = _measure_distances(values, base, min(_WIDEST_SPAN, 8 * count), indices)
    if not span.size:
        return NOT_CLOSE
    table = cast(Indices, reuse(address(numbering.table), 4 * span.size))
    memset(table, 0, 4 * span.size)
    for i in range(count):
        table[indices[i] - span.low] = 1

    out = reuse(address(numbering.entry_bytes), width * min(span.size, count))
    for i in range(span.size):
        is_seen: uint32_t = table[i]
        table[i] = entries
        store64(out + width * entries, base + span.low + i)
        entries += is_seen
    if entries > most_entries:
        return False
    if entries == span.size:  # With no gaps, no look-up is needed.
        for i in range(count):
            indices[i] -= span.low
    else:
        for i in range(count):
            indices[i] = table[indices[i] - span.low]
    numbering.entries, numbering.is_sorted = Values(out, entries, width), True
    return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _hash(value: Source, width: int64_t) -> uint64_t:
    if width != VIEW_BYTES:
        return mix(0, load64(value) if width == 8 else load32(value))
    view = cast(pointer[cython.const[View]], value)
    if view.length > INLINE_BYTES:
        return long_hash(text_of(view), view.length)
    return mix(mix(0, load64(value)), view.rest)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _equals(a: Source, b: Source, width: int64_t) -> cython.bint:
    if width == VIEW_BYTES:
        return is_same(cast(pointer[View], a), cast(pointer[View], b))
    return load64(a) == load64(b) if width == 8 else load32(a) == load32(b)


@cython.cfunc
@cython.nogil
def _build_table(numbering: pointer[Numbering], bits: cython.int) -> cython.int:
    """Linear probing. A slot holds an entry's number plus one, so that zero is an empty slot."""
    size: int64_t = cast(int64_t, 1) << bits
    slots = cast(Indices, reuse(address(numbering.table), 4 * size))
    width: int64_t = numbering.entries.width
    entry: int64_t
    memset(slots, 0, 4 * size)
    for entry in range(numbering.entries.count):
        at: uint64_t = _hash(numbering.entries.data + entry * width, width) >> (64 - bits)
        while slots[at]:
            at = (at + 1) & (size - 1)
        slots[at] = entry + 1
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _look_up(
    numbering: pointer[Numbering],
    values: Column,
    width: int64_t,
    bits: cython.int,
    row: int64_t,
    empty_slot: pointer[uint64_t],
) -> int64_t:
    """Number the values from `row` on, and return the first that has no entry, or their count."""
    slots = cast(Indices, numbering.table.data)
    entries: Source = numbering.entries.data
    indices: Indices = numbering.indices
    data: Source = values.data
    count: int64_t = values.count
    while row < count:
        value: Source = data + row * width
        at: uint64_t = _hash(value, width) >> (64 - bits)
        while slots[at] and not _equals(entries + (slots[at] - 1) * width, value, width):
            at = (at + 1) & ((cast(uint64_t, 1) << bits) - 1)
        if not slots[at]:
            empty_slot[0] = at
            break
        indices[row] = slots[at] - 1
        row += 1
    return row


def number_by_hash(
    numbering: pointer[Numbering], values: Column, most_entries: int64_t, most_text: int64_t
) -> cython.int:
    """Number values in order of appearance. False as soon as the entries pass a limit."""
    bits: cython.int = min(bit_width(8 * min(values.count, most_entries) + 1), _FIRST_TABLE_BITS)
    width: int64_t = values.width
    row: int64_t = 0
    slot: uint64_t = 0
    _start(numbering, values)
    _build_table(numbering, bits)
    while True:
        # A constant width lets the compiler make a loop for each.
        if width == VIEW_BYTES:
            row = _look_up(numbering, values, VIEW_BYTES, bits, row, address(slot))
        elif width == 8:
            row = _look_up(numbering, values, 8, bits, row, address(slot))
        else:
            row = _look_up(numbering, values, 4, bits, row, address(slot))
        if row == values.count:
            return True
        if width == VIEW_BYTES:
            most_text -= views_of(values)[row].length
        if numbering.entries.count == most_entries or most_text < 0:
            return False
        copy_value(extend(address(numbering.entry_bytes), width), values.data + row * width, width)
        numbering.entries.data = numbering.entry_bytes.data
        numbering.indices[row] = numbering.entries.count
        numbering.entries.count += 1
        cast(Indices, numbering.table.data)[slot] = numbering.entries.count
        row += 1
        # Small tables stay sparse: a mispredicted probe costs more than their cache lines.
        if numbering.entries.count << (3 if bits < 16 else 2) > cast(int64_t, 1) << bits:
            bits += 2
            _build_table(numbering, bits)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _common_prefix(values: Column) -> int64_t:
    views = views_of(values)
    shared: int64_t = views[0].length
    i: int64_t
    for i in range(1, values.count):
        shared = min(shared, shared_length(views, views + i)) if shared else 0
    return shared


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _normalized_key(values: Column, at: int64_t, skipped: int64_t) -> uint64_t:
    """Orders as the integer does, or as the eight bytes of a string after those `skipped`."""
    word: uint64_t = 0
    if values.width != VIEW_BYTES:
        return _signed(values.data, values.width, at) ^ INT64_MIN
    view = views_of(values) + at
    memcpy(address(word), text_of(view) + skipped, min(view.length - skipped, 8))
    return swap64(word)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _merge(
    values: Column, runs: pointer[Keyed], middle: int64_t, stop: int64_t, out: pointer[Keyed]
) -> cython.void:
    left: int64_t = 0
    right: int64_t = middle
    while left < middle and right < stop:
        takes_right: cython.bint = runs[right].key < runs[left].key
        if runs[right].key == runs[left].key and values.width == VIEW_BYTES:
            views = views_of(values)
            takes_right = is_less(views + runs[right].position, views + runs[left].position)
        out[0] = runs[left + (right - left) * takes_right]
        out, left, right = out + 1, left + 1 - takes_right, right + takes_right
    while left < middle:
        out[0] = runs[left]
        out, left = out + 1, left + 1
    while right < stop:
        out[0] = runs[right]
        out, right = out + 1, right + 1


def sort_order(values: Column, order: pointer[Buffer], scratch: pointer[Buffer]) -> cython.int:
    """Fill `order` with the uint32 positions of the values in ascending order, by merge sort.

    Numbers are taken as signed integers, and strings as unsigned bytes.
    """
    count: int64_t = values.count
    runs = cast(pointer[Keyed], reuse(scratch, 2 * count * cython.sizeof(Keyed)))
    merged: pointer[Keyed] = runs + count
    skipped: int64_t = _common_prefix(values) if count and values.width == VIEW_BYTES else 0
    length: int64_t = 1
    i: int64_t
    for i in range(count):
        runs[i] = Keyed(_normalized_key(values, i, skipped), i)
    while length < count:
        i = 0
        while i < count:
            _merge(values, runs + i, min(length, count - i), min(2 * length, count - i), merged + i)
            i += 2 * length
        runs, merged, length = merged, runs, 2 * length
    positions = cast(Indices, reuse(order, 4 * count))
    for i in range(count):
        positions[i] = runs[i].position
    return 0

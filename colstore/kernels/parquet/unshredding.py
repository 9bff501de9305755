"""Rebuilding shredded VARIANT values (common/variant_layout.pxd) from their typed columns.

A shredded value is a struct of `value`, in the binary encoding, and `typed_value`: a primitive, a
list of shredded values, or a struct of them, which is an object. Only an object may have both, and
`value` then has the fields that were not shredded. With neither, an object's field is missing.
"""

import cython
from cython.cimports.colstore.kernels.common.array_builder import Layout, add_valid, start_array
from cython.cimports.colstore.kernels.common.batch_builder import BatchBuilder
from cython.cimports.colstore.kernels.common.batches import (
    Array,
    Batches,
    is_valid_at,
    offset_at,
)
from cython.cimports.colstore.kernels.common.growing import Buffer, append, extend, reuse
from cython.cimports.colstore.kernels.common.machine import (
    Source,
    Target,
    bit_width,
    get_bit,
    store32,
)
from cython.cimports.colstore.kernels.common.variant_layout import (
    ARRAY,
    LARGEST_SMALL_COUNT,
    LONGEST_SHORT_STRING,
    NULL_ID,
    OBJECT,
    PRIMITIVE,
    SHORT_STRING,
    STRING_ID,
    TRUE_ID,
    Bytes,
    Listing,
    id_of,
    name_of,
    offset_of,
    open_container,
    open_names,
)
from cython.cimports.libc.stdint import INT32_MAX, int32_t, int64_t, uint8_t
from cython.cimports.libc.string import memcmp, memcpy, memmove, memset

from colstore.errors import BatchTooLargeError, CorruptFileError

# As formats.parquet.variants._Shape, slot for slot.
Shape = cython.struct(
    value=int64_t, typed=int64_t, basic_type=int64_t, type_id=int64_t, stride=int64_t,
    width=int64_t, scale=int64_t, first=int64_t, count=int64_t, member=int64_t, name=int64_t,
)  # fmt: skip
Shapes = cython.typedef(cython.pointer[cython.const[Shape]])
# Of a field or element whose container's header is yet to be written.
Entry = cython.struct(id=int64_t, offset=int64_t)
Work = cython.struct(
    shapes=Shapes,
    out=cython.pointer[Buffer],
    entries=Buffer,
    # The shredded fields' names in order, and their ids in the latest `metadata`, or -1.
    text=Source, ends=cython.pointer[cython.const[int32_t]], count=int64_t, ids=Buffer,
    metadata=Bytes, names=Listing,
)  # fmt: skip
State = cython.typedef(cython.pointer[Work])


@cython.cfunc
@cython.nogil
def _require(is_sound: cython.bint) -> cython.int:
    if not is_sound:
        raise CorruptFileError("a VARIANT value is damaged, or contradicts its shredded columns")
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _bytes_at(array: Array, slot: int64_t) -> Bytes:
    start: int64_t = offset_at(array.buffers[1], 4, slot)
    data: Source = cython.cast(Source, array.buffers[2])
    return Bytes(data + start, offset_at(array.buffers[1], 4, slot + 1) - start)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compare(a: Bytes, b: Bytes) -> int64_t:
    order: int64_t = memcmp(a.data, b.data, min(a.size, b.size)) if a.size and b.size else 0
    return order if order else a.size - b.size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _shredded_name(work: State, number: int64_t) -> Bytes:
    return Bytes(work.text + work.ends[number], work.ends[number + 1] - work.ends[number])


@cython.cfunc
@cython.nogil
def _use_metadata(work: State, metadata: Bytes) -> cython.int:
    """Find the shredded fields' ids, unless the row before had the same names."""
    if work.metadata.size >= 0 and _compare(metadata, work.metadata) == 0:
        return 0
    work.metadata, work.names = metadata, open_names(metadata)
    ids = cython.cast(cython.pointer[int64_t], reuse(cython.address(work.ids), 8 * work.count))
    memset(ids, 255, 8 * work.count)
    number: int64_t
    for number in range(work.names.count):
        name: Bytes = name_of(cython.address(work.names), number)
        _require(name.size >= 0)
        low: int64_t = 0
        high: int64_t = work.count
        while low < high:
            middle: int64_t = (low + high) >> 1
            order: int64_t = _compare(_shredded_name(work, middle), name)
            if order == 0:
                ids[middle] = number
            low, high = (middle + 1 if order < 0 else low), (high if order < 0 else middle)
    return 0


@cython.cfunc
@cython.nogil
def _add_primitive(work: State, shape: Shapes, typed: Array, slot: int64_t) -> cython.int:
    values: Source = cython.cast(Source, typed.buffers[1])
    header: Target = extend(work.out, 1)
    header[0] = shape.type_id << 2 | PRIMITIVE
    if shape.type_id == TRUE_ID:  # False has the next id.
        header[0] += (not get_bit(values, slot)) << 2
        return 0
    if shape.width:
        if shape.scale >= 0:
            extend(work.out, 1)[0] = shape.scale
        return append(work.out, values + slot * shape.stride, shape.width)
    string: Bytes = _bytes_at(typed, slot)
    if shape.type_id == STRING_ID and string.size <= LONGEST_SHORT_STRING:
        header[0] = string.size << 2 | SHORT_STRING
    else:
        store32(extend(work.out, 4), string.size)
    return append(work.out, string.data, string.size)


@cython.cfunc
@cython.nogil
def _add_entry(work: State, number: int64_t, offset: int64_t) -> cython.int:
    entry: Entry = Entry(number, offset)
    return append(cython.address(work.entries), cython.address(entry), cython.sizeof(Entry))


@cython.cfunc
@cython.nogil
def _close(work: State, basic_type: cython.int, start: int64_t, held: int64_t) -> cython.int:
    """Put a header before the values from `start` on. Their entries follow `held` bytes."""
    entries = cython.cast(cython.pointer[Entry], work.entries.data + held)
    count: int64_t = (work.entries.size - held) // cython.sizeof(Entry)
    size: int64_t = work.out.size - start
    last_id: int64_t = 1
    i: int64_t
    for i in range(count):
        last_id = max(last_id, entries[i].id)
    is_large: cython.int = count > LARGEST_SMALL_COUNT
    count_size: int64_t = 4 if is_large else 1
    id_size: int64_t = (bit_width(last_id) + 7) >> 3 if basic_type == OBJECT else 0
    offset_size: int64_t = min((bit_width(size | 1) + 7) >> 3, 4)
    length: int64_t = 1 + count_size + count * id_size + (count + 1) * offset_size
    header: Target = extend(work.out, length) - size
    memmove(header + length, header, size)
    flags: cython.int = (
        is_large << 4 | (id_size - 1) << 2 if basic_type == OBJECT else is_large << 2
    )
    header[0] = (flags | (offset_size - 1)) << 2 | basic_type
    memcpy(header + 1, cython.address(count), count_size)
    offsets: Target = header + 1 + count_size + count * id_size
    for i in range(count):
        memcpy(header + 1 + count_size + i * id_size, cython.address(entries[i].id), id_size)
        memcpy(offsets + i * offset_size, cython.address(entries[i].offset), offset_size)
    memcpy(offsets + count * offset_size, cython.address(size), offset_size)
    work.entries.size = held
    return 0


@cython.cfunc
@cython.nogil
def _add_array(work: State, shape: Shapes, typed: Array, slot: int64_t) -> cython.int:
    start: int64_t = work.out.size
    held: int64_t = work.entries.size
    element: int64_t
    stop: int64_t = offset_at(typed.buffers[1], 4, slot + 1)
    for element in range(offset_at(typed.buffers[1], 4, slot), stop):
        _add_entry(work, 0, work.out.size - start)
        if not _add_value(work, work.shapes + shape.first, typed.children[0], element):
            extend(work.out, 1)[0] = NULL_ID
    return _close(work, ARRAY, start, held)


@cython.cfunc
@cython.nogil
def _add_others(
    work: State, others: cython.pointer[Listing], taken: int64_t, before: Shapes
) -> int64_t:
    """List the unshredded fields that come before a shredded one, or all that are left if NULL.

    One of the same name is dropped. Returns how many have now been taken.
    """
    while taken < others.count:
        number: int64_t = id_of(others, taken)
        name: Bytes = name_of(cython.address(work.names), number)
        _require(name.size >= 0)
        order: int64_t = _compare(name, _shredded_name(work, before.name)) if before else -1
        if order > 0:
            break
        if order < 0:
            _add_entry(work, number, offset_of(others, taken))
        taken += 1
    return taken


@cython.cfunc
@cython.nogil
def _add_object(work: State, shape: Shapes, typed: Array, slot: int64_t, rest: Bytes) -> cython.int:
    """Merge the shredded fields with those in `rest`, whose values are copied as they lie."""
    start: int64_t = work.out.size
    held: int64_t = work.entries.size
    others = cython.declare(Listing)
    others.count = 0
    if rest.size >= 0:
        _require(rest.size > 0 and rest.data[0] & 3 == OBJECT)
        others = open_container(rest)
        _require(others.count >= 0)
        append(work.out, others.items.data, others.items.size)
    taken: int64_t = 0
    i: int64_t
    for i in range(shape.first, shape.first + shape.count):
        field: Shapes = work.shapes + i
        taken = _add_others(work, cython.address(others), taken, field)
        offset: int64_t = work.out.size - start
        if _add_value(work, field, typed.children[field.member], slot):
            number: int64_t = cython.cast(cython.pointer[int64_t], work.ids.data)[field.name]
            _require(number >= 0)
            _add_entry(work, number, offset)
    _add_others(work, cython.address(others), taken, cython.NULL)
    return _close(work, OBJECT, start, held)


@cython.cfunc
@cython.nogil
def _add_value(work: State, shape: Shapes, group: Array, slot: int64_t) -> cython.bint:
    """Append one slot of a struct of `value` and `typed_value`. False if it is missing."""
    if not is_valid_at(group, slot):
        return False
    value: Bytes = Bytes(cython.NULL, -1)
    if shape.value >= 0 and is_valid_at(group.children[shape.value], slot):
        value = _bytes_at(group.children[shape.value], slot)
    if shape.typed < 0 or not is_valid_at(group.children[shape.typed], slot):
        append(work.out, value.data, max(value.size, 0))
        return value.size > 0
    typed: Array = group.children[shape.typed]
    if shape.basic_type == OBJECT:
        _add_object(work, shape, typed, slot, value)
        return True
    _require(value.size < 0)
    if shape.basic_type == ARRAY:
        _add_array(work, shape, typed, slot)
    else:
        _add_primitive(work, shape, typed, slot)
    return True


def rebuild(
    shredded: Batches,
    metadata_member: int64_t,
    shapes: cython.const[int64_t][:, ::1],
    names: cython.const[uint8_t][::1],
    name_ends: cython.const[int32_t][::1],
    batch: BatchBuilder,
) -> None:
    """Fill a batch's one binary array with each row's value. One that is missing is a Variant null.

    `shredded` is one batch of one column, as it was decoded: no array in it is sliced.
    """
    column: Array = shredded.arrays.children[0]
    arena = batch.new_arena()
    state = cython.declare(Work)
    work: State = cython.address(state)
    memset(work, 0, cython.sizeof(Work))
    work.shapes, work.out = (
        cython.cast(Shapes, cython.address(shapes[0, 0])),
        cython.address(batch.arrays.data),
    )
    work.text, work.ends = cython.address(names[0]), cython.address(name_ends[0])
    work.count, work.metadata.size = name_ends.shape[0] - 1, -1
    work.entries.arena = work.ids.arena = arena
    row: int64_t
    with cython.nogil:
        start_array(batch.arrays, Layout.STRINGS, 0, column.length, arena)
        add_valid(batch.arrays, column.length)
        for row in range(column.length):
            if is_valid_at(column, row):
                _use_metadata(work, _bytes_at(column.children[metadata_member], row))
                if not _add_value(work, work.shapes, column, row):
                    extend(work.out, 1)[0] = NULL_ID
            if work.out.size >= INT32_MAX:
                raise BatchTooLargeError("a VARIANT takes over 2 GiB, more than Arrow can hold")
            store32(extend(cython.address(batch.arrays.offsets), 4), work.out.size)

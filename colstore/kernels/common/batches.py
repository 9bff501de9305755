"""A table's record batches through Arrow's C stream interface, for kernels to walk with no GIL.

Slots are counted as Arrow counts them: an array's own offset is added where its buffers are read.
"""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.arrow_c import (
    FLAG_NULLABLE,
    ArrowArray,
    ArrowArrayStream,
    ArrowSchema,
)
from cython.cimports.colstore.kernels.common.batches import (
    Array,
    Field,
    Kind,
    Type,
    first_element,
    has_bitmap,
    index_at,
    offset_at,
)
from cython.cimports.colstore.kernels.common.growing import out_of_memory, zeroed
from cython.cimports.colstore.kernels.common.machine import Source, get_bit, load32
from cython.cimports.cpython.pycapsule import PyCapsule_GetPointer
from cython.cimports.libc.stdint import int64_t, uint8_t
from cython.cimports.libc.stdlib import atoll, free, realloc
from cython.cimports.libc.string import strchr, strncmp

Text = cython.typedef(pointer[cython.const[cython.char]])
Schema = cython.typedef(pointer[cython.const[ArrowSchema]])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _fixed_width(format: Text) -> int64_t:
    """The bytes of a value of a fixed-width type, from its format string."""
    if format[0] == b"w":  # w:bytes
        return atoll(format + 2)
    if format[0] == b"d":  # d:precision,scale[,bits]
        bits: Text = strchr(strchr(format, b",") + 1, b",")
        return atoll(bits + 1) // 8 if bits else 16
    if format[0] != b"t":
        return 1 if format[0] in b"cC" else 2 if format[0] in b"sSe" else (
            4 if format[0] in b"iIf" else 8
        )  # fmt: skip
    if format[1] == b"i":  # An interval: months; days and milliseconds; or all three parts.
        return 4 if format[2] == b"M" else 8 if format[2] == b"D" else 16
    is_date32: cython.bint = strncmp(format, "tdD", 3) == 0
    return 4 if is_date32 or (format[1] == b"t" and format[2] in b"sm") else 8


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _read_format(format: Text, field: pointer[Field]) -> cython.void:
    if format[0] == b"n":
        field.kind = Kind.NULLS
    elif format[0] == b"b":
        field.kind = Kind.BITS
    elif format[0] in b"zuZU":
        field.kind, field.width = Kind.STRINGS, 4 if format[0] in b"zu" else 8
    elif format[0] == b"v":
        field.kind = Kind.VIEWS
    elif format[0] != b"+":
        field.kind, field.width = Kind.FIXED, _fixed_width(format)
        field.is_signed = format[0] not in b"CSIL"
    elif format[1] in b"lLm":
        field.kind, field.width = Kind.LIST, 8 if format[1] == b"L" else 4
    elif format[1] == b"w":
        field.kind, field.width = Kind.FIXED_LIST, atoll(format + 3)
    elif format[1] == b"v":
        field.kind, field.width = Kind.LIST_VIEW, 8 if format[2] == b"L" else 4
    elif format[1] == b"s":
        field.kind = Kind.STRUCT
    else:
        field.kind = Kind.RUN_ENDS if format[1] == b"r" else Kind.UNION


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _count_fields(schema: Schema) -> int64_t:
    count: int64_t = 1 + (_count_fields(schema.dictionary) if schema.dictionary else 0)
    child: int64_t
    for child in range(schema.n_children):
        count += _count_fields(schema.children[child])
    return count


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _text_size(field: Type, array: Array, start: int64_t, stop: int64_t) -> int64_t:
    size: int64_t = 0
    slot: int64_t
    if field.kind == Kind.STRINGS:
        return first_element(field, array, stop) - first_element(field, array, start)
    for slot in range(array.offset + start, array.offset + stop):
        if not has_bitmap(array) or get_bit(cast(pointer[uint8_t], array.buffers[0]), slot):
            size += load32(cast(pointer[uint8_t], array.buffers[1]) + 16 * slot)
    return size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _measure_entries(
    field: Type, array: Array, start: int64_t, stop: int64_t, weight: float, sizes: cython.p_double
) -> cython.void:
    """Strings are counted one by one, since one long entry may be in many rows."""
    entries: Array = array.dictionary
    size: int64_t = 4 * (stop - start)
    slot: int64_t
    if field.children.kind != Kind.STRINGS and field.children.kind != Kind.VIEWS:
        _measure_share(field.children, entries, weight * (stop - start), sizes)
        return
    for slot in range(start, stop):
        index: int64_t = index_at(cast(Source, array.buffers[1]), field.width, array.offset + slot)
        if 0 <= index < entries.length:
            size += _text_size(field.children, entries, index, index + 1)
    sizes[field.first_leaf] += weight * size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _measure_share(field: Type, array: Array, count: float, sizes: cython.p_double) -> cython.void:
    """Add the size of `count` average values."""
    _measure(field, array, 0, array.length, count / max(array.length, 1), sizes)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _measure(
    field: Type, array: Array, start: int64_t, stop: int64_t, weight: float, sizes: cython.p_double
) -> cython.void:
    """Add `weight` times the plain bytes of some slots to the sizes of their leaves."""
    count: int64_t = stop - start
    elements: int64_t = 0
    at: int64_t
    if count == 0:
        return
    if field.kind == Kind.FIXED:
        sizes[field.first_leaf] += weight * count * field.width
    elif field.kind == Kind.STRINGS or field.kind == Kind.VIEWS:
        sizes[field.first_leaf] += weight * (4 * count + _text_size(field, array, start, stop))
    elif field.kind == Kind.DICTIONARY:
        _measure_entries(field, array, start, stop, weight, sizes)
    elif field.kind == Kind.RUN_ENDS:
        _measure_share(field.children, array.children[1], weight * count, sizes)
    elif field.kind == Kind.LIST or field.kind == Kind.FIXED_LIST:
        sizes[field.first_leaf] += weight * 4 * count
        start, stop = first_element(field, array, start), first_element(field, array, stop)
        _measure(field.children, array.children[0], start, stop, weight, sizes)
    elif field.kind == Kind.LIST_VIEW:
        for at in range(array.offset + start, array.offset + stop):
            elements += offset_at(array.buffers[2], field.width, at)
        sizes[field.first_leaf] += weight * 4 * count
        _measure_share(field.children, array.children[0], weight * elements, sizes)
    elif field.kind == Kind.UNION:
        for at in range(field.child_count):
            share: float = weight * count / field.child_count
            _measure_share(field.children + at, array.children[at], share, sizes)
    elif field.kind == Kind.STRUCT:
        start, stop = array.offset + start, array.offset + stop
        for at in range(field.child_count):
            _measure(field.children + at, array.children[at], start, stop, weight, sizes)
    else:
        sizes[field.first_leaf] += weight * count / 8


@cython.cclass
class Batches:
    """Holds a table's memory for as long as it lives."""

    def __init__(self, table):
        capsule = table.__arrow_c_stream__()
        stream = cast(
            pointer[ArrowArrayStream], PyCapsule_GetPointer(capsule, "arrow_array_stream")
        )
        number: int64_t
        with cython.nogil:
            _check(stream, stream.get_schema(stream, address(self.schema)))
            most: int64_t = _count_fields(address(self.schema))
            self.fields = cast(pointer[Field], zeroed(most, cython.sizeof(Field)))
            self.leaves = cast(pointer[pointer[Field]], zeroed(most, cython.sizeof(cython.p_void)))
            self.sizes = cast(cython.p_double, zeroed(most, cython.sizeof(cython.double)))
            self.field_count = 1
            self._describe(address(self.schema), self.fields)
            _pull(self, stream)
            for number in range(self.count):
                batch: Array = self.arrays + number
                _measure(self.fields, batch, 0, batch.length, 1, self.sizes)
                self.num_rows += batch.length

    @property
    def leaf_sizes(self) -> list:
        """About what each leaf takes, once any views, dictionaries and runs are undone."""
        return [cast(int64_t, self.sizes[number]) for number in range(self.leaf_count)]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _describe(self, schema: Schema, field: pointer[Field]) -> cython.int:
        members: pointer[pointer[ArrowSchema]] = schema.children
        number: int64_t
        _read_format(schema.format, field)
        field.name, field.nullable = schema.name, schema.flags & FLAG_NULLABLE != 0
        field.first_leaf, field.child_count = self.leaf_count, schema.n_children
        if schema.dictionary:
            field.kind, field.child_count = Kind.DICTIONARY, 1
            members = cast(pointer[pointer[ArrowSchema]], address(schema.dictionary))
        elif field.kind == Kind.RUN_ENDS:
            members, field.child_count = members + 1, 1
        elif not field.child_count and field.parent:
            self.leaves[self.leaf_count] = field
            self.leaf_count += 1
        field.children = self.fields + self.field_count
        self.field_count += field.child_count
        for number in range(field.child_count):
            field.children[number].parent, field.children[number].number = field, number
            self._describe(members[number], field.children + number)
        return 0

    def __dealloc__(self):
        number: int64_t
        for number in range(self.count):
            self.arrays[number].release(self.arrays + number)
        if self.schema.release:
            self.schema.release(address(self.schema))
        free(self.arrays)
        free(self.fields)
        free(self.leaves)
        free(self.sizes)


@cython.cfunc
@cython.nogil
def _pull(batches: Batches, stream: pointer[ArrowArrayStream]) -> cython.int:
    capacity: int64_t = 0
    while True:
        if batches.count == capacity:
            capacity = 2 * capacity + 1
            grown = realloc(batches.arrays, capacity * cython.sizeof(ArrowArray))
            if not grown:
                out_of_memory()
            batches.arrays = cast(pointer[ArrowArray], grown)
        _check(stream, stream.get_next(stream, batches.arrays + batches.count))
        if not batches.arrays[batches.count].release:
            return 0
        batches.count += 1


@cython.cfunc
@cython.nogil
def _check(stream: pointer[ArrowArrayStream], status: cython.int) -> cython.int:
    if status:
        with cython.gil:
            cause: Text = stream.get_last_error(stream)
            raise OSError(status, cause.decode(errors="replace") if cause else "Arrow's export")
    return 0

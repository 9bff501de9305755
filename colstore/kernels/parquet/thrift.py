"""Thrift compact structs flattened into rows of int64, skipping every field that is not wanted.

formats.parquet.thrift gives the byte layout. A plan has FIELD_IDS entries per struct, the root's
first. An entry is 0 to skip the field, or `target << 4 | wire type`. The target of a struct is its
place in the plan; of any other field, its slot in the record. A binary fills two slots, position
and length; a list gives its position. Slots 0 and 1 of a record hold where its struct starts and
ends.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import Source, unzigzag
from cython.cimports.colstore.kernels.common.varints import Cursor, read_varint
from cython.cimports.colstore.kernels.parquet.thrift import (
    BINARY,
    BYTE,
    DAMAGED,
    DOUBLE,
    FALSE,
    I16,
    I64,
    LIST,
    MAP,
    SET,
    STOP,
    STRUCT,
    TRUE,
    UUID,
    FieldPlan,
)
from cython.cimports.libc.stdint import INT64_MIN, int32_t, int64_t, uint8_t, uint64_t

At = cython.typedef(cython.pointer[Cursor])
Record = cython.typedef(cython.pointer[int64_t])

_FIELD_IDS = cython.declare(cython.const[int64_t], 32)
DEEPEST = cython.declare(cython.const[cython.int], 32)
LONG_LIST = cython.declare(cython.const[uint64_t], 15)  # In place of a size: a varint follows.

FIELD_IDS = _FIELD_IDS
MISSING = -(2**63)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _advance(cursor: At, size: uint64_t) -> cython.bint:
    if size > cython.cast(uint64_t, cursor.end - cursor.at):
        return False
    cursor.at += size
    return True


def next_field(cursor: At, field: Record) -> cython.int:
    """The wire type of a struct's next field, STOP or DAMAGED. `field` goes from id to id."""
    number: uint64_t = 0
    if not _advance(cursor, 1):
        return DAMAGED
    header: uint8_t = (cursor.at - 1)[0]
    if header & 15 == STOP:
        return DAMAGED if header else STOP
    if header >> 4:
        field[0] += header >> 4
    elif read_varint(cursor, cython.address(number)):
        field[0] = unzigzag(number)
    else:
        return DAMAGED
    return header & 15


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _list_header(cursor: At, count: cython.pointer[uint64_t]) -> cython.int:
    """The wire type of the elements, or DAMAGED."""
    if not _advance(cursor, 1):
        return DAMAGED
    header: uint8_t = (cursor.at - 1)[0]
    count[0] = header >> 4
    if count[0] == LONG_LIST and not read_varint(cursor, count):
        return DAMAGED
    return header & 15


def count_structs(cursor: At) -> int64_t:
    """Pass the header of a list of structs. Returns how many follow, or DAMAGED."""
    count: uint64_t = 0
    kind: cython.int = _list_header(cursor, cython.address(count))
    if kind == DAMAGED or (count and kind != STRUCT):
        return DAMAGED
    if count > cython.cast(uint64_t, cursor.end - cursor.at):
        return DAMAGED
    return count


def skip_field(cursor: At, kind: cython.int, depth: cython.int) -> cython.bint:
    number: uint64_t = 0
    if I16 <= kind <= I64:
        return read_varint(cursor, cython.address(number))
    if kind == BINARY:
        return read_varint(cursor, cython.address(number)) and _advance(cursor, number)
    if kind == TRUE or kind == FALSE:
        return True
    if kind == BYTE or kind == DOUBLE or kind == UUID:
        return _advance(cursor, 1 if kind == BYTE else 8 if kind == DOUBLE else 16)
    if depth > DEEPEST:
        return False
    if kind == STRUCT:
        return _skip_struct(cursor, depth + 1)
    return (kind == LIST or kind == SET or kind == MAP) and _skip_elements(cursor, kind, depth + 1)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _skip_struct(cursor: At, depth: cython.int) -> cython.bint:
    field: int64_t = 0
    kind: cython.int = next_field(cursor, cython.address(field))
    while kind > STOP and skip_field(cursor, kind, depth):
        kind = next_field(cursor, cython.address(field))
    return kind == STOP


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _skip_element(cursor: At, kind: cython.int, depth: cython.int) -> cython.bint:
    """Here a boolean takes a byte."""
    return skip_field(cursor, BYTE if kind == TRUE or kind == FALSE else kind, depth)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _skip_elements(cursor: At, container: cython.int, depth: cython.int) -> cython.bint:
    """A map is a varint size and, unless it is empty, `key type << 4 | value type`."""
    count: uint64_t = 0
    kinds: cython.int
    if container != MAP:
        kinds = _list_header(cursor, cython.address(count))
    elif read_varint(cursor, cython.address(count)) and (not count or _advance(cursor, 1)):
        kinds = (cursor.at - 1)[0]
    else:
        kinds = DAMAGED
    while count and kinds != DAMAGED:
        if container == MAP and not _skip_element(cursor, kinds >> 4, depth):
            return False
        if not _skip_element(cursor, kinds & 15, depth):
            return False
        count -= 1
    return kinds != DAMAGED


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _fill(
    cursor: At, base: Source, plan: FieldPlan, struct: int32_t, record: Record
) -> cython.bint:
    field: int64_t = 0
    number: uint64_t = 0
    while True:
        kind: cython.int = next_field(cursor, cython.address(field))
        if kind <= STOP:
            return kind == STOP
        entry: int32_t = plan[_FIELD_IDS * struct + field] if 0 <= field < _FIELD_IDS else 0
        target: int32_t = entry >> 4
        is_sound: cython.bint = True
        if I16 <= kind <= I64 and I16 <= entry & 15 <= I64:
            is_sound = read_varint(cursor, cython.address(number))
            record[target] = unzigzag(number)
        elif kind <= FALSE and entry & 15 == TRUE:
            record[target] = kind == TRUE
        elif entry & 15 != kind:
            is_sound = skip_field(cursor, kind, 0)
        elif kind == STRUCT:
            is_sound = _fill(cursor, base, plan, target, record)
        elif kind == BINARY:
            is_sound = read_varint(cursor, cython.address(number))
            record[target], record[target + 1] = cursor.at - base, number
            is_sound = is_sound and _advance(cursor, number)
        else:
            record[target] = cursor.at - base
            is_sound = skip_field(cursor, kind, 0)
        if not is_sound:
            return False


def flatten_struct(
    cursor: At, base: Source, plan: FieldPlan, record: Record, slots: int64_t
) -> cython.bint:
    """Fill a record, whose positions count from `base`, and pass the struct. False if it is bad."""
    i: int64_t
    for i in range(slots):
        record[i] = INT64_MIN
    record[0] = cursor.at - base
    is_sound: cython.bint = _fill(cursor, base, plan, 0, record)
    record[1] = cursor.at - base
    return is_sound


def enter_list(cursor: At, wanted: int64_t) -> int64_t:
    """Move to the first struct listed in field `wanted`. Returns how many follow, or DAMAGED."""
    field: int64_t = 0
    while True:
        kind: cython.int = next_field(cursor, cython.address(field))
        if kind == LIST and field == wanted:
            return count_structs(cursor)
        if kind <= STOP or not skip_field(cursor, kind, 0):
            return DAMAGED


@cython.cfunc
@cython.exceptval(check=False)
def _cursor_at(data: cython.const[uint8_t][::1], start: int64_t) -> Cursor:
    """At the end, if `start` is outside the data."""
    base: Source = cython.address(data[0])
    size: int64_t = data.shape[0]
    return Cursor(base + (start if 0 <= start <= size else size), base + size)


def flatten(
    data: cython.const[uint8_t][::1],
    start: int64_t,
    plan: cython.const[int32_t][::1],
    records: int64_t[::1],
    slots: int64_t,
    body_slot: int64_t,
) -> int:
    """Flatten consecutive structs until one is bad or `records` is full; return how many.

    If `body_slot` is not 0, that slot counts bytes which follow each struct.
    """
    cursor: Cursor = _cursor_at(data, start)
    at: At = cython.address(cursor)
    count: int64_t
    for count in range(records.shape[0] // slots):
        record: Record = cython.address(records[count * slots])
        if not flatten_struct(at, cython.address(data[0]), cython.address(plan[0]), record, slots):
            return count
        if body_slot and not _advance(at, record[body_slot]):
            return count
    return records.shape[0] // slots


def flatten_at(
    data: cython.const[uint8_t][::1],
    starts: cython.const[int64_t][:],
    plan: cython.const[int32_t][::1],
    records: int64_t[:, ::1],
) -> int:
    """Flatten the struct at each of `starts` until one is bad; return how many."""
    count: int64_t = min(starts.shape[0], records.shape[0])
    i: int64_t
    for i in range(count):
        cursor: Cursor = _cursor_at(data, starts[i])
        record: Record = cython.address(records[i, 0])
        base: Source = cython.address(data[0])
        if not flatten_struct(
            cython.address(cursor), base, cython.address(plan[0]), record, records.shape[1]
        ):
            return i
    return count


def find_list(data: cython.const[uint8_t][::1], wanted: int64_t) -> tuple:
    """Where the structs in field `wanted` of the struct at the start of `data` begin.

    Also returns how many they are, or -1 if there is no such list.
    """
    cursor: Cursor = _cursor_at(data, 0)
    count: int64_t = enter_list(cython.address(cursor), wanted)
    return cursor.at - cython.address(data[0]), count

"""Thrift compact structs flattened into rows of int64, skipping every field that is not wanted.

A plan has FIELD_IDS entries per struct, the root's first. An entry is 0 to skip the field, or
`target << 4 | wire type`. The target of a struct is its place in the plan; of any other field, its
slot in the record. A binary fills two slots, position and length; a list gives its position.
Slots 0 and 1 of a record hold where its struct starts and ends.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import unzigzag
from cython.cimports.colstore.kernels.parquet.shared import Cursor, read_varint
from cython.cimports.libc.stdint import INT64_MIN, int32_t, int64_t, uint8_t, uint64_t

FIELD_IDS = 32
MISSING = -(2**63)

Plan = cython.typedef(cython.pointer[cython.const[int32_t]])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _advance(cursor: cython.pointer[Cursor], size: uint64_t) -> cython.bint:
    if size > cython.cast(uint64_t, cursor.end - cursor.at):
        return False
    cursor.at += size
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _skip(cursor: cython.pointer[Cursor], kind: cython.int, depth: cython.int) -> cython.bint:
    """Pass one value. Booleans take a byte here, as they do inside a list."""
    count: uint64_t = 0
    header: uint8_t
    if 4 <= kind <= 6:
        return read_varint(cursor, cython.address(count))
    if kind == 8:
        return read_varint(cursor, cython.address(count)) and _advance(cursor, count)
    if 1 <= kind <= 3 or kind == 7 or kind == 13:
        return _advance(cursor, 8 if kind == 7 else 16 if kind == 13 else 1)
    if depth > 32 or cursor.at >= cursor.end:
        return False
    if kind == 12:
        while cursor.at < cursor.end:
            header = cursor.at[0]
            cursor.at += 1
            if header == 0:
                return True
            if header < 16 and not read_varint(cursor, cython.address(count)):
                return False
            if 4 <= header & 15 <= 6:
                if not read_varint(cursor, cython.address(count)):
                    return False
            elif (
                header & 15 != 1 and header & 15 != 2 and not _skip(cursor, header & 15, depth + 1)
            ):
                return False
        return False
    if kind == 9 or kind == 10:
        header = cursor.at[0]
        cursor.at += 1
        count = header >> 4
        if count == 15 and not read_varint(cursor, cython.address(count)):
            return False
    elif kind == 11:
        if not read_varint(cursor, cython.address(count)) or (count and not _advance(cursor, 1)):
            return False
        header = (cursor.at - 1)[0]
    else:
        return False
    while count:
        if kind == 11 and not _skip(cursor, header >> 4, depth + 1):
            return False
        if not _skip(cursor, header & 15, depth + 1):
            return False
        count -= 1
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _fill(
    cursor: cython.pointer[Cursor],
    base: cython.pointer[cython.const[uint8_t]],
    plan: Plan,
    struct: int32_t,
    record: cython.pointer[int64_t],
) -> cython.bint:
    field: int64_t = 0
    number: uint64_t = 0
    while cursor.at < cursor.end:
        header: uint8_t = cursor.at[0]
        kind: cython.int = header & 15
        cursor.at += 1
        if header == 0:
            return True
        if header >= 16:
            field += header >> 4
        elif read_varint(cursor, cython.address(number)):
            field = unzigzag(number)
        else:
            return False
        entry: int32_t = plan[32 * struct + field] if 0 <= field < 32 else 0
        target: int32_t = entry >> 4
        if kind == 1 or kind == 2:
            if entry & 15 == 1:
                record[target] = kind == 1
        elif 4 <= kind <= 6 and 4 <= entry & 15 <= 6:
            if not read_varint(cursor, cython.address(number)):
                return False
            record[target] = unzigzag(number)
        elif entry == 0 or entry & 15 != kind:
            if not _skip(cursor, kind, 0):
                return False
        elif kind == 12:
            if not _fill(cursor, base, plan, target, record):
                return False
        elif kind == 8:
            if not read_varint(cursor, cython.address(number)):
                return False
            record[target] = cursor.at - base
            record[target + 1] = number
            if not _advance(cursor, number):
                return False
        else:
            record[target] = cursor.at - base
            if not _skip(cursor, kind, 0):
                return False
    return False


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _flatten(
    base: cython.pointer[cython.const[uint8_t]],
    size: int64_t,
    start: int64_t,
    plan: Plan,
    record: cython.pointer[int64_t],
    slots: int64_t,
) -> cython.bint:
    cursor = cython.declare(Cursor)
    i: int64_t
    if not 0 <= start < size:
        return False
    for i in range(slots):
        record[i] = INT64_MIN
    cursor.at, cursor.end = base + start, base + size
    if not _fill(cython.address(cursor), base, plan, 0, record):
        return False
    record[0], record[1] = start, cursor.at - base
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _enter_list(cursor: cython.pointer[Cursor], wanted: int64_t) -> int64_t:
    """Move to the first struct of the list in field `wanted`. Returns how many follow, or -1."""
    field: int64_t = 0
    number: uint64_t = 0
    while cursor.at < cursor.end and cursor.at[0]:
        header: uint8_t = cursor.at[0]
        cursor.at += 1
        if header < 16 and not read_varint(cursor, cython.address(number)):
            return -1
        field = field + (header >> 4) if header >= 16 else unzigzag(number)
        if field == wanted and header & 15 == 9 and _advance(cursor, 1):
            header = (cursor.at - 1)[0]
            number = header >> 4
            if number == 15 and not read_varint(cursor, cython.address(number)):
                return -1
            fits: cython.bint = number <= cython.cast(uint64_t, cursor.end - cursor.at)
            return (
                cython.cast(int64_t, number) if fits and (header & 15 == 12 or number == 0) else -1
            )
        if header & 15 != 1 and header & 15 != 2 and not _skip(cursor, header & 15, 0):
            return -1
    return -1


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
    count: int64_t = 0
    size: int64_t = data.shape[0]
    while count < records.shape[0] // slots:
        record = cython.address(records[count * slots])
        if not _flatten(
            cython.address(data[0]), size, start, cython.address(plan[0]), record, slots
        ):
            break
        start = record[1]
        if body_slot:
            if not 0 <= record[body_slot] <= size - start:
                break
            start += record[body_slot]
        count += 1
    return count


def flatten_at(
    data: cython.const[uint8_t][::1],
    starts: cython.const[int64_t][:],
    plan: cython.const[int32_t][::1],
    records: int64_t[:, ::1],
) -> int:
    """Flatten the struct at each of `starts` until one is bad; return how many."""
    count: int64_t = 0
    while count < min(starts.shape[0], records.shape[0]) and _flatten(
        cython.address(data[0]),
        data.shape[0],
        starts[count],
        cython.address(plan[0]),
        cython.address(records[count, 0]),
        records.shape[1],
    ):
        count += 1
    return count


def find_list(data: cython.const[uint8_t][::1], wanted: int64_t) -> tuple:
    """Where the structs in field `wanted` of the struct at the start of `data` begin.

    Also returns how many they are, or -1 if there is no such list.
    """
    cursor = cython.declare(Cursor)
    base = cython.address(data[0])
    cursor.at, cursor.end = base, base + data.shape[0]
    count: int64_t = _enter_list(cython.address(cursor), wanted)
    return cursor.at - base, count


def skip(data: cython.const[uint8_t][::1], start: int64_t, kind: cython.int) -> int:
    """Where the value of wire type `kind` at `start` ends, or -1 if it is bad."""
    cursor = cython.declare(Cursor)
    if not 0 <= start < data.shape[0]:
        return -1
    base = cython.address(data[0])
    cursor.at, cursor.end = base + start, base + data.shape[0]
    return cursor.at - base if _skip(cython.address(cursor), kind, 0) else -1

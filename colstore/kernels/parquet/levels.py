"""Repetition and definition levels, made from and turned back into one level of nesting."""

import cython
from cython.cimports.colstore.kernels.common.machine import get_bit
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t
from cython.cimports.libc.string import memset


def undo_validity(
    repetition: cython.const[uint8_t][::1],
    definition: cython.const[uint8_t][::1],
    depth: uint8_t,
    exists: uint8_t,
    present: uint8_t,
    valid: uint8_t[::1],
) -> int:
    """Note for each slot of a node whether it is not null; return the number of slots.

    The node lies inside `depth` lists. It has a slot from definition level `exists`, and a value
    from `present`. `valid` needs a byte per level, and one more.
    """
    repeated = cython.address(repetition[0])
    defined = cython.address(definition[0])
    out = cython.address(valid[0])
    slots: int64_t = 0
    i: int64_t
    with cython.nogil:
        for i in range(definition.shape[0]):
            level: uint8_t = defined[i]
            out[slots] = level >= present
            slots += (repeated[i] <= depth) & (level >= exists)
    return slots


def undo_list(
    repetition: cython.const[uint8_t][::1],
    definition: cython.const[uint8_t][::1],
    depth: uint8_t,
    exists: uint8_t,
    present: uint8_t,
    valid: uint8_t[::1],
    offsets: int32_t[::1],
) -> int:
    """As `undo_validity` for a list, whose offsets are filled too.

    Returns -1 if an element is added to a list that is empty, null or not there.
    """
    repeated = cython.address(repetition[0])
    defined = cython.address(definition[0])
    out = cython.address(valid[0])
    starts = cython.address(offsets[0])
    slots: int64_t = 0
    elements: int32_t = 0
    before: uint8_t = 0
    stray: uint8_t = 0
    i: int64_t
    with cython.nogil:
        for i in range(definition.shape[0]):
            level: uint8_t = defined[i]
            repeat: uint8_t = repeated[i]
            out[slots] = level >= present
            starts[slots] = elements
            slots += (repeat <= depth) & (level >= exists)
            elements += (repeat <= depth + 1) & (level > present)
            stray |= (repeat > depth) & (min(level, before) <= present)
            before = level
        starts[slots] = elements
    return -1 if stray else slots


def add_validity(
    definition: cython.const[uint8_t][::1],
    reached: uint8_t,
    bitmap: cython.const[uint8_t][::1],
    first: int64_t,
    out: uint8_t[::1],
) -> None:
    """Raise each level that is `reached` by one if its value, the next in `bitmap`, is not null."""
    defined = cython.address(definition[0])
    bits = cython.address(bitmap[0])
    to = cython.address(out[0])
    last: int64_t = 8 * bitmap.shape[0] - 1
    i: int64_t
    with cython.nogil:
        for i in range(definition.shape[0]):
            has_slot: uint8_t = defined[i] == reached
            to[i] = defined[i] + (has_slot & get_bit(bits, min(first, last)))
            first += has_slot


def add_list(
    repetition: cython.const[uint8_t][::1],
    definition: cython.const[uint8_t][::1],
    depth: uint8_t,
    reached: uint8_t,
    lengths: cython.const[int32_t][::1],
    new_repetition: uint8_t[::1],
    new_definition: uint8_t[::1],
) -> int:
    """Give each level that is `reached` one entry per element of its list; return the entries.

    The lists lie inside `depth` others. The new levels must be padded.
    """
    repeated = cython.address(repetition[0])
    defined = cython.address(definition[0])
    length = cython.address(lengths[0])
    repeats = cython.address(new_repetition[0])
    levels = cython.address(new_definition[0])
    count: int64_t = 0
    i: int64_t
    with cython.nogil:
        for i in range(definition.shape[0]):
            elements: int64_t = 0
            if defined[i] == reached:
                elements = length[0]
                length += 1
            if elements <= 16:
                memset(repeats + count, depth + 1, 16)
                memset(levels + count, reached + 1, 16)
            else:
                memset(repeats + count, depth + 1, elements)
                memset(levels + count, reached + 1, elements)
            repeats[count] = repeated[i]
            levels[count] = defined[i] + (elements > 0)
            count += max(elements, 1)
    return count


def find_rows(
    repetition: cython.const[uint8_t][::1], rows: cython.const[int64_t][::1], out: int64_t[::1]
) -> int:
    """Where each of the ascending `rows` starts, or the end. Returns how many rows start in all."""
    repeated = cython.address(repetition[0])
    size: int64_t = repetition.shape[0]
    at: int64_t = 0
    started: int64_t = 0
    some: uint8_t
    i: int64_t
    j: int64_t
    with cython.nogil:
        for i in range(rows.shape[0]):
            while at + 128 <= size and started + 128 <= rows[i]:
                some = 0
                for j in range(128):
                    some += repeated[at + j] == 0
                started += some
                at += 128
            while at < size and (started < rows[i] or repeated[at]):
                started += repeated[at] == 0
                at += 1
            out[i] = at
        for j in range(at, size):
            started += repeated[j] == 0
    return started


def count_from(
    levels: cython.const[uint8_t][::1],
    least: uint8_t,
    positions: cython.const[int64_t][::1],
    out: int64_t[::1],
) -> None:
    """How many levels before each of the ascending `positions` are `least` or more."""
    level = cython.address(levels[0])
    at: int64_t = 0
    count: int64_t = 0
    i: int64_t
    j: int64_t
    with cython.nogil:
        for i in range(positions.shape[0]):
            stop: int64_t = min(positions[i], levels.shape[0])
            while at < stop:
                block: int64_t = min(stop - at, 240)
                some: uint8_t = 0
                for j in range(block):
                    some += level[at + j] >= least
                count += some
                at += block
            out[i] = count

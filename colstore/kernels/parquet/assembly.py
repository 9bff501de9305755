"""Dremel record assembly: a page's levels become the validity and offsets of nested arrays.

A leaf has an entry, a pair of levels, for each value, NULL or empty list above it. The repetition
level names the list that the entry continues, and 0 starts a row. The definition level counts the
optional and repeated fields on its path that are there. Each struct and list is built from the
levels of its first leaf. What comes out besides is the selection of the page's values to decode.
"""

import cython
from cython.cimports.colstore.kernels.common.array_builder import (
    Builder,
    Layout,
    add_flags,
    add_valid,
)
from cython.cimports.colstore.kernels.common.growing import reserve
from cython.cimports.colstore.kernels.common.machine import Target, load64
from cython.cimports.colstore.kernels.parquet.level_runs import (
    BLOCK,
    BlockPlaces,
    Levels,
    Passed,
    count_level,
    pass_levels,
    read_levels,
)
from cython.cimports.colstore.kernels.parquet.pages import require_levels
from cython.cimports.colstore.kernels.parquet.reading import (
    Field,
    Selection,
    State,
    consecutive,
    picked,
)
from cython.cimports.colstore.kernels.parquet.shared import Runs, next_run
from cython.cimports.libc.stdint import (
    INT32_MAX,
    INT64_MAX,
    int32_t,
    int64_t,
    uint8_t,
    uint16_t,
    uint64_t,
)
from cython.cimports.libc.string import memset

from colstore.errors import BatchTooLargeError, CorruptFileError

FieldPointer = cython.typedef(cython.pointer[cython.const[Field]])
Numbers = cython.typedef(cython.pointer[int32_t])
Places = cython.typedef(cython.pointer[uint16_t])
# Some entries. `values` of them have the leaf's greatest definition level.
Block = cython.struct(repetition=Target, definition=Target, count=int64_t, values=int64_t)
# How far a selection vector of rows has been followed: the current row, and the next pick.
Progress = cython.struct(rows=Selection, row=int64_t, pick=int64_t)

EACH_BYTE = cython.declare(cython.const[uint64_t], 0x0101010101010101)


@cython.cfunc
@cython.nogil
def _pass_rows(levels: cython.pointer[Runs], entries: int64_t, rows: int64_t) -> int64_t:
    """Pass entries until one more than `rows` would start, and return how many they are."""
    passed: Passed = pass_levels(levels, entries, 0, rows)
    require_levels(passed.entries >= 0, b"repetition")
    return passed.entries


def count_rows(state: State, is_mid_row: cython.pointer[cython.bint]) -> int64_t:
    """How many rows start in a repeated leaf's open page, and whether it begins inside one."""
    levels: Runs = state.repetition
    is_mid_row[0] = _pass_rows(cython.address(levels), 1, 0)
    levels = state.repetition
    passed: Passed = pass_levels(cython.address(levels), state.header.num_values, 0, INT64_MAX)
    require_levels(passed.entries >= 0, b"repetition")
    return passed.found


@cython.cfunc
@cython.nogil
def _add_slots(field: FieldPointer, array: Builder, block: Block) -> cython.int:
    """A struct's or leaf's slots."""
    flags = cython.declare(Levels)
    depth: uint8_t = field.depth
    exists: uint8_t = field.exists
    present: uint8_t = field.present
    slots: int64_t = 0
    i: int64_t
    if not block.repetition:
        for i in range(block.count):
            flags[i] = block.definition[i] >= present
        return add_flags(array, flags, block.count)
    for i in range(block.count):
        flags[slots] = block.definition[i] >= present
        slots += (block.repetition[i] <= depth) & (block.definition[i] >= exists)
    return add_flags(array, flags, slots)


@cython.cfunc
@cython.nogil
def _add_lists(field: FieldPointer, array: Builder, block: Block, before: uint8_t) -> cython.int:
    """`before` is the definition level of the entry before the block."""
    flags = cython.declare(Levels)
    depth: uint8_t = field.depth
    exists: uint8_t = field.exists
    present: uint8_t = field.present
    # The last offset is where the open list ends so far, and the next list will start.
    starts: Numbers = cython.cast(Numbers, reserve(cython.address(array.offsets), 4 * block.count))
    starts -= 1
    elements: int32_t = starts[0]
    if elements > INT32_MAX - block.count:
        raise BatchTooLargeError("one row has more list elements than Arrow can hold")
    is_full: cython.bint = block.values == block.count
    continuing: uint64_t = EACH_BYTE * (depth + 1)
    slots: int64_t = 0
    stray: uint8_t = 0
    first: int64_t
    i: int64_t
    for first in range(0, block.count, 8):
        stop: int64_t = min(first + 8, block.count)
        if is_full and first and load64(block.repetition + first) == continuing:
            elements += stop - first  # The middle of a long list.
            continue
        for i in range(first, stop):
            level: uint8_t = block.definition[i]
            repeat: uint8_t = block.repetition[i]
            flags[slots], starts[slots] = level >= present, elements
            slots += (repeat <= depth) & (level >= exists)
            elements += (repeat <= depth + 1) & (level > present)
            stray |= (repeat > depth) & (min(level, before) <= present)
            before = level
    if stray:
        raise CorruptFileError("its levels continue a list that is not there")
    starts[slots] = elements
    array.offsets.size += 4 * slots
    return add_flags(array, flags, slots)


@cython.cfunc
@cython.nogil
def _add_entries(state: State, block: Block) -> cython.int:
    """Add to the leaf's array, and to each that it is the first leaf of."""
    above: int64_t
    for above in range(state.leaf.ancestors + 1):
        field: FieldPointer = state.leaf - above
        if field.layout == Layout.LIST:
            _add_lists(field, state.array - above, block, state.last_definition)
        elif block.values == block.count and field.depth == state.leaf.depth:
            add_valid(state.array - above, block.count)
        else:
            _add_slots(field, state.array - above, block)
    state.last_definition = block.definition[block.count - 1]
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _choose_entries(progress: cython.pointer[Progress], block: Block, out: Places) -> int64_t:
    """List the block's entries that belong to picked rows, and return how many they are."""
    picks = progress.rows.picks
    pick: int64_t = progress.pick
    row: int64_t = progress.row - progress.rows.base
    chosen: int64_t = 0
    i: int64_t
    if block.repetition:
        last: int64_t = progress.rows.count - 1
        for i in range(block.count):
            row += block.repetition[i] == 0
            pick += (picks[pick] < row) & (pick < last)
            out[chosen] = i
            chosen += picks[pick] == row
    else:
        while pick < progress.rows.count and picks[pick] <= row + block.count:
            out[chosen] = picks[pick] - row - 1
            chosen += 1
            pick += 1
        row += block.count
    progress.pick, progress.row = pick, row + progress.rows.base
    return chosen


@cython.cfunc
@cython.nogil
def _keep_picked(
    state: State, progress: cython.pointer[Progress], block: cython.pointer[Block], passed: int32_t
) -> cython.int:
    """Cut a block down to the picked rows, and add their values' places to `state.picks`.

    `passed` values of the page come before the block.
    """
    places = cython.declare(BlockPlaces)
    ranks = cython.declare(BlockPlaces)
    count: int64_t = _choose_entries(progress, block[0], places)
    top: uint8_t = state.leaf.present
    levels: Target = block.definition
    out: Numbers = cython.cast(Numbers, reserve(cython.address(state.picks), 4 * count))
    rank: uint16_t = 0
    values: int64_t = 0
    i: int64_t
    for i in range(places[count - 1] + 1 if count else 0):
        ranks[i] = rank
        rank += levels[i] == top
    for i in range(count):
        level: uint8_t = levels[places[i]]
        levels[i], out[values] = level, passed + ranks[places[i]]
        values += level == top
    for i in range(count if block.repetition else 0):
        block.repetition[i] = block.repetition[places[i]]
    state.picks.size += 4 * values
    block.count, block.values = count, values
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _is_full(state: State, entries: int64_t) -> cython.bint:
    """Whether the first run of definition levels shows that so many entries all have values."""
    levels = cython.address(state.definition)
    if not state.leaf.present:
        return True
    is_one_run: cython.bint = next_run(levels) and not levels.packed and levels.left >= entries
    return is_one_run and levels.value == state.leaf.present


@cython.cfunc
@cython.nogil
def _add_blocks(state: State, start: int64_t, stop: int64_t, progress: Progress) -> cython.int:
    """Add the entries from `start`, where the repetition levels stand, up to `stop`."""
    repetition = cython.declare(Levels)
    definition = cython.declare(Levels)
    leaf: FieldPointer = state.leaf
    is_full: cython.bint = _is_full(state, stop)
    first_value: int64_t = start
    if is_full:
        memset(definition, leaf.present, min(BLOCK, stop - start))
    else:
        skipped: Passed = pass_levels(cython.address(state.definition), start, leaf.present, start)
        require_levels(skipped.entries == start, b"definition")
        first_value = skipped.found
    passed: int64_t = first_value
    state.picks.size = 0
    while start < stop:
        count: int64_t = min(BLOCK, stop - start)
        block: Block = Block(cython.NULL, cython.address(definition[0]), count, count)
        if leaf.depth:
            block.repetition = cython.address(repetition[0])
            levels = cython.address(state.repetition)
            require_levels(read_levels(levels, leaf.depth, repetition, count), b"repetition")
        if not is_full:
            levels = cython.address(state.definition)
            require_levels(read_levels(levels, leaf.present, definition, count), b"definition")
            block.values = count_level(definition, count, leaf.present)
        start, passed = start + count, passed + block.values
        if progress.rows.picks:
            before: int64_t = passed - block.values
            _keep_picked(state, cython.address(progress), cython.address(block), before)
        if block.count:
            _add_entries(state, block)
    if progress.rows.picks:
        state.wanted = picked(cython.cast(Numbers, state.picks.data), state.picks.size >> 2, 0)
    else:
        state.wanted = consecutive(first_value, passed - first_value)
    return 0


def add_rows(
    state: State, rows: Selection, page_rows: int64_t, is_mid_row: cython.bint
) -> cython.int:
    """Add the slots of some rows of the open page, and set `state.wanted` to their values.

    The rows count from the first of the `page_rows` that have an entry in it.
    """
    above: int64_t
    if not state.leaf.depth and _is_full(state, rows.stop):
        for above in range(state.leaf.ancestors + 1):
            add_valid(state.array - above, rows.count)
        state.wanted = rows
        return 0
    if not state.leaf.depth:
        return _add_blocks(state, rows.start, rows.stop, Progress(rows, rows.start - 1, 0))
    continues: cython.bint = is_mid_row and rows.start == 0
    start: int64_t = 0
    stop: int64_t = state.header.num_values
    if rows.start:
        start = _pass_rows(cython.address(state.repetition), stop, rows.start - is_mid_row)
    if rows.stop < page_rows:
        ahead: Runs = state.repetition
        starting: int64_t = rows.stop - rows.start - continues
        stop = start + _pass_rows(cython.address(ahead), stop - start, starting)
    return _add_blocks(state, start, stop, Progress(rows, rows.start - 1 + continues, 0))

"""Decoding a block of one column's rows, and its children's, into Arrow array builders.

Streams hold nothing for a NULL, or for a row whose parent is NULL. So the PRESENT stream is read
first, as a flag for each row. The values are then decoded densely, the wanted ones are moved to the
front, and those are spread out to their rows. A child works in the Scratch after its parent's.
"""

import cython
from cython.cimports.colstore.kernels.common.array_builder import (
    Builder,
    add_flags,
    add_valid,
    spread_values,
)
from cython.cimports.colstore.kernels.common.growing import PADDING, append, extend, reserve, reuse
from cython.cimports.colstore.kernels.common.machine import Source, Target, int128
from cython.cimports.colstore.kernels.orc.byte_rle import read_booleans, read_byte_runs
from cython.cimports.colstore.kernels.orc.decimals import read_decimals
from cython.cimports.colstore.kernels.orc.format import (
    BOOLEAN,
    BYTE,
    DATE,
    DECIMAL,
    DOUBLE,
    FLOAT,
    LIST,
    MAP,
    STRUCT,
    UNION,
    is_bytes,
    is_timestamp,
)
from cython.cimports.colstore.kernels.orc.in_stream import fail, read_bytes
from cython.cimports.colstore.kernels.orc.integer_decoder import read_integers
from cython.cimports.colstore.kernels.orc.reading import (
    BLOCK_ROWS,
    Column,
    Numbers,
    Scratch,
    Selection,
    Stream,
    all_of,
    compact,
    count_set,
    position_of,
)
from cython.cimports.colstore.kernels.orc.string_reader import add_offsets, read_ends, read_strings
from cython.cimports.colstore.kernels.orc.timestamps import read_timestamps, rebase_days
from cython.cimports.libc.stdint import INT32_MAX, int16_t, int32_t, int64_t, uint64_t

from colstore.errors import UnsupportedError

Work = cython.typedef(cython.pointer[Scratch])
Picks = cython.typedef(cython.pointer[int32_t])

# A child's final length is guessed from its parent's progress, with this much to spare.
MARGIN = cython.declare(cython.const[cython.double], 1.05)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _spread_bytes(dense: Target, count: int64_t, flags: Source, rows: int64_t) -> cython.void:
    """In place, move `count` bytes to the rows whose flags are set. The others become 0."""
    row: int64_t
    for row in range(rows - 1, -1, -1):
        count -= flags[row]
        dense[row] = dense[count] & -flags[row]


def read_flags(
    column: Column, rows: int64_t, parent: Source, count: Numbers, scratch: Work
) -> Source:
    """A byte for each row, 1 if it has a value; NULL if all have. `count` gets how many."""
    flags: Source = parent
    count[0] = count_set(parent, rows) if parent else rows
    if column.present.extent.length:
        own: Target = reuse(cython.address(scratch.flags), rows)
        read_booleans(cython.address(column.present), own, count[0])
        if parent:
            _spread_bytes(own, count[0], parent, rows)
        flags, count[0] = own, count_set(own, rows)
    column.values_read += count[0]
    return flags if count[0] < rows else cython.NULL


@cython.cfunc
@cython.nogil
def _add_rows(
    array: Builder,
    flags: Source,
    wanted: Selection,
    values: cython.pointer[Selection],
    scratch: Work,
) -> cython.int:
    """Add a slot for each wanted row, and say which of the block's values those rows hold."""
    if not flags:
        values[0] = wanted
        return add_valid(array, wanted.count)
    if not wanted.picks:
        return add_flags(array, flags, wanted.count)
    kept: Target = reuse(cython.address(scratch.kept_flags), wanted.count)
    picks: Picks = cython.cast(Picks, reuse(cython.address(scratch.picks), 4 * wanted.count))
    row: int64_t = 0
    rank: int64_t = 0
    count: int64_t = 0
    i: int64_t
    for i in range(wanted.count):
        while row < wanted.base + wanted.picks[i]:
            rank += flags[row]
            row += 1
        kept[i], picks[count] = flags[row], rank
        count += flags[row]
    values[0] = Selection(picks, count, 0)
    return add_flags(array, kept, wanted.count)


@cython.cfunc
@cython.nogil
def _read_narrow(
    column: Column, out: Target, count: int64_t, wanted: Selection, scratch: Work
) -> cython.int:
    """Integers of 2 or 4 bytes, which must fit."""
    values: Numbers = cython.cast(Numbers, reuse(cython.address(scratch.numbers), 8 * count))
    read_integers(cython.address(column.data), values, count)
    compact(values, 8, wanted)
    if column.field.kind == DATE:
        rebase_days(column, values, wanted.count)
    bits: int64_t = 8 * column.array.width
    half: int64_t = cython.cast(int64_t, 1) << (bits - 1)
    seen: uint64_t = 0
    i: int64_t
    if bits == 32:
        for i in range(wanted.count):
            seen |= values[i] + half
            cython.cast(cython.pointer[int32_t], out)[i] = values[i]
    else:
        for i in range(wanted.count):
            seen |= values[i] + half
            cython.cast(cython.pointer[int16_t], out)[i] = values[i]
    if seen >> bits:
        fail(cython.address(column.data), "has a value too large")
    return 0


@cython.cfunc
@cython.nogil
def _decode_fixed(
    column: Column, out: Target, count: int64_t, wanted: Selection, scratch: Work
) -> cython.int:
    """Decode `count` values into `out`, and leave the wanted ones at its front."""
    kind: int64_t = column.field.kind
    width: int64_t = column.array.width
    data: Stream = cython.address(column.data)
    if is_timestamp(kind):
        return read_timestamps(column, cython.cast(Numbers, out), count, wanted, scratch)
    if kind == BOOLEAN:
        read_booleans(data, out, count)
    elif kind == BYTE:
        read_byte_runs(data, out, count)
    elif kind == FLOAT or kind == DOUBLE:
        read_bytes(data, out, count * width)
    elif kind == DECIMAL:
        read_decimals(column, cython.cast(cython.pointer[int128], out), count, scratch)
    elif width == 8:
        read_integers(data, cython.cast(Numbers, out), count)
    else:
        return _read_narrow(column, out, count, wanted, scratch)
    # Each width is compiled on its own.
    if width == 8:
        compact(out, 8, wanted)
    elif width == 16:
        compact(out, 16, wanted)
    elif width == 4:
        compact(out, 4, wanted)
    else:
        compact(out, 1, wanted)
    return 0


@cython.cfunc
@cython.nogil
def _read_fixed(column: Column, count: int64_t, wanted: Selection, scratch: Work) -> cython.int:
    array: Builder = column.array
    data = cython.address(array.data)
    size: int64_t = count * array.width
    if array.length * array.width + PADDING > data.capacity:
        reserve(data, max(array.expected, array.length) * array.width - data.size)
    if data.size + size + PADDING <= data.capacity:
        _decode_fixed(column, data.data + data.size, count, wanted, scratch)
        data.size += wanted.count * array.width
        return 0
    # The unwanted values must not make the array grow.
    decoded: Target = reuse(cython.address(scratch.others), size)
    _decode_fixed(column, decoded, count, wanted, scratch)
    return append(data, decoded, wanted.count * array.width)


@cython.cfunc
@cython.nogil
def _read_children(
    column: Column, rows: int64_t, flags: Source, wanted: Selection, scratch: Work
) -> cython.int:
    child: Column = column + 1
    while child < column + column.field.span:
        read_block(child, rows, flags, wanted, scratch + 1)
        child += child.field.span
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _expect(column: Column, length: int64_t) -> cython.void:
    """Tell a column's children how long they are likely to become."""
    child: Column = column + 1
    while child < column + column.field.span:
        child.array.expected = length
        child += child.field.span


@cython.cfunc
@cython.nogil
def _read_lists(column: Column, count: int64_t, wanted: Selection, scratch: Work) -> cython.int:
    """Lists, and maps, which are lists of two children. The elements are read in blocks too."""
    array: Builder = column.array
    ends: Numbers = read_ends(cython.address(column.length), count, scratch)
    added: int64_t = add_offsets(array, ends, wanted)
    elements: cython.double = column[1].array.length + added
    if array.length < array.expected:
        elements *= MARGIN * array.expected / max(array.length, 1)
    _expect(column, cython.cast(int64_t, min(elements, INT32_MAX)))
    picks: Picks = cython.NULL
    if wanted.picks:
        picks = cython.cast(Picks, reuse(cython.address(scratch.child_picks), 4 * BLOCK_ROWS))
    start: int64_t = 0
    done: int64_t = 0  # Of the wanted lists.
    element: int64_t
    while start < ends[count]:
        stop: int64_t = min(start + BLOCK_ROWS, ends[count])
        chosen: Selection = Selection(picks, 0 if picks else stop - start, 0)
        while picks and done < wanted.count:
            at: int64_t = position_of(wanted, done)
            for element in range(max(ends[at], start), min(ends[at + 1], stop)):
                picks[chosen.count] = element - start
                chosen.count += 1
            if ends[at + 1] > stop:
                break
            done += 1
        _read_children(column, stop - start, cython.NULL, chosen, scratch)
        start = stop
    if column.field.kind == MAP:
        array[1].length += added  # The struct of its entries.
        if column[1].array.null_count:
            raise UnsupportedError("a map has a NULL key, which Arrow cannot hold")
    return 0


@cython.cfunc
@cython.nogil
def _read_variant(
    variant: Column,
    tag: int64_t,
    rows: int64_t,
    flags: Source,
    wanted: Selection,
    offsets: Picks,
    scratch: Work,
) -> cython.int:
    """Read the rows that have this tag in `scratch.others`, and note the wanted ones' offsets."""
    own_flags: Target = reuse(cython.address(scratch.kept_flags), rows)
    picks: Picks = cython.cast(Picks, reuse(cython.address(scratch.child_picks), 4 * rows))
    chosen: Selection = Selection(picks, 0, 0)
    count: int64_t = 0
    done: int64_t = 0  # Of the wanted rows.
    row: int64_t
    for row in range(rows):
        is_wanted: cython.bint = done < wanted.count and position_of(wanted, done) == row
        if scratch.others.data[row] == tag:
            if is_wanted:
                offsets[done], picks[chosen.count] = variant.array.length + chosen.count, count
                chosen.count += 1
            own_flags[count] = flags[row] if flags else 1
            count += 1
        done += is_wanted
    return read_block(variant, count, own_flags, chosen, scratch + 1)


@cython.cfunc
@cython.nogil
def _read_unions(
    column: Column, rows: int64_t, flags: Source, count: int64_t, wanted: Selection, scratch: Work
) -> cython.int:
    """Arrow's unions have no validity, so a NULL is a NULL of the first variant."""
    array: Builder = column.array
    tags: Target = reuse(cython.address(scratch.others), rows)
    read_byte_runs(cython.address(column.data), tags, count)
    if flags:
        _spread_bytes(tags, count, flags, rows)
    offsets: Picks = cython.cast(Picks, extend(cython.address(array.offsets), 4 * wanted.count))
    variant: Column = column + 1
    variants: int64_t = 0
    while variant < column + column.field.span:
        _read_variant(variant, variants, rows, flags, wanted, offsets, scratch)
        variant += variant.field.span
        variants += 1
    row: int64_t
    for row in range(rows):
        if tags[row] >= variants:
            fail(cython.address(column.data), "names a variant that the union lacks")
    compact(tags, 1, wanted)
    array.length += wanted.count
    return append(cython.address(array.data), tags, wanted.count)


def read_block(
    column: Column, rows: int64_t, parent: Source, wanted: Selection, scratch: Work
) -> cython.int:
    """Decode up to BLOCK_ROWS rows, and append the wanted ones. A `parent` flag of 0 is a NULL."""
    kind: int64_t = column.field.kind
    count: int64_t = 0
    flags: Source = read_flags(column, rows, parent, cython.address(count), scratch)
    if kind == UNION:
        return _read_unions(column, rows, flags, count, wanted, scratch)
    values: Selection = all_of(count)
    _add_rows(column.array, flags, wanted, cython.address(values), scratch)
    if kind == STRUCT:
        _expect(column, column.array.expected)
        return _read_children(column, rows, flags, wanted, scratch)
    if kind == LIST or kind == MAP:
        _read_lists(column, count, values, scratch)
    elif is_bytes(kind):
        read_strings(column, count, values, scratch)
    else:
        _read_fixed(column, count, values, scratch)
    return spread_values(column.array, wanted.count, values.count)

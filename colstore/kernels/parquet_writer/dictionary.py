"""A column chunk's dictionary. Each batch is numbered by itself, and its entries are merged in."""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.growing import Buffer, extend, reuse
from cython.cimports.colstore.kernels.common.hashing import mix
from cython.cimports.colstore.kernels.common.machine import Source, bit_width, load32
from cython.cimports.colstore.kernels.common.numbering import (
    NOT_CLOSE,
    number_by_hash,
    number_close_integers,
    sort_order,
)
from cython.cimports.colstore.kernels.common.views import (
    VIEW_BYTES,
    Values,
    View,
    copy_value,
    set_view,
    take_values,
    text_size,
)
from cython.cimports.colstore.kernels.parquet_writer.encodings import put_plain
from cython.cimports.colstore.kernels.parquet_writer.records import (
    BYTE_ARRAY,
    Chunk,
    Column,
    Options,
    Plan,
    Scratch,
    Shredded,
)
from cython.cimports.libc.stdint import INT64_MAX, int64_t, uint8_t, uint32_t
from cython.cimports.libc.string import memcpy, memset

# By the birthday bound, a sample this large repeats some 30 times if there are so many entries.
_PROBED_ENTRIES = cython.declare(int64_t, 1 << 16)
_PROBED_PAIRS = cython.declare(int64_t, 1024)
_LEAST_REPEATS = cython.declare(int64_t, 4)
_LEAST_PROBED = cython.declare(int64_t, 16_384)


def plain_size(leaf: Plan, values: Column) -> int64_t:
    if leaf.physical == BYTE_ARRAY:
        return 4 * values.count + text_size(values)
    return leaf.width * values.count


@cython.cfunc
@cython.nogil
def _may_repeat(values: Column, scratch: pointer[Scratch], most_text: int64_t) -> cython.int:
    """Whether a sample has repeats. It takes neighbours, so that it finds runs too."""
    width: int64_t = values.width
    stride: int64_t = values.count // _PROBED_PAIRS
    pairs: pointer[uint8_t] = reuse(address(scratch.text), 2 * _PROBED_PAIRS * width)
    sample: Values = Values(pairs, 2 * _PROBED_PAIRS, width)
    i: int64_t
    for i in range(_PROBED_PAIRS):
        row: int64_t = i * stride + (mix(0, mix(0, i)) >> 33) % (stride - 1)
        memcpy(pairs + 2 * i * width, values.data + row * width, 2 * width)
    most_entries: int64_t = sample.count - _LEAST_REPEATS
    return number_by_hash(address(scratch.merging), address(sample), most_entries, most_text)


def number_values(
    rows: pointer[Shredded],
    options: pointer[cython.const[Options]],
    scratch: pointer[Scratch],
    most_entries: int64_t,
) -> cython.int:
    """Give the rows indices and entries, unless their distinct values are too many."""
    numbering, values = address(rows.numbering), address(rows.values)
    found: cython.int = NOT_CLOSE
    if values.width != VIEW_BYTES:
        found = number_close_integers(numbering, values, most_entries)
    if found == NOT_CLOSE:
        most_text: int64_t = options.dictionary_size
        is_probed: cython.bint = values.count >= _LEAST_PROBED and most_entries <= _PROBED_ENTRIES
        found = not is_probed or _may_repeat(values, scratch, most_text)
        found = found and number_by_hash(numbering, values, most_entries, most_text)
    if found:
        rows.indices, rows.entries = numbering.indices, numbering.entries
    return found


@cython.cfunc
@cython.nogil
def _decode_entries(
    chunk: pointer[Chunk], leaf: Plan, width: int64_t, out: pointer[Buffer]
) -> cython.int:
    """Undo `put_plain`, for the chunk's dictionary."""
    at: Source = chunk.dictionary.data
    to: pointer[uint8_t] = reuse(out, width * chunk.entry_count)
    length: int64_t = leaf.width
    i: int64_t
    memset(to, 0, out.size)
    for i in range(chunk.entry_count):
        if leaf.physical == BYTE_ARRAY:
            length = load32(at)
            at += 4
        if width == VIEW_BYTES:
            set_view(cast(pointer[View], to) + i, at, length, VIEW_BYTES)
        else:
            copy_value(to + i * width, at, length)
        at += length
    return 0


@cython.cfunc
@cython.nogil
def _put_frequent_first(
    rows: pointer[Shredded], positions: pointer[uint32_t], spare: pointer[Buffer]
) -> cython.int:
    """A counting sort by the logarithm of each entry's count, which keeps like ones in order.

    Most indices are then small, and their high bytes compress to next to nothing.
    """
    count: int64_t = rows.entries.count
    uses = cast(pointer[uint32_t], memset(reuse(spare, 8 * count), 0, 4 * count))
    before = cast(pointer[uint32_t], memcpy(uses + count, positions, 4 * count))
    starts = cython.declare(int64_t[34])
    i: int64_t
    memset(starts, 0, cython.sizeof(starts))
    for i in range(rows.count):
        uses[rows.indices[i]] += 1
    for i in range(count):
        uses[i] = 32 - bit_width(uses[i])
        starts[uses[i] + 1] += 1
    for i in range(33):
        starts[i + 1] += starts[i]
    for i in range(count):
        positions[starts[uses[before[i]]]] = before[i]
        starts[uses[before[i]]] += 1
    return 0


@cython.cfunc
@cython.nogil
def _append_in_order(
    rows: pointer[Shredded],
    sorts: cython.bint,
    by_frequency: cython.bint,
    order: pointer[Buffer],
    scratch: pointer[Scratch],
) -> cython.int:
    """Append the rows' entries to the scratch's `text`, and say in `order` which went where."""
    entries: Column = address(rows.entries)
    width: int64_t = entries.width
    i: int64_t
    if sorts:
        sort_order(entries, order, address(scratch.packed))
    positions = cast(pointer[uint32_t], order.data if sorts else reuse(order, 4 * entries.count))
    for i in range(0 if sorts else entries.count):
        positions[i] = i
    if by_frequency:
        _put_frequent_first(rows, positions, address(scratch.packed))
    out: pointer[uint8_t] = extend(address(scratch.text), width * entries.count)
    take_values(entries.data, width, positions, entries.count, out)
    return 0


def merge_entries(
    chunk: pointer[Chunk],
    leaf: Plan,
    rows: pointer[Shredded],
    scratch: pointer[Scratch],
    is_category: cython.bint,
    by_frequency: cython.bint,
    most_bytes: int64_t,
) -> cython.int:
    """Add the rows' new entries to the chunk's, and set their `places`. False if they do not fit.

    Categories keep their order. Other entries are sorted, in which order they compress better.
    """
    known: int64_t = chunk.entry_count
    count: int64_t = rows.entries.count
    width: int64_t = rows.entries.width
    sorts: cython.bint = not is_category and not rows.numbering.is_sorted
    order, merging = address(scratch.numbers), address(scratch.merging)
    i: int64_t
    _decode_entries(chunk, leaf, width, address(scratch.text))
    _append_in_order(rows, sorts, by_frequency, order, scratch)
    new: Values = Values(scratch.text.data, known + count, width)
    may_repeat: cython.bint = is_category or known > 0
    if may_repeat:
        number_by_hash(merging, address(new), INT64_MAX, INT64_MAX)
        new = Values(merging.entries.data + known * width, merging.entries.count - known, width)
    if chunk.dictionary.size + plain_size(leaf, address(new)) > most_bytes:
        return False
    put_plain(address(chunk.dictionary), leaf, address(new))
    chunk.entry_count += new.count

    places = cast(pointer[uint32_t], reuse(address(rows.place_bytes), 4 * count))
    positions = cast(pointer[uint32_t], order.data)
    has_moved: cython.bint = False
    for i in range(count):
        places[positions[i]] = merging.indices[known + i] if may_repeat else i
        has_moved |= places[positions[i]] != positions[i]
    rows.places = places if has_moved else cython.NULL
    return True

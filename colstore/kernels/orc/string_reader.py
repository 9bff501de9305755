"""Decoding strings and binary values, direct or from a dictionary.

direct     = LENGTH (unsigned integer RLE), DATA (the bytes)
dictionary = LENGTH and DICTIONARY_DATA, likewise, of the entries; DATA (indices, in integer RLE)
"""

import cython
from cython.cimports.colstore.kernels.common.array_builder import (
    VIEW_BYTES,
    Builder,
    Layout,
    start_array,
    string_room,
    view_entries,
)
from cython.cimports.colstore.kernels.common.growing import extend, reuse
from cython.cimports.colstore.kernels.common.machine import Source, Target, move16, move32
from cython.cimports.colstore.kernels.common.utf8 import find_invalid
from cython.cimports.colstore.kernels.orc.format import CHAR, DICTIONARY, DICTIONARY_V2
from cython.cimports.colstore.kernels.orc.in_stream import (
    fail,
    fail_at,
    most_bytes,
    read_bytes,
    skip_bytes,
)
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
    position_of,
)
from cython.cimports.libc.stdint import INT32_MAX, int32_t, int64_t, uint64_t
from cython.cimports.libc.string import memcpy, memmove

from colstore import limits
from colstore.errors import BatchTooLargeError, CorruptFileError, LimitError

Offsets = cython.typedef(cython.pointer[int32_t])
Work = cython.typedef(cython.pointer[Scratch])

SHOWN_BYTES = cython.declare(cython.const[int64_t], 40)
TOO_LARGE = "one row has over 2 GiB of strings or 2**31 elements, more than Arrow can hold"


def read_ends(lengths: Stream, count: int64_t, scratch: Work) -> Numbers:
    """0, and then the running total of the next lengths."""
    ends: Numbers = cython.cast(Numbers, reuse(cython.address(scratch.numbers), 8 * (count + 1)))
    read_integers(lengths, ends + 1, count)
    total: int64_t = 0
    seen: uint64_t = 0
    i: int64_t
    ends[0] = 0
    for i in range(1, count + 1):
        seen |= ends[i]
        total += ends[i]
        ends[i] = total
    if seen > INT32_MAX:
        raise LimitError(TOO_LARGE)
    return ends


def add_offsets(array: Builder, ends: Numbers, wanted: Selection) -> int64_t:
    """Append the offsets of the wanted values, and return what their lengths add up to."""
    out: Offsets = cython.cast(Offsets, extend(cython.address(array.offsets), 4 * wanted.count))
    first: int64_t = (out - 1)[0]
    total: int64_t = 0
    i: int64_t
    if wanted.picks:
        for i in range(wanted.count):
            at: int64_t = wanted.base + wanted.picks[i]
            total += ends[at + 1] - ends[at]
            out[i] = first + total
    else:
        total = ends[wanted.count]
        for i in range(wanted.count):
            out[i] = first + ends[i + 1]
    if first + total >= INT32_MAX:
        raise BatchTooLargeError(TOO_LARGE)
    return total


@cython.cfunc
@cython.nogil
def _read_picked(data: Stream, ends: Numbers, wanted: Selection, out: Target) -> int64_t:
    """Copy the wanted values' bytes, and return where the last of them ends."""
    done: int64_t = 0
    i: int64_t
    for i in range(wanted.count):
        at: int64_t = position_of(wanted, i)
        gap: int64_t = ends[at] - done
        size: int64_t = ends[at + 1] - ends[at]
        if size <= 32 and gap + size <= data.end - data.at and size:
            move32(out, data.at + gap)
            data.at += gap + size
        else:
            skip_bytes(data, gap)
            read_bytes(data, out, size)
        out += size
        done = ends[at + 1]
    return done


@cython.cfunc
@cython.nogil
def _check_text(array: Builder, offsets: Offsets, count: int64_t) -> cython.int:
    row: int64_t = find_invalid(array.data.data, offsets, count)
    if row >= 0:
        value: Source = array.data.data + offsets[row]
        size: int64_t = min(offsets[row + 1] - offsets[row], SHOWN_BYTES)
        raise CorruptFileError(
            f"the string {value[:size]!r} is not UTF-8; to read bytes, declare the column "
            "binary, or set colstore.orc.strings.as.binary=true"
        )
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _trim_padding(array: Builder, offsets: Offsets, count: int64_t) -> cython.void:
    """Take the trailing spaces off an array's last values."""
    text: Target = array.data.data
    start: int64_t = offsets[0]
    i: int64_t
    for i in range(count):
        size: int64_t = offsets[i + 1] - start
        following: int64_t = start + size
        while size and text[start + size - 1] == ord(" "):
            size -= 1
        memmove(text + offsets[i], text + start, size)
        offsets[i + 1], start = offsets[i] + size, following
    array.data.size = offsets[count]


@cython.cfunc
@cython.nogil
def _read_direct(
    column: Column, data: Stream, array: Builder, count: int64_t, wanted: Selection, scratch: Work
) -> cython.int:
    ends: Numbers = read_ends(cython.address(column.length), count, scratch)
    if ends[count] > most_bytes(data):
        fail(data, "is shorter than its lengths")
    if array == cython.address(column.dictionary) and array.data.size + ends[count] >= INT32_MAX:
        with cython.gil:  # A smaller batch would not help.
            raise LimitError("its dictionary is over the limit of 2 GiB")
    size: int64_t = add_offsets(array, ends, wanted)
    out: Target = string_room(array, size)
    if wanted.picks:
        skip_bytes(data, ends[count] - _read_picked(data, ends, wanted, out))
    else:
        read_bytes(data, out, size)
    array.data.size += size
    last: Offsets = cython.cast(Offsets, array.offsets.data + array.offsets.size) - 1
    if column.field.is_text:
        _check_text(array, last - wanted.count, wanted.count)
    if column.field.kind == CHAR:
        _trim_padding(array, last - wanted.count, wanted.count)
    return 0


def load_dictionary(column: Column, scratch: Work) -> cython.int:
    """Decode the stripe's entries, unless that has been done."""
    if column.has_dictionary:
        return 0
    entries: Builder = cython.address(column.dictionary)
    data: Stream = cython.address(column.secondary)
    size: int64_t = column.encoding.dictionary_size
    if size > most_bytes(data) + 1:
        fail_at(data, "cannot hold {:,} entries", size)
    if size > data.framing.metadata_limit:
        with cython.gil:
            limits.check(
                "the number of its dictionary's entries", size, data.framing.metadata_limit
            )
    start_array(entries, Layout.STRINGS, 0, min(size, BLOCK_ROWS), cython.NULL)
    string_room(entries, 0)
    while entries.length < size:
        count: int64_t = min(size - entries.length, BLOCK_ROWS)
        _read_direct(column, data, entries, count, all_of(count), scratch)
        entries.length += count
    offsets: Offsets = cython.cast(Offsets, entries.offsets.data)
    longest: int32_t = 0
    i: int64_t
    for i in range(size):
        longest = max(longest, offsets[i + 1] - offsets[i])
    column.longest_entry, column.has_dictionary = longest, True
    return 0


@cython.cfunc
@cython.nogil
def _look_up(column: Column, indices: Numbers, count: int64_t) -> cython.int:
    """Append the entries that the indices name."""
    array: Builder = column.array
    i: int64_t
    if view_entries(array, cython.address(column.dictionary), count):
        views: Source = column.dictionary.views.data
        room: Target = extend(cython.address(array.views), VIEW_BYTES * count)
        for i in range(count):
            move16(room + VIEW_BYTES * i, views + VIEW_BYTES * indices[i])
        return 0
    entries: Offsets = cython.cast(Offsets, column.dictionary.offsets.data)
    text: Source = column.dictionary.data.data
    ends: Offsets = cython.cast(Offsets, extend(cython.address(array.offsets), 4 * count))
    end: int64_t = array.data.size
    for i in range(count):
        start: int64_t = entries[indices[i]]
        end += entries[indices[i] + 1] - start
        ends[i], indices[i] = end, start
    string_room(array, end - array.data.size)
    out: Target = array.data.data
    if column.longest_entry <= 16:
        for i in range(count):
            move16(out + ends[i - 1], text + indices[i])
    elif column.longest_entry <= 32:
        for i in range(count):
            move32(out + ends[i - 1], text + indices[i])
    else:
        for i in range(count):
            memcpy(out + ends[i - 1], text + indices[i], ends[i] - ends[i - 1])
    array.data.size = end
    return 0


@cython.cfunc
@cython.nogil
def _read_indexed(column: Column, count: int64_t, wanted: Selection, scratch: Work) -> cython.int:
    if wanted.count:
        load_dictionary(column, scratch)
    indices: Numbers = cython.cast(Numbers, reuse(cython.address(scratch.numbers), 8 * count))
    read_integers(cython.address(column.data), indices, count)
    compact(indices, 8, wanted)
    last: int64_t = column.dictionary.length - 1
    signs: int64_t = 0
    i: int64_t
    for i in range(wanted.count):
        signs |= indices[i] | (last - indices[i])
    if signs < 0:
        fail(cython.address(column.data), "points outside its dictionary")
    if not column.array.dictionary:
        return _look_up(column, indices, wanted.count)
    out: Offsets = cython.cast(Offsets, extend(cython.address(column.array.data), 4 * wanted.count))
    for i in range(wanted.count):
        out[i] = indices[i]
    return 0


def read_strings(column: Column, count: int64_t, wanted: Selection, scratch: Work) -> cython.int:
    """Decode `count` values, and append the wanted ones."""
    if column.encoding.kind == DICTIONARY or column.encoding.kind == DICTIONARY_V2:
        return _read_indexed(column, count, wanted, scratch)
    return _read_direct(column, cython.address(column.data), column.array, count, wanted, scratch)

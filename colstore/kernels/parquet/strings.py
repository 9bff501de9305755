"""The wanted BYTE_ARRAY values of a page, appended to an array's offsets and data.

    PLAIN                   = (length (4 bytes), bytes)*
    DELTA_LENGTH_BYTE_ARRAY = lengths (DELTA_BINARY_PACKED), bytes
    DELTA_BYTE_ARRAY        = prefix lengths (DELTA_BINARY_PACKED), DELTA_LENGTH_BYTE_ARRAY

A prefix is what a value shares with the one before. Each function returns False if the values are
damaged or too few. All buffers are padded, so that short strings are copied in whole vectors.
"""

import cython
from cython.cimports.colstore.kernels.common.array_builder import (
    VIEW_BYTES,
    Builder,
    string_room,
    view_entries,
)
from cython.cimports.colstore.kernels.common.growing import PADDING, extend, reserve, reuse
from cython.cimports.colstore.kernels.common.machine import Source, Target, load32
from cython.cimports.colstore.kernels.common.varints import Cursor
from cython.cimports.colstore.kernels.common.views import take_values
from cython.cimports.colstore.kernels.parquet.indices import (
    Indices,
    open_indices,
    read_indices,
)
from cython.cimports.colstore.kernels.parquet.reading import Selection, State
from cython.cimports.colstore.kernels.parquet.shared import (
    BATCH,
    DELTA_BYTE_ARRAY,
    PLAIN,
    Batch,
    count_deltas,
    read_deltas,
)
from cython.cimports.libc.stdint import INT32_MAX, int64_t, uint32_t
from cython.cimports.libc.string import memcpy

from colstore.errors import LimitError

Numbers = cython.typedef(cython.pointer[uint32_t])
Places = cython.typedef(cython.pointer[cython.const[uint32_t]])
# Value i runs from `text + starts[i]` to `gap` bytes before the next. None is over `longest`.
Strings = cython.struct(text=Source, starts=Places, gap=uint32_t, longest=int64_t)

LENGTH_BYTES = cython.declare(cython.const[uint32_t], 4)
# A few bytes of deltas can stand for billions of lengths.
MOST_DELTA_STRINGS = cython.declare(cython.const[int64_t], 1 << 27)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _copy(out: Target, text: Source, length: int64_t) -> cython.void:
    if length <= 48:
        memcpy(out, text, 48)
    else:
        memcpy(out, text, length)


@cython.cfunc
@cython.inline
@cython.nogil
def _add_offsets(out: Builder, count: int64_t) -> Numbers:
    return cython.cast(Numbers, extend(cython.address(out.offsets), 4 * count))


@cython.cfunc
@cython.nogil
def _copy_some(strings: Strings, places: Places, count: int64_t, out: Builder) -> cython.int:
    """Append the values at some places. They are measured first only if they might not fit."""
    ends: Numbers = _add_offsets(out, count)
    starts: Places = strings.starts
    size: int64_t = out.data.size
    length: uint32_t
    i: int64_t
    if count * strings.longest > min(out.data.capacity - PADDING, INT32_MAX - 1) - size:
        needed: int64_t = 0
        for i in range(count):
            needed += starts[places[i] + 1] - starts[places[i]] - strings.gap
        string_room(out, needed)
    data: Target = out.data.data
    for i in range(count):
        start: uint32_t = starts[places[i]]
        length = starts[places[i] + 1] - start - strings.gap
        if strings.longest <= 16:
            memcpy(data + size, strings.text + start, 16)
        elif strings.longest <= 32:
            memcpy(data + size, strings.text + start, 32)
        else:
            _copy(data + size, strings.text + start, length)
        size += length
        ends[i] = size
    out.data.size = size
    return 0


@cython.cfunc
@cython.nogil
def _copy_alike(
    text: Source, length: int64_t, places: Places, count: int64_t, out: Builder
) -> cython.int:
    """As `_copy_some`, for codes and flags: values that all have one length, of up to 8 bytes."""
    ends: Numbers = _add_offsets(out, count)
    data: Target = string_room(out, count * length)
    end: uint32_t = out.data.size
    i: int64_t
    for i in range(count):
        memcpy(data + i * length, text + places[i] * length, 8)
    for i in range(count):
        end += cython.cast(uint32_t, length)
        ends[i] = end
    out.data.size = end
    return 0


def look_up_strings(state: State, out: Builder) -> cython.bint:
    """The dictionary's entries that the page's wanted indices name."""
    batch = cython.declare(Batch)
    indices = cython.declare(Indices)
    text: Source = state.dictionary.data.data
    starts: Places = cython.cast(Places, state.dictionary.offsets.data)
    longest: int64_t = state.longest_entry
    left: int64_t = state.wanted.count
    if not open_indices(cython.address(indices), state):
        return False
    has_views: cython.bint = view_entries(out, cython.address(state.dictionary), left)
    while left:
        some: int64_t = min(left, BATCH)
        if not read_indices(cython.address(indices), batch, some):
            return False
        if has_views:
            room: Target = extend(cython.address(out.views), VIEW_BYTES * some)
            take_values(state.dictionary.views.data, VIEW_BYTES, batch, some, room)
        elif state.shortest_entry == longest <= 8:
            _copy_alike(text, longest, batch, some, out)
        else:
            _copy_some(Strings(text, starts, 0, longest), batch, some, out)
        left -= some
    return True


@cython.cfunc
@cython.nogil
def _copy_picked(
    text: Source, starts: Numbers, gap: uint32_t, wanted: Selection, out: Builder
) -> cython.int:
    """`starts` has an entry for each value of the page up to the last wanted, and one more."""
    strings: Strings = Strings(text, starts + wanted.base, gap, INT32_MAX)
    return _copy_some(strings, cython.cast(Places, wanted.picks), wanted.count, out)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _pass_plain(page: Source, at: int64_t, size: int64_t, count: int64_t) -> int64_t:
    """Where `count` values from `at` on end. That is past `size` if they are damaged."""
    while count and at <= size:
        at += LENGTH_BYTES + cython.cast(int64_t, load32(page + at))
        count -= 1
    return at


@cython.cfunc
@cython.nogil
def _read_picked_plain(state: State, out: Builder) -> cython.bint:
    page: Source = state.values.at
    size: int64_t = state.values.end - page
    count: int64_t = state.wanted.stop
    starts: Numbers = cython.cast(Numbers, reuse(cython.address(state.lengths), 4 * (count + 1)))
    at: int64_t = 0
    i: int64_t
    for i in range(count):
        starts[i] = at
        at += LENGTH_BYTES + cython.cast(int64_t, load32(page + at))
        if at > size:
            return False
    starts[count] = at
    _copy_picked(page + LENGTH_BYTES, starts, LENGTH_BYTES, state.wanted, out)
    return True


@cython.cfunc
@cython.nogil
def _read_plain(state: State, out: Builder, is_to_end: cython.bint) -> cython.bint:
    """Values that run to the page's end take what is left of it, and need not be measured."""
    page: Source = state.values.at
    size: int64_t = state.values.end - page
    count: int64_t = state.wanted.count
    start: int64_t = _pass_plain(page, 0, size, state.wanted.start)
    stop: int64_t = size if is_to_end else _pass_plain(page, start, size, count)
    room: int64_t = stop - start - LENGTH_BYTES * count
    if stop > size or room < 0:
        return False
    ends: Numbers = _add_offsets(out, count)
    string_room(out, room)
    data: Target = out.data.data
    text: Source = page + start
    end: int64_t = out.data.size
    limit: int64_t = end + room
    i: int64_t
    for i in range(count):
        length: int64_t = load32(text)
        if end + length > limit:
            return False
        _copy(data + end, text + LENGTH_BYTES, length)
        text += LENGTH_BYTES + length
        end += length
        ends[i] = end
    out.data.size = end
    return True


@cython.cfunc
@cython.nogil
def _room_for_lengths(state: State, count: int64_t, streams: int64_t) -> Numbers:
    if count > MOST_DELTA_STRINGS:
        raise LimitError(
            f"the number of strings in one page is {count:,}, "
            f"over the limit of {MOST_DELTA_STRINGS:,}"
        )
    return cython.cast(Numbers, reuse(cython.address(state.lengths), 4 * (streams * count + 1)))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _read_starts(cursor: cython.pointer[Cursor], count: int64_t, starts: Numbers) -> cython.bint:
    """Turn the first `count` lengths into `count + 1` offsets from where `cursor` ends."""
    if not read_deltas(cursor, 0, count, cython.cast(Target, starts + 1), 4):
        return False
    total: int64_t = 0
    starts[0] = 0
    i: int64_t
    for i in range(1, count + 1):
        total += starts[i]
        starts[i] = total
    return total <= cursor.end - cursor.at


@cython.cfunc
@cython.nogil
def _read_delta_lengths(state: State, out: Builder) -> cython.bint:
    wanted: Selection = state.wanted
    cursor: Cursor = state.values
    starts: Numbers = _room_for_lengths(state, wanted.stop, 1)
    if not _read_starts(cython.address(cursor), wanted.stop, starts):
        return False
    if wanted.picks:
        _copy_picked(cursor.at, starts, 0, wanted, out)
        return True
    starts += wanted.start
    size: int64_t = starts[wanted.count] - starts[0]
    ends: Numbers = _add_offsets(out, wanted.count)
    memcpy(string_room(out, size), cursor.at + starts[0], size)
    shift: uint32_t = out.data.size - starts[0]
    i: int64_t
    for i in range(wanted.count):
        ends[i] = starts[i + 1] + shift
    out.data.size += size
    return True


@cython.cfunc
@cython.nogil
def _make_room_for_prefixed(
    state: State, prefixes: Numbers, starts: Numbers, count: int64_t, out: Builder
) -> cython.bint:
    """Check each prefix, and make room for the wanted values in `out` and any one in `prefix`."""
    wanted: Selection = state.wanted
    length: int64_t = state.prefix.size
    longest: int64_t = 0
    size: int64_t = 0
    i: int64_t
    for i in range(count):
        if prefixes[i] > length:
            return False
        length = cython.cast(int64_t, prefixes[i]) + (starts[i + 1] - starts[i])
        longest = max(longest, length)
    for i in range(wanted.count):
        at: int64_t = wanted.base + wanted.picks[i] if wanted.picks else wanted.start + i
        size += cython.cast(int64_t, prefixes[at]) + (starts[at + 1] - starts[at])
    reserve(cython.address(state.prefix), longest)
    string_room(out, size)
    return True


@cython.cfunc
@cython.nogil
def _read_prefixed(state: State, out: Builder) -> cython.bint:
    """Each value is rebuilt over the one before, in `state.prefix`.

    An old writer's first prefix is of the last value of the page before, so there all are rebuilt.
    """
    wanted: Selection = state.wanted
    cursor: Cursor = state.values
    count: int64_t = wanted.stop
    if state.part.carries_prefixes:
        count = max(count, count_deltas(cursor))
    else:
        state.prefix.size = 0
    prefixes: Numbers = _room_for_lengths(state, count, 2)
    starts: Numbers = prefixes + count
    ends: Numbers = _add_offsets(out, wanted.count)
    if count and not (
        read_deltas(cython.address(cursor), 0, count, cython.cast(Target, prefixes), 4)
        and _read_starts(cython.address(cursor), count, starts)
        and _make_room_for_prefixed(state, prefixes, starts, count, out)
    ):
        return False
    value: Target = state.prefix.data
    data: Target = out.data.data
    size: int64_t = out.data.size
    length: int64_t = state.prefix.size
    taken: int64_t = 0
    i: int64_t
    for i in range(count):
        length = starts[i + 1] - starts[i]
        _copy(value + prefixes[i], cursor.at + starts[i], length)
        length += prefixes[i]
        if taken == wanted.count:
            continue
        if i >= (wanted.base + wanted.picks[taken] if wanted.picks else wanted.start):
            _copy(data + size, value, length)
            size += length
            ends[taken] = size
            taken += 1
    out.data.size, state.prefix.size = size, length
    return True


def read_strings(state: State, out: Builder) -> cython.bint:
    """The wanted values of an open page that is not dictionary-encoded."""
    if state.header.encoding == DELTA_BYTE_ARRAY:
        return _read_prefixed(state, out)
    if state.header.encoding != PLAIN:
        return _read_delta_lengths(state, out)
    if state.wanted.stop > (state.values.end - state.values.at) // LENGTH_BYTES:
        return False
    if state.wanted.picks:
        return _read_picked_plain(state, out)
    return _read_plain(state, out, state.takes_last_value)

"""BYTE_ARRAY values, decoded from a run of pages in two passes: `measure`, then `copy`.

PLAIN is a 4-byte length before each value. DELTA_LENGTH_BYTE_ARRAY is the delta-packed lengths and
then the bytes. DELTA_BYTE_ARRAY is the delta-packed lengths of prefixes shared with the value
before, and then the suffixes as DELTA_LENGTH_BYTE_ARRAY.

Between the passes, `offsets` holds each value's dictionary index or length. All buffers are padded.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import load32
from cython.cimports.colstore.kernels.parquet.shared import (
    BATCH,
    DELTA_BYTE_ARRAY,
    DELTA_LENGTH_BYTE_ARRAY,
    PLAIN,
    PLAIN_DICTIONARY,
    RLE_DICTIONARY,
    Cursor,
    Page,
    Runs,
    highest,
    open_indices,
    page_count,
    read_deltas,
    read_runs,
)
from cython.cimports.libc.stdint import INT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from cython.cimports.libc.string import memcpy, memmove

Pages = cython.typedef(cython.pointer[Page])
Source = cython.typedef(cython.pointer[cython.const[uint8_t]])
Target = cython.typedef(cython.pointer[uint8_t])
Numbers = cython.typedef(cython.pointer[uint32_t])
Entries = cython.struct(
    text=Source, offsets=Numbers, count=int64_t, shortest=int64_t, longest=int64_t
)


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
@cython.nogil
@cython.exceptval(check=False)
def _measure_entries(data: Source, page: Pages, entries: Entries, index: Numbers) -> int64_t:
    runs = cython.declare(Runs)
    left: int64_t = page.take
    size: int64_t = 0
    i: int64_t
    if not open_indices(cython.address(runs), data, page):
        return -1
    while left:
        some: int64_t = min(left, BATCH)
        if (
            not read_runs(cython.address(runs), index, some)
            or highest(index, some) >= entries.count
        ):
            return -1
        if entries.longest <= max(8, entries.shortest):  # Close enough, as an upper bound.
            size += some * entries.longest
        else:
            for i in range(some):
                size += entries.offsets[index[i] + 1] - entries.offsets[index[i]]
        index += some
        left -= some
    return size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _pass_plain(data: Source, at: int64_t, stop: int64_t, count: int64_t) -> int64_t:
    while count and at <= stop:
        at += 4 + cython.cast(int64_t, load32(data + at))
        count -= 1
    return at


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _measure_plain(data: Source, page: Pages) -> int64_t:
    """An upper bound, or from a second walk the exact size where that may be far less."""
    page.at = _pass_plain(data, page.at, page.stop, page.skip)
    if page.stop - page.at > 1 << 23 or 2 * page.take < page.num_values:
        page.stop = min(page.stop, _pass_plain(data, page.at, page.stop, page.take))
    return page.stop - page.at - 4 * page.take


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _read_lengths(data: Source, page: Pages, prefixes: Numbers, lengths: Numbers) -> int64_t:
    """Read the lengths up to the last wanted value. Returns where the bytes begin, or -1."""
    cursor = cython.declare(Cursor)
    count: int64_t = page.skip + page.take
    size: int64_t = 0
    i: int64_t
    cursor.at, cursor.end = data + page.at, data + page.stop
    if page.encoding == DELTA_BYTE_ARRAY and not read_deltas(
        cython.address(cursor), 0, count, cython.cast(Target, prefixes), 4
    ):
        return -1
    if not read_deltas(cython.address(cursor), 0, count, cython.cast(Target, lengths), 4):
        return -1
    for i in range(count):
        size += lengths[i]
    return cursor.at - data if size <= cursor.end - cursor.at else -1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _measure_delta(data: Source, page: Pages, work: Numbers, out: Numbers) -> int64_t:
    lengths: Numbers = work + page.skip + page.take
    at: int64_t = _read_lengths(data, page, work, lengths)
    size: int64_t = 0
    i: int64_t
    if at < 0:
        return -1
    for i in range(page.skip, page.skip + page.take):
        size += lengths[i]
    if page.encoding == DELTA_BYTE_ARRAY:
        for i in range(page.skip, page.skip + page.take):
            size += work[i]
        return size
    for i in range(page.skip):
        at += lengths[i]
    page.at, page.stop = at, at + size
    memcpy(out, lengths + page.skip, 4 * page.take)
    return size


@cython.cfunc
def _open_entries(text: cython.const[uint8_t][::1], offsets: cython.const[int32_t][::1]) -> Entries:
    entries = cython.declare(Entries)
    i: int64_t
    entries.text = cython.address(text[0])
    entries.offsets = cython.cast(Numbers, cython.address(offsets[0]))
    entries.count = offsets.shape[0] - 1
    entries.shortest, entries.longest = INT32_MAX, 0
    for i in range(entries.count):
        entries.shortest = min(entries.shortest, offsets[i + 1] - offsets[i])
        entries.longest = max(entries.longest, offsets[i + 1] - offsets[i])
    return entries


def measure(
    data: cython.const[uint8_t][::1],
    pages: int64_t[::1],
    entry_text: cython.const[uint8_t][::1],
    entry_offsets: cython.const[int32_t][::1],
    work: uint8_t[::1],
    offsets: int32_t[::1],
) -> int:
    """The bytes that `copy` may need, or -1 less the number of a bad page.

    `work` needs 8 bytes for each value, skipped or taken, of the largest delta-encoded page.
    """
    page = cython.cast(Pages, cython.address(pages[0]))
    base = cython.address(data[0])
    out = cython.cast(Numbers, cython.address(offsets[1]))
    entries: Entries = _open_entries(entry_text, entry_offsets)
    total: int64_t = 0
    size: int64_t
    i: int64_t
    with cython.nogil:
        for i in range(page_count(pages.shape[0])):
            if page.take == 0:
                size = 0
            elif page.encoding == RLE_DICTIONARY or page.encoding == PLAIN_DICTIONARY:
                size = _measure_entries(base, page, entries, out)
            elif page.encoding == PLAIN:
                size = _measure_plain(base, page)
            elif page.encoding == DELTA_BYTE_ARRAY or page.encoding == DELTA_LENGTH_BYTE_ARRAY:
                size = _measure_delta(
                    base, page, cython.cast(Numbers, cython.address(work[0])), out
                )
            else:
                size = -1
            if size < 0:
                total = -1 - i
                break
            total += min(size, cython.cast(int64_t, 1) << 32)
            out += page.take
            page += 1
    return total


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _copy_entries(
    entries: Entries, count: int64_t, ends: Numbers, out: Target, size: int64_t
) -> int64_t:
    start: uint32_t = cython.cast(uint32_t, size)
    length: uint32_t
    i: int64_t
    if entries.shortest == entries.longest <= 8:
        length = entries.longest
        for i in range(count):
            memcpy(out + size + i * length, entries.text + ends[i] * length, 8)
        for i in range(count):
            start += length
            ends[i] = start
        return size + count * length
    for i in range(count):
        start = entries.offsets[ends[i]]
        length = entries.offsets[ends[i] + 1] - start
        if entries.longest <= 8:
            memcpy(out + size, entries.text + start, 8)
        elif length <= 32:
            memcpy(out + size, entries.text + start, 32)
        else:
            memcpy(out + size, entries.text + start, length)
        size += length
        ends[i] = size
    return size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _copy_plain(data: Source, page: Pages, ends: Numbers, out: Target, size: int64_t) -> int64_t:
    text: Source = data + page.at
    limit: int64_t = size + page.stop - page.at - 4 * page.take
    i: int64_t
    for i in range(page.take):
        length: int64_t = load32(text)
        if size + length > limit:
            return -1
        _copy(out + size, text + 4, length)
        text += 4 + length
        size += length
        ends[i] = size
    return size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _copy_prefixed(
    data: Source,
    page: Pages,
    work: Numbers,
    ends: Numbers,
    out: Target,
    size: int64_t,
    previous: int64_t,
) -> int64_t:
    """`previous` is the length of the value before, which an old writer's first prefix uses."""
    lengths: Numbers = work + page.skip + page.take
    text: Source = data + _read_lengths(data, page, work, lengths)
    to: Target = out + size
    before: Source = to - previous
    i: int64_t
    if page.skip:
        # Rebuild in place only what the first wanted value shares with those skipped.
        shared: int64_t = work[page.skip]
        previous = 0
        for i in range(page.skip):
            if work[i] > previous:
                return -1
            if work[i] < shared:
                memcpy(to + work[i], text, min(shared - work[i], lengths[i]))
            previous = cython.cast(int64_t, work[i]) + lengths[i]
            text += lengths[i]
        before = to
    for i in range(page.skip, page.skip + page.take):
        if work[i] > previous:
            return -1
        if work[i] <= 16:
            memmove(to, before, 16)
        else:
            memmove(to, before, work[i])
        _copy(to + work[i], text, lengths[i])
        previous = cython.cast(int64_t, work[i]) + lengths[i]
        text += lengths[i]
        before = to
        to += previous
        ends[i - page.skip] = to - out
    return to - out


def copy(
    data: cython.const[uint8_t][::1],
    pages: cython.const[int64_t][::1],
    entry_text: cython.const[uint8_t][::1],
    entry_offsets: cython.const[int32_t][::1],
    work: uint8_t[::1],
    offsets: int32_t[::1],
    text: uint8_t[::1],
) -> int:
    """Fill `offsets` and `text`. Returns the bytes used, or -1 less the number of a bad page."""
    page = cython.cast(Pages, cython.address(pages[0]))
    base = cython.address(data[0])
    first = cython.cast(Numbers, cython.address(offsets[0]))
    ends: Numbers = first + 1
    out = cython.address(text[0])
    entries: Entries = _open_entries(entry_text, entry_offsets)
    size: int64_t = 0
    i: int64_t
    j: int64_t
    first[0] = 0
    with cython.nogil:
        for i in range(page_count(pages.shape[0])):
            if page.take == 0:
                pass
            elif page.encoding == PLAIN:
                size = _copy_plain(base, page, ends, out, size)
            elif page.encoding == DELTA_BYTE_ARRAY:
                size = _copy_prefixed(
                    base, page, cython.cast(Numbers, cython.address(work[0])), ends, out, size,
                    size - (ends - 2)[0] if ends - first > 1 else 0,
                )  # fmt: skip
            elif page.encoding == DELTA_LENGTH_BYTE_ARRAY:
                memcpy(out + size, base + page.at, page.stop - page.at)
                for j in range(page.take):
                    size += ends[j]
                    ends[j] = size
            else:
                size = _copy_entries(entries, page.take, ends, out, size)
            if size < 0:
                size = -1 - i
                break
            ends += page.take
            page += 1
    return size

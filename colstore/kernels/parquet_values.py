"""Fixed-width values and dictionary indices, decoded from a run of pages.

Each function takes the decompressed bytes and the int64 view of their Page records, fills `out`
with each page's `take` values, and returns the number of the first bad page, or -1.
`data`, `out` and dictionaries are padded.
"""

import cython
from cython.cimports.colstore.kernels.machine import load32, load64, store64
from cython.cimports.colstore.kernels.parquet_shared import (
    BATCH,
    BYTE_STREAM_SPLIT,
    DELTA_BINARY_PACKED,
    PLAIN,
    RLE,
    Batch,
    Cursor,
    Page,
    Runs,
    highest,
    open_indices,
    open_runs,
    page_count,
    read_deltas,
    read_runs,
)
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t
from cython.cimports.libc.string import memcpy

Pages = cython.typedef(cython.pointer[Page])
Source = cython.typedef(cython.pointer[cython.const[uint8_t]])
Target = cython.typedef(cython.pointer[uint8_t])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _join_streams(
    data: Source, stride: int64_t, width: int64_t, out: Target, count: int64_t
) -> cython.void:
    """Inlined with a constant width, this becomes interleaving vector stores."""
    i: int64_t
    j: int64_t
    for i in range(count):
        for j in range(width):
            out[i * width + j] = data[j * stride + i]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _read_page(data: Source, page: Pages, width: int64_t, out: Target) -> cython.bint:
    cursor = cython.declare(Cursor)
    size: int64_t = page.stop - page.at
    if page.encoding == DELTA_BINARY_PACKED and (width == 4 or width == 8):
        cursor.at, cursor.end = data + page.at, data + page.stop
        return read_deltas(cython.address(cursor), page.skip, page.take, out, width)
    if page.skip + page.take > size // width:
        return False
    if page.encoding == PLAIN:
        memcpy(out, data + page.at + page.skip * width, page.take * width)
    elif page.encoding != BYTE_STREAM_SPLIT or size % width:
        return False
    elif width == 4:
        _join_streams(data + page.at + page.skip, size // 4, 4, out, page.take)
    elif width == 8:
        _join_streams(data + page.at + page.skip, size // 8, 8, out, page.take)
    else:
        _join_streams(data + page.at + page.skip, size // width, width, out, page.take)
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _read_boolean_page(data: Source, page: Pages, out: Target) -> cython.bint:
    batch = cython.declare(Batch)
    runs = cython.declare(Runs)
    size: int64_t = page.stop - page.at
    bits: Source = data + page.at
    if page.encoding == PLAIN:
        open_runs(cython.address(runs), bits, bits, 1)
        runs.packed, runs.left, runs.used = bits, 8 * size, 0
    elif page.encoding == RLE and load32(bits) <= size - 4:
        open_runs(cython.address(runs), bits + 4, bits + 4 + load32(bits), 1)
    else:
        return False
    if not read_runs(cython.address(runs), cython.NULL, page.skip):
        return False
    left: int64_t = page.take
    i: int64_t
    while left:
        some: int64_t = min(left, BATCH)
        if not read_runs(cython.address(runs), batch, some):
            return False
        for i in range(some):
            out[i] = batch[i] != 0
        out += some
        left -= some
    return True


def read_fixed(
    data: cython.const[uint8_t][::1],
    pages: cython.const[int64_t][::1],
    width: int64_t,
    out: uint8_t[::1],
) -> int:
    """PLAIN, DELTA_BINARY_PACKED or BYTE_STREAM_SPLIT values. Width 0 gives booleans as bytes."""
    page = cython.cast(Pages, cython.address(pages[0]))
    base = cython.address(data[0])
    to = cython.address(out[0])
    bad: int64_t = -1
    i: int64_t
    with cython.nogil:
        for i in range(page_count(pages.shape[0])):
            if page[i].take and not (
                _read_page(base, page + i, width, to)
                if width
                else _read_boolean_page(base, page + i, to)
            ):
                bad = i
                break
            to += page[i].take * max(width, 1)
    return bad


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _gather(
    entries: Source, width: int64_t, index: cython.pointer[uint32_t], out: Target, count: int64_t
) -> cython.void:
    """Four at a time, so it reads up to three indices and writes three values too many."""
    i: int64_t
    j: int64_t
    for i in range(0, count, 4):
        if width == 8:  # Loading all before storing any lets the stores be paired.
            a = load64(entries + 8 * cython.cast(int64_t, index[i]))
            b = load64(entries + 8 * cython.cast(int64_t, index[i + 1]))
            c = load64(entries + 8 * cython.cast(int64_t, index[i + 2]))
            d = load64(entries + 8 * cython.cast(int64_t, index[i + 3]))
            store64(out + 8 * i, a)
            store64(out + 8 * i + 8, b)
            store64(out + 8 * i + 16, c)
            store64(out + 8 * i + 24, d)
        else:
            for j in range(i, i + 4):
                memcpy(out + j * width, entries + index[j] * width, width)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _look_up_page(
    data: Source, page: Pages, entries: Source, count: int64_t, width: int64_t, out: Target
) -> cython.bint:
    batch = cython.declare(Batch)
    runs = cython.declare(Runs)
    left: int64_t = page.take
    i: int64_t
    if not open_indices(cython.address(runs), data, page):
        return False
    while left:
        some: int64_t = min(left, BATCH)
        if not read_runs(cython.address(runs), batch, some) or highest(batch, some) >= count:
            return False
        batch[some] = batch[some + 1] = batch[some + 2] = 0
        if entries == cython.NULL:
            memcpy(out, batch, 4 * some)
        elif width == 8:
            _gather(entries, 8, batch, out, some)
        elif width == 4:
            _gather(entries, 4, batch, out, some)
        elif width == 16:
            _gather(entries, 16, batch, out, some)
        elif width == 2:
            _gather(entries, 2, batch, out, some)
        elif width == 1:
            _gather(entries, 1, batch, out, some)
        else:
            for i in range(some):
                memcpy(out + i * width, entries + batch[i] * width, width)
        out += some * width
        left -= some
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _look_up(
    data: Source,
    page: Pages,
    pages: int64_t,
    entries: Source,
    count: int64_t,
    width: int64_t,
    out: Target,
) -> int64_t:
    i: int64_t
    for i in range(pages):
        if page[i].take and not _look_up_page(data, page + i, entries, count, width, out):
            return i
        out += page[i].take * width
    return -1


def look_up(
    data: cython.const[uint8_t][::1],
    pages: cython.const[int64_t][::1],
    entries: cython.const[uint8_t][::1],
    width: int64_t,
    out: uint8_t[::1],
) -> int:
    """The dictionary entries, of `width` bytes each, that the pages' indices name."""
    with cython.nogil:
        bad: int64_t = _look_up(
            cython.address(data[0]),
            cython.cast(Pages, cython.address(pages[0])),
            page_count(pages.shape[0]),
            cython.address(entries[0]),
            entries.shape[0] // width,
            width,
            cython.address(out[0]),
        )
    return bad


def read_indices(
    data: cython.const[uint8_t][::1],
    pages: cython.const[int64_t][::1],
    entries: int64_t,
    out: uint8_t[::1],
) -> int:
    """The pages' dictionary indices as int32, each below `entries`."""
    with cython.nogil:
        bad: int64_t = _look_up(
            cython.address(data[0]),
            cython.cast(Pages, cython.address(pages[0])),
            page_count(pages.shape[0]),
            cython.NULL,
            entries,
            4,
            cython.address(out[0]),
        )
    return bad

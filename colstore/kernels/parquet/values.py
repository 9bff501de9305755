"""Fixed-width values and dictionary indices, decoded from a run of pages.

Each function takes the decompressed bytes and the int64 view of their Page records, fills `out`
with each page's `take` values, and returns the number of the first bad page, or -1.
`data`, `out` and dictionaries are padded.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import load32, load64
from cython.cimports.colstore.kernels.parquet.shared import (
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
    next_run,
    open_indices,
    open_runs,
    page_count,
    read_deltas,
    read_runs,
    unpack,
)
from cython.cimports.libc.stdint import int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy

Pages = cython.typedef(cython.pointer[Page])
Source = cython.typedef(cython.pointer[cython.const[uint8_t]])
Target = cython.typedef(cython.pointer[uint8_t])
Entries = cython.struct(data=Source, count=uint64_t)
Wide = cython.struct(low=uint64_t, high=uint64_t)
Value = cython.fused_type(uint8_t, uint16_t, uint32_t, uint64_t, Wide)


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
def _put_four(
    entries: Source, width: int64_t, a: uint64_t, b: uint64_t, c: uint64_t, d: uint64_t, out: Target
) -> cython.void:
    """Entries of up to 16 bytes. Loading all before storing any lets the stores be paired."""
    held = cython.declare(uint8_t[64])
    memcpy(held, entries + a * width, width)
    memcpy(held + 16, entries + b * width, width)
    memcpy(held + 32, entries + c * width, width)
    memcpy(held + 48, entries + d * width, width)
    memcpy(out, held, width)
    memcpy(out + width, held + 16, width)
    memcpy(out + 2 * width, held + 32, width)
    memcpy(out + 3 * width, held + 48, width)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _gather_groups(
    runs: cython.pointer[Runs], groups: int64_t, entries: Entries, width: int64_t, out: Target
) -> cython.bint:
    """Look up packed groups of eight indices, of up to 16 bits, as they are unpacked."""
    step: cython.int = runs.width
    bits: Source = runs.packed + (runs.used >> 3) * step
    mask: uint64_t = (1 << step) - 1
    half: int64_t
    for _ in range(groups):
        for half in range(2):
            word: uint64_t = load64(bits + half * (step >> 1)) >> (half * 4 * (step & 1))
            a: uint64_t = word & mask
            b: uint64_t = word >> step & mask
            c: uint64_t = word >> 2 * step & mask
            d: uint64_t = word >> 3 * step & mask
            if a >= entries.count or b >= entries.count or c >= entries.count or d >= entries.count:
                return False
            _put_four(entries.data, width, a, b, c, d, out)
            out += 4 * width
        bits += step
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _gather(
    runs: cython.pointer[Runs], left: int64_t, entries: Entries, out: Target, zero: Value
) -> cython.bint:
    """Compiled for each width, which `zero` has. It writes up to three values too many."""
    width: int64_t = cython.sizeof(zero)
    batch = cython.declare(Batch)
    i: int64_t
    while left:
        if not next_run(runs):
            return False
        some: int64_t = min(left, runs.left)
        if runs.packed == cython.NULL:
            index: uint64_t = runs.value
            if index >= entries.count:
                return False
            for i in range(0, some, 4):
                _put_four(entries.data, width, index, index, index, index, out + i * width)
        elif runs.width <= 16 and runs.used & 7 == 0 and some >= 8:
            some &= ~7
            if not _gather_groups(runs, some >> 3, entries, width, out):
                return False
        else:
            some = min(some, BATCH if runs.width > 16 else 8 - (runs.used & 7))
            unpack(runs.packed, runs.used, runs.width, batch, some)
            if highest(batch, some) >= entries.count:
                return False
            batch[some] = batch[some + 1] = batch[some + 2] = 0
            for i in range(0, some, 4):
                four = cython.address(batch[i])
                _put_four(entries.data, width, four[0], four[1], four[2], four[3], out + i * width)
        runs.left -= some
        runs.used += some
        out += some * width
        left -= some
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _look_up_page(
    data: Source, page: Pages, entries: Entries, width: int64_t, out: Target
) -> cython.bint:
    batch = cython.declare(Batch)
    runs = cython.declare(Runs)
    left: int64_t = page.take
    i: int64_t
    if not open_indices(cython.address(runs), data, page):
        return False
    if entries.data != cython.NULL:
        at = cython.address(runs)
        if width == 8:
            return _gather[uint64_t](at, left, entries, out, 0)
        if width == 4:
            return _gather[uint32_t](at, left, entries, out, 0)
        if width == 16:
            return _gather[Wide](at, left, entries, out, Wide(0, 0))
        if width == 2:
            return _gather[uint16_t](at, left, entries, out, 0)
        if width == 1:
            return _gather[uint8_t](at, left, entries, out, 0)
    while left:
        some: int64_t = min(left, BATCH)
        if not read_runs(cython.address(runs), batch, some):
            return False
        if highest(batch, some) >= entries.count:
            return False
        if entries.data == cython.NULL:
            memcpy(out, batch, 4 * some)
        else:
            for i in range(some):
                memcpy(out + i * width, entries.data + batch[i] * width, width)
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
        if page[i].take and not _look_up_page(data, page + i, Entries(entries, count), width, out):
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

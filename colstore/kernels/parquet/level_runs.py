"""The repetition and definition levels of decompressed pages.

`pages` is always the int64 view of an array of Page records.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import bit_width, load32, load64, swap64
from cython.cimports.colstore.kernels.parquet.shared import (
    BATCH,
    BIT_PACKED,
    DATA_PAGE,
    DATA_PAGE_V2,
    RLE,
    Batch,
    Cursor,
    Page,
    Runs,
    bits_at,
    highest,
    next_run,
    open_runs,
    page_count,
    read_runs,
)
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t
from cython.cimports.libc.string import memset

Pages = cython.typedef(cython.pointer[Page])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _find_levels(
    data: cython.pointer[cython.const[uint8_t]],
    page: Pages,
    is_definition: cython.bint,
    width: cython.int,
    levels: cython.pointer[Cursor],
) -> int64_t:
    """Locate a page's levels, and return their encoding, or -1."""
    at: int64_t = page.at
    length: int64_t
    if page.type == DATA_PAGE_V2:
        at = page.levels + (page.repetition_length if is_definition else 0)
        length = page.definition_length if is_definition else page.repetition_length
        levels.at, levels.end = data + at, data + at + length
        return RLE
    encoding: int64_t = page.definition_encoding if is_definition else page.repetition_encoding
    if encoding == BIT_PACKED:
        length = (page.num_values * width + 7) >> 3
    else:
        length = load32(data + at)
        at += 4
    if length > page.stop - at or (encoding != RLE and encoding != BIT_PACKED):
        return -1
    levels.at, levels.end = data + at, data + at + length
    return encoding


def pass_full_levels(data: cython.const[uint8_t][::1], pages: int64_t[::1], top: uint32_t) -> bool:
    """If each page's definition levels are one run of `top`, move past them and say so."""
    page = cython.cast(Pages, cython.address(pages[0]))
    base = cython.address(data[0])
    levels = cython.declare(Cursor)
    runs = cython.declare(Runs)
    count: int64_t = page_count(pages.shape[0])
    i: int64_t
    for i in range(count):
        if _find_levels(base, page + i, True, 0, cython.address(levels)) != RLE:
            return False
        open_runs(cython.address(runs), levels.at, levels.end, bit_width(top))
        if not next_run(cython.address(runs)) or runs.packed != cython.NULL:
            return False
        if runs.value != top or runs.left < page[i].num_values:
            return False
    for i in range(count):
        if page[i].type == DATA_PAGE:
            page[i].at += 4 + cython.cast(int64_t, load32(base + page[i].at))
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _read_hybrid(
    runs: cython.pointer[Runs], top: uint32_t, out: cython.pointer[uint8_t], count: int64_t
) -> int64_t:
    """Read levels, or pass them if `out` is NULL. Returns how many equal `top`, or -1."""
    batch = cython.declare(Batch)
    full: int64_t = 0
    some: int64_t
    i: int64_t
    while count:
        if not next_run(runs):
            return -1
        some = min(count, runs.left)
        if runs.packed == cython.NULL:
            if runs.value > top:
                return -1
            if out != cython.NULL:
                memset(out, runs.value, some)
            full += some if runs.value == top else 0
            runs.left -= some
        else:
            some = min(some, BATCH)
            read_runs(runs, batch, some)
            if runs.width > 1 and highest(batch, some) > top:
                return -1
            found: uint32_t = 0
            for i in range(some):
                found += batch[i] == top
            full += found
            if out != cython.NULL:
                for i in range(some):
                    out[i] = batch[i]
        if out != cython.NULL:
            out += some
        count -= some
    return full


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _bit_packed_level(
    bits: cython.pointer[cython.const[uint8_t]], index: int64_t, width: cython.int
) -> uint32_t:
    """The deprecated encoding fills bytes from the top bit down."""
    at: int64_t = index * width
    return swap64(load64(bits + (at >> 3))) << (at & 7) >> (64 - width)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _read_bit_packed(
    bits: cython.pointer[cython.const[uint8_t]],
    first: int64_t,
    top: uint32_t,
    out: cython.pointer[uint8_t],
    count: int64_t,
) -> int64_t:
    """As `_read_hybrid`, for BIT_PACKED."""
    width: cython.int = bit_width(top)
    full: int64_t = 0
    i: int64_t
    for i in range(count):
        level: uint32_t = _bit_packed_level(bits, first + i, width)
        if level > top:
            return -1
        full += level == top
        if out != cython.NULL:
            out[i] = level
    return full


def read_levels(
    data: cython.const[uint8_t][::1],
    pages: int64_t[::1],
    is_definition: cython.bint,
    top: uint32_t,
    out: uint8_t[::1],
) -> int:
    """Read each page's wanted levels, none above `top`, and move past them.

    After definition levels, `skip` and `take` count values that are not null. Returns how many
    levels equal `top`, or -1 less the number of a bad page.
    """
    page = cython.cast(Pages, cython.address(pages[0]))
    base = cython.address(data[0])
    to = cython.address(out[0])
    levels = cython.declare(Cursor)
    runs = cython.declare(Runs)
    total: int64_t = 0
    passed: int64_t
    taken: int64_t
    encoding: int64_t
    i: int64_t
    with cython.nogil:
        for i in range(page_count(pages.shape[0])):
            encoding = _find_levels(
                base, page, is_definition, bit_width(top), cython.address(levels)
            )
            if encoding < 0:
                passed = taken = -1
            elif encoding == BIT_PACKED:
                passed = _read_bit_packed(levels.at, 0, top, cython.NULL, page.skip)
                taken = _read_bit_packed(levels.at, page.skip, top, to, page.take)
            else:
                open_runs(cython.address(runs), levels.at, levels.end, bit_width(top))
                passed = _read_hybrid(cython.address(runs), top, cython.NULL, page.skip)
                taken = -1 if passed < 0 else _read_hybrid(cython.address(runs), top, to, page.take)
            if passed < 0 or taken < 0:
                total = -1 - i
                break
            to += page.take
            total += taken
            if page.type == DATA_PAGE:
                page.at = levels.end - base
            if is_definition:
                page.skip, page.take = passed, taken
            page += 1
    return total


def seek_row(
    data: cython.const[uint8_t][::1], pages: int64_t[::1], top: uint32_t, row: int64_t
) -> tuple:
    """The repetition levels of the first page before its `row`-th row starts, or all of them.

    Returns how many those are, or -1 if they are bad, and how many rows start in them.
    """
    page = cython.cast(Pages, cython.address(pages[0]))
    levels = cython.declare(Cursor)
    runs = cython.declare(Runs)
    width: cython.int = bit_width(top)
    passed: int64_t = 0
    started: int64_t = 0
    some: int64_t
    level: uint32_t
    encoding: int64_t = _find_levels(
        cython.address(data[0]), page, False, width, cython.address(levels)
    )
    if encoding < 0:
        return -1, 0
    open_runs(cython.address(runs), levels.at, levels.end, width)
    with cython.nogil:
        while passed < page.num_values:
            some = 1
            if encoding == BIT_PACKED:
                level = _bit_packed_level(levels.at, passed, width)
            elif not next_run(cython.address(runs)):
                passed = -1
                break
            elif runs.packed == cython.NULL:
                level, some = runs.value, min(runs.left, page.num_values - passed)
            else:
                level = bits_at(runs.packed, runs.used * width, width)
            if level == 0 and started + some > row:
                passed, started = passed + row - started, row
                break
            started += some if level == 0 else 0
            passed += some
            runs.left -= some
            runs.used += some
    return passed, started

"""Zone maps: a chunk's Statistics and ColumnIndex, made from its pages' bounds.

A chunk that holds NaN gets no bounds: Spark and DuckDB sort NaN above everything, yet would skip
it by bounds that leave it out.
"""

import cython
from cython import address, pointer
from cython.cimports.colstore.kernels.common.growing import Buffer
from cython.cimports.colstore.kernels.common.machine import Source, Target
from cython.cimports.colstore.kernels.common.utf8 import load_character, store_character
from cython.cimports.colstore.kernels.common.views import (
    INLINE_BYTES,
    View,
    set_view,
    text_of,
)
from cython.cimports.colstore.kernels.parquet_writer import compact as thrift
from cython.cimports.colstore.kernels.parquet_writer import field_ids as ids
from cython.cimports.colstore.kernels.parquet_writer.bounds import CHUNK_BOUND_BYTES, precedes
from cython.cimports.colstore.kernels.parquet_writer.compact import Fields
from cython.cimports.colstore.kernels.parquet_writer.records import (
    BYTE_ARRAY,
    FIXED_LEN_BYTE_ARRAY,
    Chunk,
    Options,
    Page,
    Plan,
    page_count,
    pages_of,
)
from cython.cimports.libc.stdint import (
    int64_t,
    uint8_t,
    uint32_t,
)
from cython.cimports.libc.string import memcpy

Bound = cython.typedef(pointer[cython.const[View]])

_PAGE_BOUND_BYTES = cython.declare(int64_t, 64)
_UNORDERED = cython.declare(cython.int, 0)
_ASCENDING = cython.declare(cython.int, 1)
_DESCENDING = cython.declare(cython.int, 2)
_LAST_CHARACTER = cython.declare(uint32_t, 0x10FFFF)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _character_start(text: Source, at: int64_t) -> int64_t:
    while at and text[at] & 0xC0 == 0x80:
        at -= 1
    return at


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _next_character(text: Target, size: int64_t) -> int64_t:
    """Replace a UTF-8 character with the next. Returns the size of that, or 0 if there is none."""
    code: uint32_t = load_character(text, size)
    if code == _LAST_CHARACTER:
        return 0
    return store_character(text, 0xE000 if code == 0xD7FF else code + 1) - text  # Past surrogates.


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _round_up(text: Target, size: int64_t, is_text: cython.bint) -> int64_t:
    """Make a prefix greater than all that begins with it. Returns its new size, or 0 if none is."""
    while size:
        start: int64_t = _character_start(text, size - 1) if is_text else size - 1
        if is_text:
            size = start + _next_character(text + start, size - start)
        else:
            text[start] += 1
            size = start + (text[start] != 0)
        if size > start:
            break
    return size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _shorten(
    leaf: Plan, bound: Bound, is_upper: cython.bint, most: int64_t, out: Target
) -> int64_t:
    """Copy a bound, cut outwards to about `most` bytes. Returns its size, or -1 if it cannot be."""
    size: int64_t = bound.length
    memcpy(out, text_of(bound), size)
    if leaf.physical == FIXED_LEN_BYTE_ARRAY:
        return size if size <= CHUNK_BOUND_BYTES else -1
    if size <= most:
        return size
    size = _character_start(out, most) if leaf.is_text else most
    return (_round_up(out, size, leaf.is_text) or -1) if is_upper else size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _can_be_shortened(leaf: Plan, upper: Bound, most: int64_t) -> cython.bint:
    text = cython.declare(uint8_t[520])
    return _shorten(leaf, upper, True, most, text) >= 0


@cython.cfunc
@cython.nogil
def _put_bound(
    out: pointer[Buffer], leaf: Plan, bound: Bound, is_upper: cython.bint, most: int64_t
) -> cython.int:
    text = cython.declare(uint8_t[520])
    return thrift.binary(out, text, _shorten(leaf, bound, is_upper, most, text))


@cython.cfunc
@cython.nogil
def _put_chunk_bounds(
    fields: pointer[Fields], max_id: cython.int, leaf: Plan, low: Bound, high: Bound
) -> cython.int:
    """The greatest, and then the least in the next field."""
    thrift.field(fields, max_id, thrift.BINARY)
    _put_bound(fields.out, leaf, high, True, CHUNK_BOUND_BYTES)
    thrift.field(fields, max_id + 1, thrift.BINARY)
    return _put_bound(fields.out, leaf, low, False, CHUNK_BOUND_BYTES)


def put_statistics(
    out: pointer[Buffer],
    chunk: pointer[cython.const[Chunk]],
    leaf: Plan,
    options: pointer[cython.const[Options]],
) -> cython.int:
    """A Statistics struct."""
    fields: Fields = Fields(out, 0)
    low: Bound = cython.NULL
    high: Bound = cython.NULL
    nulls: int64_t = 0
    nans: int64_t = 0
    number: int64_t
    for number in range(page_count(chunk)):
        page: pointer[Page] = pages_of(chunk) + number
        nulls, nans = nulls + page.levels - page.values, nans + page.nans
        if page.has_bounds and (not low or precedes(leaf, address(page.low), low)):
            low = address(page.low)
        if page.has_bounds and (not high or precedes(leaf, high, address(page.high))):
            high = address(page.high)
    has_bounds: cython.bint = (
        high != cython.NULL and not nans and _can_be_shortened(leaf, high, CHUNK_BOUND_BYTES)
    )
    if has_bounds and options.is_legacy and leaf.physical < BYTE_ARRAY:
        _put_chunk_bounds(address(fields), ids.DEPRECATED_MAX, leaf, low, high)
    thrift.put_i64(address(fields), ids.NULL_COUNT, nulls)
    if has_bounds:
        _put_chunk_bounds(address(fields), ids.MAX_VALUE, leaf, low, high)
        thrift.put_bool(address(fields), ids.IS_MAX_VALUE_EXACT, high.length <= CHUNK_BOUND_BYTES)
        thrift.put_bool(address(fields), ids.IS_MIN_VALUE_EXACT, low.length <= CHUNK_BOUND_BYTES)
    if leaf.is_float:
        thrift.put_i64(address(fields), ids.NAN_COUNT, nans)
    return thrift.end(address(fields))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _stored_bound(leaf: Plan, page: pointer[Page], is_upper: cython.bint, text: Target) -> View:
    """A page's bound as the column index has it. Cutting can change the order of two bounds."""
    view = cython.declare(View)
    bound: Bound = address(page.high) if is_upper else address(page.low)
    size: int64_t = _shorten(leaf, bound, is_upper, _PAGE_BOUND_BYTES, text)
    set_view(address(view), text, size, INLINE_BYTES)
    return view


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _is_out_of_order(leaf: Plan, first: pointer[Page], second: pointer[Page]) -> cython.bint:
    """Whether either bound of the second page is less than that of the first."""
    texts = cython.declare(uint8_t[2][520])
    is_upper: cython.int
    for is_upper in range(2):
        earlier: View = _stored_bound(leaf, first, is_upper, texts[0])
        later: View = _stored_bound(leaf, second, is_upper, texts[1])
        if precedes(leaf, address(later), address(earlier)):
            return True
    return False


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _boundary_order(leaf: Plan, pages: pointer[Page], count: int64_t) -> cython.int:
    falls: cython.bint = False
    rises: cython.bint = False
    before: pointer[Page] = cython.NULL
    number: int64_t
    for number in range(count):
        if pages[number].has_bounds:
            if before:
                falls = falls or _is_out_of_order(leaf, before, pages + number)
                rises = rises or _is_out_of_order(leaf, pages + number, before)
            before = pages + number
    return _ASCENDING if not falls else _UNORDERED if rises else _DESCENDING


@cython.cfunc
@cython.nogil
def _put_page_bounds(
    fields: pointer[Fields], chunk: pointer[cython.const[Chunk]], leaf: Plan, is_upper: cython.bint
) -> cython.int:
    number: int64_t
    field_id: cython.int = ids.MAX_VALUES if is_upper else ids.MIN_VALUES
    thrift.put_list(fields, field_id, thrift.BINARY, page_count(chunk))
    for number in range(page_count(chunk)):
        page: pointer[Page] = pages_of(chunk) + number
        bound: Bound = address(page.high) if is_upper else address(page.low)
        _put_bound(fields.out, leaf, bound, is_upper, _PAGE_BOUND_BYTES)  # Empty in a null page.
    return 0


def put_column_index(
    out: pointer[Buffer], chunk: pointer[cython.const[Chunk]], leaf: Plan
) -> cython.int:
    """A ColumnIndex struct, if every page that has values can be bounded; otherwise nothing."""
    fields: Fields = Fields(out, 0)
    pages: pointer[Page] = pages_of(chunk)
    count: int64_t = page_count(chunk)
    i: int64_t
    if not leaf.is_ordered:
        return 0
    for i in range(count):
        if pages[i].nans or not _can_be_shortened(leaf, address(pages[i].high), _PAGE_BOUND_BYTES):
            return 0
    thrift.put_list(address(fields), ids.NULL_PAGES, thrift.TRUE, count)
    for i in range(count):
        thrift.byte(out, thrift.FALSE if pages[i].has_bounds else thrift.TRUE)
    _put_page_bounds(address(fields), chunk, leaf, False)
    _put_page_bounds(address(fields), chunk, leaf, True)
    thrift.put_i32(address(fields), ids.BOUNDARY_ORDER, _boundary_order(leaf, pages, count))
    thrift.put_list(address(fields), ids.NULL_COUNTS, thrift.I64, count)
    for i in range(count):
        thrift.integer(out, pages[i].levels - pages[i].values)
    if leaf.is_float:
        thrift.put_list(address(fields), ids.NAN_COUNTS, thrift.I64, count)
        for _ in range(count):
            thrift.integer(out, 0)
    return thrift.end(address(fields))

"""Cutting shredded rows into V1 pages, and encoding, compressing and checksumming each.

page    = PageHeader | compressed body
body    = repetition levels? | definition levels? | values
levels  = u32 length | RLE/bit-packed runs
indices = u8 width | RLE/bit-packed runs
"""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.codec import (
    CODEC_FAILED,
    codec_at,
    compress,
    compress_bound,
    crc32,
)
from cython.cimports.colstore.kernels.common.growing import Buffer, append, extend, reserve, reuse
from cython.cimports.colstore.kernels.common.machine import Source, bit_width, store32
from cython.cimports.colstore.kernels.common.varints import put_varint
from cython.cimports.colstore.kernels.common.views import (
    Values,
    copy_value,
    slice_of,
    take_values,
    text_size,
)
from cython.cimports.colstore.kernels.parquet.level_runs import count_level
from cython.cimports.colstore.kernels.parquet.shared import (
    DATA_PAGE,
    DICTIONARY_PAGE,
    PLAIN,
    PLAIN_DICTIONARY,
    RLE,
)
from cython.cimports.colstore.kernels.parquet_writer import compact as thrift
from cython.cimports.colstore.kernels.parquet_writer import field_ids as ids
from cython.cimports.colstore.kernels.parquet_writer.bounds import find_bounds
from cython.cimports.colstore.kernels.parquet_writer.compact import Fields
from cython.cimports.colstore.kernels.parquet_writer.encodings import (
    check_text,
    put_runs,
    put_values,
)
from cython.cimports.colstore.kernels.parquet_writer.records import (
    BYTE_ARRAY,
    Chunk,
    Method,
    Page,
    Plan,
    Scratch,
    Settings,
    Shredded,
    is_integer,
)
from cython.cimports.libc.stdint import INT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from cython.cimports.libc.string import memset

from colstore import limits
from colstore.errors import LimitError

Rows = cython.typedef(pointer[cython.const[Shredded]])

# Shorter runs save little, and break up the packed bytes that a codec and a reader do best on.
_LEAST_INDEX_RUN = cython.declare(int64_t, 64)
_LEAST_UNCOMPRESSED_RUN = cython.declare(int64_t, 16)
_LEAST_LEVEL_RUN = cython.declare(int64_t, 32)
_MOST_HEADER_BYTES = cython.declare(int64_t, 48)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _rows_in(rows: Rows, start: int64_t, count: int64_t) -> int64_t:
    """How many rows start among some levels."""
    return count_level(rows.repetition.data + start, count, 0) if rows.repetition.size else count


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _values_in(leaf: Plan, rows: Rows, start: int64_t, count: int64_t) -> int64_t:
    if not rows.definition.size:
        return count
    return count_level(rows.definition.data + start, count, leaf.max_definition)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _size_of(leaf: Plan, rows: Rows, first_value: int64_t, count: int64_t) -> int64_t:
    """What some values count for towards a page's size."""
    if rows.indices:
        return 4 * count
    if leaf.physical != BYTE_ARRAY:
        return leaf.width * count
    values: Values = slice_of(address(rows.values), first_value, count)
    return 4 * count + text_size(address(values))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _fill_page(page: pointer[Page], leaf: Plan, options: Settings, rows: Rows) -> cython.void:
    """Give a page as many levels as fit it, in ever smaller steps. It may end within a row."""
    size: int64_t = 0
    step: int64_t = 4096
    while step and page.first_level + page.levels < rows.level_count:
        at: int64_t = page.first_level + page.levels
        levels: int64_t = min(step, rows.level_count - at)
        started: int64_t = _rows_in(rows, at, levels)
        values: int64_t = _values_in(leaf, rows, at, levels)
        more: int64_t = _size_of(leaf, rows, page.first_value + page.values, values)
        if page.rows + started > options.page_rows or size + more > options.page_size:
            step //= 8
        else:
            page.levels += levels
            page.rows += started
            page.values += values
            size += more


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _end_on_row(page: pointer[Page], leaf: Plan, rows: Rows) -> cython.void:
    """Leave out a row that the page holds only part of, or else take all of its only row."""
    start: int64_t = page.first_level
    stop: int64_t = start + page.levels
    while start < stop < rows.level_count and not _rows_in(rows, stop, 1):
        stop -= 1
    if stop == start:
        stop += 1
        while stop < rows.level_count and not _rows_in(rows, stop, 1):
            stop += 1
    first: int64_t = min(stop, start + page.levels)
    change: int64_t = stop - start - page.levels
    sign: int64_t = 1 if change > 0 else -1
    page.rows += sign * _rows_in(rows, first, sign * change)
    page.values += sign * _values_in(leaf, rows, first, sign * change)
    page.levels += change


def cut_pages(chunk: pointer[Chunk], leaf: Plan, options: Settings, rows: Rows) -> cython.int:
    """Add pages for all of the rows to the chunk, each still to be encoded."""
    level: int64_t = 0
    value: int64_t = 0
    while level < rows.level_count:
        page = cast(pointer[Page], extend(address(chunk.pages), cython.sizeof(Page)))
        memset(page, 0, cython.sizeof(Page))
        page.first_level, page.first_value, page.encoding = level, value, rows.method.encoding
        _fill_page(page, leaf, options, rows)
        _end_on_row(page, leaf, rows)
        level, value = level + page.levels, value + page.values
    return 0


@cython.cfunc
@cython.nogil
def _put_levels(
    scratch: pointer[Scratch],
    levels: pointer[cython.const[Buffer]],
    page: pointer[Page],
    top: cython.int,
) -> cython.int:
    """Empty `levels` stand for `top` throughout."""
    body: pointer[Buffer] = address(scratch.body)
    start: int64_t = body.size
    count: int64_t = page.levels
    i: int64_t
    if not top:
        return 0
    extend(body, 4)
    if levels.size:
        given: Source = levels.data + page.first_level
        widened = cast(pointer[uint32_t], reuse(address(scratch.numbers), 4 * count))
        for i in range(count):
            widened[i] = given[i]
        put_runs(body, widened, count, bit_width(top), _LEAST_LEVEL_RUN)
    else:
        put_varint(body, count << 1)
        thrift.byte(body, top)
    store32(body.data + start, body.size - start - 4)
    return 0


def put_indices(
    scratch: pointer[Scratch],
    options: Settings,
    rows: Rows,
    method: Method,
    start: int64_t,
    count: int64_t,
) -> cython.int:
    """Append some of the rows' dictionary indices to the scratch's body."""
    indices: pointer[cython.const[uint32_t]] = rows.indices + start
    places: pointer[cython.const[uint32_t]] = rows.places
    width: cython.int = rows.index_bits
    i: int64_t
    if places:
        moved = cast(pointer[uint32_t], reuse(address(scratch.numbers), 4 * count))
        for i in range(count):
            moved[i] = places[indices[i]]
        indices = moved
    if method.is_aligned:  # No index straddles two bytes unless it fills them.
        width = 1 << bit_width(width - 1) if width <= 8 else (width + 7) & ~7
    thrift.byte(address(scratch.body), width)
    least: int64_t = _LEAST_INDEX_RUN if options.is_compressed else _LEAST_UNCOMPRESSED_RUN
    return put_runs(address(scratch.body), indices, count, width, least)


@cython.cfunc
@cython.nogil
def _check_size(size: int64_t) -> cython.int:
    if size >= INT32_MAX:
        with cython.gil:
            limits.check(
                "the size of one row's page, or of a column's categories, in bytes,",
                size,
                limits.VALUE_BYTES,
            )
    return 0


@cython.cfunc
@cython.nogil
def _compress(
    out: pointer[Buffer], body: pointer[Buffer], options: Settings, is_fast: cython.bint
) -> int64_t:
    _check_size(body.size)
    room: int64_t = compress_bound(body.size)
    codec = codec_at(options.fast_codec if is_fast else options.codec)
    out.size = compress(codec, reserve(body, 0) - body.size, body.size, reuse(out, room), room)
    if out.size == CODEC_FAILED:
        raise LimitError(f"the codec could not compress a page of {body.size:,} bytes")
    _check_size(out.size)
    return out.size


def compress_body(scratch: pointer[Scratch], options: Settings, method: Method) -> int64_t:
    """Compress the scratch's `body` into its `packed`, and return that size."""
    return _compress(address(scratch.packed), address(scratch.body), options, method.is_fast)


@cython.cfunc
@cython.nogil
def _frame(
    page: pointer[Page],
    kind: cython.int,
    raw_size: int64_t,
    packed: pointer[Buffer],
    options: Settings,
) -> cython.int:
    """Store the page's header, and its compressed body."""
    out: pointer[Buffer] = address(page.stored)
    header: Fields = Fields(out, 0)
    details: Fields = Fields(out, 0)
    checksum: int32_t = crc32(codec_at(options.codec), 0, packed.data, packed.size)
    reserve(out, _MOST_HEADER_BYTES + packed.size)
    thrift.put_i32(address(header), ids.PAGE_TYPE, kind)
    thrift.put_i32(address(header), ids.UNCOMPRESSED_PAGE_SIZE, raw_size)
    thrift.put_i32(address(header), ids.COMPRESSED_PAGE_SIZE, packed.size)
    thrift.put_i32(address(header), ids.CRC, checksum)
    is_data: cython.bint = kind == DATA_PAGE
    details_id: cython.int = ids.DATA_PAGE_HEADER if is_data else ids.DICTIONARY_PAGE_HEADER
    thrift.field(address(header), details_id, thrift.STRUCT)
    thrift.put_i32(address(details), ids.PAGE_NUM_VALUES, page.levels)
    thrift.put_i32(address(details), ids.PAGE_ENCODING, page.encoding)
    if is_data:
        thrift.put_i32(address(details), ids.DEFINITION_LEVEL_ENCODING, RLE)
        thrift.put_i32(address(details), ids.REPETITION_LEVEL_ENCODING, RLE)
    thrift.end(address(details))
    thrift.end(address(header))
    page.raw_size, page.stored_size = out.size + raw_size, out.size + packed.size
    _check_size(page.stored_size)
    return append(out, packed.data, packed.size)


@cython.cfunc
@cython.nogil
def _used_entries(
    page: pointer[Page], leaf: Plan, rows: Rows, scratch: pointer[Scratch], out: pointer[Values]
) -> cython.int:
    """The entries that a page's indices point to: once each where that is quicker, but for floats,
    whose NaNs are counted."""
    indices: pointer[cython.const[uint32_t]] = rows.indices + page.first_value
    entries: Source = rows.entries.data
    width: int64_t = rows.entries.width
    used: pointer[uint8_t] = reuse(address(scratch.text), width * page.values)
    count: int64_t = 0
    i: int64_t
    if leaf.is_float or rows.entries.count > page.values:
        take_values(entries, width, indices, page.values, used)
        count = page.values
    else:
        is_used: pointer[uint8_t] = reuse(address(scratch.flags), rows.entries.count)
        memset(is_used, 0, rows.entries.count)
        for i in range(page.values):
            is_used[indices[i]] = 1
        for i in range(rows.entries.count):
            copy_value(used + count * width, entries + i * width, width)
            count += is_used[i]
    out[0] = Values(used, count, width)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _has_high_bit(data: Source, size: int64_t) -> cython.bint:
    seen: uint8_t = 0
    i: int64_t
    for i in range(size):
        seen |= data[i]
    return seen >> 7


def encode_page(
    page: pointer[Page], leaf: Plan, options: Settings, rows: Rows, scratch: pointer[Scratch]
) -> cython.int:
    """Threads may encode different pages of the same rows at once, each with its own scratch."""
    values = cython.declare(Values)
    _check_size(page.levels)
    scratch.body.size = 0
    _put_levels(scratch, address(rows.repetition), page, leaf.max_repetition)
    _put_levels(scratch, address(rows.definition), page, leaf.max_definition)
    start: int64_t = scratch.body.size
    if rows.indices:
        put_indices(scratch, options, rows, rows.method, page.first_value, page.values)
        _used_entries(page, leaf, rows, scratch, address(values))
    else:
        values = slice_of(address(rows.values), page.first_value, page.values)
        put_values(scratch, leaf, rows.method, address(values))
        if leaf.is_text and _has_high_bit(scratch.body.data + start, scratch.body.size - start):
            check_text(address(values), address(scratch.packed))
    find_bounds(page, leaf, address(values))
    compress_body(scratch, options, rows.method)
    return _frame(page, DATA_PAGE, scratch.body.size, address(scratch.packed), options)


def encode_dictionary_page(
    chunk: pointer[Chunk], leaf: Plan, options: Settings, scratch: pointer[Scratch]
) -> cython.int:
    page: pointer[Page] = address(chunk.dictionary_page)
    page.levels = chunk.entry_count
    page.encoding = PLAIN_DICTIONARY if options.is_legacy else PLAIN
    _compress(address(scratch.packed), address(chunk.dictionary), options, is_integer(leaf))
    return _frame(page, DICTIONARY_PAGE, chunk.dictionary.size, address(scratch.packed), options)

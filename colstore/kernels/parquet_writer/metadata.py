"""The Thrift structs that describe a column chunk whose pages have been written."""

import cython
from cython import address, pointer
from cython.cimports.colstore.kernels.common.growing import Buffer, append
from cython.cimports.colstore.kernels.common.machine import count_ones
from cython.cimports.colstore.kernels.parquet.shared import DATA_PAGE, DICTIONARY_PAGE, RLE
from cython.cimports.colstore.kernels.parquet_writer import compact as thrift
from cython.cimports.colstore.kernels.parquet_writer import field_ids as ids
from cython.cimports.colstore.kernels.parquet_writer.compact import Fields
from cython.cimports.colstore.kernels.parquet_writer.metadata import WrittenChunk
from cython.cimports.colstore.kernels.parquet_writer.records import (
    BYTE_ARRAY,
    Chunk,
    Leaf,
    Options,
    Page,
    page_count,
    pages_of,
    stored_bytes,
)
from cython.cimports.colstore.kernels.parquet_writer.statistics import put_statistics
from cython.cimports.libc.stdint import int64_t, uint64_t

Written = cython.typedef(pointer[cython.const[Chunk]])

_ENCODINGS = cython.declare(cython.int, 16)


def raw_size(chunk: Written) -> int64_t:
    """The chunk's bytes before compression."""
    size: int64_t = chunk.dictionary_page.raw_size
    number: int64_t
    for number in range(page_count(chunk)):
        size += pages_of(chunk)[number].raw_size
    return size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _data_encodings(chunk: Written) -> uint64_t:
    """A bit for each encoding that some data page has."""
    found: uint64_t = 0
    number: int64_t
    for number in range(page_count(chunk)):
        found |= 1 << pages_of(chunk)[number].encoding
    return found


@cython.cfunc
@cython.nogil
def _put_encodings(fields: pointer[Fields], chunk: Written) -> cython.int:
    used: uint64_t = _data_encodings(chunk) | 1 << RLE
    encoding: cython.int
    if chunk.has_dictionary:
        used |= 1 << chunk.dictionary_page.encoding
    thrift.put_list(fields, ids.ENCODINGS, thrift.I32, count_ones(used))
    for encoding in range(_ENCODINGS):
        if used >> encoding & 1:
            thrift.integer(fields.out, encoding)
    return 0


@cython.cfunc
@cython.nogil
def _put_page_count(
    out: pointer[Buffer], kind: cython.int, encoding: cython.int, count: int64_t
) -> cython.int:
    fields: Fields = Fields(out, 0)
    thrift.put_i32(address(fields), ids.STATS_PAGE_TYPE, kind)
    thrift.put_i32(address(fields), ids.STATS_ENCODING, encoding)
    thrift.put_i32(address(fields), ids.STATS_COUNT, count)
    return thrift.end(address(fields))


@cython.cfunc
@cython.nogil
def _put_encoding_stats(fields: pointer[Fields], chunk: Written) -> cython.int:
    """These tell a reader whether every page uses the dictionary, so that it can filter by that."""
    used: uint64_t = _data_encodings(chunk)
    encoding: cython.int
    number: int64_t
    thrift.put_list(fields, ids.ENCODING_STATS, thrift.STRUCT, 1 + count_ones(used))
    _put_page_count(fields.out, DICTIONARY_PAGE, chunk.dictionary_page.encoding, 1)
    for encoding in range(_ENCODINGS):
        if used >> encoding & 1:
            count: int64_t = 0
            for number in range(page_count(chunk)):
                count += pages_of(chunk)[number].encoding == encoding
            _put_page_count(fields.out, DATA_PAGE, encoding, count)
    return 0


def put_meta_data(
    out: pointer[Buffer],
    chunk: Written,
    leaf: pointer[cython.const[Leaf]],
    options: pointer[cython.const[Options]],
) -> cython.int:
    """A ColumnMetaData struct."""
    struct: Fields = Fields(out, 0)
    fields: pointer[Fields] = address(struct)
    pages: pointer[Page] = pages_of(chunk)
    levels: int64_t = 0
    number: int64_t
    for number in range(page_count(chunk)):
        levels += pages[number].levels
    thrift.put_i32(fields, ids.TYPE, leaf.physical)
    _put_encodings(fields, chunk)
    thrift.field(fields, ids.PATH_IN_SCHEMA, thrift.LIST)
    append(out, leaf.path, leaf.path_size)
    thrift.put_i32(fields, ids.CODEC, options.codec_number)
    thrift.put_i64(fields, ids.NUM_VALUES, levels)
    thrift.put_i64(fields, ids.TOTAL_UNCOMPRESSED_SIZE, raw_size(chunk))
    thrift.put_i64(fields, ids.TOTAL_COMPRESSED_SIZE, stored_bytes(chunk))
    thrift.put_i64(fields, ids.DATA_PAGE_OFFSET, pages[0].offset)
    if chunk.has_dictionary:
        thrift.put_i64(fields, ids.DICTIONARY_PAGE_OFFSET, chunk.dictionary_page.offset)
    thrift.field(fields, ids.STATISTICS, thrift.STRUCT)
    put_statistics(out, chunk, leaf, options)
    if chunk.has_dictionary:
        _put_encoding_stats(fields, chunk)
    if leaf.has_bloom:
        thrift.put_i64(fields, ids.BLOOM_FILTER_OFFSET, chunk.bloom_offset)
        thrift.put_i32(fields, ids.BLOOM_FILTER_LENGTH, chunk.bloom_filter.size)
    if leaf.physical == BYTE_ARRAY:
        sizes: Fields = Fields(out, 0)
        thrift.field(fields, ids.SIZE_STATISTICS, thrift.STRUCT)
        thrift.put_i64(address(sizes), ids.UNENCODED_BYTE_ARRAY_DATA_BYTES, chunk.text_size)
        thrift.end(address(sizes))
    return thrift.end(fields)


def put_offset_index(out: pointer[Buffer], chunk: Written) -> cython.int:
    index: Fields = Fields(out, 0)
    first_row: int64_t = 0
    number: int64_t
    thrift.put_list(address(index), ids.PAGE_LOCATIONS, thrift.STRUCT, page_count(chunk))
    for number in range(page_count(chunk)):
        page: pointer[Page] = pages_of(chunk) + number
        location: Fields = Fields(out, 0)
        thrift.put_i64(address(location), ids.LOCATION_OFFSET, page.offset)
        thrift.put_i32(address(location), ids.LOCATION_SIZE, page.stored_size)
        thrift.put_i64(address(location), ids.FIRST_ROW_INDEX, first_row)
        thrift.end(address(location))
        first_row += page.rows
    return thrift.end(address(index))


def put_column_chunk(
    out: pointer[Buffer],
    written: pointer[cython.const[WrittenChunk]],
    meta_data: pointer[cython.const[Buffer]],
) -> cython.int:
    """A ColumnChunk struct, once its indexes are in the file."""
    fields: Fields = Fields(out, 0)
    thrift.put_i64(address(fields), ids.FILE_OFFSET, 0)
    thrift.field(address(fields), ids.META_DATA, thrift.STRUCT)
    append(out, meta_data.data + written.meta_data.offset, written.meta_data.size)
    if written.offset_index.size:
        thrift.put_i64(address(fields), ids.OFFSET_INDEX_OFFSET, written.offset_index.offset)
        thrift.put_i32(address(fields), ids.OFFSET_INDEX_LENGTH, written.offset_index.size)
    if written.column_index.size:
        thrift.put_i64(address(fields), ids.COLUMN_INDEX_OFFSET, written.column_index.offset)
        thrift.put_i32(address(fields), ids.COLUMN_INDEX_LENGTH, written.column_index.size)
    return thrift.end(address(fields))

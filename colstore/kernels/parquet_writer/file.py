"""Laying out a Parquet file, with the chained CRC-32s of formats/parquet/checksums.py.

file = "PAR1" | (chunk* bloom-filter*)* | column-index* | offset-index* | what `finish` is given
"""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.codec import Codec, codec_at, crc32
from cython.cimports.colstore.kernels.common.growing import Buffer, append, extend, release
from cython.cimports.colstore.kernels.common.machine import Source, store32
from cython.cimports.colstore.kernels.parquet_writer import compact as thrift
from cython.cimports.colstore.kernels.parquet_writer.chunks import Chunks
from cython.cimports.colstore.kernels.parquet_writer.metadata import (
    Extent,
    WrittenChunk,
    put_column_chunk,
    put_meta_data,
    put_offset_index,
    raw_size,
)
from cython.cimports.colstore.kernels.parquet_writer.records import (
    Chunk,
    Leaf,
    Page,
    page_count,
    pages_of,
)
from cython.cimports.colstore.kernels.parquet_writer.statistics import put_column_index
from cython.cimports.cpython.buffer import PyBuffer_FillInfo
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t, uintptr_t

_WRITE_BYTES = cython.declare(int64_t, 1 << 20)


@cython.final
@cython.cclass
class File:
    """For one thread at a time. `write` is called with a buffer that is reused after it returns."""

    position = cython.declare(int64_t, visibility="readonly")
    write: object
    codec: pointer[cython.const[Codec]]
    crc: uint32_t
    waiting: Buffer
    checksums: Buffer
    # A WrittenChunk for each chunk so far, and the Thrift that it points into.
    written: Buffer
    meta_data: Buffer
    indexes: Buffer
    has_page_index: cython.bint

    def __init__(self, write, magic: bytes, codec: uintptr_t):
        self.write, self.codec = write, codec_at(codec)
        self._add_region(magic, len(magic))

    def __getbuffer__(self, view: pointer[cython.Py_buffer], flags: cython.int):
        PyBuffer_FillInfo(view, self, self.waiting.data, self.waiting.size, True, flags)

    def __dealloc__(self):
        release(address(self.waiting))
        release(address(self.checksums))
        release(address(self.written))
        release(address(self.meta_data))
        release(address(self.indexes))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _flush(self) -> cython.int:
        with cython.gil:
            self.write(memoryview(self))
        self.waiting.size = 0
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add_region(self, data: Source, size: int64_t) -> cython.int:
        self.crc = crc32(self.codec, self.crc, data, size)
        entry: pointer[uint8_t] = extend(address(self.checksums), 8)
        store32(entry, size)
        store32(entry + 4, self.crc)
        self.position += size
        while size:
            some: int64_t = min(size, _WRITE_BYTES - self.waiting.size)
            append(address(self.waiting), data, some)
            data, size = data + some, size - some
            if self.waiting.size == _WRITE_BYTES:
                self._flush()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add_page(self, page: pointer[Page]) -> cython.int:
        page.offset = self.position
        self._add_region(page.stored.data, page.stored.size)
        release(address(page.stored))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add_data_pages(self, chunk: pointer[Chunk], stop: int64_t) -> cython.int:
        while chunk.written_pages < stop:
            self._add_page(pages_of(chunk) + chunk.written_pages)
            chunk.written_pages += 1
        return 0

    def add_chunks(self, group: Chunks, leaves: range):
        """Write the next finished chunks, and free their pages."""
        first: int64_t = leaves.start
        stop: int64_t = leaves.stop
        number: int64_t
        with cython.nogil:
            for number in range(first, stop):
                chunk: pointer[Chunk] = group.chunks + number
                if chunk.has_dictionary:
                    self._add_page(address(chunk.dictionary_page))
                self._add_data_pages(chunk, page_count(chunk))

    def add_first_pages(self, group: Chunks, leaf: int64_t, stop: int64_t):
        """Write the next chunk's pages so far, unless a dictionary may have to come before them."""
        chunk: pointer[Chunk] = group.chunks + leaf
        if chunk.gave_up_dictionary and not (
            chunk.has_dictionary or group.plan.leaves[leaf].is_category
        ):
            with cython.nogil:
                self._add_data_pages(chunk, stop)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _describe(self, group: Chunks, number: int64_t) -> cython.int:
        chunk: pointer[Chunk] = group.chunks + number
        leaf: pointer[Leaf] = group.plan.leaves + number
        found = cast(
            pointer[WrittenChunk], extend(address(self.written), cython.sizeof(WrittenChunk))
        )
        start: int64_t = self.meta_data.size
        put_meta_data(address(self.meta_data), chunk, leaf, address(group.options))
        found.meta_data = Extent(start, self.meta_data.size - start)
        start = self.indexes.size
        put_column_index(address(self.indexes), chunk, leaf)
        found.column_index = Extent(start, self.indexes.size - start)
        start = self.indexes.size
        put_offset_index(address(self.indexes), chunk)
        found.offset_index = Extent(start, self.indexes.size - start)
        # Where each chunk is one page, an index would only repeat the footer. It is for all chunks
        # or none, since readers give up on a file, or on its index, where some chunks lack one.
        self.has_page_index |= page_count(chunk) > 1
        return 0

    def end_row_group(self, group: Chunks) -> int:
        """Write its bloom filters. Returns its chunks' bytes before compression."""
        size: int64_t = 0
        number: int64_t
        for number in range(group.count):
            chunk: pointer[Chunk] = group.chunks + number
            if chunk.bloom_filter.size:
                chunk.bloom_offset = self.position
                with cython.nogil:
                    self._add_region(chunk.bloom_filter.data, chunk.bloom_filter.size)
            self._describe(group, number)
            size += raw_size(chunk)
        return size

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add_index(self, index: pointer[Extent]) -> cython.int:
        data: Source = self.indexes.data + index.offset
        index[0] = Extent(self.position, index.size if self.has_page_index else 0)
        return self._add_region(data, index.size) if index.size else 0

    def add_page_index(self, groups: int64_t) -> list:
        """Write the indexes. Returns each row group's encoded list of ColumnChunk structs."""
        written = cast(pointer[WrittenChunk], self.written.data)
        count: int64_t = self.written.size // cython.sizeof(WrittenChunk)
        out: pointer[Buffer] = address(self.indexes)
        lists: list = []
        number: int64_t
        for number in range(count):
            self._add_index(address(written[number].column_index))
        for number in range(count):
            self._add_index(address(written[number].offset_index))
        for _ in range(groups):
            out.size = 0
            thrift.list_header(out, thrift.STRUCT, count // groups)
            for number in range(count // groups):
                put_column_chunk(out, written + number, address(self.meta_data))
            lists.append(out.data[: out.size])
            written += count // groups
        return lists

    @property
    def checksum_table(self) -> bytes:
        return self.checksums.data[: self.checksums.size]

    def finish(self, rest: bytes):
        append(address(self.waiting), cast(Source, rest), len(rest))
        self._flush()

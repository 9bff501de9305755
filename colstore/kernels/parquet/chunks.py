"""Planning the I/O for a set of column chunks: some leaves, in some row groups of some files.

Where only some rows are wanted and a chunk has an offset index, its spans are its dictionary page
and each page that holds a wanted row. Any other chunk has one span, of its first bytes, and
pages.py fetches the rest as it needs them. Spans that touch are fetched as one range.
"""

import cython
from cython.cimports.colstore.kernels.common.codec import codec_at
from cython.cimports.colstore.kernels.common.growing import append, release, reuse, zeroed
from cython.cimports.colstore.kernels.common.machine import Source
from cython.cimports.colstore.kernels.common.varints import Cursor
from cython.cimports.colstore.kernels.parquet.chunks import CODECS
from cython.cimports.colstore.kernels.parquet.offset_index import are_sound
from cython.cimports.colstore.kernels.parquet.plan import Plan
from cython.cimports.colstore.kernels.parquet.reading import (
    Chunk,
    Field,
    PageCodec,
    PageLocation,
    Part,
    Span,
    chunk_start,
    consecutive,
    count_before,
    picked,
)
from cython.cimports.colstore.kernels.parquet.row_groups import RowGroups
from cython.cimports.colstore.kernels.parquet.thrift import enter_list, flatten_struct
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t
from cython.cimports.libc.stdlib import free

from colstore.errors import CorruptFileError, UnsupportedError

Parts = cython.typedef(cython.pointer[Part])
ChunkPointer = cython.typedef(cython.pointer[Chunk])
Spans = cython.typedef(cython.pointer[Span])
Locations = cython.typedef(cython.pointer[PageLocation])

PAGE_LOCATIONS = cython.declare(cython.const[int64_t], 1)  # The id of OffsetIndex's field.
FIRST_FETCH_BYTES = cython.declare(cython.const[int64_t], 128 << 10)
# More than the dictionary page's header, which an old writer left out of a chunk's length.
UNCOUNTED_BYTES = cython.declare(cython.const[int64_t], 100)


@cython.final
@cython.cclass
class Chunks:
    """The plan's leaves from `first_leaf` up to `stop_leaf`, in some parts.

    After an error, `part_at` and `leaf_at` tell where it was met; the latter is -1 if in no leaf.
    """

    def __init__(self, plan: Plan, first_leaf, stop_leaf, window_bytes, find_codec):
        """`find_codec` gives a `compression.PageCodec` for a codec's number.

        A local chunk is fetched `window_bytes` at a time. From a store, all that is wanted comes.
        """
        if not 0 <= first_leaf <= stop_leaf <= plan.leaf_count:
            raise IndexError(stop_leaf)
        self.plan, self.first_leaf, self.leaf_count = plan, first_leaf, stop_leaf - first_leaf
        self.window_bytes = window_bytes
        self.find_codec, self.held, self.leaf_at = find_codec, [], -1

    def __dealloc__(self):
        free(self.parts)
        free(self.chunks)
        release(cython.address(self.spans))
        release(cython.address(self.locations))

    def fetch(self, parts: list, is_continued: cython.bint) -> None:
        """Check the chunks' metadata, and fetch the bytes with which reading starts. Call it once.

        A part is its RowGroups, its row group's number, and a `batching.Selection`. A chunk that an
        earlier batch `is_continued` in has its first bytes already.
        """
        self.held.append(parts)
        self.part_count = len(parts)
        self.parts = cython.cast(Parts, zeroed(len(parts), cython.sizeof(Part)))
        count: int64_t = len(parts) * self.leaf_count
        self.chunks = cython.cast(ChunkPointer, zeroed(count, cython.sizeof(Chunk)))
        first: int64_t = 0
        stop: int64_t
        for stop in range(1, len(parts) + 1):
            if stop == len(parts) or parts[stop][0] is not parts[first][0]:
                _fetch_from_file(self, parts, first, stop, is_continued)
                first = stop


@cython.cfunc
def _fetch_from_file(
    self: Chunks, parts: list, first: int64_t, stop: int64_t, is_continued: cython.bint
):
    """First the offset indexes of some parts that lie in one file, and then their pages."""
    groups: RowGroups = parts[first][0]
    first_span: int64_t = _span_count(self)
    i: int64_t
    j: int64_t
    for i in range(first, stop):
        _open_part(self, i, groups, parts[i][1], parts[i][2])
    self.part_at, self.leaf_at = first, -1
    _fetch_spans(self, groups, first_span)
    first_span = _span_count(self)
    for i in range(first, stop):
        for j in range(self.leaf_count):
            self.part_at, self.leaf_at = i, self.first_leaf + j
            _add_spans(self, self.parts + i, self.chunks + i * self.leaf_count + j, is_continued)
    self.part_at = first
    self.leaf_at = self.first_leaf if self.leaf_count == 1 else -1
    _fetch_spans(self, groups, first_span)


@cython.cfunc
def _open_part(self: Chunks, number: int64_t, groups: RowGroups, group: int64_t, selection):
    part: Parts = self.parts + number
    part.chunks, part.rows = groups.chunks_of(groups.group(group)), groups.group(group).rows
    part.fetch = cython.cast(cython.p_void, groups.fetch)
    part.window_bytes = groups.data_end if groups.is_remote else self.window_bytes
    part.checks_crcs, part.carries_prefixes = groups.checks_crcs, groups.carries_prefixes
    start: int64_t = selection.start
    if selection.picks is None:
        part.wanted = consecutive(start, selection.stop - start)
    else:
        picks: cython.const[int32_t][::1] = selection.picks
        part.wanted = picked(cython.address(picks[0]), picks.shape[0], start - picks[0])
    if not 0 <= part.wanted.start < part.wanted.stop <= part.rows:
        raise IndexError("the rows lie outside their row group")
    share: cython.double = selection.reach / cython.cast(cython.double, part.rows)
    uses_index: cython.bint = selection.is_partial and not part.carries_prefixes
    i: int64_t
    for i in range(self.leaf_count):
        self.part_at, self.leaf_at = number, self.first_leaf + i
        leaf = self.plan.fields + self.plan.leaves[self.leaf_at]
        chunk: ChunkPointer = self.chunks + number * self.leaf_count + i
        chunk.meta = part.chunks + leaf.number
        _check_metadata(chunk, leaf, part.rows)
        _locate(chunk, groups, share)
        chunk.codec = _page_codec(self, chunk.meta.codec)
        chunk.is_indexed = (
            uses_index and chunk.meta.offset_index_offset > 0 and chunk.meta.offset_index_length > 0
        )
        if chunk.is_indexed:
            chunk.first_span = _span_count(self)
            _check_place(chunk.meta.offset_index_offset, chunk.meta.offset_index_length, groups)
            _add_span(self, chunk.meta.offset_index_offset, chunk.meta.offset_index_length, 0, 0)


@cython.cfunc
def _check_metadata(chunk: ChunkPointer, leaf: cython.pointer[Field], rows: int64_t):
    meta = chunk.meta
    if meta.file_path_length > 0:
        raise UnsupportedError("its data is in another file; read the data files themselves")
    if meta.type != leaf.physical or chunk_start(meta) < 0 or meta.compressed_size < 0:
        raise CorruptFileError("its metadata is missing, or does not match the schema")
    if meta.num_values < rows or (meta.num_values > rows and not leaf.depth):
        raise CorruptFileError(f"it claims {meta.num_values:,} values for {rows:,} rows")


@cython.cfunc
def _check_place(offset: int64_t, length: int64_t, groups: RowGroups):
    if offset > groups.data_end or length > groups.data_end - offset:
        raise CorruptFileError(
            f"the metadata points to {length:,} bytes at offset {offset:,}, "
            f"but the data ends at {groups.data_end:,}"
        )


@cython.cfunc
def _locate(chunk: ChunkPointer, groups: RowGroups, share: cython.double):
    """The last wanted row is so large a `share` of the way through the row group."""
    length: int64_t = chunk.meta.compressed_size
    chunk.start = chunk_start(chunk.meta)
    _check_place(chunk.start, length, groups)
    if groups.miscounts_chunks:
        length = min(length + UNCOUNTED_BYTES, groups.data_end - chunk.start)
    chunk.stop = chunk.start + length
    dictionary: int64_t = min(max(chunk.meta.data_offset, chunk.start) - chunk.start, length)
    guess: int64_t = cython.cast(int64_t, 1.125 * share * (length - dictionary))
    chunk.guessed_stop = min(chunk.start + dictionary + guess + FIRST_FETCH_BYTES, chunk.stop)


@cython.cfunc
def _page_codec(self: Chunks, number: int64_t) -> cython.pointer[PageCodec]:
    if not 0 <= number < CODECS:
        raise UnsupportedError(f"the pages use codec number {number}, which colstore does not know")
    codec = cython.address(self.codecs[number])
    if not codec.codec:
        address, codec.greatest_ratio, failure = self.find_codec(number)
        self.held.append(failure)
        codec.codec, codec.failure = codec_at(address), cython.cast(cython.p_void, failure)
    return codec


@cython.cfunc
@cython.exceptval(check=False)
def _span_count(self: Chunks) -> int64_t:
    return self.spans.size // cython.sizeof(Span)


@cython.cfunc
def _add_span(
    self: Chunks, offset: int64_t, length: int64_t, first_row: int64_t, stop_row: int64_t
):
    span: Span = Span(offset, length, first_row, stop_row, cython.NULL, 0)
    append(cython.address(self.spans), cython.address(span), cython.sizeof(Span))


@cython.cfunc
def _add_spans(self: Chunks, part: Parts, chunk: ChunkPointer, is_continued: cython.bint):
    count: int64_t = 0
    if chunk.is_indexed:
        count = _read_offset_index(self, cython.cast(Spans, self.spans.data)[chunk.first_span])
    pages: Locations = cython.cast(Locations, self.locations.data)
    chunk.is_indexed = are_sound(pages, count, part.rows, chunk.start, chunk.stop)
    chunk.first_span = _span_count(self)
    if chunk.is_indexed:
        _add_wanted_pages(self, part, chunk, pages, count)
    elif not is_continued:
        _add_span(self, chunk.start, min(chunk.guessed_stop - chunk.start, part.window_bytes), 0, 0)
    chunk.stop_span = _span_count(self)


@cython.cfunc
def _read_offset_index(self: Chunks, index: Span) -> int64_t:
    """Fill `locations`, and return how many there are."""
    cursor: Cursor = Cursor(index.data, index.data + index.length)
    count: int64_t = enter_list(cython.address(cursor), PAGE_LOCATIONS)
    slots: int64_t = cython.sizeof(PageLocation) >> 3
    room = reuse(cython.address(self.locations), 8 * slots * max(count, 0))
    records = cython.cast(cython.pointer[int64_t], room)
    plan = cython.address(self.plan.location_plan[0])
    done: int64_t = 0
    while done < count and flatten_struct(
        cython.address(cursor), index.data, plan, records + done * slots, slots
    ):
        done += 1
    if done != count:
        raise CorruptFileError("its offset index is not valid Thrift")
    return count


@cython.cfunc
def _add_wanted_pages(
    self: Chunks, part: Parts, chunk: ChunkPointer, pages: Locations, count: int64_t
):
    if chunk.start < pages[0].offset:
        _add_span(self, chunk.start, pages[0].offset - chunk.start, 0, 0)
    before: int64_t = 0
    i: int64_t
    for i in range(count):
        stop_row: int64_t = pages[i + 1].first_row if i + 1 < count else part.rows
        through: int64_t = count_before(cython.address(part.wanted), stop_row)
        if through > before:
            _add_span(self, pages[i].offset, pages[i].length, pages[i].first_row, stop_row)
        before = through


@cython.cfunc
def _fetch_spans(self: Chunks, groups: RowGroups, first: int64_t):
    """Give the spans from `first` on their bytes."""
    spans: Spans = cython.cast(Spans, self.spans.data)
    count: int64_t = _span_count(self)
    if first == count:
        return
    ranges: list = []
    edges: list = [first]
    while first < count:
        start: int64_t = spans[first].offset
        stop: int64_t = start
        while first < count and start <= spans[first].offset <= stop:
            stop = max(stop, spans[first].offset + spans[first].length)
            first += 1
        ranges.append((start, stop - start))
        edges.append(first)
    self.last_fetched, places = groups.fetch(ranges)
    self.held.append(self.last_fetched)
    data: cython.const[uint8_t][::1] = self.last_fetched
    i: int64_t
    j: int64_t
    for i in range(len(ranges)):
        place: int64_t = places[i][0]
        run: Source = cython.address(data[place])
        start = ranges[i][0]
        stop = start + places[i][1] - place
        for j in range(edges[i], edges[i + 1]):
            spans[j].data = run + (spans[j].offset - start)
            spans[j].fetched = stop - spans[j].offset

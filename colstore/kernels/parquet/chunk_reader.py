"""Decoding column chunks into Arrow arrays, in one call with no GIL.

    row_groups.py  the footer's records       plan.py    the arrays that a request is made of
    chunks.py      which bytes to fetch       pages.py   headers, CRCs and decompression
    assembly.py    levels to slots and lists  values.py  values of every encoding
    arrays.py      sizing the output

For each leaf, `ChunkReader.read` goes through its chunk in each part, page by page, and appends the
wanted rows to one array. A page with no wanted row is not decompressed, unless only its repetition
levels can tell. The GIL is taken only to allocate a block, to fetch more of a large chunk, or to
raise.
"""

import cython
from cython.cimports.colstore.kernels.common.arena import Memory
from cython.cimports.colstore.kernels.common.array_builder import (
    Builder,
    Layout,
    add_array,
    add_valid,
    finish_array,
    spread_values,
    start_array,
)
from cython.cimports.colstore.kernels.common.batch_builder import BatchBuilder
from cython.cimports.colstore.kernels.common.growing import Arena, zeroed
from cython.cimports.colstore.kernels.parquet.arrays import finish_arrays, slab_bytes, start_arrays
from cython.cimports.colstore.kernels.parquet.assembly import add_rows, count_rows
from cython.cimports.colstore.kernels.parquet.chunks import Chunks
from cython.cimports.colstore.kernels.parquet.pages import open_page, read_header, refuse_encoding
from cython.cimports.colstore.kernels.parquet.plan import Plan
from cython.cimports.colstore.kernels.parquet.reading import (
    ChunkMetaData,
    ChunkState,
    Column,
    PageHeader,
    PageLocation,
    Position,
    Selection,
    Span,
    State,
    consecutive,
    within,
)
from cython.cimports.colstore.kernels.parquet.shared import (
    DATA_PAGE,
    DATA_PAGE_V2,
    DELTA_BYTE_ARRAY,
    DICTIONARY_PAGE,
    PLAIN,
    PLAIN_DICTIONARY,
    is_dictionary,
)
from cython.cimports.colstore.kernels.parquet.values import read_values
from cython.cimports.libc.stdint import INT32_MAX, int32_t, int64_t, uint8_t
from cython.cimports.libc.stdlib import free

from colstore.errors import CorruptFileError

ArenaPointer = cython.typedef(cython.pointer[Arena])
Spans = cython.typedef(cython.pointer[Span])


@cython.cfunc
@cython.nogil
def _read_plain(state: State, count: int64_t, out: Builder) -> cython.int:
    """Fill an array with all of `state.values`, which are PLAIN and have no levels."""
    leaf = state.leaf
    size: int64_t = state.values.end - state.values.at
    least_bits: int64_t = 1 if leaf.layout == Layout.BOOLEANS else 8 * (leaf.width or 4)
    if count > 8 * size // least_bits:
        raise CorruptFileError(f"{size:,} bytes cannot hold {count:,} values")
    layout: Layout = Layout.STRINGS if leaf.layout == Layout.VIEWS else leaf.layout
    start_array(out, layout, leaf.arrow_width, count, state.body.arena)
    add_valid(out, count)
    state.header.encoding, state.wanted, state.takes_last_value = PLAIN, consecutive(0, count), True
    return read_values(state, out)


@cython.cfunc
@cython.nogil
def _read_dictionary(state: State) -> cython.int:
    if state.header.encoding != PLAIN and state.header.encoding != PLAIN_DICTIONARY:
        raise CorruptFileError("its dictionary page is not PLAIN")
    open_page(state)
    entries: Builder = cython.address(state.dictionary)
    _read_plain(state, state.header.num_values, entries)
    ends = cython.cast(cython.pointer[int32_t], entries.offsets.data)
    shortest: int32_t = INT32_MAX
    longest: int32_t = 0
    i: int64_t
    for i in range(0 if entries.width else entries.length):
        shortest, longest = (
            min(shortest, ends[i + 1] - ends[i]),
            max(longest, ends[i + 1] - ends[i]),
        )
    state.shortest_entry, state.longest_entry = shortest, longest
    state.has_dictionary, state.dictionary_offset = True, state.position.offset
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _pass_page(state: State, rows: int64_t, entries: int64_t) -> cython.void:
    state.position.offset += state.header.end + state.header.compressed_size
    state.position.row += rows
    state.position.entries += entries
    state.has_page = False


@cython.cfunc
@cython.nogil
def _find_data_page(state: State) -> cython.bint:
    """Move on to a data page that has values, reading any dictionary. False if there is none."""
    header = cython.address(state.header)
    while not state.has_page:
        if not read_header(state):
            return False
        if header.type == DICTIONARY_PAGE:
            is_new: cython.bint = not state.has_dictionary
            if state.position.row or not (
                is_new or state.dictionary_offset == state.position.offset
            ):
                raise CorruptFileError("it has a dictionary page that is not its first page")
            if is_new and state.leaf.layout != Layout.NULLS:
                _read_dictionary(state)
        is_data: cython.bint = header.type == DATA_PAGE or header.type == DATA_PAGE_V2
        state.has_page = is_data and header.num_values
        if not state.has_page:
            _pass_page(state, 0, 0)
    if not state.leaf.encodings >> header.encoding & 1:
        refuse_encoding(state)
    return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _carries_prefix(state: State) -> cython.bint:
    """Whether the next page may need this one's last value, as parquet-mr's once did."""
    return state.part.carries_prefixes and state.header.encoding == DELTA_BYTE_ARRAY


@cython.cfunc
@cython.nogil
def _read_page(state: State) -> int64_t:
    """Append the wanted rows of the current page. Returns how many rows start in it."""
    leaf = state.leaf
    array: Builder = state.array
    started: int64_t = state.header.num_values
    is_mid_row: cython.bint = False
    if leaf.depth:
        open_page(state)
        started = count_rows(state, cython.address(is_mid_row))
        if is_mid_row and state.chunk.is_indexed:  # Its start may be in a page that is not fetched.
            _refuse_index()
        if is_mid_row and not state.position.row:
            _refuse_rows(state)
    first: int64_t = state.position.row - is_mid_row
    rows: Selection = within(cython.address(state.part.wanted), first, state.position.row + started)
    if not rows.count and not _carries_prefix(state):
        return started
    if not leaf.depth:
        open_page(state)
    slots_before: int64_t = array.length
    state.wanted = consecutive(0, 0)
    if rows.count:
        add_rows(state, rows, started + is_mid_row, is_mid_row)
    if leaf.layout == Layout.NULLS:
        return started
    is_encoded: cython.bint = array.dictionary != cython.NULL
    if is_encoded and state.wanted.count and not is_dictionary(state.header.encoding):
        state.met_other_encoding = True
        return started
    if state.wanted.count or (_carries_prefix(state) and not is_encoded):
        state.takes_last_value = rows.stop == started + is_mid_row
        read_values(state, array)
    spread_values(array, array.length - slots_before, state.wanted.count)
    return started


@cython.cfunc
@cython.nogil
def _refuse_index() -> cython.int:
    raise CorruptFileError("its pages do not match its offset index")


@cython.cfunc
@cython.nogil
def _refuse_rows(state: State) -> cython.int:
    raise CorruptFileError(f"its repetition levels do not make {state.part.rows:,} rows")


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _must_start_again(state: State) -> cython.bint:
    return state.met_other_encoding and state.array.dictionary != cython.NULL


@cython.cfunc
@cython.nogil
def _read_indexed_pages(state: State, spans: Spans) -> cython.int:
    """Each span has the pages of exactly its rows."""
    i: int64_t
    for i in range(state.chunk.first_span, state.chunk.stop_span):
        state.window, state.stop = spans[i], spans[i].offset + spans[i].length
        state.position, state.has_page = Position(spans[i].offset, spans[i].first_row, 0), False
        while _find_data_page(state):
            _pass_page(state, _read_page(state), 0)
            if _must_start_again(state):
                return 0
        if state.position.row != spans[i].stop_row:
            _refuse_index()
    return 0


@cython.cfunc
@cython.nogil
def _read_pages_in_order(state: State) -> cython.int:
    """Go on from `position`, and stay on the page in which the wanted rows end."""
    total: int64_t = state.chunk.meta.num_values
    part = state.part
    while True:
        if not _find_data_page(state):
            raise CorruptFileError(
                f"its pages end, or are damaged, after {state.position.entries:,} values "
                f"of {total:,}"
            )
        entries: int64_t = state.position.entries + state.header.num_values
        if entries > total:
            raise CorruptFileError(f"its pages hold {entries:,} values, not {total:,}")
        started: int64_t = _read_page(state)
        rows: int64_t = state.position.row + started
        if rows > part.rows or (entries == total and rows != part.rows):
            _refuse_rows(state)
        # A list's last row may run on into the next page.
        is_done: cython.bint = rows > part.wanted.stop - (state.leaf.depth == 0)
        if is_done or entries == total or _must_start_again(state):
            return 0
        _pass_page(state, started, state.header.num_values)


@cython.cfunc
@cython.nogil
def _read_chunk(state: State, spans: Spans) -> cython.int:
    chunk = state.chunk
    if not state.is_started or (not chunk.is_indexed and _carries_prefix(state)):
        state.position = state.checkpoint = Position(chunk.start, 0, 0)
        state.has_page = state.has_dictionary = False
        state.body_offset, state.prefix.size = -1, 0
        state.window.length = 0
        if chunk.first_span < chunk.stop_span:
            state.window = spans[chunk.first_span]
            state.window.length = min(state.window.fetched, chunk.stop - chunk.start)
    state.last_definition = 0
    if chunk.is_indexed:
        return _read_indexed_pages(state, spans)
    if state.position.row > state.part.wanted.start:  # The last batch is being read again.
        state.position, state.has_page = state.checkpoint, False
    state.checkpoint, state.stop = state.position, chunk.stop
    return _read_pages_in_order(state)


@cython.final
@cython.cclass
class ChunkReader:
    """Reads the plan's leaves from `first_leaf` up to `stop_leaf`, on one thread at a time.

    One that `is_kept` reads batch after batch of one part, and each leaf keeps its place,
    dictionary and page. Otherwise the leaves share that memory. After an error, `part_at` and
    `leaf_at` tell where it was met.
    """

    plan: Plan
    scratch: Memory
    windows: list
    states: State
    first_leaf: int64_t
    stop_leaf: int64_t
    is_kept: cython.bint
    part_at = cython.declare(int64_t, visibility="readonly")
    leaf_at = cython.declare(int64_t, visibility="readonly")

    def __init__(self, plan, first_leaf, stop_leaf, is_kept, memory):
        """No scratch buffer may take more than `memory` bytes."""
        self.plan, self.first_leaf, self.stop_leaf = plan, first_leaf, stop_leaf
        self.is_kept, self.scratch = is_kept, Memory(memory)
        count: int64_t = max(stop_leaf - first_leaf, 1) if is_kept else 1
        self.windows = [None] * count
        self.states = cython.cast(State, zeroed(count, cython.sizeof(ChunkState)))
        i: int64_t
        for i in range(count):
            state: State = self.states + i
            state.windows, state.slot = cython.cast(cython.p_void, self.windows), i
            state.header_plan = cython.address(self.plan.header_plan[0])
            _use_arena(state, cython.address(self.scratch.arena))

    def __dealloc__(self):
        free(self.states)

    def read(self, chunks: Chunks, batch: BatchBuilder) -> None:
        """Fill the arrays of these leaves, and of each struct and list that one is the first of."""
        stop: int64_t = chunks.first_leaf + chunks.leaf_count
        if not chunks.first_leaf <= self.first_leaf <= self.stop_leaf <= stop:
            raise IndexError("the chunks lack some of the leaves")
        if chunks.plan is not self.plan or batch.count != self.plan.field_count:
            raise ValueError("the chunks or the batch are of another plan")
        arena: ArenaPointer = batch.new_arena()
        spans: Spans = cython.cast(Spans, chunks.spans.data)
        column: Column = Column(
            chunks.parts, cython.NULL, chunks.part_count, chunks.leaf_count, spans
        )
        i: int64_t
        for i in range(len(self.windows)):
            if not self.states[i].is_started:
                self.windows[i] = chunks.last_fetched
        with cython.nogil:
            for i in range(self.first_leaf, self.stop_leaf):
                column.chunks = chunks.chunks + (i - chunks.first_leaf)
                arena.expected += slab_bytes(self.plan.fields + self.plan.leaves[i], column, arena)
            for i in range(self.first_leaf, self.stop_leaf):
                state: State = self.states + (i - self.first_leaf if self.is_kept else 0)
                state.leaf = self.plan.fields + self.plan.leaves[i]
                state.array = batch.arrays + self.plan.leaves[i]
                state.met_other_encoding &= self.is_kept
                self.leaf_at, column.chunks = i, chunks.chunks + (i - chunks.first_leaf)
                if not self._read_column(state, column, arena):
                    self._read_column(state, column, arena)
                finish_arrays(state)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_column(self, state: State, column: Column, arena: ArenaPointer) -> cython.int:
        """False if the leaf was to stay encoded but cannot, and so must be read again."""
        start_arrays(state, column, arena)
        i: int64_t
        for i in range(column.count):
            self.part_at = i
            state.part, state.chunk = column.parts + i, column.chunks + i * column.stride
            _read_chunk(state, column.spans)
            state.is_started = self.is_kept
            if _must_start_again(state):
                return False
            if state.array.dictionary != cython.NULL and state.has_dictionary:
                add_array(state.array.dictionary, cython.address(state.dictionary))
        return True

    def read_plain(
        self, data: cython.const[uint8_t][::1], count: int64_t, batch: BatchBuilder
    ) -> None:
        """Fill a batch of one flat leaf from padded PLAIN values, such as those in statistics."""
        if self.plan.field_count != 1 or batch.count != 1:
            raise ValueError("the plan is not of one flat leaf")
        state: State = self.states
        state.leaf, state.array = self.plan.fields, batch.arrays
        state.values.at = cython.address(data[0])
        state.values.end = state.values.at + data.shape[0]
        _use_arena(state, batch.new_arena())
        _read_plain(state, count, state.array)
        finish_array(state.array)


@cython.cfunc
@cython.exceptval(check=False)
def _use_arena(state: State, arena: ArenaPointer) -> cython.void:
    state.joined.arena = state.body.arena = state.old_levels.arena = state.picks.arena = arena
    state.physical.arena = state.unpicked.arena = state.lengths.arena = state.prefix.arena = arena


def record_slots() -> tuple:
    """The slots of the records that Thrift structs are flattened into, for a test to check."""
    zeros = cython.declare(int64_t[32], [0] * 32)
    records: tuple = (
        cython.cast(cython.pointer[ChunkMetaData], zeros)[0],
        cython.cast(cython.pointer[PageHeader], zeros)[0],
        cython.cast(cython.pointer[PageLocation], zeros)[0],
    )
    return tuple([tuple(record) for record in records])

# The records that Parquet's reading kernels share. chunk_reader.py tells how they work together.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from colstore.kernels.common.array_builder cimport ArrayBuilder, Builder, Layout
from colstore.kernels.common.codec cimport Codec
from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.common.machine cimport Source
from colstore.kernels.common.varints cimport Cursor
from colstore.kernels.parquet.shared cimport Runs


# Three Thrift structs, slot for slot as formats.parquet.structs flattens them.
cdef struct ChunkMetaData:
    int64_t start, end, file_path, file_path_length, type, codec, num_values
    int64_t uncompressed_size, compressed_size, data_offset, dictionary_offset, string_bytes
    int64_t offset_index_offset, offset_index_length

cdef struct PageHeader:
    int64_t start, end, type, uncompressed_size, compressed_size, crc, num_values, encoding
    int64_t definition_encoding, repetition_encoding, definition_length, repetition_length
    int64_t is_compressed

cdef struct PageLocation:
    int64_t start, end, offset, length, first_row


# One array of a batch: a leaf, a struct, a list, or a dictionary's entries.
cdef struct Field:
    Layout layout
    int64_t arrow_width
    bint is_nullable, is_map_key
    uint8_t depth, exists, present  # As formats.parquet.schema.Levels.
    # The rest is of leaves only.
    int64_t number  # Among the file's leaves.
    int64_t ancestors  # How many of the fields just before it are filled from its levels.
    int physical, conversion
    int64_t width
    uint64_t encodings  # A bit for each that its type may have.
    int64_t least
    uint64_t most[4]  # A 256-bit number, low word first.
    bint is_text
    bint may_stay_encoded  # If so, the next field is for its dictionary.


# Some rows of a row group, or some values of a page. They lie from `start` up to `stop`. If they
# are not consecutive, there is a selection vector, and the i-th is at `base + picks[i]`.
cdef struct Selection:
    int64_t start, stop, count, base
    const int32_t *picks


# What is read of one row group.
cdef struct Part:
    const ChunkMetaData *chunks
    int64_t rows
    Selection wanted
    void *fetch  # Borrowed from its RowGroups.
    int64_t window_bytes
    bint checks_crcs, carries_prefixes


# Fetched bytes of a file. Found by an offset index, they hold the pages of these rows.
cdef struct Span:
    int64_t offset, length, first_row, stop_row
    Source data
    int64_t fetched  # How many bytes there are from `data` on, which may be more than `length`.


cdef struct PageCodec:
    const Codec *codec
    int64_t greatest_ratio  # 0 if pages are not compressed.
    void *failure  # A borrowed function that says why the codec failed.


# What is read of one column chunk.
cdef struct Chunk:
    const ChunkMetaData *meta
    int64_t start, stop  # In the file.
    int64_t guessed_stop  # About where the wanted rows end.
    int64_t first_span, stop_span
    bint is_indexed  # If not, it has at most one span, of its first bytes.
    const PageCodec *codec


# One leaf's chunk in each of `count` parts. They lie `stride` records apart.
cdef struct Column:
    const Part *parts
    const Chunk *chunks
    int64_t count, stride
    Span *spans


# A page's offset in the file, and how many rows and levels start in the chunk before it.
cdef struct Position:
    int64_t offset, row, entries


cdef struct ChunkState:
    const Field *leaf
    Builder array
    const Part *part
    const Chunk *chunk
    const int32_t *header_plan
    # The bytes at hand. A list borrowed as `windows` keeps them alive, at the index `slot`.
    Span window
    int64_t stop, slot
    void *windows
    # The current page. `stored` is NULL until its bytes are needed.
    Position position, checkpoint
    PageHeader header
    bint is_started, has_page, has_dictionary
    Source stored
    int64_t body_offset  # Of the page that `body` holds.
    Runs repetition, definition
    Cursor values
    Selection wanted
    bint takes_last_value  # Whether `wanted` is known to end with the page.
    uint8_t last_definition
    bint met_other_encoding  # The leaf cannot stay dictionary-encoded.
    ArrayBuilder dictionary
    int64_t dictionary_offset, shortest_entry, longest_entry
    # Scratch memory.
    ArrayBuilder strings
    Buffer joined, body, old_levels, picks, physical, unpicked, lengths, prefix

ctypedef ChunkState *State


cdef inline int64_t count_before(const Selection *wanted, int64_t position) noexcept nogil:
    """How many of the wanted rows or values lie before a position."""
    cdef int64_t low = 0, high = wanted.count, middle
    if wanted.picks == NULL:
        return min(max(position - wanted.start, 0), high)
    while low < high:
        middle = (low + high) >> 1
        if wanted.base + wanted.picks[middle] < position:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline Selection consecutive(int64_t start, int64_t count) noexcept nogil:
    return Selection(start, start + count, count, 0, NULL)


cdef inline Selection picked(const int32_t *picks, int64_t count, int64_t base) noexcept nogil:
    """A selection vector, or just a range if that says the same."""
    if count == 0:
        return consecutive(0, 0)
    cdef int64_t start = base + picks[0], stop = base + picks[count - 1] + 1
    if count == stop - start:
        return consecutive(start, count)
    return Selection(start, stop, count, base, picks)


cdef inline Selection within(const Selection *wanted, int64_t start, int64_t stop) noexcept nogil:
    """Those from `start` up to `stop`, counted from `start`."""
    cdef int64_t before = count_before(wanted, start)
    cdef int64_t count = count_before(wanted, stop) - before
    if wanted.picks == NULL:
        return consecutive(wanted.start + before - start, count)
    return picked(wanted.picks + before, count, wanted.base - start)


cdef inline int64_t chunk_start(const ChunkMetaData *meta) noexcept nogil:
    """Writers disagree about the dictionary's offset where there is no dictionary."""
    cdef int64_t data = meta.data_offset, dictionary = meta.dictionary_offset
    return dictionary if 0 < dictionary < data or data == 0 < dictionary else data

# The records that ORC's reading kernels share. batch_reader.py tells how they work together.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from colstore.kernels.common.array_builder cimport ArrayBuilder, Builder
from colstore.kernels.common.codec cimport Codec
from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.common.machine cimport Source, Target

ctypedef int64_t *Numbers

cdef enum:
    BLOCK_ROWS = 32768  # Decoded at a time, so that each step finds the last one's work in cache.
    COLUMN_STREAMS = 4
    SPARE_BUFFERS = 16


# How a file stores its streams.
cdef struct Framing:
    const Codec *codec
    bint is_compressed, is_sealed
    int64_t block_size, read_ahead, metadata_limit
    Source whole  # All of the file, if that is in memory.
    void *file  # The StoredFile that this is part of.


# Where a stream is stored.
cdef struct Extent:
    int64_t column, kind, offset, length
    Source checksums  # NULL if it has none.
    int64_t checksum_bytes


# A cursor over a stream. Offsets count stored bytes from the stream's start.
cdef struct InStream:
    const Framing *framing
    Extent extent
    const char *name  # Of metadata, which belongs to no column.
    int64_t next_chunk
    int64_t horizon  # Chunks that start before this are likely to be needed.
    int64_t checksum_number, checksum_offset  # The last entry used, and its chunk.
    # The stored bytes at hand, which may lie in `stored`.
    Source fetched
    int64_t fetched_start, fetched_stop
    # The expanded bytes that are still to be used, which may lie in `window`.
    Source at, end
    Buffer stored, window
    # The rest of a position: expanded bytes to drop, values to skip, and bits used of a byte.
    int64_t drop, skip, bit
    bint has_last_byte  # Whether that byte has been decoded, into `last_byte`.
    uint8_t last_byte
    bint is_version_2, is_signed  # Of integer RLE.

ctypedef InStream *Stream


cdef struct ColumnEncoding:
    uint32_t kind, dictionary_size, bloom_encoding


# A column to read, slot for slot as formats.orc.read.planning.Field. Its descendants follow it.
cdef struct Field:
    int64_t column, kind, depth, span, array
    int64_t is_text, may_stay_encoded
    int64_t precision, scale, decimal64_scale
    int64_t per_second, is_instant


# Which of some rows or values are wanted: all `count` if there is no selection vector, and else
# those at `base + picks[i]`.
cdef struct Selection:
    const int32_t *picks
    int64_t count, base


# A block's working memory, for the columns at one depth of nesting.
cdef struct Scratch:
    Buffer flags, kept_flags, picks, numbers, others, child_picks


# One column of one stripe, as far as it has been read.
cdef struct ColumnState:
    const Field *field
    ColumnEncoding encoding
    # `secondary` is SECONDARY or DICTIONARY_DATA. A stream that is not listed is empty.
    InStream present, data, length, secondary
    Builder array
    int64_t values_read
    ArrayBuilder dictionary
    bint has_dictionary
    int64_t longest_entry
    Buffer positions  # For each row group, those of its row index entry.
    void *clock  # Borrowed: the stripe's WriterClock, and what to tell it about this column.
    void *note
    bint is_utc, is_hybrid

ctypedef ColumnState *Column


cdef inline Selection all_of(int64_t count) noexcept nogil:
    return Selection(NULL, count, 0)


cdef inline int64_t position_of(Selection wanted, int64_t i) noexcept nogil:
    return wanted.base + wanted.picks[i] if wanted.picks else i


cdef inline int64_t count_before(Selection wanted, int64_t position) noexcept nogil:
    """How many of a selection vector's picks lie before a position."""
    cdef int64_t low = 0, high = wanted.count, middle
    while low < high:
        middle = (low + high) >> 1
        if wanted.base + wanted.picks[middle] < position:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline void compact(void *values, int64_t width, Selection wanted) noexcept nogil:
    """Move the wanted values to the front."""
    cdef Target start = <Target>values
    cdef uint8_t[16] value
    cdef int64_t i
    if wanted.picks:
        for i in range(wanted.count):
            memcpy(value, start + (wanted.base + wanted.picks[i]) * width, width)
            memcpy(start + i * width, value, width)


cdef inline Stream streams_of(Column column) noexcept nogil:
    """Its COLUMN_STREAMS streams, as an array."""
    return &column.present


cdef inline int64_t count_set(Source flags, int64_t size) noexcept nogil:
    """Of fewer than 2**32 flags, each 0 or 1."""
    cdef uint32_t count = 0
    cdef int64_t i
    for i in range(size):
        count += flags[i]
    return count

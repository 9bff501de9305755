# The records that ORC's writing kernels share. stripe_writer.py tells how they work together.
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t

from colstore.kernels.common.arrow_c cimport ArrowArray
from colstore.kernels.common.codec cimport Codec
from colstore.kernels.common.gather cimport Gathered
from colstore.kernels.common.growing cimport Buffer, release
from colstore.kernels.common.machine cimport int128
from colstore.kernels.common.numbering cimport Numbering
from colstore.kernels.common.views cimport Values, View


cdef enum:
    # A column's streams, in the order in which they are stored. The first two are index streams.
    INDEX_SLOT, BLOOM_SLOT, PRESENT_SLOT, DATA_SLOT, LENGTH_SLOT, SECONDARY_SLOT, SLOTS

cdef enum:
    DEEPEST = 64  # More than limits.NESTING.


cdef struct Options:
    const Codec *codec
    bint is_compressed, is_legacy, is_latest
    int64_t block_size, stride, bloom_bytes, bloom_probes
    double dictionary_threshold
    bint has_idle_threads  # If so, a long stream's chunks are shared out through `workers`.
    void *plan  # Borrowed, as are the workers.
    void *workers


# A column of the file, slot for slot as formats.orc.write.plan.ColumnType. Its descendants follow.
cdef struct ColumnType:
    int64_t kind, span, maximum_length, precision, scale, per_second, base, is_shifted, has_bloom


# The choices that integer RLE v2 leaves to the writer.
cdef struct Style:
    bint is_signed, is_aligned, is_patched
    int64_t least_repeat


# Offsets from the stream's start, before compression ("raw") and after it.
cdef struct Chunk:
    int64_t raw_start, raw_size, stored_start, stored_size
    uint32_t checksum


cdef struct Mark:
    int64_t raw_offset, bit


cdef struct OutStream:
    const Options *options  # NULL if the column has no such stream.
    int64_t kind
    int64_t position_kind  # BYTES, RUNS or BITS.
    Buffer raw  # What is not yet compressed, from `raw_start` on.
    int64_t raw_start
    int64_t cut  # Where the last chunk ends.
    Buffer chunks, marks  # A Mark for the start of each row group.
    int64_t stored_chunks
    Buffer stored
    # Integers wait, with their row groups' sizes, until there are enough to choose a style by.
    Style style
    bint has_style
    Buffer waiting, waiting_counts
    # Booleans that do not yet fill a byte.
    uint8_t last_byte
    int64_t bit

ctypedef OutStream *Out


# Statistics. The bounds, in whichever of the three forms suits the column, mean nothing while there
# are no values.
cdef struct Summary:
    int64_t values
    bint has_null, has_overflowed
    int128 low, high, total
    double float_low, float_high, float_total
    View text_low, text_high


# A column's statistics for the whole file, with copies of its string bounds.
cdef struct FileSummary:
    Summary summary
    Buffer low, high


# One column of one stripe.
cdef struct ColumnWriter:
    const ColumnType *type
    const Options *options
    OutStream streams[SLOTS]
    int64_t encoding, dictionary_size
    Summary summary
    Buffer statistics  # A ColumnStatistics for each row group, and then one for the stripe.
    Buffer groups  # Each row group's count of values, and where its statistics end.
    # Until strings are known to be direct: each row group's distinct values, one group after
    # another, and for each value its place among those.
    bint is_direct, is_sampled
    Buffer entries, indices
    Buffer padded_texts  # Pointers to the memory of CHAR values.

ctypedef ColumnWriter *Writer


cdef struct GroupEnd:
    int64_t values, statistics_end


# Slots of one child of an array.
cdef struct Span:
    const ArrowArray *parent
    int64_t start, stop


# One thread's memory, and the row group that it is at.
cdef struct Worker:
    Gathered gathered
    Numbering numbering
    Buffer flags, numbers, others, views, offsets, order, trial, packed
    Buffer spans[DEEPEST]
    int64_t groups_left  # After this one.


cdef inline int64_t room_for_runs(int64_t count) noexcept nogil:
    return 10 * count + 32


cdef inline int64_t integer_at(const Values *values, int64_t i) noexcept nogil:
    if values.width >= 4:
        return (<int64_t *>values.data)[i] if values.width == 8 else (<int32_t *>values.data)[i]
    return (<int16_t *>values.data)[i] if values.width == 2 else (<int8_t *>values.data)[i]


cdef inline double float_at(const Values *values, int64_t i) noexcept nogil:
    return (<double *>values.data)[i] if values.width == 8 else (<float *>values.data)[i]


cdef inline void release_all(Buffer *first, Buffer *last) noexcept nogil:
    """Buffers that are declared one after another."""
    while first <= last:
        release(first)
        first += 1

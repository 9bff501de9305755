# What the writer's kernels share. Zeroed memory is an empty one of each struct.
from libc.stdint cimport int64_t, uint8_t, uint32_t, uintptr_t

from colstore.kernels.common.gather cimport Gathered
from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.common.numbering cimport Numbering
from colstore.kernels.common.views cimport Values, View


# parquet.thrift's Type.
cdef enum:
    BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED_LEN_BYTE_ARRAY


# These two are filled by name from dictionaries: see formats/parquet/leaves.py and write/plan.py.
cdef struct Leaf:
    const char *path
    int64_t path_size
    int physical
    int64_t width
    int max_repetition, max_definition
    bint is_ordered, is_signed, is_float, is_text, is_narrow, is_category, has_bloom
    const char *decimal_limit
    bint is_decimal
    int64_t units_per_day

cdef struct Options:
    uintptr_t codec, fast_codec  # addresses of a Codec
    int codec_number
    bint is_compressed, codes_entropy, is_legacy, is_latest, use_dictionary
    int64_t page_size, page_rows, dictionary_size, bloom_size
    double bloom_fpp
    # What a search has settled for one leaf. With no `encoding`, `choice` goes by a sample.
    int encoding
    bint is_aligned, by_frequency

ctypedef const Leaf *Plan
ctypedef const Options *Settings
ctypedef const Values *Column


# How a page's values are encoded and compressed.
cdef struct Method:
    int encoding
    bint is_aligned  # to whole bytes, so that equal values are equal bytes for the codec
    bint is_fast  # compressed with `Options.fast_codec`


# Some rows of a leaf, ready to be cut into pages.
cdef struct Shredded:
    int64_t level_count
    Buffer repetition  # a byte for each level; empty where the leaf is in no list
    Buffer definition  # empty while every level is the greatest
    int64_t count  # of values
    # In their physical type; a boolean or a FLOAT16 takes 4 bytes. Where the rows come from
    # dictionary arrays, there are only indices.
    Values values
    const uint32_t *indices  # into `entries`, if the pages use the dictionary
    Values entries
    const uint32_t *places  # of each entry in the chunk's dictionary; NULL if they are the same
    Method method
    int index_bits
    # The memory behind the above.
    Gathered gathered, categories
    Numbering numbering
    Buffer converted, views, place_bytes


# A thread's memory for one step at a time.
cdef struct Scratch:
    Buffer body, packed, numbers, text, flags
    Numbering merging


cdef struct Page:
    Buffer stored  # the header and the compressed body, until they are written
    int64_t offset, stored_size, raw_size
    int encoding
    int64_t rows, first_level, levels, first_value, values, nans
    bint has_bounds
    View low, high  # PLAIN, without a length
    Buffer bound_text


cdef struct Chunk:
    Buffer pages
    int64_t written_pages
    Page dictionary_page
    Buffer dictionary  # PLAIN
    int64_t entry_count
    int64_t first_dictionary_size
    bint has_dictionary  # Some page uses it, though it may have no entries.
    bint gave_up_dictionary, has_index_method, has_direct_method
    Method index_method, direct_method
    int64_t text_size
    Buffer hashes, bitset  # the bloom filter's keys, before and after they are inserted
    Buffer bloom_filter
    int64_t bloom_offset


cdef inline Page *pages_of(const Chunk *chunk) noexcept nogil:
    return <Page *>chunk.pages.data


cdef inline int64_t page_count(const Chunk *chunk) noexcept nogil:
    return chunk.pages.size // <int64_t>sizeof(Page)


cdef inline int64_t stored_bytes(const Chunk *chunk) noexcept nogil:
    """Of its pages so far."""
    cdef int64_t size = chunk.dictionary_page.stored_size, number
    for number in range(page_count(chunk)):
        size += pages_of(chunk)[number].stored_size
    return size


cdef inline bint is_integer(const Leaf *leaf) noexcept nogil:
    """Short runs of PLAIN integers come out smaller from the fast codec than from the other."""
    return leaf.physical == INT32 or leaf.physical == INT64

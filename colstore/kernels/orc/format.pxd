# Numbers that the ORC specification fixes. The first three enums are those of orc_proto.proto.
from libc.stdint cimport int64_t


cdef enum Kind:
    BOOLEAN, BYTE, SHORT, INT, LONG, FLOAT, DOUBLE, STRING, BINARY, TIMESTAMP, LIST, MAP, STRUCT
    UNION, DECIMAL, DATE, VARCHAR, CHAR, TIMESTAMP_INSTANT, GEOMETRY, GEOGRAPHY

cdef enum StreamKind:
    PRESENT, DATA, LENGTH, DICTIONARY_DATA, DICTIONARY_COUNT, SECONDARY, ROW_INDEX, BLOOM_FILTER
    BLOOM_FILTER_UTF8, STREAM_KINDS

cdef enum Encoding:
    DIRECT, DICTIONARY, DIRECT_V2, DICTIONARY_V2

cdef enum:
    CHUNK_HEADER = 3
    TIMESTAMP_BASE = 1420070400  # 2015-01-01 00:00:00, in seconds since 1970.
    # These are colstore's: the checksums' field, one's entry, and what it covers with no codec.
    CHECKSUMS_FIELD = 7001
    CHECKSUM_ENTRY = 8
    PLAIN_BLOCK = 65536

# How many numbers of a row index position follow those that find its byte.
cdef enum:
    BYTES = 0
    RUNS = 1
    BITS = 2

# Byte RLE and integer RLE. The kinds of run are those of version 2.
cdef enum RunKind:
    SHORT_REPEAT_RUN, DIRECT_RUN, PATCHED_BASE_RUN, DELTA_RUN

cdef enum:
    SHORTEST_REPEAT = 3
    LONGEST_SHORT_REPEAT = 10
    LONGEST_RUN = 512
    RUN_ROOM = 528  # For a run, and what whole groups of eight add to it.


cdef inline bint is_string(int64_t kind) noexcept nogil:
    return kind == STRING or kind == VARCHAR or kind == CHAR


cdef inline bint is_bytes(int64_t kind) noexcept nogil:
    """Whether its values are stored as lengths and bytes."""
    return is_string(kind) or kind == BINARY or kind == GEOMETRY or kind == GEOGRAPHY


cdef inline bint is_timestamp(int64_t kind) noexcept nogil:
    return kind == TIMESTAMP or kind == TIMESTAMP_INSTANT


cdef inline bint has_integer_rle(int64_t kind) noexcept nogil:
    return kind not in (BOOLEAN, BYTE, FLOAT, DOUBLE, STRUCT, UNION)

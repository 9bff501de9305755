# The binary encoding of VARIANT. Integers are little-endian, and each size is 1 to 4 bytes.
#
#   metadata  = (size - 1) << 6 | is sorted << 4 | version (1), count, offset * (count + 1), names
#   value     = header << 2 | basic type, data
#   primitive = header: its type's id; data: its bytes, after a 4-byte length for string and binary
#   short     = header: a string's length; data: its bytes
#   object    = header: is large << 4 | (id size - 1) << 2 | (offset size - 1)
#               data: count (1 byte, or 4 if large), id * count, offset * (count + 1), values
#   array     = header: is large << 2 | (offset size - 1); data: as an object's, with no ids
#
# An id is a place among the metadata's names. An object's ids are in the order of their names.
from libc.stdint cimport int64_t, uint8_t


cdef enum:
    PRIMITIVE, SHORT_STRING, OBJECT, ARRAY

cdef enum:
    NULL_ID = 0
    TRUE_ID, FALSE_ID, INT8_ID, INT16_ID, INT32_ID, INT64_ID, DOUBLE_ID
    BINARY_ID = 15
    STRING_ID = 16

cdef enum:
    METADATA_VERSION = 1
    LONGEST_SHORT_STRING = 63
    LARGEST_SMALL_COUNT = 255


cdef struct Bytes:
    const uint8_t *data
    int64_t size


# The metadata's names, or an object's or array's values. `count` is -1 if it is damaged.
cdef struct Listing:
    int64_t count, id_size, offset_size
    const uint8_t *ids
    const uint8_t *offsets
    Bytes items


cdef inline int64_t load_unsigned(const uint8_t *data, int64_t size) noexcept nogil:
    cdef int64_t value = 0, i
    for i in range(size):
        value |= <int64_t>data[i] << 8 * i
    return value


cdef inline Listing _listing(
    Bytes whole, int64_t count_size, int64_t id_size, int64_t offset_size
) noexcept nogil:
    cdef Listing found = Listing(-1, id_size, offset_size, NULL, NULL, whole)
    if whole.size <= count_size:
        return found
    cdef int64_t count = load_unsigned(whole.data + 1, count_size)
    cdef int64_t start = 1 + count_size + count * id_size + (count + 1) * offset_size
    if start <= whole.size:
        found.ids = whole.data + 1 + count_size
        found.offsets = found.ids + count * id_size
        found.items.data = whole.data + start
        found.items.size = load_unsigned(found.items.data - offset_size, offset_size)
        found.count = count if found.items.size <= whole.size - start else -1
    return found


cdef inline Listing open_names(Bytes metadata) noexcept nogil:
    if metadata.size == 0 or metadata.data[0] & 15 != METADATA_VERSION:
        return Listing(-1, 0, 0, NULL, NULL, metadata)
    return _listing(metadata, (metadata.data[0] >> 6) + 1, 0, (metadata.data[0] >> 6) + 1)


cdef inline Listing open_container(Bytes value) noexcept nogil:
    """Of a value whose first byte says that it is an object or an array."""
    cdef int header = value.data[0] >> 2
    if value.data[0] & 3 == OBJECT:
        return _listing(value, 4 if header & 16 else 1, (header >> 2 & 3) + 1, (header & 3) + 1)
    return _listing(value, 4 if header & 4 else 1, 0, (header & 3) + 1)


cdef inline int64_t offset_of(const Listing *listing, int64_t item) noexcept nogil:
    return load_unsigned(listing.offsets + item * listing.offset_size, listing.offset_size)


cdef inline int64_t id_of(const Listing *listing, int64_t item) noexcept nogil:
    return load_unsigned(listing.ids + item * listing.id_size, listing.id_size)


cdef inline Bytes name_of(const Listing *names, int64_t number) noexcept nogil:
    """Its size is negative if there is no such name."""
    if number >= names.count:
        return Bytes(NULL, -1)
    cdef int64_t start = offset_of(names, number), stop = offset_of(names, number + 1)
    if not start <= stop <= names.items.size:
        return Bytes(NULL, -1)
    return Bytes(names.items.data + start, stop - start)

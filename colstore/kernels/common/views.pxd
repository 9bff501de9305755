# A byte string in 16 bytes, as in Arrow's string views but with a pointer ("German strings"):
#
#     up to 12 bytes:  u32 length | the bytes, padded with zeros
#     longer:          u32 length | the first 4 bytes | a pointer to them all
#
# So short strings are hashed and compared as two words, and most long ones differ in their prefix.
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcmp, memcpy

from colstore.kernels.common.machine cimport load32, load64, swap32, swap64


cdef enum:
    INLINE_BYTES = 12
    VIEW_BYTES = 16


cdef struct View:
    uint32_t length
    uint32_t prefix
    uint64_t rest


# Values with no nulls among them: numbers of 4 or 8 bytes, or views. The data may be a user's,
# which has no padding and need not be aligned.
cdef struct Values:
    const uint8_t *data
    int64_t count
    int64_t width


cdef inline const View *views_of(const Values *values) noexcept nogil:
    return <const View *>values.data


cdef inline uint64_t number_at(const Values *values, int64_t at) noexcept nogil:
    return load64(values.data + 8 * at) if values.width == 8 else load32(values.data + 4 * at)


cdef inline Values slice_of(const Values *values, int64_t start, int64_t count) noexcept nogil:
    return Values(values.data + start * values.width, count, values.width)


cdef inline void copy_value(uint8_t *to, const uint8_t *value, int64_t width) noexcept nogil:
    """A memcpy that the compiler can turn into one move at the common widths."""
    if width == 8:
        memcpy(to, value, 8)
    elif width == 4:
        memcpy(to, value, 4)
    elif width == VIEW_BYTES:
        memcpy(to, value, VIEW_BYTES)
    else:
        memcpy(to, value, width)


cdef inline void take_each(
    const uint8_t *values, int64_t width, const uint32_t *places, int64_t count, uint8_t *out
) noexcept nogil:
    cdef int64_t i
    for i in range(count):
        memcpy(out + i * width, values + places[i] * width, width)


cdef inline void take_values(
    const uint8_t *values, int64_t width, const uint32_t *places, int64_t count, uint8_t *out
) noexcept nogil:
    """Copy the values at some places, with a loop compiled for each usual width."""
    if width == 8:
        take_each(values, 8, places, count, out)
    elif width == 4:
        take_each(values, 4, places, count, out)
    elif width == 16:
        take_each(values, 16, places, count, out)
    elif width == 2:
        take_each(values, 2, places, count, out)
    elif width == 1:
        take_each(values, 1, places, count, out)
    else:
        take_each(values, width, places, count, out)


cdef inline const uint8_t *text_of(const View *view) noexcept nogil:
    if view.length <= INLINE_BYTES:
        return <const uint8_t *>view + 4
    return <const uint8_t *><uintptr_t>view.rest


cdef inline int64_t text_size(const Values *values) noexcept nogil:
    cdef int64_t size = 0, i
    for i in range(values.count):
        size += views_of(values)[i].length
    return size


cdef inline uint64_t low_bytes(int64_t count) noexcept nogil:
    """A mask of 0 to 8 bytes."""
    return ~(~<uint64_t>0 << 4 * count << 4 * count)


cdef inline void set_view(
    View *view, const uint8_t *text, int64_t length, int64_t readable
) noexcept nogil:
    """`readable` bytes from `text` on may be loaded."""
    cdef uint64_t rest
    view.length = length
    if readable >= INLINE_BYTES:
        rest = load64(text + 4) & low_bytes(min(max(length - 4, 0), 8))
        view.prefix = load32(text) & low_bytes(min(length, 4))
        view.rest = rest if length <= INLINE_BYTES else <uintptr_t>text
    else:
        view.prefix, view.rest = 0, 0
        if length:
            memcpy(<uint8_t *>view + 4, text, length)


cdef inline bint is_same(const View *a, const View *b) noexcept nogil:
    if load64(a) != load64(b):
        return False
    if a.rest == b.rest:
        return True
    return a.length > INLINE_BYTES and memcmp(text_of(a), text_of(b), a.length) == 0


cdef inline bint is_less(const View *a, const View *b) noexcept nogil:
    """Compares unsigned bytes."""
    cdef int order
    if a.prefix != b.prefix:
        return swap32(a.prefix) < swap32(b.prefix)
    if max(a.length, b.length) <= INLINE_BYTES:
        return swap64(a.rest) < swap64(b.rest) if a.rest != b.rest else a.length < b.length
    order = memcmp(text_of(a), text_of(b), min(a.length, b.length))
    return order < 0 if order else a.length < b.length


cdef inline int64_t shared_length(const View *a, const View *b) noexcept nogil:
    """Of the prefix that they have in common."""
    cdef const uint8_t *left = text_of(a)
    cdef const uint8_t *right = text_of(b)
    cdef int64_t most = min(a.length, b.length), shared = 0
    while shared + 8 <= most and load64(left + shared) == load64(right + shared):
        shared += 8
    while shared < most and left[shared] == right[shared]:
        shared += 1
    return shared

# What Parquet's kernels share: bit unpacking, and the two run encodings.
# Packed bits are loaded as whole words, so the bytes must be followed by buffers.PADDING.
cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from colstore.kernels.common.machine cimport load32, load64, store32, store64, unzigzag
from colstore.kernels.common.varints cimport Cursor, read_varint


cdef enum:
    PLAIN = 0
    PLAIN_DICTIONARY = 2
    RLE = 3
    BIT_PACKED = 4
    DELTA_BINARY_PACKED = 5
    DELTA_LENGTH_BYTE_ARRAY = 6
    DELTA_BYTE_ARRAY = 7
    RLE_DICTIONARY = 8
    BYTE_STREAM_SPLIT = 9
    ALP = 10

cdef enum:
    DATA_PAGE = 0
    DICTIONARY_PAGE = 2
    DATA_PAGE_V2 = 3

cdef enum:
    BATCH = 512

ctypedef uint32_t Batch[BATCH + 8]


cdef inline bint is_dictionary(int64_t encoding) noexcept nogil:
    return encoding == RLE_DICTIONARY or encoding == PLAIN_DICTIONARY


cdef inline uint64_t bits_at(const uint8_t *bits, int64_t position, int width) noexcept nogil:
    cdef const uint8_t *at = bits + (position >> 3)
    cdef int shift = position & 7
    cdef uint64_t word = load64(at) >> shift | (<uint64_t>at[8] << 1) << (63 - shift)
    return word if width == 64 else word & ((<uint64_t>1 << width) - 1)


cdef inline void unpack(
    const uint8_t *bits, int64_t first, int width, uint32_t *out, int64_t count
) noexcept nogil:
    """Unpack values of up to 32 bits. Up to 7 more are written after the `count` wanted."""
    cdef uint64_t mask = (<uint64_t>1 << width) - 1, word
    cdef int64_t i, j
    while first & 7 and count:
        out[0] = <uint32_t>bits_at(bits, first * width, width)
        out += 1
        first += 1
        count -= 1
    bits += (first >> 3) * width
    if width == 8:
        for i in range(count):
            out[i] = bits[i]
    elif width == 16:
        for i in range(count):
            out[i] = bits[2 * i] | <uint32_t>bits[2 * i + 1] << 8
    elif width < 8:
        for i in range((count + 7) >> 3):
            word = load64(bits + i * width)
            for j in range(8):
                out[8 * i + j] = word >> (j * width) & mask
    elif width < 16:
        for i in range((count + 7) >> 3):
            word = load64(bits + i * width)
            for j in range(4):
                out[8 * i + j] = word >> (j * width) & mask
            word = load64(bits + i * width + (width >> 1)) >> (4 * (width & 1))
            for j in range(4):
                out[8 * i + 4 + j] = word >> (j * width) & mask
    else:
        for i in range((count + 7) >> 3):
            for j in range(8):
                word = load64(bits + i * width + (j * width >> 3))
                out[8 * i + j] = word >> (j * width & 7) & mask


# RLE/bit-packed hybrid: runs of varint(count << 1) and one value, or of varint(groups << 1 | 1)
# and that many groups of eight packed values.
cdef struct Runs:
    Cursor cursor
    int width
    int64_t left
    uint32_t value
    const uint8_t *packed  # NULL in a run of one value
    int64_t used


cdef inline void open_runs(
    Runs *runs, const uint8_t *at, const uint8_t *end, int width
) noexcept nogil:
    runs.cursor.at, runs.cursor.end, runs.width = at, end, width
    runs.left = runs.used = 0


@cython.cdivision(True)
cdef inline bint next_run(Runs *runs) noexcept nogil:
    """Move on to a run that has values left."""
    cdef uint64_t header = 0
    cdef int64_t size, room
    while runs.left == 0:
        if not read_varint(&runs.cursor, &header) or header >> 33:
            return False
        room = runs.cursor.end - runs.cursor.at
        runs.left, runs.used = header >> 1, 0
        if header & 1:
            runs.packed = runs.cursor.at
            size = runs.left * runs.width
            runs.left *= 8
            if size > room:  # Some writers do not pad the last group.
                size, runs.left = room, room * 8 // runs.width
        else:
            runs.packed = NULL
            size = (runs.width + 7) >> 3
            if size > room:
                return False
            runs.value = load32(runs.cursor.at) & ((<uint64_t>1 << (8 * size)) - 1)
        runs.cursor.at += size
    return True


cdef inline bint read_runs(Runs *runs, uint32_t *out, int64_t count) noexcept nogil:
    """Read `count` values, with room for 7 more; or pass over them if `out` is NULL."""
    cdef int64_t some, i
    cdef uint32_t value
    while count:
        if not next_run(runs):
            return False
        some = min(count, runs.left)
        if out != NULL:
            if runs.packed != NULL:
                unpack(runs.packed, runs.used, runs.width, out, some)
            else:
                value = runs.value
                for i in range(some):
                    out[i] = value
            out += some
        runs.left -= some
        runs.used += some
        count -= some
    return True


cdef inline uint32_t highest(const uint32_t *values, int64_t count) noexcept nogil:
    # Four quarters at once, so that no step waits for the one before.
    cdef uint32_t a = 0, b = 0, c = 0, d = 0
    cdef int64_t quarter = count >> 2, i
    for i in range(quarter):
        a = max(a, values[i])
        b = max(b, values[quarter + i])
        c = max(c, values[2 * quarter + i])
        d = max(d, values[3 * quarter + i])
    for i in range(4 * quarter, count):
        a = max(a, values[i])
    return max(max(a, b), max(c, d))


cdef inline uint64_t add_deltas(
    const uint8_t *bits, int64_t first, int width, uint64_t step, uint64_t value,
    uint8_t *out, int size, int64_t count,
) noexcept nogil:
    """Add `count` packed deltas to `value`, storing each sum unless `out` is NULL."""
    cdef Batch batch
    cdef int64_t i, some
    if out == NULL and width == 0:
        return value + step * count
    if width > 32:
        for i in range(count):
            value += step + bits_at(bits, (first + i) * width, width)
            if out != NULL and size == 8:
                store64(out + 8 * i, value)
            elif out != NULL:
                store32(out + 4 * i, <uint32_t>value)
        return value
    while count:
        some = min(count, <int64_t>BATCH)
        unpack(bits, first, width, batch, some)
        if out == NULL:
            value += step * some
            for i in range(some):
                value += batch[i]
        elif size == 8:
            for i in range(some):
                value += step + batch[i]
                store64(out + 8 * i, value)
            out += 8 * some
        else:
            for i in range(some):
                value += step + batch[i]
                store32(out + 4 * i, <uint32_t>value)
            out += 4 * some
        first += some
        count -= some
    return value


# DELTA_BINARY_PACKED: block size, miniblocks per block, count and first value; then blocks of
# least delta, a width per miniblock, and the packed miniblocks that hold any value.
@cython.cdivision(True)
cdef inline bint read_deltas(
    Cursor *cursor, int64_t skip, int64_t take, uint8_t *out, int size
) noexcept nogil:
    """Store values `skip` to `skip + take` in `size` bytes each, and pass the whole stream."""
    cdef uint64_t block = 0, miniblocks = 0, total = 0, value = 0, step = 0, miniblock
    cdef int64_t done = 1, each, count, passed, wanted
    cdef const uint8_t *widths
    cdef int width
    if not (
        read_varint(cursor, &block) and read_varint(cursor, &miniblocks)
        and read_varint(cursor, &total) and read_varint(cursor, &value)
    ):
        return False
    if (block | total) >> 31 or not 0 < miniblocks <= block or <int64_t>total < skip + take:
        return False
    each = block // miniblocks
    if each & 7:
        return False
    value = unzigzag(value)
    if skip == 0 and take:
        if size == 8:
            store64(out, value)
        else:
            store32(out, <uint32_t>value)
    while done < <int64_t>total:
        if not read_varint(cursor, &step) or <int64_t>miniblocks > cursor.end - cursor.at:
            return False
        step = unzigzag(step)
        widths = cursor.at
        cursor.at += miniblocks
        for miniblock in range(miniblocks):
            count = min(each, <int64_t>total - done)
            if count == 0:
                break
            width = widths[miniblock]
            if width > 64 or (count * width + 7) >> 3 > cursor.end - cursor.at:
                return False
            passed = min(max(skip - done, 0), count)
            wanted = min(skip + take - done, count) - passed
            if passed:
                value = add_deltas(cursor.at, 0, width, step, value, NULL, size, passed)
            if wanted > 0:
                value = add_deltas(
                    cursor.at, passed, width, step, value,
                    out + (done + passed - skip) * size, size, wanted,
                )
            cursor.at += min(each * width >> 3, <int64_t>(cursor.end - cursor.at))
            done += count
    return True


cdef inline int64_t count_deltas(Cursor cursor) noexcept nogil:
    """How many values a DELTA_BINARY_PACKED stream claims, or 0 if it is damaged."""
    cdef uint64_t number = 0
    for _ in range(3):
        if not read_varint(&cursor, &number):
            return 0
    return 0 if number >> 31 else number

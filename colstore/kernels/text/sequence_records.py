"""A SequenceFile's records, and the Text and BytesWritable values in them.

    record := length of key and value (4 bytes), key length (4 bytes), key, value
    sync   := -1 (4 bytes), the header's 16 bytes
    Text   := length (vint), bytes              BytesWritable := length (4 bytes), bytes
    vint   := 0 to 127 | -113 to -116, then 1 to 4 bytes

Integers are big-endian.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import bit_width, load32, store32, swap32
from cython.cimports.colstore.kernels.text.characters import LINE_FEED
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t
from cython.cimports.libc.string import memcmp, memcpy


def gather_values(
    data: cython.const[uint8_t][::1],
    sync: cython.const[uint8_t][::1],
    out: uint8_t[::1],
    edges: int32_t[::1],
) -> tuple:
    """Copy the values of the whole records in `data` end to end, into an `out` as long as `data`.

    `sync` has all 20 bytes. `edges` gets 0 and each value's end, and so needs one more than an
    eighth of `data`'s length. Returns the records, the bytes used, and how many bytes the next
    record needs, which is -1 if it is damaged.
    """
    base = cython.address(data[0])
    size: int64_t = data.shape[0]
    count: int64_t = 0
    filled: int64_t = 0
    at: int64_t = 0
    needed: int64_t = 8
    length: int64_t
    key_length: int64_t
    with cython.nogil:
        edges[0] = 0
        while size - at >= 8:
            length = cython.cast(int32_t, swap32(load32(base + at)))
            key_length = swap32(load32(base + at + 4))
            needed = 20 if length == -1 else 8 + length if key_length <= length else -1
            if needed < 0 or needed > size - at:
                break
            if length >= 0:
                memcpy(cython.address(out[filled]), base + at + 8 + key_length, length - key_length)
                filled += length - key_length
                count += 1
                edges[count] = filled
            elif memcmp(base + at, cython.address(sync[0]), 20) != 0:
                needed = -1
                break
            at += needed
            needed = 8
    return count, at, needed


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _read_length(
    data: cython.p_const_uchar, at: cython.pointer[int64_t], size: int64_t, is_vint: cython.bint
) -> int64_t:
    """The vint or 4-byte length at `at`, which moves past it; or -1."""
    if at[0] >= size:
        return -1
    width: int64_t = 4
    if is_vint:
        first: int64_t = data[at[0]]
        at[0] += 1
        if first < 128:
            return first
        width = 144 - first
    if not 1 <= width <= min(4, size - at[0]):
        return -1
    length: int64_t = 0
    i: int64_t
    for i in range(width):
        length = length << 8 | data[at[0] + i]
    at[0] += width
    return length


def add_lengths(data: cython.const[uint8_t][::1], count: int64_t) -> int:
    """The sum of `count` vints, or -1 if `data` is not exactly that many."""
    total: int64_t = 0
    at: int64_t = 0
    length: int64_t = 0
    with cython.nogil:
        while count > 0 and length >= 0:
            length = _read_length(cython.address(data[0]), cython.address(at), data.shape[0], True)
            total += length
            count -= 1
    return total if length >= 0 and at == data.shape[0] else -1


def unpack_values(
    data: cython.const[uint8_t][::1], is_text: cython.bint, out: uint8_t[::1], offsets: int32_t[::1]
) -> bool:
    """Copy the content of `len(offsets) - 1` values to `out`, each followed by a line feed.

    `out` needs as many bytes as `data`. Returns whether `data` is exactly that many values.
    """
    base = cython.address(data[0])
    size: int64_t = data.shape[0]
    count: int64_t = offsets.shape[0] - 1
    done: int64_t = 0
    filled: int64_t = 0
    at: int64_t = 0
    length: int64_t
    with cython.nogil:
        offsets[0] = 0
        while done < count:
            length = _read_length(base, cython.address(at), size, is_text)
            if length < 0 or length > size - at:
                break
            memcpy(cython.address(out[filled]), base + at, length)
            out[filled + length] = LINE_FEED
            filled += length + 1
            at += length
            done += 1
            offsets[done] = filled
    return done == count and at == size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put_vint(out: cython.p_uchar, value: int64_t) -> cython.p_uchar:
    if value < 128:
        out[0] = value
        return out + 1
    width: cython.int = (bit_width(value) + 7) >> 3
    out[0] = 144 - width
    store32(out + 1, swap32(value << (32 - 8 * width)))
    return out + 1 + width


def pack_texts(
    data: cython.const[uint8_t][::1],
    bounds: cython.const[int32_t][::1],
    out: uint8_t[::1],
    offsets: int32_t[::1],
) -> None:
    """Serialise each value as a Text. `out` needs 5 bytes more for each."""
    first = cython.address(out[0])
    end = first
    length: int64_t
    i: int64_t
    with cython.nogil:
        offsets[0] = 0
        for i in range(bounds.shape[0] - 1):
            length = bounds[i + 1] - bounds[i]
            end = _put_vint(end, length)
            memcpy(end, cython.address(data[bounds[i]]), length)
            end += length
            offsets[i + 1] = end - first


def pack_lengths(bounds: cython.const[int32_t][::1], out: uint8_t[::1]) -> int:
    """Write each value's length as a vint, in up to 5 bytes. Returns the bytes filled."""
    first = cython.address(out[0])
    end = first
    i: int64_t
    with cython.nogil:
        for i in range(bounds.shape[0] - 1):
            end = _put_vint(end, bounds[i + 1] - bounds[i])
    return end - first


def pack_records(
    data: cython.const[uint8_t][::1],
    bounds: cython.const[int32_t][::1],
    sync: cython.const[uint8_t][::1],
    interval: int64_t,
    out: uint8_t[::1],
) -> int:
    """Make each value a record with an empty BytesWritable key. Returns the bytes filled.

    The 20 bytes of `sync` go first, and again after every `interval` bytes or so. `out` needs 32
    bytes more for each value.
    """
    first = cython.address(out[0])
    filled: int64_t = 0
    next_sync: int64_t = 0
    length: int64_t
    i: int64_t
    with cython.nogil:
        for i in range(bounds.shape[0] - 1):
            if filled >= next_sync:
                memcpy(first + filled, cython.address(sync[0]), 20)
                filled += 20
                next_sync = filled + interval
            length = bounds[i + 1] - bounds[i]
            store32(first + filled, swap32(length + 4))
            store32(first + filled + 4, swap32(4))
            store32(first + filled + 8, 0)
            memcpy(first + filled + 12, cython.address(data[bounds[i]]), length)
            filled += 12 + length
    return filled

"""LZO1X: a greedy compressor, and a decompressor that keeps within its output.

Only matches of four bytes or more are written. ORC's C++ reader, and so pyarrow, misreads the
instructions for shorter ones, which stronger compressors use.

    literals = count - 3 (under 16), bytes; or 1 to 3 bytes, counted in the match before them
    match    = LLLDDDSS DDDDDDDD                   up to 8 bytes, from up to 2 KiB back
             | 001LLLLL DDDDDDSS DDDDDDDD          from up to 16 KiB back
             | 0001DLLL DDDDDDSS DDDDDDDD          from up to 48 KiB back
             | 0000DDSS DDDDDDDD                   straight after literals: 2 or 3 bytes
"""

import cython
from cython.cimports.colstore.kernels.common.codec import CODEC_FAILED
from cython.cimports.colstore.kernels.common.machine import Source, Target, load32
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t, uintptr_t
from cython.cimports.libc.string import memcpy, memset


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _counted(marker: int64_t, count: int64_t, most: int64_t, out: Target) -> Target:
    """A count over `most` is written as 0, then a zero byte for each 255, then the rest."""
    out[0] = cython.cast(uint8_t, marker | count if count <= most else marker)
    if count <= most:
        return out + 1
    zeros: int64_t = (count - most - 1) // 255
    memset(out + 1, 0, zeros)
    out[1 + zeros] = cython.cast(uint8_t, count - most - 255 * zeros)
    return out + zeros + 2


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _literals(data: Source, count: int64_t, is_first: cython.bint, out: Target) -> Target:
    if count > 3:
        out = _counted(0, count - 3, 15, out)
    elif not is_first:
        (out - 2)[0] |= count
    elif count:
        out[0] = cython.cast(uint8_t, 17 + count)
        out += 1
    memcpy(out, data, count)
    return out + count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _match(length: int64_t, distance: int64_t, out: Target) -> Target:
    if length <= 8 and distance <= 2048:
        out[0] = cython.cast(uint8_t, (length - 1) << 5 | ((distance - 1) & 7) << 2)
        out[1] = cython.cast(uint8_t, (distance - 1) >> 3)
        return out + 2
    if distance <= 16384:
        distance -= 1
        out = _counted(32, length - 2, 31, out)
    else:
        distance -= 16384
        out = _counted(16 | (distance >> 11 & 8), length - 2, 7, out)
    out[0] = cython.cast(uint8_t, distance << 2)
    out[1] = cython.cast(uint8_t, distance >> 6)
    return out + 2


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compress(
    state: cython.p_void, source: Source, size: int64_t, start: Target, room: int64_t
) -> int64_t:
    if room < size + size // 8 + 16:
        return CODEC_FAILED
    end: Target = start
    last_seen = cython.declare(uint32_t[8192])
    done: int64_t = 0
    at: int64_t = 4
    slot: uint32_t
    distance: int64_t
    length: int64_t
    memset(last_seen, 0, cython.sizeof(last_seen))
    while at + 4 <= size:
        slot = load32(source + at) * cython.cast(uint32_t, 0x1E35A7BD) >> 19
        distance = cython.cast(uint32_t, at - last_seen[slot])
        last_seen[slot] = cython.cast(uint32_t, at)
        if not 0 < distance < 49152 or load32(source + at - distance) != load32(source + at):
            at += 1 + ((at - done) >> 6)  # Hurry through what does not compress.
            continue
        length = 4
        while at + length < size and source[at + length] == source[at + length - distance]:
            length += 1
        end = _match(length, distance, _literals(source + done, at - done, done == 0, end))
        at += length
        done = at
    end = _literals(source + done, size - done, done == 0, end)
    end[0], end[1], end[2] = 17, 0, 0
    return end + 3 - start


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _count(data: Source, size: int64_t, at: cython.pointer[int64_t], most: int64_t) -> int64_t:
    """Undo `_counted` for the instruction before `at`, which passes `size` if it is cut short."""
    count: int64_t = data[at[0] - 1] & most
    if count:
        return count
    while at[0] < size and not data[at[0]]:
        count += 255
        at[0] += 1
    at[0] += 1
    return count + most + (data[at[0] - 1] if at[0] <= size else 0)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _decompress(
    state: cython.p_void, data: Source, size: int64_t, out: Target, room: int64_t
) -> int64_t:
    at: int64_t = size > 0 and data[0] > 17
    literals: int64_t = data[0] - 17 if at else 0
    filled: int64_t = 0
    code: int64_t
    length: int64_t
    distance: int64_t
    i: int64_t
    # Every run of literals is followed by an instruction of two bytes or more.
    while at + literals + 2 <= size and literals <= room - filled:
        memcpy(out + filled, data + at, literals)
        filled += literals
        code = data[at + literals]
        at += literals + 1
        if code < 16 and not literals:
            literals = 3 + _count(data, size, cython.address(at), 15)
            continue
        if code < 16:
            length = 2 if literals < 4 else 3
            distance = (data[at] << 2 | code >> 2) + (1 if literals < 4 else 2049)
        elif code >= 64:
            length, distance = (code >> 5) + 1, (data[at] << 3 | code >> 2 & 7) + 1
        else:
            length = 2 + _count(data, size, cython.address(at), 31 if code >= 32 else 7)
            if at + 2 > size:
                return CODEC_FAILED
            distance = data[at + 1] << 6 | data[at] >> 2
            if code & 0x28 == 0 and not distance:
                return filled if at + 2 == size else CODEC_FAILED
            distance += 1 if code >= 32 else 16384 + ((code & 8) << 11)
            at += 1
        literals = data[at - 1] & 3
        at += 1
        if distance > filled or length > room - filled:
            return CODEC_FAILED
        if distance >= length:
            memcpy(out + filled, out + filled - distance, length)
        else:
            for i in range(filled, filled + length):
                out[i] = out[i - distance]
        filled += length
    return CODEC_FAILED


COMPRESS = cython.cast(uintptr_t, cython.cast(cython.p_void, _compress))
DECOMPRESS = cython.cast(uintptr_t, cython.cast(cython.p_void, _decompress))

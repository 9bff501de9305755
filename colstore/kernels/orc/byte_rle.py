"""ORC's byte RLE, which also holds booleans, eight to a byte and the first highest.

run = count - 3 (0 to 127), the byte to repeat
    | -count (-1 to -128), that many bytes
"""

import cython
from cython.cimports.colstore.kernels.common.machine import Source, Target, store64
from cython.cimports.colstore.kernels.orc.format import SHORTEST_REPEAT
from cython.cimports.colstore.kernels.orc.in_stream import refill
from cython.cimports.colstore.kernels.orc.reading import Stream
from cython.cimports.libc.stdint import int64_t, uint8_t, uint64_t
from cython.cimports.libc.string import memcpy, memset

LONGEST_REPEAT = cython.declare(cython.const[int64_t], 130)
MOST_LITERALS = cython.declare(cython.const[int64_t], 128)
LOW_BITS = cython.declare(cython.const[uint64_t], 0x0101010101010101)


def encode_bytes(values: Source, size: int64_t, out: Target) -> Target:
    """`out` needs two bytes a value. Returns where the runs end."""
    at: int64_t = 0
    count: int64_t
    while at < size:
        count = 1
        while at + count < size and count < LONGEST_REPEAT and values[at + count] == values[at]:
            count += 1
        if count >= SHORTEST_REPEAT:
            out[0] = cython.cast(uint8_t, count - SHORTEST_REPEAT)
            out[1] = values[at]
            out += 2
        else:
            while at + count < size and count < MOST_LITERALS:
                if at + count + 2 < size and not (
                    (values[at + count] ^ values[at + count + 1])
                    | (values[at + count] ^ values[at + count + 2])
                ):
                    break
                count += 1
            out[0] = cython.cast(uint8_t, 256 - count)
            memcpy(out + 1, values + at, count)
            out += 1 + count
        at += count
    return out


def read_byte_runs(stream: Stream, out: Target, count: int64_t) -> cython.int:
    while count:
        run: Source = stream.at
        if run == stream.end:
            refill(stream)
            continue
        repeats: cython.bint = run[0] < 0x80
        held: int64_t = run[0] + SHORTEST_REPEAT if repeats else 256 - run[0]
        length: int64_t = 2 if repeats else 1 + held
        if length > stream.end - run:
            refill(stream)
            continue
        taken: int64_t = min(max(held - stream.skip, 0), count)
        if repeats:
            memset(out, run[1], taken)
        elif taken:
            memcpy(out, run + 1 + stream.skip, taken)
        out += taken
        count -= taken
        stream.skip += taken
        if stream.skip >= held:
            stream.skip -= held
            stream.at += length
    return 0


def read_booleans(stream: Stream, out: Target, count: int64_t) -> cython.int:
    """A byte of 0 or 1 for each. `out` is padded."""
    while count and stream.bit:
        if not stream.has_last_byte:
            read_byte_runs(stream, cython.address(stream.last_byte), 1)
        out[0] = stream.last_byte >> (7 - stream.bit) & 1
        stream.bit, stream.has_last_byte = (stream.bit + 1) & 7, True
        out += 1
        count -= 1
    size: int64_t = (count + 7) >> 3
    i: int64_t
    if size:
        read_byte_runs(stream, out, size)
        stream.bit, stream.last_byte, stream.has_last_byte = count & 7, out[size - 1], True
    # A byte times this has its bit 7 - i at the top of byte i.
    spread_bits: uint64_t = 0x8040201008040201
    # From the back, so that no byte is overwritten before it is unpacked.
    for i in range(size - 1, -1, -1):
        store64(out + 8 * i, out[i] * spread_bits >> 7 & LOW_BITS)
    return 0

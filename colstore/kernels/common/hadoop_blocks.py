"""Hadoop's BlockCompressorStream framing, with big-endian lengths.

stream = block*
block  = raw length (4 bytes), chunk*      chunks follow until the raw length is reached
chunk  = stored length (4 bytes), one call's output of the codec
"""

import cython
from cython.cimports.colstore.kernels.common.codec import codec_at, decompress
from cython.cimports.colstore.kernels.common.machine import load32, swap32
from cython.cimports.libc.stdint import INT32_MAX, int64_t, uint8_t, uintptr_t

LARGEST_CHUNK = 64 << 20
BAD_LENGTH, BAD_CHUNK = -1, -2


def read_blocks(
    codec: uintptr_t, data: cython.const[uint8_t][::1], out: uint8_t[::1], owed: int64_t
) -> tuple[int, int, int]:
    """Decompress the whole chunks that `data` starts with, while they are sure to fit `out`.

    `owed` is what the open block has yet to give. Returns the bytes used, the bytes filled, and
    what is then owed, which is BAD_LENGTH or BAD_CHUNK for a fault.
    """
    largest: int64_t = LARGEST_CHUNK
    bad_length: int64_t = BAD_LENGTH
    bad_chunk: int64_t = BAD_CHUNK
    used: int64_t = 0
    filled: int64_t = 0
    with cython.nogil:
        while owed >= 0 and used + 4 <= data.shape[0]:
            length: int64_t = swap32(load32(cython.address(data[used])))
            room: int64_t = min(owed, largest)
            if not owed:
                owed = length if length <= INT32_MAX else bad_length
                used += 4
            elif not 0 < length <= largest:
                owed = bad_length
            elif used + 4 + length > data.shape[0] or room > out.shape[0] - filled:
                break
            else:
                given: int64_t = decompress(
                    codec_at(codec),
                    cython.address(data[used + 4]), length, cython.address(out[filled]), room,
                )  # fmt: skip
                owed = owed - given if given >= 0 else bad_chunk
                used, filled = used + 4 + length, filled + max(given, 0)
    return used, filled, owed

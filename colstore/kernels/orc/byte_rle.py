"""ORC's byte RLE, which also holds booleans, eight to a byte.

run = count - 3 (0 to 127), the byte to repeat
    | -count (-1 to -128), that many bytes
"""

import cython
from cython.cimports.colstore.kernels.orc.checks import check_edges, require
from cython.cimports.libc.stdint import int64_t, uint8_t
from cython.cimports.libc.string import memcpy, memset

Output = cython.typedef(cython.pointer[uint8_t])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _byte_group(
    values: cython.pointer[cython.const[uint8_t]], size: int64_t, out: Output
) -> Output:
    at: int64_t = 0
    count: int64_t
    while at < size:
        count = 1
        while at + count < size and count < 130 and values[at + count] == values[at]:
            count += 1
        if count >= 3:
            out[0] = cython.cast(uint8_t, count - 3)
            out[1] = values[at]
            out += 2
        else:
            while at + count < size and count < 128:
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


def encode_bytes(
    values: cython.const[uint8_t][::1],
    edges: cython.const[int64_t][::1],
    out: uint8_t[::1],
    starts: int64_t[::1],
) -> None:
    """Groups and `starts` are as in `orc_encode`. `out` needs two bytes a value."""
    check_edges(edges, values.shape[0])
    require(starts.shape[0] >= edges.shape[0] and out.shape[0] >= 2 * values.shape[0])
    source = cython.address(values[0])
    target: Output = cython.address(out[0])
    end: Output = target
    i: int64_t
    with cython.nogil:
        starts[0] = 0
        for i in range(edges.shape[0] - 1):
            end = _byte_group(source + edges[i], edges[i + 1] - edges[i], end)
            starts[i + 1] = end - target


def decode_bytes(data: cython.const[uint8_t][::1], skip: int64_t, out: uint8_t[::1]) -> tuple:
    """Returns (bytes used, values to skip, values written), as `orc_decode` does."""
    size: int64_t = data.shape[0]
    wanted: int64_t = out.shape[0]
    source = cython.address(data[0])
    target = cython.address(out[0])
    at: int64_t = 0
    filled: int64_t = 0
    repeats: cython.bint
    count: int64_t
    end: int64_t
    taken: int64_t
    with cython.nogil:
        while filled < wanted and at < size:
            repeats = source[at] < 0x80
            count = source[at] + 3 if repeats else 256 - source[at]
            end = at + 1 + (1 if repeats else count)
            if end > size:
                break
            taken = min(count - skip, wanted - filled)
            if taken > 0:
                if repeats:
                    memset(target + filled, source[at + 1], taken)
                else:
                    memcpy(target + filled, source + at + 1 + skip, taken)
                filled += taken
                skip += taken
            if skip >= count:
                skip -= count
                at = end
    return at, skip, filled

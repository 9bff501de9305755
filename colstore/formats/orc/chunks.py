"""How a stream is stored: in compression chunks, each with a checksum.

    chunk     = header (3 bytes, little-endian: length << 1 | is_original), body
    checksums = for each chunk, its stored length and its CRC-32 (4 bytes each, little-endian)

An uncompressed file has no chunks; its checksums cover blocks of 64 KiB.
"""

import struct
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from colstore.arrow.buffers import Bytes
from colstore.codecs import Compression, crc32
from colstore.threads import Workers

PLAIN_BLOCK = 64 << 10
HEADER = 3
CHECKSUM = struct.Struct("<II")
# A chunk ends with the first row group that takes it to this size. Smaller chunks compress worse,
# and larger ones make a lookup read more.
_LEAST_CHUNK = 64 << 10


class Framing(NamedTuple):
    """A file's codec, if it has one, and the most that a chunk expands to."""

    compression: Compression | None
    block_size: int


class Framed(NamedTuple):
    """A stream as it is written."""

    parts: list[bytes]
    length: int
    checksums: bytes
    positions: list[list[int]]
    """Where each row group starts."""


def _cuts(size: int, starts: Sequence[int], block_size: int) -> list[int]:
    """Where chunks start and end: with row groups, unless one is longer than a block."""
    cuts, previous = [0], 0
    for start in [*starts, size]:
        if start - cuts[-1] > block_size and previous > cuts[-1]:
            cuts.append(previous)
        first, length = cuts[-1], start - cuts[-1]
        if length >= min(_LEAST_CHUNK, block_size) or (length and start == size):
            count = -(-length // block_size)
            cuts += [first + length * number // count for number in range(1, count + 1)]
        previous = start
    return cuts


def frame(data: Bytes, starts: Sequence[int], framing: Framing, workers: Workers) -> Framed:
    """Store `data`, in which a row group begins at each of `starts`."""
    view, compression = memoryview(data), framing.compression

    def store(span: tuple[int, int]) -> bytes:
        raw = view[span[0] : span[1]]
        if compression is None:
            return bytes(raw)
        body = compression.compress(raw)
        is_original = len(body) >= len(raw)
        body = raw if is_original else body
        return b"".join([(len(body) << 1 | is_original).to_bytes(HEADER, "little"), body])

    if compression is None:
        cuts = [*range(0, len(view), PLAIN_BLOCK), len(view)]
    else:
        cuts = _cuts(len(view), starts, framing.block_size)
    chunks = workers.map(store, pairwise(cuts))
    offsets = [0, *accumulate(map(len, chunks))]
    if compression is None:
        positions = [[start] for start in starts]
    else:
        found = [bisect_right(cuts, start, 1, max(len(chunks), 1)) - 1 for start in starts]
        positions = [[offsets[n], start - cuts[n]] for n, start in zip(found, starts, strict=True)]
    checksums = b"".join([CHECKSUM.pack(len(chunk), crc32(chunk)) for chunk in chunks])
    return Framed(chunks, offsets[-1], checksums, positions)

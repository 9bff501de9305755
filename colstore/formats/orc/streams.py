"""Reads a stored stream: fetches its chunks, checks them and expands them."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeGuard

import numpy as np

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.buffers import Bytes, Vector
from colstore.codecs import Compression, crc32
from colstore.codecs.builtin import ZSTD
from colstore.errors import CorruptFileError
from colstore.formats.orc.chunks import CHECKSUM, HEADER, PLAIN_BLOCK, Framing
from colstore.io import Source
from colstore.kernels.orc import chunks

# Decompressed bytes are decoded while they are still in the cache.
_WINDOW = 512 << 10
_LOCAL_READ, _REMOTE_READ = 1 << 20, 16 << 20
_PREFETCH_BYTES = 256 << 20
# Two bytes of protobuf can become a message of 64.
_PARSED_GROWTH = 32
_NOTHING = buffers.empty(0)


class Extent(NamedTuple):
    """Where a stream is stored."""

    name: str
    offset: int
    length: int
    checksums: bytes | None = None


class InStream:
    """Reads a stream from any position. It fetches and checks only the chunks that it needs."""

    def __init__(self, source: Source, extent: Extent, framing: Framing) -> None:
        self.extent, self.framing = extent, framing
        self._source = source
        self._next = 0  # The stored offset of the next chunk.
        self._horizon = extent.length  # Chunks that start before this are likely to be needed.
        self._drop = 0
        self._held: Vector = _NOTHING
        self._fetched, self._fetched_at = memoryview(b""), 0
        self._checksums = None if extent.checksums is None else self._list_checksums()

    def damaged(self, how: str) -> CorruptFileError:
        return CorruptFileError(f"{self.extent.name} {how}; the file is damaged")

    @property
    def most_bytes(self) -> int:
        """What the stream could expand to, at most."""
        if self.framing.compression is None:
            return self.extent.length
        return self.extent.length // (HEADER + 1) * self.framing.block_size

    def seek(self, position: Sequence[int], horizon: int | None) -> None:
        """Go to a row index position. The wanted bytes end in or near the chunk at `horizon`."""
        if self.framing.compression is None:
            self._drop = position[0] % PLAIN_BLOCK
            self._next = position[0] - self._drop
        else:
            self._next, self._drop = position[:2]
        self._horizon = self.extent.length if horizon is None else min(horizon, self.extent.length)
        self._held = _NOTHING

    def decode(self, step: Callable[[Vector], tuple[int, bool]]) -> None:
        """Offer `step` more and more bytes. It says how many it used, and whether it is done."""
        data, is_scratch = self._held, False
        while True:
            if len(data):
                used, done = step(data)
                data = data[used:]
                if done:
                    break
            data, is_scratch = self._refill(data, _WINDOW), True
        self._held = _copy(data) if is_scratch else data

    def read_into(self, out: Vector) -> None:
        """Fill `out`. Whole chunks are decompressed straight into it."""
        filled, room = 0, out.data
        while filled < len(out):
            if not len(self._held):
                if not self._drop and len(out) - filled >= self.framing.block_size:
                    filled += self._expand(room[filled:])
                    continue
                self._held = _copy(self._refill(_NOTHING, 0))
            taken = self._held[: len(out) - filled]
            out[filled : filled + len(taken)] = taken
            filled += len(taken)
            self._held = self._held[len(taken) :]

    def read_all(self) -> bytes:
        """The whole of a stream of metadata."""
        parts, size = [], 0
        most = min(limits.FOOTER_BYTES, limits.usable_memory() // _PARSED_GROWTH)
        while self._next < self.extent.length:
            parts.append(self._refill(_NOTHING, _WINDOW).tobytes())
            size += len(parts[-1])
            limits.check(f"the size of {self.extent.name}", size, most)
        return b"".join(parts)

    def check(self) -> None:
        """Check and decompress every chunk."""
        while self._next < self.extent.length:
            self._refill(_NOTHING, 0)

    def wanted_range(self) -> tuple[int, int]:
        """The file's (offset, length) from here to the horizon, and the chunks that may follow."""
        stop = min(self._horizon + 2 * (self.framing.block_size + HEADER), self.extent.length)
        start = min(self._next, stop)
        return self.extent.offset + start, stop - start

    def supply(self, offset: int, stored: Vector) -> "InStream":
        """Take bytes that were already fetched, from `offset` in the file."""
        self._fetched, self._fetched_at = stored.data, offset - self.extent.offset
        return self

    def _list_checksums(self) -> dict[int, tuple[int, int]]:
        table = self.extent.checksums or b""
        entries = [] if len(table) % CHECKSUM.size else list(CHECKSUM.iter_unpack(table))
        starts = [0, *accumulate(length for length, _ in entries)]
        if starts.pop() != self.extent.length:
            raise self.damaged("has checksums that do not cover it")
        return dict(zip(starts, entries, strict=True))

    def _refill(self, left: Vector, wanted: int) -> Vector:
        """`left` and at least one more chunk, in scratch memory."""
        filled = len(left)
        window = buffers.scratch("orc window", filled + wanted + self.framing.block_size)
        window[:filled] = left
        room = window.data
        filled += self._expand(room[filled:])
        while filled < wanted and self._next < self._horizon:
            filled += self._expand(room[filled:])
        dropped = min(self._drop, filled)
        self._drop -= dropped
        return window[dropped:filled]

    def _expand(self, out: memoryview) -> int:
        """Put one chunk or more at the start of `out`, which has room for a block at least."""
        compression, at = self.framing.compression, self._next - self._fetched_at
        most = len(out) // self.framing.block_size
        # zstd takes joined frames, and each call that is saved is a wait for the GIL saved.
        if most > 1 and at >= 0 and self._checksums is None and _takes_joined_frames(compression):
            stored = self._fetched[at:][: min(max(self._horizon - self._next, 0), _LOCAL_READ)]
            joined = buffers.scratch("orc frames", len(stored))
            used, size = chunks.join_chunks(stored, most, joined)
            if size:
                self._next += used
                return compression.decompress_into(joined[:size], out)
        return self.framing.expand(self._next_chunk(), out)

    def _next_chunk(self) -> Bytes:
        start, checksum = self._next, None
        is_compressed = self.framing.compression is not None
        if start >= self.extent.length:
            raise self.damaged("ends before its values do")
        if self._checksums is not None:
            size, checksum = self._checksums.get(start, (0, 0))
        elif is_compressed:
            size = HEADER + (int.from_bytes(self._stored(start, HEADER), "little") >> 1)
        else:
            size = min(PLAIN_BLOCK, self.extent.length - start)
        if size < (HEADER if is_compressed else 1):
            raise self.damaged(f"has no chunk at byte {start:,}")
        chunk = self._stored(start, size)
        if checksum is not None and crc32(chunk) != checksum:
            raise self.damaged(f"fails its checksum at byte {self.extent.offset + start:,}")
        self._next += size
        return chunk

    def _stored(self, start: int, size: int) -> bytes | memoryview:
        """Bytes of the stream as stored. None is fetched twice in a row."""
        at, stop = start - self._fetched_at, start + size
        have = self._fetched[at : at + size] if at >= 0 else self._fetched[:0]
        if len(have) == size:
            return have
        if stop > self.extent.length:
            raise self.damaged("ends inside a chunk")
        start += len(have)
        ahead = min(
            self._horizon, start + (_REMOTE_READ if self._source.is_remote else _LOCAL_READ)
        )
        offset = self.extent.offset + start
        self.supply(offset, self._source.read(offset, max(stop, ahead) - start))
        rest = self._fetched[: stop - start]
        return b"".join([have, rest]) if len(have) else rest


def _takes_joined_frames(compression: Compression | None) -> TypeGuard[Compression]:
    """A plug-in that replaces zstd has promised no such thing."""
    return compression is not None and compression.codec is ZSTD


def _copy(data: Vector) -> Vector:
    if not len(data):
        return _NOTHING
    out = buffers.empty(len(data))
    np.copyto(out, data)
    return out


def prefetch(source: Source, streams: Sequence[InStream]) -> None:
    """Fetch what the streams will need in one batch, unless that is too much to hold."""
    ranges = [stream.wanted_range() for stream in streams]
    if sum(length for _, length in ranges) <= _PREFETCH_BYTES:
        for stream, (offset, _), stored in zip(streams, ranges, source.fetch(ranges), strict=True):
            stream.supply(offset, stored)

"""RECORD compression, where each value is a codec stream: one call of the codec for each."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from colstore.arrow import buffers
from colstore.arrow.buffers import Bytes, Vector
from colstore.codecs import Compression
from colstore.codecs.hadoop import (
    BLOCK_HEADER,
    LARGEST_CHUNK,
    STANDARD_STREAMS,
    decompress_stream,
    stream_maker,
)
from colstore.formats.text.primitives import Cells, room

_GROUP_BYTES = 64 << 10
_WINDOW_BITS = {"zlib": zlib.MAX_WBITS, "gzip": 16 + zlib.MAX_WBITS}


def compress_each(values: Cells, compression: Compression) -> Cells:
    """Each value as a stream."""
    raw = _slices(values.data, values.offsets[:-1], values.offsets[1:])
    streams = list(map(stream_maker(compression), raw))
    ends = np.cumsum([0, *map(len, streams)])
    cells = room(values.size, int(ends[-1]))
    cells.data[:], cells.offsets[:] = buffers.view(b"".join(streams)), ends
    return cells


def decompress_each(data: Vector, edges: Vector, compression: Compression) -> Iterator[Bytes]:
    """The content of the streams between `edges`, end to end, in parts of bounded size."""
    # Groups of a bounded size bound what each expands to.
    firsts = np.flatnonzero(np.diff(edges[:-1] // _GROUP_BYTES, prepend=-1))
    for first, last in pairwise([*firsts.tolist(), len(edges) - 1]):
        group = data[edges[first] : edges[last]]
        raw = None
        if len(group) <= 2 * _GROUP_BYTES:
            raw = _one_call_each(group, edges[first : last + 1] - edges[first], compression)
        yield from decompress_stream([group], compression) if raw is None else [raw]


def _one_call_each(data: Vector, edges: Vector, compression: Compression) -> "Bytes | None":
    """None unless each stream is whole and as simple as usual. The general way then tells why."""
    if compression.name in _WINDOW_BITS:
        return _inflate_each(_slices(data, edges[:-1], edges[1:]), _WINDOW_BITS[compression.name])
    stored = np.diff(edges) - BLOCK_HEADER.size
    if compression.name in STANDARD_STREAMS or stored.min() <= 0:
        return None
    sizes, claimed = data[edges[:-1, None] + np.arange(BLOCK_HEADER.size)].view(">u4").T
    ends = np.cumsum(sizes, dtype=np.int64)
    if (claimed != stored).any() or ends[-1] > LARGEST_CHUNK:
        return None
    out = buffers.empty(int(ends[-1]))
    chunks, rooms = _slices(data, edges[1:] - stored, edges[1:]), _slices(out, ends - sizes, ends)
    try:
        filled = list(map(compression.codec.decompress_into, chunks, rooms))
    except Exception:  # Each library has its own error classes.
        return None
    return out if filled == sizes.tolist() else None


def _slices(data: Vector, starts: Vector, stops: Vector) -> Iterator[memoryview]:
    return map(data.data.__getitem__, map(slice, starts.tolist(), stops.tolist()))


def _inflate_each(streams: Iterable[memoryview], window_bits: int) -> bytes | None:
    parts = []
    for stream in streams:
        member = zlib.decompressobj(window_bits)
        try:
            parts.append(member.decompress(stream))
        except zlib.error:
            return None
        if not member.eof or member.unused_data:
            return None
    return b"".join(parts)

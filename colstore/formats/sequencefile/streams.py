"""RECORD compression, where each value is a codec stream: one call of the codec for each."""

from collections.abc import Iterator
from itertools import pairwise, starmap

import numpy as np

from colstore.arrow import buffers
from colstore.arrow.buffers import Bytes, Vector
from colstore.codecs import Compression
from colstore.codecs.hadoop import (
    decompress_records,
    stream_maker,
)
from colstore.formats.text.primitives import Cells, room

_GROUP_BYTES = 64 << 10


def compress_each(values: Cells, compression: Compression) -> Cells:
    """Each value as a stream."""
    raw = map(values.data.data.__getitem__, starmap(slice, pairwise(values.offsets.tolist())))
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
        yield from decompress_records(data[edges[first] : edges[last]], compression)

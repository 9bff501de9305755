"""A SequenceFile's values as plain bytes, in all three kinds of compression.

NONE and RECORD are records and syncs, as `kernels.sequence_records` describes them; under RECORD
each value is a codec stream. BLOCK is:

    block  := sync, records (vint), key lengths, keys, value lengths, values
    buffer := length (vint), codec stream           for each of those four

Nothing here knows that the values are rows of text.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.buffers import Bytes, Vector
from colstore.codecs.hadoop import compress_block, decompress_stream
from colstore.errors import CorruptFileError, located
from colstore.formats.sequencefile.header import TEXT, Cursor, Header, vint
from colstore.formats.sequencefile.streams import compress_each, decompress_each
from colstore.formats.text.fields import Fields
from colstore.formats.text.lines import block_ranges, longest_row
from colstore.formats.text.primitives import Cells, room
from colstore.io import Source
from colstore.kernels.text import sequence_records

BLOCK_BYTES = 1_000_000
_SYNC_INTERVAL = 102_400
_EMPTY_KEY = bytes(4)
_SEARCH_BYTES = 1 << 20


def pack_values(values: Cells, header: Header, block_bytes: int = BLOCK_BYTES) -> Bytes:
    """`values` as Texts under empty keys. It starts with a sync, so any thread may pack its own."""
    texts = room(values.size, values.total_bytes + 5 * values.size)
    sequence_records.pack_texts(values.data, values.offsets, texts.data, texts.offsets)
    if header.kind == "BLOCK":
        count = max(round(texts.total_bytes / block_bytes), 1)
        ends = np.linspace(0, texts.total_bytes, min(count, texts.size) + 1)
        edges = np.unique(np.searchsorted(texts.offsets, ends)).tolist()
        blocks = (_block(texts.data, texts.offsets[a : b + 1], header) for a, b in pairwise(edges))
        return b"".join(part for block in blocks for part in block)
    if header.kind == "RECORD":
        texts = compress_each(texts, header.compression)
    out = buffers.empty(texts.total_bytes + 32 * texts.size)
    filled = sequence_records.pack_records(*texts[:2], header.sync, _SYNC_INTERVAL, out)
    return out[:filled]


def _block(data: Vector, offsets: Vector, header: Header) -> Iterator[Bytes]:
    count = len(offsets) - 1
    lengths = buffers.empty(5 * count)
    lengths = lengths[: sequence_records.pack_lengths(offsets, lengths)]
    yield header.sync + vint(count)
    key_lengths, keys = vint(len(_EMPTY_KEY)) * count, _EMPTY_KEY * count
    raw: list[Bytes] = [key_lengths, keys, lengths, data[offsets[0] : offsets[-1]]]
    for buffer in raw:
        stream = compress_block(buffer, header.compression)
        yield vint(len(stream))
        yield stream


class RecordFile:
    """An open file's values. A range of bytes owns those that follow the syncs that begin in it."""

    def __init__(self, source: Source, header: Header, header_bytes: int) -> None:
        self._source, self._header = source, header
        self.body = range(header_bytes, source.size)

    def runs(self, start: int, stop: int, size: int) -> Iterator[Callable[[], Fields]]:
        """The range's values, about `size` bytes at a time. Any thread may unpack a run."""
        stop = min(stop, self.body.stop)
        first = self.body.start if start <= self.body.start else self._find_sync(start, stop)
        if first >= stop:
            return iter(())
        wanted = range(first, self._find_sync(stop, self.body.stop))
        if self._header.kind == "BLOCK":
            return (functools.partial(self._unpack_block, *block) for block in self.blocks(wanted))
        return self._record_runs(wanted, size)

    def _find_sync(self, start: int, stop: int) -> int:
        """The first sync that begins from `start` to `stop`, or else `stop`."""
        sync = self._header.sync
        for part in block_ranges(start, stop, _SEARCH_BYTES, gently=True):
            end = min(part.stop + len(sync) - 1, self.body.stop)
            if (at := self._source.read(part.start, end - part.start).tobytes().find(sync)) >= 0:
                return part.start + at
        return stop

    def _record_runs(self, wanted: range, size: int) -> Iterator[Callable[[], Fields]]:
        at, needed, length = wanted.start, 8, min(size, 32 << 10)
        while at < wanted.stop:
            if not 0 < needed <= wanted.stop - at:
                raise CorruptFileError(f"the record at byte {at:,} is truncated or damaged")
            limits.check("the length of a record, in bytes,", needed, longest_row())
            data = self._source.read(at, min(max(length, needed), wanted.stop - at))
            out, edges = buffers.empty(len(data)), buffers.empty(len(data) // 8 + 1, np.int32)
            count, used, needed = sequence_records.gather_values(
                data, self._header.sync, out, edges
            )
            if count:
                yield functools.partial(self._unpack_records, at, out, edges[: count + 1])
            at, length = at + used, min(8 * length, size)

    def blocks(self, wanted: range) -> Iterator[tuple[int, int, list[range]]]:
        """Each block's offset, its count of records, and where its four buffers lie."""
        cursor = Cursor(self._source, wanted.start)
        while (offset := cursor.position) < wanted.stop:
            with located(f"the block at byte {offset:,}"):
                if cursor.take(len(self._header.sync)) != self._header.sync:
                    raise CorruptFileError("it does not start with the file's sync marker")
                count, parts = cursor.vint(), []
                for _ in range(4):
                    length = cursor.vint()
                    parts.append(range(cursor.position, cursor.position + length))
                    cursor.position += length
                    if cursor.position > wanted.stop:
                        raise CorruptFileError("it is truncated or damaged")
            yield offset, count, parts

    def check_block(self, offset: int, count: int, parts: Sequence[range]) -> None:
        """Check the buffers that reading has no use for."""
        with located(f"the block at byte {offset:,}"):
            raw = [self._buffer(part) for part in parts]
            for lengths, items in (raw[:2], raw[2:]):
                if sequence_records.add_lengths(lengths, count) != len(items):
                    raise CorruptFileError("its lengths disagree with its keys or values")

    def _buffer(self, part: range) -> Vector:
        stored = self._source.read(part.start, len(part))
        return _joined(decompress_stream([stored], self._header.compression))

    def _unpack_block(self, offset: int, count: int, parts: Sequence[range]) -> Fields:
        with located(f"the records from byte {offset:,}"):
            return self._unpack(self._buffer(parts[3]), count)

    def _unpack_records(self, offset: int, stored: Vector, edges: Vector) -> Fields:
        with located(f"the records from byte {offset:,}"):
            raw = stored[: edges[-1]]
            if self._header.kind == "RECORD":
                raw = _joined(decompress_each(raw, edges, self._header.compression))
            return self._unpack(raw, len(edges) - 1)

    def _unpack(self, raw: Vector, count: int) -> Fields:
        if count <= len(raw):
            out, offsets = buffers.empty(len(raw)), buffers.empty(count + 1, np.int32)
            if sequence_records.unpack_values(raw, self._header.value_class == TEXT, out, offsets):
                return Fields(out[: offsets[-1]], offsets[:-1], offsets[1:])
        raise CorruptFileError(f"their bytes are not {count:,} values")


def _joined(chunks: Iterable[Bytes]) -> Vector:
    raw = bytearray()
    for chunk in chunks:
        raw.extend(memoryview(chunk))
        limits.check("the size of a block, in bytes,", len(raw), longest_row())
    return buffers.view(raw)

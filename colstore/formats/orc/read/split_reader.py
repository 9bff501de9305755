"""Reads chosen rows of a stripe in pieces of bounded size, seeking past the row groups between."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from colstore import limits
from colstore.arrow.buffers import Vector
from colstore.errors import LimitError, located
from colstore.expr.zones import RowRanges
from colstore.formats.orc.proto import Kind, Message, StreamKind
from colstore.formats.orc.read import sizes
from colstore.formats.orc.read.column_reader import ColumnReader, Context, Interpretation
from colstore.formats.orc.read.decoders import OversizeError
from colstore.formats.orc.read.nested_readers import open_column
from colstore.formats.orc.read.string_readers import DictionaryReader
from colstore.formats.orc.read.stripe import Stripe
from colstore.formats.orc.schema import Column
from colstore.formats.orc.streams import prefetch
from colstore.threads import Workers

# What a piece is expected to take, and what its strings and lists may before it is cut down.
PIECE_BYTES, STREAMED_PIECE_BYTES = 384 << 20, 32 << 20
MOST_PIECE_BYTES = 768 << 20
_SHORT_STREAM = 4 << 10


class Segment(NamedTuple):
    """Consecutive rows to decode, and which of them to keep."""

    start: int
    stop: int
    kept: RowRanges
    """Counted from `start`."""
    run_stop: int | None
    """Set where a run of segments begins, at a row group's first row: where that run ends."""


def _runs(rows: RowRanges, stride: int) -> Iterator[tuple[int, RowRanges]]:
    """Each row to seek to, and the ranges that are then reached by decoding onward."""
    starts = rows[:, 0] // stride * stride if stride else np.zeros(len(rows), np.int64)
    # A seek may have to decompress a chunk again, so a short gap is cheaper to decode.
    breaks = np.flatnonzero(starts[1:] - rows[:-1, 1] > stride // 2) + 1
    for first, ranges in zip([0, *breaks], np.split(rows, breaks), strict=True):
        yield int(starts[first]), ranges


def plan_pieces(rows: RowRanges, stride: int, most_rows: int) -> Iterator[list[Segment]]:
    """The segments of each piece. A stride of 0 means that there is no seeking."""
    piece: list[Segment] = []
    held = 0
    for first, ranges in _runs(rows, stride):
        run_stop = int(ranges[-1, 1])
        # Equal segments leave no small piece at the end, for which threads would be wasted.
        step = -(-(run_stop - first) // -(-(run_stop - first) // most_rows))
        for start in range(first, run_stop, step):
            stop = min(start + step, run_stop)
            if held + stop - start > most_rows:
                yield piece
                piece, held = [], 0
            low, high = ranges[:, 1].searchsorted(start, "right"), ranges[:, 0].searchsorted(stop)
            kept = ranges[low:high].clip(start, stop) - start
            piece.append(Segment(start, stop, kept, run_stop if start == first else None))
            held += stop - start
    yield piece


def _mask(segment: Segment) -> pa.Array | None:
    """None where a slice will do."""
    if len(segment.kept) < 2:
        return None
    rows = segment.stop - segment.start
    lengths = np.diff(segment.kept.ravel(), prepend=0, append=rows)
    bits = np.repeat(np.arange(len(lengths), dtype=np.uint8) & 1, lengths)
    bitmap = pa.py_buffer(np.packbits(bits, bitorder="little"))
    return pa.Array.from_buffers(pa.bool_(), rows, [None, bitmap], 0)


class StripeScan:
    """One pass over some top-level columns of a stripe."""

    def __init__(
        self,
        stripe: Stripe,
        root: Column,
        columns: Sequence[Column],
        encoded: frozenset[str],
        interpretation: Interpretation,
        workers: Workers,
    ) -> None:
        self._stripe, self._root, self._columns = stripe, root, columns
        self._encoded, self._workers = encoded, workers
        self._context = Context(stripe, interpretation, workers)
        self._indexes: Mapping[int, Sequence[Message]] = {}
        self._readers: list[ColumnReader] = []
        self._null_rows: ColumnReader | None = None
        self._has_restarted = False
        tail = stripe.tail
        self._row_bytes = [
            sizes.decoded_bytes(column, tail.rows, tail.footer.statistics) / max(tail.rows, 1)
            for column in columns
        ]

    def values_read(self) -> dict[int, int] | None:
        """How many values each column has given so far; None if some rows were read again."""
        if self._has_restarted:
            return None
        return {node.column.id: node.values_read for node in self._nodes()}

    def pieces(self, rows: RowRanges, is_streamed: bool) -> Iterator[list[pa.ChunkedArray]]:
        """Each column's values for `rows`. A piece that proves too large is read again in parts."""
        size = STREAMED_PIECE_BYTES if is_streamed else PIECE_BYTES
        most_rows = min(limits.PIECE_ROWS, max(1, int(size / sum(self._row_bytes))))
        while len(rows):
            done = decoding = 0
            try:
                self._open()
                stride = self._prepare(rows)
                for piece in plan_pieces(rows, stride, most_rows):
                    decoding = sum(segment.stop - segment.start for segment in piece)
                    spare = limits.usable_memory() // 2 if most_rows == 1 else MOST_PIECE_BYTES
                    self._context.spare_bytes = spare
                    arrays = [self._read_piece(piece)]
                    done = piece[-1].stop
                    if len(arrays[0][0]):
                        yield arrays.pop()  # Nothing here keeps a piece alive.
                return
            except OversizeError:
                if most_rows == 1:
                    raise LimitError(
                        f"one value is over the limit of {limits.VALUE_BYTES:,} bytes, "
                        "or one row needs over half of the memory"
                    ) from None
                most_rows, self._has_restarted = max(1, decoding // 4), True
                rows = np.maximum(rows[rows[:, 1] > done], done)
            except MemoryError:
                raise LimitError("the stripe needs more memory than there is") from None

    def _nodes(self) -> list[ColumnReader]:
        tops = [*self._readers, self._null_rows] if self._null_rows else self._readers
        return [node for reader in tops for node in reader.walk()]

    def _open(self) -> None:
        context, self._readers = self._context, []
        for column in self._columns:
            reader = open_column(column, context, column.field.name)
            if isinstance(reader, DictionaryReader):
                reader.stays_encoded = column.field.name in self._encoded
            self._readers.append(reader)
        if self._root.kind == Kind.STRUCT and self._stripe.has(0, StreamKind.PRESENT):
            self._null_rows = open_column(self._root._replace(children=()), context, "")

    def _prepare(self, rows: RowRanges) -> int:
        """Read the indexes if they help, and batch the reads. Returns the stride to seek by."""
        stripe, nodes = self._stripe, self._nodes()
        first, last = int(rows[0, 0]), int(rows[-1, 1])
        self._indexes = {}
        if stripe.groups > 1 and (len(rows) > 1 or last - first < stripe.rows):
            seeking = [node for node in nodes if node.decoders]
            indexes = stripe.row_indexes(node.column.id for node in seeking)
            if all(_can_seek(node, indexes[node.column.id]) for node in seeking):
                self._indexes = indexes
        streams = [stream for node in nodes for stream in node.streams()]
        if stripe.tail.source.is_remote:
            self._seek(nodes, first, last)
        else:  # Long streams are best read a little at a time, by the thread that decodes them.
            streams = [stream for stream in streams if stream.extent.length <= _SHORT_STREAM]
        prefetch(stripe.tail.source, streams)
        return stripe.stride if self._indexes else 0

    def _seek(self, nodes: Sequence[ColumnReader], start: int, stop: int) -> None:
        for node in nodes:
            if entries := self._indexes.get(node.column.id):
                after = -(-stop // self._stripe.stride)
                following = entries[after].positions if after < len(entries) else None
                node.seek(entries[start // self._stripe.stride].positions, following)

    def _read_piece(self, piece: Sequence[Segment]) -> list[pa.ChunkedArray]:
        masks = [_mask(segment) for segment in piece]
        parents = [self._read_null_rows(segment) for segment in piece]

        def read(reader: ColumnReader) -> pa.ChunkedArray:
            with located(f"column {reader.owner!r}"):
                arrays = map(self._read_segment, [reader] * len(piece), piece, masks, parents)
                return pa.chunked_array(list(arrays))

        order = sorted(range(len(self._readers)), key=self._cost, reverse=True)
        arrays = self._workers.map(read, [self._readers[number] for number in order])
        return [array for _, array in sorted(zip(order, arrays, strict=True))]

    def _cost(self, number: int) -> float:
        """Decompressing a stored byte takes several times as long as writing a decoded one."""
        streams = (stream for node in self._readers[number].walk() for stream in node.streams())
        stored = sum(stream.extent.length for stream in streams)
        return self._row_bytes[number] * self._stripe.rows + 8 * stored

    def _read_null_rows(self, segment: Segment) -> Vector | None:
        """A whole row can be NULL, which makes each of its columns so."""
        if self._null_rows is None:
            return None
        if segment.run_stop is not None:
            self._seek([self._null_rows], segment.start, segment.run_stop)
        return self._null_rows.read_validity(segment.stop - segment.start, None)[0]

    def _read_segment(
        self, reader: ColumnReader, segment: Segment, mask: pa.Array | None, parent: Vector | None
    ) -> pa.Array:
        if segment.run_stop is not None and self._indexes:
            self._seek(list(reader.walk()), segment.start, segment.run_stop)
        rows = segment.stop - segment.start
        if mask is not None:
            return reader.read_selected(rows, parent, mask)
        start, stop = segment.kept[0].tolist() if len(segment.kept) else (0, 0)
        return reader.read(rows, parent).slice(start, stop - start)


def _can_seek(reader: ColumnReader, entries: Sequence[Message]) -> bool:
    return bool(entries) and len(entries[0].positions) == reader.position_count

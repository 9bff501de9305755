"""Turns one stripe of a column into streams, a row index and statistics."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow import buffers
from colstore.arrow.arrays import dense_offsets
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import from_buffers
from colstore.errors import SchemaError
from colstore.formats import calendars, instants
from colstore.formats.orc import arrays, bloom, proto
from colstore.formats.orc.chunks import Framed
from colstore.formats.orc.options import Layout
from colstore.formats.orc.proto import TIMESTAMP_BASE, Encoding, Kind, Message, StreamKind
from colstore.formats.orc.schema import STRINGS, TIMESTAMPS, Column
from colstore.formats.orc.write import statistics
from colstore.formats.orc.write.encoders import SHORTEST, Encoder
from colstore.formats.orc.write.statistics import Extremes, Summary
from colstore.kernels.common import dictionary, utf8, validity
from colstore.kernels.orc import values as orc_values
from colstore.types.units import PER_SECOND

_DICTIONARY_SAMPLE = 1 << 15
_WITHOUT_INTEGERS = (Kind.BOOLEAN, Kind.BYTE, Kind.FLOAT, Kind.DOUBLE, Kind.STRUCT, Kind.UNION)


@dataclass(frozen=True)
class Context:
    """What all the columns of a file share."""

    encoder: Encoder
    layout: Layout
    bloom_columns: frozenset[int]
    is_legacy: bool
    is_latest: bool
    wall_zone: str
    """Whose wall clock a TIMESTAMP shows, where it is given instants."""
    writer_zone: str
    """The zone that the stripes name: `wall_zone` or UTC."""


class Part(NamedTuple):
    """A column's share of a stripe."""

    column: Column
    array: pa.Array | pa.ChunkedArray
    edges: Vector
    """Row group i is elements edges[i] to edges[i + 1]."""
    slots: Vector | None = None
    """For a struct's field: each group's count of values and NULLs, those of parents included."""
    parent: pa.Array | None = None
    """Which elements to keep, where the parent has NULLs."""


class ColumnWriter:
    """Encodes a Part when it is made. `children` are still to be encoded."""

    def __init__(self, part: Part, context: Context) -> None:
        self.column, self._context, self._encoder = part.column, context, context.encoder
        self.data_streams: dict[StreamKind, Framed] = {}
        """In the order of their positions in the row index."""
        self.index_streams: dict[StreamKind, Framed] = {}
        self.children: list[Part] = []
        is_plain = self.column.kind in _WITHOUT_INTEGERS
        kind = Encoding.DIRECT if is_plain else Encoding.DIRECT_V2
        self.encoding: Message = proto.new("ColumnEncoding", kind=kind)
        array = self._prepared(part)
        self._slots = np.diff(part.edges) if part.slots is None else part.slots
        edges = self._write_present(array, part.edges)
        extremes = self._write_values(array, edges)
        counts = np.diff(edges).tolist()
        groups = [
            Summary(count, count < slots, *(extremes[group] if count and extremes else ()))
            for group, (count, slots) in enumerate(zip(counts, self._slots.tolist(), strict=True))
        ]
        self.summary = statistics.merge(groups)
        if context.layout.stride:
            self._write_row_index(groups)
        if self.column.id in context.bloom_columns:
            self._write_bloom_filters(self._as_shown(array), edges)

    def _prepared(self, part: Part) -> pa.Array:
        array, column = part.array, part.column
        if isinstance(array, pa.ChunkedArray):
            array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
        if part.parent is not None:
            array = array.filter(part.parent)
        if column.kind in (Kind.CHAR, Kind.VARCHAR):
            longest = pc.max(pc.utf8_length(array)).as_py() or 0
            if longest > column.maximum_length:
                kind = f"{column.kind.name.lower()}({column.maximum_length})"
                raise self._refusal(f"a value of {longest:,} characters does not fit {kind}")
        return arrays.padded(array, column.maximum_length) if column.kind == Kind.CHAR else array

    def _refusal(self, reason: str) -> SchemaError:
        return SchemaError(f"column {self.column.field.name!r}: {reason}")

    def _write_present(self, array: pa.Array, edges: Vector) -> Vector:
        """Returns the edges among the values that are not NULL."""
        if self.column.kind == Kind.UNION:
            valid = np.packbits(_union_validity(array), bitorder="little")
        elif array.null_count:
            valid = arrays.bitmap(array.buffers()[0], array.offset, len(array))
        else:
            return edges
        dense_edges = np.array([0, *accumulate(_count_set(valid, edges))])
        if dense_edges[-1] < len(array):
            self.data_streams[StreamKind.PRESENT] = self._encoder.booleans(valid, edges)
        return dense_edges

    def _write_values(self, array: pa.Array, edges: Vector) -> Extremes:
        writers = {
            Kind.BOOLEAN: self._booleans,
            **dict.fromkeys((Kind.FLOAT, Kind.DOUBLE), self._floats),
            **dict.fromkeys(STRINGS, self._strings),
            **dict.fromkeys(TIMESTAMPS, self._timestamps),
            **dict.fromkeys((Kind.LIST, Kind.MAP), self._list),
            Kind.BINARY: self._binary,
            Kind.DECIMAL: self._decimals,
            Kind.STRUCT: self._struct,
            Kind.UNION: self._union,
        }
        return writers.get(self.column.kind, self._integers)(array, edges)

    def _write_row_index(self, groups: list[Summary]) -> None:
        index = proto.new("RowIndex")
        streams = [framed.positions for framed in self.data_streams.values() if framed.positions]
        for number, summary in enumerate(groups):
            entry = index.entry.add(positions=[n for stream in streams for n in stream[number]])
            statistics.record(entry.statistics, self.column, summary, self._context.is_legacy)
        self.index_streams[StreamKind.ROW_INDEX] = self._encoder.plain(index.SerializeToString())

    def _write_bloom_filters(self, array: pa.Array, edges: Vector) -> None:
        hashes, layout = bloom.hash_values(self.column, array), self._context.layout
        if self.column.kind in (Kind.FLOAT, Kind.DOUBLE):
            # Java looks for just the zero that it was asked for, so either zero files both.
            zeros = np.flatnonzero(arrays.fixed_values(array) == 0)
            others = bloom.hash_values(self.column, pc.negate(array.drop_null().take(zeros)))
            hashes, edges = np.insert(hashes, zeros, others), edges + zeros.searchsorted(edges)
        filters = bloom.build_filters(hashes, edges.tolist(), layout.stride, layout.bloom_fpp)
        self.index_streams[StreamKind.BLOOM_FILTER_UTF8] = self._encoder.plain(filters)
        self.encoding.bloom_encoding = 1

    def _booleans(self, array: pa.Array, edges: Vector) -> Extremes:
        array = array.drop_null() if array.null_count else array
        bits = arrays.bitmap(array.buffers()[1], array.offset, len(array))
        self.data_streams[StreamKind.DATA] = self._encoder.booleans(bits, edges)
        return [(None, None, trues) for trues in _count_set(bits, edges)]

    def _integers(self, array: pa.Array, edges: Vector) -> Extremes:
        stored = arrays.fixed_values(array)
        values = stored.astype(np.int64, copy=False)
        if self.column.kind == Kind.BYTE:
            framed = self._encoder.byte_runs(stored.view(np.uint8), edges)
        else:
            framed = self._encoder.integers(values, edges, signed=True)
        self.data_streams[StreamKind.DATA] = framed
        return statistics.of_integers(values, edges)

    def _floats(self, array: pa.Array, edges: Vector) -> Extremes:
        values = arrays.fixed_values(array)
        data = values.view(np.uint8)
        self.data_streams[StreamKind.DATA] = self._encoder.plain(data, edges * values.itemsize)
        return statistics.of_floats(values, edges)

    def _decimals(self, array: pa.Array, edges: Vector) -> Extremes:
        words = arrays.fixed_values(array)
        extremes = statistics.of_decimals(words, edges)
        limit = 10**array.type.precision
        if any(abs(bound) >= limit for found in extremes for bound in found[:2]):
            raise self._refusal(f"a value has more digits than {array.type} allows")
        scales = np.full(edges[-1], array.type.scale, np.int64)
        self.data_streams[StreamKind.DATA] = self._encoder.decimals(words, edges)
        self.data_streams[StreamKind.SECONDARY] = self._encoder.integers(
            scales, edges, True, SHORTEST
        )
        return extremes

    def _as_shown(self, array: pa.Array) -> pa.Array:
        """The values that readers, statistics and bloom filters see. A TIMESTAMP's have no zone."""
        if self.column.kind == Kind.TIMESTAMP and array.type.tz:
            return instants.shifted(array, pa.timestamp(array.type.unit), self._context.wall_zone)
        return array

    def _timestamps(self, array: pa.Array, edges: Vector) -> Extremes:
        per_second, base = PER_SECOND[array.type.unit], TIMESTAMP_BASE
        ticks = shown = arrays.fixed_values(self._as_shown(array))
        if self.column.kind == Kind.TIMESTAMP and (zone := self._context.writer_zone) != "UTC":
            # Readers add the zone's offset, which before 1900 is Java's own.
            given = arrays.fixed_values(array) // per_second
            ticks = shown - calendars.utc_offsets(zone, given, java_util=True) * per_second
            base = int(calendars.to_instants(zone, np.array([TIMESTAMP_BASE]))[0])
        if not self._context.is_latest and _has_last_second_of_1969(ticks, per_second):
            raise self._refusal(
                "ORC has no standard form for a fraction of the last second of 1969 (UTC), and "
                "Spark and Hive would fail on the whole file; round those values, write Parquet, "
                'or pass compat="latest" for a file that only pyarrow and colstore read'
            )
        seconds, nanos = buffers.empty(len(ticks), np.int64), buffers.empty(len(ticks), np.int64)
        orc_values.encode_timestamps(ticks, per_second, base, seconds, nanos)
        self.data_streams[StreamKind.DATA] = self._encoder.integers(seconds, edges, signed=True)
        self.data_streams[StreamKind.SECONDARY] = self._encoder.integers(nanos, edges, signed=False)
        return statistics.of_integers(shown, edges)

    def _strings(self, array: pa.Array, edges: Vector) -> Extremes:
        data, offsets = arrays.string_values(array)
        numbered = _number_strings(data, offsets, self._context.layout.dictionary_threshold)
        if numbered is None:
            self._check_text(data, offsets)
            self._direct(data, offsets, edges)
            return statistics.of_strings(data, offsets, edges)
        indices, entries = numbered
        entry_data, entry_offsets = arrays.string_values(entries)
        self._check_text(entry_data, entry_offsets)
        self.encoding.kind, self.encoding.dictionary_size = Encoding.DICTIONARY_V2, len(entries)
        whole = np.array([0, len(entries)])
        lengths = self._encoder.integers(np.diff(entry_offsets), whole, signed=False)
        self.data_streams |= {
            StreamKind.DATA: self._encoder.integers(indices, edges, signed=False),
            StreamKind.LENGTH: lengths._replace(positions=[]),
            StreamKind.DICTIONARY_DATA: self._encoder.plain(entry_data[: entry_offsets[-1]]),
        }
        # The dictionary is sorted, so the least index is the least string.
        rows = np.array([found[:2] for found in statistics.of_integers(indices, edges)])
        return statistics.string_extremes(entry_data, entry_offsets, rows, np.diff(offsets[edges]))

    def _check_text(self, data: Vector, offsets: Vector) -> None:
        if utf8.first_invalid(data, offsets) >= 0:
            raise self._refusal("a string is not UTF-8; make the column binary")

    def _binary(self, array: pa.Array, edges: Vector) -> Extremes:
        data, offsets = arrays.string_values(array)
        self._direct(data, offsets, edges)
        return [(None, None, total) for total in np.diff(offsets[edges]).tolist()]

    def _direct(self, data: Vector, offsets: Vector, edges: Vector) -> None:
        used = data[offsets[0] : offsets[-1]]
        self.data_streams[StreamKind.DATA] = self._encoder.plain(used, offsets[edges] - offsets[0])
        self._lengths(offsets, edges)

    def _lengths(self, offsets: Vector, edges: Vector) -> None:
        lengths = np.subtract(offsets[1:], offsets[:-1], buffers.empty(len(offsets) - 1, np.int64))
        self.data_streams[StreamKind.LENGTH] = self._encoder.integers(lengths, edges, signed=False)

    def _struct(self, array: pa.Array, edges: Vector) -> Extremes:
        parent = array.is_valid() if array.null_count else None
        self.children = [
            Part(child, array.field(at), edges, self._slots, parent)
            for at, child in enumerate(self.column.children)
        ]
        return []

    def _list(self, array: pa.Array, edges: Vector) -> Extremes:
        array, offsets = dense_offsets(array)
        self._lengths(offsets, edges)
        elements = array.values[offsets[0] : offsets[-1]]
        members = [elements] if self.column.kind == Kind.LIST else map(elements.field, (0, 1))
        element_edges = (offsets[edges] - offsets[0]).astype(np.int64)
        self.children = [
            Part(child, member, element_edges)
            for child, member in zip(self.column.children, members, strict=True)
        ]
        return []

    def _union(self, array: pa.Array, edges: Vector) -> Extremes:
        valid = _union_validity(array)
        tags, offsets = (vector[valid] for vector in _union_vectors(array))
        self.data_streams[StreamKind.DATA] = self._encoder.byte_runs(tags, edges)
        for tag, child in enumerate(self.column.children):
            chosen = np.flatnonzero(tags == tag)
            variant = array.field(tag).take(offsets[chosen])
            self.children.append(Part(child, variant, chosen.searchsorted(edges)))
        return []


def _has_last_second_of_1969(ticks: Vector, per_second: int) -> bool:
    """From -0.999 s up to 0. Its first millisecond is stored as any other time is."""
    if ticks.min(initial=0) == 0:
        return False
    return bool(((ticks < 0) & (ticks >= -(per_second * 999 // 1000))).any())


def _count_set(bitmap: Vector, edges: Vector) -> list[int]:
    spans = pairwise(edges.tolist())
    return [validity.count_valid(bitmap, start, stop - start) for start, stop in spans]


def _union_vectors(array: pa.Array) -> tuple[Vector, Vector]:
    rows = slice(array.offset, array.offset + len(array))
    _, tags, offsets = array.buffers()[:3]
    return buffers.view(tags)[rows], buffers.view(offsets, np.int32)[rows]


def _union_validity(array: pa.Array) -> Vector:
    """A NULL of the first variant is a NULL union, as the reader has it."""
    tags, offsets = _union_vectors(array)
    valid: Vector = tags != 0
    if not pa.types.is_union(array.type[0].type):
        first = ~valid
        valid[first] = array.field(0).is_valid().to_numpy(zero_copy_only=False)[offsets[first]]
        return valid
    return np.ones(len(array), bool)


def _number_strings(
    data: Vector, offsets: Vector, threshold: float
) -> tuple[Vector, pa.Array] | None:
    """Int64 indices into a sorted dictionary; None if too large a share of the strings differ."""
    count = len(offsets) - 1
    indices = buffers.empty(count, np.int32)
    if count > 2 * _DICTIONARY_SAMPLE:
        # A sample repeats less than the whole does, so it is judged more leniently.
        firsts = buffers.empty(int(_DICTIONARY_SAMPLE * threshold ** (1 / 4)), np.int32)
        sample = offsets[count // 2 :][: _DICTIONARY_SAMPLE + 1]
        if dictionary.number_strings(data, sample, indices[:_DICTIONARY_SAMPLE], firsts) < 0:
            return None
    firsts = buffers.empty(int(count * threshold), np.int32)
    size = dictionary.number_strings(data, offsets, indices, firsts)
    if size <= 0:
        return None
    strings = from_buffers(pa.binary(), count, None, offsets, data)
    entries = strings.take(from_buffers(pa.int32(), size, None, firsts))
    order = pc.array_sort_indices(entries)
    ranks = np.empty(size, np.int32)
    ranks[buffers.view(order.buffers()[1], np.int64)[:size]] = np.arange(size)
    dictionary.renumber(indices, ranks)
    return indices.astype(np.int64), entries.take(order)


def write_columns(parts: list[Part], context: Context) -> list[ColumnWriter]:
    """Encode the parts and everything inside them, the largest first. The result is in no order."""

    def write(part: Part) -> list[ColumnWriter]:
        writer = ColumnWriter(part, context)
        children, writer.children = writer.children, []
        return [writer, *write_columns(children, context)] if children else [writer]

    largest_first = sorted(parts, key=lambda part: -part.array.nbytes)
    return [writer for tree in context.encoder.workers.map(write, largest_first) for writer in tree]

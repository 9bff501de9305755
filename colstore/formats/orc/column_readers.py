"""Turns a column's streams into Arrow arrays, a run of rows at a time.

Streams hold nothing for a NULL, or for a row whose parent is NULL. So each reader decodes its
values to the front of their final buffer, and then spreads them out by its validity bitmap.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from colstore import buffers
from colstore.buffers import Vector
from colstore.errors import CorruptFileError, SchemaError, TimestampRangeError, UnsupportedError
from colstore.formats import calendars
from colstore.formats.orc.chunks import InStream
from colstore.formats.orc.decoders import (
    BooleanDecoder,
    DecimalDecoder,
    Decoder,
    IntegerDecoder,
    OversizeError,
    RunDecoder,
)
from colstore.formats.orc.proto import TIMESTAMP_BASE, Encoding, Kind, StreamKind
from colstore.formats.orc.schema import PER_SECOND, STRINGS, TIMESTAMPS, Column
from colstore.formats.orc.sizes import slot_bytes
from colstore.formats.orc.stripe import Stripe
from colstore.kernels import dictionary, orc_values, utf8, validity
from colstore.threads import Workers


@dataclass(frozen=True)
class Interpretation:
    """How a file's dates and times are to be understood."""

    is_hybrid: bool
    default_zone: str
    floors: bool
    """Whether timestamps may lose digits to fit their unit."""


@dataclass(frozen=True)
class Context:
    """What all the readers of one stripe share."""

    stripe: Stripe
    interpretation: Interpretation
    workers: Workers
    array_bytes: int
    """Strings or elements that would take more than this raise OversizeError."""


class ColumnReader:
    """Reads PRESENT; a subclass reads the values."""

    def __init__(self, column: Column, context: Context, owner: str) -> None:
        self.column, self.context, self.owner = column, context, owner
        self.type = column.field.type
        self.children: list[ColumnReader] = []
        self.decoders: list[Decoder] = []
        """In the order of their positions in the row index."""
        self.values_read = 0
        self._encoding = context.stripe.encoding(column.id)
        self._present = None
        if context.stripe.has(column.id, StreamKind.PRESENT):
            self._present = BooleanDecoder(self._open(StreamKind.PRESENT))
            self.decoders.append(self._present)
        self._start()
        self.position_count = sum(decoder.position_count for decoder in self.decoders)

    def walk(self) -> Iterator["ColumnReader"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def streams(self) -> list[InStream]:
        return [decoder.stream for decoder in self.decoders]

    def seek(self, positions: Sequence[int], following: Sequence[int] | None) -> None:
        """Go to one row index entry, expecting to read no further than the `following` one."""
        if {len(positions), len(following or positions)} != {self.position_count}:
            raise CorruptFileError("the row index has entries of different lengths; it is damaged")
        at = 0
        for decoder in self.decoders:
            horizon = following[at] if following else None
            decoder.seek(positions[at : at + decoder.position_count], horizon)
            at += decoder.position_count

    def read(self, rows: int, parent: Vector | None = None) -> pa.Array:
        """The next rows. Those that are not set in the `parent` bitmap are NULL."""
        valid, count = self.read_validity(rows, parent)
        return self._values(rows, count, valid)

    def read_selected(self, rows: int, parent: Vector | None, mask: pa.Array) -> pa.Array:
        return self.read(rows, parent).filter(mask)

    def read_validity(self, rows: int, parent: Vector | None) -> tuple[Vector | None, int]:
        valid, count = parent, rows if parent is None else validity.count_valid(parent, 0, rows)
        if self._present is not None:
            valid = _spread_bits(self._present.read_bitmap(count), parent, rows)
            count = validity.count_valid(valid, 0, rows)
        self.values_read += count
        return None if count == rows else valid, count

    def _start(self) -> None:
        """Open the value streams and the children."""
        self.children = [open_column(c, self.context, self.owner) for c in self.column.children]

    def _values(self, rows: int, count: int, valid: Vector | None) -> pa.Array:
        """`rows` rows, of which `count` are valid."""
        raise NotImplementedError

    def _open(self, kind: StreamKind) -> InStream:
        return self.context.stripe.open(self.column.id, kind)

    def _integers(self, kind: StreamKind, signed: bool) -> IntegerDecoder:
        version = 2 if self._encoding.kind >= Encoding.DIRECT_V2 else 1
        return IntegerDecoder(self._open(kind), version, signed)

    def _array(
        self,
        rows: int,
        count: int,
        vectors: Sequence[Vector | None],
        children: Sequence[pa.Array] | None = None,
    ) -> pa.Array:
        held = [None if vector is None else pa.py_buffer(vector) for vector in vectors]
        return pa.Array.from_buffers(self.type, rows, held, rows - count, 0, children)


def _spread_bits(dense: Vector, valid: Vector | None, rows: int) -> Vector:
    if valid is None:
        return dense
    out = buffers.empty((rows + 7) >> 3)
    validity.spread_bits(dense, valid, rows, out)
    return out


class _Booleans(ColumnReader):
    def _start(self) -> None:
        self._data = BooleanDecoder(self._open(StreamKind.DATA))
        self.decoders.append(self._data)

    def _values(self, rows: int, count: int, valid: Vector | None) -> pa.Array:
        values = _spread_bits(self._data.read_bitmap(count), valid, rows)
        return self._array(rows, count, [valid, values])


class _FixedWidth(ColumnReader):
    def _values(self, rows: int, count: int, valid: Vector | None) -> pa.Array:
        width = self.type.byte_width
        values = buffers.empty(rows * width)
        self._fill(values[: count * width])
        if valid is not None:
            validity.spread(values, width, valid, rows)
        return self._array(rows, count, [valid, values])

    def _fill(self, out: Vector) -> None:
        raise NotImplementedError


class _Floats(_FixedWidth):
    def _start(self) -> None:
        self._data = self._open(StreamKind.DATA)
        self.decoders.append(Decoder(self._data))

    def _fill(self, out: Vector) -> None:
        self._data.read_into(out)


class _Integers(_FixedWidth):
    def _start(self) -> None:
        if self.column.kind == Kind.BYTE:
            self._data = RunDecoder(self._open(StreamKind.DATA))
        else:
            self._data = self._integers(StreamKind.DATA, signed=True)
        self.decoders.append(self._data)

    def _fill(self, out: Vector) -> None:
        values = out if self.column.kind == Kind.BYTE else out.view(f"i{self.type.byte_width}")
        self._data.read_into(values)
        if self.column.kind == Kind.DATE and self.context.interpretation.is_hybrid:
            values[:] = calendars.rebase_days(values)


class _Decimals(_FixedWidth):
    def _start(self) -> None:
        self._data = DecimalDecoder(self._open(StreamKind.DATA))
        self._scales = self._integers(StreamKind.SECONDARY, signed=True)
        self.decoders += [self._data, self._scales]

    def _fill(self, out: Vector) -> None:
        words = out.view(np.int64)
        bits = self._data.read_into(words)
        scales = buffers.scratch("orc scales", len(words)).view(np.int16)
        # Most writers give every value the type's scale, and then there is nothing to do.
        may_overflow = 1 << bits >= 2 * 10**self.type.precision
        same = 0 if may_overflow else self._scales.skip_repeats(2 * self.type.scale, len(scales))
        self._scales.read_into(scales[same:])
        self._rescale(words[2 * same :], scales[same:])

    def _rescale(self, words: Vector, scales: Vector) -> None:
        if orc_values.rescale_decimals(words, scales, self.type.precision, self.type.scale) >= 0:
            raise self._data.stream.damaged(f"has a value that does not fit {self.type}")


class _ShortDecimals(_Decimals):
    """The unreleased format 2.0 stores decimals of up to 18 digits as integers."""

    def _start(self) -> None:
        self._data = DecimalDecoder(self._open(StreamKind.DATA))
        self._unscaled = IntegerDecoder(self._data.stream, 2, signed=True)
        self.decoders.append(self._unscaled)

    def _fill(self, out: Vector) -> None:
        words, values = out.view(np.int64), buffers.empty(len(out) // 16, np.int64)
        self._unscaled.read_into(values)
        words[::2], words[1::2] = values, values >> 63
        self._rescale(words, np.full(len(values), self.type.scale, np.int16))


class _Timestamps(_FixedWidth):
    def _start(self) -> None:
        self._seconds = self._integers(StreamKind.DATA, signed=True)
        self._nanos = self._integers(StreamKind.SECONDARY, signed=False)
        self.decoders += [self._seconds, self._nanos]
        self._zone = self.context.stripe.writer_zone or self.context.interpretation.default_zone
        if self.column.kind == Kind.TIMESTAMP_INSTANT:
            self._zone = "UTC"
        # The base is a wall clock, so its offset is the one in force at about that time.
        base = np.array([TIMESTAMP_BASE])
        self._base = TIMESTAMP_BASE - int(self._offsets(base - self._offsets(base))[0])

    def _offsets(self, instants: Vector) -> Vector:
        is_java = self.context.stripe.tail.provenance.is_java
        return calendars.utc_offsets(self._zone, instants, java_util=is_java)

    def _fill(self, out: Vector) -> None:
        seconds = out.view(np.int64)
        nanos = buffers.scratch("orc nanos", len(out)).view(np.int64)
        self._seconds.read_into(seconds)
        self._nanos.read_into(nanos)
        if not orc_values.decode_timestamps(seconds, nanos, self._base):
            raise self._nanos.stream.damaged("has a fraction of a second or more")
        if not calendars.is_utc(self._zone):
            seconds += self._offsets(seconds)
        if self.context.interpretation.is_hybrid:
            seconds[:] = calendars.rebase_seconds(seconds)
        unit = self.type.unit
        overflowed, lost = orc_values.join_timestamps(seconds, nanos, PER_SECOND[unit])
        if overflowed and unit == "ns":
            raise TimestampRangeError(
                "a timestamp is outside the years 1677 to 2262, which nanoseconds cannot hold; "
                'read with timestamp_unit="us"',
                self.owner,
            )
        if overflowed:
            raise SchemaError(f'a timestamp does not fit {self.type}; read with timestamp_unit="s"')
        if lost and not self.context.interpretation.floors:
            raise SchemaError(
                "it has timestamps outside the years 1677 to 2262, and nanoseconds too; "
                'timestamp_unit="us" reads them floored to microseconds'
            )


class _Strings(ColumnReader):
    def _start(self) -> None:
        self._data = self._open(StreamKind.DATA)
        self._lengths = self._integers(StreamKind.LENGTH, signed=False)
        self.decoders += [Decoder(self._data), self._lengths]

    def _values(self, rows: int, count: int, valid: Vector | None) -> pa.Array:
        offsets = buffers.empty(rows + 1, np.int32)
        data = self._read_strings(offsets[: count + 1], self.context.array_bytes)
        if valid is not None:
            validity.spread_offsets(offsets, valid)
        return self._unpadded(self._array(rows, count, [valid, offsets, data]))

    def _read_strings(self, offsets: Vector, most_bytes: int) -> Vector:
        size = self._lengths.read_offsets(offsets)
        if size > self._data.most_bytes:
            raise self._data.damaged("is shorter than its lengths")
        if size > most_bytes:
            raise OversizeError
        data = buffers.empty(size)
        self._data.read_into(data)
        if self.column.kind in STRINGS and (row := utf8.first_invalid(data, offsets)) >= 0:
            value = bytes(data[offsets[row] : offsets[row + 1]][:40])
            raise CorruptFileError(f"the string {value!r} is not UTF-8; only binary can hold it")
        return data

    def _unpadded(self, strings: pa.Array) -> pa.Array:
        if self.column.kind != Kind.CHAR:
            return strings
        import pyarrow.compute as pc

        return pc.ascii_rtrim(strings, " ")


class DictionaryStrings(_Strings):
    stays_encoded = False

    def _start(self) -> None:
        self._data = self._open(StreamKind.DICTIONARY_DATA)
        self._lengths = self._integers(StreamKind.LENGTH, signed=False)
        self._indices = self._integers(StreamKind.DATA, signed=False)
        self.decoders.append(self._indices)
        self._entries: tuple[Vector, Vector, pa.Array] | None = None

    def streams(self) -> list[InStream]:
        return [*super().streams(), self._data, self._lengths.stream]

    def _dictionary(self) -> tuple[Vector, Vector, pa.Array]:
        """The entries' bytes, their offsets, and both as an array."""
        if self._entries is None:
            size = self._encoding.dictionary_size
            if size > self._data.most_bytes + 1:
                raise self._data.damaged(f"cannot hold {size:,} entries")
            offsets = buffers.empty(size + 1, np.int32)
            data = self._read_strings(offsets, 2**31 - 1)
            entries = self._unpadded(self._array(size, size, [None, offsets, data]))
            if self.column.kind == Kind.CHAR:
                offsets = buffers.view(entries.buffers()[1], np.int32)[: size + 1]
                data[: offsets[-1]] = buffers.view(entries.buffers()[2])[: offsets[-1]]
            self._entries = data, offsets, entries
        return self._entries

    def read_selected(self, rows: int, parent: Vector | None, mask: pa.Array) -> pa.Array:
        """Only the strings that are wanted are copied out of the dictionary."""
        valid, count = self.read_validity(rows, parent)
        selected = self._encoded(rows, count, valid).filter(mask)
        if self.stays_encoded:
            return selected
        indices = selected.indices.drop_null()
        return self._expanded(
            buffers.view(indices.buffers()[1], np.int32)[indices.offset :][: len(indices)],
            len(selected),
            buffers.view(selected.buffers()[0]) if selected.null_count else None,
        )

    def _values(self, rows: int, count: int, valid: Vector | None) -> pa.Array:
        if self.stays_encoded:
            return self._encoded(rows, count, valid)
        indices = buffers.scratch("orc indices", 4 * count).view(np.int32)
        self._indices.read_into(indices)
        return self._expanded(indices, rows, valid)

    def _encoded(self, rows: int, count: int, valid: Vector | None) -> pa.Array:
        entries = self._dictionary()[2]
        indices = buffers.empty(rows, np.int32)
        self._indices.read_into(indices[:count])
        if count and indices[:count].view(np.uint32).max() >= len(entries):
            raise self._indices.stream.damaged("points outside its dictionary")
        if valid is not None:
            validity.spread(indices.view(np.uint8), 4, valid, rows)
        held = [None if valid is None else pa.py_buffer(valid), pa.py_buffer(indices)]
        kind = pa.dictionary(pa.int32(), self.type)
        return pa.DictionaryArray.from_buffers(kind, rows, held, entries, rows - count)

    def _expanded(self, indices: Vector, rows: int, valid: Vector | None) -> pa.Array:
        entry_data, entry_offsets, _ = self._dictionary()
        offsets = buffers.empty(rows + 1, np.int32)
        size = dictionary.expand_offsets(entry_offsets, indices, offsets[: len(indices) + 1])
        if size < 0:
            raise self._indices.stream.damaged("points outside its dictionary")
        if size > self.context.array_bytes:
            raise OversizeError
        data = buffers.empty(size)
        dictionary.expand_strings(entry_data, entry_offsets, indices, data)
        if valid is not None:
            validity.spread_offsets(offsets, valid)
        return self._array(rows, len(indices), [valid, offsets, data])


class _Structs(ColumnReader):
    def _values(self, rows: int, count: int, valid: Vector | None) -> pa.Array:
        members = self.context.workers.map(lambda child: child.read(rows, valid), self.children)
        return self._array(rows, count, [valid], members)


class _Lists(ColumnReader):
    """Lists, and maps, which are lists of two children."""

    def _start(self) -> None:
        super()._start()
        self._lengths = self._integers(StreamKind.LENGTH, signed=False)
        self.decoders.append(self._lengths)
        self._element_bytes = sum(map(slot_bytes, self.column.children))

    def _values(self, rows: int, count: int, valid: Vector | None) -> pa.Array:
        offsets = buffers.empty(rows + 1, np.int32)
        total = self._lengths.read_offsets(offsets[: count + 1])
        if total * self._element_bytes > self.context.array_bytes:
            raise OversizeError
        if valid is not None:
            validity.spread_offsets(offsets, valid)
        children = self.context.workers.map(lambda child: child.read(total), self.children)
        if self.column.kind == Kind.MAP:
            if children[0].null_count:
                raise UnsupportedError("a map has a NULL key, which Arrow cannot hold")
            entries = self.type.field(0).type
            children = [pa.Array.from_buffers(entries, total, [None], 0, 0, children)]
        return self._array(rows, count, [valid, offsets], children)


class _Unions(ColumnReader):
    """Arrow's unions have no validity, so a NULL is a NULL of the first variant."""

    def _start(self) -> None:
        super()._start()
        self._tags = RunDecoder(self._open(StreamKind.DATA))
        self.decoders.append(self._tags)

    def _values(self, rows: int, count: int, valid: Vector | None) -> pa.Array:
        tags, offsets = buffers.empty(rows), buffers.empty(rows, np.int32)
        self._tags.read_into(tags[:count])
        if count and tags[:count].max() >= len(self.children):
            raise self._tags.stream.damaged("names a variant that the union lacks")
        if valid is not None:
            validity.spread(tags, 1, valid, rows)
        variants = []
        for tag, child in enumerate(self.children):
            chosen = np.flatnonzero(tags == tag)
            offsets[chosen] = np.arange(len(chosen))
            parent = None
            if valid is not None and tag == 0:
                bits = np.unpackbits(valid, count=rows, bitorder="little")
                parent = np.packbits(bits[chosen], bitorder="little")
            variants.append(child.read(len(chosen), parent))
        return self._array(rows, rows, [None, tags, offsets], variants)


_READERS: dict[Kind, type[ColumnReader]] = {
    Kind.BOOLEAN: _Booleans,
    **dict.fromkeys((Kind.BYTE, Kind.SHORT, Kind.INT, Kind.LONG, Kind.DATE), _Integers),
    **dict.fromkeys((Kind.FLOAT, Kind.DOUBLE), _Floats),
    **dict.fromkeys((*STRINGS, Kind.BINARY, Kind.GEOMETRY, Kind.GEOGRAPHY), _Strings),
    **dict.fromkeys(TIMESTAMPS, _Timestamps),
    **dict.fromkeys((Kind.LIST, Kind.MAP), _Lists),
    Kind.DECIMAL: _Decimals,
    Kind.STRUCT: _Structs,
    Kind.UNION: _Unions,
}


def open_column(column: Column, context: Context, owner: str) -> ColumnReader:
    """A reader at the start of the stripe. `owner` names the top-level column."""
    reader = _READERS[column.kind]
    if context.stripe.encoding(column.id).kind in (Encoding.DICTIONARY, Encoding.DICTIONARY_V2):
        if reader is not _Strings:
            raise CorruptFileError(f"a column of {column.kind.name} cannot have a dictionary")
        reader = DictionaryStrings
    elif reader is _Decimals and context.stripe.tail.has_decimal64:
        reader = _ShortDecimals if column.field.type.precision <= 18 else _Decimals
    return reader(column, context, owner)

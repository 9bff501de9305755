"""Readers of the columns whose values all have one width."""

import numpy as np
import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.formats import calendars
from colstore.formats.orc.proto import TIMESTAMP_BASE, Kind, StreamKind
from colstore.formats.orc.read.column_reader import ColumnReader, spread_bits
from colstore.formats.orc.read.decoders import (
    BooleanDecoder,
    DecimalDecoder,
    Decoder,
    IntegerDecoder,
    RunDecoder,
)
from colstore.kernels.common import validity
from colstore.kernels.orc import values as orc_values


class BooleanReader(ColumnReader):
    def _start(self) -> None:
        self._data = BooleanDecoder(self._open(StreamKind.DATA))
        self.decoders.append(self._data)

    def _values(self, rows: int, count: int, valid: Vector | None) -> pa.Array:
        values = spread_bits(self._data.read_bitmap(count), valid, rows)
        return self._array(rows, count, [valid, values])


class FixedWidthReader(ColumnReader):
    def _values(self, rows: int, count: int, valid: Vector | None) -> pa.Array:
        width = self.type.byte_width
        values = buffers.empty(rows * width)
        self._fill(values[: count * width])
        if valid is not None:
            validity.spread(values, width, valid, rows)
        return self._array(rows, count, [valid, values])

    def _fill(self, out: Vector) -> None:
        raise NotImplementedError


class FloatReader(FixedWidthReader):
    def _start(self) -> None:
        self._data = self._open(StreamKind.DATA)
        self.decoders.append(Decoder(self._data))

    def _fill(self, out: Vector) -> None:
        self._data.read_into(out)


class IntegerReader(FixedWidthReader):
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


class DecimalReader(FixedWidthReader):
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


class ShortDecimalReader(DecimalReader):
    """The unreleased format 2.0 stores decimals of up to 18 digits as integers."""

    def _start(self) -> None:
        self._data = DecimalDecoder(self._open(StreamKind.DATA))
        self._unscaled = IntegerDecoder(self._data.stream, 2, signed=True)
        self.decoders.append(self._unscaled)

    def _fill(self, out: Vector) -> None:
        words, values = out.view(np.int64), buffers.empty(len(out) // 16, np.int64)
        self._unscaled.read_into(values)
        words[::2], words[1::2] = values, values >> 63
        scale = self.context.stripe.tail.footer.types[self.column.id].scale
        self._rescale(words, np.full(len(values), scale, np.int16))


class TimestampReader(FixedWidthReader):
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
        provenance = self.context.stripe.tail.provenance
        java_util = provenance.is_java or provenance.is_ours
        return calendars.utc_offsets(self._zone, instants, java_util=java_util)

    def _fill(self, out: Vector) -> None:
        seconds = out.view(np.int64)
        nanos = buffers.scratch("orc nanos", len(out)).view(np.int64)
        self._seconds.read_into(seconds)
        self._nanos.read_into(nanos)
        if not orc_values.decode_timestamps(seconds, nanos, self._base):
            raise self._nanos.stream.damaged("has a fraction of a second or more")
        zone = self.column.instant_zone
        stored = seconds.copy() if zone == self._zone else None
        if not calendars.is_utc(self._zone):
            seconds += self._offsets(seconds)
        if self.context.interpretation.is_hybrid:
            seconds[:] = calendars.rebase_seconds(seconds)
        if zone is not None:
            seconds[:] = calendars.to_instants(zone, seconds)
        if stored is not None:  # It tells apart the two passes of the hour that autumn repeats.
            np.copyto(seconds, stored, where=stored >= calendars.JAVA_FIRST_RULES)
        self.context.interpretation.timestamps.join(seconds, nanos, self.type.unit, self.owner)

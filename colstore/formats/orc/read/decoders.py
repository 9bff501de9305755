"""Cursors over one stream each, which can start at a row index position."""

from collections.abc import Sequence

import numpy as np

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.formats.orc.streams import InStream
from colstore.kernels.orc import byte_rle, integer_decoder, values

REVERSED_BITS = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")
"""ORC puts the first of eight booleans in a byte's highest bit, and Arrow in its lowest."""


class OversizeError(Exception):
    """The rows that were asked for hold more than one array should."""


class Decoder:
    """Plain bytes."""

    extra_positions = 0

    def __init__(self, stream: InStream) -> None:
        self.stream = stream
        self.position_count = self.extra_positions + (2 if stream.framing.compression else 1)

    def seek(self, position: Sequence[int], horizon: int | None) -> None:
        self.stream.seek(position, horizon)


class RunDecoder(Decoder):
    """Byte RLE. A position ends with the values to skip, which may be more than one run."""

    extra_positions = 1
    skip = 0

    def seek(self, position: Sequence[int], horizon: int | None) -> None:
        super().seek(position, horizon)
        self.skip = position[-self.extra_positions]
        if self.skip >= 1 << 62:
            raise self.stream.damaged("has a position past its end")

    def read_into(self, out: Vector) -> None:
        def step(data: Vector) -> tuple[int, bool]:
            nonlocal out
            used, self.skip, filled = byte_rle.decode_bytes(data, self.skip, out)
            out = out[filled:]
            return used, not len(out)

        if len(out):
            self.stream.decode(step)


class BooleanDecoder(RunDecoder):
    """A position ends with the bits used of the current byte."""

    extra_positions = 2
    _bit = 0
    _partial: int | None = None

    def seek(self, position: Sequence[int], horizon: int | None) -> None:
        super().seek(position, horizon)
        if position[-1] > 8:
            raise self.stream.damaged("has a position past the end of a byte")
        self.skip += position[-1] >> 3
        self._bit, self._partial = position[-1] & 7, None

    def read_bitmap(self, count: int) -> Vector:
        if not count:
            return buffers.empty(0)
        shift = self._bit
        stored = buffers.empty((shift + count + 7) >> 3)
        if self._partial is not None:
            stored[0] = self._partial
        self.read_into(stored[self._partial is not None :])
        self._bit = (shift + count) & 7
        self._partial = stored[-1] if self._bit else None
        bitmap: Vector = REVERSED_BITS.take(stored)
        if shift:
            carried = bitmap[1:] << (8 - shift)
            bitmap >>= shift
            bitmap[:-1] |= carried
        return bitmap


class IntegerDecoder(RunDecoder):
    """Integer RLE, version 1 or 2."""

    def __init__(self, stream: InStream, version: int, signed: bool) -> None:
        super().__init__(stream)
        self._version, self._signed = version, signed

    def read_into(self, out: Vector) -> None:
        """Fill a vector of int16, int32 or int64."""
        if len(out):
            self._read(out, out.itemsize)

    def read_offsets(self, out: Vector) -> int:
        """Fill int32 `out` with 0 and the running total of lengths, and return that."""
        out[0] = 0
        if len(out) > 1:
            self._read(out, integer_decoder.OFFSETS)
        return int(out[-1])

    def skip_repeats(self, stored: int, most: int) -> int:
        """Pass some of the next `most` values if they are all `stored`, and count those."""
        passed = 0

        def step(data: Vector) -> tuple[int, bool]:
            nonlocal passed
            used, count = integer_decoder.skip_repeats(data, stored, min(self.skip + most, 1 << 62))
            passed, self.skip = max(count - self.skip, 0), max(self.skip - count, 0)
            return used, True

        if most and self._version == 2:
            self.stream.decode(step)
        return passed

    def _read(self, out: Vector, width: int) -> None:
        is_offsets = width == integer_decoder.OFFSETS

        def step(data: Vector) -> tuple[int, bool]:
            nonlocal out
            used, self.skip, filled = integer_decoder.decode_integers(
                data, self.skip, out.view(np.uint8), width, self._version, self._signed
            )
            if used == integer_decoder.MALFORMED:
                raise self.stream.damaged("has a malformed run")
            if used == integer_decoder.OUT_OF_RANGE:
                raise OversizeError if is_offsets else self.stream.damaged("has a value too large")
            out = out[filled:]
            return used, len(out) == is_offsets

        self.stream.decode(step)


class DecimalDecoder(Decoder):
    """Varints of up to 128 bits."""

    def read_into(self, out: Vector) -> int:
        """Fill pairs of int64, and return bits enough for any of them, with its sign."""
        widest = 0

        def step(data: Vector) -> tuple[int, bool]:
            nonlocal out, widest
            used, filled, bits = values.decode_decimals(data, out)
            if used < 0:
                raise self.stream.damaged("has a decimal of over 128 bits")
            out, widest = out[2 * filled :], max(widest, bits)
            return used, not len(out)

        if len(out):
            self.stream.decode(step)
        return widest

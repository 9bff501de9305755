"""Encodes and frames one stream's values. Row group i is values edges[i] to edges[i + 1]."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from colstore.arrow import buffers
from colstore.arrow.buffers import Bytes, Vector
from colstore.formats.orc.chunks import Framed, Framing, frame
from colstore.kernels.orc import byte_rle, integer_encoder
from colstore.kernels.orc import values as orc_values
from colstore.threads import Workers


class Style(NamedTuple):
    """Choices that RLE v2 leaves to the writer."""

    aligned: bool
    patched: bool
    least_repeat: int


SHORTEST = Style(aligned=False, patched=True, least_repeat=3)
# A codec finds repeats and skew itself, but only in values that keep to whole bytes. The styles
# that decode faster come first.
STYLES = (Style(True, False, 64), Style(True, True, 64), SHORTEST)
REVERSED_BITS = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")
_SAMPLE = 8192
_LEAST_TRIED = 256
_WORTHWHILE = 0.98


def run_length_encode(
    values: Vector, edges: Vector, signed: bool, style: Style
) -> tuple[Vector, Vector]:
    """RLE v2 of int64 values in scratch memory, and the byte at which each edge falls."""
    out, starts = buffers.scratch("orc runs", 10 * len(values) + 32), np.empty_like(edges)
    integer_encoder.encode_integers(values, edges, signed, *style, out, starts)
    return out[: starts[-1]], starts


class Encoder(NamedTuple):
    framing: Framing
    workers: Workers

    def plain(self, data: Bytes, starts: Vector | None = None) -> Framed:
        """Bytes in which each row group starts at `starts`, which has the end too."""
        return frame(
            data, [] if starts is None else starts[:-1].tolist(), self.framing, self.workers
        )

    def integers(
        self, values: Vector, edges: Vector, signed: bool, style: Style | None = None
    ) -> Framed:
        values = values.astype(np.int64, copy=False)
        style = style or self._best_style(values, signed)
        return self._runs(*run_length_encode(values, edges, signed, style))

    def byte_runs(self, values: Vector, edges: Vector) -> Framed:
        out, starts = buffers.scratch("orc runs", 2 * len(values)), np.empty_like(edges)
        byte_rle.encode_bytes(values, edges, out, starts)
        return self._runs(out[: starts[-1]], starts)

    def booleans(self, bitmap: Vector, edges: Vector) -> Framed:
        """Bits run on across row groups, so a position ends with the bits used of its byte."""
        byte_edges = edges >> 3
        byte_edges[-1] = len(bitmap)
        framed = self.byte_runs(REVERSED_BITS.take(bitmap), byte_edges)
        for position, edge in zip(framed.positions, edges.tolist(), strict=False):
            position.append(edge & 7)
        return framed

    def decimals(self, words: Vector, edges: Vector) -> Framed:
        out, starts = buffers.scratch("orc runs", 19 * (len(words) // 2)), [0]
        for start, stop in pairwise(edges.tolist()):
            length = orc_values.encode_decimals(words[2 * start : 2 * stop], out[starts[-1] :])
            starts.append(starts[-1] + length)
        return self.plain(out[: starts[-1]], np.array(starts))

    def _runs(self, data: Vector, starts: Vector) -> Framed:
        framed = self.plain(data, starts)
        for position in framed.positions:
            position.append(0)  # No run crosses a row group, so there are no values to skip.
        return framed

    def _best_style(self, values: Vector, signed: bool) -> Style:
        """Try each style on a sample from the middle, through the codec."""
        compression = self.framing.compression
        if compression is None or len(values) < _LEAST_TRIED:
            return SHORTEST
        sample = values[max(0, len(values) - _SAMPLE) // 2 :][:_SAMPLE]
        best, least = SHORTEST, float("inf")
        for style in STYLES:
            encoded, _ = run_length_encode(sample, np.array([0, len(sample)]), signed, style)
            if (size := len(compression.compress(encoded))) < least * _WORTHWHILE:
                best, least = style, size
        return best

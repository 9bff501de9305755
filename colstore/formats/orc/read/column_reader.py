"""Turns a column's streams into Arrow arrays, a run of rows at a time.

Streams hold nothing for a NULL, or for a row whose parent is NULL. So each reader decodes its
values to the front of their final buffer, and then spreads them out by its validity bitmap.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.errors import CorruptFileError, UnsupportedError
from colstore.formats.orc.proto import Encoding, StreamKind
from colstore.formats.orc.read.decoders import (
    BooleanDecoder,
    Decoder,
    IntegerDecoder,
    OversizeError,
)
from colstore.formats.orc.read.stripe import Stripe
from colstore.formats.orc.schema import Column
from colstore.formats.orc.streams import InStream
from colstore.kernels.common import validity
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps


@dataclass(frozen=True)
class Interpretation:
    """How a file's dates and times are to be understood."""

    is_hybrid: bool
    default_zone: str
    timestamps: Timestamps


@dataclass
class Context:
    """What all the readers of one stripe share."""

    stripe: Stripe
    interpretation: Interpretation
    workers: Workers
    spare_bytes: int = 0
    """What the strings and list elements of the current piece may still take."""

    def reserve(self, size: int) -> None:
        self.spare_bytes -= size
        if self.spare_bytes < 0 or size > limits.VALUE_BYTES:
            raise OversizeError


class ColumnReader:
    """Reads PRESENT; a subclass reads the values."""

    def __init__(
        self, column: Column, context: Context, owner: str, children: Sequence["ColumnReader"]
    ) -> None:
        self.column, self.context, self.owner = column, context, owner
        self.type = column.field.type
        self.children = children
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
            valid = spread_bits(self._present.read_bitmap(count), parent, rows)
            count = validity.count_valid(valid, 0, rows)
        self.values_read += count
        return None if count == rows else valid, count

    def _start(self) -> None:
        """Open the streams of values."""

    def _values(self, rows: int, count: int, valid: Vector | None) -> pa.Array:
        """`rows` rows, of which `count` are valid."""
        raise NotImplementedError

    def _open(self, kind: StreamKind) -> InStream:
        return self.context.stripe.open(self.column.id, kind)

    def _integers(self, kind: StreamKind, signed: bool) -> IntegerDecoder:
        # Only here does the encoding matter. cuDF has written -1 for a struct's.
        if self._encoding.kind >= len(Encoding):
            raise UnsupportedError(
                f"column {self.column.id} has the unknown encoding {self._encoding.kind}"
            )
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


def spread_bits(dense: Vector, valid: Vector | None, rows: int) -> Vector:
    if valid is None:
        return dense
    out = buffers.empty((rows + 7) >> 3)
    validity.spread_bits(dense, valid, rows, out)
    return out

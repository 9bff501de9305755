"""Readers of structs, lists, maps and unions, and the tree of readers under a column."""

import numpy as np
import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.errors import CorruptFileError, UnsupportedError
from colstore.formats.orc.proto import Encoding, Kind, StreamKind
from colstore.formats.orc.read.column_reader import ColumnReader, Context
from colstore.formats.orc.read.decoders import RunDecoder
from colstore.formats.orc.read.fixed_readers import (
    BooleanReader,
    DecimalReader,
    FloatReader,
    IntegerReader,
    ShortDecimalReader,
    TimestampReader,
)
from colstore.formats.orc.read.sizes import slot_bytes
from colstore.formats.orc.read.string_readers import DictionaryReader, StringReader
from colstore.formats.orc.schema import STRINGS, TIMESTAMPS, Column
from colstore.kernels.common import validity


class StructReader(ColumnReader):
    def _values(self, rows: int, count: int, valid: Vector | None) -> pa.Array:
        members = self.context.workers.map(lambda child: child.read(rows, valid), self.children)
        return self._array(rows, count, [valid], members)


class ListReader(ColumnReader):
    """Lists, and maps, which are lists of two children."""

    def _start(self) -> None:
        self._lengths = self._integers(StreamKind.LENGTH, signed=False)
        self.decoders.append(self._lengths)
        self._element_bytes = sum(map(slot_bytes, self.column.children))

    def _values(self, rows: int, count: int, valid: Vector | None) -> pa.Array:
        offsets = buffers.empty(rows + 1, np.int32)
        total = self._lengths.read_offsets(offsets[: count + 1])
        self.context.reserve(total * self._element_bytes)
        if valid is not None:
            validity.spread_offsets(offsets, valid)
        children = self.context.workers.map(lambda child: child.read(total), self.children)
        if self.column.kind == Kind.MAP:
            if children[0].null_count:
                raise UnsupportedError("a map has a NULL key, which Arrow cannot hold")
            entries = self.type.field(0).type
            children = [pa.Array.from_buffers(entries, total, [None], 0, 0, children)]
        return self._array(rows, count, [valid, offsets], children)


class UnionReader(ColumnReader):
    """Arrow's unions have no validity, so a NULL is a NULL of the first variant."""

    def _start(self) -> None:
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
    Kind.BOOLEAN: BooleanReader,
    **dict.fromkeys((Kind.BYTE, Kind.SHORT, Kind.INT, Kind.LONG, Kind.DATE), IntegerReader),
    **dict.fromkeys((Kind.FLOAT, Kind.DOUBLE), FloatReader),
    **dict.fromkeys((*STRINGS, Kind.BINARY, Kind.GEOMETRY, Kind.GEOGRAPHY), StringReader),
    **dict.fromkeys(TIMESTAMPS, TimestampReader),
    **dict.fromkeys((Kind.LIST, Kind.MAP), ListReader),
    Kind.DECIMAL: DecimalReader,
    Kind.STRUCT: StructReader,
    Kind.UNION: UnionReader,
}


def open_column(column: Column, context: Context, owner: str) -> ColumnReader:
    """A reader at the start of the stripe. `owner` names the top-level column."""
    reader = _READERS[column.kind]
    if context.stripe.encoding(column.id).kind in (Encoding.DICTIONARY, Encoding.DICTIONARY_V2):
        if reader is not StringReader:
            raise CorruptFileError(f"a column of {column.kind.name} cannot have a dictionary")
        reader = DictionaryReader
    elif reader is DecimalReader and context.stripe.tail.has_decimal64:
        reader = ShortDecimalReader if column.precision <= 18 else DecimalReader
    children = [open_column(child, context, owner) for child in column.children]
    return reader(column, context, owner, children)

"""Readers of strings and binary values, direct or from a dictionary."""

import numpy as np
import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.errors import CorruptFileError, LimitError
from colstore.formats.orc.options import STRINGS_AS_BINARY
from colstore.formats.orc.proto import Kind, StreamKind
from colstore.formats.orc.read.column_reader import ColumnReader
from colstore.formats.orc.read.decoders import Decoder, OversizeError
from colstore.formats.orc.streams import InStream
from colstore.kernels.common import dictionary, utf8, validity


class StringReader(ColumnReader):
    def _start(self) -> None:
        self._data = self._open(StreamKind.DATA)
        self._lengths = self._integers(StreamKind.LENGTH, signed=False)
        self.decoders += [Decoder(self._data), self._lengths]

    def _values(self, rows: int, count: int, valid: Vector | None) -> pa.Array:
        offsets = buffers.empty(rows + 1, np.int32)
        self.context.reserve(self._read_lengths(offsets[: count + 1]))
        data = self._read_strings(offsets[: count + 1])
        if valid is not None:
            validity.spread_offsets(offsets, valid)
        return self._unpadded(self._array(rows, count, [valid, offsets, data]))

    def _read_lengths(self, offsets: Vector) -> int:
        size = self._lengths.read_offsets(offsets)
        if size > self._data.most_bytes:
            raise self._data.damaged("is shorter than its lengths")
        return size

    def _read_strings(self, offsets: Vector) -> Vector:
        data = buffers.empty(int(offsets[-1]))
        self._data.read_into(data)
        if self.type == pa.string() and (row := utf8.first_invalid(data, offsets)) >= 0:
            value = bytes(data[offsets[row] : offsets[row + 1]][:40])
            raise CorruptFileError(
                f"the string {value!r} is not UTF-8; "
                f"to read bytes, declare the column binary, or set {STRINGS_AS_BINARY}=true"
            )
        return data

    def _unpadded(self, strings: pa.Array) -> pa.Array:
        if self.column.kind != Kind.CHAR:
            return strings
        import pyarrow.compute as pc

        return pc.ascii_rtrim(strings.view(pa.string()), " ").view(self.type)


class DictionaryReader(StringReader):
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
            try:
                self._read_lengths(offsets)
            except OversizeError:
                raise LimitError("its dictionary is over the limit of 2 GiB") from None
            data = self._read_strings(offsets)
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
        self.context.reserve(size)
        data = buffers.empty(size)
        dictionary.expand_strings(entry_data, entry_offsets, indices, data)
        if valid is not None:
            validity.spread_offsets(offsets, valid)
        return self._array(rows, len(indices), [valid, offsets, data])

"""Keeps the entries of a top-level Arrow dictionary column, in their order.

ORC's own dictionaries are sorted and hold only the values in use, which would reorder a pandas
categorical. So the entries go into a type attribute, as base64 of an Arrow IPC stream.
"""

import binascii

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.types import storage

# Entries that have no order are not worth a large footer.
_MOST_BYTES, _MOST_ORDERED_BYTES = 64 << 10, 64 << 20


class Categories:
    """Collects one column's entries, in order of appearance."""

    def __init__(self, kind: pa.DataType, stored: pa.DataType) -> None:
        self._most_bytes = _MOST_ORDERED_BYTES if kind.ordered else _MOST_BYTES
        self._most_entries = np.iinfo(str(kind.index_type)).max + 1
        self._last: pa.Array | None = None
        self._entries: pa.Array | None = None if pa.types.is_nested(stored) else pa.nulls(0, stored)

    def add(self, column: pa.ChunkedArray) -> None:
        for chunk in column.chunks:
            if self._entries is None or (self._last and self._last.equals(chunk.dictionary)):
                continue
            self._last = chunk.dictionary
            entries, self._entries = self._entries, None
            if self._last.nbytes <= self._most_bytes:
                new = storage.convert_column(self._last, entries.type)
                entries = pa.chunked_array([entries, new]).unique().drop_null()
                if entries.nbytes <= self._most_bytes and len(entries) <= self._most_entries:
                    self._entries = entries

    def note(self) -> bytes | None:
        if self._entries is None:
            return None
        batch, sink = pa.record_batch([self._entries], [""]), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write(batch)
        return binascii.b2a_base64(sink.getvalue(), newline=False)


def restore(values: pa.ChunkedArray, kind: pa.DataType, note: bytes) -> pa.ChunkedArray:
    """Stored values as a dictionary column. The note is a hint, and is dropped if it is wrong."""
    try:
        entries = pa.ipc.open_stream(binascii.a2b_base64(note)).read_next_batch().column(0)
        entries.validate(full=True)
        indices = pc.index_in(values, entries).cast(kind.index_type)
    except (ValueError, LookupError, OSError, StopIteration, pa.ArrowException):
        indices = None
    if indices is None or indices.null_count != values.null_count:
        return storage.convert_column(values, kind)
    entries = storage.convert_column(entries, kind.value_type)
    chunks = [
        pa.DictionaryArray.from_arrays(chunk, entries, ordered=kind.ordered, safe=False)
        for chunk in indices.chunks
    ]
    return pa.chunked_array(chunks, kind)

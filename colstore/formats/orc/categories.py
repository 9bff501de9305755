"""Keeps the entries of a top-level Arrow dictionary column, in their order.

ORC's own dictionaries are sorted and hold only the values in use, which would reorder a pandas
categorical. So the entries go into a type attribute, as base64 of an Arrow IPC stream.
"""

import binascii

import pyarrow as pa

from colstore.types import categories, storage
from colstore.types.conversion import convert_column

MOST_BYTES = 64 << 20
"""Of the entries of all of a file's columns, which every reader must load with the footer."""


def write_note(entries: pa.Array) -> bytes:
    stored = convert_column(entries, storage.hive_field(pa.field("", entries.type)).type)
    batch, sink = pa.record_batch([stored], [""]), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write(batch)
    return binascii.b2a_base64(sink.getvalue(), newline=False)


def read_note(note: bytes) -> pa.Array | None:
    """The note is a hint, so one that cannot be read is None."""
    try:
        entries = pa.ipc.open_stream(binascii.a2b_base64(note)).read_next_batch().column(0)
        entries.validate(full=True)
    except (ValueError, LookupError, OSError, StopIteration, pa.ArrowException):
        return None
    return entries


def restore(values: pa.ChunkedArray, kind: pa.DataType, entries: pa.Array) -> pa.ChunkedArray:
    """Stored values as a dictionary column, over the noted entries unless those are wrong."""
    try:
        encoded = categories.encode(values, entries, kind)
    except pa.ArrowException:
        encoded = None
    return convert_column(values, kind) if encoded is None else encoded

"""Writes an Arrow IPC file, which has room for only one dictionary in each column."""

import io
from typing import Any

import pyarrow as pa

from colstore.arrow.rows import slices
from colstore.formats.protocols import WriteOptions
from colstore.io import Sink
from colstore.threads import Workers
from colstore.types.categories import united
from colstore.types.conversion import convert_column
from colstore.types.storage import has_dictionary, plain_field

_BATCH_BYTES = 8 << 20
# Rows with dictionaries wait for the rest, so that those can be united. More are stored plain.
_HELD_BYTES = 128 << 20


class _SinkFile(io.RawIOBase):
    def __init__(self, sink: Sink) -> None:
        self._sink = sink

    def writable(self) -> bool:
        return True

    def write(self, data: Any, /) -> int:
        self._sink.write(data)
        return len(data)


class IpcWriter:
    def __init__(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> None:
        name, level = options.compression.name, options.compression.level
        codec = None if name == "none" else pa.Codec(name, level)
        self._options = pa.ipc.IpcWriteOptions(compression=codec, use_threads=workers.threads > 1)
        self._file, self._schema = _SinkFile(sink), schema
        self._writer: Any = None
        self._held: list[pa.Table] = []
        self._held_bytes = 0
        self._most_held = _HELD_BYTES if any(map(has_dictionary, schema.types)) else _BATCH_BYTES

    def write(self, table: pa.Table) -> None:
        if self._held_bytes >= self._most_held:
            self._most_held = _BATCH_BYTES
            self._flush(keeps_dictionaries=False)
        self._held.append(table)
        self._held_bytes += table.nbytes

    def _flush(self, keeps_dictionaries: bool) -> None:
        table = pa.concat_tables(self._held) if self._held else self._schema.empty_table()
        self._held, self._held_bytes = [], 0
        for index, field in enumerate(self._schema):
            if has_dictionary(field.type):
                column = _one_dictionary(table.column(index)) if keeps_dictionaries else None
                if column is None:
                    column = convert_column(table.column(index), plain_field(field).type)
                table = table.set_column(index, field.with_type(column.type), column)
        if self._writer is None:
            schema = pa.schema(table.schema, self._schema.metadata)
            self._writer = pa.ipc.new_file(self._file, schema, options=self._options)
        for batch in slices(table, _BATCH_BYTES):
            self._writer.write_table(batch.combine_chunks())

    def close(self) -> None:
        self._flush(keeps_dictionaries=self._writer is None)
        self._writer.close()


def _one_dictionary(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        return united(column).unify_dictionaries()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # Arrow cannot unite every kind.
        return None

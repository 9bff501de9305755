"""Writes JSON Lines with the code that `cat` prints them with, batches in parallel."""

from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from colstore.arrow.buffers import Bytes
from colstore.codecs.hadoop import compress_block
from colstore.errors import UnsupportedError
from colstore.formats.jsonl.binary import SPELLING
from colstore.formats.jsonl.reader import check_types
from colstore.formats.protocols import Sidecar, WriteOptions
from colstore.formats.text.batches import text_batches
from colstore.formats.text.encoding import ENCODING, encoding_name
from colstore.formats.text.plain import fields_of, parse_plain
from colstore.io import Sink
from colstore.render.json_lines import json_lines
from colstore.threads import Workers

_INFERRED = pa.bool_(), pa.int64(), pa.float64(), pa.string(), pa.date32()


class JsonWriter:
    """It asks for a definition file only where a reader would not infer the same schema."""

    def __init__(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> None:
        if encoding_name(options.properties.get(ENCODING, "utf-8")) != "utf-8":
            raise UnsupportedError(f"{ENCODING} is for reading; JSON is written as UTF-8")
        if options.properties.get(SPELLING, "base64").lower() != "base64":
            raise UnsupportedError(f"{SPELLING} is for reading; binary is written as base64")
        self._sink, self._schema, self._workers = sink, check_types(schema), workers
        self._compression = options.compression
        self._needs_definition = not all(kind in _INFERRED for kind in schema.types)
        self._unproven = set(schema.names)
        """The columns whose values have not yet shown their type."""

    def write(self, table: pa.Table) -> None:
        ahead = 2 * self._workers.threads
        with closing(self._workers.stream(self._encode, text_batches(table), ahead)) as encoded:
            for batch, stored in encoded:
                self._needs_definition = self._needs_definition or self._would_be_misread(batch)
                self._sink.write(stored)

    def _encode(self, table: pa.Table) -> tuple[pa.Table, Bytes]:
        text = b"".join(json_lines(batch, for_file=True) for batch in table.to_batches())
        return table, compress_block(text, self._compression)

    def _would_be_misread(self, table: pa.Table) -> bool:
        for name in list(self._unproven):
            if any(map(_shows_type, table[name].chunks)):
                self._unproven.remove(name)
        floats = (column for column in table.columns if types.is_floating(column.type))
        # JSON has no NaN, so that is written as a string.
        return any(pc.is_finite(chunk).false_count for column in floats for chunk in column.chunks)

    def close(self) -> Sidecar | None:
        if not self._sink.tell():  # An empty stream has framing.
            self._sink.write(compress_block(b"", self._compression))
        return Sidecar(self._schema, {}) if self._needs_definition or self._unproven else None


def _shows_type(values: pa.Array) -> bool:
    if types.is_string(values.type):
        return parse_plain(fields_of(values), pa.timestamp("s"), is_loose=True) is None
    return bool(values.null_count < len(values))

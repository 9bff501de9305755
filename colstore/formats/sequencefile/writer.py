"""Writes a SequenceFile as Hive does: an empty key, and a row of text as the value."""

from typing import cast, get_args

import pyarrow as pa

from colstore.arrow.buffers import Bytes
from colstore.formats.protocols import WriteOptions
from colstore.formats.sequencefile.header import Kind, new_header
from colstore.formats.sequencefile.metadata import dialect_of, make_metadata
from colstore.formats.sequencefile.records import BLOCK_BYTES, pack_values
from colstore.formats.text.batches import BatchWriter
from colstore.formats.text.encode import RowEncoder
from colstore.formats.text.primitives import Cells
from colstore.io import Sink
from colstore.options import choice, option, size
from colstore.threads import Workers

COMPRESSION_TYPE = "mapreduce.output.fileoutputformat.compress.type"
BLOCK_SIZE = "io.seqfile.compress.blocksize"


class SequenceWriter(BatchWriter):
    def __init__(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> None:
        properties = options.properties
        encoder = RowEncoder(schema, dialect_of(properties), lines=False)
        super().__init__(sink, schema, encoder, workers)
        self._block_bytes = max(option(properties, BLOCK_SIZE, size(0, 10**9), BLOCK_BYTES), 1)
        metadata = make_metadata(schema, properties)
        # Hadoop's default, RECORD, makes most tables larger.
        kind = option(properties, COMPRESSION_TYPE, choice(*get_args(Kind)), "BLOCK")
        self._header = new_header(cast(Kind, kind), options.compression, metadata)
        sink.write(self._header.to_bytes())

    def _pack(self, rows: Cells, first_row: int) -> Bytes:
        return pack_values(rows, self._header, self._block_bytes)

    def close(self) -> None:
        self.flush()

"""Writes a SequenceFile as Hive does: an empty key, and a row of text as the value."""

from collections.abc import Mapping

import pyarrow as pa

from colstore.errors import UnsupportedError
from colstore.formats.protocols import WriteOptions
from colstore.formats.sequencefile.header import Kind, new_header
from colstore.formats.sequencefile.metadata import dialect_of, make_metadata
from colstore.formats.sequencefile.records import BLOCK_BYTES, pack_values
from colstore.formats.text.batches import BatchWriter
from colstore.formats.text.encode import RowEncoder
from colstore.io import Sink
from colstore.options import option, size
from colstore.threads import Workers

COMPRESSION_TYPE = "mapreduce.output.fileoutputformat.compress.type"
BLOCK_SIZE = "io.seqfile.compress.blocksize"
_KINDS: tuple[Kind, ...] = ("NONE", "RECORD", "BLOCK")


class SequenceWriter:
    def __init__(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> None:
        properties = options.properties
        encoder = RowEncoder(schema, dialect_of(properties), lines=False)
        block_bytes = max(option(properties, BLOCK_SIZE, size(0, 10**9), BLOCK_BYTES), 1)
        metadata = make_metadata(schema, properties)
        header = new_header(_kind(properties), options.compression, metadata)
        self._batches = BatchWriter(
            schema,
            encoder,
            lambda rows, _: pack_values(rows, header, block_bytes),
            sink.write,
            workers,
        )
        sink.write(header.to_bytes())

    def write(self, table: pa.Table) -> None:
        self._batches.write(table)

    def close(self) -> None:
        self._batches.flush()


def _kind(properties: Mapping[str, str]) -> Kind:
    """BLOCK by default: Hadoop's default, RECORD, makes most tables larger."""
    text = properties.get(COMPRESSION_TYPE, "BLOCK")
    for kind in _KINDS:
        if kind == text.upper():
            return kind
    raise UnsupportedError(f"{COMPRESSION_TYPE} must be NONE, RECORD or BLOCK, not {text!r}")

"""Hadoop's SequenceFile, as Hive uses it. formats/sequencefile.md gives the layout."""

from collections.abc import Sequence

import pyarrow as pa

from colstore.codecs import codec_names
from colstore.formats.protocols import Compat, Format, Reader, ReadOptions, WriteOptions, Writer
from colstore.formats.sequencefile.header import MAGIC, VERSION
from colstore.formats.sequencefile.reader import SequenceReader
from colstore.formats.sequencefile.writer import BLOCK_SIZE, COMPRESSION_TYPE, SequenceWriter
from colstore.formats.text.dialect import PROPERTIES
from colstore.io import Sink, Source
from colstore.threads import Workers


class SequenceFormat:
    name = "sequencefile"
    default_compression = "none"
    properties = PROPERTIES | {COMPRESSION_TYPE, BLOCK_SIZE}

    def sniff(self, source: Source) -> bool:
        """Text may begin with "SEQ" and a separator too, but not then with a Java class's name."""
        start = source.read(0, min(source.size, 133)).tobytes()
        if start[:3] != MAGIC or len(start) < 5 or not 4 <= start[3] <= VERSION:
            return False
        key_class = start[5 : 5 + start[4]]
        return key_class.translate(None, b"._$").isalnum() and b"." in key_class

    def codecs(self, compat: Compat) -> Sequence[str]:
        return codec_names()

    def open(self, source: Source, options: ReadOptions) -> Reader:
        return SequenceReader(source, options)

    def create(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> Writer:
        return SequenceWriter(sink, schema, options, workers)


FORMAT: Format = SequenceFormat()

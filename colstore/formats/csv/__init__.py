"""CSV and TSV, as people save them. `pyarrow.csv` parses and prints the fields."""

from collections.abc import Sequence

import pyarrow as pa

from colstore.codecs import codec_names
from colstore.formats.csv.options import PROPERTIES
from colstore.formats.csv.reader import CsvReader
from colstore.formats.csv.writer import CsvWriter
from colstore.formats.protocols import Compat, Format, Reader, ReadOptions, WriteOptions, Writer
from colstore.io import Sink, Source
from colstore.threads import Workers


class CsvFormat:
    name = "csv"
    default_compression = "none"
    properties = PROPERTIES

    def sniff(self, source: Source) -> bool:
        return False  # CSV has no magic bytes.

    def codecs(self, compat: Compat) -> Sequence[str]:
        return codec_names()

    def open(self, source: Source, options: ReadOptions) -> Reader:
        return CsvReader(source, options)

    def create(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> Writer:
        return CsvWriter(sink, schema, options, workers)


FORMAT: Format = CsvFormat()

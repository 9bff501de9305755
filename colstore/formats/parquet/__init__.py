"""Apache Parquet. /formats/parquet.md describes the bytes that colstore writes."""

from collections.abc import Sequence

import pyarrow as pa

from colstore.formats.parquet import compression, footer, times
from colstore.formats.parquet import options as settings
from colstore.formats.parquet.read.reader import ParquetReader
from colstore.formats.protocols import Compat, Format, Reader, ReadOptions, WriteOptions, Writer
from colstore.io import Sink, Source
from colstore.threads import Workers


class Parquet:
    name = "parquet"
    default_compression = "zstd"
    properties = frozenset({*settings.PROPERTIES, times.CALENDAR_PROPERTY, times.ZONE_PROPERTY})

    def sniff(self, source: Source) -> bool:
        return footer.is_parquet(source)

    def codecs(self, compat: Compat) -> Sequence[str]:
        return compression.writable(compat == "legacy")

    def open(self, source: Source, options: ReadOptions) -> Reader:
        return ParquetReader(source, options)

    def create(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> Writer:
        from colstore.formats.parquet.write.writer import ParquetWriter

        return ParquetWriter(sink, schema, settings.Settings.of(options), options, workers)


FORMAT: Format = Parquet()

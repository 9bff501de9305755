"""CSV and TSV, as people save them. `pyarrow.csv` parses and prints the fields."""

from collections.abc import Collection
from types import MappingProxyType

import pyarrow as pa

from colstore.formats.protocols import (
    Format,
    Reader,
    ReadOptions,
    WriteOptions,
    Writer,
)
from colstore.io import Sink, Source
from colstore.threads import Workers


class CsvFormat(Format):
    name = "csv"
    suffixes = (".csv", ".tsv")
    is_text = True
    is_self_describing = False
    infers_types = True
    suffix_properties = MappingProxyType({".tsv": {"field.delim": "\t"}})

    @property
    def properties(self) -> Collection[str]:
        from colstore.formats.csv.options import PROPERTIES

        return PROPERTIES

    @property
    def reading_properties(self) -> Collection[str]:
        from colstore.formats.csv.options import READING_ONLY

        return READING_ONLY

    def open(self, source: Source, options: ReadOptions) -> Reader:
        from colstore.formats.csv.reader import CsvReader

        return CsvReader(source, options)

    def create(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> Writer:
        from colstore.formats.csv.writer import CsvWriter

        return CsvWriter(sink, schema, options, workers)


FORMAT: Format = CsvFormat()

"""Hive's TEXTFILE (LazySimpleSerDe). formats/textfile.md gives the layout."""

from collections.abc import Collection

import pyarrow as pa

from colstore.formats.protocols import (
    Format,
    HiveClasses,
    Reader,
    ReadOptions,
    WriteOptions,
    Writer,
)
from colstore.io import Sink, Source
from colstore.threads import Workers

LAZY_SIMPLE_SERDE = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"


class TextFormat(Format):
    name = "textfile"
    suffixes = (".txt",)
    is_text = True
    is_self_describing = False
    holds_instants = False
    is_compared = True
    hive = HiveClasses(
        LAZY_SIMPLE_SERDE,
        "org.apache.hadoop.mapred.TextInputFormat",
        (
            "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
            "org.apache.hadoop.hive.ql.io.IgnoreKeyTextOutputFormat",
        ),
    )

    @property
    def properties(self) -> Collection[str]:
        from colstore.formats.text.dialect import PROPERTIES

        return PROPERTIES

    def sniff(self, source: Source) -> bool:
        from colstore.formats.text.sniff import is_hive_text

        return is_hive_text(source)

    def open(self, source: Source, options: ReadOptions) -> Reader:
        from colstore.formats.text.reader import TextReader

        return TextReader(source, options)

    def create(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> Writer:
        from colstore.formats.text.writer import TextWriter

        return TextWriter(sink, schema, options, workers)


FORMAT: Format = TextFormat()

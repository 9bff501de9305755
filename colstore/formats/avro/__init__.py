"""Avro object container files, through `fastavro`."""

from collections.abc import Sequence
from types import MappingProxyType

import pyarrow as pa

from colstore.formats.protocols import (
    Compat,
    Format,
    HiveClasses,
    Reader,
    ReadOptions,
    WriteOptions,
    Writer,
)
from colstore.io import Sink, Source
from colstore.plugins import require
from colstore.threads import Workers


class AvroFormat(Format):
    name = "avro"
    suffixes = (".avro",)
    magic = b"Obj\x01"
    hive = HiveClasses(
        "org.apache.hadoop.hive.serde2.avro.AvroSerDe",
        "org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat",
        ("org.apache.hadoop.hive.ql.io.avro.AvroContainerOutputFormat",),
        stored_as=("avrofile",),
    )
    default_compression = legacy_compression = "snappy"
    properties = compression_settings = ("avro.output.codec",)
    codec_spellings = MappingProxyType({"none": "null", "zlib": "deflate", "zstd": "zstandard"})
    deflate_name = "zlib"
    prefers_microseconds = True
    nanoseconds_to_read, nanoseconds_to_write = 50.0, 150.0
    holds_categories = False

    def codecs(self, compat: Compat) -> Sequence[str]:
        return "none", "zlib", "snappy", "bzip2", *(() if compat == "legacy" else ("zstd",))

    def open(self, source: Source, options: ReadOptions) -> Reader:
        require("fastavro", "avro", "fastavro")
        from colstore.formats.avro.reader import AvroReader

        return AvroReader(source, options)

    def create(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> Writer:
        require("fastavro", "avro", "fastavro")
        from colstore.formats.avro.writer import AvroWriter

        name = options.compression.name
        return AvroWriter(sink, schema, options, self.codec_spellings.get(name, name))


FORMAT: Format = AvroFormat()

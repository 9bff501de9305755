"""Apache ORC. formats/orc.md has the byte layout and the type mapping."""

from collections.abc import Collection, Sequence
from types import MappingProxyType

import pyarrow as pa

from colstore.errors import UnsupportedError
from colstore.formats.protocols import (
    Compat,
    Format,
    HiveClasses,
    Joiner,
    Reader,
    ReadOptions,
    Seal,
    WriteOptions,
    Writer,
)
from colstore.io import Sink, Source
from colstore.threads import Workers

_LEGACY_CODECS = ("none", "zlib", "snappy")


class Orc(Format):
    name = "orc"
    suffixes = (".orc",)
    magic = b"ORC"
    trailing_magic = (b"ORC",)
    is_columnar = True
    nanoseconds_to_read, nanoseconds_to_write = 0.22, 1.3
    legacy_holds_instants = False
    is_compared = True
    hive = HiveClasses(
        "org.apache.hadoop.hive.ql.io.orc.OrcSerde",
        "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat",
        ("org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat",),
        stored_as=("orcfile",),
    )
    default_compression = "zstd"
    legacy_compression = "zlib"
    compression_settings = ("orc.compress", "hive.exec.orc.default.compress")
    codec_spellings = MappingProxyType({"gzip": "zlib"})
    deflate_name = "zlib"
    block_size_property = "orc.stripe.size"
    block_rows_property = "orc.stripe.row.count"
    bloom_filter_scope = "zone"
    bloom_filter_property = "orc.bloom.filter.columns"
    by_position_property = "orc.force.positional.evolution"

    @property
    def properties(self) -> Collection[str]:
        from colstore.formats.orc.options import NAMES

        return NAMES

    def sniff(self, source: Source) -> bool:
        from colstore.formats.orc.footer import has_postscript

        return has_postscript(source)

    def codecs(self, compat: Compat) -> Sequence[str]:
        """Asked for gzip, the writer uses ORC's ZLIB."""
        from colstore.formats.orc import proto

        return (*(_LEGACY_CODECS if compat == "legacy" else proto.CODECS), "gzip")

    def open(self, source: Source, options: ReadOptions) -> Reader:
        from colstore.formats.orc.read.reader import EmptyReader, OrcReader

        return OrcReader(source, options) if source.size else EmptyReader(options)

    def create(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> Writer:
        from colstore.formats.orc.write.writer import OrcWriter

        name, known = options.compression.name, self.codecs(options.compat)
        if name not in known:
            raise UnsupportedError(
                f"ORC with compat={options.compat!r} has no codec {name!r}; use {', '.join(known)}"
            )
        return OrcWriter(sink, schema, options, workers)

    def seals(self, tail: bytearray) -> Sequence[Seal]:
        from colstore.formats.orc.footer import seals

        return seals(tail)

    def joiner(self) -> Joiner:
        from colstore.formats.orc.write.join import OrcJoiner

        return OrcJoiner()


FORMAT: Format = Orc()

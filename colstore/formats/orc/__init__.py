"""Apache ORC. formats/orc.md has the byte layout and the type mapping."""

from collections.abc import Collection, Sequence
from types import MappingProxyType

from colstore.formats.lazy import LazyFormat
from colstore.formats.protocols import Compat, HiveClasses, Joiner, Seal
from colstore.io import Source

_LEGACY_CODECS = ("none", "zlib", "snappy")


class Orc(LazyFormat):
    name = "orc"
    reader = "colstore.formats.orc.read.reader:open_reader"
    writer = "colstore.formats.orc.write.writer:OrcWriter"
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

    def seals(self, tail: bytearray) -> Sequence[Seal]:
        from colstore.formats.orc.footer import seals

        return seals(tail)

    def joiner(self) -> Joiner:
        from colstore.formats.orc.write.join import OrcJoiner

        return OrcJoiner()


FORMAT = Orc()

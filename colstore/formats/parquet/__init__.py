"""Apache Parquet. /formats/parquet.md describes the bytes that colstore writes."""

from collections.abc import Collection, Sequence
from types import MappingProxyType

from colstore.formats.lazy import LazyFormat
from colstore.formats.protocols import Compat, HiveClasses, Joiner, Seal
from colstore.io import Source


class Parquet(LazyFormat):
    name = "parquet"
    reader = "colstore.formats.parquet.read.reader:ParquetReader"
    writer = "colstore.formats.parquet.write.writer:ParquetWriter"
    suffixes = (".parquet", ".pq", ".parq")
    magic = b"PAR1"
    trailing_magic = (b"PAR1", b"PARE")
    is_columnar = True
    nanoseconds_to_read, nanoseconds_to_write = 0.22, 1.3
    holds_variants = True
    needs_same_columns = True
    prefers_microseconds = True
    is_compared = True
    hive = HiveClasses(
        "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
        "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
        ("org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",),
        stored_as=("parquetfile",),
    )
    default_compression = "zstd"
    legacy_compression = "snappy"
    compression_settings = ("parquet.compression",)
    codec_spellings = MappingProxyType({"zlib": "gzip", "none": "uncompressed", "lz4": "lz4_raw"})
    block_size_property = "parquet.block.size"
    block_rows_property = "parquet.block.row.count.limit"
    search_property = "colstore.parquet.search"
    bloom_filter_scope = "split"
    zone_rows = 20_000

    @property
    def properties(self) -> Collection[str]:
        from colstore.formats.parquet import options as settings
        from colstore.formats.parquet import times

        return frozenset({*settings.PROPERTIES, times.CALENDAR_PROPERTY, times.ZONE_PROPERTY})

    def sniff(self, source: Source) -> bool:
        from colstore.formats.parquet import footer

        return footer.is_parquet(source)

    def codecs(self, compat: Compat) -> Sequence[str]:
        from colstore.formats.parquet import compression

        return compression.writable(compat == "legacy")

    def seals(self, tail: bytearray) -> Sequence[Seal]:
        from colstore.formats.parquet.checksums import seals

        return seals(tail)

    def joiner(self) -> Joiner:
        from colstore.formats.parquet.write.join import ParquetJoiner

        return ParquetJoiner()


FORMAT = Parquet()

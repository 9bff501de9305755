"""Hadoop's SequenceFile, as Hive uses it. formats/sequencefile.md gives the layout."""

from collections.abc import Collection, Sequence

from colstore.codecs import codec_names
from colstore.formats.lazy import LazyFormat
from colstore.formats.protocols import Compat, HiveClasses
from colstore.formats.text import LAZY_SIMPLE_SERDE
from colstore.io import Source


class SequenceFormat(LazyFormat):
    name = "sequencefile"
    reader = "colstore.formats.sequencefile.reader:SequenceReader"
    writer = "colstore.formats.sequencefile.writer:SequenceWriter"
    suffixes = (".seq",)
    magic = b"SEQ"
    is_self_describing = False
    holds_instants = False
    is_compared = True
    hive = HiveClasses(
        LAZY_SIMPLE_SERDE,
        "org.apache.hadoop.mapred.SequenceFileInputFormat",
        (
            "org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat",
            "org.apache.hadoop.mapred.SequenceFileOutputFormat",
        ),
    )
    deflate_name = "zlib"

    @property
    def properties(self) -> Collection[str]:
        from colstore.formats.sequencefile.writer import BLOCK_SIZE, COMPRESSION_TYPE
        from colstore.formats.text.dialect import PROPERTIES

        return PROPERTIES | {COMPRESSION_TYPE, BLOCK_SIZE}

    def sniff(self, source: Source) -> bool:
        """Text may begin with "SEQ" and a separator too, but not then with a Java class's name."""
        from colstore.formats.sequencefile.header import MAGIC, VERSION

        start = source.read(0, min(source.size, 133)).tobytes()
        if start[:3] != MAGIC or len(start) < 5 or not 4 <= start[3] <= VERSION:
            return False
        key_class = start[5 : 5 + start[4]]
        return key_class.translate(None, b"._$").isalnum() and b"." in key_class

    def codecs(self, compat: Compat) -> Sequence[str]:
        return codec_names()


FORMAT = SequenceFormat()

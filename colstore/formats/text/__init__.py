"""Hive's TEXTFILE (LazySimpleSerDe). formats/textfile.md gives the layout."""

from collections.abc import Collection

from colstore.formats.lazy import LazyFormat
from colstore.formats.protocols import HiveClasses
from colstore.io import Source

LAZY_SIMPLE_SERDE = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"


class TextFormat(LazyFormat):
    name = "textfile"
    reader = "colstore.formats.text.reader:TextReader"
    writer = "colstore.formats.text.writer:TextWriter"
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


FORMAT = TextFormat()

"""CSV and TSV, as people save them."""

from collections.abc import Collection, Mapping
from types import MappingProxyType

from colstore.formats.lazy import LazyFormat

_SERDE_NAMES = {
    "separatorChar": "field.delim",
    "quoteChar": "quote.delim",
    "escapeChar": "escape.delim",
}
# What OpenCSVSerde does, where colstore would otherwise go by the file.
_SERDE_BEHAVIOUR = {"colstore.csv.header.rows": "0", "colstore.csv.empty.fields": "text"}
_SERDE_DEFAULTS = {"field.delim": ",", "skip.header.line.count": "0", "skip.footer.line.count": "0"}


class CsvFormat(LazyFormat):
    name = "csv"
    reader = "colstore.formats.csv.reader:CsvReader"
    writer = "colstore.formats.csv.writer:CsvWriter"
    suffixes = (".csv", ".tsv")
    is_text = True
    is_self_describing = False
    infers_types = True
    text_serdes = ("org.apache.hadoop.hive.serde2.OpenCSVSerde",)
    suffix_properties = MappingProxyType({".tsv": {"field.delim": "\t"}})

    @property
    def properties(self) -> Collection[str]:
        from colstore.formats.csv.options import PROPERTIES

        return PROPERTIES

    @property
    def reading_properties(self) -> Collection[str]:
        from colstore.formats.csv.options import READING_ONLY

        return READING_ONLY

    def from_serde_properties(self, given: Mapping[str, str]) -> dict[str, str]:
        kept = {key: value for key, value in given.items() if key not in _SERDE_NAMES.values()}
        kept.pop("serialization.format", None)
        return _SERDE_DEFAULTS | _SERDE_BEHAVIOUR | self.own_properties({"escapeChar": '"'} | kept)

    def own_properties(self, given: Mapping[str, str]) -> dict[str, str]:
        kept = dict(given)
        own = {_SERDE_NAMES[key]: kept.pop(key)[:1] for key in given if key in _SERDE_NAMES}
        # The SerDe takes its default escape, the quote, to mean opencsv's, the backslash.
        if own.get("escape.delim") == '"':
            own["escape.delim"] = "\\"
        return kept | own

    def to_serde_properties(self, properties: dict[str, str]) -> dict[str, str] | None:
        if not _SERDE_BEHAVIOUR.items() <= properties.items():
            return None
        for key in _SERDE_BEHAVIOUR:
            del properties[key]
        return {
            name: properties.pop(key) for name, key in _SERDE_NAMES.items() if key in properties
        }


FORMAT = CsvFormat()

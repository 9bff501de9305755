"""JSON Lines: an object for each row, as in logs and in Hive's JsonSerDe tables."""

from collections.abc import Mapping

from colstore.errors import SchemaError
from colstore.formats.lazy import LazyFormat
from colstore.formats.protocols import HiveClasses

_ENCODING, _MALFORMED = "serialization.encoding", "colstore.text.malformed"
_BINARY = "colstore.json.binary"


class JsonFormat(LazyFormat):
    name = "json"
    reader = "colstore.formats.jsonl.reader:JsonReader"
    writer = "colstore.formats.jsonl.writer:JsonWriter"
    suffixes = (".jsonl", ".ndjson", ".json")
    is_text = True
    nanoseconds_to_read, nanoseconds_to_write = 4.0, 11.0
    is_self_describing = False
    infers_types = True
    properties = (_ENCODING, _MALFORMED, _BINARY, "timestamp.formats")
    reading_properties = (_ENCODING, _BINARY)
    text_serdes = (
        "org.apache.hive.hcatalog.data.JsonSerDe",
        "org.apache.hadoop.hive.serde2.JsonSerDe",
        "org.openx.data.jsonserde.JsonSerDe",
    )
    hive = HiveClasses(
        text_serdes[0],
        "org.apache.hadoop.mapred.TextInputFormat",
        ("org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",),
        stored_as=("jsonfile",),
    )

    def from_serde_properties(self, given: Mapping[str, str]) -> dict[str, str]:
        kept = dict(given)
        # AWS Glue lists the columns again in `paths`.
        for idle in ("serialization.format", "paths"):
            kept.pop(idle, None)
        if kept.get("case.insensitive", "").lower() == "true":
            del kept["case.insensitive"]
        return kept

    def own_properties(self, given: Mapping[str, str]) -> dict[str, str]:
        kept = dict(given)
        if (ignores := kept.pop("ignore.malformed.json", None)) is not None:
            kept[_MALFORMED] = "null" if ignores.lower() == "true" else "error"
        for key in ("skip.header.line.count", "skip.footer.line.count"):
            if kept.get(key, "0") != "0":
                raise SchemaError(f"the property {key!r} is not supported for JSON")
        return kept


FORMAT = JsonFormat()

"""JSON Lines: an object for each row, as in logs and in Hive's JsonSerDe tables."""

from collections.abc import Collection, Mapping

import pyarrow as pa

from colstore.errors import SchemaError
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

_ENCODING, _MALFORMED = "serialization.encoding", "colstore.text.malformed"
_BINARY = "colstore.json.binary"


class JsonFormat(Format):
    name = "json"
    suffixes = (".jsonl", ".ndjson", ".json")
    is_text = True
    is_self_describing = False
    infers_types = True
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

    @property
    def properties(self) -> Collection[str]:
        return _ENCODING, _MALFORMED, _BINARY, "timestamp.formats"

    @property
    def reading_properties(self) -> Collection[str]:
        return _ENCODING, _BINARY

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

    def open(self, source: Source, options: ReadOptions) -> Reader:
        from colstore.formats.jsonl.reader import JsonReader

        return JsonReader(source, options)

    def create(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> Writer:
        from colstore.formats.jsonl.writer import JsonWriter

        return JsonWriter(sink, schema, options, workers)


FORMAT: Format = JsonFormat()

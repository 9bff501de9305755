"""Lines that a regular expression cuts into columns, as in Hive's RegexSerDe tables."""

from collections.abc import Mapping

import pyarrow as pa

from colstore.errors import UnsupportedError
from colstore.formats.lazy import LazyFormat
from colstore.formats.protocols import WriteOptions, Writer
from colstore.io import Sink
from colstore.threads import Workers

PATTERN, IGNORES_CASE = "input.regex", "input.regex.case.insensitive"
AS_FOR_TEXT = (
    "serialization.encoding",
    "skip.header.line.count",
    "skip.footer.line.count",
    "timestamp.formats",
    "colstore.text.malformed",
)


class RegexFormat(LazyFormat):
    name = "regex"
    reader = "colstore.formats.regex.reader:RegexReader"
    is_text = True
    is_self_describing = False
    text_serdes = (
        "org.apache.hadoop.hive.serde2.RegexSerDe",
        "org.apache.hadoop.hive.contrib.serde2.RegexSerDe",
    )
    properties = (PATTERN, IGNORES_CASE, *AS_FOR_TEXT)

    def from_serde_properties(self, given: Mapping[str, str]) -> dict[str, str]:
        return {key: value for key, value in given.items() if key != "serialization.format"}

    def to_serde_properties(self, properties: dict[str, str]) -> dict[str, str]:
        return {key: properties.pop(key) for key in (PATTERN, IGNORES_CASE) if key in properties}

    def create(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> Writer:
        return _NoRows()


class _NoRows:
    """A table of this format can be made and emptied, but only LOAD DATA fills it."""

    def write(self, table: pa.Table) -> None:
        if table.num_rows:
            raise UnsupportedError("a regular expression can only read lines; write another format")

    def close(self) -> None:
        return None


FORMAT = RegexFormat()

"""ROW FORMAT, STORED AS and lists of properties, to and from a format's name and properties."""

from collections.abc import Mapping

from colstore.errors import ColstoreError, suggestion
from colstore.formats import NAMES
from colstore.sql.parse.cursor import Cursor, Name
from colstore.table.metadata.properties import check_properties
from colstore.types.hive import quote_string

_DELIMITED_FORMATS = (None, "textfile", "sequencefile", "csv")
_DELIMITERS = {
    "FIELDS TERMINATED BY": "field.delim",
    "ESCAPED BY": "escape.delim",
    "COLLECTION ITEMS TERMINATED BY": "collection.delim",
    "MAP KEYS TERMINATED BY": "mapkey.delim",
    "LINES TERMINATED BY": "line.delim",
    "NULL DEFINED AS": "serialization.null.format",
}
_HIVE = "org.apache.hadoop.hive."
_SERDES = {
    f"{_HIVE}serde2.lazy.LazySimpleSerDe": ("textfile", "sequencefile"),
    f"{_HIVE}ql.io.orc.OrcSerde": ("orc",),
    f"{_HIVE}ql.io.parquet.serde.ParquetHiveSerDe": ("parquet",),
}
_INPUT_FORMATS = {
    "org.apache.hadoop.mapred.TextInputFormat": "textfile",
    "org.apache.hadoop.mapred.SequenceFileInputFormat": "sequencefile",
    f"{_HIVE}ql.io.orc.OrcInputFormat": "orc",
    f"{_HIVE}ql.io.parquet.MapredParquetInputFormat": "parquet",
}
_OUTPUT_FORMATS = {
    f"{_HIVE}ql.io.HiveIgnoreKeyTextOutputFormat": "textfile",
    f"{_HIVE}ql.io.IgnoreKeyTextOutputFormat": "textfile",
    f"{_HIVE}ql.io.HiveSequenceFileOutputFormat": "sequencefile",
    "org.apache.hadoop.mapred.SequenceFileOutputFormat": "sequencefile",
    f"{_HIVE}ql.io.orc.OrcOutputFormat": "orc",
    f"{_HIVE}ql.io.parquet.MapredParquetOutputFormat": "parquet",
}
# What SHOW CREATE TABLE prints of a metastore's own records. None of it bears on the rows.
_BOOKKEEPING = frozenset(
    {
        "COLUMN_STATS_ACCURATE",
        "last_modified_by",
        "last_modified_time",
        "numFiles",
        "numRows",
        "rawDataSize",
        "totalSize",
        "transient_lastDdlTime",
    }
)


def read_storage(cursor: Cursor) -> tuple[str | None, dict[str, str]]:
    """The format, if one is named, and the properties that ROW FORMAT sets."""
    cursor.refuse("STORED BY")
    place = cursor.here()
    allowed: tuple[str | None, ...] = (None, *NAMES)
    properties: dict[str, str] = {}
    if cursor.accept("ROW FORMAT SERDE"):
        allowed = _SERDES[_known(cursor.string(), _SERDES, "SerDe")]
        properties = read_properties(cursor) if cursor.accept("WITH SERDEPROPERTIES") else {}
    elif cursor.accept("ROW FORMAT"):
        allowed, properties = _DELIMITED_FORMATS, _read_delimiters(cursor)
    format = _read_format(cursor) if cursor.accept("STORED AS") else allowed[0]
    if format not in allowed:
        raise place.error(f"this ROW FORMAT does not go with {format} files")
    return format, properties


def _known(name: Name, known: Mapping[str, object], what: str) -> str:
    if name.text not in known:
        raise name.error(
            f"the {what} {name.text!r} is not supported; {suggestion(name.text, known)}"
        )
    return name.text


def _read_delimiters(cursor: Cursor) -> dict[str, str]:
    place = cursor.here()
    cursor.expect("DELIMITED")
    found = {
        key: cursor.string().text for words, key in _DELIMITERS.items() if cursor.accept(words)
    }
    return _checked(found, place)


def _read_format(cursor: Cursor) -> str:
    if cursor.accept("INPUTFORMAT"):
        format = _INPUT_FORMATS[_known(cursor.string(), _INPUT_FORMATS, "input format")]
        cursor.expect("OUTPUTFORMAT")
        output = cursor.string()
        if _OUTPUT_FORMATS[_known(output, _OUTPUT_FORMATS, "output format")] != format:
            raise output.error(f"this output format does not write {format} files")
        return format
    name = cursor.name()
    format = {"orcfile": "orc", "parquetfile": "parquet"}.get(name.text.lower(), name.text.lower())
    if format not in NAMES:
        raise name.error(f"STORED AS {name.text} is not supported; {suggestion(format, NAMES)}")
    return format


def read_properties(cursor: Cursor) -> dict[str, str]:
    """('key'='value', ...), with names that no format knows refused."""

    def pair() -> tuple[str, str]:
        key = cursor.string().text
        cursor.expect("=")
        return key, cursor.string().text

    place = cursor.here()
    found = {key: value for key, value in cursor.several(pair) if key not in _BOOKKEEPING}
    if found.pop("transactional", "false").lower() != "false":
        raise place.error("transactional tables are not supported")
    return _checked(found, place)


def _checked(properties: dict[str, str], place: Name) -> dict[str, str]:
    """The properties under one name each."""
    if properties.pop("line.delim", "\n") not in ("\n", "10"):
        raise place.error("LINES TERMINATED BY can only be '\\n', as in Hive")
    if "colelction.delim" in properties:
        properties["collection.delim"] = properties.pop("colelction.delim")
    # Hive falls back on this for the field delimiter, and gives every table the value 1.
    if (fallback := properties.pop("serialization.format", "1")) != "1":
        properties.setdefault("field.delim", fallback)
    try:
        check_properties({k: v for k, v in properties.items() if k != "EXTERNAL"})
    except ColstoreError as error:
        raise place.error(str(error)) from None
    return properties


def spell_storage(
    format: str | None, properties: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """The ROW FORMAT and STORED AS lines, and the properties that they leave unsaid."""
    rest, lines = dict(properties), []
    if format in _DELIMITED_FORMATS:
        if "escape.delim" in rest:
            rest.setdefault("field.delim", "\x01")  # ESCAPED BY cannot stand alone.
        for words, key in _DELIMITERS.items():
            if key in rest:
                lines.append(f"  {words} {quote_string(rest.pop(key))}")
    if lines:
        lines.insert(0, "ROW FORMAT DELIMITED")
    if format is not None:
        lines.append(f"STORED AS {format.upper()}")
    return lines, rest


def spell_properties(properties: Mapping[str, str]) -> str:
    pairs = (f"{quote_string(key)}={quote_string(value)}" for key, value in properties.items())
    return f"({', '.join(pairs)})"

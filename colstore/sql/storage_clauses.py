"""ROW FORMAT, STORED AS and lists of properties, to and from a format's name and properties."""

import itertools
from collections.abc import Callable, Mapping, Sequence

from colstore.errors import ColstoreError, UnsupportedError, suggestion
from colstore.formats.protocols import HiveClasses
from colstore.formats.registry import HIVE_TEXT, all_formats, format_names, get_format, is_delimited
from colstore.sql.parse.cursor import Cursor
from colstore.sql.parse.syntax import Name
from colstore.table.metadata.properties import check_declared
from colstore.types.hive import quote_string

_DELIMITERS = {
    "FIELDS TERMINATED BY": "field.delim",
    "ESCAPED BY": "escape.delim",
    "COLLECTION ITEMS TERMINATED BY": "collection.delim",
    "MAP KEYS TERMINATED BY": "mapkey.delim",
    "LINES TERMINATED BY": "line.delim",
    "NULL DEFINED AS": "serialization.null.format",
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
    allowed: list[str | None] = [None, *format_names()]
    properties: dict[str, str] = {}
    if cursor.accept("ROW FORMAT SERDE"):
        formats, properties = read_serde(cursor)
        allowed = [*formats]
    elif cursor.accept("ROW FORMAT"):
        allowed = [None, *filter(is_delimited, format_names())]
        properties = _read_delimiters(cursor)
    format = read_format(cursor) if cursor.accept("STORED AS") else allowed[0]
    if format == HIVE_TEXT and allowed[0] and get_format(allowed[0]).text_serdes:
        format = allowed[0]
    if None in allowed and format and get_format(format).is_self_describing:
        return format, {}  # As in Hive, delimiters mean nothing to such a format.
    if format not in allowed:
        raise place.error(f"this ROW FORMAT does not go with {format} files")
    return format, properties


def read_serde(cursor: Cursor) -> tuple[list[str], dict[str, str]]:
    """The formats that a SerDe's class goes with, and the table properties that it amounts to."""
    serde = cursor.string()
    has_properties = cursor.accept("WITH SERDEPROPERTIES")
    for format in all_formats():
        if serde.text in format.text_serdes:  # It reads text files in its own way.
            given = read_pairs(cursor) if has_properties else {}
            return [format.name], _checked(format.from_serde_properties(given), serde)
    formats = _formats_of_class(serde, "SerDe", lambda hive: [hive.serde])
    return formats, read_properties(cursor) if has_properties else {}


def _read_delimiters(cursor: Cursor) -> dict[str, str]:
    place = cursor.here()
    cursor.expect("DELIMITED")
    found = {
        key: cursor.string().text for words, key in _DELIMITERS.items() if cursor.accept(words)
    }
    return _checked(found, place)


def read_format(cursor: Cursor) -> str:
    if cursor.accept("INPUTFORMAT"):
        read = _formats_of_class(cursor.string(), "input format", lambda hive: [hive.input_format])
        cursor.expect("OUTPUTFORMAT")
        output = cursor.string()
        if read[0] not in _formats_of_class(output, "output format", lambda h: h.output_formats):
            raise output.error(f"this output format does not write {read[0]} files")
        return read[0]
    name = cursor.name()
    for format in all_formats():
        if name.text.lower() in (format.name, *(format.hive.stored_as if format.hive else ())):
            return format.name
    hint = suggestion(name.text, format_names())
    raise name.error(f"STORED AS {name.text} is not supported; {hint}")


def _formats_of_class(
    name: Name, role: str, classes: Callable[[HiveClasses], Sequence[str]]
) -> list[str]:
    """The formats that have a Java class in some role."""
    known = {format.name: classes(format.hive) for format in all_formats() if format.hive}
    if found := [format for format, names in known.items() if name.text in names]:
        return found
    hint = suggestion(name.text, itertools.chain(*known.values()))
    raise name.error(f"the {role} {name.text!r} is not supported; {hint}")


def read_pairs(cursor: Cursor) -> dict[str, str]:
    """('key'='value', ...), less a metastore's own records."""

    def pair() -> tuple[str, str]:
        key = cursor.string().text
        cursor.expect("=")
        return key, cursor.string().text

    return {key: value for key, value in cursor.several(pair) if key not in _BOOKKEEPING}


def read_properties(cursor: Cursor) -> dict[str, str]:
    """A table's properties, with those that look like ours misspelt refused."""
    place = cursor.here()
    found = read_pairs(cursor)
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
        check_declared(properties)
    except ColstoreError as error:
        raise place.error(str(error)) from None
    return properties


def spell_storage(
    format: str | None, properties: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """The ROW FORMAT and STORED AS lines, and the properties that they leave unsaid."""
    rest, lines = dict(properties), []
    if format and (serde := get_format(format).to_serde_properties(rest)) is not None:
        lines.append(f"ROW FORMAT SERDE {quote_string(get_format(format).text_serdes[0])}")
        if serde:
            lines.append(f"WITH SERDEPROPERTIES {spell_properties(serde)}")
        return [*lines, "STORED AS TEXTFILE"], rest
    if format and get_format(format).hive is None:
        raise UnsupportedError(f"Hive has no table format that reads these {format} files")
    if format is None or is_delimited(format):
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

"""Column defaults: what Spark shows, after ADD COLUMN ... DEFAULT, in the files that lack it.

Its later Parquet files note the value as a SQL literal, under EXISTS_DEFAULT.
"""

import json
import re
from contextlib import suppress

import pyarrow as pa

from colstore.errors import UnsupportedError

_SPARK_SCHEMA, _KEY = b"org.apache.spark.sql.parquet.row.metadata", "EXISTS_DEFAULT"
_OWN_NOTE = b"colstore.exists.defaults"
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_LITERAL = re.compile(
    r"(?P<bare>-?[0-9.]+(?:E-?[0-9]+)?|true|false)(?:[YSLDF]|BD)?"
    r"|(?:DATE |TIMESTAMP_NTZ )?'(?P<quoted>(?:[^'\\]|\\['\\])*)'"
    r"|CAST\('(?P<cast>[^'\\]*)' AS (?:FLOAT|DOUBLE)\)",
    re.IGNORECASE,
)
_NULL = re.compile(r"NULL|CAST\(NULL AS .*\)", re.IGNORECASE)


def noted_defaults(schema: pa.Schema) -> dict[str, str]:
    """The literals that one file notes, by the column's name in lower case."""
    metadata = schema.metadata or {}
    with suppress(*_MALFORMED):
        if _OWN_NOTE in metadata:
            return {name: str(text) for name, text in json.loads(metadata[_OWN_NOTE]).items()}
        if _KEY.encode() in (note := metadata.get(_SPARK_SCHEMA, b"")):
            fields = (field for field in json.loads(note)["fields"] if _KEY in field["metadata"])
            literals = {field["name"].lower(): field["metadata"][_KEY] for field in fields}
            return {name: text for name, text in literals.items() if not _NULL.fullmatch(text)}
    return {}


def with_defaults(schema: pa.Schema, defaults: dict[str, str]) -> pa.Schema:
    """Spark's note is dropped from files that are rewritten, while older ones may still need it."""
    note = {_OWN_NOTE: json.dumps(defaults)}
    return schema.with_metadata({**(schema.metadata or {}), **note}) if defaults else schema


def for_present_defaults(schema: pa.Schema) -> pa.Schema:
    """Without those of columns that it lacks, which a later column of the name would inherit."""
    if not (noted := noted_defaults(schema)):
        return schema
    names = {name.lower() for name in schema.names}
    if (kept := {name: text for name, text in noted.items() if name in names}) == noted:
        return schema
    others = {k: v for k, v in schema.metadata.items() if k not in (_OWN_NOTE, _SPARK_SCHEMA)}
    return with_defaults(schema.with_metadata(others), kept)


def default_value(literal: str, field: pa.Field) -> pa.Scalar:
    if found := _LITERAL.fullmatch(literal):
        text = re.sub(r"\\(.)", r"\1", found[found.lastindex or 0])
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return pa.scalar(text).cast(field.type)
    raise UnsupportedError(
        f"it lacks the column {field.name!r}, whose DEFAULT in Spark is {literal:.60}, which "
        "colstore cannot work out; leave the column out, or rewrite the table with Spark"
    )

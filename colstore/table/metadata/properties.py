"""Table properties: the names that exist, and those that the table layer itself reads."""

import re
from collections.abc import Mapping

from colstore.errors import UnsupportedError, is_near_miss, suggestion
from colstore.formats.registry import all_formats, get_format
from colstore.io.location import CREDENTIAL_KEY
from colstore.options import boolean, option

BUCKETING_VERSION = "bucketing_version"
MERGE_SCHEMA = "colstore.merge.schema"
_TRANSACTIONAL = "transactional"
_MALFORMED = "colstore.text.malformed"
_OWN = frozenset({BUCKETING_VERSION, MERGE_SCHEMA, _TRANSACTIONAL, "comment"})
# Properties, as `key=value`, with which Hive or Spark would read or write other rows than we do.
_CHANGES_ROWS = re.compile(
    r"((parquet|orc)\.column\.index\.access|dots\.in\.keys|immutable)=true"
    r"|case\.insensitive=false"
    r"|(mapping\.[^=]+|storage\.location\.template)=.+"
    r"|(avro\.schema\.\w+|storage_handler|textinputformat\.record\.delimiter)=.+"
    r"|(table_type|spark\.sql\.sources\.provider)=(iceberg|delta|hudi)",
    re.IGNORECASE | re.DOTALL,
)


def check_properties(properties: Mapping[str, object] | None) -> dict[str, str]:
    """The properties with their values as text. One that no format knows is refused."""
    if not properties:
        return {}
    if not isinstance(properties, Mapping):
        raise UnsupportedError(f"properties= takes a dict, not a {type(properties).__name__}")
    known = set(_OWN)
    for format in all_formats():
        known.update(format.properties)
        if known.issuperset(properties):
            break
    for key in properties:
        if key not in known:
            raise UnsupportedError(
                f"unknown property {key!r}; {suggestion(str(key), sorted(known))}"
            )
    checked = {key: _as_text(value) for key, value in properties.items()}
    check_not_transactional(checked)
    return checked


def check_declared(properties: Mapping[str, str]) -> None:
    """A statement may give a table properties of its own, but not ours misspelt."""
    known = sorted(_OWN.union(*(format.properties for format in all_formats())))
    for key, value in properties.items():
        if key in known:
            continue
        if CREDENTIAL_KEY.fullmatch(key):
            raise UnsupportedError(
                f"the property {key!r} is a credential, and properties are stored in the table's "
                "files; give it in the environment, or in the LOCATION's URI"
            )
        if key.startswith("colstore.") or any(is_near_miss(key, ours) for ours in known):
            raise UnsupportedError(f"unknown property {key!r}; {suggestion(key, known)}")
        if _CHANGES_ROWS.fullmatch(f"{key}={value}"):
            raise UnsupportedError(f"the property {key!r} is not supported, and cannot be ignored")


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def check_not_transactional(properties: Mapping[str, str]) -> None:
    if option(properties, _TRANSACTIONAL, boolean, False):
        raise UnsupportedError("Hive ACID (transactional) tables are not supported")


def used_by(format_name: str, properties: Mapping[str, str]) -> dict[str, str]:
    """The properties that a table of this format keeps. Leniency is for one read, so it is not."""
    known = {*get_format(format_name).properties, "comment"}
    return {key: value for key, value in properties.items() if key in known and key != _MALFORMED}

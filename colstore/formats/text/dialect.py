"""The table properties of Hive's LazySimpleSerDe, and the types that it can hold."""

import codecs
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
from pyarrow import types

from colstore.errors import SchemaError, UnsupportedError
from colstore.formats.text.encoding import ENCODING
from colstore.options import boolean, choice, integer, option
from colstore.types.storage import check_schema, children, hive_field

MALFORMED = "colstore.text.malformed"
NULL_FORMAT = "serialization.null.format"
ESCAPE = "escape.delim"
ESCAPE_CRLF = "serialization.escape.crlf"
TAKES_REST = "serialization.last.column.takes.rest"
TIMESTAMP_FORMATS = "timestamp.formats"
DELIMITERS = ("field.delim", "collection.delim", "mapkey.delim")
_OLD_NAMES = {"field.delim": "serialization.format", "collection.delim": "colelction.delim"}
_MORE_LEVELS = "hive.serialization.extend.nesting.levels"
_ALL_LEVELS = "hive.serialization.extend.additional.nesting.levels"
EXTENDED_BOOLEANS = "hive.lazysimple.extended_boolean_literal"
_HEADER, _FOOTER = "skip.header.line.count", "skip.footer.line.count"

LAYOUT_PROPERTIES = frozenset({
    *DELIMITERS, *_OLD_NAMES.values(), "line.delim", NULL_FORMAT, ESCAPE, ESCAPE_CRLF, ENCODING,
    TAKES_REST, _MORE_LEVELS, _ALL_LEVELS, EXTENDED_BOOLEANS, TIMESTAMP_FORMATS, _HEADER, _FOOTER,
})  # fmt: skip
"""Those that say what a file's bytes mean."""
PROPERTIES = LAYOUT_PROPERTIES | {MALFORMED}

LINE_ENDS = b"\n\r"
_SEPARATORS = bytes([*range(1, 9), 11, *range(14, 27), *range(28, 32), *range(128, 256)])
_PRIMITIVES = (
    types.is_boolean, types.is_signed_integer, types.is_floating, types.is_decimal128,
    types.is_string, types.is_binary, types.is_date32, types.is_timestamp,
)  # fmt: skip


@dataclass(frozen=True)
class Dialect:
    separators: bytes
    """One for each level of nesting, the columns' first."""
    null: bytes
    escape: int | None
    escapes_line_ends: bool
    last_takes_rest: bool
    extended_booleans: bool
    timestamp_formats: tuple[str, ...]
    header_lines: int
    footer_lines: int
    encoding: str
    lenient: bool
    """Whether a malformed field gives what Hive gives, and not an error."""

    @classmethod
    def of(cls, properties: Mapping[str, str]) -> Self:
        if properties.get("line.delim", "\n") not in ("\n", "10"):
            raise UnsupportedError("line.delim can only be a line feed, as in Hive")
        levels = 24 if option(properties, _MORE_LEVELS, boolean, False) else 8
        levels = len(_SEPARATORS) if option(properties, _ALL_LEVELS, boolean, False) else levels
        first = [_byte(properties, name, level + 1) for level, name in enumerate(DELIMITERS)]
        return cls(
            separators=bytes(first) + _SEPARATORS[3:levels],
            null=properties.get(NULL_FORMAT, "\\N").encode(errors="replace"),
            escape=_byte(properties, ESCAPE, ord("\\")) if ESCAPE in properties else None,
            escapes_line_ends=ESCAPE in properties
            and option(properties, ESCAPE_CRLF, boolean, False),
            last_takes_rest=option(properties, TAKES_REST, boolean, False),
            extended_booleans=option(properties, EXTENDED_BOOLEANS, boolean, False),
            timestamp_formats=timestamp_formats(properties),
            header_lines=option(properties, _HEADER, integer(0, 10**9), 0),
            footer_lines=option(properties, _FOOTER, integer(0, 10**9), 0),
            encoding=_encoding(properties.get(ENCODING, "utf-8")),
            lenient=is_lenient(properties),
        )

    def separators_for(self, schema: pa.Schema) -> bytes:
        """The separators that `schema` uses. Refuses one that this dialect cannot hold."""
        check_schema(schema)
        if not schema.names:
            raise SchemaError("Hive text needs at least one column")
        levels = 1
        for field in schema:
            levels = max(levels, 1 + _levels(hive_field(field).type, field.name))
            if levels > len(self.separators):
                name = _MORE_LEVELS if levels <= 24 else _ALL_LEVELS
                raise UnsupportedError(
                    f"column {field.name!r} needs {levels} levels of separators and there are "
                    f"{len(self.separators)}; set the property {name}=true"
                )
        used = self.separators[:levels]
        special = used + (b"" if self.escape is None else bytes([self.escape]))
        names = ", ".join((*DELIMITERS, ESCAPE))
        if len({*special, *LINE_ENDS}) < len(special) + len(LINE_ENDS):
            raise UnsupportedError(
                f"the separators and escape in use, {special!r}, must differ from each other and "
                f"from line ends; change one of {names}"
            )
        if self.encoding != "utf-8" and not special.isascii():
            raise UnsupportedError(f"with {ENCODING}, each of {names} must be ASCII")
        return used


def is_lenient(properties: Mapping[str, str]) -> bool:
    return option(properties, MALFORMED, choice("error", "null"), "error") == "null"


def timestamp_formats(properties: Mapping[str, str]) -> tuple[str, ...]:
    """Joda patterns or "millis", between commas. A backslash hides a comma."""
    patterns = re.split(r"(?<!\\),", properties.get(TIMESTAMP_FORMATS, ""))
    return tuple(pattern.replace("\\,", ",").strip() for pattern in patterns if pattern.strip())


def _byte(properties: Mapping[str, str], name: str, default: int) -> int:
    """Hive's reading: a signed byte's number, or else the first character."""
    text = properties.get(name, properties.get(_OLD_NAMES.get(name, name), ""))
    if re.fullmatch(r"[+-]?[0-9]{1,9}", text) and -128 <= int(text) < 128:
        return int(text) % 256
    # Hive would take the backslash of a typed `\t`, and the low byte of a wide character.
    if re.fullmatch(r"\\(t|[0-7]{1,3}|[xu][0-9a-fA-F]+)", text) or text[:1] > "\xff":
        raise UnsupportedError(
            f"{name} must be one byte, not {text!r}; give the character itself or its number "
            "(9 is a tab)"
        )
    return ord(text[0]) if text else default


def _encoding(name: str) -> str:
    try:
        # Lines are found before they are decoded.
        if "\r\n".encode(name) == b"\r\n":
            return codecs.lookup(name).name
    except (LookupError, ValueError):
        pass
    raise UnsupportedError(f"{ENCODING} must name an encoding that extends ASCII, not {name!r}")


def _levels(kind: pa.DataType, column: str) -> int:
    if types.is_map(kind) and types.is_nested(kind.key_type):
        raise UnsupportedError(f"column {column!r}: Hive text cannot hold a map with nested keys")
    if members := children(kind):
        return 1 + bool(types.is_map(kind)) + max(_levels(m.type, column) for m in members)
    if not any(is_kind(kind) for is_kind in _PRIMITIVES):
        raise UnsupportedError(f"column {column!r}: Hive text cannot hold the type {kind}")
    return 0

"""Hive's type strings, to and from Arrow fields."""

import re
from typing import NoReturn

import pyarrow as pa

from colstore import limits
from colstore.errors import SchemaError, suggestion
from colstore.types.storage import check_schema, hive_field

CHAR_TYPE_KEY = b"hive.type"
"""Field metadata that marks a string as char(n) or varchar(n)."""

_MAX_LENGTH = {"char": 255, "varchar": 65535}
_NAMES = {
    pa.bool_(): "boolean",
    pa.int8(): "tinyint",
    pa.int16(): "smallint",
    pa.int32(): "int",
    pa.int64(): "bigint",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.string(): "string",
    pa.binary(): "binary",
    pa.date32(): "date",
}
_ZONED = "timestamp with local time zone"
_TYPES = {name: kind for kind, name in _NAMES.items()} | {
    "integer": pa.int32(),
    "timestamp": pa.timestamp("ns"),
}
_COMPOUND = ("decimal", "numeric", "char", "varchar", "array", "map", "struct", "uniontype")
_TOKEN = re.compile(r"`(?:[^`]|``)*`|\w+|\S")


def char_type(field: pa.Field) -> tuple[str, int] | None:
    """("char" or "varchar", length), if the field is marked as one."""
    mark = (field.metadata or {}).get(CHAR_TYPE_KEY)
    match = mark and re.fullmatch(rb"(char|varchar)\(([0-9]{1,9})\)", mark)
    return (match[1].decode(), int(match[2])) if match else None


def with_char_type(field: pa.Field, kind: str, length: int) -> pa.Field:
    return field.with_metadata({**(field.metadata or {}), CHAR_TYPE_KEY: f"{kind}({length})"})


def quote_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def quote_string(text: str) -> str:
    """A HiveQL literal. Octal escapes keep `;` and `${` from Hive's command line, too."""
    return "'" + re.sub(r"[\x00-\x1f\x7f\\';$]", _escape, text) + "'"


def _escape(match: re.Match[str]) -> str:
    return "\\" + (match[0] if match[0] in "\\'" else f"{ord(match[0]):03o}")


def type_name(field: pa.Field, *, zoned: bool = True, quoted: bool = False) -> str:
    """The Hive type that stores the field.

    Hive 2 and Spark need `zoned=False`, and any statement needs struct fields `quoted`.
    """
    return _spell(hive_field(field), zoned, quoted)


def _spell(field: pa.Field, zoned: bool, quoted: bool) -> str:
    kind = field.type
    if kind == pa.string() and (marked := char_type(field)):
        return f"{marked[0]}({marked[1]})"
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})"
    if pa.types.is_timestamp(kind):
        return _ZONED if kind.tz and zoned else "timestamp"
    if pa.types.is_map(kind):
        key, item = (_spell(part, zoned, quoted) for part in (kind.key_field, kind.item_field))
        return f"map<{key},{item}>"
    if pa.types.is_list(kind):
        return f"array<{_spell(kind.value_field, zoned, quoted)}>"
    if pa.types.is_struct(kind):
        members = (f"{_name(part.name, quoted)}:{_spell(part, zoned, quoted)}" for part in kind)
        return f"struct<{','.join(members)}>"
    if pa.types.is_union(kind):
        return f"uniontype<{','.join(_spell(part, zoned, quoted) for part in kind)}>"
    return _NAMES.get(kind, str(kind))


def _name(name: str, quoted: bool) -> str:
    return name if not quoted and re.fullmatch(r"\w+", name) else quote_name(name)


def column_list(schema: pa.Schema) -> str:
    """The schema as `parse_schema` reads it: "id int, tags array<string>"."""
    return ", ".join(f"{_name(field.name, False)} {type_name(field)}" for field in schema)


def parse_field(name: str, text: str) -> pa.Field:
    """A field of the Hive type that `text` spells."""
    parser = _Parser(text)
    field = parser.field(name, 0)
    parser.expect("")
    return field


def parse_schema(text: str) -> pa.Schema:
    """Read "id int, tags array<string>" or "struct<id:int,tags:array<string>>"."""
    parser = _Parser(text)
    if re.match(r"\s*struct\s*<", text, re.IGNORECASE):
        fields = list(parser.field("", -1).type)
    else:
        fields = parser.members(0)
    parser.expect("")
    schema = pa.schema(fields)
    check_schema(schema)
    return schema


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = _TOKEN.finditer(text)
        self._end = len(text)
        self._token, self._at = "", 0
        self._take()

    def _take(self) -> str:
        taken, match = self._token, next(self._tokens, None)
        self._token, self._at = (match[0], match.start()) if match else ("", self._end)
        return taken

    def _fail(self, wanted: str) -> NoReturn:
        found = repr(self._token[:40]) if self._token else "the end"
        raise SchemaError(f"at character {self._at + 1} of the schema, found {found}: {wanted}")

    def _accept(self, token: str) -> bool:
        if found := self._token.lower() == token:
            self._take()
        return found

    def expect(self, token: str) -> None:
        if not self._accept(token):
            self._fail(f"expected {token!r}" if token else "expected a comma or the end")

    def _number(self, what: str, least: int, most: int) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", self._token) or not least <= int(self._token) <= most:
            self._fail(f"{what} must be from {least} to {most}")
        return int(self._take())

    def members(self, depth: int) -> list[pa.Field]:
        fields: list[pa.Field] = []
        while not fields or self._accept(","):
            if not re.fullmatch(r"\w+|`.*`", self._token, re.DOTALL):
                self._fail("expected a column name, as in 'id int, name string'")
            name = self._take()
            self._accept(":")
            fields.append(self.field(re.sub(r"\A`|`\Z", "", name).replace("``", "`"), depth))
            limits.check("the number of columns", len(fields), limits.COLUMNS)
        return fields

    def field(self, name: str, depth: int) -> pa.Field:
        limits.check("the type's nesting", depth, limits.NESTING)
        word = self._token.lower()
        if word not in _TYPES and word not in _COMPOUND:
            self._fail(f"expected a type; {suggestion(word, [*_TYPES, *_COMPOUND])}")
        self._take()
        if word in _MAX_LENGTH:
            self.expect("(")
            length = self._number(f"a {word}'s length", 1, _MAX_LENGTH[word])
            self.expect(")")
            return with_char_type(pa.field(name, pa.string()), word, length)
        if word in ("decimal", "numeric"):
            return pa.field(name, self._decimal())
        if word == "timestamp" and self._token.lower() == "with":
            for token in _ZONED.split()[1:]:
                self.expect(token)
            return pa.field(name, pa.timestamp("ns", "UTC"))
        if word == "double":
            self._accept("precision")
        return pa.field(name, _TYPES[word] if word in _TYPES else self._nested(word, depth + 1))

    def _decimal(self) -> pa.DataType:
        if not self._accept("("):
            return pa.decimal128(10, 0)
        precision = self._number("a decimal's precision", 1, 38)
        scale = self._number("a decimal's scale", 0, precision) if self._accept(",") else 0
        self.expect(")")
        return pa.decimal128(precision, scale)

    def _nested(self, word: str, depth: int) -> pa.DataType:
        self.expect("<")
        if word == "array":
            kind = pa.list_(self.field("item", depth))
        elif word == "map":
            key = self.field("key", depth).with_nullable(False)
            self.expect(",")
            kind = pa.map_(key, self.field("value", depth))
        elif word == "struct":
            kind = pa.struct([] if self._token == ">" else self.members(depth))
        else:
            options = [self.field("_union_0", depth)]
            while len(options) < 127 and self._accept(","):
                options.append(self.field(f"_union_{len(options)}", depth))
            kind = pa.dense_union(options)
        self.expect(">")
        return kind

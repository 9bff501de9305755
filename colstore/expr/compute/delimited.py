"""Functions that take text apart: URLs, lists with commas, and keys with values."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from colstore.errors import QueryError
from colstore.expr.compute.patterns import compile_regex, split
from colstore.expr.compute.values import each_row, null_unless

# What java.net.URL takes. An optional part has its delimiter, to tell "absent" from "empty".
_URL = (
    r"(?s)^(?P<PROTOCOL>(?i:https?|ftp|file|mailto)):"
    r"(?:(?P<AUTHORITY>//(?P<USERINFO>[^/?#@]*@)?(?P<HOST>\[[^/?#\]]*\]|[^/?#:@]*)(?::[0-9]*)?)"
    r"(?P<PATH>/[^?#]*)?|(?P<BARE>/?(?:[^/?#][^?#]*)?))(?P<QUERY>\?[^#]*)?(?P<REF>#.*)?$"
)
_DELIMITERS = {"AUTHORITY": (2, None), "USERINFO": (0, -1), "QUERY": (1, None), "REF": (1, None)}
_BLANKS = "".join(map(chr, range(33)))


def parse_url(urls: pa.Array, part: str, key: str | None = None) -> pa.Array:
    found = pc.extract_regex(pc.ascii_trim(urls, _BLANKS), _URL)

    def joined(*names: str) -> pa.Array:
        return pc.binary_join_element_wise(*(pc.struct_field(found, name) for name in names), "")

    if key is not None and part == "QUERY":
        pattern = rf"(?:^\?|&){re.escape(key)}=(?P<value>[^&]*)"
        return pc.struct_field(pc.extract_regex(joined(part), pattern), 0)
    if key is None and part in _DELIMITERS:
        text = joined(part)
        return null_unless(
            pc.utf8_slice_codeunits(text, *_DELIMITERS[part]), pc.not_equal(text, "")
        )
    match part if key is None else None:
        case "PROTOCOL":
            return pc.ascii_lower(joined(part))
        case "HOST":
            return joined(part)
        case "PATH":
            return joined("PATH", "BARE")
        case "FILE":
            return joined("PATH", "BARE", "QUERY")
    return pa.nulls(len(urls), pa.string())


def find_in_set(sought: pa.Array, lists: pa.Array) -> pa.Array:
    def place(item: str, text: str) -> int:
        items = text.split(",")
        return items.index(item) + 1 if item in items else 0

    return each_row(place, pa.int32(), sought, lists)


def str_to_map(texts: pa.Array, between: str | None = ",", within: str | None = ":") -> pa.Array:
    """Both delimiters are regular expressions. NULL gives an empty map."""
    pattern = compile_regex(":" if within is None else within).python
    if pattern is None:
        raise QueryError("str_to_map takes no Unicode class between a key and its value")

    def entries(pairs: list[str] | None) -> list[tuple[str, str | None]]:
        while pairs and len(pairs) > 1 and not pairs[-1]:  # As Java's split does.
            pairs = pairs[:-1] if any(pairs) else []
        found: dict[str, str | None] = {}
        for pair in pairs or ():
            at = pattern.search(pair)
            found[pair[: at.start()] if at else pair] = pair[at.end() :] if at else None
        return list(found.items())

    lists = split(texts, "," if between is None else between).to_pylist()
    return pa.array(list(map(entries, lists)), pa.map_(pa.string(), pa.string()))

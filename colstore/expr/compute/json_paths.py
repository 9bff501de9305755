"""get_json_object and json_tuple: parts of JSON texts, spelled as Hive's Jackson spells them."""

import decimal
import functools
import json
import math
import re
from typing import Any, NamedTuple

import pyarrow as pa

from colstore.expr.compute.casts import relayout
from colstore.expr.compute.values import each_distinct
from colstore.render.variants import json_texts

_KEY = re.compile(r"[\w:\s-]+", re.ASCII)
_INDEX = re.compile(r"\[([0-9]{1,18}|\*)\]")
_ESCAPE = re.compile(r'(\\["\\/bfnrtu])|\\(.)', re.DOTALL)


class _Step(NamedTuple):
    key: str | None
    indexes: list[str]


def _refuse(word: str) -> None:
    raise ValueError(word)


_DECODER = json.JSONDecoder(strict=False, parse_constant=_refuse)


def get_json_object(texts: pa.Array, path: str) -> pa.Array:
    """A path is `$`, then `.key`, `[n]` and `[*]`. Bad JSON or a bad path gives NULL."""
    if (steps := _parse_path(path)) is None:
        return pa.nulls(len(texts), pa.string())
    root: Any = (list, dict) if not steps else dict if steps[0].key else list

    def extract(text: str) -> str | None:
        value = _parse(text, root)
        for key, indexes in steps:
            value = value if key is None else _member(value, key)
            value = _elements(value, indexes) if indexes else value
        return _spell(value)

    return each_distinct(texts, extract, pa.string())


def variant_texts(values: pa.StructArray) -> pa.Array:
    return relayout(json_texts(values), pa.string())


def members(texts: pa.Array, *keys: pa.Array) -> pa.Array:
    """For json_tuple, an array of the values of some keys, so that each text is parsed once."""

    def extract(text: str | None, *wanted: str) -> list[str | None]:
        found = _parse(text or "", dict) or {}
        return [_spell(found.get(key)) for key in wanted]

    columns = (column.to_pylist() for column in (texts, *keys))
    return pa.array(list(map(extract, *columns)), pa.list_(pa.string()))


@functools.lru_cache(maxsize=256)
def _parse_path(path: str) -> list[_Step] | None:
    if not re.match(r"\$([.[]|\Z)", path):
        return None
    parts = path.split(".")[0 if path[1:2] == "[" else 1 :]
    steps: list[_Step] = []
    for part in parts:
        key = _KEY.match(part)
        if key is None and (steps or not part.startswith(("[", "$["))):
            return None
        steps.append(_Step(key[0] if key else None, _INDEX.findall(part)))
    return steps


def _parse(text: str, root: Any) -> Any:
    """Hive lets a backslash escape any character, and ignores what follows the value."""
    if "\\" in text:
        text = _ESCAPE.sub(lambda found: found[1] or found[2], text)
    try:
        value = _DECODER.raw_decode(text.lstrip(" \t\r\n"))[0]
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, root) else None


def _member(value: Any, key: str) -> Any:
    """Of an array, the members of its objects, in one array."""
    if not isinstance(value, list):
        return value.get(key) if isinstance(value, dict) else None
    found = (item.get(key) for item in value if isinstance(item, dict))
    lists = (each if isinstance(each, list) else [each] for each in found if each is not None)
    return [item for items in lists for item in items] or None


def _elements(value: Any, indexes: list[str]) -> Any:
    found = [value]
    for index in indexes:
        part = slice(None) if index == "*" else slice(int(index), int(index) + 1)
        found = [item for items in found if isinstance(items, list) for item in items[part]]
    return found if len(found) > 1 else next(iter(found), None)


def _spell(value: Any) -> str | None:
    if value is None:
        return None
    text = value if isinstance(value, str) else _as_json(value)
    # Half of a surrogate pair, from a \u escape, has no UTF-8. Java writes "?" too.
    return text if text.isascii() else text.encode(errors="replace").decode()


def _as_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_as_json(k)}:{_as_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_as_json, value)) + "]"
    if isinstance(value, float) and math.isfinite(value) and value and not 1e-3 <= abs(value) < 1e7:
        digits, _, exponent = f"{decimal.Decimal(repr(value)).normalize():E}".partition("E")
        return f"{digits}{'' if '.' in digits else '.0'}E{int(exponent)}"
    return json.dumps(value, ensure_ascii=False)

"""The `sort_by` option, resolved against a schema."""

import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from colstore.errors import SchemaError
from colstore.sort.order import SortKey, check_sortable
from colstore.table.schema.names import Names, find_column

_DIRECTIONS = {"asc": False, "ascending": False, "desc": True, "descending": True}


def parse_sort_keys(sort_by: str | Iterable[Any] | None, schema: pa.Schema) -> list[SortKey]:
    """Read "col", "col desc" or (col, "descending"), or several. NULL is the least value."""
    if isinstance(sort_by, str):
        sort_by = [sort_by] if Names(schema).index(sort_by) is not None else sort_by.split(",")
    keys = []
    for key in sort_by or ():
        name, direction = _split_key(key, schema)
        is_flag = isinstance(direction, bool)
        descending = bool(direction) if is_flag else _DIRECTIONS.get(str(direction).lower())
        if descending is None:
            raise SchemaError(f"cannot sort {name!r} by {direction!r}; say 'asc' or 'desc'")
        field = find_column(schema, name, "to sort by")
        check_sortable(field)
        keys.append(SortKey(field.name, descending, not descending))
    return keys


def _split_key(text: object, schema: pa.Schema) -> tuple[str, object]:
    if isinstance(text, tuple | list) and len(text) > 1 and isinstance(text[0], str):
        return text[0], text[1]
    if not isinstance(text, str):
        raise SchemaError(f"cannot sort by {text!r}; give a name, or a name and 'asc' or 'desc'")
    if Names(schema).index(text) is not None:
        return text, "asc"
    match = re.fullmatch(r"(.*\S)\s+(asc|desc)(ending)?", text.strip(), re.IGNORECASE | re.DOTALL)
    return (match[1], match[2]) if match else (text.strip(), "asc")

"""Name resolution as in Hive, and projection of a schema to some columns and struct fields."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import pyarrow as pa

from colstore.errors import SchemaError, suggestion
from colstore.expr.zones import ColumnPath
from colstore.types.storage import children, is_any_list, with_children

_Tree: TypeAlias = dict[str, "_Tree | None"]
"""Wanted names, each with its wanted members, or None for all of them."""


class Names:
    """Finds a field of a schema or struct: the exact name if there is one, else in any case."""

    def __init__(self, fields: pa.Schema | pa.StructType) -> None:
        self._fields = fields
        self._folded: dict[str, int] | None = None
        self._paired: tuple[object, dict[str, int]] = None, {}
        """The latest `siblings`, and their matches in another case."""

    def index(self, name: str) -> int | None:
        exact: int = self._fields.get_field_index(name)
        if exact >= 0:
            return exact
        if self._folded is None:
            numbered = reversed(list(enumerate(self._fields.names)))
            self._folded = {known.lower(): index for index, known in numbered}
        return self._folded.get(name.lower())

    def match(self, name: str, siblings: pa.Schema | pa.StructType) -> int | None:
        """As `index`, but no field is matched by two of `siblings`, of which `name` is one."""
        index = self.index(name)
        if index is None or self._fields.field(index).name == name:
            return index
        if (paired := self._paired)[0] is not siblings:
            paired = self._paired = siblings, _pairs(self._fields.names, siblings.names)
        return paired[1].get(name)


def _pairs(fields: list[str], siblings: list[str]) -> dict[str, int]:
    """Names that only one side has pair off in order, among those that differ only in case."""
    exact = set(fields).intersection(siblings)
    free: dict[str, list[int]] = defaultdict(list)
    for index, name in enumerate(fields):
        if name not in exact:
            free[name.lower()].append(index)
    return {n: left.pop(0) for n in siblings if n not in exact and (left := free[n.lower()])}


def as_list(names: str | Iterable[str] | None) -> list[str]:
    """An option that takes one name or several."""
    listed = [] if names is None else [names] if isinstance(names, str) else list(names)
    for name in listed:
        if not isinstance(name, str):
            raise SchemaError(f"columns go by name, and {name!r} is not one")
    return listed


def find_column(schema: pa.Schema, name: str, purpose: str) -> pa.Field:
    index = Names(schema).index(name)
    if index is None:
        raise SchemaError(f"no column {name!r} {purpose}; {suggestion(name, schema.names)}")
    return schema.field(index)


def resolve_path(schema: pa.Schema, text: str) -> ColumnPath:
    """A column, or with dots a struct's field, also within a list or a map's values."""
    path: list[str] = []
    fields: pa.Schema | pa.StructType | None = schema
    parts = text.split(".")
    while parts:
        if fields is None:
            raise SchemaError(f"no column {text!r}: {'.'.join(path)!r} has no fields")
        names = Names(fields)
        # A name may itself hold dots, so the longest that exists wins.
        for taken in range(len(parts), 0, -1):
            if (index := names.index(".".join(parts[:taken]))) is not None:
                break
        else:
            known = [".".join([*path, name]) for name in fields.names]
            raise SchemaError(f"no column {text!r}; {suggestion(text, known)}")
        path.append(fields.field(index).name)
        fields, parts = _struct_within(fields.field(index).type), parts[taken:]
    return tuple(path)


def holds_elements(kind: pa.DataType) -> bool:
    return is_any_list(kind) or bool(pa.types.is_map(kind))


def _struct_within(kind: pa.DataType) -> pa.StructType | None:
    while holds_elements(kind):
        kind = children(kind)[-1].type
    return kind if pa.types.is_struct(kind) else None


def project(schema: pa.Schema, paths: Iterable[ColumnPath]) -> pa.Schema:
    """The columns in the order first named, each struct with only the fields named."""
    tree: _Tree = {}
    for path in paths:
        _add(tree, path)
    fields = [_prune(schema.field(name), members) for name, members in tree.items()]
    return pa.schema(fields, schema.metadata)


def select(schema: pa.Schema, columns: Sequence[str] | None) -> pa.Schema:
    if columns is None:
        return schema
    return project(schema, [resolve_path(schema, name) for name in as_list(columns)])


def _add(tree: _Tree, path: ColumnPath) -> None:
    if len(path) == 1:
        tree[path[0]] = None
    elif (members := tree.setdefault(path[0], {})) is not None:
        _add(members, path[1:])


def _prune(field: pa.Field, members: _Tree | None) -> pa.Field:
    kind = field.type
    if members is not None and holds_elements(kind):
        *keys, element = children(kind)
        return field.with_type(with_children(kind, [*keys, _prune(element, members)]))
    if members is not None and pa.types.is_struct(kind):
        kept = [_prune(part, members[part.name]) for part in kind if part.name in members]
        return field.with_type(pa.struct(kept))
    return field

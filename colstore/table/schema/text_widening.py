"""Which types a table's columns may widen to when rows are appended.

Text holds no types, so a table's old files are read with its newest definition. A duration of
`5` seconds would become 5 nanoseconds, and the string `abcd` would be decoded as Base64.
"""

from collections.abc import Callable
from typing import TypeAlias

import pyarrow as pa
from pyarrow import types

from colstore.types.categories import enum_entries
from colstore.types.storage import children, plain_type, with_children

Rule: TypeAlias = Callable[[pa.DataType], bool]
"""Whether a leaf's plain type may become a wider one."""


def keep_spelling(table: pa.Schema, widened: pa.Schema) -> pa.Schema:
    """`widened`, but with the table's own type wherever the wider would misread the old text."""
    return keep_types(table, widened, _reads_alike)


def keep_types(table: pa.Schema, widened: pa.Schema, may_change: Rule) -> pa.Schema:
    """`widened`, but with the table's own type for each leaf that the rule does not let change."""
    return pa.schema(_keep_members(list(table), list(widened), may_change), widened.metadata)


def _keep_members(old: list[pa.Field], new: list[pa.Field], may_change: Rule) -> list[pa.Field]:
    """Widening keeps the order of columns and fields, and adds new ones last."""
    kept = [_keep_field(a, b, may_change) for a, b in zip(old, new, strict=False)]
    return [*kept, *new[len(old) :]]


def _keep_field(old: pa.Field, new: pa.Field, may_change: Rule) -> pa.Field:
    before, after = plain_type(old.type), plain_type(new.type)
    if old.type != new.type and types.is_nested(before):
        members = _keep_members(children(before), children(after), may_change)
        kind = pa.struct(members) if types.is_struct(after) else with_children(after, members)
        if kind != before:
            return new.with_type(kind)
    elif may_change(before) or (old.type != new.type and _has_unnoted_order(old)):
        return new  # Rows that have no order of categories cannot be given one.
    # The table's field also keeps its char(n), which decides how text is padded.
    return old.with_name(new.name).with_nullable(new.nullable)


def _has_unnoted_order(field: pa.Field) -> bool:
    return bool(getattr(field.type, "ordered", False)) and enum_entries(field) is None


def _reads_alike(old: pa.DataType) -> bool:
    """A float's shortest digits are another number as a double, so floats are not among these."""
    exact = (types.is_null, types.is_integer, types.is_decimal, types.is_fixed_size_binary)
    return any(test(old) for test in exact)

"""Which types a text table's columns may widen to.

Text holds no types, so a table's old files are read with its newest definition. A duration of
`5` seconds would become 5 nanoseconds, and the string `abcd` would be decoded as Base64.
"""

import pyarrow as pa
from pyarrow import types

from colstore.types.storage import children, plain_type, with_children


def keep_spelling(table: pa.Schema, widened: pa.Schema) -> pa.Schema:
    """`widened`, but with the table's own type wherever the wider would misread the old text."""
    return pa.schema(_keep_members(list(table), list(widened)), widened.metadata)


def _keep_members(old: list[pa.Field], new: list[pa.Field]) -> list[pa.Field]:
    """Widening keeps the order of columns and fields, and adds new ones last."""
    return [*map(_keep_field, old, new), *new[len(old) :]]


def _keep_field(old: pa.Field, new: pa.Field) -> pa.Field:
    before, after = plain_type(old.type), plain_type(new.type)
    if old.type != new.type and types.is_nested(before):
        members = _keep_members(children(before), children(after))
        is_struct = types.is_struct(after)
        return new.with_type(pa.struct(members) if is_struct else with_children(after, members))
    # The table's field also keeps its char(n), which decides how text is padded.
    return new if _reads_alike(before, after) else old.with_nullable(new.nullable)


def _reads_alike(old: pa.DataType, wider: pa.DataType) -> bool:
    """A float's shortest digits are another number as a double, so floats are not among these."""
    exact = (types.is_null, types.is_integer, types.is_decimal, types.is_fixed_size_binary)
    return any(test(old) for test in exact)

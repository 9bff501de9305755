"""Building the part of another engine's predicate that we can push down.

A test is translated only where it surely means the same to us as to the engine: a column against
constants that its own type holds exactly. Any other is None, for unknown. `weakened` then gives a
condition that is true wherever the whole predicate is.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import pyarrow as pa
from pyarrow import types

from colstore.errors import ColstoreError
from colstore.expr.functions import call
from colstore.expr.tree import FALSE, TRUE, Column, Expr, Literal, literal
from colstore.types.storage import plain_type

# Engines compare an integer with a float as floats, of which the narrowest is exact up to this.
_EXACT_INTEGERS = 2**24


class Connective(NamedTuple):
    """AND, OR or NOT, in three-valued logic."""

    name: str
    operands: Sequence["Predicate"]


Predicate: TypeAlias = Connective | Expr | None


def weakened(predicate: Predicate, is_positive: bool = True) -> Expr:
    """The predicate with each unknown test taken as whatever would let a row through."""
    if predicate is None:
        return TRUE if is_positive else FALSE
    if not isinstance(predicate, Connective):
        return predicate
    is_positive ^= predicate.name == "not"
    return call(predicate.name, *(weakened(each, is_positive) for each in predicate.operands))


def hint_of(predicate: Predicate) -> Expr | None:
    """What a scan can use of the predicate, if anything."""
    try:
        hint = weakened(predicate)
    except ColstoreError:  # It is deeper than our limit.
        return None
    return None if hint == TRUE else hint


def column_at(schema: pa.Schema, path: Sequence[str]) -> Expr | None:
    """A column or a struct's field, by its exact names."""
    fields: pa.Schema | pa.StructType = schema
    found: Expr | None = None
    for name in path:
        if not isinstance(fields, pa.Schema | pa.StructType) or fields.get_field_index(name) < 0:
            return None
        fields = fields.field(name).type
        found = Column(name, fields) if found is None else call("field", found, literal(name))
    return found


def is_null(column: Expr | None) -> Expr | None:
    return None if column is None or _family(column.type) is None else call("isnull", column)


def as_condition(column: Expr | None) -> Expr | None:
    return column if column is not None and types.is_boolean(column.type) else None


def comparison(operator: str, column: Expr | None, constant: pa.Scalar) -> Expr | None:
    """In our order, where NaN is above every number."""
    if column is None or not constant.is_valid:
        return None
    if types.is_dictionary(column.type) and operator not in ("=", "!="):
        return None  # An engine may order categories by their places.
    exact = _exactly(pa.repeat(constant, 1), column.type)
    return None if exact is None else call(operator, column, Literal(exact[0]))


def membership(column: Expr | None, members: pa.Array) -> Expr | None:
    """IN, for members without NULL. It is NULL where the column is."""
    if column is None or (exact := _exactly(members, column.type)) is None:
        return None
    if types.is_floating(exact.type) and 0 in exact.to_pylist():
        return None  # Whether -0.0 is in a set with 0.0 depends on how the engine hashes them.
    return call("in", column, *map(Literal, exact)) if len(exact) else None


def has_prefix(column: Expr | None, prefix: object) -> Expr | None:
    if column is None or _family(column.type) != "string" or not isinstance(prefix, str):
        return None
    if set(prefix) & set("\\%_"):
        return None
    return call("like", column, literal(f"{prefix}%"))


def _family(kind: pa.DataType) -> str | None:
    """Types of one family compare by their values, whichever an engine converts to the other."""
    if types.is_dictionary(kind):
        return _family(kind.value_type)
    if isinstance(kind, pa.BaseExtensionType) or types.is_float16(kind):
        return None
    if types.is_timestamp(kind):
        return "instant" if kind.tz else "wall clock"
    families = ("integer", "floating", "decimal", "string", "binary", "boolean", "date")
    return next((name for name in families if getattr(types, f"is_{name}")(plain_type(kind))), None)


def _exactly(constants: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """The constants in the column's type, if that changes no comparison."""
    ours, theirs = _family(kind), _family(constants.type)
    if ours is None or theirs is None:
        return None
    if "floating" in (ours, theirs):
        if not {ours, theirs} <= {"integer", "floating"}:
            return None
        values = constants.to_pylist()
        if any(math.isnan(v) or (ours != theirs and abs(v) >= _EXACT_INTEGERS) for v in values):
            return None
    elif ours != theirs and (ours, theirs) != ("decimal", "integer"):
        return None
    try:
        if (ours, theirs) == ("decimal", "integer"):  # Arrow wants room for every integer.
            constants = constants.cast(pa.decimal128(38, 0))
        converted = constants.cast(plain_type(kind))
        return converted if converted.cast(constants.type).equals(constants) else None
    except pa.ArrowException:
        return None

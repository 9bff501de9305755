"""Comparisons with a partition column whose type was guessed from its folders' names.

`dt=2020-06-14` reads as a date, but the table's owner may well have declared it a string, and
then writes `dt >= '2020-06'`. Under the guess that is NULL, and would silently match nothing. So
a comparison is tried on the partitions' values under both readings, and the one that has a
meaning is bound. Where both have one and they differ, it is an error.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import pyarrow as pa
from pyarrow import types

from colstore.errors import QueryError
from colstore.expr.comparisons import compare
from colstore.expr.compute.casts import cast_values
from colstore.expr.evaluate import matches
from colstore.expr.literals import read_like
from colstore.expr.tree import Call, Column, Expr, Literal, literal
from colstore.expr.typing import cast, comparison_type, is_number
from colstore.expr.walk import describe_type


def bind_guessed(column: Column, others: Sequence[Expr], bind: Callable[[Expr], Expr]) -> Expr:
    """`bind` builds the comparison with `others`, given the column under one reading."""
    values, typed = column.guessed_from, replace(column, guessed_from=None)
    assert values is not None
    if types.is_string(column.type):
        return bind(_text_as_compared(typed, values, others))
    if is_number(column.type) and any(types.is_timestamp(other.type) for other in others):
        raise _error(column, "which does not compare with a timestamp")
    strings = [other for other in others if types.is_string(other.type)]
    if not strings:
        return bind(typed)
    constants = [other.value for other in strings if isinstance(other, Literal)]
    if len(constants) < len(strings):  # Dates are in the same order as their text.
        return bind(cast(typed, pa.string()) if types.is_date(column.type) else typed)

    as_guessed, as_text = bind(typed), bind(cast(typed, pa.string()))
    if len(constants) < len(others):
        return as_guessed
    text_matches = _matches(as_text, column, values)
    for constant in constants:
        if constant.is_valid and not read_like(constant, column.type).is_valid:
            if not text_matches.true_count:
                raise _error(column, f"and {constant.as_py()!r} is not one, nor matches any folder")
            return as_text
    if not text_matches.equals(_matches(as_guessed, column, values)):
        raise _error(column, "and this comparison gives other rows if it is a string")
    return as_guessed


def _text_as_compared(column: Column, values: pa.Array, others: Sequence[Expr]) -> Expr:
    """Folders that are only text, such as `07` or `true`, in the type that they are compared to."""
    kinds = [other.type for other in others if not types.is_null(other.type)]
    if not kinds or any(map(types.is_string, kinds)):
        return column
    if types.is_boolean(kinds[0]):
        return _as_boolean(column, values)
    kind = comparison_type(column.type, kinds[0])
    if values.null_count < len(values) == cast_values(values, type=kind).null_count:
        raise _error(column, f"and none of its values is a {describe_type(kinds[0])}")
    return cast(column, kind)


def _as_boolean(column: Column, values: pa.Array) -> Expr:
    if not {text.lower() for text in values.drop_null().to_pylist()} <= {"true", "false"}:
        raise _error(column, "and its values are not all true or false")
    return compare("=", Call("lower", (column,), pa.string()), literal("true"))


def _matches(condition: Expr, column: Column, values: pa.Array) -> pa.BooleanArray:
    return matches(condition, pa.table({column.name: values}))


def _error(column: Column, problem: str) -> QueryError:
    return QueryError(
        f"the partition column {column.name!r} was guessed from its folders to be "
        f"{describe_type(column.type)}, {problem}; compare it with a value of that type, "
        "CAST it, or declare the table's columns"
    )

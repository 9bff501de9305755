"""Aggregate functions: their names, what they accumulate, and Hive's result types."""

from collections.abc import Callable
from typing import TypeGuard

import pyarrow as pa
from pyarrow import types

from colstore.errors import QueryError
from colstore.expr.compute.decimals import MOST_DIGITS
from colstore.expr.tree import Expr, Literal
from colstore.expr.typing import cast, is_number
from colstore.expr.walk import describe_type
from colstore.plan.logical import AggregateCall
from colstore.sort.order import has_order
from colstore.sql.parse import syntax

_SYNONYMS = {"variance": "var_pop", "std": "stddev_pop", "stddev": "stddev_pop"}
_SPREADS = ("var_pop", "var_samp", "stddev_pop", "stddev_samp")
_FUNCTIONS = frozenset(
    {"count", "sum", "avg", "min", "max", "collect_list", "collect_set", *_SPREADS, *_SYNONYMS}
)


def is_aggregate(node: syntax.Node) -> TypeGuard[syntax.FunctionCall]:
    return isinstance(node, syntax.FunctionCall) and node.name.lower() in _FUNCTIONS


def refuse_aggregates(place: str) -> Callable[[syntax.Expression], None]:
    """A resolver for a part of a query that is computed row by row."""

    def resolve(node: syntax.Expression) -> None:
        if is_aggregate(node):
            raise node.error(f"the aggregate {node.name}() is not allowed in {place}")

    return resolve


def bind_aggregate(
    node: syntax.FunctionCall, bind: Callable[[syntax.Expression], Expr]
) -> AggregateCall:
    function = _SYNONYMS.get(node.name.lower(), node.name.lower())
    written, distinct = node.args, node.distinct
    if function == "count" and not distinct and written == (syntax.Star(node.token),):
        return AggregateCall("count", (), pa.int64())
    if len(written) != 1 and not (function == "count" and distinct):
        raise node.error(f"{node.name}() takes one argument, not {len(written)}")
    args = tuple(map(bind, written))
    with node.blamed():
        if function == "count":
            return _count(args, distinct)
        accumulated, result = _types(function, args[0].type)
        distinct &= function not in ("min", "max", "collect_set")
        return AggregateCall(function, (cast(args[0], accumulated),), result, distinct)


def _count(args: tuple[Expr, ...], distinct: bool) -> AggregateCall:
    counts_rows = not distinct and isinstance(args[0], Literal) and args[0].value.is_valid
    return AggregateCall("count", () if counts_rows else args, pa.int64(), distinct)


def _types(function: str, given: pa.DataType) -> tuple[pa.DataType, pa.DataType]:
    """The type that is accumulated, and the result's."""
    if function in ("collect_list", "collect_set"):
        return given, pa.list_(given)
    if function in ("min", "max"):
        if not has_order(given):
            raise QueryError(f"{function}() of {describe_type(given)} is not supported")
        return given, given
    if function == "sum" and given == pa.uint64():
        return pa.decimal128(20, 0), pa.decimal128(30, 0)
    if function == "sum" and types.is_integer(given):
        return pa.int64(), pa.int64()
    if function == "sum" and types.is_decimal(given):
        return given, pa.decimal128(min(given.precision + 10, MOST_DIGITS), given.scale)
    if function == "avg" and types.is_decimal(given):
        whole = given.precision - given.scale
        scale = min(given.scale + 4, MOST_DIGITS - whole)
        return given, pa.decimal128(whole + scale, scale)
    if not any(t(given) for t in (is_number, types.is_string, types.is_timestamp, types.is_null)):
        raise QueryError(f"{function}() needs numbers, not {describe_type(given)}")
    return pa.float64(), pa.float64()

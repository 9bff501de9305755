"""Aggregate functions: their names, what they accumulate, and Hive's result types."""

from collections.abc import Callable
from typing import Any, TypeGuard

import pyarrow as pa
from pyarrow import types

from colstore.errors import QueryError, located
from colstore.expr.compute.decimals import MOST_DIGITS
from colstore.expr.functions import call
from colstore.expr.parameters import bigint
from colstore.expr.signatures import check_count
from colstore.expr.tree import Expr, Literal, literal
from colstore.expr.typing import cast, is_number
from colstore.expr.walk import describe_type
from colstore.plan.logical import AggregateCall
from colstore.sort.order import has_order
from colstore.sql.parse import syntax

_SYNONYMS = {"variance": "var_pop", "std": "stddev_pop", "stddev": "stddev_pop"}
_SPREADS = ("var_pop", "var_samp", "stddev_pop", "stddev_samp")
_OF_PAIRS = ("corr", "covar_pop", "covar_samp")
_PERCENTILES = ("percentile", "percentile_approx")
_FUNCTIONS = {"count", "sum", "avg", "min", "max", "collect_list", "collect_set"}
_FUNCTIONS |= {*_SPREADS, *_SYNONYMS, *_OF_PAIRS, *_PERCENTILES}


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
    if function in _OF_PAIRS + _PERCENTILES:
        args = tuple(map(bind, written))
        with node.blamed(), located(node.name):
            check_count(args, 2, 2 + (function == "percentile_approx"))
            if function in _PERCENTILES:
                return _percentile(function, args[0], args[1], distinct)
            args = tuple(cast(arg, _types(function, arg.type)[0]) for arg in args)
            return AggregateCall(function, args, pa.float64(), distinct)
    if len(written) != 1 and not (function == "count" and distinct):
        raise node.error(f"{node.name}() takes one argument, not {len(written)}")
    args = tuple(map(bind, written))
    with node.blamed():
        if function == "count":
            return _count(args, distinct)
        accumulated, result = _types(function, args[0].type)
        distinct &= function not in ("min", "max", "collect_set")
        value = cast(args[0], accumulated)
        if function == "sum" and types.is_string(args[0].type):
            # In Hive, text that is no number adds nothing, but keeps the sum from being NULL.
            value = call("coalesce", value, call("case", call("isnotnull", args[0]), literal(0.0)))
        return AggregateCall(function, (value,), result, distinct)


def _percentile(function: str, value: Expr, wanted: Expr, distinct: bool) -> AggregateCall:
    """percentile_approx's third argument, the number of bins, changes nothing here."""
    if function == "percentile" and types.is_floating(value.type) | types.is_decimal(value.type):
        raise QueryError(f"takes integers; for {describe_type(value.type)}, use percentile_approx")
    value = (
        bigint(value) if function == "percentile" else cast(value, _types(function, value.type)[0])
    )
    is_several = types.is_list(wanted.type)
    result = pa.list_(pa.float64()) if is_several else pa.float64()
    wanted = cast(wanted, result)
    given = wanted.value.as_py() if isinstance(wanted, Literal) else None
    fractions: list[Any] = (given or [None]) if is_several else [given]
    if not all(fraction is not None and 0 <= fraction <= 1 for fraction in fractions):
        raise QueryError("the second argument is a constant from 0 to 1, or an array of them")
    return AggregateCall(function, (value,), result, distinct, tuple(fractions))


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

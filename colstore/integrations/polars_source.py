"""A scan as a Polars LazyFrame: an I/O plug-in that takes columns, a predicate and a limit."""

import io
import json
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from colstore.expr.compute.predicates import MIRRORED
from colstore.expr.tree import Expr
from colstore.integrations import predicates
from colstore.integrations.predicates import Connective, Predicate
from colstore.integrations.protocols import PushdownSource

_COMPARISONS = {"Eq": "=", "NotEq": "!=", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_CONNECTIVES = {"And": "and", "LogicalAnd": "and", "Or": "or", "LogicalOr": "or"}
_BETWEEN = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}
_FLOATS = {"Float32": pa.float32(), "Float64": pa.float64()}


def lazy_frame(source: PushdownSource) -> pl.LazyFrame:
    schema = _frame(pa.Table.from_batches([], source.schema)).schema

    def frames(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        wanted = list(schema) if columns is None else columns
        tested = [] if predicate is None else predicate.meta.root_names()
        # Polars' limit comes before its predicate.
        hint = None if predicate is None or limit is not None else _hint(predicate, source.schema)
        # A frame with no column would lose its length.
        read = list(dict.fromkeys([*wanted, *tested])) or list(schema)[:1]

        def projected(frame: pl.DataFrame) -> pl.DataFrame:
            return (
                frame[wanted] if wanted else frame.drop(pl.all())
            )  # select() reads ^a$ as a regex.

        is_empty = True
        with closing(source.pushed_down(read, hint, limit)) as tables:
            for table in tables:
                frame, is_empty = _frame(table), False
                yield projected(frame if predicate is None else frame.filter(predicate))
        if is_empty:
            yield projected(pl.DataFrame(schema=schema))

    return register_io_source(frames, schema=schema)


def _frame(table: pa.Table) -> pl.DataFrame:
    """Polars would make up a name for a column whose name is empty."""
    numbered = table.rename_columns(list(map(str, range(table.num_columns))))
    frame = pl.DataFrame(pl.from_arrow(numbered, rechunk=False))
    frame.columns = table.column_names
    return frame


def _hint(predicate: pl.Expr, schema: pa.Schema) -> Expr | None:
    """Polars' JSON is not a stable format, so whatever has another shape is just not pushed."""
    try:
        tree = json.loads(predicate.meta.serialize(format="json"))
        return predicates.hint_of(_predicate(tree, schema))
    except (pl.exceptions.PolarsError, RecursionError):
        return None


def _predicate(node: Any, schema: pa.Schema) -> Predicate:
    """Polars orders NaN as we do: above every number, and equal to itself."""
    match node:
        case {"BinaryExpr": {"left": left, "op": str(op), "right": right}}:
            if op in _CONNECTIVES:
                return Connective(_CONNECTIVES[op], [_predicate(n, schema) for n in (left, right)])
            if op in _COMPARISONS and "Literal" in left:
                return _compare(MIRRORED[_COMPARISONS[op]], _column(right, schema), left)
            if op in _COMPARISONS:
                return _compare(_COMPARISONS[op], _column(left, schema), right)
        case {"Function": {"input": [value], "function": {"Boolean": "Not"}}}:
            return Connective("not", [_predicate(value, schema)])
        case {"Function": {"input": [value, *others], "function": function}} if (
            column := _column(value, schema)
        ) and "StructExpr" not in function:
            return _test(function, column, others)
    return predicates.as_condition(_column(node, schema))


def _test(function: Any, column: Expr, others: list[Any]) -> Predicate:
    match function, others:
        case {"Boolean": "IsNull"}, []:
            return predicates.is_null(column)
        case {"Boolean": "IsNotNull"}, []:
            return Connective("not", [predicates.is_null(column)])
        case {"Boolean": {"IsBetween": {"closed": str(closed)}}}, [_, _] if closed in _BETWEEN:
            tests = [
                _compare(op, column, n) for op, n in zip(_BETWEEN[closed], others, strict=True)
            ]
            return Connective("and", tests) if None not in tests else None
        case {"Boolean": {"IsIn": {"nulls_equal": False}}}, [members]:
            if isinstance(listed := _constant(members), pa.ListScalar) and listed.is_valid:
                return predicates.membership(column, listed.values.drop_null())
        case {"StringExpr": "StartsWith"}, [prefix]:
            return predicates.has_prefix(column, _constant(prefix).as_py())
    return None


def _compare(operator: str, column: Expr | None, constant: Any) -> Expr | None:
    return column and predicates.comparison(operator, column, _constant(constant))


def _column(node: Any, schema: pa.Schema) -> Expr | None:
    path: list[str] = []
    while True:
        match node:
            case {"Column": str(name)}:
                return predicates.column_at(schema, [name, *path])
            case {"Function": {"input": [node], "function": {"StructExpr": {"FieldByName": name}}}}:
                path.insert(0, name)
            case _:
                return None


def _constant(node: Any) -> pa.Scalar:
    """A literal's value; NULL for any other node."""
    match node:
        case {"Literal": {"Scalar": {**typed}}} if len(typed) == 1:
            ((kind, value),) = typed.items()
            if kind in _FLOATS:  # Python parses the digits exactly. NaN and infinity are null.
                return pa.scalar(value, _FLOATS[kind])
            if kind not in ("Int128", "UInt128"):  # Arrow has no such type.
                expression = pl.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")
                return pl.select(expression).to_series().to_arrow()[0]
    return pa.NA

"""Expressions against the answers of Hive 2.3.10, which hive_answers.jsonl records.

A line holds an expression over one row (x = 1), Hive's type and value for it, and, only where
colstore means to differ, colstore's type and value. The type "error" means that it is refused.
"""

import decimal
import json
from pathlib import Path

import pyarrow as pa
import pytest

from colstore.errors import QueryError
from colstore.expr.evaluate import evaluate
from colstore.expr.function_table import FUNCTIONS
from colstore.expr.tree import Column, Literal
from colstore.expr.walk import describe_type, to_sql
from colstore.sql.bind.expressions import bind_expression
from colstore.sql.parse import syntax
from colstore.sql.parse.expressions import parse_expression
from tests.expr.sql_values import bind
from tests.reference import hive_rows
from tests.strategies import exact_values

LINES = Path(__file__).with_name("hive_answers.jsonl").read_text(encoding="utf-8").split("\n")
CASES = [pytest.param(case[0], *case[-2:], id=case[0]) for case in map(json.loads, LINES[:-1])]
ROW = pa.record_batch({"x": pa.array([1], pa.int32())})


def answer(sql):
    try:
        expr = bind(sql, ROW.schema)
        result = evaluate(expr, ROW)
    except QueryError:
        return "error", None
    result.validate(full=True)
    assert result.type == expr.type
    assert to_sql(expr)
    return describe_type(expr.type), hive_rows(pa.table([result], ["c"]))[0][0]


def normal(kind, value):
    return kind, decimal.Decimal(value) if kind.startswith("decimal") and value else repr(value)


@pytest.mark.parametrize(("sql", "kind", "value"), CASES)
def test_answer(sql, kind, value):
    assert normal(*answer(sql)) == normal(kind, value)


def operands(tree):
    """The constants that a column could stand in for."""
    for node in tree.walk(prune=lambda node: isinstance(node, syntax.Interval)):
        if isinstance(node, syntax.Constant) and node.kind != "null":
            yield node


def rows_by_constants(sql, at, values):
    """The results with one operand as each of the values in turn, computed as constants."""
    tree = parse_expression(sql)
    operand = list(operands(tree))[at]
    for value in values:

        def resolve(node, value=value):
            if node is operand:
                return Literal(value)
            return Literal(ROW[0][0]) if isinstance(node, syntax.ColumnRef) else None

        yield evaluate(bind_expression(tree, resolve), ROW)


@pytest.mark.parametrize("encoded", [False, True], ids=["plain", "dictionary"])
def test_columns_give_what_constants_give(encoded):
    """Each constant in turn becomes a sliced column with NULLs, to reach the array paths."""
    compared = 0
    for sql, kind, _ in (case.values for case in CASES):
        # An integer column is compared with a float exactly, where two constants are both floats.
        if kind == "error" or "16777217" in sql:
            continue
        tree = parse_expression(sql)
        for at, operand in enumerate(operands(tree)):
            constant = bind_expression(operand, lambda _: None).value
            if encoded and constant.type != pa.string():
                continue
            pair = pa.concat_arrays([pa.repeat(constant, 1), pa.nulls(1, constant.type)])
            column = pair.take([1, 0, 1, 0, 1, 0])
            column = (column.dictionary_encode() if encoded else column)[3:]

            def resolve(node, operand=operand, constant=constant):
                if node is operand:
                    return Column("c", constant.type)
                return Literal(ROW[0][0]) if isinstance(node, syntax.ColumnRef) else None

            try:
                expr = bind_expression(tree, resolve)
                present, absent = rows_by_constants(sql, at, pair)
            except QueryError:
                continue
            # A constant has fewer digits than a column, and may choose a timestamp's unit.
            if not isinstance(expr, Column) and expr.type == present.type == absent.type:
                result = evaluate(expr, pa.record_batch({"c": column}))
                result.validate(full=True)
                expected = pa.concat_arrays([present, absent, present])
                assert result.type == expr.type, sql
                assert exact_values(result) == exact_values(expected), (sql, at)
                compared += 1
    assert compared > 500


def test_assert_true_fails_unless_every_row_is_true():
    assert answer("assert_true(x = 1) is null") == ("boolean", True)
    assert answer("if(x = 1, true, assert_true(false) is null)") == ("boolean", True)
    for test in ("x = 2", "cast(null as boolean)"):
        assert answer(f"assert_true({test}) is null") == ("error", None)


def test_each_row_and_call_has_its_own_uuid():
    rows = pa.record_batch({"x": range(500)})
    calls = [evaluate(bind("uuid()", rows.schema), rows) for _ in range(2)]
    assert len(pa.concat_arrays(calls).unique()) == 1000


def test_every_function_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "functions.md").read_text().lower()
    internal = {
        "assign",
        "field",
        "index",
        "floor_timestamp",
        "json_members",
        "variant_json",
        "only_row",
        "truncate",
        "pyarrow",
        "interval_months",
        "interval_seconds",
    }
    missing = [
        name for name in FUNCTIONS.keys() - internal if f"`{name}" not in page.replace("\\", "")
    ]
    assert missing == []

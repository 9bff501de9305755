"""INSERT stores the value that it is given, or fails."""

import datetime
import math
from decimal import Decimal

import pyarrow as pa
import pytest

from colstore.errors import QueryError
from colstore.expr.evaluate import evaluate
from colstore.expr.tree import Column
from colstore.expr.typing import assignment
from colstore.types.hive import parse_field
from tests.expr.sql_values import bind
from tests.sql.harness import rows_of

LEAP_DAY = datetime.date(2024, 2, 29)


def assigned(sql, kind):
    """The value, after it has gone through a sliced column with NULLs."""
    value = bind(sql, pa.schema([])).value
    nulls = pa.nulls(2, value.type)
    batch = pa.record_batch({"v": pa.concat_arrays([nulls, pa.repeat(value, 1)])[1:]})
    expr = assignment(Column("v", value.type), parse_field("c", kind).type, "c")
    missing, stored = evaluate(expr, batch).to_pylist()
    assert missing is None
    return stored


@pytest.mark.parametrize(
    ("sql", "kind"),
    [
        ("'2023-02-29'", "date"),
        ("' 2024-13-01 '", "date"),
        ("'2024-02-29 10:00:00'", "date"),
        ("'2024-02-29 or so'", "date"),
        ("timestamp '2024-02-29 10:00:00'", "date"),
        ("'2024-02-30'", "timestamp"),
        ("'2024-02-28 24:00:00'", "timestamp"),
        ("'2024-02-28 23:61:00'", "timestamp"),
        ("'soon'", "timestamp"),
        ("12345.678", "decimal(4,2)"),
        ("99.999", "decimal(4,2)"),
        ("100", "decimal(4,2)"),
        ("double('NaN')", "decimal(4,2)"),
        ("3e10", "int"),
        ("-3e10", "int"),
        ("9.223372036854775808e18", "bigint"),
        ("double('NaN')", "int"),
        ("300", "tinyint"),
        ("300.0", "tinyint"),
        ("'300'", "tinyint"),
        ("1.5", "int"),
        ("1.5e0", "int"),
        ("'1.5'", "int"),
        ("''", "int"),
        ("'abc'", "double"),
        ("1e300", "float"),
        ("'1e999'", "double"),
        ("'false'", "boolean"),
        ("2", "boolean"),
        ("unhex('ff')", "string"),
        ("array('1', 'x')", "array<int>"),
        ("map('k', 3e10)", "map<string,int>"),
        ("array(named_struct('d', '2024-02-30'))", "array<struct<d:date>>"),
    ],
)
def test_refuses_to_change(sql, kind):
    with pytest.raises(QueryError, match="the column 'c'"):
        assigned(sql, kind)


@pytest.mark.parametrize(
    ("sql", "kind", "stored"),
    [
        ("'2024-2-29'", "date", LEAP_DAY),
        ("' 2024-02-29 00:00:00.0'", "date", LEAP_DAY),
        ("timestamp '2024-02-29 00:00:00'", "date", LEAP_DAY),
        ("'2024-02-29'", "timestamp", datetime.datetime(2024, 2, 29)),
        (
            "'2024-02-29 23:59:59.5'",
            "timestamp",
            datetime.datetime(2024, 2, 29, 23, 59, 59, 500000),
        ),
        ("12.345", "decimal(4,2)", Decimal("12.35")),
        ("'12.345'", "decimal(4,2)", Decimal("12.35")),
        ("3e0", "int", 3),
        ("3.0", "int", 3),
        ("'-3.00'", "int", -3),
        ("-9.223372036854775808e18", "bigint", -(2**63)),
        ("0.1", "float", pytest.approx(0.1)),
        ("'-Infinity'", "float", -math.inf),
        ("double('Infinity')", "float", math.inf),
        ("'TRUE'", "boolean", True),
        ("0", "boolean", False),
        ("1.50", "string", "1.5"),
        ("binary('é')", "string", "é"),
        ("array('1', null)", "array<int>", [1, None]),
    ],
)
def test_converts(sql, kind, stored):
    assert assigned(sql, kind) == stored


@pytest.mark.parametrize(
    "insert",
    [
        "partition (p='2024-01-01') values ('2024-02-30')",
        "partition (p='2024-01-01') select bad from source",
        "partition (p='2024-01-01') select '2024-02-30'",
        "partition (p='2024-02-30') values ('2024-01-01')",
        "partition (p) select '2024-01-01', bad from source",
    ],
)
def test_every_form_of_insert_checks_unless_told_not_to(session, insert):
    session.register("source", pa.table({"bad": pa.array(["2024-02-30"] * 2).dictionary_encode()}))
    session.sql("create table t (d date) partitioned by (p date)")
    with pytest.raises(QueryError, match="'2024-02-30' would be stored in date as 2024-03-01"):
        session.sql(f"insert into t {insert}")
    assert session.sql("select * from t").to_table().num_rows == 0
    session.sql(f"set colstore.insert.strict=false; insert into t {insert}")
    assert datetime.date(2024, 3, 1) in rows_of(session.sql("select * from t").to_table())[0]


def test_hives_values_come_by_cast_or_by_the_setting(session):
    session.sql("""
        create table t (m decimal(4,2), n int, v varchar(2));
        insert into t values (cast(123.4 as decimal(4,2)), int(3e10), cast('abc' as varchar(2)));
        set colstore.insert.strict=false;
        insert into t values (123.4, 3e10, 'abc')
    """)
    assert rows_of(session.sql("select * from t").to_table()) == [(None, 2**31 - 1, "ab")] * 2

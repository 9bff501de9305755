"""Filters, as text and as pyarrow's tuples, on every type of column."""

import datetime
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from colstore.errors import QueryError
from colstore.expr.evaluate import matches
from colstore.expr.walk import to_sql
from colstore.sql.bind.conditions import bind_filter
from tests.strategies import HIVE_TYPES, OTHER_TYPES, values

TABLE = pa.table(
    {
        "id": pa.array([1, 2**53 + 1, 2**53, None], pa.int64()),
        "Name": ["a", "b", None, "d"],
        "day": [datetime.date(2020, 1, n) for n in (1, 2, 3, 4)],
        "at": pa.array([0, 1, 1000, None], pa.timestamp("ns", "Asia/Tokyo")),
        "price": pa.array([Decimal("0.10"), Decimal("0.20"), None, None], pa.decimal128(5, 2)),
        "s": [{"k": 1}, {"k": 2}, None, {"k": None}],
        "a.b": [True, False, None, True],
        "clock": pa.array([0, 3600, 3601, None], pa.time32("s")),
        "key": pa.array([uuid.UUID(int=n).bytes for n in range(4)], pa.uuid()),
    }
)


def rows(filters, table=TABLE):
    kept = matches(bind_filter(filters, table.schema), table)
    return np.flatnonzero(kept.to_numpy(zero_copy_only=False)).tolist()


@pytest.mark.parametrize("kind", HIVE_TYPES + OTHER_TYPES[1:], ids=str)
@settings(max_examples=4)
@given(data=st.data())
def test_every_type_of_column(kind, data):
    drawn = data.draw(st.lists(values(kind).filter(lambda v: v == v), min_size=3, max_size=3))
    column = pa.array([*drawn, None], kind)
    table = pa.table({"x": column, "y": column})
    pivot, value = column[0], drawn[0]
    assert rows([("x", "=", pivot)], table) == [i for i in range(3) if drawn[i] == value]
    assert rows([("x", "<", pivot)], table) == [i for i in range(3) if drawn[i] < value]
    assert rows([("x", "in", [pivot, None])], table) == [
        i for i in range(4) if i == 3 or drawn[i] == value
    ]
    assert rows("x <= y and x is not null", table) == [0, 1, 2]
    assert rows("x <=> y", table) == [0, 1, 2, 3]
    assert to_sql(bind_filter([("x", ">", pivot)], table.schema))


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ("id = 9007199254740993", [1]),
        ("id = 9007199254740993.0", [1]),
        ("id = '9007199254740993'", [1]),
        ("id > 9007199254740992.5", [1]),
        ("NAME >= 'b' and DAY < '2020-01-04'", [1]),
        ("at > '1970-01-01 00:00:00.000000001'", [2]),
        ("S.K = 2 or `a.b` is null", [1, 2]),
        ("clock >= '01:00:00.5'", [2]),
        ("hour(clock) = 1", [1, 2]),
        ("null", []),
        ([], [0, 1, 2, 3]),
        ([("id", ">", 2.0**53)], [1]),
        ([("id", "<", 10**50)], [0, 1, 2]),
        ([("id", "in", np.array([1, 7]))], [0]),
        ([("id", "=", None)], []),
        ([("price", "=", 0.1)], [0]),
        ([("price", ">", Decimal("0.199"))], [1]),
        ([("day", ">", datetime.datetime(2020, 1, 3, 0, 0, 1))], [3]),
        ([("day", "in", {"2020-01-02", datetime.date(2020, 1, 3)})], [1, 2]),
        ([("day", "=", np.datetime64("2020-01-02"))], [1]),
        ([("day", "=", np.datetime64("2020-01-02T00"))], [1]),
        ([("day", "=", np.datetime64("2020-01"))], [0]),
        ([("at", "=", pd.Timestamp(1, tz="Europe/Paris"))], [1]),
        ([("at", "=", datetime.datetime.fromisoformat("1970-01-01 09:00+09:00"))], [0]),
        ([("at", "<", datetime.datetime.max)], [0, 1, 2]),
        ([("clock", "=", datetime.time(1))], [1]),
        ([("key", "=", uuid.UUID(int=2))], [2]),
        ([("s.k", "=", 1)], [0]),
        ([(("s", "k"), "=", 2)], [1]),
        ([("a.b", "==", True)], [0, 3]),
    ],
)
def test_rows(filters, expected):
    assert rows(filters) == expected


@pytest.mark.parametrize(
    "filters",
    [
        [("id", "!=", 1)],
        [("id", "not in", [1])],
        [("id", "not in", [1, None])],
        [("id", "in", [1, None])],
        [("id", "not in", [])],
        [[("id", "=", 1), ("Name", "=", "b")], [("Name", "in", ("b", "d"))]],
    ],
)
def test_tuples_mean_what_they_do_in_pyarrow(filters):
    table = TABLE.select(["id", "Name"])
    assert table.take(pa.array(rows(filters), pa.int64())) == table.filter(
        pq.filters_to_expression(filters)
    )


def test_text_and_tuples_bind_to_one_tree():
    tuples = [[("id", "in", [1, 2]), ("day", ">", datetime.date(2020, 1, 2))], [("Name", "=", "a")]]
    text = "id in (1, 2) and day > '2020-01-02' or name = 'a'"
    assert bind_filter(tuples, TABLE.schema) == bind_filter(text, TABLE.schema)


def test_an_exact_name_wins():
    table = pa.table({"ab": [1, 0], "AB": [0, 1]})
    assert (rows("ab = 1", table), rows("AB = 1", table)) == ([0], [1])
    with pytest.raises(QueryError, match="could be 'ab' or 'AB'"):
        rows("Ab = 1", table)


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ("id = 1 and\n  nme = 'a'", "line 2, column 3, .* did you mean 'Name'"),
        ("uper(name) = 'A'", "column 1, .* did you mean 'upper'"),
        ("s.j = 1", "column 3, .* no field 'j'"),
        ("upper(name, 1) = 'A'", "upper: takes 1 argument, not 2"),
        ("id", "expected a boolean, not bigint"),
        ("day = 20200101", "cannot compare date with int"),
        ("at > '2020-01-01T00:00'", "not a date or time"),
        ("id in (select 1)", "subquery is not supported"),
        ("id = 1; id = 2", "column 7, .* expected an operator or the end"),
        ("id = 1 id", "column 8, .* expected an operator or the end"),
        ("name rlike '('", "regular expression"),
        ("", "expected"),
        ([("nme", "=", 1)], "did you mean 'Name'"),
        ([("id", "=>", 1)], "no operator '=>'"),
        ([("id", "in", 1)], "takes a list"),
        ([("id", "=", object())], "cannot compare"),
        ([("id", "=", [1])], "cannot compare"),
        ([("day", "=", "soon")], "not a date"),
        ([("id", "=")], "list of"),
        ([[]], "list of"),
        (5, "not int"),
    ],
)
def test_errors(filters, message):
    with pytest.raises(QueryError, match=message):
        rows(filters)

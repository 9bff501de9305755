"""Hive's types that Arrow lacks: char and varchar, and timestamps with range and nanoseconds."""

import datetime

import pyarrow as pa
import pytest

import colstore as cs
from colstore.errors import QueryError
from tests.sql.harness import rows_of

NEAR, FAR = datetime.datetime(2020, 1, 1, 10), datetime.datetime(9999, 12, 31)
FINE = "2020-01-01 00:00:00.123456789"


def rows(session, query):
    return rows_of(session.sql(query).to_table())


@pytest.fixture
def chars(session):
    session.sql("""
        create table t (c char(5), v varchar(5), s string) stored as orc;
        insert into t values ('a', 'a ', 'a ')""")
    return session


@pytest.mark.parametrize(
    ("query", "types"),
    [
        ("select *, cast(s as varchar(3)) x from t", "char(5) varchar(5) string varchar(3)"),
        ("select cast(c as string) x, string(v) y, substr(v, 1, 1) z from t", "string " * 3),
        ("select c, max(v) v from t group by c", "char(5) varchar(5)"),
        ("with g as (select distinct v from t) select a.v from g a, g b", "varchar(5)"),
        (
            "select c, v, v w from t union all select c, cast(s as varchar(9)), s from t",
            "char(5) varchar(9) string",
        ),
    ],
)
def test_create_table_as_keeps_char_and_varchar(chars, query, types):
    chars.sql(f"create table u stored as orc as {query}")
    assert [row[1] for row in rows(chars, "describe u")] == types.split()
    assert sorted(rows(chars, "select * from u")) == sorted(rows(chars, query))


@pytest.mark.parametrize(
    ("sql", "hives"),
    [
        ("c = 'a  '", True),
        ("c < 'a '", False),
        ("c in ('a  ', 'x')", False),
        ("c = s", False),
        ("v = 'a'", False),
        ("hash(c)", 128),
        ("hash(v)", 4000),
        ("hash(s)", 3039),
        ("struct(c, s) in (struct('b', 'b'), struct('a', 'a '))", True),
        ("int('7') + double(1)", 8.0),
        ("date(timestamp '2020-01-01 10:00:00')", NEAR.date()),
    ],
)
def test_values_are_hives(chars, sql, hives):
    assert rows(chars, f"select {sql} from t") == [(hives,)]


def test_a_filter_ignores_a_chars_padding(chars, warehouse):
    assert cs.read_table(warehouse / "t", filters="c = 'a    '").num_rows == 1


@pytest.fixture
def times(session):
    near = pa.array([NEAR, None], pa.timestamp("ns"))
    fine = pa.array([FINE, FINE]).cast(pa.timestamp("ns"))
    session.register("t", pa.table({"near": near, "fine": fine, "far": [str(FAR)] * 2}))
    return session


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("cast(far as timestamp)", [FAR, FAR]),
        ("coalesce(near, timestamp '9999-12-31 00:00:00')", [NEAR, FAR]),
        ("if(near is null, date '9999-12-31', near)", [NEAR, FAR]),
        ("greatest(near, cast('9999-12-31' as timestamp))", [FAR, None]),
        ("near < far", [True, None]),
        ("near + interval '1000' year", [NEAR.replace(year=3020), None]),
        ("near + interval '200000' day", [NEAR + datetime.timedelta(200_000), None]),
        ("date '9999-12-31' - near", [FAR - NEAR, None]),
        ("cast(253402214400.0 + size(split(far, 'x')) - 1 as timestamp)", [FAR, FAR]),
    ],
)
def test_expressions_reach_beyond_nanoseconds_range(times, sql, expected):
    found = rows(times, f"select {sql}, cast(fine as string), date_format(fine, 'SSS') from t")
    assert found == [(value, FINE, "123") for value in expected]


def test_a_far_string_is_inserted_once(times):
    times.sql("create table u (until timestamp) stored as orc; insert into u select far from t")
    assert rows(times, "select * from u") == [(FAR,), (FAR,)]


@pytest.mark.parametrize(
    "statement",
    [
        "select fine from t union all select timestamp '9999-12-31 00:00:00'",
        "select cast(if(near is null, far, string(fine)) as timestamp) from t",
        "insert into coarse select fine from t",
        "insert into coarse select string(fine) from t",
        f"insert into coarse values ('{FINE}')",
        "insert into coarse values (1.123456789)",
    ],
)
def test_nanoseconds_are_never_dropped(times, statement):
    times.sql("create table coarse stored as parquet as select timestamp '9999-12-31 00:00:00' t")
    with pytest.raises(QueryError, match="more digits than timestamp"):
        times.sql(statement)
    assert rows(times, "select * from coarse") == [(FAR,)]


def test_a_filter_reaches_beyond_nanoseconds_range(tmp_path):
    cs.write_table(pa.table({"s": [str(NEAR), str(FAR)]}), tmp_path / "t.orc")
    found = cs.read_table(tmp_path / "t.orc", filters="cast(s as timestamp) > '2021-01-01'")
    assert found["s"].to_pylist() == [str(FAR)]

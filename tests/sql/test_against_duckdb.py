"""Random queries over small tables full of NULLs and repeated keys."""

import re

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from colstore.sql.session import connect
from tests.sql.harness import STRATEGIES, assert_rows, configure, rows_of

SCHEMA = pa.schema([("k", pa.int32()), ("n", pa.int64()), ("s", pa.string())])
NAMES = ("t0", "t1", "t2", "t3")
JOINS = ("INNER", "INNER", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI", "CROSS")

small = st.sampled_from([0, 1, 2, 3, None])
rows = st.lists(st.tuples(small, small, st.sampled_from(["a", "b", "", None])), max_size=8)
databases = st.tuples(*[rows] * len(NAMES))
strategies = st.sampled_from(list(STRATEGIES))


def numbers(tables):
    return st.sampled_from([f"{table}.{column}" for table in tables for column in "kn"])


def subqueries(selected):
    filters = st.sampled_from(["", "WHERE k IS NOT NULL", "WHERE n > 1", "WHERE n > 9"])
    return st.builds("(SELECT {} FROM {} x {})".format, selected, st.sampled_from(NAMES), filters)


def conditions(tables, with_subqueries=True):
    number, constant = numbers(tables), st.sampled_from("0123")
    operator = st.sampled_from(["=", "=", "<", ">=", "<>", "IS NOT DISTINCT FROM"])
    tests = [
        st.builds("{} {} {}".format, number, operator, number | constant),
        st.builds("{} IS {}NULL".format, number, st.sampled_from(["", "NOT "])),
        st.builds("coalesce({}, 1) = {}".format, number, constant),
        st.builds("{}.s IN ('a', '')".format, st.sampled_from(tables)),
    ]
    if with_subqueries:
        value = number | constant | st.builds("{} + {}".format, number, number)
        member = subqueries(st.sampled_from("kn"))
        tests += [
            st.builds("{} {} {}".format, value, st.sampled_from(["IN", "NOT IN"]), member),
            st.builds(
                "{} <= {}".format, number, subqueries(st.sampled_from(["max(k)", "count(*)"]))
            ),
        ]
    return st.recursive(
        st.one_of(tests),
        lambda inner: (
            st.builds("({} {} {})".format, inner, st.sampled_from(["AND", "OR"]), inner)
            | st.builds("(NOT ({}))".format, inner)
        ),
        max_leaves=4,
    )


@st.composite
def sources(draw):
    """A FROM clause with its WHERE, and the tables whose columns it offers."""
    text, visible = "t0", ["t0"]
    for name in NAMES[1 : draw(st.integers(1, len(NAMES)))]:
        kind = draw(st.sampled_from(JOINS))
        inner = draw(
            st.sampled_from([name, name, f"(SELECT DISTINCT k, n + 1 AS n, s FROM {name})"])
        )
        text += f" {kind} JOIN {inner} {name}"
        if kind != "CROSS":
            operator = draw(st.sampled_from(["=", "=", "=", "IS NOT DISTINCT FROM", "<"]))
            text += f" ON ({draw(numbers(visible))} {operator} {draw(numbers([name]))})"
            if draw(st.booleans()):
                text += f" AND {draw(conditions([*visible, name], kind == 'INNER'))}"
        if kind not in ("LEFT SEMI", "LEFT ANTI"):
            visible.append(name)
    where = draw(st.lists(conditions(visible), max_size=2))
    return text + (" WHERE " + " AND ".join(where)) * bool(where), visible


@st.composite
def selections(draw):
    source, visible = draw(sources())
    columns = [f"{table}.{column}" for table in visible for column in "kns"]
    chosen = draw(st.lists(st.sampled_from(columns) | conditions(visible), min_size=1, max_size=4))
    return f"SELECT {draw(st.sampled_from(['', '', 'DISTINCT']))} {', '.join(chosen)} FROM {source}"


@st.composite
def aggregations(draw):
    source, visible = draw(sources())
    number = numbers(visible)
    key = (
        number
        | st.builds("{}.s".format, st.sampled_from(visible))
        | st.builds("{} % 2".format, number)
    )
    function = st.sampled_from(["count", "sum", "avg", "min", "max", "var_pop"])
    aggregate = st.just("count(*)") | st.builds(
        "{}({}{})".format, function, st.sampled_from(["", "DISTINCT "]), number
    )
    keys = draw(st.lists(key, max_size=2))
    selected = ", ".join(keys + draw(st.lists(aggregate, min_size=1, max_size=3)))
    group = f"GROUP BY {', '.join(keys)}" if keys else ""
    tests = ["", "", "HAVING count(*) > 1", "HAVING count(*) NOT IN (SELECT k FROM t1 y)"]
    having = draw(st.sampled_from(tests + [f"HAVING {key} IS NOT NULL" for key in keys]))
    return f"SELECT {selected} FROM {source} {group} {having}"


def check(database, query, strategy):
    with connect() as session, duckdb.connect(config={"threads": 1}) as oracle:
        configure(session, STRATEGIES[strategy])
        for name, content in zip(NAMES, database, strict=True):
            table = pa.table([[row[place] for row in content] for place in range(3)], SCHEMA)
            session.register(name, table)
            oracle.from_arrow(table).create(name)
        expected = oracle.sql(re.sub("LEFT (SEMI|ANTI)", r"\1", query)).fetchall()
        assert_rows(rows_of(session.sql(query).to_table()), expected, note=query)


@given(databases, selections(), strategies)
def test_joins_and_subqueries(database, query, strategy):
    check(database, query, strategy)


@given(databases, st.sampled_from(["SEMI", "ANTI"]), conditions(["t0", "t1"], False), strategies)
def test_semi_and_anti_joins(database, kind, condition, strategy):
    check(
        database, f"SELECT * FROM t0 LEFT {kind} JOIN t1 ON t0.k = t1.k AND {condition}", strategy
    )


@given(databases, aggregations(), strategies)
def test_aggregations(database, query, strategy):
    check(database, query, strategy)


@pytest.mark.slow
@settings(max_examples=1000)
@given(databases, selections() | aggregations(), strategies)
def test_many_more(database, query, strategy):
    check(database, query, strategy)

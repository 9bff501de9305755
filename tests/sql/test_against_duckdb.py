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


@st.composite
def windows(draw):
    """Rows that tie in every column are alike, so any order of them gives the same result."""
    partition = draw(st.sampled_from(["", "PARTITION BY s", "PARTITION BY k % 2, s"]))
    key = draw(st.sampled_from("kn")) + draw(st.sampled_from(["", " DESC"]))
    key += draw(st.sampled_from([" NULLS FIRST", " NULLS LAST"]))
    by_peers = f"{partition} ORDER BY {key}"
    by_rows = f"{by_peers}, k NULLS FIRST, n NULLS FIRST, s NULLS FIRST"
    edges = ["2 PRECEDING", "1 PRECEDING", "CURRENT ROW", "1 FOLLOWING", "3 FOLLOWING"]
    start, end = sorted(draw(st.tuples(*[st.sampled_from(edges)] * 2)), key=edges.index)
    start = draw(st.sampled_from([start, start, "UNBOUNDED PRECEDING"]))
    frame = f"BETWEEN {start} AND {draw(st.sampled_from([end, end, 'UNBOUNDED FOLLOWING']))}"
    aggregates = ["count(*)", "count(s)", "sum(n)", "avg(k)", "min(s)", "max(n)", "covar_pop(k, n)"]
    ranks = ["rank()", "dense_rank()", "percent_rank()", "cume_dist()", "count(DISTINCT n)"]
    places = ["row_number()", "ntile(3)", "lag(s)", "lead(n, 2)", "lag(n, 1, k)"]
    ends = ["first_value(s)", "last_value(n)", "first_value(n, true)", "last_value(s, true)"]
    choices = [
        (aggregates + ranks, by_peers),
        ([*aggregates, "sum(DISTINCT k)"], partition),
        (aggregates, f"{by_peers} RANGE {frame}"),
        (aggregates + ends, f"{by_rows} ROWS {frame}"),
        (places, by_rows),
    ]
    calls = [f"{draw(st.sampled_from(names))} OVER ({window})" for names, window in choices]
    test = draw(st.sampled_from(["true", "s = 'a'", "n > 0"]))
    return f"SELECT * FROM (SELECT k, n, s, {', '.join(calls)} FROM t0) x WHERE {test}"


@st.composite
def correlations(draw):
    link = conditions(["t0", "t1"], False) | st.sampled_from(
        ["t1.k = t0.k", "t1.k = t0.n AND t1.s = t0.s", "t1.n = t0.n AND t1.k <> t0.k"]
    )
    nested = [
        "",
        "",
        " AND EXISTS (SELECT 1 FROM t2 WHERE t2.k = t1.n)",
        " AND NOT EXISTS (SELECT 1 FROM t2 WHERE t2.k = t1.n AND t2.n = t0.n)",
    ]
    source = draw(st.sampled_from(["t1", "t1", "t1 LEFT JOIN t3 ON t3.k = t0.k", "t1, t3"]))
    rest = f"FROM {source} WHERE ({draw(link)}){draw(st.sampled_from(nested))}"
    total = draw(st.sampled_from(["count(*)", "max(t1.n) + t0.k", "sum(t1.n * t0.n)"]))
    having = draw(st.sampled_from(["", "", "HAVING count(*) <> 1"]))
    tests = [
        f"EXISTS (SELECT * {rest})",
        f"EXISTS (SELECT t1.s {rest} GROUP BY t1.s {having})",
        f"t0.n IN (SELECT t1.n {rest})",
        f"t0.n IN (SELECT {total} {rest} {having})",
        f"t0.n < (SELECT {total} {rest} {having})",
    ]
    test = draw(st.sampled_from(["", "NOT "])) + draw(st.sampled_from(tests))
    return draw(st.sampled_from([f"SELECT * FROM t0 WHERE {test}", f"SELECT *, {test} FROM t0"]))


grouping_sets = st.builds(
    "SELECT s, k % 2, grouping(s), count(*), sum(k), count(DISTINCT n) "
    "FROM t0 GROUP BY {} HAVING {}".format,
    st.sampled_from(
        [
            "ROLLUP(s, k % 2)",
            "CUBE(k % 2, s)",
            "s, ROLLUP(k % 2)",
            "GROUPING SETS (s, k % 2, ())",
        ]
    ),
    st.sampled_from(["true", "s IS NULL", "s = 'a'", "count(*) > 1"]),
)
set_operations = st.builds(
    "SELECT * FROM (SELECT {0} FROM t0 {1} {2} SELECT {0} FROM t1) x WHERE {3}".format,
    st.sampled_from(["k", "k, s"]),
    st.sampled_from(["INTERSECT", "EXCEPT"]),
    st.sampled_from(["", "ALL"]),
    st.sampled_from(["true", "k > 0", "k IS NULL"]),
)


def check(database, query, strategy, for_duckdb=None):
    with connect() as session, duckdb.connect(config={"threads": 1}) as oracle:
        configure(session, STRATEGIES[strategy])
        for name, content in zip(NAMES, database, strict=True):
            table = pa.table([[row[place] for row in content] for place in range(3)], SCHEMA)
            session.register(name, table)
            oracle.from_arrow(table).create(name)
        text = re.sub("LEFT (SEMI|ANTI)", r"\1", query).replace(", true)", " IGNORE NULLS)")
        expected = oracle.sql(for_duckdb or text).fetchall()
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


@given(databases, windows(), strategies)
def test_windows(database, query, strategy):
    check(database, query, strategy)


@given(databases, correlations(), strategies)
def test_correlated_subqueries(database, query, strategy):
    check(database, query, strategy)


@given(databases, grouping_sets | set_operations, strategies)
def test_grouping_sets_and_set_operations(database, query, strategy):
    check(database, query, strategy)


@given(databases, st.booleans(), conditions(["t0", "x"], False), strategies)
def test_lateral_views(database, is_outer, condition, strategy):
    rows = "(SELECT k, n, s, CASE WHEN k > 0 THEN {} END AS a FROM t0) t0"
    select, where = "SELECT t0.k, t0.s, x.n FROM", f"WHERE {condition.replace('x.s', 't0.s')}"
    where = where.replace("x.k", "x.n")
    ours = f"{rows.format('array(n, k, 2)')} LATERAL VIEW {'OUTER' * is_outer} explode(a) x AS n"
    theirs = f"{rows.format('[n, k, 2]')} {'LEFT' * is_outer} JOIN unnest(a) x(n) ON true"
    check(database, f"{select} {ours} {where}", strategy, f"{select} {theirs} {where}")


@pytest.mark.slow
@settings(max_examples=1000)
@given(databases, selections() | aggregations() | windows() | correlations(), strategies)
def test_many_more(database, query, strategy):
    check(database, query, strategy)

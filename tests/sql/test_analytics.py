"""Windows, table functions and subqueries: beyond memory, in EXPLAIN, and where refused."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from colstore.errors import QueryError
from colstore.expr.evaluate import evaluate_in_parts
from colstore.expr.functions import call
from colstore.expr.tree import Column, literal
from tests.sql.harness import assert_rows, rows_of

SMALL_MEMORY = "SET colstore.threads=2; SET colstore.memory.limit=1MB;"


@pytest.fixture
def t(session):
    session.register("t", pa.table({"k": [1, 1, 2], "v": [1, 2, 3], "s": ["a", "b", None]}))
    return session


def test_a_partition_larger_than_memory(session):
    random, count = np.random.default_rng(0), 30_000
    big = pa.table(
        {
            "id": np.arange(count),
            "p": np.where(random.random(count) < 0.9, 5, random.integers(0, 10, count)),
            "o": pa.array(random.integers(0, 50, count) ** 2, mask=random.random(count) < 0.2),
            "v": pa.array(random.integers(0, 99, count), mask=random.random(count) < 0.5),
        }
    )
    session.register("big", big)
    query = """
        SELECT id, rank() OVER peers, dense_rank() OVER peers, cume_dist() OVER peers,
          sum(v) OVER peers, count(v) OVER (peers RANGE BETWEEN 900 PRECEDING AND 99 FOLLOWING),
          ntile(7) OVER each, lag(v, 9000) OVER each, last_value(v, true) OVER each,
          sum(v) OVER (each ROWS BETWEEN 12000 PRECEDING AND 3 FOLLOWING),
          min(id - v) OVER (each ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)
        FROM big WINDOW peers AS (PARTITION BY p ORDER BY o DESC NULLS FIRST),
          each AS (PARTITION BY p ORDER BY id) ORDER BY id"""
    result = session.sql(SMALL_MEMORY + query)
    assert result.counters["spills"]
    with duckdb.connect(config={"threads": 1}) as oracle:
        oracle.register("big", big)
        expected = oracle.sql(query.replace(", true)", " IGNORE NULLS)")).to_arrow_table()
    for ours, theirs in zip(result.to_table().columns, expected.columns, strict=True):
        assert ours.equals(theirs.cast(ours.type))


def test_frames_that_collect_and_rows_that_explode_come_in_small_batches(session):
    session.register("n", pa.table({"i": np.arange(600)}))
    query = """
        SELECT count(*), sum(x), max(middle) FROM (
          SELECT collect_list(i) OVER (ORDER BY i) a, percentile(i, 0.5) OVER () middle FROM n
        ) w LATERAL VIEW explode(a) e AS x"""
    total = sum(i * (600 - i) for i in range(600))
    assert rows_of(session.sql(SMALL_MEMORY + query).to_table()) == [(600 * 601 // 2, total, 299.5)]


def test_percentile_approx_of_more_values_than_it_keeps(session):
    values = np.random.default_rng(0).normal(size=250_000)
    session.register("n", pa.table({"x": values}))
    found = session.sql("SELECT percentile_approx(x, array(0.01, 0.5, 0.99)) FROM n").to_table()
    assert found[0][0].as_py() == pytest.approx(np.quantile(values, [0.01, 0.5, 0.99]), abs=0.005)


def test_an_expression_that_widens_rows_is_computed_in_parts():
    batch = pa.record_batch({"n": pa.array([1] * 999 + [900] * 1001, pa.int32())})
    wide = call("repeat", literal("x"), Column("n", pa.int32()))
    parts = [c for c, _ in evaluate_in_parts([wide, call("length", wide)], batch, 0, 50_000)]
    assert max(texts.nbytes for texts, _ in parts) < 60_000
    assert pa.concat_arrays([lengths for _, lengths in parts]).equals(batch["n"])


def test_a_chain_of_with_queries_is_planned_once(t):
    chain = (
        f"c{i} AS (SELECT a.v FROM c{i - 1} a JOIN c{i - 1} b USING (v))" for i in range(1, 20)
    )
    result = t.sql(f"WITH c0 AS (SELECT v FROM t), {', '.join(chain)} SELECT count(*) FROM c19")
    assert rows_of(result.to_table()) == [(3,)]
    assert len(result.stages) < 50


def test_a_small_group_by_does_not_spill_over_and_over(session):
    random = np.random.default_rng(0)
    session.register("n", pa.table({name: random.integers(0, 1500, 1500) for name in "abc"}))
    counts = ", ".join(f"count(DISTINCT c + {i})" for i in range(4))
    limits = "SET colstore.threads=32; SET colstore.memory.limit=16MB;"
    assert session.sql(f"{limits} SELECT {counts} FROM n GROUP BY a, b").counters["spills"] < 5


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (
            "SELECT v, (SELECT s FROM t u WHERE u.v = t.v + 1) FROM t",
            [(1, "b"), (2, None), (3, None)],
        ),
        ("SELECT v, (SELECT t.k) FROM t WHERE EXISTS (SELECT 1 FROM t)", [(1, 1), (2, 1), (3, 2)]),
        ("SELECT k FROM t GROUP BY k HAVING sum(v) IN (SELECT v FROM t u WHERE u.k = t.k)", [(2,)]),
        (
            "SELECT t.k, rank() OVER (ORDER BY t.k) FROM t GROUP BY ROLLUP(k)",
            [(None, 1), (1, 2), (2, 3)],
        ),
        (
            "SELECT collect_set(k) OVER (ORDER BY v ROWS 1 PRECEDING) FROM t",
            [([1],), ([1],), ([1, 2],)],
        ),
        (
            "SELECT u.s FROM t LATERAL VIEW explode(array(k)) e JOIN t u ON u.v = col",
            [("a",), ("a",), ("b",)],
        ),
        ("SELECT explode(array(v, 0)) AS v FROM t WHERE v = 3", [(3,), (0,)]),
        ("SELECT collect_set(k), collect_list(DISTINCT k) FROM t WHERE k = 1", [([1], [1])]),
        (
            "SELECT k, grouping(k) FROM t GROUP BY k "
            "HAVING EXISTS (SELECT 1 FROM t u WHERE u.k = max(t.v))",
            [(1, 0)],
        ),
        ("SELECT k, count(*) FROM t GROUP BY GROUPING SETS (k, k)", [(1, 2), (2, 1)]),
    ],
)
def test_what_hive_cannot_answer(t, query, expected):
    assert_rows(rows_of(t.sql(query).to_table()), expected, note=query)


@pytest.mark.parametrize(
    ("query", "shown"),
    [
        (
            "SELECT sum(v) OVER (PARTITION BY k ORDER BY v ROWS 2 PRECEDING) FROM t",
            "Window(sum(v) ROWS 2 PRECEDING",
        ),
        ("SELECT x FROM t LATERAL VIEW OUTER explode(array(k, v)) e AS x", "LateralView(OUTER"),
        ("SELECT k FROM t GROUP BY k WITH ROLLUP", "keys=[grouping__id"),
        ("SELECT k FROM t EXCEPT SELECT v FROM t", "Join(anti"),
        ("SELECT k FROM t WHERE EXISTS (SELECT 1 FROM t u WHERE u.v = t.k)", "Join(semi"),
    ],
)
def test_explain(t, query, shown):
    assert shown in str(t.sql(f"EXPLAIN {query}"))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT k FROM t WHERE rank() OVER () = 1", "only in the select list"),
        ("SELECT k, rank() OVER () r FROM t GROUP BY k HAVING r = 1", "cannot stand in HAVING"),
        ("SELECT rank() OVER (ORDER BY v) FROM t GROUP BY k", "neither in GROUP BY"),
        ("SELECT rank() FROM t", "needs OVER"),
        ("SELECT rank() OVER w FROM t WINDOW w AS (w)", "defined by itself"),
        ("SELECT sum(v) OVER (ORDER BY s RANGE 1 PRECEDING) FROM t", "needs a number"),
        ("SELECT sum(DISTINCT v) OVER (ROWS 1 PRECEDING) FROM t", "DISTINCT is not supported"),
        ("SELECT k, explode(array(1)) FROM t", "LATERAL VIEW"),
        ("SELECT * FROM t LATERAL VIEW explode(k) e", "expected an array"),
        ("SELECT k FROM t GROUP BY k GROUPING SETS (v)", "does not list"),
        ("SELECT (SELECT v FROM t u WHERE u.k = t.k) FROM t", "more than one row"),
        ("SELECT (SELECT v FROM t u WHERE u.k = t.k LIMIT 1) FROM t", "below LIMIT"),
        ("SELECT (SELECT (SELECT max(t.v) FROM t w) FROM t u) FROM t", "further out"),
        ("SELECT percentile(v / 2, 0.5) FROM t", "use percentile_approx"),
    ],
)
def test_refusals(t, query, message):
    with pytest.raises(QueryError, match=message):
        t.sql(query)

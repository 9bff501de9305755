"""Each rewrite of a join, and each strategy, on the rows that tell it from a wrong one."""

import itertools

import duckdb
import pyarrow as pa
import pytest

import colstore as cs
from colstore.plan.physical import joins
from tests.exec.support import COMMON, SKEW, rows_of, session_with

KINDS = ["INNER", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI"]


def pairs(keys, numbers):
    return pa.table(list(zip(*itertools.product(keys, numbers), strict=True)), ["k", "n"])


TABLES = {
    "a": pairs([0, 1, 2, 5, None], [0, 1, 2, None]),
    "b": pairs([1, 2, 3, None], [1, 3, None]),
    "c": pairs([2, 3, 5, None], [1]),
}


@pytest.fixture(scope="module")
def oracle():
    with duckdb.connect() as database:
        for name, table in TABLES.items():
            database.from_arrow(table).create(name)
        database.sql("pragma disable_optimizer")
        yield database


@pytest.fixture
def check(oracle, monkeypatch):
    monkeypatch.setattr(joins, "_RUNTIME_FILTER_LEAST_ROWS", 0)

    def check(query, settings=""):
        theirs = query.replace("LEFT SEMI", "SEMI").replace("LEFT ANTI", "ANTI")
        expected = oracle.sql(theirs.replace("<=>", "IS NOT DISTINCT FROM")).fetchall()
        with session_with(TABLES) as session:
            assert rows_of(session.sql(settings + query)) == sorted(expected, key=repr), query

    return check


@pytest.mark.parametrize("kind", KINDS)
def test_a_condition_in_on(check, kind):
    for on in "a.k = b.k AND a.k > 1", "a.k = b.k AND b.k > 1", "a.k <=> b.k":
        check(f"SELECT * FROM a {kind} JOIN b ON {on}")


@pytest.mark.parametrize("kind", ["LEFT", "RIGHT", "FULL"])
def test_a_where_that_holds_for_padded_rows(check, kind):
    for where in "a.n <=> b.n", "NOT (b.n > 1 AND a.n > 1)", "a.k IS NULL", "b.k IS NULL":
        check(f"SELECT * FROM a {kind} JOIN b ON a.k = b.k WHERE {where}")


@pytest.mark.parametrize("second", ["INNER", "LEFT SEMI"])
@pytest.mark.parametrize("kind", KINDS[:4])
def test_a_later_join_that_filters_one_side(check, kind, second):
    for on in "a.k = c.k", "b.k = c.k", "a.n <=> c.k", "b.n <=> c.k":
        check(f"SELECT * FROM a {kind} JOIN b ON a.k = b.k {second} JOIN c ON {on}")


def test_two_columns_of_one_table_that_equal_the_same_key(check):
    check("SELECT * FROM a JOIN b ON a.k = b.k AND a.n = b.k")


def test_a_condition_on_a_key_and_another_column_stays_on_its_side(check):
    check("SELECT * FROM a JOIN b ON a.k = b.k WHERE a.k > a.n")


def test_a_window_sees_the_rows_that_a_later_join_drops(check):
    counted = "SELECT k, count(*) OVER (PARTITION BY n) AS peers FROM a"
    check(f"SELECT w.k, peers FROM ({counted}) w JOIN c ON w.k = c.k")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("settings", [COMMON, SKEW + "SET hive.skewjoin.key=1;"], ids=len)
def test_null_keys_and_empty_sides_in_a_shuffle(check, settings, kind):
    for right in "b", "(SELECT * FROM b WHERE n > 9) b":
        check(f"SELECT * FROM a {kind} JOIN {right} ON a.k = b.k", settings)


def test_buckets_of_different_join_keys_are_not_paired(tmp_path):
    rows = pairs(range(4), range(4))
    for key in "kn":
        cs.write_table(rows, tmp_path / f"by_{key}", bucket_by=key, buckets=2)
    query = "SELECT count(*) FROM by_k a JOIN by_n b ON a.k = b.k AND a.n = b.n"
    with cs.connect(tmp_path) as session:
        assert rows_of(session.sql(f"SET hive.optimize.bucketmapjoin=true; {query}")) == [(16,)]


@pytest.mark.parametrize("place", ["AND", "WHERE", "LEFT SEMI JOIN one o ON one.k = o.k AND"])
def test_a_random_condition_is_drawn_where_it_is_written(place):
    query = f"SELECT count(*) FROM one JOIN many ON one.k = many.k {place} rand() < 0.5"
    tables = {"one": pa.table({"k": [1]}), "many": pa.table({"k": [1] * 10_000})}
    with session_with(tables) as session:
        [(count,)] = rows_of(session.sql(query))
    assert count == pytest.approx(5000, abs=500)


def test_what_may_fail_is_not_tried_on_rows_that_the_join_drops():
    tables = {"p": pa.table({"k": [1, 9], "pattern": ["x", "("]}), "c": pa.table({"k": [1]})}
    where = "(c.k = 1 AND 'x' RLIKE p.pattern) OR (c.k = 2 AND p.k = 2)"
    with session_with(tables) as session:
        result = session.sql(f"SELECT p.k FROM p JOIN c ON p.k = c.k WHERE {where}")
        assert rows_of(result) == [(1,)]


def test_buckets_of_keys_that_hash_differently_are_not_paired(session):
    for name, kind in ("s", "string"), ("v", "varchar(9)"):
        session.sql(f"""CREATE TABLE {name} (k {kind}) CLUSTERED BY (k) INTO 2 BUCKETS STORED AS ORC
            TBLPROPERTIES ('bucketing_version'='1'); INSERT INTO {name} VALUES ('a'), ('b')""")
    query = "SET hive.optimize.bucketmapjoin=true; SELECT count(*) FROM s JOIN v ON s.k = v.k"
    assert rows_of(session.sql(query)) == [(2,)]


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_left_side_is_small_enough_for_a_map_join(check, kind):
    limit = "SET hive.auto.convert.join.noconditionaltask=false; SET hive.smalltable.filesize=100;"
    check(f"SELECT * FROM c {kind} JOIN a ON c.k = a.k", limit)


def test_a_match_in_an_early_pass_is_remembered():
    """One key is too large for any split to help, so its partition is built in passes."""
    a, b = (pa.table({"k": [*range(1, 200), *[0] * hot]}) for hot in (90_000, 70_000))
    query = "SELECT count(*) FROM a LEFT SEMI JOIN b ON a.k = b.k"
    with session_with({"a": a, "b": b}) as session:
        result = session.sql(f"SET colstore.memory.limit=256KB; {COMMON} {query}")
        assert rows_of(result) == [(len(a),)]
    assert result.counters["join_repasses"]


def test_null_may_be_a_hot_key_if_it_matches():
    a = pa.table({"k": [None] * 8000 + [*range(2000)]})
    query = "SELECT count(*) FROM a JOIN b ON a.k <=> b.k"
    with session_with({"a": a, "b": a[7999:]}) as session:
        result = session.sql(f"{SKEW} SET hive.skewjoin.key=1000; {query}")
        assert rows_of(result) == [(10_000,)]
    assert max(sum(stage.reducer_rows) for stage in result.stages) == 4000

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import colstore as cs
from tests.exec.support import COMMON, SKEW, dimension, facts, imbalance, rows_of, session_with

JOIN = "SELECT name, count(*), sum(v) FROM f JOIN d ON f.k = d.k GROUP BY name"
CONDITIONAL = "SET hive.auto.convert.join.noconditionaltask=false;"
STRATEGIES = [
    "",
    COMMON + "SET mapreduce.job.reduces=3;",
    SKEW + "SET hive.skewjoin.key=30; SET mapreduce.job.reduces=2;",
    "SET colstore.memory.limit=64KB; SET colstore.threads=8; SET mapreduce.job.reduces=1;",
]


def side(rows, hot, seed):
    random = np.random.default_rng(seed)
    keys = random.choice([*range(seed, 40 + seed), *hot * 12], rows)
    nested = [[{"row": str(row)}] * (row % 3) for row in range(rows)]
    return pa.table(
        {"k": pa.array(keys, mask=random.random(rows) < 0.1), "v": range(rows), "nested": nested}
    )


@pytest.mark.parametrize("on", ["a.k = b.k", "a.k <=> b.k AND a.v < b.v"])
@pytest.mark.parametrize("kind", ["INNER", "LEFT", "RIGHT", "FULL", "LEFT SEMI"])
def test_every_strategy_gives_duckdbs_rows(kind, on):
    a, b = side(400, [7, 8, 99], 0), side(350, [8, 9, 98], 5)
    columns = "a.v, a.nested" if "SEMI" in kind else "a.k, a.v, b.k, b.nested"
    query = f"SELECT {columns} FROM a {kind} JOIN b ON {on}"
    theirs = query.replace("LEFT SEMI", "SEMI").replace("<=>", "IS NOT DISTINCT FROM")
    expected = sorted(duckdb.sql(theirs).fetchall(), key=repr)
    results = [session_with({"a": a, "b": b}).sql(settings + query) for settings in STRATEGIES]
    assert [rows_of(result) == expected for result in results] == [True] * 4
    assert ("MapJoin" in results[0].plan) == (kind != "FULL")
    assert "CommonJoin" in results[1].plan
    assert results[2].counters["hot_keys"] >= 5


@pytest.mark.parametrize("settings", ["", COMMON, SKEW + "SET hive.skewjoin.key=0;"])
def test_nan_and_the_zeros_match(settings):
    nan = float("nan")
    tables = {"a": pa.table({"x": [nan, 0.0, None]}), "b": pa.table({"x": [-nan, -0.0, None]})}
    query = "SET mapreduce.job.reduces=7; SELECT count(*) FROM a JOIN b ON a.x = b.x"
    assert rows_of(session_with(tables).sql(settings + query)) == [(2,)]


@pytest.fixture
def session(tmp_path):
    cs.write_table(facts(20_000, 500), tmp_path / "f.parquet")
    cs.write_table(dimension(500), tmp_path / "d.orc")
    return session_with({"f": tmp_path / "f.parquet", "d": tmp_path / "d.orc"})


@pytest.mark.parametrize(
    ("settings", "strategy", "reason", "counter"),
    [
        ("", "MapJoin", "chosen outright", "map_joins"),
        ("SET hive.smalltable.filesize=1;", "MapJoin", "chosen outright", "map_joins"),
        (CONDITIONAL, "MapJoin", "conditional task", "conditional_tasks"),
        (CONDITIONAL + "SET hive.smalltable.filesize=1;", "CommonJoin", "filesize=1", "spills"),
        (COMMON, "CommonJoin", "hive.auto.convert.join=false", "reduce_tasks"),
        (
            CONDITIONAL + "SET hive.mapjoin.localtask.max.memory.usage=0.0000001;",
            "CommonJoin",
            "backup task",
            "backup_tasks",
        ),
    ],
)
def test_the_choice_of_a_map_join(session, settings, strategy, reason, counter):
    expected = rows_of(session.sql(JOIN))
    result = session.sql(settings + JOIN)
    assert [name for name in ("MapJoin", "CommonJoin") if name in result.plan] == [strategy]
    assert reason in result.plan
    assert (result.counters[counter] > 0) == (counter != "spills")
    assert rows_of(result) == expected


def test_the_hint_is_followed_unless_it_names_a_preserved_side(session):
    hinted = COMMON + "SELECT /*+ MAPJOIN(d) */ count(*) FROM f {} JOIN d ON f.k = d.k"
    assert "MapJoin" in session.sql(hinted.format("LEFT")).plan
    assert "the hint is not followed" in session.sql(hinted.format("RIGHT")).plan


def test_a_small_file_that_decodes_large_is_not_small(session, tmp_path):
    table = dimension(500).append_column(
        "wide", pa.array([f"{n}" + "x" * 2000 for n in range(500)])
    )
    cs.write_table(table, tmp_path / "d.orc")
    assert (tmp_path / "d.orc").stat().st_size < 20_000
    session.sql(CONDITIONAL + "SET hive.mapjoin.smalltable.filesize=30000")
    assert "MapJoin" in session.sql(JOIN).plan
    assert "MapJoin" not in session.sql(JOIN.replace("name", "wide")).plan


def test_small_tables_share_a_stage_while_their_sum_fits():
    small = dimension(500)
    session = session_with({"f": facts(300_000, 500), "d": small, "e": small})
    query = "SELECT d.name, e.name FROM f JOIN d ON f.k = d.k JOIN e ON f.v = e.k"
    result = session.sql(query)
    assert (len(result.stages), result.plan.count("MapJoin")) == (1, 2)
    assert (result.counters["map_tasks"], result.counters["hash_tables_built"]) == (2, 2)
    limited = session.sql(f"{CONDITIONAL} SET hive.smalltable.filesize={small.nbytes + 9}; {query}")
    assert (limited.plan.count("MapJoin"), limited.plan.count("CommonJoin")) == (1, 1)


@pytest.mark.parametrize("tables", ["f JOIN d", "f LEFT JOIN d", "d LEFT JOIN f", "f FULL JOIN d"])
def test_a_skew_join_evens_out_the_reducers(tables):
    session = session_with({"f": facts(150_000, 1000, hot_share=0.8), "d": dimension(1200)})
    query = f"SELECT count(*), sum(v), count(name) FROM {tables} ON f.k = d.k"
    plain = session.sql(f"SET mapreduce.job.reduces=8; {COMMON} {query}")
    skewed = session.sql(SKEW + query)
    assert imbalance(plain.stages[0]) > 5
    assert max(map(imbalance, skewed.stages)) <= 1.5
    assert "SkewJoin" in skewed.plan
    assert rows_of(skewed) == rows_of(plain)


def test_hot_keys_may_be_declared():
    session = session_with({"rows": facts(5000, 300, hot_share=0.8), "d": dimension(300)})
    session.sql("""CREATE TABLE f (k bigint, id bigint, v bigint) SKEWED BY (k) ON (0, 999)
        STORED AS ORC; INSERT INTO f SELECT * FROM `rows`""")
    expected, result = rows_of(session.sql(JOIN)), session.sql(SKEW + JOIN)
    assert "from SKEWED BY" in result.plan
    assert sum(result.stages[0].reducer_rows) < 1500
    assert rows_of(result) == expected


def test_null_keys_do_not_pile_up():
    f = facts(20_000, 1000, hot_share=0.8)
    f = f.set_column(0, "k", pa.array(f["k"].to_numpy(), mask=f["k"].to_numpy() == 0))
    session = session_with({"f": f, "d": dimension(1000)})
    session.sql(COMMON + "SET mapreduce.job.reduces=8")
    for kind in ("", "LEFT"):
        result = session.sql(f"SELECT id FROM f {kind} JOIN d ON f.k = d.k")
        assert imbalance(result.stages[0]) <= 1.5
        assert result.to_table().num_rows == 20_000 - (0 if kind else f["k"].null_count)


@pytest.mark.parametrize(
    ("big", "small", "version", "outcome"),
    [(4, 2, 1, 4), (2, 4, 1, 4), (4, 3, 1, "not multiples"), (4, 4, 2, "versions")],
)
def test_bucket_map_join(tmp_path, big, small, version, outcome):
    cs.write_table(facts(20_000, 600), tmp_path / "f", bucket_by="k", buckets=big)
    properties = {"bucketing_version": str(version)}
    cs.write_table(
        dimension(500), tmp_path / "d", bucket_by="k", buckets=small, properties=properties
    )
    session = cs.connect(tmp_path)
    query = JOIN.replace("JOIN", "LEFT JOIN")
    expected = rows_of(session.sql(query))
    for memory in ("1GB", "64KB"):
        result = session.sql(
            f"SET hive.optimize.bucketmapjoin=true; SET colstore.memory.limit={memory}; {query}"
        )
        assert rows_of(result) == expected
        if isinstance(outcome, str):
            assert outcome in result.plan and "BucketMapJoin" not in result.plan
        else:
            assert "BucketMapJoin" in result.plan and result.counters["buckets_loaded"] == outcome


def test_the_small_sides_keys_prune_and_filter_the_other_scan(tmp_path):
    cs.write_table(
        facts(300_000, 9), tmp_path / "f.orc", properties={"orc.stripe.row.count": 30_000}
    )
    session = session_with({"f": tmp_path / "f.orc", "d": pa.table({"id": [100, 7000, None]})})
    query = "SELECT f.id, v FROM f JOIN d ON f.id = d.id"
    filtered = session.sql(query)
    plain = session.sql(f"SET colstore.join.key.filter=false; {query}")
    assert rows_of(filtered) == rows_of(plain) != []
    assert filtered.counters["key_filtered_rows"] > 0 == plain.counters["key_filtered_rows"]
    assert filtered.counters["bytes_read"] < plain.counters["bytes_read"] / 3
    outer = "SET colstore.join.key.filter=true; SELECT count(*) FROM f LEFT JOIN d ON f.id = d.id"
    assert rows_of(session.sql(outer)) == [(300_000,)]


def test_a_random_condition_keeps_each_preserved_row_once():
    keys = pa.table({"k": np.arange(200)})
    session = session_with({"a": keys, "b": pa.concat_tables([keys] * 2)})
    query = "SELECT a.k, b.k FROM a LEFT JOIN b ON a.k = b.k AND rand() < 0.3"
    rows = rows_of(session.sql(f"{SKEW} SET hive.skewjoin.key=1; {query}"))
    matched, alone = ({a for a, b in rows if (b is None) == which} for which in (False, True))
    assert sorted([*matched, *alone]) == list(range(200))

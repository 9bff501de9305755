import re
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import colstore as cs
from tests.exec.support import facts, imbalance, rows_of, session_with

RAW = "SET hive.map.aggr=false;"
SKEWED = "SET hive.groupby.skewindata=true;"
STRATEGIES = {
    "": ["HASH", "MERGEPARTIAL"],
    RAW: ["COMPLETE"],
    SKEWED: ["HASH", "PARTIALS", "FINAL"],
    RAW + SKEWED: ["PARTIAL1", "FINAL"],
    "SET hive.map.aggr.hash.percentmemory=0;": ["HASH", "MERGEPARTIAL"],
    "SET hive.groupby.mapaggr.checkinterval=2; SET hive.map.aggr.hash.min.reduction=0;": [
        "HASH",
        "MERGEPARTIAL",
    ],
}
COUNT = "SELECT k, count(*) FROM t GROUP BY k"


def mixed(rows=5000):
    random = np.random.default_rng(1)

    def column(values):
        return pa.array(values, mask=random.random(rows) < 0.3)

    return pa.table(
        {
            "k": column(random.integers(0, 700, rows)),
            "n": column(random.integers(-9, 9, rows).astype(np.int16)),
            "x": column(random.integers(0, 9, rows) / 4),
            "d": column(random.integers(0, 50, rows).astype(np.int32)).cast(pa.decimal128(12, 2)),
            "s": column(random.choice(["", "b", "a rather long one"], rows)),
        }
    )


@pytest.mark.parametrize("keys", ["k", "s, x", ""])
@pytest.mark.parametrize(("settings", "modes"), STRATEGIES.items())
def test_every_mode_gives_duckdbs_rows(settings, modes, keys):
    t = mixed()
    query = f"""SELECT {keys + "," if keys else ""} count(*), count(s), sum(n), sum(d), avg(x),
        min(s), max(d), min(x), round(var_pop(x) + 1e-7, 4), count(DISTINCT s), sum(DISTINCT n),
        max(DISTINCT n) FROM t {"GROUP BY " + keys if keys else ""}"""
    result = session_with({"t": t}).sql(f"SET mapreduce.job.reduces=3; {settings} {query}")
    expected = duckdb.sql(query).fetchall()
    assert rows_of(result) == sorted(expected, key=repr)
    assert re.findall(r"GroupBy\(mode=(\w+)\)", result.plan) == modes


@pytest.mark.parametrize("settings", STRATEGIES)
def test_aggregates_of_nothing_and_of_odd_values(settings):
    t = pa.table({"x": [-0.0, None, float("nan"), 0.0], "a": [[2], [1, 5], None, [1, 5]]})
    session = session_with({"t": t})
    aggregates = "count(*), sum(x), min(x), max(x), collect_set(x), collect_list(a)"
    assert rows_of(session.sql(f"{settings} SELECT {aggregates} FROM t WHERE x < -1")) == [
        (0, None, None, None, [], [])
    ]
    ((count, total, least, most, values, lists),) = rows_of(
        session.sql(f"SELECT {aggregates} FROM t")
    )
    assert repr((count, total, least, most)) == "(4, nan, 0.0, nan)"
    assert sorted(map(repr, values)) == ["0.0", "nan"]
    assert sorted(lists) == [[1, 5], [1, 5], [2]]


@pytest.mark.parametrize("settings", STRATEGIES)
def test_a_sum_fails_only_if_its_total_overflows(settings):
    big = 2**63 - 1
    wide = pa.array([Decimal(6 * 10**37)] * 4, pa.decimal128(38))
    session = session_with({"t": pa.table({"n": [big, big, -big, -5], "d": wide})})
    assert rows_of(session.sql(f"{settings} SELECT sum(n) FROM t")) == [(big - 5,)]
    for query in ["sum(n) FROM t WHERE n > 0", "sum(d) FROM t WHERE n > 0", "sum(d) FROM t"]:
        with pytest.raises(cs.QueryError, match="overflows"):
            session.sql(f"SELECT {query}")


@pytest.mark.parametrize("settings", STRATEGIES)
def test_a_sum_of_nulls_beside_several_distincts_is_null(settings):
    t = pa.table({"k": range(40), "v": [1] * 20 + [None] * 20, "w": range(40)})
    query = "SELECT k, sum(v), count(DISTINCT w), count(DISTINCT w + 1) FROM t GROUP BY k"
    result = session_with({"t": t}).sql(f"SET mapreduce.job.reduces=20; {settings} {query}")
    assert {row[0]: row[1] for row in rows_of(result)} == dict(enumerate(t["v"].to_pylist()))


def test_map_side_aggregation_shrinks_the_shuffle():
    session = session_with({"t": facts(50_000, 101)})
    assert session.sql(COUNT).counters["map_output_records"] == 100
    assert session.sql(RAW + COUNT).counters["map_output_records"] == 50_000


@pytest.mark.parametrize("setting", ["percentmemory", "force.flush.memory.threshold"])
def test_a_full_table_is_flushed(setting):
    session = session_with({"t": facts(50_000, 101)})
    result = session.sql(f"SET hive.map.aggr.hash.{setting}=0.0000001; {COUNT}")
    assert result.counters["hash_flushes"] > 10
    assert 1000 < result.counters["map_output_records"] < 10_000


def test_hashing_stops_when_it_does_not_reduce():
    session = session_with({"t": pa.table({"k": np.arange(20_000) % 2000})})
    stopped = session.sql(f"SET hive.groupby.mapaggr.checkinterval=1000; {COUNT}").counters
    assert (stopped["hash_aborts"], stopped["map_output_records"]) == (1, 20_000)
    never = session.sql(f"SET hive.map.aggr.hash.min.reduction=1; {COUNT}").counters
    assert (never["hash_aborts"], never["map_output_records"]) == (0, 2000)


@pytest.mark.parametrize(("keys", "aborts"), [(400, 0), (600, 1)])
def test_dictionary_keys_stop_hashing_as_plain_ones_do(keys, aborts):
    plain = pa.array(np.arange(20_000) % keys).cast(pa.string())
    for column in (plain, plain.dictionary_encode()):
        session = session_with({"t": pa.table({"k": column})})
        counters = session.sql(f"SET hive.groupby.mapaggr.checkinterval=1000; {COUNT}").counters
        assert counters["hash_aborts"] == aborts
        assert counters["map_output_records"] == (19_600 if aborts else keys)


def test_each_distinct_makes_one_row_of_each_row():
    session = session_with({"t": facts(1000, 5)})
    for count, aggregates in enumerate(["", ", count(DISTINCT id)"], 1):
        result = session.sql(
            f"{RAW} SELECT k, sum(v), sum(DISTINCT v) {aggregates} FROM t GROUP BY k"
        )
        assert result.counters["map_output_records"] == 1000 * count


@pytest.mark.parametrize("aggregate", ["sum(v)", "count(DISTINCT id)"])
def test_skewindata_evens_out_the_reducers(aggregate):
    session = session_with({"t": facts(100_000, 1000, hot_share=0.8)})
    query = f"SELECT k, {aggregate} FROM t GROUP BY k"
    plain = session.sql(f"SET mapreduce.job.reduces=8; {RAW} {query}")
    spread = session.sql(SKEWED + query)
    assert imbalance(plain.stages[0]) > 5
    assert [imbalance(stage) <= 1.5 for stage in spread.stages] == [True, True]
    assert rows_of(spread) == rows_of(plain)
    assert session.sql(query).stages[0].reducer_rows == spread.stages[0].reducer_rows


def test_a_bucketed_table_is_grouped_in_the_mappers(tmp_path):
    for part in (0, 1):
        table = facts(2000, 50, seed=part).append_column("p", pa.array([part] * 2000))
        cs.write_table(
            table, tmp_path / "t", partition_by="p", bucket_by="k", buckets=4, mode="append"
        )
    session = cs.connect(tmp_path)
    query = "SELECT k, count(DISTINCT v), count(DISTINCT id), sum(v) FROM t GROUP BY k"
    mapped = session.sql(query)
    assert (mapped.counters["map_tasks"], mapped.counters["map_output_records"]) == (4, 0)
    assert session.sql("SELECT v FROM t GROUP BY v").counters["shuffle_bytes"] > 0
    shuffled = session.sql(f"SET hive.optimize.groupby=false; {query}")
    assert "hive.optimize.groupby=false" in shuffled.plan
    assert rows_of(mapped) == rows_of(shuffled)


@pytest.mark.parametrize("values", [[1.0, float("inf")], [float("inf"), 1.0]])
def test_the_variance_of_an_infinity_is_nan_wherever_it_comes(values):
    result = session_with({"t": pa.table({"x": values})}).sql("SELECT var_pop(x) FROM t")
    assert repr(rows_of(result)) == "[(nan,)]"

import re

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import colstore as cs
from colstore.codecs import registry
from tests.exec.support import COMMON, Reversing, dimension, facts, rows_of, session_with

TWO_STAGES = COMMON + "SELECT name, id, sum(v) FROM f JOIN d ON f.k = d.k GROUP BY name, id"


@pytest.fixture
def session():
    return session_with({"f": facts(20_000, 300, hot_share=0.5), "d": dimension(300)})


def text_of(result):
    return "\n".join(result.to_table().column(0).to_pylist())


@pytest.mark.parametrize("codec", ["org.apache.hadoop.io.compress.SnappyCodec", "zstd:5", "gzip"])
def test_each_switch_compresses_only_its_own_rows(session, codec):
    plain = session.sql(TWO_STAGES)
    before = plain.counters
    assert before["shuffle_bytes"] == before["map_output_bytes"]
    shuffle = session.sql(
        f"""SET mapreduce.map.output.compress=true;
        SET mapreduce.map.output.compress.codec={codec}; {TWO_STAGES}"""
    )
    both = session.sql(
        f"""SET hive.exec.compress.intermediate=true;
        SET hive.intermediate.compression.codec={codec}; {TWO_STAGES}"""
    )
    assert shuffle.counters["shuffle_bytes"] < 0.7 * before["shuffle_bytes"]
    assert shuffle.counters["map_output_bytes"] == pytest.approx(
        before["map_output_bytes"], rel=0.01
    )
    assert shuffle.counters["intermediate_bytes"] == pytest.approx(
        before["intermediate_bytes"], rel=0.01
    )
    assert both.counters["intermediate_bytes"] < 0.7 * before["intermediate_bytes"]
    assert rows_of(plain) == rows_of(shuffle) == rows_of(both)


def test_the_three_switches_together(session):
    expected = rows_of(session.sql(TWO_STAGES))
    create = f"CREATE TABLE {{}} STORED AS SEQUENCEFILE AS {TWO_STAGES.removeprefix(COMMON)}"
    plain = session.sql(create.format("plain")).counters
    packed = session.sql(
        """SET mapreduce.map.output.compress=true; SET hive.exec.compress.intermediate=true;
        SET hive.exec.compress.output=true; SET mapred.output.compression.type=BLOCK;"""
        + create.format("packed")
    ).counters
    for name in ("shuffle_bytes", "intermediate_bytes", "output_bytes"):
        assert 0 < packed[name] < plain[name] / 2
    assert rows_of(session.sql("SELECT * FROM packed")) == expected


def test_a_plug_in_codec_compresses_the_shuffle(session, monkeypatch):
    monkeypatch.setitem(registry._registered, "reversing", Reversing())
    expected = rows_of(session.sql(TWO_STAGES))
    result = session.sql(
        f"""SET mapreduce.map.output.compress=true;
        SET mapreduce.map.output.compress.codec=reversing; {TWO_STAGES}"""
    )
    assert "compressed with reversing" in result.plan
    assert rows_of(result) == expected


def test_a_querys_counters_are_the_sum_of_its_stages(session):
    result = session.sql(f"SET mapreduce.job.reduces=5; {TWO_STAGES}")
    assert [len(stage.reducer_rows) for stage in result.stages] == [5, 5]
    for stage in result.stages:
        assert sum(stage.reducer_rows) == stage.counters["map_output_records"]
    for name, total in result.counters.items():
        assert total == sum(stage.counters.get(name, 0) for stage in result.stages)


def test_explain_gives_reasons_and_runs_nothing(session):
    session.sql("SET hive.auto.convert.join.noconditionaltask=false")
    text = text_of(
        session.sql("EXPLAIN SELECT sum(id * 9223372036854775807) FROM f JOIN d ON f.k = d.k")
    )
    for part in ["MapJoin(inner", "conditional task", "backup task", "GroupBy(mode=HASH)"]:
        assert part in text


def test_explain_analyze_has_rows_and_a_bar_per_reducer(session):
    session.sql(f"SET mapreduce.job.reduces=4; {COMMON}")
    text = text_of(session.sql("EXPLAIN ANALYZE SELECT id, name FROM f JOIN d ON f.k = d.k"))
    assert re.search(r"CommonJoin\(.*\[20,000 rows, [0-9.]+ ms\]", text)
    bars = sorted(map(len, re.findall("█+", text)))
    assert len(bars) == 4 and bars[-1] > 3 * bars[-2]


def test_a_plan_holds_no_control_characters(session):
    session.register("t", pa.table({"a\x1b[2J": [1]}))
    assert "\x1b" not in session.sql("SELECT DISTINCT * FROM t").plan


def test_a_limit_starts_only_the_tasks_that_it_needs(tmp_path):
    cs.write_table(facts(20_000, 9), tmp_path / "t.orc", properties={"orc.stripe.row.count": 1000})
    result = session_with({"t": tmp_path / "t.orc"}).sql("SELECT id FROM t LIMIT 1500")
    assert result.to_table()["id"].to_pylist() == list(range(1500))
    assert result.stages[0].counters["map_tasks"] == 2


@pytest.mark.parametrize("columns", ["id", "count(*)", "name, v"])
def test_a_scan_gives_the_same_rows_as_matches_come_and_go(tmp_path, columns):
    table = facts(30_000, 9).append_column("name", pa.array(["a", "bb", None] * 10_000))
    cs.write_table(table, tmp_path / "t.orc", properties={"orc.stripe.row.count": 1000})
    query = f"SELECT {columns} FROM t WHERE v < 50 AND name != 'a' AND id % 12000 < 8000"
    result = session_with({"t": tmp_path / "t.orc"}).sql(query)
    assert result.to_table() == session_with({"t": table}).sql(query).to_table()
    if columns != "count(*)":
        assert result.counters["rows_returned"] == result.to_table().num_rows


def test_many_small_splits_share_tasks_and_keep_their_order(tmp_path):
    cs.write_table(facts(40_000, 9), tmp_path / "t.orc", properties={"orc.stripe.row.count": 1000})
    session = session_with({"t": tmp_path / "t.orc"})
    combined = session.sql("SET colstore.threads=2; SELECT id FROM t")
    apart = session.sql("SET mapreduce.input.fileinputformat.split.maxsize=0; SELECT id FROM t")
    assert 2 < combined.counters["map_tasks"] < 20 and apart.counters["map_tasks"] == 40
    assert combined.to_table()["id"].to_pylist() == list(range(40_000))


@pytest.mark.parametrize("order", ["x", "x DESC", "x NULLS LAST", "x DESC NULLS FIRST"])
def test_top_n_is_the_start_of_the_sort(order):
    values = [None, float("nan"), -0.0, 0.0, float("inf"), *map(float, range(-40, 40))] * 3
    session = session_with({"t": pa.table({"x": values, "id": range(len(values))})})
    query = f"SELECT id FROM t ORDER BY {order}, id DESC"
    assert session.sql(f"{query} LIMIT 11").to_table() == session.sql(query).to_table()[:11]


def test_many_tasks_write_one_file_per_bucket(tmp_path):
    session = session_with({"f": facts(300_000, 50)}, tmp_path)
    result = session.sql("""CREATE TABLE t (k int, v bigint) CLUSTERED BY (k) INTO 3 BUCKETS
        STORED AS ORC; INSERT INTO t SELECT k, sum(v) FROM f GROUP BY k, id""")
    files = sorted((tmp_path / "t").glob("0*"))
    assert [file.name for file in files] == ["000000_0", "000001_0", "000002_0"]
    assert result.counters["output_bytes"] == sum(file.stat().st_size for file in files)
    assert rows_of(session.sql("SELECT count(*) FROM t")) == [(300_000,)]


def test_row_groups_that_are_decoded_together_keep_their_order(tmp_path):
    numbers = np.random.default_rng(0).integers(0, 2**62, 800_000)
    path = tmp_path / "t.parquet"
    parquet.write_table(pa.table({"n": numbers}), path, row_group_size=70_000, use_dictionary=False)
    with cs.connect() as session:
        session.register("t", path)
        result = session.sql("SET colstore.threads=1; SELECT n FROM t WHERE n % 3 = 0")
    assert np.array_equal(result.to_table()["n"], numbers[numbers % 3 == 0])


@pytest.mark.parametrize(("threads", "tasks"), [(1, 2), (2, 2), (3, 3)])
def test_row_groups_are_joined_into_equal_tasks_for_each_slot(tmp_path, threads, tasks):
    numbers = np.random.default_rng(0).integers(0, 1 << 40, 1_200_000)
    path = tmp_path / "t.parquet"
    parquet.write_table(pa.table({"n": numbers}), path, row_group_size=100_000)
    with cs.connect() as session:
        session.register("t", path)
        result = session.sql(f"SET colstore.threads={threads}; SELECT sum(n) FROM t")
    assert rows_of(result) == [(numbers.sum(),)]
    assert result.counters["map_tasks"] == tasks

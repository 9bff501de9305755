"""Where rows go: DISTRIBUTE BY, samples, several inserts, merged files and streamed results."""

import numpy as np
import pyarrow as pa
import pytest

import colstore as cs
from colstore.errors import QueryError
from tests.sql.harness import rows_of

ROWS = 600


@pytest.fixture
def session(session, tmp_path):
    ids = np.arange(ROWS, dtype=np.int32)
    table = pa.table({"id": ids, "k": ids % 7, "pad": [f"text {n:09}" for n in ids]})
    cs.write_table(table, tmp_path / "t", format="parquet", partition_by="k")
    session.register("t", tmp_path / "t")
    return session


def select(session, query):
    return rows_of(session.sql(query).to_table())


def data_files(folder):
    return [p for p in folder.rglob("*") if p.is_file() and p.name[0] not in "_."]


def test_each_reducer_sorts_the_keys_that_hives_hash_gives_it(session):
    session.set("mapreduce.job.reduces", "3")
    rows = select(session, "select k, id from t distribute by k sort by id desc")
    assert rows == sorted(((n % 7, n) for n in range(ROWS)), key=lambda r: (r[0] % 3, -r[1]))
    assert select(session, "select id from t sort by id desc limit 2") == [(599,), (598,)]


def test_a_sorted_subquery_orders_collect_list(session):
    session.set("mapreduce.job.reduces", "3")
    inner = "select id % 5 g, id from t distribute by g sort by g, id desc"
    for g, ids in select(session, f"select g, collect_list(id) from ({inner}) s group by g"):
        assert ids == list(range(g, ROWS, 5))[::-1]


def test_a_bucket_sample_reads_only_its_buckets(session):
    session.sql("create table b (id int) clustered by (id) into 4 buckets")
    session.sql("insert into b select id from t")
    whole = session.sql("select * from b").counters["bytes_read"]
    for number, out_of in (2, 4), (1, 2), (7, 8), (2, 3):
        result = session.sql(f"select * from b tablesample (bucket {number} out of {out_of})")
        assert sorted(result.to_table()["id"].to_pylist()) == [*range(number - 1, ROWS, out_of)]
        assert (result.counters["bytes_read"] < whole * 0.6) == (out_of != 3)


def test_samples_by_size(session):
    assert [k for (k,) in select(session, "select k from t tablesample (5 rows) where k=6")] == [
        6
    ] * 5
    tenth = "select id from t tablesample (10 percent) s"
    assert 30 < len(select(session, tenth)) < 90
    assert select(session, tenth) == select(session, tenth)
    assert len(select(session, "select id from t tablesample (1G)")) == ROWS


def test_several_inserts_share_one_narrow_scan(session):
    session.sql("create table a (id int); create table b (n bigint)")
    result = session.sql("""
        from t insert into a select id where k = 1
        insert overwrite table b select count(*) where k = 2""")
    assert result.plan.count("TableScan") == 1
    assert "pad" not in result.plan
    assert result.counters["intermediate_raw_bytes"] < 8 * ROWS / 2
    assert result.rows_written == 87
    assert select(session, "select * from b") == [(86,)]


def test_every_insert_reads_the_old_rows_and_a_failure_writes_nothing(session):
    session.sql("create table a as select id from t where id < 3; create table b (id tinyint)")
    both = "from a insert overwrite table a select id + 10 insert into b select id * {}"
    with pytest.raises(QueryError):
        session.sql(both.format(100))
    assert sorted(select(session, "select * from a")) == [(0,), (1,), (2,)]
    session.sql(both.format(2))
    assert sorted(select(session, "select * from b")) == [(0,), (2,), (4,)]
    with pytest.raises(QueryError, match="one would overwrite the other"):
        session.sql("from t insert overwrite table a select id insert into a select k")
    session.sql("create table p (id int) partitioned by (k int)")
    both = """from t insert overwrite table p partition (k) select id, k
        insert into p partition (k={}) select 1"""
    with pytest.raises(QueryError, match="one would overwrite the other"):
        session.sql(both.format(3))
    assert session.sql(both.format(9)).rows_written == 2 * ROWS


@pytest.mark.parametrize(("layout", "merged"), [(", p int)", 1), (") partitioned by (p int)", 2)])
def test_merging_leaves_a_file_for_each_partition(session, warehouse, layout, merged):
    session.sql(f"set mapreduce.job.reduces=4; create table m (id int{layout}")
    insert = "insert overwrite table m select id, k % 2 from t group by id, k"
    session.sql(insert)
    assert len(data_files(warehouse / "m")) == 4 * merged
    session.sql(f"set hive.merge.mapredfiles=true; {insert}")
    assert len(data_files(warehouse / "m")) == merged
    assert select(session, "select count(*), sum(id) from m") == [(ROWS, sum(range(ROWS)))]


def test_limit_0_reads_no_rows(session):
    result = session.sql("select a.id, count(*) from t a join t b using (k) group by a.id limit 0")
    assert result.to_table().shape == (0, 2)
    assert "TableScan" not in result.plan


@pytest.mark.parametrize("tail", ["", "order by id", "union all select max(id) from t"])
def test_a_received_result_is_not_kept(session, tail):
    parts = []
    (result,) = session.run(f"select id from t {tail}", parts.append)
    assert pa.concat_tables(parts) == session.sql(f"select id from t {tail}").to_table()
    assert result.to_table().shape == (0, 1)


def test_a_restart_repeats_no_received_row(session):
    session.sql("""
        set colstore.threads=1; create table d (at string) partitioned by (p int);
        insert into d values ('2020-01-01 00:00:00', 1), ('9999-01-01 00:00:00', 2)""")
    parts = []
    list(session.run("select year(cast(at as timestamp)) y from d", parts.append))
    assert pa.concat_tables(parts)["y"].to_pylist() == [2020, 9999]

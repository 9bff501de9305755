"""Spark or Hive makes a table; we append, compact, overwrite and try DROP; it reads after each."""

import datetime
from decimal import Decimal

import pyarrow as pa
import pytest

import colstore as cs
from tests.hive_oracle.hive import Hive

COLUMNS = "id int, amount decimal(9,2), seen timestamp"
WHEN = datetime.datetime(2020, 6, 14, 3)


def values(ids, shop):
    return ", ".join(f"({n}, {n}.25, timestamp '{WHEN}', '{shop}')" for n in ids)


def ours(ids, shop):
    """With the wider types that pandas would give."""
    amounts = pa.array([Decimal(f"{n}.25") for n in ids], pa.decimal128(18, 2))
    times = pa.array([WHEN] * len(ids), pa.timestamp("ns"))
    return pa.table({"id": ids, "amount": amounts, "seen": times, "shop": [shop] * len(ids)})


def expected(**shops):
    return sorted(f"{n}|{n}.25|{WHEN}|{shop}" for shop, ids in shops.items() for n in ids)


def reading(name, rest=""):
    texts = ", ".join(f"cast({c} as string)" for c in ("id", "amount", "seen", "shop"))
    return f"select concat_ws('|', {texts}) from {name} {rest}"


def take_turns(path, read):
    """The table has ids 0 to 39 in the shop `a`, and 40 to 49 in `b`."""
    cs.write_table(ours(range(50, 60), "a"), path, mode="append")
    everything = expected(a=[*range(40), *range(50, 60)], b=range(40, 50))
    assert read() == everything
    cs.convert(path, path, mode="overwrite", verify=True)
    assert read() == everything
    cs.write_table(ours(range(60, 99), "b"), path, mode="overwrite_partitions")
    assert read() == expected(a=[*range(40), *range(50, 60)], b=range(60, 99))
    rows = cs.read_table(path, filters="shop = 'b'")
    cs.write_table(rows, path, mode="overwrite")
    assert read() == expected(b=range(60, 99))
    with cs.connect(path.parent) as session, pytest.raises(cs.QueryError, match="did not make"):
        session.sql(f"DROP TABLE {path.name}")
    assert read() == expected(b=range(60, 99))


@pytest.mark.parametrize("format", ["parquet", "orc"])
def test_sparks_table(spark, format, tmp_path):
    name = f"shared_{format}"
    spark.sql(
        f"create table {name} ({COLUMNS}, shop string) using {format} partitioned by (shop) "
        f"location '{tmp_path / name}'"
    )
    spark.sql(f"insert into {name} values {values(range(40), 'a')}, {values(range(40, 50), 'b')}")

    def read():
        spark.catalog.refreshTable(name)
        assert spark.read.format(format).load(str(tmp_path / name)).collect()
        return sorted(row[0] for row in spark.sql(reading(name)).collect())

    take_turns(tmp_path / name, read)


def test_sparks_buckets_survive_compaction(spark, tmp_path):
    spark.sql(
        f"create table shared_buckets ({COLUMNS}, shop string) using parquet "
        f"clustered by (id) into 4 buckets location '{tmp_path}'"
    )
    for ids in range(20), range(20, 40):
        spark.sql(f"insert into shared_buckets values {values(ids, 'a')}")
    assert cs.convert(tmp_path, tmp_path, mode="overwrite").files == 4
    spark.catalog.refreshTable("shared_buckets")
    twice = "shared_buckets x join shared_buckets y using (id)"
    assert spark.sql(f"select /*+ merge(x) */ id from {twice}").count() == 40
    for n in (3, 17, 29):
        found = spark.sql(reading("shared_buckets", f"where id = {n}")).collect()
        assert [row[0] for row in found] == expected(a=[n])


@pytest.mark.parametrize("key", ["id", "concat('é', id)", "date_add(date '2020-01-01', int(id))"])
def test_spark_may_trust_the_order_of_compacted_buckets(key, spark, tmp_path):
    spark.sql("drop table if exists sorted_buckets")
    for start in 0, 1:
        rows = spark.range(start, 400, 2, 1).selectExpr(f"id + {start * 1000} n", f"{key} k")
        writer = rows.write.bucketBy(4, "k").sortBy("k").option("path", str(tmp_path))
        writer.mode("append").saveAsTable("sorted_buckets")
    assert cs.compact(tmp_path).files_after == 4
    spark.catalog.refreshTable("sorted_buckets")
    trusts = "spark.sql.legacy.bucketedTableScan.outputOrdering"
    spark.conf.set(trusts, "true")
    try:
        both = f"sorted_buckets x join (select {key} k from range(400)) y using (k)"
        assert spark.sql(f"select /*+ merge(x) */ k from {both}").count() == 400
    finally:
        spark.conf.unset(trusts)


@pytest.fixture(scope="module")
def hive(tmp_path_factory):
    hive = Hive(tmp_path_factory.mktemp("hive") / "work")
    yield hive
    hive.close()


@pytest.mark.parametrize("format", ["parquet", "orc"])
@pytest.mark.parametrize("buckets", ["", "clustered by (id) into 4 buckets"])
def test_hives_table(hive, format, buckets):
    name = f"shared_{format}_{len(buckets)}"
    hive.sql(
        f"create table {name} ({COLUMNS}) partitioned by (shop string) {buckets} stored as {format}"
    )
    for shop, ids in ("a", range(40)), ("b", range(40, 50)):
        numbers = f"(select explode(array{tuple(ids)}) n) numbers"
        row = f"n, n + 0.25, timestamp '{WHEN}'"
        hive.sql(f"insert into {name} partition (shop='{shop}') select {row} from {numbers}")

    def read():
        rows = sorted(row.split("\t")[0] for row in hive.sql(reading(name)))
        if buckets:
            second = hive.sql(f"select id from {name} tablesample (bucket 2 out of 4 on id)")
            ids = (int(row.partition("|")[0]) for row in rows)
            assert sorted(map(int, second)) == sorted(n for n in ids if n % 4 == 1)
        return rows

    take_turns(hive.work / "wh" / name, read)

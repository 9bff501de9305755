"""Hive's SerDes and hash function, on our partitioned and bucketed tables."""

import datetime
import itertools

import pyarrow as pa
import pytest

import colstore as cs

FORMATS = [
    ("orc", "zlib"),
    ("parquet", "snappy"),
    ("sequencefile", "snappy"),
    *[("textfile", codec) for codec in ("none", "gzip", "snappy")],
]
KEYS = ["plain", "a/b", "100%", "12:30", "two words", "东京", "k=v", "a+b"]
TABLE = pa.table(
    {
        "id": pa.array(range(32), pa.int32()),
        "name": [None, *(f"é{n}" for n in range(31))],
        "k": KEYS * 4,
        "day": [datetime.date(2024, 2, 29)] * 24 + [None] * 8,
    }
)
NAMES = (f"layout{number}" for number in itertools.count())


@pytest.fixture
def hive(spark):
    """With Spark's own readers off, Hive's read the files. ANSI mode fails on a NULL partition."""
    settings = [
        "spark.sql.hive.convertMetastoreOrc",
        "spark.sql.hive.convertMetastoreParquet",
        "spark.sql.ansi.enabled",
    ]
    for setting in settings:
        spark.conf.set(setting, "false")
    yield spark
    for setting in settings:
        spark.conf.unset(setting)


def declare(hive, path, format, layout):
    name = next(NAMES)
    hive.sql(f"create external table {name} {layout} stored as {format} location '{path}'")
    return name


@pytest.mark.parametrize(("format", "compression"), FORMATS)
def test_hive_reads_partitions_of_buckets(hive, format, compression, tmp_path):
    options = {"format": format, "compression": compression, "compat": "legacy"}
    cs.write_table(
        TABLE[:20], tmp_path, partition_by=["k", "day"], bucket_by="id", buckets=2, **options
    )
    cs.write_table(TABLE[20:], tmp_path, mode="append", **options)
    layout = (
        "(id int, name string) partitioned by (k string, day date) clustered by (id) into 2 buckets"
    )
    name = declare(hive, tmp_path, format, layout)
    hive.sql(f"msck repair table {name}")
    assert (
        sorted((row.asDict() for row in hive.table(name).collect()), key=lambda r: r["id"])
        == TABLE.to_pylist()
    )
    assert sorted(
        row.id for row in hive.sql(f"select id from {name} where k = 'a/b'").collect()
    ) == [1, 9, 17, 25]


def test_rows_are_in_the_buckets_where_hive_looks_for_them(hive, tmp_path):
    cs.write_table(TABLE, tmp_path, format="textfile", bucket_by=["name", "id", "day"], buckets=5)
    name = declare(hive, tmp_path, "textfile", "(id int, name string, k string, day date)")
    function = "org.apache.hadoop.hive.ql.udf.generic.GenericUDFHash"
    hive.sql(f"create temporary function hive_hash as '{function}'")
    bucket = "(hive_hash(name, id, day) & 2147483647) % 5"
    rows = hive.sql(f"select {bucket} as bucket, input_file_name() as file from {name}").collect()
    assert len(rows) == 32
    assert all(row.file.endswith(f"/00000{row.bucket}_0") for row in rows)


def test_a_partition_that_spark_adds_is_seen(spark, tmp_path):
    cs.write_table(TABLE, tmp_path, format="parquet", partition_by=["k", "day"])
    added = spark.sql("select 99 as id, 'new' as name, 'x/y' as k, date '2025-01-01' as day")
    added.write.partitionBy("k", "day").mode("append").parquet(str(tmp_path))
    assert spark.read.parquet(str(tmp_path)).count() == 33
    assert cs.read_table(tmp_path, filters="k = 'x/y'").to_pylist() == [added.first().asDict()]

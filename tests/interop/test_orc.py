"""ORC between colstore and Spark, whose reader and writer are ORC's Java library."""

import datetime
import decimal
import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from colstore.threads import Workers
from colstore.types import hive
from tests.formats.orc.helpers import open_orc, read, write
from tests.formats.orc.patterns import assert_we_read, sample
from tests.strategies import assert_same, exact_values

MOMENTS = [
    datetime.datetime(1, 1, 3),
    datetime.datetime(1500, 3, 1, 12, 0, 0, 5),
    datetime.datetime(1969, 12, 31, 23, 59, 58, 500_000),
    datetime.datetime(9999, 12, 31, 23, 59, 59, 999_999),
    None,
]
WIDE = decimal.Decimal("9" * 28 + "." + "9" * 10)
EVERY_TYPE = pa.table(
    {
        "b": [True, False, True, True, None],
        "i8": pa.array([-128, 127, 0, 1, None], pa.int8()),
        "i16": pa.array([-(2**15), 2**15 - 1, 0, 1, None], pa.int16()),
        "i32": pa.array([-(2**31), 2**31 - 1, 0, 1, None], pa.int32()),
        "i64": [-(2**63), 2**63 - 1, 0, 1, None],
        "f": pa.array([math.nan, -0.0, math.inf, 1.5, None], pa.float32()),
        "d": [math.nan, -0.0, -math.inf, 5e-324, None],
        "d9": pa.array([0, -1, decimal.Decimal("1.50"), 9_999_999, None], pa.decimal128(9, 2)),
        "d38": pa.array([WIDE, WIDE.copy_negate(), 0, 100, None], pa.decimal128(38, 10)),
        "s": ["", "东京", "a" * 2000, "b", None],
        "repeated": ["y", "x", "y", "y", None],
        "bin": [b"", b"\xff\x00", b"a", b"b", None],
        "day": [moment and moment.date() for moment in MOMENTS],
        "ts": pa.array(MOMENTS, pa.timestamp("us", "UTC")),
        "xs": [[1, None], [], [3], [4], None],
        "m": pa.array(
            [{"a": [1]}, {}, {"b": None}, {"c": []}, None],
            pa.map_(pa.string(), pa.list_(pa.int32())),
        ),
        "r": [{"x": 1, "y": "a"}, {"x": None, "y": None}, None, {"x": 2, "y": ""}, None],
        "nothing": pa.nulls(5, pa.int32()),
    }
)


def saved(path, table, *arguments, **options):
    path.write_bytes(write(table, *arguments, **options))
    return str(path)


def values(table):
    return [exact_values(column) for column in table.columns]


@pytest.mark.parametrize(
    ("compat", "codec"),
    [("standard", codec) for codec in ("none", "zlib", "snappy", "lzo", "lz4", "zstd")]
    + [("legacy", "zlib"), ("legacy", "snappy")],
)
def test_spark_reads_ours(spark, tmp_path, compat, codec):
    table = pa.concat_tables([EVERY_TYPE] * 20).append_column("id", [np.arange(100)])
    path = saved(tmp_path / "t.orc", table, codec, compat=compat)
    assert_same(spark.read.orc(path).toArrow().cast(table.schema), table)


@pytest.mark.parametrize("codec", ["none", "zlib", "snappy", "lzo", "lz4", "zstd"])
def test_we_read_sparks(spark, tmp_path, codec):
    frame = spark.createDataFrame(EVERY_TYPE).selectExpr("*", "cast(ts as timestamp_ntz) ntz")
    options = {"compression": codec, "orc.bloom.filter.columns": "*"}
    frame.coalesce(1).write.options(**options).orc(str(tmp_path / "t"))
    (path,) = (tmp_path / "t").glob("*.orc")
    assert values(read(path)) == [*values(EVERY_TYPE), exact_values(EVERY_TYPE["ts"])]
    assert read(path).schema.field("ntz").type == pa.timestamp("us")
    verdict = open_orc(path).verify(Workers(1))
    assert verdict.damage == [] and "bloom filters against the data" in verdict.checked
    again = saved(tmp_path / "again.orc", read(path))
    assert values(spark.read.orc(again).toArrow()) == values(read(path))


def test_hives_serde_reads_legacy_files(spark, tmp_path):
    table = EVERY_TYPE.drop_columns(["day", "ts"])
    saved(tmp_path / "000000_0", table, "zlib", compat="legacy")
    spark.sql(
        f"create external table orc_legacy ({hive.column_list(table.schema)}) "
        f"stored as orc location '{tmp_path}'"
    )
    spark.conf.set("spark.sql.hive.convertMetastoreOrc", "false")
    try:
        assert values(spark.table("orc_legacy").toArrow()) == values(table)
    finally:
        spark.conf.unset("spark.sql.hive.convertMetastoreOrc")


def test_char_and_a_fraction_before_1970(spark, tmp_path):
    schema = hive.parse_schema("c char(3), v varchar(3), t timestamp")
    table = pa.table([["a"], ["é"], [-1_500_000_000]], schema)
    frame = spark.read.orc(saved(tmp_path / "t.orc", table))
    assert tuple(frame.selectExpr("c", "v", "unix_micros(t)").first()) == ("a  ", "é", -1_500_000)


@pytest.fixture(scope="module")
def many():
    random, rows = np.random.default_rng(0), 30_000
    ids = np.arange(rows)
    scattered = ids * 7919 % rows

    def holed(array):
        # The last groups are all NULL, so their positions are at the ends of the streams.
        return pc.if_else(
            (random.random(rows) < 0.9) & (ids < 28_000) | (ids == 12_345), array, None
        )

    floats = scattered.astype(float)
    floats[[5, 20_000]] = math.nan, -0.0
    return pa.table(
        {
            "id": ids,
            "n": holed(pa.array(scattered)),
            "skewed": pa.array((random.pareto(0.7, rows) * 10).astype(np.int64) - 5000),
            "flag": holed(pa.array(random.random(rows) < 0.5)),
            "tiny": holed(pa.array((ids // 300).astype(np.int8))),
            "x": pa.array(floats),
            "s": holed(pa.array([f"v{n}" for n in scattered])),
            "tag": holed(pa.array([f"t{n // 500}" for n in ids])),
            "long": pa.array([f"{n // 1000:02}".ljust(1100 * (n % 1000 == 0), "!") for n in ids]),
            "price": holed(
                pa.array([decimal.Decimal(int(n)) / 10 for n in scattered], pa.decimal128(9, 2))
            ),
            "day": holed(pa.array(scattered.astype(np.int32)).cast(pa.date32())),
            "ts": holed(pa.array((scattered - 15_000) * 3_000_001, pa.timestamp("us", "UTC"))),
            "wall": holed(pa.array((scattered - 15_000) * 3_000_001, pa.timestamp("us"))),
            "xs": pa.array([None if n % 7 == 0 else list(range(n % 4)) for n in ids]),
            "r": pa.array([None if n // 1000 == 3 else {"a": int(n)} for n in ids]),
        }
    )


def java_reader(spark, path):
    jvm = spark._jvm
    options = jvm.org.apache.orc.OrcFile.readerOptions(spark._jsc.hadoopConfiguration())
    return jvm.org.apache.orc.OrcFile.createReader(jvm.org.apache.hadoop.fs.Path(path), options)


@pytest.mark.parametrize("codec", ["none", "zstd"])
def test_javas_seeks_land_on_the_right_rows(spark, tmp_path, many, codec):
    layout = {
        "orc.row.index.stride": 1001,
        "orc.compress.size": 4096,
        "orc.stripe.row.count": 17_000,
    }
    reader = java_reader(spark, saved(tmp_path / "t.orc", many, codec, layout))

    def rows_from(records, count):
        batch = reader.getSchema().createRowBatch(count)
        records.nextBatch(batch)
        return batch.toString().split("\n")[1:]

    onward, seeking = rows_from(reader.rows(), len(many)), reader.rows()
    for row in [*range(16_016, -1, -1001), *range(29_012, 16_999, -1001), 4321]:
        seeking.seekToRow(row)
        if row < 17_000:
            assert rows_from(seeking, 3) == onward[row : row + 3]
        else:
            records = reader.rows()
            records.seekToRow(17_000)
            assert rows_from(seeking, 3) == rows_from(records, 13_000)[row - 17_000 :][:3]


@pytest.mark.parametrize(("compat", "codec"), [("standard", "zstd"), ("legacy", "zlib")])
def test_spark_is_right_when_it_prunes(spark, tmp_path, many, compat, codec):
    layout = {"orc.row.index.stride": 1000}
    path = saved(tmp_path / "t.orc", many, codec, layout, compat=compat, bloom_filters=("*",))
    frame = spark.read.orc(path)
    assert values(frame.toArrow()) == values(many)
    unpruned = frame.localCheckpoint()
    row = many.slice(12_345, 1).to_pylist()[0]
    conditions = [
        f"n = {row['n']}", f"s = '{row['s']}'", f"price = {row['price']}", f"x = {row['x']}d",
        f"day = date '{row['day']}'", f"ts = timestamp '{row['ts']}'", f"tiny = {row['tiny']}y",
        f"wall = timestamp '{row['wall']}'", "id between 999 and 1001", "tag in ('t7', 't40')",
        "x > 1e9d", "x = 0d", "long > '29'", "n is null and id > 27990", "r.a is null",
        "flag and id < 20",
    ]  # fmt: skip
    for condition in conditions:
        expected = unpruned.where(condition).toArrow()
        assert len(expected), condition
        assert values(frame.where(condition).toArrow()) == values(expected), condition

    # The scan itself gave only the one row group that the bloom filter let through.
    lookup = frame.where(conditions[1])
    lookup.collect()
    scan = lookup._jdf.queryExecution().executedPlan().collectLeaves().head()
    assert scan.metrics().apply("numOutputRows").value() <= 3000


@pytest.mark.parametrize(
    ("codec", "strategy"), [("none", "COMPRESSION"), ("zstd", "SPEED"), ("lzo", "COMPRESSION")]
)
def test_every_kind_of_run_in_both_directions(spark, tmp_path, codec, strategy):
    table = sample(np.random.default_rng(len(codec + strategy)), 60_000).drop_columns("time")
    frame = spark.read.orc(saved(tmp_path / "ours.orc", table, codec))
    assert frame.toArrow().cast(table.schema).equals(table)
    options = {"compression": codec, "orc.encoding.strategy": strategy}
    frame.coalesce(1).write.options(**options).orc(str(tmp_path / "t"))
    (path,) = (tmp_path / "t").glob("*.orc")
    assert_we_read(path, table, np.random.default_rng(0))


@pytest.mark.parametrize(("compat", "codec"), [("standard", "zstd"), ("legacy", "zlib")])
def test_spark_filters_a_file_too_small_for_a_row_index(spark, tmp_path, compat, codec):
    data = write(pa.table({"n": range(500)}), codec, compat=compat)
    assert open_orc(data).tail.footer.row_index_stride == 0
    (path := tmp_path / "t.orc").write_bytes(data)
    assert [row.n for row in spark.read.orc(str(path)).where("n > 497").collect()] == [498, 499]

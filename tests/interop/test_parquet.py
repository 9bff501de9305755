"""Spark reads our Parquet, prunes by what we record, and writes Parquet that we read."""

import datetime
import decimal

import numpy as np
import pyarrow as pa
import pytest

import colstore
from colstore.types.timestamps import Timestamps
from tests import reference
from tests.formats.parquet import files
from tests.formats.parquet.test_round_trip import assert_same_values, varied

SPARK_TYPES = """
SELECT id % 3 = 0 AS flag, tinyint(id % 256 - 128) AS i8, smallint(id * 7 - 900) AS i16,
    int(hash(id)) AS i32, nullif(xxhash64(id), xxhash64(5L)) AS i64, float(id / 3) AS f,
    CASE id WHEN 1 THEN double('NaN') WHEN 2 THEN -0.0D ELSE id / 7 END AS d,
    CAST(id / 3 - 50 AS decimal(9, 2)) AS d9, CAST(hash(id) / 7 AS decimal(18, 4)) AS d18,
    CAST(xxhash64(id) AS decimal(28, 0)) * 1000.5 AS d38,
    if(id % 9 = 0, NULL, concat('é', id)) AS s, concat('kind', id % 4) AS few,
    unhex(md5(string(id))) AS b, date_add(DATE '1900-01-02', int(id * 31)) AS day,
    timestamp_micros(id * 987654321987L - 9876543210000L) AS instant,
    CAST(timestamp_micros(id * 1234567L - 5000000) AS timestamp_ntz) AS wall,
    if(id % 5 = 0, NULL, slice(array(id, NULL, 3L), 1, int(id % 4))) AS list,
    if(id % 7 = 0, NULL, map('a', array(string(id)), 'b', NULL)) AS map,
    if(id % 6 = 0, NULL, named_struct('x', nullif(id, 1),
        'ys', if(id = 2, NULL, array(named_struct('z', id / 2), NULL)))) AS record
FROM range(0, 1500, 1, 1)
"""


@pytest.fixture
def configure(spark):
    changed = []

    def change(key, value):
        changed.append(key)
        spark.conf.set(key, value)

    yield change
    for key in changed:
        spark.conf.unset(key)


@pytest.fixture(scope="module")
def every_type(spark):
    return spark.sql(SPARK_TYPES).toArrow()


def stored(path, table, *arguments, **options):
    path.write_bytes(files.write(table, *arguments, **options))
    return str(path)


def spark_file(frame, folder, **options):
    frame.write.options(**options).parquet(str(folder))
    [path] = folder.glob("*.parquet")
    return path.read_bytes()


def assert_same_instants(actual, expected):
    """INT96 does not say whether it is an instant or a wall clock."""
    assert_same_values(actual.cast(expected.schema), expected)


@pytest.mark.parametrize("vectorized", [True, False])
@pytest.mark.parametrize(
    ("compat", "codec"),
    [("standard", codec) for codec in ("none", "snappy", "gzip", "lz4", "zstd")]
    + [("legacy", codec) for codec in ("none", "snappy", "gzip")],
)
def test_spark_reads_ours(spark, configure, every_type, compat, codec, vectorized, tmp_path):
    configure("spark.sql.parquet.enableVectorizedReader", vectorized)
    for number, table in enumerate([every_type, varied()]):
        small = {"page.row.count.limit": 700}
        path = stored(tmp_path / f"{number}.parquet", table, codec, compat=compat, settings=small)
        assert_same_instants(spark.read.parquet(path).toArrow(), table)


def test_spark_reads_types_that_it_lacks(spark, tmp_path):
    table = pa.table(
        {
            "u8": pa.array([255], pa.uint8()),
            "u32": pa.array([2**32 - 1], pa.uint32()),
            "u64": pa.array([2**64 - 1], pa.uint64()),
            "category": pa.array(["a"]).dictionary_encode(),
            "view": pa.array(["b"], pa.string_view()),
            "nothing": pa.nulls(1),
            "wait": pa.array([5], pa.duration("s")),
            "seconds": pa.array([1], pa.timestamp("s")),
            "nanos": pa.array([1_000_001_001], pa.timestamp("ns")),
        }
    )
    second = datetime.datetime(1970, 1, 1, 0, 0, 1)
    expected = (255, 2**32 - 1, 2**64 - 1, "a", "b", None, 5, second, second.replace(microsecond=1))
    for compat in ("standard", "legacy"):
        path = stored(tmp_path / f"{compat}.parquet", table, "snappy", compat=compat)
        assert tuple(spark.read.parquet(path).first()) == expected


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "lz4", "lz4_raw", "zstd"])
@pytest.mark.parametrize("style", ["v1", "v2", "legacy"])
def test_we_read_sparks(spark, configure, every_type, codec, style, tmp_path):
    configure("spark.sql.parquet.writeLegacyFormat", style == "legacy")
    configure(
        "spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS" if style == "v2" else "INT96"
    )
    options = {"parquet.writer.version": "v2" if style == "v2" else "v1"}
    options |= {"parquet.page.row.count.limit": 400, "parquet.bloom.filter.enabled#s": True}
    data = spark_file(spark.sql(SPARK_TYPES), tmp_path / "t", compression=codec, **options)
    assert_same_instants(files.read(data), every_type)
    assert_same_instants(files.read(data, rows=[390, 810]), every_type[390:810])
    report = files.opened(data).verify(files.Workers(1))
    assert report.damage == []
    assert "bloom filters against the data" in report.checked


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles", "Asia/Kolkata"])
@pytest.mark.parametrize("kind", ["INT96", "TIMESTAMP_MICROS"])
def test_sparks_legacy_calendar(spark, configure, zone, kind, tmp_path):
    configure("spark.sql.session.timeZone", zone)
    configure("spark.sql.parquet.outputTimestampType", kind)
    configure("spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY")
    configure("spark.sql.parquet.int96RebaseModeInWrite", "LEGACY")
    days = "0001-01-02 1000-01-01 1582-10-04 1582-10-15 1850-06-01 1899-06-01 2024-02-29"
    frame = spark.sql(
        "SELECT date(d) AS day, timestamp(d || ' 12:00:00.5') AS t "
        f"FROM explode(split('{days}', ' ')) AS t(d)"
    ).coalesce(1)
    table = files.read(spark_file(frame, tmp_path / "t"), timestamps=Timestamps("us"))
    expected = frame.selectExpr("unix_date(day)", "unix_micros(t)").collect()
    found = zip(
        table["day"].cast(pa.int32()).to_pylist(),
        table["t"].cast(pa.int64()).to_pylist(),
        strict=True,
    )
    assert list(found) == list(map(tuple, expected))


@pytest.mark.parametrize(
    "entry", reference.hive_entries(("orc/primitives.", "orc/nested.", "orc/zoned"))
)
def test_hives_orc_converted_with_defaults(spark, entry, tmp_path):
    source, path = reference.HIVE / entry["path"], tmp_path / "t.parquet"
    colstore.convert(source, path)
    original = spark.read.orc(str(source))
    # Spark keeps the padding of an ORC char.
    columns = [
        f"rtrim(string(`{name}`))" if name != "bin" else "hex(bin)" for name in original.columns
    ]
    converted = spark.read.parquet(str(path))
    assert converted.selectExpr(*columns).collect() == original.selectExpr(*columns).collect()


def rows_scanned(frame):
    """The frame's rows, and how many its scan gave before the filter."""
    rows = frame.collect()
    scan = frame._jdf.queryExecution().executedPlan().collectLeaves().head()
    return len(rows), scan.metrics().apply("numOutputRows").value()


def test_spark_prunes_by_our_statistics_indexes_and_blooms(spark, tmp_path):
    numbers = np.arange(-4000, 4000, 2)
    table = pa.table(
        {
            "n": numbers,
            "s": [f"é{n + 4000:05}" + "x" * 80 for n in numbers.tolist()],
            "price": pa.array(map(decimal.Decimal, numbers.tolist()), pa.decimal128(9, 2)),
            "wide": pa.array(map(decimal.Decimal, numbers.tolist()), pa.decimal128(30, 2)),
            "day": pa.array(numbers.astype(np.int32), pa.date32()),
            "t": pa.array(numbers, pa.timestamp("us", "UTC")),
            "d": np.where(numbers == -3000, np.nan, -numbers.astype(float)),
            "sparse": pa.array(numbers, mask=numbers > -3900),
        }
    )
    small = {"block.row.count.limit": 1000, "page.row.count.limit": 100}
    path = stored(tmp_path / "t.parquet", table, settings=small, bloom_filters=("n", "s", "d"))
    frame = spark.read.parquet(path)
    for condition, matches, most_scanned in [
        ("n = -10", 1, 100),
        ("n = 11", 0, 0),
        ("n >= 3990", 5, 100),
        ("s = concat('é00010', repeat('x', 80))", 1, 100),
        ("s = 'é00011'", 0, 0),
        ("price = -10", 1, 100),
        ("wide < -3990", 5, 100),
        ("day = DATE '1970-01-03'", 1, 100),
        ("t = timestamp_micros(-2)", 1, 100),
        ("d = 0", 1, 1100),
        ("d > 5000", 1, 1000),
        ("sparse IS NOT NULL", 51, 100),
    ]:
        found, scanned = rows_scanned(frame.where(condition))
        assert found == matches, condition
        assert scanned <= most_scanned, condition

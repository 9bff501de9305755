"""Spark and Hive, in a zone other than UTC, see the same times after `convert`."""

import itertools

import pyarrow as pa
import pytest

import colstore as cs

ZONE = "America/Los_Angeles"
WALLS = ["1850-01-01 00:00:00", "1960-07-01 12:00:00.5", "2020-06-14 03:00:00.123456"]
REPEATED_HOUR = [1_604_219_400, 1_604_223_000]  # Both are 2020-11-01 01:30.
NAMES = (f"zoned{number}" for number in itertools.count())
pytestmark = pytest.mark.parametrize("spark", [ZONE], indirect=True, scope="session")


@pytest.fixture
def hive(spark):
    settings = ["spark.sql.hive.convertMetastoreOrc", "spark.sql.hive.convertMetastoreParquet"]
    for setting in settings:
        spark.conf.set(setting, "false")
    yield spark
    for setting in settings:
        spark.conf.unset(setting)


def seen(frame):
    return sorted(map(tuple, frame.selectExpr("cast(t as string)", "unix_micros(t)").collect()))


@pytest.mark.parametrize("source", ["orc", "parquet"])
def test_spark_sees_the_same_instants(spark, source, tmp_path):
    values = [f"(timestamp '{wall}')" for wall in WALLS]
    values += [f"(timestamp_seconds({seconds}))" for seconds in REPEATED_HOUR]
    frame = spark.sql(
        f"select t, timestamp_ntz '2020-06-08 02:30:00' w from values {', '.join(values)} v(t)"
    )
    spark.conf.set("spark.sql.parquet.int96RebaseModeInWrite", "CORRECTED")
    frame.write.format(source).save(str(table := tmp_path / "source"))
    spark.conf.unset("spark.sql.parquet.int96RebaseModeInWrite")
    expected, targets = seen(frame), [(source, table)]
    for format, compat in itertools.product(["orc", "parquet"], ["standard", "legacy"]):
        columns = ["t"] if compat == "legacy" else None  # Hive has one kind of timestamp.
        zone = ZONE if (format, compat) == ("orc", "legacy") else None
        targets.append((format, path := tmp_path / f"{format}-{compat}"))
        options = {"format": format, "compat": compat, "time_zone": zone, "verify": True}
        cs.convert(table, f"{path}/", columns=columns, **options)
    cs.convert(table, table, mode="overwrite", verify=True)
    for format, path in targets:
        by_path = spark.read.format(format).load(str(path))
        declared = spark.read.format(format).schema("t timestamp").load(str(path))
        # Spark moves a TIMESTAMP_INSTANT before 1900 by java.util's error in the zone's offset.
        first = int(path.name == "orc-standard")
        for found in seen(by_path), seen(declared):
            assert (path.name, found[first:]) == (path.name, expected[first:])
        if "w" in by_path.columns:
            assert by_path.selectExpr("cast(w as string)").first()[0] == "2020-06-08 02:30:00"


@pytest.mark.parametrize("source", ["orc", "parquet"])
def test_spark_sees_the_same_instants_after_a_statement(spark, source, tmp_path):
    walls = [*WALLS[1:], *(["9999-12-31 00:00:00"] if source == "parquet" else [])]
    values = ", ".join(f"(timestamp '{wall}')" for wall in walls)
    frame = spark.sql(f"select t from values {values} v(t)")
    frame.write.format(source).save(str(table := tmp_path / "source"))
    with cs.connect(tmp_path / "warehouse") as session:
        session.sql(f"CREATE EXTERNAL TABLE s (t timestamp) STORED AS {source} LOCATION '{table}'")
        for format in "orc", "parquet":
            made, filled = tmp_path / f"made-{format}", tmp_path / f"filled-{format}"
            session.sql(
                f"CREATE EXTERNAL TABLE made_{format} STORED AS {format} LOCATION '{made}' "
                f"AS SELECT t FROM s; CREATE EXTERNAL TABLE {format}_t (t timestamp) "
                f"STORED AS {format} LOCATION '{filled}'; INSERT INTO {format}_t SELECT t FROM s"
            )
            for path in made, filled:
                by_path = spark.read.format(format).load(str(path))
                declared = spark.read.format(format).schema("t timestamp").load(str(path))
                assert (path.name, seen(by_path)) == (path.name, seen(frame))
                assert (path.name, seen(declared)) == (path.name, seen(frame))


def test_sparks_own_form_keeps_a_wall_clock_that_its_zone_skips(spark, tmp_path):
    skipped = pa.array(["2020-03-08 02:30:00"]).cast(pa.timestamp("us"))
    own = pa.field("own", skipped.type, metadata={"spark.sql.catalyst.type": "timestamp_ntz"})
    schema = pa.schema([own, ("standard", skipped.type)])
    cs.write_table(pa.table([skipped, skipped], schema=schema), path := tmp_path / "t.orc")
    shown = spark.read.orc(str(path)).selectExpr("cast(own as string)", "cast(standard as string)")
    assert tuple(shown.first()) == ("2020-03-08 02:30:00", "2020-03-08 01:30:00")


def declare(hive, format, path):
    name = next(NAMES)
    hive.sql(f"create external table {name} (t timestamp) stored as {format} location '{path}'")
    return name


@pytest.mark.parametrize("source", ["orc", "parquet", "textfile"])
def test_hive_sees_the_same_times(hive, source, tmp_path):
    name = declare(hive, source, table := tmp_path / "source")
    if source == "textfile":  # Hive's text writer keeps the zone that its thread first saw.
        table.mkdir(exist_ok=True)
        (table / "000000_0").write_text("".join(f"{wall}\n" for wall in WALLS[1:]))
    else:
        values = ", ".join(f"(timestamp '{wall}')" for wall in WALLS[1:])
        hive.sql(f"insert into {name} values {values}")
    expected, targets = seen(hive.table(name)), [(source, table)]
    assert [wall for wall, _ in expected] == WALLS[1:]
    # Hive 2's Parquet holds instants, and does not name its zone.
    reading = {"schema": "t timestamp"} if source == "textfile" else {}
    options = {"compat": "legacy", "time_zone": ZONE if source == "parquet" else None, **reading}
    for format in "orc", "parquet", "textfile":
        targets.append((format, tmp_path / format))
        cs.convert(table, f"{tmp_path}/{format}/", format=format, verify=True, **options)
    cs.convert(table, table, mode="overwrite", verify=True, **reading)
    for format, path in targets:
        found = seen(hive.table(declare(hive, format, path)))
        assert (path.name, found) == (path.name, expected)

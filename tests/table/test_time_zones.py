"""An instant stays an instant, and a wall clock a wall clock, in every file of a table."""

import io
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pyorc
import pytest

import colstore as cs
from colstore.table.read.scan import Scan
from colstore.table.write import lookahead
from tests.formats.orc.helpers import edited

ZONE = "America/New_York"
REPEATED = datetime(2020, 11, 1, 5, 30, tzinfo=UTC)
MOMENTS = [datetime(2020, 6, 14, 3, tzinfo=UTC), None, REPEATED, REPEATED + timedelta(hours=1)]
WALLS = [t and t.astimezone(ZoneInfo(ZONE)).replace(tzinfo=None) for t in MOMENTS]
DECLARED = "t timestamp, l array<struct<m:timestamp,n:bigint>>"
INSTANTS = pa.table({"t": MOMENTS, "l": [[{"m": t, "n": 1}] for t in MOMENTS]})


def rows(times):
    return [{"t": t, "l": [{"m": t, "n": 1}]} for t in times]


def write_orc(path, moments, is_sparks=True):
    def as_java(footer, postscript):
        footer.writer, postscript.writer_version = 0, 9
        if is_sparks:
            footer.metadata.add(key=b"org.apache.spark.version", value=b"4.0.0")

    schema = "struct<t:timestamp,l:array<struct<m:timestamp,n:bigint>>>"
    with pyorc.Writer(sink := io.BytesIO(), schema, timezone=ZoneInfo(ZONE)) as writer:
        writer.writerows((t, [(t, 1)]) for t in moments)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(edited(sink.getvalue(), as_java))
    return path.parent


def write_int96(path):
    path.parent.mkdir()
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    with pq.ParquetWriter(path, INSTANTS.schema, **options) as writer:
        writer.write_table(INSTANTS)
        writer.add_key_value_metadata({"org.apache.spark.version": "4.0.0"})
    return path.parent


@pytest.fixture(params=["orc", "parquet"])
def sparks(request, tmp_path):
    path = tmp_path / "source" / f"part.{request.param}"
    return write_orc(path, MOMENTS) if request.param == "orc" else write_int96(path)


@pytest.mark.parametrize(("name", "read"), [("t.parquet", pq), ("t.orc", pyarrow.orc)])
def test_sparks_timestamps_are_converted_as_instants(sparks, name, read, tmp_path):
    assert cs.convert(sparks, tmp_path / name, verify=True).time_zone is None
    assert read.read_table(tmp_path / name).to_pylist() == rows(MOMENTS)
    assert cs.diff(sparks, tmp_path / name).equal
    cs.write_table(cs.read_table(sparks)[:2], tmp_path / name, verify=True)
    assert read.read_table(tmp_path / name).to_pylist() == rows(MOMENTS[:2])


@pytest.mark.parametrize("column", ["t", "l"])
@pytest.mark.parametrize("name", ["t.parquet", "t.txt", "folder/"])
def test_a_wall_clock_that_came_twice_is_not_guessed(column, name, tmp_path):
    source, target = write_orc(tmp_path / "source" / "a.orc", MOMENTS), f"{tmp_path}/{name}"
    walls = cs.read_table(source, columns=[column])
    with pytest.raises(cs.SchemaError, match=r"2020-11-01 01:30:00 .* twice .* local time zone"):
        cs.write_table(walls, target)
    cs.write_table(walls[:2], tmp_path / "earlier.parquet")
    zoned = DECLARED.replace("timestamp", "timestamp with local time zone")
    cs.write_table(cs.read_table(source, schema=zoned), tmp_path / "both.parquet")
    assert pq.read_table(tmp_path / "both.parquet").to_pylist() == rows(MOMENTS)


def test_a_filter_in_convert_keeps_both_passes_of_an_hour(tmp_path):
    source = write_orc(tmp_path / "source" / "a.orc", MOMENTS)
    cs.convert(source, tmp_path / "t.parquet", filters="t = '2020-11-01 01:30:00'")
    assert pq.read_table(tmp_path / "t.parquet").to_pylist() == rows(MOMENTS[2:])
    with pytest.raises(cs.SchemaError, match="came twice"):
        cs.convert(source, tmp_path / "t.parquet", filters="l[0].m IS NOT NULL")


def stored_instants(folder, tmp_path):
    """They have no zone, and so equal no instant, if the files hold wall clocks."""
    cs.convert(sorted(folder.glob("part-*")), tmp_path / "out.parquet")
    return pq.read_table(tmp_path / "out.parquet").to_pylist()


@pytest.mark.parametrize("format", ["orc", "parquet"])
@pytest.mark.parametrize("is_declared", [False, True])
@pytest.mark.parametrize(
    "statement",
    [
        "CREATE TABLE copy STORED AS {} AS",
        f"CREATE TABLE copy ({DECLARED}) STORED AS {{}}; INSERT INTO copy",
    ],
)
def test_statements_keep_sparks_instants(sparks, format, is_declared, statement, tmp_path):
    with cs.connect(tmp_path / "warehouse") as session:
        if is_declared:
            stored = next(sparks.iterdir()).suffix[1:]
            place = f"STORED AS {stored} LOCATION '{sparks}'"
            session.sql(f"CREATE EXTERNAL TABLE source ({DECLARED}) {place}")
        else:
            session.register("source", sparks)
        session.sql(f"{statement.format(format)} SELECT * FROM source WHERE t < '2020-07-01'")
    [copy] = (tmp_path / "warehouse").rglob("copy")
    assert stored_instants(copy, tmp_path) == rows(MOMENTS[:1])
    cs.convert(copy, tmp_path / "table.parquet")
    assert pq.read_table(tmp_path / "table.parquet").to_pylist() == rows(MOMENTS[:1])


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT min(t) t FROM s", MOMENTS[0]),
        ("SELECT coalesce(t, l[0].m) + interval 1 day t FROM s", MOMENTS[0] + timedelta(1)),
        ("SELECT e.m t FROM s LATERAL VIEW explode(l) x AS e", MOMENTS[0]),
        ("SELECT first_value(a.t) OVER () t FROM s a JOIN s b ON a.t = b.t", MOMENTS[0]),
        ("WITH c AS (SELECT DISTINCT t FROM s) SELECT t FROM c UNION SELECT t FROM c", MOMENTS[0]),
        ("SELECT from_utc_timestamp(t, 'UTC') t FROM s", WALLS[0]),
        ("SELECT cast(cast(t AS string) AS timestamp) t FROM s", WALLS[0]),
    ],
)
def test_instants_are_followed_through_a_query(query, expected, tmp_path):
    with cs.connect(tmp_path / "warehouse") as session:
        session.register("s", write_orc(tmp_path / "source" / "a.orc", MOMENTS[:1]))
        session.sql(f"INSERT OVERWRITE DIRECTORY '{tmp_path}/t' STORED AS ORC {query}")
    assert stored_instants(tmp_path / "t", tmp_path) == [{"t": expected}]


def test_a_statement_does_not_guess_an_instant(tmp_path):
    with cs.connect(tmp_path / "warehouse") as session:
        session.register("o", write_orc(tmp_path / "orc" / "a.orc", MOMENTS))
        session.register("p", write_int96(tmp_path / "parquet" / "a.parquet"))
        create = "CREATE TABLE copy STORED AS ORC AS SELECT t FROM o"
        with pytest.raises(cs.ColstoreError, match="came twice"):
            session.sql(create)
        with pytest.raises(cs.ColstoreError, match=r"mixes .* SET hive\.local\.time\.zone"):
            session.sql(f"{create} UNION ALL SELECT t FROM p")
        session.sql(f"SET hive.local.time.zone={ZONE}; {create}")
    [copy] = (tmp_path / "warehouse").rglob("copy")
    assert stored_instants(copy, tmp_path) == [{"t": t} for t in MOMENTS]


def test_instants_join_any_int96_in_utc(tmp_path):
    with cs.connect(tmp_path / "warehouse") as session:
        session.register("s", write_orc(tmp_path / "source" / "a.orc", MOMENTS[:1]))
        session.sql(
            f"CREATE EXTERNAL TABLE t (t timestamp) STORED AS PARQUET LOCATION '{tmp_path}/t';"
            "INSERT INTO t VALUES ('2020-06-14 03:00:00'); INSERT INTO t SELECT t FROM s"
        )
    assert pq.read_table(tmp_path / "t")["t"].to_pylist() == [datetime(2020, 6, 14, 3)] * 2


@pytest.mark.parametrize("format", ["orc", "parquet"])
def test_later_inserts_store_instants_alike(format, tmp_path):
    with cs.connect(tmp_path / "warehouse") as session:
        session.register("s", write_orc(tmp_path / "source" / "a.orc", MOMENTS[:1]))
        session.register("zoned", INSTANTS[:1])
        session.sql(
            f"CREATE EXTERNAL TABLE t (t timestamp) STORED AS {format} LOCATION '{tmp_path}/t';"
            "INSERT INTO t SELECT t FROM zoned; INSERT INTO t SELECT t FROM s;"
            "INSERT INTO t VALUES ('2020-06-14 03:00:00')"
        )
    read = pq if format == "parquet" else pyarrow.orc
    assert len({read.read_table(file).schema.types[0] for file in tmp_path.glob("t/part-*")}) == 1
    assert stored_instants(tmp_path / "t", tmp_path) == [{"t": MOMENTS[0]}] * 3


@pytest.mark.parametrize("format", ["orc", "textfile", "sequencefile"])
def test_time_zone_gives_the_wall_clock(sparks, format, tmp_path):
    options = {"format": format, "compat": "legacy", "time_zone": ZONE, "verify": True}
    assert cs.convert(sparks, f"{tmp_path}/t/", **options).time_zone == ZONE
    cs.write_table(INSTANTS, tmp_path / "t", mode="append")
    assert cs.read_table(tmp_path / "t").to_pylist() == rows(WALLS * 2)
    cs.convert(tmp_path / "t", tmp_path / "back.parquet")
    assert pq.read_table(tmp_path / "back.parquet")[:3].to_pylist() == rows(MOMENTS[:3])


@pytest.mark.parametrize("name", ["t.txt", "t.orc"])
@pytest.mark.parametrize("schema", [None, DECLARED])
def test_the_default_zone_is_utc(sparks, name, schema, tmp_path):
    assert cs.convert(sparks, tmp_path / name, compat="legacy", schema=schema).time_zone == "UTC"
    found = cs.read_table(tmp_path / name)["t"].cast(pa.timestamp("us", "UTC"))
    assert found.to_pylist() == MOMENTS


def test_a_zone_that_was_asked_for_or_that_a_table_has_stays(tmp_path):
    source = write_orc(tmp_path / "source" / "a.orc", MOMENTS[:2])
    cs.convert(source, tmp_path / "t.txt", time_zone=ZONE)
    cs.convert(tmp_path / "t.txt", tmp_path / "t.orc", compat="legacy")
    cs.write_table(cs.read_table(source), source, mode="overwrite", compat="legacy")
    for path in tmp_path / "t.orc", source:
        assert cs.read_table(path).to_pylist() == rows(WALLS[:2])


def test_sparks_declared_timestamp_is_still_an_instant(sparks, tmp_path):
    cs.convert(sparks, tmp_path / "t.parquet", schema=DECLARED)
    assert pq.read_table(tmp_path / "t.parquet").to_pylist() == rows(MOMENTS)


@pytest.mark.parametrize("name", ["t.txt", "t.parquet"])
def test_a_schema_casts_a_zone_away_in_time_zone(name, tmp_path):
    with cs.Writer(tmp_path / name, DECLARED, time_zone=ZONE) as writer:
        writer.write(INSTANTS)
        writer.write(pa.Table.from_pylist(rows(WALLS)))
    assert cs.read_table(tmp_path / name).to_pylist() == rows(WALLS * 2)
    pq.write_table(INSTANTS, source := tmp_path / "source.parquet")
    assert cs.convert(source, tmp_path / name, schema=DECLARED, time_zone=ZONE).time_zone == ZONE
    assert cs.read_table(tmp_path / name).to_pylist() == rows(WALLS)


def test_a_statement_keeps_sparks_int96_instants_for_hive(tmp_path):
    table = write_int96(tmp_path / "source" / "a.parquet")
    with cs.connect() as session:
        session.sql(f"CREATE EXTERNAL TABLE t ({DECLARED}) STORED AS PARQUET LOCATION '{table}'")
        session.sql("INSERT OVERWRITE TABLE t SELECT * FROM t")
    assert pq.read_metadata(next(table.glob("part-*"))).created_by.startswith("parquet-mr")
    cs.convert(table, tmp_path / "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet").to_pylist() == rows(MOMENTS)


def test_insert_does_not_take_nested_instants_for_utc_in_another_zone(tmp_path):
    with cs.connect(tmp_path) as session:
        session.register("instants", INSTANTS)
        session.sql(f"SET hive.local.time.zone={ZONE}; CREATE TABLE t ({DECLARED})")
        with pytest.raises(cs.ColstoreError, match="cannot be moved to America"):
            session.sql("INSERT INTO t SELECT * FROM instants")


def test_any_rows_join_int96_in_its_unit(tmp_path):
    table = write_int96(tmp_path / "source" / "a.parquet")
    cs.write_table(pa.Table.from_pylist(rows(WALLS)).to_reader(), table, mode="append")
    assert len(pl.read_parquet(table)) == 8
    far = rows([datetime(9999, 12, 31)])
    cs.write_table(pa.Table.from_pylist(far), table, mode="append")
    assert len({str(pl.read_parquet_schema(file)) for file in table.glob("*.parquet")}) == 1
    assert cs.read_table(table, filters="t > '3000-01-01'").to_pylist() == far


def test_a_filter_means_in_convert_what_it_does_in_a_read(tmp_path):
    source = write_orc(tmp_path / "source" / "a.orc", MOMENTS)
    assert cs.read_table(source, filters="t < '2020-06-14'").to_pylist() == rows(WALLS[:1])
    cs.convert(source, tmp_path / "t.parquet", filters="t < '2020-06-14'")
    assert pq.read_table(tmp_path / "t.parquet").to_pylist() == rows(MOMENTS[:1])


def test_hives_wall_clocks_stay_so_unless_they_share_sparks_table(tmp_path):
    source = write_orc(tmp_path / "source" / "a.orc", MOMENTS[:3], is_sparks=False)
    cs.convert(source, tmp_path / "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet").to_pylist() == rows(WALLS[:3])
    write_orc(source / "b.orc", [])
    write_orc(source / "c.orc", MOMENTS)
    cs.convert(source, tmp_path / "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet").to_pylist() == rows(MOMENTS[:3] + MOMENTS)


def test_compaction_and_appends_keep_sparks_types_and_instants(sparks, tmp_path):
    before = cs.read_table(sparks)
    cs.convert(sparks, sparks, mode="overwrite", verify=True)
    cs.write_table(INSTANTS[:1], sparks, mode="append")
    assert cs.read_table(sparks).to_pylist() == before.to_pylist() + before[:1].to_pylist()
    for path in sparks.glob("*.parquet"):
        assert pq.read_metadata(path).schema.column(0).physical_type == "INT96"
    for path in sparks.glob("*.orc"):
        assert pyarrow.orc.read_table(path).schema.types[0] == pa.timestamp("ns")
    cs.convert(sparks, tmp_path / "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet").to_pylist() == rows(MOMENTS + MOMENTS[:1])


def test_instants_join_wall_clocks_only_in_a_named_zone(tmp_path):
    cs.write_table(pa.Table.from_pylist(rows(WALLS)), tmp_path, format="parquet")
    with pytest.raises(cs.SchemaError, match="pass time_zone="):
        cs.write_table(INSTANTS, tmp_path, mode="append")
    with pytest.raises(cs.UnsupportedError, match="unknown time zone 'Mars'"):
        cs.write_table(INSTANTS, tmp_path, mode="append", time_zone="Mars")
    cs.write_table(INSTANTS, tmp_path, mode="append", time_zone=ZONE)
    assert pq.read_table(tmp_path).to_pylist() == rows(WALLS * 2)
    assert not cs.read_table(tmp_path).schema.field("t").metadata


def nanoseconds(values, zone):
    return pa.table({"k": range(len(values)), "t": pa.array(values, pa.timestamp("ns", zone))})


def forms(folder):
    columns = (pq.read_metadata(path).schema.column(0) for path in folder.rglob("*.parquet"))
    return {"NANOS" if "nano" in str(c.logical_type) else c.physical_type for c in columns}


@pytest.mark.parametrize(
    ("last", "zone", "form"),
    [(2000, None, "INT64"), (2000, ZONE, "INT64"), (1, None, "INT96"), (1, ZONE, "NANOS")],
)
def test_all_files_of_a_write_store_nanoseconds_alike(last, zone, form, tmp_path):
    table = nanoseconds([1000, last], zone)
    with cs.Writer(tmp_path, table.schema, format="parquet", partition_by="k") as writer:
        writer.write(table[:1])
        writer.write(table[1:])
    cs.write_table(table[:1], tmp_path, mode="append")
    assert forms(tmp_path) == {form}
    assert sorted(
        pq.read_table(tmp_path)["t"].cast(table["t"].type).cast("int64").to_pylist()
    ) == sorted([1000, 1000, last])


def test_nanoseconds_that_come_too_late(tmp_path, monkeypatch):
    monkeypatch.setattr(lookahead, "LOOKAHEAD_BYTES", 1)
    table = nanoseconds([1000, 2000, 1], ZONE)
    stream = pa.RecordBatchReader.from_batches(table.schema, table.to_batches(1))
    with pytest.raises(cs.SchemaError, match='compat="latest"'):
        cs.write_table(stream, tmp_path / "t.parquet")
    cs.write_table(table, tmp_path / "t.orc", properties={"orc.stripe.row.count": 1})
    cs.convert(tmp_path / "t.orc", tmp_path / "t", format="parquet", partition_by="k")
    with cs.connect(tmp_path / "warehouse") as session:
        session.register("t", table)
        session.sql("CREATE TABLE copy STORED AS PARQUET AS SELECT t FROM t")
    assert forms(tmp_path / "t") == forms(tmp_path / "warehouse") == {"NANOS"}


@pytest.mark.parametrize(("last", "form"), [(3000, "INT64"), (1, "INT96")])
def test_a_large_conversion_stores_wall_clocks_as_a_small_one(last, form, tmp_path, monkeypatch):
    monkeypatch.setattr(lookahead, "LOOKAHEAD_BYTES", 1)
    table = nanoseconds([1000, 2000, last], None)
    cs.write_table(table, source := tmp_path / "t.orc")
    monkeypatch.setattr(Scan, "tables", lambda scan, whole=Scan.tables: _row_by_row(whole(scan)))
    cs.convert(source, tmp_path / "t", format="parquet", columns=["t"], target_size="1GB")
    assert forms(tmp_path / "t") == {form}
    assert cs.read_table(tmp_path / "t")["t"].equals(table["t"])


def _row_by_row(tables):
    for table in tables:
        yield from (table[at : at + 1] for at in range(len(table)))


def test_an_append_cannot_bring_nanoseconds_to_microseconds(tmp_path):
    cs.write_table(nanoseconds([1000], ZONE), tmp_path, format="parquet")
    with pytest.raises(cs.SchemaError, match='compat="latest"'):
        cs.write_table(nanoseconds([1], ZONE), tmp_path, mode="append")
    assert len(pq.read_table(tmp_path)) == 1


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("t = '9999-12-31'", [1]),
        ("t <=> timestamp '9999-12-31 00:00:00'", [1]),
        ("t IN ('9999-12-31', '0001-01-01')", [1, 2]),
        ("t NOT IN ('9999-12-31')", [0, 2]),
        ("t BETWEEN '1500-01-01' AND '9000-01-01'", [0]),
        ("t != date '0001-01-01'", [0, 1]),
    ],
)
def test_a_far_constant_finds_its_rows_before_the_unit_is_settled(condition, ids, tmp_path):
    far = [datetime(2020, 1, 1), datetime(9999, 12, 31), datetime(1, 1, 1), None]
    table = pa.table({"id": range(4), "t": far})
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(table, tmp_path / "t.parquet", **options)
    cs.write_table(table, tmp_path / "t.txt")
    cs.write_table(table, tmp_path / "t.orc")
    for path in tmp_path.glob("t.*"):
        found = cs.read_table(path, columns="id", filters=condition, schema="id int, t timestamp")
        assert found["id"].to_pylist() == ids

"""Rows that join Spark's files keep their instants, whatever the session's zone."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

import colstore as cs
from tests.table.test_time_zones import (
    DECLARED,
    INSTANTS,
    MOMENTS,
    WALLS,
    rows,
    write_int96,
    write_orc,
)

SET_ZONE = "SET hive.local.time.zone=Asia/Shanghai"
SHOWN = [t and t.astimezone(ZoneInfo("Asia/Shanghai")).replace(tzinfo=None) for t in MOMENTS]


@pytest.fixture
def session(tmp_path):
    with cs.connect(tmp_path / "warehouse") as session:
        session.register("zoned", INSTANTS)
        yield session


def declare(session, folder, format):
    place = f"STORED AS {format} LOCATION '{folder}'"
    session.sql(f"CREATE EXTERNAL TABLE t ({DECLARED}) {place}")


def assert_holds(folder, moments):
    cs.convert(sorted(folder.glob("[a-z]*")), out := folder.with_name("out.parquet"))
    assert sorted(pq.read_table(out).to_pylist(), key=str) == sorted(rows(moments), key=str)


@pytest.mark.parametrize("kind", ["orc", "orc after an empty file", "int96", "int64"])
def test_a_declared_timestamp_is_an_instant_if_its_files_say_so(session, kind, tmp_path):
    folder = tmp_path / "t"
    if kind == "int96":
        write_int96(folder / "b.parquet")
    elif kind == "int64":
        folder.mkdir()
        pq.write_table(INSTANTS, folder / "b.parquet")
    else:
        write_orc(folder / "b.orc", MOMENTS)
        if kind != "orc":
            write_orc(folder / "a.orc", [])
    declare(session, folder, "orc" if "orc" in kind else "parquet")
    session.sql(SET_ZONE)
    found = session.sql("SELECT t, l[0].m m FROM t").to_table()
    assert found.to_pydict() == {"t": SHOWN, "m": SHOWN}
    assert len(session.sql(f"SELECT t FROM t WHERE t = '{SHOWN[3]}'").to_table()) == 1
    noon = "timestamp '2020-06-14 12:00:00'"
    session.sql(
        "INSERT INTO t SELECT * FROM t; INSERT INTO t SELECT * FROM zoned;"
        f"INSERT INTO t SELECT {noon}, array(named_struct('m', {noon}, 'n', 1L))"
    )
    expected = [*MOMENTS * 3, datetime(2020, 6, 14, 4, tzinfo=UTC)]
    assert_holds(folder, expected)
    session.sql("INSERT OVERWRITE TABLE t SELECT * FROM t")
    assert_holds(folder, expected)


def test_instants_start_a_parquet_table_in_utc(session, tmp_path):
    declare(session, tmp_path / "t", "parquet")
    session.sql(f"{SET_ZONE}; INSERT INTO t SELECT * FROM zoned")
    assert pq.read_table(tmp_path / "t")["t"].cast(INSTANTS["t"].type) == INSTANTS["t"]
    assert session.sql("SELECT t FROM t").to_table()["t"].to_pylist() == SHOWN


def test_a_rewrite_keeps_instants(session):
    session.sql(
        f"CREATE TABLE t ({DECLARED}) STORED AS PARQUET; INSERT INTO t SELECT * FROM zoned;"
        f"{SET_ZONE}; ALTER TABLE t CHANGE t u timestamp"
    )
    found = session.sql("SELECT u, l[0].m m FROM t").to_table()
    assert found.to_pydict() == {"u": SHOWN, "m": SHOWN}


def test_rows_beside_sparks_orc_keep_both_passes_of_an_hour(session, tmp_path):
    folder = write_orc(tmp_path / "t" / "a.orc", MOMENTS)
    cs.write_table(INSTANTS, folder, mode="append", verify=True)
    cs.convert(folder / "a.orc", folder, mode="append")
    declare(session, folder, "orc")
    session.sql("INSERT INTO t SELECT * FROM zoned")
    with pytest.raises(cs.ColstoreError, match=r"came twice.*hive\.local\.time\.zone"):
        session.sql("INSERT INTO t SELECT * FROM t")
    assert_holds(folder, MOMENTS * 4)
    assert cs.read_table(folder).to_pylist() == rows(WALLS * 4)
    # pyarrow shows the wall clocks of each stripe's own zone.
    for file in folder.glob("*.orc"):
        assert pyarrow.orc.read_table(file).to_pylist() == rows(WALLS)


def test_a_second_pass_that_orc_cannot_keep_is_refused(tmp_path):
    folder = write_orc(tmp_path / "t" / "a.orc", MOMENTS)
    mixed = INSTANTS.append_column("wall", pa.array(WALLS))
    with pytest.raises(cs.SchemaError, match=r"came twice.*convert the table to Parquet"):
        cs.write_table(mixed, folder, mode="append")
    cs.write_table(mixed[:3], folder, mode="append")
    assert cs.read_table(folder)["t"].to_pylist() == WALLS + WALLS[:3]

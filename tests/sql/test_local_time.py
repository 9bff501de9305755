"""hive.local.time.zone."""

from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from colstore.errors import QueryError
from tests.sql.harness import rows_of

LATE = datetime(2024, 1, 1, 20, tzinfo=UTC)
LOCAL = datetime(2024, 1, 2, 4)


def select(session, query):
    return rows_of(session.sql(query).to_table())


@pytest.fixture
def session(session):
    session.sql("set hive.local.time.zone=Asia/Shanghai")
    return session


def test_seconds_and_wall_clocks_meet_in_the_zone(session):
    query = """select from_unixtime(0), unix_timestamp('1970-01-01 08:00:00'),
        unix_timestamp('1970-01-01 +0000', 'yyyy-MM-dd Z'), hour(timestamp '2024-01-01 03:00:00'),
        unix_timestamp(current_timestamp) - unix_timestamp()"""
    assert select(session, query) == [("1970-01-01 08:00:00", 0, 0, 3, 0)]
    session.sql("reset hive.local.time.zone")
    assert select(session, query) == [("1970-01-01 00:00:00", 8 * 3600, 0, 3, 0)]
    with pytest.raises(QueryError, match="unknown time zone"):
        session.sql("set hive.local.time.zone=Asia/Shangai")


@pytest.mark.parametrize("as_spark", [False, True])
def test_instants_are_read_and_written_in_the_zone(session, warehouse, as_spark):
    (warehouse / "t").mkdir(parents=True)
    rows = pa.table({"at": pa.array([LATE], pa.timestamp("us", "UTC"))})
    options = {"use_deprecated_int96_timestamps": as_spark, "store_schema": False}
    with pq.ParquetWriter(warehouse / "t/a.parquet", rows.schema, **options) as writer:
        writer.write_table(rows)
        writer.add_key_value_metadata({"org.apache.spark.version": "3.5.0"} if as_spark else {})
    query = (
        "select at, hour(at), cast(at as string), unix_timestamp(at) from t where at > '2024-01-02'"
    )
    assert select(session, query) == [(LOCAL, 4, str(LOCAL), LATE.timestamp())]
    session.sql(f"insert into t values ('{LOCAL}'); insert into t select * from t")
    stored = pq.read_table(warehouse / "t")["at"].cast(pa.timestamp("us", "UTC"))
    assert stored.to_pylist() == [LATE] * 4
    session.sql("create table w (at timestamp); insert into w select min(at) from t")
    session.sql("create table x as select min(at) at from t; insert into x select * from w")
    assert select(session, "select * from w union all select * from x") == [(LOCAL,)] * 3


def test_conversions_follow_daylight_saving(session):
    query = """select from_utc_timestamp('2024-07-01 12:00:00.5', z),
        to_utc_timestamp(date '2024-01-01', z)
        from (values ('Europe/Paris'), (null)) t (z)"""
    expected = (datetime(2024, 7, 1, 14, 0, 0, 500000), datetime(2023, 12, 31, 23))
    assert select(session, query) == [expected, (None, None)]

"""Names, statistics and bloom filters that would hide a matching row if they were believed."""

import dataclasses
import datetime
import io

import numpy as np
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.expr.pruning import surviving_rows
from colstore.expr.zones import join_zones
from colstore.sql.bind.conditions import bind_filter
from tests.expr.test_pruning import zones_of
from tests.formats.orc import helpers as orc
from tests.formats.parquet import files
from tests.formats.parquet.test_times import foreign


def kept(sql, zones, rows):
    condition = bind_filter(sql, pa.schema({"x": zones.lower.type}))
    return surviving_rows(condition, {("x",): zones}, rows).tolist()


def found(data, filters, **options):
    return cs.read_table(io.BytesIO(data), filters=filters, **options)[0].to_pylist()


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        ("if(x < 5, x = 1, x = 7)", pa.array([7, 8])),
        ("cast(x as float) = 16777216", pa.array([16777217, 1])),
        ("to_date(x) = '1970-01-02'", pa.array([86_401, 86_402], pa.timestamp("s"))),
    ],
)
def test_a_function_of_a_column(sql, values):
    assert kept(sql, zones_of(values, [0, 2]), 2) == [[0, 2]]


def test_rows_that_no_zone_covers_are_kept():
    short = zones_of(pa.array([1, 2]), [0, 2])
    assert kept("x = 9", short, 4) == [[2, 4]]
    assert kept("x = 9", join_zones([short, short], np.array([0, 4, 6])), 6) == [[0, 4]]


def test_a_file_with_no_bloom_filter_beside_one_that_has_one():
    filtered = zones_of(pa.array([1, 9]), [0, 2])
    zones = join_zones([filtered, dataclasses.replace(filtered, bloom=None)], np.array([0, 2, 4]))
    assert kept("x = 5", zones, 4) == [[2, 4]]


@pytest.mark.parametrize("lacking", ["statistics", "bloom_filter_offset"])
def test_a_row_group_that_lacks_what_the_others_have(lacking):
    table = pa.table({"c": [1, 2, 8, 9]})
    data = files.arrow_write(table, row_group_size=2, bloom_filter_options={"c": {"ndv": 10}})
    data = files.with_footer(data, lambda fields: files.first_chunk(fields).pop(lacking))
    assert found(data, "c = 1") == [1]
    assert files.opened(data).file_zones([("c",)])["c",].lower[0].as_py() in (None, 1)


def test_dates_that_the_hybrid_calendar_moves():
    stored = pa.array([datetime.date(1000, 1, 6), datetime.date(2020, 1, 1)])
    spark = {"org.apache.spark.version": b"2.4.8"}
    data = foreign(stored, spark, bloom_filter_options={"c": {"ndv": 10}})
    for test in "c = date '1000-01-01'", "c < date '1000-01-02'":
        assert found(data, test) == [datetime.date(1000, 1, 1)]


def test_instants_whose_bounds_are_wall_clocks():
    noon = datetime.datetime(2020, 7, 1, 12, tzinfo=datetime.UTC)
    table = pa.table({"t": [noon]})
    data = orc.write(table, "zlib", compat="legacy", time_zone="America/New_York")
    assert found(data, [("t", "=", noon)], schema=table.schema) == [noon]


def test_a_file_outside_the_partitions_may_hold_their_column(tmp_path):
    (tmp_path / "k=1").mkdir()
    pq.write_table(pa.table({"id": [1]}), tmp_path / "k=1/a.parquet")
    pq.write_table(pa.table({"id": [2], "k": [2]}), tmp_path / "late.parquet")
    for schema in None, "id bigint, k bigint":
        assert cs.read_table(tmp_path, schema=schema, filters="k = 2")["id"].to_pylist() == [2]


def test_a_random_filter_is_drawn_for_each_row_and_not_each_partition(tmp_path):
    cs.write_table({"id": range(1000), "k": [1] * 1000}, tmp_path, partition_by="k")
    assert 0 < cs.read_table(tmp_path, filters="rand() < k / 2").num_rows < 1000


def sevens(root, contents):
    """Looks up a key in files that a statement calls three buckets."""
    for name, ids in contents.items():
        (root / name).parent.mkdir(exist_ok=True)
        pyarrow.orc.write_table(pa.table({"id": pa.array(ids, pa.int32())}), root / name)
    schema = """CREATE TABLE t (id int) PARTITIONED BY (p int) CLUSTERED BY (id) INTO 3 BUCKETS
        STORED AS ORC TBLPROPERTIES ('bucketing_version'='1')"""
    return cs.read_table(root, schema=schema, filters="id = 7").num_rows


def test_a_lone_file_whose_first_keys_fit_its_bucket(tmp_path):
    assert sevens(tmp_path, {"p=0/000000_0": [*range(0, 60_000, 3), 7]}) == 1


def test_a_file_past_the_last_bucket_that_no_sample_meets(tmp_path):
    buckets = {f"p={p}/{n:06}_0": range(n, 30, 3) for p in range(10) for n in range(3)}
    assert sevens(tmp_path, {**buckets, "p=0/000003_0": [7]}) == 11

import datetime
import decimal
import os

import duckdb
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import colstore as cs
from colstore.table.metadata.partitions import infer_type
from colstore.table.write import routing
from tests.reference import HIVE, hive_entries, hive_expected, hive_rows
from tests.strategies import assert_same

FORMATS = ["orc", "parquet", "textfile", "sequencefile", "csv"]
SALES = pa.table({"id": range(12), "shop": ["a", "b", None] * 4, "year": [2023] * 6 + [2024] * 6})


def visible(root):
    return sorted(str(p.relative_to(root)) for p in root.rglob("[!_.]*") if p.is_file())


@pytest.mark.parametrize("format", FORMATS)
def test_round_trip(format, tmp_path):
    cs.write_table(SALES, tmp_path, format=format, partition_by=["shop", "year"], verify=True)
    assert cs.read_table(tmp_path).sort_by("id").equals(SALES)
    assert cs.read_table(tmp_path / "shop=a").to_pydict() == {
        "id": [0, 3, 6, 9],
        "year": [2023, 2023, 2024, 2024],
    }
    assert cs.read_table(tmp_path / "shop=b" / "*4" / "*")["id"].to_pylist() == [7, 10]
    assert cs.read_table(tmp_path, columns=["year"], filters="shop is null")[
        "year"
    ].to_pylist() == [2023, 2023, 2024, 2024]


def test_others_read_ours_and_we_theirs(tmp_path):
    cs.write_table(SALES, tmp_path / "ours", format="parquet", partition_by=["shop", "year"])
    query = f"select id, shop, year from '{tmp_path}/ours/**/*.parquet' order by id"
    assert duckdb.sql(query).fetchall() == [tuple(row.values()) for row in SALES.to_pylist()]
    theirs = pyarrow.dataset.dataset(tmp_path / "ours", partitioning="hive").to_table()
    assert theirs.sort_by("id").to_pylist() == SALES.to_pylist()
    pq.write_to_dataset(SALES, tmp_path / "theirs", ["shop", "year"])
    assert cs.read_table(tmp_path / "theirs").sort_by("id").to_pylist() == SALES.to_pylist()


@pytest.mark.parametrize(
    "values",
    [
        pa.array([True, False, None]),
        pa.array([1.5, 1e21, float("nan"), -0.0]),
        pa.array([2**64 - 1, 0], pa.uint64()),
        pa.array([decimal.Decimal("1.50"), decimal.Decimal("0.00000001")], pa.decimal128(12, 9)),
        pa.array([datetime.date(1, 1, 1), datetime.date(9999, 12, 31)]),
        pa.array([0, 1_500_000_001, -1], pa.timestamp("ns")),
        pa.array([10, 86_400], pa.timestamp("s", "Asia/Tokyo")),
        pa.array(["007", "x"]).dictionary_encode(),
        pa.array(["1", "2"], pa.string_view()),
    ],
    ids=lambda values: str(values.type),
)
def test_types_of_keys_are_kept(values, tmp_path):
    table = pa.table({"id": range(len(values)), "_Key": values})
    cs.write_table(table, tmp_path, partition_by="_key")
    for row in range(len(values)):
        assert_same(cs.read_table(tmp_path, filters=f"id = {row}"), table.slice(row, 1))


@given(
    st.lists(
        st.sampled_from(["..", "../../x", "/etc", "a/../b", ".", "%2F", "\0"])
        | st.text(min_size=1, max_size=12),
        min_size=1,
        max_size=4,
    )
)
def test_no_value_reaches_outside_the_table(tmp_path_factory, values):
    outside = tmp_path_factory.mktemp("outside")
    table = pa.table({"id": range(len(values)), "a/../..": values})
    cs.write_table(table, outside / "t", partition_by=["a/../.."])
    assert os.listdir(outside) == ["t"]
    assert all(path.count("/") == 1 for path in visible(outside / "t"))
    assert cs.read_table(outside / "t").sort_by("id").equals(table)


@pytest.mark.parametrize("value", ["", "__HIVE_DEFAULT_PARTITION__", "x" * 300, b"binary", [1]])
def test_values_that_would_not_read_back_are_refused(value, tmp_path):
    with pytest.raises(cs.SchemaError, match="partition"):
        cs.write_table(pa.table({"id": [1], "k": [value]}), tmp_path / "t", partition_by="k")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("texts", "kind"),
    [
        (["7", "-1", None], pa.int32()),
        (["7", "2147483648"], pa.int64()),
        (["1.5", "2.0"], pa.float64()),
        (["2024-02-29"], pa.date32()),
        *[
            ([text, text], pa.string())
            for text in ("007", "+1", "1_0", "1.50", "nan", "2024-2-9", "9" * 20, None)
        ],
    ],
)
def test_a_value_is_typed_only_if_it_prints_back_the_same(texts, kind):
    assert infer_type(texts) == kind


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("shop = 'a' and year = 2024", [6, 9]),
        ("upper(shop) = 'A' and year > 2023 and id > 6", [9]),
        ("(shop = 'a' and year = 2024 and id = 6) or (year = 2025 and id = 1)", [6]),
    ],
)
def test_pruned_partitions_are_never_opened(condition, ids, tmp_path):
    cs.write_table(SALES, tmp_path, partition_by=["shop", "year"])
    for path in tmp_path.rglob("*.orc"):
        if "shop=a/year=2024" not in str(path):
            path.write_bytes(b"damaged")
    scan = cs.scan(tmp_path, filters=condition)
    assert scan.to_table()["id"].to_pylist() == ids
    assert scan.stats.partitions_skipped == 5


def test_rows_beyond_memory_still_give_one_file_a_partition(tmp_path, monkeypatch):
    monkeypatch.setattr(routing, "MEMORY_BYTES", 1000)
    table = pa.table({"id": range(3000), "k": [n % 5 for n in range(3000)]})
    reader = table.to_reader(max_chunksize=100)
    assert cs.write_table(reader, tmp_path, partition_by="k").files == 5
    assert cs.read_table(tmp_path).equals(table.sort_by("k"))


def test_hidden_empty_and_stray_files(tmp_path):
    cs.write_table(SALES, tmp_path, partition_by="year")
    (tmp_path / "_temporary").mkdir()
    for name in ("_SUCCESS", ".crc", "_temporary/000000_0", "year=2023/.x"):
        (tmp_path / name).write_text("junk")
    (tmp_path / "year=2023" / "000001_0").touch()
    assert cs.read_table(tmp_path).num_rows == 12
    cs.write_table(SALES, tmp_path / "stray.orc")
    with pytest.raises(cs.SchemaError, match=r"stray\.orc: .* not in a partition"):
        cs.read_table(tmp_path)


@pytest.mark.parametrize(
    "folder", ["base_0000001", "y=1/delta_0000002_0000002_0000", "delete_delta_3_3"]
)
def test_acid_tables_are_refused(folder, tmp_path):
    (tmp_path / folder).mkdir(parents=True)
    cs.write_table(SALES, tmp_path / folder / "bucket_00000", format="orc")
    with pytest.raises(cs.UnsupportedError, match="ACID"):
        cs.read_table(tmp_path)
    with pytest.raises(cs.UnsupportedError, match="ACID"):
        cs.write_table(SALES, tmp_path, mode="append")


@pytest.mark.parametrize("entry", hive_entries("tables/"))
def test_hives_tables(entry):
    table = cs.read_table(HIVE / entry["path"], schema=entry["schema"])
    null = "__HIVE_DEFAULT_PARTITION__"
    expected = [[None if value == null else value for value in row] for row in hive_expected(entry)]
    assert hive_rows(table.sort_by("id")) == sorted(expected)


def test_our_folders_and_buckets_are_hives(tmp_path):
    tables = HIVE / "tables"
    cs.convert(tables / "partitioned", tmp_path / "p", schema="id int, s string")
    folders = [
        {os.path.dirname(name) for name in visible(root)}
        for root in (tmp_path / "p", tables / "partitioned")
    ]
    assert folders[0] == folders[1]
    statement = (
        "create table t (id int, kind string, amount decimal(9,2), day date, note string) "
        "clustered by (kind) sorted by (id) into 4 buckets stored as textfile"
    )
    cs.convert(tables / "bucketed", tmp_path / "b", schema=statement)
    assert visible(tmp_path / "b") == visible(tables / "bucketed")
    for name in visible(tmp_path / "b"):
        assert (tmp_path / "b" / name).read_bytes() == (tables / "bucketed" / name).read_bytes()


@pytest.mark.parametrize("version", [1, 2])
def test_an_equality_opens_one_bucket(version, tmp_path):
    table = pa.table({"k": range(100), "s": [f"s{n % 10}" for n in range(100)]})
    options = {"bucket_by": ["k", "s"], "buckets": 8, "properties": {"bucketing_version": version}}
    cs.write_table(table, tmp_path, **options)
    cs.write_table(table[42:43], tmp_path, mode="append")
    assert visible(tmp_path) == [f"{n:06}_0{copy}" for n in range(8) for copy in ("", "_copy_1")]
    scan = cs.scan(tmp_path, filters="k = 42 and s = 's2'")
    assert scan.to_table()["k"].to_pylist() == [42, 42]
    assert scan.stats.buckets_skipped == 7
    assert cs.read_table(tmp_path, filters="k in (1, 2, 3) and s in ('s1', 's3')").num_rows == 2
    assert cs.read_table(tmp_path, filters="k = 42 or s = 's2'").num_rows == 11
    # Read as another type, the key has another hash.
    narrow = cs.scan(tmp_path, schema="k int, s string", filters="k = 42 and s = 's2'")
    assert (narrow.to_table().num_rows, narrow.stats.buckets_skipped) == (2, 0)


def test_a_key_whose_hash_is_not_confirmed_is_refused(tmp_path):
    with pytest.raises(cs.UnsupportedError, match="not confirmed"):
        cs.write_table(
            pa.table({"k": [b"x"]}),
            tmp_path / "t",
            bucket_by="k",
            buckets=2,
            properties={"bucketing_version": 2},
        )
    assert not list(tmp_path.iterdir())


def test_a_key_that_differs_from_another_column_only_in_case_is_refused(tmp_path):
    with pytest.raises(cs.SchemaError, match="only in case"):
        cs.write_table(pa.table({"a": [1], "A": [2]}), tmp_path, partition_by="A")


def test_a_declared_instant_takes_its_folders_offset(tmp_path):
    spelled = ["2019-12-31%2023%3A00%3A00%2B00", "2020-01-01T09:00:00+09:00", "2020-01-01 01:00:00"]
    for number, text in enumerate([*spelled, "NULL"]):
        (folder := tmp_path / f"p={text}").mkdir()
        pq.write_table(pa.table({"a": [number]}), folder / "a.parquet")
    schema = "a bigint, p timestamp with local time zone"
    midnight = datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)
    moments = [midnight + datetime.timedelta(hours=hours) for hours in (-1, 0, 1)]
    assert cs.read_table(tmp_path, schema=schema).sort_by("a")["p"].to_pylist() == [*moments, None]
    found = cs.read_table(tmp_path, schema=schema, filters=[("p", "=", midnight)])
    assert found["a"].to_pylist() == [1]

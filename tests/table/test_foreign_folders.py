"""Folders that other tools wrote: which are refused, and what the others read as."""

import datetime

import polars as pl
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

import colstore as cs

ROW = pa.table({"id": [1]})


def put(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("{}")


LOGS = {
    "Delta Lake": "_delta_log/00000000000000000000.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Spark streaming": "_spark_metadata/0",
    "Iceberg": "metadata/00003-6f1c2a9e-0b1d-4c55-9a53-0e5f1f0c2d11.metadata.json",
}


@pytest.mark.parametrize("kind", LOGS)
def test_a_table_with_a_log_is_refused_however_it_is_reached(kind, tmp_path):
    file = tmp_path / "t/data/2024/p=1/a.parquet"
    put(file, id=[1])
    touch(tmp_path / "t" / LOGS[kind])
    (tmp_path / "link").symlink_to(file.parent)
    ways = "t", "t/data", "t/data/2024/p=1", "t/d*", "t/**/*.parquet", "t*/data/*/*/*", "link"
    for way in ways:
        with pytest.raises(cs.UnsupportedError, match=kind):
            cs.read_table(tmp_path / way)
    with pytest.raises(cs.UnsupportedError, match=kind):
        cs.read_table([file, file.parent])
    with pytest.raises(cs.ColstoreError, match=kind):
        cs.connect(tmp_path).sql("SELECT * FROM t")
    assert cs.read_table(file).equals(ROW)
    assert cs.read_table([file, file]).num_rows == 2
    put(tmp_path / "u/b.parquet", id=[1])
    assert cs.read_table(tmp_path / "*/b.parquet").equals(ROW)


def test_an_acid_delta_is_refused_but_not_a_name_like_one(tmp_path):
    for folder in ("delta_0000002_0000002_0000", "base_2024"):
        put(tmp_path / folder / "t/a.parquet", id=[1])
    touch(tmp_path / "metadata/notes.metadata.json")
    with pytest.raises(cs.UnsupportedError, match="ACID"):
        cs.read_table(tmp_path / "delta_0000002_0000002_0000")
    assert cs.read_table(tmp_path / "base_2024/t").equals(ROW)


def test_a_database_is_not_one_table(tmp_path):
    for database in ("shop.db", "warehouse"):
        put(tmp_path / database / "users/a.parquet", id=[1], name=["a"])
        put(tmp_path / database / "skus/p=1/a.parquet", id=[1], price=[2.5])
        with pytest.raises(cs.UnsupportedError, match=r"database of tables \(skus, users\)"):
            cs.read_table(tmp_path / database)
    with cs.connect(tmp_path / "ours") as session:
        session.sql("CREATE TABLE a AS SELECT 1 AS x; CREATE TABLE b AS SELECT 1 AS x")
    with pytest.raises(cs.UnsupportedError, match=r"\(a, b\)"):
        cs.read_table(tmp_path / "ours")


@pytest.mark.parametrize("folders", [("2023", "2024"), ("batch9", "batch10")])
def test_numbered_subfolders_are_one_table(folders, tmp_path):
    put(tmp_path / folders[0] / "a.parquet", id=[1], old=[2])
    put(tmp_path / folders[1] / "a.parquet", id=[1], new=[2])
    assert sorted(cs.read_table(tmp_path).column_names) == ["id", "new", "old"]


def test_int64_beside_double_reads_only_while_exact(tmp_path):
    put(tmp_path / "0.parquet", a=[1, 2**53])
    put(tmp_path / "1.parquet", a=[0.5, None])
    assert cs.read_table(tmp_path)["a"].to_pylist() == [1, 2**53, 0.5, None]
    put(tmp_path / "2.parquet", a=[2**53 + 1])
    with pytest.raises(cs.SchemaError, match=r"2\.parquet"):
        cs.read_table(tmp_path)


def test_an_empty_partition_value(tmp_path):
    put(tmp_path / "k=/a.parquet", id=[1])
    put(tmp_path / "k=5/a.parquet", id=[2])
    assert cs.read_table(tmp_path)["k"].to_pylist() == ["", "5"]
    assert cs.read_table(tmp_path, schema="id bigint, k int")["k"].to_pylist() == [None, 5]


def test_a_partition_column_in_the_files_keeps_its_values_and_type(tmp_path):
    when = datetime.datetime(2024, 1, 1, 10, 30)
    frame = pl.DataFrame({"x": [1], "ok": [True], "at": [when], "zip": ["10001"]})
    frame.write_parquet(tmp_path / "p", partition_by=["ok", "at", "zip"])
    assert cs.read_table(tmp_path / "p").to_pylist() == frame.to_dicts()
    put(tmp_path / "t/day=2024-01-01/a.parquet", day=[when], x=[1])
    put(tmp_path / "t/day=2024-01-02/a.parquet", x=[2])
    found = cs.read_table(tmp_path / "t", filters="day > '2024-01-01 09:00:00'")
    assert found["day"].to_pylist() == [when, datetime.datetime(2024, 1, 2)]
    put(tmp_path / "m/day=2024-01/a.parquet", day=[when], x=[1])
    assert cs.read_table(tmp_path / "m")["day"].to_pylist() == [when]


DAYS, NUMBERS = ["2020-06-14", "2020-07-01"], ["20200614", "20200701"]


@pytest.mark.parametrize(
    ("folders", "condition", "expected"),
    [
        (DAYS, "p >= '2020-07'", [1]),
        (DAYS, "p BETWEEN '2020-06' AND '2020-07'", [0]),
        (DAYS, "'2020-07-01' > p", [0]),
        (DAYS, "p IN ('2020-06-14', 'none')", [0]),
        (DAYS, "p > DATE '2020-06-20'", [1]),
        (DAYS, "p LIKE '2020-06%'", [0]),
        (DAYS, "p = '2020/06/14'", "guessed"),
        (NUMBERS, "p = '20200614'", [0]),
        (NUMBERS, "p < '202007'", "other rows"),
        (NUMBERS, "CAST(p AS STRING) < '202007'", [0]),
        (NUMBERS, "p = '2020-06-14'", "guessed"),
        (NUMBERS, "p > TIMESTAMP '2020-06-20 00:00:00'", "guessed"),
        (["7", "8"], "p = '07'", "other rows"),
        (["07", "7"], "p = '07'", [0]),
        (["07", "10"], "p IN (7, 8)", [0]),
        (["False", "True"], "p = true", [1]),
        (["a", "b"], "p = 1", "guessed"),
        (["2020-06-14 10%3A00%3A00", "x"], "p > TIMESTAMP '2020-06-14 09:00:00'", [0]),
    ],
)
def test_a_comparison_with_a_guessed_type_is_right_or_an_error(
    folders, condition, expected, tmp_path
):
    for number, folder in enumerate(folders):
        put(tmp_path / f"t/p={folder}/a.parquet", id=[number])
    session = cs.connect(tmp_path)
    for run in (
        lambda: cs.read_table(tmp_path / "t", filters=condition),
        lambda: session.sql(f"SELECT id FROM t WHERE {condition}").to_table(),
        lambda: session.sql(
            f"WITH g AS (SELECT p, max(id) id FROM t GROUP BY p) SELECT id FROM g WHERE {condition}"
        ).to_table(),
    ):
        if isinstance(expected, str):
            with pytest.raises(cs.QueryError, match=expected):
                run()
        else:
            assert run()["id"].to_pylist() == expected


@pytest.mark.parametrize("version", [1, 2])
def test_a_statement_that_names_no_hash_has_it_confirmed_from_the_rows(version, tmp_path):
    ids = pa.table({"id": pa.array(range(100), pa.int32())})
    hashing = {"bucketing_version": version}
    cs.write_table(ids, tmp_path / "ours", bucket_by="id", buckets=4, properties=hashing)
    (folder := tmp_path / "hive").mkdir()
    for file in (tmp_path / "ours").glob("0*"):
        pyarrow.orc.write_table(pa.table({"id": cs.read_table(file)["id"]}), folder / file.name)
    statement = "CREATE TABLE t (id INT) CLUSTERED BY (id) INTO 4 BUCKETS STORED AS ORC"
    session = cs.connect(tmp_path / "wh")
    session.sql(f"{statement} LOCATION '{folder}'; INSERT INTO t SELECT id + 100 FROM t")
    for wanted in range(0, 200, 23):
        scan = cs.scan(folder, schema=statement, filters=f"id = {wanted}")
        assert scan.to_table()["id"].to_pylist() == [wanted]
        assert scan.stats.buckets_skipped == 3


def test_files_that_only_have_the_names_of_buckets_are_all_read(tmp_path):
    for n in range(2):
        ids = pa.array(range(n * 10, n * 10 + 10), pa.int32())
        pyarrow.orc.write_table(pa.table({"id": ids}), tmp_path / f"00000{n}_0")
    statement = "CREATE TABLE t (id INT) CLUSTERED BY (id) INTO 2 BUCKETS"
    assert cs.read_table(tmp_path, schema=statement, filters="id IN (1, 3)").num_rows == 2

"""What a write would lose, or show to other readers, is kept or refused."""

import json
import subprocess
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.io import locate
from colstore.table.write.job import TableWrite
from colstore.table.write.spark_hash import hashed_bytes, spark_hash
from colstore.table.write.spec import WriteSpec
from colstore.threads import SERIAL


@pytest.fixture
def session(tmp_path):
    with cs.connect(tmp_path / "warehouse") as session:
        yield session


def test_polars_never_takes_staged_rows_for_a_tables_own(tmp_path):
    pq.write_table(pa.table({"a": [1]}), tmp_path / "000000_0")
    write = TableWrite(locate(tmp_path), pa.schema({"a": pa.int64()}), WriteSpec(mode="append"))
    staged = write.task.write("task", [pa.table({"a": [2]})], SERIAL)
    with pytest.raises(pl.exceptions.InvalidOperationError, match="different file extensions"):
        pl.read_parquet(tmp_path)
    write.commit([staged])
    assert pl.read_parquet(tmp_path)["a"].to_list() == [1, 2]


def test_compact_clears_what_a_killed_writer_staged(tmp_path):
    pq.write_table(pa.table({"a": [1]}), tmp_path / "a.parquet")
    (staging := tmp_path / "_colstore.staging.0123456789ab").mkdir()
    (staging / "_0.tmp").write_bytes(b"PAR1")
    cs.compact(tmp_path)
    assert pl.read_parquet(tmp_path)["a"].to_list() == [1]


@pytest.mark.parametrize("mode", ["append", "overwrite_partitions"])
@pytest.mark.parametrize(
    ("added", "name"), [({"z": [1]}, "z"), ({"s": [{"x": 1, "y": 2}]}, r"s\.y")]
)
def test_a_column_joins_another_tools_parquet_only_when_asked(mode, added, name, tmp_path):
    old = {"a": [1], "s": [{"x": 1}], "p": [1]}
    pl.DataFrame(old).write_parquet(tmp_path, partition_by="p")
    new = old | {"p": [2]} | added
    with pytest.raises(cs.SchemaError, match=rf"no column '{name}'.*colstore\.merge\.schema"):
        cs.write_table(new, tmp_path, mode=mode)
    cs.write_table({"a": [2], "p": [3]}, tmp_path, mode=mode)
    assert sorted(pl.read_parquet(tmp_path)["a"]) == [1, 2]
    cs.write_table(new, tmp_path, mode=mode, properties={"colstore.merge.schema": True})
    cs.write_table(new | {"p": [4]}, tmp_path, mode=mode)
    found = cs.read_table(tmp_path, columns=list(added), filters="p in (2, 4)")
    assert found.to_pydict() == {key: values * 2 for key, values in added.items()}


@pytest.mark.parametrize(
    ("old", "new", "kind"), [(None, "x", "string"), ([], [1], "array<bigint>")]
)
def test_a_column_of_nulls_gets_a_type_only_in_all_the_files(old, new, kind, tmp_path):
    pl.DataFrame({"a": [1], "v": [old]}).write_parquet(tmp_path / "0.parquet")
    with pytest.raises(cs.SchemaError, match=r"column 'v' is .*null.*schema="):
        cs.write_table({"a": [2], "v": [new]}, tmp_path, mode="append")
    cs.write_table({"a": [2]}, tmp_path, mode="append")
    cs.convert(tmp_path, tmp_path, mode="overwrite", schema=f"a bigint, v {kind}")
    cs.write_table({"a": [3], "v": [new]}, tmp_path, mode="append")
    assert pl.read_parquet(tmp_path).sort("a")["v"].to_list() == [old, None, new]


REWRITES = {
    "alter": lambda session, _: session.sql("ALTER TABLE t CHANGE a a bigint"),
    "concatenate": lambda session, _: session.sql("ALTER TABLE t CONCATENATE"),
    "compact": lambda _, folder: cs.compact(folder),
    "convert": lambda _, folder: cs.convert(folder, folder, mode="overwrite"),
}


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("rewrite", REWRITES)
def test_a_rewrite_keeps_a_column_that_another_writer_added(rewrite, is_loaded, session, tmp_path):
    folder = tmp_path / "warehouse/t"
    session.sql("CREATE TABLE t (a int, dropped int) STORED AS PARQUET")
    session.sql("INSERT INTO t VALUES (1, 1); ALTER TABLE t REPLACE COLUMNS (a int)")
    file = (tmp_path if is_loaded else folder) / "theirs.parquet"
    pq.write_table(pa.table({"a": pa.array([2], pa.int32()), "z": [5]}), file)
    if is_loaded:
        session.sql(f"LOAD DATA INPATH '{file}' INTO TABLE t")
    with pytest.raises(cs.ColstoreError, match="lacks its column 'z'"):
        REWRITES[rewrite](session, folder)
    session.sql("ALTER TABLE t ADD COLUMNS (z bigint)")
    REWRITES[rewrite](session, folder)
    [merged] = folder.glob("*.parquet")
    assert pq.read_table(merged).sort_by("a").to_pydict() == {"a": [1, 2], "z": [None, 5]}


@pytest.mark.parametrize("rewrite", ["compact", "convert"])
def test_a_rewrite_keeps_each_files_coordinate_system(rewrite, tmp_path):
    def system(file):
        return json.loads(pq.read_schema(file).metadata[b"geo"])["columns"]["g"]["crs"]["id"][
            "code"
        ]

    for code in 32631, 32632:
        column = {"encoding": "WKB", "crs": {"id": {"authority": "EPSG", "code": code}}}
        note = json.dumps({"primary_column": "g", "columns": {"g": column}})
        (folder := tmp_path / f"zone={code}").mkdir()
        for name in "ab":
            pq.write_table(
                pa.table({"g": [b"x"]}, metadata={"geo": note}), folder / f"{name}.parquet"
            )
    with pytest.raises(cs.SchemaError, match="would lose its coordinate system"):
        REWRITES[rewrite](None, tmp_path)
    for folder in list(tmp_path.glob("zone=*")):
        cs.compact(folder)
    assert sorted(map(system, tmp_path.glob("*/*.parquet"))) == [32631, 32632]


@pytest.mark.parametrize("kind", [pl.Int128, pl.UInt128, pl.List(pl.Int128)])
def test_polars_wide_integers_do_not_become_binary(kind, tmp_path):
    frame = pl.DataFrame(
        {"n": [1], "wide": pl.Series([[7] if kind.is_nested() else 7], dtype=kind)}
    )
    (folder := tmp_path / "t").mkdir()
    for name in "ab":
        frame.write_parquet(folder / f"{name}.parquet")
    for change in cs.compact, lambda source: cs.convert(source, tmp_path / "copy.parquet"):
        with pytest.raises(cs.SchemaError, match="'wide' holds Polars' 128-bit integers"):
            change(folder)
    assert cs.convert(folder, tmp_path / "copy.parquet", columns=["n"]).rows == 2


@pytest.mark.parametrize(
    "change",
    [
        "DROP PARTITION (p=1)",
        "PARTITION (p=1) RENAME TO PARTITION (p=3)",
        "ADD PARTITION (p=3) LOCATION 'elsewhere'",
    ],
)
def test_folders_are_not_read_as_a_table_whose_partitions_differ(change, session, tmp_path):
    folder = tmp_path / "warehouse/t"
    session.sql("CREATE EXTERNAL TABLE t (a int) PARTITIONED BY (p int) STORED AS ORC")
    session.sql("INSERT INTO t VALUES (1, 1), (2, 2); INSERT INTO t VALUES (3, 2)")
    session.sql(f"ALTER TABLE t {change}")
    with pytest.raises(cs.UnsupportedError, match="its folders are not its rows"):
        cs.read_table(folder)
    assert cs.read_table(f"{folder}/*").num_rows == 3
    assert cs.compact(folder).files_after == 2
    assert cs.verify(folder).ok
    assert session.sql("SELECT a FROM t WHERE p = 2").to_table().num_rows == 2


@pytest.mark.parametrize("name", ["out", "day=1"])
def test_an_exports_files_can_be_joined_with_cat(name, session, tmp_path):
    cs.write_table({"old": [1]}, folder := tmp_path / name, format="textfile", target_size="1MB")
    for number in 1, 2:
        session.sql(
            f"INSERT OVERWRITE LOCAL DIRECTORY '{folder}' ROW FORMAT DELIMITED "
            f"FIELDS TERMINATED BY ',' SELECT {number} AS a, 'x' AS b"
        )
        assert subprocess.check_output("cat *", shell=True, cwd=folder) == b"%d,x\n" % number
        assert cs.read_table(folder).to_pylist() == [{"a": number, "b": "x"}]
    cs.write_table({"a": [3], "b": ["y"]}, folder, mode="append")
    assert cs.read_table(folder)["a"].to_pylist() == [2, 3]
    assert [file.name for file in folder.glob("*.json")] == ["_colstore.json"]


def test_sql_names_its_own_way_out_for_timestamps_that_no_unit_holds(session, tmp_path):
    (file := tmp_path / "t.txt").write_text("2020-01-01 00:00:00.123456789\n9999-12-31 00:00:00\n")
    session.sql("CREATE TABLE t (at timestamp)")
    with pytest.raises(cs.SchemaError, match=r"register its files with it .* and INSERT"):
        session.sql(f"LOAD DATA LOCAL INPATH '{file}' INTO TABLE t")
    session.register("raw", file, schema="at timestamp", timestamp_unit="us")
    assert session.sql("INSERT INTO t SELECT * FROM raw").rows_written == 2


def bucket_hashes(*columns):
    rows = zip(*(hashed_bytes(pa.chunked_array([column])) for column in columns), strict=True)
    return list(map(spark_hash, rows))


def test_sparks_hash():
    """The answers are those of Spark's `hash`."""
    assert bucket_hashes(pa.array([1, None], pa.int32())) == [-559580957, 42]
    assert bucket_hashes([1]) == bucket_hashes([Decimal("0.1")]) == [-1712319331]
    assert bucket_hashes(["Spark"]) == [228093765]


@pytest.mark.parametrize("rewrite", ["compact", "convert"])
@pytest.mark.parametrize("order", [["key"], ["key", "minor"], ["minor"]])
def test_sparks_sorted_buckets_stay_sorted(order, rewrite, tmp_path):
    for write in range(2):
        keys = [n // len(order) * 2 + write % len(order) + write for n in range(60)]
        minor = [(n * 37 + write) % 61 for n in range(60)]
        frame = pl.DataFrame({"key": keys, "minor": minor}).sort(order)
        # Each file is in this column's order too, which its table was never declared to have.
        frame = frame.with_row_index("serial", write * 100).cast(pl.Int64)
        frame = frame if "key" in order else frame.drop("serial")
        buckets = pl.Series(bucket_hashes(frame["key"].to_list())) % 3
        for bucket in range(3):
            name = f"part-00000-{write}abc_{bucket:05}.c000.snappy.parquet"
            frame.filter(buckets == bucket).write_parquet(tmp_path / name)
    REWRITES[rewrite](None, tmp_path)
    merged = [pl.read_parquet(file).select(order) for file in tmp_path.glob("*.parquet")]
    assert (len(merged), sum(map(len, merged))) == (3, 120)
    assert all(rows.equals(rows.sort(order)) for rows in merged)

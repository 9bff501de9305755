"""ORC and Parquet folders that keep their definition in footers, and who owns a table."""

import datetime
import json
import shutil
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs

ROWS = pa.table({"id": [1, 2, 3], "s": ["x", "y", "z"], "Zip": ["10", "10", "20"]})
VERSION_1 = Path(__file__).parents[2] / "formats" / "golden" / "1" / "flat.table"


def put(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def extra_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("[._]*") if path.is_file())


def as_version_1(folder, table, partition_by=()):
    """A Parquet table as 0.1.0 left it, whether it made it or only wrote to it."""
    options = {"format": "textfile", "partition_by": list(partition_by)}
    cs.write_table(table[:0], f"{folder}/", **options)
    document = json.loads((folder / "_colstore.json").read_text())
    del document["owned"], document["is_declared"]
    document |= {"version": 1, "format": "parquet", "properties": {}}
    (folder / "_colstore.json").write_text(json.dumps(document))
    name = "part-000000-00000{i}-0123456789ab.parquet"
    pq.write_to_dataset(table, folder, list(partition_by), basename_template=name)


@pytest.mark.parametrize("format", ["orc", "parquet"])
def test_footers_remember_the_layout(format, tmp_path):
    rows = ROWS.cast(pa.schema({"id": "uint8", "s": "large_string", "Zip": "string"}))
    layout = {"partition_by": "Zip", "bucket_by": "id", "buckets": 3, "sort_by": "s desc"}
    properties = {"bucketing_version": 2, "comment": "shops"}
    cs.write_table(rows, tmp_path, format=format, properties=properties, **layout)
    cs.write_table(rows, tmp_path, mode="append")
    assert extra_bytes(tmp_path) == 0
    scan = cs.scan(tmp_path, filters="id = 2")
    assert scan.schema.equals(rows.schema, check_metadata=True)
    found = scan.definition
    assert (found.buckets, found.bucketing_version, found.sort_by) == (3, 2, (("s", True),))
    assert found.properties == {"comment": "shops"}
    assert (scan.to_table().num_rows, scan.stats.buckets_skipped) == (2, 2)


def test_polars_reads_the_folder_after_every_kind_of_write(tmp_path):
    rows = ROWS.rename_columns(["id", "s", "k"])
    cs.write_table(rows[:0], tmp_path, format="parquet", partition_by="k")
    assert cs.read_table(tmp_path) == rows[:0]
    for mode, count in [("append", 3), ("append", 6), ("overwrite_partitions", 3)]:
        cs.write_table(rows, tmp_path, mode=mode)
        assert pl.read_parquet(tmp_path).height == count
    cs.convert(tmp_path, tmp_path, mode="overwrite")
    assert pl.read_parquet(tmp_path).height == 3
    assert cs.read_table(tmp_path) == rows


def test_one_footer_speaks_for_all_files_of_a_kind(tmp_path):
    rows = pa.table({"id": range(40), "k": range(40)})
    cs.write_table(rows, tmp_path, format="parquet", partition_by="k")
    cs.write_table(rows, tmp_path, mode="append")
    next((tmp_path / "k=0").iterdir()).write_bytes(b"damaged")
    scan = cs.scan(tmp_path, filters="k = 7")
    assert scan.to_table().to_pydict() == {"id": [7, 7], "k": [7, 7]}
    assert scan.stats.requests < 10


@pytest.mark.parametrize("is_ours", [True, False])
@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_what_another_writer_adds_later_is_seen(is_ours, mode, tmp_path):
    table = tmp_path / "t"
    if is_ours:
        cs.write_table(pa.table({"id": [1], "k": [1]}), table, format="parquet", partition_by="k")
    else:
        put(table / "k=1" / "a.parquet", id=[1])
    cs.convert(table, table, mode=mode)
    put(table / "k=other" / "b.parquet", id=[2], coupon=["new"])
    assert cs.read_table(table).to_pylist()[-1] == {"id": 2, "coupon": "new", "k": "other"}


def test_columns_are_seen_that_are_added_to_an_empty_table_or_by_writers_at_once(tmp_path):
    cs.write_table(pa.table({"id": [1]})[:0], tmp_path, format="parquet")
    put(tmp_path / "a.parquet", id=[1], theirs=[1])
    with cs.Writer(tmp_path, "id bigint, first bigint", mode="append") as writer:
        cs.write_table(pa.table({"id": [2], "second": [2]}), tmp_path, mode="append")
        writer.write(pa.table({"id": [3], "first": [3]}))
    assert sorted(cs.read_table(tmp_path).column_names) == ["first", "id", "second", "theirs"]


@pytest.mark.parametrize("format", ["parquet", "textfile"])
def test_a_copy_does_not_store_a_guessed_type(format, tmp_path):
    put(tmp_path / "a" / "dt=2024-01-01" / "a.parquet", id=[1])
    cs.convert(tmp_path / "a", tmp_path / "b", format=format)
    assert cs.read_table(tmp_path / "b")["dt"].to_pylist() == [datetime.date(2024, 1, 1)]
    shutil.copytree(tmp_path / "b" / "dt=2024-01-01", tmp_path / "b" / "dt=late")
    assert cs.read_table(tmp_path / "b")["dt"].to_pylist() == ["2024-01-01", "late"]


@pytest.mark.parametrize("read", [cs.read_table, cs.scan])
def test_nor_do_rows_that_are_read_and_written_back(read, tmp_path):
    put(tmp_path / "p=7" / "a.parquet", id=[1])
    for _ in range(2):
        cs.write_table(read(tmp_path), tmp_path, mode="overwrite")
    put(tmp_path / "p=007" / "a.parquet", id=[2])
    assert cs.read_table(tmp_path)["p"].to_pylist() == ["007", "7"]


def test_buckets_are_not_trusted_of_another_writers_file(tmp_path):
    cs.write_table(pa.table({"id": [0, 1]}), tmp_path, format="parquet", bucket_by="id", buckets=2)
    put(tmp_path / "000000_0_copy_1", id=[1])
    assert cs.read_table(tmp_path, filters="id = 1").num_rows == 2
    cs.convert(tmp_path, tmp_path, mode="overwrite")
    scan = cs.scan(tmp_path, filters="id = 1")
    assert (scan.to_table().num_rows, scan.stats.buckets_skipped) == (2, 1)


def test_an_emptied_definition_of_text_is_an_error(tmp_path):
    cs.write_table(ROWS, tmp_path, format="textfile", properties={"field.delim": "|"})
    (tmp_path / "_colstore.json").write_text("")
    with pytest.raises(cs.CorruptFileError, match="is empty"):
        cs.read_table(tmp_path)


def test_a_version_1_table_takes_appends(tmp_path):
    old = cs.read_table(shutil.copytree(VERSION_1, tmp_path / "t"))
    cs.write_table(old, tmp_path / "t", mode="append")
    both = cs.read_table(tmp_path / "t")
    assert both.schema == old.schema
    assert sorted(both["id"].to_pylist()) == sorted(old["id"].to_pylist() * 2)


def test_an_append_moves_a_version_1_definition_into_footers(tmp_path):
    rows = ROWS.rename_columns(["id", "s", "k"])
    as_version_1(tmp_path, rows, ["k"])
    cs.write_table(rows, tmp_path, mode="append")
    assert pl.read_parquet(tmp_path).height == 6
    assert cs.read_table(tmp_path).schema == rows.schema


@pytest.mark.parametrize(
    "write",
    [
        lambda path, _: cs.convert(path, path, mode="overwrite"),
        lambda path, _: cs.write_table(pa.table({"id": [2]}), path, mode="overwrite"),
        lambda path, _: cs.write_table(pa.table({"id": [2]})[:0], path, mode="overwrite"),
        lambda path, _: cs.write_table(pa.table({"id": [2]}), path, mode="append"),
        lambda _, session: session.sql("INSERT OVERWRITE TABLE t SELECT 2"),
    ],
)
def test_writing_to_a_table_does_not_make_it_ours(write, tmp_path):
    put(tmp_path / "t" / "a.parquet", id=[1])
    with cs.connect(tmp_path) as session:
        write(tmp_path / "t", session)
        before = cs.read_table(tmp_path / "t")
        with pytest.raises(cs.QueryError, match="did not make"):
            session.sql("DROP TABLE t")
    assert cs.read_table(tmp_path / "t") == before


def test_drop_keeps_a_version_1_table_unless_it_has_no_files(tmp_path):
    as_version_1(tmp_path / "t", ROWS)
    with cs.connect(tmp_path) as session:
        session.sql("INSERT INTO t VALUES (4, 'w', '30')")
        with pytest.raises(cs.QueryError, match="does not record who made"):
            session.sql("DROP TABLE t")
        assert pq.read_table(tmp_path / "t").num_rows == 4
        for file in (tmp_path / "t").glob("*.parquet"):
            file.unlink()
        session.sql("DROP TABLE t")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("layout", [{}, {"partition_by": "Zip", "bucket_by": "id", "buckets": 2}])
@pytest.mark.parametrize("format", ["orc", "textfile"])
def test_drop_deletes_our_table_and_no_stray_file(format, layout, tmp_path):
    with cs.connect(tmp_path) as session:
        cs.write_table(ROWS, f"{tmp_path}/t/", format=format, **layout)
        session.sql("DROP TABLE t")
        assert not list(tmp_path.iterdir())
        cs.write_table(ROWS, f"{tmp_path}/t/", format=format, **layout)
        strays = [tmp_path / "t" / name for name in ("notes.txt", "_todo", "old/a.parquet")]
        for stray in strays:
            put(stray, id=[1])
        session.sql("DROP TABLE t")
        assert session.sql("SHOW TABLES").to_table().num_rows == 0
    left = {path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size}
    assert left == set(strays)

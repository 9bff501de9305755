"""Writes that would cost someone their data."""

import pyarrow as pa
import pytest

import colstore as cs
from colstore.io.files import Entry
from colstore.table.write.overwriting import check_unchanged

TABLE = pa.table({"id": [1, 2], "s": ["a", "b"], "k": [1, 2]})


@pytest.mark.parametrize("name", ["240131_1200.jpg", "202401_01.csv", "part-00001.pdf"])
def test_a_name_like_hives_does_not_make_a_file_data(name, tmp_path):
    (tmp_path / name).write_text("precious\n")
    with pytest.raises(cs.ColstoreError, match="is not table data"):
        cs.write_table(TABLE, tmp_path, mode="overwrite")
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["000000_0", "000001_0_copy_1.gz", "part-00000-ab-c000.csv.gz"])
def test_hives_and_sparks_files_are_data(name, tmp_path):
    (tmp_path / name).write_text("1,2\n")
    cs.write_table(TABLE, tmp_path, mode="overwrite")
    assert cs.read_table(tmp_path) == TABLE


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_our_bucketed_csv_is_data(compression, tmp_path):
    cs.write_table(TABLE, tmp_path, format="csv", compression=compression, bucket_by="k", buckets=2)
    cs.write_table(TABLE, tmp_path, mode="overwrite")
    assert cs.read_table(tmp_path) == TABLE


@pytest.mark.parametrize("name", ["shops.orc", "shops.txt"])
def test_a_folder_of_several_tables_is_not_overwritten(name, tmp_path):
    cs.write_table(TABLE, tmp_path / "january.parquet")
    cs.write_table(pa.table({"id": [1], "name": ["x"]}), tmp_path / name)
    with pytest.raises(cs.ColstoreError, match="not one table"):
        cs.write_table(TABLE, tmp_path, mode="overwrite")
    cs.write_table(TABLE.select(["id", "s"]), tmp_path / name)
    cs.write_table(TABLE, tmp_path, mode="overwrite")
    assert cs.read_table(tmp_path) == TABLE


@pytest.mark.parametrize("mode", ["overwrite", "overwrite_partitions"])
def test_compacting_loses_no_row_that_is_appended_meanwhile(mode, tmp_path):
    cs.write_table(TABLE, tmp_path, partition_by="k")
    late = [TABLE[:1]]

    def append(*_):
        while late:
            cs.write_table(late.pop(), tmp_path, mode="append")

    with pytest.raises(cs.ColstoreError, match="another writer added k=1/"):
        cs.convert(tmp_path, tmp_path, mode=mode, progress=append)
    assert cs.convert(tmp_path, tmp_path, mode=mode).files == 2
    assert cs.read_table(tmp_path)["id"].to_pylist() == [1, 1, 2]


def test_nor_does_a_scan_or_a_statement_that_rewrites_its_table(tmp_path):
    cs.write_table(TABLE, f"{tmp_path}/t/")
    scan = cs.scan(tmp_path / "t")
    cs.write_table(TABLE, tmp_path / "t", mode="append")
    with pytest.raises(cs.ColstoreError, match="another writer added"):
        cs.write_table(scan, tmp_path / "t", mode="overwrite")
    late = [TABLE]
    with cs.connect(tmp_path) as session:
        session.progress = lambda *_: (
            late and cs.write_table(late.pop(), tmp_path / "t", mode="append")
        )
        with pytest.raises(cs.ColstoreError, match="another writer added"):
            session.sql("INSERT OVERWRITE TABLE t SELECT * FROM t")
    assert cs.read_table(tmp_path / "t").num_rows == 6


def test_compacting_keeps_the_delimiter_that_hive_expects(tmp_path):
    cs.write_table(TABLE, tmp_path, format="textfile", properties={"field.delim": "|"})
    cs.convert(tmp_path, tmp_path, mode="overwrite")
    assert next(tmp_path.glob("*.txt")).read_text() == "1|a|1\n2|b|2\n"


def test_writes_inside_a_table(tmp_path):
    cs.write_table(TABLE, tmp_path, partition_by="k")
    for target in ("all.orc", "copy", "k=1/all.orc"):
        with pytest.raises(cs.UnsupportedError, match="inside the table"):
            cs.convert(tmp_path, tmp_path / target)
    with pytest.raises(cs.UnsupportedError, match="is a partition of"):
        cs.write_table(TABLE.select(["id"]), tmp_path / "k=1", mode="overwrite")
    cs.convert(tmp_path, tmp_path / "_backup.orc")
    assert cs.read_table(tmp_path) == TABLE


def test_an_external_tables_entry_is_not_taken_for_the_table(tmp_path):
    cs.write_table(TABLE, f"{tmp_path}/data/")
    with cs.connect(tmp_path / "w") as session:
        session.sql(f"CREATE EXTERNAL TABLE t (id bigint) STORED AS ORC LOCATION '{tmp_path}/data'")
    with pytest.raises(cs.UnsupportedError, match=r"the rows are at .*data"):
        cs.read_table(tmp_path / "w" / "t")
    with pytest.raises(cs.UnsupportedError, match=r"the rows are at .*data"):
        cs.write_table(TABLE, tmp_path / "w" / "t", mode="append")


@pytest.mark.parametrize("stray", ["=drafts/000000_0", "todo.txt"])
def test_neither_an_empty_note_nor_a_folder_with_no_key_is_data(stray, tmp_path):
    (tmp_path / stray).parent.mkdir(exist_ok=True)
    (tmp_path / stray).touch()
    with pytest.raises(cs.ColstoreError, match="is not table data"):
        cs.write_table(TABLE, tmp_path, mode="overwrite")


@pytest.mark.parametrize("keys", [[], ["k"]], ids=len)
def test_no_rows_replace_no_partition(keys, tmp_path):
    cs.write_table(TABLE, tmp_path, partition_by=keys)
    cs.write_table(TABLE[:0], tmp_path, mode="overwrite_partitions")
    assert cs.read_table(tmp_path) == TABLE


def test_a_table_with_no_rows_yet_still_needs_a_mode(tmp_path):
    with cs.connect(tmp_path) as session:
        session.sql("CREATE TABLE t (other string)")
    with pytest.raises(cs.ColstoreError, match="not empty"):
        cs.write_table(TABLE, tmp_path / "t")


def test_a_rewrite_replaces_unread_files_only_if_they_were_in_another_partition_all_along():
    source, sibling, other = (Entry(path, False, 1, 1) for path in ("k=1/a", "k=1/b", "k=2/c"))
    entries, read = [source, sibling, other], {source.path: (1, 1)}
    check_unchanged(entries, entries, {"k=2"}, read)
    with pytest.raises(cs.ColstoreError, match="added k=2/c"):
        check_unchanged(entries, [source, sibling], {"k=2"}, read)
    with pytest.raises(cs.ColstoreError, match="added k=1/b"):
        check_unchanged(entries, entries, {"k=1"}, read)

"""DROP, TRUNCATE, RENAME and INSERT OVERWRITE take away only what they should."""

import os
import shutil
import sys

import pyarrow as pa
import pyarrow.orc
import pytest

import colstore as cs
from colstore.table.write import commit, drop
from tests.exec.support import rows_of
from tests.io.test_locks import opaque

CREATE = """create table t (n bigint) partitioned by (k string) stored as orc;
    insert into t values (1, 'a'), (2, 'b');"""
ROWS = pa.table({"n": [3], "k": ["a"]})


def numbers(path):
    return sorted(cs.read_table(path)["n"].to_pylist())


@pytest.mark.parametrize("linked", ["t", "t/k=a"])
def test_drop_does_not_follow_a_link(session, warehouse, tmp_path, linked):
    session.sql(CREATE)
    (warehouse / linked).rename(elsewhere := tmp_path / "elsewhere")
    (warehouse / linked).symlink_to(elsewhere)
    before = sorted(elsewhere.rglob("*"))
    session.sql("drop table t")
    assert sorted(elsewhere.rglob("*")) == before


def test_a_table_whose_name_starts_alike_is_not_inside(session, warehouse):
    session.sql(f"{CREATE} create external table e (n int) location '{warehouse}/t2'")
    session.sql("drop table t")
    assert not (warehouse / "t").exists()


def test_a_table_is_not_renamed_under_a_writer(session, warehouse):
    session.sql(CREATE)
    with cs.Writer(warehouse / "t", ROWS.schema, mode="append") as writer:
        writer.write(ROWS)
        with pytest.raises(cs.ColstoreError, match="another writer is at work"):
            session.sql("alter table t rename to u")
    assert numbers(warehouse / "t") == [1, 2, 3]


@pytest.mark.parametrize(
    ("statement", "key"),
    [
        ("alter table t rename to u", "a"),
        ("alter table t partition (k='a') rename to partition (k='c')", "a"),
        ("alter table t partition (k='a') rename to partition (k='c')", "c"),
    ],
)
def test_rows_that_arrive_while_a_store_copies_stop_a_rename(
    warehouse, monkeypatch, statement, key
):
    staged = drop._staged

    def append_meanwhile(*arguments):
        cs.write_table({"n": [3], "k": [key]}, warehouse / "t", mode="append")
        return staged(*arguments)

    monkeypatch.setattr(drop, "_staged", append_meanwhile)
    with cs.connect(str(warehouse), filesystem=opaque()) as session:
        session.sql(CREATE)
        with pytest.raises(cs.ColstoreError, match="changed it meanwhile"):
            session.sql(statement)
    assert numbers(warehouse / "t") == [1, 2, 3]


def test_dropping_an_external_table_finishes_a_dead_writers_commit(session, warehouse, monkeypatch):
    session.sql(CREATE.replace("create", "create external"))
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(commit, "_move_in", lambda *_: sys.exit())
        session.sql("insert into t values (3, 'a')")
    session.sql("drop table t")
    assert rows_of(session.sql("show tables")) == []
    assert len(list(warehouse.glob("t/k=*/*"))) == 3


def test_a_partition_is_not_renamed_onto_files_that_drop_left(session, warehouse):
    session.sql(CREATE)
    pyarrow.orc.write_table(pa.table({"n": [9]}), warehouse / "t/k=b/theirs.orc")
    session.sql("alter table t drop partition (k='b')")
    with pytest.raises(cs.ColstoreError, match="already exists"):
        session.sql("alter table t partition (k='a') rename to partition (k='b')")
    assert os.listdir(warehouse / "t/k=b") == ["theirs.orc"]


@pytest.mark.parametrize("format", ["orc", "csv"])
def test_an_undeclared_table_drops_no_partition_whose_rows_would_stay(session, warehouse, format):
    rows = {"n": [1, 2, 3], "k": ["a", "b", "c"]}
    cs.write_table(rows, warehouse / "t", format=format, partition_by="k")
    shutil.copy(next((warehouse / "t/k=a").iterdir()), theirs := warehouse / f"t/k=b/x.{format}")
    with pytest.raises(cs.ColstoreError, match=f"k=b/x.{format} is not colstore's to delete"):
        session.sql("alter table t drop partition (k<'c')")
    assert numbers(warehouse / "t") == [1, 1, 2, 3]
    session.sql("alter table t drop partition (k='a')")
    theirs.unlink()
    session.sql("alter table t drop partition (k='b')")
    assert numbers(warehouse / "t") == [3]


def test_a_partition_that_another_table_reads_is_not_renamed(session, warehouse):
    session.sql(f"{CREATE} create external table e (n bigint) location '{warehouse}/t/k=a'")
    with pytest.raises(cs.ColstoreError, match="external table 'e'"):
        session.sql("alter table t partition (k='a') rename to partition (k='c')")


def test_truncate_leaves_a_folder_that_holds_more_than_rows(session, warehouse):
    session.sql(CREATE)
    (warehouse / "t/k=a/photo.jpg").write_text("precious")
    with pytest.raises(cs.ColstoreError, match="is not table data"):
        session.sql("truncate table t")
    assert (warehouse / "t/k=a/photo.jpg").exists()


def test_an_empty_folder_that_is_appended_to_may_be_anothers_table(session, warehouse):
    (warehouse / "theirs").mkdir(parents=True)
    cs.write_table(ROWS, warehouse / "theirs", mode="append")
    with pytest.raises(cs.ColstoreError, match="did not make"):
        session.sql("drop table theirs")


def test_the_first_insert_does_not_make_a_location_ours(session, tmp_path):
    place = tmp_path / "other" / "t"
    session.sql(f"create external table e (n int) stored as orc location '{place}'")
    shutil.rmtree(place, ignore_errors=True)
    session.sql("insert into e values (1)")
    with cs.connect(place.parent) as other, pytest.raises(cs.ColstoreError, match="did not make"):
        other.sql("drop table t")


def test_no_rows_clear_the_partition_that_an_overwrite_names(session, warehouse):
    session.sql(f"{CREATE} insert overwrite table t partition (k='a') select n from t where n > 9")
    assert numbers(warehouse / "t") == [2]


def test_an_overwrite_with_no_rows_does_not_undo_an_insert_of_its_own_statement(session):
    session.sql(f"{CREATE} create table u (n bigint) stored as orc")
    with pytest.raises(cs.ColstoreError, match="an earlier INSERT"):
        session.sql("from t insert into u select n insert overwrite table u select n where n > 9")

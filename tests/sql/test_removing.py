"""DROP, TRUNCATE and RENAME take away only what is the table's own."""

import os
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

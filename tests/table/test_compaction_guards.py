"""What a compaction refuses to copy or commit, and what it clears up."""

import os
import sys

import fastparquet
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.formats.parquet.write.join import ParquetJoiner
from colstore.io.sink import FileSink
from colstore.table.compaction import merge
from colstore.table.write import commit
from tests.table.test_commit import litter
from tests.table.test_compact import data_files, ids, make, rows


@pytest.fixture
def copying(monkeypatch):
    monkeypatch.setattr(merge, "_GOOD_ROWS", 50)
    monkeypatch.setattr(merge, "_LEAST_COPIED_BYTES", 0)


def assert_refused(root, message):
    before = data_files(root)
    with pytest.raises(cs.ColstoreError, match=message):
        cs.compact(root)
    assert data_files(root) == before


def test_the_record_of_a_run_that_died_at_its_last_step_is_removed(tmp_path, monkeypatch):
    """Polars takes it for a data file, and there is nothing left to merge."""
    unlink = os.unlink
    make(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        last = str(tmp_path / "_colstore.commit")
        patch.setattr(
            os, "unlink", lambda p, **more: sys.exit() if p == last else unlink(p, **more)
        )
        cs.compact(tmp_path)
    assert litter(tmp_path) == ["_colstore.commit"]
    cs.compact(tmp_path)
    assert not litter(tmp_path)


def test_a_dry_run_leaves_a_dead_writers_commit_alone(tmp_path, monkeypatch):
    make(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(commit, "_move_in", lambda *_: sys.exit())
        cs.compact(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    cs.compact(tmp_path, dry_run=True)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_column_that_is_renamed_meanwhile(tmp_path, monkeypatch):
    stage, session = merge.Merger.stage, cs.connect(tmp_path)
    session.sql("create table t (a int, b int); " + "insert into t values (1, 2);" * 2)

    def alter_meanwhile(*arguments, **options):
        staged = stage(*arguments, **options)
        session.sql("alter table t change a renamed int")
        return staged

    monkeypatch.setattr(merge.Merger, "stage", alter_meanwhile)
    assert_refused(tmp_path / "t", "changed the table's definition")


def test_bytes_that_the_disk_changed(tmp_path, monkeypatch, copying):
    write = FileSink.write
    make(tmp_path)
    monkeypatch.setattr(
        FileSink, "write", lambda sink, data: write(sink, bytes(data).replace(b"n3", b"n4"))
    )
    assert_refused(tmp_path, "did not read back as written")


def test_a_copy_that_lost_a_row_group(tmp_path, monkeypatch, copying):
    join = ParquetJoiner.join

    def skip_first(joiner, sources, sink):
        next(sources)
        join(joiner, sources, sink)

    monkeypatch.setattr(ParquetJoiner, "join", skip_first)
    assert_refused(make(tmp_path), "lacks some of its rows")


def test_joined_lines_that_read_as_other_rows(tmp_path, monkeypatch):
    for n in range(2):
        (tmp_path / f"part-{n:05}.json").write_text(f'{{"a": {n}}}\n')
    monkeypatch.setattr(merge, "joined_lines", lambda *_: [b'{"a": 0}\n{"a": 2}\n'])
    assert_refused(tmp_path, "read differently once joined")


@pytest.mark.parametrize("count", [50, 3], ids=["copied", "encoded"])
def test_row_groups_of_two_writers_do_not_share_a_footer(tmp_path, copying, count):
    pq.write_table(rows(0), tmp_path / "a.parquet")
    cs.write_table(rows(50, count), tmp_path / "b.parquet", compression="snappy")
    cs.compact(tmp_path)
    assert ids(tmp_path) == [*range(50 + count)]
    assert cs.verify(tmp_path).ok


@pytest.mark.filterwarnings("ignore")
def test_files_of_ours_that_fastparquet_appended_to_are_encoded_anew(tmp_path, copying):
    table = pa.table({"id": [n / 2 for n in range(50)]})
    for name in "a.parquet", "b.parquet":
        cs.write_table(table, tmp_path / name, compression="snappy")
        fastparquet.write(
            str(tmp_path / name), table.to_pandas(), compression="snappy", append=True
        )
    cs.compact(tmp_path)
    assert ids(tmp_path) == sorted(table["id"].to_pylist() * 4)


def test_damage_in_a_later_chunk_of_a_stream_is_not_copied(tmp_path, copying):
    noise = {"x": np.random.default_rng(0).random(20_000)}
    for name in "a.orc", "b.orc":
        cs.write_table(noise, tmp_path / name, compression="none")
    data = bytearray((tmp_path / "b.orc").read_bytes())
    data[150_000] ^= 1
    (tmp_path / "b.orc").write_bytes(data)
    assert_refused(tmp_path, "fails its checksum")

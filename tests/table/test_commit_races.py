"""What may happen between two steps of a commit: a stall, a late request, a rival, lost bytes."""

import os
import sys
from contextlib import closing

import pytest

import colstore as cs
from colstore.io import files, locate, locks
from colstore.table.metadata.state import Addition, read_state
from colstore.table.write import commit
from colstore.table.write.commit import Change, Transaction
from tests.io.test_locks import exit_code, opaque
from tests.io.test_store_quirks import Hdfs, store
from tests.table.test_commit_protocol import NEW, OLD, change, ids


def lose_lock(root):
    os.unlink(*root.glob("_colstore.lock.*"))


def test_a_change_that_was_decided_under_a_lost_lock_is_not_committed(tmp_path):
    def decide(_):
        lose_lock(tmp_path)
        change(tmp_path, ["kept"])
        return Change(None, [], ["kept"])

    with closing(Transaction(locate(tmp_path))) as stalled, pytest.raises(locks.LeaseLostError):
        stalled.commit(decide)
    change(tmp_path)
    assert (tmp_path / "kept").exists()


def test_a_writer_that_stalls_among_its_removals_makes_no_more(tmp_path, monkeypatch):
    change(tmp_path, ["a", "b"])
    remove_file = files.remove_file

    def stall(file):
        remove_file(file)
        if file.name == "a":
            lose_lock(tmp_path)
            monkeypatch.setattr(locks.Lease, "is_overdue", True)

    monkeypatch.setattr(files, "remove_file", stall)
    change(tmp_path, [], ["a", "b"])
    assert (tmp_path / "b").exists()


def test_a_commit_that_is_reported_as_failed_cannot_arrive_later(tmp_path, monkeypatch):
    sent = []

    def time_out(source, target):
        sent.extend([source.path, target.path])
        raise TimeoutError

    monkeypatch.setattr(files, "move", time_out)
    with closing(Transaction(locate(tmp_path))) as transaction:
        with pytest.raises(TimeoutError):
            transaction.commit(lambda _: Change(None, [], []))
        with pytest.raises(FileNotFoundError):
            os.replace(*sent)


def test_a_staged_file_that_is_cut_short_is_not_committed(tmp_path):
    with closing(Transaction(locate(tmp_path))) as transaction:
        staged = f"{transaction.staging.name}/_0"
        (tmp_path / staged).write_text("cut")
        with pytest.raises(cs.ColstoreError, match="missing or incomplete"):
            transaction.commit(lambda _: Change(None, [Addition(staged, "new", 9)], []))
    assert not os.listdir(tmp_path)


def test_a_forked_child_leaves_its_parents_staged_files(tmp_path):
    with closing(Transaction(locate(tmp_path))) as transaction:
        assert exit_code(transaction.close) == 0
        assert os.path.isdir(transaction.staging.path)


@pytest.mark.parametrize("filesystem", [None, opaque()], ids=["disk", "store"])
@pytest.mark.parametrize("name", ["same", "n" * 255], ids=len)
def test_a_new_file_may_take_an_old_ones_name(name, filesystem, tmp_path):
    (tmp_path / name).write_text("old")
    change(tmp_path, [name], [name], filesystem)
    assert (tmp_path / name).read_text() == name


def test_of_two_version_markers_the_higher_counts(tmp_path):
    for commit_name in "9.ff", "10.aa":
        (tmp_path / f"_colstore.version.{commit_name}").mkdir()
    assert read_state(locate(tmp_path)).commit == (10, "aa")


def test_no_size_stays_on_record_for_a_bucket_that_is_gone(tmp_path):
    options = {"format": "textfile", "partition_by": "k", "bucket_by": "id", "buckets": 1}
    for rows in OLD, NEW:
        cs.write_table(rows, tmp_path, mode="overwrite", **options)
    assert list(read_state(locate(tmp_path)).bucket_sizes) == ["k=a/000000_0"]


def test_a_first_commit_that_is_only_on_record_fills_the_folder(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(commit, "_move_in", lambda *_: sys.exit())
        cs.write_table(OLD, tmp_path)
    with pytest.raises(cs.ColstoreError, match="not empty"):
        cs.Writer(tmp_path, NEW.schema)
    assert ids(tmp_path) == [1, 2]


def test_a_late_renewal_on_a_store_does_not_bring_a_lease_back(tmp_path, monkeypatch):
    lease, write_bytes = locks.Lease(locate(tmp_path / "lock", opaque())), locks.write_bytes

    def stall(location, data):
        files.remove_file(location)
        monkeypatch.setattr(locks.Lease, "is_overdue", True)
        write_bytes(location, data)

    monkeypatch.setattr(locks, "write_bytes", stall)
    lease._renew()
    with pytest.raises(locks.LeaseLostError):
        lease.check()
    lease.release()


def test_a_lease_that_a_rival_clears_before_it_is_locked_is_made_again(tmp_path, monkeypatch):
    rival, lock = locks.Lease(locate(tmp_path / "lock")), locks._lock

    def look_first(*arguments):
        monkeypatch.setattr(locks, "_lock", lock)
        assert rival.others() == []
        return lock(*arguments)

    monkeypatch.setattr(locks, "_lock", look_first)
    lease = locks.Lease(locate(tmp_path / "lock"))
    assert rival.other_tokens() == {lease.token}
    assert lease.release() and rival.release()


def test_hdfs_does_not_put_the_old_file_back_over_the_new(tmp_path):
    """Its writer died before it could remove the old one."""
    cs.write_table(OLD, tmp_path / "t.orc")
    (tmp_path / "t.orc").rename(tmp_path / "_t.orc.old")
    cs.write_table(NEW, tmp_path / "t.orc")
    (tmp_path / "_t.orc.tmp").touch()
    cs.Writer(tmp_path / "t.orc", OLD.schema, filesystem=store(Hdfs)).abort()
    assert ids(tmp_path / "t.orc") == [3]

"""Leases and the lock: liveness, waiting, other users, and filesystems with odd locks or none."""

import errno
import fcntl
import multiprocessing
import os
import threading
import time

import fsspec
import pyarrow as pa
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from pyarrow import fs

import colstore as cs
from colstore.io import files, locate, locks

ROWS = pa.table({"id": [1]})
FORK = multiprocessing.get_context("fork")


class Opaque(fs.FSSpecHandler):
    """The local disk, reached in a way that does not show it."""


def opaque():
    return fs.PyFileSystem(Opaque(fsspec.filesystem("file")))


def exit_code(action):
    child = FORK.Process(target=action)
    child.start()
    child.join()
    return child.exitcode


def refuse_all(*_):
    raise OSError(errno.ENOLCK, "No locks available")


def grant_all(*_):
    pass


@pytest.mark.parametrize(
    ("holder", "waiter", "flock"),
    [
        *((None, None, flock) for flock in (fcntl.flock, refuse_all, grant_all)),
        (opaque(), None, fcntl.flock),
        (None, opaque(), fcntl.flock),
    ],
)
def test_a_writer_waits_and_says_why_however_the_folder_is_reached(
    holder, waiter, flock, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(locks, "QUIET_WAIT_SECONDS", 0)
    monkeypatch.setattr(fcntl, "flock", flock)
    slow = cs.Writer(tmp_path, ROWS.schema, mode="append", filesystem=holder)
    slow.write(ROWS)
    options = {"mode": "append", "filesystem": waiter}
    writer = threading.Thread(target=cs.write_table, args=(ROWS, tmp_path), kwargs=options)
    with locks.exclusive(locate(tmp_path / "_colstore.lock", holder)) as lock:
        writer.start()
        while writer.is_alive() and not caplog.text:
            writer.join(0.01)
        assert f"waiting for the lock {lock.location.name}" in caplog.text
        assert not list(tmp_path.glob("part*"))
    writer.join()
    slow.close()
    assert cs.read_table(tmp_path).num_rows == 2


def test_a_dead_owner_is_known_at_once_even_if_its_child_lives(tmp_path):
    reading, writing = os.pipe()

    def die():
        locks.Lease(locate(tmp_path / "lock"))
        if not os.fork():
            os.close(writing)
            os.read(reading, 1)
        os._exit(0)

    if not (child := os.fork()):
        die()
    os.waitpid(child, 0)
    started = time.monotonic()
    with locks.exclusive(locate(tmp_path / "lock")):
        assert time.monotonic() - started < locks.LEASE_SECONDS / 2
    os.close(writing)
    os.close(reading)
    assert not os.listdir(tmp_path)


def test_another_machines_lease_goes_by_its_age(tmp_path):
    """NFS may show that nobody holds a lock which another client does."""
    theirs = tmp_path / "lock.0123456789ab-7-00000000"
    theirs.touch()
    ours = locks.Lease(locate(tmp_path / "lock"))
    assert ours.other_tokens() == {"0123456789ab"}
    os.utime(theirs, (time.time() - 60,) * 2)
    assert ours.others() == []
    ours.release()
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("filesystem", [None, opaque()])
def test_a_lease_is_renewed_and_once_removed_stays_lost(filesystem, tmp_path):
    lease = locks.Lease(locate(tmp_path / "lock", filesystem))
    os.utime(lease.location.path, (1, 1))
    lease._renew()
    assert os.stat(lease.location.path).st_mtime > 1
    lease.check()
    files.remove_file(lease.location)
    lease._renew()
    with pytest.raises(locks.LeaseLostError):
        lease.check()
    lease.release()


def test_a_lock_lapses_on_a_store_that_gives_no_times(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.05)
    monkeypatch.setattr("colstore.io.stores._TIME_KEYS", ())
    store = MemoryFileSystem()
    store.pipe_file(f"{tmp_path}/_colstore.lock.0123456789ab", b"")
    cs.write_table(ROWS, tmp_path, mode="append", filesystem=store)
    assert not store.glob(f"{tmp_path}/_colstore.lock*")


@pytest.mark.parametrize("name", ["t.orc", "t.txt", "t/"])
def test_no_file_with_data_is_ever_locked(name, tmp_path, monkeypatch):
    """On SMB, a lock makes reads and writes through other descriptors fail."""
    locked, flock = [], fcntl.flock

    def keep(file, how):
        if how & fcntl.LOCK_EX:
            locked.append(os.open(f"/dev/fd/{file}", os.O_RDONLY))
        flock(file, how)

    monkeypatch.setattr(fcntl, "flock", keep)
    cs.write_table(ROWS, f"{tmp_path}/{name}", verify=True)
    assert {os.fstat(descriptor).st_size for descriptor in locked} == {0}
    for descriptor in locked:
        os.close(descriptor)


@pytest.mark.parametrize("name", ["t.orc", "t.txt", "t/"])
def test_writing_where_there_are_no_locks(name, tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", refuse_all)
    cs.write_table(ROWS, f"{tmp_path}/{name}")
    assert cs.read_table(tmp_path / name).equals(ROWS)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
@pytest.mark.parametrize("dies_at", ["_colstore.commit", "part-"])
def test_another_user_takes_over_from_a_dead_writer(dies_at, tmp_path, monkeypatch):
    table = tmp_path / "t"
    for _ in range(2):  # The other user may be unable to import modules.
        cs.write_table(pa.table({"id": [1], "k": [1]}), table, partition_by="k", mode="append")
    for folder in table, table / "k=1":
        folder.chmod(0o777)
    replace = os.replace

    def die():
        os.replace = lambda a, b: os._exit(9) if dies_at in b else replace(a, b)
        cs.write_table(pa.table({"id": [2], "k": [2]}), table, mode="append")

    def take_over():
        os.chdir(table)
        os.chroot(tmp_path)
        os.chmod("/", 0o755)
        os.setgid(65534)
        os.setuid(65534)
        cs.write_table(pa.table({"id": [3], "k": [2]}), "/t", mode="append")

    assert (exit_code(die), exit_code(take_over)) == (9, 0)
    committed = [2] if dies_at == "part-" else []
    assert sorted(cs.read_table(table)["id"].to_pylist()) == [1, 1, *committed, 3]
    assert not [*table.glob("_colstore.lock*"), *table.glob("_colstore.staging*")]

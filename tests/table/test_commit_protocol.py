"""The commit's own guarantees: its order, its preflight checks, its fencing, and old records."""

import errno
import gc
import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pyarrow as pa
import pytest

import colstore as cs
from colstore.io import files, locate, locks
from colstore.table.metadata.state import Addition, list_entries, read_state, snapshot
from colstore.table.write import commit
from colstore.table.write.commit import Change, Transaction

OLD = pa.table({"id": [1, 2], "k": ["a", "b"]})
NEW = pa.table({"id": [3], "k": ["a"]})


def ids(path):
    return sorted(cs.read_table(path)["id"].to_pylist())


def change(root, added=(), removed=(), filesystem=None):
    """Commit files that hold their own names, with no definition."""
    with closing(Transaction(locate(root, filesystem))) as transaction:
        additions = []
        for number, path in enumerate(added):
            staged = f"{transaction.staging.name}/_{number}"
            (root / staged).write_text(path)
            additions.append(Addition(staged, path, len(path)))
        transaction.commit(lambda _: Change(None, additions, list(removed)))


@contextmanager
def leaving_alone(root):
    before = sorted(root.rglob("*"))
    yield
    assert sorted(root.rglob("*")) == before


def record_calls(monkeypatch, root):
    """Each fsync, rename and unlink, with the path that it acts on."""
    calls = []

    def wrap(name, original):
        def recorded(*arguments, **options):
            path = (
                os.readlink(f"/proc/self/fd/{arguments[0]}") if name == "fsync" else arguments[-1]
            )
            parts = os.path.relpath(path, root).split("/")
            calls.append(f"{name} " + "/".join("staging" if "staging" in p else p for p in parts))
            return original(*arguments, **options)

        return recorded

    for name in "fsync", "replace", "unlink":
        monkeypatch.setattr(os, name, wrap(name, getattr(os, name)))
    return calls


@pytest.mark.skipif(sys.platform != "linux", reason="names descriptors through /proc")
def test_each_step_is_on_the_disk_before_the_one_that_relies_on_it(tmp_path, monkeypatch):
    change(tmp_path, ["k=a/old"])
    calls = record_calls(monkeypatch, tmp_path)
    change(tmp_path, ["k=a/new"], ["k=a/old"])
    assert [call for call in calls if ".lock" not in call and ".writer" not in call] == [
        "fsync staging/_0",
        "fsync staging/_colstore.commit",
        "fsync staging",
        "replace _colstore.commit",
        "fsync .",
        "replace k=a/new",
        "unlink k=a/old",
        "fsync .",
        "fsync k=a",
        "unlink _colstore.commit",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="names descriptors through /proc")
def test_one_file_is_synced_then_renamed_then_its_folder_is_synced(tmp_path, monkeypatch):
    calls = record_calls(monkeypatch, tmp_path)
    cs.write_table(OLD, tmp_path / "t.orc")
    first, *rest = [call for call in calls if not call.startswith("unlink")]
    assert first.startswith("fsync _t.orc.")
    assert rest == ["replace t.orc", "fsync ."]


def test_with_no_definition_a_listing_still_notices_a_commit(tmp_path):
    root, listings = locate(tmp_path), []
    change(tmp_path, ["a"])

    def listing():
        listings.append(list_entries(root))
        if len(listings) == 1:
            change(tmp_path, ["b"], ["a"])
        return listings[-1]

    state, entries = snapshot(root, listing)
    assert state.commit[0] == 2
    assert [entry.path for entry in entries if not entry.is_folder] == ["b"]
    assert len(os.listdir(tmp_path)) == 2


@pytest.mark.parametrize(
    ("path", "number"),
    [
        ("k=file/new", errno.ENOTDIR),
        ("k=broken/deeper/new", errno.ENOTDIR),
        ("k=a", errno.EISDIR),
        (f"k={'x' * 300}/new", errno.ENAMETOOLONG),
        ("/".join(["k=" + "x" * 200] * 30), errno.ENAMETOOLONG),
    ],
    ids=["file", "broken link", "folder", "long name", "long path"],
)
def test_a_commit_that_cannot_be_carried_out_is_not_recorded(path, number, tmp_path):
    change(tmp_path, ["k=a/old", "k=file"])
    (tmp_path / "k=broken").symlink_to("nowhere")
    with leaving_alone(tmp_path), pytest.raises(OSError, match="nothing was committed") as caught:
        change(tmp_path, [path], ["k=a/old"])
    assert caught.value.errno == number


def test_a_partition_on_another_device_is_refused(tmp_path):
    if not os.path.isdir("/dev/shm") or os.stat("/dev/shm").st_dev == tmp_path.stat().st_dev:
        pytest.skip("needs a second device")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        (tmp_path / "k=a").symlink_to(elsewhere)
        with leaving_alone(tmp_path), pytest.raises(OSError, match="another device"):
            change(tmp_path, ["k=a/new"])


@pytest.mark.parametrize("wanted", [{"added": ["k=a/new"]}, {"removed": ["k=a/old"]}])
def test_a_read_only_partition_stops_only_writes_to_it(wanted, tmp_path, monkeypatch):
    change(tmp_path, ["k=a/old"])
    # Root, who may run the tests, can write anywhere.
    monkeypatch.setattr(os, "access", lambda path, *_, **__: not path.endswith("k=a"))
    with leaving_alone(tmp_path), pytest.raises(PermissionError, match="k=a"):
        change(tmp_path, **wanted)
    change(tmp_path, ["k=b/new"])
    assert (tmp_path / "k=b/new").exists()


def test_a_new_file_is_not_removed_under_its_other_name(tmp_path):
    change(tmp_path, ["K=a/000000_0"])
    (tmp_path / "k=a").symlink_to("K=a")  # As on a disk that ignores case.
    change(tmp_path, ["k=a/000000_0"], ["K=a/000000_0"])
    assert (tmp_path / "K=a/000000_0").read_text() == "k=a/000000_0"


def test_a_new_partition_has_the_access_of_the_others(tmp_path):
    change(tmp_path, ["k=a/old"])
    (tmp_path / "k=a").chmod(0o2770)
    change(tmp_path, ["k=b/j=c/new"])
    assert {stat.S_IMODE((tmp_path / p).stat().st_mode) for p in ("k=b", "k=b/j=c")} == {0o2770}


def test_old_files_stay_if_the_new_ones_of_a_record_were_deleted(tmp_path, monkeypatch):
    change(tmp_path, ["old"])
    with monkeypatch.context() as patch:
        patch.setattr(commit, "_move_in", lambda *_: sys.exit())
        with pytest.raises(SystemExit) as caught:
            change(tmp_path, ["new"], ["old"])
    assert "published" in caught.value.__notes__[0]
    shutil.rmtree(*tmp_path.glob("_colstore.staging.*"))
    with pytest.raises(cs.CorruptFileError, match="has been deleted"):
        change(tmp_path, ["later"])
    assert (tmp_path / "old").exists()


@pytest.mark.parametrize("stalls_at", ["_colstore.commit", "part-", "_colstore.json"])
def test_a_writer_that_lost_its_lock_undoes_nothing(stalls_at, tmp_path, monkeypatch):
    """Its move is already on its way when the lock lapses and another writer commits."""
    cs.write_table(OLD, tmp_path, format="textfile")
    move = files.move

    def stall(source, target, **options):
        if target.name.startswith(stalls_at):
            monkeypatch.setattr(files, "move", move)
            os.unlink(*tmp_path.glob("_colstore.lock.*"))
            later = pa.table({"id": [9], "k": ["z"], "note": ["kept"]})
            cs.write_table(later, tmp_path, mode="append")
        move(source, target, **options)

    monkeypatch.setattr(files, "move", stall)
    if stalls_at == "_colstore.commit":
        with pytest.raises(locks.LeaseLostError, match="nothing was committed"):
            cs.write_table(NEW, tmp_path, mode="append")
        assert ids(tmp_path) == [1, 2, 9]
    else:
        cs.write_table(NEW, tmp_path, mode="append")
        assert ids(tmp_path) == [1, 2, 3, 9]
    assert "note" in cs.read_table(tmp_path).column_names


def test_a_commit_whose_answer_is_lost_succeeds(tmp_path, monkeypatch):
    move = files.move

    def lose_answer(source, target, **options):
        move(source, target, **options)
        if target.name == "_colstore.commit":
            raise TimeoutError

    monkeypatch.setattr(files, "move", lose_answer)
    cs.write_table(OLD, tmp_path)
    assert ids(tmp_path) == [1, 2]


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_record_of_format_version_1_is_rolled_forward(is_moved, tmp_path):
    """It removed the old files first, and staged no definition."""
    cs.write_table(NEW, tmp_path / "new", format="textfile", mode="append")
    document = json.loads((tmp_path / "new/_colstore.json").read_text())
    new = next((tmp_path / "new").glob("part*"))
    table, staged = tmp_path / "t", "_colstore.staging.0123456789ab/file"
    cs.write_table(OLD.append_column("x", [[1, 2]]), table, format="textfile", mode="append")
    old = next(table.glob("part*"))
    document.pop("owned")
    document |= {"version": 1, "commit": 2, "token": "0123456789ab", "remove": [old.name]}
    document["add"] = [[staged, "part-000001.txt", new.stat().st_size]]
    (table / "_colstore.commit").write_text(json.dumps(document))
    (table / staged).parent.mkdir()
    for name in "_colstore.lock", "_colstore.next", f"{staged}/../_owner":
        Path(os.path.normpath(table / name)).touch()
    new.rename(table / ("part-000001.txt" if is_moved else staged))
    if is_moved:
        old.unlink()
    assert cs.read_table(table).equals(NEW)
    Transaction(locate(table)).close()
    assert sorted(os.listdir(table)) == ["_colstore.json", "part-000001.txt"]
    assert read_state(locate(table)).commit == (2, "0123456789ab")
    assert cs.read_table(table).equals(NEW)


FORKING = """
import os, sys, fsspec, pyarrow as pa, pyarrow.fs, colstore as cs
class Store(pyarrow.fs.FSSpecHandler): pass
rows = pa.table({"a": range(3)})
for store in None, pyarrow.fs.PyFileSystem(Store(fsspec.filesystem("file"))):
    for name in "t.orc", "t.csv", "t/":
        path = f"{sys.argv[1]}/{bool(store)}{name}"
        with cs.Writer(path, rows.schema, filesystem=store) as writer:
            writer.write(rows)
            if not os.fork():
                try:
                    writer.close()
                except cs.ColstoreError:
                    sys.exit(7)
                os._exit(1)
            assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        assert cs.read_table(path).equals(rows), path
"""


def test_a_forked_child_can_neither_close_nor_damage_a_writer(tmp_path):
    subprocess.run([sys.executable, "-c", FORKING, tmp_path], check=True)


@pytest.mark.parametrize("name", ["t.orc", "t/"])
def test_a_dropped_writer_warns_and_an_aborted_one_does_not(name, tmp_path, recwarn):
    cs.Writer(f"{tmp_path}/{name}", OLD.schema).abort()
    gc.collect()
    assert not recwarn
    with pytest.warns(ResourceWarning, match="never closed"):
        cs.Writer(f"{tmp_path}/{name}", OLD.schema).write(OLD)
    assert not os.listdir(tmp_path)

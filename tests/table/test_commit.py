import errno
import itertools
import multiprocessing
import os
import re
import resource
import shutil
import signal
import stat

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.kernels.common import byte_ranges

OLD = pa.table({"id": [1, 2, 3], "k": ["a", "a", "b"]})
NEW = pa.table({"id": [4, 5], "x": [0.5, 1.5], "k": ["b", "c"]})
FORK = multiprocessing.get_context("fork")
# The target, the old table's options, the new one's, and the ids after the second write.
WRITES = {
    "file": ("t.orc", {}, {}, [4, 5]),
    "text file": ("t.txt", {}, {"properties": {"field.delim": "|"}}, [4, 5]),
    "append": ("t", {"partition_by": "k"}, {"mode": "append"}, [1, 2, 3, 4, 5]),
    "overwrite": ("t", {"partition_by": "k"}, {"mode": "overwrite", "format": "textfile"}, [4, 5]),
    "partitions": ("t", {"partition_by": "k"}, {"mode": "overwrite_partitions"}, [1, 2, 4, 5]),
    "buckets": ("t", *[{"bucket_by": "id", "buckets": 2, "mode": "overwrite"}] * 2, [4, 5]),
}
QUICK = ("file", "text file", "partitions")
CASES = [case if case in QUICK else pytest.param(case, marks=pytest.mark.slow) for case in WRITES]
STEPS = ["fsync", "replace", "unlink", "mkdir", "rmdir"]


def ids(path):
    return sorted(cs.read_table(path)["id"].to_pylist())


def litter(folder):
    names = (path.name for path in folder.rglob("[._]*"))
    return [name for name in names if not re.search(r"colstore\.(json$|version\.)", name)]


def at_nth_call(monkeypatch, names, number, action):
    """Have the Nth call of any of these system calls act first. Gives the calls so far."""
    calls = []

    def wrap(original):
        def counted(*args, **options):
            calls.append(original)
            if len(calls) == number:
                action()
            return original(*args, **options)

        return counted

    for name in names:
        owner = byte_ranges if name == "read_local" else os
        monkeypatch.setattr(owner, name, wrap(getattr(owner, name)))
    return calls


def each_start(tmp_path, case):
    """For N from 1 up: a fresh copy of the old table."""
    name, old_options, *_ = WRITES[case]
    (tmp_path / "old").mkdir()
    cs.write_table(OLD, tmp_path / "old" / name, **old_options)
    for number in itertools.count(1):
        shutil.copytree(tmp_path / "old", tmp_path / str(number))
        yield number, tmp_path / str(number) / name


def check_old_or_new(path, case):
    """Then the next write works, and leaves nothing behind."""
    *_, options, new_ids = WRITES[case]
    table = cs.read_table(path)
    is_new = ids(path) == new_ids
    assert "x" in table.column_names if is_new else table.sort_by("id").equals(OLD)
    cs.write_table(NEW, path, **options)
    assert ids(path) == (sorted([*new_ids, 4, 5]) if is_new and case == "append" else new_ids)
    assert not litter(path.parent)
    return is_new


@pytest.mark.parametrize("error", [OSError(errno.EIO, "Input/output error"), KeyboardInterrupt()])
@pytest.mark.parametrize("case", CASES)
def test_a_fault_at_every_step(case, error, tmp_path, monkeypatch):
    def fail():
        raise error

    outcomes = set()
    for number, path in each_start(tmp_path, case):
        message = None
        with monkeypatch.context() as patch:
            calls = at_nth_call(patch, STEPS, number, fail)
            try:
                cs.write_table(NEW, path, threads=1, **WRITES[case][2])
            except type(error) as caught:
                message = str(caught)
        if len(calls) < number:
            break
        left = litter(path.parent)
        is_new = check_old_or_new(path, case)
        outcomes.add(is_new)
        assert is_new or message is not None
        if isinstance(error, OSError) and message is not None:
            assert str(path.parent) in message
            assert is_new == ("all the same" in message)
            assert is_new or not left
    assert outcomes == {False, True}


@pytest.mark.parametrize("case", CASES)
def test_a_kill_at_every_step(case, tmp_path, monkeypatch):
    def write(number, path):
        at_nth_call(monkeypatch, STEPS, number, lambda: os.kill(os.getpid(), signal.SIGKILL))
        cs.write_table(NEW, path, threads=1, **WRITES[case][2])

    outcomes = set()
    for number, path in each_start(tmp_path, case):
        child = FORK.Process(target=write, args=(number, path))
        child.start()
        child.join()
        if child.exitcode == 0:
            break
        assert child.exitcode == -signal.SIGKILL
        outcomes.add(check_old_or_new(path, case))
    assert outcomes == {False, True}


@pytest.mark.parametrize("case", CASES)
def test_a_full_disk_at_every_size(case, tmp_path):
    """A limit on the size of files fails writes in the kernel, part way, as a full disk does."""
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
    for number, path in each_start(tmp_path, case):
        resource.setrlimit(resource.RLIMIT_FSIZE, (number * 160 - 159, unlimited[1]))
        try:
            cs.write_table(NEW, path, **WRITES[case][2])
            break
        except OSError as error:
            assert error.errno == errno.EFBIG
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
        assert not litter(path.parent)
        assert not check_old_or_new(path, case)
    assert number > 1


@pytest.mark.parametrize("name", ["t.orc", "t.parquet", "t.txt", "t.seq", "t.csv"])
def test_a_fault_at_every_read(name, tmp_path, monkeypatch):
    def fail():
        raise OSError(errno.EIO, "Input/output error")

    table = pa.table({"n": [hash(str(n)) for n in range(3000)], "s": ["a"] * 3000})
    cs.write_table(table, tmp_path / name)
    for number in itertools.count(1):
        with monkeypatch.context() as patch:
            calls = at_nth_call(patch, ["read_local"], number, fail)
            try:
                cs.convert(tmp_path / name, tmp_path / "out.orc", filters="s = 'a'", verify=True)
                break
            except OSError as error:
                assert error.errno == errno.EIO
                assert str(tmp_path) in str(error)
        assert not litter(tmp_path)
        assert not (tmp_path / "out.orc").exists()
    assert number > len(calls) > 0
    assert cs.read_table(tmp_path / "out.orc").equals(table)


@pytest.mark.parametrize("layout", [{"partition_by": "k"}, {"bucket_by": "id", "buckets": 2}])
def test_writers_at_once_lose_nothing_and_readers_see_whole_commits(layout, tmp_path):
    def append(start):
        for first in range(start, start + 40, 4):
            rows = pa.table({"id": range(first, first + 4), "k": list("abcd")})
            cs.write_table(rows, tmp_path / "t", mode="append", **layout)

    append(0)
    children = [FORK.Process(target=append, args=(start,)) for start in (40, 80, 120)]
    for child in children:
        child.start()
    while any(child.is_alive() for child in children):
        seen = ids(tmp_path / "t")
        assert len(set(seen)) == len(seen) == 4 * len({n // 4 for n in seen})
    assert ids(tmp_path / "t") == list(range(160))
    assert not litter(tmp_path)


@pytest.mark.parametrize(("name", "options"), [("t.orc", {}), ("t", {"mode": "append"})])
def test_clearing_leftovers_spares_a_live_writer(name, options, tmp_path):
    with cs.Writer(tmp_path / name, OLD.schema, **options) as slow:
        slow.write(OLD)
        cs.write_table(NEW, tmp_path / name, **options)
        assert ids(tmp_path / name) == [4, 5]
    assert ids(tmp_path / name) == ([1, 2, 3, 4, 5] if options else [1, 2, 3])
    assert not litter(tmp_path)


def test_of_two_creators_only_one_wins(tmp_path):
    late = cs.Writer(tmp_path, OLD.schema)
    late.write(OLD)
    cs.write_table(NEW, tmp_path)
    with pytest.raises(cs.ColstoreError, match="not empty; pass mode="):
        late.close()
    assert ids(tmp_path) == [4, 5]


def test_text_columns_added_at_once_cannot_trade_places(tmp_path):
    cs.write_table(OLD, tmp_path, format="textfile")
    late = cs.Writer(tmp_path, NEW.schema, mode="append")
    late.write(NEW)
    cs.write_table(pa.table({"id": [9], "y": [7.0]}), tmp_path, mode="append")
    with pytest.raises(cs.SchemaError, match="another writer changed"):
        late.close()
    assert ids(tmp_path) == [1, 2, 3, 9]


@pytest.mark.parametrize("format", ["textfile", "sequencefile", "csv"])
def test_appending_adds_and_widens_columns_of_text(format, tmp_path):
    cs.write_table(OLD.cast(pa.schema({"id": "int8", "k": "string"})), tmp_path, format=format)
    cs.write_table(pa.table({"x": [0.5], "K": ["c"], "id": [2**40]}), tmp_path, mode="append")
    expected = {"id": [1, 2, 3, 2**40], "k": ["a", "a", "b", "c"], "x": [None] * 3 + [0.5]}
    assert cs.read_table(tmp_path).to_pydict() == expected


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (OLD, {"partition_by": "id"}, "partition_by="),
        (OLD, {"format": "orc"}, "format="),
        (OLD, {"bucket_by": "id", "buckets": 2}, "bucket_by="),
        (OLD, {"properties": {"field.delim": ","}}, "field.delim="),
        (pa.table({"id": ["x"], "k": ["a"]}), {}, "int64 in the table but string in the new rows"),
        (OLD.drop_columns("k"), {}, "no column 'k'"),
    ],
)
def test_rows_that_do_not_fit_are_not_appended(rows, options, message, tmp_path):
    cs.write_table(OLD, tmp_path, format="textfile", partition_by="k")
    with pytest.raises(cs.SchemaError, match=message):
        cs.write_table(rows, tmp_path, mode="append", **options)
    assert cs.read_table(tmp_path).equals(OLD)


def test_other_writers_tables_and_files(tmp_path):
    (tmp_path / "K=b").mkdir()
    pq.write_table(pa.table({"id": [1]}), tmp_path / "K=b" / "data.parquet")
    (tmp_path / "K=b" / ".data.parquet.crc").touch()
    cs.write_table(OLD[:1], tmp_path, mode="append")
    assert cs.scan(tmp_path).definition.format == "parquet"
    pyarrow.orc.write_table(pa.table({"id": [9]}), tmp_path / "K=a" / "000000_0")
    assert ids(tmp_path) == [1, 1, 9]
    cs.write_table(NEW, tmp_path, mode="overwrite_partitions")
    assert ids(tmp_path) == [1, 4, 5, 9]
    assert [file.name[:5] for file in (tmp_path / "K=b").iterdir()] == ["part-"]


@pytest.mark.parametrize("mode", ["overwrite", "overwrite_partitions"])
@pytest.mark.parametrize("stray", ["notes.txt", "k=a/report.csv", "photos/a.orc", "part-list.md"])
def test_a_folder_that_is_not_a_table_is_not_overwritten(stray, mode, tmp_path):
    cs.write_table(OLD, tmp_path, partition_by="k")
    (tmp_path / stray).parent.mkdir(exist_ok=True)
    (tmp_path / stray).write_text("precious")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(cs.ColstoreError, match="is not table data"):
        cs.write_table(NEW, tmp_path, partition_by="k", mode=mode)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_commit_record_cannot_name_a_file_outside_the_table(tmp_path):
    cs.write_table(OLD, tmp_path / "t", format="textfile", partition_by="k")
    (tmp_path / "precious").touch()
    definition = (tmp_path / "t" / "_colstore.json").read_text()
    record = definition.replace("{", '{"add": [], "remove": ["../precious"],', 1)
    (tmp_path / "t" / "_colstore.commit").write_text(record)
    with pytest.raises(cs.CorruptFileError, match="not inside the table"):
        cs.write_table(OLD, tmp_path / "t", mode="append")
    assert (tmp_path / "precious").exists()


def test_a_replaced_file_keeps_its_permissions_and_links(tmp_path):
    cs.write_table(OLD, tmp_path / "real.txt")
    (tmp_path / "real.txt").chmod(0o640)
    (tmp_path / "link.txt").symlink_to("real.txt")
    cs.write_table(NEW, tmp_path / "link.txt")
    assert (tmp_path / "link.txt").is_symlink()
    assert stat.S_IMODE((tmp_path / "real.txt").stat().st_mode) == 0o640
    assert cs.read_table(tmp_path / "real.txt").equals(NEW)


def test_odd_targets(tmp_path):
    os.mkfifo(tmp_path / "pipe.orc")
    with pytest.raises(cs.UnsupportedError, match="not a regular file"):
        cs.write_table(OLD, tmp_path / "pipe.orc")
    with pytest.raises(FileNotFoundError, match=r"absent/t\.orc"):
        cs.write_table(OLD, tmp_path / "absent" / "t.orc")
    longest = tmp_path / ("n" * 251 + ".txt")
    cs.write_table(OLD, longest)
    assert cs.read_table(longest).equals(OLD)


@pytest.mark.parametrize("name", ["t.txt", "t.orc"])
def test_a_reader_never_sees_a_file_without_its_schema(name, tmp_path, monkeypatch):
    """The file is replaced just before each of the reader's calls in turn."""
    for number in itertools.count(1):
        cs.write_table(OLD, tmp_path / name)
        with monkeypatch.context() as patch:
            replace = lambda: cs.write_table(NEW, tmp_path / name)  # noqa: E731
            calls = at_nth_call(patch, ["stat", "fstat", "read_local"], number, replace)
            table = cs.read_table(tmp_path / name, threads=1)
        assert table.equals(OLD) or table.equals(NEW)
        if len(calls) < number:
            break
    assert number > 2


def test_appending_keeps_each_files_own_spelling(tmp_path):
    cs.write_table(OLD, tmp_path / "a.txt", properties={"field.delim": ","})
    cs.write_table(OLD, tmp_path / "b.txt", properties={"field.delim": "|"})
    cs.write_table(NEW, tmp_path, mode="append")
    assert cs.read_table(tmp_path)["k"].to_pylist() == [*"aabaab", "b", "c"]
    (tmp_path / "csv").mkdir()
    (tmp_path / "csv" / "a.csv").write_text("id;k\n1;a\n")
    with pytest.raises(cs.SchemaError, match="convert the folder"):
        cs.write_table(OLD, tmp_path / "csv", mode="append")

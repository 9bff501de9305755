"""Stores as they are. HDFS and Azure are imitated on the local disk."""

import errno
import itertools
import os

import fsspec
import pyarrow as pa
import pytest
from fsspec.implementations.dirfs import DirFileSystem
from pyarrow import fs

import colstore as cs
from colstore.io import locate

OLD = pa.table({"id": [1], "k": ["a"]})
NEW = pa.table({"id": [2], "k": ["a"]})


class Hdfs(fs.FSSpecHandler):
    """Deleting what is missing is an I/O error, and a move first deletes the file in its way."""

    failing_moves = ()

    def fail_moves(self, numbers):
        self.failing_moves, self.moves = numbers, itertools.count(1)

    def get_type_name(self):
        return "hdfs"

    def delete_file(self, path):
        if not os.path.exists(path):
            raise OSError(errno.EIO, "HDFS delete failed")
        os.unlink(path)

    def move(self, source, target):
        fails = self.failing_moves and next(self.moves) in self.failing_moves
        if os.path.isfile(source) and os.path.isfile(target):
            os.unlink(target)
        if fails or not os.path.exists(source):
            raise OSError(errno.EIO, "HDFS rename failed")
        os.rename(source, target)


class AzureBlob(fs.FSSpecHandler):
    def get_type_name(self):
        return "abfs"

    def move(self, source, target):
        raise pa.ArrowNotImplementedError("no move without a hierarchical namespace")


def store(kind):
    return fs.PyFileSystem(kind(fsspec.filesystem("file")))


@pytest.mark.parametrize("kind", [Hdfs, AzureBlob])
@pytest.mark.parametrize("name", ["t.orc", "t.txt", "t/"])
def test_writing_twice(kind, name, tmp_path):
    for rows in OLD, NEW:
        cs.write_table(rows, f"{tmp_path}/{name}", mode="overwrite", filesystem=store(kind))
    assert cs.read_table(tmp_path / name).equals(NEW)
    assert not [*tmp_path.rglob("*.tmp"), *tmp_path.rglob("*.old"), *tmp_path.rglob("*staging*")]


@pytest.mark.parametrize("failing", [{1}, {2}, {2, 3}])
def test_hdfs_keeps_the_old_file_if_the_new_cannot_take_its_place(failing, tmp_path):
    hdfs, path = store(Hdfs), tmp_path / "t.orc"
    cs.write_table(OLD, path)
    hdfs.handler.fail_moves(failing)
    with pytest.raises(OSError, match=r"kept as _t\.orc\.old" if 3 in failing else "rename"):
        cs.write_table(NEW, path, filesystem=hdfs)
    if 3 in failing:
        cs.Writer(path, OLD.schema, filesystem=hdfs).abort()
    assert cs.read_table(path).equals(OLD)
    assert os.listdir(tmp_path) == ["t.orc"]


@pytest.mark.parametrize("failing", [1, 2, 3])
def test_hdfs_repeats_a_commits_steps(failing, tmp_path):
    hdfs = store(Hdfs)
    options = {"format": "textfile", "bucket_by": "id", "buckets": 1, "filesystem": hdfs}
    cs.write_table(OLD, tmp_path, **options)
    hdfs.handler.fail_moves({failing})
    with pytest.raises(OSError) as caught:
        cs.write_table(NEW, tmp_path, mode="overwrite", **options)
    cs.write_table(OLD, tmp_path, mode="append", **options)
    first = 2 if "published all the same" in str(caught.value) else 1
    assert sorted(cs.read_table(tmp_path)["id"].to_pylist()) == [1, first]


@pytest.mark.parametrize("name", ["t[1]", "t*", "t?"])
@pytest.mark.parametrize("suffix", [".orc", "/"])
def test_fsspec_takes_no_name_for_a_pattern(name, suffix, tmp_path):
    memory = fsspec.filesystem("memory")
    cs.write_table(OLD, f"{tmp_path}/t1{suffix}", filesystem=memory)
    options = {"mode": "overwrite", "partition_by": "k"} if suffix == "/" else {}
    for rows in OLD, NEW:
        cs.write_table(rows, f"{tmp_path}/{name}{suffix}", filesystem=memory, **options)
    assert cs.read_table(f"{tmp_path}/{name}{suffix}", filesystem=memory).equals(NEW)
    assert cs.read_table(f"{tmp_path}/t1{suffix}", filesystem=memory).equals(OLD)
    assert not [path for path in memory.find(str(tmp_path), withdirs=True) if "staging" in path]


def test_a_wrapped_disk_is_the_disk(tmp_path):
    disk = fsspec.filesystem("file")
    for wrapped in (
        fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem()),
        fs.SubTreeFileSystem(str(tmp_path), fs.PyFileSystem(fs.FSSpecHandler(disk))),
        DirFileSystem(str(tmp_path), disk),
    ):
        found = locate("a/t", wrapped)
        assert (found.is_local, found.path, str(found)) == (True, f"{tmp_path}/a/t", "a/t")
        with pytest.raises(cs.UnsupportedError, match="outside"):
            locate("a/../../t", wrapped)


def test_a_warehouse_in_a_subtree(tmp_path):
    subtree = fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())
    script = "create external table e (n int) location 'data'; insert into e values (1)"
    cs.connect("warehouse", filesystem=subtree).sql(script)
    assert cs.read_table(tmp_path / "data").num_rows == 1
    assert cs.connect("warehouse", filesystem=subtree).sql("select * from e").to_table().num_rows

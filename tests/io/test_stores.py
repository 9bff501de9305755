"""Object storage, against an S3 server that the tests start on 127.0.0.1."""

import itertools
import logging
import os
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import quote

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.orc
import pytest
from pyarrow import fs

import colstore as cs
from colstore.io import files, locate, locks, sink
from colstore.sql.ddl import create_table_statement, parse_create_table

SECRET = "dummy/Secret+Key"
TABLE = pa.table({"id": [1, 2, 3], "k": ["a", "a", "b"]})
BUCKETS = itertools.count()


class Server:
    def __init__(self, port):
        self.requests = []
        self.endpoint = f"http://127.0.0.1:{port}"
        self.query = f"?scheme=http&region=us-east-1&endpoint_override=127.0.0.1%3A{port}"
        self.filesystem = fs.S3FileSystem(
            access_key="dummy",
            secret_key=SECRET,
            region="us-east-1",
            endpoint_override=f"127.0.0.1:{port}",
            scheme="http",
            allow_bucket_creation=True,
        )

    def uri(self, path):
        return f"s3://dummy:{quote(SECRET, safe='')}@{path}{self.query}"

    def keys(self, folder):
        listed = self.filesystem.get_file_info(fs.FileSelector(folder, recursive=True))
        return sorted(info.path.removeprefix(f"{folder}/") for info in listed if info.is_file)


@pytest.fixture(scope="module")
def s3():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        from moto.server import ThreadedMotoServer

        moto = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
        moto.start()
        server = Server(moto.get_host_and_port()[1])

        def note(record):
            server.requests.append(record.getMessage())
            return False

        logging.getLogger("werkzeug").addFilter(note)
        yield server
        logging.getLogger("werkzeug").removeFilter(note)
        moto.stop()


@pytest.fixture
def bucket(s3):
    name = f"bucket{next(BUCKETS)}"
    s3.filesystem.create_dir(name)
    return name


@pytest.mark.parametrize("name", ["t.orc", "t.parquet", "t.txt.gz"])
def test_files_by_uri_and_by_filesystem(name, s3, bucket):
    cs.write_table(TABLE, s3.uri(f"{bucket}/in/{name}"), verify=True)
    assert cs.read_table(f"{bucket}/in/{name}", filesystem=s3.filesystem).equals(TABLE)
    assert cs.read_table(s3.uri(f"{bucket}/in/t.*")).equals(TABLE)
    assert [key for key in s3.keys(bucket) if not key.endswith(".json")] == [f"in/{name}"]


def test_tables(s3, bucket):
    uri = s3.uri(f"{bucket}/t")
    cs.write_table(TABLE, uri, partition_by="k")
    cs.write_table(TABLE[:1], uri, mode="overwrite_partitions")
    cs.write_table(TABLE[2:], uri, mode="append")
    assert cs.read_table(uri)["id"].to_pylist() == [1, 3, 3]
    assert [key.partition("/")[0][:19] for key in s3.keys(f"{bucket}/t")] == [
        "_colstore.json",
        "_colstore.version.3",
        "k=a",
        "k=b",
        "k=b",
    ]


def test_writers_at_once_take_turns(s3, bucket):
    def append(number):
        options = {"bucket_by": "id", "buckets": 1, "mode": "append", "filesystem": s3.filesystem}
        cs.write_table(pa.table({"id": [number]}), f"{bucket}/t", **options)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(append, range(3)))
    assert sorted(cs.read_table(s3.uri(f"{bucket}/t"))["id"].to_pylist()) == [0, 1, 2]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("store", ["memory", pytest.param("s3", marks=pytest.mark.slow)])
def test_a_writer_that_dies_at_every_step(store, request, monkeypatch):
    """A move is a copy and a delete, and a dead writer makes no request at all."""
    if store == "s3":
        filesystem, base = (
            request.getfixturevalue("s3").filesystem,
            request.getfixturevalue("bucket"),
        )
    else:
        filesystem, base = fs._MockFileSystem(), "base"
    options = {"bucket_by": "id", "buckets": 2, "mode": "overwrite", "filesystem": filesystem}
    outcomes = set()

    def step(action):
        def run(*arguments):
            if next(steps) >= number:
                raise Killed
            action(*arguments)

        return run

    def move(source, target, **_):
        step(filesystem.copy_file)(source.path, target.path)
        step(filesystem.delete_file)(source.path)

    for number in itertools.count():
        path, steps = f"{base}/{number}", itertools.count()
        cs.write_table(TABLE, path, **options)
        with monkeypatch.context() as patch:
            patch.setattr(files, "move", move)
            for name in ("remove_file", "remove_tree"):
                patch.setattr(files, name, step(getattr(files, name)))
            try:
                cs.write_table(pa.table({"id": [8, 9]}), path, threads=1, **options)
                break
            except Killed:
                pass
        ids = tuple(sorted(cs.read_table(path, filesystem=filesystem)["id"].to_pylist()))
        outcomes.add(ids)
        with monkeypatch.context() as patch:
            patch.setattr(locks, "LEASE_SECONDS", -60)
            patch.setattr(locks, "STAGING_LEASE_SECONDS", -60)
            cs.write_table(pa.table({"id": [5]}), path, **{**options, "mode": "append"})
        assert sorted(cs.read_table(path, filesystem=filesystem)["id"].to_pylist()) == sorted(
            [*ids, 5]
        )
        names = [info.base_name for info in filesystem.get_file_info(fs.FileSelector(path))]
        hidden = sorted(name[:17] for name in names if name[0] in "._")
        assert hidden == ["_colstore.json", "_colstore.version"]
    assert outcomes == {(1, 2, 3), (8, 9)}


@pytest.mark.parametrize(
    "writer",
    [
        cs.write_table,
        partial(cs.write_table, properties={"orc.stripe.size": 1 << 20}),
        pytest.param(
            partial(cs.write_table, properties={"orc.stripe.size": 20 << 20}),
            marks=pytest.mark.slow,
        ),
        pytest.param(pyarrow.orc.write_table, marks=pytest.mark.slow),
    ],
)
def test_a_lookup_and_a_column_of_50_megabytes_take_ten_requests(writer, s3, bucket, tmp_path):
    rows, generator = 1_600_000, np.random.default_rng(0)
    columns = {name: generator.integers(0, 2**62, rows) for name in "abcd"}
    table = pa.table({"key": np.arange(rows), **columns})
    writer(table, tmp_path / "t.orc")
    assert (tmp_path / "t.orc").stat().st_size > 49_000_000
    fs.copy_files(str(tmp_path / "t.orc"), f"{bucket}/t.orc", destination_filesystem=s3.filesystem)
    reads = [
        ({"filters": "key = 800000"}, table[800_000:800_001]),
        ({"columns": ["b"]}, table.select(["b"])),
    ]
    for options, expected in reads:
        s3.requests.clear()
        assert cs.read_table(s3.uri(f"{bucket}/t.orc"), **options).equals(expected)
        assert 0 < len(s3.requests) <= 10, s3.requests


def test_a_later_write_clears_what_a_killed_one_left(s3, bucket, monkeypatch):
    def die(*_):
        raise Killed

    uri = s3.uri(f"{bucket}/t.orc")
    with monkeypatch.context() as patch:
        for name in ("move", "remove_file"):
            patch.setattr(files, name, die)
        with pytest.raises(Killed):
            cs.write_table(TABLE, uri)
    cs.write_table(TABLE, uri)
    assert len(s3.keys(bucket)) == 4  # Its writer may yet be alive.
    monkeypatch.setattr(locks, "STAGING_LEASE_SECONDS", -60)
    cs.write_table(TABLE, uri)
    assert s3.keys(bucket) == ["t.orc"]


def test_a_file_too_large_to_move_fails_early_and_leaves_nothing(s3, bucket, monkeypatch):
    monkeypatch.setattr(sink, "LARGEST_S3_FILE", 100)
    with pytest.raises(cs.LimitError, match="target_size"):
        cs.write_table(TABLE, s3.uri(f"{bucket}/t.orc"))
    subtree = fs.SubTreeFileSystem(bucket, s3.filesystem)
    with pytest.raises(cs.LimitError, match="target_size"):
        cs.write_table(TABLE, "t.orc", filesystem=subtree)
    assert s3.keys(bucket) == []


def test_s3fs_shows_no_stale_listing_and_gives_files_times(s3, bucket):
    s3fs = pytest.importorskip("s3fs")
    options = {"key": "dummy", "secret": SECRET, "client_kwargs": {"region_name": "us-east-1"}}
    cached = s3fs.S3FileSystem(endpoint_url=s3.endpoint, **options)
    path = f"{bucket}/t[1]"
    cs.write_table(TABLE, path, mode="append", filesystem=cached)
    cached.ls(path)
    cs.write_table(TABLE[:1], path, mode="overwrite", filesystem=s3.filesystem)
    assert cs.read_table(path, filesystem=cached).equals(TABLE[:1])
    assert all(e.modified for e in files.list_folder(locate(path, cached)) if not e.is_folder)


def test_a_partition_that_the_store_forbids_stops_only_writes_to_it(s3, bucket, monkeypatch):
    uri, remove = s3.uri(f"{bucket}/t"), files.remove_file

    def forbid(location):
        if "/k=a/" in location.path:
            raise OSError("access denied")
        remove(location)

    cs.write_table(TABLE, uri, partition_by="k")
    monkeypatch.setattr(files, "remove_file", forbid)
    with pytest.raises(OSError, match="nothing was committed"):
        cs.write_table(TABLE[:1], uri, mode="overwrite_partitions")
    cs.write_table(TABLE[2:], uri, mode="append")
    assert cs.read_table(uri)["id"].to_pylist() == [1, 2, 3, 3]


def test_a_file_replaced_during_a_scan_is_an_error(s3, bucket):
    def put(seed):
        table = pa.table({"n": np.random.default_rng(seed).random(400_000)})
        with s3.filesystem.open_output_stream(f"{bucket}/t.orc") as file:
            pyarrow.orc.write_table(table, file, stripe_size=1 << 20)

    put(0)
    batches = iter(cs.scan(s3.uri(f"{bucket}/t.orc"), threads=1))
    next(batches)
    put(1)
    with pytest.raises(cs.ColstoreError, match="changed or removed during the scan"):
        list(batches)


def test_secrets_reach_no_error_and_no_report(s3, bucket):
    cs.write_table(TABLE, s3.uri(f"{bucket}/t"), partition_by="k")
    with s3.filesystem.open_output_stream(f"{bucket}/bad.orc") as file:
        file.write(b"ORC\0\0")
    table, bad = s3.uri(f"{bucket}/t"), s3.uri(f"{bucket}/bad.orc")
    failures = [
        lambda: cs.read_table(s3.uri(f"{bucket}/absent.orc")),
        lambda: cs.read_table(bad),
        lambda: cs.read_table(table, columns=["nope"]),
        lambda: cs.read_table(table, schema="id nope"),
        lambda: cs.read_table(table + "&nope=1"),
        lambda: cs.read_table(table.replace("s3://", "nope://")),
        lambda: cs.write_table(TABLE, table),
        lambda: cs.write_table(TABLE, s3.uri("absent/t.orc")),
    ]
    texts = [repr(cs.scan(table)), str(cs.inspect(table).as_dict()), str(cs.verify(bad).as_dict())]
    external = parse_create_table(f"CREATE EXTERNAL TABLE t (id int) LOCATION '{table}'")
    texts += [str(external.as_dict()), create_table_statement("t", external)]
    failures.append(lambda: external.check_is_in(locate("t")))
    texts.append(str(cs.convert(table, s3.uri(f"{bucket}/t.orc"))))
    for failure in failures:
        with pytest.raises((cs.ColstoreError, OSError)) as caught:
            failure()
        assert "\n" not in str(caught.value)
        texts.append("".join(traceback.format_exception(caught.value)))
    for text in texts:
        assert "://" in text
        assert "Secret" not in text


@pytest.mark.parametrize("protocol", ["memory", "file"])
def test_fsspec(protocol, tmp_path):
    filesystem = fsspec.filesystem(protocol)
    for _ in range(2):
        cs.write_table(
            TABLE, f"{tmp_path}/t", partition_by="k", mode="overwrite", filesystem=filesystem
        )
        cs.convert(f"{tmp_path}/t", f"{tmp_path}/t.txt", filesystem=filesystem)
    assert cs.read_table(f"{tmp_path}/t.txt", filesystem=filesystem).equals(TABLE)
    assert filesystem.exists(f"{tmp_path}/t/k=a")
    assert (tmp_path / "t").exists() == (protocol == "file")

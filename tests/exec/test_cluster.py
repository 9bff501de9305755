import os
import sys
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pytest
from distributed import Client, LocalCluster

import colstore as cs
from colstore.codecs import registry
from tests.exec.support import COMMON, SKEW, Reversing, dimension, facts, rows_of, session_with
from tests.io.test_stores import bucket, s3  # noqa: F401
from tests.sql.harness import SCRIPTS, STRATEGIES, run_script

JOIN = "SELECT id, name, v FROM f JOIN d ON f.k = d.k"


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # Its health route; not 8787.
            env={"AWS_EC2_METADATA_DISABLED": "true", "NO_PROXY": "*", "no_proxy": "*"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def tables(tmp_path):
    stripes = {"orc.stripe.row.count": 2000}
    cs.write_table(facts(12_000, 300, hot_share=0.5), tmp_path / "f.orc", properties=stripes)
    return {"f": tmp_path / "f.orc", "d": dimension(300)}


@pytest.fixture
def remote(client, tables, tmp_path):
    client.wait_for_workers(2)
    yield session_with(tables, tmp_path / "warehouse", client)
    assert list(tmp_path.rglob("_scratch*")) == []


@pytest.mark.parametrize(
    "query",
    [
        f"SET mapreduce.job.reduces=3; {COMMON} {JOIN}",
        f"SET mapreduce.job.reduces=3; {SKEW} SET hive.skewjoin.key=100; {JOIN}",
        "SET mapreduce.job.reduces=2; SELECT k, count(DISTINCT v), avg(id) FROM f GROUP BY k",
    ],
)
def test_the_same_rows_and_counters_as_on_threads(remote, tables, query):
    progress = []
    remote.progress = lambda *step: progress.append(step)
    theirs, ours = remote.sql(query), session_with(tables).sql(query)
    assert rows_of(theirs) == rows_of(ours)
    assert [s.reducer_rows for s in theirs.stages] == [s.reducer_rows for s in ours.stages]
    assert theirs.counters["map_output_records"] == ours.counters["map_output_records"]
    assert progress[-1][1] == progress[-1][2]


def test_the_plan_is_never_in_the_shared_folder(remote, tables, tmp_path):
    """It names the tables' files, as it would their keys."""
    seen = []

    def look(*_):
        for path in (tmp_path / "warehouse").rglob("*"):
            with suppress(OSError):
                seen.append(path.read_bytes())

    remote.progress = look
    remote.sql(f"{COMMON} {JOIN}")
    assert any(seen)
    assert not any(bytes(tables["f"]) in data for data in seen)


def test_a_map_joins_table_is_built_once_per_worker(remote):
    counters = remote.sql(JOIN).counters
    assert counters["map_tasks"] == 6
    assert counters["hash_tables_built"] in (1, 2)


@pytest.mark.slow
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_the_sql_scripts(client, tmp_path, script, strategy):
    run_script(cs.connect(tmp_path, client=client), script, STRATEGIES[strategy])


class Fatal(Reversing):
    """Ends its worker, once, in the middle of writing or of reading the shuffle."""

    def __init__(self, phase, fuse):
        self.phase, self.fuse, self.driver, self.calls = phase, fuse, os.getpid(), 0

    def _count(self, phase):
        self.calls += phase == self.phase
        if self.calls >= 6 and os.getpid() != self.driver:
            try:
                os.unlink(self.fuse)
            except FileNotFoundError:
                return
            os._exit(1)

    def compress(self, data, level):
        self._count("map")
        return super().compress(data, level)

    def decompress_into(self, data, out):
        self._count("reduce")
        return super().decompress_into(data, out)


@pytest.mark.parametrize(
    ("phase", "inserts"),
    [
        ("map", False),
        ("reduce", True),
        pytest.param("map", True, marks=pytest.mark.slow),
        pytest.param("reduce", False, marks=pytest.mark.slow),
    ],
)
def test_a_killed_worker_loses_and_repeats_no_row(
    remote, tables, tmp_path, monkeypatch, phase, inserts
):
    expected, fuse = rows_of(session_with(tables).sql(JOIN)), tmp_path / "fuse"
    remote.sql("CREATE TABLE t STORED AS ORC AS SELECT id, 'old' AS name, v FROM f LIMIT 5")
    fuse.touch()
    monkeypatch.setitem(registry._registered, "reversing", Fatal(phase, fuse))
    result = remote.sql(
        f"""{COMMON} SET mapreduce.job.reduces=4; SET mapreduce.map.output.compress=true;
        SET mapreduce.map.output.compress.codec=reversing;
        {"INSERT OVERWRITE TABLE t" * inserts} {JOIN}"""
    )
    assert not fuse.exists()
    assert rows_of(remote.sql("SELECT * FROM t") if inserts else result) == expected


@pytest.mark.parametrize("rows", [10, 20_000, 600_000])
def test_plans_of_any_size_reach_the_workers(remote, rows):
    remote.register("numbers", pa.table({"n": range(rows)}))
    answer = remote.sql("SELECT sum(n) AS total FROM numbers").to_table()
    assert answer["total"].to_pylist() == [sum(range(rows))]


def test_rows_with_no_columns_reach_the_workers(remote):
    assert rows_of(remote.sql("SELECT 2 UNION ALL SELECT count(*) FROM d")) == [(2,), (300,)]


def test_a_failure_keeps_its_error_and_the_old_rows(remote):
    remote.sql("CREATE TABLE t STORED AS ORC AS SELECT k FROM d")
    with pytest.raises(cs.QueryError, match="overflow"):
        remote.sql("INSERT OVERWRITE TABLE t SELECT id * 1000000000000000 FROM f")
    assert rows_of(remote.sql("SELECT count(*) FROM t")) == [(300,)]


def test_a_worker_with_another_version_is_named(client, remote):
    def set_version(version):
        sys.modules["colstore.version"].VERSION = version

    address = next(iter(client.nthreads()))
    remote.sql("SELECT 1")
    client.run(set_version, "0.0.0", workers=[address])
    try:
        with pytest.raises(cs.ColstoreError, match=rf"worker {address} has colstore 0\.0\.0"):
            remote.sql(JOIN)
    finally:
        client.run(set_version, cs.__version__, workers=[address])


@pytest.mark.skipif(
    not Path("/proc/self/cwd").exists(), reason="needs a path that each process sees differently"
)
def test_a_worker_that_cannot_see_the_storage_says_so(remote, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(cs.ColstoreError, match=r"worker .* cannot see .* all workers share"):
        remote.sql(f"SET hive.exec.scratchdir=/proc/self/cwd/private; {JOIN}")


def test_an_open_file_cannot_go_to_workers(remote, tables):
    with tables["f"].open("rb") as file:
        remote.register("f", file)
        with pytest.raises(cs.UnsupportedError, match="must be paths"):
            remote.sql(JOIN)


def test_without_dask_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(cs.UnsupportedError, match=r"\[dask\]"):
        cs.connect(client=object()).sql("SELECT 1")


@pytest.mark.parametrize(
    ("name", "options"),
    [("t.parquet", {}), ("t", {"partition_by": "v", "bucket_by": "k", "buckets": 2})],
)
def test_convert(client, tables, tmp_path, name, options):
    done = cs.convert(tables["f"], tmp_path / name, filters="v < 3", client=client, **options)
    expected = cs.read_table(tables["f"], filters="v < 3")
    assert cs.read_table(tmp_path / name).sort_by("id") == expected
    assert done.rows == expected.num_rows
    assert list(tmp_path.rglob("_scratch*")) == []


def test_convert_takes_fields_of_structs(client, tmp_path):
    cs.write_table(pa.table({"s": [{"a": 1, "b": 2}, {"a": 3, "b": 4}]}), tmp_path / "t.orc")
    cs.convert(
        tmp_path / "t.orc", tmp_path / "u.orc", columns=["s.a"], filters="s.b > 2", client=client
    )
    assert cs.read_table(tmp_path / "u.orc").to_pylist() == [{"s": {"a": 3}}]


@pytest.mark.slow
def test_the_shuffle_goes_through_an_object_store(client, tables, s3, bucket):  # noqa: F811
    session = session_with(tables, s3.uri(f"{bucket}/warehouse"), client)
    session.sql(f"{COMMON} SET mapreduce.job.reduces=2; CREATE TABLE t STORED AS ORC AS {JOIN}")
    assert rows_of(session.sql("SELECT * FROM t")) == rows_of(session_with(tables).sql(JOIN))
    assert any("Stage-1-map-000005" in request for request in s3.requests)
    assert [key for key in s3.keys(bucket) if "_scratch" in key] == []

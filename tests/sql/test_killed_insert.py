"""INSERT OVERWRITE, killed at moments spread over its whole run."""

import random
import subprocess
import sys

import pyarrow as pa
import pytest

from tests.sql.harness import rows_of

ROWS, PARTITIONS = 2000, 6

# Forking spares each victim the imports. It has one thread, so that forking it is safe.
WRITERS = """
import os, sys, time
from colstore.sql.session import connect

session = connect(sys.argv[1])
session.sql("set colstore.threads=1")

def overwrite(version):
    session.sql(f"insert overwrite table t partition (p) select n, {version}, p from t")

overwrite(0)
for line in sys.stdin:
    version, delay = line.split()
    start = time.perf_counter()
    if not (child := os.fork()):
        overwrite(version)
        os._exit(0)
    if float(delay):
        time.sleep(float(delay))
        os.kill(child, 9)
    status = os.waitpid(child, 0)[1]
    print(time.perf_counter() - start, status, flush=True)
"""


@pytest.mark.parametrize("kills", [8, pytest.param(200, marks=pytest.mark.slow)])
def test_leaves_the_old_rows_or_the_new(session, warehouse, kills):
    session.register("source", pa.table({"n": range(ROWS)}))
    session.sql(f"""
        create table t (n bigint, version int) partitioned by (p int) stored as orc;
        insert into t select n, 0, n % {PARTITIONS} from source""")
    command = [sys.executable, "-c", WRITERS, warehouse]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as writers:

        def overwrite(version, delay):
            print(version, delay, file=writers.stdin, flush=True)
            seconds, status = writers.stdout.readline().split()
            assert status in ("0", "9")
            query = "select version, count(*), count(distinct n) from t group by version"
            ((found, *counts),) = rows_of(session.sql(query).to_table())
            assert counts == [ROWS, ROWS]
            return found, float(seconds), status == "9"

        current, whole_run, _ = overwrite(1, 0)
        moments, version, killed = random.Random(6), 1, 0
        while killed < kills:
            version += 1
            found, _, was_killed = overwrite(version, moments.uniform(0.01, 1.1) * whole_run)
            assert found == version or (was_killed and found == current)
            current, killed = found, killed + was_killed
        assert overwrite(-1, 0)[0] == -1
    assert [path.name for path in (warehouse / "t").glob("_*")] == ["_colstore.json"]

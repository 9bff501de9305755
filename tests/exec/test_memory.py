import signal
import subprocess
import sys
import time

import numpy as np
import pyarrow as pa
import pytest

import colstore as cs
from colstore.arrow.gather import decode_column
from colstore.exec import accumulators, batches
from colstore.exec.task import Resources, Task
from colstore.plan.settings import Settings
from colstore.threads import Workers
from tests.exec.support import COMMON, facts, rows_of, session_with

LIMIT = 1 << 19
QUERIES = {
    "groups": "SELECT id, sum(v), min(k) FROM t GROUP BY id",
    "one huge DISTINCT": "SELECT k, count(DISTINCT id), sum(DISTINCT v), sum(v) FROM t GROUP BY k",
    "join": "SELECT a.id, b.v FROM t a FULL JOIN t b ON a.id = b.id + 5",
    "one huge join key": """SELECT a.id, b.id FROM t a
        JOIN (SELECT k, id FROM t WHERE k > 0 OR id < 3) b ON a.k = b.k AND a.id - b.id < 9""",
    "sort": "SELECT v, id, k FROM t ORDER BY v DESC, id",
}


def in_order(result):
    table = result.to_table()
    return table.take(np.lexsort([column.fill_null(-1).to_numpy() for column in table]))


@pytest.mark.parametrize("name", QUERIES)
def test_ten_times_the_limit_spills_and_finishes(name, tmp_path):
    table = facts(230_000, 40_000, hot_share=0.8)
    assert table.nbytes > 10 * LIMIT
    session = session_with({"t": table})
    free = session.sql(f"SET hive.exec.scratchdir={tmp_path}; {QUERIES[name]}")
    bound = session.sql(
        f"SET colstore.memory.limit={LIMIT}; SET colstore.threads=1; {QUERIES[name]}"
    )
    assert free.counters["spilled_bytes"] == 0 < bound.counters["spilled_bytes"]
    assert (
        bound.to_table() == free.to_table() if name == "sort" else in_order(bound) == in_order(free)
    )
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("kind", ["FULL", "LEFT SEMI"])
def test_a_key_too_large_on_both_sides_is_hashed_in_pieces(kind):
    wide = pa.array([f"{n:0700}" for n in range(700)])
    session = session_with({"t": pa.table({"k": [1] * 700, "n": range(700), "wide": wide})})
    query = (
        f"SELECT a.n FROM t a {kind} JOIN t b ON a.k = b.k AND a.n - b.n = 5 AND a.wide > b.wide"
    )
    free = session.sql(COMMON + query)
    bound = session.sql(f"SET colstore.memory.limit=128KB; {query}")
    assert bound.counters["join_repasses"] > 1
    assert in_order(bound) == in_order(free)


@pytest.mark.parametrize(("count", "spills"), [(5, False), (3000, True)])
def test_top_n_of_wide_rows_spills_only_if_those_do_not_fit(count, spills):
    texts = [f"{n:0500}" for n in np.random.default_rng(0).permutation(4000)]
    result = session_with({"t": pa.table({"s": texts})}).sql(
        f"SET colstore.memory.limit=1MB; SELECT s FROM t ORDER BY s LIMIT {count}"
    )
    assert result.to_table()["s"].to_pylist() == sorted(texts)[:count]
    assert any(not stage.counters["spilled_bytes"] < 2e6 for stage in result.stages) == spills


@pytest.mark.parametrize(("others", "nested"), [(100, False), (2000, False), (100, True)])
def test_a_wide_row_that_a_join_repeats_stays_in_small_batches(others, nested, monkeypatch):
    values, sizes = ["x" * 20_000] + ["x"] * others, []
    wide = pa.table({"k": range(others + 1), "s": [[v] for v in values] if nested else values})
    session = session_with({"f": pa.table({"k": np.zeros(3000, np.int64)}), "d": wide})
    decode = decode_column

    def measured(column, keep=-1):
        sizes.append((column := decode(column, keep)).nbytes)
        return column

    for user in accumulators, batches:
        monkeypatch.setattr(user, "decode_column", measured)
    result = session.sql("""SET colstore.memory.limit=8MB; SET hive.map.aggr=false;
        SELECT /*+ MAPJOIN(d) */ max(s) FROM f JOIN d ON f.k = d.k""")
    assert rows_of(result) == [(wide["s"][0].as_py(),)]
    assert 20_000 <= max(sizes) < 2 << 20


def test_hash_tables_take_their_memory_from_the_tasks():
    resources, table = Resources(Settings(), 100 << 20, 1, None), np.empty(0)
    resources.hold(table, 90 << 20)
    assert Task("t", 0, resources, Workers(1)).budget < 10 << 20


def test_scratch_files_go_after_a_failure(tmp_path):
    session = session_with({"t": facts(50_000, 9)})
    session.sql(f"SET hive.exec.scratchdir={tmp_path}; SET colstore.memory.limit=256KB")
    seen = []
    session.progress = lambda *_: seen.extend(tmp_path.glob("*/*"))
    with pytest.raises(cs.QueryError, match="overflow"):
        session.sql("SELECT id, sum(v) * 9223372036854775807 FROM t GROUP BY id")
    assert seen and list(tmp_path.iterdir()) == []


def run_python(code, *arguments):
    command = [
        sys.executable,
        "-c",
        "import sys, numpy as np, pyarrow as pa, colstore as cs\n" + code,
    ]
    return subprocess.Popen([*command, *map(str, arguments)], stdout=subprocess.PIPE, text=True)


def test_ctrl_c_stops_an_endless_join_and_removes_its_files(tmp_path):
    code = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
session = cs.connect()
session.register("t", pa.table({"k": np.arange(2_000_000) % 4, "n": np.arange(2_000_000)}))
session.progress = lambda label, done, total: done == total and print(flush=True)
try:
    session.sql(f'''SET hive.exec.scratchdir={sys.argv[1]}; SET colstore.memory.limit=8MB;
        SET mapreduce.job.reduces=4; SET hive.auto.convert.join=false;
        SELECT sum(a.n - b.n) FROM t a JOIN t b ON a.k = b.k''')
except KeyboardInterrupt:
    print("interrupted")
"""
    with run_python(code, tmp_path) as process:
        try:
            process.stdout.readline()
            time.sleep(0.2)
            assert list(tmp_path.glob("*/*"))
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30)[0].strip() == "interrupted"
        finally:
            process.kill()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", QUERIES)
def test_the_limit_bounds_what_is_allocated(name, tmp_path):
    limit, table = 32 << 20, facts(15_000_000, 3_000_000, hot_share=0.8)
    cs.write_table(table, tmp_path / "t.orc", properties={"orc.stripe.row.count": 100_000})
    code = """
session = cs.connect()
session.register("t", sys.argv[1])
session.sql(f"SET colstore.memory.limit={sys.argv[2]}; SET colstore.threads=2")
session.sql(f"CREATE TABLE u STORED AS TEXTFILE AS {sys.argv[3]}")
print(pa.default_memory_pool().max_memory())
"""
    query = QUERIES[name].replace("a.id, b.id", "a.id, b.id AS other")
    with run_python(code, tmp_path / "t.orc", limit, query) as process:
        assert int(process.communicate()[0]) < 1.5 * limit

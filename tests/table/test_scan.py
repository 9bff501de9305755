import datetime
import decimal
import gc
import math
import multiprocessing
import os
import pickle
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import colstore as cs
from colstore import limits
from colstore.expr.evaluate import matches
from colstore.io import ScanStats
from colstore.sql.bind.conditions import bind_filter
from colstore.table.read.dataset import open_dataset
from colstore.threads import Workers
from tests import strategies
from tests.reference import HIVE

ROWS = 6000
LONG = "x" * 1100
EPOCH = datetime.datetime(1970, 1, 1)
POOLS = {
    "i": [None, *range(-20, 20)],
    "f": [None, -math.inf, -1.5, -0.0, 0.0, 0.5, 3.0, 1e300, math.inf, math.nan],
    "s": [None, "", "a", "ab", "b", LONG, LONG + "a", LONG + "b", "é", "\U0010ffff"],
    "d": [None, *(decimal.Decimal(n) / 4 for n in range(-8, 8))],
    "t": [None, *(EPOCH + datetime.timedelta(microseconds=n * 400) for n in range(-6, 8))],
}
TYPES = {
    "i": pa.int32(),
    "f": pa.float64(),
    "s": pa.string(),
    "d": pa.decimal128(9, 2),
    "t": pa.timestamp("us"),
}
SMALL_ZONES = {
    "orc.row.index.stride": 1000,
    "orc.stripe.row.count": 3000,
    "parquet.page.row.count.limit": 250,
    "parquet.block.row.count.limit": 2000,
}
WRITERS = {
    "ours.orc": lambda t, p: cs.write_table(
        t, p, compat="latest", properties=SMALL_ZONES, bloom_filters=list(POOLS)
    ),
    "ours.parquet": lambda t, p: cs.write_table(
        t, p, properties=SMALL_ZONES, bloom_filters=list(POOLS)
    ),
    "arrow.orc": lambda t, p: pyarrow.orc.write_table(t, p, row_index_stride=500),
    "arrow.parquet": lambda t, p: pq.write_table(
        t, p, row_group_size=2000, write_page_index=True, max_rows_per_page=250
    ),
}


def clustered(seed):
    """Each stretch of rows draws on a few neighbouring values, so that zones differ."""
    generator = random.Random(seed)
    columns = {"row": range(ROWS)}
    for name, pool in POOLS.items():
        values = []
        while len(values) < ROWS:
            near = (pool * 2)[generator.randrange(len(pool)) :][: generator.randint(1, 3)]
            values += generator.choices(near, k=generator.choice([250, 700, 1500]))
        columns[name] = pa.array(values[:ROWS], TYPES[name])
    return pa.table(columns)


def literal(value):
    """Spelled so that HiveQL and DuckDB agree."""
    if value is None:
        return "NULL"
    if isinstance(value, float):
        return f"cast('{str(value).replace('inf', 'Infinity').replace('nan', 'NaN')}' as double)"
    if isinstance(value, datetime.datetime):
        return f"timestamp '{value}'"
    return f"'{value}'" if isinstance(value, str) else str(value)


def conditions(pools):
    def tests(name):
        value = st.sampled_from(pools[name]).map(literal)
        # A NULL limit makes BETWEEN NULL in Hive, and not always in DuckDB.
        limit = value.filter(lambda text: text != "NULL")
        operator = st.sampled_from(["=", "!=", "<", "<=", ">", ">=", "<=>"])
        members = st.lists(value, min_size=1, max_size=3).map(", ".join)
        return st.one_of(
            st.builds(f"{name} {{}} {{}}".format, operator, value),
            st.builds(f"{name} {{}} ({{}})".format, st.sampled_from(["in", "not in"]), members),
            st.builds(f"{name} between {{}} and {{}}".format, limit, limit),
            st.sampled_from([f"{name} is null", f"{name} is not null"]),
        )

    return st.recursive(
        st.sampled_from(list(pools)).flatmap(tests),
        lambda inner: (
            inner.map("not ({})".format)
            | st.builds("({}) {} ({})".format, inner, st.sampled_from(["and", "or"]), inner)
        ),
        max_leaves=3,
    )


def check_conditions(paths, pools, examples):
    """Pruned equals unpruned equals DuckDB; and a fair share of the scans do skip rows."""
    wholes = [cs.read_table(path) for path in paths]
    key = wholes[0].column_names[0]
    connection = duckdb.connect(config={"threads": 1})
    for number, whole in enumerate(wholes):
        connection.register("whole", whole)
        # Copied, since DuckDB hands filters on a pyarrow table to pyarrow, with its rule for NaN.
        connection.execute(f"create table t{number} as from whole")
    skipped = []

    @settings(max_examples=examples)
    @given(conditions(pools), st.sampled_from(range(len(paths))))
    def check(condition, number):
        whole, scan = wholes[number], cs.scan(paths[number], filters=condition, threads=1)
        pruned = scan.to_table()
        unpruned = whole.filter(matches(bind_filter(condition, whole.schema), whole))
        assert pruned.schema == unpruned.schema
        for name in whole.column_names:
            assert pruned[name].cast(pa.string()).equals(unpruned[name].cast(pa.string()))
        query = (
            f"select {key} from t{number} where {condition.replace('<=>', 'is not distinct from')}"
        )
        assert pruned[key].to_pylist() == [row[0] for row in connection.execute(query).fetchall()]
        stats = scan.stats
        if stats.rows_decoded < whole.num_rows and pruned.num_rows:
            assert stats.splits_skipped + stats.zones_skipped + stats.bloom_skipped
            skipped.append(condition)

    check()
    assert len(skipped) >= examples // 20


@pytest.mark.parametrize("examples", [40, pytest.param(1500, marks=pytest.mark.slow)])
@pytest.mark.parametrize("writer", WRITERS)
def test_pruning_never_changes_the_answer(writer, examples, tmp_path):
    paths = [tmp_path / f"{seed}.{writer}" for seed in range(3)]
    for seed, path in enumerate(paths):
        WRITERS[writer](clustered(seed), path)
    check_conditions(paths, POOLS, examples)


@pytest.mark.parametrize(
    "name", ["orc/many_bloom.orc", "orc/many_stripes.orc", "parquet/many_bloom.parquet"]
)
def test_pruning_hives_files(name):
    path = HIVE / name
    whole = cs.read_table(path)
    sample = whole.take(list(range(0, whole.num_rows, whole.num_rows // 7)))
    pools = {name: [None, *sample[name].to_pylist()] for name in whole.column_names[:3]}
    check_conditions([path], pools, 30)


EVERY_TYPE = strategies.nested_types(
    strategies.HIVE_TYPES + strategies.OTHER_TYPES, every_layout=True
)


@pytest.mark.parametrize("suffix", ["orc", "parquet"])
@given(table=strategies.tables(EVERY_TYPE, max_rows=400), data=st.data())
def test_a_run_of_rows_keeps_every_type_that_the_filter_reads(
    suffix, table, data, tmp_path_factory
):
    path = tmp_path_factory.mktemp("run") / f"t.{suffix}"
    rows = pa.array(range(table.num_rows), pa.int32())
    table = table.append_column("row", rows).append_column("late", rows)
    cs.write_table(table, path)
    start, stop = sorted(data.draw(st.tuples(*[st.integers(0, table.num_rows)] * 2)))
    condition = f"row >= {start} and row < {stop} and (c0 is null or c0 is not null)"
    found = cs.read_table(path, filters=condition)
    strategies.assert_same(found, table.slice(start, stop - start))


@pytest.fixture(scope="module", params=["orc", "parquet"])
def orders(request, tmp_path_factory):
    generator = np.random.default_rng(1)
    rows = 1_500_000
    table = pa.table({"key": np.arange(rows) // 4, "price": generator.integers(0, 10**6, rows)})
    path = tmp_path_factory.mktemp("orders") / f"t.{request.param}"
    cs.write_table(table, path)
    return path, table


def share_read(scan):
    return scan.stats.bytes_read / scan.stats.bytes_total


def test_a_lookup_reads_three_percent_at_most(orders):
    path, table = orders
    scan = cs.scan(path, filters="key = 200000")
    assert scan.to_table().equals(table.slice(800_000, 4))
    assert share_read(scan) <= 0.03
    assert scan.stats.zones_skipped
    assert scan.stats.rows_returned == 4


@pytest.mark.parametrize("kind", [pa.string(), pa.string_view(), pa.large_string()])
@pytest.mark.parametrize("name", ["t.orc", "t.parquet"])
def test_a_lookups_key_does_not_hold_the_rows_around_it(name, kind, tmp_path):
    keys = [f"{n:040}" for n in range(9000)]
    cs.write_table(pa.table({"key": pa.array(keys, kind), "n": range(9000)}), tmp_path / name)
    found = cs.read_table(tmp_path / name, filters=[("key", "=", keys[5000])])
    assert found.to_pylist() == [{"key": keys[5000], "n": 5000}]
    assert found["key"].get_total_buffer_size() < 1000


def test_other_columns_are_read_only_where_rows_survive(orders):
    path, table = orders
    scan = cs.scan(path, filters="key % 150000 = 7")
    assert scan.to_table()["price"].equals(
        table["price"].take([n * 600_000 + 28 + k for n in range(3) for k in range(4)])
    )
    assert scan.stats.rows_decoded == table.num_rows
    assert share_read(scan) < 0.15


@pytest.mark.parametrize("condition", [None, "price % 2 >= 0"])
def test_a_limit_reads_only_the_first_rows(orders, condition):
    path, table = orders
    scan = cs.scan(path, limit=10, filters=condition)
    assert scan.to_table().equals(table[:10])
    assert share_read(scan) <= 0.03


def test_counting_reads_only_the_footer(orders):
    scan = cs.scan(orders[0])
    assert scan.count_rows() == orders[1].num_rows
    assert scan.stats.bytes_read <= 8192


def test_tasks_run_after_pickling(orders):
    path, table = orders
    dataset, stats = open_dataset(path), ScanStats()
    tasks = dataset.tasks(["price"], bind_filter("key < 2", dataset.schema), stats)
    pieces = [
        piece
        for task in pickle.loads(pickle.dumps(list(tasks)))
        for piece in task.run(Workers(1), stats)
    ]
    assert pa.concat_tables(pieces).equals(table.select(["price"])[:8])
    assert pickle.loads(pickle.dumps(dataset)).estimated_rows == table.num_rows
    assert dataset.column_bounds("key") == (0, 374_999)


def claim_rows(path, rows):
    """A Parquet file of one all-NULL column, with each of its row counts raised."""
    pq.write_table(pa.table({"n": pa.nulls(3, pa.int64())}), path, store_schema=False)
    data = path.read_bytes()
    length = int.from_bytes(data[-8:-4], "little")
    varint, rest = b"", rows * 2
    while rest:
        varint, rest = varint + bytes([rest & 127 | (rest > 127) << 7]), rest >> 7
    footer = data[-8 - length : -8].replace(b"\x16\x06", b"\x16" + varint)
    path.write_bytes(data[: -8 - length] + footer + len(footer).to_bytes(4, "little") + b"PAR1")


@pytest.mark.parametrize("condition", [None, "n is null"])
def test_a_tiny_file_that_claims_a_trillion_rows_is_refused(condition, tmp_path):
    claim_rows(tmp_path / "t.parquet", 10**12)
    assert pq.read_metadata(tmp_path / "t.parquet").num_rows == 10**12
    with pytest.raises(cs.LimitError, match=r"t\.parquet: .*1,000,000,000,000 rows"):
        cs.read_table(tmp_path / "t.parquet", filters=condition)
    assert next(iter(cs.scan(tmp_path / "t.parquet", columns=[]))).num_rows == limits.BATCH_ROWS


def test_read_table_stops_before_memory_runs_out(tmp_path, monkeypatch):
    cs.write_table(pa.table({"s": ["x" * 1000] * 5000}), tmp_path / "t.orc")
    monkeypatch.setattr(limits, "usable_memory", lambda: 6_000_000)
    with pytest.raises(cs.LimitError, match="stream them with scan"):
        cs.read_table([tmp_path / "t.orc"] * 2)


def in_pieces(path, start):
    pq.write_table(pa.table({"n": range(start, start + 40_000)}), path, row_group_size=10_000)


def test_a_file_replaced_during_a_scan_gives_the_old_rows(tmp_path):
    in_pieces(tmp_path / "t.parquet", 0)
    batches = iter(cs.scan(tmp_path / "t.parquet", threads=1))
    first = next(batches)
    cs.write_table(pa.table({"n": [1]}), tmp_path / "t.parquet")
    assert pa.Table.from_batches([first, *batches])["n"].to_pylist() == list(range(40_000))


def test_a_file_written_over_during_a_scan_is_an_error(tmp_path):
    in_pieces(tmp_path / "t.parquet", 100_000)
    os.utime(tmp_path / "t.parquet", (0, 0))
    batches = iter(cs.scan(tmp_path / "t.parquet", threads=1))
    next(batches)
    in_pieces(tmp_path / "t.parquet", 200_000)
    with pytest.raises(cs.ColstoreError, match=r"t\.parquet: it was changed"):
        list(batches)


@pytest.mark.parametrize("layout", [{"partition_by": "k"}, {"bucket_by": "k", "buckets": 20}])
def test_a_table_overwritten_during_a_scan_is_an_error(layout, tmp_path):
    cs.write_table(pa.table({"k": range(20), "n": [1] * 20}), tmp_path, **layout)
    batches = iter(cs.scan(tmp_path, threads=1))
    next(batches)
    cs.write_table(pa.table({"k": range(20), "n": [2] * 20}), tmp_path, mode="overwrite", **layout)
    with pytest.raises(cs.ColstoreError, match="changed or removed during the scan"):
        list(batches)


def test_an_abandoned_scan_frees_its_files_and_threads(orders):
    list(cs.scan(orders[0]))
    gc.collect()
    gc.disable()
    try:
        before = psutil.Process().num_fds(), threading.active_count()
        for _ in range(3):
            cs.scan(orders[0])
            next(iter(cs.scan([orders[0]] * 3)))
        assert psutil.Process().num_fds() <= before[0]
        assert threading.active_count() <= before[1] + Workers().threads
    finally:
        gc.enable()


def test_many_threads_and_forked_children_read_at_once(orders):
    path, table = orders
    scan = cs.scan(path, filters="key < 5000")
    expected = table[:20_000]
    with ThreadPoolExecutor(6) as pool:
        reads = [pool.submit(cs.read_table, path, filters="key < 5000") for _ in range(12)]
        reads += [pool.submit(scan.to_table) for _ in range(6)]
        children = [
            multiprocessing.get_context("fork").Process(
                target=lambda: os._exit(not scan.to_table().equals(expected))
            )
            for _ in range(2)
        ]
        for child in children:
            child.start()
    for child in children:
        child.join(30)
        child.kill()
    assert [child.exitcode for child in children] == [0, 0]
    assert all(read.result().equals(expected) for read in reads)


@pytest.mark.parametrize("rounds", [40, pytest.param(10_000, marks=pytest.mark.slow)])
def test_memory_and_descriptors_stay_flat(rounds, tmp_path):
    table = pa.table({"n": range(1000), "s": [str(n) for n in range(1000)]})

    def use(count):
        for number in range(count):
            path = tmp_path / ("t.orc", "t.parquet", "t.txt", "t.seq")[number % 4]
            cs.write_table(table, path)
            assert cs.read_table(path, filters="n >= 0").equals(table)
        gc.collect()
        process = psutil.Process()
        return process.num_fds(), pa.total_allocated_bytes(), process.memory_info().rss

    before, after = use(8), use(rounds)
    assert after[0] <= before[0]
    assert after[1] <= before[1] + (1 << 20)
    assert after[2] <= before[2] + (32 << 20)


def test_a_stream_takes_smaller_batches_than_a_whole_read(tmp_path, monkeypatch):
    monkeypatch.setattr("colstore.formats.batching.STREAMED_BATCH_BYTES", 80_000)
    cs.write_table(pa.table({"n": range(40_000)}), tmp_path / "t.orc")
    sizes = [8 * len(batch) for batch in cs.scan(tmp_path / "t.orc")]
    assert sum(sizes) == 320_000 and all(40_000 < size <= 80_000 for size in sizes)
    assert cs.read_table(tmp_path / "t.orc")["n"].num_chunks == 1

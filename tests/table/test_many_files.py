"""Many small files, and many small splits, read as one job."""

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.formats.registry import get_format
from colstore.io import ScanStats
from colstore.table.read import opener, read_ahead
from colstore.table.read.dataset import open_dataset
from colstore.threads import Workers

WRITERS = {"parquet": pq.write_table, "orc": pyarrow.orc.write_table}


def rows(start, count):
    ids = np.arange(start, start + count)
    tags = pa.array([f"t{n % 7}" if n % 11 else None for n in ids], pa.string())
    return pa.table({"id": ids, "tag": tags})


@pytest.fixture(scope="module", params=WRITERS)
def scattered(request, tmp_path_factory):
    """Files of several sizes, some empty and some with a column more, two to a partition."""
    root, tables, start = tmp_path_factory.mktemp("scattered"), [], 0
    for number in range(40):
        table, day = rows(start, count := number * 37 % 200), f"d{number // 2:02}"
        if number // 10 == 2:
            table = table.append_column("extra", table["id"])
        (root / f"day={day}").mkdir(exist_ok=True)
        WRITERS[request.param](table, root / f"day={day}" / f"{number:02}.{request.param}")
        tables.append(table.append_column("day", pa.array([day] * count, pa.string())))
        start += count
    whole = pa.concat_tables(tables, promote_options="default")
    return root, whole.select(["id", "tag", "extra", "day"])


ID, TAG, DAY = map(pc.field, ("id", "tag", "day"))
CONDITIONS = {
    None: pc.scalar(True),
    "tag = 't3'": TAG == "t3",
    "id >= 1000 AND id < 1010": (ID >= 1000) & (ID < 1010),
    "id = 3000 OR day = 'd03'": (ID == 3000) | (DAY == "d03"),
    "extra IS NOT NULL AND tag IS NULL": pc.field("extra").is_valid() & TAG.is_null(),
}


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("columns", [None, ["day"], ["day", "tag"]])
def test_joined_files_keep_their_rows_order_and_partitions(scattered, condition, columns):
    root, whole = scattered
    expected = whole.filter(CONDITIONS[condition]).select(columns or whole.column_names)
    options = {"filters": condition, "columns": columns}
    assert cs.read_table(root, **options).equals(expected)
    assert pa.table(cs.scan(root, threads=3, **options)).equals(expected)
    assert cs.read_table(root, limit=300, **options).equals(expected[:300])


def test_small_files_and_splits_share_tasks(scattered, tmp_path):
    pq.write_table(rows(0, 4000), tmp_path / "t.parquet", row_group_size=100)
    for source in (scattered[0], tmp_path / "t.parquet"):
        assert len(list(open_dataset(source).tasks(None, None, ScanStats()))) <= 10
    found = cs.read_table(tmp_path / "t.parquet", filters="id % 150 = 0")
    assert found.equals(rows(0, 4000).take(np.arange(0, 4000, 150)))


def write_noise(folder, files, count):
    generator = np.random.default_rng(0)
    for number in range(files):
        table = pa.table({"x": generator.random(count)})
        pq.write_table(table, folder / f"{number:02}.parquet", use_dictionary=False)


@pytest.mark.parametrize("count", [10, 10_000])
def test_each_footer_is_parsed_once_and_holds_no_descriptor(count, tmp_path, monkeypatch):
    write_noise(tmp_path, 30, count)
    parquet, opened = type(get_format("parquet")), []
    real = parquet.open
    monkeypatch.setattr(parquet, "open", lambda *args: opened.append(0) or real(*args))
    before = psutil.Process().num_fds()
    scan = cs.scan(tmp_path)
    assert psutil.Process().num_fds() <= before
    assert scan.to_table().num_rows == 30 * count
    assert len(opened) == 30


def test_footers_beyond_the_cache_are_read_again(scattered, monkeypatch):
    monkeypatch.setattr(opener, "_SUSPENDED_BYTES", 50_000)
    assert cs.read_table(scattered[0]).equals(scattered[1])


def test_a_file_that_changes_after_its_footer_was_read_is_an_error(tmp_path):
    write_noise(tmp_path, 12, 10_000)
    scan = cs.scan(tmp_path)
    pq.write_table(pa.table({"x": [1.0]}), tmp_path / "07.parquet")
    with pytest.raises(cs.ColstoreError, match=r"07\.parquet: it was changed"):
        scan.to_table()


def test_damage_among_joined_files_names_its_own_file(tmp_path):
    write_noise(tmp_path, 20, 100)
    data = (tmp_path / "07.parquet").read_bytes()
    (tmp_path / "07.parquet").write_bytes(data[:4] + b"\xff" * 40 + data[44:])
    with pytest.raises(cs.CorruptFileError, match=r"^[^:]*07\.parquet: row group 0"):
        cs.read_table(tmp_path)


def test_read_ahead_follows_its_budget_and_not_the_threads(tmp_path, monkeypatch):
    write_noise(tmp_path, 8, 20_000)
    monkeypatch.setattr(read_ahead, "_MOST_BYTES", 3 << 20)
    started = []
    tasks = open_dataset(tmp_path).tasks(None, None, ScanStats())
    tables = read_ahead.ReadAhead(Workers(32), ScanStats()).tables(
        started.append(task) or task for task in tasks
    )
    first = next(tables)
    assert 2 < len(started) < 8
    assert first.num_rows + sum(map(len, tables)) == 160_000


@pytest.mark.parametrize("format", WRITERS)
def test_zone_maps_and_bloom_filters_skip_among_joined_files(format, tmp_path):
    for number in range(12):
        table = pa.table({"id": np.arange(50) + 50 * number, "key": np.arange(50) * 12 + number})
        cs.write_table(table, tmp_path / f"{number:02}.{format}", bloom_filters="key")
    by_bounds = cs.scan(tmp_path, filters="id BETWEEN 99 AND 100")
    assert by_bounds.to_table()["id"].to_pylist() == [99, 100]
    assert by_bounds.stats.files_skipped == 10
    by_bloom = cs.scan(tmp_path, filters="key = 125")
    assert by_bloom.to_table()["id"].to_pylist() == [260]
    assert by_bloom.stats.rows_decoded <= 150


@pytest.mark.parametrize(
    "action",
    [
        lambda root: cs.read_table(root, threads=1),
        lambda root: cs.scan(root, threads=1).count_rows(),
        lambda root: cs.diff(root, root, threads=1).equal,
        lambda root: cs.verify(root, threads=1),
        lambda root: cs.connect(root.parent).sql("SET colstore.threads=1; SELECT max(id) FROM t"),
    ],
)
def test_one_thread_means_no_pool(action, tmp_path, monkeypatch):
    (root := tmp_path / "t").mkdir()
    for number in range(70):
        (root / f"{number}.csv").write_text("id,tag\n1,a\n")
    monkeypatch.setattr("colstore.threads._pool", None)
    assert action(root)

"""`take`, `shard=` and `batch_size=`, against slices of the same rows in memory."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import colstore as cs

ROWS = 3000
TABLE = pa.table(
    {
        "n": range(ROWS),
        "s": [None if n % 7 == 0 else f"v{n % 11}" for n in range(ROWS)],
        "part": [f"p{n // 1100}" for n in range(ROWS)],
    }
)
PAGED = {"row_group_size": 700, "properties": {"orc.row.index.stride": 100}}
LAYOUTS = {
    "t.orc": PAGED,
    "t.parquet": PAGED | {"properties": {"parquet.page.row.count.limit": 100}},
    "t.csv": {},
    "t.seq": {},
    "orc": PAGED | {"partition_by": "part"},
    "text": {"format": "textfile", "partition_by": "part"},
}
FILTERS = [
    (None, TABLE),
    ("n > 800 and s < 'v3'", TABLE.filter((pc.field("n") > 800) & (pc.field("s") < "v3"))),
]


@pytest.fixture(scope="module", params=LAYOUTS)
def path(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("numbered") / request.param
    cs.write_table(TABLE, path, **LAYOUTS[request.param])
    return path


@pytest.mark.parametrize(("filters", "expected"), FILTERS)
def test_take_gives_those_rows_in_that_order(path, filters, expected):
    scan, random, count = cs.scan(path, filters=filters), np.random.default_rng(0), len(expected)
    for numbers in [
        [count - 1, 0, 0],
        range(count),
        *(random.integers(0, count, n) for n in (1, 9, 900)),
    ]:
        assert scan.take(numbers) == expected.take(list(numbers))
    assert scan.take([]).schema == scan.schema
    assert scan.take(pa.array([2, 1], pa.uint8())) == expected.take([2, 1])
    assert cs.scan(path, filters=filters, columns=[]).take([2, 2, 1]).num_rows == 3


@pytest.mark.parametrize(
    "numbers", [[5], [-1], [0.5], [True], pa.array([None, 1]), 3, [[1]], [2**70]]
)
def test_take_refuses_what_is_not_a_row_number(tmp_path, numbers):
    cs.write_table(TABLE, tmp_path / "t.orc")
    with pytest.raises(IndexError, match=r"t\.orc: "):
        cs.scan(tmp_path / "t.orc", limit=5).take(numbers)


@pytest.mark.parametrize(("filters", "expected"), FILTERS)
@pytest.mark.parametrize("count", [1, 2, 7])
def test_shards_are_the_table_in_order(path, filters, expected, count):
    scans = [cs.scan(path, filters=filters, shard=(at, count)) for at in range(count)]
    shards = [pickle.loads(pickle.dumps(scan)).to_table() for scan in scans]
    assert pa.concat_tables(shards) == expected
    sizes = [scan.count_rows() for scan in scans]
    assert sizes == list(map(len, shards))
    if filters is None:
        assert max(sizes) - min(sizes) <= (ROWS / count / 4 if path.name == "text" else 1)
        assert scans[-1].take([5, 0]) == shards[-1].take([5, 0])


def test_there_may_be_more_shards_than_rows(tmp_path):
    cs.write_table(TABLE[:2], tmp_path / "t.parquet")
    assert [cs.scan(tmp_path / "t.parquet", shard=(n, 4)).count_rows() for n in range(4)] == [
        0,
        1,
        0,
        1,
    ]
    for options in {"shard": (4, 4)}, {"shard": (-1, 4)}, {"shard": 2}, {"batch_size": 0}:
        with pytest.raises(cs.UnsupportedError, match=next(iter(options))):
            cs.scan(tmp_path / "t.parquet", **options)


@pytest.mark.parametrize("name", ["t.orc", "t.parquet"])
def test_only_their_own_bytes_are_read(tmp_path, name):
    table = pa.table({"x": np.random.default_rng(0).integers(0, 1 << 62, 1_000_000)})
    size = cs.write_table(table, tmp_path / name).stored_bytes
    scan = cs.scan(tmp_path / name)
    assert scan.take([900_000, 5]) == table.take([900_000, 5])
    assert scan.stats.bytes_read < size * 0.15 and scan.stats.bytes_total == size
    scan = cs.scan(tmp_path / name, shard=(1, 4))
    assert scan.to_table() == table[250_000:500_000]
    assert scan.stats.bytes_read < size * 0.35


@pytest.mark.parametrize("size", [1, 256, 1000, 5000])
@pytest.mark.parametrize("columns", [None, []])
def test_batches_have_exactly_the_size(path, size, columns):
    scan = cs.scan(path, columns=columns, batch_size=size)
    batches = list(pa.RecordBatchReader.from_stream(scan))
    assert list(map(len, batches)) == [size] * (ROWS // size) + [ROWS % size] * bool(ROWS % size)
    assert columns == [] or pa.Table.from_batches(batches) == TABLE


def test_a_batch_joins_files_with_other_categories(tmp_path):
    for name in "ab":
        cs.write_table(
            {"c": pa.array([name] * 3).dictionary_encode()}, tmp_path / f"{name}.parquet"
        )
    batches = cs.scan(tmp_path, batch_size=4)
    assert [batch["c"].to_pylist() for batch in batches] == [list("aaab"), list("bb")]


@pytest.mark.parametrize("name", ["key", None])
def test_rows_keep_their_labels_in_a_range_index(tmp_path, name):
    frame = pd.DataFrame({"n": range(4)}, pd.RangeIndex(10, 18, 2, name=name))
    cs.write_table(frame, path := tmp_path / "t.parquet", row_group_size=1)
    found = [
        cs.scan(path).take([3, 2, 1, 0]).to_pandas(),
        cs.scan(path, shard=(1, 2)).to_table().to_pandas(),
        cs.scan(path).to_dask()[["n"]].compute(),
    ]
    labels = [[16, 14, 12, 10], [14, 16], [10, 12, 14, 16]]
    assert [list(each.index) for each in found] == (
        labels if name else [[0, 1, 2, 3], [0, 1], [0] * 4]
    )

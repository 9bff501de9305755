"""What `write_table` takes, and the options that pyarrow's and pandas' users bring along."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

import colstore as cs

COLUMNS = {"n": [1, 2, 3, 4], "s": [None, None, "c", "d"]}
TABLE = pa.table(COLUMNS)
INPUTS = {
    "dict": lambda: COLUMNS,
    "dict of arrays": lambda: {"n": np.arange(1, 5), "s": TABLE["s"]},
    "LazyFrame": lambda: pl.LazyFrame(COLUMNS).filter(pl.col("n") > 0),
    "batches": lambda: TABLE.to_batches(1),
    "frames": lambda: (TABLE.to_pandas()[at : at + 2] for at in (0, 2)),
    "dicts that start as NULL": lambda: (
        {"n": [n], "s": [s]} for n, s in zip(*COLUMNS.values(), strict=True)
    ),
    "Dataset": lambda: ds.dataset(TABLE.to_batches(1)),
    "Scanner": lambda: ds.dataset(TABLE).scanner(),
    "Dask": lambda: dd.from_pandas(TABLE.to_pandas(), npartitions=3),
}


@pytest.mark.parametrize("kind", INPUTS)
def test_each_kind_of_input(tmp_path, kind):
    cs.write_table(INPUTS[kind](), tmp_path / "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet").to_pydict() == COLUMNS
    with cs.Writer(tmp_path / "t.orc", TABLE.schema) as writer:
        writer.write(INPUTS[kind]())
        writer.write([])
    assert orc.read_table(tmp_path / "t.orc") == TABLE


def test_a_lazy_frame_without_rows_keeps_its_columns(tmp_path):
    cs.write_table(pl.LazyFrame(COLUMNS).filter(pl.col("n") > 9), tmp_path / "t.orc")
    assert cs.read_table(tmp_path / "t.orc").shape == (0, 2)


def test_a_dask_frame_keeps_its_index(tmp_path):
    frame = pd.DataFrame({"n": range(4)}, pd.RangeIndex(10, 14, name="key"))
    cs.write_table(dd.from_pandas(frame, npartitions=2), tmp_path / "t.parquet")
    assert pd.read_parquet(tmp_path / "t.parquet").equals(frame)


def test_a_generator_may_refill_its_array(tmp_path):
    def batches(array=np.zeros(2, np.int64)):  # noqa: B008
        for number in range(3):
            array[:] = number
            yield {"n": array}

    cs.write_table(batches(), tmp_path / "t.orc")
    assert cs.read_table(tmp_path / "t.orc")["n"].to_pylist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ([], "no batches"),
        ([{"s": "abc"}], "from_pylist"),
        ([[1, 2]], "batch 0: it is a list"),
        ([1], "batch 0: cannot write a int"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        ({"a": [1, "x"]}, "column 'a' does not convert"),
        ([{"a": [1]}, {"b": [1]}], "batch 1: the data's columns"),
        ([{"a": [1]}, {"a": [1.5]}], "'a'"),
    ],
)
def test_what_is_not_a_table_writes_nothing(tmp_path, data, said):
    with pytest.raises(cs.ColstoreError, match=said):
        cs.write_table(data, tmp_path / "t.orc")
    assert list(tmp_path.iterdir()) == []


def test_row_group_size_counts_rows(tmp_path):
    table = pa.table({"n": range(2500)})
    for name in ("t.parquet", "t.orc"):
        cs.write_table(table.to_batches(300), tmp_path / name, row_group_size=1000)
    groups = pq.ParquetFile(tmp_path / "t.parquet").metadata.to_dict()["row_groups"]
    assert [group["num_rows"] for group in groups] == [1000, 1000, 500]
    file = orc.ORCFile(tmp_path / "t.orc")
    assert [len(file.read_stripe(n)) for n in range(file.nstripes)] == [1000, 1000, 500]
    for name, size in ("t.csv", 10), ("t.orc", 0):
        with pytest.raises(cs.UnsupportedError, match="row_group_size"):
            cs.write_table(table, tmp_path / name, row_group_size=size)


@pytest.mark.parametrize("index", [["k"], ["k", "j"]])
def test_an_index_comes_along_with_columns(tmp_path, index):
    path = tmp_path / "t.parquet"
    pd.DataFrame({"k": ["x", "y"], "j": [7, 5], "a": 1, "b": 2}).set_index(index).to_parquet(path)
    theirs = pd.read_parquet(path, columns=["b"])
    pd.testing.assert_frame_equal(cs.read_table(path, columns=["b"]).to_pandas(), theirs)
    assert cs.scan(path, columns=["k", "b"]).schema.names == ["k", "b", *index[1:]]
    assert cs.read_table(path, columns=["b"], use_pandas_metadata=False).column_names == ["b"]

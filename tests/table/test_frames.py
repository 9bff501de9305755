import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings

import colstore as cs
from colstore.table.write.inputs import detached
from tests.strategies import HIVE_TYPES, OTHER_TYPES, assert_same, nested_types, tables

FRAME = pd.DataFrame({"n": [5, 6, 7, 8, 9]})


def test_a_range_index_survives_a_folder(tmp_path):
    cs.write_table(FRAME[2:], tmp_path)
    assert cs.read_table(tmp_path).to_pandas().index.tolist() == [2, 3, 4]


def test_row_numbers_add_no_column_to_rows_that_have_none(tmp_path):
    pieces = [FRAME[:2], FRAME[2:], FRAME.iloc[[0, 1, 4]]]
    with cs.Writer(tmp_path / "t.orc", "n bigint") as writer:
        for piece in pieces:
            writer.write(piece)
            cs.write_table(piece, tmp_path / "t", mode="append")
    for name in ("t.orc", "t"):
        assert cs.read_table(tmp_path / name).to_pydict() == {"n": [5, 6, 7, 8, 9, 5, 6, 9]}


@pytest.mark.parametrize(
    "wrap",
    [
        pa.array,
        lambda values: pa.FixedSizeListArray.from_arrays(pa.array(values), 2),
        lambda values: pa.StructArray.from_arrays([pa.array(values)], ["a"]),
        lambda values: pa.FixedShapeTensorArray.from_numpy_ndarray(values.reshape(1, 2)),
    ],
)
def test_a_stream_may_refill_its_arrays(wrap, tmp_path):
    values = np.zeros(2, np.int64)
    batch, expected = pa.record_batch({"v": wrap(values)}), []

    def refilled():
        for number in range(3):
            values[:] = number
            expected.extend(batch["v"].to_pylist())
            yield batch

    cs.write_table(
        pa.RecordBatchReader.from_batches(batch.schema, refilled()), tmp_path / "t.parquet"
    )
    assert cs.read_table(tmp_path / "t.parquet")["v"].to_pylist() == expected


@settings(max_examples=40)
@given(tables(nested_types(HIVE_TYPES + OTHER_TYPES, every_layout=True)))
def test_a_copy_keeps_every_type(table):
    assert_same(detached(table), table)


def test_a_sparse_column_is_refused(tmp_path):
    with pytest.raises(cs.SchemaError, match=r"does not convert.*Sparse"):
        cs.write_table(pd.DataFrame({"a": pd.arrays.SparseArray([0, 1])}), tmp_path / "t.orc")


ENUM = pl.Enum(["b", "a"])


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (pl.Struct({"e": ENUM}), {"e": "a"}),
        (pl.List(ENUM), ["a"]),
        (pl.Array(ENUM, 2), ["a", "b"]),
        (pl.List(pl.Struct({"e": ENUM, "c": pl.Categorical})), [{"e": "a", "c": "x"}]),
    ],
    ids=str,
)
def test_polars_reads_its_nested_categories_after_an_append_and_a_compaction(tmp_path, kind, value):
    frame = pl.DataFrame({"g": [1, 2], "v": pl.Series([value, value], dtype=kind)})
    frame.write_parquet(tmp_path, partition_by="g")
    cs.write_table(frame[:1], tmp_path, mode="append")
    assert cs.compact(tmp_path).files_after == 2
    found = pl.read_parquet(tmp_path)
    assert (found["v"].dtype, found["v"].to_list()) == (kind, [value] * 3)

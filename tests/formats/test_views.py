"""Strings that were written as views are decoded straight to views."""

import random

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import colstore as cs

FORMATS = pytest.mark.parametrize("name", ["t.orc", "t.parquet"])
WORDS = ["", "a", "twelve bytes", "thirteen byte", "élan " * 9]


def sample(rows):
    draw = random.Random(rows)
    few = [draw.choice([*WORDS, None]) for _ in range(rows)]
    many = [word and f"{word}{n}" for n, word in enumerate(few)]
    return pa.table(
        {
            "n": range(rows),
            "few": pa.array(few, pa.string_view()),
            "many": pa.array(many, pa.string_view()),
            "both": pa.array(few[: rows // 2] + many[rows // 2 :], pa.binary_view()),
            "none": pa.nulls(rows, pa.string_view()),
            "lists": pa.array([[word] * 2 for word in few], pa.list_(pa.string_view())),
        }
    )


def assert_read(path, table):
    read = cs.read_table(path)
    read.validate(full=True)
    assert read.equals(table)
    some = cs.read_table(path, filters="n % 7 = 3")
    some.validate(full=True)
    assert some.schema == table.schema
    assert some.to_pylist() == table.to_pylist()[3::7]


@FORMATS
@pytest.mark.parametrize("rows", [1, 40, 40_000])
def test_views_come_back(tmp_path, name, rows):
    cs.write_table(table := sample(rows), tmp_path / name)
    assert_read(tmp_path / name, table)


@pytest.mark.parametrize("encoding", [None, "PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"])
def test_row_groups_of_each_encoding_share_an_array(tmp_path, encoding):
    table, path = sample(3000), tmp_path / "t.parquet"
    parquet.write_table(
        table,
        path,
        row_group_size=700,
        max_rows_per_page=100,
        dictionary_pagesize_limit=2000,
        use_dictionary=encoding is None,
        column_encoding=encoding and dict.fromkeys(["few", "many", "both"], encoding),
    )
    assert_read(path, table)


@FORMATS
def test_neither_inline_nor_repeated_strings_are_kept_as_text(tmp_path, name):
    rows = 20_000
    columns = {"short": [f"{n:012}" for n in range(rows)], "repeated": WORDS * (rows // len(WORDS))}
    schema = pa.schema(dict.fromkeys(columns, pa.string_view()))
    cs.write_table(pa.table(columns, schema), tmp_path / name)
    sizes = [column.get_total_buffer_size() for column in cs.read_table(tmp_path / name).columns]
    assert sizes == [16 * rows, 16 * rows + 13 + 54]


@FORMATS
def test_views_beside_a_column_too_deep_to_import(tmp_path, name):
    deep = numbers = pa.array(range(40))
    for _ in range(32):
        deep = pa.MapArray.from_arrays(range(41), numbers, deep)
    cs.write_table(table := sample(40).append_column("deep", deep), tmp_path / name)
    assert cs.read_table(tmp_path / name).equals(table)


@FORMATS
def test_the_columns_of_a_large_batch_share_a_block(tmp_path, name):
    rows = 700_000
    picks = pa.array(np.arange(rows) % len(WORDS), mask=np.arange(rows) % 11 == 0)
    text = pa.array(WORDS).take(picks)
    table = pa.table(
        {
            "n": picks,
            "decimal": picks.cast(pa.decimal128(20)),
            "flag": picks.cast(pa.bool_()),
            "text": text,
            "large": text.cast(pa.large_string()),
            "views": text.cast(pa.string_view()),
            "last": picks,
        }
    )
    cs.write_table(table, tmp_path / name)
    read = cs.read_table(tmp_path / name)
    read.validate(full=True)
    assert read.equals(table)
    first, second = (column.chunk(0).buffers()[1] for column in read.columns[:2])
    assert 0 <= second.address - (first.address + 8 * rows) < 256

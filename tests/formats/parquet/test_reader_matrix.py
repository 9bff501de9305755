"""Other libraries read our default files as well as they read pyarrow's files of the same data."""

import tempfile
from pathlib import Path

import duckdb
import fastparquet
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import colstore as cs
from colstore.types import storage
from colstore.types.conversion import convert_column
from tests.formats.parquet import shapes


def to_pandas(table):
    """Decimals keep their type, which pandas' objects would make depend on the values."""
    return table.to_pandas(
        types_mapper=lambda kind: pd.ArrowDtype(kind) if pa.types.is_decimal(kind) else None
    )


ORIGINS = {"arrow": lambda table: table, "pandas": to_pandas, "polars": pl.from_arrow}
WAYS = ["one batch", "several batches", "append"]


def by_fastparquet(paths):
    frames = []
    for path in paths:
        with open(path, "rb") as file:
            frames.append(fastparquet.ParquetFile(file).to_pandas())
    return pd.concat(frames, ignore_index=True)


READERS = {
    "pyarrow": pq.read_table,
    "pandas": pd.read_parquet,
    "Polars": lambda paths: pl.read_parquet(paths).to_arrow(),
    "DuckDB": lambda paths: duckdb.read_parquet(paths).to_arrow_table(),
    "fastparquet": by_fastparquet,
}


def as_arrow(data):
    if isinstance(data, pd.DataFrame):
        return pa.Table.from_pandas(data, preserve_index=False)
    return data.to_arrow() if isinstance(data, pl.DataFrame) else data


def write_both(data, way, folder):
    """The paths of our files, and of pyarrow's."""
    half = len(data) // 2
    parts = [data[:half], data[half:]] if way == "append" and half else [data]
    theirs = [str(folder / f"{number}.parquet") for number in range(len(parts))]
    for part, path in zip(parts, theirs, strict=True):
        # fastparquet can crash on V2 pages.
        pq.write_table(as_arrow(part), path, data_page_version="1.0")
        if way == "several batches":
            table = as_arrow(part)
            batches = table.to_batches(len(table) // 3 + 1)
            part = pa.RecordBatchReader.from_batches(table.schema, batches)
        cs.write_table(part, f"{folder}/ours/", format="parquet", mode="append")
    return sorted(map(str, folder.glob("ours/*.parquet"))), theirs


def comparable(column):
    """The values in any layout, and nanoseconds as the microseconds that we store them in."""
    kind = storage.plain_type(column.type)
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        kind = pa.timestamp("us", kind.tz)
    return convert_column(column, kind)


def assert_read_alike(table, origin, way):
    with tempfile.TemporaryDirectory() as folder:
        data = ORIGINS[origin](table)
        try:
            as_arrow(data)
        except pa.ArrowException:  # pandas has no form of a map that Arrow takes back.
            data = table
        ours, theirs = write_both(data, way, Path(folder))
        for reader, read in READERS.items():
            try:
                wanted = read(theirs)
            except Exception:
                assert reader != "pyarrow" or way == "append"
                continue
            assert_alike(read(ours), wanted, reader, table)


def assert_alike(found, wanted, reader, table):
    assert names_of(found) == names_of(wanted), reader
    for name in names_of(wanted):
        is_pandas_map = isinstance(found, pd.DataFrame) and name == "map"
        if is_pandas_map or (reader == "fastparquet" and name.startswith("list")):
            assert_same_objects(found[name], wanted[name], reader, table[name])
        elif reader == "fastparquet" and name in ("category", "word", "url"):
            # It misreads some of pyarrow's, such as text that is all null.
            got = column_of(found, name)
            assert got.to_pylist() == table[name].to_pylist(), name
        else:
            got, expected = column_of(found, name), column_of(wanted, name)
            if (reader, name) == ("fastparquet", "time"):  # It reads pyarrow's as bare integers.
                got = got.cast(pa.int64()).cast(expected.type)
            assert pa.types.is_dictionary(got.type) == pa.types.is_dictionary(expected.type), reader
            assert comparable(got).equals(comparable(expected)), (reader, name)


def assert_same_objects(got, expected, reader, truth):
    """fastparquet gets many of pyarrow's lists and maps wrong, and then sets no standard."""
    if reader != "fastparquet" or expected.tolist() == truth.to_pylist(maps_as_pydicts="strict"):
        assert got.tolist() == expected.tolist(), (reader, got.name)


def names_of(data):
    return data.column_names if isinstance(data, pa.Table) else list(data.columns)


def column_of(data, name):
    return (data if isinstance(data, pa.Table) else as_arrow(data[[name]]))[name]


@pytest.mark.parametrize(("origin", "way"), list(zip(ORIGINS, WAYS, strict=True)))
def test_every_type(origin, way):
    names = [name for name in shapes.MAKERS if origin != "pandas" or name != "map"]
    for group in (names[:-5], names[-5:]):
        columns = {name: shapes.column(name, 500, 40, "random", 0.1) for name in group}
        assert_read_alike(pa.table(columns), origin, way)


@pytest.mark.parametrize("null_share", [0.1, 1])
def test_strings_in_lists_that_do_not_repeat(null_share):
    names = ("list of words", "list of categories", "map")
    table = pa.table({name: shapes.column(name, 9, 10**6, "random", null_share) for name in names})
    assert_read_alike(table, "arrow", "one batch")


CASES = st.sampled_from(list(ORIGINS)), st.sampled_from(WAYS)


@settings(max_examples=15)
@given(shapes.tables([*shapes.SMALL_SIZES, 33_000]), *CASES)
def test_any_shape(table, origin, way):
    assert_read_alike(table, origin, way)


@pytest.mark.slow
@settings(max_examples=300)
@given(shapes.tables(shapes.SMALL_SIZES + shapes.LARGE_SIZES), *CASES)
def test_any_shape_at_every_size(table, origin, way):
    assert_read_alike(table, origin, way)

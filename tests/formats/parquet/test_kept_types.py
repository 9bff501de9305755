"""Other tools see the same types and values in a table after colstore has written to it."""

import shutil

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import colstore as cs

TIMETZ = "'12:00:00+02'::TIMETZ"


def by_duckdb(columns, options=""):
    return lambda path: duckdb.sql(f"COPY (SELECT {columns}) TO '{path}' (FORMAT parquet{options})")


def by_pyarrow(column, **options):
    return lambda path: pq.write_table(pa.table({"c": column}), path, **options)


WRITERS = {
    "timetz": by_duckdb(f"{TIMETZ} t, [{TIMETZ}] l, {{'t': {TIMETZ}}} s, TIME '01:00:00' plain"),
    "utc millis": by_pyarrow(pa.array([1], pa.time32("ms")), write_time_adjusted_to_utc=True),
}


def seen(folder):
    """By each tool. The newest file is first, since that is the one that they take types from."""
    paths = sorted(map(str, folder.glob("*.parquet")), reverse=True)
    arrow, frame = ds.dataset(paths).to_table(), pl.read_parquet(paths)
    query = f"SELECT DISTINCT typeof(COLUMNS(*)), COLUMNS(*)::VARCHAR FROM read_parquet({paths})"
    return {
        "duckdb": duckdb.sql(query).fetchall(),
        "pyarrow": (arrow.schema, set(map(repr, arrow.to_pylist()))),
        "polars": (frame.schema, set(map(repr, frame.rows()))),
    }


def compact(folder):
    assert cs.compact(folder).files_after == 1


def append(folder):
    cs.write_table(pq.read_table(folder / "0.parquet"), folder, mode="append")


@pytest.mark.parametrize("change", [compact, append])
@pytest.mark.parametrize("name", WRITERS)
def test_other_tools_see_the_same_types(name, change, tmp_path):
    WRITERS[name](tmp_path / "0.parquet")
    shutil.copy(tmp_path / "0.parquet", tmp_path / "1.parquet")
    before, ours = seen(tmp_path), cs.read_table(tmp_path).schema
    change(tmp_path)
    assert seen(tmp_path) == before
    assert cs.read_table(tmp_path).schema == ours


def test_a_copy_of_a_time_in_utc_is_in_utc(tmp_path):
    by_duckdb(f"{TIMETZ} t")(tmp_path / "a.parquet")
    cs.convert(tmp_path / "a.parquet", copy := tmp_path / "b.parquet")
    assert duckdb.sql(f"SELECT t::VARCHAR FROM '{copy}'").fetchall() == [("10:00:00+00",)]

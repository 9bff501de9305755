"""Other tools see the same types and values in a table after colstore has written to it."""

import shutil

import duckdb
import fastparquet
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.formats.parquet.structs import Converted
from tests.formats.parquet import files

TIMETZ = "'12:00:00+02'::TIMETZ"
UUID = "'00112233-4455-6677-8899-aabbccddeeff'::UUID"


def by_duckdb(columns, options=""):
    return lambda path: duckdb.sql(f"COPY (SELECT {columns}) TO '{path}' (FORMAT parquet{options})")


def by_pyarrow(column, **options):
    return lambda path: pq.write_table(pa.table({"c": column}), path, **options)


def with_enum(path):
    data = files.arrow_write(pa.table({"c": [b"a"]}), store_schema=False)
    enum = {"converted_type": Converted.ENUM, "logicalType": {"ENUM": {}}}
    path.write_bytes(files.with_footer(data, lambda footer: footer["schema"][-1].update(enum)))


WRITERS = {
    "enum": with_enum,
    "uuid and json": by_duckdb(f"{UUID} u, '{{}}'::JSON j, [{UUID}] l, MAP {{1: 2}} m, {TIMETZ} t"),
    "field ids": by_duckdb(f"{UUID} u, {{'a': ['1'::JSON]}} s", ", FIELD_IDS 'auto'"),
    "null": by_duckdb("NULL n, 1::UINTEGER i"),
    "widened": by_pyarrow(pa.array([1], pa.uint32()), version="1.0"),
    "noted json": by_pyarrow(pa.array(["{}"], pa.json_())),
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


def test_a_column_that_needs_the_note_keeps_it(tmp_path):
    by_duckdb(f"{UUID} u")(tmp_path / "0.parquet")
    rows = cs.read_table(tmp_path).append_column("d", pa.array([1], pa.duration("s")))
    cs.write_table(rows, tmp_path, mode="append", properties={"colstore.merge.schema": "true"})
    assert cs.read_table(tmp_path).schema.types == [pa.uuid(), pa.duration("s")]


def with_fixed_text(path):
    frame = pd.DataFrame({"c": pd.Series(["ab"], dtype=object)})
    fastparquet.write(str(path), frame, fixed_text={"c": 2})


@pytest.mark.parametrize(
    ("write", "value"), [(with_fixed_text, "ab"), (by_pyarrow(pa.array([7], pa.time64("us"))), 7)]
)
def test_fastparquet_sees_the_same_values(write, value, tmp_path):
    for name in "01":
        write(tmp_path / f"{name}.parquet")
    compact(tmp_path)
    [merged] = tmp_path.glob("*.parquet")
    with merged.open("rb") as file:
        assert fastparquet.ParquetFile(file).to_pandas()["c"].tolist() == [value, value]


def test_a_time_with_only_the_older_annotation_gets_no_other(tmp_path):
    frame = pd.DataFrame({"c": pd.to_timedelta([1], unit="s")})
    fastparquet.write(str(source := tmp_path / "a.parquet"), frame)
    cs.convert(source, copy := tmp_path / "b.parquet")
    query = "SELECT converted_type, logical_type FROM parquet_schema('{}') WHERE name = 'c'"
    assert duckdb.sql(query.format(copy)).fetchall() == [("TIME_MICROS", None)]


def test_the_bounds_of_wide_integers_are_not_taken_for_bytes(tmp_path):
    frame = pl.DataFrame({"c": pl.Series([1, 256, 3], dtype=pl.UInt128)})
    frame.write_parquet(path := tmp_path / "a.parquet")
    assert cs.verify(path).damage == []
    three = (3).to_bytes(16, "little")
    assert cs.read_table(path, filters=[("c", "=", three)])["c"].to_pylist() == [three]

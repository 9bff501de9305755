"""What a file's metadata says stays true of its rows when they move."""

import json
import struct

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.formats.orc.write import plan as orc_plan

FORMATS = ["orc", "parquet"]
LEVELS = ["low", "unused", "mid", "high"]
MOVES = [{"sort_by": "n desc"}, {"partition_by": "k"}, {"partition_by": "k", "sort_by": "c"}]


def categorical(values, categories, ordered=True):
    column = pd.Categorical(values, categories, ordered)
    return pd.DataFrame({"c": column, "n": range(len(values)), "k": list("abab")[: len(values)]})


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("move", MOVES)
def test_categories_survive_sorting_and_partitioning(format, ordered, move, tmp_path):
    frame = categorical(["high", "low", None, "mid"], LEVELS, ordered)
    cs.write_table(frame, f"{tmp_path}/t/", format=format, verify=True, **move)
    found = cs.read_table(tmp_path / "t").to_pandas().sort_values("n")["c"]
    assert (list(found.cat.categories), found.cat.ordered) == (LEVELS, ordered)
    assert found.cat.codes.tolist() == frame["c"].cat.codes.tolist()


MANY = [f"level {n}" for n in range(200, 0, -1)]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("first", "second", "ordered"),
    [
        (["low", "high"], LEVELS, True),
        (MANY[::50], MANY, True),
        (LEVELS, LEVELS[::-1], False),
        (MANY[:100], MANY[100:], False),
    ],
)
def test_files_keep_an_order_only_if_they_agree(format, first, second, ordered, tmp_path):
    paths = [tmp_path / f"{name}.{format}" for name in "ab"]
    for path, categories in zip(paths, (first, second), strict=True):
        cs.write_table(categorical(categories[:2], categories), path)
    cs.convert(paths, tmp_path / f"merged.{format}", verify=True)
    cs.convert(paths, tmp_path / f"sorted.{format}", sort_by="k", verify=True)
    for source in paths, tmp_path / f"merged.{format}", tmp_path / f"sorted.{format}":
        found = cs.read_table(source).to_pandas()["c"]
        # A stream's first entries are in Parquet's file before the others are known.
        is_kept = ordered and source != tmp_path / "merged.parquet"
        assert found.cat.ordered == is_kept
        assert list(found.cat.categories) == (
            second if is_kept else [*dict.fromkeys(first + second)]
        )
        assert sorted(found) == sorted(first[:2] + second[:2])


@pytest.mark.parametrize("move", [*MOVES[:2], {"filters": "n > 4 or n = 1"}])
@pytest.mark.parametrize("drop", [True, False])
def test_a_named_range_index_follows_its_rows(move, drop, tmp_path):
    frame = pd.DataFrame({"n": range(9), "k": list("abc") * 3, "id": range(100, 73, -3)})
    frame.index = pd.RangeIndex(100, 73, -3, name="id")
    frame = frame.drop(columns="id") if drop else frame
    frame.to_parquet(source := tmp_path / "t.parquet", row_group_size=4)
    wanted = frame.query("n > 4 or n == 1") if "filters" in move else frame
    cs.convert(source, tmp_path / "converted.orc", verify=True, **move)
    results = [cs.read_table(tmp_path / "converted.orc")]
    if "filters" in move:
        results.append(cs.read_table(source, **move))
    else:
        for name, data in ("table.orc", pa.Table.from_pandas(frame)), ("scan.orc", cs.scan(source)):
            cs.write_table(data, tmp_path / name, **move)
            results.append(cs.read_table(tmp_path / name))
    for table in results:
        found = table.to_pandas()
        assert (found.index.name, found["n"].to_dict()) == ("id", wanted["n"].to_dict())


def test_range_indexes_of_several_files(tmp_path):
    for start in 0, 50:
        index = pd.RangeIndex(start, start + 2, name="id")
        pd.DataFrame({"n": [1, 2]}, index).to_parquet(tmp_path / f"{start}.parquet")
    assert cs.read_table(tmp_path).to_pandas().index.tolist() == [0, 1, 50, 51]
    assert cs.read_table(tmp_path, columns="id", filters="id > 50")["id"].to_pylist() == [51]
    assert cs.read_table(tmp_path / "50.parquet").column_names == ["n"]


def points(path, x, **column):
    column |= {"encoding": "WKB", "geometry_types": ["Point"], "bbox": [x] * 4}
    note = {"version": "1.1.0", "primary_column": "g", "columns": {"g": column}}
    table = pa.table({"g": [struct.pack("<BIdd", 1, 1, x, x)]}, metadata={"geo": json.dumps(note)})
    pq.write_table(table, path)
    return path


def test_a_geoparquet_note_claims_only_what_holds(tmp_path):
    def note(*sources):
        cs.convert(list(sources), tmp_path / "out.parquet")
        found = pq.read_schema(tmp_path / "out.parquet").metadata or {}
        return json.loads(found[b"geo"])["columns"]["g"] if b"geo" in found else None

    near, far = points(tmp_path / "a.parquet", 0.0), points(tmp_path / "b.parquet", 50.0)
    assert note(far)["bbox"] == [50.0] * 4
    assert note(near, far) == {"encoding": "WKB", "geometry_types": []}
    assert note(near, points(tmp_path / "c.parquet", 1.0, crs=None)) is None


def test_files_that_disagree_on_a_nested_annotation_merge_without_it(tmp_path):
    for name in "ab":
        member = pa.field("m", pa.int64(), metadata={"unit": name, "same": "yes"})
        cs.write_table(
            pa.table({"s": pa.array([{"m": 1}], pa.struct([member]))}), tmp_path / f"{name}.orc"
        )
    assert cs.read_table(tmp_path).schema.types[0][0].metadata == {b"same": b"yes"}


@pytest.mark.parametrize("format", FORMATS)
def test_what_could_not_be_read_back_is_refused(format, tmp_path):
    with pytest.raises(cs.SchemaError, match=r"'bin' .* could not be read back"):
        cs.write_table(pd.DataFrame({"bin": pd.cut([1, 5, 9], 3)}), tmp_path / f"t.{format}")
    nested = pl.Series([[{"n": 1}]], dtype=pl.List(pl.Struct({"n": pl.Int128})))
    with pytest.raises(cs.SchemaError, match=r"'a' .* Arrow lacks"):
        cs.write_table(pl.LazyFrame({"a": nested}), tmp_path / f"t.{format}")
    with pytest.raises(cs.SchemaError, match="'a' holds Python objects"):
        cs.write_table(
            pl.DataFrame({"a": pl.Series([{1}], dtype=pl.Object)}), tmp_path / f"t.{format}"
        )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("field", "message"),
    [
        (pa.field("a", pa.uint8()), "was uint8 and is int16"),
        (pa.field("a", pa.int16(), metadata={"raw": b"\xff"}), "lost its raw"),
    ],
)
def test_verify_compares_types_and_annotations(field, message, tmp_path, monkeypatch):
    monkeypatch.setattr(orc_plan, "add_notes", lambda *_: None)
    with pytest.raises(cs.CorruptFileError, match=message):
        cs.write_table(pa.table([[1]], pa.schema([field])), tmp_path / "t.orc", verify=True)


@pytest.mark.parametrize("columns", [["id"], ["v"], ["v", "id"]])
def test_a_range_index_follows_the_rows_that_a_filter_keeps(tmp_path, columns):
    rows = np.arange(60_000)
    for number, part in enumerate(np.split(rows, 2)):
        index = pd.RangeIndex(2 * part[0], 2 * part[-1] + 2, 2, name="id")
        frame = pd.DataFrame({"n": part, "v": -part}, index)
        frame.to_parquet(tmp_path / f"{number}.parquet", row_group_size=7000)
    found = cs.read_table(
        tmp_path, columns=columns, filters="n % 9000 = 5 and n > 9000", use_pandas_metadata=False
    )
    kept = rows[9005::9000]
    wanted = {"id": (2 * kept).tolist(), "v": (-kept).tolist()}
    assert found.to_pydict() == {name: wanted[name] for name in columns}

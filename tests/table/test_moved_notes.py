"""Notes on a file's rows stay true when the rows are appended, projected or stored as text."""

import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.exec.convert import convert_on_cluster
from colstore.io import locate
from colstore.table.read.dataset import open_dataset
from colstore.table.write import inputs
from colstore.table.write.spec import WriteSpec

FRAME = pd.DataFrame({"a": [1, 2]}, index=pd.RangeIndex(10, 12, name="id"))


def geometries(**notes):
    columns = {name: {"encoding": "WKB", **note} for name, note in notes.items()}
    note = {"version": "1.1.0", "primary_column": next(iter(notes)), "columns": columns}
    table = pa.table({"a": [1], **{name: [b"wkb"] for name in notes}})
    return table.replace_schema_metadata({"geo": json.dumps(note)})


def geo(file):
    return json.loads(pq.read_metadata(file).metadata.get(b"geo", "null"))


def test_appended_rows_do_not_take_an_old_files_extent_or_range(tmp_path):
    for name in "geo", "frame":
        (tmp_path / name).mkdir()
    pq.write_table(geometries(g={"bbox": [0, 0, 1, 1]}), tmp_path / "geo" / "a.parquet")
    cs.write_table(pa.table({"g": [b"far"]}), tmp_path / "geo", mode="append")
    assert "bbox" not in geo(next(tmp_path.glob("geo/part-*")))["columns"]["g"]
    FRAME.to_parquet(tmp_path / "frame" / "a.parquet")
    cs.write_table(pa.table({"a": [3, 4]}), tmp_path / "frame", mode="append")
    found = cs.read_table(tmp_path / "frame").sort_by("a")
    assert found["id"].to_pylist() == [10, 11, None, None]


def test_an_append_needs_the_tables_coordinate_system(tmp_path):
    def system(code):
        return {"crs": {"name": "any", "id": {"authority": "EPSG", "code": code}}}

    pq.write_table(geometries(g={}), tmp_path / "a.parquet")
    cs.write_table(geometries(g=system(4326)), tmp_path, mode="append")
    assert geo(next(tmp_path.glob("part-*")))["primary_column"] == "g"
    with pytest.raises(cs.SchemaError, match="another coordinate system"):
        cs.write_table(geometries(g=system(3857)), tmp_path, mode="append")


def test_a_geo_note_names_only_columns_that_are_there(tmp_path):
    pq.write_table(geometries(g={}, h={}), source := tmp_path / "a.parquet")
    cs.convert(source, target := tmp_path / "b.parquet", columns=["a", "h"])
    assert (geo(target)["primary_column"], list(geo(target)["columns"])) == ("h", ["h"])
    cs.convert(source, target, columns="a")
    assert geo(target) is None


@pytest.mark.parametrize("name", ["t.arrow", "t.avro"])
def test_a_range_index_in_a_row_format_becomes_a_column(name, tmp_path):
    cs.write_table(FRAME, tmp_path / name)
    assert cs.read_table(tmp_path / name, filters="a = 2").to_pylist() == [{"a": 2, "id": 11}]


def test_a_clusters_tasks_keep_the_index(tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    source = open_dataset(tmp_path / "a.parquet", moves_rows=True)
    spec = WriteSpec("parquet", as_folder=True)
    convert_on_cluster(None, None, source, None, None, locate(tmp_path / "t"), spec)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "t"), FRAME)


@pytest.mark.parametrize(
    ("format", "keys"), [("parquet", "c"), ("avro", []), ("textfile", []), ("json", [])]
)
def test_ordered_is_dropped_where_no_categories_are_stored(format, keys, tmp_path):
    sizes = pd.Categorical(["large", "small"], ["small", "medium", "large"], ordered=True)
    frame = pd.DataFrame({"a": [1, 2], "c": sizes})
    cs.write_table(frame, tmp_path, format=format, partition_by=keys, verify=True)
    found = cs.read_table(tmp_path)["c"]
    assert found.to_pylist() == ["large", "small"]
    assert not found.type.ordered


def test_a_limit_keeps_a_range_index(tmp_path):
    FRAME.to_parquet(path := tmp_path / "a.parquet")
    for rows in cs.read_table(path, limit=1), cs.scan(path, limit=1).to_table():
        assert rows.to_pandas().index.tolist() == [10]


def test_polars_widest_integers_are_refused_by_name(tmp_path):
    with pytest.raises(cs.SchemaError, match="'i' is Int128"):
        cs.write_table(pl.DataFrame({"i": pl.Series([1], dtype=pl.Int128)}), tmp_path / "t.orc")


@pytest.mark.parametrize("is_long", [False, True])
def test_a_streams_range_index_follows_its_sorted_rows(is_long, tmp_path, monkeypatch):
    if is_long:
        monkeypatch.setattr(inputs, "_LOOKAHEAD_BYTES", 1)
    frame = pd.DataFrame({"v": [3, 1, 2]}, pd.RangeIndex(10, 16, 2, name="id"))
    table, path = pa.Table.from_pandas(frame), tmp_path / "t.parquet"
    cs.write_table(table.to_reader(1), path, sort_by="v")
    assert pd.read_parquet(path)["v"].to_dict() == {12: 1, 14: 2, 10: 3}
    for stale in table[1:], pa.concat_tables([table, table]):
        if is_long:
            with pytest.raises(cs.SchemaError, match="notes a pandas index 'id' of 3"):
                cs.write_table(stale.to_reader(1), path, sort_by="v")
        else:
            cs.write_table(stale.to_reader(1), path, sort_by="v")
            assert cs.read_table(path).to_pydict() == stale.sort_by("v").to_pydict()

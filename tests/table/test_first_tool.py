"""The tool that made a table still reads all of it after colstore has written to it."""

import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

import colstore as cs


@pytest.mark.parametrize(("format", "library"), [("orc", pyarrow.orc), ("parquet", pq)])
def test_files_beside_unnamed_columns_have_none_either(format, library, tmp_path):
    def seen():
        found = pyarrow.dataset.dataset(tmp_path, format=format).to_table()
        return found.sort_by("_col0").to_pydict()

    library.write_table(pa.table({"_col0": [1], "_col1": [10]}), tmp_path / "000000_0")
    options = {"sort_by": "n", "bloom_filters": "id", "verify": True}
    cs.write_table(pa.table({"id": [2], "n": [20]}), tmp_path, mode="append", **options)
    cs.write_table(pa.table({"n": [30], "id": [3]}), tmp_path, mode="append")
    for _ in range(2):
        assert seen() == {"_col0": [1, 2, 3], "_col1": [10, 20, 30]}
        assert cs.read_table(tmp_path, filters="n = 30").to_pylist() == [{"id": 3, "n": 30}]
        cs.convert(tmp_path, tmp_path, mode="overwrite")
    cs.write_table(pa.table({"id": [4], "n": [40]}), tmp_path, mode="append")
    with cs.connect() as session:
        session.sql(
            f"CREATE EXTERNAL TABLE t (id bigint, n bigint) STORED AS {format} "
            f"LOCATION '{tmp_path}'; ALTER TABLE t CONCATENATE"
        )
    assert seen()["_col1"] == [10, 20, 30, 40]
    cs.convert(tmp_path, tmp_path, mode="overwrite", schema="id bigint, n bigint")
    assert pyarrow.dataset.dataset(tmp_path, format=format).schema.names == ["id", "n"]


def test_a_write_straight_into_a_new_partition_follows_the_table(tmp_path):
    (tmp_path / "y=1/m=1").mkdir(parents=True)
    pq.write_table(pa.table({"a": [1]}), tmp_path / "y=1/m=1/a.parquet", compression="gzip")
    written = cs.write_table(pa.table({"a": [2]}), f"{tmp_path}/y=2/m=1/")
    assert (written.format, written.compression) == ("parquet", "gzip")
    assert pl.read_parquet(tmp_path).rows() == [(1, 1, 1), (2, 2, 1)]
    assert not list(tmp_path.rglob("_colstore.json"))


def test_sparks_json_is_compacted(tmp_path):
    for number in range(2):
        (tmp_path / f"part-0000{number}-a.json").write_text(f'{{"s":{{"x":{number}}}}}\n')
    cs.convert(tmp_path, tmp_path, mode="overwrite")
    [file] = tmp_path.glob("part-*")
    assert pl.read_ndjson(file).rows() == [({"x": 0},), ({"x": 1},)]


def test_a_credential_is_no_table_property(tmp_path):
    with pytest.raises(cs.ColstoreError, match="is a credential") as raised:
        cs.connect(tmp_path).sql("CREATE TABLE t (a int) TBLPROPERTIES ('fs.s3a.secret.key'='XYZ')")
    assert "XYZ" not in str(raised.value)
    assert not (tmp_path / "t").exists()


def test_rows_join_a_polars_enum_as_its_categories(tmp_path):
    kind = pl.Enum(["né", "b;2", "a"])
    pl.DataFrame({"e": pl.Series(["a"], dtype=kind)}).write_parquet(tmp_path / "a.parquet")
    cs.write_table(pa.table({"e": ["b;2", None, "né"]}), tmp_path, mode="append")
    for rows in pa.table({"e": ["z"]}), pl.DataFrame({"e": pl.Series(["z"], dtype=pl.Enum(["z"]))}):
        with pytest.raises(cs.SchemaError, match="Enum lacks"):
            cs.write_table(rows, tmp_path, mode="append")
    found = pl.read_parquet(tmp_path)["e"]
    assert (found.dtype, found.to_list()) == (kind, ["a", "b;2", None, "né"])


def test_integers_and_doubles_join_each_other_where_they_are_exact(tmp_path):
    pq.write_table(pa.table({"i": [1], "d": [0.5]}), tmp_path / "a.parquet")
    cs.write_table(pa.table({"i": [2.0], "d": [3]}), tmp_path, mode="append")
    for rows in {"i": [2.5], "d": [3]}, {"i": [2], "d": [2**53 + 1]}:
        with pytest.raises(cs.SchemaError, match="store a column alike"):
            cs.write_table(pa.table(rows), tmp_path, mode="append")
    assert pl.read_parquet(tmp_path).rows() == [(1, 0.5), (2, 3.0)]


@pytest.mark.parametrize(
    ("schema", "lost"), [("a bigint", "'l'"), ("a bigint, l array<struct<x:bigint>>", "'l.y'")]
)
def test_a_stale_schema_does_not_delete_a_column_in_place(schema, lost, tmp_path):
    pq.write_table(pa.table({"a": [1]}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"a": [2], "l": [[{"x": 1, "y": 2}]]}), tmp_path / "b.parquet")
    for place in tmp_path, tmp_path / "b.parquet":
        with pytest.raises(cs.SchemaError, match=lost):
            cs.convert(place, place, mode="overwrite", schema=schema)
    cs.convert(tmp_path, tmp_path, mode="overwrite", schema=schema, columns="a")
    assert pl.read_parquet(tmp_path).rows() == [(1,), (2,)]


def test_a_table_with_no_partitions_is_not_filtered_in_place(tmp_path):
    pq.write_table(pa.table({"a": [1, 2]}), tmp_path / "a.parquet")
    with pytest.raises(cs.UnsupportedError, match="would delete every row"):
        cs.convert(tmp_path, tmp_path, mode="overwrite_partitions", filters="a = 1")


def test_replacing_one_file_removes_its_tables_summary(tmp_path):
    (tmp_path / "k=1").mkdir()
    pq.write_table(rows := pa.table({"a": [1]}), file := tmp_path / "k=1" / "a.parquet")
    pq.write_metadata(rows.schema, summary := tmp_path / "_metadata")
    cs.write_table(rows, tmp_path / "other.parquet")
    assert summary.exists()
    cs.convert(file, file, compression="gzip")
    assert not summary.exists()

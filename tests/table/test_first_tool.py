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

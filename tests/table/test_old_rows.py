"""An accepted write leaves the old rows as they were, and damage to them is an error."""

import pyarrow as pa
import pytest

import colstore as cs


def test_a_text_bucket_that_ends_inside_a_line_is_an_error(tmp_path):
    cs.write_table(pa.table({"a": [100998]}), tmp_path, format="textfile", bucket_by="a", buckets=1)
    (tmp_path / "000000_0").write_text("100")
    with pytest.raises(cs.CorruptFileError, match="truncated"):
        cs.read_table(tmp_path)


@pytest.mark.parametrize("text", ["1|x\n2|y\n3|z\n", "3|z\n"])
@pytest.mark.parametrize("schema", [None, "a bigint, s string"])
def test_an_edited_text_file_keeps_its_definition(text, schema, tmp_path):
    path = tmp_path / "t.txt"
    cs.write_table(pa.table({"a": [1, 2], "s": ["x", "y"]}), path, properties={"field.delim": "|"})
    path.write_text(text)
    with pytest.warns(UserWarning, match="still read"):
        assert cs.read_table(path, schema=schema).to_pylist()[-1] == {"a": 3, "s": "z"}


STRINGS = pa.table({"a": ["x", "y"], "b": ["1", None]})


@pytest.mark.parametrize(
    ("table", "name", "rows", "properties"),
    [
        ("(a string, b string)", "f.txt", STRINGS, {"field.delim": "|"}),
        ("(a string, b string)", "f.txt", STRINGS, {"serialization.null.format": "none"}),
        ("(a string, b string)", "f.txt", STRINGS.select(["b", "a"]), {}),
        ("(a int, b string)", "f.txt", STRINGS, {}),
        ("(a int, b string) STORED AS ORC", "f.orc", STRINGS, {}),
        ("(a tinyint) STORED AS PARQUET", "f.parquet", pa.table({"a": [300]}), {}),
        ("(a string, b string)", "f.txt", "x,1\ny,2\n", {}),
    ],
)
def test_load_data_refuses_what_the_table_would_misread(table, name, rows, properties, tmp_path):
    path = tmp_path / name
    if isinstance(rows, str):
        path.write_text(rows)
    else:
        cs.write_table(rows, path, properties=properties)
    session = cs.connect(tmp_path / "wh")
    session.sql(f"CREATE TABLE t {table}")
    with pytest.raises(cs.ColstoreError, match=name):
        session.sql(f"LOAD DATA INPATH '{path}' INTO TABLE t")
    assert path.exists()
    assert session.sql("SELECT * FROM t").to_table().num_rows == 0


def test_load_data_moves_a_file_that_fits_and_drops_its_definition(tmp_path):
    cs.write_table(STRINGS, tmp_path / "f.txt")
    session = cs.connect(tmp_path / "wh")
    session.sql("CREATE TABLE t (a string, b string)")
    session.sql(f"LOAD DATA INPATH '{tmp_path}/f.txt' INTO TABLE t")
    assert session.sql("SELECT * FROM t").to_table().equals(STRINGS)
    assert [path.name for path in tmp_path.iterdir()] == ["wh"]

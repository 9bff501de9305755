"""An accepted write leaves the old rows as they were, and damage to them is an error."""

import datetime
import decimal
import os

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

import colstore as cs

WIDENINGS = [
    (pa.array([5], pa.duration("s")), pa.array([7 * 10**9], pa.duration("ns"))),
    (pa.array([datetime.time(12, 30)], pa.time32("s")), pa.array([0], pa.time64("us"))),
    (pa.array(["abcd"]), pa.array([b"xyz"])),
    (pa.array([0.1], pa.float32()), pa.array([0.5])),
    (pa.array([5], pa.int8()), pa.array([2**40])),
    (pa.array([5], pa.int32()), pa.array([0.25])),
    (pa.array([decimal.Decimal("1.5")]), pa.array([decimal.Decimal("10.25")])),
    (pa.array([253402214400], pa.timestamp("s")), pa.array([10**9], pa.timestamp("ns"))),
]


@pytest.mark.parametrize("format", ["textfile", "csv", "sequencefile"])
@pytest.mark.parametrize(("old", "new"), WIDENINGS, ids=lambda values: str(values.type))
def test_widening_text_keeps_both_old_and_new_values(format, old, new, tmp_path):
    cs.write_table(pa.table({"v": old}), tmp_path, format=format)
    cs.write_table(pa.table({"v": new, "added": [1]}), tmp_path, mode="append")
    found = cs.read_table(tmp_path)
    assert found["v"][:1].cast(old.type).to_pylist() == old.to_pylist()
    assert found["v"][1:].cast(new.type).to_pylist() == new.to_pylist()
    assert found["added"].to_pylist() == [None, 1]


def test_a_value_that_the_kept_type_cannot_hold_is_refused(tmp_path):
    old = pa.table({"v": pa.array([[5]], pa.list_(pa.duration("s")))})
    cs.write_table(old, tmp_path, format="textfile")
    with pytest.raises(cs.SchemaError):
        cs.write_table(
            pa.table({"v": pa.array([[7]], pa.list_(pa.duration("ns")))}), tmp_path, mode="append"
        )
    assert cs.read_table(tmp_path).equals(old)


@pytest.mark.parametrize("format", ["textfile", "csv", "sequencefile", "orc", "parquet"])
@pytest.mark.parametrize("cut", ["all", "last line", "last bytes"])
def test_a_file_of_ours_that_is_cut_short_is_an_error(format, cut, tmp_path):
    rows = pa.table({"a": [100997, 100998, 100999], "p": [1, 2, 2]})
    cs.write_table(rows, tmp_path, format=format, partition_by="p")
    (file,) = (tmp_path / "p=2").iterdir()
    file.write_bytes(file.read_bytes()[: {"all": 0, "last line": -7, "last bytes": -4}[cut]])
    with pytest.raises(cs.CorruptFileError, match=file.name):
        cs.read_table(tmp_path)
    assert not cs.verify(tmp_path).ok


def test_a_text_bucket_that_ends_inside_a_line_is_an_error(tmp_path):
    cs.write_table(pa.table({"a": [100998]}), tmp_path, format="textfile", bucket_by="a", buckets=1)
    (tmp_path / "000000_0").write_text("100")
    with pytest.raises(cs.CorruptFileError, match="3 of its 7 bytes"):
        cs.read_table(tmp_path)
    (tmp_path / "000000_0").write_text("100998\n100")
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


@pytest.mark.parametrize("stored_as", ["ORC", "PARQUET", "TEXTFILE"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_column_cannot_gain_both_nanoseconds_and_far_dates(stored_as, order, tmp_path):
    first, second = ["2020-01-01 00:00:00.123456789", "9999-12-31 00:00:00"][::order]
    session = cs.connect(tmp_path)
    session.sql(f"CREATE TABLE t (at timestamp) STORED AS {stored_as}")
    for value in (first, first, "2020-01-01 00:00:00.5"):
        session.sql(f"INSERT INTO t VALUES ('{value}')")
    with pytest.raises(cs.SchemaError):
        session.sql(f"INSERT INTO t VALUES ('{second}')")
    assert cs.read_table(tmp_path / "t").num_rows == 3


@pytest.mark.parametrize("format", ["orc", "parquet"])
def test_an_emptied_bucket_of_ours_is_an_error_and_hives_is_not(format, tmp_path):
    cs.write_table(pa.table({"a": range(9)}), tmp_path, format=format, bucket_by="a", buckets=2)
    (tmp_path / "000001_0_copy_1").touch()
    assert cs.read_table(tmp_path).num_rows == 9
    next(tmp_path.glob("000000_0*")).write_bytes(b"")
    with pytest.raises(cs.CorruptFileError, match="000000_0"):
        cs.read_table(tmp_path)
    assert not cs.verify(tmp_path).ok


def bucketed(path, format, **options):
    rows = pa.table({"a": range(100_000, 100_020), "p": [1, 2] * 10})
    cs.write_table(rows, path, format=format, bucket_by="a", buckets=3, partition_by="p", **options)


@pytest.mark.parametrize("format", ["textfile", "sequencefile", "csv", "json", "arrow"])
@pytest.mark.parametrize("kept", [0, -7])
def test_a_bucket_that_is_emptied_or_cut_at_a_rows_end_is_an_error(format, kept, tmp_path):
    bucketed(tmp_path, format)
    file = next(tmp_path.glob("p=2/000001_0*"))
    file.write_bytes(file.read_bytes()[:kept])
    bucketed(tmp_path, format, mode="append")
    for source in tmp_path, tmp_path / "p=2", f"{tmp_path}/p=*":
        with pytest.raises(cs.CorruptFileError, match=r"000001_0.*it has only"):
            cs.read_table(source)
    assert cs.read_table(tmp_path, filters="p = 1").num_rows == 20
    file.unlink()
    assert 30 < cs.read_table(tmp_path).num_rows < 40


def test_buckets_that_hive_has_overwritten_are_not_cut(tmp_path):
    bucketed(tmp_path, "textfile")
    os.utime(tmp_path / "_colstore.json", (1, 1))
    (tmp_path / "p=2" / "000000_0").write_text("")
    count = cs.read_table(tmp_path).num_rows
    bucketed(tmp_path, "textfile", mode="append")
    assert cs.read_table(tmp_path).num_rows == count + 20


def test_an_emptied_file_of_ours_with_no_suffix_is_an_error(tmp_path):
    pyarrow.orc.write_table(pa.table({"a": [1]}), tmp_path / "000000_0")
    cs.write_table(pa.table({"a": [2]}), tmp_path, mode="append")
    next(tmp_path.glob("part-*")).write_bytes(b"")
    with pytest.raises(cs.CorruptFileError, match="lost all"):
        cs.read_table(tmp_path)


def test_one_text_file_that_is_cut_is_told_from_one_that_is_edited(tmp_path):
    cs.write_table(pa.table({"a": range(1000, 1100)}), path := tmp_path / "t.txt")
    text = path.read_text()
    for kept in 0, 250:
        path.write_text(text[:kept])
        with pytest.raises(cs.CorruptFileError, match="truncated"):
            cs.read_table(path)
    path.write_text(text.replace("1020\n", ""))
    with pytest.warns(UserWarning, match="still read"):
        assert cs.read_table(path).num_rows == 99


def test_writing_a_text_file_does_not_list_its_folder(tmp_path, monkeypatch):
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(path) or listdir(path))
    cs.write_table(STRINGS, tmp_path / "t.txt")
    assert str(tmp_path) not in listed
    assert sorted(listdir(tmp_path)) == ["_t.txt.colstore.json", "t.txt"]


@pytest.mark.parametrize("stored_as", ["ORC", "TEXTFILE"])
def test_drop_leaves_strays_that_are_named_like_buckets(stored_as, tmp_path):
    session = cs.connect(tmp_path)
    session.sql(f"CREATE TABLE t (a int) CLUSTERED BY (a) INTO 3 BUCKETS STORED AS {stored_as}")
    session.sql("INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)")
    strays = ["000000_0_copy_7", "240131_1200.jpg"]
    for name in strays:
        (tmp_path / "t" / name).write_text("1\n")
    session.sql("DROP TABLE t")
    assert sorted(path.name for path in tmp_path.glob("t/[!_]*")) == strays


def test_load_data_gives_a_sequencefile_the_tables_delimiters(tmp_path):
    cs.write_table(STRINGS, tmp_path / "f.seq", properties={"field.delim": "|"})
    session = cs.connect(tmp_path / "wh")
    session.sql("CREATE TABLE t (a string, b string) STORED AS SEQUENCEFILE")
    session.sql(f"LOAD DATA INPATH '{tmp_path}/f.seq' INTO TABLE t")
    assert b"x\x011" in next(tmp_path.glob("wh/t/part-*")).read_bytes()
    assert session.sql("SELECT * FROM t").to_table().equals(STRINGS)


def test_load_data_stores_a_column_as_the_table_does_and_loses_none(tmp_path):
    session = cs.connect(tmp_path / "wh")
    session.sql("CREATE TABLE t (a int, at timestamp) STORED AS PARQUET")
    far = datetime.datetime(9999, 1, 1)
    pq.write_table(pa.table({"a": [1], "at": [far], "extra": [2]}), path := tmp_path / "f.parquet")
    with pytest.raises(cs.SchemaError, match="'extra', which would be lost"):
        session.sql(f"LOAD DATA INPATH '{path}' INTO TABLE t")
    session.sql(f"LOAD DATA LOCAL INPATH '{path}' INTO TABLE t")
    assert pq.read_schema(next(tmp_path.glob("wh/t/part-*"))).types[0] == pa.int32()
    assert session.sql("SELECT * FROM t").to_table().to_pylist() == [{"a": 1, "at": far}]


@pytest.mark.parametrize("format", ["orc", "textfile"])
@pytest.mark.parametrize("order", [1, -1])
def test_load_data_cannot_mix_nanoseconds_and_far_dates(format, order, tmp_path):
    values = [pa.array([1], pa.timestamp("ns")), pa.array([datetime.datetime(9999, 1, 1)])][::order]
    session = cs.connect(tmp_path / "wh")
    session.sql(f"CREATE TABLE t (at timestamp) STORED AS {format}")
    for name, column in zip("ab", values, strict=True):
        cs.write_table(pa.table({"at": column}), tmp_path / name, format=format)
    session.sql(f"LOAD DATA INPATH '{tmp_path}/a' INTO TABLE t")
    with pytest.raises(cs.SchemaError, match="both nanoseconds and dates"):
        session.sql(f"LOAD DATA INPATH '{tmp_path}/b' INTO TABLE t")
    assert (tmp_path / "b").exists()
    assert session.sql("SELECT * FROM t").to_table().num_rows == 1

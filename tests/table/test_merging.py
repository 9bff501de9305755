"""Folders of files that were not written as one table."""

import datetime
import itertools

import pyarrow as pa
import pytest

import colstore as cs


def write(folder, *columns):
    for number, cells in enumerate(columns):
        (folder / f"{number:02}.csv").write_text("n,v\n" + "".join(f"1,{c}\n" for c in cells))


@pytest.mark.parametrize(
    "columns",
    [
        (["007"], ["7"]),
        (["1.50", "+2"], ["x"]),
        (["TRUE"], ["1"]),
        (["1"], ["2.5"]),
        (["NA"], ["3"], [""]),
        (["NA"], [""]),
        (["NA"], ["2024-01-31"]),
        (["31/01/2024"], ["2024-02-01 10:30:00"]),
        (["2024-01-31"], ["soon"]),
        (*[["1", "NA"]] * 20, ["A1"]),
    ],
)
def test_csv_files_read_as_their_rows_would_in_one(columns, tmp_path):
    for name, parts in (("parts", columns), ("whole", [itertools.chain(*columns)])):
        (tmp_path / name).mkdir()
        write(tmp_path / name, *parts)
    whole = cs.read_table(tmp_path / "whole")
    assert cs.read_table(tmp_path / "parts") == whole
    assert cs.read_table(tmp_path / "parts" / "*.csv") == whole


def test_csv_files_keep_digits_and_far_dates(tmp_path):
    write(tmp_path, ["007"], ["7"])
    assert cs.read_table(tmp_path, filters="v = '7'")["v"].to_pylist() == ["7"]
    write(tmp_path, ["9999-12-31"], ["2024-01-01 00:00:00.5"])
    assert cs.read_table(tmp_path)["v"][0].as_py() == datetime.datetime(9999, 12, 31)
    write(tmp_path, ["9007199254740993"], ["0.5"])
    assert list(map(str, cs.read_table(tmp_path)["v"])) == ["9007199254740993.0", "0.5"]


def test_notes_do_not_become_rows(tmp_path):
    cs.write_table(pa.table({"name": ["a"], "n": [1]}), tmp_path / "a.orc")
    (tmp_path / "README.txt").write_text("Exported on Monday\n")
    with pytest.raises(cs.SchemaError, match=r"README\.txt: its lines have no fields"):
        cs.read_table(tmp_path)


def test_a_file_of_another_table_is_not_read_as_nulls(tmp_path):
    cs.write_table(pa.table({"id": [1]}), f"{tmp_path}/t/")
    cs.write_table(pa.table({"other": [2]}), tmp_path / "t" / "copied.orc")
    with pytest.raises(cs.SchemaError, match=r"copied\.orc: none of its columns \(other\)"):
        cs.read_table(tmp_path / "t")
    with cs.connect() as session, pytest.raises(cs.SchemaError, match="none of its columns"):
        session.sql(
            "CREATE TABLE t (id int) STORED AS ORC;"
            f"LOAD DATA LOCAL INPATH '{tmp_path}/t/copied.orc' INTO TABLE t"
        )


@pytest.mark.parametrize("pattern", ["k=*", "k=*/*.txt"])
def test_partitions_that_a_shell_has_listed_keep_their_keys(pattern, tmp_path):
    table = pa.table({"id": [1, 2], "k": ["01", "2"]})
    cs.write_table(table, tmp_path, partition_by="k", format="textfile")
    assert cs.read_table(sorted(tmp_path.glob(pattern))) == table


@pytest.mark.parametrize("log", ["_delta_log", ".hoodie"])
def test_tables_with_a_log_are_refused(log, tmp_path):
    table = pa.table({"id": [1]})
    cs.write_table(table, tmp_path / "part-00000.parquet")
    (tmp_path / log).mkdir()
    with pytest.raises(cs.UnsupportedError, match="deleted rows"):
        cs.read_table(tmp_path)
    for mode in ("append", "overwrite"):
        with pytest.raises(cs.UnsupportedError, match="deleted rows"):
            cs.write_table(table, tmp_path, mode=mode)
    assert cs.read_table(tmp_path / "part-00000.parquet") == table


def test_a_statements_buckets_are_used_only_where_the_files_bear_it_out(tmp_path):
    table = pa.table({"id": pa.array(range(20), "int32")})
    cs.write_table(table, tmp_path / "ours", bucket_by="id", buckets=4)
    (tmp_path / "plain").mkdir()
    cs.write_table(table, tmp_path / "plain" / "000000_0", format="orc")
    for name, clause in (
        ("plain", "4 BUCKETS"),
        ("ours", "8 BUCKETS"),
        ("ours", "4 BUCKETS STORED AS ORC TBLPROPERTIES ('bucketing_version'='2')"),
    ):
        schema = f"CREATE TABLE t (id int) CLUSTERED BY (id) INTO {clause}"
        found = cs.read_table(tmp_path / name, schema=schema, filters="id IN (5, 7)")
        assert sorted(found["id"].to_pylist()) == [5, 7]


@pytest.mark.parametrize("name", ["A", "_col0"])
def test_inspect_matches_columns_as_a_read_does(name, tmp_path):
    cs.write_table({"a": [1]}, tmp_path / "0.orc")
    cs.write_table({name: [5]}, tmp_path / "1.orc")
    assert [(c.name, c.minimum, c.maximum) for c in cs.inspect(tmp_path).columns] == [("a", 1, 5)]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ([{"Ab": 1, "AB": 2}, {"ab": 3}], {"Ab": [1, 3], "AB": [2, None]}),
        (
            [{"ab": 1}, {"Ab": 2, "AB": 3}, {"AB": 5, "Ab": 4}],
            {"ab": [1, 2, 4], "AB": [None, 3, 5]},
        ),
        ([{"ab": 1, "AB": 2}, {"Ab": 3, "aB": 4}], {"ab": [1, 3], "AB": [2, 4]}),
    ],
)
def test_names_that_differ_only_in_case_pair_off(files, expected, tmp_path):
    for number, row in enumerate(files):
        cs.write_table(pa.Table.from_pylist([row | {"s": row}]), tmp_path / f"{number}.parquet")
    found = cs.read_table(tmp_path)
    assert found.drop_columns("s").to_pydict() == expected
    assert found["s"].to_pylist() == pa.table(expected).to_pylist()

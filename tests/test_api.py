import datetime
import io
import json
import pickle
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

import colstore as cs
from tests.strategies import assert_same

NAMES = ["t.orc", "t.parquet", "t.txt", "t.txt.gz", "t.seq", "t.csv", "t.tsv", "t.csv.zst"]
TABLE = pa.table({"id": [1, 2, 3, 4], "name": ["a", None, "c", "d"], "x": [0.5, 1.5, None, 2.5]})


@pytest.mark.parametrize("name", NAMES)
def test_round_trip_columns_filters_and_limit(name, tmp_path):
    path = tmp_path / name
    result = cs.write_table(TABLE, path, verify=True)
    assert (result.rows, result.stored_bytes) == (4, path.stat().st_size)
    assert_same(cs.read_table(path), TABLE)
    assert cs.read_table(path, columns=["X", "id"], limit=2).equals(TABLE.select(["x", "id"])[:2])
    assert cs.read_table(path, columns="name", filters="id > 2").to_pydict() == {"name": ["c", "d"]}
    assert cs.read_table(path, filters=[("id", "in", [2, 9])]).equals(TABLE[1:2])
    assert cs.read_table(path, filters="id > 9").schema == TABLE.schema
    assert cs.read_table(path, columns=[], filters="x > 1").shape == (2, 0)
    assert cs.scan(path).count_rows() == 4
    assert cs.verify(path).ok
    assert (
        sum(region.length for region in cs.inspect(path).files[0][1].regions) == result.stored_bytes
    )


@pytest.mark.parametrize("name", NAMES[:5])
def test_empty_table(name, tmp_path):
    cs.write_table(TABLE[:0], tmp_path / name)
    assert_same(cs.read_table(tmp_path / name), TABLE[:0])


@pytest.mark.parametrize("format", ["orc", "parquet", "sequencefile", "textfile", "csv"])
def test_format_is_found_without_a_suffix(format, tmp_path):
    cs.write_table(TABLE, tmp_path / "data", format=format)
    assert cs.scan(tmp_path / "data").definition.format == format
    assert cs.read_table(tmp_path / "data").equals(TABLE)


def test_sources(tmp_path):
    for name in ("a.orc", "b.parquet", "c[1].orc"):
        cs.write_table(TABLE, tmp_path / name)
    sources = {
        str(tmp_path / "*.orc"): 8,
        tmp_path / "c[1].orc": 4,
        tmp_path: 12,
        (tmp_path / "a.orc", str(tmp_path / "b.parquet")): 8,
        (tmp_path / "a.orc").as_uri(): 4,
        io.BytesIO((tmp_path / "b.parquet").read_bytes()): 4,
    }
    for source, rows in sources.items():
        assert cs.read_table(source).equals(pa.concat_tables([TABLE] * (rows // 4)))
    with open(tmp_path / "a.orc", "rb") as file:
        assert cs.read_table(file).equals(TABLE)
        assert not file.closed


@pytest.mark.parametrize("name", ["t.orc", "t.parquet", "t.txt"])
def test_fields_of_structs(name, tmp_path):
    rows = [{"a": {"b": 1, "c": "x"}, "xs": [{"p": 1, "q": 2}], "d.e": 5}, {"a": None}]
    cs.write_table(pa.Table.from_pylist(rows), tmp_path / name)
    table = cs.read_table(tmp_path / name, columns=["a.b", "xs.q", "d.e"])
    assert table.to_pydict() == {"a": [{"b": 1}, None], "xs": [[{"q": 2}], None], "d.e": [5, None]}
    table = cs.read_table(tmp_path / name, columns=["a.b"], filters="a.c = 'x'")
    assert table.to_pylist() == [{"a": {"b": 1}}]
    with pytest.raises(cs.SchemaError, match=r"did you mean 'a\.[bc]'"):
        cs.read_table(tmp_path / name, columns=["a.z"])


@pytest.mark.parametrize("name", ["t.orc", "t.parquet"])
def test_one_field_reads_only_its_bytes(name, tmp_path):
    big = pa.array([hash(str(n)) for n in range(50_000)])
    struct = pa.StructArray.from_arrays([pa.array([1] * 50_000), big], ["b", "c"])
    cs.write_table(pa.table({"a": struct}), tmp_path / name)
    scan = cs.scan(tmp_path / name, columns=["a.b"])
    assert scan.to_table().num_rows == 50_000
    assert scan.stats.bytes_read < scan.stats.bytes_total / 20


@pytest.mark.parametrize("name", ["t.orc", "t.parquet"])
@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, 16, 2),
        pd.Index(["p", "q", "r"], name="key"),
        pd.MultiIndex.from_tuples([(1, "a"), (1, "b"), (2, "a")], names=["n", "s"]),
    ],
)
def test_pandas_index_survives(name, index, tmp_path):
    frame = pd.DataFrame({"v": [3, 1, 2]}, index=index)
    cs.write_table(frame, tmp_path / name)
    pd.testing.assert_frame_equal(cs.read_table(tmp_path / name).to_pandas(), frame)
    cs.write_table(frame, tmp_path / name, sort_by="v")
    pd.testing.assert_frame_equal(
        cs.read_table(tmp_path / name).to_pandas(), frame.sort_values("v")
    )


def test_other_tools_consume_a_scan_and_feed_a_write(tmp_path):
    cs.write_table(pl.from_arrow(TABLE), tmp_path / "t.orc")
    scan = cs.scan(tmp_path / "t.orc", filters="id > 1")
    assert duckdb.sql("select sum(id) from scan").fetchall() == [(9,)]
    assert pl.DataFrame(scan)["name"].to_list() == [None, "c", "d"]
    assert pd.DataFrame.from_arrow(scan)["id"].tolist() == [2, 3, 4]
    assert scan.stats.rows_returned == 3
    assert [batch.num_rows for batch in scan] == [3]
    cs.write_table(duckdb.sql("select 42 as n"), tmp_path / "d.parquet")
    assert pq.read_table(tmp_path / "d.parquet").to_pydict() == {"n": [42]}


def test_writer_publishes_on_close_only(tmp_path):
    path = tmp_path / "t.orc"
    with cs.Writer(path, "id int, name string, x double") as writer:
        writer.write(TABLE)
        writer.write(TABLE.select(["x", "name", "id"]).to_batches()[0])
        assert not path.exists()
    assert pyarrow.orc.read_table(path)["id"].equals(pa.chunked_array([[1, 2, 3, 4] * 2], "int32"))
    with pytest.raises(cs.ColstoreError, match="is closed"):
        writer.write(TABLE)
    for wrong in (TABLE.drop_columns("x"), TABLE.set_column(0, "id", pa.array([2**40] * 4))):
        with (
            pytest.raises(cs.SchemaError, match=r"t\.orc: "),
            cs.Writer(path, writer.schema) as other,
        ):
            other.write(wrong)
    cs.Writer(path, TABLE.schema).write(TABLE)
    assert cs.scan(path).count_rows() == 8
    assert list(tmp_path.iterdir()) == [path]


def test_create_table_statement_as_schema(tmp_path):
    statement = (
        "CREATE TABLE t (id int) PARTITIONED BY (y smallint) "
        "ROW FORMAT DELIMITED FIELDS TERMINATED BY '|' STORED AS TEXTFILE"
    )
    with cs.Writer(tmp_path / "t", statement) as writer:
        writer.write(pa.table({"id": [1], "y": [7]}))
    (tmp_path / "t" / "_colstore.json").unlink()
    table = cs.read_table(tmp_path / "t", schema=statement)
    assert table.equals(pa.table([[1], [7]], pa.schema({"id": pa.int32(), "y": pa.int16()})))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("t.orc", {"properties": {"orc.stripe.sise": 1}}, "did you mean 'orc.stripe.size'"),
        ("t.orc", {"format": "parqet"}, "did you mean 'parquet'"),
        ("t.orc", {"compression": "zsdt"}, "did you mean 'zstd'"),
        ("t.orc", {"compression": "bzip2"}, "it takes .*zstd.* goes with .*textfile"),
        ("t.orc", {"compression": "zstd", "compat": "legacy"}, "under compat='legacy'"),
        ("t.orc", {"compat": "legasy"}, "did you mean 'legacy'"),
        ("t.orc", {"mode": "apend"}, "did you mean 'append'"),
        ("t.orc", {"mode": "append"}, "cannot be appended"),
        ("t.orc", {"bloom_filters": ["nme"]}, "did you mean 'name'"),
        ("t.orc", {"buckets": 4}, "go together"),
        ("t.txt", {"bloom_filters": ["id"]}, "no bloom filters"),
        ("t.txt", {"compression": "gzip"}, "call it 't.txt.gz'"),
        ("t.dat", {}, "pass format="),
        ("t", {"partition_by": ["nme"]}, "did you mean 'name'"),
        ("t", {"partition_by": ["id", "name", "x"]}, "no column to store"),
        ("t", {"target_size": "big"}, "number of bytes, such as"),
        ("t", {"bucket_by": "id", "buckets": 0}, "must be from 1"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(name, options, message, tmp_path):
    with pytest.raises(cs.ColstoreError, match=message) as caught:
        cs.write_table(TABLE, tmp_path / name, **options)
    assert str(caught.value).startswith(f"{tmp_path / name}: ")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["nme"]}, "did you mean 'name'"),
        ({"filters": "nme = 'a'"}, "did you mean 'name'"),
        ({"format": "ork"}, "did you mean 'orc'"),
        ({"properties": {"field.delimiter": ","}}, "did you mean 'field.delim'"),
        ({"timestamp_unit": "micro"}, "choose from"),
        ({"schema": "id integr"}, "did you mean"),
        ({"schema": "name int"}, "does not convert"),
        ({"format": "textfile"}, "looks like orc"),
    ],
)
def test_bad_read_options_name_the_file(options, message, tmp_path):
    cs.write_table(TABLE, tmp_path / "t.orc")
    with pytest.raises(cs.ColstoreError, match=message) as caught:
        cs.read_table(tmp_path / "t.orc", **options)
    assert str(caught.value).startswith(f"{tmp_path / 't.orc'}: ")
    assert pickle.loads(pickle.dumps(caught.value)).args == caught.value.args


def test_compression_by_property_and_legacy_default(tmp_path):
    cs.write_table(TABLE, tmp_path / "t.orc", properties={"orc.compress": "SNAPPY"})
    assert pyarrow.orc.ORCFile(tmp_path / "t.orc").compression == "SNAPPY"
    cs.write_table(TABLE, tmp_path / "t.orc", compat="legacy")
    assert pyarrow.orc.ORCFile(tmp_path / "t.orc").compression == "ZLIB"


def test_far_timestamps_restart_in_microseconds(tmp_path):
    (tmp_path / "t.txt").write_text("2020-01-01 00:00:00\n9999-12-31 00:00:00\n")
    expected = [datetime.datetime(2020, 1, 1), datetime.datetime(9999, 12, 31)]
    assert cs.read_table(tmp_path / "t.txt", schema="t timestamp")["t"].to_pylist() == expected
    cs.convert(tmp_path / "t.txt", tmp_path / "t.orc", schema="t timestamp", verify=True)
    assert cs.read_table(tmp_path / "t.orc", schema="t timestamp")["t"].to_pylist() == expected
    with pytest.raises(cs.SchemaError, match='timestamp_unit="us"'):
        list(cs.scan(tmp_path / "t.txt", schema="t timestamp"))
    (tmp_path / "t.txt").write_text("2020-01-01 00:00:00.000000001\n9999-12-31 00:00:00\n")
    with pytest.raises(cs.SchemaError, match='timestamp_unit="us"'):
        cs.read_table(tmp_path / "t.txt", schema="t timestamp")
    table = cs.read_table(tmp_path / "t.txt", schema="t timestamp", timestamp_unit="us")
    assert table["t"].to_pylist() == expected


def test_reports_are_json(tmp_path):
    cs.write_table(TABLE, tmp_path / "t", partition_by="id")
    reports = [
        cs.convert(tmp_path / "t", tmp_path / "t.parquet"),
        cs.inspect(tmp_path / "t"),
        cs.verify(tmp_path / "t"),
        cs.diff(tmp_path / "t", tmp_path / "t.parquet"),
    ]
    converted, inspected, verified, compared = (
        json.loads(json.dumps(r.as_dict())) for r in reports
    )
    assert (converted["rows"], converted["format"]) == (4, "parquet")
    assert (inspected["rows"], inspected["partitions"], inspected["file_count"]) == (4, 4, 4)
    summary = inspected["columns"][1]
    assert (summary["nulls"], summary["minimum"], summary["maximum"]) == (1, 0.5, 2.5)
    assert verified["ok"]
    assert compared["equal"]


@pytest.mark.parametrize("name", ["t.orc", "t.parquet"])
def test_a_plain_read_imports_nothing_heavy(name, tmp_path):
    cs.write_table(TABLE, tmp_path / name)
    code = (
        "import sys, colstore; assert 'pyarrow' not in sys.modules;"
        "colstore.read_table(sys.argv[1], limit=2); print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / name], text=True)
    assert not {"pandas", "colstore.sql.parse", "pyarrow.compute", "rich"} & set(output.split())


@pytest.mark.parametrize("name", NAMES)
def test_null_in_a_column_declared_not_null_is_refused(name, tmp_path):
    schema = pa.schema([pa.field("x", pa.float64(), nullable=False)])
    with pytest.raises(cs.SchemaError, match="declared not null"):
        cs.write_table(pa.table([TABLE["x"]], schema=schema), tmp_path / name)


def test_an_empty_path_is_not_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(cs.UnsupportedError, match="path is empty"):
        cs.write_table(TABLE, "", mode="overwrite")


def test_a_caller_may_refill_its_array_after_each_write(tmp_path):
    values = np.zeros(2, np.int64)
    with cs.Writer(tmp_path / "t.orc", "n bigint") as writer:
        for number in range(3):
            values[:] = number
            writer.write(pa.table({"n": values}))
    assert cs.read_table(tmp_path / "t.orc")["n"].to_pylist() == [0, 0, 1, 1, 2, 2]

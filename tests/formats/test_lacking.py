"""Formats that are known by another suffix, or known and not supported."""

import io
import zipfile

import pyarrow as pa
import pytest

import colstore as cs

TABLE = pa.table({"a": [1]})


def zipped(member):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr(member, "a\n1\n")
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "format"),
    [
        ("000000_0", b"RCF\x01\0\0\0\0\x01", "RCFile"),
        ("000000_0", b"SEQ\x06-org.apache.hadoop.hive.ql.io.RCFile$KeyBuffer\0", "RCFile"),
        ("t.xlsx", zipped("[Content_Types].xml"), "Excel"),
        ("t.csv", zipped("xl/workbook.xml"), "Excel"),
        ("t.xls", b"<html>", "Excel"),
        ("t.csv.zip", zipped("t.csv"), "ZIP"),
    ],
)
@pytest.mark.parametrize("schema", [None, "a int"])
def test_the_error_names_the_format(tmp_path, name, data, format, schema):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(cs.UnsupportedError, match=f"{name}.*{format} files; "):
        cs.read_table(tmp_path / name, schema=schema)


def test_a_target_is_named_too(tmp_path):
    with pytest.raises(cs.UnsupportedError, match="Excel"):
        cs.write_table(TABLE, tmp_path / "t.xlsx")
    with pytest.raises(cs.UnsupportedError, match="RCFile"):
        cs.write_table(TABLE, tmp_path / "t", format="rcfile")


@pytest.mark.parametrize(
    ("suffix", "format"),
    [("pq", "parquet"), ("PARQ", "parquet"), ("jsonl", "json"), ("feather", "arrow")],
)
def test_other_names(tmp_path, suffix, format):
    assert cs.write_table(TABLE, tmp_path / f"t.{suffix}").format == format
    assert cs.write_table(TABLE, f"{tmp_path}/folder/", format=suffix).format == format
    assert cs.read_table(tmp_path / "folder") == TABLE


def test_compare_takes_every_format(tmp_path):
    table = pa.table({"n": range(300), "s": ["a", "b", None] * 100})
    cs.write_table(table, tmp_path / "t.jsonl")
    formats = ["csv", "json", "avro", "arrow"]
    found = cs.compare(tmp_path / "t.jsonl", formats=formats, codecs=["zstd"], goal="size")
    assert {each.layout.format for each in found.candidates} >= {*formats}

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings

import colstore as cs
from colstore.formats.ipc import reader, writer
from tests.strategies import assert_same, tables

TABLE = pa.table({"n": range(100), "s": [{"a": 1, "b": [{"x": 1, "y": "é"}]}, None] * 50})


@settings(max_examples=60)
@given(tables())
def test_what_is_written_reads_back(tmp_path_factory, table):
    path = tmp_path_factory.mktemp("ipc") / "t.arrow"
    cs.write_table(table, path)
    assert_same(cs.read_table(path), table)
    assert_same(pa.ipc.open_file(path).read_all(), table)


@pytest.mark.parametrize("codec", ["none", "lz4", "zstd"])
def test_polars_both_ways(tmp_path, codec):
    cs.write_table(TABLE, tmp_path / "ours.feather", compression=codec)
    frame = pl.read_ipc(tmp_path / "ours.feather")
    assert frame.to_dicts() == TABLE.to_pylist()
    frame.write_ipc(tmp_path / "theirs", compression=codec.replace("none", "uncompressed"))
    assert cs.read_table(tmp_path / "theirs").to_pylist() == TABLE.to_pylist()


@pytest.mark.parametrize("start", [pa.ipc.new_file, pa.ipc.new_stream])
def test_files_and_streams_of_many_batches(tmp_path, monkeypatch, start):
    monkeypatch.setattr(reader, "_SPLIT_BYTES", 2000)
    path = tmp_path / "t.arrow"
    with start(str(path), TABLE.schema) as out:
        out.write_table(TABLE, max_chunksize=7)
    assert cs.read_table(path) == TABLE
    assert cs.scan(path).count_rows() == cs.inspect(path).rows == 100
    assert cs.read_table(path, columns=["s.b.y", "n"], filters="n in (7, 8)").to_pylist() == [
        {"s": None, "n": 7},
        {"s": {"b": [{"y": "é"}]}, "n": 8},
    ]
    path.write_bytes(path.read_bytes()[:-30])
    assert not cs.verify(path).ok


@pytest.mark.parametrize("held", [1, 1 << 20])
def test_batches_with_different_dictionaries(tmp_path, monkeypatch, held):
    monkeypatch.setattr(writer, "_HELD_BYTES", held)
    parts = [pa.table({"c": pa.array(words).dictionary_encode()}) for words in ("ab", "cb", "d")]
    with cs.Writer(tmp_path / "t.arrow", parts[0].schema) as out:
        for part in parts:
            out.write(part)
    found = pl.read_ipc(tmp_path / "t.arrow")["c"]
    assert (found.to_list(), found.dtype == pl.String) == ([*"abcbd"], held == 1)


@pytest.mark.parametrize("codec", ["none", "lz4", "zstd"])
def test_inspect_names_the_codec(tmp_path, codec):
    table = TABLE.append_column("d", pa.array(["a", "b"] * 50).dictionary_encode())
    cs.write_table(table, tmp_path / "ours.arrow", compression=codec)
    frame, spelled = pl.from_arrow(table), codec.replace("none", "uncompressed")
    frame.write_ipc(tmp_path / "file.arrow", compression=spelled)
    frame.write_ipc_stream(tmp_path / "stream.arrow", compression=spelled)
    for name in "ours", "file", "stream":
        assert cs.inspect(tmp_path / f"{name}.arrow").files[0][1].compression == codec
    cs.write_table(table[:0], tmp_path / "empty.arrow", compression=codec)
    assert cs.inspect(tmp_path / "empty.arrow").files[0][1].compression == "none"

"""Open files, buffers, pipes and fsspec's URLs, as sources and targets."""

import gzip
import io
import os
import threading
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

import colstore as cs

TABLE = pa.table({"n": [3, 1, None], "s": ["a", None, "c"]})
FORMATS = ["orc", "parquet", "sequencefile", "csv", "json", "avro", "arrow"]


def encoded(format, **options):
    cs.write_table(TABLE, file := io.BytesIO(), format=format, **options)
    return file.getvalue()


class Trickle(io.RawIOBase):
    """Takes a few bytes at a time, and cannot seek or tell."""

    data = b""

    def writable(self):
        return True

    def write(self, data):
        self.data += bytes(data[:50])
        return min(len(data), 50)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_goes_through_a_stream(format):
    result = cs.write_table(TABLE, file := Trickle(), format=format)
    assert (result.stored_bytes, file.closed) == (len(file.data), False)
    for source in (file.data, bytearray(file.data), memoryview(file.data), pa.py_buffer(file.data)):
        assert cs.read_table(source, format=format).to_pydict() == TABLE.to_pydict()


@pytest.mark.parametrize(("format", "theirs"), [("orc", orc), ("parquet", pq)])
def test_others_read_what_a_writer_streams(format, theirs):
    with cs.Writer(
        file := pa.BufferOutputStream(), TABLE.schema, format=format, sort_by="n"
    ) as out:
        out.write(TABLE)
        out.write(TABLE)
    found = theirs.read_table(pa.BufferReader(file.getvalue()))
    assert found["n"].to_pylist() == [None, None, 1, 1, 3, 3]


def test_a_files_name_tells_the_format_and_never_the_codec(tmp_path):
    with gzip.open(tmp_path / "t.csv.gz", "wb") as file:
        cs.write_table(TABLE, file)
    assert cs.read_table(tmp_path / "t.csv.gz") == TABLE
    with gzip.open(tmp_path / "t.csv.gz") as file:
        assert cs.read_table(file) == TABLE
    assert gzip.decompress(encoded("csv", compression="gzip")) == encoded("csv")


@pytest.mark.parametrize("codec", ["gzip", "zstd", "bzip2"])
def test_compressed_text_is_known_by_its_bytes(codec):
    assert cs.read_table(encoded("csv", compression=codec), format="csv") == TABLE


def test_convert_writes_a_folder_to_a_stream(tmp_path):
    cs.write_table(TABLE.drop_null(), tmp_path / "t", partition_by="s")
    assert cs.convert(tmp_path / "t", file := io.BytesIO(), format="parquet").rows == 1
    assert pq.read_table(file) == TABLE.drop_null()


@pytest.mark.parametrize(
    ("file", "options", "said"),
    [
        (io.BytesIO(), {}, "pass format="),
        (io.StringIO(), {"format": "csv"}, "open for text"),
        (io.BufferedReader(io.BytesIO()), {"format": "csv"}, "not open for writing"),
        (io.BytesIO(), {"format": "orc", "partition_by": "s"}, "partition_by needs a path"),
        (io.BytesIO(), {"format": "orc", "verify": True}, "verify needs a path"),
        (io.BytesIO(), {"format": "orc", "mode": "append"}, "cannot be appended"),
    ],
)
def test_what_a_stream_cannot_do_is_refused(file, options, said):
    with pytest.raises(cs.UnsupportedError, match=said):
        cs.write_table(TABLE, file, **options)


@pytest.mark.parametrize("format", ["orc", "parquet"])
def test_a_writer_that_fails_leaves_no_whole_file(format):
    file = io.BytesIO()
    with pytest.raises(KeyError), cs.Writer(file, TABLE.schema, format=format) as writer:
        writer.write(TABLE)
        raise KeyError
    assert file.getvalue() == b""


def test_a_pipe_is_read_once_and_scanned_twice():
    reading, writing = os.pipe()
    os.write(writing, encoded("parquet"))
    os.close(writing)
    with open(reading, "rb") as pipe:
        scan = cs.scan(pipe)
    assert scan.to_table() == scan.to_table() == TABLE


def test_a_named_pipe_is_read_by_its_suffix(tmp_path):
    os.mkfifo(pipe := tmp_path / "t.csv")
    threading.Thread(target=pipe.write_bytes, args=[encoded("csv")], daemon=True).start()
    assert cs.read_table(pipe) == TABLE


def test_bytes_serve_every_function():
    data = encoded("orc")
    assert cs.inspect(data).rows == 3 and cs.verify(data).ok
    assert cs.diff(data, encoded("parquet")).equal
    assert cs.read_table([data, data]).num_rows == 6


def test_urls_of_fsspec(tmp_path):
    url = f"memory://{tmp_path.name}/t"
    cs.write_table(TABLE.drop_null(), url, partition_by="s")
    assert cs.read_table(url) == TABLE.drop_null()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("t.csv", encoded("csv"))
    assert cs.read_table(f"zip://t.csv::{tmp_path}/a.zip") == TABLE


@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_a_failed_write_leaves_no_rows_in_a_file_that_can_be_cut(mode, tmp_path):
    def batches():
        while file.tell() <= len(b"before\n"):
            yield {"n": range(200_000)}
        raise RuntimeError("the source broke")

    with open(tmp_path / "out", mode) as file:
        file.write(b"before\n")
        with pytest.raises(RuntimeError, match="the source broke"):
            cs.write_table(batches(), file, format="csv")
        file.write(b"after\n")
    assert (tmp_path / "out").read_bytes() == b"before\nafter\n"

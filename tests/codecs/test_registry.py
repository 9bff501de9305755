import pickle
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import colstore as cs
from colstore.codecs import (
    Compression,
    builtin,
    codec_names,
    parse_compression,
    register_codec,
    registry,
)
from colstore.codecs.builtin import CODECS, ZSTD
from colstore.errors import CorruptFileError, UnsupportedError

BUILTIN = [Compression(codec.name) for codec in CODECS]
SAMPLE = b"to be or not to be " * 500


@pytest.mark.parametrize("compression", BUILTIN, ids=str)
@given(data=st.binary(), repeats=st.integers(0, 50), spare=st.integers(0, 9))
def test_round_trip(compression, data, repeats, spare):
    raw = np.frombuffer(data * repeats, np.uint8)
    out = np.empty(len(raw) + spare, np.uint8)
    length = compression.decompress_into(compression.compress(raw), out)
    assert out[:length].tobytes() == raw.tobytes()


@pytest.mark.parametrize("compression", BUILTIN, ids=str)
@pytest.mark.parametrize("room", [0, 1, len(SAMPLE) - 1])
def test_output_past_the_buffer_is_an_error(compression, room):
    with pytest.raises(CorruptFileError):
        compression.decompress_into(compression.compress(SAMPLE), bytearray(room))


@pytest.mark.parametrize("compression", BUILTIN[1:], ids=str)
def test_truncated_input_is_an_error(compression):
    with pytest.raises(CorruptFileError):
        compression.decompress_into(compression.compress(SAMPLE)[:-3], bytearray(len(SAMPLE)))


@pytest.mark.parametrize("name", ["gzip", "zstd", "bzip2"])
def test_joined_members_read_as_one(name):
    out = bytearray(2 * len(SAMPLE))
    assert Compression(name).decompress_into(Compression(name).compress(SAMPLE) * 2, out) == len(
        out
    )
    assert out == SAMPLE * 2


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("snappy",) * 2,
        ("gzip:9", "gzip"),
        ("zstd:19", "zstd"),
        ("brotli",) * 2,
        ("lz4:9", "lz4_raw"),
    ],
)
def test_arrow_reads_our_output(ours, theirs):
    compressed = parse_compression(ours).compress(SAMPLE)
    assert pa.Codec(theirs).decompress(compressed, len(SAMPLE)).to_pybytes() == SAMPLE


@pytest.mark.parametrize(
    ("text", "message"),
    [("zsdt", "did you mean 'zstd'"), ("zstd:99", "from -7 to 22"), ("snappy:1", "no levels")],
)
def test_a_bad_name_or_level_is_refused(text, message):
    with pytest.raises(UnsupportedError, match=message):
        parse_compression(text)


PLUGIN = """
class Reverse:
    name = "reverse"
    def compress(self, data, level):
        return bytes(data)[::-1]
    def decompress_into(self, data, out):
        out[: len(data)] = bytes(data)[::-1]
        return len(data)
"""


def test_a_registered_codec_adds_or_replaces(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    namespace = {}
    exec(PLUGIN, namespace)
    for name in ("reverse", "zstd"):
        codec = namespace["Reverse"]()
        codec.name = name
        register_codec(codec)
        assert name in codec_names()
        assert parse_compression(name).compress(b"abc") == b"cba"
    with pytest.raises(UnsupportedError, match="is not a codec"):
        register_codec(object())


def test_an_entry_point_adds_a_codec(tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    info = tmp_path / "plugin-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[colstore.codecs]\nreverse = plugin:Reverse\n")
    script = (
        f"import sys; sys.path.append({str(tmp_path)!r}); from colstore.codecs import Compression;"
        "print(Compression('reverse').compress(b'abc').decode())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "cba\n"


@pytest.mark.parametrize("name", ["t.orc", "t.parquet"])
def test_a_codec_that_is_replaced_between_writes_is_used(name, tmp_path, monkeypatch):
    class Counting:
        name, calls = "zstd", 0
        decompress_into = staticmethod(ZSTD.decompress_into)

        def compress(self, data, level):
            self.calls += 1
            return ZSTD.compress(data, level)

    table = pa.table({"a": range(50_000)})
    cs.write_table(table, tmp_path / name)
    monkeypatch.setattr(registry, "_registered", {})
    cs.register_codec(codec := Counting())
    cs.write_table(table, tmp_path / name)
    assert codec.calls
    assert cs.read_table(tmp_path / name) == table


@pytest.mark.parametrize("codec", builtin.CODECS, ids=lambda codec: codec.name)
def test_a_built_in_codec_can_be_sent_to_another_process(codec):
    assert pickle.loads(pickle.dumps(codec)) is codec

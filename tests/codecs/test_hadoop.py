import bz2
import gzip
import io
import random
import tracemalloc
import zlib

import lz4.frame
import pytest
import zstandard

from colstore.codecs import Compression, register_codec, registry
from colstore.codecs.hadoop import (
    SUFFIXES,
    class_of,
    codec_of_class,
    codec_of_file,
    compress_block,
    decompress_stream,
    suffix_of,
)
from colstore.errors import CorruptFileError, UnsupportedError

CODECS = sorted(SUFFIXES.values())
TEXT = b"".join(b"row %d\n" % number for number in range(300))


def expand(stream, codec, step=1 << 20):
    pieces = (stream[at : at + step] for at in range(0, len(stream), step))
    return b"".join(decompress_stream(pieces, Compression(codec)))


def packed(data, codec):
    return bytes(compress_block(data, Compression(codec)))


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("step", [1, 7, 1 << 20])
def test_joined_streams_read_as_one(codec, step):
    parts = [TEXT, b"", b"x", TEXT[::-1]]
    assert expand(b"".join(packed(part, codec) for part in parts), codec, step) == b"".join(parts)
    assert expand(b"", codec) == b""


@pytest.mark.parametrize("codec", CODECS)
def test_every_truncation_is_an_error(codec):
    first, second = packed(TEXT[:200], codec), packed(TEXT[200:300], codec)
    for size in set(range(1, len(first + second))) - {len(first)}:
        with pytest.raises(CorruptFileError):
            expand((first + second)[:size], codec)


@pytest.mark.parametrize("codec", ["gzip", "zlib", "bzip2", "zstd"])
def test_damage_is_caught_by_checksums(codec):
    stream = packed(TEXT[:400], codec)
    for at in range(len(stream)):
        damaged = stream[:at] + bytes([stream[at] ^ 1 << at % 8]) + stream[at + 1 :]
        try:
            assert expand(damaged, codec) == TEXT[:400]
        except CorruptFileError:
            continue


@pytest.mark.parametrize("codec", ["gzip", "zlib", "zstd", "brotli", "lz4"])
def test_output_comes_in_bounded_pieces(codec):
    stream = packed(bytes(24 << 20), codec)
    tracemalloc.start()
    sizes = [len(piece) for piece in decompress_stream([stream], Compression(codec))]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(sizes) == 24 << 20
    assert peak < 8 << 20


@pytest.mark.parametrize("step", [1, 3, 1000])
def test_other_programs_streams(step):
    named = io.BytesIO()
    with gzip.GzipFile("a-name.txt", "wb", fileobj=named) as file:
        file.write(TEXT)
    assert expand(named.getvalue() * 2, "gzip", step) == TEXT * 2
    assert expand(lz4.frame.compress(TEXT) * 2, "lz4", step) == TEXT * 2


def test_a_gzip_header_may_straddle_any_read():
    header = b"\x1f\x8b\x08\x1c\0\0\0\0\0\x03" + b"\x03\0abc" + b"name\0" + b"comment\0"
    member = header + gzip.compress(TEXT)[10:]
    for gap in range(len(header) + 3):
        filler = random.Random(0).randbytes((64 << 10) - 23 - gap)
        assert expand(gzip.compress(filler, 0) + member, "gzip") == filler + TEXT


def test_other_programs_read_ours():
    assert gzip.decompress(packed(TEXT, "gzip") * 2) == TEXT * 2
    assert bz2.decompress(packed(TEXT, "bzip2") * 2) == TEXT * 2
    assert zlib.decompress(packed(TEXT, "zlib")) == TEXT
    assert zstandard.decompress(packed(TEXT, "zstd")) == TEXT


def test_blocks_fit_hadoops_buffer():
    data = random.Random(0).randbytes(500_000)
    stream = packed(data, "snappy")
    assert int.from_bytes(stream[:4]) == 218_422
    assert int.from_bytes(stream[4:8]) <= 256 << 10
    assert expand(stream, "snappy") == data
    assert packed(b"", "snappy") == bytes(4)


def test_a_plug_in_gets_block_framing(monkeypatch):
    class Reversed:
        name = "reversed"

        def compress(self, data, level):
            return bytes(data)[::-1]

        def decompress_into(self, data, out):
            out[: len(data)] = bytes(data)[::-1]
            return len(data)

    monkeypatch.setattr(registry, "_registered", {})
    register_codec(Reversed())
    assert packed(b"abc", "reversed") == b"\0\0\0\3\0\0\0\3cba"
    assert expand(packed(TEXT * 200, "reversed"), "reversed") == TEXT * 200
    assert codec_of_file("rows.txt" + suffix_of("reversed")) == "reversed"
    assert codec_of_class(class_of("reversed")) == "reversed"


def test_names():
    for codec in CODECS:
        assert codec_of_class(class_of(codec)) == codec_of_class(codec) == codec
        assert codec_of_file("A.TXT" + suffix_of(codec).upper()) == codec
    assert codec_of_class("io.airlift.compress.zstd.ZstdCodec") == "zstd"
    assert codec_of_file("logs.gz/000000_0") == codec_of_file("a.dat") == "none"
    with pytest.raises(UnsupportedError, match="did you mean 'snappy'"):
        codec_of_class("org.apache.hadoop.io.compress.SnapyCodec")

"""Compressed text as other tools leave it."""

import gzip

import pytest
import zstandard

import colstore as cs

TEXT = b"id,name\n" + b"".join(b"%d,row %d\n" % (n, n) for n in range(5000))


@pytest.mark.parametrize("zeros", [1, 511, 200_000])
def test_zeros_after_a_gzip_member(zeros, tmp_path):
    padded = gzip.compress(TEXT) + bytes(zeros)
    (tmp_path / "a.csv.gz").write_bytes(padded + gzip.compress(b"5000,last\n") + bytes(zeros))
    assert cs.read_table(tmp_path / "a.csv.gz")["id"].to_pylist() == list(range(5001))


def test_other_bytes_after_a_gzip_member_are_damage(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(TEXT) + bytes(100) + b"junk" * 10)
    with pytest.raises(cs.CorruptFileError, match="gzip stream"):
        cs.read_table(tmp_path / "a.csv.gz")


@pytest.mark.parametrize("window_log", [27, 28, 31])
def test_a_long_zstd_window(window_log, tmp_path):
    """As `zstd --long=N` writes from a pipe, with no content size to shorten the window."""
    parameters = zstandard.ZstdCompressionParameters(window_log=window_log, hash_log=12)
    stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    packed = stream.compress(TEXT) + stream.flush()
    assert zstandard.get_frame_parameters(packed).window_size == 1 << window_log
    (tmp_path / "a.csv.zst").write_bytes(packed)
    assert cs.read_table(tmp_path / "a.csv.zst")["id"].to_pylist() == list(range(5000))

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lzallright import LZOCompressor

from colstore.kernels.common import lzo
from colstore.kernels.common.native_codecs import from_kernel

SIZES = st.sampled_from([0, 1, 3, 4, 8, 9, 10, 18, 19, 33, 34, 273, 274, 2048, 16384, 32768, 49151])


@settings(max_examples=200)
@given(st.lists(st.tuples(SIZES, SIZES, st.booleans()), max_size=6))
def test_another_decoder_agrees(parts):
    random, data = np.random.default_rng(0), b""
    for noise, length, is_quiet in parts:
        phrase = random.bytes(length)
        data += phrase + (bytes(noise) if is_quiet else random.bytes(noise)) + phrase
    out = np.zeros(len(data) + len(data) // 8 + 16, np.uint8)
    size = from_kernel(lzo.COMPRESS)(data, out)
    assert LZOCompressor.decompress(bytes(out[:size]), len(data) or None) == data
    assert decompressed(out[:size], len(data)) == data


def test_it_compresses():
    assert from_kernel(lzo.COMPRESS)(b"colstore " * 1000, np.zeros(20_000, np.uint8)) < 100


def decompressed(data, room):
    out = np.zeros(room + 1, np.uint8)
    length = from_kernel(lzo.DECOMPRESS)(data, out[:room])
    assert not out[room]
    return None if length < 0 else bytes(out[:length])


@pytest.mark.parametrize("letters", [1, 2, 16, 60, 256])
@pytest.mark.parametrize("size", [1, 3, 4, 19, 238, 239, 300, 70_000])
def test_we_decode_another_encoders_short_and_far_matches(letters, size):
    noise = np.random.default_rng(0).integers(0, letters, size, np.uint8).tobytes()
    data = noise + noise[-40_000:][:500] + noise[-20_000:][:9]
    packed = bytes(LZOCompressor().compress(data))
    assert decompressed(packed, len(data)) == data
    assert decompressed(packed, len(data) - 1) is None
    assert decompressed(packed + b"\0", len(data)) is None
    for length in range(max(0, len(packed) - 40), len(packed)):
        assert decompressed(packed[:length], len(data)) is None


def test_a_match_cannot_reach_before_the_output():
    assert decompressed(b"\x12a\x60\x00\x11\x00\x00", 9) == b"aaaaa"
    assert decompressed(b"\x12a\x64\x00\x11\x00\x00", 9) is None

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from lzallright import LZOCompressor

from colstore.kernels import lzo

SIZES = st.sampled_from([0, 1, 3, 4, 8, 9, 10, 18, 19, 33, 34, 273, 274, 2048, 16384, 32768, 49151])


@settings(max_examples=200)
@given(st.lists(st.tuples(SIZES, SIZES, st.booleans()), max_size=6))
def test_another_decoder_agrees(parts):
    random, data = np.random.default_rng(0), b""
    for noise, length, is_quiet in parts:
        phrase = random.bytes(length)
        data += phrase + (bytes(noise) if is_quiet else random.bytes(noise)) + phrase
    out = np.zeros(len(data) + len(data) // 8 + 16, np.uint8)
    size = lzo.compress(data, out)
    assert LZOCompressor.decompress(bytes(out[:size]), len(data) or None) == data


def test_it_compresses():
    assert lzo.compress(b"colstore " * 1000, np.zeros(20_000, np.uint8)) < 100

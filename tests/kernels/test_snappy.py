"""Our Snappy decompressor against Google's compressor (in pyarrow) and Rust's decompressor."""

import cramjam
import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from colstore.kernels.common import snappy
from colstore.kernels.common.native_codecs import from_kernel


def decompressed(data, room):
    out = np.zeros(room + 128, np.uint8)
    length = from_kernel(snappy.DECOMPRESS)(data, out[:room])
    assert not out[room:].any()
    return None if length < 0 else bytes(out[:length])


def sample(parts):
    random = np.random.default_rng(0)
    return b"".join(random.bytes(period) * repeats for period, repeats in parts)


PARTS = st.lists(st.tuples(st.integers(0, 70), st.integers(1, 40)), max_size=30)


@given(PARTS)
def test_patterns_of_every_period(parts):
    data = sample(parts)
    packed = pa.compress(data, "snappy", asbytes=True)
    assert decompressed(packed, len(data)) == data
    assert not data or decompressed(packed, len(data) - 1) is None
    assert decompressed(packed[:-1], len(data)) is None


def test_damage_gives_what_another_decoder_gives():
    random = np.random.default_rng(1)
    data = sample(random.integers(1, 40, (60, 2)).tolist())
    packed = pa.compress(data, "snappy", asbytes=True)
    for place in range(2, len(packed)):
        damaged = bytearray(packed)
        damaged[place] = random.integers(256)
        try:
            expected = bytes(cramjam.snappy.decompress_raw(damaged))
        except cramjam.DecompressionError:
            expected = None
        assert decompressed(damaged, len(data)) == expected


def test_the_rare_elements():
    literal = bytes([62 << 2]) + (299).to_bytes(3, "little") + bytes(range(100)) * 3
    far_copy = bytes([9 << 2 | 3]) + (300).to_bytes(4, "little")
    expected = bytes(range(100)) * 3 + bytes(range(10))
    assert decompressed(b"\xb6\x02" + literal + far_copy, 310) == expected

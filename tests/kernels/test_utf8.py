import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from colstore.kernels.common import utf8

EDGES = st.lists(
    st.sampled_from(b"a\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xed\xf0\xf4\xf5"), max_size=4
)


@settings(max_examples=400)
@given(st.lists(st.text().map(str.encode) | EDGES.map(bytes), max_size=4))
def test_it_agrees_with_pythons_decoder(values):
    bad = [n for n, value in enumerate(values) if value.decode(errors="ignore").encode() != value]
    offsets = np.cumsum([0, *map(len, values)], dtype=np.int32)
    assert utf8.first_invalid(b"".join(values), offsets) == (bad[0] if bad else -1)


def test_a_bad_byte_is_found_at_every_place():
    for size in range(1, 110):
        for at in range(size):
            value = b"a" * at + b"\xff" + b"a" * (size - at - 1)
            assert utf8.first_invalid(value, np.array([0, size], np.int32)) == 0


def test_a_bad_value_is_found_in_every_run():
    offsets = np.arange(0, 30_001, 300, dtype=np.int32)
    for bad in range(100):
        text = bytearray(b"a" * 30_000)
        text[:2], text[300 * bad + 299] = "é".encode(), 0xC3
        assert utf8.first_invalid(text, offsets) == bad

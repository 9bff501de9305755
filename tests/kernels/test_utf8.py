import itertools

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import colstore as cs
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


@pytest.mark.parametrize("before", [0, 1, 2, 3, 40, 512, 513, 514, 515])
@pytest.mark.parametrize("after", [0, 1, 40])
def test_every_edge_sequence_at_the_ends_of_text_and_blocks(before, after):
    for sequence in itertools.product(
        b"a\x80\x8f\x90\x9f\xa0\xc1\xc2\xe0\xed\xf0\xf4\xf5", repeat=2
    ):
        for more in range(4):
            value = b"a" * before + bytes(sequence) + b"\xbf" * more + b"a" * after
            is_bad = value.decode(errors="ignore").encode() != value
            assert utf8.first_invalid(value, np.array([0, len(value)], np.int32)) == is_bad - 1


@pytest.mark.parametrize("suffix", ["parquet", "orc"])
@pytest.mark.parametrize("repeats", [1, 500])
@pytest.mark.parametrize("values", [[b"a\xc3", b"", b"\xa9b"], [b"a\xc3", b"b" * 0xA9]])
def test_a_character_is_not_completed_by_what_follows_its_value(tmp_path, suffix, repeats, values):
    table = pa.table({"s": pa.array(values * repeats).view(pa.string())})
    with pytest.raises(cs.SchemaError, match="UTF-8"):
        cs.write_table(table, tmp_path / f"a.{suffix}")

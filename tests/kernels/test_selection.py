"""Selection vectors against plain Python."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from colstore.kernels.common import row_ranges
from tests.strategies import ranges_of


@given(st.lists(st.integers(1, 150), min_size=2, max_size=6), st.integers(0, 9), st.booleans())
def test_positions_of_ranges_under_a_mask(lengths, first_bit, has_mask):
    is_in_range = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
    rows = np.flatnonzero(is_in_range)
    flags = np.random.default_rng(lengths).random(first_bit + len(rows)) < 0.6
    mask = np.packbits(flags if has_mask else flags[:0], bitorder="little")
    expected = (rows[flags[first_bit:]] if has_mask else rows) - rows[0]
    out = np.empty(len(expected), np.int32)
    assert row_ranges.positions(ranges_of(is_in_range), mask, first_bit, out) == len(expected)
    assert out.tolist() == expected.tolist()

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colstore.kernels.common import validity

masks = st.lists(st.tuples(st.booleans(), st.sampled_from([1, 2, 7, 64, 150])), max_size=8).map(
    lambda runs: np.array([bit for bit, count in runs for _ in range(count)], bool)
)


def bitmap(mask, start=0):
    return np.packbits(np.concatenate([np.ones(start, bool), mask]), bitorder="little")


@given(masks, st.sampled_from([1, 2, 4, 8, 12, 16]), st.integers(0, 9))
def test_gather_then_spread(mask, width, start):
    values = np.random.default_rng(0).integers(1, 256, (len(mask), width), np.uint8)
    out = np.full(values.size, 7, np.uint8)
    count = validity.gather(values.ravel(), width, bitmap(mask, start), start, len(mask), out)
    assert count == mask.sum() == validity.count_valid(bitmap(mask, start), start, len(mask))
    assert out[: count * width].tobytes() == values[mask].tobytes()
    validity.spread(out, width, bitmap(mask), len(mask))
    assert out.tobytes() == (values * mask[:, None]).tobytes()


@given(masks, st.integers(0, 9))
def test_offsets(mask, start):
    offsets = np.cumsum([5, *(3 * mask)]).astype(np.int32)
    out = np.zeros_like(offsets)
    assert validity.gather_offsets(offsets, bitmap(mask, start), start, out)
    assert out[: mask.sum() + 1].tolist() == list(range(5, 6 + 3 * mask.sum(), 3))
    validity.spread_offsets(out, bitmap(mask))
    assert out.tolist() == offsets.tolist()
    nonempty = np.arange(len(mask) + 1, dtype=np.int32)
    assert validity.gather_offsets(nonempty, bitmap(mask), 0, out) == mask.all()


@given(masks)
def test_spread_bits(mask):
    bits = (np.random.default_rng(1).random(len(mask)) < 0.5) & mask
    out = np.zeros_like(bitmap(mask))
    validity.spread_bits(bitmap(bits[mask]), bitmap(mask), len(mask), out)
    assert out.tobytes() == bitmap(bits).tobytes()


def test_short_buffers_are_refused():
    with pytest.raises(ValueError, match="too short"):
        validity.spread(np.zeros(8, np.uint8), 4, b"\xff", 3)

import statistics
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colstore.kernels.exec import aggregate

INT64 = st.integers(-(2**63), 2**63 - 1)
DIGITS_36 = st.integers(-(10**36), 10**36)


def rows(values):
    return st.lists(st.tuples(st.integers(0, 2), values), max_size=30)


def ids_of(pairs):
    return np.array([group for group, _ in pairs], np.int32)


def by_group(pairs):
    return [[value for at, value in pairs if at == group] for group in range(3)]


def wide(values):
    data = b"".join(value.to_bytes(16, "little", signed=True) for value in values)
    return np.frombuffer(data, np.int64).copy()


@given(rows(INT64))
def test_integer_sums_do_not_wrap(pairs):
    sums, counts = wide([0] * 3), np.zeros(3, np.int64)
    aggregate.add_integers(ids_of(pairs), np.array([v for _, v in pairs], np.int64), sums)
    aggregate.count_rows(ids_of(pairs), counts)
    assert sums.tolist() == wide(map(sum, by_group(pairs))).tolist()
    assert counts.tolist() == list(map(len, by_group(pairs)))


@given(rows(DIGITS_36))
def test_wide_sums(pairs):
    sums = wide([0] * 3)
    assert not aggregate.add_wide(ids_of(pairs), wide(v for _, v in pairs), sums)
    assert sums.tolist() == wide(map(sum, by_group(pairs))).tolist()


def test_a_wide_sum_reports_overflow():
    assert aggregate.add_wide(np.zeros(2, np.int32), wide([10**38 - 1] * 2), wide([0]))


@given(INT64 | DIGITS_36 | st.sampled_from([2**63, -(2**63) - 1, 10**18, -(10**18)]))
def test_ranges(value):
    out = np.empty(1, np.int64)
    assert (
        aggregate.narrow(wide([value]), out)
        == (-(2**63) <= value < 2**63)
        == (int(out[0]) == value)
    )
    assert aggregate.within_digits(wide([value]), 18) == (abs(value) < 10**18)


@given(
    st.integers(-99, 99) | DIGITS_36, st.integers(1, 8) | st.integers(1, 2**62), st.integers(0, 4)
)
def test_division_rounds_halves_away_from_zero(total, count, places):
    exact, sums = Fraction(total * 10**places, count), wide([total])
    rounded = int(exact + Fraction(1, 2) * (1 if exact > 0 else -1))
    overflowed = aggregate.divide_wide(sums, np.array([count]), 10**places)
    assert overflowed == (not -(2**127) <= rounded < 2**127)
    assert overflowed or sums.tolist() == wide([rounded]).tolist()


@given(rows(st.integers(0, 100).map(lambda n: 1e9 + n)))
def test_moments_survive_a_large_mean(pairs):
    states = np.zeros(9)
    aggregate.merge_moments(ids_of(pairs), np.array([(1, v, 0) for _, v in pairs]).ravel(), states)
    for values, (count, _, squares) in zip(by_group(pairs), states.reshape(3, 3), strict=True):
        assert count == len(values)
        assert squares == pytest.approx(count and count * statistics.pvariance(values), rel=1e-5)


@given(rows(DIGITS_36), rows(st.binary(max_size=3)), st.booleans())
def test_best_rows(numbers, strings, greatest):
    def check(pairs, best):
        wanted = [(max if greatest else min)(each, default=None) for each in by_group(pairs)]
        assert [pairs[row][1] if row >= 0 else None for row in best] == wanted

    best = np.full(3, -1, np.int32)
    aggregate.best_integers(ids_of(numbers), wide(v for _, v in numbers), True, greatest, best)
    check(numbers, best)
    best.fill(-1)
    data = np.frombuffer(b"".join(v for _, v in strings), np.uint8)
    ends = np.cumsum([0, *(len(v) for _, v in strings)], dtype=np.int32)
    aggregate.best_strings(ids_of(strings), data, ends, greatest, best)
    check(strings, best)

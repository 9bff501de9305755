import itertools

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colstore.arrow.gather import decode_column
from colstore.exec.keys import KeySet, KeyTable
from colstore.exec.normalized_keys import partition_ids
from colstore.exec.shuffle import merge_partitions, reducer_of
from tests.exec.support import canonical
from tests.strategies import HIVE_TYPES, exact_values, nested_types, tables

TYPES = nested_types([*HIVE_TYPES, pa.null(), pa.uint64(), pa.binary(3), pa.decimal256(50, 5)])
BITS = list(itertools.product([False, True], repeat=12))


def keys_of(table):
    def merge_zeros(value):
        return "0x0.0p+0" if value == "-0x0.0p+0" else value

    def walk(value):
        return tuple(map(walk, value)) if isinstance(value, tuple) else merge_zeros(value)

    return [walk(canonical(row)) for row in zip(*map(exact_values, table), strict=True)]


@given(tables(TYPES))
def test_ids_follow_first_appearance(table):
    hashed, expected = KeyTable(), {}
    for batch in filter(len, table.to_batches()):
        before = len(expected)
        known = [expected.get(key, -1) for key in keys_of(batch)]
        assert hashed.find(batch.columns, len(batch)).tolist() == known
        wanted = [expected.setdefault(key, len(expected)) for key in keys_of(batch)]
        ids, firsts = hashed.add(batch.columns, len(batch))
        assert ids.tolist() == wanted
        assert firsts.tolist() == [wanted.index(new) for new in range(before, len(expected))]


@given(tables(TYPES))
def test_equal_keys_meet_in_one_reducer(table):
    seen = {}
    for key, reducer in zip(keys_of(table), reducer_of(table.columns, 97), strict=True):
        assert seen.setdefault(key, reducer) == reducer


@pytest.mark.parametrize("kind", [pa.float32(), pa.float64()])
def test_all_nans_are_one_key_and_so_are_both_zeros(kind):
    values = np.array([0.0, -0.0, np.nan, -np.nan, np.nan], kind.to_pandas_dtype())
    values.view(f"u{kind.byte_width}")[-1] += 1
    assert KeyTable().add([pa.array(values)], 5)[0].tolist() == [0, 0, 1, 1, 1]
    assert len(set(reducer_of([pa.array(values)], 1000).tolist())) == 2


@given(st.lists(st.none() | st.sampled_from(["", "a", "a\0", "seven77", "eight888"]), min_size=1))
def test_dictionaries_and_plain_strings_are_the_same_keys(strings):
    encoded = pa.array(strings * 40, pa.string()).dictionary_encode()
    for width in (1, 2):
        table = KeyTable()
        ids, firsts = table.add([encoded] * width, len(encoded))
        plain = KeyTable().add([decode_column(encoded)] * width, len(encoded))
        assert (ids.tolist(), firsts.tolist()) == (plain[0].tolist(), plain[1].tolist())
        assert table.find([decode_column(encoded)] * width, len(ids)).tolist() == ids.tolist()


def test_unions_inside_structs_are_keys():
    codes, places = pa.array([0, 1, 0, 1, 0], pa.int8()), pa.array([0, 0, 1, 1, 2], pa.int32())
    union = pa.UnionArray.from_dense(codes, places, [pa.array([1, 1, 2]), pa.array([1, 3])])
    column = pa.StructArray.from_arrays([union], ["u"], mask=pa.array([False] * 3 + [True] * 2))
    assert KeyTable().add([column], 5)[0].tolist() == [0, 1, 0, 2, 2]


def test_a_large_table_grows_and_widens():
    numbers = np.random.default_rng(0).permutation(100_000) << 32
    names = pa.array([f"a long name {n}" for n in numbers])
    table = KeyTable()
    for start in range(0, 100_000, 10_000):
        table.add([pa.array(numbers[start:][:10_000]), names[start:][:10_000]], 10_000)
    late = pa.array([None, 0], pa.int64())
    assert table.add([late, pa.array(["x", "x"])], 2)[0].tolist() == [100_000, 100_001]
    assert table.find([pa.array(numbers), names], 100_000).tolist() == list(range(100_000))


@pytest.mark.parametrize("step", [1, 8, 1 << 32])
def test_regular_keys_spread_evenly(step):
    loads = np.bincount(reducer_of([pa.array(np.arange(20_000) * step)], 8))
    assert loads.max() < 1.1 * loads.mean()


@given(st.lists(st.integers(-50, 50) | st.integers(-(2**63), 2**63 - 1)), st.data())
def test_a_key_set_never_loses_a_member(members, data):
    keys = np.array(members + data.draw(st.lists(st.integers(-60, 60))), np.int64)
    kept = KeySet([np.array(members, np.int64)]).select(keys).tolist()
    wanted = [row for row, key in enumerate(keys.tolist()) if key in members]
    assert set(wanted) <= set(kept)
    if all(abs(member) <= 50 for member in members):
        assert kept == wanted


def test_small_partitions_are_merged():
    assert merge_partitions(np.array([0, 4, 5, 30, 0, 2, 2]), 10) == [(0, 3), (3, 5), (5, 7)]


def colliding_strings(pairs):
    """Strings with one unseeded hash: the second word of each pair undoes a change in the first."""
    flips = np.array(list(itertools.product([0, 1], repeat=pairs)), np.uint64)
    words = np.repeat(flips, 2, axis=1) * np.array([2**63 + 2**31, 2**63] * pairs, np.uint64)
    return pa.array([row.tobytes() for row in words])


@pytest.mark.parametrize(
    "keys",
    [
        pa.array(list(itertools.permutations(range(7)))),
        pa.array(list(itertools.product([0, -(2**63)], repeat=12))),
        pa.array([[0] * length for length in range(1500)], pa.list_(pa.int8())),
        pa.array(dict(zip("abcdefghijkl", bits, strict=True)) for bits in BITS),
        colliding_strings(12),
    ],
    ids=["permutations", "two items", "zeros", "flags", "strings"],
)
def test_a_spill_separates_keys_that_are_much_alike(keys):
    loads = np.bincount(partition_ids([keys], 8, seed=1), minlength=8)
    assert loads.max() < 1.3 * loads.mean()

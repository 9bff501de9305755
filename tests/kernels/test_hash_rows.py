import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from colstore.arrow.gather import true_rows
from colstore.kernels.exec import hash_rows

IDS = st.lists(st.integers(0, 5), max_size=50)


def int32(values):
    return np.array(values, np.int32)


def grouped(ids):
    starts, rows = np.zeros(8, np.int32), np.empty(len(ids), np.int32)
    hash_rows.group_rows(int32(ids), starts, rows)
    return starts, rows


@given(IDS)
def test_group_rows_is_a_stable_sort(ids):
    starts, rows = grouped(ids)
    assert rows.tolist() == sorted(range(len(ids)), key=ids.__getitem__)
    assert starts[:7].tolist() == [sum(i < group for i in ids) for group in range(7)]


@given(IDS, st.lists(st.integers(-1, 5), max_size=20), st.integers(1, 9))
def test_pair_up_resumes_where_it_stopped(hashed, probing, room):
    pairs, row, done = [], 0, 0
    left, right = np.empty(room, np.int32), np.empty(room, np.int32)
    while row < len(probing):
        row, done, count = hash_rows.pair_up(
            int32(probing), *grouped(hashed), row, done, left, right
        )
        pairs += zip(left[:count].tolist(), right[:count].tolist(), strict=True)
    assert pairs == [(p, h) for p, a in enumerate(probing) for h, b in enumerate(hashed) if a == b]


@given(st.lists(st.integers(-1, 3)))
def test_select_found(ids):
    found, rows = int32(ids), np.empty(len(ids), np.int32)
    count = hash_rows.select_found(found, rows)
    pairs = list(zip(rows[:count], found[:count], strict=True))
    assert pairs == [pair for pair in enumerate(ids) if pair[1] >= 0]


@given(
    st.lists(st.integers(-3, 6)), st.lists(st.integers(-5, 8) | st.integers(-(2**63), 2**63 - 1))
)
def test_direct_lookups(keys, wanted):
    table, ids = np.full(11, -1, np.int32), np.empty(len(wanted), np.int32)
    assert hash_rows.fill_direct(table, -3, int32(keys)) == (len(set(keys)) == len(keys))
    hash_rows.find_direct(table, -3, np.array(wanted, np.int64), ids)
    rows = {key: row for row, key in enumerate(keys)}
    assert ids.tolist() == [rows.get(key, -1) for key in wanted]


@given(st.lists(st.booleans(), max_size=240), st.integers(0, 70))
def test_true_rows(flags, offset):
    mask = pa.array(flags, pa.bool_())[offset:]
    assert true_rows(mask).tolist() == [at for at, flag in enumerate(flags[offset:]) if flag]


@given(IDS)
def test_first_rows(codes):
    firsts = np.empty(6, np.int32)
    count = hash_rows.first_rows(int32(codes), np.zeros(6, np.uint8), firsts)
    assert firsts[:count].tolist() == sorted(map(codes.index, set(codes)))


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 6))))
def test_append_digits(pairs):
    codes, digits = (int32([pair[at] for pair in pairs]) for at in (0, 1))
    out = np.empty(len(pairs), np.int32)
    hash_rows.append_digits(codes, 7, digits, out)
    assert out.tolist() == [7 * code + digit for code, digit in pairs]

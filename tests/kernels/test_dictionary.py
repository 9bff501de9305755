import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from colstore.arrow import buffers
from colstore.kernels.common import dictionary

texts = st.lists(st.binary(max_size=40), min_size=1, max_size=8).flatmap(
    lambda pool: st.lists(st.sampled_from(pool), max_size=60)
)


def packed(values):
    data = buffers.empty(sum(map(len, values)))
    data[:] = np.frombuffer(b"".join(values), np.uint8)
    return data, np.cumsum([0, *map(len, values)]).astype(np.int32)


def check_numbering(values, number):
    distinct = list(dict.fromkeys(values))
    indices, firsts = np.empty(len(values), np.int32), np.empty(len(distinct), np.int32)
    assert number(indices, firsts) == len(distinct)
    assert [values[row] for row in firsts] == distinct
    assert [distinct[index] for index in indices] == values
    if distinct:
        assert number(indices, firsts[1:]) == -1


@given(texts)
def test_strings_are_numbered_as_they_appear(values):
    check_numbering(values, lambda *out: dictionary.number_strings(*packed(values), *out))


@given(texts, st.sampled_from([1, 3, 4, 8, 12, 16, 20]))
def test_fixed_values_are_numbered_as_they_appear(values, width):
    values = [value.ljust(width)[:width] for value in values]
    check_numbering(values, lambda *out: dictionary.number_fixed(b"".join(values), width, *out))


def test_the_table_grows():
    values = [b"value %d" % (n * 7 % 5000) for n in range(12_000)]
    check_numbering(values, lambda *out: dictionary.number_strings(*packed(values), *out))


@given(texts)
def test_expanding_gives_the_strings_back(values):
    distinct = sorted(set(values))
    data, entry_offsets = packed(distinct)
    indices = np.array([distinct.index(value) for value in values], np.int32)
    offsets = np.empty(len(values) + 1, np.int32)
    out = buffers.empty(dictionary.expand_offsets(entry_offsets, indices, offsets))
    dictionary.expand_strings(data, entry_offsets, indices, out)
    assert (out.tobytes(), list(offsets)) == (b"".join(values), list(packed(values)[1]))


def test_an_index_out_of_range_is_reported():
    for index in (-1, 2):
        arguments = np.int32([0, 1, 2]), np.int32([0, index]), np.empty(3, np.int32)
        assert dictionary.expand_offsets(*arguments) == -1


@given(st.lists(st.integers(-9, 9)), st.sampled_from([4, 8]))
def test_integers_are_marked(values, width):
    indices, seen = np.empty(len(values), np.int32), np.zeros(14, np.uint8)
    data = np.array(values, f"i{width}").tobytes()
    fits = dictionary.mark_integers(data, width, -7, indices, seen)
    assert fits == all(-7 <= value < 7 for value in values)
    if fits:
        assert list(indices - 7) == values
        assert list(np.flatnonzero(seen) - 7) == sorted(set(values))


def test_renumber():
    indices = np.int32([2, 0, 2, 1, 0, 1])
    dictionary.renumber(indices, np.int32([7, 8, 9]))
    assert list(indices) == [9, 7, 9, 8, 7, 8]

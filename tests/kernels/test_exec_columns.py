import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from colstore.arrow.gather import gather, take_column
from colstore.kernels.exec.columns import lengths

ROWS = st.lists(st.integers(0, 5), max_size=50)
OFFSETS = st.integers(0, 3)


@given(ROWS, st.sampled_from([np.int16, np.uint32, np.int64, np.complex128]))
def test_gather(rows, dtype):
    values = np.arange(-3, 3).astype(dtype)
    assert gather(values, np.array(rows, np.int32)).tolist() == [values[row] for row in rows]


@given(ROWS, OFFSETS, st.sampled_from([pa.int32(), pa.float64(), pa.decimal128(30, 2)]))
def test_take_from_a_slice(rows, offset, kind):
    column = pa.array(range(-4, 5)).cast(kind)[offset:]
    taken = take_column(column, np.array(rows, np.int32))
    taken.validate(full=True)
    assert taken.equals(pa.array([column[row].as_py() for row in rows], kind))


@given(st.lists(st.binary(max_size=12)), OFFSETS)
def test_lengths(texts, offset):
    sizes = [len(text) for text in texts[offset:]]
    expected = sum(sizes), max(sizes, default=0), sum(size >= 8 for size in sizes)
    assert lengths(pa.array(texts, pa.binary())[offset:]) == expected
    assert lengths(pa.array(map(list, texts), pa.list_(pa.uint8()))[offset:]) == expected

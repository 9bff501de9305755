import csv
import io
import re

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from colstore.kernels.text import csv_numbers, csv_records


def packed(values):
    return b"".join(values), np.cumsum([0, *map(len, values)], dtype=np.int32)


@settings(max_examples=300)
@given(st.text('a,"\n\r', max_size=20))
def test_records_are_those_of_the_csv_module(text):
    data = (text + "\n").encode()
    out, starts = np.empty(200, np.uint8), np.empty(30, np.int32)
    read, written, *_ = csv_records.tidy(data, out, starts, ord(","), 3, False, True, True)
    whole = csv.reader(io.StringIO(data[:read].decode(), newline=""))
    tidied = csv.reader(io.StringIO(out[:written].tobytes().decode(), newline=""))
    assert list(tidied) == [[*row, "", "", ""][:3] for row in whole]
    assert read == len(data) or b'"' in data[read:]


@settings(max_examples=300)
@given(st.text("019.e-+", min_size=1, max_size=6))
def test_a_number_is_measured(text):
    match = re.fullmatch(r"-?(?=\.?\d)(0|[1-9]\d*|)(?:\.(\d+))?(e[-+]?\d{1,3})?", text)
    measured = csv_numbers.measure(*packed([text.encode()]))
    if match:
        whole, fraction = len(match[1]), len(match[2] or "")
        assert measured == (1, whole, fraction, whole + fraction, bool(match[3]))
    else:
        assert measured[0] == -1

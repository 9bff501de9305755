"""The ALP encoding as ClickHouse writes it: two vectors, with NULLs and exceptions."""

import math
from pathlib import Path

import numpy as np

import colstore as cs

FILE = Path(__file__).parents[2] / "data" / "clickhouse" / "alp.parquet"


def double(n):
    exceptions = {501: math.nan, 502: math.inf, 505: math.pi}
    usual = next((value for step, value in exceptions.items() if n % step == 0), -n / 100)
    return None if n % 7 == 0 else usual


def test_clickhouse_file():
    assert all("ALP" in column.encodings for column in cs.inspect(FILE).columns)
    expected = [{"d": double(n), "f": float(np.float32(n % 1000 / 10))} for n in range(1100)]
    assert repr(cs.read_table(FILE).to_pylist()) == repr(expected)
    assert cs.scan(FILE).take([1099, 502]).to_pylist() == [expected[1099], expected[502]]

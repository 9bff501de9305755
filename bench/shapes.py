"""Tables of other shapes: two real ones, mostly floats, nested, and very wide."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyarrow import parquet

import colstore as cs
from bench import data
from bench.files import orc_rows, parquet_rows
from bench.measure import US, Row, check, in_turns, speed


def rows(repeats: int) -> Iterator[Row]:
    for name, table in ("cities", data.cities()), ("stars", data.stars()):
        yield from orc_rows(name, table, repeats)
        yield from parquet_rows(name, table, repeats)
    floats, nested = data.floats(), data.nested()
    yield from orc_rows("floats", floats, repeats)
    yield from parquet_rows("floats", floats, repeats)
    yield from orc_rows("nested", nested, repeats, read=1)
    yield from parquet_rows("nested", nested, repeats, read=1)

    random, path = np.random.default_rng(3), data.scratch("wide.parquet")
    wide = pa.table({f"c{number}": random.integers(0, 1000, 10_000) for number in range(1000)})
    parquet.write_table(wide, path, row_group_size=100, compression="zstd")
    columns = ["c7", "c500", "c999"]
    ours = partial(cs.read_table, path, columns=columns)
    theirs = partial(parquet.read_table, path, columns=columns)
    check(ours(), theirs(), "wide Parquet")
    seconds = in_turns({US: ours, "pyarrow": theirs}, repeats)
    yield speed("Parquet read, 3 of 1,000 columns x 100 row groups", seconds, 1)

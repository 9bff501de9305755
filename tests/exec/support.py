"""Small tables, and ways to compare results whose order is free."""

import math

import numpy as np
import pyarrow as pa

import colstore as cs

COMMON = "SET hive.auto.convert.join=false;"
SKEW = COMMON + "SET hive.optimize.skewjoin=true;"


def canonical(value):
    """A hashable value that is equal where SQL's keys are."""
    if isinstance(value, float):
        return "nan" if math.isnan(value) else value + 0.0
    if isinstance(value, list | tuple):
        return tuple(map(canonical, value))
    return value


def rows_of(result):
    table = result.to_table()
    table.validate(full=True)
    return sorted(zip(*(column.to_pylist() for column in table), strict=True), key=repr)


def session_with(tables, warehouse=None, client=None):
    session = cs.connect(warehouse, client=client)
    for name, table in tables.items():
        session.register(name, table)
    return session


def facts(rows, keys, hot_share=0.0, seed=0):
    """Rows whose key `k` is 0 for `hot_share` of them."""
    random = np.random.default_rng(seed)
    k = np.where(random.random(rows) < hot_share, 0, random.integers(1, keys, rows))
    return pa.table({"k": k, "id": np.arange(rows), "v": random.integers(0, 100, rows)})


def dimension(keys):
    return pa.table({"k": np.arange(keys), "name": [f"name number {k % 13}" for k in range(keys)]})


def imbalance(stage):
    return max(stage.reducer_rows) * len(stage.reducer_rows) / sum(stage.reducer_rows)


class Reversing:
    """A plug-in codec."""

    name = "reversing"

    def compress(self, data, level):
        return bytes(data)[::-1] + b"!"

    def decompress_into(self, data, out):
        out[: len(data) - 1] = bytes(data)[-2::-1]
        return len(data) - 1

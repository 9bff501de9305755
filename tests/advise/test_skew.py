import collections
import json
import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import colstore
from colstore.advise.heavy_keys import HeavyKeys

keys = st.tuples(st.none() | st.integers(0, 9), st.sampled_from(["a", "a", "b", None]))


@given(st.lists(st.lists(keys, min_size=1, max_size=40), max_size=8), st.integers(1, 50))
def test_counts_stay_within_their_bounds(batches, capacity):
    types = [pa.int8(), pa.string()]
    heavy = HeavyKeys(types, capacity)
    for batch in batches:
        heavy.add(list(map(pa.array, zip(*batch, strict=True), types)))
    truth = collections.Counter(key for batch in batches for key in batch)
    assert len(heavy) <= capacity
    assert heavy.floor <= truth.total() / capacity
    for key, rows, missed in heavy.heaviest(capacity):
        assert rows <= truth.pop(tuple(part.as_py() for part in key)) <= rows + missed
    assert max(truth.values(), default=0) <= heavy.floor


@pytest.fixture
def hot(tmp_path):
    """80% of the rows on one key, 5% on NULL, and the rest on a key each."""
    numbers = np.arange(20_000)
    column = pa.array(np.where(numbers % 5, 7, numbers + 100), mask=numbers % 20 == 0)
    colstore.write_table(pa.table({"k": column, "n": numbers}), tmp_path / "hot.orc")
    return tmp_path / "hot.orc"


def test_the_hot_key_and_the_nulls_are_found(hot):
    found = colstore.skew(hot, "K", top=2)
    assert found.to_table().to_pylist() == [
        {"key": {"k": 7}, "rows": 16_000, "share": 0.8},
        {"key": {"k": None}, "rows": 1000, "share": 0.05},
    ]
    assert (found.null_share, found.distinct_keys) == (0.05, 3002)
    assert "SET hive.groupby.skewindata=true;" in str(found)
    assert "hive.optimize.skewjoin=true" in found.to_html()


def test_the_load_is_the_executors_and_the_advice_evens_it(hot):
    found = colstore.skew(hot, ["k"], reducers=8)
    group_by = "SELECT k, count(*) FROM t GROUP BY k"
    join = "SELECT count(b.n) FROM t a JOIN (SELECT * FROM t WHERE n < 3 OR k > 7) b ON a.k = b.k"
    with colstore.connect() as session:
        session.register("t", hot)
        session.sql("SET mapreduce.job.reduces=8; SET hive.map.aggr=false")
        assert session.sql(group_by).stages[0].reducer_rows == found.reducer_rows
        session.sql("".join(f"SET {key}={value};" for key, value in found.settings.items()))
        session.sql("SET hive.auto.convert.join=false")
        for query in (group_by, join):
            loads = [
                s.reducer_rows for s in session.sql(query).stages if sum(s.reducer_rows) > 1000
            ]
            assert 0 < max(max(load) / np.mean(load) for load in loads) <= 1.5


def test_an_even_key_needs_no_setting(hot):
    found = colstore.skew(hot, ["k", "n"], filters="n >= 10000")
    assert (found.rows, found.settings) == (10_000, {})
    assert colstore.skew(hot, "k", filters="n < 0").as_dict()["heaviest"] == []


def test_keys_are_equal_as_in_a_group_by(tmp_path):
    values = [math.nan, -math.nan, math.nan, 0.0, -0.0, None]
    colstore.write_table(pa.table({"x": values}), tmp_path / "t.parquet")
    described = json.loads(
        json.dumps(colstore.skew(tmp_path / "t.parquet", "x").as_dict(), allow_nan=False)
    )
    assert [(e["key"], e["rows"]) for e in described["heaviest"]] == [
        (["NaN"], 3),
        ([0.0], 2),
        ([None], 1),
    ]

"""Trees as keys and as pickles, walks over them, and sets of rows."""

import itertools
import math
import os
import pickle
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colstore.errors import LimitError
from colstore.expr import ranges, walk
from colstore.expr.functions import call
from colstore.expr.tree import Column, literal
from colstore.kernels.common import row_ranges
from colstore.sql.bind.conditions import bind_filter
from tests.strategies import ranges_of

SCHEMA = pa.schema({"a": pa.int32(), "s": pa.struct({"x": pa.string(), "y": pa.date32()})})


def test_literals_are_equal_by_type_and_bits():
    assert literal(math.nan) == literal(-math.nan)
    assert literal([math.nan, None]) == literal([math.nan, None])
    distinct = [0.0, -0.0, 0, False, "", b"", None, [0.0], [-0.0], {"x": 0.0}, {"x": -0.0}]
    assert len({literal(value) for value in distinct * 2}) == len(distinct)
    assert literal(1, pa.int32()) != literal(1, pa.int64())


def test_literals_survive_pickling_exactly():
    for value in (literal(1, pa.timestamp("ns")), literal(2**31 - 1, pa.date32()), literal(None)):
        assert pickle.loads(pickle.dumps(value)) == value


def test_a_tree_from_another_process_is_the_same_key():
    script = (
        "import pickle, sys; from colstore.expr.tree import *; import pyarrow as pa;"
        "sys.stdout.buffer.write(pickle.dumps(Call('not', (Column('b', pa.bool_()),), pa.bool_())))"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "12345"}
    sent = subprocess.check_output([sys.executable, "-c", script], env=environment)
    assert pickle.loads(sent) in {call("not", Column("b", pa.bool_()))}


def test_a_tree_that_doubles_at_each_level_is_refused():
    expr = Column("a", pa.int32())
    with pytest.raises(LimitError, match="number of operations"):
        for _ in range(45):
            expr = call("nullif", expr, literal(1))


def test_walks():
    expr = bind_filter("a in (1, 2) and (s.x like 'it\\'s%' or s.y > '2020-01-02')", SCHEMA)
    assert walk.columns_of(expr) == {"a", "s"}
    assert walk.paths_of(expr) == {("a",), ("s", "x"), ("s", "y")}
    first, second = walk.conjuncts(expr)
    assert walk.conjoin([first, None, expr]) == expr
    assert walk.conjoin([]) is None
    assert len(walk.disjuncts(second)) == 2
    assert walk.columns_of(walk.substitute(expr, {"a": Column("b", pa.int32())})) == {"b", "s"}
    assert bind_filter(walk.to_sql(expr), SCHEMA) == expr
    assert walk.is_deterministic(expr)
    assert not walk.is_deterministic(bind_filter("rand() < 0.5", SCHEMA))


@given(st.lists(st.tuples(st.booleans(), st.booleans()), max_size=30), st.data())
def test_ranges_agree_with_masks(pairs, data):
    rows = len(pairs)
    a, b = np.array(pairs, np.bool_).reshape(rows, 2).T
    left = ranges_of(a)
    cuts = sorted(data.draw(st.lists(st.integers(0, rows), min_size=2, max_size=6)))

    def same(found, mask):
        assert found.dtype == np.int64
        assert found.tolist() == ranges_of(mask).tolist()

    assert ranges.to_mask(left, rows).tolist() == a.tolist()
    assert ranges.count(left) == a.sum()
    same(ranges.among(left, ranges_of(b[a])), a & b)
    same(ranges.first(left, cuts[0]), a & (np.cumsum(a) <= cuts[0]))
    same(ranges.window(left, cuts[0], cuts[-1]), a[cuts[0] : cuts[-1]])
    touched = [a[start:stop].any() for start, stop in itertools.pairwise(cuts)]
    assert ranges.overlaps(left, np.array(cuts)).tolist() == touched
    chosen = np.array(touched)
    whole_zones = np.concatenate([np.zeros(cuts[0], bool), np.repeat(chosen, np.diff(cuts))])
    same(ranges.of_zones(chosen, np.array(cuts)), whole_zones)
    is_division = cuts == sorted({0, *cuts, rows})
    assert row_ranges.is_division(np.array(cuts), rows) == is_division

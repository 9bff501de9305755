"""`diff(ordered=False)` compares rows as multisets."""

from collections import Counter
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import colstore as cs
from colstore.table.tools import multiset
from colstore.threads import SERIAL

COLUMNS = {
    "int": pa.array([0, 1, None, -1], pa.int16()),
    "float": pa.array([0.0, -0.0, float("nan"), None]),
    "text": pa.array(["", None, "a long string of text", "a long string of texT"]),
    "flag": pa.array([True, False, None]),
    "decimal": pa.array([Decimal(1), Decimal(2**64 + 1), None], pa.decimal128(30, 0)),
    "fixed": pa.array([b"abc", b"abd", None], pa.binary(3)),
    "list": pa.array([[1, 2], [2, 1], [], None, [None], [1, 2, 0]]),
    "lists": pa.array([[[1], []], [[], [1]], [[1]]]),
    "struct": pa.array([{"a": 1, "b": 2}, {"a": 2, "b": 1}, {"a": None, "b": None}, None]),
    "map": pa.array([[("a", 1)], [("a", 2)], [("b", 1)], []], pa.map_(pa.string(), pa.int8())),
    "category": pa.array(["x", "y", None]).dictionary_encode(),
}


def compare(a, b, limit=10):
    return multiset.diff_unordered(a.schema, lambda: [a], b.schema, lambda: [b], limit, SERIAL)


@pytest.mark.parametrize("name", COLUMNS)
def test_values_equal_themselves_and_no_other(name):
    table = pa.table({name: COLUMNS[name]})
    assert compare(table, table.take(np.arange(len(table))[::-1])).equal
    singles = [table.slice(at, 1) for at in range(len(table))]
    assert [[compare(a, b).equal for b in singles] for a in singles] == np.eye(len(table)).tolist()


def test_counts_agree_with_a_counter_even_on_disk(monkeypatch):
    monkeypatch.setattr(multiset, "_SORT_BYTES", 1 << 16)
    random = np.random.default_rng(0)
    a, b = (pa.table(dict(zip("xy", random.zipf(2, (2, n)), strict=True))) for n in (9000, 8000))
    ours, theirs = (Counter(zip(*t.to_pydict().values(), strict=True)) for t in (a, b))
    found = compare(a, b, 6)
    assert (found.only_in_a, found.only_in_b) == ((ours - theirs).total(), (theirs - ours).total())
    assert len(found.differences) == 6
    for each in found.differences:
        table, surplus = (a, ours - theirs) if each.a else (b, theirs - ours)
        x, y = table.slice(each.row, 1).to_pylist()[0].values()
        assert surplus[x, y] and (each.a or each.b) == f"x={x}, y={y}"


def test_values_that_change_rows_differ():
    a, b = pa.table({"x": [1, 2], "y": [1, 2]}), pa.table({"x": [1, 2], "y": [2, 1]})
    assert compare(a, b).differing_rows == 4


def test_a_sorted_copy_in_another_format_is_the_same(tmp_path):
    times = pa.array([3, 1, 2], pa.timestamp("s"))
    cs.write_table(pa.table({"at": times, "n": [1, 2, 3]}), a := tmp_path / "a.parquet")
    cs.convert(a, b := tmp_path / "b.txt", sort_by="at")
    assert not cs.diff(a, b).equal and cs.diff(a, b, ordered=False).equal

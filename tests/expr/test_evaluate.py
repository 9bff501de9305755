"""The evaluator: branches, dictionaries, shared work, chunks and random numbers."""

import dataclasses
import math
import operator
import pickle
import re

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colstore.errors import QueryError
from colstore.expr.compute import predicates
from colstore.expr.evaluate import evaluate, evaluate_in_parts, matches
from colstore.expr.function_table import FUNCTIONS
from colstore.expr.functions import call
from colstore.expr.tree import Column, literal
from tests import strategies
from tests.expr.sql_values import bind, compute

LARGE = pa.array([1, 2**31 - 1, None, 3], pa.int32())


@pytest.fixture
def runs(monkeypatch):
    """Records how many values each run of `upper` is given."""
    sizes, upper = [], FUNCTIONS["upper"]

    def run(values):
        sizes.append(len(values))
        return upper.run(values)

    monkeypatch.setitem(FUNCTIONS, "upper", dataclasses.replace(upper, run=run))
    return sizes


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("case when a < 10 then a + 1 else 0 end", [2, 0, 0, 4]),
        ("case when a > 10 then 0 when a + 1 > 2 then 1 else a + 1 end", [2, 0, None, 1]),
        ("if(a > 10, -1, a * 2)", [2, -1, None, 6]),
        ("coalesce(if(a > 10, 0, null), a + 1)", [2, 0, None, 4]),
        ("a < 10 and a + 1 > 2", [False, False, None, True]),
        ("a > 10 or a + 1 > 2", [False, True, None, True]),
        ("if(a = 0, 2147483647 + 1, 5)", [5, 5, 5, 5]),
        ("if(a = 0, cast(300 as tinyint), 5Y)", [5, 5, 5, 5]),
        ("if(a = 3, 0, 6 div (a - 3))", [-3, 0, None, 0]),
        ("if(a < 10, if(a > 1, array(a + 1), null), array(0))", [None, [0], [0], [4]]),
    ],
)
def test_rows_that_do_not_reach_a_branch_cannot_fail_it(sql, expected):
    assert compute(sql, a=LARGE) == expected


def test_a_row_that_reaches_a_failing_branch_raises_however_deep():
    sql = "a + 1"
    for _ in range(40):
        sql = f"if(a > 1, {sql}, 0)"
    with pytest.raises(QueryError, match="overflow"):
        compute(sql, a=LARGE)


def test_matches_is_false_for_null_and_keeps_guards():
    table = pa.table({"a": pa.chunked_array([LARGE[:1], LARGE[1:1], LARGE[1:]])})
    expr = bind("a < 10 and a + 1 > 2", table.schema)
    assert matches(expr, table) == pa.array([False, False, False, True])
    assert matches(expr, table.schema.empty_table()) == pa.array([], pa.bool_())
    assert matches(literal(None, pa.bool_()), table).to_pylist() == [False] * 4


def test_constants_fill_a_table_without_columns():
    table = pa.table({"a": LARGE}).select([])
    assert evaluate(literal("x"), table).to_pylist() == ["x"] * 4
    assert matches(literal(True), table).to_pylist() == [True] * 4


def test_functions_run_on_the_dictionary(runs):
    s = pa.array(["a", None, "b", "a"] * 25).dictionary_encode()
    expr = bind("concat(upper(s), '!')", pa.schema({"s": pa.string()}))
    assert evaluate(expr, pa.record_batch({"s": s})) == pa.array(["A!", None, "B!", "A!"] * 25)
    assert runs == [2]


def test_unused_and_null_dictionary_entries():
    entries = pa.array([1, None, 2**31 - 1], pa.int32())
    a = pa.DictionaryArray.from_arrays(pa.array([0, 1, None, 0], pa.int8()), entries)
    assert compute("a + 1", a=a) == [2, None, None, 2]
    assert compute("a is null", a=a) == [False, True, True, False]
    assert compute("a = 1", a=a) == [True, None, None, True]


def test_shared_subexpressions_run_once(runs):
    batch = pa.record_batch({"s": ["a", "bc"]})
    exprs = [bind(sql, batch.schema) for sql in ("length(upper(s))", "upper(s) = 'A'", "s")]
    [(columns, _)] = evaluate_in_parts(exprs, batch, 0)
    results = [column.to_pylist() for column in columns]
    assert results == [[1, 2], [True, False], ["a", "bc"]]
    assert runs == [2]


def test_string_tests_run_only_on_the_few_rows_left(runs):
    batch = pa.record_batch({"n": range(100), "s": ["a", "b", None, "a"] * 25})
    kept = matches(bind("n < 4 and upper(s) = 'A'", batch.schema), batch)
    assert kept.to_pylist() == [True, False, False, True] + [False] * 96
    assert runs == [4]


def test_rand_repeats_for_a_seed_even_in_another_process():
    batch = pa.record_batch({"a": range(1000)})
    expr = call("rand")
    drawn = evaluate(expr, batch, seed=7)
    assert drawn == evaluate(pickle.loads(pickle.dumps(expr)), batch, seed=7)
    assert drawn != evaluate(expr, batch, seed=8)
    assert len(set(drawn.to_pylist())) == 1000
    assert 0.4 < sum(drawn.to_pylist()) / 1000 < 0.6
    assert not any(compute("rand() = rand()", a=range(10)))
    assert all(compute("rand(3) = rand(3)", a=range(10)))


def test_arguments_that_vary_by_row():
    columns = {"s": ["abc", "déf", None, "abc"], "n": [1, 2, 1, None], "p": ["a%", "_é_", "%", "b"]}
    assert compute("substr(s, n, n)", **columns) == ["a", "éf", None, None]
    assert compute("s like p", **columns) == [True, True, None, False]
    assert compute("lpad(s, n + 3, p)", **columns) == ["aabc", "_édéf", None, None]


FLOATS = st.sampled_from([None, math.nan, -math.nan, 0.0, -0.0, 1.0, math.inf, -math.inf])


@given(st.lists(st.tuples(FLOATS, FLOATS), min_size=1))
def test_nan_equals_itself_and_is_greatest(pairs):
    a, b = (pa.array(column, pa.float64()) for column in zip(*pairs, strict=True))
    keys = [[x if x is None else (x != x, 0 if x != x else x) for x in pair] for pair in pairs]
    for sql, test in [
        ("<", "lt"),
        ("<=", "le"),
        ("=", "eq"),
        ("!=", "ne"),
        (">", "gt"),
        (">=", "ge"),
    ]:
        expected = [None if None in (x, y) else getattr(x, f"__{test}__")(y) for x, y in keys]
        assert compute(f"a {sql} b", a=a, b=b) == expected
    assert compute("a <=> b", a=a, b=b) == [x == y for x, y in keys]


@pytest.mark.parametrize("kind", [pa.int32(), pa.int64(), pa.date32(), pa.timestamp("ns", "UTC")])
@given(data=st.data())
def test_whole_numbers_compare_as_in_python(kind, data):
    pool = data.draw(st.lists(strategies.values(kind), min_size=1, max_size=4))
    entries = st.sampled_from(pool + data.draw(st.sampled_from([[], [None]])))
    pairs = data.draw(st.lists(st.tuples(entries, entries), max_size=20))
    a, b = (pa.array([0, 0, 0, *(pair[side] for pair in pairs)], kind)[3:] for side in (0, 1))
    with_constant = [(x, pool[0]) for x, _ in pairs]
    tests = operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge
    for sql, test in zip(["<", "<=", "=", "!=", ">", ">="], tests, strict=True):
        for right, compared in ((b, pairs), (pa.scalar(pool[0], kind), with_constant)):
            expected = [None if None in pair else test(*pair) for pair in compared]
            assert predicates.compare(sql, a, right).to_pylist() == expected
            for null in (False, True):
                filled = [null if answer is None else answer for answer in expected]
                assert predicates.holds(sql, a, right, null).tolist() == filled


@pytest.mark.parametrize(
    ("kind", "pool"),
    [
        (pa.int8(), st.integers(-128, 127)),
        (pa.int64(), st.integers(-20, 20) | st.sampled_from([-(2**63), 2**63 - 1, 2**32 + 1])),
        (pa.uint32(), st.integers(0, 20) | st.just(2**32 - 1)),
        (pa.string(), st.text("ab", max_size=2).map(lambda s: s * 5) | st.text("ab", max_size=3)),
        (pa.float64(), st.integers(-9, 9).map(float) | st.just(-0.0)),
    ],
)
@given(data=st.data())
def test_in_agrees_with_python(kind, pool, data):
    values = data.draw(st.lists(st.none() | pool, min_size=1, max_size=40))
    members = data.draw(st.lists(pool, min_size=1, max_size=20)) + data.draw(
        st.sampled_from([[], [None]])
    )
    expr = call("in", Column("a", kind), *(literal(member, kind) for member in members))
    missing = None if None in members else False
    expected = [None if value is None else value in members or missing for value in values]
    batch = pa.record_batch({"a": pa.array([None, *values], kind)[1:]})
    assert evaluate(expr, batch).to_pylist() == expected


@given(st.lists(st.text("abé", max_size=6), min_size=1), st.lists(st.text("abé%%_", max_size=5)))
def test_like_agrees_with_a_regular_expression(values, patterns):
    batch = pa.record_batch({"s": pa.array(["ab", *values, "ab"])[1:-1]})
    for pattern in patterns:
        regex = pattern.replace("%", ".*").replace("_", ".")
        found = evaluate(call("like", Column("s", pa.string()), literal(pattern)), batch)
        assert found.to_pylist() == [bool(re.fullmatch(regex, value)) for value in values]


def test_nested_access_on_sliced_columns_with_nulls():
    point = pa.struct({"X": pa.int32(), "name": pa.large_string()})
    columns = {
        "a": pa.array([[9], [1, 2], None, [], [None, 4]], pa.large_list(pa.int32()))[1:],
        "m": pa.array(
            [{"z": 9}, {"k": 1, "j": 2}, None, {}, {"j": None}], pa.map_("string", "int8")
        )[1:],
        "s": pa.array([None, (1, "p"), None, (None, "q"), (4, None)], point)[1:],
        "i": [0, 0, 0, 1],
        "k": ["j", "j", None, "j"],
    }
    assert compute("a[i]", **columns) == [1, None, None, 4]
    assert compute("m['k']", **columns) == [1, None, None, None]
    assert compute("m[k]", **columns) == [2, None, None, None]
    assert compute("(s).x", **columns) == [1, None, None, 4]
    assert compute("upper((s).NAME)", **columns) == ["P", None, "Q", None]
    assert compute("size(a) + size(m)", **columns) == [4, -2, 0, 3]
    assert compute("map_keys(m)", **columns) == [["k", "j"], [], [], ["j"]]
    assert compute("map_values(m)", **columns) == [[1, 2], [], [], [None]]  # As in Hive.
    assert compute("array_contains(a, i + 2)", **columns) == [True, False, False, False]
    assert compute("sort_array(a)", **columns) == [[1, 2], None, [], [None, 4]]
    assert compute("cast(m as map<string,string>)['j']", **columns) == ["2", None, None, None]
    assert compute("coalesce(a, array(7.5))[0]", **columns) == [1, 7.5, None, None]
    assert compute("if(i = 0, m, map('n', i))['n']", **columns) == [None, None, None, 1]


def test_far_dates_compare_with_nanosecond_timestamps():
    columns = {
        "d": pa.array([2_932_896, 0], pa.date32()),
        "us": pa.array([253_402_214_400 * 10**6, 0], pa.timestamp("us", "Asia/Tokyo")),
        "ns": pa.array([0, 1], pa.timestamp("ns")),
    }
    assert compute("d > ns", **columns) == [True, False]
    assert compute("us < ns", **columns) == [False, True]
    assert compute("d = us", **columns) == [True, True]
    assert compute("ns < timestamp '9999-12-31 00:00:00'", **columns) == [True, True]
    assert compute("cast(us as string)", **columns)[1] == "1970-01-01 00:00:00"

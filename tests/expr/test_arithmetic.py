"""Decimal and integer arithmetic, and with it the decimal kernels, against Python's own numbers."""

import decimal
import math
import operator
from fractions import Fraction

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from colstore.errors import QueryError
from tests.expr.sql_values import bind, compute

OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": lambda a, b: a - b * math.trunc(a / b),
}
COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
ROWS = 11


@st.composite
def decimal_columns(draw):
    precision = draw(st.sampled_from([1, 9, 15, 18, 19, 20, 30, 38]))
    scale = draw(st.sampled_from([0, 1, precision // 2, precision]))
    most = min(10**precision - 1, draw(st.sampled_from([1000, 2**63, 10**38])))
    unscaled = st.none() | st.integers(-most, most) | st.sampled_from([most, -most, 0])
    drawn = draw(st.lists(unscaled, min_size=ROWS, max_size=ROWS))
    values = [None if n is None else decimal.Decimal(f"{n}e-{scale}") for n in drawn]
    return pa.array([None, *values], pa.decimal128(precision, scale))[1:]


def fractions(values):
    return [None if value is None else Fraction(value) for value in values]


def half_up(value, scale):
    size = math.floor(abs(value) * Fraction(10) ** scale + Fraction(1, 2)) / Fraction(10) ** scale
    return size if value >= 0 else -size


def fits(value, kind):
    return value is None or abs(value) < 10 ** (kind.precision - kind.scale)


@settings(max_examples=300)
@given(decimal_columns(), decimal_columns(), st.sampled_from(sorted(OPERATORS)), st.booleans())
def test_decimal_arithmetic_is_exact_or_raises(a, b, name, constant):
    sql = f"a {name} b"
    if constant and b[0].is_valid:
        sql = f"a {name} cast('{b[0].as_py():f}' as decimal({b.type.precision},{b.type.scale}))"
        b = pa.repeat(b[0], ROWS)
    kind = bind(sql, pa.schema({"a": a.type, "b": b.type})).type
    expected = [
        None
        if None in (x, y) or (name in "/%" and y == 0)
        else half_up(OPERATORS[name](x, y), kind.scale)
        for x, y in zip(fractions(a.to_pylist()), fractions(b.to_pylist()), strict=True)
    ]
    if all(fits(value, kind) for value in expected):
        assert fractions(compute(sql, a=a, b=b)) == expected
    else:
        with pytest.raises(QueryError, match="overflow"):
            compute(sql, a=a, b=b)


@settings(max_examples=100)
@given(decimal_columns(), decimal_columns(), st.sampled_from(sorted(COMPARISONS)))
def test_decimals_of_any_scales_compare_exactly(a, b, name):
    def expected(others):
        pairs = zip(a.to_pylist(), others, strict=True)
        return [None if None in pair else COMPARISONS[name](*pair) for pair in pairs]

    assert compute(f"a {name} b", a=a, b=b) == expected(b.to_pylist())
    for constant in [*a.drop_null().to_pylist()[:1], *b.drop_null().to_pylist()[:1]]:
        assert compute(f"a {name} {constant:f}BD", a=a) == expected([constant] * ROWS)


@given(decimal_columns(), decimal_columns())
def test_decimal_casts_and_rounding(a, other):
    kind, values = other.type, fractions(a.to_pylist())

    def each(function):
        return [None if value is None else function(value) for value in values]

    rounded = [v if fits(v, kind) else None for v in each(lambda v: half_up(v, kind.scale))]
    assert fractions(compute(f"cast(a as decimal({kind.precision},{kind.scale}))", a=a)) == rounded
    assert compute("cast(a as double)", a=a) == each(float)
    whole = each(lambda v: math.trunc(v) if -(2**63) <= math.trunc(v) < 2**63 else None)
    assert compute("cast(a as bigint)", a=a) == whole
    assert fractions(compute("floor(a)", a=a)) == each(math.floor)
    assert fractions(compute("ceil(a)", a=a)) == each(math.ceil)
    assert fractions(compute("bround(a)", a=a)) == each(round)
    assert fractions(compute("round(a, 1)", a=a)) == each(lambda v: half_up(v, 1))
    assert fractions(compute("cast(a as string)", a=a)) == values
    assert fractions(compute("abs(-a)", a=a)) == each(abs)


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1), st.integers(0, 5), st.integers(-3, 5))
def test_doubles_round_as_they_are_spelled(unscaled, scale, digits):
    exact = [Fraction(n, 10**scale) for n in unscaled]
    expected = [float(half_up(value, digits)) for value in exact]
    assert compute(f"round(a, {digits})", a=[float(value) for value in exact]) == expected


@pytest.mark.parametrize(
    ("sql", "value", "kind"),
    [
        ("a + 1", 2**31 - 1, pa.int32()),
        ("a - 1", -(2**63), pa.int64()),
        ("a * a", 12, pa.int8()),
        ("-a", -(2**31), pa.int32()),
        ("abs(a)", -(2**63), pa.int64()),
        ("a div -1", -(2**63), pa.int64()),
        ("cast(a as tinyint)", 300, pa.int32()),
        ("round(a, -1)", 127, pa.int8()),
        ("round(a, -1)", 10**38 - 1, pa.decimal128(38)),
        ("floor(a)", 1e30, pa.float64()),
        ("date_add(a, 2147483647)", 1, pa.date32()),
        ("a + interval '1' day", 2**63 - 1, pa.timestamp("ns")),
        ("a + interval '300' year", 0, pa.timestamp("ns")),
    ],
)
def test_overflow_raises(sql, value, kind):
    with pytest.raises(QueryError, match="overflow"):
        compute(sql, a=pa.array([None, value], kind))


def test_extreme_remainders():
    a = pa.array([-(2**63), 2**63 - 2], pa.int64())
    assert compute("a % -1", a=a) == [0, 0]
    assert compute("pmod(a, 9223372036854775807)", a=a) == [2**63 - 2, 2**63 - 2]


def test_what_lies_under_a_null_cannot_overflow():
    for kind, value in [(pa.decimal128(38), 10**38 - 1), (pa.int64(), 2**63 - 1)]:
        data = pa.array([value, 2], kind).buffers()[1]
        a = pa.Array.from_buffers(kind, 2, [pa.py_buffer(b"\x02"), data])
        assert compute("a * a + a", a=a) == [None, 6]

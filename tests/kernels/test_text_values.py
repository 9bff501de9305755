"""The kernels that parse and spell one type, against plain Python."""

import base64
import datetime
import decimal
import random
import re
import struct

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from colstore.arrow import buffers
from colstore.formats.text import primitives
from colstore.formats.text.dialect import Dialect
from colstore.formats.text.fields import Fields
from colstore.kernels.text.verdicts import Verdict

EPOCH = datetime.datetime(1970, 1, 1)


def parse(texts, kind, properties=None):
    """Each text's value and verdict. The data ends with the last text, and has no padding."""
    texts = [text.encode() if isinstance(text, str) else text for text in texts]
    stops = np.cumsum([0] + [len(text) + 1 for text in texts], dtype=np.int32)
    fields = Fields(buffers.view(b"7".join(texts)).copy(), stops[:-1], stops[1:])
    parts, verdicts, seen = primitives.parse([(fields, kind)], Dialect.of(properties or {}))[0]
    assert seen | 1 == sum(1 << verdict for verdict in {0, *verdicts.tolist()})
    array = pa.Array.from_buffers(kind, len(texts), [None, *map(pa.py_buffer, parts)])
    if pa.types.is_temporal(kind):
        array = array.view(pa.int64() if kind.bit_width == 64 else pa.int32())
    pairs = zip(array.to_pylist(), map(Verdict, verdicts.tolist()), strict=True)
    return [(value if verdict in (0, 1, 5) else None, verdict) for value, verdict in pairs]


def spell(array):
    cells = primitives.format_values(array, primitives.NO_NULLS)
    return [cells.text(index).decode() for index in range(len(array))]


def jumbles(pieces, count=4000, most=6):
    rng = random.Random(1)
    return ["".join(rng.choices(pieces, k=rng.randint(1, most))) for _ in range(count)]


NUMBER_PIECES = [*"0159-+.e /:", "00", "127", "128", "32768", "2147483647", "9223372036854775808"]


@pytest.mark.parametrize("kind", [pa.int8(), pa.int16(), pa.int32(), pa.int64()], ids=str)
def test_integers(kind):
    def model(text):
        match = re.fullmatch(r"([+-]?)([0-9]*)(?:\.([0-9]*))?", text)
        if not match or not (match[2] or match[3]):
            return None, Verdict.JUNK
        value = int(match[1] + (match[2] or "0"))
        if not -(2 ** (kind.bit_width - 1)) <= value < 2 ** (kind.bit_width - 1):
            return None, Verdict.JUNK
        return value, Verdict.ALTERED if int(match[3] or 0) else Verdict.EXACT

    texts = jumbles(NUMBER_PIECES, most=4)
    assert parse(texts, kind) == list(map(model, texts))
    edges = [sign * 10**power + step for sign in (1, -1) for power in range(19) for step in (-1, 0)]
    values = [value for value in [*edges, -(2 ** (kind.bit_width - 1))] if model(str(value))[0]]
    assert spell(pa.array(values, kind)) == list(map(str, values))


def test_a_marker_that_is_a_number():
    found = parse(
        ["-1", "1", "-10", "-1", "12345678901"], pa.int64(), {"serialization.null.format": "-1"}
    )
    assert [value for value, _ in found] == [None, 1, -10, None, 12345678901]


@pytest.mark.parametrize(
    ("precision", "scale"), [(1, 0), (2, 2), (5, 2), (9, 6), (18, 9), (38, 0), (38, 16), (38, 38)]
)
def test_decimals(precision, scale):
    context = decimal.Context(prec=200, rounding=decimal.ROUND_HALF_UP)

    def model(text):
        if not re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?", text):
            return None, Verdict.JUNK
        digits, _, exponent = text.partition("e")
        exact = context.scaleb(decimal.Decimal(digits), max(min(int(exponent or 0), 300), -300))
        if exact and exact.adjusted() > 40:
            return None, Verdict.JUNK
        rounded = context.quantize(exact, decimal.Decimal(f"1e-{scale}"))
        if rounded.copy_abs() >= 10 ** (precision - scale):
            return None, Verdict.JUNK
        return rounded, Verdict.EXACT if rounded == exact else Verdict.ALTERED

    rng, kind = random.Random(2), pa.decimal128(precision, scale)
    unscaled = [rng.randrange(10 ** rng.randint(1, precision)) for _ in range(500)]
    unscaled.append(10**precision - 1)
    values = [decimal.Decimal(f"{sign * n}e-{scale}") for n in unscaled for sign in (1, -1)]
    spelled = spell(pa.array(values, kind))
    assert spelled == [f"{value:f}" for value in values]
    texts = spelled + [text + "5" for text in spelled] + jumbles(NUMBER_PIECES)
    assert parse(texts, kind) == list(map(model, texts))


def java(value):
    """Java's spelling, from NumPy's shortest digits."""
    if not np.isfinite(value):
        return "NaN" if np.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if value == 0 or 1e-3 <= abs(float(value)) < 1e7:
        return np.format_float_positional(value, trim="0")
    digits, exponent = np.format_float_scientific(value, min_digits=1).split("e")
    return f"{digits}E{int(exponent)}"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_are_shortest_and_read_back(dtype):
    rng, info = np.random.default_rng(3), np.finfo(dtype)
    powers = np.ldexp(dtype(1), np.arange(info.minexp, info.maxexp))
    values = np.concatenate([
        np.frombuffer(rng.bytes(8000 * info.bits // 8), dtype),
        (rng.integers(-(10**6), 10**6, 4000) / 10.0 ** rng.integers(-4, 10, 4000)).astype(dtype),
        powers, np.nextafter(powers, dtype(0)),
        np.array([0, -0.0, np.inf, -np.inf, np.nan, info.max, 1e7, 1e-3, 1e22, 1e23], dtype),
    ])  # fmt: skip
    spelled = spell(pa.array(values))
    assert spelled == list(map(java, values))
    back = np.array([value for value, _ in parse(spelled, pa.from_numpy_dtype(dtype))], dtype)
    assert list(map(java, back)) == spelled


def test_the_smallest_floats_have_two_digits():
    assert spell(pa.array([5e-324, 1e-323, 1.5e-323])) == ["4.9E-324", "9.9E-324", "1.5E-323"]
    assert spell(pa.array([1e-45, 3e-45], pa.float32())) == ["1.4E-45", "2.8E-45"]


def test_doubles_parse_as_java_does():
    def model(text):
        number = r"([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?"
        hexadecimal = r"0x([0-9a-f]+\.?[0-9a-f]*|\.[0-9a-f]+)p[+-]?[0-9]+"
        match = re.fullmatch(f" *([+-]?(?:{number}|{hexadecimal}))[df]? *", text)
        if not match:
            return None, Verdict.JUNK
        try:
            value = float.fromhex(match[1]) if "x" in text else float(match[1])
        except OverflowError:
            value = float("-inf" if match[1][0] == "-" else "inf")
        return value, Verdict.ALTERED if np.isinf(value) else Verdict.EXACT

    tie = f"{decimal.Decimal(2) ** 53 + 1}."
    texts = [
        *jumbles([*NUMBER_PIECES, "0x", "0x1", "p", "d", "f", "e-3", "e30", "nan"], 20_000),
        *[tie, tie + "0" * 900, tie + "0" * 900 + "1", "0." + "0" * 900 + "1e901", "1" * 900],
        *["2.2250738585072011e-308", "2.4703282292062328e-324", "1.7976931348623159e308"],
    ]
    assert parse(texts, pa.float64()) == list(map(model, texts))


def test_a_float_is_not_rounded_twice():
    just_over_a_tie = "1.00000005960464477539062500000000001"
    assert struct.pack(">f", parse([just_over_a_tie], pa.float32())[0][0]).hex() == "3f800001"


def test_dates():
    days = [*range(-719_162, 2_932_897, 211), *range(10_950, 11_400), 2_932_896]
    spelled = spell(pa.array(days, pa.date32()))
    assert spelled == [(EPOCH + datetime.timedelta(day)).date().isoformat() for day in days]
    assert parse(spelled, pa.date32()) == [(day, Verdict.EXACT) for day in days]
    assert spell(pa.array([-719_163, 2_932_897, -(2**31)], pa.date32())) == ["", "", ""]
    odd = [
        "1970-1-2",
        "1970-02-29",
        "1900-02-29",
        "1970-04-31",
        "1970-00-01",
        "970-01-01",
        "1970-1",
    ]
    assert parse(odd, pa.date32()) == [(1, 0), (59, 1), (-25508, 1), (120, 1), *[(None, 3)] * 3]


@pytest.mark.parametrize(("unit", "digits"), [("s", 0), ("ms", 3), ("us", 6), ("ns", 9)])
def test_timestamps(unit, digits):
    def model(count):
        seconds, fraction = divmod(count, 10**digits)
        whole = (EPOCH + datetime.timedelta(seconds=seconds)).isoformat(" ")
        return f"{whole}.{fraction:0{digits}}".rstrip("0") if fraction else whole

    rng = random.Random(4)
    low = max(-62_135_596_800 * 10**digits, -(2**63))
    high = min(253_402_300_800 * 10**digits, 2**63) - 1
    counts = [low, high, -1, 0, *(rng.randint(low, high) for _ in range(1000))]
    counts += [count // 100 * 100 for count in counts[4:]]
    spelled = spell(pa.array(counts, pa.timestamp(unit)))
    assert spelled == list(map(model, counts))
    assert parse(spelled, pa.timestamp(unit)) == [(count, Verdict.EXACT) for count in counts]


def test_timestamps_at_the_edges():
    beyond = ["1677-09-21 00:12:43.145224191", "2262-04-11 23:47:16.854775808"]
    assert parse(beyond, pa.timestamp("ns")) == [(None, Verdict.OUT_OF_RANGE)] * 2
    odd = ["1969-12-31 23:59:59.9999", "1970-01-01 00:00:60", "1970-01-01 00:00:00.", "1970-01-01 "]
    assert parse(odd, pa.timestamp("ms")) == [(-1, 5), (60_000, 1), (None, 3), (None, 3)]


def test_booleans():
    texts = ["true", "FALSE", "t", "0", "tru", "truer", ""]
    assert [value for value, _ in parse(texts, pa.bool_())] == [True, False, *[None] * 5]
    extended = parse(texts, pa.bool_(), {"hive.lazysimple.extended_boolean_literal": "true"})
    assert [value for value, _ in extended] == [True, False, True, False, None, None, None]


@given(st.lists(st.binary(max_size=80), min_size=1))
@settings(max_examples=20)
def test_base64(values):
    spelled = spell(pa.array(values, pa.binary()))
    assert spelled == [base64.b64encode(value).decode() for value in values]
    for texts in (spelled, [base64.urlsafe_b64encode(value).rstrip(b"=") for value in values]):
        assert parse(texts, pa.binary()) == [(value, Verdict.EXACT) for value in values]


def test_base64_that_drops_bits_is_altered():
    found = parse(["hello", "YQ==YQ==", "no, thanks"], pa.binary())
    assert found == [(b"\x85\xe9e", 1), (b"a", 1), (b"no, thanks", 0)]

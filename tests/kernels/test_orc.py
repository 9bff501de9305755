"""The ORC kernels, against the specification's examples and plain Python."""

import itertools

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from colstore.errors import CorruptFileError, LimitError
from colstore.formats.orc.proto import TIMESTAMP_BASE, Kind, StreamKind
from colstore.formats.orc.read.bloom import hash_values
from colstore.formats.orc.schema import Column
from tests.formats.orc.helpers import SHORTEST, STYLES, encode, file_of, open_orc, read_from, write

WIDTHS = [*range(1, 25), 26, 28, 30, 32, 40, 48, 56, 64]
PATCHED = [2030, 2000, 2020, 1000000, *range(2040, 2200, 10)]
EXAMPLES = [
    (1, "610007", [7] * 100),
    (1, "61ff64", list(range(100, 0, -1))),
    (1, "fb020306070b", [2, 3, 6, 7, 11]),
    (2, "0a2710", [10000] * 5),
    (2, "5e035ca1ab1edeadbeef", [23713, 43806, 57005, 48879]),
    (2, "8e132b2107d01e00147028323c46505a646e78828c96a0aab4befce8", PATCHED),
    (2, "c609020222424246", [2, 3, 5, 7, 11, 13, 17, 19, 23, 29]),
]


def written(values):
    """The streams that store an array, and its statistics."""
    data = write(pa.table({"a": values}), "none")
    reader = open_orc(data)
    streams = {s.kind: data[s.offset :][: s.length] for s in reader.stripe(0).streams() if s.column}
    return streams, reader.tail.footer.statistics[1]


def column_of(types, streams, count, version=2, skip=0):
    reader = open_orc(file_of(types, streams, skip + count, version))
    return read_from(reader, rows=np.arange(skip + count) >= skip)["a"].combine_chunks()


def decode(data, count, version=2, signed=False, skip=0, kind=Kind.LONG):
    """Unsigned values are seen as the lengths of lists of nothing."""
    if signed:
        return column_of(
            [{"kind": kind}], {StreamKind.DATA: data}, count, version, skip
        ).to_pylist()
    types = [{"kind": Kind.LIST, "subtypes": [2]}, {"kind": Kind.STRUCT}]
    lists = column_of(types, {StreamKind.LENGTH: data}, count, version, skip)
    return lists.value_lengths().to_pylist()


def decode_decimals(data, count, scale, precision, stored_scale):
    streams = {
        StreamKind.DATA: data,
        StreamKind.SECONDARY: encode([stored_scale] * count, True, SHORTEST),
    }
    kind = {"kind": Kind.DECIMAL, "precision": precision, "scale": scale}
    return column_of([kind], streams, count).buffers()[1].to_pybytes()[: 16 * count]


def wrap(number):
    return (number + 2**63) % 2**64 - 2**63


def unzigzag(number):
    return number >> 1 ^ -(number & 1)


def varint(number):
    groups = [number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([group | 128 for group in groups[:-1]] + groups[-1:])


def plain_decode(data, signed):
    """Each run's kind and values, insisting on what Java and C++ insist on."""
    rest = iter(data)

    def fields(count, width):
        bits = "".join(f"{next(rest):08b}" for _ in range(-(-count * width // 8)))
        return [int(bits[n * width : (n + 1) * width], 2) for n in range(count)]

    def number():
        byte = next(rest)
        return byte if byte < 128 else byte - 128 | number() << 7

    sign = unzigzag if signed else int
    for head in rest:
        kind, width = head >> 6, WIDTHS[head >> 1 & 31]
        if kind == 0:
            yield kind, [sign(*fields(1, 8 * ((head >> 3) + 1)))] * ((head & 7) + 3)
            continue
        count = (head & 1) * 256 + next(rest) + 1
        if kind == 1:
            yield kind, [*map(sign, fields(count, width))]
        elif kind == 3:
            base, step = sign(number()), unzigzag(number())
            assert width == 1 or step
            sizes = fields(count - 2, width) if width > 1 else [abs(step)] * (count - 2)
            steps = [size if step > 0 else -size for size in sizes]
            yield kind, [*itertools.accumulate([base, step, *steps])]
        else:
            (size, code), (gap, length) = divmod(next(rest), 32), divmod(next(rest), 32)
            negative, base = divmod(*fields(1, 8 * size + 8), 1 << (8 * size + 7))
            values, at = fields(count, width), 0
            entries = fields(length, min(w for w in WIDTHS if w > gap + WIDTHS[code]))
            assert base < 2**56 and entries[-1] != 255 << WIDTHS[code]
            for step, patch in (divmod(entry, 1 << WIDTHS[code]) for entry in entries):
                at += step
                values[at] |= patch << width
            yield kind, [value + (-base if negative else base) for value in values]


@st.composite
def sequences(draw):
    random, values = draw(st.randoms(use_true_random=True)), []
    for _ in range(random.randint(1, 4)):
        count = random.choice([1, 2, 3, 10, 11, 100, 513, 700])
        base = random.choice([1, -1]) * random.getrandbits(random.choice([0, 8, 30, 54, 63]))
        bits = random.choice([0, 1, 2, random.randint(3, 20), random.randint(21, 64)])
        run = [random.getrandbits(bits) for _ in range(count)]
        for _ in range(random.choice([0, 0, 1, 2, 29, 40])):
            run[random.choice([-1, random.randrange(count)])] = random.getrandbits(bits + 20)
        shape = random.choice(["noise", "noise", "up", "down", "line"])
        if shape != "noise":
            run = itertools.accumulate([run[0]] * count if shape == "line" else run)
        values += [wrap(base - value if shape == "down" else base + value) for value in run]
    return values


@pytest.mark.parametrize(("version", "data", "values"), EXAMPLES)
def test_the_specifications_examples(version, data, values):
    data = bytes.fromhex(data)
    assert decode(data, len(values), version) == values
    assert decode(data, 2, version, skip=1) == values[1:3]
    for length in range(len(data)):
        with pytest.raises(CorruptFileError, match="ends before its values do"):
            decode(data[:length], len(values), version)


@pytest.mark.parametrize(("_", "data", "values"), EXAMPLES[3:])
def test_the_writer_picks_the_specifications_kind(_, data, values):
    assert encode(values, False, SHORTEST)[0] >> 6 == int(data[:2], 16) >> 6


@settings(max_examples=300)
@given(sequences(), st.booleans(), st.sampled_from(STYLES))
def test_integers(values, signed, style):
    data = encode(values, signed, style)
    assert [wrap(value) for _, run in plain_decode(data, signed) for value in run] == values
    if signed:
        half = len(values) // 2
        assert decode(data, len(values), signed=True) == values
        assert decode(data, len(values) - half, signed=True, skip=half) == values[half:]


@pytest.mark.parametrize("code", range(32))
def test_every_width(code):
    values = [
        0,
        2 ** WIDTHS[code] - 1,
        1,
        *(n * 0x9E3779B97F4A7C15 % 2 ** WIDTHS[code] for n in range(37)),
    ]
    bits = "".join(f"{value:0{WIDTHS[code]}b}" for value in values)
    data = bytes([0x40 | code << 1, len(values) - 1]) + int(bits, 2).to_bytes(len(bits) // 8)
    assert decode(data, len(values), signed=True) == [unzigzag(value) for value in values]
    if WIDTHS[code] < 20:
        assert decode(data, len(values)) == values


@pytest.mark.parametrize("data", ["8000002100 00 e0", "c200 00 02", "8000 1f 01" + "00" * 16])
def test_malformed_runs(data):
    with pytest.raises(CorruptFileError, match="malformed run"):
        decode(bytes.fromhex(data), 1)


@pytest.mark.parametrize(("kind", "most"), [(Kind.SHORT, 2**15), (Kind.INT, 2**31)])
def test_values_that_do_not_fit(kind, most):
    fitting = [most - 1, -most]
    assert decode(encode(fitting, True, SHORTEST), 2, signed=True, kind=kind) == fitting
    for value in (most, -most - 1):
        with pytest.raises(CorruptFileError, match="too large"):
            decode(encode([value], True, SHORTEST), 1, signed=True, kind=kind)


@pytest.mark.parametrize("length", [2**31 - 1, 2**31, -1])
def test_lengths_that_do_not_fit(length):
    with pytest.raises(LimitError, match="more than Arrow can hold"):
        decode(encode([length], False, SHORTEST), 1)


@given(
    st.lists(st.tuples(st.binary(max_size=3), st.sampled_from([1, 2, 3, 131]))), st.integers(0, 9)
)
def test_bytes(runs, skip):
    values = b"".join(part * times for part, times in runs)
    assume(values)
    stored = written(pa.array(list(values), pa.uint8()).view(pa.int8()))[0][StreamKind.DATA]
    plain, rest = b"", stored
    while rest:
        size = 1 if rest[0] < 128 else 256 - rest[0]
        plain += rest[1 : 1 + size] * (rest[0] + 3 if rest[0] < 128 else 1)
        rest = rest[1 + size :]
    assert plain == values
    if skip < len(values):
        streams = {StreamKind.DATA: stored}
        back = column_of([{"kind": Kind.BYTE}], streams, len(values) - skip, skip=skip)
        assert bytes(back.view(pa.uint8()).to_pylist()) == values[skip:]


def words(numbers):
    return b"".join(n.to_bytes(16, "little", signed=True) for n in numbers)


def decimals(numbers, scale):
    held = [None, pa.py_buffer(words(numbers))]
    return pa.Array.from_buffers(pa.decimal128(38, scale), len(numbers), held)


DECIMALS = st.sampled_from([60, 10**4, 10**9, 10**19, 10**38 - 1]).flatmap(
    lambda most: st.lists(st.integers(-most, most), min_size=1)
)


@given(DECIMALS, st.sampled_from([1, 70]))
def test_decimals(numbers, times):
    numbers *= times
    streams, known = written(decimals(numbers, 0))
    stored, known = streams[StreamKind.DATA], known.decimal_statistics
    assert stored == b"".join(varint(2 * n if n >= 0 else ~(2 * n)) for n in numbers)
    assert decode_decimals(stored, len(numbers), 3, 38, 3) == words(numbers)
    with pytest.raises(CorruptFileError, match="ends before"):
        decode_decimals(stored[:-1], len(numbers), 3, 38, 3)
    assert (int(known.minimum), int(known.maximum)) == (min(numbers), max(numbers))
    assert int(known.sum) == sum(numbers) if known.sum else sum(map(abs, numbers)) >= 10**38


@pytest.mark.parametrize("data", [b"\x80" * 18 + b"\x04", b"\x80" * 30 + b"\x01", b"\x80" * 99])
def test_a_decimal_over_128_bits(data):
    with pytest.raises(CorruptFileError, match="over 128 bits"):
        decode_decimals(data, 1, 0, 38, 0)


@settings(max_examples=200)
@given(DECIMALS, st.integers(-45, 45), st.integers(2, 38))
def test_rescaling(numbers, scale, precision):
    number = numbers[0]
    data = varint(2 * number if number >= 0 else ~(2 * number))
    size = (abs(number) * 10 ** (52 - scale) + 5 * 10**49) // 10**50
    if size >= 10**precision:
        with pytest.raises(CorruptFileError, match="does not fit"):
            decode_decimals(data, 1, 2, precision, scale)
    else:
        expected = words([size if number > 0 else -size])
        assert decode_decimals(data, 1, 2, precision, scale) == expected


@pytest.mark.parametrize(
    ("nanos", "second", "stored"),
    [(1000, 0, 0x0A), (100_000, 0, 0x0C), (100, 0, 0x09), (10, 0, 80), (-1_500_000_000, -1, 0x2F)],
)
def test_nanoseconds(nanos, second, stored):
    streams, _ = written(pa.array([nanos], pa.timestamp("ns")))
    assert decode(streams[StreamKind.DATA], 1, signed=True) == [second - TIMESTAMP_BASE]
    assert decode(streams[StreamKind.SECONDARY], 1) == [stored]
    assert column_of([{"kind": Kind.TIMESTAMP}], streams, 1)[0].value == nanos
    streams[StreamKind.SECONDARY] = encode([10 << 3 | 7], False, SHORTEST)
    with pytest.raises(CorruptFileError, match="a second or more"):
        column_of([{"kind": Kind.TIMESTAMP}], streams, 1)


@given(sequences(), st.lists(st.text("\0aé", max_size=2).map(lambda t: t * 7), min_size=1))
def test_statistics(numbers, texts):
    known = written(pa.array(numbers))[1].int_statistics
    assert (known.minimum, known.maximum) == (min(numbers), max(numbers))
    assert known.HasField("sum") == (wrap(sum(numbers)) == sum(numbers))
    assert known.sum == sum(numbers) * known.HasField("sum")
    known, stored = written(pa.array(texts))[1].string_statistics, [t.encode() for t in texts]
    assert (known.minimum, known.maximum) == (min(stored), max(stored))
    assert known.sum == sum(map(len, stored))


@given(DECIMALS, st.integers(0, 38))
def test_a_decimal_is_hashed_as_its_text(numbers, scale):
    parts = [("-" * (n < 0), *divmod(abs(n), 10**scale)) for n in numbers]
    texts = [f"{s}{whole}.{rest:0{scale}}".rstrip("0").rstrip(".") for s, whole, rest in parts]
    of_text = hash_values(Column(1, Kind.STRING, None), pa.array(texts))
    of_numbers = hash_values(Column(1, Kind.DECIMAL, None), decimals(numbers, scale))
    assert of_text.tolist() == of_numbers.tolist()


@given(
    st.lists(st.tuples(st.integers(1, 2), st.sampled_from([3, 10, 11, 512])), min_size=1),
    st.integers(0, 2),
)
def test_runs_of_scales(runs, skip):
    scales = [scale for scale, count in runs for _ in range(count)]
    streams = {
        StreamKind.DATA: varint(2) * len(scales),
        StreamKind.SECONDARY: b"".join(encode([s] * count, True, SHORTEST) for s, count in runs),
    }
    kind = {"kind": Kind.DECIMAL, "precision": 9, "scale": 2}
    found = column_of([kind], streams, len(scales) - skip, skip=skip).to_pylist()
    assert [int(100 * value) for value in found] == [10 ** (2 - s) for s in scales[skip:]]

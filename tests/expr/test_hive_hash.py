import datetime
import decimal
import json

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colstore.errors import UnsupportedError
from colstore.expr.hive_hash import hive_hash
from colstore.types.hive import parse_field
from tests.reference import HIVE


def signed(code):
    return (code + 2**31) % 2**32 - 2**31


def fold(parts, code=0):
    for part in parts:
        code = 31 * code + part
    return signed(code)


def murmur3(data):
    def rotate(word, bits):
        return (word % 2**32 << bits | word % 2**32 >> 32 - bits) % 2**32

    def scramble(word):
        return rotate(word * 0xCC9E2D51, 15) * 0x1B873593

    code, whole, tail = 104729, len(data) // 4 * 4, 0
    for at in range(0, whole, 4):
        word = int.from_bytes(data[at : at + 4], "little")
        code = rotate(code ^ scramble(word), 13) * 5 + 0xE6546B64
    for shift, byte in enumerate(memoryview(data[whole:]).cast("b")):
        tail ^= byte << 8 * shift
    code = (code ^ scramble(tail) ^ len(data)) % 2**32
    code = (code ^ code >> 16) * 0x85EBCA6B % 2**32
    code = (code ^ code >> 13) * 0xC2B2AE35 % 2**32
    return signed(code ^ code >> 16)


@given(st.lists(st.text()))
def test_strings(texts):
    column = pa.array(["skipped", None, *texts])[1:]
    encoded = [text.encode() for text in texts]
    assert hive_hash([column], 1).to_pylist() == [
        0,
        *(fold(memoryview(e).cast("b")) for e in encoded),
    ]
    assert hive_hash([column], 2).to_pylist() == [0, *map(murmur3, encoded)]


@given(st.integers(-(10**38) + 1, 10**38 - 1), st.integers(0, 5))
def test_decimals(unscaled, zeros):
    unscaled, scale = int(str(unscaled)[: -zeros or None].rstrip("-") or 0) * 10**zeros, 4
    column = pa.array([decimal.Decimal(f"{unscaled}e-4")], pa.decimal128(38, 4))
    while scale and unscaled % 10 == 0:
        unscaled, scale = unscaled // 10, scale - 1
    words = fold(abs(unscaled) >> shift & 0xFFFFFFFF for shift in (96, 64, 32, 0))
    expected = signed(31 * (-words if unscaled < 0 else words) + scale)
    assert hive_hash([column], 1).to_pylist() == [expected]


@given(st.lists(st.lists(st.integers(-(2**31), 2**31 - 1))))
def test_lists(lists):
    column = pa.array([[7], *lists], pa.list_(pa.int32()))[1:]
    assert hive_hash([column], 1).to_pylist() == [fold(items) for items in lists]


def key_array(field, value):
    kind = field.type
    if value is None or not isinstance(value, str) or kind == pa.string():
        is_map = value and pa.types.is_map(kind)
        return pa.array([list(map(tuple, value)) if is_map else value], kind)
    if pa.types.is_timestamp(kind):
        return pa.array([value]).cast(kind)
    parsers = {pa.binary(): bytes.fromhex, pa.date32(): datetime.date.fromisoformat}
    parse = decimal.Decimal if pa.types.is_decimal(kind) else parsers.get(kind, float)
    return pa.array([parse(value)], kind)


@pytest.mark.parametrize("version", [1, 2])
def test_hives_own_hashes(version):
    for vector in json.loads((HIVE / "bucket_hashes.json").read_text()):
        fields = [parse_field("k", text) for text in vector["types"]]
        columns = [key_array(*pair) for pair in zip(fields, vector["key"], strict=True)]
        if (expected := vector.get(f"v{version}")) is None:
            with pytest.raises(UnsupportedError, match="not confirmed"):
                hive_hash(columns, version, fields)
        else:
            assert hive_hash(columns, version, fields).to_pylist() == [expected], vector

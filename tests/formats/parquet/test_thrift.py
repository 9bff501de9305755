import pytest
from hypothesis import given
from hypothesis import strategies as st

from colstore.errors import CorruptFileError
from colstore.formats.parquet import thrift
from colstore.formats.parquet.thrift import BINARY, BOOL, I64, FlatStruct, ListOf, Struct
from tests.formats.parquet.files import vector

INNER = Struct("Inner", n=(1, I64))
OUTER = Struct(
    "Outer",
    flag=(1, BOOL),
    flags=(2, ListOf(BOOL)),
    inner=(3, INNER),
    text=(4, BINARY),
    items=(5, ListOf(INNER)),
    far=(30, I64),
)
LAYOUT = FlatStruct(OUTER, flag="flag", n="inner.n", text="text", far="far")
numbers = st.integers(-(2**63), 2**63 - 1)
inners = st.fixed_dictionaries({"n": numbers})
outers = st.fixed_dictionaries(
    {},
    optional={
        "far": numbers,
        "flag": st.booleans(),
        "flags": st.lists(st.booleans(), max_size=20),
        "inner": inners,
        "text": st.binary(),
        "items": st.lists(inners, max_size=20),
    },
)


def decoded(data):
    return thrift.decode(OUTER, vector(data))[0]


def flattened(data):
    return LAYOUT.records(LAYOUT.read_words(vector(data), 0, 1))


@given(outers)
def test_both_readers_undo_the_writer(fields):
    data = thrift.encode(OUTER, fields)
    assert thrift.decode(OUTER, vector(data)) == (fields, len(data))
    [record] = flattened(data)
    assert record["end"] == len(data)
    assert record["far"] == fields.get("far", thrift.MISSING)
    assert record["flag"] == fields.get("flag", thrift.MISSING)
    assert record["n"] == fields.get("inner", {"n": thrift.MISSING})["n"]
    start, length = record["text"], record["text_length"]
    assert (data[start : start + length] if start >= 0 else None) == fields.get("text")
    for cut in range(len(data)):
        assert not len(flattened(data[:cut]))


@given(outers)
def test_one_list_is_flattened_out_of_its_struct(fields):
    def items(data):
        layout = FlatStruct(INNER, n="n")
        return layout.records(layout.read_member(vector(data), OUTER, "items"))

    data = thrift.encode(OUTER, fields)
    end = len(data) + 1
    if "items" in fields:
        found = items(data)
        assert found["n"].tolist() == [item["n"] for item in fields["items"]]
        end = found["end"].max(initial=0)
    for cut in range(end):
        with pytest.raises(CorruptFileError, match="its items are missing or damaged"):
            items(data[:cut])


def test_fields_are_written_in_the_order_of_their_ids():
    assert thrift.encode(OUTER, {"text": b"a", "flag": True}) == b"\x11\x38\x01a\x00"


def test_the_spellings_of_booleans_and_empty_lists():
    assert decoded(b"\x12\x19\x31\x01\x00\x02\x00") == {
        "flag": False,
        "flags": [True, False, False],
    }
    assert decoded(b"\x29\x12\x01\x39\x00\x00") == {"flags": [True], "items": []}


def test_unknown_fields_of_each_kind_are_skipped():
    unknown = [b"\x67" + bytes(8), b"\x1b\x01\x85\x01k\x02", b"\x1a\x21\x01\x02", b"\x11"]
    unknown += [b"\x1d" + bytes(16), b"\x1c\x1b\x00\x13\xff\x00"]
    data = b"".join(unknown) + b"\x06\x3c\x0e\x00"
    assert decoded(data) == {"far": 7}
    assert flattened(data)["far"] == 7


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x48\xff\xff\xff\x7f",
        b"\x59\xfc\xff\xff\xff\x7f",
        b"\x6c" * 5000,
        b"\x06" + b"\xff" * 20,
    ],
    ids=["empty", "long binary", "long list", "deep", "long varint"],
)
def test_bad_input_is_refused(data):
    with pytest.raises(CorruptFileError):
        decoded(data)
    assert not len(flattened(data))

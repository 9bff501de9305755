import base64

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings

import colstore as cs
from colstore import limits
from colstore.errors import LimitError, SchemaError
from colstore.types.conversion import convert_column
from colstore.types.storage import (
    check_schema,
    decode_schema,
    encode_schema,
    hive_field,
    plain_field,
)
from tests.strategies import HIVE_TYPES, OTHER_TYPES, assert_same, nested_types, tables


def there_and_back(table, stored_field):
    stored = [convert_column(table[f.name], stored_field(f).type) for f in table.schema]
    for column in stored:
        column.validate(full=True)
    back = [convert_column(column, f.type) for column, f in zip(stored, table.schema, strict=True)]
    assert_same(pa.table(back, table.schema), table)


@pytest.mark.parametrize("stored_field", [plain_field, hive_field])
@settings(max_examples=150)
@given(table=tables(nested_types(HIVE_TYPES + OTHER_TYPES, every_layout=True)))
def test_every_type_goes_to_its_stored_type_and_back(table, stored_field):
    there_and_back(table, stored_field)


def test_unions_and_runs_go_there_and_back():
    members = [pa.array([1, 2, 3, None], pa.uint8()), pa.array(list("abcd"), pa.string_view())]
    union = pa.UnionArray.from_sparse(pa.array([5, 7, 7, 5], pa.int8()), members, None, [5, 7])
    runs = pa.RunEndEncodedArray.from_arrays([2, 4], ["x", None])
    there_and_back(pa.table({"u": union, "r": runs}).slice(1), hive_field)


@pytest.mark.parametrize(
    ("array", "kind"),
    [
        (pa.array([1]).view(pa.date64()), pa.date32()),
        (pa.array([-1]), pa.uint8()),
        (pa.array([0.1]), pa.float32()),
        (pa.array([1], pa.timestamp("ns")), pa.timestamp("us")),
        (pa.array([[1]]), pa.list_(pa.int64(), 2)),
        (pa.array([90_000], pa.int32()), pa.time32("s")),
        (pa.array(["x"]), pa.null()),
    ],
)
def test_a_conversion_that_would_change_a_value_is_refused(array, kind):
    with pytest.raises(SchemaError, match="cannot be held exactly"):
        convert_column(array, kind)


def test_a_value_under_a_null_struct_is_no_value():
    array = pa.StructArray.from_arrays([[1, -1]], ["a"], mask=pa.array([False, True]))
    assert convert_column(array, pa.struct({"a": pa.uint8()})).to_pylist() == [{"a": 1}, None]


def test_more_entries_than_the_indices_reach_come_in_chunks():
    words = pa.chunked_array([[str(n) for n in range(300)]])
    encoded = convert_column(words, pa.dictionary(pa.int8(), pa.string()))
    assert encoded.to_pylist() == words.to_pylist()


@pytest.mark.slow
def test_large_strings_are_cut_to_fit():
    offsets = np.arange(4, dtype=np.int64) << 30
    data = pa.py_buffer(np.zeros(3 << 30, np.uint8))
    large = pa.Array.from_buffers(pa.large_binary(), 3, [None, pa.py_buffer(offsets), data])
    assert [len(chunk) for chunk in convert_column(large, pa.binary()).chunks] == [1, 1, 1]


def test_schema_notes_read_with_or_without_their_prefix():
    schema = pa.schema({"a": pa.uint64()}, {"k": "v"})
    message = base64.b64decode(encode_schema(schema))
    for cut in (0, 4, 8):
        assert decode_schema(base64.b64encode(message[cut:])).equals(schema, check_metadata=True)
    assert decode_schema(b"not a schema") is None


def test_repeated_names_and_deep_nesting_are_refused():
    with pytest.raises(SchemaError, match="more than one column named 'a'"):
        check_schema(pa.schema([("a", pa.int8()), ("a", pa.int8())]))
    kind = pa.int8()
    for _ in range(limits.NESTING):
        kind = pa.list_(kind)
    check_schema(pa.schema({"a": kind}))
    with pytest.raises(LimitError, match="nesting"):
        check_schema(pa.schema({"a": pa.list_(kind)}))


def test_an_empty_dictionary_under_a_null_struct():
    array = pa.array([None], pa.struct({"a": pa.dictionary(pa.int8(), pa.string())}))
    assert convert_column(array, pa.struct({"a": pa.string()})).to_pylist() == [None]


@pytest.mark.parametrize("scale", [-(2**31), -100, 100, 2**31 - 1])
@pytest.mark.parametrize("name", ["t.orc", "t.parquet", "t.txt", "t.seq", "t.csv"])
def test_a_decimal_scale_out_of_reach_gets_to_no_kernel(scale, name, tmp_path):
    schema = pa.schema({"d": pa.decimal128(9, scale)})
    assert decode_schema(encode_schema(schema)) is None
    with pytest.raises(SchemaError, match="over 76 digits"):
        cs.write_table(schema.empty_table(), tmp_path / name)
    (tmp_path / "other.txt").write_text("1.5\n" * 9)
    with pytest.raises(SchemaError, match="over 76 digits"):
        cs.read_table(tmp_path / "other.txt", schema=schema)

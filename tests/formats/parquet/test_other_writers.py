"""Files that bend the specification, and that other readers take."""

import datetime
import decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.errors import CorruptFileError
from colstore.formats.parquet.structs import Converted, Type
from tests.formats.parquet import files


def test_repeated_names_get_suffixes_that_no_other_column_has(tmp_path):
    inner = pa.StructArray.from_arrays([[5], [6]], ["x", "x"])
    columns = [[1], pa.array(["b"], pa.large_string()), [3], [4], inner]
    pq.write_table(pa.table(columns, ["a", "a", "a_2", "a", "s"]), tmp_path / "t.parquet")
    table = cs.read_table(tmp_path / "t.parquet", filters="a_4 = 4")
    assert table.to_pylist() == [{"a": 1, "a_3": "b", "a_2": 3, "a_4": 4, "s": {"x": 5, "x_2": 6}}]
    assert table["a_3"].type == pa.large_string()


WIDE = pa.array([decimal.Decimal("1234.5")], pa.decimal128(5, 1))
THREE_DAYS = pa.array([datetime.timedelta(3)], pa.duration("us"))


@pytest.mark.parametrize("in_list", [False, True])
@pytest.mark.parametrize(
    ("values", "annotated"),
    [
        (pa.array([b"\xff\x00"]), pa.string()),
        (THREE_DAYS, pa.time64("us")),
        (THREE_DAYS.view(pa.int64()), pa.time64("us")),
        (WIDE, pa.decimal128(4, 1)),
    ],
)
def test_values_beyond_their_annotation_need_a_wider_type(values, annotated, in_list, tmp_path):
    def table(array, name):
        return pa.table({name: pa.ListArray.from_arrays([0, 1], array) if in_list else array})

    pq.write_table(table(values.view(annotated), "C"), path := tmp_path / "t.parquet")
    with pytest.raises(CorruptFileError, match="declare"):
        cs.read_table(path)
    expected = table(values, "c")
    assert cs.read_table(path, schema=expected.schema).equals(expected)


def test_a_narrow_integer_that_overflows_reads_as_a_wider_one():
    column = files.element("n", Type.INT32, 0, converted_type=Converted.INT_8)
    data = files.handmade([column], [files.page((300).to_bytes(4, "little"), 1)], 1)
    assert files.read(data, schema=pa.schema({"n": pa.int16()}))["n"].to_pylist() == [300]


@pytest.mark.parametrize("declared", [pa.int32(), pa.uint32(), pa.int64(), pa.float64()], ids=str)
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("use_dictionary", [True, False])
def test_an_unsigned_integer_that_overflows_reads_as_a_wider_one(
    use_dictionary, bits, declared, tmp_path
):
    def annotate(footer):
        footer["schema"][1]["converted_type"] = Converted[f"UINT_{bits}"]

    path, schema = tmp_path / "t.parquet", pa.schema({"n": declared})
    # -1 is the greatest value, sign-extended.
    for stored, value in (70_000, 70_000), (-1, 2**bits - 1):
        table = pa.table({"n": pa.array([None, stored], pa.int32())})
        data = files.arrow_write(
            table, store_schema=False, use_dictionary=use_dictionary, bloom_filter_options={"n": {}}
        )
        path.write_bytes(files.with_footer(data, annotate))
        assert cs.read_table(path, schema=schema)["n"].to_pylist() == [None, value]
        assert len(cs.read_table(path, schema=schema, filters=f"n = {value}")) == 1


def test_a_category_whose_order_was_not_stored_reads_as_its_values():
    stars = pa.DictionaryArray.from_arrays([2, 0, 1], [1, 2, 3], ordered=True)
    words = pa.DictionaryArray.from_arrays([2, 0, 1], ["low", "mid", "high"], ordered=True)
    table = files.read(files.arrow_write(pa.table({"stars": stars, "words": words})))
    assert table["stars"].equals(pa.chunked_array([[3, 1, 2]]))
    assert table["words"].chunk(0).equals(words)
    plain = files.read(files.arrow_write(pa.table({"words": words}), use_dictionary=False))
    assert plain["words"].equals(pa.chunked_array([["high", "low", "mid"]]))


@pytest.mark.parametrize("root", [{"num_children": 0}, {}])
def test_a_table_with_no_columns_keeps_its_rows(root):
    fields = {"schema": [{"name": b"root", **root}], "num_rows": 3}
    data = files.finished(b"PAR1", fields | {"row_groups": [{"columns": [], "num_rows": 3}]})
    assert next(files.read_pieces(files.opened(data))).shape == (3, 0)

import datetime
import decimal

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

import colstore as cs
from tests.reference import HIVE, hive_entries, hive_expected, hive_rows


def write(folder, *tables):
    for number, table in enumerate(tables):
        pq.write_table(pa.table(table), folder / f"{number}.parquet")


def test_schemas_merge_by_name_in_any_case(tmp_path):
    pyarrow.orc.write_table(
        pa.table({"ID": pa.array([1], "int16"), "old": ["x"]}), tmp_path / "0.orc"
    )
    pq.write_table(pa.table({"new": [0.5], "id": [2**40]}), tmp_path / "1.parquet")
    expected = pa.table({"ID": [1, 2**40], "old": ["x", None], "new": [None, 0.5]})
    assert cs.read_table(tmp_path).equals(expected)
    for condition, row in (("id = 1", 0), ("id > 70000", 1), ("new is null", 0), ("new > 0", 1)):
        scan = cs.scan(tmp_path, filters=condition)
        assert scan.to_table().equals(expected.slice(row, 1))
        assert scan.stats.files_skipped == 1


@pytest.mark.parametrize(
    ("first", "second", "merged"),
    [
        (pa.array([255], "uint8"), pa.array([-1], "int8"), pa.int16()),
        (pa.array([2**64 - 1], "uint64"), pa.array([-1]), pa.decimal128(20, 0)),
        (pa.array([2**31 - 1], "int32"), pa.array([0.5], "float32"), pa.float64()),
        (
            pa.array([decimal.Decimal("123.4")]),
            pa.array([decimal.Decimal("0.001")]),
            pa.decimal128(6, 3),
        ),
        (pa.array([1], pa.timestamp("ms")), pa.array([1], pa.timestamp("us")), pa.timestamp("us")),
        (pa.array([None]), pa.array(["a"]), pa.string()),
        (pa.array(["a"]).dictionary_encode(), pa.array(["b"], pa.large_string()), pa.string()),
        (pa.array([[1]], pa.list_(pa.int8())), pa.array([[2**40]]), pa.list_(pa.int64())),
    ],
)
def test_types_widen_without_loss(first, second, merged, tmp_path):
    write(tmp_path, {"c": first}, {"c": second})
    column = cs.read_table(tmp_path)["c"]
    assert (column.type, column.to_pylist()) == (merged, first.to_pylist() + second.to_pylist())


def test_two_names_that_differ_in_case_both_survive_a_third_spelling(tmp_path):
    write(tmp_path, {"ab": [1]}, {"Ab": [2], "AB": [3]})
    assert cs.read_table(tmp_path).to_pydict() == {"ab": [1, 2], "AB": [None, 3]}


def test_struct_fields_merge_at_any_depth(tmp_path):
    def column(value):
        return pa.array(
            [[("k", [value, None])], None], pa.map_(pa.string(), pa.array([[value]]).type)
        )

    write(tmp_path, {"m": column({"a": 1, "b": "x"})}, {"m": column({"C": 0.5, "A": 2})})
    first, _, second, _ = cs.read_table(tmp_path)["m"].to_pylist()
    assert first == [("k", [{"a": 1, "b": "x", "C": None}, None])]
    assert second == [("k", [{"a": 2, "b": None, "C": 0.5}, None])]
    assert cs.read_table(tmp_path, columns=["m.b"])["m"][2].as_py() == [("k", [{"b": None}, None])]


@pytest.mark.parametrize("other", ["text", True])
def test_a_conflict_names_both_files(other, tmp_path):
    write(tmp_path, {"x": [1]}, {"c": [1]}, {"c": [other]})
    with pytest.raises(
        cs.SchemaError, match=r"'c' is int64 in .*1\.parquet but .* in .*2\.parquet"
    ):
        cs.read_table(tmp_path)


@pytest.mark.parametrize(
    ("first", "second", "advice", "schema", "values"),
    [
        ([decimal.Decimal("1.5")], [2.5], "holds both", "v double", [1.5, 2.5]),
        ([1], ["x"], "without the column", "id bigint", [1, 2]),
        (pa.nulls(1, pa.float64()), ["x"], "only NULL", "v string", [None, "x"]),
    ],
)
def test_a_conflicts_advice_works(first, second, advice, schema, values, tmp_path):
    write(tmp_path, {"id": [1], "v": first}, {"id": [2], "v": second})
    with pytest.raises(cs.SchemaError, match=advice):
        cs.read_table(tmp_path)
    assert cs.read_table(tmp_path, schema=schema).column(0).to_pylist() == values


def test_unnamed_columns_go_by_position(tmp_path):
    pyarrow.orc.write_table(pa.table({"_col0": [1], "_col1": ["a"]}), tmp_path / "0.orc")
    assert cs.read_table(
        tmp_path, schema="n int, s string, t date", filters="s = 'a'"
    ).to_pylist() == [{"n": 1, "s": "a", "t": None}]
    pyarrow.orc.write_table(pa.table({"id": [2], "name": ["b"]}), tmp_path / "1.orc")
    assert cs.read_table(tmp_path).to_pydict() == {"id": [1, 2], "name": ["a", "b"]}


def test_a_declared_type_never_changes_a_value(tmp_path):
    write(tmp_path, {"n": [1, 300]})
    assert cs.read_table(tmp_path, schema="n smallint")["n"].type == pa.int16()
    with pytest.raises(cs.SchemaError, match=r"0\.parquet: column 'n'"):
        cs.read_table(tmp_path, schema="n tinyint")


def test_one_files_far_timestamps_make_the_column_microseconds(tmp_path):
    far = datetime.datetime(9999, 12, 31)
    write(tmp_path, {"t": pa.array([1000], pa.timestamp("ns"))}, {"t": [far]})
    assert cs.read_table(tmp_path)["t"].to_pylist() == [
        datetime.datetime(1970, 1, 1, 0, 0, 0, 1),
        far,
    ]
    write(tmp_path, {"t": pa.array([-1], pa.timestamp("ns"))})
    with pytest.raises(cs.SchemaError, match='timestamp_unit="us"'):
        cs.read_table(tmp_path)
    assert cs.read_table(tmp_path, timestamp_unit="us")["t"][0].value == -1


@pytest.mark.parametrize(
    "entry", [e for f in ("orc/", "parquet/", "text/", "sequencefile/") for e in hive_entries(f)]
)
def test_hives_files_under_their_declared_schemas(entry):
    properties = (
        {**entry.get("properties", {})} if entry["format"] not in ("orc", "parquet") else {}
    )
    properties["colstore.text.malformed"] = "null"
    is_far = "far." in entry["path"]
    table = cs.read_table(
        HIVE / entry["path"],
        schema=entry["schema"],
        properties=properties,
        timestamp_unit="us" if is_far else None,
    )
    assert table.num_rows == entry["rows"]
    if not is_far and "expected" in entry:
        assert hive_rows(table) == hive_expected(entry)


def test_a_union_in_a_null_struct(tmp_path):
    union = pa.UnionArray.from_dense(
        pa.array([0, 0], "int8"), pa.array([0, 1], "int32"), [pa.array([1, 2])]
    )
    for name in "ab":
        struct = pa.StructArray.from_arrays(
            [union, pa.array([0.5, 1.5])], ["u", name], mask=pa.array([False, True])
        )
        cs.write_table(pa.table({"s": struct}), tmp_path / f"{name}.orc", verify=True)
    assert cs.read_table(tmp_path)["s"].to_pylist() == [
        {"u": 1, "a": 0.5, "b": None},
        None,
        {"u": 1, "a": None, "b": 0.5},
        None,
    ]
    assert cs.diff(tmp_path / "a.orc", tmp_path / "b.orc").differing_rows == 1
    with cs.connect() as session:
        session.register("t", tmp_path / "a.orc")
        assert session.sql("SELECT s.u FROM t").to_table()[0].to_pylist() == [1, None]
        with pytest.raises(cs.ColstoreError, match="union"):
            session.sql("SELECT hash(s) FROM t")

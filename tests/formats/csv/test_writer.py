import duckdb
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import colstore as cs
from colstore.types.conversion import convert_column
from colstore.types.storage import plain_type
from tests.strategies import HIVE_TYPES, OTHER_TYPES, assert_same, tables

PRINTABLE = [kind for kind in HIVE_TYPES + OTHER_TYPES if "binary" not in str(plain_type(kind))]


@settings(max_examples=120)
@given(tables(st.sampled_from(PRINTABLE)), st.sampled_from(["t.csv", "t.tsv", "t.csv.gz"]))
def test_the_values_read_back(tmp_path_factory, table, name):
    path = tmp_path_factory.mktemp("csv") / name
    cs.write_table(table, path)
    back = cs.read_table(path)
    columns = [convert_column(back[field.name], field.type) for field in table.schema]
    assert_same(pa.table(columns, table.schema), table)


@pytest.mark.parametrize(
    "columns",
    [
        {"a": [1, None], "b": ["x", None]},
        {"a": [None, 1]},
        {"a": ["1", "NA"]},
        {"a": ["01/02/2024"]},
        {"1": [2], " ": [3]},
        {"a": ["x", "Total"], "b": [1, 1]},
        {"a": ["\ufeffx", "a;b", "c;d", "e;f"]},
        {"a": [-0.0, 1.0]},
    ],
)
def test_what_a_reader_would_take_otherwise_reads_back(tmp_path, columns):
    cs.write_table(pa.table(columns), tmp_path / "t.csv")
    assert_same(cs.read_table(tmp_path / "t.csv"), pa.table(columns))


def test_plain_data_is_one_file_that_others_read(tmp_path):
    cs.write_table(pa.table({"n": [1, 2], "s": ['=1+"x"', "a\nb"]}), tmp_path / "t.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]
    assert duckdb.read_csv(str(tmp_path / "t.csv")).fetchall() == [(1, '=1+"x"'), (2, "a\nb")]


@pytest.mark.parametrize("values", [[[1]], [b"\xff"]])
def test_what_csv_cannot_hold_is_refused(tmp_path, values):
    with pytest.raises(cs.SchemaError, match="column 'a'"):
        cs.write_table(pa.table({"a": values}), tmp_path / "t.csv")
    assert not list(tmp_path.iterdir())

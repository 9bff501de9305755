import math
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import colstore as cs
from colstore.sort import order as ordering
from colstore.sort.external import sort_table, sort_tables
from colstore.sort.spill import Spill
from colstore.table.schema.sort_keys import parse_sort_keys
from colstore.table.write import file_writer
from tests.strategies import HIVE_TYPES, OTHER_TYPES, assert_same, nested_types, tables


def comparable(scalar):
    if isinstance(scalar, pa.DictionaryScalar | pa.ExtensionScalar):
        scalar = scalar.value
    value = scalar.value if pa.types.is_temporal(scalar.type) else scalar.as_py()
    if pa.types.is_floating(scalar.type):
        return (1, 0) if math.isnan(value) else (0, value)
    return value


def expected_order(table, keys):
    order = list(range(table.num_rows))
    for name, descending, nulls_first in reversed(keys):
        column = table[name]
        nulls = [row for row in order if not column[row].is_valid]
        rest = [row for row in order if column[row].is_valid]
        rest.sort(key=lambda row: comparable(column[row]), reverse=descending)
        order = nulls + rest if nulls_first else rest + nulls
    return order


@given(tables(st.sampled_from(HIVE_TYPES + OTHER_TYPES)), st.data())
def test_order_is_pythons_stable_one(table, data):
    keys = [
        (name, data.draw(st.booleans()), data.draw(st.booleans())) for name in table.column_names
    ]
    numbered = table.append_column("row", pa.array(range(table.num_rows), pa.int64()))
    assert sort_table(numbered, keys)["row"].to_pylist() == expected_order(table, keys)


def test_null_is_least_and_nan_greatest():
    table = pa.table({"x": [1.0, math.nan, None, -math.inf, math.inf, -math.nan]})
    ascending = [None, -math.inf, 1.0, math.inf, math.nan, math.nan]
    for text, expected in (("x", ascending), ("X DESC", ascending[::-1])):
        assert_same(
            sort_table(table, parse_sort_keys(text, table.schema)), pa.table({"x": expected})
        )


@pytest.mark.parametrize("rows", [20_000, 150_000])
@pytest.mark.parametrize("shape", ["random", "sorted", "one key"])
def test_external_sort_equals_one_in_memory(rows, shape, tmp_path):
    generator = random.Random(rows)
    values = {
        "random": [generator.choice([None, *range(50)]) for _ in range(rows)],
        "sorted": list(range(rows, 0, -1)),
        "one key": [7] * rows,
    }[shape]
    table = pa.table({"k": values, "row": range(rows)})
    keys, spilled = [("k", True, False)], []
    pieces = [table.slice(start, 7000) for start in range(0, rows, 7000)]
    result = list(sort_tables(pieces, keys, 60_000, tmp_path, on_spill=spilled.append))
    assert pa.concat_tables(result).equals(table.sort_by([("k", "descending")]))
    assert sum(spilled) > table.nbytes * (2 if rows > 100_000 else 1)
    assert max(piece.num_rows for piece in result) <= 2 * 64 * 1100
    assert not list(tmp_path.iterdir())


def test_sort_by_spills_and_is_recorded(tmp_path, monkeypatch):
    monkeypatch.setattr(file_writer, "SORT_MEMORY_BYTES", 100_000)
    table = pa.table({"a": [n % 7 for n in range(20_000)], "b": [str(n) for n in range(20_000)]})
    cs.write_table(table, tmp_path / "t.parquet", sort_by=["a desc", "b"])
    file = pq.ParquetFile(tmp_path / "t.parquet")
    assert file.read().equals(table.sort_by([("a", "descending"), ("b", "ascending")]))
    recorded = file.metadata.row_group(0).sorting_columns
    assert [(key.column_index, key.descending) for key in recorded] == [(0, True), (1, False)]


@pytest.mark.parametrize(
    ("sort_by", "message"),
    [("nme", "did you mean 'name'"), ("xs", "has no order"), ([("name", "up")], "'asc'")],
)
def test_bad_keys_are_refused(sort_by, message, tmp_path):
    with pytest.raises(cs.SchemaError, match=message):
        cs.write_table(
            pa.table({"name": ["a"], "xs": pa.array([[(1, 2)]], pa.map_(pa.int8(), pa.int8()))}),
            tmp_path / "t.orc",
            sort_by=sort_by,
        )
    assert not list(tmp_path.iterdir())


@given(tables(nested_types(HIVE_TYPES + OTHER_TYPES, every_layout=True), max_columns=3))
@settings(max_examples=20)
def test_every_type_survives_sorting_and_routing(tmp_path_factory, table):
    path, count = tmp_path_factory.mktemp("routed"), table.num_rows
    table = table.append_column("row", pa.array(range(count), pa.int64()))
    table = table.append_column(
        "half", pa.array([2 * n >= count for n in range(count)], pa.bool_())
    )
    backwards = pa.concat_tables([table[:0], *(table.slice(n, 1) for n in reversed(range(count)))])
    cs.write_table(backwards, path, partition_by="half", sort_by="row", verify=True)
    assert_same(cs.read_table(path), table)


def test_slices_of_views_do_not_each_spill_the_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(file_writer, "SORT_MEMORY_BYTES", 300_000)
    spilled, put = [], Spill.put
    monkeypatch.setattr(Spill, "put", lambda *a: spilled.append(put(*a)) or spilled[-1])
    table = pa.table({"s": pa.array([f"{n:040}" for n in range(20_000)], pa.string_view())})
    cs.write_table(table, tmp_path / "t.orc", sort_by="s")
    assert cs.read_table(tmp_path / "t.orc").equals(table)
    assert 0 < sum(piece.length for piece in spilled) < 2 * table.nbytes


@pytest.mark.parametrize("kind", ["string", "binary", "fixed", "decimal", "list"])
def test_many_different_values_are_ranked_in_steps(kind, monkeypatch):
    make, arrow_type = {
        "string": (lambda n: f"{chr(n % 300 + 1)}{n}", pa.string()),
        "binary": (lambda n: n.to_bytes(4, "little"), pa.binary()),
        "fixed": (lambda n: n.to_bytes(4, "little"), pa.binary(4)),
        "decimal": (lambda n: n - 10**8, pa.decimal256(50)),
        "list": (lambda n: [n % 7, n], pa.list_(pa.int64())),
    }[kind]
    values = [make(n) for n in random.Random(0).sample(range(10**9), 3000)]
    values += values[:50]
    table = pa.table({"v": pa.chunked_array([values[:999], [None], values[999:]], arrow_type)})
    monkeypatch.setattr(ordering, "_MOST_RANKED", 500)
    monkeypatch.setattr(ordering, "_SAMPLE_ROWS", 50)
    assert sort_table(table, [("v", False, True)])["v"].to_pylist() == [None, *sorted(values)]

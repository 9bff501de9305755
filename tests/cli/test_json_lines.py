import decimal
import json
import math

import pyarrow as pa
import pytest
from hypothesis import given, settings

from colstore.render.json_lines import json_lines, tab_separated
from colstore.render.values import to_json
from tests.strategies import HIVE_TYPES, OTHER_TYPES, nested_types, tables


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def parse(table):
    text = b"".join(json_lines(batch) for batch in table.to_batches()).decode()
    return [json.loads(line, parse_constant=refuse) for line in text.splitlines()]


@settings(max_examples=80)
@given(tables(nested_types(HIVE_TYPES + OTHER_TYPES, every_layout=True), max_rows=8))
def test_columns_are_spelled_as_their_values_are(table):
    columns = [[to_json(value) for value in column] for column in table.columns]
    rows = [dict(zip(table.column_names, row, strict=True)) for row in zip(*columns, strict=True)]
    assert repr(parse(table)) == repr(rows)


SPELLINGS = [
    (pa.float64(), [math.nan, -math.inf, -0.0, 3.0], ["NaN", "-Infinity", -0.0, 3.0]),
    (pa.float32(), [0.1, 1e30], [0.1, 1e30]),
    (pa.uint64(), [2**64 - 1], [2**64 - 1]),
    (pa.binary(), [b"\x00\xff", b"", None], ["00ff", "", None]),
    (pa.decimal128(38, 10), [0, decimal.Decimal("-1e-10")], ["0.0000000000", "-0.0000000001"]),
    (pa.decimal128(5, -2), [0, 1200], ["0", "1200"]),
    (pa.timestamp("ns"), [-1, 0], ["1969-12-31 23:59:59.999999999", "1970-01-01 00:00:00"]),
    (pa.timestamp("us"), [253402300799500000], ["9999-12-31 23:59:59.5"]),
    (pa.timestamp("us"), [2**62, None], ["148108-07-06 14:00:27.387904", None]),
    (pa.timestamp("s", "Asia/Tokyo"), [10], ["1970-01-01 00:00:10Z"]),
    (pa.date32(), [-800_000, 2**31 - 1], ["-0221-09-04", "5881580-07-11"]),
    (pa.time64("ns"), [5], ["00:00:00.000000005"]),
    (pa.duration("ms"), [1500], ["1500ms"]),
    (pa.map_(pa.int8(), pa.string()), [[(1, "a"), (1, None)]], [[[1, "a"], [1, None]]]),
    (pa.struct([]), [{}, None], [{}, None]),
]


@pytest.mark.parametrize(("kind", "values", "spelled"), SPELLINGS, ids=str)
def test_spellings(kind, values, spelled):
    array = pa.array(values, kind)
    assert repr([row["v"] for row in parse(pa.table({"v": array}))]) == repr(spelled)
    assert repr([to_json(value) for value in array]) == repr(spelled)


def test_a_union_keeps_its_tag():
    tags = pa.array([0, 1, 0, 1], pa.int8())
    dense = pa.UnionArray.from_dense(
        tags, pa.array([0, 0, 1, 1], pa.int32()), [pa.array([1, 2]), pa.array(["a", None])]
    )
    sparse = pa.UnionArray.from_sparse(
        tags, [pa.array([1, 0, 2, 0]), pa.array(["", "a", "", None])]
    )
    wanted = [{"tag": 1, "value": "a"}, {"tag": 0, "value": 2}, None]
    for array in (dense[1:], sparse[1:]):
        assert [row["u"] for row in parse(pa.table({"u": array}))] == wanted
        assert [to_json(value) for value in array] == wanted


def test_no_character_of_a_name_or_value_acts_on_a_terminal():
    nasty = 'a\x1b[2J\x7f\x9b\u202e\u2028"\\\n\té'
    table = pa.table({nasty: [nasty]})
    assert bytes(json_lines(table.to_batches()[0])).decode()[:-1].isprintable()
    assert parse(table) == table.to_pylist()


def test_tab_separated_rows_stay_on_their_lines():
    batch = pa.record_batch({"s": ['a\t"b"\n', None], "n": [1.5, math.nan], "l": [[1], None]})
    assert bytes(tab_separated(batch)) == b'a\\t"b"\\n\t1.5\t[1]\nNULL\tNaN\tNULL\n'


def test_a_union_in_a_null_struct():
    union = pa.UnionArray.from_sparse(pa.array([0, 0], pa.int8()), [pa.array([1, 2])])
    struct = pa.StructArray.from_arrays([union], ["u"], mask=pa.array([True, False]))
    text = bytes(json_lines(pa.record_batch({"s": struct})))
    assert text == b'{"s":null}\n{"s":{"u":{"tag":0,"value":2}}}\n'

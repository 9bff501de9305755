"""Declared JSON tables, against the rows that Hive 2.3's JsonSerDe gives."""

import datetime

import pytest

import colstore as cs


def rows(text, schema, **options):
    table = cs.read_table(text.encode(), format="json", schema=schema, **options)
    return [tuple(row.values()) for row in table.to_pylist()]


def test_the_keys_that_hive_writes_to_a_directory_go_by_position():
    text = '{"_col0":1,"_col1":"x"}\n{"a":2,"b":"y"}\n'
    assert rows(text, "a int, b string") == [(1, "x"), (2, "y")]
    assert rows(text, "a int, b string", columns=["b"]) == [("x",), ("y",)]
    assert rows(text, "b string, _col0 int") == [(None, 1), ("y", None)]


def test_a_date_needs_no_padding():
    days = rows('{"d":"2024-1-2"}\n{"d":"2024-01-03"}\n', "d date")
    assert days == [(datetime.date(2024, 1, 2),), (datetime.date(2024, 1, 3),)]
    with pytest.raises(cs.SchemaError, match="line 1"):
        rows('{"d":"2024-1-2 10:00:00"}\n', "d date")


def test_char_and_varchar_keep_to_their_lengths():
    schema = "c char(2), s struct<v:varchar(2)>"
    assert rows('{"c":"x    ","s":{"v":"é "}}\n', schema) == [("x", {"v": "é "})]
    long = '{"c":"x"}\n{"s":{"v":"abc"}}\n'
    with pytest.raises(cs.SchemaError, match=r"line 2, column 's\.v'.*varchar\(2\)"):
        rows(long, schema)
    lenient = {"colstore.text.malformed": "null"}
    assert rows(long, schema, properties=lenient) == [("x", None), (None, {"v": None})]

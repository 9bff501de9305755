"""Runs the scripts in tests/sql/scripts, and compares what they select with what Hive did.

After a query, the first `-->` line holds Hive's types and the others its rows. Rows are compared
in order if the query ends with an ORDER BY. `run_script` takes any session, on threads or Dask.
"""

import datetime
import math
import re
import warnings
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from colstore.types.hive import type_name

SCRIPTS = sorted((Path(__file__).parent / "scripts").glob("*.sql"))

_SHUFFLED = {"hive.auto.convert.join": "false", "mapreduce.job.reduces": "3"}
_OUTPUT = "mapreduce.output.fileoutputformat.compress"
STRATEGIES = {
    "defaults": {},
    "no pruning": {"hive.optimize.ppd": "false", "colstore.join.key.filter": "false"},
    "common join, no map aggregation": {
        **_SHUFFLED,
        "hive.map.aggr": "false",
        "hive.optimize.groupby": "false",
        "hive.optimize.countdistinct": "false",
        "hive.ignore.mapjoin.hint": "true",
    },
    "conditional join, flushing": {
        "hive.auto.convert.join.noconditionaltask": "false",
        "hive.map.aggr.hash.percentmemory": "0",
    },
    "backup join, hashing given up": {
        "hive.auto.convert.join.noconditionaltask": "false",
        "hive.mapjoin.localtask.max.memory.usage": "0",
        "hive.map.aggr.hash.min.reduction": "0",
        "hive.groupby.mapaggr.checkinterval": "1",
    },
    "skew": {
        **_SHUFFLED,
        "hive.groupby.skewindata": "true",
        "hive.optimize.skewjoin": "true",
        "hive.skewjoin.key": "1",
    },
    "skew, no map aggregation": {
        **_SHUFFLED,
        "hive.groupby.skewindata": "true",
        "hive.map.aggr": "false",
    },
    "bucket map join": {"hive.optimize.bucketmapjoin": "true"},
    "compressed shuffle": {
        **_SHUFFLED,
        "mapreduce.map.output.compress": "true",
        "mapreduce.map.output.compress.codec": "org.apache.hadoop.io.compress.SnappyCodec",
        "hive.exec.compress.output": "true",
    },
    "compressed stages and output": {
        **_SHUFFLED,
        "hive.exec.compress.intermediate": "true",
        "hive.exec.compress.output": "true",
        f"{_OUTPUT}.codec": "zstd",
        f"{_OUTPUT}.type": "BLOCK",
        "orc.compress": "ZLIB",
        "parquet.compression": "SNAPPY",
    },
}


def configure(session, settings):
    for key, value in settings.items():
        session.settings = session.settings.with_value(key, value)


def run_script(session, path, settings):
    configure(session, settings)
    for statement, expected in _cases(path.read_text(encoding="utf-8")):
        with warnings.catch_warnings(action="ignore"):
            result = session.sql(statement)
        assert result.has_rows == bool(expected), statement
        if expected:
            table = result.to_table()
            table.validate(full=True)
            assert [type_name(field) for field in table.schema] == expected[0], statement
            ordered = "order by" in statement.rpartition(")")[2]
            hive = [list(map(_parse, row, table.schema.types)) for row in expected[1:]]
            assert_rows(_spelled_rows(table), hive, ordered, statement)


def rows_of(table):
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def assert_rows(actual, expected, ordered=False, note="", tolerance=1e-9):
    """The same rows, with floats nearly equal."""
    if not ordered:
        actual, expected = (sorted(rows, key=_sort_key) for rows in (actual, expected))
    assert len(actual) == len(expected), f"{note}\n{actual}\n{expected}"
    for ours, theirs in zip(actual, expected, strict=True):
        is_same = all(_is_close(a, b, tolerance) for a, b in zip(ours, theirs, strict=True))
        if not is_same:
            pytest.fail(f"{note}\n{ours} should be {theirs}")


def _sort_key(row):
    numbers = int | float | Decimal
    return [f"{float(cell) + 0:.6e}" if isinstance(cell, numbers) else repr(cell) for cell in row]


def _is_close(a, b, tolerance):
    if None not in (a, b) and (isinstance(a, float) or isinstance(b, float)):
        both_nan = math.isnan(a) and math.isnan(b)
        return both_nan or math.isclose(a, b, rel_tol=1e-9, abs_tol=tolerance)
    return a == b


def _cases(script):
    for statement, answer in re.findall(r"(.*?);\n((?:--> [^\n]*\n)*)", script, re.DOTALL):
        yield statement.strip(), [line[4:].split(" | ") for line in answer.splitlines()]


def _parse(text, kind):
    return float(text) if pa.types.is_floating(kind) and text != "NULL" else text


def _spelled_rows(table):
    columns = [[_spell(value) for value in column] for column in table.columns]
    return [list(row) for row in zip(*columns, strict=True)]


def _spell(scalar, nested=False):
    """A value as Hive prints it; floats stay numbers."""
    if not scalar.is_valid:
        return "null" if nested else "NULL"
    if pa.types.is_map(scalar.type):
        entries = (f"{_spell(e[0], True)}:{_spell(e[1], True)}" for e in scalar.values)
        return "{" + ",".join(entries) + "}"
    if pa.types.is_list(scalar.type):
        return "[" + ",".join(_spell(item, True) for item in scalar.values) + "]"
    if pa.types.is_struct(scalar.type):
        return "{" + ",".join(f'"{k}":{_spell(v, True)}' for k, v in scalar.items()) + "}"
    value = scalar.as_py()
    if isinstance(value, str | datetime.date):
        return f'"{value}"' if nested else str(value) or "''"
    if isinstance(value, float):
        return repr(value) if nested else value
    return f"{value:f}" if isinstance(value, Decimal) else str(value).lower()

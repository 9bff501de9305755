"""Spark and Hive read our default files as they read pyarrow's, in a zone other than UTC."""

import itertools

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs
from tests.formats.parquet import shapes
from tests.interop.test_time_zones import hive, pytestmark  # noqa: F401 (read by pytest)

# Rows, distinct values and their order: by rule, a dictionary by trial, and one that overflows.
SHAPES = [(130, 17, "runs"), (33_000, 300, "random"), (140_000, 300, "drifting")]
NOT_IN_SPARK = ("time", "timestamp ns")
# Hive's SerDe takes only `legacy` decimals and timestamps, and has no unsigned integers.
HIVE_TYPES = {
    "int8": "tinyint", "int16": "smallint", "int32": "int", "int64": "bigint", "bool": "boolean",
    "float": "float", "double": "double", "date": "date", "word": "string", "url": "string",
    "binary": "binary", "category": "string", "list": "array<bigint>", "map": "map<string,int>",
    "list of words": "array<string>", "struct": "struct<n:bigint,s:string>",
}  # fmt: skip
NAMES = (f"matrix{number}" for number in itertools.count())


def write_both(names, shape, folder):
    """Half in one batch, and half appended in several."""
    table = pa.table({name.replace(" ", "_"): shapes.column(name, *shape, 0.05) for name in names})
    half = len(table) // 2
    batches = pa.RecordBatchReader.from_batches(table.schema, table[half:].to_batches(half // 3))
    cs.write_table(table[:half], f"{folder}/ours/", format="parquet")
    cs.write_table(batches, f"{folder}/ours/", mode="append")
    (folder / "theirs").mkdir()
    pq.write_table(table, folder / "theirs" / "t.parquet")
    return f"{folder}/ours", f"{folder}/theirs"


def digest(frame):
    """The types, and a hash of each column beside the first, in any order of rows."""
    first = frame.columns[0]
    sums = [f"sum(hash({first}, string(`{name}`)))" for name in frame.columns]
    return frame.dtypes, frame.selectExpr("count(*)", *sums).first()


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_spark(spark, shape, tmp_path):
    names = [name for name in shapes.MAKERS if name not in NOT_IN_SPARK]
    ours, theirs = write_both(names, shape, tmp_path)
    assert digest(spark.read.parquet(ours)) == digest(spark.read.parquet(theirs))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_hives_serde(hive, shape, tmp_path):  # noqa: F811
    columns = ", ".join(f"`{name.replace(' ', '_')}` {kind}" for name, kind in HIVE_TYPES.items())
    digests = []
    for path in write_both(HIVE_TYPES, shape, tmp_path):
        name = next(NAMES)
        hive.sql(f"create external table {name} ({columns}) stored as parquet location '{path}'")
        digests.append(digest(hive.table(name)))
    assert digests[0] == digests[1]
    assert digests[0][1][0] == shape[0]


def test_spark_reads_the_encodings_of_latest(spark, tmp_path):
    names = ["int16", "int32", "int64", "float", "double", "word", "url", "list"]
    table = pa.table({name: shapes.column(name, 40_000, 10**6, "sorted", 0.05) for name in names})
    cs.write_table(table, ours := tmp_path / "ours.parquet", compat="latest")
    pq.write_table(table, theirs := tmp_path / "theirs.parquet")
    group = pq.read_metadata(ours).row_group(0)
    used = {name for number in range(len(names)) for name in group.column(number).encodings}
    assert {"DELTA_BINARY_PACKED", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"} <= used
    assert digest(spark.read.parquet(str(ours))) == digest(spark.read.parquet(str(theirs)))

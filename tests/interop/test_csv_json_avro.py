"""Spark's CSV and JSON, and Hive's OpenCSVSerde and AvroSerDe, against ours in both directions."""

import datetime
import decimal

import pyarrow as pa
import pytest

import colstore as cs
from colstore.types.hive import parse_schema

FLAT = "id bigint, s string, x double, price decimal(9,2), ok boolean, day date, moment timestamp"
NESTED = f"{FLAT}, b binary, tags array<string>, m map<string,int>, p struct<x:int>"
NOON = datetime.datetime(2024, 1, 31, 12, 30, 0, 123000)
STRINGS = ['say "hi", é', "back\\slash", 'both \\" and,\\', 'ends"']
ROWS = [
    {
        "id": 2**62 + n,
        "s": text,
        "x": 10.0 ** (9 * n - 9) / 3,
        "price": decimal.Decimal("-1234567.50"),
        "ok": n % 2 == 0,
        "day": NOON.date(),
        "moment": NOON,
        "b": b"\xff\x00",
        "tags": ["a", None],
        "m": {"k": 1},
        "p": {"x": n},
    }
    for n, text in enumerate(STRINGS)
] + [{"id": 2**63 - 1}]


def table_of(columns):
    return pa.Table.from_pylist(ROWS, parse_schema(columns))


def frame_of(spark, columns):
    names = parse_schema(columns).names
    return spark.createDataFrame([[row.get(name) for name in names] for row in ROWS], columns)


def assert_rows(frame, table):
    found = [row.asDict(recursive=True) for row in frame.orderBy("id").collect()]
    assert found == table.to_pylist(maps_as_pydicts="strict")


def test_csv(spark, tmp_path):
    table = table_of(FLAT)
    frame_of(spark, FLAT).write.csv(f"{tmp_path}/theirs", header=True)
    assert cs.read_table(tmp_path / "theirs", schema=FLAT) == table
    assert cs.read_table(tmp_path / "theirs")["s"] == table["s"]
    cs.write_table(table, tmp_path / "ours.csv")
    assert_rows(spark.read.csv(f"{tmp_path}/ours.csv", FLAT, header=True, escape='"'), table)
    cs.write_table(table, tmp_path / "escaped.csv", properties={"escape.delim": "\\"})
    assert_rows(spark.read.csv(f"{tmp_path}/escaped.csv", FLAT, header=True), table)


def test_json(spark, tmp_path):
    table = table_of(NESTED)
    frame_of(spark, NESTED).write.json(f"{tmp_path}/theirs", compression="gzip")
    assert cs.read_table(tmp_path / "theirs", schema=NESTED) == table
    assert cs.read_table(tmp_path / "theirs")["id"] == table["id"]
    cs.write_table(table, tmp_path / "ours.jsonl")
    assert_rows(spark.read.json(f"{tmp_path}/ours.jsonl", NESTED, mode="FAILFAST"), table)


@pytest.mark.parametrize(
    ("columns", "storage"),
    [
        (NESTED, "STORED AS AVRO"),
        ("id string, s string", "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'"),
    ],
    ids=["avro", "opencsv"],
)
def test_hives_serdes(spark, tmp_path, columns, storage):
    table = (
        table_of(columns)
        if columns == NESTED
        else pa.table({"id": [*"123"], "s": ['a"b,', "", "é"]})
    )
    statement = f"CREATE EXTERNAL TABLE both_ways ({columns}) {storage} LOCATION '{tmp_path}/%s'"
    with cs.Writer(f"{tmp_path}/ours/", statement % "ours", compat="legacy") as writer:
        writer.write(table)
    try:
        spark.sql(statement % "ours")
        assert_rows(frame := spark.table("both_ways"), table)
        spark.sql(statement.replace("both_ways", "copied") % "theirs")
        frame.write.insertInto("copied")
    finally:
        spark.sql("DROP TABLE IF EXISTS both_ways")
        spark.sql("DROP TABLE IF EXISTS copied")
    assert cs.read_table(tmp_path / "theirs", schema=statement % "theirs").sort_by("id") == table

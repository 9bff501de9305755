"""Writes the golden files for a new format version: python scripts/write_golden.py FOLDER"""

import sys
from decimal import Decimal
from pathlib import Path

import pyarrow as pa

import colstore as cs
from colstore.types.hive import parse_schema

FLAT = pa.table(
    {
        "id": [1, 2, 3, 4],
        "flag": [True, False, None, True],
        "big": [-(2**63), 2**63 - 1, None, 0],
        "ratio": [float("nan"), -0.0, None, 1e-300],
        "price": [Decimal("-9999999.99"), Decimal("0.10"), None, Decimal(0)],
        "day": [-719_162, 2_932_896, None, 0],
        "moment": [-500_000_000, 1_700_000_000_123_456_789, None, 0],
        "code": ["ab", "abc", None, "a"],
        "name": ["a/b", "東京", None, "007"],
    },
    parse_schema(
        "id int, flag boolean, big bigint, ratio double, price decimal(9,2), day date, "
        "moment timestamp, code varchar(3), name string"
    ),
)
# ORC takes a fraction of the last second of 1969 only under compat="latest".
_MOMENTS = pa.array([-1_500_000_000, 1_700_000_000_123_456_789, None, 0], pa.timestamp("ns"))
LATER = FLAT.set_column(FLAT.column_names.index("moment"), "moment", _MOMENTS)
NESTED = pa.table(
    {
        "id": [1, 2, 3],
        "tags": [[1, None], [], None],
        "scores": [[("a", {"x": 1.5, "y": b"\xff"})], None, [("b", None)]],
    },
    parse_schema("id int, tags array<int>, scores map<string,struct<x:float,y:binary>>"),
)
ARROW = pa.table(
    {
        "id": [1, 2],
        "unsigned": pa.array([2**64 - 1, None], pa.uint64()),
        "category": pa.array(["x", "y"], pa.dictionary(pa.int8(), pa.string())),
        "view": pa.array(["longer than twelve", None], pa.string_view()),
        "clock": pa.array([86_399, 0], pa.time32("s")),
        "span": pa.array([-1, 1], pa.duration("ms")),
        "paris": pa.array([0, 1], pa.timestamp("s", "Europe/Paris")),
        "pair": pa.array([[1, 2], None], pa.list_(pa.int8(), 2)),
    }
)


def write(folder: Path) -> None:
    folder.mkdir(parents=True)
    layout = {"partition_by": "name", "bucket_by": "id", "buckets": 2, "sort_by": "id"}
    for name, table in (("flat", FLAT), ("nested", NESTED), ("arrow", ARROW), ("later", LATER)):
        with pa.ipc.new_file(folder / f"{name}.arrow", table.schema) as rows:
            rows.write_table(table)
        for suffix in ("orc", "parquet"):
            cs.write_table(
                table, folder / f"{name}.{suffix}", bloom_filters=["id"], compat="latest"
            )
        for suffix in ("txt", "seq"):
            cs.write_table(table, folder / f"{name}.{suffix}")
    for suffix in ("orc", "parquet"):
        cs.write_table(NESTED, folder / f"nested.standard.{suffix}")
        cs.write_table(LATER, folder / f"later.standard.{suffix}")
        cs.write_table(LATER, folder / f"later.legacy.{suffix}", compat="legacy")
        table = folder / f"later.{suffix}.table"
        cs.write_table(LATER[:2], table, format=suffix, **layout)
        cs.write_table(LATER[2:], table, mode="append")
    for suffix in ("jsonl", "avro"):
        cs.write_table(NESTED, folder / f"nested.{suffix}")
    cs.write_table(FLAT, folder / "flat.block.seq", compression="snappy")
    cs.write_table(FLAT, folder / "flat.txt.gz")
    cs.write_table(FLAT, folder / "flat.csv")
    cs.write_table(FLAT, folder / "flat.table", format="textfile", **layout)


if __name__ == "__main__":
    write(Path(sys.argv[1]))

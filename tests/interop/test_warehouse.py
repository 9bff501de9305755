"""Spark makes a warehouse; `audit`'s commands run as printed, and Spark reads the same rows."""

import shlex
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pytest

import colstore as cs
from colstore.cli import run
from colstore.table.compaction import merge
from tests.hive_oracle.hive import Hive

FLAT = """cast(id as int) id, concat('shop ', id % 13) shop, cast(id % 977 / 4 as decimal(9,2)) fee,
    md5(string(id % 3000)) code, timestamp_seconds(1600000000 + id * 61) seen, id / 7 ratio,
    date_add(date '2020-01-01', int(id % 400)) day, if(id % 5 = 0, null, id % 2 = 0) flag"""
NESTED = "id, array(id, id % 3) tags, map('k', id % 9) attributes, struct(id % 4 a, 'x' b) detail"
KEYED = f"{FLAT}, lpad(string(id % 3), 2, '0') part"
BUCKETS = "clustered by (id) sorted by (id) into 3 buckets"
# Each table's clauses, columns, rows and writing tasks.
TABLES = {
    "sales.orders": ("using parquet", FLAT, 20_000, 20),
    "sales.by_part": ("using parquet partitioned by (part)", KEYED, 9000, 8),
    "sales.plain": ("using parquet options (compression 'none')", FLAT, 40_000, 1),
    "sales.gzipped": ("using parquet options (compression 'gzip')", FLAT, 5000, 10),
    "sales.nested": ("using parquet", NESTED, 5000, 10),
    "sales.buckets": (f"using parquet {BUCKETS}", FLAT, 6000, 5),
    "sales.large": ("using parquet options (compression 'zstd')", FLAT, 60_000, 4),
    "stock.items": ("using orc options (compression 'snappy')", FLAT, 20_000, 20),
    "stock.by_part": ("using orc partitioned by (part)", KEYED, 9000, 8),
    "stock.plain": ("using orc options (compression 'none')", FLAT, 40_000, 1),
    "stock.nested": ("using orc", NESTED, 5000, 10),
    "stock.buckets": (f"using orc {BUCKETS}", FLAT, 6000, 5),
    "stock.large": ("using orc options ('orc.bloom.filter.columns' 'id')", FLAT, 60_000, 4),
    "logs.csv": ("using csv", FLAT, 5000, 6),
    "logs.headed": ("using csv options (header 'true')", FLAT, 5000, 6),
    "logs.json": ("using json", NESTED, 5000, 6),
    "logs.lines": ("using text", "concat('GET /', id % 50, ' 1.50') value", 5000, 6),
    "logs.hive_text": ("stored as textfile", FLAT, 5000, 6),
    "logs.hive_sequence": ("stored as sequencefile", FLAT, 5000, 6),
    "default.healthy": ("using orc", "id", 100, 1),
}


def contents(spark, name):
    """A digest of the rows, and the answer to a lookup that uses statistics and buckets."""
    spark.catalog.refreshTable(name)
    key = "value = 'GET /7 1.50'" if name == "logs.lines" else "id = 4321"
    totals = f"select count(*), sum(cast(xxhash64(to_json(struct(*))) as decimal(38))) from {name}"
    return sorted(spark.sql(f"{totals} union all {totals} where {key}").collect(), key=str)


def test_audits_commands_leave_spark_the_same_rows(spark, monkeypatch):
    monkeypatch.setattr(merge, "_GOOD_ROWS", 15_000)  # So that the `large` tables are copied.
    monkeypatch.setattr(merge, "_LEAST_COPIED_BYTES", 0)
    for name, (clauses, columns, rows, tasks) in TABLES.items():
        spark.sql(f"create database if not exists {name.partition('.')[0]}")
        query = f"select {columns} from range(0, {rows}, 1, {tasks})"
        spark.sql(f"create table {name} {clauses} as {query}")
    before = {name: contents(spark, name) for name in TABLES}
    root = Path(spark.conf.get("spark.sql.warehouse.dir").removeprefix("file:"))

    found = {table.name: table for table in cs.audit(root).tables if table.name in TABLES}
    assert {name: (table.rows, table.reason) for name, table in found.items()} == {
        name: (rows, None) for name, (_, _, rows, _) in TABLES.items()
    }
    assert [name for name, table in found.items() if not table.command] == ["default.healthy"]
    for table in found.values():
        assert not table.command or run(shlex.split(table.command)[1:]) == 0

    assert {name: contents(spark, name) for name in TABLES} == before
    after = {table.name: table.bytes for table in cs.audit(root).tables if table.name in TABLES}
    assert {name: t.estimated_bytes for name, t in found.items()} == pytest.approx(after, rel=0.15)
    print(max(abs(table.estimated_bytes / after[name] - 1) for name, table in found.items()))


def test_hive_2_reads_compares_legacy_advice(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seen = pa.array(range(3000), pa.timestamp("s", "UTC"))
    cs.write_table(pa.table({"id": range(3000), "seen": seen}), "visits.parquet")
    with closing(Hive(tmp_path / "hive")) as hive:
        for format in ("orc", "parquet", "textfile", "sequencefile"):
            advice = cs.compare("visits.parquet", formats=[format], compat="legacy", budget=1)
            assert run(shlex.split(advice.command)[1:]) == 0
            for statement in advice.ddl.replace("INPATH '", f"INPATH '{tmp_path}/").split(";")[:-1]:
                hive.sql(statement)
            assert hive.sql("select id, seen from visits where id = 61") == [
                "61\t1970-01-01 00:01:01"
            ]
            hive.sql("drop table visits")

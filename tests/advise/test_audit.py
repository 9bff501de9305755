"""`audit` finds the tables, changes nothing, and gives commands that do what it says."""

import gzip
import html
import json
import shlex

import numpy as np
import pyarrow as pa
import pyarrow.orc as orc
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.advise.warehouse import remedies, treemap
from colstore.cli import run

ODD = "<img src=x onerror=alert(1)> $(touch x); 'é'"


def rows(count, seed=0):
    random = np.random.default_rng(seed)
    cities = random.choice(["Oslo", "Lima", "Quito"], count)
    return pa.table(
        {"id": np.arange(count) + seed * count, "city": cities, "n": random.zipf(2, count)}
    )


def put(path, table, write=pq.write_table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    write(table, path, **options)


@pytest.fixture
def warehouse(tmp_path):
    root = tmp_path / "warehouse"
    for n in range(40):
        put(root / f"sales.db/tiny/d={n % 4}/part-{n:05}.parquet", rows(100, n))
        put(
            root / f"sales.db/{ODD}/part-{n:05}.orc",
            rows(20, n),
            orc.write_table,
            compression="zlib",
        )
    put(root / "sales.db/plain/part-00000.parquet", rows(30_000), compression="none")
    cs.write_table(rows(5000), f"{root}/fine/", format="parquet")
    for n in range(60):
        put(root / f"logs.db/daily/d={n}/part-00000.parquet", rows(5, n), compression="zstd")
    put(root / "logs.db/mixed/a.parquet", rows(5), compression="zstd")
    put(root / "logs.db/mixed/b.parquet", rows(5).drop_columns("n"), compression="zstd")
    put(root / "logs.db/delta/part-00000.parquet", rows(5))
    (root / "logs.db/delta/_delta_log").mkdir()
    for name, text in ("broken/a.parquet", "PAR1 oops"), ("raw/000000_0", "1\x01Oslo\n" * 9000):
        put(root / "logs.db" / name, text, lambda text, path: path.write_text(text))
    return root


def snapshot(root):
    return {path: path.stat().st_mtime_ns for path in root.rglob("*")}


def test_each_table_is_described_and_nothing_changes(warehouse):
    before = snapshot(warehouse)
    report = cs.audit(warehouse, budget=5)
    assert snapshot(warehouse) == before
    tables = {table.name: table for table in report.tables}
    assert {name: [p.kind for p in t.problems] for name, t in tables.items()} == {
        "sales.tiny": ["small files"],
        f"sales.{ODD}": ["small files"],
        "sales.plain": ["no compression"],
        "default.fine": [],
        "logs.daily": ["too many partitions"],
        "logs.mixed": ["mixed schemas"],
        "logs.raw": ["no compression"],
        "logs.delta": [],
        "logs.broken": [],
    }
    tiny = tables["sales.tiny"]
    assert (tiny.layout, tiny.rows, tiny.files, tiny.partitions) == ("parquet snappy", 4000, 40, 4)
    assert tables["logs.raw"].rows == 9000 and tables["default.fine"].command is None
    assert "Delta Lake" in tables["logs.delta"].reason and "footer" in tables["logs.broken"].reason
    savings = [table.saving for table in report.tables]
    assert savings == sorted(savings, reverse=True)
    assert report.to_table()["name"].to_pylist() == list(tables)
    assert [t.name for t in cs.audit(warehouse / "sales.db/tiny").tables] == ["sales.tiny"]


def test_the_commands_run_as_printed_and_give_the_estimates(warehouse, capsys):
    assert run(["audit", str(warehouse), "--json", "--budget", "5"]) == 0
    mended = [t for t in json.loads(capsys.readouterr().out)["tables"] if t["command"]]
    assert len(mended) == 4
    assert run(["audit", str(warehouse)]) == 0
    printed = capsys.readouterr().out
    for table in mended:
        before = cs.read_table(table["path"])
        assert table["command"] in printed and run(shlex.split(table["command"])[1:]) == 0
        assert cs.read_table(table["path"]).equals(before)
    after = {table.name: table for table in cs.audit(warehouse).tables}
    for table in mended:
        assert table["estimated_bytes"] == pytest.approx(after[table["name"]].bytes, rel=0.15)
        assert table["estimated_files"] == after[table["name"]].files
    assert not any(table.command for table in after.values())


def test_large_gzip_text_is_made_to_split(tmp_path, monkeypatch):
    monkeypatch.setattr(remedies, "_UNSPLIT_BYTES", 1000)
    cs.write_table(rows(5000), f"{tmp_path}/t/", format="textfile", compression="gzip")
    [table] = cs.audit(tmp_path).tables
    assert table.problems[0].kind == "text that does not split"
    assert table.command.endswith("--compression bzip2")


def test_names_stay_text_in_the_page(warehouse):
    page = cs.audit(warehouse, budget=1).to_html()
    assert "<img" not in page and ODD in html.unescape(page)


def test_the_treemap_is_in_proportion_and_has_no_overlaps():
    sizes = [900, 400, 400, 90, 7, 1]
    boxes = list(treemap.squarify(sizes, treemap.Box(0, 0, 30, 20)))
    assert [box.width * box.height for box in boxes] == pytest.approx(
        [600 * s / 1798 for s in sizes]
    )
    for x, y in np.random.default_rng(0).random((200, 2)) * (30, 20):
        assert sum(0 <= x - b.x < b.width and 0 <= y - b.y < b.height for b in boxes) == 1


def test_no_command_hides_files_from_a_glob(tmp_path):
    text = "id,city\n" + "1,Oslo\n" * 5000
    for n in range(5):
        for name in f"duck/data_{n}.csv", f"spark/part-{n:05}-ab-c000.csv":
            put(tmp_path / "x.db" / name, text, lambda text, path: path.write_text(text))
    commands = {table.name: table.command for table in cs.audit(tmp_path).tables}
    assert commands["x.duck"].endswith("x.db/duck")
    assert commands["x.spark"].endswith("--compression gzip")


@pytest.mark.parametrize("name", ["part-0000{}-d3e9bf4f-c000", "000000_0_copy_{}"])
def test_hive_text_with_another_delimiter_is_compacted_line_by_line(tmp_path, name):
    (root := tmp_path / "t").mkdir()
    texts = ["".join(f"{n}\t{i}.50\t\\N,x\n" for i in range(3000)) for n in range(1, 6)]
    for n, text in enumerate(texts, 1):
        (root / name.format(n)).write_text(text)
    [table] = cs.audit(tmp_path).tables
    assert (table.format, table.rows) == ("textfile", 15_000)
    assert run(shlex.split(table.command)[1:]) == 0
    [merged] = root.glob("*.gz")
    assert gzip.decompress(merged.read_bytes()).decode() == "".join(texts)
    [table] = cs.audit(tmp_path).tables
    assert (table.rows, table.command, table.reason) == (15_000, None, None)


def test_text_with_an_unknown_delimiter_is_left_alone_if_it_may_be_bucketed(tmp_path):
    (root := tmp_path / "t").mkdir()
    for n in range(5):
        (root / f"00000{n}_0").write_text(f"{n}\tx\n")
    [table] = cs.audit(tmp_path).tables
    assert table.command is None
    assert "not a file of any known format" in table.reason


def test_a_default_that_cannot_be_worked_out_does_not_hide_small_files(tmp_path):
    for n in range(12):
        fields = [{"name": "z", "metadata": {"EXISTS_DEFAULT": "X'AB'"}}] * (n >= 6)
        note = {"org.apache.spark.sql.parquet.row.metadata": json.dumps({"fields": fields})}
        table = pa.table({"id": [n]} | ({"z": [b"x"]} if fields else {}), metadata=note)
        put(tmp_path / f"t/part-{n:05}.parquet", table)
    [found] = cs.audit(tmp_path).tables
    assert (found.reason, found.estimated_files) == (None, 2)
    assert found.command == f"colstore compact {tmp_path}/t"
    assert cs.compact(tmp_path / "t").files_after == 2

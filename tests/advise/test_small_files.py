"""What `compare` says of a table's files, and how it keeps its advice short and plain."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.advise.layouts.candidates import Candidate, ScanCost, TableLayout
from colstore.advise.layouts.recommend import choose
from colstore.cli import run

USERS = np.random.default_rng(0).zipf(1.3, 6000) % 900
ROWS = pa.table({"user": USERS, "home": USERS**3 % 9973})


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_gain_from_merging_is_told_apart(tmp_path):
    (tmp_path / "t").mkdir()
    for n in range(30):
        pq.write_table(ROWS.slice(200 * n, 200), f"t/{n:02}.parquet")
    found = cs.compare("t", formats=["parquet"], codecs=["zstd"], goal="size", keep_order=True)
    assert "in 30 files" in str(found) and "Merging the 30 files into 1" in found.to_html()
    assert found.command.endswith("--verify") and not any(c.sort_by for c in found.candidates)
    assert found.as_dict()["merged"] == {
        "files": 1,
        "bytes": pytest.approx(cs.compact("t").bytes_after, rel=0.02),
    }
    assert any("colstore.parquet.search" in dict(c.layout.properties) for c in found.candidates)


def test_the_terminal_shows_ten_layouts_unless_asked_for_all(capsys):
    cs.write_table(ROWS[:300], "a.orc")
    counts = []
    for flags in ([], ["--all"]):
        assert run(["compare", "a.orc", "--keep-order", "--budget", "10", *flags]) == 0
        counts.append(sum("x  " in line for line in capsys.readouterr().out.splitlines()))
    assert counts[0] == 11 < counts[1]


def test_a_small_difference_in_cost_does_not_change_the_advice():
    sizes = {
        TableLayout("parquet", "zstd"): 100,
        TableLayout("parquet", "zstd:9"): 96,
        TableLayout("parquet", "zstd", properties=(("parquet.block.size", "4194304"),)): 99,
        TableLayout("parquet", "zstd", ("a", "b")): 95,
        TableLayout("orc", "zstd"): 103,
    }
    for times in np.random.default_rng(0).uniform(0.9, 1.1, (50, len(sizes))):
        found = [
            Candidate(
                layout, size, 1.0, (ScanCost(seconds, 0.01, size),), True, False, (seconds, 1)
            )
            for (layout, size), seconds in zip(sizes.items(), times, strict=True)
        ]
        assert choose(found, "balanced")[0] is choose(found, "scan")[0] is found[0]


def test_the_ddl_names_an_orc_instant_as_each_hive_does():
    cs.write_table(pa.table({"seen": pa.array([1], pa.timestamp("s", "UTC"))}), "a.parquet")
    new, old = (cs.compare("a.parquet", formats=["orc"], compat=c) for c in ("standard", "legacy"))
    assert "with local time zone" in new.ddl and "Hive 4" in str(new)
    assert "time zone" not in old.ddl and "ZSTD" not in old.ddl and "Hive 2" in str(old)

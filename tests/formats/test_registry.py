"""A format from outside the package: read, written, converted and queried."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

# The manual's example, so that the two cannot drift apart.
import colstore as cs
from colstore.formats import registry

PAGE = (Path(__file__).parents[2] / "docs" / "formats.md").read_text()
TOY = PAGE.split("```python\n")[1].partition("```")[0]
ROWS = pa.table({"id": [1, 2, 3], "city": ["Oslo", "Lima", "Oslo"]})


@pytest.fixture
def toy(monkeypatch, tmp_path):
    monkeypatch.setattr(registry, "_registered", {})
    monkeypatch.chdir(tmp_path)
    exec(TOY, {"__name__": "toy"})
    yield
    registry.format_of_suffix.cache_clear()


def test_is_written_and_found_by_suffix_or_magic(toy, tmp_path):
    assert cs.write_table(ROWS, "a.toy").format == "toy"
    assert json.loads((tmp_path / "a.toy").read_bytes()[4:]) == ROWS.to_pydict()
    (tmp_path / "a.toy").rename(tmp_path / "nameless")
    assert cs.read_table("nameless").equals(ROWS)
    found = cs.read_table("nameless", columns=["id"], filters="city = 'Lima'")
    assert found.to_pydict() == {"id": [2]}
    assert cs.verify("nameless").ok
    assert cs.inspect("nameless").rows == 3


def test_is_converted_both_ways(toy):
    cs.write_table(ROWS, "a.parquet")
    cs.convert("a.parquet", "toys", format="toy", partition_by="city", verify=True)
    cs.write_table(ROWS, "toys", mode="append")
    cs.convert("toys", "b.orc", sort_by="id")
    assert cs.read_table("b.orc")["id"].to_pylist() == [1, 1, 2, 2, 3, 3]


def test_is_queried(toy):
    session = cs.connect("warehouse")
    session.register("given", ROWS)
    session.sql("CREATE TABLE t STORED AS TOY AS SELECT * FROM given")
    result = session.sql("SELECT city, sum(id) s FROM t GROUP BY city ORDER BY city")
    assert result.to_table().to_pydict() == {"city": ["Lima", "Oslo"], "s": [2, 4]}


def test_comes_from_an_entry_point(tmp_path):
    (tmp_path / "toy.py").write_text(TOY.partition("cs.register_format")[0])
    (record := tmp_path / "toy-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: toy\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[colstore.formats]\ntoy = toy:Toy\n")
    cs.write_table(ROWS, tmp_path / "a.orc")
    command = [sys.executable, "-m", "colstore", "convert", "a.orc", "a.toy"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "a.toy").read_bytes().startswith(b"TOY1")


def test_what_is_not_a_format_is_refused():
    with pytest.raises(cs.UnsupportedError, match=r"colstore\.Format"):
        cs.register_format(object())

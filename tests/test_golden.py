"""What every release wrote keeps opening, whole. See formats/README.md."""

from pathlib import Path

import pyarrow as pa
import pytest

import colstore as cs
from tests.strategies import assert_same

GOLDEN = Path(__file__).parents[1] / "formats" / "golden"
STORED = [path for path in sorted(GOLDEN.glob("*/[!_]*")) if path.suffix != ".arrow"]


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_it_gives_the_rows_that_were_written(path):
    rows = path.with_name(path.name.partition(".")[0] + ".arrow")
    expected = pa.ipc.open_file(rows).read_all()
    table = cs.read_table(path)
    order = sorted(range(len(table)), key=table["id"].to_pylist().__getitem__)
    assert_same(pa.concat_tables(table.slice(row, 1) for row in order), expected)
    assert cs.read_table(path, filters="id = 2")["id"].to_pylist() == [2]
    assert cs.verify(path).ok


def test_every_version_has_every_format():
    versions = list(GOLDEN.iterdir())
    assert versions
    for version in versions:
        suffixes = {path.suffix for path in version.iterdir()}
        assert suffixes >= {".orc", ".parquet", ".txt", ".seq", ".csv", ".table"}

"""`threads=1` reaches every step of a call, so that none asks how many CPUs there are."""

import pyarrow as pa
import pytest

import colstore as cs
from colstore.exec import convert

ROWS = pa.table({"n": range(100), "s": list("ab") * 50})


@pytest.fixture(autouse=True)
def one_cpu(monkeypatch):
    for module in ("threads", "plan.settings"):
        monkeypatch.setattr(f"colstore.{module}.usable_cpus", lambda: pytest.fail("every CPU"))


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_compare(format, tmp_path):
    cs.write_table(ROWS, source := tmp_path / f"t.{format}", threads=1)
    found = cs.compare(source, formats=["orc"], codecs=["zstd"], filters="n = 1", threads=1)
    assert found.candidates


def test_a_conversion_for_a_cluster(tmp_path, monkeypatch):
    execute = convert.execute
    monkeypatch.setattr(convert, "execute", lambda *given, client, **rest: execute(*given, **rest))
    cs.write_table(ROWS, source := tmp_path / "t.csv", threads=1)
    assert cs.convert(source, tmp_path / "t.orc", client=object(), threads=1).rows == 100

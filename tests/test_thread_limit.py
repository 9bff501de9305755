"""`threads=1` reaches every step of a call, so that none asks how many CPUs there are."""

import datetime

import pyarrow as pa
import pytest

import colstore as cs
from colstore.errors import SchemaError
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


@pytest.mark.parametrize("format", ["orc", "parquet"])
def test_an_append_of_a_frame(format, tmp_path):
    for name in "ab":
        cs.write_table(ROWS, tmp_path / f"{name}.{format}", threads=1)
    cs.write_table(ROWS.to_pandas(), tmp_path, mode="append", verify=True, threads=1)
    assert len(cs.read_table(tmp_path, threads=1)) == 300


def test_an_appends_look_at_the_old_timestamps(tmp_path):
    fine = pa.table({"t": pa.array([1], pa.timestamp("ns"))})
    cs.write_table(fine, tmp_path, format="textfile", threads=1)
    far = pa.table({"t": [datetime.datetime(9999, 12, 31)]})
    with pytest.raises(SchemaError, match="both nanoseconds and dates"):
        cs.write_table(far, tmp_path, mode="append", threads=1)

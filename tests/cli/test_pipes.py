"""`-` is standard input or output."""

import io
import sys

import pyarrow.parquet as pq
import pytest


@pytest.fixture
def stdin(monkeypatch):
    return lambda data: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


def test_convert_between_pipes(spawn, trips, tmp_path):
    process = spawn("convert", "-", "-", "--format", "parquet", stdin=-1)
    out, err = process.communicate((tmp_path / "trips.orc").read_bytes())
    assert pq.read_table(io.BytesIO(out)) == trips
    assert b"300 rows" in err and not (tmp_path / "-").exists()


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["head"], "Oslo"),
        (["cat"], '"Oslo"'),
        (["count"], "300"),
        (["schema"], "city"),
        (["inspect"], "<stdin>: orc"),
        (["verify"], "<stdin>"),
        (["diff", "trips.orc"], "same"),
    ],
)
def test_commands_read_standard_input(cli, trips, stdin, tmp_path, command, said):
    stdin((tmp_path / "trips.orc").read_bytes())
    assert said in cli(*command, "-").out


def test_text_goes_out_and_comes_back(cli, trips, stdin):
    stdin(cli("convert", "trips.orc", "-", "--format", "csv").out.encode())
    assert cli("cat", "-", "--format", "csv").rows == trips.to_pylist()


def test_what_a_pipe_cannot_do(cli, trips, stdin):
    stdin(b"")
    assert "--format" in cli("convert", "trips.orc", "-", status=2).err
    assert "only once" in cli("diff", "-", "-", status=2).err

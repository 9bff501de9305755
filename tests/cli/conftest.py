import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pytest

import colstore
from colstore.cli import run

ROOT = Path(colstore.__file__).parents[1]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def rows(self):
        return [json.loads(line, parse_constant=pytest.fail) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder and on a page of 80 columns."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def call(*arguments, status=0):
        outcome = Outcome(run([str(each) for each in arguments]), *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return call


@pytest.fixture
def spawn(tmp_path, monkeypatch):
    """Starts a command as a process of its own."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))

    def start(*arguments, python=(), **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        words = [sys.executable, *python, "-m", "colstore", *map(str, arguments)]
        return subprocess.Popen(words, cwd=tmp_path, **options)

    return start


@pytest.fixture
def trips(tmp_path):
    """A small table, also stored as trips.orc."""
    table = pa.table(
        {
            "id": range(300),
            "city": ["Oslo", "Lima", None] * 100,
            "fare": [number / 4 for number in range(300)],
        }
    )
    colstore.write_table(table, tmp_path / "trips.orc")
    return table

"""What the command does as a process: help, exit statuses, pipes, signals and imports."""

import glob
import os
import shlex
import signal
import subprocess
import sys
import time

import click
import numpy as np
import pyarrow as pa
import pytest

import colstore
from colstore.cli.group import COMMANDS
from colstore.cli.group import colstore as group


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples_whose_flags_exist(cli, name):
    text = cli(name, "--help").out
    assert max(map(len, text.splitlines())) <= 80
    examples = text.replace("\\\n", "").partition("Example")[2].partition("Options:")[0]
    commands = [shlex.split(line) for line in examples.splitlines() if "colstore" in line]
    assert commands
    for words in commands:
        assert words[:2] == ["colstore", name]
        command = group.get_command(click.Context(group), name)
        known = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in words if word.startswith("-")} <= known


def test_version(cli):
    assert cli("--version").out == f"colstore {colstore.__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["head", "missing.orc"], 1, "missing.orc"),
        (["cat", "new\nline\x1b.orc"], 1, "line\\x1b.orc"),
        (["cat", "trips.orc", "--columns", "cty"], 1, "did you mean 'city'"),
        (["cat", "trips.orc", "--where", "id >"], 1, "trips.orc"),
        (["convert", "trips.orc", "o.orc", "--compression", "zsdt"], 1, "did you mean 'zstd'"),
        (["convert", "trips.orc", "o.unknown"], 1, "--format"),
        (["cat", "trips.orc", "--columns", "caf\udce9"], 1, "not UTF-8"),
        (["cat", "trips.orc", "--where", ""], 1, "expected an expression"),
        (["compare", "trips.orc", "--columns", ""], 2, "names nothing"),
        (["sql", "-e", "SELECT 1\nFROM nowhere"], 1, "nowhere"),
        (["sql", "--hiveconf", "hive.map.agr=false", "-e", "SELECT 1"], 1, "hive.map.aggr"),
        (["compare", "trips.orc", "--html", "no/page.html"], 1, "no"),
        (["compare", "trips.orc", "--html", "trips.orc"], 2, "not replaced"),
        (["haed"], 2, "did you mean 'head'"),
        (["head"], 2, "PATH"),
        (["head", "trips.orc", "--property", "x"], 2, "KEY=VALUE"),
        (["skew", "trips.orc"], 2, "--key"),
        (["compare", "trips.orc", "--vary", "a=1,2"], 2, "--query"),
        (["compare", "trips.orc", "--budget", "soon"], 2, "--budget"),
    ],
)
def test_an_error_is_one_line(cli, trips, arguments, status, said):
    done = cli(*arguments, status=status)
    assert done.out == ""
    assert done.err.count("\n") == 1
    assert said in done.err


def test_head_loads_no_slow_module(spawn, tmp_path):
    moments = pa.array([1], pa.timestamp("ns", "Europe/Oslo"))
    table = pa.table({"at": moments, "s": ["a"], "d": pa.array([1], pa.decimal128(9, 2))})
    for name in ("t.orc", "t.parquet"):
        colstore.write_table(table, tmp_path / name)
        out, err = spawn("head", name, python=["-X", "importtime"], text=True).communicate()
        assert "1970-01-01 00:00:00.000000001Z" in out
        loaded = {line.rpartition("|")[2].strip() for line in err.splitlines()}
        assert "pyarrow" in loaded
        assert not loaded & {"rich", "pandas", "colstore.sql.parse", "pyarrow.compute", "jinja2"}
        assert "hashlib" not in loaded


@pytest.fixture
def numbers(tmp_path):
    values = np.random.default_rng(0).integers(0, 1 << 40, 500_000)
    colstore.write_table(pa.table({"n": values}), tmp_path / "numbers.orc")


def test_a_closed_pipe_ends_quietly(spawn, numbers):
    with spawn("cat", "numbers.orc") as process:
        assert process.stdout.readline().startswith(b'{"n":')
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_any_other_broken_pipe_is_a_failure(cli, trips, monkeypatch):
    def broken(**_):
        raise BrokenPipeError(32, "Broken pipe")

    monkeypatch.setattr(colstore, "convert", broken)
    assert "Broken pipe" in cli("convert", "trips.orc", "out.orc", status=1).err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_scratch_files(spawn, numbers, tmp_path, monkeypatch, number):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    # A shell starts its background jobs with Ctrl-C ignored.
    listen = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with spawn("compare", "numbers.orc", text=True, preexec_fn=listen) as process:
        while process.poll() is None and not glob.glob(f"{scratch}/*/*/*"):
            time.sleep(0.005)
        process.send_signal(number)
        out, err = process.communicate()
    assert (process.returncode, out) == (128 + number, "")
    assert err == "colstore: interrupted\n" * (number == signal.SIGINT)
    assert not os.listdir(scratch)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_lands_in_a_finalizer_still_stops_the_command(number):
    script = f"""
import signal, time, weakref, colstore.cli

def busy(_):
    weakref.finalize(set(), signal.raise_signal, {number})
    for _ in range(500):
        time.sleep(0.01)

signal.signal(signal.SIGINT, signal.default_int_handler)
colstore.cli.colstore.invoke = busy
colstore.cli.main()
"""
    done = subprocess.run([sys.executable, "-c", script, "head"], capture_output=True, check=False)
    assert done.returncode == 128 + number
    assert b"Traceback" not in done.stderr


def test_a_warning_is_one_line(spawn, tmp_path):
    colstore.write_table(pa.table({"a": [1], "b": [2]}), tmp_path / "t.txt")
    (tmp_path / "t.txt").write_text("3\x014\n5\x016\n")
    out, err = spawn("count", "t.txt", text=True).communicate()
    assert (out, err[:6], err.count("\n")) == ("2\n", "note: ", 1)

import os
import pty
import subprocess
import sys

import pytest

from colstore.cli.prompt import is_complete

BY_CITY = "SELECT city, count(*) AS n FROM t GROUP BY city ORDER BY city"


def test_rows_are_tab_separated_in_a_pipe(cli, trips):
    done = cli("sql", "--table", "t=trips.orc", "-e", f"SELECT 1; {BY_CITY}")
    assert (done.out, done.err) == ("1\nNULL\t100\nLima\t100\nOslo\t100\n", "")


def test_a_header_is_printed_once_even_for_no_rows(cli, trips):
    script = f"SET hive.cli.print.header=true; SELECT city FROM t LIMIT 0; {BY_CITY}"
    done = cli("sql", "--table", "t=trips.orc", "-e", script)
    assert done.out == "city\ncity\tn\nNULL\t100\nLima\t100\nOslo\t100\n"


def test_variables_come_from_flags(cli):
    flags = "--hivevar", "a=x=1", "--hiveconf", "day=2"
    assert cli("sql", *flags, "-e", "SELECT '${a}', ${hiveconf:day}").out == "x=1\t2\n"


def test_hives_own_flags(cli, tmp_path):
    (init := tmp_path / "init.hql").write_text("SET hivevar:b=${a}2")
    start = "sql", "--warehouse", str(tmp_path / "w")
    cli(*start, "-e", "CREATE DATABASE shop")
    flags = "-hivevar", "a=1", "-hiveconf", "c=3", "-i", str(init), "--database", "shop"
    done = cli(*start, *flags, "-e", "SELECT ${b}, ${hiveconf:c}, current_database()")
    assert done.out == "12\t3\tshop\n"


def test_json_keeps_columns_of_one_name(cli):
    assert cli("sql", "--json", "-e", "SELECT 1 AS a, 2 AS a, 3 AS a_2").rows == [
        {"a": 1, "a_3": 2, "a_2": 3}
    ]


def test_intervals_are_printed(cli):
    query = "SELECT interval '1-2' year to month AS i, if(false, interval '1' month, null) AS n"
    assert cli("sql", "-e", query).out == "14mo\tNULL\n"
    assert cli("sql", "--json", "-e", query).rows == [{"i": "14mo", "n": None}]


def test_a_warehouse_outlasts_the_script(cli, trips, tmp_path):
    (tmp_path / "load.sql").write_text(f"\ufeffCREATE TABLE cities STORED AS ORC AS {BY_CITY};")
    cli("sql", "--warehouse", "tables", "--table", "t=trips.orc", "-f", "load.sql")
    assert cli("sql", "--warehouse", "tables", "-e", "SELECT sum(n) FROM cities").out == "300\n"


def test_hiveconf_chooses_the_plan(cli, trips):
    explain = ("sql", "--table", "t=trips.orc", "-e", f"EXPLAIN {BY_CITY}")
    assert "mode=HASH" in cli(*explain).out
    assert "mode=HASH" not in cli(*explain, "--hiveconf", "hive.map.aggr=false").out


def test_a_setting_with_no_effect_is_named_once(cli, trips):
    setting = "mapreduce.map.output.compress.codec"
    script = f"SET {setting}=zstd; {BY_CITY}; {BY_CITY}"
    assert cli("sql", "--table", "t=trips.orc", "-e", script).err.count(setting) == 1


@pytest.mark.parametrize(
    ("script", "complete"),
    [("", True), ("SELECT 1", False), ("SELECT 1; -- c\n", True), ("SELECT ';\n", False),
     ("SELECT 1 -- ;\n", False), ("SELECT 1; SELECT\n", False)],
)  # fmt: skip
def test_a_statement_ends_at_its_semicolon(script, complete):
    assert is_complete(script) is complete


def test_the_prompt_takes_several_lines_and_outlives_an_error(spawn, tmp_path, monkeypatch):
    monkeypatch.setenv("COLSTORE_HISTORY", str(tmp_path / "history"))
    ours, theirs = pty.openpty()
    with spawn("sql", stdin=theirs, stdout=theirs, stderr=subprocess.STDOUT) as process:
        os.close(theirs)
        shown = b""
        for count, line in enumerate([b"SELECT nope;", b"SELECT 6 *", b"7 AS answer;", b"quit"]):
            while shown.count(b"> ") <= count:
                shown += os.read(ours, 4096)
            os.write(ours, line + b"\n")
        assert process.wait() == 0
    os.close(ours)
    assert b"'nope'" in shown
    assert b"42" in shown
    assert "answer" in (tmp_path / "history").read_text()


@pytest.mark.slow
def test_a_scheduler_runs_the_work(cli, trips):
    from distributed import LocalCluster

    options = {"n_workers": 1, "processes": True, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster:
        remote = ("--scheduler", cluster.scheduler_address)
        cli("convert", "trips.orc", "tables/t/", "--format", "parquet", *remote)
        done = cli("sql", "--warehouse", "tables", "-e", BY_CITY, *remote)
        assert cluster.scheduler.n_tasks > 1
    assert done.out == "NULL\t100\nLima\t100\nOslo\t100\n"


def test_a_scheduler_without_dask_says_what_to_install(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert (
        "[dask]" in cli("sql", "-e", "SELECT 1", "--scheduler", "tcp://127.0.0.1:1", status=1).err
    )

import numpy as np
import pyarrow as pa
import pytest

import colstore
from colstore.advise.same_rows import canonical, same_rows
from colstore.cli import run
from colstore.render.terminal import width

QUERY = "SELECT k, sum(x) AS total, collect_set(k) AS ks FROM t GROUP BY k"


@pytest.fixture
def source(tmp_path):
    numbers = np.arange(5000)
    colstore.write_table(pa.table({"k": numbers % 200, "x": numbers / 7}), tmp_path / "t.orc")
    return tmp_path / "t.orc"


def test_each_combination_is_run_and_counted(source, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    vary = {"hive.map.aggr": [True, False], "hive.exec.compress.output": "false,true"}
    found = colstore.compare_settings(QUERY, vary, source, budget=0.01)
    plain, packed, unaggregated, _ = found.variants
    assert found.rows_agree
    assert [each.rows for each in found.variants] == [200] * 4
    assert 0 < packed.output_bytes < plain.output_bytes
    assert unaggregated.busiest_reducer_rows > plain.busiest_reducer_rows
    assert found.to_table()["hive.map.aggr"].to_pylist() == ["true", "true", "false", "false"]
    assert all(width(line) <= 80 for line in found.lines())
    assert "hive.map.aggr" in found.to_html()


def test_rows_that_differ_fail_the_command(source, capsys):
    flags = ["--query", "SELECT k, rand() FROM t", "--table", f"t={source}", "--budget", "0.01"]
    assert run(["compare", *flags, "--vary", "hive.map.aggr=true,false"]) == 1
    assert "DIFFER" in capsys.readouterr().out


def test_only_a_select_is_run(source, tmp_path):
    statement = f"INSERT OVERWRITE DIRECTORY '{tmp_path}/out' SELECT * FROM t"
    with pytest.raises(colstore.QueryError, match="SELECT"):
        colstore.compare_settings(statement, {"hive.map.aggr": [True]}, source)
    assert not (tmp_path / "out").exists()


def test_order_and_rounding_do_not_count_as_differences():
    def rows(totals, keys, lists):
        return canonical(pa.table({"total": totals, "k": keys, "all": lists}))

    wanted = rows([0.1 + 0.2, None], ["a", "b"], [[1, 2], []])
    assert same_rows(wanted, rows([None, 0.3], ["b", "a"], [[], [2, 1]]))
    assert not same_rows(wanted, rows([0.3001, None], ["a", "b"], [[1, 2], []]))
    assert not same_rows(wanted, rows([0.3, float("nan")], ["a", "b"], [[1, 2], []]))
    assert not same_rows(wanted, rows([0.3, None], ["a", "b"], [[1, 3], []]))

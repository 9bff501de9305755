"""examples/daily_etl, as a scheduler would run it. expected.tsv is from Hive 2.3.10."""

from pathlib import Path

from colstore.cli import run

ETL = Path(__file__).parents[2] / "examples" / "daily_etl"


def test_three_days_give_hives_rows(tmp_path, capfd):
    def sql(script, *variables):
        options = [f"--hivevar={each}" for each in (f"raw={ETL / 'raw'}", *variables)]
        assert not run(["sql", f"--warehouse={tmp_path}", f"--file={ETL / script}", *options])
        return capfd.readouterr()

    sql("setup.hql")
    for day in "01", "02", "02", "03":
        said = sql("daily.hql", f"day=2024-03-{day}")
        assert said.err.count("mapreduce.job.queuename has no effect") == 1
    assert sql("report.hql").out == (ETL / "expected.tsv").read_text(encoding="utf-8")

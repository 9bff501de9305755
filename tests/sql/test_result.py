import duckdb
import polars
import pyarrow as pa


def test_is_an_arrow_stream(session):
    result = session.sql("select 1 as n union all select 2")
    assert pa.table(result) == result.to_table()
    assert polars.DataFrame(result)["n"].sum() == 3
    assert duckdb.sql("select sum(n) from result").fetchall() == [(3,)]


def test_tells_what_ran(session):
    session.register("t", pa.table({"k": [1, 1, 2]}))
    result = session.sql("set mapreduce.job.reduces=2; select k, count(*) from t group by k")
    assert "GroupBy(mode=HASH)" in result.plan
    assert result.counters["map_output_records"] == sum(result.stages[0].reducer_rows) == 2


def test_shows_text_as_text(session):
    session.register("t", pa.table({"<b>": ["<script>\x1b[2J"] * 100}))
    result = session.sql("select *, cast('2020-01-01 00:00:00.000000001' as timestamp) from t")
    page = result._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page and "<b>" not in page
    assert page.count("<tr>") == 21
    assert r"<script>\x1b[2J  2020-01-01 00:00:00.000000001" in repr(result)
    assert "(100 rows, 2 columns" in repr(result)

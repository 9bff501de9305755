"""Queries read only the struct fields that they use, and give the same rows."""

import numpy as np
import pyarrow as pa
import pytest

import colstore as cs
from tests.sql.harness import STRATEGIES, assert_rows, configure, rows_of

ROWS = 4000


@pytest.fixture(scope="module")
def table():
    noise = np.random.default_rng(0).random((ROWS, 8)).tolist()
    items = [
        None if n % 7 == 0 else {"big": noise[n], "a": n % 5, "in": {"big": noise[n], "b": n % 3}}
        for n in range(ROWS)
    ]
    entries = pa.map_(pa.string(), pa.array(items).type)
    return pa.table(
        {
            "id": np.arange(ROWS),
            "s": items,
            "l": [[item, item] if item else None for item in items],
            "m": pa.array([[("k", item)] for item in items], entries),
        }
    )


@pytest.fixture(scope="module", params=["orc", "parquet"])
def path(request, table, tmp_path_factory):
    path = tmp_path_factory.mktemp("nested") / f"t.{request.param}"
    cs.write_table(table, path)
    return path


def both_ways(session, table, path, query):
    session.register("t", table)
    expected = session.sql(query).to_table()
    session.register("t", path)
    result = session.sql(query)
    assert result.schema.types == expected.schema.types
    assert_rows(rows_of(result.to_table()), rows_of(expected), ordered=True)
    return result


@pytest.mark.parametrize("strategy", ["defaults", "common join, no map aggregation"])
@pytest.mark.parametrize(
    "query",
    [
        "select sum(s.a) from t",
        "select s.a as s from t where s.in.b = 1 order by id limit 9",
        "select x.b, count(*) from (select s.in as x from t order by id limit 99) u "
        "group by x.b order by 1",
        "select sum(u.s.a), count(v.s.in.b) from t u left join t v on u.id = v.s.a + 7",
        "select l.a, l[s.a].in.b, m['k'].a from t order by id limit 30",
        "select count(*) from t where s.a in (select l[0].a + 1 from t)",
    ],
)
def test_reads_only_the_fields_used(session, table, path, query, strategy):
    configure(session, STRATEGIES[strategy])
    result = both_ways(session, table, path, query)
    assert result.counters["bytes_read"] < 8 * 8 * ROWS / 2  # Half of one `big`.


@pytest.mark.parametrize(
    "query",
    [
        "select s, s.a from t order by id limit 9",
        "select s.in, s.in.b, s.a from t order by id limit 9",
        "select s.a from t order by s, id limit 9",
        "select count(s), count(s.a), sum(size(l)), max(if(id > 3, s, l[0]).a) from t",
        "select sum(s.a) from (select s from t union all select l[0] from t) u",
    ],
)
def test_a_struct_that_is_used_whole_stays_whole(session, table, path, query):
    both_ways(session, table, path, query)


def test_a_dot_in_a_name_is_no_path(session, tmp_path):
    dotted = pa.table({"s": [{"a": 1, "b": 2}], "s.a": [3]})
    cs.write_table(dotted, tmp_path / "t.orc")
    both_ways(session, dotted, tmp_path / "t.orc", "select t.s.a, `s.a` from t")


@pytest.mark.parametrize("format", ["orc", "parquet", "textfile"])
def test_a_field_that_older_files_lack_is_null(session, warehouse, format):
    cs.write_table(pa.table({"l": [[{"a": 1}] * 2]}), warehouse / "t", format=format, mode="append")
    cs.write_table(pa.table({"l": [[{"a": 2, "b": 3}]]}), warehouse / "t", mode="append")
    rows = session.sql("select l.b from t").to_table().column(0).to_pylist()
    assert sorted(rows, key=len) == [[3], [None, None]]

"""What Hive 2.3 cannot be asked, and what is refused."""

import pyarrow as pa
import pytest

from colstore.errors import LimitError, QueryError
from tests.sql.harness import STRATEGIES, assert_rows, configure, rows_of


@pytest.fixture(autouse=True)
def tables(session):
    session.register("t", pa.table({"id": [1, 2, 3, None], "Name": ["a", "b", "b", None]}))
    session.register("u", pa.table({"id": [2, 4], "amount": [20, 40]}))


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("select (select max(id) from t) + 1", [(4,)]),
        ("select id, (select id from t where false) from u", [(2, None), (4, None)]),
        ("select * from (select count(*) n from t) x where 1 = 0", []),
        ("select sum(id * (select min(id) from u)) from t", [(12,)]),
        (
            "select id in (select id from u), count(*) from t group by id in (select id from u)",
            [(True, 1), (False, 2), (None, 1)],
        ),
        ("select name from t group by name having max(id) > (select min(id) from u)", [("b",)]),
        ("select id from u order by abs(id - (select max(amount) from u)) limit 1", [(4,)]),
        (
            "select null in (select id from u where false), 7 not in (select id from t)",
            [(False, None)],
        ),
        ("select id from u where id not in (select 'x')", []),
        ("select id from t where id not in (select id from u)", [(1,), (3,)]),
        (
            "select u.id, t.id from u left join t on t.id in (select id from u) and u.id > 2",
            [(2, None), (4, 2)],
        ),
        (
            "select u.id, t.id from u left join t on u.id + t.id not in (select id + 1 from u) "
            "and t.id > 2",
            [(2, None), (4, 3)],
        ),
        ("select * from t join u using (id)", [(2, "b", 20)]),
        ("select id from t full join u using (id) where id > 2", [(3,), (4,)]),
        ("select u.id from u left anti join t on t.id = u.id", [(4,)]),
        ("select t.id from t join (u join u v on u.id = v.id) on t.id = v.id", [(2,)]),
        ("select b from (values (1, 'x'), (2.5, null)) v (a, b) where a < 2", [("x",)]),
        ("with w (a) as (select id from u) select a from w limit 1 offset 5", []),
        ("select name from t group by name order by count(*) desc limit 1", [("b",)]),
        ("select name from t order by -id limit 1, 1", [("b",)]),
        ("(select id from u order by id desc limit 1) union all (select 7)", [(4,), (7,)]),
        ("select 1 union select 1 union all select 1", [(1,), (1,)]),
        ("select count(*) from (select rand() r from u) x where r = r", [(2,)]),
        ("select count(*) from t join u on coalesce(t.id, -rand()) = u.id", [(1,)]),
        (
            "set hive.groupby.position.alias=true; select id % 2, count(*) from u group by 1",
            [(0, 2)],
        ),
    ],
)
def test_rows(session, query, rows):
    assert_rows(rows_of(session.sql(query).to_table()), rows)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    ("join", "keys"),
    [
        # A row that fails the part of ON that is about itself has no match, so it stays.
        ("left anti join b on a.k = b.k and a.k > 6", [None, 0, 5, 7, 9]),
        # The build side has no NULL, and keys too far apart to index an array.
        ("join b on a.k <=> b.k", [0]),
    ],
)
def test_null_and_unmatched_keys(session, strategy, join, keys):
    configure(session, STRATEGIES[strategy])
    session.register("a", pa.table({"k": [None, 0, 5, 7, 9]}))
    session.register("b", pa.table({"k": [0, 10**15]}))
    assert_rows(rows_of(session.sql(f"select a.k from a {join}").to_table()), list(zip(keys)))


def test_names_columns_as_hive_does_but_keeps_their_case(session):
    result = session.sql("select name, t.id, id + 1, id as Other, id from t")
    assert result.schema.names == ["Name", "id", "_c2", "Other", "id"]


def test_columns_that_differ_only_in_case_stay_apart(session):
    session.register("cased", pa.table({"x": [1], "X": [2]}))
    assert rows_of(session.sql("select X, x from cased").to_table()) == [(2, 1)]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select 1;\nselect id,\n  nme from t", "line 3, column 3.*did you mean 'Name'"),
        ("select u.amout from u", "did you mean 'amount'"),
        ("select x.id from t", "unknown table or column 'x'"),
        ("select * from tt", "column 15.*unknown table 'tt'; did you mean 't'"),
        ("select id from t, u", "ambiguous; write t.id or u.id"),
        ("select 1 from t, t", "two tables are called 't'"),
        ("select amount from t left semi join u on t.id = u.id", "unknown column 'amount'"),
        ("select name, count(*) from t", "column 8.*'Name' is neither in GROUP BY"),
        ("select name, count(*) from t group by 1", "hive.groupby.position.alias"),
        ("select id + 1 as x from t group by x", "GROUP BY takes no alias"),
        ("select id from t where sum(id) > 1", "not allowed in WHERE"),
        ("select sum(max(id)) from t", "not allowed in another aggregate"),
        ("select sum(id > 1) from t", "needs numbers"),
        ("select max(id, id) from t", "takes one argument"),
        ("select distinct name from t order by id", "only use what is selected"),
        ("select id from t order by 2", "no column 2"),
        ("select id from t limit -1", "LIMIT needs a whole number"),
        ("select id from t union all select * from u", "2 columns, and the first has 1"),
        ("select (select * from u)", "must give one column"),
        ("select (select id from u)", "more than one row"),
        ("select id from t qualify id > 1", "QUALIFY"),
        ("select count(*) filter (where id > 1) from t", "FILTER"),
        ("select id from t group by all", "ALL"),
        ("select id from t limit 10 percent", "PERCENT"),
        ("select id from t fetch first 1 rows only", "FETCH"),
        ("select id from t for update", "FOR UPDATE"),
        ("select id into v from t", "INTO"),
        ("select distinct on (id) id from t", "DISTINCT ON"),
        ("select * from t natural join u", "NATURAL"),
        ("select id from t union all by name select id from u", "BY NAME"),
        ("with recursive r as (select 1) select * from r", "RECURSIVE"),
        ("select /*+ MAPJOIN(v) */ 1 from t, u", "MAPJOIN names no table"),
        ("update t set id = 1", "UPDATE is not supported"),
        ("set hive.map.agr=false", "did you mean 'hive.map.aggr'"),
        ("-- nothing", "no statement"),
    ],
)
def test_refuses(session, query, message):
    with pytest.raises(QueryError, match=message):
        session.sql(query)


def test_a_short_text_cannot_ask_for_a_huge_plan(session):
    doubling = "".join(
        f", w{n + 1} as (select * from w{n} union all select * from w{n})" for n in range(40)
    )
    with pytest.raises(LimitError):
        session.sql(f"with w0 as (select 1 as x){doubling} select * from w40")


def test_a_long_union_runs(session):
    branches = " union all ".join(f"select {n} as n" for n in range(400))
    assert rows_of(session.sql(f"select sum(n) from ({branches}) x").to_table()) == [(79800,)]

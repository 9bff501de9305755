"""Splitting scripts, keeping calls as typed, refusing slips, and very long or deep expressions."""

import pickle

import pyarrow as pa
import pytest

from colstore import limits
from colstore.errors import LimitError, QueryError
from colstore.expr.evaluate import matches
from colstore.expr.pruning import surviving_rows
from colstore.expr.walk import paths_of, substitute, to_sql
from colstore.sql.bind.conditions import bind_filter
from colstore.sql.parse import syntax
from colstore.sql.parse.expressions import parse_expression
from colstore.sql.parse.script import split_statements
from colstore.sql.parse.statements import read_command
from colstore.sql.parse.tokenizer import tokenize

TABLE = pa.table({"a": [1, 2, 70_000]})


def parse(sql):
    return read_command(split_statements(sql)[-1]).query


def test_scripts_split_only_at_bare_semicolons():
    script = "-- it's; first\nSET a=b c;; select ';\\';', `;` /* ; */ ;\n show tables -- done;"
    statements = split_statements(script)
    texts = ["SET a=b c", "select ';\\';', `;` /* ; */", "show tables -- done;"]
    assert [statement.text for statement in statements] == texts
    assert [token.text for token in tokenize(statements[2])] == ["show", "tables", ""]


def test_errors_point_into_the_script():
    tree = parse("select 1;\nselect\n  a, oops from t")
    assert str(tree.body.items[1].error("no")) == "line 3, column 6, at 'oops from t': no"


@pytest.mark.parametrize(
    "name", ["date_sub", "Variance", "if", "log", "date_format", "map", "left"]
)
def test_calls_stay_as_typed(name):
    node = parse_expression(f"{name}(a, 'yyyy', 3, 4)")
    assert isinstance(node, syntax.FunctionCall)
    assert (node.name, [arg.token.value for arg in node.args]) == (name, ["a", "yyyy", "3", "4"])


@pytest.mark.parametrize("sql", ["select a b 's3://key:secret@x'", "select s3://key:secret@x"])
def test_errors_do_not_quote_urls(sql):
    with pytest.raises(QueryError) as caught:
        parse(sql)
    assert "secret" not in str(caught.value)


def test_hints_survive():
    select = parse("select /*+ MAPJOIN(b), mapjoin(c, d) */ 1 /*+ a comment */ from a").body
    assert [name.text for name in select.map_joined] == ["b", "c", "d"]


@pytest.mark.parametrize(
    ("sql", "grouped"),
    [
        ("a = b in (1, 2)", "a = (b in (1, 2))"),
        ("a != b not like c", "a != (not (b like c))"),
        ("a <=> b between c and d and e", "(a <=> (b between c and d)) and e"),
        ("a = b < c", "a = (b < c)"),
        ("a < b = c", "(a < b) = c"),
        ("! a == b or c and d", "(not (a = b)) or (c and d)"),
        ("a = b + c is null", "a = ((b + c) is null)"),
        ("a | b & c || d + e * f ^ -g[0].h", "a | (b & (c || (d + (e * (f ^ (-((g[0]).h)))))))"),
        ("a - b - c", "(a - b) - c"),
    ],
)
def test_operators_have_hives_precedence(sql, grouped):
    assert parse_expression(sql) == parse_expression(grouped)


@pytest.mark.parametrize(
    ("sql", "text"),
    [
        (r"'\001\101\377\0\q'", "\x01A377\0q"),
        (r"'\u00e9\ud83d\ude00\u12'", "\u00e9\U0001f600u12"),
        (r"'\%\_\\\'\t\Z'", "\\%\\_\\'\t\x1a"),
        ("'a' /* b */ \"c\"", "ac"),
    ],
)
def test_strings_have_hives_escapes(sql, text):
    assert parse_expression(sql).text == text


@pytest.mark.parametrize(
    "name", ["order", "group", "limit", "end", "date", "interval", "left", "all", "1st", "नाम"]
)
def test_most_keywords_are_names_too(name):
    select = parse(f"select {name}, 1 {name}, t.{name} from t where {name} = 1 limit 1").body
    assert [item.alias or item.value.name for item in select.items] == [name] * 3


def test_a_second_on_nests_joins():
    bare = "select 1 from a left join b join c on x join d using (k) on y"
    assert parse(bare) == parse(bare.replace("b join", "(b join").replace("(k)", "(k))"))


def test_parentheses_hold_queries_expressions_or_joins():
    select = parse(
        "select ((select 1) + 1), ((select 1) union (select 2)) "
        "from ((select 1) a join ((select 1) limit 1) b)"
    ).body
    assert [type(item.value) for item in select.items] == [syntax.Operator, syntax.ScalarQuery]
    assert select.source.right.source.limit == 1


@pytest.mark.parametrize(
    "sql",
    [
        "abs(a,) = 1",
        "coalesce(a,,1) = 1",
        "a in ()",
        "a between 1 2",
        "case when a = 1 true end",
        "a like 'x' escape '!'",
        "abs(distinct a) = 1",
        "abs(a order by a) = 1",
        "abs(a) over () = 1",
        "abs(a) ignore nulls = 1",
        "abs(a) filter (where true) = 1",
        "abs(a as b) = 1",
        "cast(a as int format 'x') = 1",
        "cast(a as nothing) = 1",
        "cast(a as) = 1",
        "a::int = 1",
        "a = 0x1F",
        "a = 300Y",
        "a = 1e",
        "a = 'open",
        "a = 1 /* open",
        "a = any (select 1)",
        "a = date 'soon'",
        "extract(eon from current_date) = 1",
        "a[1:2] = 1",
        "a.",
        "(a, a) in ((1, 2, 3))",
        "current_date + interval '1' week > current_date",
    ],
)
def test_nothing_is_ignored(sql):
    with pytest.raises(QueryError, match="line 1, column"):
        bind_filter(sql, TABLE.schema)


SHAPES = {
    "parentheses": lambda n: "(" * n + "a = 1" + ")" * n,
    "calls": lambda n: "abs(" * n + "a" + ")" * n + " = 1",
    "sums": lambda n: "a" + " + 0" * n + " = 1",
    "nots": lambda n: "not not " * (n // 2) + "a = 1",
    "cases": lambda n: "case when a < 5 then " * n + "a = 1" + " end" * n,
    "subscripts": lambda n: "array(" * (n // 2) + "a" + ")" * (n // 2) + "[0]" * (n // 2) + " = 1",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_depth_is_limited_without_running_out_of_stack(shape):
    expr = bind_filter(SHAPES[shape](limits.EXPRESSION_DEPTH - 4), TABLE.schema)
    assert matches(expr, TABLE).to_pylist() == [True, False, False]
    assert pickle.loads(pickle.dumps(expr)) == substitute(expr, {})
    assert paths_of(expr) == {("a",)}
    assert "`a`" in to_sql(expr)
    assert surviving_rows(expr, {}, 3).tolist() == [[0, 3]]
    with pytest.raises(LimitError, match="depth"):
        bind_filter(SHAPES[shape](2000), TABLE.schema)


def test_deep_subqueries_are_refused():
    with pytest.raises((QueryError, LimitError), match=r"nested too deeply|depth"):
        parse("select * from (" * 500 + "select 1" + ") t" * 500)


def test_long_chains():
    anded = " and ".join(f"a != {n}" for n in range(2, 2000))
    assert matches(bind_filter(anded, TABLE.schema), TABLE).to_pylist() == [True, False, True]
    ored = " or ".join(f"a = {n}" for n in range(2, 2000))
    assert matches(bind_filter(ored, TABLE.schema), TABLE).to_pylist() == [False, True, False]


@pytest.mark.slow
def test_in_with_100_000_members():
    expr = bind_filter(f"a in ({', '.join(map(str, range(2, 100_002)))})", TABLE.schema)
    assert matches(expr, TABLE).to_pylist() == [False, True, True]


@pytest.mark.parametrize(
    "sql",
    [
        "select a from t order by a asc desc",
        "select a from t order by a nulls first nulls last",
        "select a from t,",
        "select a from t, where a = 1",
        "select , a from t",
        "select a from t group by , a",
        "select a from t as",
        "select a from t*",
        "select a from 't'",
        "select a from t join u on",
        "select a from t join u on a on b",
        "select a from t, u on a",
        "select a from t join u using ()",
        "select a from t join u using (a,)",
        "select a from t limit 1 where a = 3",
        "select a from (select a from t limit 1 order by a) s",
        "select a from t having a > 1 group by a",
        "select a from t left join u on t.a = u.a where u.a = 1 right join v on t.a = v.a",
    ],
)
def test_slips_in_clauses_are_refused(sql):
    with pytest.raises(QueryError, match="line 1, column"):
        parse(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "select a from t where a in (select a from u join v order by a limit 1) group by a",
        "select a from t order by a limit 1 union all select a from u join v where a = 1",
        "select t.limit, 1 as limit from t where t.where = 1",
        "select a from (((select a from t limit 1))) s join u where (a) = (1)",
    ],
)
def test_clauses_are_in_order_query_by_query(sql):
    assert isinstance(parse(sql), syntax.Query)

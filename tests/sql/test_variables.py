"""`${...}` in statements, and secrets in errors."""

import pytest

from colstore.errors import LimitError, QueryError
from tests.sql.harness import rows_of


@pytest.mark.parametrize(
    ("script", "value"),
    [
        ("set hivevar:x=7; select ${x} + ${hivevar:x}", 14),
        ("select '${env:COLSTORE_DAY}'", "2020-06-14"),
        ("set day=${env:COLSTORE_DAY}; select 'on ${hiveconf:day}'", "on 2020-06-14"),
        ("set hiveconf:etl.Day=3; select ${hiveconf:etl.Day}", 3),
        ("set system:n=4; select ${system:n}", 4),
        ("set mapred.reduce.tasks=3; select ${hiveconf:mapred.reduce.tasks}", 3),
        ("select ${hiveconf:hive.map.aggr}", True),
        ("set hivevar:a=1; set hivevar:b=${a}; set hivevar:a=2; select ${b}", 1),
        ("set hivevar:n=1; set hivevar:v1=5; select ${hivevar:v${n}}", 5),
        ("set hivevar:q=select 'a;b'; ${q}", "a;b"),
        ("set hivevar:empty=; select 'a${empty}b'", "ab"),
        ("set hivevar:n=1; set hivevar:p=a--b/*/${n}; set hivevar:n=2; select '${p}'", "a--b/*/1"),
        ("set hivevar:x=1; select /* ${no} */ '--${x}' -- it's ${no}", "--1"),
        (r"select '$\{x} ${ x} ${} $x'", "${x} ${ x} ${} $x"),
        ("set hive.variable.substitute=false; select '${x}'", "${x}"),
        ("set hivevar:u=s3://id:secret@b/t; select length('${u}')", 18),
        ("set hivevar:x=1; set hivevar:x", "hivevar:x=1"),
    ],
)
def test_substitutes(session, monkeypatch, script, value):
    monkeypatch.setenv("COLSTORE_DAY", "2020-06-14")
    assert rows_of(session.sql(script).to_table()) == [(value,)]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("select 1;\nselect 'a${x}'", "line 2, column 10.*hivevar:x is not set.*--hivevar x="),
        ("select '${env:COLSTORE_NOTHING}'", "env:COLSTORE_NOTHING is not set; export it"),
        ("set x=1; select ${x}", "did you mean 'hiveconf:x'"),
        ("set hivevar:x=1; select ${X}", "hivevar:X is not set"),
        ("set hivevar:x", "hivevar:x is not set"),
        ("set env:x=1", "unknown setting"),
        ("set hiv.map.aggr=false", "did you mean 'hive.map.aggr'"),
        ("set hivevar:x=1,\n2222222;\nselect ${x}, ${x}, oops", "line 3, column 20, at 'oops'"),
        ("set hivevar:x=1, oops; select ${x}", r"column 31, at '\$\{x\}': unknown column 'oops'"),
    ],
)
def test_refuses(session, script, message):
    with pytest.raises(QueryError, match=message):
        session.sql(script)


def test_an_unknown_variable_overwrites_nothing(session):
    session.sql("create table t (day string); insert into t values ('x')")
    with pytest.raises(QueryError, match="not set"):
        session.sql("insert overwrite table t select day from t where day = '${day}'")
    assert rows_of(session.sql("select * from t").to_table()) == [("x",)]


def test_a_variable_that_names_itself_is_refused(session):
    session.set("hivevar:once", "${once}")
    session.set("hivevar:twice", "${twice}${twice}")
    with pytest.raises(QueryError, match="nested over 40 deep"):
        session.sql("select ${once}")
    with pytest.raises(LimitError, match="variables"):
        session.sql("select ${twice}")


@pytest.mark.parametrize(
    "script",
    [
        "create external table t (a int) 's3://id:hush@bucket/t'",
        "create table t (a 's3://id:hush@bucket/t')",
        "create table t (a int) stored as `s3://id:hush@bucket/t`",
        "create table t (a int) location `s3://id:hush" + "x" * 50 + "@bucket/t`",
        "create table t (a int) location s3://id:hush@bucket/t",
        "create table t (a int) location 's3://id:hush@bucket/t",
        "load data 's3://bucket/t?secret_key=hush' into table t",
        "select date 's3://id:hush@bucket/t'",
        "set colstore.secret.key=hush",
        "set hive.map.aggr=s3://id:hush@bucket/t",
        "set hivevar:key=hush;\ncreate table t (a int) 's3://id:${key}@bucket/t'",
    ],
)
def test_errors_show_no_secret(session, script):
    with pytest.raises(QueryError) as caught:
        session.sql(script)
    assert "hush" not in str(caught.value)


def test_set_shows_no_secret(session):
    listed = session.sql("set hivevar:place=s3://id:hush@bucket/t; set").text
    assert "hivevar:place=s3://" in listed
    assert "hush" not in listed

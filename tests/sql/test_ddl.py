import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colstore.errors import QueryError
from colstore.sql.ddl import create_table_statement, parse_create_table
from colstore.table.metadata.definition import Definition
from colstore.types.hive import column_list

EVERY_CLAUSE = r"""
CREATE EXTERNAL TABLE IF NOT EXISTS default.events (
  `a b` int COMMENT 'it\'s; ${x}',
  `se``lect` array<struct<`from`:char(3), b:map<string,decimal(4,1)>>>  -- a comment
) COMMENT 'all of it'
PARTITIONED BY (p string, `date` date)
CLUSTERED BY (`A B`) SORTED BY (`a b` DESC) INTO 4 BUCKETS
SKEWED BY (`a b`) ON (1, -2)
ROW FORMAT DELIMITED FIELDS TERMINATED BY ';' ESCAPED BY '\\' COLLECTION ITEMS TERMINATED BY '\002'
  MAP KEYS TERMINATED BY '\'' LINES TERMINATED BY '\n' NULL DEFINED AS ''
STORED AS SEQUENCEFILE
LOCATION '/data/x y'
TBLPROPERTIES ('skip.header.line.count'='1', 'bucketing_version'='2')
"""


def test_reads_every_clause():
    found = parse_create_table(EVERY_CLAUSE)
    assert column_list(found.schema) == (
        "`a b` int, `se``lect` array<struct<from:char(3),b:map<string,decimal(4,1)>>>, "
        "p string, date date"
    )
    assert found == Definition(
        found.schema,
        "sequencefile",
        {
            "comment": "all of it",
            "field.delim": ";",
            "escape.delim": "\\",
            "collection.delim": "\x02",
            "mapkey.delim": "'",
            "serialization.null.format": "",
            "skip.header.line.count": "1",
        },
        partition_by=("p", "date"),
        bucket_by=("a b",),
        buckets=4,
        bucketing_version=2,
        sort_by=(("a b", True),),
        skewed_by=("a b",),
        skewed_values=(("1",), ("-2",)),
        location="/data/x y",
    )


def test_reads_back_what_it_spells():
    definition = parse_create_table(EVERY_CLAUSE)
    again = parse_create_table(create_table_statement("t", definition))
    assert again == definition
    assert again.schema.equals(definition.schema, check_metadata=True)


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_text_stays_text(name, value):
    schema = pa.schema([(name, pa.struct([(name, pa.int32())]))])
    definition = Definition(schema, "orc", {"comment": value}, location=value)
    assert parse_create_table(create_table_statement(name, definition)) == definition


def test_reads_what_hive_shows():
    found = parse_create_table("""
        CREATE TABLE `t`(`id` bigint)
        ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe'
        WITH SERDEPROPERTIES ('colelction.delim'='|', 'serialization.format'='\\t')
        STORED AS INPUTFORMAT 'org.apache.hadoop.mapred.TextInputFormat'
        OUTPUTFORMAT 'org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat'
        TBLPROPERTIES ('numRows'='3', 'transient_lastDdlTime'='1700000000');
    """)
    assert found.format == "textfile"
    assert found.properties == {"collection.delim": "|", "field.delim": "\t"}


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("", "needs a list of columns"),
        ("(a int, A int)", "two columns named 'A'"),
        ("(a int) partitioned by (a int)", "two columns named 'a'"),
        ("(a itn)", "column 19.*did you mean 'int'"),
        ("(a int not null)", "found 'not'"),
        ("(a int, primary key (a))", "never enforced"),
        ("(abc int) clustered by (abd) into 2 buckets", "did you mean 'abc'"),
        ("(a int) clustered by (a) into 0 buckets", "at least one bucket"),
        ("(a int, b int) skewed by (a, b) on (1)", "needs 2 parts"),
        ("(a int) stored as rcfile", "STORED AS rcfile is not supported"),
        ("(a int) stored by 'handler'", "STORED BY is not supported"),
        ("(a int) row format serde 'org.example.Json'", "SerDe 'org.example.Json'"),
        ("(a int) row format delimited stored as jsonfile", "does not go with"),
        ("(a int) row format delimited lines terminated by '|'", "LINES TERMINATED BY"),
        ("(a int) tblproperties ('orc.compres'='ZLIB')", "did you mean 'orc.compress'"),
        ("(a int) tblproperties ('transactional'='true')", "transactional"),
        ("(a int) stored as orc partitioned by (b int)", "PARTITIONED BY.*not supported here"),
        ("(a int) as select 1", "takes its columns from the query"),
        ("(a int", "found the end"),
    ],
)
def test_refuses(rest, message):
    with pytest.raises(QueryError, match=message):
        parse_create_table(f"create table t {rest}")


def test_keys_that_are_not_enforced_change_nothing():
    keys = (
        "primary key (a, b) disable novalidate rely, "
        "constraint k foreign key (b) references d.u (c) disable novalidate"
    )
    assert parse_create_table(f"create table t (a int, b int, {keys})").schema.names == ["a", "b"]

"""INSERT and LOAD DATA, and the compression of what they write."""

import datetime
import gzip
import zlib

import pyarrow as pa
import pytest
from pyarrow import orc, parquet

from colstore.errors import ColstoreError, QueryError
from colstore.sort.spill import Spill
from tests.sql.harness import configure, rows_of

SWITCH = "hive.exec.compress.output"
OUTPUT = "mapreduce.output.fileoutputformat.compress"


def rows(session, query):
    return sorted(rows_of(session.sql(query).to_table()))


def written(session, warehouse, storage, settings):
    configure(session, settings)
    result = session.sql(f"create table t {storage} as select 'row' as s")
    assert result.rows_written == 1
    assert rows(session, "select * from t") == [("row",)]
    (path,) = (warehouse / "t").glob("part-*")
    return path, result.notices


@pytest.mark.filterwarnings("ignore:.*no effect")
@pytest.mark.parametrize(
    ("settings", "suffix", "decompress"),
    [
        ({}, "", bytes),
        ({OUTPUT: "true", f"{OUTPUT}.codec": "gzip"}, "", bytes),
        ({SWITCH: "true"}, ".deflate", zlib.decompress),
        (
            {SWITCH: "true", f"{OUTPUT}.codec": "org.apache.hadoop.io.compress.GzipCodec"},
            ".gz",
            gzip.decompress,
        ),
    ],
)
def test_text_follows_hives_switch(session, warehouse, settings, suffix, decompress):
    path, _ = written(session, warehouse, "", settings)
    assert (path.name.partition(".txt")[2], decompress(path.read_bytes())) == (suffix, b"row\n")


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ({f"{OUTPUT}.type": "BLOCK"}, b"\0\0"),
        ({SWITCH: "true"}, b"\1\0"),
        ({SWITCH: "true", f"{OUTPUT}.type": "BLOCK"}, b"\1\1"),
        ({SWITCH: "true", f"{OUTPUT}.type": "NONE"}, b"\0\0"),
    ],
)
def test_sequence_files_follow_the_type(session, warehouse, settings, flags):
    path, _ = written(session, warehouse, "stored as sequencefile", settings)
    assert path.read_bytes().partition(b"io.Text")[2][:2] == flags


@pytest.mark.parametrize(
    ("properties", "settings", "codec", "notices"),
    [
        ("", {SWITCH: "true", f"{OUTPUT}.codec": "snappy"}, "ZSTD", 1),
        ("", {"hive.exec.orc.default.compress": "NONE"}, "UNCOMPRESSED", 0),
        ("", {"orc.compress": "ZLIB", "hive.exec.orc.default.compress": "LZ4"}, "ZLIB", 0),
        ("tblproperties ('orc.compress'='SNAPPY')", {"orc.compress": "ZLIB"}, "SNAPPY", 1),
    ],
)
def test_orc_has_settings_of_its_own(session, warehouse, properties, settings, codec, notices):
    path, said = written(session, warehouse, f"stored as orc {properties}", settings)
    assert (orc.ORCFile(path).compression, len(said)) == (codec, notices)


def test_a_setting_holds_only_while_it_is_set(session, warehouse):
    session.sql("set parquet.compression=GZIP; create table t stored as parquet as select 1 n")
    session.sql("set parquet.compression=SNAPPY; insert into t values (2)")
    session.sql("set parquet.compression=; insert into t values (3)")
    footers = map(parquet.read_metadata, (warehouse / "t").glob("part-*"))
    assert {f.row_group(0).column(0).compression for f in footers} == {"GZIP", "SNAPPY", "ZSTD"}


def test_a_setting_with_no_effect_says_so(session):
    with pytest.warns(UserWarning, match=f"no effect while {SWITCH} is false"):
        session.sql(f"set {OUTPUT}.type=BLOCK")
    assert session.sql(f"set {OUTPUT}.codec=zstd; set {SWITCH}=true").notices == []
    assert session.sql(f"set {SWITCH}").text == f"{SWITCH}=true"


def test_a_directory_is_replaced_unless_it_is_not_a_table(session, tmp_path):
    commas = "row format delimited fields terminated by ','"
    into = f"insert overwrite local directory '{tmp_path}/out' {commas}"
    session.sql(f"{into} select 1, 'a'; {into} select 2 as x, 'b' as x")
    assert [path.read_text() for path in (tmp_path / "out").glob("part-*")] == ["2,b\n"]
    (tmp_path / "out/letter.docx").write_bytes(b"PK\3\4\0")
    for statement in (f"{into} select 3", f"insert overwrite directory '{tmp_path}' select 3"):
        with pytest.raises(ColstoreError):
            session.sql(statement)
    assert (tmp_path / "out/letter.docx").exists()


@pytest.mark.parametrize("name", ["notes.txt", "budget.csv", "README"])
def test_a_directory_of_other_text_files_is_not_replaced(session, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("a,b\n1,2\n")
    with pytest.raises(ColstoreError, match=f"{name} is not table data"):
        session.sql(f"insert overwrite directory '{tmp_path}/out' select 1")
    assert [path.name for path in (tmp_path / "out").iterdir()] == [name]


@pytest.mark.parametrize(
    "statement",
    [
        "insert overwrite directory '{t}' select 'x'",
        "insert overwrite directory '{t}/p=a' select 'x'",
        "insert overwrite local directory '{t}/new' select 'x'",
        "create table u location '{t}/new' as select 'x' as s",
        "create external table u (s string) location '{t}/new'",
    ],
)
def test_only_its_own_name_writes_into_a_tables_folder(session, warehouse, statement):
    session.sql("create table t (n int) partitioned by (p string); insert into t values (1, 'a')")
    with pytest.raises(QueryError, match="belongs to the table 't'"):
        session.sql(statement.format(t=warehouse / "t"))
    assert rows(session, "select * from t") == [(1, "a")]


def test_load_copies_local_files_and_moves_others(session, tmp_path):
    (first := tmp_path / "first.txt").write_text("1,a\n")
    (second := tmp_path / "second.gz").write_bytes(gzip.compress(b"2,b\n"))
    session.sql(f"""
        create table t (n int, s string) partitioned by (p string)
          row format delimited fields terminated by ',';
        load data local inpath '{first}' into table t partition (p='x');
        load data local inpath '{first}' into table t partition (p='y');
        load data local inpath '{first}' into table t partition (p='y');
        load data inpath '{second}' overwrite into table t partition (p='x')""")
    assert rows(session, "select * from t") == [(1, "a", "y"), (1, "a", "y"), (2, "b", "x")]
    assert (first.exists(), second.exists()) == (True, False)


def test_load_refuses_a_file_of_another_format(session, tmp_path):
    (text := tmp_path / "rows").write_text("1\n")
    orc.write_table(pa.table({"n": [1]}), columnar := tmp_path / "rows.orc")
    for format, path in (("orc", text), ("textfile", columnar)):
        session.sql(f"create table {format} (n bigint) stored as {format}")
        with pytest.raises(ColstoreError):
            session.sql(f"load data inpath '{path}' into table {format}")
        assert path.exists()
        assert rows(session, f"select * from {format}") == []


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("insert into t partition (y=1, m=1) values (1, 2)", "takes 1 columns here"),
        ("insert into t select 1, 2", "takes 3 columns here, and the query gives 2"),
        ("insert into t partition (y=1) values (1)", "must name y, m"),
        ("insert into t partition (m, y) values (1, 2, 3)", "in that order"),
        ("insert into t partition (y='soon', m=1) values (1)", "not a value of the type"),
        ("insert overwrite table t partition (y=1.5, m=1) values (1)", "not a value of the type"),
        ("insert into t (n, nn) values (1, 2)", "unknown column 'nn'"),
        ("insert into t select array(1), 2, 3", "'n' is int, and the query gives array<int>"),
        ("insert into t values (3000000000, 1, 1)", "(?i)overflow|fit|range"),
        ("set hive.exec.dynamic.partition.mode=strict; insert into t values (1, 2, 3)", "strict"),
        ("load data local inpath 'x' into table t", "needs PARTITION"),
    ],
)
def test_refuses(session, statement, message):
    session.sql("create table t (n int) partitioned by (y int, m int)")
    with pytest.raises(QueryError, match=message):
        session.sql(statement)
    assert rows(session, "select * from t") == []


def test_values_may_be_nested_and_null(session):
    session.sql("""
        create table t (a array<bigint>, m map<string,double>, s struct<x:int,y:int>);
        insert into t values (array(1), map('k', 2), named_struct('x', 3, 'y', 4)),
                             (null, null, null)
    """)
    assert rows_of(session.sql("select * from t").to_table()) == [
        ([1], [("k", 2.0)], {"x": 3, "y": 4}),
        (None, None, None),
    ]
    with pytest.raises(QueryError, match="the query gives struct<y:int,x:int>"):
        session.sql("insert into t (s) select named_struct('y', 4, 'x', 3)")


@pytest.mark.parametrize(
    "clause",
    ["stored as orc tblproperties ('orc.compress'='FOO')", "partitioned by (a array<int>)"],
)
def test_a_table_that_could_take_no_rows_is_not_made(session, clause):
    with pytest.raises(ColstoreError):
        session.sql(f"create table t (n int) {clause}")
    assert rows(session, "show tables") == []


def test_explain_writes_nothing_and_explain_analyze_does(session):
    session.sql("create table t (n int); explain create table u as select 1 as n")
    assert "Write" in session.sql("explain insert into t values (1)").text
    session.sql("explain analyze insert into t values (2)")
    assert (rows(session, "show tables"), rows(session, "select * from t")) == ([("t",)], [(2,)])


@pytest.mark.parametrize("format", ["textfile", "orc", "parquet"])
def test_a_timestamp_beyond_nanoseconds_is_ordinary(session, tmp_path, format):
    (tmp_path / "far").mkdir()
    (tmp_path / "far/rows").write_text("2020-01-01 00:00:00\n9999-12-31 00:00:00\n")
    session.sql(f"""
        create external table far (until timestamp) location '{tmp_path}/far';
        create table t (n int, ends timestamp) stored as {format};
        insert into t select 1, until from far;
        insert into t values (2, '9999-12-30 00:00:00')""")
    assert rows(session, "select n, max(ends) from t group by n") == [
        (1, datetime.datetime(9999, 12, 31)),
        (2, datetime.datetime(9999, 12, 30)),
    ]


@pytest.mark.parametrize(
    "statement",
    [
        "load data local inpath '{file}' into table t",
        "alter table t change n n bigint",
        "alter table t concatenate",
        "describe logs",
        "create table copied like logs",
    ],
)
def test_upkeep_keeps_to_the_sessions_threads(session, tmp_path, monkeypatch, statement):
    (file := tmp_path / "rows.txt").write_text("3\n")
    (logs := tmp_path / "logs.csv").write_text("a,b\n1,2\n")
    session.register("logs", logs)
    session.sql("create table t (n int) stored as textfile")
    for number in (1, 2):
        session.sql(f"insert into t values ({number})")
    configure(session, {"colstore.threads": "1"})
    monkeypatch.setattr("colstore.threads.usable_cpus", lambda: pytest.fail("it took every CPU"))
    session.sql(statement.format(file=file))


@pytest.mark.parametrize(("limit", "spills"), [("64KB", True), ("1GB", False)])
def test_concatenate_keeps_to_the_memory_limit(session, monkeypatch, limit, spills):
    session.register("numbers", pa.table({"n": range(50_000)}))
    session.sql("create table t (n bigint) stored as orc")
    session.sql("insert into t select n from numbers;" * 2)
    configure(session, {"colstore.memory.limit": limit})
    spilled, put = [], Spill.put
    monkeypatch.setattr(Spill, "put", lambda self, rows: spilled.append(1) or put(self, rows))
    session.sql("alter table t concatenate")
    assert bool(spilled) == spills
    assert rows(session, "select count(*), max(n) from t") == [(100_000, 49_999)]

"""Databases, views, temporary tables, ALTER TABLE and the statements on partitions."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.errors import QueryError
from tests.sql.harness import rows_of


def select(session, query):
    return sorted(rows_of(session.sql(query).to_table()), key=repr)


def first(session, query):
    return [row[0] for row in select(session, query)]


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def put(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


@pytest.fixture
def logs(session, tmp_path):
    """Another tool's folder, declared as `e`."""
    for day in 1, 2:
        put(tmp_path / f"logs/day={day}/a.parquet", id=[day * 10], name=["x"])
    session.sql(
        "create external table e (id bigint, name string) partitioned by (day int) "
        f"stored as parquet location '{tmp_path}/logs'"
    )
    return tmp_path / "logs"


@pytest.fixture(params=["textfile", "orc", "parquet"])
def managed(request, session):
    session.sql(f"""
        create table t (id int, name string) partitioned by (day int) stored as {request.param};
        insert into t values (1, 'a', 1), (2, 'b', 2)""")


def test_a_database_is_a_folder(session, warehouse):
    session.sql("create database ods; use ods; create table t as select 1 n; use default")
    assert cs.read_table(warehouse / "ods.db/t")["n"].to_pylist() == [1]
    later = cs.connect(warehouse)
    assert first(later, "select t.n from ods.t") == first(later, "select n from `ods.t`") == [1]
    assert first(later, "show databases") == ["default", "ods"]
    assert first(later, "show tables") == []
    with pytest.raises(QueryError, match="CASCADE"):
        later.sql("drop database ods")
    later.sql("drop database ods cascade; drop database ods; drop table ods.t")
    assert list(warehouse.iterdir()) == []


def test_cascade_deletes_nothing_if_a_table_is_not_ours(session, warehouse):
    put(warehouse / "ods.db/theirs/a.parquet", id=[1])
    session.sql("create table ods.ours as select * from ods.theirs")
    before = contents(warehouse)
    with pytest.raises(QueryError, match="did not make"):
        session.sql("drop database ods cascade")
    assert contents(warehouse) == before


def test_a_database_with_a_location(session, tmp_path):
    session.sql(f"create database d location '{tmp_path}/d'; create table d.t as select 1 n")
    assert cs.read_table(tmp_path / "d/t").num_rows == 1


def test_a_schema_may_name_a_database_and_have_properties_of_its_own(tmp_path):
    put(tmp_path / "t/a.parquet", id=[1])
    schema = "CREATE TABLE ods.t (id bigint) STORED AS PARQUET TBLPROPERTIES ('typeOfData'='file')"
    assert cs.read_table(tmp_path / "t", schema=schema)["id"].to_pylist() == [1]


def test_delimiters_mean_nothing_to_orc(session, warehouse):
    session.sql(
        "create table t row format delimited fields terminated by ',' stored as orc as select 1"
    )
    assert [data[:3] for name, data in contents(warehouse / "t").items() if "part" in name] == [
        b"ORC"
    ]


def test_a_table_keeps_its_own_properties(session, warehouse):
    session.sql("create table t (n int) stored as orc tblproperties ('owner'='me')")
    session.sql("insert into t values (1); insert overwrite table t values (2)")
    cs.write_table(pa.table({"n": pa.array([3], pa.int32())}), warehouse / "t", mode="append")
    assert select(session, "show tblproperties t") == [("owner", "me")]
    for misspelt in "'orc.compres'='zlib'", "'table_type'='ICEBERG'":
        with pytest.raises(QueryError, match="property"):
            session.sql(f"alter table t set tblproperties ({misspelt})")


def test_a_view_keeps_its_database_and_its_columns(session, warehouse):
    session.sql("""
        create database d; use d; create table t as select 1 a;
        create view default.v (x) as select * from t;
        alter table t add columns (b int); use default; create table t as select 2 a""")
    assert cs.connect(warehouse).sql("select * from v").to_table().to_pylist() == [{"x": 1}]
    session.sql("create view w as select * from v")
    with pytest.raises(QueryError, match="itself"):
        session.sql("alter view v as select * from w")
    with pytest.raises(QueryError, match="DROP VIEW"):
        session.sql("drop table v")
    with pytest.raises(QueryError, match="is a view"):
        session.sql("insert into v values (1)")
    session.sql("drop table d.t")
    with pytest.raises(QueryError, match=r"in the view 'v'.*unknown table"):
        session.sql("select * from v")


def test_a_temporary_table_hides_another_and_ends_with_the_session(session, warehouse):
    session.sql("create table t as select 1 n; create temporary table t as select 2 n")
    session.sql("insert into t values (3)")
    assert first(session, "select * from t") == [2, 3]
    assert first(cs.connect(warehouse), "select * from t") == [1]
    with pytest.raises(QueryError, match="temporary"):
        session.sql("create view v as select * from t")
    session.close()
    assert first(session, "select * from t") == [1]


def test_an_external_tables_partitions_change_and_its_files_do_not(session, logs, tmp_path):
    put(tmp_path / "late/a.parquet", id=[30], name=["y"])
    before = contents(logs)
    session.sql(f"""
        alter table e add partition (day=3) location '{tmp_path}/late';
        alter table e drop partition (day < 2);
        alter table e partition (day=2) rename to partition (day=5);
        alter table e rename to f""")
    assert first(session, "show partitions f") == ["day=3", "day=5"]
    assert select(session, "select day, id from f") == [(3, 30), (5, 20)]
    session.sql("alter table f drop partition (day=5); msck repair table f")
    assert first(session, "select day from f") == [1, 2, 3]
    session.sql("drop table f")
    assert contents(logs) == before


def test_writes_reach_a_partitions_location(session, logs, tmp_path):
    session.sql(f"alter table e add partition (day=3) location '{tmp_path}/late'")
    session.sql("insert into e partition (day=3) values (7, 'z')")
    assert pq.read_table(tmp_path / "late")["id"].to_pylist() == [7]
    with pytest.raises(QueryError, match="LOCATION of its own"):
        session.sql("insert into e values (8, 'z', 3), (9, 'z', 1)")
    with pytest.raises(QueryError, match="has its files"):
        session.sql(f"insert overwrite directory '{tmp_path}/late' select 1")
    session.sql("alter table e drop partition (day=1); insert overwrite table e values (5, 'z', 1)")
    assert first(session, "select id from e") == [20, 5, 7]


def test_partitions_in_plain_subfolders_of_the_table(session, tmp_path):
    for day in "01", "02":
        (tmp_path / "raw/2024" / day).mkdir(parents=True)
        (tmp_path / "raw/2024" / day / "log").write_text(f"line {day}\n")
    session.sql(f"""
        create external table r (line string) partitioned by (dt string) location '{tmp_path}/raw';
        alter table r add if not exists partition (dt='a') location '2024/01';
        insert into r partition (dt='a') values ('more')""")
    assert select(session, "select * from r") == [("line 01", "a"), ("more", "a")]


@pytest.mark.parametrize(
    "statement",
    [
        "truncate table e",
        "alter table e change name title string",
        "alter table e change name name int",
        "alter table e set fileformat textfile",
        "alter table e clustered by (id) into 2 buckets",
        "alter table e set tblproperties ('EXTERNAL'='FALSE')",
        "truncate table theirs",
        "alter table theirs add columns (more int)",
        "alter table theirs drop partition (day=1)",
        "alter table theirs rename to mine",
        "alter table theirs partition (day=1) rename to partition (day=2)",
    ],
)
def test_another_tools_table_is_left_as_it_is(session, logs, warehouse, tmp_path, statement):
    put(warehouse / "theirs/day=1/a.parquet", id=[1])
    before = contents(tmp_path)
    with pytest.raises(QueryError):
        session.sql(statement)
    assert contents(tmp_path) == before


def test_a_managed_tables_partitions(session, managed, warehouse):
    (warehouse / "t/day=1/_notes").write_text("mine")
    session.sql("""
        alter table t add partition (day=3) partition (day=4);
        alter table t drop partition (day=1), partition (day=4);
        alter table t partition (day=2) rename to partition (day=7);
        create database d; alter table t rename to d.u; use d""")
    assert first(session, "show partitions u") == ["day=3", "day=7"]
    assert cs.read_table(warehouse / "d.db/u").to_pylist() == [{"id": 2, "name": "b", "day": 7}]
    assert (warehouse / "d.db/u/day=1/_notes").read_text() == "mine"
    with pytest.raises(QueryError, match="already exists"):
        session.sql("alter table u add partition (day='07')")
    session.sql("truncate table u partition (day=7)")
    assert first(session, "show partitions u") == ["day=3", "day=7"]
    session.sql("insert into u partition (day=8) select 1, 'x' limit 0; exit; drop table u")
    assert first(session, "show partitions u") == ["day=3", "day=7", "day=8"]
    assert select(session, "select * from u") == []


@pytest.mark.parametrize(
    ("change", "row"),
    [
        ("add columns (more int) cascade", {"id": 1, "name": "a", "more": None}),
        ("change id code string", {"code": "1", "name": "a"}),
        ("change column name title string comment 'x' first", {"title": "a", "id": 1}),
        ("replace columns (id bigint)", {"id": 1}),
        ("set fileformat sequencefile", {"id": 1, "name": "a"}),
        ("set serdeproperties ('field.delim'=',')", {"id": 1, "name": "a"}),
        ("clustered by (id) sorted by (name) into 2 buckets", {"id": 1, "name": "a"}),
    ],
)
def test_old_rows_keep_their_values(session, managed, warehouse, change, row):
    session.sql(f"alter table t {change}; insert into t select * from t where day = 1")
    found = cs.read_table(warehouse / "t", filters="day = 1")
    assert found.to_pylist() == [{**row, "day": 1}] * 2
    assert found.column_names == [*row, "day"]


def test_a_type_that_cannot_hold_the_old_values_changes_nothing(session, managed, warehouse):
    before = contents(warehouse)
    with pytest.raises(QueryError):
        session.sql("alter table t change name name int")
    assert contents(warehouse) == before


def test_concatenate_leaves_one_file_and_other_partitions_alone(session, managed, warehouse):
    session.sql("insert into t select * from t")
    other, definition = contents(warehouse / "t/day=2"), select(session, "show create table t")
    session.sql("alter table t partition (day=1) concatenate")
    assert len(contents(warehouse / "t/day=1")) == 1
    assert contents(warehouse / "t/day=2") == other
    assert select(session, "show create table t") == definition
    assert first(session, "select id from t") == [1, 1, 2, 2]


def test_concatenate_adds_no_file_to_another_tools_folder(session, logs):
    put(logs / "day=1/b.parquet", id=[11], name=["x"], undeclared=[5])
    session.sql("alter table e concatenate")
    assert [name[-8:] for name, data in contents(logs).items() if data] == [".parquet"] * 2
    assert sorted(pq.read_table(logs)["id"].to_pylist()) == [10, 11, 20]
    assert pq.read_table(logs)["undeclared"].drop_null().to_pylist() == [5]


def test_loaded_rows_go_to_their_own_buckets(session, warehouse, tmp_path):
    (tmp_path / "rows.txt").write_text("4\n1\n2\n3\n")
    session.sql(f"""
        create table b (n int) partitioned by (p int) clustered by (n) sorted by (n) into 2 buckets;
        load data local inpath '{tmp_path}/rows.txt' into table b partition (p=1)""")
    assert contents(warehouse / "b/p=1") == {"000000_0": b"2\n4\n", "000001_0": b"1\n3\n"}


def test_add_jar_gives_a_notice_and_swallows_no_statement(session):
    added, selected = session.run("add jar /lib/*.jar; select 1")
    assert "no effect" in added.notices[0]
    assert selected.has_rows


def test_analyze_checks_its_names(session, managed):
    assert (
        "no effect" in session.sql("analyze table t partition (day) compute statistics").notices[0]
    )
    with pytest.raises(QueryError, match="no such partition"):
        session.sql("analyze table t partition (day=9) compute statistics for columns id")


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("update t set a = 1", "UPDATE"),
        ("delete from t", "DELETE"),
        ("merge into t using u on t.a = u.a", "MERGE"),
        ("select transform (a) using 'cat' from t", "TRANSFORM"),
        ("from t reduce a using 'cat'", "TRANSFORM"),
        ("create temporary function f as 'F'", "CREATE TEMPORARY FUNCTION"),
        ("create index i on table t (a) as 'compact'", "CREATE INDEX"),
        ("grant select on t to user u", "GRANT"),
    ],
)
def test_what_stays_out_is_refused_by_name(session, statement, name):
    with pytest.raises(QueryError, match=f"{name}.* not supported"):
        session.sql(statement)


@pytest.mark.parametrize("format", ["textfile", "sequencefile", "csv", "jsonfile", "avro", "orc"])
def test_a_renamed_column_keeps_its_values(session, format):
    session.sql(f"""
        create table t (a int, b string) stored as {format};
        insert into t values (1, 'x');
        alter table t change a c int""")
    assert select(session, "select c, b from t") == [(1, "x")]


@pytest.mark.parametrize("format", ["sequencefile", "csv", "jsonfile"])
def test_an_external_column_keeps_the_name_that_its_files_give_it(session, tmp_path, format):
    session.sql(f"""
        create external table e (a int, b string) stored as {format} location '{tmp_path}/e';
        insert into e values (1, 'x')""")
    with pytest.raises(cs.ColstoreError, match=r"(call the column|the header has) 'a'"):
        session.sql("alter table e change a c int")
    assert select(session, "select a, b from e") == [(1, "x")]


def test_a_rename_heeds_a_column_that_only_one_file_has(session, logs):
    put(logs / "day=1/b.parquet", id=[11], note=["kept"])
    session.sql("alter table e add columns (note string)")
    with pytest.raises(QueryError, match="the files call the column 'note'"):
        session.sql("alter table e change note remark string")


def test_a_rename_mends_a_misspelt_key_of_json(session, tmp_path):
    (tmp_path / "e").mkdir()
    (tmp_path / "e/a.json").write_text('{"id": 1, "name": "Ann"}\n')
    session.sql(f"""
        create external table e (id int, nmae int) stored as jsonfile location '{tmp_path}/e';
        alter table e change nmae name string""")
    assert select(session, "select * from e") == [(1, "Ann")]


def test_the_columns_of_a_regular_expression_can_be_renamed(session, tmp_path):
    (tmp_path / "a.log").write_text("1 x\n")
    session.sql(f"""
        create table t (a int, b string) row format serde 'org.apache.hadoop.hive.serde2.RegexSerDe'
        with serdeproperties ('input.regex'='(.) (.)');
        load data local inpath '{tmp_path}/a.log' into table t;
        alter table t change a c int""")
    assert select(session, "select c, b from t") == [(1, "x")]


@pytest.mark.parametrize("format", ["textfile", "sequencefile", "jsonfile", "orc", "parquet"])
def test_a_struct_gains_a_field(session, format):
    session.sql(f"""
        create table t (a array<struct<x:int>>) partitioned by (p int) stored as {format};
        insert into t select array(named_struct('x', 1)), 1;
        alter table t change a a array<struct<x:int, y:string>>;
        insert into t select array(named_struct('x', 2, 'y', 'new')), 1""")
    assert select(session, "select a[0].x, a[0].y from t") == [(1, None), (2, "new")]


@pytest.mark.parametrize("format", ["textfile", "sequencefile", "avro", "arrow", "orc", "parquet"])
def test_a_renamed_field_keeps_its_values(session, format):
    session.sql(f"""
        create table t (a struct<x:int, y:int>) stored as {format};
        insert into t select named_struct('x', 1, 'y', 2);
        alter table t change a a struct<x:int, z:int>""")
    assert select(session, "select a.x, a.z from t") == [(1, 2)]


@pytest.mark.parametrize(
    ("kind", "statement", "left"),
    [
        ("string", "alter table t drop partition (run=20240101120000001)", [0, 2]),
        ("string", "alter table t drop partition (run<=20240101120000000)", [1, 2]),
        ("string", "truncate table t partition (run=20240101120000001)", [0, 2]),
        ("bigint", "alter table t drop partition (run='20240101120000001')", [0, 2]),
    ],
)
def test_a_long_number_names_one_partition(session, kind, statement, left):
    rows = ", ".join(f"({n}, 2024010112000000{n})" for n in range(3))
    session.sql(f"create table t (n int) partitioned by (run {kind}); insert into t values {rows}")
    session.sql(statement)
    assert first(session, "select n from t") == left


def test_a_number_does_not_drop_several_spellings(session):
    session.sql("""
        create table t (n int) partitioned by (version string);
        insert into t values (1, '1.1'), (2, '1.10'), (3, '02'), (4, 'new')""")
    with pytest.raises(QueryError, match=r"may be '1\.1' or '1\.10'; put the value in quotes"):
        session.sql("alter table t drop partition (version=1.10)")
    session.sql("alter table t drop partition (version=02), partition (version='1.10')")
    assert first(session, "select n from t") == [1, 4]


@pytest.mark.parametrize(
    "statement",
    [
        "insert overwrite table t partition (day=${day}) values (2)",
        "alter table t add partition (day=2024/03/01)",
        "alter table t drop partition (day<=${day})",
        "truncate table t partition (day=2024-04)",
    ],
)
def test_a_date_without_quotes_names_no_partition(session, statement):
    session.sql("""
        set hivevar:day=2024-03-01;
        create table t (n int) partitioned by (day string);
        insert into t partition (day=2024 - 4) values (1)""")
    with pytest.raises(QueryError, match="put a date in quotes"):
        session.sql(statement)
    assert select(session, "select * from t") == [(1, "2020")]


@pytest.mark.parametrize("malformed", ["error", "null"])
def test_csv_is_rewritten_for_a_new_column_however_it_is_read(session, malformed):
    session.sql(f"""
        create table t (a int) {_OPEN_CSV};
        insert into t values (1);
        set colstore.text.malformed={malformed};
        alter table t add columns (b int, c string);
        set colstore.text.malformed=error""")
    assert select(session, "select * from t") == [(1, None, "")]


def test_a_new_column_leaves_csv_with_no_header_readable(session, tmp_path):
    serde = "row format serde 'org.apache.hadoop.hive.serde2.OpenCSVSerde'"
    session.sql(f"""
        create table t (a int, b string) {serde};
        create external table e (a int, b string) {serde} location '{tmp_path}/e';
        from (select 1, 'x') one insert into t select * insert into e select *;
        alter table t add columns (c int)""")
    with pytest.raises(QueryError, match=r"nothing was changed.*2 fields, not 3"):
        session.sql("alter table e add columns (c int)")
    session.sql("""
        alter table e set tblproperties ('colstore.text.malformed'='null');
        alter table e add columns (c int)""")
    assert select(session, "select * from t") == [(1, "x", None)]
    assert select(session, "select * from e") == [(1, "x", None)]


def test_a_new_column_must_fit_what_old_files_hold_under_its_name(session, logs):
    session.sql("alter table e replace columns (id bigint)")
    with pytest.raises(QueryError, match=r"nothing was changed.*'name'"):
        session.sql("alter table e add columns (name int)")
    assert select(session, "select * from e") == [(10, 1), (20, 2)]


def test_a_renamed_partitions_folder_is_not_added_again(session, logs):
    session.sql("alter table e partition (day=1) rename to partition (day=3)")
    with pytest.raises(QueryError, match="the folder day=1 holds the partition day=3"):
        session.sql("alter table e add if not exists partition (day=1)")
    session.sql("""
        alter table e add partition (day=1) location 'again';
        insert overwrite table e partition (day=1) values (11, 'y')""")
    assert select(session, "select id, day from e") == [(10, 3), (11, 1), (20, 2)]


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("jsonfile", '{"a":1,"b":2}\n{"a":3,"b":4,"note":"kept"}\n'),
        ("csv", "a,b,note\n1,2,\n3,4,kept\n"),
    ],
)
def test_a_rewrite_loses_no_undeclared_key_of_loaded_text(session, tmp_path, format, text):
    (tmp_path / "raw").write_text(text)
    session.sql(f"""
        create table t (a int, b int) partitioned by (p int) stored as {format};
        load data inpath '{tmp_path}/raw' into table t partition (p=1)""")
    with pytest.raises(QueryError, match="lacks its column 'note', which would be lost"):
        session.sql("alter table t change a c int")
    session.sql("alter table t add columns (note string); alter table t change a c int")
    assert select(session, "select c, note from t") == [(1, None), (3, "kept")]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("map<string,%s>", '{"j":null,"k":%s}'),
        ("array<map<string,array<%s>>>", '[{"k":[%s]}]'),
        ("map<string,map<string,%s>>", '{"j":{"k":%s}}'),
    ],
)
def test_a_rewrite_loses_no_undeclared_key_in_a_map(session, tmp_path, kind, value):
    (tmp_path / "raw").write_text('{"a":1,"m":' + value % '{"x":1,"lost":2}' + "}\n")
    session.sql(f"""
        create table t (a int, m {kind % "struct<x:int>"}) stored as json;
        load data inpath '{tmp_path}/raw' into table t""")
    with pytest.raises(QueryError, match=r"lacks its column 'm.*k\.lost', which would be lost"):
        session.sql("alter table t change a c int")
    session.sql(f"""
        alter table t change m m {kind % "struct<x:int,lost:int>"};
        alter table t change a c int""")
    assert "'lost': 2" in repr(session.sql("select m from t where c = 1").to_table().to_pylist())


def test_a_rewrite_loses_no_key_of_an_object_that_has_very_many(session, tmp_path):
    keys = ",".join(f'"k{n}":{n}' for n in range(1100))
    (tmp_path / "raw").write_text('{"a":1,"m":{' + keys + "}}\n")
    session.sql(f"""
        create table t (a int, m struct<k0:int>) stored as json;
        load data inpath '{tmp_path}/raw' into table t""")
    with pytest.raises(QueryError, match=r"lacks its column 'm\.\*', which would be lost"):
        session.sql("alter table t change a c int")


def test_a_struct_of_nulls_does_not_stop_a_rewrite(session):
    session.sql("""
        create table t (a int, m struct<k:int>) stored as json;
        insert into t select 1, named_struct('k', cast(null as int));
        alter table t change a c int""")
    assert select(session, "select c, m from t") == [(1, {"k": None})]


def test_a_rewrite_loses_no_malformed_value(session, warehouse, tmp_path):
    (tmp_path / "raw").write_text("1\nabc\n")
    session.sql(f"""
        set colstore.text.malformed=null;
        create table t (a int) partitioned by (p int);
        load data inpath '{tmp_path}/raw' into table t partition (p=1)""")
    before = contents(warehouse)
    with pytest.raises(QueryError, match=r"would lose malformed values \(1\)"):
        session.sql("alter table t change a a string")
    assert contents(warehouse) == before
    session.sql("insert overwrite table t select * from t; alter table t change a a string")
    assert first(session, "select a from t") == ["1", None]


@pytest.mark.parametrize(("keys", "values"), [("q int, p int", "2, 1"), ("p int", "1")])
def test_a_write_needs_the_partition_columns_that_the_folders_have(session, tmp_path, keys, values):
    put(tmp_path / "e/p=1/q=2/a.parquet", id=[1])
    session.sql(f"""
        create external table e (id bigint) partitioned by ({keys})
        stored as parquet location '{tmp_path}/e'""")
    with pytest.raises(QueryError, match="its folders are partitioned by p, q"):
        session.sql(f"insert overwrite table e values (9, {values})")
    assert first(session, "select id from e") == [1]


def test_an_added_partition_is_spelled_as_the_others_are(session, tmp_path):
    put(tmp_path / "e/Day=1/a.parquet", id=[1])
    session.sql(f"""
        create external table e (id bigint) partitioned by (day int)
        stored as parquet location '{tmp_path}/e';
        alter table e add partition (day=2);
        insert into e values (2, 2)""")
    assert first(session, "show partitions e") == ["Day=1", "Day=2"]


_OPEN_CSV = "row format serde 'org.apache.hadoop.hive.serde2.OpenCSVSerde'"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("(a int, b int) {}", "(b int, a int) {}"),
        ("(a int, b int) {}", "(a int, c int) {}"),
        ("(a int, b int) {} " + _OPEN_CSV, "(b int, a int) {} " + _OPEN_CSV),
        ("(a int, b int) {} row format delimited fields terminated by ','", "(a int, b int) {}"),
    ],
)
def test_rows_are_not_laid_out_by_an_earlier_declaration(session, tmp_path, before, after):
    keys = "partitioned by (p int)"
    session.sql(f"""
        create external table e {before.format(keys)} location '{tmp_path}/e';
        insert into e values (1, 2, 0);
        drop table e;
        create external table e {after.format(keys)} location '{tmp_path}/e'""")
    session.sql("insert overwrite table e values (3, 4, 0)")
    assert select(session, "select * from e") == [(3, 4, 0)]


def test_a_structs_fields_are_not_laid_out_by_an_earlier_declaration(session, tmp_path):
    session.sql(f"""
        create external table e (a array<struct<x:int, y:int>>) location '{tmp_path}/e';
        insert into e select array(named_struct('x', 1, 'y', 2));
        alter table e change a a array<struct<y:int, x:int>>""")
    session.sql("insert into e select array(named_struct('y', 3, 'x', 4))")
    assert select(session, "select a[0].y, a[0].x from e") == [(1, 2), (3, 4)]


def test_rows_are_not_laid_out_by_another_tables_definition(session, warehouse):
    session.sql(f"""
        create table t (a int, b int);
        create external table e (b int, a int) location '{warehouse}/t'""")
    with pytest.raises(QueryError, match="its folder was written with the columns"):
        session.sql("insert into e values (3, 4)")


@pytest.fixture
def dropped(session, warehouse, tmp_path):
    """A managed table that has dropped a partition with another tool's file in it."""
    session.sql("""
        create table t (id bigint) partitioned by (day int) stored as parquet;
        insert into t values (2, 2)""")
    put(warehouse / "t/day=01/theirs.parquet", id=[1])
    put(tmp_path / "new.parquet", id=[9])
    session.sql("alter table t drop partition (day=1)")


@pytest.mark.parametrize(
    "statement",
    [
        "insert into t partition (day=1) values (9)",
        "insert into t partition (day=1) select 9 where false",
        "insert into t values (8, 3), (9, 1)",
        "load data inpath '{}/new.parquet' into table t partition (day=1)",
    ],
)
def test_an_append_does_not_bring_back_dropped_rows(session, dropped, tmp_path, statement):
    before = contents(tmp_path)
    with pytest.raises(QueryError, match=r"day=01 was dropped.*INSERT OVERWRITE.*ADD PARTITION"):
        session.sql(statement.format(tmp_path))
    assert contents(tmp_path) == before
    assert first(session, "select id from t") == [2]


@pytest.mark.parametrize(
    ("statement", "ids"),
    [
        ("insert overwrite table t partition (day=1) values (9)", [2, 9]),
        ("insert overwrite table t values (9, 1)", [2, 9]),
        ("insert overwrite table t partition (day=1) select 9 where false", [2]),
        ("load data inpath '{}/new.parquet' overwrite into table t partition (day=1)", [2, 9]),
        ("alter table t add partition (day=1); insert into t values (9, 1)", [1, 2, 9]),
        ("insert into t values (9, 3)", [2, 9]),
    ],
)
def test_dropped_rows_are_replaced_or_added_on_request(session, dropped, tmp_path, statement, ids):
    session.sql(statement.format(tmp_path))
    assert first(session, "select id from t") == ids


def test_a_dropped_partition_with_no_rows_left_takes_an_append(session, dropped, warehouse):
    (warehouse / "t/day=01/theirs.parquet").rename(warehouse / "t/day=01/_kept")
    session.sql("insert into t values (9, 1)")
    assert first(session, "select id from t") == [2, 9]


def test_an_append_brings_back_an_external_tables_partition(session, dropped):
    session.sql("alter table t set tblproperties ('EXTERNAL'='TRUE'); insert into t values (9, 1)")
    assert first(session, "select id from t") == [1, 2, 9]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("(id bigint)", [(10,), (20,)]),
        ("(id bigint) partitioned by (p int)", [(10, 1), (20, 2)]),
        ("(id bigint) partitioned by (q int)", [(10, 3), (20, 4)]),
        ("(q int, id bigint)", [(3, 10), (4, 20)]),
    ],
)
def test_folders_add_no_column_to_a_declared_table(session, tmp_path, columns, expected):
    put(tmp_path / "e/p=1/q=3/r=x/a.parquet", id=[10])
    put(tmp_path / "e/p=2/q=4/r=y/a.parquet", id=[20])
    session.sql(f"create external table e {columns} stored as parquet location '{tmp_path}/e'")
    assert select(session, "select * from e") == expected
    assert select(session, "select * from e where id > 10") == expected[1:]
    assert first(session, "select count(*) from e") == [2]
    assert first(session, "select count(distinct input__file__name) from e") == [2]
    if "q int" in columns:
        assert first(session, "select id from e where q = 4") == [20]
    with pytest.raises(QueryError, match="unknown column 'r'"):
        session.sql("select r from e")


@pytest.mark.parametrize(
    "statement",
    [
        "alter table e exchange partition (day=2) with table s",
        "insert overwrite table e partition (day=2) select 1 where false",
    ],
)
def test_an_external_table_gains_an_empty_partition(session, tmp_path, statement):
    put(tmp_path / "e/Day=01/a.parquet", id=[1])
    session.sql(f"""
        create table s (id bigint) partitioned by (day int) stored as parquet;
        create external table e like s location '{tmp_path}/e';
        alter table s add partition (day=2); {statement};
        insert into e partition (day=1) select 1 where false""")
    assert first(session, "show partitions e") == ["Day=01", "Day=2"]
    assert first(session, "show partitions s") == ([] if "exchange" in statement else ["day=2"])
    assert select(session, "select * from e") == [(1, 1)]


def test_an_undeclared_table_gains_an_exchanged_empty_partition(session, warehouse):
    cs.write_table({"id": [1], "day": [1]}, warehouse / "t", format="orc", partition_by=["day"])
    session.sql("""
        create table s like t; alter table s add partition (day=2);
        alter table t exchange partition (day=2) with table s""")
    assert first(session, "show partitions t") == ["day=1", "day=2"]


@pytest.mark.parametrize("is_located", [False, True])
def test_deeper_folders_that_are_empty_or_a_location_stop_no_write(session, tmp_path, is_located):
    (tmp_path / "e/p=1/v=2").mkdir(parents=True)
    session.sql(f"""
        create external table e (id bigint) partitioned by (p int)
        stored as parquet location '{tmp_path}/e'""")
    if is_located:
        put(tmp_path / "e/p=1/v=2/a.parquet", id=[1])
        session.sql("alter table e add partition (p=1) location 'p=1/v=2'")
    session.sql("insert into e values (5, 2)")
    assert select(session, "select * from e") == [(1, 1)] * is_located + [(5, 2)]


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (r"'field.delim'='\001', 'serialization.null.format'='\\N'", "'owner'='me'"),
        ("'serialization.format'='1', 'skip.header.line.count'='0'", "'owner'='me'"),
        ("'field.delim'=',', 'serialization.format'=','", "'field.delim'=','"),
    ],
)
def test_two_tables_that_spell_text_alike_share_a_folder(session, warehouse, theirs, ours):
    session.sql(f"""
        create table t (a int, b string) tblproperties ({theirs}); insert into t values (1, 'x');
        create external table e (a int, b string) location '{warehouse}/t' tblproperties ({ours});
        insert into e values (2, null)""")
    for name in "te":
        assert select(session, f"select * from {name}") == [(1, "x"), (2, None)]


@pytest.mark.parametrize(
    ("test", "gone"),
    [
        ("p=7", []),
        ("p=7.00000000001", [2]),
        ("p=123456789012345678901234567890", [1]),
        ("p>7", [1, 2, 5]),
        ("p=10", []),
        ("p=-3", [6]),
        ("p=999+1", [5]),
    ],
)
def test_a_number_is_compared_with_every_digit_of_a_partition(session, test, gone):
    session.sql(f"""
        create table t (a int) partitioned by (p string);
        insert into t values (1, '123456789012345678901234567890'), (2, '7.00000000001'),
            (3, '1_0'), (4, 'nan'), (5, '1e3'), (6, '-3'), (7, null);
        alter table t drop if exists partition ({test})""")
    assert first(session, "select a from t") == [a for a in range(1, 8) if a not in gone]


@pytest.mark.parametrize(
    ("format", "text"), [("textfile", "5\n"), ("csv", "a\n5\n"), ("json", '{"a":5}\n')]
)
def test_text_is_not_appended_with_a_column_that_folders_give(session, tmp_path, format, text):
    (tmp_path / "e/p=1").mkdir(parents=True)
    (tmp_path / "e/p=1/000000_0").write_text(text)
    session.sql(
        f"create external table e (a int, p int) stored as {format} location '{tmp_path}/e'"
    )
    with pytest.raises(QueryError, match="folders give the column 'p'"):
        session.sql("insert into e values (8, 9)")
    assert select(session, "select * from e") == [(5, 1)]
    session.sql("insert overwrite table e select * from e; insert into e values (8, 9)")
    assert select(session, "select * from e") == [(5, 1), (8, 9)]


@pytest.mark.parametrize("columns", ["id bigint", "id bigint, day int"])
def test_no_file_is_added_beside_partition_folders(session, logs, columns):
    before = contents(logs)
    session.sql(f"create external table flat ({columns}) stored as parquet location '{logs}'")
    with pytest.raises(QueryError, match=r"partitioned by day.*PARTITIONED BY"):
        session.sql("insert into flat select * from flat")
    assert contents(logs) == before
    assert first(session, "select id from e") == [10, 20]

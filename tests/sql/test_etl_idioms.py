"""What ETL scripts often say gives Hive's rows, or is refused."""

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs


@pytest.fixture
def session(tmp_path):
    with cs.connect(tmp_path / "warehouse") as session:
        yield session


def rows(session, text):
    return session.sql(text).to_table().to_pylist()


def test_msck_does_not_count_a_renamed_partition_twice(session, tmp_path):
    for day in 1, 2:
        (tmp_path / f"t/d={day}").mkdir(parents=True)
        pq.write_table(pa.table({"a": [day]}), tmp_path / f"t/d={day}/x.parquet")
    session.sql(f"""
        CREATE EXTERNAL TABLE t (a bigint) PARTITIONED BY (d int)
          STORED AS PARQUET LOCATION '{tmp_path}/t';
        ALTER TABLE t DROP PARTITION (d=1);
        ALTER TABLE t PARTITION (d=2) RENAME TO PARTITION (d=5);
        MSCK REPAIR TABLE t
    """)
    assert rows(session, "SELECT * FROM t ORDER BY a") == [{"a": 1, "d": 1}, {"a": 2, "d": 5}]


@pytest.mark.parametrize(
    "pair", ["'mapping.ts'='timestamp'", "'dots.in.keys'='true'", "'case.insensitive'='FALSE'"]
)
def test_json_properties_that_choose_keys_are_refused(session, pair):
    create = "CREATE TABLE t (ts string) ROW FORMAT SERDE 'org.openx.data.jsonserde.JsonSerDe'"
    with pytest.raises(cs.QueryError, match="cannot be ignored"):
        session.sql(f"{create} WITH SERDEPROPERTIES ({pair})")
    with pytest.raises(cs.QueryError, match="cannot be ignored"):
        session.sql(f"{create}; ALTER TABLE t SET SERDEPROPERTIES ({pair})")


def test_a_regular_expression_selects_columns(session):
    session.register("t", pa.table({"id": [1, 1], "At": [1, 2], "rn2": [7, 8]}))
    latest = """
        FROM (SELECT *, row_number() OVER (PARTITION BY id ORDER BY `at` DESC) rn FROM t) n
        WHERE rn = 1
    """
    with pytest.raises(cs.QueryError, match="unknown column"):
        session.sql(f"SELECT `(rn)?+.+` {latest}")
    session.sql("SET hive.support.quoted.identifiers=None")
    assert rows(session, f"SELECT `(rn)?+.+` {latest}") == [{"id": 1, "At": 2, "rn2": 8}]
    assert rows(session, f"SELECT n.`a.*`, `id` {latest}") == [{"At": 2, "id": 1}]
    with pytest.raises(cs.QueryError, match="unknown column"):
        session.sql(f"SELECT `z.*` {latest}")
    with pytest.raises(cs.QueryError, match="no regular expression"):
        session.sql(f"SELECT `(rn` {latest}")


@pytest.fixture
def days(session, tmp_path):
    """An external table with a row in each of two partitions."""
    for day in 1, 2:
        (tmp_path / f"t/dt=2024-03-0{day}").mkdir(parents=True)
        (tmp_path / f"t/dt=2024-03-0{day}/000000_0").write_text(f"{day}\n")
    session.sql(
        f"CREATE EXTERNAL TABLE t (a int) PARTITIONED BY (dt string) LOCATION '{tmp_path}/t'"
    )
    return lambda: sorted((row["a"], row["dt"]) for row in rows(session, "SELECT * FROM t"))


@pytest.mark.parametrize(
    "write",
    [
        "INSERT OVERWRITE TABLE t PARTITION (dt='2024-03-02') VALUES (9)",
        "INSERT OVERWRITE TABLE t PARTITION (dt='2024-03-02') SELECT a FROM t WHERE false",
        "INSERT INTO t PARTITION (dt) VALUES (9, '2024-03-02')",
        "LOAD DATA LOCAL INPATH '{}/t/dt=2024-03-01' OVERWRITE INTO TABLE t "
        "PARTITION (dt='2024-03-02')",
    ],
)
def test_a_renamed_partition_survives_a_write_to_its_old_name(session, days, tmp_path, write):
    session.sql("ALTER TABLE t PARTITION (dt='2024-03-02') RENAME TO PARTITION (dt='backup')")
    with pytest.raises(cs.QueryError, match="holds the partition dt=backup"):
        session.sql(write.format(tmp_path))
    assert days() == [(1, "2024-03-01"), (2, "backup")]


def test_a_respelled_partition_is_read_once(session, days):
    session.sql("""
        ALTER TABLE t ADD PARTITION (dt='20240301') LOCATION 'dt=2024-03-01';
        ALTER TABLE t ADD PARTITION (dt='latest') LOCATION 'dt=2024-03-02';
        MSCK REPAIR TABLE t
    """)
    assert days() == [(1, "20240301"), (2, "2024-03-02"), (2, "latest")]


@pytest.mark.parametrize(
    "rest",
    [
        "TBLPROPERTIES ('separatorChar'=';')",
        "; ALTER TABLE t SET SERDEPROPERTIES ('separatorChar'=';')",
    ],
)
def test_a_serde_takes_its_properties_wherever_they_are_set(session, tmp_path, rest):
    (tmp_path / "t").mkdir()
    session.sql(f"""
        CREATE EXTERNAL TABLE t (a string, b string)
        ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde' LOCATION '{tmp_path}/t' {rest}
    """)
    (tmp_path / "t/a.csv").write_text("1,5;x\n")
    assert rows(session, "SELECT * FROM t") == [{"a": "1,5", "b": "x"}]


def test_json_has_no_header_to_skip(session):
    with pytest.raises(cs.QueryError, match="not supported for JSON"):
        session.sql(
            "CREATE TABLE t (a int) STORED AS JSONFILE TBLPROPERTIES ('skip.header.line.count'='1')"
        )


def test_lists_of_values_compare_as_structs(session):
    session.register("t", pa.table({"k": ["a", "a", "b"], "at": [1, 2, None], "v": [7, 8, 9]}))
    latest = "(SELECT k, max(at) at FROM t GROUP BY k) m"
    joined = f"SELECT v FROM t JOIN {latest} ON (t.k, t.at) = (m.k, m.at) ORDER BY v"
    assert rows(session, joined) == [{"v": 8}, {"v": 9}]
    assert rows(session, "SELECT v FROM t WHERE (k, at) <> ('a', 1)") == [{"v": 8}, {"v": 9}]
    with pytest.raises(cs.QueryError, match="cannot compare 2 values with 3"):
        session.sql("SELECT (1, 2) = (1, 2, 3)")


@pytest.mark.parametrize(
    ("text", "advice"), [("source a.hql", "sql -i"), ("!ls /", "in the shell")]
)
def test_the_hive_shells_commands_are_refused_by_name(session, text, advice):
    with pytest.raises(cs.QueryError, match=advice):
        session.sql(text)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("SELECT m(1, 2)", "takes 1 arguments, not 2"),
        ("SELECT m(array(1))", "cannot convert"),
        ("CREATE VIEW v AS SELECT m(1)", "cannot call its macros"),
        ("CREATE TEMPORARY MACRO n(x int) y", "unknown column 'y'"),
        ("CREATE TEMPORARY MACRO n(x int) n(x)", "no function 'n'"),
        ("CREATE TEMPORARY MACRO n(x int) sum(x)", "not allowed in a macro"),
        ("CREATE TEMPORARY MACRO n(x int, X int) x", "two parameters"),
        ("CREATE TEMPORARY MACRO sum(x int) x", "cannot replace"),
        ("DROP TEMPORARY MACRO M; SELECT m(1)", "no function 'm'"),
        ("CREATE TEMPORARY MACRO m(x int) m(x) + m(x);" * 20, "operations in a macro"),
    ],
)
def test_misused_macros_are_refused(session, text, problem):
    session.sql("CREATE TEMPORARY MACRO m(x int) x + 1")
    with pytest.raises(cs.ColstoreError, match=problem):
        session.sql(text)


def test_a_macro_has_its_callers_clock(session):
    session.sql("CREATE TEMPORARY MACRO now() current_timestamp; SET hive.local.time.zone=GMT+8")
    assert rows(session, "SELECT now() = current_timestamp AS same") == [{"same": True}]


def test_file_names_of_many_small_files(session, tmp_path):
    (tmp_path / "t").mkdir()
    for n in range(40):
        pq.write_table(pa.table({"n": [n, n]}), tmp_path / f"t/{n}.parquet")
    session.register("t", tmp_path / "t")
    named = [{"n": n, "f": f"file:{tmp_path}/t/{n}.parquet"} for n in range(40)]
    select = "SELECT DISTINCT n, input__file__name f FROM t"
    assert rows(session, f"{select} ORDER BY n") == named
    assert rows(session, f"{select} WHERE n % 2 = 1 ORDER BY n") == named[1::2]
    assert rows(session, f"{select} WHERE input__file__name = '{named[7]['f']}'") == named[7:8]
    aliased = f"SELECT * FROM t x(m) WHERE input__file__name = '{named[7]['f']}'"
    assert rows(session, aliased) == [{"m": 7}, {"m": 7}]
    session.sql("CREATE TABLE kept AS SELECT INPUT__FILE__NAME FROM t WHERE n = 3 LIMIT 1")
    stored = rows(session, "SELECT * FROM kept WHERE input__file__name IS NOT NULL")
    assert stored == [{"INPUT__FILE__NAME": named[3]["f"]}]


@pytest.mark.parametrize(
    "storage",
    [
        "STORED AS PARQUET",
        "ROW FORMAT DELIMITED FIELDS TERMINATED BY ','",
        "CLUSTERED BY (a) INTO 2 BUCKETS",
        "STORED AS CSV",
        "STORED AS SEQUENCEFILE",
    ],
)
def test_exchanged_rows_are_in_one_table(session, storage):
    session.sql(f"""
        CREATE TABLE t (a int, b string) PARTITIONED BY (d date) {storage}; CREATE TABLE s LIKE t;
        INSERT INTO s VALUES (1, 'x', '2024-03-01'), (2, 'y', '2024-03-01');
        ALTER TABLE t EXCHANGE PARTITION (d='2024-03-01') WITH TABLE s
    """)
    moved = [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]
    assert rows(session, "SELECT a, b FROM t WHERE d = '2024-03-01' ORDER BY a") == moved
    assert rows(session, "SELECT * FROM s") == rows(session, "SHOW PARTITIONS s") == []


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ("t EXCHANGE PARTITION (d=1) WITH TABLE s", {"name": "t", "d": 1}),
        ("s PARTITION (d=1) RENAME TO PARTITION (d=2)", {"name": "s", "d": 2}),
    ],
)
def test_a_partition_moves_with_its_subfolders(tmp_path, change, found):
    with cs.connect(tmp_path) as session:
        session.sql("""
            CREATE TABLE t (a bigint) PARTITIONED BY (d int) STORED AS PARQUET;
            CREATE TABLE s LIKE t; INSERT INTO s VALUES (1, 1)
        """)
        (tmp_path / "s/d=1/late").mkdir()
        pq.write_table(pa.table({"a": [2]}), tmp_path / "s/d=1/late/0.parquet")
        session.sql(f"ALTER TABLE {change}")
        both = "SELECT 't' name, * FROM t UNION ALL SELECT 's' name, * FROM s ORDER BY a"
        assert rows(session, both) == [{"a": 1, **found}, {"a": 2, **found}]


@pytest.mark.parametrize(
    ("setup", "problem"),
    [
        ("INSERT INTO t VALUES (9, 1, 2)", "d=1/h=2 already exists"),
        ("ALTER TABLE t ADD COLUMNS (b int)", "same columns"),
        ("ALTER TABLE t SET SERDEPROPERTIES ('field.delim'=',')", "same columns"),
        ("ALTER TABLE s SET TBLPROPERTIES ('EXTERNAL'='TRUE')", "external table"),
    ],
)
def test_a_refused_exchange_moves_nothing(session, setup, problem):
    session.sql(f"""
        CREATE TABLE t (a int) PARTITIONED BY (d int, h int); CREATE TABLE s LIKE t;
        INSERT INTO s VALUES (1, 1, 1), (2, 1, 2); {setup}
    """)
    with pytest.raises(cs.QueryError, match=problem):
        session.sql("ALTER TABLE t EXCHANGE PARTITION (d=1) WITH TABLE s")
    assert rows(session, "SELECT a FROM s ORDER BY a") == [{"a": 1}, {"a": 2}]
    assert rows(session, "SELECT a FROM t WHERE a < 9") == []


def test_a_database_keeps_its_location_and_other_properties(session, tmp_path):
    session.sql(f"""
        CREATE DATABASE d COMMENT 'kept' LOCATION '{tmp_path}/d'; CREATE TABLE d.t AS SELECT 1 a;
        ALTER DATABASE d SET DBPROPERTIES ('owner'='bi')
    """)
    assert rows(session, "SELECT * FROM d.t") == [{"a": 1}]
    described = str(rows(session, "DESCRIBE DATABASE d"))
    assert "kept" in described
    assert "'bi'" in described


def test_json_functions_take_a_variant(session, tmp_path):
    values = """('{"a": {"b": [1, "x"]}, "c": "y"}'), (NULL)"""
    query = f"SELECT j::JSON::VARIANT v FROM (VALUES {values}) t(j)"
    duckdb.sql(f"COPY ({query}) TO '{tmp_path}/v.parquet'")
    session.register("t", tmp_path / "v.parquet")
    select = (
        "SELECT get_json_object(v, '$.a.b[1]') b, c FROM t LATERAL VIEW json_tuple(v, 'c') j AS c"
    )
    assert rows(session, select) == [{"b": "x", "c": "y"}, {"b": None, "c": None}]

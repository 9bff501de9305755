import gc
import tempfile

import fsspec
import pyarrow as pa
import pytest
from pyarrow import orc, parquet

from colstore.errors import ColstoreError, QueryError
from colstore.formats import batching
from colstore.sql.session import connect
from tests.sql.harness import rows_of


def rows(session, query):
    return sorted(rows_of(session.sql(query).to_table()))


def test_tables_outlast_their_session(session, warehouse):
    session.sql("create table Sales (n int comment 'units') partitioned by (y int) stored as orc")
    session.sql("insert into SALES partition (y=2024) values (1)")
    later = connect(warehouse)
    assert rows(later, "show tables") == [("sales",)]
    assert rows(later, "describe sales") == [("n", "int", "units"), ("y", "int", "")]
    assert ("# Format", "orc", "") in rows(later, "describe formatted sales")
    assert "PARTITIONED BY (`y` int)" in later.sql("show create table sales").text
    assert orc.read_table(next(warehouse.glob("sales/y=2024/part-*"))).to_pydict() == {"n": [1]}
    later.sql("drop table sales; drop table if exists sales")
    assert list(warehouse.iterdir()) == []


def test_show_tables_takes_hives_patterns(session):
    session.sql("create table ab (n int); create table ac like ab; create table b like ab")
    assert rows(session, "show tables like 'a*c|B'") == [("ac",), ("b",)]


def test_a_name_is_taken_once(session):
    session.sql("create table t as select 1 as n; create table if not exists t as select 2 as n")
    session.sql("create table if not exists t (other string)")
    for statement in ("create table T (n int)", "create table t as select 3 as n"):
        with pytest.raises(QueryError, match="already exists"):
            session.sql(statement)
    assert rows(session, "select n from t") == [(1,)]


def test_a_failed_create_leaves_no_table(session):
    with pytest.raises(QueryError):
        session.sql("create table t as select (select 1 union all select 2) as n")
    assert rows(session, "show tables") == []


@pytest.mark.parametrize("name", ["..", ".", "../outside", "a/b", "/tmp", "_hidden", "a\0"])
@pytest.mark.parametrize(
    "statement",
    ["create table {} (n int)", "drop table {}", "select * from {}", "insert into {} select 1"],
)
def test_a_name_cannot_leave_the_warehouse(session, tmp_path, name, statement):
    connect(tmp_path).sql("create table outside (n int)")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(QueryError):
        session.sql(statement.format(f"`{name}`"))
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    "create",
    [
        "create external table t (n int) location '{place}'",
        "create table t (n int) location '{place}'",
        "create table t location '{place}' as select 0 as n",
        "create external table t (n int)",
        "create external table t as select 0 as n",
        "create table t (n int) tblproperties ('EXTERNAL'='TRUE')",
        "create external table t (n int) location '{warehouse}/t'",
    ],
)
def test_drop_leaves_an_external_tables_files(session, warehouse, tmp_path, create):
    session.sql(create.format(place=tmp_path / "place", warehouse=warehouse))
    session.sql("insert overwrite table t values (7)")
    assert rows(session, "select * from t") == [(7,)]
    session.sql("drop table t")
    assert rows(session, "show tables") == []
    assert [path.read_text() for path in tmp_path.rglob("part-*")] == ["7\n"]


def test_files_that_drop_left_go_only_to_another_external_table(session):
    session.sql("create external table t (n int); insert into t values (7); drop table t")
    with pytest.raises(QueryError, match="CREATE EXTERNAL TABLE"):
        session.sql("create table t (n int)")
    assert rows(session, "create external table t (n int); select * from t") == [(7,)]


def test_drop_spares_files_that_an_external_table_shares(session, warehouse):
    session.sql(
        f"create table m as select 1 n; create external table e (n int) location '{warehouse}/m'"
    )
    with pytest.raises(QueryError, match="external table 'e'"):
        session.sql("drop table m")
    session.sql("drop table e; drop table m")
    assert list(warehouse.iterdir()) == []


def test_a_folder_from_elsewhere_is_a_table_that_drop_will_not_delete(session, warehouse):
    (warehouse / "Found/y=1").mkdir(parents=True)
    parquet.write_table(pa.table({"n": [1]}), warehouse / "Found/y=1/part.parquet")
    session.sql("insert into found partition (y=2) values (5)")
    assert rows(session, "select * from found") == [(1, 1), (5, 2)]
    (warehouse / "notes").mkdir()
    (warehouse / "notes/keep.md").write_text("mine")
    with pytest.raises(QueryError, match="will not delete"):
        session.sql("drop table notes")


def test_a_temporary_warehouse_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with connect() as session:
        session.sql("create table t as select 1 as n")
        assert len(list(tmp_path.iterdir())) == 1
    connect().sql("create table t as select 1 as n")
    gc.collect()
    assert list(tmp_path.iterdir()) == []


def test_a_warehouse_may_be_a_uri_or_on_a_filesystem(tmp_path):
    memory = fsspec.filesystem("memory")
    for session in (connect(tmp_path.as_uri()), connect(f"/{tmp_path.name}", filesystem=memory)):
        session.sql("create table t (n int) stored as parquet; insert into t values (1), (2)")
        assert rows(session, "select sum(n) from t") == [(3,)]
        session.sql("drop table t")
        assert rows(session, "show tables") == []


def test_registered_data_is_read_only(session, tmp_path):
    table = pa.table({"n": [1, 2], "s": pa.array(["a", "b"]).dictionary_encode()})
    parquet.write_table(table, path := tmp_path / "t.parquet")
    for source in (path, [str(path)], table, table.to_pandas(), table.to_reader()):
        session.register("Data", source)
        assert rows(session, "select a.n from data a join data b on a.s = b.s") == [(1,), (2,)]
        with pytest.raises(ColstoreError, match="read-only"):
            session.sql("insert overwrite table data select * from data")
        session.sql("drop table data")
    assert parquet.read_table(path).num_rows == 2
    with pytest.raises(FileNotFoundError):
        session.register("missing", tmp_path / "missing.orc")


@pytest.mark.parametrize("indexed", [False, True])
def test_strings_that_outgrow_their_dictionary_within_a_row_group(
    session, tmp_path, monkeypatch, indexed
):
    monkeypatch.setattr(batching, "STREAMED_BATCH_BYTES", 400_000)
    texts = [f"kind {n % 10}" if n < 20_000 else f"{n:0100}" for n in range(40_000)]
    table, path = pa.table({"k": range(40_000), "s": texts}), tmp_path / "t.parquet"
    parquet.write_table(table, path, write_page_index=indexed, max_rows_per_page=1000)
    session.register("t", path)
    assert rows(session, "select s from t where k in (5, 39999)") == [(texts[-1],), (texts[5],)]
    assert rows(session, "select count(distinct s) from t where k % 2 = 0") == [(10_005,)]

"""A warehouse on the tests' own S3 server."""

import pytest

import colstore as cs
from colstore.io import locate
from colstore.sql import warehouse
from tests.io.test_stores import bucket, s3  # noqa: F401
from tests.sql.harness import rows_of

pytestmark = pytest.mark.slow


@pytest.fixture
def uri(s3, bucket):  # noqa: F811
    return lambda path: s3.uri(f"{bucket}/{path}")


def test_a_warehouse_lends_its_keys_to_paths_in_its_bucket(uri, bucket):  # noqa: F811
    session = cs.connect(uri("warehouse"))
    session.sql(f"""
        create table t (n int) partitioned by (p int) stored as orc;
        insert into t values (1, 1), (2, 2);
        create external table e (n int) location 's3://{bucket}/elsewhere';
        insert overwrite table e select n from t where p = 2;
        drop table t""")
    later = cs.connect(uri("warehouse"))
    assert rows_of(later.sql("show tables").to_table()) == [("e",)]
    assert rows_of(later.sql("select * from e").to_table()) == [(2,)]


def test_databases_and_renames_on_a_store(uri):
    cs.connect(uri("renames")).sql("""
        create database d; use d;
        create table t (n int) partitioned by (p int) stored as orc;
        insert into t values (1, 1), (2, 2), (3, 3);
        alter table t drop partition (p=1);
        alter table t partition (p=2) rename to partition (p=5);
        alter table t rename to u;
        create view v as select * from u""")
    later = cs.connect(uri("renames"))
    assert rows_of(later.sql("select * from d.v order by n").to_table()) == [(2, 5), (3, 3)]
    assert rows_of(later.sql("show partitions d.u").to_table()) == [("p=3",), ("p=5",)]
    assert rows_of(later.sql("show tables in d").to_table()) == [("u",), ("v",)]
    later.sql("drop database d cascade")
    assert rows_of(later.sql("show databases").to_table()) == [("default",)]


def test_a_partition_below_an_external_table_shares_its_store(uri, tmp_path):
    session = cs.connect(tmp_path)
    session.sql(f"""
        create external table e (n int) partitioned by (p int) location '{uri("below")}';
        insert into e values (1, 1);
        alter table e partition (p=1) rename to partition (p=2)""")
    assert rows_of(session.sql("select * from e").to_table()) == [(1, 2)]


def test_a_locations_keys_stay_in_the_session(uri, tmp_path, monkeypatch):
    create = f"create external table if not exists e (n int) location '{uri('elsewhere')}'"
    cs.connect(tmp_path).sql(f"{create}; insert into e values (1)")
    stored = "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert "endpoint_override" in stored
    assert "dummy" not in stored
    opened = []
    monkeypatch.setattr(
        warehouse, "locate", lambda *given: opened.append(given[0]) or locate(*given)
    )
    assert rows_of(cs.connect(tmp_path).sql(f"{create}; select * from e").to_table()) == [(1,)]
    assert opened[-1] == uri("elsewhere")


def test_a_secret_is_never_shown(session, uri):
    create = f"create external table e (n int) location '{uri('elsewhere')}'"
    session.sql(create)
    statements = (
        "show create table e",
        "describe formatted e",
        "explain analyze insert into e select 1",
    )
    shown = [str(session.sql(statement).to_table().to_pylist()) for statement in statements]
    for statement in (create, f"load data inpath '{uri('missing')}' into table e"):
        with pytest.raises((cs.QueryError, FileNotFoundError)) as caught:
            session.sql(statement)
        shown.append(str(caught.value))
    assert all("s3://" in text and "Secret" not in text for text in shown[:3])
    assert not any("dummy" in text for text in shown)

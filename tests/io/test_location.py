import posixpath

import pytest

import colstore as cs
from colstore.cli import prompt
from colstore.io import Location
from colstore.io.location import redact, redact_text, without_secrets

URIS = [
    ("s3://KEY:SECRET@b/t", "s3://b/t"),
    ("s3://KEY:SE/CR@ET@b/t?region=r&session_token=SECRET", "s3://b/t?region=r"),
    ("s3://b/t?secret_key=SECRET&endpoint_override=h:1", "s3://b/t?endpoint_override=h:1"),
    ("abfs://box@account/t?sv=1&sig=SECRET", "abfs://box@account/t"),
    ("hdfs://node:8020/t?user=ann", "hdfs://node:8020/t?user=ann"),
    ("hdfs://node:8020/mail=a@b", "hdfs://node:8020/mail=a@b"),
    ("/data/a:b@c?d=e", "/data/a:b@c?d=e"),
]


@pytest.mark.parametrize(("uri", "stored"), URIS)
def test_a_uri_loses_its_secrets_and_keeps_its_way(uri, stored):
    assert without_secrets(uri) == stored
    statement = f"LOAD DATA INPATH '{uri}' INTO t -- {uri}"
    assert len(redact_text(statement)) == len(statement)
    for shown in redact(uri), redact_text(statement):
        assert not any(part in shown for part in ("KEY", "CR", "ET"))


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE EXTERNAL TABLE t (a int) '{}'",
        'CREATE EXTERNAL TABLE t (a int) LOCATION "{}',
        "CREATE EXTERNAL TABLE t (a int) LOCATION {}",
        "LOAD DATA INPATH `{}` INTO TABLE t",
        "SELECT * FROM '{}'",
        "SELECT * FROM `{}`",
        "SET hive.exec.reducers.max={}",
    ],
)
def test_an_error_in_a_statement_shows_no_secret(statement):
    uri = "s3://KEYID:HUSH/x@b/t?endpoint_override=127.0.0.1:1&region=r&session_token=HUSH"
    with pytest.raises(cs.ColstoreError) as caught:
        cs.connect().sql(statement.format(uri))
    assert "hush" not in str(caught.value).lower()
    assert "keyid" not in str(caught.value).lower()


def test_the_prompts_history_keeps_no_secret(tmp_path, monkeypatch):
    readline = pytest.importorskip("readline")
    monkeypatch.setenv("COLSTORE_HISTORY", str(tmp_path / "history"))
    with prompt._history():
        readline.add_history("LOCATION 's3://a:b@bucket/t';")
    readline.clear_history()
    assert "s3://***@bucket/t" in (tmp_path / "history").read_text()


@pytest.mark.parametrize("path", ["", "/", "//", "a", "a/", "/a", "/a//b", "a/b/", "s3://b/k"])
def test_names_are_joined_and_split_as_posixpath_does(path):
    location = Location(path, path)
    assert (location.parent.path, location.name) == posixpath.split(path)
    for name in "", "x", "x/y", "/x":
        assert (location / name).path == posixpath.join(path, name)

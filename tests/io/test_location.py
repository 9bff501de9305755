import pytest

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

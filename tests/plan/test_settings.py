from pathlib import Path

import pytest

from colstore.codecs import Compression
from colstore.errors import QueryError
from colstore.plan.settings import Settings


def changed(**pairs):
    settings = Settings()
    for key, text in pairs.items():
        settings = settings.with_value(key.replace("_", "."), text)
    return settings


def test_a_misspelt_name_is_refused_with_the_nearest():
    with pytest.raises(QueryError, match=r"did you mean 'hive\.map\.aggr'"):
        changed(hive_map_agr="true")


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("hive.map.aggr", "yes"),
        ("hive.map.aggr", ""),
        ("hive.map.aggr.hash.min.reduction", "nan"),
        ("hive.map.aggr.hash.percentmemory", "50"),
        ("mapreduce.job.reduces", "-2"),
        ("colstore.memory.limit", "12"),
        ("mapreduce.map.output.compress.codec", "zippy"),
    ],
)
def test_a_bad_value_is_refused(key, text):
    with pytest.raises(QueryError, match=f"{key} cannot be"):
        Settings().with_value(key, text)


def test_sizes_and_older_names():
    assert changed(colstore_memory_limit="1.5GB").memory_limit == 3 << 29
    assert changed(hive_smalltable_filesize="7")["hive.mapjoin.smalltable.filesize"] == 7


def test_intermediate_rows_take_the_output_codec_unless_they_have_their_own():
    settings = changed(hive_exec_compress_intermediate="true")
    assert settings.intermediate_compression == Compression("zlib")
    assert settings.shuffle_compression is None
    settings = settings.with_value(
        "mapred.output.compression.codec", "org.apache.hadoop.io.compress.SnappyCodec"
    )
    assert settings.intermediate_compression == Compression("snappy")
    settings = settings.with_value("hive.intermediate.compression.codec", "zstd:3")
    assert settings.intermediate_compression == Compression("zstd", 3)


def test_intermediate_rows_take_the_output_type_unless_they_have_their_own():
    settings = changed(
        hive_exec_compress_intermediate="true", mapred_output_compression_type="NONE"
    )
    assert settings.intermediate_compression is None
    assert "compress.type is NONE" in settings.notice("hive.exec.compress.intermediate")
    settings = settings.with_value("hive.intermediate.compression.type", "BLOCK")
    assert (settings.intermediate_compression, settings.notices()) == (Compression("zlib"), [])


def test_a_setting_without_effect_says_so():
    settings = changed(hive_skewjoin_key="5", mapreduce_output_fileoutputformat_compress="true")
    assert len(settings.notices()) == 2
    (notice,) = settings.with_value("hive.optimize.skewjoin", "true").notices()
    assert "the switch is hive.exec.compress.output" in notice


def test_secrets_are_not_shown():
    settings = changed(hive_exec_scratchdir="s3://key:secret@bucket/tmp")
    assert settings.value("hive.exec.scratchdir") == "s3://bucket/tmp"
    assert "secret" not in repr(settings)


@pytest.mark.parametrize(
    "name",
    ["mapreduce.job.queuename", "hive.input.format", "mapred.min.split.size", "fs.defaultFS"],
)
def test_another_engines_setting_is_accepted_with_one_notice(name):
    (notice,) = Settings().with_value(name, "a").with_value(name, "b").notices()
    assert notice.startswith(f"{name} has no effect")


def test_a_setting_that_would_change_rows_is_not_ignored():
    with pytest.raises(QueryError, match="can only be"):
        Settings().with_value("parquet.column.index.access", "true")


def test_a_secret_is_not_shown():
    assert Settings().with_value("fs.s3a.secret.key", "hush").value("fs.s3a.secret.key") == "..."


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    assert [name for name in Settings.names() if f"`{name}`" not in manual] == []

"""Hive's SerDe and Hadoop's readers and writers, through Spark, against ours."""

import datetime
import itertools
import random
from decimal import Decimal

import pyarrow as pa
import pytest

from colstore.codecs import hadoop
from colstore.types.hive import parse_schema, quote_string
from colstore.types.timestamps import Timestamps
from tests.formats.text.support import ESCAPED, LENIENT, read, write
from tests.strategies import exact_values

KIND = "mapreduce.output.fileoutputformat.compress.type"
COLUMNS = (
    "b boolean, i tinyint, l bigint, f float, d double, m decimal(38,10), s string, x binary, "
    "day date, ts timestamp, a array<struct<p:int,q:string>>, kv map<string,array<double>>"
)
HADOOP_CODECS = ["zlib", "gzip", "bzip2", "snappy", "lz4"]
# Hadoop's own classes for these need native libraries, so aircompressor's stand in.
JAVA_CODECS = {
    "zstd": "io.airlift.compress.zstd.ZstdCodec",
    "lzo": "io.airlift.compress.lzo.LzoCodec",
}
CODECS = ["none", *HADOOP_CODECS, *JAVA_CODECS]
_numbers = itertools.count()


def sample(count, text="plain 数据 \\ text"):
    rng = random.Random(count)
    values = [
        (
            n % 2 == 0, n % 256 - 128, rng.getrandbits(64) - 2**63, n / 8,
            rng.random() * 10.0 ** rng.randint(-30, 30), Decimal(f"{rng.getrandbits(120)}e-10"),
            text * (n % 3), rng.randbytes(n % 7), datetime.date(1900 + n % 300, 2, 28),
            datetime.datetime(1950 + n % 100, 1, 2, 3, 4, 5, n * 10),
            [{"p": n, "q": text}, None, {"p": None, "q": ""}][: n % 4],
            [(text, [1.5, None]), ("none", None)][: n % 3],
        )
        for n in range(count)
    ]  # fmt: skip
    schema = parse_schema(COLUMNS)
    schema = schema.set(9, pa.field("ts", pa.timestamp("us")))
    return pa.Table.from_pylist(
        [dict(zip(schema.names, v, strict=True)) for v in values] + [{}], schema
    )


def comparable(table):
    """Spark keeps no order among a map's entries."""
    return [
        [v and sorted(v, key=repr) for v in values] if pa.types.is_map(column.type) else values
        for column in table.columns
        for values in [exact_values(column)]
    ]


@pytest.fixture
def hive_table(spark, tmp_path):
    settings = spark._jsc.hadoopConfiguration()
    settings.set("io.compression.codecs", ",".join(JAVA_CODECS.values()))
    names = []

    def create(columns, form, properties=None):
        names.append(f"text_{next(_numbers)}")
        pairs = {"serialization.format": "1", **(properties or {})}.items()
        serde = ", ".join(f"'{name}'={quote_string(value)}" for name, value in pairs)
        spark.sql(
            f"create external table {names[-1]} ({columns}) "
            "row format serde 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe' "
            f"with serdeproperties ({serde}) stored as {form} location '{tmp_path}'"
        )
        return names[-1]

    yield create
    settings.unset("io.compression.codecs")
    for name in names:
        spark.sql(f"drop table {name}")


@pytest.fixture(scope="module")
def large():
    """Several batches, so that files hold joined streams and many syncs."""
    table = sample(300)
    return pa.concat_tables([table] * 60), [values * 60 for values in comparable(table)]


@pytest.mark.parametrize("codec", CODECS)
def test_hive_reads_our_text(spark, hive_table, tmp_path, large, codec):
    (tmp_path / f"rows{hadoop.suffix_of(codec)}").write_bytes(write(large[0], codec=codec))
    (tmp_path / f"empty{hadoop.suffix_of(codec)}").write_bytes(write(large[0][:0], codec=codec))
    assert comparable(spark.table(hive_table(COLUMNS, "textfile")).toArrow()) == large[1]


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("kind", ["RECORD", "BLOCK"])
def test_hive_reads_our_sequence_files(spark, hive_table, tmp_path, monkeypatch, kind, codec):
    monkeypatch.setattr(hadoop, "_CLASSES", hadoop._CLASSES | JAVA_CODECS)
    table = sample(200 if kind == "RECORD" else 2000, "line\nend\r")
    properties = {KIND: kind, "io.seqfile.compress.blocksize": "300000"}
    (tmp_path / "rows").write_bytes(write(table, properties, codec=codec, form="sequencefile"))
    (tmp_path / "empty").write_bytes(write(table[:0], properties, codec=codec, form="sequencefile"))
    assert comparable(spark.table(hive_table(COLUMNS, "sequencefile")).toArrow()) == comparable(
        table
    )


@pytest.mark.parametrize("codec", ["none", "snappy"])
def test_hadoop_splits_our_sequence_files_at_their_syncs(spark, tmp_path, codec):
    table = pa.table({"id": range(60_000)})
    properties = {"io.seqfile.compress.blocksize": "20000"}
    (tmp_path / "rows").write_bytes(write(table, properties, codec=codec, form="sequencefile"))
    pairs = spark.sparkContext.sequenceFile(str(tmp_path / "rows"), minSplits=5)
    assert pairs.getNumPartitions() >= 3
    assert [int(value) for _, value in pairs.collect()] == list(range(60_000))


@pytest.mark.parametrize(
    "properties",
    [
        ESCAPED,
        ESCAPED | {"field.delim": ",", "mapkey.delim": ":", "serialization.null.format": "null"},
        {"escape.delim": "#", "serialization.escape.crlf": "true", "field.delim": "-2"},
    ],
)
@pytest.mark.parametrize("text", ["\x01\x02\x03\x04\x08,:#\\n\r\n", "\\N", "null"])
def test_hive_reads_our_escapes(spark, hive_table, tmp_path, properties, text):
    table = sample(12, text)
    (tmp_path / "rows").write_bytes(write(table, properties))
    found = spark.table(hive_table(COLUMNS, "textfile", properties)).toArrow()
    assert comparable(found) == comparable(table)


@pytest.mark.parametrize(
    ("depth", "name"), [(23, "extend.nesting.levels"), (30, "extend.additional.nesting.levels")]
)
def test_hive_has_the_same_deep_separators(spark, depth, name):
    kind, value = "array<int>", [1, 2]
    for _ in range(depth - 1):
        kind, value = f"array<{kind}>", [value, None]
    table = pa.table([[value]], parse_schema(f"c {kind}"))
    properties = {f"hive.serialization.{name}": "true"}
    java = spark._jvm.org.apache.hadoop
    settings = spark._jvm.java.util.Properties()
    for key, text in {"columns": "c", "columns.types": kind, **properties}.items():
        settings.put(key, text)
    serde = java.hive.serde2.lazy.LazySimpleSerDe()
    serde.initialize(java.conf.Configuration(), settings)
    line = java.io.Text()
    line.set(bytearray(write(table, properties)[:-1]))
    found = java.hive.serde2.SerDeUtils.getJSONString(
        serde.deserialize(line), serde.getObjectInspector()
    )
    assert found == '{"c":' + str(value).replace("None", "null").replace(" ", "") + "}"


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("kind", ["text", "RECORD", "BLOCK"])
def test_we_read_hives(spark, hive_table, tmp_path, kind, codec):
    table, form = sample(200), "textfile" if kind == "text" else "sequencefile"
    settings = {
        "hive.exec.compress.output": str(codec != "none"),
        "mapreduce.output.fileoutputformat.compress.codec": JAVA_CODECS.get(codec)
        or hadoop.class_of("zlib" if codec == "none" else codec),
        KIND: "BLOCK" if kind == "text" else kind,
    }
    for name, value in settings.items():
        spark.conf.set(name, value)
    try:
        spark.createDataFrame(table).coalesce(1).write.insertInto(hive_table(COLUMNS, form))
    finally:
        for name in settings:
            spark.conf.unset(name)
    (path,) = tmp_path.glob("part-*")
    if kind == "text":
        assert hadoop.codec_of_file(path.name) == codec
    else:
        assert (b"Codec" in path.read_bytes()[:150]) == (codec != "none")
    found = read(path.read_bytes(), table.schema, codec=codec, form=form)
    assert comparable(found) == comparable(table)


NUMBER = [*"0159-+.e E", "00", "127", "2147483648", "d", "NaN", "Infinity", "0x1p", "\\N"]
DAY = ["2020-02-03", "1999-2-30", "2021-12-1", "2020-13-01", "2020-1-032", "2020-02"]
CLOCK = [" 03:04:05", " 3:4:5", " 24:60:61", " 03:04", " 003:04:05", "T03:04:05", ""]
NESTED = ["\x02", "\x02", "\x03", "\x03", "\x04", "1", "01", "a", "\\N", "\\"]


@pytest.mark.parametrize(
    ("kind", "pieces", "properties"),
    [
        ("int", [NUMBER] * 3, {}),
        ("float", [NUMBER] * 3, {}),
        ("double", [NUMBER] * 4, {}),
        ("decimal(5,2)", [NUMBER] * 4, {}),
        ("date", [[" "], DAY, [" ", "x"]], {}),
        ("timestamp", [[" "], DAY, CLOCK, [".", ".5", ".123456", ".1234567891"], [" ", "Z"]], {}),
        ("binary", [[*"AQz9+_= !", "YWJj"]] * 5, {}),
        ("map<int,array<string>>", [NESTED] * 8, {}),
        ("array<struct<a:int,b:string>>", [NESTED] * 8, {}),
        ("map<string,string>", [NESTED] * 8, {"escape.delim": "\\"}),
    ],
)
def test_malformed_text_gives_hives_rows(spark, hive_table, tmp_path, kind, pieces, properties):
    rng = random.Random(8)
    texts = {"".join(rng.choice(p) for p in pieces if rng.random() < 0.7) for _ in range(2000)}
    # Hive happens to give NULL for these two, which colstore reads as NaN and 0.
    texts -= {"NaN ", "00e+2147483648"}
    data = "\n".join(sorted(texts)).encode()
    (tmp_path / "rows").write_bytes(data)
    (hives,) = comparable(spark.table(hive_table(f"c {kind}", "textfile", properties)).toArrow())
    (ours,) = comparable(read(data, f"c {kind}", properties | LENIENT, timestamps=Timestamps("us")))
    pairs = zip(sorted(texts), ours, hives, strict=True)
    assert [(text, mine, theirs) for text, mine, theirs in pairs if mine != theirs] == []

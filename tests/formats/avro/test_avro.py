import datetime
import decimal
import sys
import uuid

import fastavro
import pyarrow as pa
import pytest
from hypothesis import given, settings

import colstore as cs
from tests.strategies import assert_same, tables

MOMENT = datetime.datetime(2024, 1, 31, 10, 0, 0, 123000)
POINT = {"type": "record", "name": "point", "fields": [{"name": "x", "type": "int"}]}


def logical(base, name, /, **more):
    return {"type": base, "logicalType": name, **more}


COLUMNS = {
    "n": (["null", "long"], 2**63 - 1),
    "s": ("string", "Zoë"),
    "b": ("bytes", b"\xff"),
    "d": (logical("int", "date"), MOMENT.date()),
    "t": (logical("long", "time-micros"), MOMENT.time()),
    "at": (logical("long", "timestamp-millis"), MOMENT.replace(tzinfo=datetime.UTC)),
    "local": (["null", logical("long", "local-timestamp-micros")], MOMENT),
    "price": (
        logical("bytes", "decimal", precision=38, scale=2),
        decimal.Decimal("-" + "9" * 36 + ".50"),
    ),
    "fee": (
        logical("fixed", "decimal", name="f", size=4, precision=5, scale=1),
        decimal.Decimal("1.5"),
    ),
    "e": ({"type": "enum", "name": "e", "symbols": ["A", "B"]}, "B"),
    "p": (POINT, {"x": 1}),
    "ps": ({"type": "array", "items": "point"}, [{"x": 2}]),
    "m": ({"type": "map", "values": ["null", "double"]}, {"k": 0.5}),
}
ROW = {name: value for name, (_, value) in COLUMNS.items()}


def write_theirs(path, fields, rows, codec="null"):
    members = [{"name": name, "type": kind} for name, kind in fields.items()]
    with open(path, "wb") as file:
        schema = {"type": "record", "name": "row", "namespace": "org.example", "fields": members}
        fastavro.writer(file, schema, rows, codec, sync_interval=200)
    return path


@pytest.fixture
def theirs(tmp_path):
    return write_theirs(tmp_path / "theirs.avro", {n: c[0] for n, c in COLUMNS.items()}, [ROW] * 9)


@pytest.mark.parametrize("codec", ["none", "zlib", "snappy", "zstd", "bzip2"])
def test_fastavro_both_ways(theirs, tmp_path, codec):
    assert cs.read_table(theirs).to_pylist(maps_as_pydicts="strict") == [ROW] * 9
    cs.convert(theirs, tmp_path / "ours.avro", compression=codec, verify=True)
    with open(tmp_path / "ours.avro", "rb") as file:
        assert list(fastavro.reader(file)) == [ROW] * 9
    assert cs.inspect(tmp_path / "ours.avro").files[0][1].compression == codec


def test_unions_and_uuids(tmp_path):
    fields = {
        "u": ["null", "string", POINT, "long"],
        "w": ["int", "long"],
        "id": logical("string", "uuid"),
    }
    rows = [{"u": value, "w": 1, "id": uuid.UUID(int=1)} for value in (None, "a", {"x": 1}, 2)]
    table = cs.read_table(write_theirs(tmp_path / "t.avro", fields, rows))
    assert [[*u.values()] for u in table["u"].to_pylist()[1:]] == [
        ["a", None, None],
        [None, {"x": 1}, None],
        [None, None, 2],
    ]
    assert (table["u"].null_count, table["w"].type) == (1, pa.int64())
    assert table["id"][0].as_py() == str(uuid.UUID(int=1))


def test_a_recursive_schema_is_refused(tmp_path):
    with pytest.raises(cs.UnsupportedError, match="holds itself"):
        cs.read_table(write_theirs(tmp_path / "t.avro", {"next": ["null", "row"]}, []))


@settings(max_examples=60)
@given(tables())
def test_what_is_written_reads_back(tmp_path_factory, table):
    path = tmp_path_factory.mktemp("avro") / "t.avro"
    table = table.rename_columns([f"c{n}" for n in range(table.num_columns)])
    try:
        cs.write_table(table, path)
    except cs.SchemaError as error:
        assert "Avro" in str(error)
        return
    assert_same(cs.read_table(path), table)


@pytest.mark.parametrize(
    ("ticks", "compat", "name"),
    [
        (1000, "standard", "local-timestamp-micros"),
        (1, "standard", "local-timestamp-nanos"),
        (10**6, "legacy", "timestamp-millis"),
    ],
)
def test_nanoseconds_only_where_needed(tmp_path, ticks, compat, name):
    table = pa.table({"t": pa.array([ticks], pa.timestamp("ns"))})
    cs.write_table(table, tmp_path / "t.avro", compat=compat)
    with open(tmp_path / "t.avro", "rb") as file:
        assert fastavro.reader(file).writer_schema["fields"][0]["type"][1]["logicalType"] == name
    assert cs.read_table(tmp_path / "t.avro") == table


def test_some_columns_and_counts(theirs):
    assert cs.read_table(theirs, columns=["s", "p.x"], limit=1).to_pylist() == [
        {"s": "Zoë", "p": {"x": 1}}
    ]
    assert cs.scan(theirs).count_rows() == 9


def test_a_cut_file_is_damage(theirs):
    theirs.write_bytes(theirs.read_bytes()[:-20])
    assert not cs.verify(theirs).ok
    with pytest.raises(cs.CorruptFileError, match="truncated"):
        cs.read_table(theirs)


def test_stored_as_avro(tmp_path):
    with cs.connect(tmp_path) as session:
        session.sql(
            "CREATE TABLE t (a int) PARTITIONED BY (p string) STORED AS AVRO "
            "TBLPROPERTIES ('avro.output.codec'='deflate')"
        )
        session.sql("INSERT INTO t PARTITION (p='x') VALUES (1), (2)")
        assert session.sql("SELECT sum(a) FROM t").to_table()[0][0].as_py() == 3
    (path,) = tmp_path.rglob("*.avro")
    with open(path, "rb") as file:
        assert (reader := fastavro.reader(file)).codec == "deflate"
        assert list(reader) == [{"a": 1}, {"a": 2}]


def test_the_extra_is_named(theirs, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastavro", None)
    with pytest.raises(cs.UnsupportedError, match=r"\[avro\] extra.*pip install fastavro"):
        cs.read_table(theirs)


def write_field(path, kind, values):
    schema = {"type": "record", "name": "r", "fields": [{"name": "v", "type": kind}]}
    with path.open("wb") as file:
        fastavro.writer(file, schema, [{"v": value} for value in values])


def test_a_union_keeps_the_branch_that_was_written(tmp_path):
    branches = [("float", 0.5), ("double", 0.1), ("long", 2**53 + 1), ("int", 1)]
    write_field(tmp_path / "t.avro", ["null", *dict(branches)], [*branches, None])
    *rows, last = cs.read_table(tmp_path / "t.avro")["v"].to_pylist()
    assert last is None
    for number, (row, (_, value)) in enumerate(zip(rows, branches, strict=True)):
        assert row == dict.fromkeys(row) | {f"member{number}": value}


def test_a_decimal_with_too_many_digits_is_not_rounded(tmp_path):
    kind = {"type": "bytes", "logicalType": "decimal", "precision": 3, "scale": 1}
    write_field(tmp_path / "t.avro", kind, [(12345).to_bytes(2)])
    with pytest.raises(cs.CorruptFileError, match="precision"):
        cs.read_table(tmp_path / "t.avro")

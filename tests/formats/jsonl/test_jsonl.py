import datetime
import decimal
import gzip
import json

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import colstore as cs
from colstore.formats.text import encoding, inferring
from colstore.render.json_lines import json_lines
from tests.strategies import assert_same, tables

ROWS = [
    {"id": 1, "name": 'Zoë "Z" \\ 😀\n', "tags": ["a", None], "at": {"x": 1.5, "y": None}},
    {"id": 2, "name": None, "tags": [], "at": {"x": -2.0, "y": True}},
]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
SAVED = {
    "lines": LINES,
    "compact": "\n".join(json.dumps(r, separators=",:", ensure_ascii=False) for r in ROWS),
    "crlf": LINES.replace("\n", "\r\n"),
    "cr": LINES.replace("\n", "\r"),
    "blank lines": "\n" + LINES.replace("\n", "\n \n"),
    "bom": "\ufeff" + LINES,
    "utf-16": LINES.encode("utf-16"),
    "array": json.dumps(ROWS),
    "indented array": json.dumps(ROWS, indent=2) + "\n",
    "jq": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "joined": "".join(map(json.dumps, ROWS)),
}
LENIENT = {"colstore.text.malformed": "null"}


@pytest.fixture(scope="module", autouse=True)
def tiny_blocks():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("_SAMPLE_BYTES", "_LONGEST_SAMPLE_BYTES", "_HEAD_BYTES", "_BLOCK_BYTES"):
            patch.setattr(inferring, name, 64)
        patch.setattr(inferring, "_BLOCK_BYTES_PER_COLUMN", 32)
        patch.setattr(encoding, "_FIRST_CHUNK_BYTES", 64)
        patch.setattr(encoding, "_CHUNK_BYTES", 256)
        yield


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.jsonl", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return cs.read_table(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("way", SAVED)
def test_the_same_rows_however_they_were_saved(read, way):
    assert read(SAVED[way], "t.json").to_pylist() == ROWS


def test_compressed(read):
    assert read(gzip.compress(LINES.encode()), "t.ndjson.gz").to_pylist() == ROWS


@pytest.mark.parametrize(
    ("first", "last", "values"),
    [
        ("1", "2.5", [1.0, 2.5]),
        ("1", "18446744073709551616", [decimal.Decimal(1), decimal.Decimal(2**64)]),
        ("0.5", "9007199254740993", [decimal.Decimal("0.5"), decimal.Decimal(9007199254740993)]),
        ("1e3", "9007199254740993", ["1e3", "9007199254740993"]),
        ("1", "1" + "2" * 40, ["1", "1" + "2" * 40]),
        ("1", "1e999", ["1", "1e999"]),
        ("1", '"2"', ["1", "2"]),
        ("true", '{"a": [1]}', ["true", '{"a": [1]}']),
        ("null", "[1]", [None, [1]]),
        ("[]", "[1.5]", [[], [1.5]]),
        ("{}", '{"a":1}', [{"a": None}, {"a": 1}]),
        ('[{"a":1}]', '[{"b":"x"}]', [[{"a": 1, "b": None}], [{"a": None, "b": "x"}]]),
        ('"2024-01-31"', '""', ["2024-01-31", ""]),
        (
            '"2024-01-31"',
            '"2024-01-31 10:00:00"',
            [datetime.datetime(2024, 1, 31, h) for h in (0, 10)],
        ),
    ],
)
def test_a_wider_type_far_down(read, tmp_path, first, last, values):
    table = read(f'{{"v":{first}}}\n' * 100 + f'{{"v":{last}}}\n')
    found = table["v"].to_pylist()[-2:]
    assert (found, [*map(type, found)]) == (values, [*map(type, values)])
    assert pa.table(cs.scan(tmp_path / "t.jsonl")) == table


def test_a_field_far_down(read):
    text = '{"a":{"b":1}}\n' * 100 + '{"late":2,"a":{"c":3}}\n'
    assert read(text).to_pylist()[-1] == {"a": {"b": None, "c": 3}, "late": 2}
    assert read(text, columns=["late"])["late"][100].as_py() == 2
    assert read(text, columns=["a.c"], limit=1).to_pylist() == [{"a": {"c": None}}]
    assert read(text, limit=1).to_pylist() == [{"a": {"b": 1}}]


def test_an_object_with_data_for_keys_is_a_map(read):
    rows = [{"m": {f"k{n}-{k}": k for k in range(400)}} for n in range(3)]
    found = read("\n".join(map(json.dumps, rows)))["m"].to_pylist()
    assert found == [list(row["m"].items()) for row in rows]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=12),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=10), inner, max_size=3)
    ),
    max_leaves=6,
)


@settings(max_examples=150)
@given(VALUES, st.booleans(), st.integers(0, 40), st.sampled_from(["", *'{}[]",:\\0e-.']))
def test_the_grammar_is_pythons(tmp_path_factory, value, is_ascii, at, stray):
    text = json.dumps(value, ensure_ascii=is_ascii)
    text = text[:at] + stray + text[at + 1 :]
    path = tmp_path_factory.mktemp("json") / "t.jsonl"
    path.write_text(f'{{}}\n{{"v":[{text}]}}\n')
    try:
        json.dumps(expected := json.loads(f'{{"v":[{text}]}}')["v"], ensure_ascii=False).encode()
    except ValueError:
        with pytest.raises(cs.CorruptFileError, match="line 2"):
            cs.read_table(path, schema="v array<string>")
        return
    found = cs.read_table(path, schema="v array<string>")["v"][1].as_py()
    for text, item in zip(found, expected, strict=True):
        assert text == item or json.dumps(json.loads(text)) == json.dumps(item)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a":', "is not valid JSON"),
        ("{'a': 1}", "is not valid JSON"),
        ("[1]", "is not a JSON object"),
        ('{"a":"\\ud83d"}', "has half of a surrogate pair"),
        ('{"a":' + "[" * 99, "is nested more than 60 deep"),
    ],
)
def test_a_bad_line_has_its_number(read, line, message):
    text = '{"a":1}\n' * 50 + line + '\n{"a":2}\n'
    with pytest.raises(cs.CorruptFileError, match=f"t.jsonl: line 51 {message}"):
        read(text)
    assert read(text, properties=LENIENT)["a"].to_pylist()[-3:] == [1, None, 2]


def test_other_faults(read):
    with pytest.raises(cs.CorruptFileError, match="line 2 has the key 'a' twice"):
        read('{"a":1}\n{"a":1,"a":2}\n')
    assert read('{"a":1,"a":2}\n{}\n', properties=LENIENT)["a"].to_pylist() == [2, None]
    with pytest.raises(cs.CorruptFileError, match="array never closes"):
        read(json.dumps(ROWS)[:-1])
    with pytest.raises(cs.CorruptFileError, match=r"line 2 is not utf-8.*--encoding"):
        read('{}\n{"a":"é"}'.encode("cp1252"))


def test_a_declared_schema(read):
    text = '{"ID":"7","Tags":{"1":2},"s":{"X":[1]},"other":0}\n{"id":8.0,"ID":9}\n'
    found = read(text, schema="id int, tags map<int,double>, s struct<x:string>, gone date")
    assert found.to_pydict() == {
        "id": [7, 8],
        "tags": [[(1, 2.0)], None],
        "s": [{"x": "[1]"}, None],
        "gone": [None, None],
    }
    for value, kind in ("1.5", "int"), ("[1]", "int"), ("1", "array<int>"), ('"NA"', "double"):
        with pytest.raises(cs.SchemaError, match="line 2, column 'a'"):
            read(f'{{}}\n{{"a":{value}}}\n', schema=f"a {kind}")
        assert read(f'{{"a":{value}}}', schema=f"a {kind}", properties=LENIENT)["a"].null_count


@settings(max_examples=80)
@given(tables())
def test_what_is_written_reads_back(tmp_path_factory, table):
    path = tmp_path_factory.mktemp("json") / "t.jsonl.gz"
    try:
        cs.write_table(table, path)
    except cs.SchemaError as error:
        assert "JSON cannot hold" in str(error) or "years 0 to 9999" in str(error)
        return
    assert_same(cs.read_table(path), table)
    assert_same(cs.read_table(path, schema=table.schema), table)


def test_a_folders_files_are_typed_as_one(tmp_path):
    for name, text in enumerate(['{"a":1,"s":{"x":1}}', "", '{"a":"x","b":2,"s":{"y":0.5}}']):
        (tmp_path / f"{name}.json").write_text(text)
    assert cs.read_table(tmp_path).to_pydict() == {
        "a": ["1", "x"],
        "s": [{"x": 1, "y": None}, {"x": None, "y": 0.5}],
        "b": [None, 2],
    }


def test_json_serde(tmp_path):
    (tmp_path / "t").mkdir()
    (tmp_path / "t/000000_0").write_text('{"UserId":1,"At":"2024/01/31"}\n')
    with cs.connect(tmp_path / "warehouse") as session:
        session.sql(
            "CREATE EXTERNAL TABLE t (userid int, `at` timestamp) "
            "ROW FORMAT SERDE 'org.apache.hive.hcatalog.data.JsonSerDe' "
            "WITH SERDEPROPERTIES ('timestamp.formats'='yyyy/MM/dd') STORED AS TEXTFILE "
            f"LOCATION '{tmp_path}/t'"
        )
        session.sql("INSERT INTO t VALUES (2, NULL)")
        rows = session.sql("SELECT userid, year(`at`) y FROM t ORDER BY 1").to_table()
        assert "JsonSerDe" in str(session.sql("SHOW CREATE TABLE t").to_table().to_pydict())
    assert rows.to_pydict() == {"userid": [1, 2], "y": [2024, None]}


def test_inspect_and_verify(read, tmp_path):
    read('{"a":1,"b":"xyz"}\n{"a":22}\n')
    found = cs.inspect(tmp_path / "t.jsonl")
    assert [(c.name, c.raw_bytes, c.nulls) for c in found.columns] == [("a", 3, 0), ("b", 5, 1)]
    assert not cs.verify(tmp_path / "t.jsonl", schema="b int").ok


def test_duckdb_both_ways(tmp_path):
    rows = [row | {"day": datetime.date(2024, 1, 31)} for row in ROWS]
    table = pa.Table.from_pylist(rows)
    cs.write_table(table, tmp_path / "ours.jsonl")
    assert duckdb.read_json(str(tmp_path / "ours.jsonl")).to_arrow_table().to_pylist() == rows
    duckdb.sql(f"COPY (FROM \"table\") TO '{tmp_path}/theirs.json'")
    assert cs.read_table(tmp_path / "theirs.json") == table


def test_what_cat_prints_reads_back_under_its_schema(tmp_path):
    table = pa.table(
        {
            "b": [b"\x00\xff\x01", b"", None, b"abc"],
            "nested": [[{"b": bytes(range(8))}], [], None, [None]],
            "fixed": pa.array([bytes(range(16)), None, None, bytes(16)], pa.binary(16)),
            "m": pa.array([[(b"k", b"v")], [], None, None], pa.map_(pa.binary(), pa.binary())),
            "d": [decimal.Decimal("-1.50"), None, None, None],
            "f": [float("inf"), -0.0, 1e300, None],
            "t": pa.array([1, None, -1, 0], pa.timestamp("ns", "Asia/Tokyo")),
            "for": pa.array([1500, None, -1, 0], pa.duration("ms")),
        }
    )
    (tmp_path / "t.jsonl").write_bytes(json_lines(table.to_batches()[0]))
    assert cs.read_table(tmp_path / "t.jsonl", schema=table.schema) == table


def test_binary_that_could_be_either_spelling(tmp_path):
    (path := tmp_path / "t.jsonl").write_text('{"b":null}\n{"b":"00ff"}\n')
    with pytest.raises(cs.SchemaError, match=r"line 2.*colstore\.json\.binary"):
        cs.read_table(path, schema="b binary")
    for spelling, value in ("hex", b"\x00\xff"), ("base64", b"\xd3G\xdf"):
        table = cs.read_table(
            path, schema="b binary", properties={"colstore.json.binary": spelling}
        )
        assert table["b"].to_pylist() == [None, value]

    for value in b"\xd3G\xdf", b"\xd3G\xdf" * 9:
        cs.write_table(table := pa.table({"b": [value, None]}), tmp_path / "ours.jsonl")
        path.write_bytes((tmp_path / "ours.jsonl").read_bytes())
        assert json.loads(path.read_text().split()[0]) == {"b": "00ff" * (len(value) // 3)}
        assert cs.read_table(path, schema="b binary") == table


def test_text_that_is_not_base64_is_no_binary(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"b":"AP8="}\n{"b":"\\\\x00\\\\xFF"}\n')
    with pytest.raises(cs.SchemaError, match=r"line 2.*not a binary"):
        cs.read_table(tmp_path / "t.jsonl", schema="b binary")

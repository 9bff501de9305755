"""RegexSerDe tables. The rows of the access log are those that Hive 2.3 gives."""

import datetime
import gzip

import pytest

import colstore as cs

LOG = (
    b'10.0.0.1 [01/May/2024:13:55:36 +0000] "GET /\xc3\xa9 HTTP/1.1" 200 2326 ""\n'
    b'\\N [01/May/2024:23:59:59 +0800] "POST /cart HTTP/1.1" 302 -\r\n'
    b"\n"
    b'- - "\x01\xc2\x85" - 7 "-"'
)
PATTERN = r'(\S*) (?:-|\[([^\]]*)\]) "(.*?)" (-|\d+) (-|\d+)(?: "([^"]*)")?'
SCHEMA = "host string, at timestamp, request string, status int, size bigint, referer string"
FORMATS = {"timestamp.formats": "dd/MMM/yyyy:HH:mm:ss Z"}
ROWS = [
    ("10.0.0.1", datetime.datetime(2024, 5, 1, 13, 55, 36), "GET /é HTTP/1.1", 200, 2326, ""),
    ("\\N", datetime.datetime(2024, 5, 1, 15, 59, 59), "POST /cart HTTP/1.1", 302, None, None),
    (None,) * 6,
    ("-", None, "\x01\x85", None, 7, "-"),
]
LENIENT = {"colstore.text.malformed": "null"}


def rows(table):
    return [tuple(row.values()) for row in table.to_pylist()]


def scan(data, pattern, schema=None, **properties):
    return cs.scan(
        data, format="regex", schema=schema, properties={"input.regex": pattern, **properties}
    )


@pytest.mark.parametrize("start", ["", "(?!x)"], ids=["re2", "backtracking"])
def test_groups_are_columns(start):
    assert rows(scan(LOG, start + PATTERN, SCHEMA, **FORMATS).to_table()) == ROWS


def test_named_groups_name_the_columns_and_case_can_be_ignored():
    found = scan(b"KEY=1\n", r"(?<name>key)=(\d)", **{"input.regex.case.insensitive": True})
    assert found.to_table().to_pylist() == [{"name": "KEY", "_col1": "1"}]


@pytest.mark.parametrize(
    ("line", "problem", "lenient"),
    [
        (b"1 b c", "'1 b c' does not match", (None, None)),
        (b"x b", "column 'n': 'x' is not a valid int", (None, "b")),
        (b"1 \xff", "not utf-8", (1, "\ufffd")),
    ],
)
def test_a_bad_line_is_an_error_or_counted(line, problem, lenient):
    given = b"title\n7 a\n" + line + b"\n8 c\n", r"(\S+) (\S+)", "n int, s string"
    header = {"skip.header.line.count": 1}
    with pytest.raises(cs.SchemaError, match=f"line 3, .*{problem}"):
        scan(*given, **header).to_table()
    found = scan(*given, **header, **LENIENT)
    assert rows(found.to_table()) == [(7, "a"), lenient, (8, "c")]
    assert found.stats.malformed_values == 1


@pytest.mark.parametrize(
    ("pattern", "schema", "problem"),
    [
        ("(a)(b)", "a string", "a group for each of the 1 columns, and has 2"),
        ("(a)", "a array<int>", "a group cannot hold"),
        ("(a", "a string", "input.regex: cannot use"),
    ],
)
def test_a_pattern_must_fit_the_schema(pattern, schema, problem):
    with pytest.raises(cs.ColstoreError, match=problem):
        scan(b"a\n", pattern, schema).to_table()


@pytest.mark.parametrize("package", ["serde2", "contrib.serde2"])
def test_a_table_is_loaded_and_read_but_never_written(tmp_path, package):
    (tmp_path / "access.log.gz").write_bytes(gzip.compress(LOG))
    quoted = PATTERN.replace("\\", "\\\\")
    cs.connect(tmp_path / "w").sql(f"""
        CREATE TABLE log ({SCHEMA}) PARTITIONED BY (dt int)
        ROW FORMAT SERDE 'org.apache.hadoop.hive.{package}.RegexSerDe' WITH SERDEPROPERTIES (
          'input.regex'='{quoted}', 'output.format.string'='%1$s',
          'timestamp.formats'='{FORMATS["timestamp.formats"]}') STORED AS TEXTFILE;
        LOAD DATA LOCAL INPATH '{tmp_path}/access.log.gz' INTO TABLE log PARTITION (dt=1)
    """)
    session, expected = cs.connect(tmp_path / "w"), [(*row, 1) for row in ROWS]
    with pytest.raises(cs.ColstoreError, match="can only read lines"):
        session.sql("INSERT OVERWRITE TABLE log SELECT * FROM log")
    assert rows(session.sql("SELECT * FROM log").to_table()) == expected
    statement = "\n".join(session.sql("SHOW CREATE TABLE log").to_table()[0].to_pylist())
    assert "RegexSerDe" in statement
    assert rows(cs.read_table(tmp_path / "w/log", schema=statement)) == expected
    assert cs.verify(tmp_path / "w/log").ok
    assert [c.nulls for c in cs.inspect(tmp_path / "w/log").columns[:6]] == [1, 2, 1, 2, 2, 2]
    cs.convert(tmp_path / "w/log", tmp_path / "log.orc", verify=True)
    assert rows(cs.read_table(tmp_path / "log.orc")) == expected

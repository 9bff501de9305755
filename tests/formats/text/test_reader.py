import gzip
import random

import numpy as np
import pyarrow as pa
import pytest

from colstore.errors import (
    ColstoreError,
    CorruptFileError,
    LimitError,
    SchemaError,
    TimestampRangeError,
    UnsupportedError,
)
from colstore.formats.protocols import ReadRequest
from colstore.formats.registry import get_format
from colstore.formats.text import lines
from colstore.formats.text.primitives import NO_NULLS, Cells, mend_utf8
from colstore.threads import Workers
from colstore.types.hive import parse_schema
from colstore.types.timestamps import Timestamps
from tests.formats.text.support import ESCAPED, LENIENT, open_reader, read, rows, source_of, write


@pytest.mark.parametrize(("header", "footer"), [(0, 0), (1, 0), (2, 3), (0, 1), (5, 5), (20, 0)])
def test_every_split_of_every_line_end(header, footer):
    text = "a\r\nb\rc\n\n\r\r\nd\n\re"
    properties = {"skip.header.line.count": str(header), "skip.footer.line.count": str(footer)}
    for ending in ("", "\r", "\r\n"):
        data = (text + ending).encode("utf-8-sig")
        expected = [(line,) for line in text.splitlines()][header : -footer or None]
        for cuts in [range(len(data)), *([at] for at in range(len(data)))]:
            assert rows(read(data, "s string", properties, cuts=cuts)) == expected
        assert rows(read(gzip.compress(data), "s string", properties, codec="gzip")) == expected


@pytest.mark.parametrize("size", [1, 2, 3, 10])
def test_streams_are_regrouped_at_line_ends(size):
    data = b"".join(random.Random(size).choices([b"\r", b"\n", b"ab", b"c"], k=300))
    blocks = lines.stream_lines((data[at : at + size] for at in range(0, len(data), size)), size)
    kept = lines.drop_end(lines.drop_start(blocks, 9), 11)
    assert [line for b in kept for line in bytes(b).splitlines()] == data.splitlines()[9:-11]


def test_lines_longer_than_a_block():
    texts = ["a" * length for length in (32_767, 511, 512, 513, 4607, 4608, 400_000, 1)]
    data = "\r\n".join(texts).encode()
    for cuts in ([], [1], [32_770], [100_000, 200_000]):
        assert read(data, "s string", cuts=cuts)["s"].to_pylist() == texts


def test_a_line_over_the_limit(monkeypatch):
    monkeypatch.setattr(lines, "longest_row", lambda: 50_000)
    for data, codec in [(b"a" * 900_000, "none"), (gzip.compress(b"a" * 900_000), "gzip")]:
        with pytest.raises(LimitError, match="the length of a line"):
            read(data, "s string", codec=codec)


@pytest.mark.parametrize("threads", [1, 2])
def test_an_error_names_its_line_in_any_split(threads):
    data = b"head\r\n" + b"1\x012\r\n" * 99_998 + b"3\x01x\r\ny\x014\r\n"
    properties, message = {"skip.header.line.count": "1"}, "^line 100000, column 'b': 'x' is not"
    for cuts in (None, [300_000], [len(data) - 11]):
        with pytest.raises(SchemaError, match=message):
            read(data, "a int, b int", properties, cuts=cuts, threads=threads)
    with pytest.raises(SchemaError, match=message):
        read(gzip.compress(data), "a int, b int", properties, codec="gzip", threads=threads)


@pytest.mark.parametrize(
    ("kind", "text", "hives", "message"),
    [
        ("int", b"1.5", 1, "'1.5' is no exact int"),
        ("int", b"C", None, "for a header, set skip.header.line.count"),
        ("int", b'"1"', None, "quotes mean nothing"),
        ("int", b"1,2,3", None, "set field.delim"),
        ("date", b"1/2/2024", None, "spelling is 2024-12-31"),
        ("tinyint", b"128", None, "'128' is not a valid tinyint"),
        ("double", b"1e400", float("inf"), "'1e400' is no exact double"),
        ("varchar(2)", "数据仓".encode(), "数据", r"too long for varchar\(2\)"),
        ("char(2)", b"a b", "a", r"too long for char\(2\)"),
        ("string", b"\xff\x1b", "\ufffd\x1b", r"'\ufffd\\x1b' is not utf-8"),
        ("string", b"a\x01b", "a", "column 2: 'b' is more than"),
        ("struct<a:int>", b"1\x022", {"a": 1}, "more than the struct's 1 fields"),
        ("map<int,int>", b"1\x032\x0201\x03x", [(1, 2)], "has a NULL key, or repeats one"),
        ("map<int,int>", b"x\x032", [], "column 'c key': 'x' is not a valid int"),
        ("array<struct<a:int>>", b"1\x02x", [{"a": 1}, {"a": None}], r"column 'c\[\].a': 'x'"),
    ],
)
def test_malformed_values(kind, text, hives, message):
    data = b"\\N\n" + text + b"\n\\N"
    with pytest.raises(SchemaError, match=f"^line 2, .*{message}.*colstore.text.malformed=null"):
        read(data, f"c {kind}")
    source = source_of(data)
    assert rows(read(source, f"c {kind}", LENIENT)) == [(None,), (hives,), (None,)]
    assert source.stats.malformed_values == 1


def test_empty_and_missing_fields_are_ordinary():
    table = read(b"\x01\x01\x01\n1.0\n", "i int, s string, b binary, a array<int>")
    assert rows(table) == [(None, "", b"", []), (1, None, None, None)]


def test_a_null_where_the_schema_allows_none():
    member = pa.struct([pa.field("x", pa.int32(), False), pa.field("y", pa.int32())])
    schema = pa.schema([pa.field("a", member), pa.field("b", pa.int32(), False)])
    assert rows(read(b"\\N\x011\n", schema)) == [(None, 1)]
    with pytest.raises(SchemaError, match=r"line 1, column 'b': .* is NULL"):
        read(b"1\x021\n1\x021\x011\n", schema, LENIENT)
    with pytest.raises(SchemaError, match=r"line 1, column 'a.x': .* is NULL"):
        read(b"\x021\x011\n", schema)


def test_only_what_is_asked_for_is_parsed():
    schema, data = "a int, b array<struct<x:int,y:string>>, c int", b"junk\x01junk\x03y\x017\n"
    fields = parse_schema("c int, b array<struct<y:string>>")
    assert rows(read(data, schema, fields=fields)) == [(7, [{"y": "y"}])]
    reader = open_reader(data * 3, schema)
    (counted,) = reader.read(reader.splits()[0], ReadRequest(pa.schema([])), Workers(1))
    assert (counted.num_rows, counted.num_columns) == (3, 0)


def test_the_first_rows_cost_few_bytes():
    source = source_of(b"1\x012\n" * 1_000_000)
    reader = open_reader(source, "a int, b int")
    next(reader.read(reader.splits()[0], ReadRequest(reader.schema), Workers(2)))
    assert source.stats.bytes_read < 40_000


def test_blank_lines_under_many_columns_come_in_bounded_batches():
    reader = open_reader(b"\n" * 30_000, pa.schema([(f"c{n}", pa.int8()) for n in range(2000)]))
    request = ReadRequest(pa.schema([reader.schema.field(5)]))
    sizes = [table.num_rows for table in reader.read(reader.splits()[0], request, Workers(1))]
    assert sum(sizes) == 30_000
    assert max(sizes) < 10_000


def test_without_a_schema_columns_are_strings():
    table = read(b"1\n2\x01a\x02b\x01\\N\n")
    assert table.schema == parse_schema("_col0 string, _col1 string, _col2 string")
    assert rows(table) == [("1", None, None), ("2", "a\x02b", None)]


def test_timestamp_units():
    data, schema = (
        b"2000-01-01 00:00:00.5\x019999-12-31 00:00:00",
        "a timestamp, b array<timestamp>",
    )
    with pytest.raises(TimestampRangeError) as caught:
        read(data, schema, LENIENT)
    table = read(data, schema, timestamps=Timestamps(None, frozenset({caught.value.column})))
    assert table.schema.types == [pa.timestamp("ns"), pa.list_(pa.timestamp("us"))]
    assert read(data, schema, timestamps=Timestamps("s"))["a"][0].value == 946_684_800


@pytest.mark.parametrize(
    "properties",
    [
        {"field.delim": "|,"},
        {"field.delim": "124"},
        {"serialization.format": "|", "line.delim": "\n"},
    ],
)
def test_spellings_of_a_delimiter(properties):
    properties = properties | {"colelction.delim": "-2"}
    assert rows(read(b"1|2\xfe3", "a int, b array<int>", properties)) == [(1, [2, 3])]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("field.delim", "\\t"),
        ("field.delim", "\n"),
        ("field.delim", "\x02"),
        ("field.delim", "，"),
        ("line.delim", "|"),
        ("skip.header.line.count", "-1"),
        ("serialization.escape.crlf", "yes"),
        ("serialization.encoding", "utf-16"),
        ("serialization.encoding", "base64"),
        ("colstore.text.malformed", "skip"),
    ],
)
def test_bad_properties_are_named(name, value):
    with pytest.raises(UnsupportedError, match=name):
        open_reader(b"", "a array<int>", {"escape.delim": "\\", name: value})


def test_bytes_that_the_encoding_lacks():
    data, properties = b"ok\n\x81\x01a", {"serialization.encoding": "cp1252"}
    with pytest.raises(SchemaError, match=r"line 2, column 'a': .* is not cp1252"):
        read(data, "a string, b string", properties)
    assert rows(read(data, "a string, b string", properties | LENIENT))[1] == ("\ufffd", "a")


def test_sniffing():
    sniff = get_format("textfile").sniff
    assert sniff(source_of(b"ORCL\x01caf\xe9\n"))
    assert sniff(source_of(gzip.compress(b"a\x01b\n"), "gzip"))
    for data in (b"", b"a,b\n", b"ORC\x01\x00\x00", random.Random(0).randbytes(5000)):
        assert not sniff(source_of(data))


def test_describe_and_verify():
    data, schema = b"id\n10\x01ab\n-2\x01\\N\n", "id int, s string"
    description = open_reader(data, schema, {"skip.header.line.count": "1"}).describe()
    assert [(r.offset, r.length) for r in description.regions] == [(0, 3), (3, 12)]
    summaries = [(c.stored_bytes, c.nulls, c.minimum, c.maximum) for c in description.columns]
    assert summaries == [(4, 0, -2, 10), (4, 1, "ab", "ab")]
    assert open_reader(data[3:], schema).verify(Workers(1)).damage == []
    assert "line 1, column 'id'" in open_reader(data, schema).verify(Workers(1)).damage[0]
    cut = gzip.compress(data[3:])[:-1]
    assert "truncated" in open_reader(cut, schema, codec="gzip").verify(Workers(1)).damage[0]
    with pytest.raises(CorruptFileError, match="truncated"):
        read(cut, schema, codec="gzip")


@pytest.mark.parametrize("form", ["textfile", "sequencefile"])
def test_mutated_files_give_valid_tables_or_clear_errors(form):
    schema = parse_schema(
        "a array<map<string,struct<d:decimal(9,2),f:float>>>, t timestamp, b binary, c char(3), "
        "u uniontype<int,date>"
    )
    row = (
        b"k\x041.50\x052.5\x03l\x04\\N\x02\x012020-01-02 03:04:05.6\x01YQ==\x01\xc3\xa9\x010\x027\n"
    )
    data, rng = write(read(row * 3, schema), ESCAPED, form=form), random.Random(6)
    outcomes = set()
    for _ in range(300):
        changed = bytearray(data)
        for _ in range(rng.randint(1, 4)):
            at = len(changed) - 1 - rng.randrange(2 * len(row))
            changed[at : at + rng.randint(0, 2)] = [rng.choice(b"\1\2\3\4\5\\\n\r09.-e\xff")]
        try:
            read(bytes(changed), schema, ESCAPED | rng.choice([{}, LENIENT]), form=form)
            outcomes.add("rows")
        except ColstoreError:
            outcomes.add("error")
    assert outcomes == {"rows", "error"}


def test_bad_utf8_is_mended_value_by_value():
    pieces = [b"a", b"\n", b"\xc3", b"\xa9", b"\xe2\x82", b"\xff", "\ufffd".encode()]
    chance = random.Random(0)
    values = [b"".join(chance.choices(pieces, k=chance.randrange(4))) for _ in range(500)]
    offsets = np.cumsum([0, *map(len, values)], dtype=np.int32)
    mended, wrong = mend_utf8(Cells(np.frombuffer(b"".join(values), np.uint8), offsets, NO_NULLS))
    expected = [value.decode(errors="replace").encode() for value in values]
    assert [mended.text(number) for number in range(mended.size)] == expected
    assert wrong.tolist() == [a != b for a, b in zip(values, expected, strict=True)]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_is_known_by_its_byte_order_mark(encoding):
    data = "\ufeff1\x01Zoë\n2\x01北京\n".encode(encoding)
    assert rows(read(data, "a int, b string")) == [(1, "Zoë"), (2, "北京")]


def test_another_encoding_must_be_named():
    with pytest.raises(SchemaError, match=r"line 2.*--encoding.*cp1252 or gb18030"):
        read("Ann\nZoë\n".encode("cp1252"), "a string")

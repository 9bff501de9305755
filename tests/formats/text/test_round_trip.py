"""Whatever the writer accepts reads back equal, wherever the file is split."""

import io
import random

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from colstore.codecs import Compression, codec_names
from colstore.errors import SchemaError, UnsupportedError
from colstore.formats.protocols import WriteOptions
from colstore.formats.registry import get_format
from colstore.threads import Workers
from colstore.types.hive import parse_schema
from tests.formats.text.support import ESCAPED, read, rows, write
from tests.strategies import HIVE_TYPES, OTHER_TYPES, assert_same, nested_types, tables

DEEP = {"hive.serialization.extend.nesting.levels": "true"}
DIALECTS = [
    {},
    ESCAPED,
    {"escape.delim": "#", "field.delim": "-2", "serialization.null.format": "null"},
    {"field.delim": ",", "collection.delim": "|", "mapkey.delim": ":"},
    {"field.delim": "9", "serialization.null.format": "", "skip.header.line.count": "2"},
    {"serialization.last.column.takes.rest": "true", "skip.footer.line.count": "1"},
    {"serialization.null.format": "0", "field.delim": " "} | ESCAPED,
]
AWKWARD = [*"\x01\x02\x03\x04\r\n\\#,|:\t nr0a\ufeffé", "\\N", "null", ""]


def table_of(schema, *values):
    schema = parse_schema(schema)
    return pa.Table.from_pylist([dict(zip(schema.names, v, strict=True)) for v in values], schema)


@given(
    tables(st.sampled_from(HIVE_TYPES + OTHER_TYPES)), st.sampled_from(["textfile", "sequencefile"])
)
@settings(max_examples=80)
def test_every_flat_type_is_accepted_with_escapes(table, form):
    assert_same(read(write(table, ESCAPED, form=form), table.schema, ESCAPED, form=form), table)


@given(
    tables(nested_types(every_layout=True), max_rows=12, max_columns=2),
    st.sampled_from(DIALECTS),
    st.lists(st.floats(0, 1), max_size=4),
)
@settings(max_examples=120)
def test_nested_types(table, dialect, places):
    try:
        data = write(table, dialect | DEEP)
    except SchemaError:
        assert dialect != ESCAPED or any(field.type.num_fields for field in table.schema)
        return
    cuts = [int(place * len(data)) for place in places]
    assert_same(read(data, table.schema, dialect | DEEP, cuts=cuts), table)


@pytest.mark.parametrize("dialect", DIALECTS, ids=range(len(DIALECTS)))
def test_awkward_strings_at_every_level(dialect):
    rng = random.Random(5)
    schema = "s string, a array<string>, m map<string,struct<x:string,y:string>>, t string"
    accepted = 0
    for _ in range(120):
        texts = ["x", "y", "k", "u", "v", "t", "z"]
        for _ in range(2):
            texts[rng.randrange(7)] = "".join(rng.choices(AWKWARD, k=rng.randint(1, 2)))
        s, a, k, x, y, t, b = texts
        table = table_of(schema, (s, [a, b], [(k, {"x": x, "y": y})], t), (None,) * 4)
        try:
            data = write(table, dialect)
        except SchemaError:
            assert dialect != ESCAPED
            continue
        accepted += 1
        assert_same(read(data, schema, dialect, cuts=[rng.randrange(len(data))]), table)
    assert accepted > 20


@pytest.mark.parametrize("codec", codec_names())
@pytest.mark.parametrize("count", [0, 3])
def test_codecs_with_header_and_footer(codec, count):
    table = table_of("id int, s string", *[(n, "x") for n in range(count)])
    for properties in ({}, {"skip.header.line.count": "1", "skip.footer.line.count": "2"}):
        data = write(table, properties, codec=codec)
        assert_same(read(data, table.schema, properties, codec=codec), table)


@pytest.mark.parametrize("codec", ["none", "zstd"])
@pytest.mark.parametrize("form", ["textfile", "sequencefile"])
def test_many_batches_on_threads(codec, form):
    count = 150_000
    text = pa.array(["", "short", "x" * 70] * (count // 3 - 1) + ["y" * 3_000_000] * 3)
    table = pa.table({"id": pa.array(range(count)), "s": text})
    data = write(table, codec=codec, form=form, threads=2)
    assert data == write(table, codec=codec, form=form)
    assert read(data, table.schema, codec=codec, form=form, threads=2).equals(table)


@pytest.mark.parametrize(
    ("schema", "value", "properties", "message"),
    [
        ("string", "a\x01b", {}, r"'a\\x01b' holds a separator.*set the property escape.delim"),
        ("string", "a\rb", {}, "holds a line end.*escape.delim and serialization.escape.crlf"),
        ("string", "a\nb", {"escape.delim": "\\"}, "serialization.escape.crlf=true"),
        ("string", "\\N", {}, "would read as NULL; set the property escape.delim"),
        ("string", "", {"serialization.null.format": ""}, "serialization.null.format to another"),
        ("int", 0, {"serialization.null.format": "0"}, "serialization.null.format to another"),
        ("int", -1, {"field.delim": "-"}, "change one of field.delim"),
        ("array<string>", ["a", "b\x02"], {}, "escape.delim"),
        ("map<string,int>", [("a\x03", 1)], {}, "escape.delim"),
        ("array<string>", [""], ESCAPED, "would read as empty"),
        ("array<int>", [None], ESCAPED, "would read as NULL"),
        ("struct<a:int>", {"a": None}, ESCAPED, "would read as NULL"),
        ("map<int,int>", [(1, 1), (1, 2)], {}, "repeated keys"),
        ("date", 2_932_897, {}, "years 1 to 9999"),
        ("varchar(2)", "abc", {}, r"too long for varchar\(2\)"),
    ],
)
def test_what_would_not_read_back_is_refused(schema, value, properties, message):
    table = table_of(f"c {schema}, d int", (None, None), (value, None))
    with pytest.raises(SchemaError, match=f"row 2, column 'c': .*{message}"):
        write(table, properties)


def test_what_lies_under_a_null_is_not_refused():
    mask, bad = pa.array([True, False]), pa.array(["a\x01\n", "ok"])
    lists = pa.ListArray.from_arrays([0, 1, 2], bad, mask=mask)
    structs = pa.StructArray.from_arrays([bad, bad], ["x", "y"], mask=mask)
    strings = pa.Array.from_buffers(pa.string(), 2, [structs.buffers()[0], *bad.buffers()[1:]])
    table = pa.table({"a": lists, "b": structs, "c": strings})
    assert write(table) == b"\\N\x01\\N\x01\\N\nok\x01ok\x02ok\x01ok\n"


def test_unions():
    tags = pa.array([0, 1, 1, 0], pa.int8())
    members = [pa.array([5, None]), pa.array([["a", "b"], []])]
    union = pa.UnionArray.from_dense(tags, pa.array([0, 0, 1, 1], pa.int32()), members)
    table = pa.table({"u": union})
    assert write(table) == b"0\x025\n1\x02a\x03b\n1\x02\n0\x02\\N\n"
    assert_same(read(write(table[1:]), table.schema), table[1:])
    assert rows(read(b"\\N\n", table.schema)) == [(None,)]
    with pytest.raises(SchemaError, match="union's tag"):
        read(b"2\x025\n", table.schema)


@pytest.mark.parametrize(
    ("depth", "needed"),
    [(8, "extend.nesting.levels"), (50, "extend.additional.nesting.levels")],
)
def test_deep_nesting_needs_more_separators(depth, needed):
    value = [1, 2]
    for _ in range(depth - 1):
        value = [value, None]
    table = table_of("c " + "array<" * depth + "int" + ">" * depth, (value,))
    with pytest.raises(UnsupportedError, match=f"hive.serialization.{needed}=true"):
        write(table)
    properties = {f"hive.serialization.{needed}": "true"}
    assert_same(read(write(table, properties), table.schema, properties), table)


@pytest.mark.parametrize(
    "kind", [pa.month_day_nano_interval(), pa.decimal256(40, 0), pa.struct([])]
)
def test_types_that_hive_lacks(kind):
    with pytest.raises(UnsupportedError, match="column 'c': Hive text cannot hold"):
        write(pa.table({"c": pa.nulls(1, kind)}))


def test_a_value_that_starts_with_a_byte_order_mark():
    table = table_of("s string", ("\ufeffa",), ("\ufeffb",))
    assert_same(read(write(table), table.schema, cuts=range(12)), table)


def test_encodings():
    table, properties = table_of("s string", ("a",), ("数据",)), {"serialization.encoding": "GBK"}
    assert write(table, properties) == "a\n数据\n".encode("gbk")
    assert_same(read(write(table, properties), table.schema, properties), table)
    with pytest.raises(SchemaError, match="row 2: iso8859-1 cannot hold '数'"):
        write(table, {"serialization.encoding": "latin1"})


def test_small_writes_are_gathered_and_the_sidecar_names_the_layout():
    table, sink = table_of("id int", *[(n,) for n in range(100)]), io.BytesIO()
    properties = {"field.delim": ",", "colstore.text.malformed": "null", "orc.compress": "ZLIB"}
    options = WriteOptions(Compression("gzip"), properties=properties)
    writer = get_format("textfile").create(sink, table.schema, options, Workers(1))
    for row in range(100):
        writer.write(table[row : row + 1])
    sidecar = writer.close()
    assert (sidecar.schema, sidecar.properties) == (table.schema, {"field.delim": ","})
    assert sink.getvalue() == write(table, codec="gzip")

"""VARIANT: rebuilt from its shredded columns, and spelled as JSON. DuckDB is the other engine."""

import json
import random

import pyarrow as pa
import pytest

import colstore as cs
from colstore.cli.preview import preview
from colstore.errors import ColstoreError, CorruptFileError, LimitError
from colstore.render.json_lines import json_lines
from colstore.render.variants import json_texts
from colstore.types import variants
from tests.formats.parquet import files

DOCUMENTS = [
    {"id": 1, "tags": ["a", None, 2], "user": {"name": 'Zoë\n"', "age": 31}, "zzz": 1.5},
    {"id": "two", "tags": [], "user": {"name": None, "extra": [[1], {}]}, "aaa": True},
    {"tags": "none", "user": 7, "long": "x" * 70_000},
    {"id": 4, "tags": [str(n) for n in range(300)]} | {f"k{n}": n for n in range(300)},
    {},
    [1, 2],
    "text",
]
SHREDDINGS = [
    "STRUCT(id BIGINT)",
    "STRUCT(user STRUCT(name VARCHAR, age BIGINT), id BIGINT, tags VARCHAR[], aaa BOOLEAN)",
    "BIGINT[]",
    "VARCHAR",
]


@pytest.fixture(scope="module")
def database():
    database = pytest.importorskip("duckdb").connect()
    texts = pa.table({"n": range(len(DOCUMENTS)), "text": list(map(json.dumps, DOCUMENTS))})
    database.register("texts", texts)
    database.sql("CREATE TABLE documents AS SELECT n, text::JSON::VARIANT v FROM texts")
    return database


@pytest.fixture(scope="module")
def folder(database, tmp_path_factory):
    """A file of the documents for each way to shred them."""
    folder = tmp_path_factory.mktemp("shredded")
    for number, kind in enumerate(SHREDDINGS):
        database.sql(f"COPY documents TO '{folder}/{number}.parquet' (SHREDDING {{'v': '{kind}'}})")
    return folder


def documents_in(column):
    return list(map(json.loads, column.to_pylist()))


def test_files_that_are_shredded_differently_make_one_table(folder):
    assert cs.read_table(folder).schema.field("v").type == variants.STORAGE
    as_text = cs.read_table(folder, schema="n bigint, v string", filters="n <> 2")
    assert documents_in(as_text["v"]) == (DOCUMENTS[:2] + DOCUMENTS[3:]) * len(SHREDDINGS)
    assert cs.read_table(folder, filters="v.value IS NULL").num_rows == 0
    assert cs.verify(folder).ok


def test_duckdb_finds_the_fields_of_a_rebuilt_copy(database, folder, tmp_path):
    cs.convert(folder, copy := tmp_path / "copy.parquet", verify=True)
    query = "SELECT typeof(v), v::JSON, v.user.age::INT, v.k299::INT FROM {}"
    expected = database.sql(query.format("documents")).fetchall() * len(SHREDDINGS)
    found = database.sql(query.format(f"'{copy}'")).fetchall()
    assert [(a, json.loads(b), *c) for a, b, *c in found] == [
        (a, json.loads(b), *c) for a, b, *c in expected
    ]


@pytest.mark.parametrize("target", ["t.orc", "t.csv", "t.jsonl", "folder"])
def test_other_formats_get_json_text(folder, target, tmp_path):
    options = {"format": "orc"} if target == "folder" else {}
    cs.convert(folder / "1.parquet", tmp_path / target, verify=True, **options)
    assert documents_in(cs.read_table(tmp_path / target)["v"]) == DOCUMENTS


def test_every_primitive_whether_shredded_or_not(database, tmp_path):
    spellings = {
        "(-5)::TINYINT": "-5",
        "300::SMALLINT": "300",
        "(-70000)::INT": "-70000",
        "9007199254740993::BIGINT": "9007199254740993",
        "0.1::FLOAT": "0.1",
        "1e300::DOUBLE": "1e+300",
        "'nan'::DOUBLE": '"NaN"',
        "(-1.50)::DECIMAL(9, 2)": "-1.50",
        "0.001::DECIMAL(18, 3)": "0.001",
        f"{'9' * 36}.25::DECIMAL(38, 2)": f"{'9' * 36}.25",
        "false": "false",
        "DATE '2024-02-29'": '"2024-02-29"',
        "TIME '01:02:03.5'": '"01:02:03.5"',
        "TIMESTAMP '1969-12-31 23:59:59'": '"1969-12-31 23:59:59"',
        "TIMESTAMP_NS '2001-01-01 00:00:00.000000001'": '"2001-01-01 00:00:00.000000001"',
        "TIMESTAMPTZ '2001-01-01 00:00:00+01'": '"2000-12-31 23:00:00Z"',
        "'hi'::BLOB": '"aGk="',
        "chr(27) || chr(8238)": '"\\u001b\\u202e"',
        "'00112233-4455-6677-8899-aabbccddeeff'::UUID": '"00112233-4455-6677-8899-aabbccddeeff"',
    }
    # DuckDB shreds a column as the type that most of its values have.
    alone = ", ".join(f"({value})::VARIANT" for value in spellings)
    database.sql(f"COPY (SELECT {alone}) TO '{tmp_path}/alone.parquet'")
    database.sql(f"COPY (SELECT unnest([{alone}]) v) TO '{tmp_path}/mixed.parquet'")
    for name in "alone", "mixed":
        columns = cs.read_table(tmp_path / f"{name}.parquet").columns
        found = [text for column in columns for text in json_texts(column.chunk(0)).to_pylist()]
        assert found == list(spellings.values())


def nested_in(elements, columns):
    """pyarrow's file of the columns, with the groups of these names annotated as VARIANT."""

    def annotate(fields):
        for element in fields["schema"]:
            if element["name"] in elements:
                element["logicalType"] = {"VARIANT": {"specification_version": 1}}

    return files.with_footer(files.arrow_write(pa.table(columns), store_schema=False), annotate)


def test_variants_inside_other_types():
    seven = {"metadata": b"\1\0\0", "value": None, "typed_value": 7}
    kind = pa.struct({"metadata": pa.binary(), "value": pa.binary(), "typed_value": pa.int8()})
    columns = {
        "l": pa.array([[seven, None], None], pa.list_(kind)),
        "m": pa.array(
            [{"k": {"n": 1, "v": seven}}, {}],
            pa.map_("string", pa.struct({"n": "int8", "v": kind})),
        ),
    }
    [batch] = files.read(nested_in([b"v", b"element"], columns)).to_batches()
    assert bytes(json_lines(batch)).splitlines() == [
        b'{"l":[7,null],"m":[["k",{"n":1,"v":7}]]}',
        b'{"l":null,"m":[]}',
    ]


@pytest.mark.parametrize(
    ("value", "typed"),
    [
        (b"\x0c\1", 7),
        (b"\x0c\1", {"a": {"typed_value": 7}}),
        (None, {"absent": {"typed_value": 7}}),
    ],
    ids=["both", "not an object", "no such name"],
)
def test_contradictions_are_refused(value, typed):
    row = {"metadata": b"\1\1\0\1a", "value": value or b"\2\0\0", "typed_value": typed}
    with pytest.raises(CorruptFileError, match="column 'v': a VARIANT value is damaged"):
        files.read(nested_in([b"v"], {"v": [row]}))


def test_head_shows_json(folder):
    lines = list(preview(cs.read_table(folder / "1.parquet", filters="n >= 4")))
    assert [line.split()[1] for line in lines[2:]] == ["{}", "[1,2]", '"text"']


def as_json(value, metadata=b"\1\0\0"):
    return json_texts(pa.array([{"metadata": metadata, "value": value}], variants.STORAGE))[
        0
    ].as_py()


def test_values_that_would_take_for_ever_are_refused():
    doubling = deep = b"\0"
    for _ in range(50):
        doubling = bytes([3, 2, 0, 0, len(doubling)]) + doubling
    with pytest.raises(CorruptFileError):
        as_json(doubling)
    for _ in range(2000):
        deep = bytes([7, 1, 0, 0]) + len(deep).to_bytes(2, "little") + deep
    with pytest.raises(LimitError):
        as_json(deep)


def test_damage_gives_json_or_an_error(folder):
    chance, whole = random.Random(0), cs.read_table(folder / "1.parquet")["v"][1].as_py()
    for _ in range(500):
        damaged = {name: bytearray(data) for name, data in whole.items()}
        data = chance.choice(list(damaged.values()))
        data[chance.randrange(len(data))] = chance.randrange(256)
        try:
            text = as_json(bytes(damaged["value"]), bytes(damaged["metadata"]))
        except ColstoreError:
            continue
        json.loads(text)

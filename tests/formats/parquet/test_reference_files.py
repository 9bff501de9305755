"""Files from Apache's collection and from Hive."""

import csv

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from colstore.errors import SchemaError, TimestampRangeError
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps
from tests import reference
from tests.formats.parquet import files
from tests.strategies import assert_same

FOLDER = reference.APACHE / "parquet-testing"
NOT_AS_PYARROW = ("incorrect_map_schema", "int96_from_spark", "large_string_map")
ORDINARY = [
    path
    for path in reference.apache_files("parquet-testing/*.parquet")
    if not path.id.startswith(NOT_AS_PYARROW)
]


def load(name):
    return (FOLDER / f"{name}.parquet").read_bytes()


def assert_covers(regions, start, length):
    spans = sorted((region.offset, region.length) for region in regions)
    assert [offset for offset, _ in spans] == [
        start + sum(n for _, n in spans[:i]) for i in range(len(spans))
    ]
    assert sum(size for _, size in spans) == length
    for region in regions:
        if region.children:
            assert_covers(region.children, region.offset, region.length)


@pytest.mark.parametrize("path", ORDINARY)
def test_apache_files(path):
    data = path.read_bytes()
    table = files.read(data)
    assert_same(table, files.arrow_read(data))
    reader = files.opened(data)
    if rows := reader.splits()[0].rows:
        [half, *_] = files.read_pieces(reader, rows=[rows // 2, rows])
        assert_same(half, table[rows // 2 : rows])
    if "tiny_pages" not in path.name:
        assert reader.verify(Workers(1)).damage == []
        assert_covers(reader.describe().regions, 0, len(data))


@pytest.mark.parametrize("path", reference.apache_files("parquet-testing/*_expect.csv"))
def test_delta_files_against_their_csv(path):
    table = files.read(load(path.name.removesuffix("_expect.csv")))
    with path.open(newline="") as file:
        _, *expected = csv.reader(file)
    columns = [column.cast(pa.string()).fill_null("").to_pylist() for column in table.columns]
    assert list(map(list, zip(*columns, strict=True))) == expected


@pytest.mark.parametrize("entry", reference.hive_entries("parquet/"))
def test_hive_files(entry):
    data = (reference.HIVE / entry["path"]).read_bytes()
    expected = reference.hive_expected(entry)
    if entry.get("beyond_int64_nanos"):
        with pytest.raises(TimestampRangeError, match='timestamp_unit="us"'):
            files.read(data)
        with pytest.raises(SchemaError, match='timestamp_unit="us"'):
            files.read(data, timestamps=Timestamps(None, frozenset(["ts"])))
        expected = [[value and value[:-3] + "000" for value in row] for row in expected]
    table = files.read(data, timestamps=Timestamps("us" if "far" in entry["path"] else None))
    assert reference.hive_rows(table[:600]) == expected[:600]
    if table.num_rows > 600:
        assert_same(table, files.arrow_read(data))
    reader = files.opened(data)
    assert reader.verify(Workers(1)).damage == []
    assert_covers(reader.describe().regions, 0, len(data))


@reference.needs_apache
def test_a_map_with_optional_keys():
    [entries] = files.read(load("incorrect_map_schema"))["my_map"].to_pylist()
    assert dict(entries) == {"parent": "another", "name": "report"}


@reference.needs_apache
def test_sparks_int96_beyond_nanoseconds():
    table = files.read(load("int96_from_spark"), timestamps=Timestamps(None, frozenset("a")))
    assert table["a"].cast(pa.int64()).to_pylist() == [
        1704141296123456,
        1704070800000000,
        253402225200000000,
        1735599600000000,
        None,
        9089380393200000000,
    ]


@pytest.mark.parametrize("name", ["stats", "with_length"])
@reference.needs_apache
def test_other_writers_bloom_filters(name):
    data = load(f"data_index_bloom_encoding_{name}")
    [zones] = files.opened(data).split_zones([("String",)]).values()
    for value in files.read(data)["String"].to_pylist():
        assert zones.bloom(pa.array([value]), zones.may_have_value).all()
    assert not zones.bloom(pa.array(["absent"]), zones.may_have_value).any()


@pytest.mark.slow
@reference.needs_apache
def test_a_map_of_over_two_gibibytes():
    lengths = []
    for piece in files.read_pieces(files.opened(load("large_string_map.brotli"))):
        lengths += pc.binary_length(piece["arr"].chunk(0).keys).to_pylist()
        del piece
    assert lengths == [2**30, 2**30]

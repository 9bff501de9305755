"""Files that Hive and the Apache ORC project wrote."""

import datetime
import decimal
import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.orc
import pytest

from colstore.errors import SchemaError
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps
from tests import reference
from tests.formats.orc.helpers import edited, open_orc, read, read_from, write
from tests.strategies import assert_same

APACHE = reference.APACHE / "apache-orc"
EVERY_FILE = reference.apache_files("apache-orc/*.orc") + reference.hive_files("orc/*.orc")


@pytest.mark.parametrize("entry", reference.hive_entries("orc/"))
def test_hive(entry):
    path, expected = reference.HIVE / entry["path"], reference.hive_expected(entry)
    if path.name == "far.orc":
        with pytest.raises(SchemaError, match='timestamp_unit="us"'):
            read(path)
        table = read(path, timestamps=Timestamps("us"))
        expected = [[text and text[:-3] + "000"] for (text,) in expected]
    else:
        table = read(path)
    table.validate(full=True)
    assert reference.hive_rows(table) == expected


def spell(array):
    """Values as the Apache project's JSON has them."""
    kind = array.type
    if pa.types.is_union(kind):
        variants = [spell(array.field(tag)) for tag in range(kind.num_fields)]
        pairs = zip(array.type_codes.to_pylist(), array.offsets.to_pylist(), strict=True)
        values = [{"tag": tag, "value": variants[tag][at]} for tag, at in pairs]
    elif pa.types.is_struct(kind):
        members = zip(*map(spell, array.flatten()), strict=True)
        values = [dict(zip(kind.names, row, strict=True)) for row in members]
    elif pa.types.is_nested(kind):
        items, ends = spell(array.values), array.offsets.to_pylist()
        values = [items[ends[row] : ends[row + 1]] for row in range(len(array))]
    elif pa.types.is_timestamp(kind):
        texts = (text or "" for text in array.cast(pa.string()).to_pylist())
        values = [text[:21] + text[21:].rstrip("0") for text in texts]
    else:
        convert = {bytes: list, datetime.date: str, float: lambda x: decimal.Decimal(f"{x:.7g}")}
        values = [convert.get(type(value), lambda x: x)(value) for value in array.to_pylist()]
    return [v if s else None for v, s in zip(values, array.is_valid().to_pylist(), strict=True)]


@pytest.mark.parametrize("answers", reference.apache_files("apache-orc/expected/*.jsn.gz"))
@reference.needs_apache
def test_apache_answers(answers):
    lines = gzip.decompress(answers.read_bytes()).splitlines()
    expected = [json.loads(line, parse_float=decimal.Decimal) for line in lines]
    table = read(APACHE / answers.name.replace(".jsn.gz", ".orc"))
    table.validate(full=True)
    columns = [spell(column.combine_chunks()) for column in table.columns]
    rows = [dict(zip(table.column_names, row, strict=True)) for row in zip(*columns, strict=True)]
    if "testTimestamp" in answers.name:
        rows = [row["_col0"] for row in rows]
    for row in rows if "format" in answers.name else ():
        # The answers come from C++, which cuts Hive 0.11's decimals to six places.
        row["decimal1"] = row["decimal1"].quantize(decimal.Decimal("1e-6"), decimal.ROUND_DOWN)
    for row in expected if "Union" in answers.name else ():
        if row["union"] and row["union"]["value"] is None:
            row["union"] = None  # Arrow's unions have no validity of their own.
    assert len(rows) == len(expected)
    assert [(a, b) for a, b in zip(rows, expected, strict=True) if a != b][:1] == []


@pytest.mark.parametrize(
    "name",
    [
        "TestOrcFile.testSargSkipPickupGroupWithoutIndexCPlusPlus",
        "TestOrcFile.testSargSkipPickupGroupWithoutIndexJava",
        "TestVectorOrcFile.testZstd.0.12",
        "bad_bloom_filter_1.6.0",
        "decimal64_v2",
        "decimal64_v2_cplusplus",
        "demo-12-zlib",
        "orc_no_format",
    ],
)
@reference.needs_apache
def test_apache_files_against_pyarrow(name):
    assert read(APACHE / f"{name}.orc").equals(pyarrow.orc.read_table(APACHE / f"{name}.orc"))


@pytest.mark.parametrize("name", ["zero", "version1999"])
@reference.needs_apache
def test_files_without_rows(name):
    assert read(APACHE / f"{name}.orc").num_rows == 0


@reference.needs_apache
def test_a_file_without_block_size_or_row_count():
    table = read(APACHE / "TestOrcFile.testWithoutCompressionBlockSize.orc")
    assert table.to_pydict() == {"_col0": list(range(1, 101))}


def covered(regions, start):
    for region in sorted(regions, key=lambda region: (region.offset, region.length)):
        assert region.offset == start or not region.length
        start += region.length
        assert not region.children or covered(region.children, region.offset) == start
        json.dumps(region.details)
    return start


@pytest.mark.parametrize("path", EVERY_FILE)
def test_seeks_rewriting_describing_and_verifying(path):
    reader = open_orc(path, timestamps=Timestamps("us"))
    assert covered(reader.describe().regions, 0) == path.stat().st_size
    assert reader.verify(Workers(1)).damage == []
    if 0 < reader.num_rows < 100_000:
        table = read_from(reader)
        rows = np.arange(len(table))
        for mask in (rows % 2300 > 2200, rows > len(table) * 0.7):
            assert_same(read_from(reader, rows=mask), table.filter(mask))
        rewritten = read(write(table))
        assert_same(rewritten, table)
        assert rewritten.schema.equals(table.schema, check_metadata=True)


def test_bloom_filters_are_javas_bit_for_bit():
    path = reference.HIVE / "orc/primitives.orc"
    java = open_orc(path)
    ours = open_orc(write(read(path), "none", {"orc.row.index.stride": 1000}, bloom_filters=("*",)))
    for name, column in java.columns.items():
        if kind := java.zone_maps.bloom_stream(java.stripe(0), column):
            theirs, mine = (r.stripe(0).bloom_filters(column.id, kind)[0] for r in (java, ours))
            assert mine.num_hash_functions == theirs.num_hash_functions
            extra, missing = (
                (int.from_bytes(a.utf8bitset) & ~int.from_bytes(b.utf8bitset)).bit_count()
                for a, b in [(mine, theirs), (theirs, mine)]
            )
            # Ours hold both zeros where Java's hold one.
            assert not missing and extra <= (mine.num_hash_functions if name in "fd" else 0), name
        else:
            assert name == "b"


def test_the_calendar_of_a_file_that_names_none_can_be_overruled():
    data = (reference.HIVE / "orc/ancient_proleptic.orc").read_bytes()
    unnamed = edited(data, lambda footer, _: footer.ClearField("calendar"))
    assert not read(unnamed).equals(read(data))
    assert read(unnamed, properties={"orc.proleptic.gregorian.default": "true"}).equals(read(data))

"""Files that Hive wrote or read, against the rows that Hive gave."""

import json
from pathlib import Path

import pytest

from colstore.codecs.hadoop import codec_of_file
from colstore.errors import SchemaError, TimestampRangeError
from colstore.formats.registry import get_format
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps
from tests import reference
from tests.formats.text.support import LENIENT, open_reader, read, source_of, write

ENTRIES = reference.hive_entries("text/") + reference.hive_entries("sequencefile/")
MALFORMED = {
    "ragged.txt": "line 2, column 'i': 'abc' is not a valid int",
    "ragged_nested.txt": r"line 2, column 'xs\[\]': 'x' is not a valid int",
    "lossy.txt": "line 1, column 5: '' is more than the schema's 4 columns",
    "lines.txt": "line 6, column 's': 'bad \ufffd utf8' is not utf-8",
    "header.txt": "line 3, column 3: ' quoted\"' is more than",
}


def stored(entry):
    return (reference.HIVE / entry["path"]).read_bytes()


def options(entry, extra=()):
    return {
        "schema": entry["schema"],
        "properties": entry["properties"] | dict(extra),
        "codec": codec_of_file(entry["path"]),
        "form": entry["format"],
        "timestamps": Timestamps("us" if entry.get("beyond_int64_nanos") else None),
    }


@pytest.mark.parametrize("entry", ENTRIES)
def test_rows_are_hives(entry):
    expected = reference.hive_expected(entry)
    if entry.get("beyond_int64_nanos"):
        expected = [[row[0][:-3] + "000"] for row in expected]
    message = MALFORMED.get(Path(entry["path"]).name)
    if message:
        with pytest.raises(SchemaError, match=message):
            read(stored(entry), **options(entry))
    given = options(entry, LENIENT if message else {})
    table = read(stored(entry), **given)
    assert json.dumps(reference.hive_rows(table)) == json.dumps(expected)
    if given["codec"] == "none" and len(expected) < 1000:
        size = len(stored(entry))
        cut_up = read(stored(entry), cuts=range(0, size, size // 40 + 1), **given)
        assert reference.hive_rows(cut_up) == reference.hive_rows(table)


@pytest.mark.parametrize("entry", ENTRIES)
def test_description_and_verification(entry):
    reader = open_reader(stored(entry), **options(entry) | {"timestamps": Timestamps()})
    description = reader.describe()
    assert description.rows == entry["rows"]
    assert sum(region.length for region in description.regions) == len(stored(entry))
    is_malformed = Path(entry["path"]).name in MALFORMED
    assert bool(description.details["malformed values"]) == is_malformed
    assert bool(reader.verify(Workers(1)).damage) == is_malformed
    source = source_of(stored(entry), codec_of_file(entry["path"]))
    assert get_format("sequencefile").sniff(source) == (entry["format"] == "sequencefile")


@pytest.mark.parametrize(
    "entry",
    [
        entry
        for name in ("primitives", "nested", "events", "escaped", "escaped_crlf", "custom")
        for entry in reference.hive_entries(f"text/{name}.txt")[:1]
    ],
)
def test_writer_gives_hives_bytes(entry):
    assert write(read(stored(entry), **options(entry)), entry["properties"]) == stored(entry)


def test_far_timestamps_ask_for_a_unit():
    data = (reference.HIVE / "text/far.txt").read_bytes()
    with pytest.raises(TimestampRangeError, match=r'line 1, .*timestamp_unit="us"') as caught:
        read(data, "ts timestamp")
    assert caught.value.column == "ts"
    with pytest.raises(SchemaError, match='timestamp_unit="us"') as caught:
        read(data, "ts timestamp", timestamps=Timestamps(None, frozenset({"ts"})))
    assert not isinstance(caught.value, TimestampRangeError)

"""How timestamps are stored, and other writers' calendars and zones."""

import datetime

import pyarrow as pa
import pytest

from colstore.errors import SchemaError, TimestampRangeError
from colstore.types.timestamps import Timestamps
from tests.formats.parquet import files
from tests.strategies import assert_same


def physical_types(data):
    schema = files.metadata(data).schema
    return [(c.physical_type, "nano" in str(c.logical_type)) for c in schema]


def nanoseconds(values):
    stamps = pa.array(values, pa.timestamp("ns"))
    lists = pa.ListArray.from_arrays(range(len(values) + 1), stamps)
    maps = pa.MapArray.from_arrays(lists.offsets, pa.array(range(len(values))), stamps)
    return pa.table({"t": stamps, "l": lists, "m": maps})


@pytest.mark.parametrize("batch", [None, 1])
@pytest.mark.parametrize(("last", "stored"), [(-2000, "INT64"), (-2001, "INT96")])
def test_nanoseconds_are_microseconds_only_if_nothing_is_lost(batch, last, stored):
    table = nanoseconds([1000, None, last])
    data = files.write(table, batch=batch)
    assert physical_types(data) == [(stored, False)] * 2 + [("INT64", False), (stored, False)]
    assert_same(files.read(data), table)


def test_latest_stores_nanoseconds():
    data = files.write(nanoseconds([1]).select(["t"]), compat="latest")
    assert physical_types(data) == [("INT64", True)]


def test_int96_to_the_ends_of_int64():
    table = nanoseconds([-(2**63), 2**63 - 1, -1])
    assert_same(files.read(files.write(table)), table)


def foreign(column, pairs, **options):
    def change(footer):
        footer["key_value_metadata"] = [{"key": k.encode(), "value": v} for k, v in pairs.items()]

    return files.with_footer(files.arrow_write(pa.table({"c": column}), **options), change)


def test_far_int96_values():
    far = pa.array([datetime.datetime(9999, 12, 31, 1, 2, 3, 4)])
    data = foreign(far, {}, use_deprecated_int96_timestamps=True)
    with pytest.raises(TimestampRangeError) as caught:
        files.read(data)
    assert caught.value.column == "c"
    assert files.read(data, timestamps=Timestamps(None, frozenset("c")))["c"].chunk(0) == far
    assert files.read(data, timestamps=Timestamps("s"))["c"][0].as_py().microsecond == 0


def test_seconds_that_overflow_milliseconds_are_refused():
    with pytest.raises(SchemaError):
        files.write(pa.table({"t": pa.array([2**62], pa.timestamp("s"))}))


SPARK = "org.apache.spark"


@pytest.mark.parametrize(
    ("pairs", "day", "int96_day"),
    [
        ({}, 6, 6),
        ({f"{SPARK}.version": b"2.4.8"}, 1, 1),
        ({f"{SPARK}.version": b"3.0.1"}, 6, 1),
        ({f"{SPARK}.version": b"3.5.0"}, 6, 6),
        ({f"{SPARK}.version": b"10.0.0"}, 6, 6),
        ({f"{SPARK}.version": b"3.5.0", f"{SPARK}.legacyDateTime": None}, 1, 6),
        ({f"{SPARK}.version": b"3.5.0", f"{SPARK}.legacyINT96": b""}, 6, 1),
        ({"writer.date.proleptic": b"false"}, 1, 1),
        ({"writer.date.proleptic": b"true"}, 6, 6),
    ],
)
def test_the_hybrid_calendar(pairs, day, int96_day):
    stored = datetime.datetime(1000, 1, 6, tzinfo=datetime.UTC)
    for column in (pa.array([stored.date()]), pa.array([stored])):
        data = foreign(column, pairs)
        table = files.read(data)
        assert table["c"][0].as_py().day == day
        assert files.read(files.write(table)).equals(table)
        assert files.opened(data).split_zones([("c",)])["c",].upper.null_count == (day == 1)
        overridden = files.read(data, properties={"colstore.parquet.calendar": "proleptic"})
        assert overridden["c"][0].as_py().day == 6
    data = foreign(pa.array([stored]), pairs, use_deprecated_int96_timestamps=True)
    assert files.read(data, timestamps=Timestamps("us"))["c"][0].as_py().day == int96_day


def test_hives_writer_zone():
    instants = pa.array([datetime.datetime(2024, month, 1, 20) for month in (1, 7)])
    pairs = {"writer.time.zone": b"America/Los_Angeles"}
    data = foreign(instants, pairs, use_deprecated_int96_timestamps=True)
    assert [value.hour for value in files.read(data)["c"].to_pylist()] == [12, 13]
    table = files.read(data, properties={"colstore.parquet.writer.time.zone": "UTC"})
    assert [value.hour for value in table["c"].to_pylist()] == [20, 20]


@pytest.mark.parametrize(("legacy", "minute"), [(b"true", 0), (b"false", 18)])
def test_hives_legacy_conversion_knows_no_local_mean_time(legacy, minute):
    pairs = {"writer.time.zone": b"Asia/Tokyo", "writer.zone.conversion.legacy": legacy}
    stored = pa.array([datetime.datetime(1850, 1, 1)])
    data = foreign(stored, pairs, use_deprecated_int96_timestamps=True)
    assert files.read(data)["c"][0].as_py().minute == minute


@pytest.mark.parametrize(("model", "day"), [(None, 1), (b"3.1.2", 1), (b"example", 6)])
def test_hives_root_name_under_another_writers_model(model, day):
    def change(footer):
        footer["schema"][0]["name"] = b"hive_schema"
        footer["key_value_metadata"] = [{"key": b"writer.model.name", "value": model}]

    data = files.with_footer(
        files.arrow_write(pa.table({"c": [datetime.date(1000, 1, 6)]})), change
    )
    assert files.read(data)["c"][0].as_py().day == day

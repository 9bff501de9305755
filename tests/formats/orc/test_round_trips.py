"""Our writer against other readers, other writers against our reader, and both of ours."""

import datetime
import decimal
import io
import zoneinfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyorc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colstore.errors import CorruptFileError, SchemaError, TimestampRangeError, UnsupportedError
from colstore.formats.orc import FORMAT
from colstore.formats.orc.write import writer
from colstore.threads import Workers
from colstore.types import hive
from colstore.types.timestamps import Timestamps
from tests.formats.orc.helpers import (
    edited,
    open_orc,
    read,
    read_from,
    read_with_pyarrow,
    with_stripe_edited,
    write,
    write_with_pyarrow,
)
from tests.strategies import HIVE_TYPES, OTHER_TYPES, assert_same, nested_types, tables

SHARED_CODECS = st.sampled_from(["none", "zlib", "snappy", "lz4", "zstd"])
PROPERTIES = st.fixed_dictionaries(
    {
        "orc.row.index.stride": st.sampled_from([0, 1, 3, 10_000]),
        "orc.stripe.row.count": st.sampled_from([11, 1000]),
        "orc.compress.size": st.sampled_from([16, 4096]),
    }
)


@given(tables(nested_types()), SHARED_CODECS | st.just("lzo"), PROPERTIES)
def test_pyarrow_reads_ours(table, codec, layout):
    assert_same(read_with_pyarrow(write(table, codec, layout)), table)


@given(tables(nested_types()), SHARED_CODECS, st.sampled_from(["0.11", "0.12"]), st.booleans())
def test_we_read_pyarrows(table, codec, version, dictionary):
    data = write_with_pyarrow(
        table.take(np.arange(len(table))),
        compression="uncompressed" if codec == "none" else codec,
        file_version=version,
        dictionary_key_size_threshold=float(dictionary),
    )
    assert_same(read(data), table)


@given(
    tables(nested_types(HIVE_TYPES + OTHER_TYPES, every_layout=True)),
    st.sampled_from(FORMAT.codecs("standard")),
    PROPERTIES,
)
def test_every_arrow_type_survives(table, codec, layout):
    blooms = ("*",) if layout["orc.row.index.stride"] else ()
    reader = open_orc(write(table, codec, layout, threads=2, bloom_filters=blooms))
    assert_same(read_from(reader, threads=2), table)
    assert reader.verify(Workers(1)).damage == []
    assert [column.name for column in reader.describe().columns] == table.column_names


@pytest.mark.parametrize("kind", HIVE_TYPES + OTHER_TYPES, ids=str)
def test_a_column_of_nothing_but_nulls(kind):
    table = pa.table({"a": pa.nulls(5, kind), "b": pa.nulls(5, pa.list_(kind))})
    data = write(table, bloom_filters=("a",))
    assert_same(read(data), table)
    assert [column.null_count for column in read_with_pyarrow(data)] == [5, 5]


UNION_ROWS = st.lists(
    st.tuples(st.none() | st.integers(-(2**31), 2**31 - 1) | st.text(max_size=5)), max_size=30
)


@given(UNION_ROWS)
def test_unions_with_pyorc(rows):
    sink = io.BytesIO()
    with pyorc.Writer(sink, "struct<u:uniontype<int,string>>") as other:
        other.writerows(rows)
    table = read(sink.getvalue())
    table.validate(full=True)
    assert [(value,) for value in table["u"].to_pylist()] == rows
    assert list(pyorc.Reader(io.BytesIO(write(table[1:])))) == rows[1:]


def test_sparse_unions_and_runs_survive():
    variants = [pa.array([1, None, 3, 4]), pa.array(["a", "b", None, "d"])]
    sparse = pa.UnionArray.from_sparse(
        pa.array([5, 5, 9, 9], pa.int8()), variants, ["n", "s"], [5, 9]
    )
    runs = pa.RunEndEncodedArray.from_arrays(pa.array([3, 4], pa.int32()), pa.array(["x", None]))
    table = pa.table({"union": sparse, "runs": runs})
    assert_same(read(write(table)), table)


@given(
    st.sampled_from(["America/Los_Angeles", "Asia/Kolkata", "Australia/Lord_Howe"]),
    st.lists(
        st.datetimes(datetime.datetime(1971, 1, 1), datetime.datetime(2100, 1, 1)), min_size=1
    ),
)
def test_the_writers_zone_gives_the_wall_clock(name, moments):
    zone, sink = zoneinfo.ZoneInfo(name), io.BytesIO()
    instants = [moment.replace(tzinfo=datetime.UTC) for moment in moments]
    schema = "struct<wall:timestamp,instant:timestamp with local time zone>"
    with pyorc.Writer(sink, schema, timezone=zone) as other:
        other.writerows([(instant, instant) for instant in instants])
    table = read(sink.getvalue(), timestamps=Timestamps("us"))
    assert table["instant"].to_pylist() == instants
    assert table["wall"].to_pylist() == [i.astimezone(zone).replace(tzinfo=None) for i in instants]


def test_fractions_around_1970_are_exact():
    nanos = [s * 10**9 + n for s in (-2, -1, 0) for n in (0, 1, 999_999, 10**6, 5 * 10**8)]
    table = pa.table({"t": pa.array([*nanos, -(2**63), 2**63 - 1], pa.timestamp("ns"))})
    assert read(write(table)).equals(table)
    assert read_with_pyarrow(write(table[:-2])).equals(table[:-2])
    assert read(write_with_pyarrow(table[:-2])).equals(table[:-2])


def test_timestamps_beyond_nanoseconds():
    table = pa.table({"t": [datetime.datetime(9999, 12, 31, 1, 2, 3, 456_789)]})
    foreign = edited(write(table), lambda *_: None)
    assert read(foreign).equals(table)
    assert read(foreign, timestamps=Timestamps("ms"))["t"][0].as_py().microsecond == 456_000
    bare = edited(foreign, lambda footer, _: footer.ClearField("statistics"))
    with pytest.raises(TimestampRangeError, match='timestamp_unit="us"') as raised:
        read(bare)
    assert read(bare, timestamps=Timestamps(None, frozenset([raised.value.column]))).equals(table)


def test_char_is_padded_in_the_file_only():
    schema = hive.parse_schema("c char(3), v varchar(3)")
    table = pa.table([["é", "é", None, "é", "abc"]] * 2, schema)
    data = write(table)
    assert str(pyorc.Reader(io.BytesIO(data)).schema) == "struct<c:char(3),v:varchar(3)>"
    assert read_with_pyarrow(data)["c"][0].as_py() == "é  "
    assert read(data).equals(table, check_metadata=True)
    with pytest.raises(SchemaError, match=r"4 characters does not fit varchar\(3\)"):
        write(pa.table([["a"], ["abcd"]], schema))


def test_metadata_nullability_and_a_pandas_frame_survive():
    levels = pd.Categorical(["high", "low"], ["low", "unused", "high"], ordered=True)
    frame = pd.DataFrame({"level": levels, "n": [1, 2]}, pd.Index(["x", "y"], name="key"))
    pd.testing.assert_frame_equal(read(write(pa.Table.from_pandas(frame))).to_pandas(), frame)
    field = pa.field("a", pa.int32(), False, {"unit": "m", "raw": b"\xff"})
    table = pa.table([[1]], pa.schema([field], {"owner": b"\x00\xfe"}))
    assert read(write(table)).equals(table, check_metadata=True)
    other = pyorc.Reader(io.BytesIO(write(table)))
    assert other.user_metadata == {"owner": b"\x00\xfe"}
    assert other.schema["a"].attributes["unit"] == "m"


def test_a_note_that_another_writer_carried_over_is_ignored():
    carried = read_with_pyarrow(write(pa.table({"a": pa.array([1], pa.uint8())})))
    assert b"ARROW:field" in carried.schema.field("a").metadata
    table = pa.table([[-300]], carried.schema)
    assert read(write_with_pyarrow(table)).equals(table)
    assert read(write(table)).equals(table)


def test_others_read_sensible_values():
    table = pa.table({"a": pa.array([2**64 - 1], pa.uint64()), "b": pa.array([200], pa.uint8())})
    assert read_with_pyarrow(write(table)).to_pylist() == [
        {"a": decimal.Decimal(2**64 - 1), "b": 200}
    ]


def test_legacy_is_what_hive_2_reads():
    table = pa.table({"t": pa.array([1], pa.timestamp("us", "UTC"))})
    data = write(table, "gzip", compat="legacy")
    other = pyorc.Reader(io.BytesIO(data))
    assert (other.writer_id, other.writer_version) == ("ORC_JAVA_WRITER", 4)
    assert (str(other.schema), other.compression.name) == ("struct<t:timestamp>", "ZLIB")
    assert read(data).equals(table)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"compression": "bzip2"}, "no codec 'bzip2'; use none, zlib"),
        ({"compat": "legacy"}, "no codec 'zstd'; use none, zlib, snappy, gzip$"),
        ({"properties": {"orc.compress.size": 2**23}}, "orc.compress.size must be from"),
        ({"properties": {"orc.stripe.size": "big"}}, "orc.stripe.size must be a number"),
        ({"properties": {"orc.create.index": "no"}}, "true or false"),
        ({"properties": {"orc.write.format": "0.11"}}, "only be 0.12"),
        (
            {"properties": {"orc.create.index": False}, "bloom_filters": ("a",)},
            "need the row index",
        ),
    ],
)
def test_options_that_are_refused(arguments, message):
    with pytest.raises(UnsupportedError, match=message):
        write(pa.table({"a": [1]}), **arguments)


@pytest.mark.parametrize("kind", [pa.month_day_nano_interval(), pa.decimal256(39, 0)], ids=str)
def test_types_that_are_refused(kind):
    with pytest.raises(UnsupportedError, match="no type that holds"):
        write(pa.table({"a": pa.nulls(1, pa.list_(kind))}))


def test_values_that_could_not_be_read_back_are_refused():
    with pytest.raises(SchemaError, match="not UTF-8"):
        write(pa.table({"a": pa.array([b"\xff"]).view(pa.string())}))
    wide = pa.array([1000], pa.decimal128(4)).buffers()
    with pytest.raises(SchemaError, match="more digits"):
        write(pa.table({"a": pa.Array.from_buffers(pa.decimal128(3), 1, wide)}))


def test_what_lies_under_a_null_is_not_written():
    mask, offsets = pa.array([False, True, False]), pa.array([0, 1, 2, 3], pa.int32())
    strings = pa.array(["a", "secret", "c"])
    hidden = [pa.py_buffer(b"\x05"), *strings.buffers()[1:]]
    table = pa.table(
        {
            "s": pa.Array.from_buffers(pa.string(), 3, hidden),
            "l": pa.ListArray.from_arrays(offsets, strings, mask=mask),
            "r": pa.StructArray.from_arrays([strings], ["x"], mask=mask),
        }
    )
    data = write(table, "none")
    assert b"secret" not in data
    assert read_with_pyarrow(data).equals(table)


def test_a_row_that_is_null_altogether():
    sink = io.BytesIO()
    with pyorc.Writer(sink, "struct<a:int>", row_index_stride=4) as other:
        other.writerows([(n,) if n % 3 else None for n in range(20)])
    table = read_from(open_orc(sink.getvalue()), rows=np.arange(20) > 13)
    assert table["a"].to_pylist() == [14, None, 16, 17, None, 19]


def test_a_stripe_footer_without_a_zone_or_its_empty_streams():
    def thin_out(streams, footer):
        footer.ClearField("writer_timezone")
        for key in [key for key, stored in streams.items() if not stored]:
            del streams[key]

    noon = datetime.datetime(2020, 7, 1, 12)
    table = pa.table({"t": [noon] * 9, "s": pa.nulls(9, pa.string())})
    data = with_stripe_edited(write(table, "none", {"orc.row.index.stride": 4}), thin_out)
    assert read_from(open_orc(data), rows=np.arange(9) > 7)["t"].to_pylist() == [noon]
    summer = read(data, properties={"colstore.orc.timezone": "PST"})
    assert summer["t"][0].as_py() == noon.replace(hour=13)


def test_plain_types_on_request():
    table = pa.table({"s": pa.array(["a"], pa.string_view()), "n": pa.array([1], pa.uint8())})
    assert read(write(table), plain_types=True).schema.types == [pa.string(), pa.uint8()]


def test_a_union_under_a_null_struct_and_in_a_list():
    tags, offsets = pa.array([0, 1, 0], pa.int8()), pa.array([0, 0, 1], pa.int32())
    union = pa.UnionArray.from_dense(tags, offsets, [pa.array([1, 2]), pa.array(["a"])])
    struct = pa.StructArray.from_arrays([union], ["u"], mask=pa.array([False, True, False]))
    table = pa.table({"s": struct, "l": pa.ListArray.from_arrays([0, 1, 3, 3], union)})
    reader = open_orc(write(table, properties={"orc.row.index.stride": 2}))
    assert read_from(reader).equals(table)
    assert reader.verify(Workers(1)).damage == []


@pytest.mark.parametrize(("index", "count"), [(pa.int8(), 128), (pa.uint8(), 256)], ids=str)
def test_a_full_dictionary_keeps_its_order(index, count):
    entries = pa.array([str(n) for n in range(count)])
    column = pa.DictionaryArray.from_arrays(pa.array([count - 1, 3], index), entries, ordered=True)
    assert read(write(pa.table({"a": column})))["a"].chunk(0).dictionary.equals(entries)


@pytest.mark.parametrize("dictionary", [0.0, 1.0])
def test_strings_that_are_not_utf8_can_be_read_as_binary(dictionary):
    latin = pa.array([b"caf\xe9", None, b"tea"] * 2)
    table = pa.table({"a": latin.view(pa.string())})
    data = write_with_pyarrow(table, dictionary_key_size_threshold=dictionary)
    with pytest.raises(CorruptFileError, match=r"colstore\.orc\.strings\.as\.binary=true"):
        read(data)
    found = read(data, properties={"colstore.orc.strings.as.binary": "true"})
    assert found.equals(pa.table({"a": latin}))


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_the_first_and_last_tick_of_each_unit(unit):
    table = pa.table({"a": pa.array([-(2**63), 2**63 - 1, -1], pa.timestamp(unit))})
    data = write(table, bloom_filters=("a",))
    assert read(data).equals(table)
    assert open_orc(data).verify(Workers(1)).damage == []


def test_large_dictionary_entries_are_expanded_a_few_rows_at_a_time(monkeypatch):
    column = pa.DictionaryArray.from_arrays(np.zeros(1000, np.int32), ["x" * 10_000])
    sizes, hold = [], writer.OrcWriter._hold
    monkeypatch.setattr(writer, "_CONVERTED_BYTES", 1 << 20)
    monkeypatch.setattr(
        writer.OrcWriter, "_hold", lambda self, rows: (sizes.append(rows.nbytes), hold(self, rows))
    )
    assert read(write(pa.table({"a": column})))["a"].chunk(0).equals(column)
    assert max(sizes) <= 1 << 20


def test_a_tiny_file_has_no_row_index_unless_it_is_asked_for():
    table = pa.table({"a": range(1000)})
    plain, asked = write(table), write(table, properties={"orc.create.index": "true"})
    strides = [open_orc(data).tail.footer.row_index_stride for data in (plain, asked)]
    assert strides == [0, 10_000] and len(plain) < len(asked)
    assert open_orc(plain).split_zones([("a",)])["a",].upper[0].as_py() == 999
    other = pyorc.Reader(io.BytesIO(plain))
    other.seek(998)
    assert other.read() == [(998,), (999,)]


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("codec", ["none", "lz4"])
def test_long_columns_of_strings_that_change_on_the_way(codec, threads):
    random, rows = np.random.default_rng(0), 90_000
    unique = pa.array(random.integers(0, 2**62, rows)).cast(pa.string())
    few = unique.take(random.integers(0, 50, rows))
    late_nulls = pa.array(np.arange(rows), mask=np.arange(rows) == 55_555)
    turning = pa.chunked_array([few[:40_000], unique[40_000:]])
    table = pa.table({"unique": unique, "few": few, "turning": turning, "n": late_nulls})
    data = write(table, codec, threads=threads, bloom_filters=("turning",))
    assert data == write(table, codec, bloom_filters=("turning",))
    assert read_with_pyarrow(data).equals(table)
    reader = open_orc(data)
    encodings = [column.encodings for column in reader.describe().columns]
    assert encodings == [["DIRECT_V2"], ["DICTIONARY_V2"], ["DIRECT_V2"], ["DIRECT_V2"]]
    assert reader.verify(Workers(1)).damage == []

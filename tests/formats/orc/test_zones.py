"""Statistics and bloom filters: that they hold, that they prune, and which are not trusted."""

import decimal
import io
import math

import numpy as np
import pyarrow as pa
import pyorc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colstore.formats.orc import proto
from colstore.formats.orc.proto import StreamKind
from colstore.formats.orc.provenance import Provenance
from colstore.threads import Workers
from colstore.types import hive
from tests import reference
from tests.formats.orc.helpers import edited, open_orc, read, write, write_with_pyarrow
from tests.strategies import tables

OLD, UTF8 = StreamKind.BLOOM_FILTER, StreamKind.BLOOM_FILTER_UTF8
SAMPLE = pa.table(
    {
        "byte": pa.array([1, 2], pa.int8()),
        "long": [1, 2],
        "text": ["a", "b"],
        "time": pa.array([10**18 + 1, 2 * 10**18 + 2], pa.timestamp("ns")),
        "short": pa.array([1, 2], pa.decimal128(18, 2)),
        "wide": pa.array([1, 2], pa.decimal128(19, 0)),
        "flag": [False, True],
    }
)


def file_zone(data, *path):
    return open_orc(data).file_zones([path])[path]


def bounds(zones):
    return zones.lower[0].as_py(), zones.upper[0].as_py()


def with_statistics(values, **fields):
    def edit(footer, _):
        footer.statistics[1].CopyFrom(proto.new("ColumnStatistics", **fields))

    return file_zone(edited(write(pa.table({"a": values})), edit), "a")


def test_bounds_are_tight_at_every_level():
    reader = open_orc(write(SAMPLE, properties={"orc.create.index": True}))
    paths = [(name,) for name in SAMPLE.column_names]
    split = reader.splits()[0]
    for level in (
        reader.file_zones(paths),
        reader.split_zones(paths),
        reader.index_zones(split, paths),
    ):
        for (name,), zones in level.items():
            assert pa.concat_arrays([zones.lower, zones.upper]).equals(SAMPLE[name].chunk(0))
            assert not zones.may_be_null[0] and not zones.may_be_nan[0]
        assert list(level) == paths


@given(tables(), st.sampled_from([3, 1000]))
def test_pyarrows_statistics_and_filters_hold(table, stride):
    data = write_with_pyarrow(
        table.combine_chunks(),
        row_index_stride=stride,
        bloom_filter_columns=list(range(1, table.num_columns + 1)),
    )
    assert open_orc(data).verify(Workers(1)).damage == []


@pytest.mark.parametrize(
    ("writer", "version", "software", "lowest", "highest"),
    [
        (0, 0, "", "byte long short wide flag", ""),
        (0, 5, "", "byte long text short wide flag", None),
        (0, 6, "", "byte long text time wide flag", None),
        (0, 7, "", "byte long text time short wide flag", None),
        (1, 6, "2.0.0", "long text time short wide flag", None),
        (4, 6, "", "byte long text time short wide flag", None),
    ],
)
def test_bounds_that_are_not_trusted(writer, version, software, lowest, highest):
    def edit(footer, postscript):
        footer.writer, footer.software_version = writer, software.encode()
        postscript.writer_version = version

    data = edited(write(SAMPLE), edit)
    zones = {name: file_zone(data, name) for name in SAMPLE.column_names}
    assert [name for name in zones if zones[name].lower[0].is_valid] == lowest.split()
    known = [name for name in zones if zones[name].upper[0].is_valid]
    assert known == (lowest if highest is None else highest).split()


@pytest.mark.parametrize(
    ("provenance", "stream", "encoding", "trusted"),
    [
        ((0, 2, ""), OLD, 0, "byte long"),
        ((0, 5, ""), OLD, 0, "byte long text"),
        ((0, 6, ""), OLD, 0, "byte long text time"),
        ((0, 5, ""), UTF8, 0, "byte long text short wide"),
        ((0, 9, ""), UTF8, 1, "byte long text time short wide"),
        ((0, 9, ""), UTF8, 2, ""),
        ((1, 6, ""), UTF8, 1, ""),
        ((1, 6, "1.6.11"), UTF8, 1, ""),
        ((1, 6, "1.7.0"), UTF8, 1, ""),
        ((1, 6, "1.6.12"), UTF8, 1, "long text time short wide"),
    ],
)
def test_filters_that_are_not_trusted(provenance, stream, encoding, trusted):
    columns, writer = open_orc(write(SAMPLE)).columns, Provenance(*provenance)
    found = [name for name in columns if writer.trusts_bloom(columns[name], stream, encoding)]
    assert found == trusted.split()


def test_nan_and_the_sum():
    def zone(**known):
        return with_statistics([1.0], number_of_values=1, double_statistics=known)

    sound, no_sum = zone(minimum=0.0, maximum=-0.0, sum=0), zone(minimum=1, maximum=2)
    assert (str(bounds(sound)), sound.may_be_nan[0]) == ("(-0.0, 0.0)", False)
    assert (bounds(no_sum), no_sum.may_be_nan[0]) == ((1, 2), True)
    assert bounds(zone(minimum=1, maximum=2, sum=math.nan)) == (None, None)
    assert bounds(zone(minimum=math.nan, maximum=math.nan)) == (None, None)
    assert file_zone(write(pa.table({"a": [1, math.nan]})), "a").may_be_nan[0]


def test_what_is_known_of_nulls():
    assert with_statistics([1], number_of_values=1).may_be_null[0]
    bogus = with_statistics([1], number_of_values=0, has_null=False)
    assert bogus.may_be_null[0] and bogus.may_have_value[0]
    assert not with_statistics([1], number_of_values=0, has_null=True).may_have_value[0]
    nested = pa.table({"s": [{"x": 1}, None]})
    for data in write(nested), write_with_pyarrow(nested):
        assert file_zone(data, "s", "x").may_be_null[0]


def test_long_strings():
    known = {"lower_bound": b"a", "upper_bound": b"c"}
    assert bounds(with_statistics(["b"], number_of_values=1, string_statistics=known)) == ("a", "c")
    reader = open_orc(write(pa.table({"long": ["a" * 1025], "short": ["a" * 1024]})))
    written = [s.HasField("string_statistics") for s in reader.tail.footer.statistics[1:]]
    assert written == [False, True]


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(b"1E+1", b"10.001", ["10.00", "10.01"]), (b"junk", b"1E+999999999", ["None", "None"])],
)
def test_decimal_bounds_are_rounded_outward(low, high, expected):
    known = {"minimum": low, "maximum": high}
    zones = with_statistics(SAMPLE["short"], number_of_values=2, decimal_statistics=known)
    assert list(map(str, bounds(zones))) == expected


def test_missing_nanoseconds_widen_the_millisecond():
    known = {"minimum_utc": 10**12, "maximum_utc": 10**12, "minimum": 0, "maximum": 0}
    zones = with_statistics(SAMPLE["time"], number_of_values=2, timestamp_statistics=known)
    assert (zones.lower[0].value, zones.upper[0].value) == (10**18, 10**18 + 999_999)


def test_char_bounds_hold_without_the_padding():
    table = pa.table([["a", "a\t"]], hive.parse_schema("c char(4)"))
    assert open_orc(write(table, bloom_filters=("c",))).verify(Workers(1)).damage == []


@pytest.mark.parametrize(
    "kind",
    [pa.int64(), pa.string(), pa.float64(), pa.decimal128(22, 2), pa.timestamp("ms")],
    ids=str,
)
def test_filters_rule_groups_out(kind):
    values = pa.array(np.arange(4000) * 7919 % 4000).cast(kind)
    data = write(
        pa.table({"a": values}),
        properties={"orc.row.index.stride": 1000, "orc.bloom.filter.columns": "A"},
    )
    reader = open_orc(data)
    zones = reader.index_zones(reader.splits()[0], [("a",)])["a",]
    assert zones.bloom(values[2500:2501], np.ones(4, bool)).tolist() == [False, False, True, False]


def test_the_cpp_reader_prunes_by_our_filters():
    values = [f"v{n * 7919 % 4000}" for n in range(4000)]
    data = write(
        pa.table({"a": values}), "zlib", {"orc.row.index.stride": 1000}, bloom_filters=("a",)
    )
    wanted = pyorc.PredicateColumn(pyorc.TypeKind.STRING, "a") == values[2500]
    assert [a for (a,) in pyorc.Reader(io.BytesIO(data), predicate=wanted)] == values[2000:3000]


def test_hives_filters_rule_groups_out():
    reader = open_orc(reference.HIVE / "orc/many_bloom.orc")
    zones = reader.index_zones(reader.splits()[0], [("tag",)])["tag",]
    assert not zones.bloom(pa.array(["absent"]), np.ones(len(zones.lower), bool)).any()


def may_hold(data, values):
    reader = open_orc(data)
    zones = reader.index_zones(reader.splits()[0], [("a",)])["a",]
    return not zones.bloom or bool(zones.bloom(values, np.ones(1, bool))[0])


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("float", 0.1),
        ("double", 0.1),
        ("tinyint", -3),
        ("smallint", -3),
        ("char(4)", "ab"),
        ("char(4)", "abcdef"),
        ("varchar(2)", "ééé"),
        ("decimal(9,2)", decimal.Decimal("1.50")),
        ("decimal(30,0)", decimal.Decimal(100)),
    ],
)
def test_a_value_that_cpp_rounded_padded_or_cut_is_still_found(kind, value):
    sink = io.BytesIO()
    with pyorc.Writer(sink, f"struct<a:{kind}>", bloom_filter_columns=["a"]) as writer:
        writer.write((value,))
    assert may_hold(sink.getvalue(), read(sink.getvalue())["a"].chunk(0))


def test_a_char_that_old_java_padded_by_bytes_is_still_found():
    def edit(footer, _):
        footer.types[1].kind, footer.types[1].maximum_length = proto.Kind.CHAR, 4

    data = edited(write(pa.table({"a": ["é  ", "ab  "]}), bloom_filters=("a",)), edit)
    assert [may_hold(data, pa.array([text])) for text in ("é", "ab", "zz")] == [True, True, False]


def test_hive_2_learns_of_a_nan_from_the_maximum():
    table = pa.table({"nan": [3, math.nan], "plain": [3.0, 4.0]})
    known = open_orc(write(table, "zlib", compat="legacy")).tail.footer.statistics
    assert [str(column.double_statistics.maximum) for column in known[1:]] == ["nan", "4.0"]

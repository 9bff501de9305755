"""Files that other readers open although they bend the format, and values that need care."""

import decimal
import io
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyorc
import pytest

import colstore as cs
from colstore.formats.orc import proto
from colstore.formats.orc.footer import Tail
from colstore.formats.orc.proto import Kind
from colstore.io import Source
from tests.formats.orc.helpers import edited, read, read_with_pyarrow, write, write_with_pyarrow


def tail_of(data):
    return Tail(Source(io.BytesIO(data)))


@pytest.mark.parametrize(
    ("unit", "value"), [("ms", -1), ("ms", -999), ("us", -999_000), ("ns", -1)]
)
def test_the_last_second_of_1969_needs_latest(unit, value):
    table = pa.table({"t": pa.array([[0, None, value]], pa.list_(pa.timestamp(unit, "UTC")))})
    for compat in "standard", "legacy":
        with pytest.raises(cs.SchemaError, match='compat="latest"'):
            write(table, "zlib", compat=compat)
    assert read(write(table, compat="latest")).equals(table)


@pytest.mark.parametrize(("unit", "value"), [("s", -1), ("ms", -1000), ("us", -999_001)])
def test_the_times_just_before_it_are_standard(unit, value):
    table = pa.table({"t": pa.array([value], pa.timestamp(unit))})
    assert read_with_pyarrow(write(table, compat="standard")).cast(table.schema).equals(table)


def test_an_unknown_encoding_matters_only_to_integers(tmp_path):
    table = pa.table({"s": [{"a": 1}]})
    data = write_with_pyarrow(table, compression="uncompressed")
    stripe = tail_of(data).footer.stripes[0]
    start = stripe.offset + stripe.index_length + stripe.data_length
    stored = data[start : start + stripe.footer_length]

    def with_unknown(column):
        footer = proto.parse("StripeFooter", stored)
        footer.columns[column].kind = 99
        return io.BytesIO(data.replace(stored, footer.SerializeToString()))

    assert cs.read_table(with_unknown(1)).equals(table)
    assert cs.inspect(with_unknown(1)).rows == 1
    with pytest.raises(cs.UnsupportedError, match="unknown encoding 99"):
        cs.read_table(with_unknown(2))


def test_repeated_names_are_numbered():
    inner = pa.StructArray.from_arrays([[4], [5]], ["x", "x"])
    data = write_with_pyarrow(pa.table([[1], inner, [3]], names=["a", "b", "a"]))
    assert read(data).to_pylist() == [{"a": 1, "b": {"x": 4, "x_2": 5}, "a_2": 3}]
    found = cs.read_table(io.BytesIO(data), columns="b.x_2", filters="a_2 = 3")
    assert found.to_pylist() == [{"b": {"x_2": 5}}]


@pytest.mark.parametrize("name", ["c", "_col0"])
@pytest.mark.parametrize(
    ("value", "claim", "declared"),
    [
        (2**40, {"kind": Kind.INT}, "bigint"),
        (-(2**20), {"kind": Kind.SHORT}, "int"),
        (decimal.Decimal("1234.5"), {"precision": 4}, "decimal(10,2)"),
        (b"\xff\x00", {"kind": Kind.STRING}, "binary"),
        (b"\xff", {"kind": Kind.CHAR, "maximum_length": 1}, "binary"),
    ],
)
def test_a_declared_type_reads_values_beyond_the_files(name, value, claim, declared):
    def mislabel(footer, _):
        for key, claimed in claim.items():
            setattr(footer.types[-1], key, claimed)

    for cell, kind in (value, declared), ([{"m": value}], f"array<struct<m:{declared}>>"):
        data = edited(write_with_pyarrow(pa.table({name: [cell]})), mislabel)
        with pytest.raises(cs.CorruptFileError):
            cs.read_table(io.BytesIO(data))
        filters = [("c", "=", value)] if cell is value else None
        found = cs.read_table(io.BytesIO(data), schema=f"c {kind}", filters=filters)
        assert found.to_pylist() == [{"c": cell}]


def test_a_table_with_no_columns(tmp_path):
    with pyorc.Writer(sink := io.BytesIO(), "struct<>") as writer:
        writer.writerows([(), (), ()])
    assert cs.read_table(io.BytesIO(sink.getvalue())).shape == (3, 0)
    assert cs.verify(io.BytesIO(sink.getvalue())).ok
    cs.convert(io.BytesIO(sink.getvalue()), tmp_path / "t.orc", verify=True)
    assert cs.read_table(tmp_path / "t.orc").shape == (3, 0)
    assert len(pyorc.Reader(io.BytesIO((tmp_path / "t.orc").read_bytes()))) == 3


def test_stripes_that_another_writer_appended():
    ours = write(pa.table({"a": [1, 2]}), "none")
    theirs = write_with_pyarrow(pa.table({"a": [30]}), compression="uncompressed")
    tail, added = tail_of(ours), tail_of(theirs).footer.stripes[0]
    length = added.index_length + added.data_length + added.footer_length
    body = ours[: tail.metadata_offset] + theirs[added.offset :][:length]

    def closed():
        footer = tail.footer.SerializeToString()
        tail.postscript.ClearField("checksum")
        tail.postscript.footer_length, tail.postscript.metadata_length = len(footer), 0
        ending = tail.postscript.SerializeToString()
        return body + footer + ending + bytes([len(ending)])

    with pytest.raises(cs.CorruptFileError, match="lost its checksum"):
        read(closed())
    added.offset = tail.metadata_offset
    tail.footer.stripes.append(added)
    tail.footer.number_of_rows = 3
    for statistics in tail.footer.statistics:
        statistics.Clear()
    assert read(closed())["a"].to_pylist() == [1, 2, 30]
    assert read_with_pyarrow(closed())["a"].to_pylist() == [1, 2, 30]
    assert cs.verify(io.BytesIO(closed())).ok


@pytest.mark.parametrize("beside", [{}, {"wall": [datetime(2020, 3, 8, 2, 30)] * 5}])
def test_instants_in_a_timestamp_show_the_zones_wall_clock(beside):
    zone, repeated = "America/New_York", datetime(2020, 11, 1, 5, 30, tzinfo=UTC)
    moments = [repeated, None, datetime(1850, 1, 1, tzinfo=UTC), datetime(1960, 7, 1, tzinfo=UTC)]
    table = pa.table({"t": [*moments, repeated + timedelta(hours=1)], **beside})
    data = write(table, "zlib", compat="legacy", time_zone=zone, bloom_filters=("t",))
    walls = [
        t and t.astimezone(ZoneInfo(zone)).replace(tzinfo=None) for t in table["t"].to_pylist()
    ]
    assert read(data).to_pydict() == {"t": walls, **beside}
    assert read_with_pyarrow(data)["t"].to_pylist()[3:] == walls[3:]
    assert cs.verify(io.BytesIO(data)).ok
    assert len(cs.read_table(io.BytesIO(data), filters="t = '2020-11-01 01:30:00'")) == 2
    kept = 4 if beside else 5
    assert read(data, schema=table.schema)[:kept].equals(table[:kept])
    found = cs.read_table(io.BytesIO(data), schema=table.schema, filters=[("t", "=", moments[3])])
    assert len(found) == 1


def dictionary(entries, ordered):
    return pa.DictionaryArray.from_arrays(pa.array([0], pa.int8()), entries, ordered=ordered)


@pytest.mark.parametrize(
    ("parts", "entries", "ordered"),
    [(["ca", "cba"], "cba", True), (["ab", "ba"], "ab", False), (["b", "a"], "ba", False)],
)
def test_categories_stay_ordered_only_if_they_agree(parts, entries, ordered):
    column = pa.chunked_array([dictionary(list(part), True) for part in parts])
    found = read(write(pa.table({"c": column})))["c"].chunk(0)
    assert (found.dictionary.to_pylist(), found.type.ordered) == (list(entries), ordered)
    assert found.to_pylist() == column.to_pylist()


def test_many_categories_are_kept_under_wider_indices():
    names = [f"category {n}" for n in range(10_000, 0, -1)]
    column = pa.chunked_array(
        [dictionary(names[n : n + 100], False) for n in range(0, 10_000, 100)]
    )
    found = read(write(pa.table({"c": column})))["c"].chunk(0)
    assert (found.dictionary.to_pylist(), found.type.index_type) == (names, pa.int16())


def test_a_nested_dictionary_claims_no_order():
    table = pa.table({"s": pa.StructArray.from_arrays([dictionary(["b", "a"], True)], ["c"])})
    assert not read(write(table))["s"].type[0].type.ordered

"""Statistics, page indexes and bloom filters: what we write, and what we trust."""

import datetime
import decimal
import math
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colstore.threads import Workers
from colstore.types.conversion import convert_column
from tests.formats.parquet import files
from tests.strategies import HIVE_TYPES, OTHER_TYPES, exact_values, tables

C = ("c",)


def comparable(array):
    is_float = pa.types.is_floating(array.type)
    return array.to_pylist() if is_float else exact_values(array)


def assert_encloses(zones, column):
    values = comparable(convert_column(column, zones.lower.type))
    lower, upper = comparable(zones.lower), comparable(zones.upper)
    for zone, (start, stop) in enumerate(pairwise(zones.edges)):
        for value in values[start:stop]:
            if value is None:
                assert zones.may_be_null[zone]
            elif value != value:
                assert zones.may_be_nan[zone]
            else:
                assert zones.may_have_value[zone]
                assert lower[zone] is None or lower[zone] <= value
                assert upper[zone] is None or value <= upper[zone]


@given(tables(st.sampled_from(HIVE_TYPES + OTHER_TYPES)), st.booleans())
def test_zones_enclose_the_data(table, ours):
    if ours:
        small = {"page.row.count.limit": 3, "block.row.count.limit": 10}
        data = files.write(table, settings=small, bloom_filters=tuple(table.column_names))
    else:
        data = files.arrow_write(
            table, row_group_size=10, max_rows_per_page=3, write_page_index=True
        )
    reader = files.opened(data)
    paths = [(name,) for name in table.column_names]
    for (name,), zones in [*reader.file_zones(paths).items(), *reader.split_zones(paths).items()]:
        assert_encloses(zones, table[name])
        if zones.bloom:
            plain = convert_column(table[name], zones.lower.type)
            for zone, (start, stop) in enumerate(pairwise(zones.edges)):
                for value in plain[start:stop].drop_null()[:2]:
                    assert zones.bloom(pa.repeat(value, 1), zones.may_have_value)[zone]
    for split in reader.splits():
        for (name,), zones in reader.index_zones(split, paths).items():
            assert_encloses(zones, table[name][10 * split.number :])
    assert sum(region.length for region in reader.describe().regions) == len(data)


def test_zones_are_tight_and_reach_into_structs():
    table = pa.table({"c": [{"n": n} if n < 6 else None for n in range(8)], "l": [[1]] * 8})
    reader = files.opened(files.write(table, settings={"page.row.count.limit": 2}))
    paths = [("c", "n"), ("c",), ("l",), ("c", "other"), ("missing",)]
    [zones] = reader.index_zones(reader.splits()[0], paths).values()
    assert (zones.lower.to_pylist(), zones.upper.to_pylist()) == ([0, 2, 4, None], [1, 3, 5, None])
    assert list(zones.may_be_null) == list(~zones.may_have_value) == [False, False, False, True]


def test_a_lookup_reads_few_bytes_in_few_requests():
    random = np.random.default_rng(0)
    table = pa.table({"key": np.arange(200_000), "x": random.random(200_000)})
    data = files.write(table, settings={"page.row.count.limit": 2000})
    reader = files.opened(data)
    assert list(files.read_pieces(reader, rows=[77_777, 77_778])) == [table[77_777:77_778]]
    stats = reader.footer.file.source.stats
    assert stats.bytes_read < 0.02 * len(data)
    assert stats.requests <= 6


@pytest.mark.parametrize("wrap", [False, True])
def test_the_first_rows_are_cheap_without_an_index(wrap):
    numbers = pa.array(np.random.default_rng(0).random(400_000))
    table = pa.table(
        {"x": pa.ListArray.from_arrays(np.arange(0, 400_001, 2), numbers) if wrap else numbers}
    )
    data = files.arrow_write(table, use_dictionary=False, max_rows_per_page=10_000)
    reader = files.opened(data)
    assert list(files.read_pieces(reader, rows=[0, 10])) == [table[:10]]
    assert reader.footer.file.source.stats.bytes_read < len(data) / 5


def statistics_of(values, kind=None):
    data = files.write(
        pa.table({"c": pa.array(values * 2, kind)}), settings={"page.row.count.limit": 1}
    )
    return files.metadata(data).row_group(0).column(0), files.opened(data)


def test_float_bounds():
    chunk, reader = statistics_of([0.0, 0.0])
    assert (str(chunk.statistics.min), str(chunk.statistics.max)) == ("-0.0", "0.0")
    assert not reader.split_zones([C])[C].may_be_nan.any()
    chunk, reader = statistics_of([1.0, math.nan])
    assert not chunk.statistics.has_min_max
    assert not chunk.has_column_index
    assert reader.split_zones([C])[C].may_be_nan.all()


@pytest.mark.parametrize(
    ("value", "upper"),
    [
        ("a" * 600, "a" * 511 + "b"),
        ("a" + "é" * 600, "a" + "é" * 254 + "ê"),
        ("\ud7ff" * 600, "\ud7ff" * 169 + "\ue000"),
        ("a" + "\U0010ffff" * 600, "b"),
        ("\U0010ffff" * 600, None),
        (b"a" + b"\xff" * 600, b"b"),
        (b"\xff" * 600, None),
    ],
    ids=range(7),
)
def test_long_bounds_are_cut_outwards(value, upper):
    chunk, reader = statistics_of([value])
    assert reader.split_zones([C])[C].upper.to_pylist() == [upper]
    assert chunk.has_column_index == (upper is not None)
    assert reader.verify(Workers(1)).damage == []


def bounds_with(values, kind=None, statistics=None, **footer):
    def change(fields):
        fields.update(footer)
        if statistics is not None:
            files.first_chunk(fields)["statistics"] = statistics

    data = files.with_footer(files.arrow_write(pa.table({"c": pa.array(values, kind)})), change)
    zones = files.opened(data).split_zones([C])[C]
    return (*zones.lower.to_pylist(), *zones.upper.to_pylist())


def test_what_is_distrusted():
    unknown, one, two = (None, None), (1).to_bytes(4, "little"), (2).to_bytes(4, "little")
    words = ["a", "b"]
    assert bounds_with(words) == ("a", "b")
    assert bounds_with(words, column_orders=None) == unknown
    assert bounds_with(words, column_orders=[{}]) == unknown
    for writer in (None, b"parquet-mr", b"parquet-mr version 1.9.0", b"parquet-cpp version 1.2.0"):
        assert bounds_with(words, created_by=writer) == unknown
    assert bounds_with(words, statistics={"min": b"a", "max": b"b"}) == unknown
    same = {"min": b"a", "max": b"a"}
    assert bounds_with(words, statistics=same) == unknown
    assert bounds_with([1, 2], pa.int32(), {"min": one, "max": two}) == (1, 2)
    assert bounds_with([1, 2], pa.uint32(), {"min": one, "max": two}) == unknown
    assert bounds_with([1, 2], pa.int32(), {"min_value": two, "max_value": one}) == unknown
    assert bounds_with([1, 2], pa.int32(), {"min_value": b"1", "max_value": two}) == (None, 2)
    assert bounds_with(words, statistics={"min_value": b"a", "max_value": b"\xc3"}) == ("a", None)
    nan, zero = np.float64("nan").tobytes(), bytes(8)
    assert bounds_with([0.0], statistics={"min_value": zero, "max_value": nan}) == unknown
    total = [{"IEEE_754_TOTAL_ORDER": {}}]
    both = {"min_value": zero, "max_value": zero}
    assert str(bounds_with([0.0], statistics=both, column_orders=total)) == "(-0.0, 0.0)"


def test_page_bounds_that_contradict_their_chunks_are_distrusted():
    def page_bounds(writer=b"other version 1.0.0", **claims):
        def change(fields):
            fields["created_by"] = writer
            files.first_chunk(fields)["statistics"].update(claims)

        table = pa.table({"c": ["b", "c", None, None, "d", "e"]})
        data = files.arrow_write(table, write_page_index=True, max_rows_per_page=2)
        reader = files.opened(files.with_footer(data, change))
        zones = reader.index_zones(reader.splits()[0], [C]).get(C)
        return zones.upper.drop_null().to_pylist() if zones else []

    assert page_bounds() == page_bounds(max_value=b"dd") == ["c", "e"]
    for claim in {"max_value": b"ee"}, {"min_value": b"a"}, {"max_value": b"c"}, {"null_count": 3}:
        assert page_bounds(**claim) == []
    assert page_bounds(b"github.com/segmentio/parquet-go") == []


def test_old_arrow_compared_the_bytes_of_decimals_as_signed():
    kind, numbers = pa.decimal128(20, 0), [1, 128]
    crossed = {"min_value": (128).to_bytes(9), "max_value": (256).to_bytes(9)}
    old = b"parquet-cpp version 1.5.1-SNAPSHOT"
    assert bounds_with([*numbers, 256], kind, crossed, created_by=old) == (None, None)
    assert bounds_with(numbers, kind, created_by=b"parquet-cpp-arrow version 4.0.0") == (1, 128)


@pytest.mark.parametrize(
    ("writer", "is_trusted"),
    [
        (b"parquet-cpp version 1.5.1-SNAPSHOT", False),
        (b"parquet-cpp-arrow version 10.0.1", False),
        (b"parquet-cpp-arrow version 11.0.0", True),
    ],
)
def test_old_arrows_statistics_of_dictionary_arrays(writer, is_trusted):
    words = pa.array(["a", None])
    data = files.arrow_write(pa.table({"c": words.dictionary_encode(), "plain": words}))
    reader = files.opened(files.with_footer(data, lambda fields: fields.update(created_by=writer)))
    zones = reader.split_zones([C, ("plain",)])
    assert (C in zones, ("plain",) in zones) == (is_trusted, True)


def test_a_missing_null_count_is_not_zero():
    data = files.arrow_write(pa.table({"c": [1.0]}), write_statistics=False)
    zones = files.opened(data).split_zones([C])[C]
    assert zones.may_be_null & zones.may_have_value & zones.may_be_nan


def test_blooms_rule_out_most_absent_values():
    data = files.write(pa.table({"c": np.arange(0, 20_000, 2)}), bloom_filters=C)
    zones = files.opened(data).split_zones([C])[C]
    held = [zones.bloom(pa.array([n]), zones.may_have_value)[0] for n in range(400)]
    assert all(held[::2])
    assert sum(held[1::2]) < 8


def test_a_bloom_filter_keeps_to_its_largest_size():
    table = pa.table({"c": np.arange(5000)})
    limits = {"bloom.filter.max.bytes": 1500, "block.size": 20_000}
    reader = files.opened(files.write(table, batch=500, bloom_filters=C, settings=limits))
    assert max(chunk["bloom_length"] for chunk in reader.footer.column_chunks(0)) < 1100
    assert reader.verify(Workers(1)).damage == []


def test_the_sort_order_is_recorded():
    table = pa.table({"s": [{"x": 1, "y": 2}], "a": [1], "b": [2]})
    data = files.write(table, sorted_by=(("b", True), ("a", False)))
    found = files.metadata(data).row_group(0).sorting_columns
    assert [(c.column_index, c.descending, c.nulls_first) for c in found] == [
        (3, True, False),
        (2, False, True),
    ]
    assert files.opened(data).describe().details["sorted_by"] == ["b desc", "a"]


def test_duckdb_is_right_when_it_prunes(tmp_path):
    duckdb = pytest.importorskip("duckdb")
    numbers = [n * 2 - 100 for n in range(100)]
    table = pa.table(
        {
            "i8": pa.array(numbers, pa.int8()),
            "i64": numbers,
            "u32": pa.array([n % 2**32 for n in numbers], pa.uint32()),
            "u64": pa.array([n % 2**64 for n in numbers], pa.uint64()),
            "f": pa.array([math.nan if n == -96 else -float(n) for n in numbers], pa.float32()),
            "d": [math.nan if n == -96 else -float(n) for n in numbers],
            "s": ["é" * (n % 3) + f"{n}" * 300 for n in numbers],
            "small": pa.array(map(decimal.Decimal, numbers), pa.decimal128(9, 2)),
            "large": pa.array(map(decimal.Decimal, numbers), pa.decimal128(30, 2)),
            "day": pa.array(numbers, pa.date32()),
            "at": [datetime.datetime(1970, 1, 1) + datetime.timedelta(0, n, 1) for n in numbers],
            "ms": pa.array(numbers, pa.timestamp("ms")),
        }
    )
    path = tmp_path / "t.parquet"
    small = {"block.row.count.limit": 20, "page.row.count.limit": 5}
    path.write_bytes(files.write(table, settings=small, bloom_filters=tuple(table.column_names)))
    database = duckdb.connect()
    database.execute(f"CREATE VIEW stored AS FROM '{path}'; SET threads = 1")
    database.register("source", table).execute("CREATE TABLE plain AS FROM source")
    for name in table.column_names:
        for value in [table[name][row].as_py() for row in (2, 50)] + [500.0] * (name in "fd"):
            for operator in ("=", ">", "<=", "!="):
                counts = [
                    database.execute(
                        f'SELECT count(*) FROM {source} WHERE "{name}" {operator} ?', [value]
                    ).fetchone()
                    for source in ("stored", "plain")
                ]
                assert counts[0] == counts[1], (name, operator, value)
    probe = f"SELECT bloom_filter_excludes FROM parquet_bloom_probe('{path}', 'i64', -98)"
    assert database.execute(probe).fetchall() == [(False,)] + [(True,)] * 4

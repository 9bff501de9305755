"""Our writer against our reader and pyarrow's, and pyarrow's writer against our reader."""

import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from colstore.arrow.sizes import plain_size
from colstore.errors import LimitError, SchemaError, UnsupportedError
from colstore.types import hive, storage
from colstore.types.conversion import convert_column
from tests.formats.parquet import files
from tests.strategies import HIVE_TYPES, OTHER_TYPES, assert_same, nested_types, ranges_of, tables

CODECS = st.sampled_from(["none", "snappy", "gzip", "lz4", "zstd", "brotli"])
SMALL = st.sampled_from([{}, {"page.row.count.limit": 3, "block.row.count.limit": 11}])
EVERY_TYPE = nested_types(HIVE_TYPES + OTHER_TYPES, every_layout=True)


def assert_same_values(actual, expected):
    kinds = [storage.plain_type(kind) for kind in expected.schema.types]
    plain = [
        pa.table(list(map(convert_column, table.columns, kinds)), table.column_names)
        for table in (actual, expected)
    ]
    assert_same(*plain)


@settings(max_examples=80)
@given(tables(EVERY_TYPE), SMALL, st.sampled_from(["standard", "legacy", "latest"]))
def test_every_type_round_trips(table, small, compat):
    data = files.write(table, "snappy", settings=small, compat=compat)
    assert_same(files.read(data), table)
    assert files.opened(data).verify(files.Workers(1)).damage == []


@given(tables(nested_types()), CODECS, SMALL)
def test_pyarrow_reads_ours(table, codec, small):
    assert_same_values(files.arrow_read(files.write(table, codec, settings=small)), table)


@given(tables(st.sampled_from(OTHER_TYPES)))
def test_pyarrow_reads_our_other_types(table):
    assert_same_values(files.arrow_read(files.write(table)), table)


# pyarrow cannot write these inside a list of structs.
VIEWS = [pa.string_view(), pa.binary_view()]
NESTABLE = [kind for kind in HIVE_TYPES + OTHER_TYPES[:-4] if kind not in VIEWS]


@given(
    tables(nested_types(NESTABLE) | st.sampled_from(NESTABLE + VIEWS)),
    CODECS,
    st.sampled_from(["1.0", "2.0"]),
    st.booleans(),
    st.data(),
)
def test_we_read_any_rows_of_pyarrows(table, codec, version, flag, draw):
    data = files.arrow_write(
        table,
        compression=codec,
        data_page_version=version,
        use_dictionary=draw.draw(st.booleans()),
        write_page_index=flag,
        write_page_checksum=flag,
        store_decimal_as_integer=flag,
        max_rows_per_page=4,
    )
    assert_same_values(files.read(data), table)
    mask = np.array(
        draw.draw(st.lists(st.booleans(), min_size=len(table), max_size=len(table))), bool
    )
    picked = files.read(data, rows=ranges_of(mask))
    expected = [table[start:stop] for start, stop in ranges_of(mask)]
    assert_same_values(picked, pa.concat_tables([table[:0], *expected]))


def varied(rows=3000):
    random = np.random.default_rng(1)
    numbers = random.integers(-(2**63), 2**63, rows)
    nulls = random.random(rows) < 0.1
    return pa.table(
        {
            "rising": np.cumsum(random.integers(0, 9, rows)),
            "wild": pa.array(numbers, mask=nulls),
            "wide_steps": np.cumsum(random.integers(0, 2**40, rows)),
            "int32": (numbers >> 32).astype(np.int32),
            "runs": np.repeat(random.integers(0, 900, rows // 100), 100).astype(np.int16),
            "float": pa.array(random.normal(size=rows).astype(np.float32), mask=nulls),
            "double": random.normal(1000, 1, rows),
            "flag": pa.array(numbers > 0, mask=nulls),
            "sorted": pa.array(
                [f"https://example.org/pages/{n:07}" for n in range(rows)], mask=nulls
            ),
            "text": [str(n)[: n % 20] for n in numbers.tolist()],
            "few": pa.array([f"kind {n % 7}" * (n % 9) for n in numbers.tolist()], mask=nulls),
            "fixed": pa.array([n.to_bytes(5) for n in range(rows)], pa.binary(5), mask=nulls),
            "price": pa.array([decimal.Decimal(n) / 100 for n in range(rows)], pa.decimal128(9, 2)),
            "lists": [list(range(n % 5)) if n % 11 else None for n in numbers.tolist()],
        }
    )


@pytest.mark.parametrize("compat", ["standard", "latest"])
@pytest.mark.parametrize("codec", ["none", "zstd"])
def test_the_chosen_encodings_are_read_by_others(compat, codec, tmp_path):
    duckdb, polars = pytest.importorskip("duckdb"), pytest.importorskip("polars")
    table = varied()
    data = files.write(table, codec, compat=compat, settings={"page.row.count.limit": 1100})
    path = tmp_path / "ours.parquet"
    path.write_bytes(data)
    assert_same(files.read(data, threads=2), table)
    assert_same(files.arrow_read(data), table)
    assert_same_values(polars.read_parquet(path).to_arrow(), table)
    assert_same_values(duckdb.read_parquet(str(path)).to_arrow_table(), table)
    group = files.metadata(data).row_group(0)
    used = {name for n in range(group.num_columns) for name in group.column(n).encodings}
    assert {"PLAIN", "RLE", "RLE_DICTIONARY"} <= used
    assert any(name.startswith("DELTA") for name in used) == (compat == "latest")


@pytest.mark.parametrize("writer", ["polars", "V1", "V2"])
def test_we_read_duckdbs_and_polars(writer, tmp_path):
    duckdb, polars = pytest.importorskip("duckdb"), pytest.importorskip("polars")
    table, path = varied(), tmp_path / "theirs.parquet"
    if writer == "polars":
        polars.from_arrow(table).write_parquet(path, data_page_size=2000)
    else:
        copy = f"COPY source TO '{path}' (PARQUET_VERSION {writer})"
        duckdb.connect().register("source", table).execute(copy)
    data = path.read_bytes()
    assert_same_values(files.read(data), table)
    assert_same_values(files.read(data, rows=[1500, 2900]), table[1500:2900])
    assert files.opened(data).verify(files.Workers(1)).damage == []


@pytest.mark.parametrize(
    ("encoding", "columns"),
    [
        ("DELTA_BINARY_PACKED", "rising wild wide_steps int32 runs"),
        ("DELTA_LENGTH_BYTE_ARRAY", "sorted text few"),
        ("DELTA_BYTE_ARRAY", "sorted text few fixed price"),
        ("BYTE_STREAM_SPLIT", "wild int32 runs float double fixed price"),
        ("RLE", "flag"),
        ("PLAIN", "flag text fixed wild"),
    ],
)
def test_each_encoding_reads_from_any_row(encoding, columns):
    table = varied().select(columns.split())
    data = files.arrow_write(
        table, use_dictionary=False, column_encoding=encoding, max_rows_per_page=700
    )
    assert_same(files.read(data), table)
    for start, stop in [(0, 1), (1, 2), (33, 699), (699, 701), (1234, 3000)]:
        assert_same(files.read(data, rows=[start, stop]), table[start:stop])


def test_a_full_dictionary_falls_back_within_the_chunk():
    words = [f"w{n % 5}" for n in range(2000)] + [f"word {n}" for n in range(2000)]
    table = pa.table(
        {"s": words, "n": [int(word[-1:] if len(word) < 3 else word[5:]) for word in words]}
    )
    limits = {"dictionary.page.size": 500, "block.size": 30_000, "page.row.count.limit": 500}
    ours = files.write(table, "snappy", compat="legacy", settings=limits)
    assert {"PLAIN", "PLAIN_DICTIONARY"} <= set(
        files.metadata(ours).row_group(0).column(0).encodings
    )
    assert_same(files.arrow_read(ours), table)
    for data in (ours, files.arrow_write(table, dictionary_pagesize_limit=500)):
        assert_same(files.read(data), table)


def test_row_groups_are_sized_as_blocks():
    table = pa.table({"n": np.random.default_rng(0).integers(0, 2**20, 200_000)})
    data = files.write(table, batch=7000, settings={"block.size": 100_000})
    sizes = [split.length for split in files.opened(data).splits()]
    assert len(sizes) > 3
    assert all(90_000 < size < 110_000 for size in sizes[:-1])
    assert_same(files.read(data), table)


def test_pages_are_cut_by_size():
    table = pa.table({"s": ["x"] * 500 + [f"{n}" * 300 for n in range(100)]})
    data = files.write(table, "none", settings={"page.size": 2000, "enable.dictionary": "false"})
    [group] = [r for r in files.opened(data).describe().regions if r.name == "row group 0"]
    assert max(page.details["raw_bytes"] for page in group.children[0].children) < 2100
    assert_same(files.arrow_read(data), table)


def test_lzo_and_the_name_zlib():
    table = varied(500)
    assert_same(files.read(files.write(table, "lzo")), table)
    assert files.metadata(files.write(table, "zlib")).row_group(0).column(0).compression == "GZIP"


def test_legacy_files_hold_only_what_hive_2_reads():
    table = varied().append_column("at", pa.array(range(3000), pa.timestamp("ms")))
    found = files.metadata(files.write(table, "snappy", compat="legacy"))
    chunks = [found.row_group(0).column(n) for n in range(found.num_columns)]
    assert {name for c in chunks for name in c.encodings} == {"PLAIN", "PLAIN_DICTIONARY", "RLE"}
    kinds = {chunk.path_in_schema: chunk.physical_type for chunk in chunks}
    assert (kinds["at"], kinds["price"]) == ("INT96", "FIXED_LEN_BYTE_ARRAY")
    with pytest.raises(UnsupportedError, match="choose from none, snappy, gzip"):
        files.write(table, "zstd", compat="legacy")


def test_metadata_survives():
    fields = [
        hive.parse_field("c", "char(5)"),
        pa.field("s", pa.struct([hive.parse_field("v", "varchar(8)")])),
        pa.field("id", pa.int32(), False, {"PARQUET:field_id": "7"}),
    ]
    schema = pa.schema(fields, {"owner": "me", b"\xff": b"\xfe"})
    data = files.write(pa.table([["a"], [{"v": "b"}], [1]], schema=schema))
    assert files.read(data).schema.equals(schema, check_metadata=True)
    assert "field_id=7" in str(files.metadata(data).schema)


def test_a_pandas_frame_keeps_its_index_and_categories():
    sizes = pd.Categorical(["s", None, "l", "s"], ["s", "m", "l"], ordered=True)
    frame = pd.DataFrame({"size": sizes}, index=pd.Index([5, 6, 7, 9], name="key"))
    data = files.write(pa.Table.from_pandas(frame), settings={"block.row.count.limit": 1})
    pd.testing.assert_frame_equal(files.read(data).to_pandas(), frame)


@pytest.mark.parametrize(
    ("count", "index", "setting"),
    [
        (128, np.int8, {}),
        (70_000, np.int32, {}),
        (50, np.int8, {"dictionary.page.size": 10}),
        (50, np.int8, {"enable.dictionary": "false"}),
    ],
)
def test_an_ordered_dictionary_keeps_its_order(count, index, setting):
    entries = pa.array(np.random.default_rng(0).permutation(count)).cast(pa.string())
    indices = np.arange(count)[::-1].astype(index)
    column = pa.DictionaryArray.from_arrays(indices, entries, ordered=True)
    found = files.read(files.write(pa.table({"c": column}), settings=setting))
    assert found["c"].chunk(0).equals(column)


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_large_dictionary_keeps_its_unused_entries(is_nested):
    entries = pa.array(np.arange(150_000)[::-1]).cast(pa.string())
    column = pa.DictionaryArray.from_arrays(pa.array([5, None, 3], pa.int32()), entries)
    column = pa.ListArray.from_arrays([0, 1, 3], column) if is_nested else column
    found = files.arrow_read(files.write(pa.table({"c": column})))["c"].chunk(0)
    assert found.equals(column)
    assert (found.values if is_nested else found).dictionary.equals(entries)


def test_struct_fields_are_read_alone():
    inner = pa.struct([("x", pa.int64()), ("big", pa.binary())])
    random = np.random.default_rng(0)
    rows = [{"x": n, "big": random.bytes(900)} if n % 3 else None for n in range(300)]
    data = files.write(pa.table({"a": pa.array(rows, inner)}))
    reader = files.opened(data)
    [found] = files.read_pieces(reader, pa.schema({"a": pa.struct([("x", pa.int64())])}))
    assert found["a"].to_pylist() == [row and {"x": row["x"]} for row in rows]
    assert reader.footer.file.source.stats.bytes_read < len(data) / 10
    assert files.read(data, pa.schema({"a": pa.struct([])}))["a"].null_count == 100


def test_strings_may_stay_encoded():
    table = varied().select(["few", "text"])
    [found] = files.read_pieces(files.opened(files.write(table)), encoded=["few", "text"])
    assert found.schema.types == [pa.dictionary(pa.int32(), pa.string()), pa.string()]
    assert found.to_pylist() == table.to_pylist()


def test_required_fields_under_null_parents():
    kind = pa.struct(
        [
            pa.field("n", pa.int32(), False),
            pa.field("l", pa.list_(pa.field("i", pa.string(), False)), False),
        ]
    )
    rows = [{"n": 1, "l": ["a", "b"]}, None, {"n": 2, "l": []}]
    table = pa.table({"s": pa.array(rows, kind), "l": pa.array([rows, None, []], pa.list_(kind))})
    assert_same(files.arrow_read(files.write(table)), table)
    assert_same(files.read(files.arrow_write(table)), table)


def test_null_lists_that_hide_elements():
    array = pa.ListArray.from_arrays(
        [0, 2, 4, 5], [1, 2, 3, 4, 5], mask=pa.array([False, True, False])
    )
    assert files.read(files.write(pa.table({"l": array})))["l"].to_pylist() == [[1, 2], None, [5]]


@pytest.mark.parametrize("wrap", ["list", "struct", "mixed"])
def test_fifty_levels_of_nesting(wrap):
    kind, value = pa.int32(), 7
    for depth in range(50):
        if wrap == "list" or (wrap == "mixed" and depth % 2):
            kind, value = pa.list_(kind), [value, None]
        else:
            kind, value = pa.struct([("f", kind)]), {"f": value}
    table = pa.table({"deep": pa.array([value, None], kind)})
    assert files.read(files.write(table)).equals(table)


def test_deeper_nesting_is_refused():
    groups = [files.element("g", num_children=1)] * 500
    with pytest.raises(LimitError, match="nesting"):
        files.opened(files.handmade([*groups, files.element("n", 1)], [], 0))


@pytest.mark.slow
def test_twenty_thousand_columns():
    table = pa.table({f"c{n}": [n, None, 1] for n in range(20_000)})
    data = files.write(table)
    assert files.read(data).equals(table)
    assert files.arrow_read(data).equals(table)


@pytest.mark.slow
@pytest.mark.parametrize("repeats", [True, False])
def test_over_two_gibibytes_of_strings_in_a_row_group(repeats):
    chunk = pa.array([f"{0 if repeats else n:06}" * 20_000 for n in range(100)])
    data = files.write(pa.table({"s": pa.chunked_array([chunk] * 190)}))
    reader = files.opened(data)
    assert len(reader.splits()) == 1
    rows = 0
    for piece in files.read_pieces(reader):
        assert piece["s"][0] == chunk[rows % 100]
        rows += piece.num_rows
    assert rows == 19_000


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.array([], pa.month_day_nano_interval()), "no type for month_day_nano"),
        (pa.array([{}], pa.struct([])), "no type for struct"),
        (pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]), "no type for"),
    ],
)
def test_what_parquet_lacks_is_refused(column, message):
    with pytest.raises(UnsupportedError, match=f"column 'c': .*{message}"):
        files.write(pa.table({"c": column}))


def test_a_union_beside_nanoseconds_in_a_null_struct_is_refused():
    union = pa.UnionArray.from_sparse(pa.array([0, 0], pa.int8()), [pa.array([1, 2])])
    members = [pa.array([1, 2], pa.timestamp("ns")), union]
    column = pa.StructArray.from_arrays(members, ["at", "u"], mask=pa.array([True, False]))
    with pytest.raises(UnsupportedError, match=r"column 'c': .*no type for"):
        files.write(pa.table({"c": column}))


def test_legacy_refuses_more_digits_than_hive_has():
    with pytest.raises(UnsupportedError, match="no decimal of 39 digits"):
        files.write(pa.table({"c": pa.array([1], pa.decimal256(39, 0))}), "none", compat="legacy")


def test_values_that_break_their_type_are_refused():
    large = pa.array([decimal.Decimal(10**12)], pa.decimal128(20, 0)).view(pa.decimal128(5, 0))
    with pytest.raises(SchemaError, match="more digits"):
        files.write(pa.table({"d": large}))
    for setting in ({}, {"enable.dictionary": "false"}):
        with pytest.raises(SchemaError, match="UTF-8"):
            text = pa.array([b"a", None, b"\xff"]).view(pa.string())
            files.write(pa.table({"s": text}), settings=setting)
    schema = pa.schema([pa.field("n", pa.int64(), False)])
    with pytest.raises(SchemaError, match="not nullable"):
        files.write(pa.table([[1, None]], schema=schema))


@pytest.mark.parametrize(
    "setting", [{"block.size": "big"}, {"page.size": 0}, {"bloom.filter.fpp": 2}]
)
def test_bad_properties_are_refused(setting):
    with pytest.raises(UnsupportedError, match="must be"):
        files.write(pa.table({"n": [1]}), settings=setting)


def test_chunks_whose_dictionaries_together_overflow_the_index_type():
    kind = pa.dictionary(pa.int8(), pa.string())
    chunks = [pa.array([f"{part} {n}" for n in range(100)], kind) for part in range(3)]
    table = pa.table({"c": pa.chunked_array(chunks)})
    found = files.read(files.write(table))
    assert (found.schema.types[0].index_type, found.to_pylist()) == (pa.int16(), table.to_pylist())


def test_a_dictionary_that_starts_after_a_batch_of_nulls(tmp_path):
    duckdb, polars = pytest.importorskip("duckdb"), pytest.importorskip("polars")
    table, path = pa.table({"s": [None] * 9000 + ["a", "b"] * 3000}), tmp_path / "t.parquet"
    path.write_bytes(data := files.write(table, settings={"block.size": 20_000}))
    assert_same(files.read(data), table)
    assert_same(files.arrow_read(data), table)
    assert_same_values(polars.read_parquet(path).to_arrow(), table)
    assert_same_values(duckdb.read_parquet(str(path)).to_arrow_table(), table)


@pytest.mark.parametrize(
    ("kind", "item"),
    [
        (pa.string_view(), "longer than a view holds"),
        (pa.struct([("a", pa.binary_view())]), {"a": b"x"}),
        (pa.list_view(pa.string_view()), ["a", None]),
    ],
)
def test_views_are_read_beside_a_null_list_of_fixed_size(kind, item):
    table = pa.table({"c": pa.array([[item, None], None, [item, item]], pa.list_(kind, 2))})
    found = files.read(files.write(table))
    assert found.schema == table.schema
    assert found.to_pylist() == table.to_pylist()


def test_a_slice_of_views_is_not_taken_for_its_whole_buffer():
    views = pa.array([f"{n:050}" for n in range(4000)], pa.string_view())
    table = pa.table({"s": views, "nested": pa.StructArray.from_arrays([views], ["v"])})
    data = files.write(table, "none", batch=100, settings={"block.size": 100_000})
    [group] = [r for r in files.opened(data).describe().regions if r.name == "row group 0"]
    assert len(group.children[0].children) < 10
    assert plain_size(table.select(["s"])[:10]) == plain_size(table.select(["nested"])[5:15]) == 540


def test_a_dictionarys_one_long_entry_counts_for_each_of_its_rows():
    entries = pa.array(["x" * 10**6, *map(str, range(999))])
    column = pa.DictionaryArray.from_arrays(np.zeros(3000, np.int32), entries)
    assert plain_size(pa.table([column], ["c"])) == 3000 * (10**6 + 4)


def test_run_ends_tensors_and_sorted_maps():
    table = pa.table(
        {
            "runs": pa.RunEndEncodedArray.from_arrays([1, 2], ["a", None]),
            "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((2, 2, 2))),
            "map": pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int8(), keys_sorted=True)),
            "huge": pa.array([-(10**50), 0], pa.decimal256(60, 2)),
        }
    )
    [found] = files.read_pieces(files.opened(files.write(table)))
    assert found.equals(table)

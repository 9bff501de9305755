"""The writer's kernels, seen through files: its choices, its limits, and Arrow's odd layouts."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import colstore as cs
from colstore.codecs import registry
from colstore.errors import SchemaError
from colstore.formats.parquet import bloom, structs, thrift
from colstore.threads import Workers
from tests.formats.parquet import files, shapes
from tests.formats.parquet.test_round_trip import assert_same_values

TRIED = 40_000
"""Enough rows for the writer to choose by trial."""


def encodings_of(data):
    group = files.metadata(data).row_group(0)
    chunks = map(group.column, range(group.num_columns))
    return {chunk.path_in_schema: set(chunk.encodings) - {"RLE"} for chunk in chunks}


def first_body(data):
    """The first page of an uncompressed file."""
    header, end = thrift.decode(structs.PAGE_HEADER, files.vector(data), 4)
    return data[end : end + header["compressed_page_size"]]


def required(values):
    return pa.table([values], pa.schema([pa.field("c", values.type, False)]))


def take_varint(stream):
    value = shift = 0
    while (byte := next(stream)) > 127:
        value, shift = value | (byte & 127) << shift, shift + 7
    return value | byte << shift


def delta_layout(body):
    """The size of a DELTA_BINARY_PACKED stream's miniblocks, and all their widths."""
    stream, widths = iter(body), []
    block, miniblocks, count, _ = (take_varint(stream) for _ in range(4))
    for _ in range(1, count, block):
        take_varint(stream)
        widths += (some := [next(stream) for _ in range(miniblocks)])
        for _ in range(sum(some) * (block // miniblocks) // 8):
            next(stream)
    assert next(stream, None) is None
    return block // miniblocks, widths


def check(table, **options):
    data = files.write(table, **options)
    assert_same_values(files.arrow_read(data), table)
    assert files.opened(data).verify(Workers(1)).damage == []
    return data


SETTINGS = [
    {},
    {"page.row.count.limit": 300, "page.size": 900},
    {"block.size": 20_000, "dictionary.page.size": 3000},
    {"enable.dictionary": "false", "block.row.count.limit": 3001},
]
OPTIONS = st.fixed_dictionaries(
    {
        "compression": st.sampled_from(["none", "snappy", "zstd"]),
        "compat": st.sampled_from(["standard", "latest"]),
        "settings": st.sampled_from(SETTINGS),
        "batch": st.sampled_from([None, 777]),
        "threads": st.sampled_from([1, 3]),
    }
)


@settings(max_examples=30)
@given(shapes.tables([*shapes.SMALL_SIZES, 33_000]), OPTIONS)
def test_any_shape_under_any_options(table, options):
    check(table, bloom_filters=tuple(table.column_names[1:]), **options)


@pytest.mark.slow
@settings(max_examples=300)
@given(shapes.tables([*shapes.SMALL_SIZES, *shapes.LARGE_SIZES, 600_000], most_columns=2), OPTIONS)
def test_any_shape_at_every_size(table, options):
    check(table, bloom_filters=tuple(table.column_names[1:]), **options)


def test_indices_of_every_width():
    random = np.random.default_rng(0)
    for width in range(1, 19):
        indices = random.integers(0, 2**width, 300).repeat(random.choice([1, 1, 1, 7, 70], 300))
        column = pa.DictionaryArray.from_arrays(indices, np.arange(2**width, dtype=np.int32))
        assert_same_values(
            files.arrow_read(files.write(pa.table({"c": column}), "none")), pa.table({"c": column})
        )


def test_deltas_of_every_width():
    random = np.random.default_rng(0)
    columns = {
        f"{size} {width}": random.integers(0, 2**width, 600, np.uint64).cumsum().astype(f"i{size}")
        for size in (4, 8)
        for width in range(8 * size + 1)
    }
    data = check(pa.table(columns), compat="latest", settings={"enable.dictionary": "false"})
    assert set().union(*encodings_of(data).values()) == {"DELTA_BINARY_PACKED"}


@pytest.mark.parametrize(("dtype", "widest"), [("i1", 9), ("u1", 9), ("i2", 17), ("u2", 17)])
def test_deltas_are_narrow_enough_for_trino_and_cudf(dtype, widest):
    values = pa.array((np.arange(TRIED) * 3).astype(dtype))
    plain = {"enable.dictionary": "false", "page.row.count.limit": TRIED}
    for codec in ("none", "zstd"):
        data = check(required(values), compression=codec, compat="latest", settings=plain)
        assert encodings_of(data) == {"c": {"DELTA_BINARY_PACKED"}}
        body = first_body(data)
        miniblock, widths = delta_layout(body if codec == "none" else zstandard.decompress(body))
        assert miniblock <= 64
        assert widest - 1 <= max(widths) <= widest


def test_trials_choose_among_what_each_level_allows():
    random = np.random.default_rng(0)
    urls = shapes.column("url", TRIED, 10**9, "sorted", 0)
    table = pa.table(
        {
            "rising": random.integers(0, 9, TRIED).cumsum(),
            "noise": random.normal(1000, 1, TRIED),
            "few": random.integers(0, 50, TRIED) * 10**12,
            "urls": urls,
            "category": urls.dictionary_encode(),
        }
    )
    dictionary = {"PLAIN", "RLE_DICTIONARY"}
    assert encodings_of(check(table, compat="latest")) == {
        "rising": {"DELTA_BINARY_PACKED"},
        "noise": {"BYTE_STREAM_SPLIT"},
        "few": dictionary,
        "urls": {"DELTA_BYTE_ARRAY"},
        "category": dictionary,
    }
    assert set().union(*encodings_of(check(table)).values()) == dictionary
    plain = {"enable.dictionary": "false"}
    found = encodings_of(check(table.select(["category"]), compat="latest", settings=plain))
    assert found == {"category": {"PLAIN"}}


def test_threads_and_chunks_do_not_change_the_bytes():
    names = ["url", "double", "list of words", "category", "decimal 30"]
    table = pa.table({name: shapes.column(name, 50_000, 30_000, "random", 0.1) for name in names})
    data = files.write(table)
    assert files.write(table, threads=4) == data
    assert files.write(pa.Table.from_batches(table.to_batches(333))) == data


def test_a_small_wide_table_is_no_larger_than_duckdbs(tmp_path):
    random = np.random.default_rng(0)
    table = pa.table(
        {f"T{n}": (99 + random.normal(size=252).cumsum()).round(2) for n in range(753)}
    )
    duckdb.from_arrow(table).write_parquet(str(path := tmp_path / "t.parquet"), compression="zstd")
    data = check(table)
    assert len(data) <= path.stat().st_size
    assert not files.metadata(data).row_group(0).column(0).has_offset_index


def test_every_chunk_is_indexed_if_any_has_two_pages():
    table = pa.table({"n": range(30)})
    data = check(table, settings={"page.row.count.limit": 10, "block.row.count.limit": 25})
    last = files.metadata(data).row_group(1).column(0)
    assert (last.has_offset_index, last.has_column_index) == (True, True)


def test_what_lies_under_nulls_is_no_value():
    bitmap = pa.py_buffer(bytes([0b101]))

    def masked(array):
        return pa.Array.from_buffers(array.type, 3, [bitmap, *array.buffers()[1:]])

    views = np.frombuffer(pa.array(["a", "b", "c"], pa.string_view()).buffers()[1], np.int32).copy()
    views[4:8] = 2**31 - 1
    table = pa.table(
        {
            "text": masked(pa.array([b"a", b"\xff", b"c"]).view(pa.string())),
            "views": pa.Array.from_buffers(pa.string_view(), 3, [bitmap, pa.py_buffer(views)]),
            "time": masked(pa.array([1, -1, 2]).view(pa.time64("us"))),
            "index": pa.DictionaryArray.from_arrays(masked(pa.array([0, 9, 0])), ["a"], safe=False),
            "entry": pa.DictionaryArray.from_arrays([2, 0, 1], [None, "b", "a"]),
            "fixed": pa.FixedSizeListArray.from_arrays(
                range(6), 2, mask=pa.array([False, True, False])
            ),
        }
    )
    found = files.read(files.write(table))
    assert found.to_pylist() == table.to_pylist()
    assert found.to_pylist()[1] == dict.fromkeys(table.column_names)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.DictionaryArray.from_arrays([0, 1], ["a"], safe=False), "past its entries"),
        (pa.array([86_400_000], pa.int32()).view(pa.time32("ms")), "time of day"),
        (pa.array([-(10**20)], pa.decimal128(30, 0)).view(pa.decimal128(20, 0)), "more digits"),
        (pa.array([10**50], pa.decimal256(60, 0)).view(pa.decimal256(50, 0)), "more digits"),
        (pa.array([b"\xc3", b"x" * 0xA9]).view(pa.string()), "UTF-8"),
        (pa.array([b"\xc3"] * 99).view(pa.string()), "UTF-8"),
    ],
)
def test_a_bad_value_names_its_column(column, message):
    with pytest.raises(SchemaError, match=f"column 'bad': .*{message}"):
        files.write(pa.table({"good": range(len(column)), "bad": column}))


def test_decimals_at_their_limits():
    for kind in (pa.decimal128(9), pa.decimal128(18), pa.decimal128(38), pa.decimal256(76)):
        most = 10**kind.precision - 1
        for compat in ("standard", "legacy")[: 1 + (kind.precision <= 38)]:
            table = pa.table({"c": pa.array([0, most, -1, -most], kind)})
            data = check(table, compression="none", compat=compat)
            bounds = files.metadata(data).row_group(0).column(0).statistics
            assert (bounds.min, bounds.max) == (-most, most)


def test_a_table_with_no_columns():
    data = files.write(pa.table({"n": range(3)}).select([]))
    assert (files.metadata(data).num_columns, files.opened(data).num_rows) == (0, 3)
    assert files.arrow_read(data).column_names == []


def test_bloom_keys_are_xxh64_as_zstd_has_it():
    values = [bytes(range(length)) for length in range(100)]
    [leaf] = files.opened(files.write(pa.table({"c": values}))).footer.columns.leaves
    keys = bloom.keys_of(leaf, pa.array(values))
    frames = map(zstandard.ZstdCompressor(write_checksum=True).compress, values)
    assert keys.astype("<u4").tobytes() == b"".join(frame[-4:] for frame in frames)
    assert keys[0] == 0xEF46DB3751D8E999


def test_a_bloom_filter_is_sized_for_the_distinct_values():
    table = pa.table({"c": np.arange(50_000) % 1000})
    data = check(table, bloom_filters=("c",), settings={"enable.dictionary": "false"})
    assert 1024 < files.opened(data).footer.column_chunks(0)[0]["bloom_length"] < 2100


@pytest.mark.parametrize("rows", [10, 600_000])
def test_a_plug_in_codec_that_fails_says_why(monkeypatch, tmp_path, rows):
    class Failing:
        name = "gzip"

        def compress(self, data, level):
            if len(data) > 40_000 or rows == 10:  # A large column's samples are smaller.
                raise RuntimeError("no licence")
            return data

        def decompress_into(self, data, out):
            raise NotImplementedError

    monkeypatch.setitem(registry._registered, "gzip", Failing())
    table = pa.table({"n": np.arange(rows)})
    with pytest.raises(cs.ColstoreError, match=r"column 'n'.*RuntimeError: no licence"):
        cs.write_table(table, tmp_path / "t.parquet", compression="gzip", threads=4)

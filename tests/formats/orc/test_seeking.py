"""Reading some rows or some columns, and what that costs."""

import io

import numpy as np
import pyarrow as pa
import pyorc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colstore import limits
from colstore.formats import batching
from colstore.formats.protocols import Part, ReadRequest
from colstore.threads import Workers
from tests.formats.orc.helpers import open_orc, read_from, write, write_with_pyarrow
from tests.strategies import assert_same, nested_types, tables

RANDOM = st.integers(0, 1000).map(np.random.default_rng)


@given(
    tables(nested_types()),
    RANDOM,
    st.sampled_from(["none", "zstd"]),
    st.sampled_from([0, 7, 100]),
    st.sampled_from([0.01, 0.5]),
    st.sampled_from([61, limits.BATCH_ROWS]),
    st.booleans(),
)
def test_exactly_the_rows_asked_for(sample, random, codec, stride, share, batch_rows, is_ours):
    table = sample.take(random.integers(0, len(sample), 500)) if len(sample) else sample
    if is_ours:
        data = write(table, codec, {"orc.row.index.stride": stride, "orc.compress.size": 64})
    else:
        data = write_with_pyarrow(
            table,
            compression=codec.replace("none", "uncompressed"),
            row_index_stride=stride or 1000,
            dictionary_key_size_threshold=share,
        )
    mask = random.random(len(table)) < share
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "BATCH_ROWS", batch_rows)
        assert_same(read_from(open_orc(data), rows=mask), table.filter(mask))


@given(tables(nested_types()), RANDOM, st.sampled_from([0, 0.02, 0.6, 1]), st.booleans())
def test_stripes_of_several_files_in_one_call(sample, random, share, has_ranges):
    table = sample.take(random.integers(0, len(sample), 300)) if len(sample) else sample
    properties = {"orc.row.index.stride": 9, "orc.stripe.row.count": 70}
    readers = [open_orc(write(table, codec, properties)) for codec in ("none", "snappy")]
    parts, named = [], []
    for reader in readers:
        for split in reader.splits():
            rows = np.array([[1, 2], [split.rows // 2 + 2, split.rows]])
            parts.append(Part(reader, split, rows if has_ranges else None))
            spans = rows if has_ranges else [(0, split.rows)]
            named += [70 * split.number + row for span in spans for row in range(*span)]
    keep = pa.array(random.random(len(named) + 3) < share)[3:]
    found = list(readers[0].read_parts(parts, ReadRequest(table.schema, keep=keep), Workers(2)))
    assert len(found) == (keep.true_count > 0)
    if found:
        assert_same(found[0], table.take(named).filter(keep))


@pytest.mark.parametrize("share", [0.001, 0.5])
def test_chosen_rows_of_long_lists_and_unions(share):
    random, rows = np.random.default_rng(0), 80_000
    lengths = random.integers(0, 4, rows)
    lengths[::9000] = 50_000
    offsets = np.cumsum([0, *lengths]).astype(np.int32)
    items = pa.array(np.arange(offsets[-1]), mask=random.random(offsets[-1]) < 0.2)
    lists = pa.ListArray.from_arrays(offsets, items, mask=pa.array(lengths == 0))
    tags = (np.arange(rows) % 2).astype(np.int8)
    variants = [items[: rows // 2], items[: rows // 2].cast(pa.string())]
    places = pa.array(np.arange(rows, dtype=np.int32) // 2)
    union = pa.UnionArray.from_dense(pa.array(tags), places, variants)
    table, mask = pa.table({"l": lists, "u": union}), random.random(rows) < share
    found = read_from(open_orc(write(table)), rows=mask)
    found.validate(full=True)
    assert found.equals(table.filter(mask))


@pytest.fixture(scope="module")
def orders():
    random, rows = np.random.default_rng(0), 600_000
    keys = np.arange(rows)
    return pa.table(
        {
            "key": keys,
            "price": pa.array(random.random(rows), mask=random.random(rows) < 0.1),
            "note": pa.array(random.integers(0, 2**40, rows)).cast(pa.string()),
            "mode": pa.array(["air", "sea", None]).take(random.integers(0, 3, rows)),
            "paid": random.random(rows) < 0.5,
            "parts": pa.StructArray.from_arrays([random.random(rows), keys % 7], ["x", "y"]),
        }
    )


@pytest.fixture(scope="module")
def orders_file(orders):
    return write(orders)


@pytest.mark.parametrize("row", [0, 345_678, 599_999])
def test_one_row_costs_little_more_than_its_group_of_sixty(orders, orders_file, row):
    reader = open_orc(orders_file)
    assert read_from(reader, rows=np.arange(len(orders)) == row).equals(orders.slice(row, 1))
    assert reader.tail.source.stats.bytes_read < len(orders_file) / 25


@pytest.mark.parametrize("is_ours", [True, False])
def test_no_byte_is_fetched_twice(orders, orders_file, is_ours):
    data = orders_file if is_ours else write_with_pyarrow(orders, compression="lz4")
    reader = open_orc(data)
    assert read_from(reader).equals(orders)
    assert 0.99 * len(data) < reader.tail.source.stats.bytes_read <= len(data)


def test_a_struct_leaf_is_read_alone(orders, orders_file):
    reader = open_orc(orders_file)
    fields = pa.schema([("parts", pa.struct([("y", pa.int64())]))])
    assert read_from(reader, fields).flatten().equals(orders.flatten().select(["parts.y"]))
    assert reader.tail.source.stats.bytes_read < 0.01 * len(orders_file)


def test_counting_reads_only_the_tail(orders_file):
    reader = open_orc(orders_file)
    tables = reader.read(reader.splits()[0], ReadRequest(pa.schema([])), Workers(1))
    assert sum(table.num_rows for table in tables) == 600_000
    assert reader.tail.source.stats.requests == 1


def test_a_remote_lookup_takes_few_requests(orders, orders_file):
    class Remote(io.BytesIO):
        def read_at(self, size, offset):
            return orders_file[offset : offset + size]

    reader = open_orc(orders_file)
    source = reader.tail.source
    source.is_remote, source._file = True, Remote()
    reader.split_zones([("key",)])
    reader.index_zones(reader.splits()[0], [("key",)])
    row = np.arange(len(orders)) == 123_456
    read_from(reader, orders.select([0]).schema, row)
    assert read_from(reader, rows=row).equals(orders.filter(row))
    assert source.stats.requests <= 6


def test_strings_stay_encoded_on_request(orders, orders_file):
    fields, mask = orders.select(["mode", "note"]).schema, np.arange(len(orders)) % 3 == 0
    table = read_from(open_orc(orders_file), fields, mask, encoded=["mode", "note"])
    assert table.schema.types == [pa.dictionary(pa.int32(), pa.string()), pa.string()]
    assert table.cast(fields).equals(orders.select(["mode", "note"]).filter(mask))


def test_the_cpp_reader_seeks_by_our_positions(orders, orders_file):
    other = pyorc.Reader(io.BytesIO(orders_file), struct_repr=pyorc.StructRepr.DICT)
    for row in (590_000, 10_000, 123_457, 0):
        other.seek(row)
        assert other.read(2) == orders.slice(row, 2).to_pylist()


@pytest.mark.parametrize("stride", [0, 10])
def test_a_batch_that_proves_too_large_is_cut_down(monkeypatch, stride):
    texts = [f"{n:0{500 if n > 150 else 1}}" for n in range(200)] + ["x" * 5000]
    table = pa.table({"s": texts, "l": [[len(text)] * len(text) for text in texts]})
    reader = open_orc(write(table, properties={"orc.row.index.stride": stride}))
    monkeypatch.setattr(batching, "BUFFER_BYTES", 20_000)
    monkeypatch.setattr(limits, "BATCH_ROWS", 100)
    found = list(reader.read(reader.splits()[0], ReadRequest(table.schema), Workers(1)))
    assert pa.concat_tables(found).equals(table)
    assert all(batch["l"].nbytes < 21_000 or len(batch) == 1 for batch in found)
    verdict = reader.verify(Workers(1))
    assert verdict.damage == [] and "very large rows" in verdict.unchecked[-1]


def test_stripes_end_by_size_or_by_rows():
    table = pa.table({"a": np.arange(100_000)})
    for properties in ({"orc.stripe.size": 240_000}, {"orc.stripe.row.count": 30_000}):
        reader = open_orc(write(table, properties=properties))
        assert [split.rows for split in reader.splits()] == [30_000] * 3 + [10_000]
        assert read_from(reader).equals(table)

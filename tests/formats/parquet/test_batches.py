"""Any rows of any row groups of any files, however they are joined into batches or cut."""

import decimal

import numpy as np
import pyarrow as pa
import pytest

import colstore as cs
from colstore.formats import batching
from colstore.formats.parquet import structs
from colstore.formats.parquet.read import batch_reader
from colstore.formats.protocols import Part, ReadRequest
from colstore.kernels.parquet.chunk_reader import record_slots
from colstore.threads import Workers
from tests.formats.parquet import files
from tests.strategies import ranges_of

ROWS = 5000


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)

    def nulls(share=0.2, count=ROWS):
        return random.random(count) < share

    def lists(values, lengths):
        offsets = pa.array(np.cumsum([0, *lengths]), pa.int32())
        return pa.ListArray.from_arrays(offsets, values, mask=pa.array(nulls(0.5) & (lengths == 0)))

    numbers = random.integers(0, 3000, ROWS)
    words = np.array([f"é{n}" * (n % 13) for n in range(3000)], object)
    lengths = random.choice([0, 0, 1, 2, 3, 30], ROWS)
    lengths[17] = 5000
    elements = random.integers(0, 3000, lengths.sum())
    members = [pa.array(numbers, mask=nulls()), lists(pa.array(words[elements]), lengths)]
    cents = [decimal.Decimal(int(n) - 1500).scaleb(-2) for n in numbers]
    return pa.table(
        {
            "int": numbers,
            "runs": pa.array(np.sort(numbers % 40), pa.int32(), mask=nulls(0.01)),
            "small": pa.array(numbers % 100, pa.int8(), mask=nulls()),
            "float": pa.array(numbers / 7, mask=nulls(0.9)),
            "flag": pa.array(numbers % 3 == 0, mask=nulls()),
            "few": pa.array(words[numbers % 5], mask=nulls()),
            "code": pa.array(np.array(list("abc"))[numbers % 3]),
            "text": pa.array(words[numbers], pa.large_string(), mask=nulls()),
            "sorted": pa.array(np.sort(words[numbers]), mask=nulls(0.05)),
            "fixed": pa.array([b"%05d" % n for n in numbers], pa.binary(5), mask=nulls()),
            "price": pa.array(cents, pa.decimal128(9, 2), mask=nulls()),
            "huge": pa.array(cents, pa.decimal128(30, 2)),
            "time": pa.array(numbers * 10**15, pa.timestamp("ns"), mask=nulls()),
            "full": lists(pa.array(elements, pa.float32()), lengths),
            "holes": lists(pa.array(elements, mask=nulls(count=len(elements))), lengths),
            "struct": pa.StructArray.from_arrays(members, ["n", "words"], mask=pa.array(nulls())),
            "nothing": pa.nulls(ROWS),
        }
    )


ENCODINGS = {
    "int": "DELTA_BINARY_PACKED",
    "small": "DELTA_BINARY_PACKED",
    "float": "BYTE_STREAM_SPLIT",
    "flag": "RLE",
    "text": "DELTA_LENGTH_BYTE_ARRAY",
    "sorted": "DELTA_BYTE_ARRAY",
    "fixed": "DELTA_BYTE_ARRAY",
    "huge": "BYTE_STREAM_SPLIT",
}
WRITERS = {
    "dictionary": {"row_group_size": 2600, "use_deprecated_int96_timestamps": True},
    "fallback": {"dictionary_pagesize_limit": 900, "write_batch_size": 90, "max_rows_per_page": 90},
    "plain": {"use_dictionary": False, "compression": "none", "max_rows_per_page": 700},
    "indexed": {"write_page_index": True, "max_rows_per_page": 130, "row_group_size": 1700},
    "delta": {
        "use_dictionary": False,
        "column_encoding": ENCODINGS,
        "data_page_version": "2.0",
        "store_decimal_as_integer": True,
        "write_page_checksum": True,
        "max_rows_per_page": 2300,
    },
}


@pytest.mark.parametrize("writer", WRITERS)
def test_any_selection_in_any_batches(table, writer, monkeypatch):
    data, random = files.arrow_write(table, **WRITERS[writer]), np.random.default_rng(1)
    monkeypatch.setattr(batch_reader, "_LEAST_TASK_COST", 100_000)
    for turn in range(24):
        monkeypatch.setattr(batch_reader, "_WINDOW_BYTES", [700, 20_000, 1 << 22][turn % 3])
        monkeypatch.setattr(batching, "BATCH_BYTES", random.choice([400_000, 1 << 30]))
        monkeypatch.setattr(batching, "BUFFER_BYTES", random.choice([150_000, 1 << 30]))
        reader = files.opened(data)
        wanted = np.repeat(random.random(ROWS // 100) < random.choice([0.1, 0.7, 1]), 100)
        wanted, parts, start = np.roll(wanted, turn), [], 0
        for split in reader.splits():
            rows = wanted[start : (start := start + split.rows)]
            parts.append(Part(reader, split, None if rows.all() else ranges_of(rows)))
        expected, keep = table.filter(wanted), None
        if turn % 4:
            keep = pa.array(random.random(len(expected) + 3) < [0, 0.002, 0.5, 0.99][turn % 4])[3:]
            expected = expected.filter(keep)
        encoded = frozenset(["few", "sorted"] if turn % 2 else [])
        request = ReadRequest(reader.schema, encoded, keep=keep)
        found = list(reader.read_parts(parts, request, Workers(1 + turn % 2)))
        for batch in found:
            batch.validate(full=True)
        found = [batch.cast(table.schema) for batch in found]
        assert pa.concat_tables([table[:0], *found]).equals(expected), turn


def read_whole(readers, encoded=()):
    parts = [Part(reader, split) for reader in readers for split in reader.splits()]
    request = ReadRequest(readers[0].schema, encoded=frozenset(encoded))
    return list(readers[0].read_parts(parts, request, Workers(1)))


def test_files_that_differ_only_in_metadata_make_one_batch(table):
    slices = [table[n : n + 50].replace_schema_metadata({"n": str(n)}) for n in range(0, 200, 50)]
    readers = [files.opened(files.arrow_write(part)) for part in slices]
    assert [reader.schema.metadata[b"n"] for reader in readers] == [b"0", b"50", b"100", b"150"]
    [batch] = read_whole(readers, ["few"])
    few = batch["few"].chunk(0)
    assert len(set(few.dictionary.to_pylist())) == len(few.dictionary) == 5
    assert batch.cast(table.schema).equals(table[:200])


def test_files_that_store_a_column_differently_are_each_read_their_own_way(table):
    prices = table.select(["price", "time"])[:40]
    ways = [{}, {"store_decimal_as_integer": True}, {"use_deprecated_int96_timestamps": True}]
    readers = [files.opened(files.arrow_write(prices, **way)) for way in ways]
    assert [batch.equals(prices) for batch in read_whole(readers)] == [True] * 3


def test_categories_keep_their_order_at_any_depth():
    sizes = pa.DictionaryArray.from_arrays([2, 0, 2], ["s", "m", "l"], ordered=True)
    nested = pa.table({"sizes": pa.ListArray.from_arrays([0, 2, 3], sizes)})
    found = files.read(files.arrow_write(nested))["sizes"].chunk(0).values
    assert found.equals(sizes)


def test_an_extension_type_that_is_registered_after_a_read():
    class Celsius(pa.ExtensionType):
        def __init__(self):
            super().__init__(pa.float64(), "tests.celsius")

        def __arrow_ext_serialize__(self):
            return b""

        @classmethod
        def __arrow_ext_deserialize__(cls, *_):
            return cls()

    data = files.arrow_write(pa.table({"t": Celsius().wrap_array(pa.array([1.5]))}))
    assert files.read(data)["t"].type == pa.float64()
    pa.register_extension_type(Celsius())
    try:
        assert files.read(data)["t"].type == Celsius()
    finally:
        pa.unregister_extension_type("tests.celsius")


def test_only_pages_that_hold_a_wanted_row_are_fetched(tmp_path):
    random = np.random.default_rng(0)
    images = pa.table({"id": range(200), "image": [random.bytes(20_000) for _ in range(200)]})
    cs.write_table(images, tmp_path / "t.parquet", properties={"parquet.page.size": "100000"})
    scan = cs.scan(tmp_path / "t.parquet", filters="id IN (5, 190)")
    assert scan.to_table().equals(images.take([5, 190]))
    assert scan.stats.bytes_read < scan.stats.bytes_total / 8


@pytest.mark.parametrize("write", [files.write, files.arrow_write])
def test_a_chunk_that_is_fetched_in_windows_is_fetched_once(table, write, monkeypatch):
    monkeypatch.setattr(batch_reader, "_WINDOW_BYTES", 20_000)
    monkeypatch.setattr(batching, "BATCH_BYTES", 100_000)
    data = write(table.select(["full", "holes"]))
    reader = files.opened(data)
    assert len(list(files.read_pieces(reader))) > 2
    assert reader.footer.file.source.stats.bytes_read <= len(data) + 4096


def test_a_batchs_memory_goes_with_its_last_column(table):
    data = files.arrow_write(table)
    before = pa.total_allocated_bytes()
    column = files.read(data)["text"]
    assert column.equals(table["text"])
    del column
    assert pa.total_allocated_bytes() <= before


def test_the_kernels_records_have_the_slots_that_thrift_fills():
    layouts = structs.CHUNK_PAGES, structs.PAGE, structs.LOCATION
    assert record_slots() == tuple(layout.dtype.names for layout in layouts)
